//! A file's lines as numbered rows, and which of them is at the top. Only the lines that are passed are laid out.

use std::collections::HashMap;
use std::ops::Range;

use crate::text::line::{Line, source_lines};
use crate::text::style::Style;
use crate::text::wrap::{Breaks, hang, wrap};

const LINES_KEPT: usize = 512;

/// A position in the layout: a line's index, a row of it, and pixels into that row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub line: usize,
    pub row: usize,
    pub pixels: usize,
}

impl Place {
    pub fn start_of(line: usize) -> Self {
        Self { line, ..Self::default() }
    }
}

/// The text of a file, with the rows of the lines that were last looked at.
pub struct SourceRows {
    text: String,
    /// The byte at which each line starts. An empty file has one line.
    starts: Vec<usize>,
    cells: usize,
    row_height: usize,
    made: HashMap<usize, Vec<Line>>,
}

impl SourceRows {
    pub fn new(text: String) -> Self {
        let later = text.match_indices('\n').map(|(newline, _)| newline + 1).filter(|start| *start < text.len());
        let starts = [0].into_iter().chain(later).collect();
        Self { text, starts, cells: 0, row_height: 1, made: HashMap::new() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn line_count(&self) -> usize {
        self.starts.len()
    }

    /// Returns the index of the line that holds a byte.
    pub fn line_of(&self, byte: usize) -> usize {
        self.starts.partition_point(|start| *start <= byte) - 1
    }

    /// Returns the bytes of a line, with its line end.
    pub fn bytes_of(&self, line: usize) -> Range<usize> {
        self.starts[line]..self.starts.get(line + 1).copied().unwrap_or(self.text.len())
    }

    /// Returns the line that stands for one of an earlier text: the nearest with the same words, or else its number.
    pub fn line_like(&self, earlier: &Self, line: usize) -> usize {
        let wanted = &earlier.text[earlier.bytes_of(line)];
        let same = (0..self.line_count()).filter(|other| self.text[self.bytes_of(*other)] == *wanted);
        same.min_by_key(|other| other.abs_diff(line)).unwrap_or(line.min(self.line_count() - 1))
    }

    pub fn resize(&mut self, cells: usize, row_height: usize) {
        if std::mem::replace(&mut self.cells, cells) != cells || self.made.len() > LINES_KEPT {
            self.made.clear();
        }
        self.row_height = row_height.max(1);
    }

    pub fn pixels(&self, rows: usize) -> isize {
        (rows * self.row_height).cast_signed()
    }

    /// Returns the cells that the lines' numbers take.
    pub fn number_cells(&self) -> usize {
        self.starts.len().to_string().len().max(3)
    }

    /// Returns the text together with the rows of one line.
    pub fn rows(&mut self, line: usize) -> (&str, &[Line]) {
        let bytes = self.bytes_of(line);
        let digits = self.number_cells();
        let rows = self.made.entry(line).or_insert_with(|| {
            let text = source_lines(&self.text[bytes.clone()]).next().map_or("", |(_, text)| text);
            let mut whole = Line::at(bytes.start);
            whole.push(text, Style::TEXT, bytes.start);
            let mut rows = wrap(whole, self.cells.saturating_sub(digits + 2), Breaks::Anywhere);
            let gutter = |number: String| Line::default().with(format!("{number:>digits$}  "), Style::MUTED);
            hang(&mut rows, &gutter((line + 1).to_string()), &gutter(String::new()));
            rows
        });
        (&self.text, rows)
    }

    fn height_of(&mut self, line: usize) -> usize {
        self.rows(line).1.len() * self.row_height
    }

    /// Returns the row that shows a byte.
    pub fn place_of(&mut self, byte: usize) -> Place {
        let line = self.line_of(byte);
        let row = self.rows(line).1.partition_point(|row| row.anchor <= byte).saturating_sub(1);
        Place { line, row, pixels: 0 }
    }

    /// Returns `place` moved by `pixels`, but no further than the first and the last row.
    pub fn moved(&mut self, place: Place, pixels: isize) -> Place {
        let mut line = place.line.min(self.starts.len() - 1);
        let mut offset = (place.row * self.row_height + place.pixels).cast_signed().saturating_add(pixels);
        while offset < 0 && line > 0 {
            line -= 1;
            offset += self.height_of(line).cast_signed();
        }
        let mut offset = offset.max(0).cast_unsigned();
        while line + 1 < self.starts.len() && offset >= self.height_of(line) {
            offset -= self.height_of(line);
            line += 1;
        }
        let offset = offset.min(self.height_of(line) - 1);
        Place { line, row: offset / self.row_height, pixels: offset % self.row_height }
    }

    /// Returns the top of a view of this many rows for when the last row is at its bottom.
    pub fn lowest_top(&mut self, height: usize) -> Place {
        let line = self.starts.len() - 1;
        let end = Place { line, row: self.rows(line).1.len(), pixels: 0 };
        self.moved(end, -self.pixels(height))
    }
}
