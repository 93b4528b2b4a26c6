//! Compares each repository with its baseline, and credits what has changed to the commands that ran.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::state::{GitState, Key, OPERATIONS, value};
use crate::workspace::git::blocking::BlockingRepository;
use crate::workspace::snapshots::database::{SnapshotDb, now};
use crate::workspace::snapshots::scan::RunningCommand;
use crate::workspace::snapshots::state::Stamp;
use crate::workspace::snapshots::tasks::WatchedTask;
use crate::workspace::{Workspace, WorkspacePath, git};

/// What the file system says of the files that hold a repository's state. Taking it starts no process.
struct Fingerprint {
    hash: blake3::Hash,
    /// A file has changed so recently that it could change again under the same stamp.
    is_racy: bool,
    index_changed: i64,
    refs_changed: i64,
}

/// Git's part of one scan.
pub struct Watch<'a> {
    pub workspace: &'a Workspace,
    pub database: &'a SnapshotDb,
    pub commands: &'a [RunningCommand],
    pub tasks: &'a [WatchedTask],
    pub timeout: Duration,
}

impl Watch<'_> {
    /// Compares the repositories at `places`, which are the root and the folders that have a `.git`.
    pub fn run(&self, places: &[WorkspacePath]) -> Result<()> {
        let known: Vec<(WorkspacePath, Vec<u8>)> =
            self.database.rows("SELECT place, fingerprint FROM repositories", [])?;
        let mut gone: HashMap<_, _> = known.into_iter().collect();
        let mut changed = Vec::new();
        for place in places {
            let Some(repository) = BlockingRepository::at(self.workspace, place, self.timeout) else { continue };
            let fingerprint = repository.fingerprint();
            if gone.remove(place).is_none_or(|known| known != fingerprint.hash.as_bytes()) {
                changed.push((place, repository, fingerprint));
            }
        }
        for (place, repository, fingerprint) in changed {
            let unreadable = |_| GitState::from([(Key::Unreadable, fingerprint.hash.to_string())]);
            let state = repository.read().unwrap_or_else(unreadable);
            let stored = self.baseline(place)?;
            match self.former_place(&state, &gone)? {
                Some(former) => self.credit(place, &self.baseline(&former)?, &state, &fingerprint)?,
                None => self.credit(place, &stored, &state, &fingerprint)?,
            }
            self.store(place, &stored, &state, &fingerprint)?;
        }
        for place in gone.keys() {
            self.database.run("DELETE FROM repositories WHERE place = ?", [place])?;
        }
        Ok(())
    }

    fn baseline(&self, place: &WorkspacePath) -> Result<GitState> {
        self.database.rows::<(Key, String), _>("SELECT key, value FROM git_baseline WHERE place = ?", [place])
    }

    /// Returns where the repository was before its folder was moved.
    fn former_place(&self, state: &GitState, gone: &HashMap<WorkspacePath, Vec<u8>>) -> Result<Option<WorkspacePath>> {
        let same = "SELECT place FROM repositories CROSS JOIN git_baseline USING (place) WHERE key = ? AND value = ?";
        let places: Vec<(WorkspacePath,)> = self.database.rows(same, (Key::Identity, value(state, &Key::Identity)))?;
        Ok(places.into_iter().map(|(place,)| place).find(|place| gone.contains_key(place)))
    }

    fn credit(
        &self,
        place: &WorkspacePath,
        before: &GitState,
        after: &GitState,
        fingerprint: &Fingerprint,
    ) -> Result<()> {
        let differs = |key: &Key| value(before, key) != value(after, key);
        let has_refs = after.keys().any(|key| matches!(key, Key::Ref(_)));
        let keys: BTreeSet<&Key> = if differs(&Key::Unreadable) {
            [&Key::Unreadable].into()
        } else if !differs(&Key::Identity) {
            before.keys().chain(after.keys()).filter(|key| differs(key)).collect()
        } else if has_refs {
            [&Key::Identity].into()
        } else {
            // After `git init` and no commit, there is only the index to put back.
            after.keys().filter(|key| matches!(key, Key::Index(_))).collect()
        };
        let is_same_repository = !differs(&Key::Identity);
        let head = value(after, &Key::Head);
        let last_change = fingerprint.index_changed.max(fingerprint.refs_changed);
        for task in
            self.tasks.iter().filter(|task| !keys.is_empty() && task.is_outside_commands_at(last_change, self.commands))
        {
            task.note_git_change(self.database)?;
        }
        for command in self.commands {
            let mut has_staged = false;
            for &key in &keys {
                let is_index = matches!(key, Key::Index(_));
                let when = if is_index { fingerprint.index_changed } else { fingerprint.refs_changed };
                let old = if is_index && !is_same_repository { "" } else { value(before, key) };
                if when <= command.until && !self.was_restored_since(command.step, place, key, value(after, key))? {
                    self.database.add_git_change(command.step, place, key, old, value(after, key))?;
                    has_staged |= is_index;
                }
            }
            // This tells later whether the user has committed what was staged.
            if has_staged && !keys.contains(&Key::Head) {
                self.database.add_git_change(command.step, place, &Key::Head, head, head)?;
            }
        }
        Ok(())
    }

    /// Returns whether another session's undo has made just this change since the step began.
    fn was_restored_since(&self, step: i64, place: &WorkspacePath, key: &Key, after: &str) -> Result<bool> {
        let restorations = "SELECT id FROM steps CROSS JOIN git_changes ON step = id
                            WHERE id > ? AND NOT scans AND place = ? AND key = ? AND after = ?";
        Ok(!self.database.rows::<(i64,), Vec<_>>(restorations, (step, place, key, after))?.is_empty())
    }

    fn store(
        &self,
        place: &WorkspacePath,
        stored: &GitState,
        state: &GitState,
        fingerprint: &Fingerprint,
    ) -> Result<()> {
        let trusted = if fingerprint.is_racy { &[][..] } else { fingerprint.hash.as_bytes() };
        let upsert = "INSERT INTO repositories VALUES (?1, ?2) ON CONFLICT DO UPDATE SET fingerprint = ?2";
        self.database.run(upsert, (place, trusted))?;
        for key in stored.keys().filter(|key| !state.contains_key(key)) {
            self.database.run("DELETE FROM git_baseline WHERE place = ? AND key = ?", (place, key))?;
        }
        for (key, new) in state.iter().filter(|(key, new)| stored.get(key) != Some(new)) {
            self.database.run("INSERT OR REPLACE INTO git_baseline VALUES (?, ?, ?)", (place, key, new))?;
        }
        Ok(())
    }
}

/// Drops the changes that a session's restoration had meant to make when a crash cut it short.
pub fn drop_unmade_changes(
    workspace: &Workspace,
    database: &SnapshotDb,
    session: &str,
    timeout: Duration,
) -> Result<()> {
    let open = "SELECT step, place, key, after FROM steps JOIN git_changes ON step = id
                WHERE session = ? AND state = 'open' AND NOT scans";
    let mut states = HashMap::new();
    for (step, place, key, intended) in database.rows::<(i64, WorkspacePath, Key, String), Vec<_>>(open, [session])? {
        let read = || BlockingRepository::at(workspace, &place, timeout)?.read().ok();
        let state = states.entry(place.clone()).or_insert_with(read);
        if state.as_ref().is_none_or(|state| value(state, &key) != intended) {
            database.run("DELETE FROM git_changes WHERE step = ? AND place = ? AND key = ?", (step, &place, &key))?;
        }
    }
    Ok(())
}

impl BlockingRepository {
    fn fingerprint(&self) -> Fingerprint {
        // Linked work trees share their refs.
        let shared = git::read(&self.git_dir.join("commondir")).unwrap_or_default();
        let shared = self.git_dir.join(shared.trim());
        let own = ["HEAD", "reftable"].into_iter().chain(OPERATIONS.map(|(marker, _)| marker));
        let mut files: Vec<_> = own.map(|name| self.git_dir.join(name)).collect();
        files.extend(["packed-refs", "reftable", "refs/stash", "logs/refs/stash"].map(|name| shared.join(name)));
        // Git writes a ref by renaming a file, which changes the stamp of its folder.
        files.extend(["refs/heads", "refs/tags"].iter().flat_map(|name| folders_from(shared.join(name))));

        let time = now();
        let index = stamp(&self.git_dir.join("index"));
        let refs: Vec<_> = files.iter().map(|file| stamp(file)).collect();
        let mut hasher = blake3::Hasher::new();
        for stamp in refs.iter().chain([&index]) {
            hasher.update(&stamp.map_or(Vec::new(), Stamp::to_bytes)).update(b"\n");
        }
        Fingerprint {
            hash: hasher.finalize(),
            is_racy: refs.iter().chain([&index]).flatten().any(|stamp| stamp.is_racy_at(time)),
            index_changed: index.map_or(0, |stamp| stamp.changed),
            refs_changed: refs.iter().flatten().map(|stamp| stamp.changed).max().unwrap_or(0),
        }
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().as_ref().map(Stamp::of)
}

/// Returns `top` and all folders below it.
fn folders_from(top: PathBuf) -> Vec<PathBuf> {
    let mut folders = vec![top];
    let mut next = 0;
    while let Some(folder) = folders.get(next) {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(inner.map(|entry| entry.path()));
        next += 1;
    }
    folders
}
