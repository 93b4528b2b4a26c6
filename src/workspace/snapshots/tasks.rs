//! Keeps what changes while a background task runs, after the call that started it has returned.
//!
//! A task may run for hours beside the user, so those changes belong to no step. Every scan puts their earlier versions
//! in a backup of the task's. When it ends, only what its command line accounts for joins the step of its call.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::Row;
use rustix::process::{Pid, test_kill_process};
use tokio_util::sync::CancellationToken;

use super::database::{SnapshotDb, now};
use super::history::History;
use super::review::{Transitions, listed};
use super::scan::RunningCommand;
use super::state::State;
use super::{ShellUse, Snapshots, Step};
use crate::protocol::TurnId;
use crate::util::{first_chars, one_line};
use crate::workspace::WorkspacePath;
use crate::workspace::shell::{Reachable, redirections, removals};

/// The most characters of a command line by which a task is named.
const MAX_LINE_CHARACTERS: usize = 60;

/// The record of one background task, for as long as it runs.
pub struct TaskRecord {
    backup: i64,
    /// The absolute paths that its command line removes, with all that is in them.
    removed: Vec<PathBuf>,
    /// The absolute paths to which its command line sends output.
    written: Vec<PathBuf>,
}

impl TaskRecord {
    fn accounts_for(&self, path: &Path, after: State) -> bool {
        if after == State::Absent {
            self.removed.iter().any(|place| path.starts_with(place))
        } else {
            self.written.iter().any(|place| path == place)
        }
    }
}

/// A task of any session that runs, or has ended since the last scan.
pub struct WatchedTask {
    backup: i64,
    pub session: String,
    process: i32,
    /// When the last scan began.
    seen: i64,
}

impl TryFrom<&Row<'_>> for WatchedTask {
    type Error = rusqlite::Error;

    fn try_from(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self { backup: row.get(0)?, session: row.get(1)?, process: row.get(2)?, seen: row.get(3)? })
    }
}

impl WatchedTask {
    pub fn all(database: &SnapshotDb) -> Result<Vec<Self>> {
        let query =
            "SELECT id, session, process, seen FROM backups JOIN tasks ON backup = id WHERE process IS NOT NULL";
        database.rows::<Self, _>(query, [])
    }

    /// Returns whether a change at the time `when` is in no step of a command of the task's session.
    pub fn is_outside_commands_at(&self, when: i64, commands: &[RunningCommand]) -> bool {
        !commands.iter().any(|command| command.session == self.session && when <= command.until)
    }

    /// Keeps a change that a scan has found, as far as no edit or undo has made it.
    pub fn keep(
        &self,
        database: &SnapshotDb,
        path: &WorkspacePath,
        (mut before, after): (State, State),
        is_ignored: bool,
    ) -> Result<()> {
        let last_edit = "SELECT after, state = 'open' FROM steps CROSS JOIN changes ON step = id
                         WHERE NOT scans AND alive >= ? AND path = ? ORDER BY id DESC LIMIT 1";
        let mut edits: Vec<(State, bool)> = database.rows(last_edit, (self.seen, path))?;
        if let Some((edited, is_under_way)) = edits.pop() {
            if is_under_way || edited == after {
                return Ok(());
            }
            before = edited;
        }
        // A file that has come and gone again would otherwise leave nothing to recover.
        let upsert = "INSERT INTO backup_files VALUES (?1, ?2, 0, ?3, ?4, ?5, 1) ON CONFLICT DO UPDATE
                      SET state = iif(state = ?6 AND ?4 = ?6, ?3, state), replacement = ?4, times = times + 1";
        database.run(upsert, (self.backup, path, before, after, is_ignored, State::Absent)).map(drop)
    }

    pub fn note_git_change(&self, database: &SnapshotDb) -> Result<()> {
        database.run("UPDATE tasks SET git_changed = 1 WHERE backup = ?", [self.backup]).map(drop)
    }

    /// Notes a whole scan that began at `time`. It is the last one for a task whose process has gone.
    pub fn note_scan(&self, database: &SnapshotDb, time: i64) -> Result<()> {
        database.run("UPDATE tasks SET seen = ? WHERE backup = ?", (time, self.backup))?;
        if is_alive(self.process) { Ok(()) } else { stop_watching(database, self.backup) }
    }
}

fn is_alive(process: i32) -> bool {
    Pid::from_raw(process.max(0)).is_some_and(|process| test_kill_process(process).is_ok())
}

/// Ends the watch over a task, and drops its record if nothing has changed.
fn stop_watching(database: &SnapshotDb, backup: i64) -> Result<()> {
    database.run("UPDATE tasks SET process = NULL WHERE backup = ?", [backup])?;
    let unused = "DELETE FROM backups WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM backup_files WHERE backup = ?1)
                  AND NOT EXISTS (SELECT 1 FROM tasks WHERE backup = ?1 AND git_changed)";
    database.run(unused, [backup]).map(drop)
}

impl Snapshots {
    /// Starts the record of a task that the call with this open `step` is about to run in `directory`.
    pub fn begin_task(&self, step: Step, line: &str, directory: &Path) -> Result<TaskRecord> {
        let name = first_chars(&one_line(line), MAX_LINE_CHARACTERS);
        let database = self.database()?;
        let backup = database.add_backup(&self.session.0, &format!("Before the background task `{name}`"))?;
        let add = "INSERT INTO tasks SELECT ?, id, turn, ?, ?, ?, 0 FROM steps WHERE id = ? RETURNING backup";
        let mut added: Vec<(i64,)> = database.rows(add, (backup, &name, std::process::id(), now(), step.0))?;
        added.pop().context("its snapshot is gone")?;
        database.commit()?;
        let reachable = Reachable::of(line);
        let written = redirections(&reachable, directory);
        Ok(TaskRecord { backup, removed: removals(&reachable, directory), written })
    }

    /// Takes the last look at what a task has left, and ends its record.
    pub fn end_task(&self, task: &TaskRecord, shell_use: &ShellUse) -> Result<()> {
        let Some(database) = self.existing_database()? else { return Ok(()) };
        // This is committed first, so that the next scan ends the record should this one fail.
        let is_recorded = database.run("UPDATE tasks SET process = 0 WHERE backup = ?", [task.backup])? > 0;
        database.commit()?;
        if !is_recorded {
            return Ok(());
        }
        let database = self.database()?;
        let mut commands = self.running_commands(&database, None)?;
        // This process has the session, so an open step of it is no crash's, however late its heartbeat is.
        for command in commands.iter_mut().filter(|command| command.session == self.session.0) {
            command.until = i64::MAX;
        }
        self.scan(&CancellationToken::new()).run(&database, &commands)?;
        self.credit_task(&database, task, shell_use)?;
        database.commit()
    }

    /// Adds the changes that a task's command line accounts for to the step of its call. A path that has changed more
    /// than once since the task began is left out, as one of those changes may be the user's.
    fn credit_task(&self, database: &SnapshotDb, task: &TaskRecord, shell_use: &ShellUse) -> Result<()> {
        let changed_once = "SELECT step, path, state, replacement, ignored FROM tasks JOIN backup_files USING (backup)
                            WHERE backup = ? AND times = 1 AND step IS NOT NULL AND NOT EXISTS (
                                SELECT 1 FROM steps CROSS JOIN changes ON changes.step = id
                                WHERE id >= tasks.step AND changes.path = backup_files.path)";
        let changes: Vec<(i64, WorkspacePath, State, State, bool)> = database.rows(changed_once, [task.backup])?;
        for (step, path, before, after, is_ignored) in changes {
            if task.accounts_for(&self.workspace.absolute(&path), after)
                && !shell_use.has_changed(&self.workspace, &path)
            {
                database.credit(step, &path, (before, after), is_ignored)?;
            }
        }
        Ok(())
    }

    /// Brings the backups of the running tasks up to date. Without such a task it scans nothing.
    pub fn catch_up_with_tasks(&self, cancel: &CancellationToken) -> Result<()> {
        let Some(database) = self.existing_database()? else { return Ok(()) };
        if WatchedTask::all(&database)?.is_empty() {
            return Ok(());
        }
        self.scan(cancel).run(&database, &self.running_commands(&database, None)?)?;
        database.commit()
    }

    /// Says which tasks of the turns from `first` on still run, and which of the changes beside them an undo with these
    /// `moves` leaves.
    pub(super) fn task_caveats(
        &self,
        database: &SnapshotDb,
        first: TurnId,
        history: &History,
        moves: &Transitions,
    ) -> Result<Vec<String>> {
        let query = "SELECT id, line, process, git_changed FROM backups JOIN tasks ON backup = id
                     WHERE session = ? AND turn >= ? ORDER BY id";
        let tasks: Vec<(i64, String, Option<i32>, bool)> = database.rows(query, (&self.session.0, first.0))?;
        let mut caveats = Vec::new();
        for (backup, line, process, has_git_changed) in tasks {
            let task = format!("background task `{line}`");
            if process.is_some_and(is_alive) {
                caveats.push(format!("The {task} is still running, and may change files again. /tasks can stop it."));
            }
            let staying = self.staying_changes(database, backup, history, moves)?;
            if !staying.is_empty() {
                let names: Vec<_> = staying.iter().map(|(path, change)| described(path, *change)).collect();
                let has_copies = staying.iter().any(|(_, (before, _))| before.blob().is_some());
                let way_back = has_copies.then(|| format!(". /recover {backup} PATH brings an earlier version back."));
                caveats.push(format!(
                    "These changed while the {task} ran. Its changes cannot be told from yours, so they stay: {}{}",
                    listed(&names),
                    way_back.unwrap_or_default()
                ));
            }
            if has_git_changed {
                caveats.push(format!("Git's state changed while the {task} ran, and that change is not taken back."));
            }
        }
        Ok(caveats)
    }

    /// Returns the changes in a task's backup that no step holds, and that have not been reversed.
    fn staying_changes(
        &self,
        database: &SnapshotDb,
        backup: i64,
        history: &History,
        moves: &Transitions,
    ) -> Result<Vec<(WorkspacePath, (State, State))>> {
        // Losses come first, so that they are not among those that are only counted.
        let query = "SELECT path, state, replacement FROM backup_files WHERE backup = ?1
                     ORDER BY replacement != ?2, state = ?2, ignored, path";
        let changes: Vec<(WorkspacePath, State, State)> = database.rows(query, (backup, State::Absent))?;
        let mut staying = Vec::new();
        for (path, before, after) in changes {
            let is_in_step = history.trails.get(&path).is_some_and(|trail| trail.contains(&(before, after)));
            let outcome = moves.get(&path).map_or_else(|| self.workspace.state_of(&path), |(_, to)| *to);
            if !is_in_step && (before == State::Unknown || outcome != before) {
                staying.push((path, (before, after)));
            }
        }
        Ok(staying)
    }
}

fn described(path: &WorkspacePath, change: (State, State)) -> String {
    match change {
        (State::Unknown, State::Absent) => format!("{path} (gone, no copy)"),
        (State::Unknown, _) => format!("{path} (no copy)"),
        (_, State::Absent) => format!("{path} (gone)"),
        (State::Absent, _) => format!("{path} (new)"),
        _ => path.to_string(),
    }
}
