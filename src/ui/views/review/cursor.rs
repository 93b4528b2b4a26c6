//! The current row of a review, its selection and its scrolling, which outlast a new layout.

use std::ops::Range;

use crate::protocol::EditPart;
use crate::text::diff::Content;
use crate::ui::changes::{ChangeRows, Row};
use crate::ui::input::bindings::Action;
use crate::ui::widgets::navigation::{neighbour, top_showing};

/// Where the user is in the rows of a review.
#[derive(Default)]
pub struct Cursor {
    pub row: usize,
    /// The row at which a selection has begun.
    pub origin: Option<usize>,
    /// The first row in view.
    pub top: usize,
    /// How many rows are in view.
    pub page: usize,
    /// What a touchpad has scrolled short of a whole row, in pixels.
    spare_pixels: isize,
}

impl Cursor {
    /// Returns the rows that are selected, or else the current one.
    pub fn rows(&self) -> Range<usize> {
        let origin = self.origin.unwrap_or(self.row);
        origin.min(self.row)..origin.max(self.row) + 1
    }

    pub fn shown(&self, rows: &ChangeRows) -> Range<usize> {
        self.top..rows.height().min(self.top + self.page)
    }

    /// Returns the file or the hunk that the current row belongs to. A file's only hunk counts as the file.
    pub fn part(&self, rows: &ChangeRows) -> Option<EditPart> {
        match rows.row(self.row) {
            Row::Other => None,
            Row::Title { file, .. } => Some(EditPart::whole(file)),
            Row::Diff { file, hunk, .. } => {
                Some(EditPart { file, hunk: Some(hunk).filter(|_| rows.hunk_count(file) > 1) })
            }
        }
    }

    /// Makes a row the current one, and scrolls as little as shows it.
    pub fn move_to(&mut self, row: usize, rows: &ChangeRows) {
        self.row = row.min(rows.height().saturating_sub(1));
        self.top = top_showing(self.row, self.top, self.page);
    }

    /// Goes to the first of some rows, and shows as many of them as fit.
    pub fn reveal(&mut self, wanted: Range<usize>, rows: &ChangeRows) {
        self.origin = None;
        self.move_to(wanted.end.saturating_sub(1).max(wanted.start), rows);
        self.move_to(wanted.start, rows);
    }

    /// Scrolls to a row. The current row stays in view, as keys act on it, unless a selection is being made.
    pub fn scroll_to(&mut self, top: usize, rows: &ChangeRows) {
        self.top = top.min(rows.height().saturating_sub(self.page));
        if self.origin.is_none() {
            self.row = self.row.clamp(self.top, self.top + self.page.max(1) - 1).min(rows.height().saturating_sub(1));
        }
    }

    pub fn scroll_pixels(&mut self, pixels: isize, row_height: usize, rows: &ChangeRows) {
        let row_height = row_height.max(1).cast_signed();
        let pixels = self.spare_pixels.saturating_add(pixels);
        self.spare_pixels = pixels % row_height;
        self.scroll_to(self.top.saturating_add_signed(pixels / row_height), rows);
    }

    /// Carries out a movement, and returns `false` for any other action.
    pub fn navigate(&mut self, action: Action, rows: &ChangeRows) -> bool {
        let page = self.page.saturating_sub(2).max(1);
        let file = rows.file_at(self.row);
        let origin = self.origin.unwrap_or(self.row);
        match action {
            Action::Previous | Action::SelectUp => self.move_to(self.row.saturating_sub(1), rows),
            Action::Next | Action::SelectDown => self.move_to(self.row + 1, rows),
            Action::First => self.move_to(0, rows),
            Action::Last => self.move_to(usize::MAX, rows),
            Action::PageUp | Action::PageDown => {
                let rows_down = if action == Action::PageUp { -page.cast_signed() } else { page.cast_signed() };
                self.origin = None;
                self.row = self.row.saturating_add_signed(rows_down);
                self.scroll_to(self.top.saturating_add_signed(rows_down), rows);
            }
            Action::NextFile | Action::PreviousFile => {
                self.go_to_file(neighbour(file, rows.files().len(), action == Action::NextFile), rows)
            }
            Action::NextPart | Action::PreviousPart => {
                let starts_part = |row: &usize| part_starting_at(*row, rows).is_some();
                let next = if action == Action::NextPart {
                    (self.row + 1..rows.height()).find(starts_part)
                } else {
                    (0..self.row).rfind(starts_part)
                };
                if let Some(part) = next.and_then(|row| part_starting_at(row, rows)) {
                    self.reveal(rows.rows_of(part), rows);
                }
            }
            _ => return false,
        }
        self.origin = matches!(action, Action::SelectUp | Action::SelectDown).then_some(origin);
        true
    }

    pub fn go_to_file(&mut self, file: usize, rows: &ChangeRows) {
        self.origin = None;
        self.row = rows.rows_of(EditPart::whole(file)).start;
        self.scroll_to(if file == 0 { 0 } else { self.row }, rows);
    }

    /// Changes the rows, and keeps the current line where it is on the screen.
    pub fn rearrange(&mut self, rows: &mut ChangeRows, change: impl FnOnce(&mut ChangeRows)) {
        let anchor = rows.anchor_at(self.row);
        let rows_above = self.row.saturating_sub(self.top);
        let was_at_start = self.top == 0;
        change(rows);
        self.origin = None;
        self.row = rows.row_of(anchor.as_ref());
        let stays_at_start = was_at_start && self.row < self.page;
        self.scroll_to(if stays_at_start { 0 } else { self.row.saturating_sub(rows_above) }, rows);
    }
}

/// Returns the file whose name starts in a row, or the hunk whose heading is there if its file has several.
pub fn part_starting_at(row: usize, rows: &ChangeRows) -> Option<EditPart> {
    match rows.row(row) {
        Row::Title { file, is_first: true } => Some(EditPart::whole(file)),
        Row::Diff { file, hunk, content: Content::Heading { gap, .. } }
            if rows.hunk_count(file) > 1 && gap as usize == hunk =>
        {
            Some(EditPart { file, hunk: Some(hunk) })
        }
        _ => None,
    }
}
