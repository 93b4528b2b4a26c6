//! Keeps each session on disk while it can, and otherwise in memory until the disk works again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::private::{self, LockFile};
use super::{Change, Database, Error, FILE, Header, Location, Result, Scope};
use crate::protocol::{SessionId, SessionSummary};
use crate::util::block_in_place;

const LOCKS_FOLDER: &str = "zcoder-gui.live";

/// The store as the sessions of one process share it.
#[derive(Clone)]
pub struct SharedStore(Arc<Mutex<Store>>);

impl SharedStore {
    pub fn open(folder: Option<&Path>) -> Self {
        Self(Arc::new(Mutex::new(Store::open(folder))))
    }

    /// Runs `work` on the store. The wait for the disk or another process holds up no other task of the runtime.
    pub fn with<T>(&self, work: impl FnOnce(&mut Store) -> T) -> T {
        block_in_place(|| work(&mut self.0.lock()))
    }

    /// Lets go of the database and of all sessions' locks.
    pub fn close(&self) {
        self.with(|store| *store = Store::open(None));
    }
}

/// All sessions, whether they are on disk or held in memory because the disk has failed.
pub struct Store {
    folder: Option<PathBuf>,
    disk: Option<Database>,
    /// Why the disk is not written at all.
    disk_error: Option<String>,
    /// The database for sessions that the disk cannot take, which is made when first needed.
    memory: Option<Database>,
    unsaved: HashMap<SessionId, UnsavedSession>,
    claims: HashMap<SessionId, LockFile>,
}

/// A session that is held in memory, and why the disk has not taken it.
struct UnsavedSession {
    cause: String,
    /// Memory has all that the disk had, so it may take the place of that.
    whole: bool,
}

impl Store {
    /// Opens the store. One that cannot be opened on disk still works, in memory.
    pub fn open(folder: Option<&Path>) -> Self {
        let disk_error = Some("there is no home folder; set ZCODER_HOME".to_owned());
        let mut store = Self {
            folder: folder.map(Path::to_owned),
            disk: None,
            disk_error,
            memory: None,
            unsaved: HashMap::new(),
            claims: HashMap::new(),
        };
        store.open_disk();
        store
    }

    fn open_disk(&mut self) {
        match self.folder.as_deref().map(Database::open) {
            Some(Ok(disk)) => {
                self.disk = Some(disk);
                self.disk_error = None;
            }
            Some(Err(error)) => self.disk_error = Some(self.explain(&error)),
            None => {}
        }
    }

    pub fn file(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(FILE))
    }

    fn explain(&self, error: &Error) -> String {
        format!("{}: {error}", self.file().unwrap_or_default().display())
    }

    /// Returns why the disk is not used at all, if it is not.
    pub fn disk_error(&self) -> Option<&str> {
        self.disk_error.as_deref()
    }

    /// Returns why a session is not being saved, if it is not.
    pub fn save_error(&self, session: &SessionId) -> Option<&str> {
        self.unsaved.get(session).map(|unsaved| unsaved.cause.as_str()).or(self.disk_error.as_deref())
    }

    /// Returns whether the disk has any of the session.
    pub fn is_on_disk(&self, session: &SessionId) -> bool {
        self.disk.as_ref().is_some_and(|disk| matches!(disk.header(session), Ok(Some(_))))
    }

    /// Keeps other processes from writing the session. Returns `false` if one of them has it.
    pub fn claim(&mut self, session: &SessionId) -> bool {
        let Some(folder) = self.folder.as_ref().filter(|_| self.disk.is_some() && !self.claims.contains_key(session))
        else {
            return true;
        };
        match private::try_lock(&folder.join(LOCKS_FOLDER), &private::file_name_of(session)) {
            Ok(Some(lock)) => _ = self.claims.insert(session.clone(), lock),
            Ok(None) => return false,
            Err(error) => self.disk_error = Some(format!("{}: {error}", folder.join(LOCKS_FOLDER).display())),
        }
        true
    }

    /// Lets other processes write the session again. One that is held in memory stays ours, since the disk is behind.
    pub fn release(&mut self, session: &SessionId) {
        if !self.unsaved.contains_key(session) {
            self.claims.remove(session);
        }
    }

    fn database_of(&self, session: &SessionId) -> Option<&Database> {
        if self.unsaved.contains_key(session) { self.memory.as_ref() } else { self.disk.as_ref() }
    }

    pub fn locate(&self, session: &SessionId) -> Option<Location> {
        self.database_of(session).map(Database::location)
    }

    /// Returns where both databases are. Memory comes first, as it has the later state of a session that both hold.
    pub fn locations(&self) -> Vec<Location> {
        self.memory.iter().chain(&self.disk).map(Database::location).collect()
    }

    /// Reads from wherever the session is; `None` if nothing has been written anywhere.
    pub fn read<T>(
        &mut self,
        session: &SessionId,
        query: impl FnOnce(&Database) -> Result<T>,
    ) -> std::result::Result<Option<T>, String> {
        self.database_of(session).map(query).transpose().map_err(|error| self.failed(&error))
    }

    pub fn summaries(&mut self, scope: &Scope) -> std::result::Result<Vec<SessionSummary>, String> {
        let list = |database: &Option<Database>| {
            database.as_ref().map_or(Ok(Vec::new()), |database| database.summaries(scope))
        };
        let unsaved = list(&self.memory);
        let saved = list(&self.disk);
        let mut all = unsaved.map_err(|error| error.to_string())?;
        let saved = saved.map_err(|error| self.failed(&error))?;
        all.extend(saved.into_iter().filter(|session| !self.unsaved.contains_key(&session.id)));
        Ok(all)
    }

    fn failed(&mut self, error: &Error) -> String {
        let cause = self.explain(error);
        tracing::warn!("{cause}");
        if error.forbids_writing() {
            self.disk_error = Some(cause.clone());
            if let Some(disk) = &self.disk {
                disk.leave_untouched();
            }
        }
        cause
    }

    fn on_disk(&mut self, work: impl FnOnce(&Database) -> Result<()>) -> std::result::Result<(), String> {
        match (&self.disk_error, &self.disk) {
            (None, Some(disk)) => work(disk).map_err(|error| self.failed(&error)),
            (cause, _) => Err(cause.clone().unwrap_or_default()),
        }
    }

    /// Writes changes to the disk, or else to memory, and fails only if that does too. [`save_error`](Self::save_error) says
    /// where the changes went.
    pub fn commit(&mut self, header: &Header, changes: &[Change]) -> Result<()> {
        let mut cause = None;
        if !self.unsaved.contains_key(&header.id) {
            match self.on_disk(|disk| disk.commit(header, changes)) {
                Ok(()) => return Ok(()),
                Err(failure) => cause = Some(failure),
            }
        }
        let memory = match &mut self.memory {
            Some(memory) => memory,
            none => none.insert(Database::in_memory()?),
        };
        if let Some(cause) = cause {
            let whole = self.disk.as_ref().is_none_or(|disk| memory.copy_from(disk, header).is_ok());
            self.unsaved.insert(header.id.clone(), UnsavedSession { cause, whole });
        }
        memory.commit(header, changes)
    }

    /// Tries to move the sessions that are held in memory back to the disk.
    pub fn retry_saving(&mut self) {
        let whole = self.unsaved.iter().filter(|(_, unsaved)| unsaved.whole);
        let sessions: Vec<_> = whole.map(|(session, _)| session.clone()).collect();
        let Some(memory) = self.memory.take_if(|_| !sessions.is_empty()) else { return };
        if self.disk.is_none() {
            self.open_disk();
        }
        for session in sessions {
            if let Ok(Some(header)) = memory.header(&session)
                && self.claim(&session)
                && self.on_disk(|disk| disk.copy_from(&memory, &header)).is_ok()
                && memory.delete(&session).is_ok()
            {
                self.unsaved.remove(&session);
            }
        }
        self.memory = Some(memory);
    }

    /// Deletes a session. The caller must hold its claim.
    pub fn delete(&mut self, session: &SessionId) -> std::result::Result<(), String> {
        if self.is_on_disk(session) {
            self.on_disk(|disk| disk.delete(session))?;
        }
        self.unsaved.remove(session);
        self.memory.as_ref().map_or(Ok(()), |memory| memory.delete(session)).map_err(|error| error.to_string())
    }

    pub fn context_window(&self, model: &str) -> Option<u32> {
        self.disk.as_ref()?.context_window(model).ok()?
    }

    pub fn set_context_window(&mut self, model: &str, tokens: Option<u32>) -> std::result::Result<(), String> {
        self.on_disk(|disk| disk.set_context_window(model, tokens))
    }
}
