//! What a search found, and going to it, through pages and folds if need be.

use std::ops::Range;

use super::EntryList;
use super::scroll::Place;
use crate::protocol::{self, Anchor, Body, PageRequest, Part, ToolCard};
use crate::ui::widgets::navigation::neighbour;

/// The query of a search in one view, and its matches.
#[derive(Default)]
pub struct Search {
    query: String,
    /// The matches, in order.
    pub matches: Vec<Range<Anchor>>,
    pub current: usize,
    /// The matches are still those of an earlier query.
    stale: bool,
    /// The view has yet to go to the current match.
    unvisited: bool,
}

impl EntryList {
    pub fn query(&self) -> &str {
        &self.search.query
    }

    /// Starts a search, whose matches [`show_matches`](Self::show_matches) is to bring.
    pub fn set_query(&mut self, query: &str) {
        query.clone_into(&mut self.search.query);
        self.search.unvisited = true;
        self.search.stale = true;
    }

    /// Searches the entries that are loaded.
    pub fn find_in_loaded(&mut self, query: &str) {
        self.set_query(query);
        self.show_matches(protocol::find(self.transcript.slots().iter().rev().map(|slot| &slot.entry), query));
    }

    /// Goes to a place and marks it as a match, or takes that mark away. An open search keeps its own.
    pub fn jump_to(&mut self, place: Option<Range<Anchor>>) {
        if place.is_some() || self.search.query.is_empty() {
            self.selected = place.as_ref().map(|place| place.start.entry).or(self.selected);
            self.search = Search { matches: place.into_iter().collect(), unvisited: true, ..Search::default() };
        }
    }

    /// Takes the query's matches. The current match stays if it can, or else is the first from the top of the view.
    pub fn show_matches(&mut self, matches: Vec<Range<Anchor>>) {
        let top = self.top();
        let from = self.search.matches.get(self.search.current).map(|current| current.start).or(self.anchor_at(top));
        self.search.current =
            matches.partition_point(|found| Some(found.start) < from).min(matches.len().saturating_sub(1));
        self.search.matches = matches;
        self.search.stale = false;
    }

    pub fn step_search(&mut self, forwards: bool) {
        self.search.current = neighbour(self.search.current, self.search.matches.len(), forwards);
        self.search.unvisited = true;
    }

    /// Returns the number of the current match, from 1, and how many there are.
    pub fn search_position(&self) -> (usize, usize) {
        (self.search.matches.len().min(self.search.current + 1), self.search.matches.len())
    }

    /// Goes to the current match, or asks for the page or the detail that holds it and goes there in a later frame.
    pub(super) fn visit_match(&mut self) {
        let is_fresh = self.search.unvisited && !self.search.stale;
        let Some(goal) = self.search.matches.get(self.search.current).map(|found| found.start).filter(|_| is_fresh)
        else {
            return;
        };
        let Some(index) = self.transcript.index_of(goal.entry) else {
            self.wanted_page = Some(PageRequest::From(goal.entry));
            return;
        };
        self.layouts.runs.open_around(goal.entry);
        if self.layouts.get(&self.transcript.slots()[index]).row_showing(goal.part, goal.byte).is_none() {
            let folds = self.layouts.folds.entry(goal.entry).or_default();
            if goal.part == Part::Reasoning { folds.reasoning_open = true } else { folds.body_open = Some(true) }
        }
        let is_missing = matches!(self.transcript.slots()[index].entry.body, Body::Tool(ToolCard { detail: None, .. }));
        self.search.unvisited = is_missing && goal.part >= Part::Output;

        let layout = self.layouts.get(&self.transcript.slots()[index]);
        let row = layout.row_showing(goal.part, goal.byte).unwrap_or_else(|| layout.row_of(goal.part, goal.byte));
        let place = Place { slot: index, row, pixels: 0 };
        let top = self.top();
        let height = self.painted.area.height;
        if place < top || place > self.moved(top, self.rows_in_pixels(height.saturating_sub(1))) {
            let centred = self.moved(place, -self.rows_in_pixels(height / 2));
            self.scroll_to(centred);
        }
    }
}
