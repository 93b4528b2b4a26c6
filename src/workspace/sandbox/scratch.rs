//! The sandbox's folder on the host: its `/tmp`, and the files that it shows in place of others.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

const PREFIX: &str = "zcoder-sandbox-";
const TMP: &str = "tmp";
const UNREADABLE: &str = "unreadable";
/// The folder of the files that are shown in place of others. It is made once the lock is held, so a folder that has it
/// and is not locked has lost its process.
const STAND_INS: &str = "stand-ins";

/// A private temporary folder, locked for as long as its sandbox is in use.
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
        File::create(folder.path().join(UNREADABLE))?.set_permissions(Permissions::from_mode(0o000))?;
        fs::create_dir(folder.path().join(STAND_INS))?;
        Ok(Self { folder, _lock: lock })
    }

    /// Removes the folder now. What cannot be removed is tried again at the next start.
    pub fn remove(&self) {
        remove_folder(self.folder.path());
    }

    pub fn tmp(&self) -> PathBuf {
        self.folder.path().join(TMP)
    }

    /// Returns a file that nobody without capabilities can open.
    pub fn unreadable(&self) -> PathBuf {
        self.folder.path().join(UNREADABLE)
    }

    /// Returns a file with these bytes, which never changes under a command that is still running.
    pub fn stand_in(&self, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.folder.path().join(STAND_INS).join(blake3::hash(bytes).to_hex().as_str());
        if !path.exists() {
            self.new_file(bytes)?.persist(&path)?;
        }
        Ok(path)
    }

    pub fn new_file(&self, bytes: &[u8]) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::new_in(self.folder.path().join(STAND_INS))?;
        file.write_all(bytes)?;
        Ok(file)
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
            remove_folder(&entry.path());
        }
    }
}

fn remove_folder(folder: &Path) {
    // The mark goes last, so that what stays is tried again at the next start.
    let _ = fs::remove_dir_all(folder.join(TMP));
    if !folder.join(TMP).exists() {
        let _ = fs::remove_dir_all(folder);
    }
}
