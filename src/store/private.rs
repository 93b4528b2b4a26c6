//! Files that only their owner can read, and locks that end with their process.

use crate::util::create_private_folder;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// An exclusive lock on a file or folder, which is released when it is dropped.
pub struct Lock {
    file: File,
    /// The path to remove on release, if the file exists only to be locked.
    scratch: Option<PathBuf>,
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A lock file that stays behind does no harm.
        let _ = self.scratch.as_ref().map(fs::remove_file);
        // Closing is not enough while a child that has yet to exec shares the descriptor.
        let _ = self.file.unlock();
    }
}

/// Makes the folder if need be, and waits until no other process has it locked.
pub fn lock_folder(folder: &Path) -> io::Result<Lock> {
    create_private_folder(folder)?;
    let file = File::open(folder)?;
    file.lock()?;
    Ok(Lock { file, scratch: None })
}

/// Takes the lock of this name, or returns `None` if somebody else holds it.
pub fn try_lock(folder: &Path, name: &str) -> io::Result<Option<Lock>> {
    create_private_folder(folder)?;
    let path = folder.join(name);
    loop {
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        // A file without links has just been removed by its last holder, and locks nothing.
        if file.metadata()?.nlink() > 0 {
            return Ok(Some(Lock { file, scratch: Some(path) }));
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
