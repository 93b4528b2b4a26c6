//! A file's diff as rows, in one column or two. Rows are counted at once, and made when they are asked for.

mod emphasis;
mod gutter;
mod listing;

use std::collections::BTreeMap;
use std::ops::Range;

use emphasis::Emphasis;
use gutter::Gutter;
pub use listing::{LineNumber, Listing, NumberedLine};

use super::line::Line;
use super::style::Style;
use crate::protocol::diff::{DiffLine, LineKind};

/// The cells between the two columns.
pub const DIVIDER_CELLS: usize = 1;

/// How a diff is to be laid out.
#[derive(Default)]
pub struct DiffOptions<'a> {
    pub cells: usize,
    /// The old file is on the left, and the new on the right.
    pub is_split: bool,
    /// The first hunk has a heading too, unless it is the only one and nothing comes before it.
    pub heads_first: bool,
    /// How many lines of the gap before each hunk, and after the last, are shown at either end of it.
    pub revealed: &'a [usize],
    /// The lines under which rows are kept free for a note, with the number of rows.
    pub notes: &'a [(LineNumber, usize)],
}

/// The rows of one file's listing at one width. Long lines wrap, since a diff under review must be seen whole.
pub struct DiffLayout {
    lines: Vec<ShownLine>,
    items: Vec<Item>,
    height: usize,
    /// The first row of each hunk.
    hunk_starts: Vec<usize>,
    gutter: Gutter,
    is_split: bool,
    emphasis: Emphasis,
    /// The rows of the items that were last asked for, in each column.
    made: BTreeMap<usize, [Vec<Line>; 2]>,
}

struct ShownLine {
    bytes: Range<usize>,
    numbers: [usize; 2],
}

struct Item {
    first_row: usize,
    content: Content,
}

/// What some rows of a diff show.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// The row before a hunk, or after the last. It stands for the `hidden` lines of the gap with this index.
    Heading { gap: u32, hidden: u32 },
    /// The line in each column, by its index among those shown.
    Lines([Option<u32>; 2]),
    /// The note with this index.
    Note(u32),
}

/// One row of a diff.
pub struct DiffRow<'a> {
    pub content: Content,
    pub hunk: usize,
    /// How many rows of the same content are above this one.
    pub index: usize,
    /// The text in each column.
    pub columns: [Option<&'a Line>; 2],
}

impl ShownLine {
    fn read<'a>(&self, listing: &'a Listing) -> NumberedLine<'a> {
        let raw = &listing.text()[self.bytes.clone()];
        NumberedLine {
            line: DiffLine { kind: LineKind::of(raw), offset: self.bytes.start, raw },
            numbers: self.numbers,
        }
    }
}

impl DiffLayout {
    pub fn new(listing: &Listing, options: &DiffOptions) -> Self {
        let mut builder = Builder { listing, options, lines: Vec::new(), contents: Vec::new(), unplaced: Vec::new() };
        let first_contents = builder.add_sections();
        let Builder { lines, contents, .. } = builder;
        let cells = if options.is_split { column_cells(options.cells) } else { options.cells };
        let gutter = Gutter::new(lines.iter().map(|line| line.read(listing)), cells, options.is_split);
        let mut height = 0;
        let place = |content| {
            let first_row = height;
            height += match content {
                Content::Heading { .. } => 1,
                Content::Note(index) => options.notes[index as usize].1,
                Content::Lines(columns) => {
                    let height_of = |index: u32| gutter.height(lines[index as usize].read(listing).line);
                    columns.into_iter().flatten().map(height_of).max().unwrap_or(1)
                }
            };
            Item { first_row, content }
        };
        let items: Vec<_> = contents.into_iter().map(place).collect();
        let first_row = |index: &usize| items.get(*index).map_or(height, |item| item.first_row);
        Self {
            hunk_starts: first_contents.iter().map(first_row).collect(),
            emphasis: Emphasis::new(lines.iter().map(|line| line.read(listing).line.kind)),
            lines,
            items,
            height,
            gutter,
            is_split: options.is_split,
            made: BTreeMap::new(),
        }
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn is_split(&self) -> bool {
        self.is_split
    }

    pub fn hunk_starts(&self) -> &[usize] {
        &self.hunk_starts
    }

    fn item_at(&self, row: usize) -> usize {
        self.items.partition_point(|item| item.first_row <= row).saturating_sub(1)
    }

    /// Returns what a row shows, without its text. The row has to exist.
    pub fn bare_row(&self, row: usize) -> DiffRow<'_> {
        let item = &self.items[self.item_at(row)];
        let hunk = self.hunk_starts.partition_point(|start| *start <= row).saturating_sub(1);
        DiffRow { content: item.content, hunk, index: row - item.first_row, columns: [None; 2] }
    }

    /// Returns some of the rows. `listing` is the one that the layout was made for.
    pub fn rows(&mut self, listing: &Listing, shown: Range<usize>) -> impl Iterator<Item = DiffRow<'_>> {
        let wanted = self.item_at(shown.start)..self.items.partition_point(|item| item.first_row < shown.end);
        self.made.retain(|index, _| wanted.contains(index));
        for index in wanted {
            if !self.made.contains_key(&index) {
                let rows = self.make(listing, index);
                self.made.insert(index, rows);
            }
        }
        let layout = &*self;
        shown.map(move |row| {
            let bare = layout.bare_row(row);
            let columns = layout.made[&layout.item_at(row)].each_ref().map(|rows| rows.get(bare.index));
            DiffRow { columns, ..bare }
        })
    }

    /// Returns the rows of a layout in one column from the top, at most `limit` of them.
    pub fn into_lines(mut self, listing: &Listing, limit: usize) -> Vec<Line> {
        let count = self.items.len();
        let rows_of = |index: usize| match self.items[index].content {
            Content::Heading { gap, .. } => {
                let heading = Line::at(listing.sections[gap as usize].gap.start);
                vec![heading.with(format!("{}⋯", self.gutter.blank()), Style::MUTED)]
            }
            _ => std::mem::take(&mut self.make(listing, index)[0]),
        };
        (0..count).flat_map(rows_of).take(limit).collect()
    }

    fn make(&mut self, listing: &Listing, item: usize) -> [Vec<Line>; 2] {
        let Content::Lines(columns) = self.items[item].content else { return Default::default() };
        [0, 1].map(|side| {
            let Some(index) = columns[side].map(|index| index as usize) else { return Vec::new() };
            let words = self.emphasis.words(index, |index| self.lines[index].read(listing).line);
            self.gutter.rows(self.lines[index].read(listing), side, words)
        })
    }

    /// Returns the lines that some rows show, in the order of the listing.
    pub fn lines_in<'a>(&self, listing: &'a Listing, rows: Range<usize>) -> Vec<NumberedLine<'a>> {
        let items = self.items[self.item_at(rows.start)..].iter().take_while(|item| item.first_row < rows.end);
        let mut indices: Vec<_> = items.flat_map(Item::lines).collect();
        indices.sort_unstable();
        indices.dedup();
        indices.into_iter().map(|index| self.lines[index].read(listing)).collect()
    }

    /// Returns each line that is shown, with its first row.
    pub fn placed_lines<'a>(&'a self, listing: &'a Listing) -> impl Iterator<Item = (usize, NumberedLine<'a>)> {
        self.items
            .iter()
            .flat_map(move |item| item.lines().map(move |index| (item.first_row, self.lines[index].read(listing))))
    }

    /// Returns the row of a line, or else that of the next line that is shown, or else the last row.
    pub fn row_of(&self, listing: &Listing, wanted: LineNumber) -> usize {
        let side = usize::from(!wanted.is_removed);
        let exact = self.placed_lines(listing).find(|(_, line)| line.number() == wanted);
        let nearest =
            exact.or_else(|| self.placed_lines(listing).find(|(_, line)| line.numbers[side] >= wanted.number));
        nearest.map_or(self.height.saturating_sub(1), |(row, _)| row)
    }

    pub fn row_of_heading(&self, wanted: u32) -> Option<usize> {
        let is_wanted = |item: &&Item| matches!(item.content, Content::Heading { gap, .. } if gap == wanted);
        self.items.iter().find(is_wanted).map(|item| item.first_row)
    }
}

impl Item {
    fn lines(&self) -> impl Iterator<Item = usize> + use<> {
        let [left, right] = if let Content::Lines(columns) = self.content { columns } else { [None; 2] };
        left.into_iter().chain(right.filter(|_| right != left)).map(|index| index as usize)
    }
}

/// Returns the width of each of two columns in `cells`.
pub fn column_cells(cells: usize) -> usize {
    cells.saturating_sub(DIVIDER_CELLS) / 2
}

/// Decides which lines are shown, and which of them stand side by side.
struct Builder<'a> {
    listing: &'a Listing,
    options: &'a DiffOptions<'a>,
    lines: Vec<ShownLine>,
    contents: Vec<Content>,
    /// The indices of the notes whose line has not come yet.
    unplaced: Vec<u32>,
}

impl Builder<'_> {
    /// Adds all the contents, and returns the index of each hunk's first.
    fn add_sections(&mut self) -> Vec<usize> {
        let Self { listing, options, .. } = *self;
        self.unplaced.extend((0..).take(options.notes.len()));
        let mut first_contents = Vec::new();
        for (gap, section) in (0..).zip(&listing.sections) {
            let is_end = gap as usize == listing.hunk_count();
            let revealed = options.revealed.get(gap as usize).copied().filter(|_| listing.is_whole()).unwrap_or(0);
            let mut above = if gap == 0 { 0 } else { revealed };
            let mut below = if is_end { 0 } else { revealed };
            if revealed > 0 && above + below >= section.gap_lines {
                (above, below) = if gap == 0 { (0, section.gap_lines) } else { (section.gap_lines, 0) };
            }
            let hidden = section.gap_lines - above - below;
            self.add_lines(listing.gap(section).take(above));
            if !is_end {
                first_contents.push(self.contents.len());
            }
            let heads_first = options.heads_first && (hidden > 0 || listing.hunk_count() > 1);
            let has_heading = if is_end { hidden > 0 } else { gap > 0 || heads_first };
            if has_heading {
                self.contents.push(Content::Heading { gap, hidden: hidden as u32 });
            }
            if below > 0 {
                self.add_lines(listing.gap(section).skip(section.gap_lines - below));
            }
            self.add_lines(listing.lines(section.bytes.clone(), section.numbers));
        }
        // A note whose line is gone must still be seen.
        self.contents.extend(self.unplaced.drain(..).map(Content::Note));
        first_contents
    }

    fn add_lines<'a>(&mut self, lines: impl Iterator<Item = NumberedLine<'a>>) {
        // These are the removed and the added lines that have yet to be put side by side.
        let mut changed = [Vec::new(), Vec::new()];
        let mut kind = LineKind::Context;
        for NumberedLine { line, numbers } in lines {
            let index = self.lines.len() as u32;
            self.lines.push(ShownLine { bytes: line.offset..line.offset + line.raw.len(), numbers });
            // A remark stays with the line that it is about.
            kind = if line.kind == LineKind::Remark { kind } else { line.kind };
            match kind {
                _ if !self.options.is_split => self.add_row([Some(index), None]),
                LineKind::Removed => changed[0].push(index),
                LineKind::Added => changed[1].push(index),
                LineKind::Context | LineKind::Remark => {
                    self.add_pairs(&mut changed);
                    self.add_row([Some(index); 2]);
                }
            }
        }
        self.add_pairs(&mut changed);
    }

    fn add_pairs(&mut self, changed: &mut [Vec<u32>; 2]) {
        let sides = std::mem::take(changed);
        for row in 0..sides[0].len().max(sides[1].len()) {
            self.add_row(sides.each_ref().map(|side| side.get(row).copied()));
        }
    }

    fn add_row(&mut self, columns: [Option<u32>; 2]) {
        self.contents.push(Content::Lines(columns));
        let is_here = |note: &mut u32| {
            let mut lines = columns.iter().flatten().map(|index| self.lines[*index as usize].read(self.listing));
            lines.any(|line| line.number() == self.options.notes[*note as usize].0)
        };
        self.contents.extend(self.unplaced.extract_if(.., is_here).map(Content::Note));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(hunks: &str, cells: usize) -> Vec<Line> {
        let listing = Listing::of_hunks(&hunks.into());
        DiffLayout::new(&listing, &DiffOptions { cells, ..DiffOptions::default() }).into_lines(&listing, usize::MAX)
    }

    fn emphasised(hunks: &str) -> Vec<String> {
        let spans = layout(hunks, 60).into_iter().flat_map(|row| row.spans);
        spans.filter(|span| span.style.bg.is_some()).map(|span| span.text.trim().to_owned()).collect()
    }

    fn rows(hunks: &str, cells: usize) -> Vec<String> {
        layout(hunks, cells).iter().map(Line::text).collect()
    }

    #[test]
    fn lines_are_numbered_on_both_sides_and_shown_whole() {
        let hunks = "@@ -9,2 +9,2 @@\n keep\n-old\n+a new line that is too long for it\n@@ -20 +20,0 @@\n-gone\n";
        let expected = [
            " 9  9   keep",
            "10    - old",
            "   10 + a new line that is too",
            "         long for it",
            "      ⋯",
            "20    - gone",
        ];
        assert_eq!(rows(hunks, 30), expected);
    }

    #[test]
    fn only_the_changed_words_are_emphasised() {
        let hunks = "@@ -1,2 +1,2 @@\n-let port = 8080;\n-one thing\n+let mut port = 9090;\n+quite another\n";
        assert_eq!(emphasised(hunks), ["8080", "mut", "9090"]);
        assert_eq!(emphasised("@@ -1 +1 @@\n-self.release();\n+this.release();\n"), ["self", "this"]);
    }

    #[test]
    fn lines_are_compared_with_those_that_they_are_like() {
        let removed = "-width = size(box, 1)\n-height = size(box, 2)\n";
        let added = "+depth = size(box, 0)\n+width = size(box, 10)\n+height = size(box, 20)\n";
        assert_eq!(emphasised(&format!("@@ -1,2 +1,3 @@\n{removed}{added}")), ["1", "2", "10", "20"]);
    }

    #[test]
    fn any_rows_are_the_same_as_in_the_whole_layout() {
        let pieces = ["a", "word ", "\t", "漢", "e\u{301}", "\u{202e}", "👩‍👧", "\r", "é"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let mut text = String::new();
            for index in 0..30 {
                text += if index % 10 == 0 { "@@ -5,9 +5,9 @@\n" } else { "" };
                text += [" ", "-", "+"][random.usize(..3)];
                text.extend((0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]));
                text += "\n";
            }
            let cells = random.usize(6..60);
            let whole = layout(&text, cells);
            assert!(whole.iter().all(|row| row.width() <= cells), "{text}");
            let listing = Listing::of_hunks(&text.as_str().into());
            let mut lazy = DiffLayout::new(&listing, &DiffOptions { cells, ..DiffOptions::default() });
            assert_eq!(lazy.height(), whole.len(), "{text}");
            for _ in 0..5 {
                let start = random.usize(..whole.len());
                let shown = start..random.usize(start..=whole.len());
                for (row, expected) in lazy.rows(&listing, shown.clone()).zip(&whole[shown]) {
                    let is_heading = matches!(row.content, Content::Heading { .. });
                    assert_eq!(row.columns[0], Some(expected).filter(|_| !is_heading), "{text}");
                }
            }
        }
    }

    #[test]
    fn a_change_of_line_ending_alone_is_visible() {
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+a\n", 10), ["- a<CR>", "+ a"]);
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+b\r\n", 10), ["- a", "+ b"]);
    }
}
