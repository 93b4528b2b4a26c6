//! A named server's folder, which says who runs under that name and which session is selected.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, getpid, test_kill_process};

use crate::frontends::remote::flat::session_id;
use crate::protocol::SessionId;
use crate::util::lock_folder;

const PROCESS: &str = "server.pid";
const SELECTION: &str = "selected_session";

/// A running server's hold on its name, in the folder that also remembers its selected session.
pub struct InstanceLock(PathBuf);

impl InstanceLock {
    pub fn take(home: &Path, name: &str) -> Result<Self> {
        // `.` and `..` would name other folders.
        let keeps_dots = name.contains(|letter| letter != '.');
        let is_safe =
            |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter) || (letter == '.' && keeps_dots);
        let safe: String = name.chars().map(|letter| if is_safe(letter) { letter } else { '_' }).collect();
        let folder = home.join("remote").join(safe);
        let file = folder.join(PROCESS);
        let cannot = || format!("cannot write to {}", folder.display());
        let _lock = lock_folder(&folder).with_context(cannot)?;

        let holder = fs::read_to_string(&file).ok().and_then(|text| text.trim().parse::<u32>().ok());
        let holder = holder.and_then(|number| Pid::from_raw(number.try_into().ok()?));
        if let Some(holder) = holder.filter(|holder| *holder != getpid() && test_kill_process(*holder).is_ok()) {
            let holder = holder.as_raw_nonzero();
            let file = file.display();
            bail!("a server named {name:?} is running as process {holder}. If that is another program, remove {file}");
        }
        fs::write(&file, format!("{}\n", std::process::id())).with_context(cannot)?;
        Ok(Self(folder))
    }

    pub fn selection(&self) -> Option<SessionId> {
        session_id(fs::read_to_string(self.0.join(SELECTION)).ok()?.trim())
    }

    pub(crate) fn select(&self, session: &SessionId) -> io::Result<()> {
        fs::write(self.0.join(SELECTION), format!("{session}\n"))
    }
}

impl Drop for InstanceLock {
    fn drop(&mut self) {
        // A file that stays behind names a dead process, and blocks nobody.
        let _ = fs::remove_file(self.0.join(PROCESS));
    }
}
