//! What each call changed in the workspace, kept in a private store so that it can be taken back.
//!
//! A step holds the state of each changed path before and after one call. What changes between
//! steps is the user's, and belongs to none. A command's step also holds the folders that it moved, and its
//! changes to Git's state. Whatever taking a step back replaces is first put in a backup.

mod backups;
mod folders;
mod git;
mod history;
mod listing;
mod plan;
mod renames;
mod restore;
mod review;
mod scan;
mod state;
mod vault;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
pub use backups::Backup;
pub use history::Span;
pub use listing::find_uncovered;
pub use restore::Restoration;
use scan::{Scan, Suspect};
pub(super) use state::Stamp;
use state::State;
use tokio_util::sync::CancellationToken;
use vault::Vault;
pub(super) use vault::now;

use super::{Inside, Workspace};
use crate::config::UndoSettings;
use crate::protocol::{SessionId, TurnId};

/// How often a running call says so. After a crash, that tells its changes from the user's later ones.
pub const PULSE: Duration = Duration::from_secs(1);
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
pub enum Reach {
    Files(Vec<Inside>),
    Everything,
}

#[derive(Clone, Copy)]
pub struct Step(i64);

impl Snapshots {
    pub fn new(workspace: Workspace, sessions: Option<&Path>, limits: UndoSettings, session: SessionId) -> Self {
        let key = blake3::hash(workspace.root().as_os_str().as_encoded_bytes()).to_hex();
        let file = sessions.map(|sessions| sessions.join(FOLDER).join(&key[..32]).with_extension("db"));
        Self { workspace, file, limits, session }
    }

    /// For another process's scan, a recovery and our own scan, with time to write.
    pub fn longest_wait(&self) -> Duration {
        self.limits.most_time * 4
    }

    fn file(&self) -> Result<&Path> {
        self.file.as_deref().context("there is no home folder to keep snapshots in")
    }

    /// Another process may be in a scan.
    fn vault(&self) -> Result<Vault> {
        Vault::open(self.file()?, self.limits.most_time)
    }

    /// `None` if no snapshot is there.
    fn existing_vault(&self) -> Result<Option<Vault>> {
        self.file.as_ref().filter(|file| file.exists()).map(|_| self.vault()).transpose()
    }

    pub fn begin(&self, turn: TurnId, reach: &Reach, cancel: &CancellationToken) -> Result<Step> {
        if let Some(reason) = self.limits.off {
            bail!(reason);
        }
        vault::remove_stale_neighbours(self.file()?, self.limits.kept_for);
        if let Reach::Files(_) = reach {
            // An edit has its undo even where scans fail.
            let _ = self.close_interrupted(cancel);
        }
        let vault = self.vault()?;
        vault.prune(&self.limits)?;
        let step = match reach {
            Reach::Files(files) => {
                let step = vault.add_step(&self.session.0, turn.0, None, false)?;
                for path in files.iter().flat_map(|file| file.folders().chain([file.clone()])) {
                    let state = vault.capture(&self.workspace, &path)?;
                    vault.add_change(step, &path, state, state)?;
                }
                vault.commit().map(|()| step)?
            }
            Reach::Everything => {
                let suspects = self.suspects(&vault, None)?;
                if let Err(error) = self.scan(cancel).run(&vault, &suspects) {
                    // If this works, the next try goes on from here.
                    if suspects.is_empty() {
                        let _ = vault.commit();
                    }
                    return Err(error);
                }
                self.close_steps(&vault, None)?;
                let step = vault.add_step(&self.session.0, turn.0, None, true)?;
                vault.commit().map(|()| step)?
            }
        };
        Ok(Step(step))
    }

    pub fn pulse(&self, step: Step) -> Result<()> {
        let vault = Vault::open(self.file()?, PULSE / 4)?;
        vault.run("UPDATE steps SET alive = ? WHERE id = ?", (now(), step.0))?;
        vault.commit()
    }

    /// Returns the project's files that the step has changed.
    pub fn end(&self, step: Step) -> Result<Vec<Inside>> {
        let vault = self.vault()?;
        if let Err(error) = self.settle(&vault, Some(step), &CancellationToken::new()) {
            drop(vault);
            // Left open, it would be credited with what the user does next.
            let vault = self.vault()?;
            vault.run("DELETE FROM steps WHERE id = ?", [step.0])?;
            return vault.commit().and(Err(error));
        }
        // Of ignored files only a loss counts, since every build and test run writes some.
        let query = "SELECT path, before, after FROM changes WHERE step = ? AND (NOT ignored OR after = ?)";
        let changes: Vec<(Inside, State, State)> = vault.rows(query, (step.0, State::Absent))?;
        vault.run("UPDATE steps SET alive = ? WHERE id = ?", (now(), step.0))?;
        vault.commit()?;
        let files = changes.into_iter().filter(|(path, before, after)| match (before, after) {
            (State::Unknown, State::Absent) => !listing::is_made_again(path),
            _ => before != after && before.blob().or(after.blob()).is_some(),
        });
        Ok(files.map(|(path, ..)| path).collect())
    }

    /// Closes the steps that a crash has left open. No call of the session may be running.
    pub fn close_interrupted(&self, cancel: &CancellationToken) -> Result<()> {
        let Some(vault) = self.existing_vault()? else { return Ok(()) };
        self.settle(&vault, None, cancel)?;
        vault.commit()
    }

    /// Drops all that is kept of the session, its backups included.
    pub fn forget(&self) -> Result<()> {
        let Some(vault) = self.existing_vault()? else { return Ok(()) };
        vault.forget(&self.session.0)?;
        vault.commit()
    }

    fn scan<'a>(&'a self, cancel: &'a CancellationToken) -> Scan<'a> {
        Scan { workspace: &self.workspace, limits: &self.limits, cancel, began: Instant::now() }
    }

    /// The commands of all sessions that are running, or were when their process died.
    fn suspects(&self, vault: &Vault, ending: Option<Step>) -> Result<Vec<Suspect>> {
        let open = "SELECT id, alive, (SELECT min(began) FROM steps AS own WHERE own.session = steps.session)
                    FROM steps WHERE state = 'open' AND scans";
        let suspect = |(step, alive, since)| Suspect { step, since, until: last_possible(step, alive, ending) };
        Ok(vault.rows::<(i64, i64, i64), Vec<_>>(open, [])?.into_iter().map(suspect).collect())
    }

    /// Closes the session's open steps: the one that is `ending`, and any that a crash has left.
    fn settle(&self, vault: &Vault, ending: Option<Step>, cancel: &CancellationToken) -> Result<()> {
        let open = "SELECT id FROM steps WHERE session = ?1 AND state = 'open' AND scans AND id = coalesce(?2, id)";
        if !vault.rows::<(i64,), Vec<_>>(open, (&self.session.0, ending.map(|step| step.0)))?.is_empty() {
            self.scan(cancel).run(vault, &self.suspects(vault, ending)?)?;
            return self.close_steps(vault, ending);
        }
        self.close_edits(vault, ending)
    }

    /// After a scan.
    fn close_steps(&self, vault: &Vault, ending: Option<Step>) -> Result<()> {
        self.close_edits(vault, ending)?;
        self.mark_closed(vault, true, ending)
    }

    fn close_edits(&self, vault: &Vault, ending: Option<Step>) -> Result<()> {
        let open = "SELECT step, alive, card IS NOT NULL, path, before, after FROM steps JOIN changes ON step = id
                    WHERE session = ? AND state = 'open' AND NOT scans";
        let changes: Vec<(i64, i64, bool, Inside, State, State)> = vault.rows(open, [&self.session.0])?;
        let mut swept = HashSet::new();
        for (step, alive, restores, path, before, intended) in changes {
            let is_its_work = match restores {
                true => [intended, State::Absent].contains(&self.workspace.look(&path).0),
                false => self.workspace.changed_at(&path) <= last_possible(step, alive, ending),
            };
            if ending.is_none() && swept.insert(path.folders().next()) {
                self.workspace.remove_abandoned_scratch(&path);
            }
            match if is_its_work { vault.capture(&self.workspace, &path)? } else { before } {
                after if after == before => {
                    _ = vault.run("DELETE FROM changes WHERE step = ? AND path = ?", (step, &path))?
                }
                after => vault.add_change(step, &path, before, after)?,
            }
        }
        git::drop_unmade_changes(&self.workspace, vault, &self.session.0, self.limits.most_time)?;
        self.mark_closed(vault, false, ending)
    }

    fn mark_closed(&self, vault: &Vault, scans: bool, ending: Option<Step>) -> Result<()> {
        let close = "UPDATE steps SET state = iif(id IS ?, 'ended', 'interrupted') WHERE session = ? AND state = 'open' AND scans = ?";
        vault.run(close, (ending.map(|step| step.0), &self.session.0, scans)).map(drop)
    }
}

/// The latest time at which an open step can have changed anything.
fn last_possible(step: i64, alive: i64, ending: Option<Step>) -> i64 {
    if ending.is_some_and(|ending| ending.0 == step) { i64::MAX } else { alive + (PULSE * 3 / 2).as_nanos() as i64 }
}
