//! The soft-wrapped rows of a text under edit, repaired around each change.

use std::ops::Range;

use crate::text::wrap::{Breaks, row_length};

/// Where a text's rows start when it is wrapped at one width.
#[derive(Debug, PartialEq)]
pub struct Rows {
    cells: usize,
    /// The byte offset of each row. There is always one, and a text that ends in a newline has an empty last row.
    starts: Vec<usize>,
}

impl Rows {
    pub fn new(text: &str, cells: usize) -> Self {
        let mut rows = Self { cells, starts: vec![0] };
        rows.extend(text, &[]);
        rows
    }

    pub fn cells(&self) -> usize {
        self.cells
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    pub fn row_of(&self, byte: usize) -> usize {
        self.starts.partition_point(|start| *start <= byte) - 1
    }

    /// Returns a row's bytes, with the newline that ends it.
    pub fn bytes(&self, row: usize, text: &str) -> Range<usize> {
        self.starts[row]..self.starts.get(row + 1).copied().unwrap_or(text.len())
    }

    /// Updates the rows after `removed` was replaced by `inserted` bytes, which gave `text`.
    pub fn repair(&mut self, text: &str, removed: Range<usize>, inserted: usize) {
        // A row's end depends on the word after it, which can fill the next row and start a third.
        let first = self.row_of(removed.start).saturating_sub(2);
        let later = self.starts.split_off(first + 1);
        let moved: Vec<_> = later
            .into_iter()
            .filter(|start| *start > removed.end)
            .map(|start| start + inserted - removed.len())
            .collect();
        self.extend(text, &moved);
    }

    /// Wraps on from the last row until the text ends or a row starts where a `known` one does.
    fn extend(&mut self, text: &str, known: &[usize]) {
        let mut start = self.starts[self.starts.len() - 1];
        while start < text.len() {
            start += row_length(&text[start..], self.cells, Breaks::Words);
            if let Ok(index) = known.binary_search(&start)
                && start < text.len()
            {
                return self.starts.extend(&known[index..]);
            }
            if start < text.len() || text.ends_with('\n') {
                self.starts.push(start);
            }
        }
    }
}
