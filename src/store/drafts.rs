//! Unsent drafts. Each window of a workspace holds one numbered file, and a new window takes over
//! the latest that was left behind.

use std::cmp::Reverse;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::private::{self, Lock};

const MAX_WINDOWS: usize = 64;

/// The file in which one window keeps its unsent text, locked against other windows.
pub struct Draft {
    file: PathBuf,
    _ours: Lock,
}

impl Draft {
    pub fn adopt(home: &Path, workspace: &Path) -> io::Result<Self> {
        let folder = home.join("drafts");
        let key = blake3::hash(workspace.as_os_str().as_encoded_bytes()).to_hex();
        let mut files: Vec<_> = (1..=MAX_WINDOWS).map(|number| format!("{}-{number}", &key[..16])).collect();
        files.sort_by_cached_key(|name| {
            Reverse(folder.join(name).with_extension("txt").metadata().and_then(|file| file.modified()).ok())
        });
        for name in files {
            if let Some(lock) = private::try_lock(&folder, &format!("{name}.lock"))? {
                return Ok(Self { file: folder.join(name).with_extension("txt"), _ours: lock });
            }
        }
        Err(io::Error::other(format!("{MAX_WINDOWS} other windows have this workspace open")))
    }

    pub fn load(&self) -> io::Result<String> {
        private::read(&self.file)
    }

    pub fn save(&self, text: &str) -> io::Result<()> {
        match if text.is_empty() { std::fs::remove_file(&self.file) } else { private::replace(&self.file, text) } {
            Err(error) if error.kind() == ErrorKind::NotFound && text.is_empty() => Ok(()),
            saved => saved,
        }
    }
}
