//! The mouse in a terminal: reported to a program that has asked for it, and otherwise selecting and scrolling.

use alacritty_terminal::grid::{Dimensions, Scroll};
use alacritty_terminal::index::{Column, Line, Point as CellPoint, Side};
use alacritty_terminal::selection::{Selection, SelectionType};
use alacritty_terminal::term::TermMode;

use super::keys;
use crate::terminal::Term;
use crate::ui::canvas::frame::{PaintedArea, Point};
use crate::ui::input::{Chord, Key, SelectionUnit};

/// How many rows a notch of the wheel stands for.
const ROWS_PER_NOTCH: isize = 3;
/// What is added to a button's code for a move, and the codes that are not those of buttons.
const MOVE: u8 = 32;
const NO_BUTTON: u8 = 3;
const WHEEL_UP: u8 = 64;
const WHEEL_DOWN: u8 = 65;

/// A button, with xterm's code for it.
#[derive(Clone, Copy)]
pub enum Button {
    Left = 0,
    Middle = 1,
    Right = 2,
}

#[derive(Clone, Copy)]
enum Gesture {
    Reported(Button),
    Selecting,
    Scrollbar,
}

/// The state of the mouse over one terminal. Its methods return what the program is to be sent.
#[derive(Default)]
pub struct Mouse {
    pub painted: PaintedArea,
    gesture: Option<Gesture>,
    /// The cell of the last report, since moves within a cell are not reported.
    reported_at: [usize; 2],
    /// What the wheel has sent that is less than a step.
    wheel_rest: isize,
}

impl Mouse {
    /// Returns the column and the row of the nearest cell in view.
    fn cell_at(&self, point: Point, term: &Term) -> [usize; 2] {
        let column = self.painted.half_cells(point) / 2;
        let row = self.painted.y(point) / self.painted.row_height.max(1);
        [column.min(term.columns() - 1), row.min(term.screen_lines() - 1)]
    }

    pub fn place_of(&self, point: Point, term: &Term) -> CellPoint {
        let [column, row] = self.cell_at(point, term);
        CellPoint::new(Line::from(row) - term.grid().display_offset(), Column(column))
    }

    fn side_of(&self, point: Point, term: &Term) -> Side {
        let half_cells = self.painted.half_cells(point);
        if half_cells % 2 == 1 || half_cells / 2 >= term.columns() { Side::Right } else { Side::Left }
    }

    pub fn is_selecting(&self) -> bool {
        matches!(self.gesture, Some(Gesture::Selecting))
    }

    /// Reports a press, unless the program has not asked for the mouse.
    pub fn report_press(&mut self, button: Button, point: Point, term: &Term) -> Option<Vec<u8>> {
        if !term.mode().intersects(TermMode::MOUSE_MODE) {
            return None;
        }
        self.gesture = Some(Gesture::Reported(button));
        self.reported_at = self.cell_at(point, term);
        Some(report(button as u8, true, self.reported_at, *term.mode()))
    }

    pub fn start_selecting(&mut self, point: Point, unit: SelectionUnit, extends: bool, term: &mut Term) {
        self.gesture = Some(Gesture::Selecting);
        let place = self.place_of(point, term);
        let side = self.side_of(point, term);
        let kind = match unit {
            SelectionUnit::Cluster => SelectionType::Simple,
            SelectionUnit::Word => SelectionType::Semantic,
            SelectionUnit::Line => SelectionType::Lines,
        };
        // Where the program has the mouse, Shift is needed to select at all.
        let extends = extends && !term.mode().intersects(TermMode::MOUSE_MODE);
        match &mut term.selection {
            Some(selection) if extends => selection.update(place, side),
            selection => *selection = Some(Selection::new(kind, place, side)),
        }
    }

    pub fn start_scrolling(&mut self, point: Point, term: &mut Term) {
        self.gesture = Some(Gesture::Scrollbar);
        self.moved(point, false, term);
    }

    pub fn moved(&mut self, point: Point, autoscroll: bool, term: &mut Term) -> Vec<u8> {
        let (button, wanted_by) = match self.gesture {
            Some(Gesture::Selecting) => {
                if autoscroll {
                    scroll_by(term, self.painted.autoscroll_pixels(point) / self.row_height());
                }
                let place = self.place_of(point, term);
                let side = self.side_of(point, term);
                if let Some(selection) = &mut term.selection {
                    selection.update(place, side);
                }
                return Vec::new();
            }
            Some(Gesture::Scrollbar) => {
                let above = term.history_size() - term.grid().display_offset();
                scroll_by(term, self.painted.share_of(term.history_size(), point).cast_signed() - above.cast_signed());
                return Vec::new();
            }
            Some(Gesture::Reported(button)) => (button as u8, TermMode::MOUSE_DRAG | TermMode::MOUSE_MOTION),
            None => (NO_BUTTON, TermMode::MOUSE_MOTION),
        };
        let cell = self.cell_at(point, term);
        let has_moved = std::mem::replace(&mut self.reported_at, cell) != cell;
        if has_moved && term.mode().intersects(wanted_by) {
            report(button + MOVE, true, cell, *term.mode())
        } else {
            Vec::new()
        }
    }

    pub fn release(&mut self, term: &Term) -> Vec<u8> {
        match self.gesture.take() {
            Some(Gesture::Reported(button)) if term.mode().intersects(TermMode::MOUSE_MODE) => {
                report(button as u8, false, self.reported_at, *term.mode())
            }
            _ => Vec::new(),
        }
    }

    pub fn wheel(&mut self, point: Point, pixels: isize, term: &mut Term) -> Vec<u8> {
        let mode = *term.mode();
        let is_reported = mode.intersects(TermMode::MOUSE_MODE);
        let step = self.row_height() * if is_reported { ROWS_PER_NOTCH } else { 1 };
        let steps = (self.wheel_rest + pixels) / step;
        self.wheel_rest = (self.wheel_rest + pixels) % step;
        let each = if is_reported {
            report(if steps < 0 { WHEEL_UP } else { WHEEL_DOWN }, true, self.cell_at(point, term), mode)
        } else if mode.contains(TermMode::ALT_SCREEN | TermMode::ALTERNATE_SCROLL) {
            // A program that fills the screen, such as a pager, scrolls by itself on the arrows.
            let key = if steps < 0 { Key::Up } else { Key::Down };
            keys::encode(Chord::plain(key), mode).into_bytes()
        } else {
            scroll_by(term, steps);
            Vec::new()
        };
        each.repeat(steps.unsigned_abs())
    }

    fn row_height(&self) -> isize {
        self.painted.row_height.max(1).cast_signed()
    }
}

/// Scrolls the view towards the end, or if negative into the scrollback.
fn scroll_by(term: &mut Term, rows: isize) {
    term.scroll_display(Scroll::Delta(i32::try_from(-rows).unwrap_or_default()));
}

fn report(code: u8, is_down: bool, [column, row]: [usize; 2], mode: TermMode) -> Vec<u8> {
    if mode.contains(TermMode::SGR_MOUSE) {
        return format!("\x1b[<{code};{};{}{}", column + 1, row + 1, if is_down { 'M' } else { 'm' }).into_bytes();
    }
    // The older forms add 32 to each number, and do not say which button has come up.
    let numbers = [usize::from(if is_down { code } else { NO_BUTTON }), column + 1, row + 1].map(|number| number + 32);
    let encoded: Option<Vec<u8>> = if mode.contains(TermMode::UTF8_MOUSE) {
        let text: Option<String> = numbers.iter().map(|number| char::from_u32(*number as u32)).collect();
        text.map(String::into_bytes)
    } else {
        numbers.iter().map(|number| u8::try_from(*number).ok()).collect()
    };
    encoded.map(|numbers| [b"\x1b[M", &numbers[..]].concat()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_have_the_form_that_the_program_has_chosen() {
        assert_eq!(report(2, false, [4, 0], TermMode::SGR_MOUSE), b"\x1b[<2;5;1m");
        assert_eq!(report(2, false, [4, 0], TermMode::NONE), b"\x1b[M#%!");
        assert_eq!(report(0, true, [223, 0], TermMode::NONE), b"");
        assert_eq!(report(0, true, [223, 0], TermMode::UTF8_MOUSE), "\x1b[M \u{100}!".as_bytes());
    }
}
