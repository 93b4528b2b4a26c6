//! Files that only their owner can read, and locks that end with their process.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::protocol::SessionId;
use crate::util::{FileLock, create_private_folder};

/// The lock on a file that exists only to be locked, and is removed when this is dropped.
pub struct LockFile {
    path: PathBuf,
    _lock: FileLock,
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // A lock file that stays behind does no harm.
        let _ = fs::remove_file(&self.path);
    }
}

/// Returns the name of a file that stands for a session. An id can come from the command line, and must name no folder.
pub fn file_name_of(session: &SessionId) -> String {
    session.0.replace('/', "_")
}

/// Takes the lock of this name, or returns `None` if somebody else holds it.
pub fn try_lock(folder: &Path, name: &str) -> io::Result<Option<LockFile>> {
    create_private_folder(folder)?;
    let path = folder.join(name);
    loop {
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
        let Some(lock) = FileLock::try_take(file)? else { return Ok(None) };
        // A file without links has just been removed by its last holder, and locks nothing.
        if lock.file().metadata()?.nlink() > 0 {
            return Ok(Some(LockFile { path, _lock: lock }));
        }
    }
}

/// Returns a file's text, which is empty if there is no such file.
pub fn read(file: &Path) -> io::Result<String> {
    match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        bytes => Ok(String::from_utf8_lossy(&bytes?).trim_start_matches('\u{feff}').to_owned()),
    }
}

/// Replaces a file atomically. The caller holds a lock that keeps other writers of `file` out.
pub fn replace(file: &Path, text: &str) -> io::Result<()> {
    let scratch = file.with_extension("new");
    let mut new = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&scratch)?;
    new.write_all(text.as_bytes())?;
    new.sync_data()?;
    fs::rename(scratch, file)
}
