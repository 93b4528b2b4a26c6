//! Turns a terminal's cells into the window's.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Line, Point};
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::{Cell as TermCell, Flags};
use alacritty_terminal::term::search::Match;
use alacritty_terminal::vte::ansi::{Color, CursorShape};

use super::search::Search;
use super::{palette, screen_text};
use crate::terminal::Emulator;
use crate::terminal::text::selected_cells;
use crate::text::masking::DOT;
use crate::text::style::{Role, Style};
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::{Cell, Face, Rect, Rgb};
use crate::ui::input::Preedit;

/// How far dim text moves towards its background, in percent.
const DIMMING: u16 = 40;
/// Text with less contrast than the first is given the second.
const MIN_CONTRAST: f64 = 3.0;
const MENDED_CONTRAST: f64 = 4.5;

/// Paints the rows in view in `area`, with the selection, the matches of a search and any masks.
pub fn rows(frame: &mut Frame, area: Rect, emulator: &Emulator, search: Option<&mut Search>) {
    let term = &emulator.term;
    let top = Line(0) - term.grid().display_offset();
    let bottom = top + (term.screen_lines() - 1);
    let secrets =
        frame.masker.as_ref().map(|masker| screen_text::secrets(term, top, bottom, masker)).unwrap_or_default();
    let matches = search.map(|search| search.matches(top, bottom, term)).unwrap_or_default();
    let selection = selected_cells(term);
    let [text, surface, accent, found] =
        [Role::Text, Role::Surface, Role::Accent, Role::Found].map(|role| frame.theme.colour(role));
    let mut colours = Colours { emulator, last: None };
    for row in 0..area.height.min(term.screen_lines()) {
        let line = top + row;
        frame.with_row_writer(area.row(row), |writer| {
            for (column, source) in term.grid()[line][..].iter().enumerate() {
                // The writer has filled the right half of a wide character already.
                if column < area.width - writer.room() {
                    continue;
                }
                let place = Point::new(line, column.into());
                let mut cell = appearance(source, colours.of(source));
                if selection.is_some_and(|selection| selection.contains(place)) {
                    cell = Cell { fg: surface, bg: accent, ..cell };
                } else if covers(&matches, place) {
                    cell = Cell { fg: text, bg: found, underline: true, ..cell };
                }
                if covers(&secrets, place) {
                    for symbol in DOT.chars().cycle().take(1 + usize::from(cell.wide)) {
                        writer.exact(Cell { symbol, wide: false, ..cell }, &[]);
                    }
                } else {
                    writer.exact(cell, source.zerowidth().filter(|_| cell.symbol != ' ').unwrap_or_default());
                }
            }
        });
    }
}

/// Returns whether one of some ordered runs of cells holds a place.
fn covers(runs: &[Match], place: Point) -> bool {
    runs.get(runs.partition_point(|run| *run.end() < place)).is_some_and(|run| run.contains(&place))
}

/// Turns cells' colours into bytes. Most cells have those of the cell before, so the last answer is kept.
struct Colours<'a> {
    emulator: &'a Emulator,
    last: Option<([Color; 2], [[u8; 3]; 2])>,
}

impl Colours<'_> {
    /// Returns the colours of a cell's text and background. A program that names both cannot know how the theme has
    /// them, so text that would be unreadable is moved apart from its background.
    fn of(&mut self, source: &TermCell) -> [[u8; 3]; 2] {
        let chosen = [source.fg, source.bg];
        if is_shape(source.c) {
            return chosen.map(|colour| self.emulator.colour(colour));
        }
        if let Some((_, bytes)) = self.last.filter(|(last, _)| *last == chosen) {
            return bytes;
        }
        let [mut fg, bg] = chosen.map(|colour| self.emulator.colour(colour));
        let is_themed = |colour: &Color| matches!(colour, Color::Named(_) | Color::Indexed(..16));
        if chosen.iter().all(is_themed) && source.fg != source.bg && Rgb(fg).contrast(Rgb(bg)) < MIN_CONTRAST {
            fg = Rgb(fg).legible_on(Rgb(bg), MENDED_CONTRAST).0;
        }
        self.last = Some((chosen, [fg, bg]));
        [fg, bg]
    }
}

/// Returns whether a character is a block or a Powerline separator, whose colour has to match the cell beside it.
fn is_shape(symbol: char) -> bool {
    matches!(symbol, '\u{2580}'..='\u{259f}' | '\u{e0b0}'..='\u{e0bf}' | '\u{1fb00}'..='\u{1fb3b}')
}

fn appearance(source: &TermCell, [mut fg, mut bg]: [[u8; 3]; 2]) -> Cell {
    let flags = source.flags;
    if flags.contains(Flags::DIM) {
        fg = palette::mix(fg, bg, DIMMING);
    }
    if flags.contains(Flags::INVERSE) {
        std::mem::swap(&mut fg, &mut bg);
    }
    Cell {
        symbol: if flags.contains(Flags::HIDDEN) || source.c == '\t' { ' ' } else { source.c },
        fg: Rgb(fg),
        bg: Rgb(bg),
        face: Face { bold: flags.contains(Flags::BOLD), italic: flags.contains(Flags::ITALIC) },
        wide: flags.contains(Flags::WIDE_CHAR),
        underline: flags.intersects(Flags::ALL_UNDERLINES),
        strike: flags.contains(Flags::STRIKEOUT),
        cursor: false,
    }
}

/// Paints the cursor, or in its place what an input method is composing.
pub fn cursor(frame: &mut Frame, area: Rect, emulator: &Emulator, has_keyboard: bool, preedit: &Preedit) {
    let term = &emulator.term;
    let mut place = term.grid().cursor.point;
    if term.grid()[place].flags.contains(Flags::WIDE_CHAR_SPACER) {
        place.column.0 = place.column.saturating_sub(1);
    }
    let x = area.x + place.column.0;
    let y = area.y + usize::try_from(place.line.0).unwrap_or_default() + term.grid().display_offset();
    if x >= area.right() || y >= area.bottom() {
        return;
    }
    if has_keyboard {
        frame.caret = Some(Rect { x, y, width: 1, height: 1 });
    }
    if has_keyboard && !preedit.is_empty() {
        let style = Style { underline: true, ..Style::TEXT.on(Role::Surface) };
        frame.write(Rect { x, y, width: area.right() - x, height: 1 }, &preedit.text, style);
        return frame.cursor((x + preedit.cells_before_caret()).min(area.right() - 1), y);
    }
    let [surface, accent] = [Role::Surface, Role::Accent].map(|role| frame.theme.colour(role));
    let shape = match term.cursor_style().shape {
        _ if !term.mode().contains(TermMode::SHOW_CURSOR) => return,
        CursorShape::Beam if has_keyboard => return frame.cursor(x, y),
        shape if has_keyboard => shape,
        _ => CursorShape::Underline,
    };
    if let Some((row, column)) = frame.panes[frame.current].row_at(x, y) {
        let cells = 1 + usize::from(row.cells[column].wide);
        for cell in row.cells.iter_mut().skip(column).take(cells) {
            *cell = match shape {
                CursorShape::Block => Cell { fg: surface, bg: accent, ..*cell },
                _ => Cell { underline: true, ..*cell },
            };
        }
    }
}
