//! Reads what some of a session's steps have changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;

use super::database::SnapshotDb;
use super::git::{GitTrails, Key};
use super::renames::{Rename, Renames};
use super::state::State;
use crate::protocol::{EntryId, TurnId};
use crate::workspace::{Workspace, WorkspacePath};

/// Some of a session's steps.
#[derive(Clone, Copy)]
pub enum Span {
    Since(TurnId),
    /// The steps that began after this time, in nanoseconds since the epoch.
    After(u64),
    /// The restoration that has this card.
    Restoration(EntryId),
}

impl Span {
    /// Returns the SQL that selects the span's steps, and the value of its parameter `?2`.
    pub(super) fn condition(self) -> (&'static str, u64) {
        match self {
            Self::Since(turn) => ("turn >= ?2", turn.0),
            Self::After(time) => ("began > ?2", time),
            Self::Restoration(card) => ("card = ?2", card.0),
        }
    }
}

/// A path's states before and after, step by step.
pub type Trail = Vec<(State, State)>;

/// All that the steps of a span have recorded.
#[derive(Default)]
pub struct History {
    /// The first turn concerned.
    pub turn: u64,
    /// How many calls of each turn have their snapshots. Restorations count under `None`, and open steps not at all.
    pub covered: HashMap<Option<TurnId>, usize>,
    pub has_interrupted_call: bool,
    pub trails: BTreeMap<WorkspacePath, Trail>,
    /// For each path, the first step that changed it, if that is a command.
    pub first_commands: HashMap<WorkspacePath, i64>,
    /// The paths that changed while a command ran. Anybody may have saved them in that time.
    pub during_commands: HashSet<WorkspacePath>,
    /// Those of them that changed while another session's command ran too.
    pub contested: HashSet<WorkspacePath>,
    /// The paths that are no part of the project.
    pub ignored: HashSet<WorkspacePath>,
    pub renames: Renames,
    /// The paths with a change that no move of a folder accounts for.
    changed_in_place: HashSet<WorkspacePath>,
    /// For each path, the last step after which something was there.
    last_seen: HashMap<WorkspacePath, i64>,
    /// The changes to each repository, by where its work tree is after the last step.
    pub repositories: BTreeMap<WorkspacePath, GitTrails>,
}

impl History {
    pub fn read(database: &SnapshotDb, session: &str, span: Span) -> Result<Self> {
        let (condition, number) = span.condition();
        let steps = format!("(SELECT * FROM steps WHERE session = ?1 AND {condition} AND state != 'open') AS own");
        let values = (session, number);
        let mut history = Self::default();

        let query = format!("SELECT turn, card IS NULL, state = 'interrupted' FROM {steps}");
        let rows: Vec<(u64, bool, bool)> = database.rows(&query, values)?;
        history.turn = rows.iter().map(|(turn, ..)| *turn).min().unwrap_or(0);
        for (turn, is_call, is_interrupted) in rows {
            *history.covered.entry(is_call.then_some(TurnId(turn))).or_default() += 1;
            history.has_interrupted_call |= is_call && is_interrupted;
        }

        let query = format!("SELECT id, source, target FROM {steps} JOIN renames ON step = id");
        for (step, source, target) in database.rows::<(i64, WorkspacePath, WorkspacePath), Vec<_>>(&query, values)? {
            history.renames.add(step, Rename { source, target });
        }

        let query = format!(
            "SELECT id, scans, path, before, after, ignored FROM {steps} JOIN changes ON step = id ORDER BY id"
        );
        let rows: Vec<(i64, bool, WorkspacePath, State, State, bool)> = database.rows(&query, values)?;
        for (step, is_command, path, before, after, is_ignored) in rows {
            if is_command && !history.trails.contains_key(&path) {
                history.first_commands.insert(path.clone(), step);
            }
            if is_command {
                history.during_commands.insert(path.clone());
            }
            if is_ignored {
                history.ignored.insert(path.clone());
            }
            if !history.renames.concerns(&path, step) {
                history.changed_in_place.insert(path.clone());
            }
            // What a step takes away from a path may have gone along with a folder that the same step moved.
            history.last_seen.insert(path.clone(), if after == State::Absent { step - 1 } else { step });
            history.trails.entry(path).or_default().push((before, after));
        }

        // A change is credited to every command that was running.
        let query = format!(
            "SELECT ours.path FROM {steps}
             CROSS JOIN steps AS other ON own.scans AND other.scans AND other.session != own.session
                 AND other.began <= own.alive AND (own.began <= other.alive OR other.state = 'open')
             CROSS JOIN changes AS ours ON ours.step = own.id
             CROSS JOIN changes AS theirs ON theirs.step = other.id AND theirs.path = ours.path"
        );
        history.contested =
            database.rows::<(WorkspacePath,), Vec<_>>(&query, values)?.into_iter().map(|(path,)| path).collect();

        let query =
            format!("SELECT id, place, key, before, after FROM {steps} JOIN git_changes ON step = id ORDER BY id");
        let rows: Vec<(i64, WorkspacePath, Key, String, String)> = database.rows(&query, values)?;
        for (step, place, key, before, after) in rows {
            let trails = history.repositories.entry(history.renames.follow(&place, step)).or_default();
            trails.entry(key).or_default().push((before, after));
        }
        Ok(history)
    }

    pub fn interruption(&self) -> Option<String> {
        let text = "A call was interrupted. What changed after that moment is not counted as its work.";
        self.has_interrupted_call.then(|| text.to_owned())
    }

    /// Returns where the thing that was last at `path` is now, if it is anywhere.
    pub fn current_place(&self, workspace: &Workspace, path: &WorkspacePath) -> Option<WorkspacePath> {
        Some(self.renames.follow(path, *self.last_seen.get(path)?)).filter(|place| workspace.has(place))
    }

    /// Returns whether `path` has only gone along with a folder, and so has lost nothing.
    pub fn has_only_moved(&self, workspace: &Workspace, path: &WorkspacePath) -> bool {
        !self.changed_in_place.contains(path) && self.current_place(workspace, path).is_some()
    }

    /// Returns the paths that have gone without a copy, but not those inside a folder of which there was none.
    pub fn losses(&self) -> impl Iterator<Item = &WorkspacePath> {
        let had_no_copy =
            |path: &WorkspacePath| self.trails.get(path).is_some_and(|trail| ends(trail).0 == State::Unknown);
        let gone = self.trails.iter().filter(|(_, trail)| ends(trail) == (State::Unknown, State::Absent));
        gone.map(|(path, _)| path).filter(move |path| !path.folders().any(|folder| had_no_copy(&folder)))
    }
}

/// Returns the first and the last state.
pub fn ends(trail: &[(State, State)]) -> (State, State) {
    trail.first().zip(trail.last()).map_or((State::Absent, State::Absent), |(first, last)| (first.0, last.1))
}
