//! The marks beside the lines that differ from the last commit.

use std::ops::Range;

use crate::protocol::ChangedLines;
use crate::text::style::Role;

/// Returns the indices of the lines that carry a change's mark. A removal is marked on the line above it.
pub fn marked_lines(change: &ChangedLines) -> Range<usize> {
    let ChangedLines { lines, .. } = change;
    if lines.is_empty() { lines.start.saturating_sub(1)..lines.start.max(1) } else { lines.clone() }
}

/// Returns the mark of a line. The kinds differ in shape too, for those who cannot tell the colours apart.
pub fn change_mark(changes: &[ChangedLines], line: usize) -> Option<(&'static str, Role)> {
    let next = changes.get(changes.partition_point(|change| marked_lines(change).end <= line));
    next.filter(|change| marked_lines(change).contains(&line)).map(|change| match change {
        _ if change.lines.is_empty() => ("_", Role::Error),
        ChangedLines { replaces: true, .. } => ("~", Role::Warning),
        ChangedLines { replaces: false, .. } => ("+", Role::Success),
    })
}
