//! A file in the last commit, the index and the work tree, for moving some of its changes between them.

use std::ops::Range;

use super::{FileChange, bytes_of};
use crate::workspace::edit::diff::{LineChange, differences};

/// The lines of the three versions, with the changes from each to the next. A place is some lines of the work tree.
pub struct ThreeWay<'a> {
    committed: Vec<&'a [u8]>,
    indexed: Vec<&'a [u8]>,
    current: Vec<&'a [u8]>,
    staged: Vec<LineChange>,
    unstaged: Vec<LineChange>,
}

impl<'a> ThreeWay<'a> {
    pub fn new(versions: &'a [Vec<u8>; 3]) -> Self {
        let [committed, indexed, current] = versions.each_ref().map(|bytes| lines_of(bytes));
        let staged = differences(&committed, &indexed);
        let unstaged = differences(&indexed, &current);
        Self { committed, indexed, current, staged, unstaged }
    }

    /// Returns whether a change has started from something else than the last commit, such as the user's own edits.
    pub fn has_other_changes(&self, file: &FileChange) -> bool {
        lines_before(file) != self.committed
    }

    /// Returns the places of each hunk of a change, in order.
    pub fn places(&self, file: &FileChange) -> Vec<Vec<Range<usize>>> {
        let hunks = file.diff.hunks.iter().map(|hunk| {
            let start = hunk.header.new.start.saturating_sub(1);
            start..start + hunk.header.new.len()
        });
        if !self.has_other_changes(file) {
            return hunks.map(|lines| vec![lines]).collect();
        }
        // A hunk's context may then hold changes that it does not show as such.
        let mut changed = differences(&lines_before(file), &self.current).into_iter().map(|(.., new)| new).peekable();
        hunks.map(|lines| std::iter::from_fn(|| changed.next_if(|new| new.start <= lines.end)).collect()).collect()
    }

    /// Returns the unstaged changes that touch some places.
    pub fn unstaged_at(&self, places: &[Range<usize>]) -> impl Iterator<Item = &LineChange> {
        self.unstaged.iter().filter(|(.., new)| touches_any(new, places))
    }

    /// Returns the staged changes that touch what the index has for some places.
    pub fn staged_at(&self, places: &[Range<usize>]) -> impl Iterator<Item = &LineChange> {
        let places: Vec<_> = places.iter().map(|place| self.in_index(place)).collect();
        self.staged.iter().filter(move |(.., new)| touches_any(new, &places))
    }

    fn in_index(&self, place: &Range<usize>) -> Range<usize> {
        let moved = |line: usize| {
            let above = self.unstaged[..self.unstaged.partition_point(|(.., new)| new.end <= line)].last();
            above.map_or(line, |(_, old, new)| old.end + line - new.end)
        };
        let first = self.unstaged.partition_point(|(.., new)| new.end < place.start);
        let near = self.unstaged[first..].iter().take_while(|(.., new)| new.start <= place.end);
        near.filter(|(.., new)| touches(new, place)).fold(moved(place.start)..moved(place.end), |all, (_, old, _)| {
            all.start.min(old.start)..all.end.max(old.end)
        })
    }

    pub fn with_staged(&self, places: &[Range<usize>]) -> Vec<u8> {
        self.index_with(self.unstaged_at(places).map(|(_, old, new)| (old, &self.current[new.clone()])))
    }

    pub fn with_unstaged(&self, places: &[Range<usize>]) -> Vec<u8> {
        self.index_with(self.staged_at(places).map(|(_, old, new)| (new, &self.committed[old.clone()])))
    }

    /// Returns the content of the index with some of its lines replaced. The replacements come in order.
    fn index_with<'b>(&'b self, replacements: impl Iterator<Item = (&'b Range<usize>, &'b [&'a [u8]])>) -> Vec<u8> {
        let mut content = Vec::new();
        let mut copied = 0;
        for (replaced, lines) in replacements {
            content.extend(self.indexed[copied..replaced.start].concat());
            content.extend(lines.concat());
            copied = replaced.end;
        }
        content.extend(self.indexed[copied..].concat());
        content
    }
}

/// Returns whether a change concerns a place. One that leaves no lines also does if it lies at the place's edge.
fn touches(change: &Range<usize>, place: &Range<usize>) -> bool {
    if change.is_empty() {
        (place.start..=place.end).contains(&change.start)
    } else {
        change.start < place.end && place.start < change.end
    }
}

/// Like [`touches`], for places that are in order.
fn touches_any(change: &Range<usize>, places: &[Range<usize>]) -> bool {
    let later = &places[places.partition_point(|place| place.end < change.start)..];
    later.iter().take_while(|place| place.start <= change.end).any(|place| touches(change, place))
}

fn lines_of(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

fn lines_before(file: &FileChange) -> Vec<&[u8]> {
    lines_of(file.sides.as_ref().ok().and_then(|[before, _]| bytes_of(before)).unwrap_or_default())
}
