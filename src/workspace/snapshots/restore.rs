//! Carries out a restoration, wholly or not at all, after a backup of all that it replaces.

use std::collections::HashMap;
use std::panic::resume_unwind;

use anyhow::{Context, Result, bail, ensure};

use super::Snapshots;
use super::database::SnapshotDb;
use super::git::{BlockingRepository, GitPlan, Key};
use super::plan::within;
use super::renames::Rename;
use super::review::Transitions;
use super::state::State;
use crate::protocol::{Changes, EntryId, SessionId, TurnId};
use crate::workspace::{FileContents, WorkspacePath};

/// Each write waits for the disk, which flushes many files in about the time that it takes for one.
const PARALLEL_WRITES: usize = 16;

/// What an undo, a redo or a recovery is going to do.
#[derive(Default)]
pub struct Restoration {
    pub changes: Changes,
    /// What the restoration does that the diffs cannot show.
    pub notes: Vec<String>,
    pub drops_pushed_commits: bool,
    /// How many calls of each turn have their snapshots. Restorations count under `None`, and open steps not at all.
    pub covered: HashMap<Option<TurnId>, usize>,
    pub(super) moves: Transitions,
    pub(super) moved_folders: Vec<Rename>,
    /// What goes along with those folders by being renamed.
    pub(super) carried: Vec<Rename>,
    pub(super) repositories: Vec<GitPlan>,
    /// The first turn concerned.
    pub(super) turn: u64,
    /// For a recovery, the session whose backup it is.
    pub(super) owner: Option<SessionId>,
}

impl Restoration {
    pub fn is_empty(&self) -> bool {
        self.moves.is_empty() && !self.changes_git()
    }

    pub fn changes_git(&self) -> bool {
        !self.repositories.is_empty()
    }

    pub(super) fn add_repository(&mut self, plan: GitPlan) {
        if !plan.moves.is_empty() {
            self.notes.extend(plan.dropped_commits().map(|commits| format!("This takes back {commits}.")));
            self.notes.push(format!("Git's state{} changes too: {}.", within(&plan.destination), plan.description()));
            self.repositories.push(plan);
        }
    }
}

/// How far a restoration has come, and so what a failure has to reverse.
#[derive(Default)]
struct Progress<'a> {
    carried: Vec<&'a Rename>,
    repositories: Vec<(&'a GitPlan, BlockingRepository)>,
}

impl Snapshots {
    /// Carries out a plan, and returns the number of the backup, if anything was replaced. `action` is what the list of
    /// backups calls it.
    ///
    /// An undo or redo becomes a step with this `card`, which is how it is reversed in its turn.
    pub fn restore(&self, plan: &Restoration, action: &str, card: EntryId) -> Result<Option<i64>> {
        if plan.is_empty() {
            return Ok(None);
        }
        let database = self.database()?;
        let backup = self.back_up(&database, plan, action)?;
        let step = plan.owner.is_none().then(|| self.add_restoration_step(&database, plan, card)).transpose()?;
        database.commit()?;

        let database = self.database()?;
        let mut progress = Progress::default();
        let Err(error) = self.carry_out(&database, plan, &mut progress) else {
            if let Some(step) = step {
                // If this cannot be noted, the step is closed as after a crash.
                let _ = end_restoration_step(database, plan, step);
            }
            return Ok(backup);
        };
        if let Err(stuck) = self.roll_back(&database, plan, progress) {
            let kept = backup.map(|number| format!(" /recover {number} has what was replaced.")).unwrap_or_default();
            bail!("{error:#}. Some files were changed already, and putting them back failed too: {stuck:#}.{kept}");
        }
        database.run("DELETE FROM steps WHERE id = ?", [step])?;
        database.run("DELETE FROM backups WHERE id = ?", [backup])?;
        database.commit()?;
        bail!("{error:#}. No file was changed.")
    }

    fn add_restoration_step(&self, database: &SnapshotDb, plan: &Restoration, card: EntryId) -> Result<i64> {
        // This restoration finishes one that a crash cut short, and a redo has to reverse both.
        let unfinished = "UPDATE steps SET card = ?2 WHERE card IS NOT NULL AND state = 'interrupted' AND session = ?1
                          AND id > (SELECT coalesce(max(id), 0) FROM steps WHERE session = ?1 AND (card IS NULL OR state = 'ended'))";
        database.run(unfinished, (&self.session.0, card.0))?;
        let step = database.add_step(&self.session.0, plan.turn, Some(card.0), false)?;
        for (path, &(from, to)) in &plan.moves {
            database.add_change(step, path, from, to)?;
        }
        for GitPlan { destination, moves, head, .. } in &plan.repositories {
            for (key, (from, to)) in moves {
                database.add_git_change(step, destination, key, from, to)?;
            }
            if !moves.contains_key(&Key::Head) {
                database.add_git_change(step, destination, &Key::Head, head, head)?;
            }
        }
        Ok(step)
    }

    fn carry_out<'a>(&self, database: &SnapshotDb, plan: &'a Restoration, progress: &mut Progress<'a>) -> Result<()> {
        self.open_folders(&plan.moves)?;
        for rename in &plan.carried {
            self.workspace.carry(rename).with_context(|| format!("cannot move {}", rename.source))?;
            progress.carried.push(rename);
        }
        self.make(database, &plan.moves)?;
        for git in &plan.repositories {
            let repository = BlockingRepository::at(&self.workspace, &git.destination, self.limits.max_time);
            let repository =
                repository.with_context(|| format!("the repository{} is gone", within(&git.destination)))?;
            let current = git.verify(&repository)?;
            progress.repositories.push((git, repository.clone()));
            git.apply(&repository, &current)?;
        }
        Ok(())
    }

    fn roll_back(&self, database: &SnapshotDb, plan: &Restoration, progress: Progress) -> Result<()> {
        for (git, repository) in progress.repositories.iter().rev() {
            git.roll_back(repository)?;
        }
        for rename in progress.carried.iter().rev() {
            self.workspace.carry(&rename.reversed())?;
        }
        let mut back = Transitions::new();
        for (path, &(from, to)) in &plan.moves {
            let current = self.workspace.state_of(path);
            // Anything else has been saved by somebody meanwhile.
            let is_our_work = current == to || current == State::Absent || current.is_folder();
            if current != from && is_our_work {
                back.insert(path.clone(), (current, from));
            }
        }
        self.open_folders(&back)?;
        self.make(database, &back)
    }

    /// Makes the folders writable, as they have to be while their contents change.
    fn open_folders(&self, moves: &Transitions) -> Result<()> {
        for (path, (from, _)) in moves {
            if let State::Folder { mode } = from {
                self.workspace.put_folder(path, mode | 0o700).with_context(|| failure(path))?;
            }
        }
        Ok(())
    }

    fn make(&self, database: &SnapshotDb, moves: &Transitions) -> Result<()> {
        let workspace = &self.workspace;
        for (path, &(from, to)) in moves.iter().rev() {
            match (from, to) {
                (State::Absent, _)
                | (State::File { .. }, State::File { .. })
                | (State::Folder { .. }, State::Folder { .. }) => {}
                (State::Folder { .. }, _) => workspace.remove_folder(path).with_context(|| failure(path))?,
                _ => {
                    self.check(path, from)?;
                    workspace.put(path, None).with_context(|| failure(path))?;
                }
            }
        }
        for (path, &(_, to)) in moves {
            match to {
                State::Link { .. } => workspace.put_link(path, &database.bytes(to).with_context(|| failure(path))?),
                State::Folder { mode } => workspace.put_folder(path, mode | 0o700),
                State::File { .. } | State::Absent | State::Unknown => Ok(()),
            }
            .with_context(|| failure(path))?;
        }
        for batch in Vec::from_iter(moves).chunks(PARALLEL_WRITES) {
            self.write_files(database, batch)?;
        }
        for (path, (_, to)) in moves.iter().rev() {
            if let State::Folder { mode } = to {
                workspace.put_folder(path, *mode).with_context(|| failure(path))?;
            }
        }
        Ok(())
    }

    /// Writes the regular files among some moves, all at once.
    fn write_files(&self, database: &SnapshotDb, moves: &[(&WorkspacePath, &(State, State))]) -> Result<()> {
        std::thread::scope(|scope| {
            let mut writers = Vec::new();
            for &(path, &(from, to)) in moves {
                let State::File { mode, .. } = to else { continue };
                let bytes = database.bytes(to).with_context(|| failure(path))?;
                writers.push(scope.spawn(move || {
                    let origin = self.workspace.read_file(path)?.and_then(|current| current.origin);
                    let content = FileContents { bytes, mode: Some(mode.into()), origin };
                    let staged = self.workspace.stage(path, &content).with_context(|| failure(path))?;
                    self.check(path, if matches!(from, State::File { .. }) { from } else { State::Absent })?;
                    staged.install().with_context(|| failure(path))
                }));
            }
            writers.into_iter().try_for_each(|writer| writer.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })
    }

    /// Fails unless a path is in the `expected` state. The backup holds only what was there when it was made, so each
    /// file is checked again as late as can be.
    fn check(&self, path: &WorkspacePath, expected: State) -> Result<()> {
        ensure!(self.workspace.state_of(path) == expected, "{path} changed while files were being restored");
        Ok(())
    }
}

/// Ends a restoration's step. The folders count as moved only now, so that after a crash the next undo still carries
/// what is left in them.
fn end_restoration_step(database: SnapshotDb, plan: &Restoration, step: i64) -> Result<()> {
    for Rename { source, target } in &plan.moved_folders {
        database.add_rename(step, source, target)?;
    }
    // This is how a scan notes what has gone along with a folder, and so how a redo finds it.
    for carried in &plan.carried {
        database.add_change(step, &carried.source, State::Unknown, State::Absent)?;
    }
    database.run("UPDATE steps SET state = 'ended' WHERE id = ?", [step])?;
    database.commit()
}

fn failure(path: &WorkspacePath) -> String {
    format!("cannot restore {path}")
}
