//! The selection and the matches of a search in a source file, as bytes of its text.

use std::ops::Range;

use crate::protocol::search_pattern;
use crate::text::style::Style;
use crate::ui::canvas::style_runs::{StyleRun, match_style, selected_style};
use crate::ui::widgets::navigation::neighbour;

/// What is marked in one file.
#[derive(Default)]
pub struct Marks {
    selected: Range<usize>,
    /// What the selection began with, which stays selected whichever way it grows.
    origin: Option<Range<usize>>,
    query: String,
    matches: Vec<Range<usize>>,
    current: usize,
}

impl Marks {
    pub fn selected(&self) -> Option<Range<usize>> {
        Some(self.selected.clone()).filter(|bytes| !bytes.is_empty())
    }

    /// Lets the selection reach from its origin to `bytes`, which are the origin if there is none.
    pub fn extend_selection(&mut self, bytes: Range<usize>) {
        let origin = self.origin.get_or_insert(bytes.clone());
        self.selected = origin.start.min(bytes.start)..origin.end.max(bytes.end);
    }

    /// Clears the selection, and returns whether there was one.
    pub fn clear_selection(&mut self) -> bool {
        self.origin = None;
        !std::mem::take(&mut self.selected).is_empty()
    }

    /// Looks for `query`. The current match is the first that starts at or after the byte `from`.
    pub fn find(&mut self, query: &str, text: &str, from: usize) {
        let found = |pattern: regex::Regex| pattern.find_iter(text).map(|found| found.range()).collect();
        self.matches = search_pattern(query).map_or_else(Vec::new, found);
        self.current = self.matches.partition_point(|found| found.start < from) % self.matches.len().max(1);
        self.query = query.to_owned();
    }

    /// Follows a change of the text, in which the selected bytes no longer mean what they did.
    pub fn follow(&mut self, text: &str) {
        self.clear_selection();
        self.find(&self.query.clone(), text, self.current_match().unwrap_or(0));
    }

    pub fn step(&mut self, forwards: bool) {
        self.current = neighbour(self.current, self.matches.len(), forwards);
    }

    /// Returns the byte at which the current match starts.
    pub fn current_match(&self) -> Option<usize> {
        self.matches.get(self.current).map(|found| found.start)
    }

    /// Returns the number of the current match, from 1, and how many there are.
    pub fn search_position(&self) -> (usize, usize) {
        (self.matches.len().min(self.current + 1), self.matches.len())
    }

    /// Returns the style of a run that is selected or found, or `None` if it is neither.
    pub fn style(&self, style_run: &mut StyleRun, style: Style) -> Option<Style> {
        if style_run.is_in(&self.selected) {
            return Some(selected_style(style));
        }
        let found = style_run.holder(&self.matches, |bytes| bytes)?;
        Some(match_style(style, Some(found.start) == self.current_match()))
    }
}
