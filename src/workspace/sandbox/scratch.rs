//! The sandbox's folder on the host: its `/tmp`, and the files that it shows in place of others.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use tempfile::{NamedTempFile, TempDir};

const PREFIX: &str = "zcoder-sandbox-";
const TMP: &str = "tmp";
/// It is made once the lock is held, so a folder that has it and is not locked has lost its process.
const STAND_INS: &str = "stand-ins";

#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        fs::create_dir(folder.path().join(TMP))?;
        fs::create_dir(folder.path().join(STAND_INS))?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn tmp(&self) -> PathBuf {
        self.folder.path().join(TMP)
    }

    /// Returns a file with this text, which never changes under a command that is still running.
    pub fn stand_in(&self, text: &str) -> io::Result<PathBuf> {
        let folder = self.folder.path().join(STAND_INS);
        let path = folder.join(blake3::hash(text.as_bytes()).to_hex().as_str());
        if !path.exists() {
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(text.as_bytes())?;
            file.persist(&path)?;
        }
        Ok(path)
    }
}

/// Removes the folders of the user's processes that were killed before they could.
pub fn remove_abandoned() {
    let user = rustix::process::geteuid().as_raw();
    for entry in std::env::temp_dir().read_dir().into_iter().flatten().flatten() {
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == user)
            && entry.path().join(STAND_INS).exists();
        if is_ours && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            // The mark goes last, so that what stays is tried again at the next start.
            let _ = fs::remove_dir_all(entry.path().join(TMP));
            if !entry.path().join(TMP).exists() {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}
