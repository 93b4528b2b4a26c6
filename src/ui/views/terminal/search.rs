//! Finds text in a terminal and its scrollback. The current match is the selection, and so moves with its text.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Direction, Line, Point, Side};
use alacritty_terminal::selection::{Selection, SelectionType};
use alacritty_terminal::term::search::{Match, RegexIter, RegexSearch};

use crate::terminal::Term;
use crate::terminal::text::selected_cells;

/// A search for some text, in any case.
pub struct Search {
    pattern: RegexSearch,
    /// The current match, from 1, and how many there were when it was chosen.
    pub position: (usize, usize),
}

impl Search {
    /// Starts a search at the newest match. Returns `None` for a query that is empty, or too long to look for.
    pub fn start(query: &str, term: &mut Term) -> Option<Self> {
        let pattern = RegexSearch::new(&format!("(?i){}", regex::escape(query))).ok().filter(|_| !query.is_empty())?;
        let mut search = Self { pattern, position: (0, 0) };
        term.selection = None;
        search.step(false, term);
        Some(search)
    }

    /// Returns the matches in the lines that reach into these rows.
    pub fn matches(&mut self, first: Line, last: Line, term: &Term) -> Vec<Match> {
        let start = term.line_search_left(Point::new(first, Column(0)));
        let end = term.line_search_right(Point::new(last, Column(0)));
        RegexIter::new(start, end, Direction::Right, term, &mut self.pattern).collect()
    }

    /// Selects the match after or before the selection, going round at the ends.
    pub fn step(&mut self, forwards: bool, term: &mut Term) {
        let all = self.matches(term.topmost_line(), term.bottommost_line(), term);
        if all.is_empty() {
            self.position = (0, 0);
            return;
        }
        let current = selected_cells(term).map(|range| range.start);
        let index = match current {
            Some(start) if forwards => all.partition_point(|found| *found.start() <= start) % all.len(),
            Some(start) => (all.partition_point(|found| *found.start() < start) + all.len() - 1) % all.len(),
            None => all.len() - 1,
        };
        let mut selection = Selection::new(SelectionType::Simple, *all[index].start(), Side::Left);
        selection.update(*all[index].end(), Side::Right);
        term.selection = Some(selection);
        term.scroll_to_point(*all[index].start());
        self.position = (index + 1, all.len());
    }
}
