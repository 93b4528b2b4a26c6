//! A program on a terminal of its own, as a user would run it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::pty;

use super::process::Running;
use super::wait_for;

pub struct Terminal {
    pub process: Running,
    ours: File,
    unread: Vec<u8>,
}

impl Terminal {
    pub fn start(command: &mut Command) -> Self {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let ours = rustix::fs::open("/dev/ptmx", flags | OFlags::NONBLOCK, Mode::empty()).unwrap();
        pty::unlockpt(&ours).unwrap();
        let theirs = || rustix::fs::open(pty::ptsname(&ours, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
        let process = Running::start(command.stdin(theirs()).stdout(theirs()).stderr(theirs()));
        Self { process, ours: ours.into(), unread: Vec::new() }
    }

    pub fn types(&mut self, text: &str) {
        write!(self.ours, "{text}").unwrap();
    }

    pub fn enter(&mut self, line: &str) {
        writeln!(self.ours, "{line}").unwrap();
    }

    /// All that it has printed since the last call, up to and with `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        wait_for(text, || {
            let _would_block = self.ours.read_to_end(&mut self.unread);
            let start = self.unread.windows(text.len()).position(|window| window == text.as_bytes())?;
            String::from_utf8(self.unread.drain(..start + text.len()).collect()).ok()
        })
    }
}
