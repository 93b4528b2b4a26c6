//! A text field of several rows in a dialog.

use super::navigation::top_showing;
use crate::text::editor::Editor;
use crate::text::style::Style;
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::input::{Input, Preedit};
use crate::ui::panels::prompt::{edit, paint_row};

const MAX_BYTES: usize = 32 << 10;

/// An editor with the prompt's keys, which scrolls to keep its cursor in view.
#[derive(Default)]
pub struct TextArea {
    pub editor: Editor,
    preedit: Preedit,
    first_row: usize,
}

impl TextArea {
    pub fn holding(text: &str) -> Self {
        let mut area = Self::default();
        area.editor.set_text(text);
        area
    }

    /// Returns whether nothing has been typed, nor is being composed.
    pub fn is_untouched(&self) -> bool {
        self.editor.text().is_empty() && self.preedit.is_empty()
    }

    pub fn is_composing(&self) -> bool {
        !self.preedit.is_empty()
    }

    /// Edits the text. Returns `false` for input that does not edit.
    pub fn input(&mut self, input: &Input) -> bool {
        match (input, bindings::action(input, &[Scope::Prompt])) {
            (Input::Text(text) | Input::Paste(text), _) => {
                let replaced = self.editor.selected_text().map_or(0, str::len);
                let room = (MAX_BYTES + replaced).saturating_sub(self.editor.text().len());
                self.editor.insert(&text[..text.floor_char_boundary(room)]);
            }
            (Input::Preedit(text), _) => self.preedit.clone_from(text),
            (_, Some(Action::Newline)) => self.editor.insert("\n"),
            (_, action) => return action.is_some_and(|action| edit(&mut self.editor, action, input)),
        }
        true
    }

    pub fn paint(&mut self, frame: &mut Frame, mut area: Rect, placeholder: &str) {
        if self.is_untouched() {
            frame.label(area, placeholder, Style::MUTED);
        }
        frame.editor_node(placeholder, area, true, &self.editor);
        self.editor.wrap_at(area.width.saturating_sub(1).max(1));
        let cursor_row = self.editor.cursor_place().0;
        let rows = self.editor.row_count();
        let height = area.height.max(1);
        self.first_row = top_showing(cursor_row, self.first_row.min(rows.saturating_sub(height)), height);
        for row in (self.first_row..rows).take(area.height) {
            let place = area.take_top(1);
            if let Some(column) = paint_row(frame, place, &self.editor, row, &self.preedit) {
                frame.cursor(column, place.y);
            }
        }
    }
}
