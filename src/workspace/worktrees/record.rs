//! What is known of each worktree, as a JSON file, and the locks on it.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::util::{FileLock, create_private_folder, replace_private_file, unix_time};

const VERSION: u64 = 1;

/// All that is stored about one worktree.
#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u64,
    pub name: String,
    pub session: String,
    pub checkout: PathBuf,
    pub folder: PathBuf,
    pub phase: Phase,
    created_at: u64,
    /// When the folder was last removed, in seconds since 1970.
    pub removed_at: u64,
    /// Its session has been deleted, so another can take it over.
    #[serde(default)]
    pub is_orphan: bool,
    /// The project's set-up command has had its turn in the present folder.
    #[serde(default)]
    pub is_set_up: bool,
    pub start: Start,
    /// The base while no advance counts.
    pub first_base: String,
    pub advances: Vec<Advance>,
    /// The last save. It outlives a restoration, in case the folder is then deleted by hand.
    pub saved: Option<Saved>,
    pub branches: Vec<Branch>,
    /// The checkout's nested repositories that have refs of this worktree.
    pub lenders: BTreeSet<PathBuf>,
}

/// Whether a worktree's folder is there.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The folder has never been handed out, so it holds no work.
    Creating,
    Present,
    /// Whatever is at the folder's path is what an interrupted removal or restoration has left.
    Removed,
}

/// The state of the checkout from which the folder was filled.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Start {
    pub snapshot: String,
    pub head: String,
    pub has_uncommitted_changes: bool,
}

/// Which side of a merge takes the changes in.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    ToCheckout,
    ToWorktree,
}

/// A move of the base, which a merge in one of the session's turns has made.
#[derive(Serialize, Deserialize)]
pub struct Advance {
    pub turn: u64,
    pub direction: Direction,
    /// The new base, or `None` if the folder was filled afresh while this advance was undone.
    pub base: Option<String>,
    pub is_undone: bool,
    /// When the merge's files had been written, in nanoseconds since 1970.
    #[serde(default)]
    pub made_at: Option<u64>,
}

/// What a worktree held when its folder was removed, from which it is restored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    pub snapshot: String,
    /// The base against which `has_unmerged_work` was judged.
    pub base: String,
    pub has_unmerged_work: bool,
    /// The top repository, and then each one inside it that borrows from the checkout's, outer before inner.
    pub repositories: Vec<SavedRepository>,
    /// The folder, among the worktree's private files, that has its ignored files.
    pub ignored: Option<String>,
}

/// The `HEAD` and the index of one repository in a saved worktree.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedRepository {
    pub path: PathBuf,
    pub head: String,
    /// The tree of what was staged.
    pub index: String,
}

/// A branch that was made for the worktree.
#[derive(Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    /// The repository that has it, which is empty for the top one.
    pub repository: PathBuf,
    pub commit: String,
    pub snapshot: String,
}

impl Record {
    pub fn new(name: String, session: &str, checkout: &Path, folder: PathBuf) -> Self {
        Self {
            version: VERSION,
            name,
            session: session.to_owned(),
            checkout: checkout.to_owned(),
            folder,
            phase: Phase::Creating,
            created_at: unix_time().as_secs(),
            removed_at: 0,
            is_orphan: false,
            is_set_up: false,
            start: Start::default(),
            first_base: String::new(),
            advances: Vec::new(),
            saved: None,
            branches: Vec::new(),
            lenders: BTreeSet::new(),
        }
    }

    /// Returns the snapshot from which both sides' changes are reckoned.
    pub fn base(&self) -> &str {
        let latest = self.advances.iter().rfind(|advance| advance.counts());
        latest.and_then(|advance| advance.base.as_deref()).unwrap_or(&self.first_base)
    }

    /// Replaces the base with that of a folder that has been filled afresh. The earlier bases stay, so that the work of
    /// a merge that is then undone counts as unmerged again.
    pub fn replace_base(&mut self, base: String) {
        for advance in self.advances.iter_mut().filter(|advance| advance.is_undone) {
            advance.base = None;
        }
        match self.advances.iter_mut().rfind(|advance| advance.counts()) {
            Some(latest) => latest.base = Some(base),
            None => self.first_base = base,
        }
    }

    /// Returns the base before and after each update from the checkout that counts, from the turn `first` on.
    pub fn updates_since(&self, first: u64) -> Vec<[&str; 2]> {
        let mut updates = Vec::new();
        let mut earlier = self.first_base.as_str();
        for advance in self.advances.iter().filter(|advance| advance.counts()) {
            let later = advance.base.as_deref().unwrap_or(earlier);
            if advance.direction == Direction::ToWorktree && advance.turn >= first {
                updates.push([earlier, later]);
            }
            earlier = later;
        }
        updates
    }

    pub fn has_advanced(&self, direction: Direction) -> bool {
        self.advances.iter().any(|advance| advance.counts() && advance.direction == direction)
    }
}

impl Advance {
    fn counts(&self) -> bool {
        !self.is_undone && self.base.is_some()
    }
}

/// The lock on a worktree. While it is held, no session of any process removes the worktree.
pub struct InUse {
    _lock: FileLock,
}

/// The folder with one project's records.
#[derive(Clone)]
pub struct Records {
    folder: PathBuf,
}

impl Records {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn has(&self, name: &str) -> bool {
        self.file(name).exists()
    }

    pub fn read(&self, name: &str) -> Result<Record> {
        let file = self.file(name);
        let unreadable = || format!("cannot read the record {}", file.display());
        let bytes = fs::read(&file).with_context(unreadable)?;
        let json: serde_json::Value = serde_json::from_slice(&bytes).with_context(unreadable)?;
        let version = json.get("version").and_then(serde_json::Value::as_u64);
        ensure!(version == Some(VERSION), "the worktree {name} was made by another version of zcoder-gui");
        let record: Record = serde_json::from_value(json).with_context(unreadable)?;
        let is_consistent = record.name == name && record.folder.is_absolute() && record.folder.ends_with(name);
        ensure!(is_consistent, "the record {} is of another worktree", file.display());
        Ok(record)
    }

    fn names(&self) -> Result<Vec<String>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Vec::new());
            }
            entries => entries.with_context(|| format!("cannot list {}", self.folder.display()))?,
        };
        let files = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let names = files.filter_map(|file| file.strip_suffix(".json").map(str::to_owned));
        Ok(names.filter(|name| super::is_name(name)).collect())
    }

    /// Fails if a record that mentions the session cannot be read, which must not be taken for having no worktree.
    pub fn ensure_readable_for(&self, session: &str) -> Result<()> {
        for name in self.names()? {
            if fs::read_to_string(self.file(&name)).is_ok_and(|text| text.contains(&format!("\"{session}\""))) {
                self.read(&name)?;
            }
        }
        Ok(())
    }

    /// Returns the records that can be read, oldest first.
    pub fn all(&self) -> Result<Vec<Record>> {
        let mut records: Vec<_> = self.names()?.iter().filter_map(|name| self.read(name).ok()).collect();
        records.sort_by_key(|record| (record.created_at, record.name.len(), record.name.clone()));
        Ok(records)
    }

    /// Replaces a record atomically. The caller holds `lock`.
    pub fn write(&self, record: &Record) -> Result<()> {
        let json = serde_json::to_vec_pretty(record)?;
        replace_private_file(&self.file(&record.name), &json).context("cannot write the worktree's record")
    }

    /// Deletes a record with its private files. The lock file stays, since another process may have it open.
    pub fn delete(&self, name: &str) -> Result<()> {
        let _records_lock = self.lock()?;
        fs::remove_dir_all(self.private_folder(name)?)?;
        Ok(fs::remove_file(self.file(name))?)
    }

    /// Waits until nobody else is writing a record.
    pub fn lock(&self) -> Result<FileLock> {
        Ok(FileLock::wait_for(self.lock_file(".lock")?)?)
    }

    pub fn try_use(&self, name: &str) -> Result<Option<InUse>> {
        let file = self.lock_file(&format!("{name}.lock"))?;
        let lock = FileLock::try_take(file).context("cannot lock the worktree")?;
        Ok(lock.map(|lock| InUse { _lock: lock }))
    }

    /// Returns the folder for a worktree's caches, ignored files and temporary files.
    pub fn private_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = std::path::absolute(self.folder.join(name))?;
        create_private_folder(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder)
    }

    pub fn scratch(&self, name: &str) -> Result<TempDir> {
        Ok(TempDir::new_in(self.private_folder(name)?)?)
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        create_private_folder(&self.folder).with_context(|| format!("cannot create {}", self.folder.display()))?;
        let path = self.folder.join(name);
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
        file.with_context(|| format!("cannot open {}", path.display()))
    }

    /// Returns the file that says that a session is to get a worktree. It holds the name that was asked for, if any.
    pub fn wanted_file(&self, session: &str) -> PathBuf {
        self.folder.join(format!("{}.wanted", blake3::hash(session.as_bytes()).to_hex()))
    }

    pub fn write_wanted(&self, session: &str, name: &str) -> Result<()> {
        create_private_folder(&self.folder)?;
        Ok(replace_private_file(&self.wanted_file(session), name.as_bytes())?)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }
}
