//! The tab of a source file: read-only, numbered and highlighted.

mod changed_lines;
mod marks;
mod rows;

use std::ops::Range;

use changed_lines::{change_mark, marked_lines};
use marks::Marks;
use rows::{Place, SourceRows};

use super::freshness::Freshness;
use super::{FilePlace, MAX_QUOTED_BYTES, MouseEvent, MouseOutcome, NO_QUOTING_SECRETS, View};
use crate::protocol::{ChangedLines, Document, Op, OpOutput, OpReply, fenced};
use crate::text::highlight::Framing;
use crate::text::masking::{DOT, Secrets, hide};
use crate::text::style::{Role, Style};
use crate::text::{visual, words};
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, PaintedArea, Point, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::canvas::highlights::{BlockKey, Code};
use crate::ui::context::{Context, Intent};
use crate::ui::dialogs::{Hint, hints};
use crate::ui::effect::{ClipboardKind, Request};
use crate::ui::input::SelectionUnit;
use crate::ui::input::bindings::{Action, Scope, key_for};
use crate::ui::widgets::menu::Item;

/// A text file of the workspace, with a current line.
pub struct SourceView {
    path: String,
    rows: SourceRows,
    /// How the text differs from the last commit.
    changes: Vec<ChangedLines>,
    /// The number under which the highlighter knows the text, once it has been painted.
    text_id: Option<u64>,
    secrets: Secrets,
    marks: Marks,
    top: Place,
    /// The index of the current line.
    cursor: usize,
    /// A byte to bring into the middle of the view when its size is next known, unless it is in view then.
    wanted: Option<usize>,
    painted: PaintedArea,
    gesture: Option<Gesture>,
    freshness: Freshness,
    /// Why the file could not be read again.
    problem: Option<String>,
}

#[derive(Clone, Copy)]
enum Gesture {
    Text(SelectionUnit),
    Scrollbar,
}

impl SourceView {
    pub fn new(document: Document) -> Self {
        Self {
            path: document.path,
            rows: SourceRows::new(document.text),
            changes: document.changes,
            text_id: None,
            secrets: Secrets::new(document.is_secret),
            marks: Marks::default(),
            top: Place::default(),
            cursor: 0,
            wanted: None,
            painted: PaintedArea::default(),
            gesture: None,
            freshness: Freshness::default(),
            problem: None,
        }
    }

    fn scroll_by(&mut self, pixels: isize) {
        let lowest = self.rows.lowest_top(self.painted.area.height);
        self.top = self.rows.moved(self.top, pixels).min(lowest);
    }

    fn bottom(&mut self) -> Place {
        self.rows.moved(self.top, self.rows.pixels(self.painted.area.height.saturating_sub(1)))
    }

    /// Makes a line the current one, and scrolls as little as shows it.
    fn move_to(&mut self, line: usize) {
        self.cursor = line.min(self.rows.line_count() - 1);
        let start = Place::start_of(self.cursor);
        let highest = self.rows.moved(start, -self.rows.pixels(self.painted.area.height.saturating_sub(1)));
        self.top = self.top.clamp(highest, start);
    }

    /// Returns the current line, or the nearest one in view if it has been scrolled away.
    fn cursor_in_view(&mut self) -> usize {
        self.cursor.clamp(self.top.line, self.bottom().line.max(self.top.line))
    }

    fn turn_page(&mut self, pages: isize) {
        let pixels = pages * self.rows.pixels(self.painted.area.height.saturating_sub(2).max(1));
        self.scroll_by(pixels);
        self.cursor = self.rows.moved(Place::start_of(self.cursor), pixels).line;
        self.cursor = self.cursor_in_view();
    }

    fn visit_match(&mut self) {
        self.wanted = self.marks.current_match();
        self.cursor = self.wanted.map_or(self.cursor, |byte| self.rows.line_of(byte));
    }

    /// Returns the bytes of the cluster, word or line under the pointer.
    fn unit_at(&mut self, point: Point, unit: SelectionUnit) -> Range<usize> {
        let half_cells = self.painted.selecting_half_cells(point);
        let place = self.rows.moved(self.top, self.painted.y(point).cast_signed());
        let line_bytes = self.rows.bytes_of(place.line);
        let (text, rows) = self.rows.rows(place.line);
        let row = &rows[place.row];
        let byte = visual::position_at(row, half_cells).unwrap_or(row.anchor);
        let under = visual::at_column(row, half_cells / 2).and_then(|placed| placed.source());
        match (unit, under) {
            (SelectionUnit::Line, _) => line_bytes,
            (SelectionUnit::Word, Some(under)) => words::word_at(text, under.start),
            _ => byte..byte,
        }
    }

    fn drag(&mut self, point: Point) {
        match self.gesture {
            Some(Gesture::Text(unit)) => {
                let bytes = self.unit_at(point, unit);
                self.cursor = self.rows.line_of(bytes.start);
                self.marks.extend_selection(bytes);
            }
            Some(Gesture::Scrollbar) => {
                self.top = Place::start_of(self.painted.share_of(self.rows.line_count(), point));
                self.scroll_by(0);
            }
            None => {}
        }
    }

    /// Paints the rows in view. Returns their text if a screen reader wants it.
    fn paint_rows(&mut self, frame: &mut Frame, context: &mut Context) -> String {
        let key = BlockKey { text: *self.text_id.get_or_insert_with(|| context.highlights.new_text()), start: 0 };
        let mut rest = self.painted.area;
        rest.height += usize::from(self.top.pixels > 0);
        let mut spoken = String::new();
        let mark_column = rest.x + self.rows.number_cells();
        for index in self.top.line..self.rows.line_count().min(self.top.line + rest.height) {
            let mark = change_mark(&self.changes, index);
            let (source, rows) = self.rows.rows(index);
            let hidden = frame.masker.as_ref().map_or(&[][..], |masker| self.secrets.of(source, masker));
            for row in rows.iter().skip(if index == self.top.line { self.top.row } else { 0 }).take(rest.height) {
                let area = rest.take_top(1);
                if index == self.cursor {
                    frame.fill(area, Role::Raised);
                    frame.write(Rect { x: area.x.saturating_sub(1), ..area }, "▎", Style::ACCENT);
                }
                let code = Code { key, language: &self.path, framing: Framing::Bare, source, bytes: 0..source.len() };
                let tokens = context.highlights.tokens(code, row, &mut context.outbox);
                let row = hide(row, hidden, DOT);
                frame.line_with(area, &row, |style_run, style| {
                    self.marks.style(style_run, style).unwrap_or_else(|| style_run.coloured(tokens, style))
                });
                if let Some((mark, role)) = mark.filter(|_| mark_column < area.x + area.width) {
                    frame.write(Rect { x: mark_column, width: 1, ..area }, mark, Style::fg(role));
                }
                if frame.nodes.is_some() {
                    spoken += &(row.text() + "\n");
                }
            }
        }
        spoken
    }

    /// Gives the current line a node of its own, so that a screen reader speaks each line that the user moves to.
    fn add_line_node(&mut self, frame: &mut Frame, focused: bool) {
        if frame.nodes.is_none() {
            return;
        }
        let index = self.cursor_in_view();
        let (source, rows) = self.rows.rows(index);
        let hidden = frame.masker.as_ref().map_or(&[][..], |masker| self.secrets.of(source, masker));
        let mut text = String::new();
        for row in rows.iter().take(self.painted.area.height) {
            let row = hide(row, hidden, DOT);
            text.extend(row.spans.iter().filter(|span| span.source.is_some()).map(|span| span.text.as_str()));
        }
        let label = format!("{}: {}", index + 1, if text.trim().is_empty() { "blank" } else { &text });
        frame.add_node(|| Node::new(NodeKind::Entry, label, self.painted.area).keyed(index).with_focus(focused));
    }

    fn paint_border(&mut self, frame: &mut Frame, border: Rect) {
        let count = self.rows.line_count();
        let shown = self.bottom().line + 1 - self.top.line;
        frame.draggable_scrollbar(border, self.top.line as f32 / count as f32, shown as f32 / count as f32);
        let (text, style) = match self.problem.clone() {
            Some(problem) => (format!(" As it last was: {problem} "), Style::fg(Role::Warning)),
            None => (format!(" line {} of {count} ", self.cursor_in_view() + 1), Style::MUTED),
        };
        frame.label_right(border.inset(2, 0).take_bottom(1), &text, style);
    }
}

impl View for SourceView {
    fn title(&self) -> &'static str {
        "Source"
    }

    fn path(&self) -> Option<&str> {
        Some(&self.path)
    }

    fn place(&mut self) -> Option<FilePlace> {
        Some(FilePlace { path: self.path.clone(), line: Some(self.cursor_in_view() + 1) })
    }

    fn reload(&mut self, document: Document) {
        self.problem = None;
        self.secrets = Secrets::new(document.is_secret);
        self.changes = document.changes;
        if document.text == self.rows.text() {
            return;
        }
        let earlier = std::mem::replace(&mut self.rows, SourceRows::new(document.text));
        let line = self.rows.line_like(&earlier, self.cursor);
        self.top.line = (self.top.line + line).saturating_sub(self.cursor);
        self.rows.resize(self.painted.area.width, self.painted.row_height);
        self.text_id = None;
        self.marks.follow(self.rows.text());
        self.cursor = line;
        self.wanted = None;
        self.scroll_by(0);
    }

    fn files_may_have_changed(&mut self) {
        self.freshness.mark_stale();
    }

    fn reply(&mut self, reply: &OpReply) -> bool {
        if !self.freshness.is_answered_by(reply) {
            return false;
        }
        match &reply.result {
            Ok(OpOutput::Document(document)) => self.reload(document.clone()),
            Ok(OpOutput::Secret(_)) => self.problem = Some("it may hold secrets. F5 asks to see them".to_owned()),
            Ok(_) => {}
            Err(error) => self.problem = Some(error.to_string()),
        }
        true
    }

    fn go_to_line(&mut self, number: usize) {
        self.cursor = number.clamp(1, self.rows.line_count()) - 1;
        self.wanted = Some(self.rows.bytes_of(self.cursor).start);
    }

    fn paint(&mut self, frame: &mut Frame, panel: Panel, focused: bool, context: &mut Context) {
        self.freshness.refresh(&mut context.outbox, || Op::ReadDocument(self.path.clone()));
        self.painted = frame.painted_area(panel.inner);
        self.rows.resize(panel.inner.width, self.painted.row_height);
        if let Some(place) = self.wanted.take().map(|byte| self.rows.place_of(byte))
            && (place < self.top || place > self.bottom())
        {
            self.top = self.rows.moved(place, -self.rows.pixels(panel.inner.height / 2));
        }
        self.scroll_by(0);
        let clip = panel.with_left_padding();
        let spoken = frame.with_pane(clip, self.top.pixels, |frame| {
            frame.hit(clip, Target::View);
            self.paint_rows(frame, context)
        });
        frame.node(NodeKind::Text, "Lines in view", panel.inner, false, || spoken);
        self.add_line_node(frame, focused);
        self.paint_border(frame, panel.border);
        context.search_position = self.marks.search_position();
    }

    fn key_scopes(&self) -> &'static [Scope] {
        &[Scope::Source, Scope::Anywhere]
    }

    fn hints(&self) -> Vec<Hint> {
        let [quote, find] = [Action::Quote, Action::Find].map(key_for);
        let changes = if self.changes.is_empty() { "" } else { "Alt+↑↓" };
        hints(&[
            (&quote, "quote"),
            (&find, "find"),
            ("Ctrl+G", "line"),
            ("Ctrl+W", "close"),
            ("Ctrl+E", "editor"),
            (changes, "changes"),
            ("Shift+↑↓", "select"),
        ])
    }

    fn act(&mut self, action: Action, _: &mut Context) -> bool {
        let line = self.cursor_in_view();
        match action {
            Action::Previous | Action::SelectUp => self.move_to(line.saturating_sub(1)),
            Action::Next | Action::SelectDown => self.move_to(line + 1),
            Action::First => self.move_to(0),
            Action::Last => self.move_to(usize::MAX),
            Action::NextPart | Action::PreviousPart => {
                let mut starts = self.changes.iter().map(|change| marked_lines(change).start);
                let next = match action {
                    Action::NextPart => starts.find(|start| *start > line),
                    _ => starts.rfind(|start| *start < line),
                };
                self.go_to_line(next.unwrap_or(line) + 1);
            }
            Action::PageUp => self.turn_page(-1),
            Action::PageDown => self.turn_page(1),
            _ => return false,
        }
        if matches!(action, Action::SelectUp | Action::SelectDown) {
            self.marks.extend_selection(self.rows.bytes_of(line));
            self.marks.extend_selection(self.rows.bytes_of(self.cursor));
        } else if !matches!(action, Action::PageUp | Action::PageDown) {
            self.marks.clear_selection();
        }
        true
    }

    fn mouse(&mut self, event: MouseEvent, context: &mut Context) -> MouseOutcome {
        match event {
            MouseEvent::Press { point, target: Target::Scrollbar, .. } => {
                self.gesture = Some(Gesture::Scrollbar);
                self.drag(point);
            }
            MouseEvent::Press { .. } if !context.appearance.settings.mouse_selection => return MouseOutcome::Focus,
            MouseEvent::Press { point, unit, shift, .. } => {
                self.gesture = Some(Gesture::Text(unit));
                if !shift {
                    self.marks.clear_selection();
                }
                self.drag(point);
                return MouseOutcome::Selecting;
            }
            MouseEvent::Drag { point, autoscroll } => {
                if autoscroll {
                    self.scroll_by(self.painted.autoscroll_pixels(point));
                }
                self.drag(point);
            }
            MouseEvent::Release(_) => match (self.gesture.take(), self.selected_text()) {
                (Some(Gesture::Text(_)), Some(text)) => {
                    context.outbox.request(Request::Copy(ClipboardKind::Primary, text));
                }
                (Some(Gesture::Text(_)), None) => return MouseOutcome::Focus,
                _ => {}
            },
            MouseEvent::Wheel { pixels, .. } => self.scroll_by(pixels),
        }
        MouseOutcome::Nothing
    }

    fn is_dragged_out(&self, point: Point) -> bool {
        matches!(self.gesture, Some(Gesture::Text(_))) && self.painted.overshoot(point) != 0
    }

    fn menu(&mut self, point: Option<Point>) -> Vec<Item> {
        if let Some(point) = point.filter(|_| self.marks.selected().is_none()) {
            let byte = self.unit_at(point, SelectionUnit::Line).start;
            self.cursor = self.rows.line_of(byte);
        }
        let place = self.place().map(|place| place.label()).unwrap_or_default();
        vec![
            Item::for_action("Quote in the prompt", Action::Quote),
            Item::for_action("Open in your editor", Action::OpenEditor),
            Item::for_action("Go to a line…", Action::GoToLine),
            Item::new("Copy the path and line", Intent::Copy(place, "the path")),
        ]
    }

    fn find(&mut self, query: &str, _: &mut Context) {
        let line = self.cursor_in_view();
        let from = self.marks.current_match().unwrap_or(self.rows.bytes_of(line).start);
        self.marks.find(query, self.rows.text(), from);
        self.visit_match();
    }

    fn step_search(&mut self, forwards: bool) {
        self.marks.step(forwards);
        self.visit_match();
    }

    fn selected_text(&mut self) -> Option<String> {
        self.rows.text().get(self.marks.selected()?).map(str::to_owned)
    }

    fn quotation(&mut self, context: &Context) -> Result<String, &'static str> {
        let line = self.cursor_in_view();
        let bytes = self.marks.selected().unwrap_or(self.rows.bytes_of(line));
        if bytes.len() > MAX_QUOTED_BYTES {
            return Err("That is too much to quote. Select less, or mention the file with @");
        }
        if let Some(masker) = &context.appearance.masker
            && self.secrets.overlap(&bytes, self.rows.text(), masker)
        {
            return Err(NO_QUOTING_SECRETS);
        }
        let [first, last] =
            [bytes.start, bytes.end.saturating_sub(1).max(bytes.start)].map(|byte| self.rows.line_of(byte) + 1);
        let lines = if first == last { first.to_string() } else { format!("{first}-{last}") };
        let text = self.rows.text().get(bytes).unwrap_or_default().trim_end_matches(['\r', '\n']);
        Ok(format!("In {}:{lines}\n{}\n", self.path, fenced("", text)))
    }

    fn clear_selection(&mut self) -> bool {
        self.marks.clear_selection()
    }

    fn copy_all(&mut self, context: &mut Context) {
        context.outbox.copy(self.rows.text().to_owned(), "the file");
    }
}
