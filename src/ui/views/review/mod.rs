//! The tab of `/diff`, in which changes are read, commented on, reverted and staged.

mod comments;
mod controls;
mod cursor;
mod search;

use comments::Comment;
pub use comments::Comments;
use controls::{Header, PART_CELLS, PART_NEEDS_CELLS};
use cursor::{Cursor, part_starting_at};
use search::Search;

use super::freshness::Freshness;
use super::{FilePlace, MouseEvent, MouseOutcome, NO_QUOTING_SECRETS, View};
use crate::protocol::*;
use crate::text::diff::Content;
use crate::text::line::escape_controls;
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, plain};
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, PaintedArea, Point, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::changes::{ChangeRows, ChangeTarget, PaintOptions, Row};
use crate::ui::context::{Context, Intent};
use crate::ui::dialogs::{Hint, hints};
use crate::ui::input::SelectionUnit;
use crate::ui::input::bindings::{Action, Scope, key_in};
use crate::ui::screen_reader::speech::part_name;
use crate::ui::widgets::menu::Item;

/// The changes of one scope, with a current row.
pub struct ReviewView {
    scope: DiffScope,
    freshness: Freshness,
    /// Changes that have come and have yet to be laid out.
    arrived: Option<Changes>,
    rows: ChangeRows,
    /// What is shown while there are no rows.
    message: String,
    cursor: Cursor,
    painted: PaintedArea,
    gesture: Option<Gesture>,
    comments: Comments,
    /// The comment whose text the user is being asked for.
    edited: Option<Comment>,
    search: Search,
}

#[derive(Clone, Copy)]
enum Gesture {
    /// A drag that has begun in this row.
    Rows(usize),
    Scrollbar,
}

impl ReviewView {
    pub fn new(scope: DiffScope, context: &mut Context) -> Self {
        let mut view = Self {
            scope,
            freshness: Freshness::default(),
            arrived: None,
            rows: ChangeRows::new(Changes::default(), [0; 2], context),
            message: String::new(),
            cursor: Cursor::default(),
            painted: PaintedArea::default(),
            gesture: None,
            comments: Comments::default(),
            edited: None,
            search: Search::default(),
        };
        view.show_scope(scope);
        view
    }

    /// Shows nothing until the changes of a scope have come, as what is in view may be another scope's or session's.
    pub fn show_scope(&mut self, scope: DiffScope) {
        self.scope = scope;
        self.freshness.start_over();
        self.show_message("Comparing…".to_owned());
    }

    pub fn scope(&self) -> DiffScope {
        self.scope
    }

    fn show_message(&mut self, message: String) {
        self.message = message;
        self.arrived = Some(Changes::default());
    }

    /// Saves the text of the comment that was asked for. An empty one removes it.
    pub fn save_comment(&mut self, text: String) {
        if let Some(mut comment) = self.edited.take() {
            comment.text = text;
            self.comments.save(comment);
            self.rearrange(|_| ());
        }
    }

    /// Keeps the text of a comment that was cancelled, for when the same lines are commented on next.
    pub fn set_comment_aside(&mut self, text: String) {
        if let Some(comment) = &mut self.edited {
            comment.text = text;
        }
    }

    /// Takes the comments as one request, or returns `None` if there are none.
    pub fn take_comments(&mut self) -> Option<String> {
        let request = self.comments.take_request()?;
        self.rearrange(|_| ());
        Some(request)
    }

    /// Takes the comments as they are, for a session that is being left. Returns `None` if there are none.
    pub fn park_comments(&mut self) -> Option<Comments> {
        self.edited = None;
        let comments = Some(std::mem::take(&mut self.comments)).filter(|comments| comments.count() > 0)?;
        self.rearrange(|_| ());
        Some(comments)
    }

    /// Shows parked comments again, in the scope in which they were left.
    pub fn restore_comments(&mut self, scope: DiffScope, comments: Comments) {
        self.comments.append(comments);
        self.show_scope(scope);
    }

    /// Changes the rows, and lays them out again with the comments.
    fn rearrange(&mut self, change: impl FnOnce(&mut ChangeRows)) {
        let cells = self.painted.area.width;
        self.cursor.rearrange(&mut self.rows, |rows| {
            change(rows);
            for file in 0..rows.files().len() {
                rows.set_notes(file, self.comments.notes(&rows.files()[file].path));
            }
            rows.set_margins([0, if cells >= PART_NEEDS_CELLS { PART_CELLS } else { 0 }]);
            rows.lay_out(cells);
        });
        self.search.follow(&self.rows);
    }

    /// Runs `/revert`, `/stage` or `/unstage` on the file or hunk at the cursor, as it is shown.
    fn run_on_part(&self, action: Action, context: &mut Context) {
        let Some(part) = self.cursor.part(&self.rows) else {
            return context.notify(Notice::warning("Go to a file or a hunk first"));
        };
        let Some(state) = self.rows.changes().review.as_ref().and_then(|review| review.files.get(part.file)) else {
            return context.notify(Notice::warning("The server does not offer that"));
        };
        let selection = ChangeSelection {
            scope: Some(self.scope),
            path: Some(self.rows.files()[part.file].path.clone()),
            hunk: part.hunk,
            version: Some(state.version.clone()),
        };
        let command = match (action, state.staging_of(part.hunk)) {
            (Action::Revert, _) => "revert",
            (_, Staging::Staged) => "unstage",
            _ => "stage",
        };
        context.intents.push(Intent::Run(command.to_owned(), selection.argument()));
    }

    /// Returns a comment on the selected lines or the current one, or why there can be none.
    fn comment_here(&mut self, context: &Context) -> Result<Comment, &'static str> {
        let file = self.rows.file_at(self.cursor.rows().start);
        let lines = self.rows.lines_in(file, self.cursor.rows());
        let comment = self.rows.files().get(file).and_then(|diff| Comment::on(&diff.path, &lines));
        let comment = comment.ok_or("Go to a line of a diff first")?;
        let bytes = lines[0].line.offset..lines[lines.len() - 1].line.offset + lines[lines.len() - 1].line.raw.len();
        if context.appearance.masker.as_ref().is_some_and(|masker| self.rows.is_masked(file, bytes, masker)) {
            return Err(NO_QUOTING_SECRETS);
        }
        Ok(comment)
    }

    fn ask_for_comment(&mut self, context: &mut Context) {
        let existing = match self.rows.row(self.cursor.row) {
            Row::Diff { file, content: Content::Note(index), .. } if self.cursor.origin.is_none() => {
                self.comments.behind_note(&self.rows.files()[file].path, index as usize)
            }
            _ => None,
        };
        match existing.map_or_else(|| self.comment_here(context).map(|new| self.comments.with_earlier_text(new)), Ok) {
            Ok(mut comment) => {
                let exists = !comment.text.is_empty();
                if let Some(cancelled) =
                    self.edited.take().filter(|cancelled| cancelled.place == comment.place && !exists)
                {
                    comment.text = cancelled.text;
                }
                context
                    .intents
                    .push(Intent::AskForComment { place: comment.place.clone(), text: comment.text.clone() });
                self.edited = Some(comment);
            }
            Err(reason) => context.notify(Notice::warning(reason)),
        }
    }

    /// Does what Enter or a double click means in the current row.
    fn activate(&mut self, context: &mut Context) {
        match self.rows.row(self.cursor.row) {
            _ if self.cursor.origin.is_some() => self.ask_for_comment(context),
            Row::Title { .. } => _ = self.act(Action::FoldDiff, context),
            Row::Diff { file, content: Content::Heading { gap, .. }, .. } => {
                self.rearrange(|rows| rows.reveal(file, gap as usize..gap as usize + 1));
            }
            Row::Diff { .. } => self.ask_for_comment(context),
            // The user is about to type a comment, which without a dialog would go to the prompt and be sent.
            Row::Other => {
                if let Some(row) = self.nearest_line() {
                    self.cursor.move_to(row, &self.rows);
                }
                self.ask_for_comment(context);
            }
        }
    }

    /// Returns the row of the line that is nearest to the current row. Of two, it is the upper one.
    fn nearest_line(&self) -> Option<usize> {
        let current = self.cursor.row;
        let is_line = |row: &usize| !self.rows.lines_in(self.rows.file_at(*row), *row..*row + 1).is_empty();
        let above = (0..current).rfind(is_line);
        let below = (current..self.rows.height()).find(is_line);
        above.into_iter().chain(below).min_by_key(|row| row.abs_diff(current))
    }

    fn row_at(&self, point: Point) -> usize {
        self.cursor.top + self.painted.y(point) / self.painted.row_height.max(1)
    }

    /// Makes the row under the pointer the current one, if the pointer is on the rows.
    fn point_at(&mut self, point: Point) {
        if self.painted.overshoot(point) == 0 {
            self.cursor.origin = None;
            self.cursor.move_to(self.row_at(point), &self.rows);
        }
    }

    fn drag(&mut self, point: Point) {
        match self.gesture {
            Some(Gesture::Rows(origin)) => {
                self.cursor.move_to(self.row_at(point), &self.rows);
                self.cursor.origin = Some(origin).filter(|origin| *origin != self.cursor.row);
            }
            Some(Gesture::Scrollbar) => {
                self.cursor.scroll_to(self.painted.share_of(self.rows.height(), point), &self.rows);
            }
            None => {}
        }
    }

    fn paint_rows(&mut self, frame: &mut Frame, body: Rect, focused: bool, context: &mut Context) {
        let shown = self.cursor.shown(&self.rows);
        let current_file = self.rows.file_at(self.cursor.row);
        let mark = |file| controls::staging_mark(self.rows.changes(), file);
        let area = self.rows.paint_list(frame, body, current_file, mark);
        for row in self.cursor.rows().filter(|row| shown.contains(row)) {
            frame.fill(area.row(row - shown.start), Role::Raised);
            frame.write(
                Rect { x: area.x.saturating_sub(1), ..area.row(row - shown.start) },
                "▌",
                if focused { Style::ACCENT } else { Style::BORDER },
            );
        }
        let options = PaintOptions { is_left_out: &|_| false, pattern: self.search.pattern.as_ref() };
        self.rows.paint(frame, area, shown.clone(), &options, context);
        if frame.nodes.is_some() && shown.contains(&self.cursor.row) {
            self.add_row_node(frame, area.row(self.cursor.row - shown.start), focused);
        }
        for row in shown.clone() {
            if let Some(part) = part_starting_at(row, &self.rows) {
                let area = area.row(row - shown.start);
                let files = self.rows.files();
                // A hunk takes the number of one that was reverted, and must not take its buttons' ids with it.
                let key = (part.hunk, files.get(part.file).map(|file| (&file.path, file.added, file.removed)));
                let node = || Node::new(NodeKind::List, part_name(part, files), area).keyed(key);
                frame.group(node, |frame| controls::paint_part(frame, area, self.rows.changes(), part));
            }
        }
    }

    /// Gives the current row a node of its own, so that a screen reader speaks each row that the user moves to.
    fn add_row_node(&self, frame: &mut Frame, area: Rect, focused: bool) {
        let row = self.cursor.row;
        let lines = self.cursor.part(&self.rows).map(|part| self.rows.lines_in(part.file, row..row + 1));
        let change = match lines.as_deref().unwrap_or_default() {
            [line] if line.line.kind == LineKind::Added => "Added: ",
            [line] if line.line.kind == LineKind::Removed => "Removed: ",
            [_, _] => "Changed: ",
            _ => "",
        };
        let text = frame.text_in(area);
        let label = format!("{change}{}", if text.is_empty() { "blank" } else { &text });
        frame.add_node(|| Node::new(NodeKind::Entry, label, area).keyed(row).with_focus(focused));
    }

    fn paint_border(&self, frame: &mut Frame, border: Rect) {
        let height = self.rows.height() as f32;
        frame.draggable_scrollbar(border, self.cursor.top as f32 / height, self.cursor.page as f32 / height);
        // The name of what a key would revert may have been scrolled away.
        if let Some(part) = self.cursor.part(&self.rows) {
            let path = Some(escape_controls(&self.rows.files()[part.file].path));
            let label = ChangeSelection { path, hunk: part.hunk, ..ChangeSelection::default() }.label();
            frame.label_right(border.inset(2, 0).take_bottom(1), &format!(" {label} "), Style::MUTED);
        }
    }
}

impl View for ReviewView {
    fn title(&self) -> &'static str {
        "Review"
    }

    fn as_review(&mut self) -> Option<&mut ReviewView> {
        Some(self)
    }

    fn files_may_have_changed(&mut self) {
        self.freshness.mark_stale();
    }

    fn reply(&mut self, reply: &OpReply) -> bool {
        if !self.freshness.is_answered_by(reply) {
            return false;
        }
        match &reply.result {
            Ok(OpOutput::Command(CommandOutput::Changes(changes))) => self.arrived = Some(changes.clone()),
            Ok(OpOutput::Command(output)) => self.show_message(output.text()),
            Ok(_) => {}
            Err(error) => self.show_message(error.to_string()),
        }
        true
    }

    fn place(&mut self) -> Option<FilePlace> {
        let file = self.cursor.part(&self.rows)?.file;
        let end = self.rows.rows_of(EditPart::whole(file)).end;
        let line = (self.cursor.row..end).find_map(|row| self.rows.lines_in(file, row..row + 1).pop());
        Some(FilePlace { path: self.rows.files()[file].path.clone(), line: line.map(|line| line.numbers[1].max(1)) })
    }

    fn quotation(&mut self, context: &Context) -> Result<String, &'static str> {
        self.comment_here(context).map(|comment| comment.quotation())
    }

    fn paint(&mut self, frame: &mut Frame, panel: Panel, focused: bool, context: &mut Context) {
        let argument = self.scope.name().to_owned();
        let diff = Invocation { name: "diff".to_owned(), argument, kind: CommandKind::Immediate };
        self.freshness.refresh(&mut context.outbox, || Op::Command(diff));
        self.painted.area.width = panel.inner.width;
        if let Some(changes) = self.arrived.take().filter(|changes| changes != self.rows.changes()) {
            self.rearrange(|rows| rows.replace(changes, context));
        } else if self.rows.cells() != panel.inner.width {
            self.rearrange(|_| ());
        }
        let clip = panel.with_left_padding();
        frame.with_pane(clip, 0, |frame| {
            frame.hit(clip, Target::View);
            let header = Header {
                scope: self.scope,
                offers_scopes: context.commands.named("revert").is_some_and(|command| context.commands.offers(command)),
                rows: &self.rows,
                current_file: self.rows.file_at(self.cursor.row),
                comments: self.comments.count(),
            };
            let mut body = header.paint(frame, panel.inner);
            self.painted = frame.painted_area(body);
            if std::mem::replace(&mut self.cursor.page, body.height) != body.height {
                // A dialog that takes rows from the view must not move the line that it is about.
                self.cursor.move_to(self.cursor.row, &self.rows);
            }
            self.cursor.scroll_to(self.cursor.top, &self.rows);
            if self.rows.height() == 0 {
                for line in plain(&frame.masked(&self.message), Style::MUTED, body.width, Breaks::Words) {
                    frame.line(body.take_top(1), &line, &[]);
                }
                frame.add_node(|| Node::new(NodeKind::Entry, &self.message, panel.inner).with_focus(focused));
            } else {
                self.paint_rows(frame, body, focused, context);
            }
            if let Some(text) = frame.nodes.is_some().then(|| frame.text_in(panel.inner)) {
                frame.node(NodeKind::Text, "Lines in view", panel.inner, false, || text);
            }
        });
        self.paint_border(frame, panel.border);
        context.search_position = self.search.position(self.cursor.row);
    }

    fn key_scopes(&self) -> &'static [Scope] {
        &[Scope::Review, Scope::Anywhere]
    }

    fn hints(&self) -> Vec<Hint> {
        let key = |action| key_in(Scope::Review, action);
        let [send, stage, revert, commit, next, scope] =
            [Action::SendComments, Action::Stage, Action::Revert, Action::Commit, Action::NextPart, Action::NextScope]
                .map(key);
        let send = if self.comments.count() > 0 { send.as_str() } else { "" };
        let enter = match self.rows.row(self.cursor.row) {
            _ if self.cursor.origin.is_some() => "comment",
            Row::Title { .. } => "fold",
            Row::Diff { content: Content::Heading { .. }, .. } => "show more",
            _ => "comment",
        };
        hints(&[
            (send, "send"),
            ("Enter", enter),
            (&stage, "stage"),
            (&revert, "revert"),
            (&commit, "commit"),
            (&next, "next hunk"),
            (&scope, "scope"),
            ("Ctrl+W", "close"),
        ])
    }

    fn act(&mut self, action: Action, context: &mut Context) -> bool {
        match action {
            Action::Activate => self.activate(context),
            Action::Comment => self.ask_for_comment(context),
            Action::Revert | Action::Stage => self.run_on_part(action, context),
            Action::StageAll => {
                let selection = ChangeSelection { scope: Some(self.scope), ..ChangeSelection::default() };
                context.intents.push(Intent::Run("stage".to_owned(), selection.argument()));
            }
            Action::ShowScope(scope) => self.show_scope(scope),
            Action::NextScope => {
                let mut scopes = DiffScope::ALL.into_iter().cycle().skip_while(|scope| *scope != self.scope);
                self.show_scope(scopes.nth(1).unwrap_or_default());
            }
            Action::ReloadDocument => self.freshness.start_over(),
            Action::FoldDiff => {
                let file = self.rows.file_at(self.cursor.row);
                self.rearrange(|rows| _ = rows.present(action));
                self.cursor.go_to_file(file, &self.rows);
            }
            Action::ToggleSplit => self.rearrange(|rows| _ = rows.present(action)),
            Action::MoreContext => {
                if let Some(part) = self.cursor.part(&self.rows) {
                    self.rearrange(|rows| rows.reveal_around(part));
                }
            }
            _ => return self.cursor.navigate(action, &self.rows),
        }
        true
    }

    fn mouse(&mut self, event: MouseEvent, context: &mut Context) -> MouseOutcome {
        match event {
            MouseEvent::Press { point, target: Target::Scrollbar, .. } => {
                self.gesture = Some(Gesture::Scrollbar);
                self.drag(point);
            }
            MouseEvent::Press { target: Target::Change(ChangeTarget::File(file)), .. } => {
                self.cursor.go_to_file(file, &self.rows)
            }
            MouseEvent::Press { point, target: Target::Change(ChangeTarget::Gap { .. }), .. } => {
                self.point_at(point);
                self.activate(context);
            }
            // The second click of a double click would act on whatever has moved under the pointer.
            MouseEvent::Press { point, target: Target::Toolbar(action), unit, .. } => {
                self.point_at(point);
                if unit == SelectionUnit::Cluster || !matches!(action, Action::Revert | Action::Stage) {
                    context.intents.push(Intent::Act(action, String::new()));
                }
            }
            MouseEvent::Press { point, .. } if self.painted.overshoot(point) != 0 => {}
            MouseEvent::Press { point, unit, shift, ctrl, .. } => {
                let origin = if shift { self.cursor.origin.unwrap_or(self.cursor.row) } else { self.row_at(point) };
                self.gesture = Some(Gesture::Rows(origin.min(self.rows.height().saturating_sub(1))));
                self.drag(point);
                if ctrl {
                    context.intents.push(Intent::Act(Action::OpenSource, String::new()));
                } else if unit == SelectionUnit::Word {
                    self.gesture = None;
                    self.activate(context);
                }
            }
            MouseEvent::Drag { point, autoscroll } => {
                if autoscroll {
                    self.cursor.scroll_pixels(
                        self.painted.autoscroll_pixels(point),
                        self.painted.row_height,
                        &self.rows,
                    );
                }
                self.drag(point);
            }
            MouseEvent::Release(_) => self.gesture = None,
            MouseEvent::Wheel { pixels, .. } => self.cursor.scroll_pixels(pixels, self.painted.row_height, &self.rows),
        }
        if matches!(event, MouseEvent::Press { .. }) { MouseOutcome::Focus } else { MouseOutcome::Nothing }
    }

    fn menu(&mut self, point: Option<Point>) -> Vec<Item> {
        if let Some(point) = point.filter(|point| !self.cursor.rows().contains(&self.row_at(*point))) {
            self.point_at(point);
        }
        let Some(part) = self.cursor.part(&self.rows) else { return Vec::new() };
        let what = if part.hunk.is_some() { "hunk" } else { "file" };
        let buttons = controls::part_buttons(self.rows.changes(), part);
        let mut items =
            vec![Item::for_action("Comment…", Action::Comment), Item::for_action("Quote in the prompt", Action::Quote)];
        items.extend(
            buttons.iter().map(|button| Item::for_action(&format!("{} this {what}", button.label), button.action)),
        );
        items.push(Item::for_action("Show more context", Action::MoreContext));
        items.push(Item::for_action("Open the file here", Action::OpenSource));
        items.push(Item::for_action("Open in your editor", Action::OpenEditor));
        items
    }

    fn is_dragged_out(&self, point: Point) -> bool {
        matches!(self.gesture, Some(Gesture::Rows(_))) && self.painted.overshoot(point) != 0
    }

    fn find(&mut self, query: &str, _: &mut Context) {
        self.search = Search::new(query, &self.rows);
        self.cursor.move_to(self.search.first_from(self.cursor.row).unwrap_or(self.cursor.row), &self.rows);
    }

    fn step_search(&mut self, forwards: bool) {
        let row = self.cursor.row;
        let next = if forwards { self.search.first_from(row + 1) } else { self.search.last_before(row) };
        self.cursor.move_to(next.unwrap_or(row), &self.rows);
    }

    fn selected_text(&mut self) -> Option<String> {
        self.cursor.origin?;
        let rows = self.cursor.rows();
        let files = self.rows.file_at(rows.start)..=self.rows.file_at(rows.end - 1);
        let lines = files.flat_map(|file| self.rows.lines_in(file, rows.clone()));
        Some(lines.map(|line| line.line.raw).collect::<String>()).filter(|text| !text.is_empty())
    }

    fn clear_selection(&mut self) -> bool {
        self.cursor.origin.take().is_some()
    }

    fn copy_all(&mut self, context: &mut Context) {
        context.outbox.copy(unified(self.rows.files()), "the diff");
    }
}
