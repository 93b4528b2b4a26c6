//! How the live sessions of a project stand, as each process tells the others.
//!
//! A live session has a file with its state, which its process keeps locked. A file that is not locked was left by a
//! crash.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{Scope, private};
use crate::protocol::{LiveSession, SessionId};
use crate::util::create_private_folder;

const FOLDER: &str = "zcoder-gui.states";
/// Every record is padded to this size, so that one write replaces all of it.
const RECORD_BYTES: usize = 256;

/// This process's entries among those of a project.
pub struct Presence {
    folder: PathBuf,
    own: HashMap<SessionId, File>,
}

impl Presence {
    pub fn new(sessions: &Path, scope: &Scope) -> Self {
        let (workspace, profile) = scope.values();
        let key = blake3::hash(&[workspace, b"\0", profile.as_bytes()].concat()).to_hex();
        Self { folder: sessions.join(FOLDER).join(&key[..16]), own: HashMap::new() }
    }

    /// Makes the folder if need be, and returns it for watching.
    pub fn folder(&self) -> io::Result<&Path> {
        create_private_folder(&self.folder).map(|()| self.folder.as_path())
    }

    fn path(&self, session: &SessionId) -> PathBuf {
        self.folder.join(private::file_name_of(session))
    }

    /// Makes these sessions this process's entries.
    pub fn publish(&mut self, sessions: &[LiveSession]) -> io::Result<()> {
        let gone: Vec<_> = self.own.extract_if(|id, _| sessions.iter().all(|session| session.id != *id)).collect();
        for (id, _) in gone {
            fs::remove_file(self.path(&id))?;
        }
        for session in sessions {
            if !self.own.contains_key(&session.id) {
                self.folder()?;
                let file = OpenOptions::new()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .mode(0o600)
                    .open(self.path(&session.id))?;
                file.lock()?;
                self.own.insert(session.id.clone(), file);
            }
            let record = format!("{:RECORD_BYTES$}", serde_json::to_string(session)?);
            self.own[&session.id].write_all_at(record.as_bytes(), 0)?;
        }
        Ok(())
    }

    /// Returns the sessions that are live in other processes, in the order of their ids.
    pub fn others(&self) -> Vec<LiveSession> {
        let read = |path: PathBuf| {
            let file = File::open(&path).ok()?;
            // A file is written only once it is locked, so an empty one is not taken for abandoned.
            let session: LiveSession = serde_json::from_reader((&file).take(RECORD_BYTES as u64)).ok()?;
            if file.try_lock_shared().is_ok() {
                // It does no harm if it stays.
                let _ = fs::remove_file(&path);
                return None;
            }
            (!self.own.contains_key(&session.id)).then_some(LiveSession { is_elsewhere: true, ..session })
        };
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let mut sessions: Vec<_> = entries.filter_map(|entry| read(entry.path())).collect();
        sessions.sort_by(|one, other| one.id.0.cmp(&other.id.0));
        sessions
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // A file that stays behind is not locked, and so counts for nothing.
        let _ = self.publish(&[]);
    }
}
