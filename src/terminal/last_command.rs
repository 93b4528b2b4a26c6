//! Finds the last command on a shell's screen, without any help from the shell.
//!
//! The first cell of each command line is marked. The mark then scrolls and reflows with its text.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::vte::ansi::{Color, NamedColor};

use super::Term;
use super::text::rows;

/// The underline colour that serves as the mark. No escape sequence can choose it.
const MARK: Option<Color> = Some(Color::Named(NamedColor::Cursor));

/// Marks the start of a command line of `count` lines, in the last of which the cursor stands, and returns its text.
pub fn mark(term: &mut Term, count: usize) -> String {
    let cursor = term.grid().cursor.point;
    let mut start = term.line_search_left(cursor);
    for _ in 1..count {
        start = term.line_search_left(Point::new((start.line - 1i32).max(term.topmost_line()), Column(0)));
    }
    term.grid_mut()[start].set_underline_color(MARK);
    rows(term, start.line, cursor.line)
}

/// Returns the text from the last mark on, or from the oldest row if the mark has left the scrollback.
pub fn text(term: &Term, has_ended: bool) -> String {
    let cursor = term.grid().cursor.point;
    let last = if has_ended { term.line_search_left(cursor).line - 1i32 } else { term.bottommost_line() };
    let is_marked = |line: &Line| term.grid()[*line][Column(0)].underline_color() == MARK;
    let first = (term.topmost_line().0..=last.0).map(Line).rfind(is_marked).unwrap_or(term.topmost_line());
    rows(term, first, last)
}
