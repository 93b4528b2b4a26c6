//! Writes cells from left to right in one row. Whatever does not fit is left out.

use std::ops::Range;

use super::grid::{CLUSTER, COVERED, Cell, Face, RUN, Row, Run};
use super::theme::Theme;
use crate::text::style::Style;
use crate::text::width::{is_plain, letters};

/// A program can pile any number of marks on one cell, and no script needs more than these.
const MAX_MARKS: usize = 16;

/// A position in a row, and the style in which the next cells are written there.
pub struct RowWriter<'a> {
    row: &'a mut Row,
    theme: &'a Theme,
    start: usize,
    column: usize,
    end: usize,
    /// The cell that is written, but for its symbol.
    appearance: Cell,
    keeps_bg: bool,
}

impl<'a> RowWriter<'a> {
    /// Returns a writer for at most `cells` cells, from `column` on.
    pub fn new(row: &'a mut Row, theme: &'a Theme, column: usize, cells: usize) -> Self {
        let end = row.cells.len().min(column + cells);
        let column = column.min(end);
        let appearance = Cell::blank(row.cursor);
        Self { row, theme, start: column, column, end, appearance, keeps_bg: true }
    }

    /// Blanks any wide cluster that was half overwritten, and returns the number of cells written.
    pub fn finish(self) -> usize {
        let cells = &mut self.row.cells;
        let written = self.column - self.start;
        let before = self.start.checked_sub(1).filter(|before| cells[*before].wide);
        let after = Some(self.column).filter(|after| cells.get(*after).is_some_and(|cell| cell.symbol == COVERED));
        for half in [before, after].into_iter().flatten().filter(|_| written > 0) {
            cells[half] = Cell::blank(cells[half].bg);
        }
        written
    }

    pub fn room(&self) -> usize {
        self.end - self.column
    }

    pub fn styled(&mut self, style: Style) -> &mut Self {
        let Style { fg, bg, bold, italic, underline, strike } = style;
        let blank = Cell::blank(self.theme.colour(bg.unwrap_or(fg)));
        self.appearance = Cell { fg: self.theme.colour(fg), face: Face { bold, italic }, underline, strike, ..blank };
        self.keeps_bg = bg.is_none();
        self
    }

    /// Writes symbols of one cell each.
    #[inline(always)]
    pub fn narrow(&mut self, symbols: impl IntoIterator<Item = char>) {
        let appearance = self.appearance;
        let keeps_bg = self.keeps_bg;
        let mut written = 0;
        for (cell, symbol) in self.row.cells[self.column..self.end].iter_mut().zip(symbols) {
            let below = std::mem::replace(cell, appearance).bg;
            cell.symbol = symbol;
            cell.bg = if keeps_bg { below } else { appearance.bg };
            written += 1;
        }
        self.column += written;
    }

    pub fn text(&mut self, text: &str) {
        if is_plain(text) {
            return self.narrow(text.bytes().map(char::from));
        }
        for letter in letters(text) {
            let symbol = letter.symbol.unwrap_or(CLUSTER);
            match (self.room(), letter.is_wide) {
                (0, _) => return,
                (1, true) => {
                    let last = &mut self.row.cells[self.column];
                    *last = Cell::blank(last.bg);
                    self.column = self.end;
                    return;
                }
                _ if symbol == CLUSTER => {
                    self.row.clusters.resize(self.row.cells.len(), 0..0);
                    self.row.clusters[self.column] = self.store_letters([letter.cluster]);
                }
                _ => {}
            }
            if letter.is_wide {
                self.narrow([symbol, COVERED]);
                self.row.cells[self.column - 2].wide = true;
            } else {
                self.narrow([symbol]);
            }
        }
    }

    /// Writes a cell whose colours and width a terminal has decided, with the marks that are set on its symbol.
    pub fn exact(&mut self, cell: Cell, marks: &[char]) {
        let cells = 1 + usize::from(cell.wide);
        self.appearance = Cell { wide: false, ..cell };
        self.keeps_bg = false;
        if self.room() < cells {
            return self.narrow([' ']);
        } else if matches!(cell.symbol, ' '..='~') && marks.is_empty() && !cell.wide {
            return self.narrow([cell.symbol]);
        }
        let mut bytes = [0; 4];
        let marked = (!marks.is_empty())
            .then(|| String::from_iter([&cell.symbol].into_iter().chain(marks.iter().take(MAX_MARKS))));
        // Marks that are no part of the cluster, such as those that steer the direction of text, are left out.
        let letter = letters(marked.as_deref().unwrap_or(cell.symbol.encode_utf8(&mut bytes))).next();
        let symbol = letter.map_or(' ', |letter| {
            letter.symbol.unwrap_or_else(|| {
                self.row.clusters.resize(self.row.cells.len(), 0..0);
                self.row.clusters[self.column] = self.store_letters([letter.cluster]);
                CLUSTER
            })
        });
        self.narrow([symbol, COVERED].into_iter().take(cells));
        self.row.cells[self.column - cells].wide = cell.wide;
    }

    /// Writes a right-to-left word as one run. There has to be [`room`](Self::room) for it.
    pub fn run<'t>(&mut self, word: impl IntoIterator<Item = &'t str>, cells: usize) {
        let run = Run { columns: self.column..self.column + cells, bytes: self.store_letters(word) };
        self.row.runs.push(run);
        self.narrow(std::iter::repeat_n(RUN, cells));
    }

    fn store_letters<'t>(&mut self, texts: impl IntoIterator<Item = &'t str>) -> Range<usize> {
        let start = self.row.letters.len();
        if start == 0 {
            self.row.letters.reserve(size_of::<char>() * self.room());
        }
        self.row.letters.extend(texts);
        start..self.row.letters.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::style::Role;
    use crate::text::width::clusters;
    use crate::ui::canvas::grid::{Pane, Rect};

    #[test]
    fn whole_text_gives_the_cells_of_text_by_the_cluster_and_no_half_stays() {
        let characters = Vec::from_iter("ab яλ─日한⌚\u{301}👍".chars());
        let mut random = fastrand::Rng::with_seed(1);
        let theme = Theme::default();
        let style = Style::ACCENT.on(Role::Found);
        for _ in 0..2000 {
            let mut text = || String::from_iter((0..8).map(|_| characters[random.usize(..characters.len())]));
            let below = text();
            let text = text();
            let column = random.usize(..14);
            let cells = random.usize(..14);
            let over_below = |write: &dyn Fn(&mut RowWriter)| {
                let area = Rect { x: 0, y: 0, width: 12, height: 1 };
                let mut row = Pane::new(area, 0, theme.colour(Role::Surface)).rows.remove(0);
                RowWriter::new(&mut row, &theme, 0, 12).styled(Style::MUTED).text(&below);
                let mut writer = RowWriter::new(&mut row, &theme, column, cells);
                write(writer.styled(style));
                (writer.finish(), row)
            };
            let whole = over_below(&|writer| writer.text(&text));
            let single = over_below(&|writer| clusters(&text).for_each(|(_, cluster)| writer.text(cluster)));
            assert_eq!(whole, single, "{text} over {below}");
            let cells = whole.1.cells;
            let is_halved = |(column, cell): (usize, &Cell)| {
                cell.wide != cells.get(column + 1).is_some_and(|next| next.symbol == COVERED)
            };
            assert!(!cells.iter().enumerate().any(is_halved), "{text} over {below}");
        }
    }
}
