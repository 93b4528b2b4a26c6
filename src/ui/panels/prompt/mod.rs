//! The draft: an editor, a viewport that follows its cursor, and an input method's pre-edit.

pub mod attachments;
pub mod chips;
pub mod completion;
mod history;
pub mod saved_draft;

use std::ops::Range;

use chips::Chip;
use history::HistoryBrowser;

use crate::protocol::command_words;
use crate::text::editor::{Editor, Motion};
use crate::text::line::{Line, Span};
use crate::text::masking::{DOT, hide};
use crate::text::style::{Role, Style};
use crate::text::{visual, words};
use crate::ui::canvas::frame::{Frame, PaintedArea, Point, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::input::bindings::Action;
use crate::ui::input::{Input, Preedit, SelectionUnit};
use crate::ui::widgets::navigation::top_showing;

pub const MARK: &str = "› ";
const CHIP_STYLE: Style = Style::fg(Role::Info).on(Role::Raised);
const MARK_CELLS: usize = 2;
/// How far around a row its secrets are looked for, in bytes.
const SECRET_SEARCH_BYTES: usize = 4096;

/// The panel in which the user writes the draft.
#[derive(Default)]
pub struct Prompt {
    pub editor: Editor,
    pub preedit: Preedit,
    pub history: HistoryBrowser,
    pub painted: PaintedArea,
    first_row: usize,
    /// The request that the agent handed back, if it is the whole draft.
    returned: Option<String>,
    /// What the press that began a drag selected.
    origin: (Range<usize>, SelectionUnit),
}

/// Carries out an editing action on any text field. Returns `false` for any other action.
pub fn edit(editor: &mut Editor, action: Action, input: &Input) -> bool {
    match action {
        Action::Move(motion) => editor.move_cursor(motion, input.chord().is_some_and(|chord| chord.shift)),
        Action::Delete(motion) => editor.delete(motion),
        Action::ClearDraft => editor.set_text(""),
        Action::SelectAll => editor.select_all(),
        Action::Undo => editor.undo(),
        Action::Redo => editor.redo(),
        _ => return false,
    }
    true
}

/// Returns what may be saved of a draft: all of it, but for the argument of `/key`.
pub fn without_key(draft: &str) -> &str {
    match command_words(draft) {
        Some(("key", _)) => "/key",
        _ => draft,
    }
}

fn row_line(editor: &Editor, row: usize) -> Line {
    let (start, text) = editor.row(row);
    Line { spans: vec![Span::new(text, Style::TEXT, Some(start..start + text.len()))], ..Line::prose(start) }
}

/// Paints a row of any text field, and returns the column of the cursor if it is on that row.
pub fn paint_row(frame: &mut Frame, area: Rect, editor: &Editor, row: usize, preedit: &Preedit) -> Option<usize> {
    paint_row_with_chips(frame, area, editor, row, preedit, &[])
}

fn paint_row_with_chips(
    frame: &mut Frame,
    area: Rect,
    editor: &Editor,
    row: usize,
    preedit: &Preedit,
    chips: &[Chip],
) -> Option<usize> {
    let mut line = row_line(editor, row);
    let selection = editor.selection().unwrap_or_default();
    let cursor = (editor.cursor_place().0 == row).then(|| editor.cursor());
    let caret = cursor.map(|cursor| visual::caret_column(&line, cursor) + preedit.cells_before_caret());
    if let Some(cursor) = cursor.filter(|_| !preedit.is_empty()) {
        let whole = line.spans.remove(0);
        let split = cursor - line.anchor;
        line.spans = vec![
            whole.slice(0..split),
            Span::new(&preedit.text, Style { underline: true, ..Style::ACCENT }, None),
            whole.slice(split..whole.text.len()),
        ];
    }
    let text = editor.text();
    let around = line.anchor.saturating_sub(SECRET_SEARCH_BYTES)..line.anchor + SECRET_SEARCH_BYTES;
    let around = text.floor_char_boundary(around.start)..text.floor_char_boundary(around.end);
    // The ellipsis lets a name that is half typed count.
    let hidden = frame.masker.iter().flat_map(|masker| masker.ranges(&format!("{}…", &text[around.clone()])));
    let hidden: Vec<_> = hidden.map(|bytes| around.start + bytes.start..around.start + bytes.end).collect();
    frame.line_with(area, &hide(&line, &hidden, DOT), |style_run, style| {
        let style = style_run.holder(chips, |chip| &chip.bytes).map_or(style, |_| CHIP_STYLE);
        if style_run.is_in(&selection) { Style::SELECTED } else { style }
    });
    caret.map(|column| area.x + column)
}

impl Prompt {
    /// Wraps the draft for a panel of this inner width, and returns how many rows it takes.
    pub fn rows_at(&mut self, width: usize) -> usize {
        self.editor.wrap_at(width.saturating_sub(MARK_CELLS + 1).max(1));
        self.editor.row_count()
    }

    pub fn selected_text(&self) -> Option<String> {
        self.editor.selected_text().map(str::to_owned)
    }

    pub fn clear_selection(&mut self) {
        self.editor.place(self.editor.cursor(), false);
    }

    /// Returns the draft, also while an earlier prompt is shown in its place.
    pub fn unsent(&self) -> &str {
        without_key(self.history.set_aside().filter(|draft| !draft.is_empty()).unwrap_or(self.editor.text()))
    }

    /// Empties the prompt for another session's draft. Undo does not bring the old one back.
    pub fn start_afresh(&mut self) {
        self.history.return_to_draft();
        self.editor = Editor::default();
        self.returned = None;
    }

    /// Puts back a request that was not taken, before whatever has been typed since.
    pub fn restore(&mut self, request: &str) {
        match self.editor.text() {
            "" => self.editor.set_text(request),
            typed => self.editor.set_text(&format!("{request}\n{typed}")),
        }
    }

    /// Like [`restore`](Self::restore), for a request that has been sent and so is in the history.
    pub fn take_back(&mut self, request: &str) {
        self.restore(request);
        self.returned = Some(self.editor.text().to_owned()).filter(|draft| draft == request);
    }

    /// Returns whether the draft is a request that has come back, and has not been changed since.
    pub fn holds_returned_request(&self) -> bool {
        self.returned.as_deref() == Some(self.editor.text())
    }

    /// Inserts text. A command typed straight after a request has come back, such as `/redo`, takes its place.
    pub fn type_in(&mut self, text: &str) {
        let is_untouched = |returned: String| returned == self.editor.text() && self.editor.cursor() == returned.len();
        if self.returned.take().is_some_and(is_untouched) && text.starts_with('/') {
            self.editor.select_all();
        }
        self.editor.insert(text);
    }

    /// Carries out an editing action, in which a chip counts as one character. Returns `false` for any other action.
    pub fn edit(&mut self, action: Action, input: &Input) -> bool {
        match action {
            Action::Move(motion) => {
                chips::move_cursor(&mut self.editor, motion, input.chord().is_some_and(|chord| chord.shift))
            }
            Action::Delete(motion) => chips::delete(&mut self.editor, motion),
            _ => return edit(&mut self.editor, action, input),
        }
        true
    }

    /// Returns the chip or the mention under the pointer.
    pub fn chip_at(&self, point: Point) -> Option<Chip> {
        let row = self.first_row + self.painted.y(point) / self.painted.row_height.max(1);
        let is_on_text =
            row < self.editor.row_count() && self.painted.overshoot(point) == 0 && point.column >= self.painted.area.x;
        let line = is_on_text.then(|| row_line(&self.editor, row))?;
        let byte = visual::at_column(&line, self.painted.half_cells(point) / 2)?.source()?.start;
        chips::find(self.editor.text()).into_iter().find(|chip| chip.bytes.contains(&byte))
    }

    /// Steps into the history on Up from the first row or Down from the last, and returns whether it did.
    pub fn walk_history(&mut self, action: Action, input: &Input) -> bool {
        let row = self.editor.cursor_place().0;
        let older = match action {
            _ if input.chord().is_some_and(|chord| chord.shift) => return false,
            Action::Move(Motion::Up) if row == 0 => true,
            Action::Move(Motion::Down) if row + 1 == self.editor.row_count() => false,
            _ => return false,
        };
        let Some(text) = self.history.step(older, self.editor.text()) else { return false };
        self.editor.set_text(&text);
        // Going down, a prompt of several rows is entered at its top.
        if !older && self.editor.row_count() > 1 {
            self.editor.place(0, false);
        }
        true
    }

    pub fn press(&mut self, point: Point, unit: SelectionUnit, extend: bool) {
        let cursor = self.editor.cursor();
        let pressed = self.unit_at(point, unit, false);
        let fixed_end = self.editor.selection().map_or(cursor, |bytes| bytes.start + bytes.end - cursor);
        self.origin = (if extend { fixed_end..fixed_end } else { pressed }, unit);
        self.drag(point, false);
    }

    /// Extends the selection to `point`. Only an `autoscroll` reaches for a row that is out of view.
    pub fn drag(&mut self, point: Point, autoscroll: bool) {
        let origin = self.origin.0.clone();
        let here = self.unit_at(point, self.origin.1, autoscroll);
        self.editor.select(if here.start < origin.start {
            Range { start: origin.end, end: here.start }
        } else {
            origin.start..here.end.max(origin.end)
        });
    }

    fn unit_at(&self, point: Point, unit: SelectionUnit, autoscroll: bool) -> Range<usize> {
        let beyond = if autoscroll { self.painted.overshoot(point).signum() } else { 0 };
        let row =
            (self.first_row + self.painted.y(point) / self.painted.row_height.max(1)).saturating_add_signed(beyond);
        let text = self.editor.text();
        let line = row_line(&self.editor, row.min(self.editor.row_count() - 1));
        let byte = visual::position_at(&line, self.painted.half_cells(point)).unwrap_or(line.anchor);
        match unit {
            SelectionUnit::Cluster => byte..byte,
            SelectionUnit::Word => words::word_at(
                text,
                visual::at_column(&line, self.painted.half_cells(point) / 2)
                    .and_then(|placed| placed.source())
                    .map_or(byte, |bytes| bytes.start),
            ),
            SelectionUnit::Line => {
                text[..byte].rfind('\n').map_or(0, |newline| newline + 1)
                    ..text[byte..].find('\n').map_or(text.len(), |newline| byte + newline)
            }
        }
    }

    pub fn paint(&mut self, frame: &mut Frame, mut area: Rect, border: Rect, focused: bool) {
        frame.hit(if border.width > 0 { border } else { area }, Target::Prompt);
        frame.editor_node("Prompt", area, focused, &self.editor);
        let cursor_row = self.editor.cursor_place().0;
        let rows = self.editor.row_count();
        let height = area.height.max(1);
        self.first_row = top_showing(cursor_row, self.first_row.min(rows.saturating_sub(height)), height);
        frame.scrollbar(border, self.first_row as f32 / rows as f32, height as f32 / rows as f32);
        frame.write(area.take_left(MARK_CELLS), if self.first_row == 0 { MARK } else { "" }, Style::ACCENT.bold());
        self.painted = frame.painted_area(area);

        if self.editor.text().is_empty() && self.preedit.is_empty() {
            frame.label(area, "Ask a question, or describe a change", Style::MUTED);
        }
        let chips = chips::find(self.editor.text());
        for row in (self.first_row..rows).take(area.height) {
            let place = area.take_top(1);
            let caret = paint_row_with_chips(frame, place, &self.editor, row, &self.preedit, &chips);
            if let Some(column) = caret.filter(|_| focused) {
                frame.cursor(column, place.y);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::without_key;

    #[test]
    fn a_key_is_never_saved_whatever_space_comes_before_it() {
        for space in [" ", "\t", "\n", "\u{a0}"] {
            assert_eq!(without_key(&format!("/key{space}sk-secret")), "/key");
        }
        assert_eq!(without_key("/keys and more"), "/keys and more");
    }
}
