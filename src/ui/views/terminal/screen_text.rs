//! Rows of a terminal as text in which links and secrets can be found, with the way back to their cells.

use std::ops::Range;

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::search::Match;

use crate::terminal::Term;
use crate::terminal::text::visit;
use crate::text::masking::Masker;
use crate::text::{links, places};
use crate::ui::views::{FilePlace, Link};

/// How many rows before and after those in question are read too. A private key's first line is this far from its last.
const CONTEXT_ROWS: i32 = 60;

struct ScreenText {
    text: String,
    /// The cell of each character, by its first byte.
    cells: Vec<(usize, Point)>,
}

impl ScreenText {
    /// Reads some rows and those around them. Wrapped lines are joined.
    fn around(term: &Term, first: Line, last: Line) -> Self {
        let first = (first - CONTEXT_ROWS).max(term.topmost_line());
        let last = (last + CONTEXT_ROWS).min(term.bottommost_line());
        let mut text = String::new();
        let mut cells = Vec::new();
        visit(term, Point::new(first, Column(0)), Point::new(last, term.last_column()), |character, place| {
            cells.push((text.len(), place));
            text.push(character);
        });
        Self { text, cells }
    }

    fn cells_of(&self, bytes: Range<usize>) -> Option<Match> {
        let [start, end] = [bytes.start, bytes.end].map(|byte| self.cells.partition_point(|(start, _)| *start < byte));
        let cells = &self.cells[start..end];
        Some(cells.first()?.1..=cells.last()?.1)
    }
}

/// Returns the cells of the secrets in and around some rows, in order.
pub fn secrets(term: &Term, first: Line, last: Line, masker: &Masker) -> Vec<Match> {
    let screen = ScreenText::around(term, first, last);
    masker.ranges(&screen.text).into_iter().filter_map(|bytes| screen.cells_of(bytes)).collect()
}

/// Returns the link that a program has put on a cell, or else the address or the path that is written there.
pub fn link_at(term: &Term, place: Point) -> Option<Link> {
    if let Some(link) = term.grid()[place].hyperlink().filter(|link| !link.uri().starts_with("file:")) {
        return Some(Link::Web(link.uri().to_owned()));
    }
    let ScreenText { text, cells } = ScreenText::around(term, place.line, place.line);
    // The right half of a wide character has no entry of its own.
    let is_there =
        |cell: &Point| cell.line == place.line && (cell.column == place.column || cell.column + 1 == place.column);
    let (byte, _) = *cells.iter().rfind(|(_, cell)| is_there(cell))?;
    match links::bare_addresses(&text).into_iter().find(|address| address.contains(&byte)) {
        Some(address) => Some(Link::Web(text[address].to_owned())),
        None => places::place_at(&text, byte).map(|written| Link::File(FilePlace::parse(&written))),
    }
}
