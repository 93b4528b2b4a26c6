//! Scrolls the rows of a dialog.

use std::ops::Range;

use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope};

/// The scroll position of a dialog's rows.
#[derive(Default)]
pub struct Pager {
    /// How far the rows are scrolled, in pixels, so that the small steps of a touchpad add up.
    position: usize,
    /// The height of the body in rows, as last painted.
    page: usize,
    row_height: usize,
}

impl Pager {
    /// Scrolls by a key or the wheel. Returns `false` for other input.
    pub fn input(&mut self, input: &Input) -> bool {
        let row = self.row_height.cast_signed();
        let pixels = match (input, bindings::action(input, &[Scope::List, Scope::Anywhere])) {
            (Input::Wheel { pixels, .. }, _) => *pixels,
            (_, Some(Action::Previous)) => -row,
            (_, Some(Action::Next)) => row,
            (_, Some(Action::PageUp)) => -self.page_pixels(),
            (_, Some(Action::PageDown)) => self.page_pixels(),
            (_, Some(Action::First)) => isize::MIN,
            (_, Some(Action::Last)) => isize::MAX,
            _ => return false,
        };
        self.position = self.position.saturating_add_signed(pixels);
        true
    }

    pub fn first_row(&self) -> usize {
        self.position / self.row_height.max(1)
    }

    pub fn go_to(&mut self, row: usize) {
        self.position = row * self.row_height;
    }

    /// Goes to the next or previous of `marks`, which are rows in order.
    pub fn step(&mut self, mut marks: impl DoubleEndedIterator<Item = usize>, forwards: bool) {
        let top = self.first_row();
        if let Some(row) = if forwards { marks.find(|row| *row > top) } else { marks.rfind(|row| *row < top) } {
            self.go_to(row);
        }
    }

    /// Scrolls as little as it takes to show some rows, or the first of them if they do not fit.
    pub fn reveal(&mut self, rows: Range<usize>) {
        self.go_to(self.first_row().max(rows.end.saturating_sub(self.page)).min(rows.start));
    }

    fn page_pixels(&self) -> isize {
        (self.page.saturating_sub(1).max(1) * self.row_height).cast_signed()
    }

    /// Returns the rows to show, of `total`, in a body this tall, and paints the scrollbar in `border`.
    pub fn rows(&mut self, frame: &mut Frame, border: Rect, height: usize, total: usize) -> Range<usize> {
        self.page = height;
        self.row_height = frame.viewport.row_height.max(1);
        self.position = self.position.min(total.saturating_sub(height) * self.row_height);
        let first = self.first_row();
        frame.scrollbar(border, first as f32 / total as f32, height as f32 / total as f32);
        first..total.min(first + height)
    }
}
