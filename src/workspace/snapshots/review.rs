//! Changes of state as diffs that a person can read.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Snapshots;
use super::database::SnapshotDb;
use super::history::{History, Span, ends};
use super::restore::Restoration;
use super::state::State;
use crate::protocol::{FileDiff, Hunks, TurnId};
use crate::util::first_few;
use crate::workspace::secrets::holds_secrets;
use crate::workspace::{FileContents, Workspace, WorkspacePath, file_diff};

/// The most bytes of diffs. Past this or the timeout, the remaining files are only named.
const MAX_DIFF_BYTES: usize = 1 << 20;
const DIFF_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_NAMES: usize = 30;

/// The change of each path, from the first state to the second.
pub type Transitions = BTreeMap<WorkspacePath, (State, State)>;

impl Snapshots {
    /// Returns what the session has changed. It is for showing, and restores nothing.
    pub fn review(&self) -> Result<Restoration> {
        let Some(database) = self.existing_database()? else { return Ok(Restoration::default()) };
        let history = History::read(&database, &self.session.0, Span::Since(TurnId(0)))?;
        let mut moves = Transitions::new();
        let mut uncopied = Vec::new();
        let mut stale = Vec::new();
        for (path, trail) in &history.trails {
            let (from, to) = ends(trail);
            if [from, to].contains(&State::Unknown) {
                if !history.has_only_moved(&self.workspace, path) {
                    uncopied.push(path.clone());
                }
            } else if from != to {
                if trail.windows(2).any(|pair| pair[0].1 != pair[1].0) || !self.workspace.is_now(path, to) {
                    stale.push(path.clone());
                }
                moves.insert(path.clone(), (from, to));
            }
        }
        let caveats = [
            history.interruption(),
            caveat("Also changed outside this session", &stale),
            uncopied_caveat(&self.workspace, &uncopied),
        ];
        let mut review = Restoration { covered: history.covered, ..Restoration::default() };
        review.changes.files = diffs(&database, &moves)?;
        review.changes.caveats.extend(caveats.into_iter().flatten());
        Ok(review)
    }
}

pub fn diffs(database: &SnapshotDb, moves: &Transitions) -> Result<Vec<FileDiff>> {
    let began = Instant::now();
    let mut room = MAX_DIFF_BYTES;
    let with_contents: HashSet<_> = moves.keys().flat_map(WorkspacePath::folders).collect();
    let mut diffs = Vec::new();
    for (path, &(from, to)) in moves {
        let is_folder = from.blob().is_none() && to.blob().is_none();
        // The files in a folder already say that it comes or goes.
        if is_folder && from.is_folder() != to.is_folder() && with_contents.contains(path) {
            continue;
        }
        let is_shown = room > 0 && began.elapsed() < DIFF_TIMEOUT;
        let side = |state| -> Result<_> {
            let mode =
                if let State::File { mode, .. } | State::Folder { mode } = state { Some(mode.into()) } else { None };
            let bytes = if is_shown { database.bytes(state)? } else { Vec::new() };
            Ok((state != State::Absent).then_some(FileContents { mode, ..FileContents::new_file(bytes) }))
        };
        let name = format!("{path}{}", if is_folder { "/" } else { "" });
        let sides = [side(from)?, side(to)?];
        let mut diff = file_diff(name, sides[0].as_ref(), sides[1].as_ref());
        if is_folder {
            diff.remark.take_if(|_| from.is_folder() != to.is_folder());
        } else if [from, to].iter().any(|state| matches!(state, State::Link { .. })) {
            diff.remark = Some("symbolic link".to_owned());
        } else if sides.iter().flatten().any(|side| holds_secrets(path.as_path(), &side.bytes)) {
            // A diff is saved with the session, and goes into its exports.
            diff.hunks = Hunks::default();
            diff.remark = Some("secret, not shown".to_owned());
        } else if !is_shown || diff.hunks.as_str().len() > room {
            diff.hunks = Hunks::default();
            diff.remark = Some("too much to show".to_owned());
        }
        room -= diff.hunks.as_str().len().min(room);
        diffs.push(diff);
    }
    Ok(diffs)
}

/// Joins the first few names, and counts the rest.
pub fn listed(names: &[impl Display]) -> String {
    first_few(names.iter(), MAX_NAMES)
}

/// Returns a reason with the paths that it applies to, or `None` if there are no paths.
pub fn caveat(reason: &str, paths: &[WorkspacePath]) -> Option<String> {
    (!paths.is_empty()).then(|| format!("{reason}: {}", listed(paths)))
}

/// Names what has changed without a copy: a lost folder without its contents, and a folder that is still there only
/// if nothing in it is named.
pub fn uncopied_caveat(workspace: &Workspace, paths: &[WorkspacePath]) -> Option<String> {
    let lost: HashSet<_> = paths.iter().filter(|path| !workspace.has(path)).collect();
    let with_contents: HashSet<_> = paths.iter().flat_map(WorkspacePath::folders).collect();
    let names: Vec<_> = paths
        .iter()
        .filter(|path| !path.folders().any(|folder| lost.contains(&folder)))
        .filter(|path| lost.contains(path) || !with_contents.contains(path))
        .collect();
    // Losses come first, so that they are not among those that are only counted.
    let (lost, changed): (Vec<_>, Vec<_>) = names.into_iter().partition(|path| lost.contains(path));
    let names: Vec<_> =
        lost.iter().map(|path| format!("{path} (gone)")).chain(changed.iter().map(ToString::to_string)).collect();
    let reason =
        "There is no earlier copy of these, which were ignored, too large, unreadable or brought in from elsewhere";
    (!names.is_empty()).then(|| format!("{reason}: {}", listed(&names)))
}

impl Workspace {
    pub(super) fn is_now(&self, path: &WorkspacePath, state: State) -> bool {
        self.look(path).0 == state
    }
}
