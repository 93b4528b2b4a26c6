//! Changes of state as diffs that a person can read.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use anyhow::Result;

use super::Snapshots;
use super::database::SnapshotDb;
use super::history::{History, Span, Trail, ends};
use super::listing::is_tool_output;
use super::state::State;
use crate::protocol::{ChangeKind, FileDiff};
use crate::util::first_few;
use crate::workspace::git::with_executable_bit;
use crate::workspace::review::{Comparison, FileChange, MAX_REVIEW_BYTES};
use crate::workspace::worktrees::{Content, TakenIn};
use crate::workspace::{FileContents, Workspace, WorkspacePath, file_diff};

/// The most bytes of diffs in an undo, whose card keeps them.
const MAX_RESTORATION_BYTES: usize = 1 << 20;
const MAX_NAMES: usize = 30;
/// The permissions of a file of which no snapshot has any.
const PRIVATE_MODE: u16 = 0o600;

/// The change of each path, from the first state to the second.
pub type Transitions = BTreeMap<WorkspacePath, (State, State)>;

impl Snapshots {
    /// Returns what the steps of `span` have changed. A file that is among `taken_in` is compared with that version, so
    /// the checkout's work is left out.
    pub fn review(&self, span: Span, taken_in: &TakenIn) -> Result<Comparison> {
        let Some(database) = self.existing_database()? else { return Ok(Comparison::new(0)) };
        let history = History::read(&database, &self.session.0, span)?;
        let mut moves = Transitions::new();
        let mut uncopied = Vec::new();
        let mut stale = Vec::new();
        let folders_taken_in: HashSet<_> = taken_in.keys().flat_map(WorkspacePath::folders).collect();
        for (path, trail) in &history.trails {
            let (mut from, to) = ends(trail);
            if let Some(content) = taken_in.get(path) {
                from = state_in_checkout(&database, content.as_ref(), trail)?;
                if from == self.workspace.state_of(path) {
                    continue;
                }
            } else if folders_taken_in.contains(path) && from.blob().or(to.blob()).is_none() {
                continue;
            }
            if [from, to].contains(&State::Unknown) {
                // Nobody reviews what a build or a test run has made.
                let is_made_by_tool = is_tool_output(path) && self.workspace.has(path);
                if !is_made_by_tool && !history.has_only_moved(&self.workspace, path) {
                    uncopied.push(path.clone());
                }
            } else if from != to {
                if trail.windows(2).any(|pair| pair[0].1 != pair[1].0) || self.workspace.state_of(path) != to {
                    stale.push(path.clone());
                }
                moves.insert(path.clone(), (from, to));
            }
        }
        let mut comparison = compare(&database, &moves, MAX_REVIEW_BYTES)?;
        comparison.caveats.extend(history.interruption());
        // In a worktree that has been removed, every file would count as changed or lost.
        if self.workspace.root().exists() {
            comparison.caveats.extend(caveat("Also changed outside this session", &stale));
            comparison.caveats.extend(uncopied_caveat(&self.workspace, &uncopied));
        }
        Ok(comparison)
    }
}

/// Returns the state of a file as the checkout had it. Git keeps no permissions, so those come from the file's `trail`.
fn state_in_checkout(database: &SnapshotDb, content: Option<&Content>, trail: &Trail) -> Result<State> {
    Ok(match content {
        None => State::Absent,
        Some(Content::Link(target)) => State::Link { target: database.add_blob(target)? },
        Some(Content::File { bytes, is_executable }) => {
            let mut states = trail.iter().flat_map(|&(before, after)| [before, after]);
            let known = states.find_map(|state| if let State::File { mode, .. } = state { Some(mode) } else { None });
            let mode = with_executable_bit(known.unwrap_or(PRIVATE_MODE).into(), *is_executable);
            // The review never commits, so the blob does not stay.
            State::File { mode: mode.try_into()?, content: database.add_blob(bytes)? }
        }
    })
}

/// Returns the diffs of a restoration.
pub fn diffs(database: &SnapshotDb, moves: &Transitions) -> Result<Vec<FileDiff>> {
    Ok(compare(database, moves, MAX_RESTORATION_BYTES)?.diffs())
}

pub fn compare(database: &SnapshotDb, moves: &Transitions, max_bytes: usize) -> Result<Comparison> {
    let mut comparison = Comparison::new(max_bytes);
    let with_contents: HashSet<_> = moves.keys().flat_map(WorkspacePath::folders).collect();
    for (path, &(from, to)) in moves {
        let is_folder = from.blob().is_none() && to.blob().is_none();
        // The files in a folder already say that it comes or goes.
        if is_folder && from.is_folder() != to.is_folder() && with_contents.contains(path) {
            continue;
        } else if !is_folder && !comparison.has_room() {
            comparison.add(FileChange::unread(
                path.clone(),
                ChangeKind::of(from != State::Absent, to != State::Absent),
                "too much to show",
            ));
            continue;
        }
        let side = |state| -> Result<_> {
            let mode =
                if let State::File { mode, .. } | State::Folder { mode } = state { Some(mode.into()) } else { None };
            let contents = FileContents { mode, ..FileContents::new_file(database.bytes(state)?) };
            Ok((state != State::Absent).then_some(contents))
        };
        let sides = [side(from)?, side(to)?];
        if is_folder {
            let mut diff = file_diff(format!("{path}/"), sides[0].as_ref(), sides[1].as_ref());
            diff.remark.take_if(|_| from.is_folder() != to.is_folder());
            comparison.add(FileChange::other(path.clone(), diff, "a folder"));
        } else if [from, to].iter().any(|state| matches!(state, State::Link { .. })) {
            let mut diff = file_diff(path.to_string(), sides[0].as_ref(), sides[1].as_ref());
            diff.remark = Some("symbolic link".to_owned());
            comparison.add(FileChange::other(path.clone(), diff, "symbolic link"));
        } else {
            comparison.add(FileChange::regular(path.clone(), sides));
        }
    }
    Ok(comparison)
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
