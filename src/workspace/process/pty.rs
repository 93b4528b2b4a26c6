//! A pseudo-terminal, and what the system says of the programs that use it.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::pty;
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Winsize};

use super::group::members;
use super::recording::{COLUMNS, ROWS};
use crate::protocol::WantedInput;
use crate::terminal::{Jobs, Size};

const OPEN_FLAGS: OFlags = OFlags::RDWR.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
/// A program has to be silent this long before it counts as waiting for input.
const MIN_SILENCE: Duration = Duration::from_millis(300);
/// A program that takes single keys mostly waits in `poll`, where only the mode gives it away. Some keep that mode
/// while they work, so they have to be silent for longer.
const MIN_SILENCE_FOR_SINGLE_KEYS: Duration = Duration::from_secs(1);
/// A runtime opens its `epoll` early, so only this many of a process's files are looked at.
const MAX_DESCRIPTORS: usize = 32;
const EPOLLIN: u32 = 1;

/// Both ends of a pseudo-terminal.
pub struct Pty {
    ours: File,
    /// The program's end stays open here, so that a program that closes its output can still open /dev/tty and be read.
    theirs: OwnedFd,
    name: CString,
}

impl Pty {
    /// Opens a terminal with the usual line editing and echo.
    pub fn new(size: Size) -> io::Result<Self> {
        let ours = rustix::fs::open("/dev/ptmx", OPEN_FLAGS, Mode::empty())?;
        pty::grantpt(&ours)?;
        pty::unlockpt(&ours)?;
        let name = pty::ptsname(&ours, Vec::new())?;
        let theirs = rustix::fs::open(&name, OPEN_FLAGS, Mode::empty())?;
        rustix::io::ioctl_fionbio(&ours, true)?;
        let mut modes = termios::tcgetattr(&theirs)?;
        // Without this, Backspace takes one byte of a character.
        modes.input_modes.insert(InputModes::IUTF8);
        termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
        let pty = Self { ours: ours.into(), theirs, name };
        pty.resize(size)?;
        Ok(pty)
    }

    /// Opens a terminal at which reading gives end of file at once, so that a prompt fails and does not wait.
    pub fn without_keyboard() -> io::Result<Self> {
        let pty = Self::new(Size { columns: COLUMNS, rows: ROWS })?;
        let mut modes = termios::tcgetattr(&pty.theirs)?;
        modes.output_modes.remove(OutputModes::OPOST);
        modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        modes.special_codes[SpecialCodeIndex::VMIN] = 0;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(&pty.theirs, OptionalActions::Now, &modes)?;
        Ok(pty)
    }

    /// Returns our end, which never blocks.
    pub fn ours(&self) -> &File {
        &self.ours
    }

    pub fn programs_end(&self) -> io::Result<OwnedFd> {
        self.theirs.try_clone()
    }

    pub fn programs_descriptor(&self) -> RawFd {
        self.theirs.as_raw_fd()
    }

    pub fn resize(&self, size: Size) -> io::Result<()> {
        let [ws_col, ws_row] = [size.columns, size.rows].map(|cells| u16::try_from(cells).unwrap_or(u16::MAX));
        Ok(termios::tcsetwinsize(&self.ours, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?)
    }

    fn local_modes(&self) -> LocalModes {
        termios::tcgetattr(&self.ours).map_or(LocalModes::ICANON | LocalModes::ECHO, |modes| modes.local_modes)
    }

    /// Returns whether a line is read without being shown, as a password is.
    pub fn hides_input(&self) -> bool {
        self.local_modes() & (LocalModes::ICANON | LocalModes::ECHO) == LocalModes::ICANON
    }

    /// Linux lets one process read a terminal at a time, and turns away another that will not wait. Asking for no
    /// bytes shows that and takes nothing, whoever the reader is and whatever sandbox it is in.
    fn has_waiting_reader(&self) -> bool {
        let probe = rustix::fs::open(&self.name, OPEN_FLAGS | OFlags::NONBLOCK, Mode::empty());
        probe.and_then(|probe| rustix::io::read(probe, &mut [0u8; 0])) == Err(Errno::AGAIN)
    }

    /// Returns whether a process has asked `epoll` for the terminal's input, as Node does in place of reading. Linux
    /// lists each file that is so watched, with its events, inode and device in hexadecimal.
    fn is_polled_by(&self, process: Pid) -> bool {
        let Ok(own) = rustix::fs::fstat(&self.theirs) else { return false };
        let device = rustix::fs::major(own.st_dev) << 20 | rustix::fs::minor(own.st_dev);
        let identity = format!("ino:{:x} sdev:{device:x}", own.st_ino);
        let is_for_input = |line: &str| {
            let events = line.split_whitespace().nth(3).and_then(|events| u32::from_str_radix(events, 16).ok());
            line.starts_with("tfd:") && line.ends_with(&identity) && events.is_some_and(|events| events & EPOLLIN != 0)
        };
        let descriptors =
            std::fs::read_dir(format!("/proc/{}/fdinfo", process.as_raw_pid())).into_iter().flatten().flatten();
        let mut infos =
            descriptors.take(MAX_DESCRIPTORS).filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
        infos.any(|info| info.lines().any(is_for_input))
    }
}

impl AsRawFd for Pty {
    fn as_raw_fd(&self) -> RawFd {
        self.ours.as_raw_fd()
    }
}

/// The processes of the session that a terminal controls.
#[derive(Clone)]
pub struct SessionJobs {
    pub pty: Arc<Pty>,
    pub leader: Pid,
}

impl SessionJobs {
    /// Returns what a program that has been silent for so long seems to be waiting for.
    pub fn wanted_input(&self, silence: Duration) -> Option<WantedInput> {
        let takes_single_keys = !self.pty.local_modes().contains(LocalModes::ICANON);
        if silence < MIN_SILENCE {
            None
        } else if self.pty.hides_input() {
            Some(WantedInput::Password)
        } else {
            let seems_to_wait = takes_single_keys && silence >= MIN_SILENCE_FOR_SINGLE_KEYS;
            (seems_to_wait || self.has_reader()).then_some(WantedInput::Answer)
        }
    }
}

impl Jobs for SessionJobs {
    fn has_reader(&self) -> bool {
        self.pty.has_waiting_reader() || members(self.leader).iter().any(|(id, _)| self.pty.is_polled_by(*id))
    }

    fn is_leader_in_front(&self) -> bool {
        termios::tcgetpgrp(self.pty.ours()).map_or(true, |group| group == self.leader)
    }

    fn names(&self) -> Vec<String> {
        let others = members(self.leader).into_iter().filter(|(id, _)| *id != self.leader);
        let mut names: Vec<_> = others.map(|(_, name)| name).collect();
        names.sort();
        names.dedup();
        if names.is_empty() && !self.is_leader_in_front() { vec!["a program".to_owned()] } else { names }
    }
}
