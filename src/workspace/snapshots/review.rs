//! Changes of state as diffs that a person can read.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::state::State;
use super::vault::Vault;
use crate::protocol::FileDiff;
use crate::workspace::{Inside, Snapshot, Workspace, file_diff};

/// Past either of these, the remaining files are only named.
const MOST_DIFF_BYTES: usize = 1 << 20;
const MOST_TIME: Duration = Duration::from_secs(3);
const MOST_NAMES: usize = 30;

/// From the first state to the second.
pub type Moves = BTreeMap<Inside, (State, State)>;

pub fn diffs(vault: &Vault, moves: &Moves) -> Result<Vec<FileDiff>> {
    let (began, mut room) = (Instant::now(), MOST_DIFF_BYTES);
    let with_contents: HashSet<_> = moves.keys().flat_map(Inside::folders).collect();
    let mut diffs = Vec::new();
    for (path, &(from, to)) in moves {
        let is_folder = from.blob().is_none() && to.blob().is_none();
        // The files in it say that it comes or goes.
        if is_folder && from.is_folder() != to.is_folder() && with_contents.contains(path) {
            continue;
        }
        let is_shown = room > 0 && began.elapsed() < MOST_TIME;
        let side = |state| -> Result<_> {
            let mode =
                if let State::File { mode, .. } | State::Folder { mode } = state { Some(mode.into()) } else { None };
            let bytes = if is_shown { vault.bytes(state)? } else { Vec::new() };
            Ok((state != State::Absent).then_some(Snapshot { mode, ..Snapshot::new_file(bytes) }))
        };
        let name = format!("{path}{}", if is_folder { "/" } else { "" });
        let mut diff = file_diff(name, side(from)?.as_ref(), side(to)?.as_ref());
        if is_folder {
            diff.remark.take_if(|_| from.is_folder() != to.is_folder());
        } else if [from, to].iter().any(|state| matches!(state, State::Link { .. })) {
            diff.remark = Some("symbolic link".to_owned());
        } else if !is_shown || diff.hunks.len() > room {
            (diff.hunks, diff.remark) = (String::new(), Some("too much to show".to_owned()));
        }
        room -= diff.hunks.len().min(room);
        diffs.push(diff);
    }
    Ok(diffs)
}

/// `None` if there are no paths.
pub fn caveat(reason: &str, paths: &[Inside]) -> Option<String> {
    let names: Vec<_> = paths.iter().take(MOST_NAMES).map(Inside::to_string).collect();
    let rest = paths.len().checked_sub(MOST_NAMES + 1).map(|more| format!(" and {} more", more + 1));
    (!paths.is_empty()).then(|| format!("{reason}: {}{}", names.join(", "), rest.unwrap_or_default()))
}

impl Workspace {
    pub(super) fn is_now(&self, path: &Inside, state: State) -> bool {
        self.look(path).0 == state
    }
}
