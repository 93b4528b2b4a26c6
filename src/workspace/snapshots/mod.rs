//! What each call changed in the workspace, kept in a private store so that it can be taken back.
//!
//! A step holds the state of each changed path before and after one call. What changes between
//! steps is the user's, and belongs to none. A command's step also holds the folders that it moved, and its
//! changes to Git's state. Whatever taking a step back replaces is first put in a backup, and so is what
//! changes between steps while a background task runs.

mod backups;
mod changes_in_git;
mod database;
mod folders;
mod git;
mod history;
mod listing;
mod plan;
mod renames;
mod restore;
mod review;
mod scan;
mod shell_use;
mod state;
mod tasks;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
pub use backups::Backup;
use database::SnapshotDb;
pub(super) use database::now;
pub use history::Span;
pub use listing::find_uncovered;
pub use restore::Restoration;
pub(super) use review::caveat;
use scan::{RunningCommand, Scan};
pub use shell_use::ShellUse;
pub(super) use state::Stamp;
use state::State;
pub use tasks::TaskRecord;
use tokio_util::sync::CancellationToken;

use super::{Workspace, WorkspacePath};
use crate::config::UndoSettings;
use crate::protocol::{SessionId, TurnId};

/// How often a running call records that it is alive. After a crash, that tells its changes from the user's later ones.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
const FOLDER: &str = "zcoder-gui.snapshots";

/// One session's snapshots. Every method may block.
#[derive(Clone)]
pub struct Snapshots {
    workspace: Workspace,
    file: Option<PathBuf>,
    limits: UndoSettings,
    session: SessionId,
}

/// What a call can change.
#[derive(Clone)]
pub enum ChangeScope {
    Files(Vec<WorkspacePath>),
    Everything,
}

/// The id of the record of what one call changes.
#[derive(Clone, Copy)]
pub struct Step(i64);

impl Snapshots {
    pub fn new(workspace: Workspace, sessions: Option<&Path>, limits: UndoSettings, session: SessionId) -> Self {
        let key = blake3::hash(workspace.root().as_os_str().as_encoded_bytes()).to_hex();
        let file = sessions.map(|sessions| sessions.join(FOLDER).join(&key[..32]).with_extension("db"));
        Self { workspace, file, limits, session }
    }

    /// Returns the longest that a snapshot may take: time for another process's scan, a recovery and our own scan, and
    /// to write.
    pub fn max_wait(&self) -> Duration {
        self.limits.max_time * 4
    }

    fn file(&self) -> Result<&Path> {
        self.file.as_deref().context("there is no home folder to keep snapshots in")
    }

    /// Opens the database, waiting as long as a scan may take, since another process may be in one.
    fn database(&self) -> Result<SnapshotDb> {
        SnapshotDb::open(self.file()?, self.limits.max_time)
    }

    /// Opens the database, or returns `None` if no snapshot has been taken.
    fn existing_database(&self) -> Result<Option<SnapshotDb>> {
        self.file.as_ref().filter(|file| file.exists()).map(|_| self.database()).transpose()
    }

    /// Opens the step of a call that is about to run, with the state of all that the call can change.
    pub fn begin(&self, turn: TurnId, scope: &ChangeScope, cancel: &CancellationToken) -> Result<Step> {
        if let Some(reason) = self.limits.off {
            bail!(reason);
        }
        database::remove_stale_neighbours(self.file()?, self.limits.kept_for);
        if let ChangeScope::Files(_) = scope {
            // An edit has its undo even where scans fail.
            let _ = self.close_interrupted(cancel);
            // The edit would hide from the next scan what a task has done to the same file.
            let _ = self.catch_up_with_tasks(cancel);
        }
        let database = self.database()?;
        database.prune(&self.limits)?;
        let step = match scope {
            ChangeScope::Files(files) => {
                let step = database.add_step(&self.session.0, turn.0, None, false)?;
                for path in files.iter().flat_map(|file| file.folders().chain([file.clone()])) {
                    let state = database.capture(&self.workspace, &path)?;
                    database.add_change(step, &path, state, state)?;
                }
                database.commit().map(|()| step)?
            }
            ChangeScope::Everything => {
                let commands = self.running_commands(&database, None)?;
                if let Err(error) = self.scan(cancel).run(&database, &commands) {
                    // With no command to credit, the part of the baseline that is done can stay for the next try.
                    if commands.is_empty() {
                        let _ = database.commit();
                    }
                    return Err(error);
                }
                self.close_steps(&database, None)?;
                let step = database.add_step(&self.session.0, turn.0, None, true)?;
                database.commit().map(|()| step)?
            }
        };
        Ok(Step(step))
    }

    /// Records that the step's call is still running. See [`HEARTBEAT`].
    pub fn pulse(&self, step: Step) -> Result<()> {
        let database = SnapshotDb::open(self.file()?, HEARTBEAT / 4)?;
        database.run("UPDATE steps SET alive = ? WHERE id = ?", (now(), step.0))?;
        database.commit()
    }

    /// Closes a step, and returns the project's files that it has changed.
    pub fn end(&self, step: Step, shell_use: &ShellUse) -> Result<Vec<WorkspacePath>> {
        let database = self.database()?;
        if let Err(error) = self.settle(&database, Some(step), &CancellationToken::new()) {
            drop(database);
            // Left open, it would be credited with what the user does next.
            let database = self.database()?;
            database.run("DELETE FROM steps WHERE id = ?", [step.0])?;
            return database.commit().and(Err(error));
        }
        shell_use.take_out_of(step, &self.workspace, &database)?;
        // Of ignored files only a loss counts, since every build and test run writes some.
        let query = "SELECT path, before, after FROM changes WHERE step = ? AND (NOT ignored OR after = ?)";
        let changes: Vec<(WorkspacePath, State, State)> = database.rows(query, (step.0, State::Absent))?;
        database.run("UPDATE steps SET alive = ? WHERE id = ?", (now(), step.0))?;
        database.commit()?;
        let files = changes.into_iter().filter(|(path, before, after)| match (before, after) {
            (State::Unknown, State::Absent) => !listing::is_tool_output(path),
            _ => before != after && before.blob().or(after.blob()).is_some(),
        });
        Ok(files.map(|(path, ..)| path).collect())
    }

    /// Closes the steps that a crash has left open. No call of the session may be running.
    pub fn close_interrupted(&self, cancel: &CancellationToken) -> Result<()> {
        let Some(database) = self.existing_database()? else { return Ok(()) };
        self.settle(&database, None, cancel)?;
        database.commit()
    }

    /// Counts the steps of `span` for each turn, open ones included. Restorations count under `None`.
    pub fn count_steps(&self, span: Span) -> Result<HashMap<Option<TurnId>, usize>> {
        let Some(database) = self.existing_database()? else { return Ok(HashMap::new()) };
        let (condition, number) = span.condition();
        let query = format!("SELECT turn, card IS NULL FROM steps WHERE session = ?1 AND {condition}");
        let mut counts = HashMap::new();
        for (turn, is_call) in database.rows::<(u64, bool), Vec<_>>(&query, (&self.session.0, number))? {
            *counts.entry(is_call.then_some(TurnId(turn))).or_default() += 1;
        }
        Ok(counts)
    }

    /// Drops all that is kept of the session, its backups included.
    pub fn forget(&self) -> Result<()> {
        let Some(database) = self.existing_database()? else { return Ok(()) };
        database.forget(&self.session.0)?;
        database.commit()
    }

    fn scan<'a>(&'a self, cancel: &'a CancellationToken) -> Scan<'a> {
        Scan { workspace: &self.workspace, limits: &self.limits, cancel, began: Instant::now() }
    }

    /// Returns the commands of all sessions that are running, or were when their process died.
    fn running_commands(&self, database: &SnapshotDb, ending: Option<Step>) -> Result<Vec<RunningCommand>> {
        let open = "SELECT id, session, alive, (SELECT min(began) FROM steps AS own WHERE own.session = steps.session)
                    FROM steps WHERE state = 'open' AND scans";
        let command = |(step, session, alive, since)| RunningCommand {
            step,
            session,
            since,
            until: last_possible(step, alive, ending),
        };
        Ok(database.rows::<(i64, String, i64, i64), Vec<_>>(open, [])?.into_iter().map(command).collect())
    }

    /// Closes the session's open steps: the one that is `ending`, and any that a crash has left.
    fn settle(&self, database: &SnapshotDb, ending: Option<Step>, cancel: &CancellationToken) -> Result<()> {
        let open = "SELECT id FROM steps WHERE session = ?1 AND state = 'open' AND scans AND id = coalesce(?2, id)";
        if !database.rows::<(i64,), Vec<_>>(open, (&self.session.0, ending.map(|step| step.0)))?.is_empty() {
            self.scan(cancel).run(database, &self.running_commands(database, ending)?)?;
            return self.close_steps(database, ending);
        }
        self.close_edits(database, ending)
    }

    /// Closes the session's open steps, commands included. A scan must have come first.
    fn close_steps(&self, database: &SnapshotDb, ending: Option<Step>) -> Result<()> {
        self.close_edits(database, ending)?;
        self.mark_closed(database, true, ending)
    }

    fn close_edits(&self, database: &SnapshotDb, ending: Option<Step>) -> Result<()> {
        let open = "SELECT step, alive, card IS NOT NULL, path, before, after FROM steps JOIN changes ON step = id
                    WHERE session = ? AND state = 'open' AND NOT scans";
        let changes: Vec<(i64, i64, bool, WorkspacePath, State, State)> = database.rows(open, [&self.session.0])?;
        let mut swept = HashSet::new();
        for (step, alive, restores, path, before, intended) in changes {
            let is_its_work = if restores {
                [intended, State::Absent].contains(&self.workspace.state_of(&path))
            } else {
                self.workspace.changed_at(&path) <= last_possible(step, alive, ending)
            };
            if ending.is_none() && swept.insert(path.folders().next()) {
                self.workspace.remove_abandoned_scratch(&path);
            }
            let after = if is_its_work { database.capture(&self.workspace, &path)? } else { before };
            if after == before {
                database.run("DELETE FROM changes WHERE step = ? AND path = ?", (step, &path))?;
            } else {
                database.add_change(step, &path, before, after)?;
            }
        }
        git::drop_unmade_changes(&self.workspace, database, &self.session.0, self.limits.max_time)?;
        self.mark_closed(database, false, ending)
    }

    fn mark_closed(&self, database: &SnapshotDb, scans: bool, ending: Option<Step>) -> Result<()> {
        let close = "UPDATE steps SET state = iif(id IS ?, 'ended', 'interrupted') WHERE session = ? AND state = 'open' AND scans = ?";
        database.run(close, (ending.map(|step| step.0), &self.session.0, scans)).map(drop)
    }
}

/// Returns the latest time at which an open step can have changed anything.
fn last_possible(step: i64, alive: i64, ending: Option<Step>) -> i64 {
    if ending.is_some_and(|ending| ending.0 == step) { i64::MAX } else { alive + (HEARTBEAT * 3 / 2).as_nanos() as i64 }
}
