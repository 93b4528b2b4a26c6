//! The draft: an editor, a viewport that follows its cursor, and an input method's pre-edit.

use super::frame::{Frame, NodeKind, Point, Target};
use super::grid::Rect;
use super::input::Input;
use super::keys::Action;
use crate::text::editor::Editor;
use crate::text::style::Style;
use crate::text::width::clusters;

const MARK: &str = "› ";
const MARK_CELLS: usize = 2;

#[derive(Default)]
pub struct Prompt {
    pub editor: Editor,
    pub preedit: String,
    first_row: usize,
    /// Where the text was last painted, and how tall its rows were.
    painted: (Rect, usize),
}

/// Carries out an editing action on any text field; `false` if it is none.
pub fn edit(editor: &mut Editor, action: Action, input: &Input) -> bool {
    match action {
        Action::Move(motion) => editor.travel(motion, input.chord().is_some_and(|chord| chord.shift)),
        Action::Delete(motion) => editor.delete(motion),
        Action::ClearDraft => editor.set_text(""),
        Action::SelectAll => editor.select_all(),
        Action::Undo => editor.undo(),
        Action::Redo => editor.redo(),
        _ => return false,
    }
    true
}

impl Prompt {
    /// Wraps the draft for a panel of this inner width.
    pub fn rows_at(&mut self, width: usize) -> usize {
        self.editor.wrap_at(width.saturating_sub(MARK_CELLS + 1).max(1));
        self.editor.row_count()
    }

    pub fn selected_text(&self) -> Option<String> {
        self.editor.selection().map(|bytes| self.editor.text()[bytes].to_owned())
    }

    /// Puts back a request that was not taken, before whatever has been typed since.
    pub fn restore(&mut self, request: &str) {
        match self.editor.text() {
            "" => self.editor.set_text(request),
            typed => self.editor.set_text(&format!("{request}\n{typed}")),
        }
    }

    pub fn place_cursor(&mut self, point: Point, select: bool) {
        let (area, row_height) = self.painted;
        let row = point.y.div_euclid(row_height.max(1).cast_signed()) - area.y.cast_signed();
        let byte = self.editor.byte_at(self.first_row.saturating_add_signed(row), point.column.saturating_sub(area.x));
        self.editor.place(byte, select);
    }

    pub fn paint(&mut self, frame: &mut Frame, mut area: Rect, border: Rect, focused: bool) {
        frame.hit(area, Target::Prompt);
        frame.node(NodeKind::Input, "Prompt", area, focused, || self.editor.text().to_owned());
        let (cursor_row, cursor_column) = self.editor.cursor_place();
        let (rows, height) = (self.editor.row_count(), area.height.max(1));
        self.first_row =
            self.first_row.min(rows.saturating_sub(height)).clamp((cursor_row + 1).saturating_sub(height), cursor_row);
        frame.scrollbar(border, self.first_row as f32 / rows as f32, height as f32 / rows as f32);
        frame.write(area.take_left(MARK_CELLS), if self.first_row == 0 { MARK } else { "" }, Style::ACCENT.bold());
        self.painted = (area, frame.viewport.row_height);

        if self.editor.text().is_empty() && self.preedit.is_empty() {
            frame.label(area, "Ask a question, or describe a change", Style::MUTED);
        }
        let (selection, cursor) = (self.editor.selection().unwrap_or_default(), self.editor.cursor());
        let mut caret = area.x + cursor_column;
        for row in (self.first_row..rows).take(area.height) {
            let (start, text) = self.editor.row(row);
            let mut rest = area.row(row - self.first_row);
            // The empty piece at the end is a place for the pre-edit.
            for (byte, cluster) in clusters(text).chain([(text.len(), "")]) {
                if row == cursor_row && start + byte == cursor {
                    rest = frame.write(rest, &self.preedit, Style { underline: true, ..Style::ACCENT });
                    caret = rest.x;
                }
                rest = frame.write(
                    rest,
                    cluster,
                    if selection.contains(&(start + byte)) { Style::SELECTED } else { Style::TEXT },
                );
            }
        }
        if focused && area.height > 0 {
            frame.cursor(caret, area.y + cursor_row - self.first_row);
        }
    }
}
