//! Keeps the head and the tail of a command's output.

use std::collections::VecDeque;

use super::row::{RawText, Row};

/// The most columns in a row. A longer line is kept in pieces.
const MAX_ROW_COLUMNS: usize = 1024;

/// The first and the last of any number of rows, up to a limit in bytes.
#[derive(Default)]
pub struct KeptRows {
    limit: usize,
    head: Vec<Row>,
    tail: VecDeque<Row>,
    bytes: usize,
    omitted_rows: usize,
    omitted_bytes: u64,
}

impl KeptRows {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Returns how many rows have come, those that are left out included.
    pub fn count(&self) -> usize {
        self.head.len() + self.omitted_rows + self.tail.len()
    }

    pub fn push(&mut self, row: Row) {
        // An empty row counts as a byte, or any number of them would fit.
        self.bytes += row.bytes().max(1);
        if self.tail.is_empty() && self.omitted_bytes == 0 && self.bytes <= self.limit * 3 / 5 {
            return self.head.push(row);
        }
        self.tail.push_back(row);
        while self.bytes > self.limit
            && let Some(oldest) = self.tail.pop_front()
        {
            self.bytes -= oldest.bytes().max(1);
            self.omitted_rows += 1;
            self.omitted_bytes += oldest.bytes() as u64;
        }
    }

    /// Returns the most columns in a row, so that several rows always fit.
    pub fn max_columns(&self) -> usize {
        (self.limit / 8).clamp(1, MAX_ROW_COLUMNS)
    }

    /// Returns these rows and the `later` ones, from that with the number `first` on, in at most `limit` bytes.
    pub fn text_from(&self, first: usize, later: &VecDeque<Row>, limit: usize) -> RawText {
        let tail_start = self.head.len() + self.omitted_rows;
        let mut excerpt = Self::new(limit);
        for row in self.head.iter().skip(first) {
            excerpt.push_in_pieces(row);
        }
        if self.omitted_rows > 0 && first < tail_start {
            excerpt.skip(self.omitted_bytes);
        }
        for row in self.tail.iter().chain(later).skip(first.saturating_sub(tail_start)).filter(|row| row.bytes() > 0) {
            excerpt.push_in_pieces(row);
        }
        excerpt.text()
    }

    /// Adds a row that was made for a higher limit.
    fn push_in_pieces(&mut self, row: &Row) {
        let mut rest = &row.cells[..];
        while let Some((piece, after)) =
            rest.split_at_checked(self.max_columns()).filter(|(_, after)| !after.is_empty())
        {
            self.push(Row { cells: piece.to_vec(), ends_line: false });
            rest = after;
        }
        self.push(Row { cells: rest.to_vec(), ends_line: row.ends_line });
    }

    /// Notes a gap after the rows so far.
    fn skip(&mut self, bytes: u64) {
        for row in self.tail.drain(..) {
            self.bytes -= row.bytes().max(1);
            self.omitted_bytes += row.bytes() as u64;
        }
        self.omitted_bytes += bytes;
    }

    fn text(&self) -> RawText {
        let mut raw = RawText::default();
        raw.append(self.head.iter());
        if self.omitted_bytes > 0 {
            raw.append_gap(self.omitted_bytes);
        }
        raw.append(self.tail.iter());
        raw
    }
}
