//! Compares the workspace with the baseline, and credits what has changed to the commands and tasks that ran.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use foldhash::HashMap;
use rusqlite::Row;
use tokio_util::sync::CancellationToken;

use super::database::{SnapshotDb, now};
use super::folders::Folders;
use super::git::Watch;
use super::listing::{Coverage, Entry, Followed, Listing};
use super::state::{Stamp, State};
use super::tasks::WatchedTask;
use crate::config::UndoSettings;
use crate::workspace::{Workspace, WorkspacePath};

/// A file's birth can be dated this many nanoseconds too early.
const CLOCK_TICK: i64 = 12_000_000;

/// A command that is running, or was when its process died.
pub struct RunningCommand {
    pub step: i64,
    pub session: String,
    /// When its session first changed anything. What is older than that, it has not made.
    pub since: i64,
    /// What changed after this is not its work.
    pub until: i64,
}

/// A row of the baseline.
struct BaselineEntry {
    path: WorkspacePath,
    state: State,
    stamp: Stamp,
    is_ignored: bool,
}

impl TryFrom<&Row<'_>> for BaselineEntry {
    type Error = rusqlite::Error;

    fn try_from(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self { path: row.get(0)?, state: row.get(1)?, stamp: row.get(2)?, is_ignored: row.get(3)? })
    }
}

type Baseline<'a> = HashMap<&'a [u8], &'a BaselineEntry>;

/// One look at the whole workspace, within the limits of the settings.
pub struct Scan<'a> {
    pub workspace: &'a Workspace,
    pub limits: &'a UndoSettings,
    pub cancel: &'a CancellationToken,
    pub began: Instant,
}

impl Scan<'_> {
    /// Brings the baseline up to date, and credits the changes to `commands`. If it fails, the baseline is right but
    /// not complete.
    pub fn run(&self, database: &SnapshotDb, commands: &[RunningCommand]) -> Result<()> {
        let time = now();
        std::thread::scope(|threads| {
            // The baseline is loaded while the disk is read.
            let reading = threads.spawn(|| Folders::read(self));
            let known: Vec<BaselineEntry> =
                database.rows::<BaselineEntry, _>("SELECT path, state, stamp, ignored FROM baseline", [])?;
            let baseline: Baseline = known.iter().map(|known| (known.path.bytes(), known)).collect();
            let folders = reading.join().map_err(|_| anyhow!("the scan crashed"))??;
            self.compare(database, commands, &baseline, folders, time)
        })
    }

    /// Compares the folders and repositories with the baseline. `time` is when the folders began to be read.
    fn compare(
        &self,
        database: &SnapshotDb,
        commands: &[RunningCommand],
        baseline: &Baseline,
        folders: Folders,
        time: i64,
    ) -> Result<()> {
        let tasks = &WatchedTask::all(database)?;
        let is_watched = !commands.is_empty() || !tasks.is_empty();
        let edited = "SELECT path FROM steps JOIN changes ON step = id WHERE NOT scans AND card IS NULL";
        let edited: HashSet<(WorkspacePath,)> = database.rows(edited, [])?;
        let edited: HashSet<_> = edited.iter().map(|(path,)| path.bytes()).collect();
        let followed = Followed {
            was_edited: &|path| edited.contains(path.bytes()),
            had_copy: &|path| {
                is_watched && baseline.get(path.bytes()).is_some_and(|known| known.state != State::Unknown)
            },
        };
        let listing = Listing::of(self, folders, &followed)?;
        let is_unchanged = |entry: &&Entry| {
            baseline.get(entry.path.bytes()).is_some_and(|known| {
                let has_copy = known.state != State::Unknown;
                known.stamp == entry.stamp
                    && known.is_ignored == entry.is_ignored
                    && has_copy == (entry.coverage == Coverage::Copied)
            })
        };
        let changed: Vec<_> = listing.entries.iter().filter(|entry| !is_unchanged(entry)).collect();
        if !changed.is_empty() || listing.entries.len() != baseline.len() {
            let arrivals = arrivals(&listing, baseline);
            let recorder = ChangeRecorder { scan: self, database, commands, tasks, baseline, arrivals };
            let departed = recorder.record_departures(&listing)?;
            recorder.record_renames(&changed)?;
            recorder.record_changes(&changed, &departed, time)?;
        }
        Watch { workspace: self.workspace, database, commands, tasks, timeout: self.limits.max_time }
            .run(&listing.work_trees)?;
        for task in tasks {
            task.note_scan(database, time)?;
        }
        Ok(())
    }

    pub fn check(&self) -> Result<()> {
        let seconds = self.limits.max_time.as_secs();
        ensure!(!self.cancel.is_cancelled(), "the snapshot was stopped");
        ensure!(
            self.began.elapsed() < self.limits.max_time,
            "the snapshot took over {seconds} s (ZCODER_UNDO_MAX_SECONDS)"
        );
        Ok(())
    }
}

/// Writes down how a listing differs from the baseline.
struct ChangeRecorder<'a> {
    scan: &'a Scan<'a>,
    database: &'a SnapshotDb,
    commands: &'a [RunningCommand],
    tasks: &'a [WatchedTask],
    baseline: &'a Baseline<'a>,
    /// When each inode that is at a new path got there.
    arrivals: HashMap<i64, i64>,
}

impl ChangeRecorder<'_> {
    fn commands_at(&self, when: i64) -> impl Iterator<Item = &RunningCommand> {
        self.commands.iter().filter(move |command| when <= command.until)
    }

    fn tasks_at(&self, when: i64) -> impl Iterator<Item = &WatchedTask> {
        self.tasks.iter().filter(move |task| task.is_outside_commands_at(when, self.commands))
    }

    /// Returns the identities of what has gone without a copy, which may turn up at another path.
    fn record_departures(&self, listing: &Listing) -> Result<HashSet<[i64; 3]>> {
        let present: HashSet<_> = listing.entries.iter().map(|entry| entry.path.bytes()).collect();
        let mut departed = HashSet::new();
        for known in self.baseline.values().filter(|known| !present.contains(known.path.bytes())) {
            let BaselineEntry { path, state, stamp, is_ignored } = known;
            let nearest_folder = path.folders().find(|folder| present.contains(folder.bytes()));
            let is_hidden = nearest_folder.is_some_and(|folder| listing.unlisted.contains(&folder));
            let after = if is_hidden { State::Unknown } else { State::Absent };
            // Both ends of a move are of one moment.
            let arrival = self.arrivals.get(&stamp.inode()).copied();
            let when = arrival.unwrap_or_else(|| self.scan.workspace.changed_at(path));
            for command in self.commands_at(when).filter(|_| *state != after) {
                self.database.credit(command.step, path, (*state, after), *is_ignored)?;
            }
            for task in self.tasks_at(when).filter(|_| *state != after) {
                task.keep(self.database, path, (*state, after), *is_ignored)?;
            }
            self.database.run("DELETE FROM baseline WHERE path = ?", [path])?;
            if *state == State::Unknown {
                departed.insert(stamp.identity);
            }
        }
        Ok(departed)
    }

    /// Notes the folders that have moved, but not those that have only gone along inside one.
    fn record_renames(&self, changed: &[&Entry]) -> Result<()> {
        // A new folder may well get the inode of one that was just removed, but not its time of birth.
        let folders = self.baseline.values().filter(|known| known.state.is_folder());
        let sources: HashMap<_, _> = folders.map(|known| ((known.stamp.inode(), known.stamp.born), *known)).collect();
        let mut moved = HashMap::<&WorkspacePath, &WorkspacePath>::default();
        for Entry { path, stamp, .. } in changed.iter().filter(|entry| entry.is_folder) {
            let Some(source) = sources.get(&(stamp.inode(), stamp.born)).map(|known| &known.path) else { continue };
            let parents_source = path.folders().next().and_then(|parent| moved.get(&parent).copied());
            let went_along = parents_source.zip(path.as_path().file_name()).map(|(parent, name)| parent.child(name));
            moved.insert(path, source);
            if source == path || went_along.as_ref() == Some(source) {
                continue;
            }
            for command in self.commands_at(stamp.changed) {
                self.database.add_rename(command.step, source, path)?;
            }
        }
        Ok(())
    }

    /// Records the new and the changed entries. One that comes from a place without a copy was not made by the command,
    /// and undo must not delete it.
    fn record_changes(&self, changed: &[&Entry], departed: &HashSet<[i64; 3]>, time: i64) -> Result<()> {
        let copied = self.baseline.values().filter(|known| known.state != State::Unknown);
        let copied: HashSet<_> = copied.map(|known| known.stamp.inode()).collect();
        let mut had_no_copy = HashSet::new();
        for Entry { path, stamp, coverage, is_ignored, .. } in changed {
            self.scan.check()?;
            let known = self.baseline.get(path.bytes());
            let before = match known {
                Some(known) => known.state,
                None if departed.contains(&stamp.identity) => State::Unknown,
                None if path.folders().any(|folder| had_no_copy.contains(&folder)) => State::Unknown,
                None => State::Absent,
            };
            let is_copied = *coverage == Coverage::Copied;
            let after = if is_copied { self.database.capture(self.scan.workspace, path)? } else { State::Unknown };
            if before == State::Unknown && after.is_folder() {
                had_no_copy.insert(path.clone());
            }
            let has_changed = match known {
                Some(known) if [before, after].contains(&State::Unknown) => {
                    *coverage != Coverage::Opaque && known.stamp.identity != stamp.identity
                }
                None if *coverage == Coverage::Watched => false,
                _ => before != after,
            };
            let when = self.arrivals.get(&stamp.inode()).copied().unwrap_or(stamp.changed);
            for command in self.commands_at(when).filter(|_| has_changed) {
                let is_older = stamp.born != 0 && stamp.born.saturating_add(CLOCK_TICK) < command.since;
                let before = if is_older && !copied.contains(&stamp.inode()) { State::Unknown } else { before };
                self.database.credit(command.step, path, (before, after), *is_ignored)?;
            }
            for task in self.tasks_at(when).filter(|_| has_changed) {
                task.keep(self.database, path, (before, after), *is_ignored)?;
            }
            let row = (path, after, stamp.trusted_at(time), is_ignored);
            self.database.run("INSERT OR REPLACE INTO baseline VALUES (?, ?, ?, ?)", row)?;
        }
        Ok(())
    }
}

/// Returns when each inode at a new path got there. Moving a folder leaves no mark on what is in it, so that arrives
/// when the folder does.
fn arrivals(listing: &Listing, baseline: &Baseline) -> HashMap<i64, i64> {
    let mut by_path = HashMap::<_, i64>::default();
    let mut by_inode = HashMap::default();
    for Entry { path, stamp, .. } in listing.entries.iter().filter(|entry| !baseline.contains_key(entry.path.bytes())) {
        let folders_arrival = path.as_path().parent().and_then(|folder| by_path.get(folder));
        let when = folders_arrival.map_or(stamp.changed, |arrival| stamp.changed.max(*arrival));
        by_path.insert(path.as_path(), when);
        by_inode.insert(stamp.inode(), when);
    }
    by_inode
}
