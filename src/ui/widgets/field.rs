//! A one-line text field in a dialog.

use crate::text::editor::Editor;
use crate::text::style::Style;
use crate::ui::canvas::frame::{Frame, NodeKind};
use crate::ui::canvas::grid::Rect;
use crate::ui::input::bindings::{self, Scope};
use crate::ui::input::{Input, Preedit};
use crate::ui::panels::prompt::{MARK, edit, paint_row};

const MAX_TEXT_CHARS: usize = 200;
/// The most characters in an API key, or in an answer in the user's own words.
const MAX_ANSWER_CHARS: usize = 8192;

/// A one-line editor with a limit on its length, which can show its text as dots.
#[derive(Default)]
pub struct Field {
    editor: Editor,
    preedit: Preedit,
    is_secret: bool,
    is_roomy: bool,
}

impl Field {
    /// Returns a field with `text` selected, so that typing replaces it.
    pub fn holding(text: &str) -> Self {
        let mut field = Self::default();
        field.input(&Input::Paste(text.replace('\n', " ")));
        field.editor.select_all();
        field
    }

    pub fn roomy(text: &str) -> Self {
        let mut field = Self { is_roomy: true, ..Self::default() };
        field.input(&Input::Paste(text.to_owned()));
        field
    }

    pub fn secret(text: &str) -> Self {
        let mut field = Self { is_secret: true, is_roomy: true, ..Self::default() };
        field.input(&Input::Paste(text.to_owned()));
        field
    }

    pub fn is_secret(&self) -> bool {
        self.is_secret
    }

    pub fn text(&self) -> &str {
        self.editor.text()
    }

    /// Edits the field. Returns `false` for input that does not edit.
    pub fn input(&mut self, input: &Input) -> bool {
        match input {
            Input::Text(text) | Input::Paste(text) => {
                let limit = if self.is_roomy { MAX_ANSWER_CHARS } else { MAX_TEXT_CHARS };
                let replaced = self.editor.selected_text().unwrap_or_default().chars().count();
                let room = (limit + replaced).saturating_sub(self.text().chars().count());
                // Words on two lines must not run together.
                let text = if self.is_secret {
                    text.clone()
                } else {
                    text.trim_end_matches(['\r', '\n']).replace(['\n', '\t'], " ")
                };
                self.editor
                    .insert(&text.chars().filter(|character| !character.is_control()).take(room).collect::<String>());
            }
            Input::Preedit(text) => self.preedit.clone_from(text),
            _ => {
                return bindings::action(input, &[Scope::Prompt])
                    .is_some_and(|action| edit(&mut self.editor, action, input));
            }
        }
        true
    }

    pub fn paint(&mut self, frame: &mut Frame, area: Rect, placeholder: &str) {
        let area = frame.write(area, MARK, Style::ACCENT.bold());
        if self.text().is_empty() && self.preedit.is_empty() {
            frame.label(area, placeholder, Style::MUTED);
        }
        if self.is_secret {
            let dots = self.text().chars().count().min(area.width.saturating_sub(1));
            frame.write(area, &"•".repeat(dots), Style::TEXT);
            frame.node(NodeKind::Password, placeholder, area, true, || "•".repeat(self.text().chars().count()));
            return frame.cursor(area.x + dots, area.y);
        }
        frame.editor_node(placeholder, area, true, &self.editor);
        self.editor.wrap_at(area.width.saturating_sub(1).max(1));
        if let Some(column) = paint_row(frame, area, &self.editor, self.editor.cursor_place().0, &self.preedit) {
            frame.cursor(column, area.y);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typing_over_the_selection_of_a_full_field_loses_nothing() {
        let mut field = Field::holding(&"é".repeat(MAX_TEXT_CHARS));
        field.input(&Input::Text("new".into()));
        assert_eq!(field.text(), "new");
    }
}
