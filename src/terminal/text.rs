//! A terminal's cells as text.
//!
//! The emulator's own functions for this lose a row, or panic, where a program has cut a wide character in half.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::selection::SelectionRange;
use alacritty_terminal::term::cell::{Flags, LineLength};

use super::Term;

const TAB_COLUMNS: usize = 8;

/// Calls `visit` with each character from one cell to another, and with its place. Wrapped lines are joined, and the end
/// of any other line is a line feed after its last cell.
pub fn visit(term: &Term, start: Point, end: Point, mut visit: impl FnMut(char, Point)) {
    for line in (start.line.0..=end.line.0).map(Line) {
        let row = &term.grid()[line];
        let mut tab_end = 0;
        for (column, cell) in row[..row.line_length()].iter().enumerate() {
            let place = Point::new(line, Column(column));
            let is_filler = cell.flags.intersects(Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER)
                || (cell.c == ' ' && column < tab_end);
            if cell.c == '\t' {
                tab_end = (column + 1).next_multiple_of(TAB_COLUMNS);
            }
            let last_half = Point::new(line, Column(column + usize::from(cell.flags.contains(Flags::WIDE_CHAR))));
            if !is_filler && start <= last_half && place <= end {
                for character in [cell.c].iter().chain(cell.zerowidth().unwrap_or_default()) {
                    visit(*character, place);
                }
            }
        }
        if line < end.line && !row[term.last_column()].flags.contains(Flags::WRAPLINE) {
            visit('\n', Point::new(line, Column(term.columns())));
        }
    }
}

pub fn between(term: &Term, start: Point, end: Point) -> String {
    let mut text = String::new();
    visit(term, start, end, |character, _| text.push(character));
    text
}

pub fn selected_cells(term: &Term) -> Option<SelectionRange> {
    term.selection.as_ref()?.to_range(term)
}

/// Returns some whole rows, without empty ones at either end.
pub fn rows(term: &Term, first: Line, last: Line) -> String {
    let text = between(term, Point::new(first, Column(0)), Point::new(last, term.last_column()));
    text.trim_end().trim_start_matches('\n').to_owned()
}
