//! Finds the words that differ between removed lines and the added ones that follow, once they come into view.

use std::collections::HashMap;
use std::ops::Range;

use crate::protocol::diff::{DiffLine, LineKind};
use crate::text::word_diff::changed_words;

/// Removed and added lines are compared in groups of this many, since each is tried against each.
const COMPARED_TOGETHER: usize = 32;
/// The further lines of a longer replacement are not compared word by word.
const MAX_COMPARED_GROUPS: usize = 16;

/// The words to emphasise in a diff's lines, which are known by their indices.
pub struct Emphasis {
    /// The removed and the added lines of each group that has yet to be compared.
    groups: Vec<Option<[Range<usize>; 2]>>,
    /// The lines that are in a group, in order, each run with its group.
    members: Vec<(Range<usize>, usize)>,
    words: HashMap<usize, Vec<Range<usize>>>,
}

impl Emphasis {
    pub fn new(kinds: impl Iterator<Item = LineKind>) -> Self {
        let mut runs = Vec::<(LineKind, Range<usize>)>::new();
        for (index, kind) in kinds.enumerate().filter(|(_, kind)| *kind != LineKind::Remark) {
            match runs.last_mut() {
                Some((last, run)) if *last == kind && run.end == index => run.end += 1,
                _ => runs.push((kind, index..index + 1)),
            }
        }
        let mut groups = Vec::new();
        let mut members = Vec::new();
        for [(kind, removed), (next_kind, added)] in runs.array_windows() {
            if (*kind, *next_kind) != (LineKind::Removed, LineKind::Added) {
                continue;
            }
            let [removed, added] = [removed, added].map(|run| {
                run.clone().step_by(COMPARED_TOGETHER).map(|start| start..run.end.min(start + COMPARED_TOGETHER))
            });
            for (removed, added) in removed.zip(added).take(MAX_COMPARED_GROUPS) {
                members.extend([(removed.clone(), groups.len()), (added.clone(), groups.len())]);
                groups.push(Some([removed, added]));
            }
        }
        members.sort_by_key(|(lines, _)| lines.start);
        Self { groups, members, words: HashMap::new() }
    }

    /// Returns the source bytes to emphasise in the line with this index. `line_at` gives any line.
    pub fn words<'a>(&mut self, index: usize, line_at: impl Fn(usize) -> DiffLine<'a>) -> &[Range<usize>] {
        let run = self.members.get(self.members.partition_point(|(lines, _)| lines.end <= index));
        let member = run.filter(|(lines, _)| lines.contains(&index));
        if let Some(group) = member.and_then(|(_, group)| self.groups[*group].take()) {
            let [old, new] = group.clone().map(|lines| Vec::from_iter(lines.map(|at| &line_at(at).signed_text()[1..])));
            for (lines, side) in group.into_iter().zip(changed_words(&old, &new)) {
                for (at, words) in lines.zip(side) {
                    let start = line_at(at).offset + 1;
                    self.words.insert(at, words.iter().map(|bytes| start + bytes.start..start + bytes.end).collect());
                }
            }
        }
        self.words.get(&index).map_or(&[], Vec::as_slice)
    }
}
