//! One file's diff as signed lines, with the unchanged lines around its hunks if those are known.

use std::ops::Range;

use crate::protocol::diff::{DiffLine, FileDiff, Hunks, LineKind};

/// The text that a diff's rows show and that is highlighted. With the whole file in it, its colours are the file's own.
pub struct Listing {
    text: Hunks,
    /// One for each hunk and, if the text is whole, one without lines for the end of the file.
    pub(super) sections: Vec<Section>,
    is_whole: bool,
}

/// A hunk, and the gap of unchanged lines before it.
pub(super) struct Section {
    /// The bytes of the gap, which are none unless the text is whole.
    pub gap: Range<usize>,
    pub gap_lines: usize,
    pub bytes: Range<usize>,
    /// The numbers of the hunk's first line, in the old file and in the new.
    pub numbers: [usize; 2],
}

/// A line of a listing.
#[derive(Clone, Copy)]
pub struct NumberedLine<'a> {
    pub line: DiffLine<'a>,
    /// The line's numbers in the old and the new file. In a file that lacks it, that is the number of the next line.
    pub numbers: [usize; 2],
}

/// A line of a diff, by its number in the new file or, if it has been removed, in the old.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LineNumber {
    pub number: usize,
    pub is_removed: bool,
}

impl NumberedLine<'_> {
    pub fn number(&self) -> LineNumber {
        let is_removed = self.line.kind == LineKind::Removed;
        LineNumber { number: self.numbers[usize::from(!is_removed)], is_removed }
    }
}

impl Listing {
    /// Returns a listing of the hunks alone, in which a byte is the same as in them.
    pub fn of_hunks(hunks: &Hunks) -> Self {
        let mut sections = Vec::new();
        let mut next_number = 1;
        for hunk in hunks.iter() {
            let start = hunk.lines.first().map_or(hunk.offset, |line| line.offset);
            let end = hunk.lines.last().map_or(start, |line| line.offset + line.raw.len());
            let numbers = [hunk.header.old.start, hunk.header.new.start];
            let gap_lines = numbers[1].saturating_sub(next_number);
            next_number = hunk.header.new.end;
            sections.push(Section { gap: hunk.offset..hunk.offset, gap_lines, bytes: start..end, numbers });
        }
        Self { text: hunks.clone(), sections, is_whole: false }
    }

    pub fn of_file(diff: &FileDiff) -> Self {
        let Some(new_text) = &diff.new_text else { return Self::of_hunks(&diff.hunks) };
        let mut text = String::with_capacity(new_text.len() * 9 / 8 + diff.hunks.as_str().len());
        let mut unchanged = new_text.split_inclusive('\n');
        let mut numbers = [1, 1];
        let mut sections = Vec::new();
        for hunk in diff.hunks.iter().map(Some).chain([None]) {
            let wanted = hunk.as_ref().map_or(usize::MAX, |hunk| hunk.header.new.start.saturating_sub(numbers[1]));
            let gap_start = text.len();
            let mut gap_lines = 0;
            for line in unchanged.by_ref().take(wanted) {
                text.push(' ');
                text.push_str(line);
                gap_lines += 1;
            }
            numbers = numbers.map(|number| number + gap_lines);
            let mut section = Section { gap: gap_start..text.len(), gap_lines, bytes: text.len()..text.len(), numbers };
            for line in hunk.iter().flat_map(|hunk| &hunk.lines) {
                text.push_str(line.raw);
                numbers = after(numbers, line.kind);
                if line.kind.is_in_new() {
                    unchanged.next();
                }
            }
            section.bytes.end = text.len();
            sections.push(section);
        }
        Self { text: text.into(), sections, is_whole: true }
    }

    pub fn text(&self) -> &str {
        self.text.as_str()
    }

    pub fn hunk_count(&self) -> usize {
        self.sections.len() - usize::from(self.is_whole)
    }

    /// Returns whether the lines between the hunks can be shown.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Returns the lines in some bytes, of which the first has these numbers.
    pub(super) fn lines(&self, bytes: Range<usize>, mut numbers: [usize; 2]) -> impl Iterator<Item = NumberedLine<'_>> {
        let mut offset = bytes.start;
        self.text()[bytes].split_inclusive('\n').map(move |raw| {
            let line = NumberedLine { line: DiffLine { kind: LineKind::of(raw), offset, raw }, numbers };
            offset += raw.len();
            numbers = after(numbers, line.line.kind);
            line
        })
    }

    /// Returns the lines of a section's gap.
    pub(super) fn gap(&self, section: &Section) -> impl Iterator<Item = NumberedLine<'_>> + use<'_> {
        self.lines(section.gap.clone(), section.numbers.map(|number| number.saturating_sub(section.gap_lines)))
    }
}

fn after([old, new]: [usize; 2], kind: LineKind) -> [usize; 2] {
    [old + usize::from(kind.is_in_old()), new + usize::from(kind.is_in_new())]
}
