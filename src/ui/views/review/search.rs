//! What a search finds in the rows of a review.

use regex::Regex;

use crate::protocol::search_pattern;
use crate::ui::changes::ChangeRows;

/// A search's pattern, and the rows that match it.
#[derive(Default)]
pub struct Search {
    pub pattern: Option<Regex>,
    rows: Vec<usize>,
}

impl Search {
    pub fn new(query: &str, rows: &ChangeRows) -> Self {
        let mut search = Self { pattern: search_pattern(query), rows: Vec::new() };
        search.follow(rows);
        search
    }

    /// Finds the rows again after a new layout.
    pub fn follow(&mut self, rows: &ChangeRows) {
        self.rows = self.pattern.as_ref().map_or_else(Vec::new, |pattern| rows.rows_matching(pattern));
    }

    /// Returns the first match from a row on, going round at the end.
    pub fn first_from(&self, start: usize) -> Option<usize> {
        self.rows.iter().find(|row| **row >= start).or(self.rows.first()).copied()
    }

    /// Returns the last match before a row, going round at the start.
    pub fn last_before(&self, end: usize) -> Option<usize> {
        self.rows.iter().rfind(|row| **row < end).or(self.rows.last()).copied()
    }

    /// Returns the number of the match at or before a row, from 1, and how many there are.
    pub fn position(&self, current: usize) -> (usize, usize) {
        let passed = self.rows.partition_point(|row| *row <= current);
        (passed.max(1).min(self.rows.len()), self.rows.len())
    }
}
