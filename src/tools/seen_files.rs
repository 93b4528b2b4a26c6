//! The one record of what a conversation's model has seen: which file, which version, which lines.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use parking_lot::{Mutex, MutexGuard};

use crate::util::hash_of;
use crate::workspace::files::encoding::text_of;
use crate::workspace::{ChangeSet, WorkspacePath};

/// Tracks which lines of which files the model has been shown, so that no edit destroys what it has not seen.
#[derive(Default)]
pub struct SeenFiles(Mutex<Records>);

#[derive(Default)]
struct Records {
    known: HashMap<WorkspacePath, Seen>,
    /// What the latest results hold. A result reaches the model only with the next request, so it counts for no other
    /// call of the same reply.
    pending: HashMap<WorkspacePath, Seen>,
}

struct Seen {
    version: blake3::Hash,
    /// Lines are known by their hashes, which still hold when an edit has moved them.
    lines: HashSet<u64>,
}

/// What the model would have to see before it may replace a file, or some lines of it.
#[derive(Debug, PartialEq)]
pub(super) struct Gap {
    pub cause: &'static str,
    /// The line numbers, counted from 1.
    pub lines: RangeInclusive<usize>,
}

const NEVER_READ: &str = "you have not read it";
const CHANGED: &str = "it has changed since you read it";
const PARTLY_READ: &str = "you have read only a part of it";

impl SeenFiles {
    fn records(&self) -> MutexGuard<'_, Records> {
        self.0.lock()
    }

    /// Notes that a result holds `shown`, which are whole lines of the file with this `content`.
    pub(super) fn show(&self, path: &WorkspacePath, content: &[u8], shown: &str) {
        let seen = Seen { version: blake3::hash(content), lines: hashes(shown).collect() };
        add(&mut self.records().pending, path.clone(), seen);
    }

    /// Notes that of the latest read, only `shown` is passed on.
    pub fn narrow(&self, path: &WorkspacePath, shown: &str) {
        if let Some(seen) = self.records().pending.get_mut(path) {
            let kept: HashSet<_> = hashes(shown).collect();
            seen.lines.retain(|line| kept.contains(line));
        }
    }

    /// Notes that the model has had the results so far.
    pub fn settle(&self) {
        let Records { known, pending } = &mut *self.records();
        for (path, seen) in pending.drain() {
            add(known, path, seen);
        }
    }

    /// Returns whether the model has seen any version of a file.
    pub fn has(&self, path: &WorkspacePath) -> bool {
        let records = self.records();
        records.known.contains_key(path) || records.pending.contains_key(path)
    }

    pub(super) fn forget(&self, path: &WorkspacePath) {
        self.records().known.remove(path);
    }

    /// Notes an edit that has been applied. The model knows what it has written itself, but not the content of a file
    /// that it has only moved.
    pub fn follow(&self, changes: &ChangeSet) {
        let moved: HashSet<_> =
            changes.removals().flat_map(|(_, bytes)| hashes(&text_of(bytes)).collect::<Vec<_>>()).collect();
        let Records { known, pending } = &mut *self.records();
        for (path, before, after) in changes.contents() {
            let [old_version, version] = [before, after].map(blake3::hash);
            let old_lines: HashSet<_> = hashes(&text_of(before)).collect();
            let text = text_of(after);
            let written = hashes(&text).filter(|line| !old_lines.contains(line) && !moved.contains(line));
            let seen = known.entry(path.clone()).or_insert_with(|| Seen { version, lines: HashSet::new() });
            seen.lines.extend(written);
            for seen in [Some(seen), pending.get_mut(path)].into_iter().flatten() {
                if seen.version == old_version || before.is_empty() {
                    seen.version = version;
                }
            }
        }
    }

    /// Returns what the model has to see before it overwrites a file, or `None` if it has seen this very version whole.
    pub(super) fn gap_for_overwrite(&self, path: &WorkspacePath, content: &[u8]) -> Option<Gap> {
        let text = text_of(content);
        let whole = |cause| (!text.trim().is_empty()).then(|| Gap { cause, lines: 1..=text.lines().count() });
        match self.records().known.get(path) {
            None => whole(NEVER_READ),
            Some(seen) if seen.version != blake3::hash(content) => whole(CHANGED),
            Some(seen) => Some(Gap { cause: PARTLY_READ, lines: span(&text, |line| !seen.lines.contains(&line))? }),
        }
    }

    /// Returns the unseen lines that a change from `before` to `after` would lose, or `None` if there are none.
    pub(super) fn gap_for_merge(&self, path: &WorkspacePath, before: &[u8], after: &[u8]) -> Option<Gap> {
        let kept: HashSet<_> = hashes(&text_of(after)).collect();
        let records = self.records();
        let seen = records.known.get(path);
        let is_unseen_loss = |line| !kept.contains(&line) && seen.is_none_or(|seen| !seen.lines.contains(&line));
        let text = text_of(before);
        let lines = span(&text, is_unseen_loss)?;
        let cause = match seen {
            None => NEVER_READ,
            Some(seen) if seen.version == blake3::hash(before) => PARTLY_READ,
            Some(_) => CHANGED,
        };
        Some(Gap { cause, lines })
    }
}

fn add(records: &mut HashMap<WorkspacePath, Seen>, path: WorkspacePath, seen: Seen) {
    match records.get_mut(&path).filter(|earlier| earlier.version == seen.version) {
        Some(earlier) => earlier.lines.extend(seen.lines),
        None => _ = records.insert(path, seen),
    }
}

/// Hashes a line, or returns `None` for a blank one, which nobody needs to have seen.
fn hash(line: &str) -> Option<u64> {
    let line = line.trim_end();
    (!line.is_empty()).then(|| hash_of(line))
}

fn hashes(text: &str) -> impl Iterator<Item = u64> {
    text.lines().filter_map(hash)
}

/// Returns the lines from the first to the last that is wanted.
fn span(text: &str, is_wanted: impl Fn(u64) -> bool) -> Option<RangeInclusive<usize>> {
    let mut numbers =
        (1..).zip(text.lines()).filter(|(_, line)| hash(line).is_some_and(&is_wanted)).map(|(number, _)| number);
    let first = numbers.next()?;
    Some(first..=numbers.last().unwrap_or(first))
}
