//! Opens, shows and closes tabs, and does what a file's tab or the review asks of the window.

use super::openings::Opened;
use super::side_by_side::SideBySide;
use super::{App, Focus};
use crate::protocol::{DiffScope, Notice, Op};
use crate::ui::canvas::frame::Point;
use crate::ui::canvas::grid::Rect;
use crate::ui::dialogs::{Confirm, Picker};
use crate::ui::effect::{FileRequest, Preference};
use crate::ui::pictures::Viewable;
use crate::ui::views::{FilePlace, ReviewView, TRANSCRIPT_TAB};

impl App {
    /// Shows a tab. A document takes the focus, and the transcript gives it to the prompt.
    pub(super) fn show_tab(&mut self, number: usize) {
        if self.session.tabs.show(number) {
            self.focus = if number == TRANSCRIPT_TAB { Focus::Prompt } else { Focus::Viewer };
        }
    }

    pub(super) fn close_tab(&mut self, number: usize) {
        if !self.end_shell(number) {
            return;
        }
        let is_review = self.session.tabs.view(number).as_review().is_some();
        let has_comments = is_review && self.session.move_comments_to_draft();
        self.session.tabs.close(number);
        self.show_tab(if has_comments { TRANSCRIPT_TAB } else { self.session.tabs.active_number() });
    }

    /// Returns the number of the tab that is painted at a point.
    pub(super) fn tab_at(&self, point: Point) -> usize {
        match (self.context.panels.pair, self.session.tabs.latest_number()) {
            (Some([_, beside]), Some(latest)) if point.column >= beside.border.x => latest,
            (Some(_), _) => TRANSCRIPT_TAB,
            (None, _) => self.session.tabs.active_number(),
        }
    }

    /// Returns the area that a tab would have if it were opened now.
    pub(super) fn tab_area(&self) -> Rect {
        let whole = self.context.panels.transcript;
        self.side_by_side.split(whole).map_or(whole, |[_, beside]| beside).inner
    }

    pub(super) fn toggle_beside(&mut self) {
        let side_by_side = &mut self.side_by_side;
        if !SideBySide::fits(self.context.panels.transcript) {
            let remedy = if self.context.panels.sidebar.is_some() { ", or hide the sidebar" } else { "" };
            return self.context.notify(Notice::warning(format!("There is no room for two. Widen the window{remedy}")));
        }
        side_by_side.is_wanted ^= true;
        self.context.outbox.file(FileRequest::Prefer(Preference::Beside(side_by_side.is_wanted)));
        if self.session.tabs.latest_number().is_none() {
            let text = if side_by_side.is_wanted { "Tabs will open beside" } else { "Tabs will open in full" };
            self.context.notify(Notice::info(text));
        }
    }

    /// Opens the file that an argument names, or the picker if there is none.
    pub(super) fn open_file(&mut self, argument: &str) {
        self.context.notices.clear();
        let place = FilePlace::parse(argument);
        if argument.is_empty() {
            self.layers.open(Picker::files(&place, &mut self.context));
        } else {
            self.openings.start(place, &mut self.context.outbox);
        }
    }

    pub(super) fn file_opened(&mut self, opened: Opened) {
        match opened {
            Opened::NotYet => {}
            Opened::Document(document, line) => {
                self.session.tabs.open_document(document);
                if let Some(line) = line {
                    self.session.tabs.active().go_to_line(line);
                }
                // A user who has typed on expects Enter and the arrows to stay with the draft.
                if self.layers.awaits_answer() {
                    self.focus = Focus::Viewer;
                }
            }
            Opened::Picture(picture) => {
                let focus = if self.layers.awaits_answer() { Focus::Viewer } else { self.focus };
                self.context.pictures.note_file(picture.name.clone(), Ok(&picture));
                self.open_viewable(Viewable { attachment: picture.without_content(), is_in_workspace: true });
                self.focus = focus;
            }
            Opened::Secret(place) => self.layers.confirm(Confirm::secret(place, self.context.now)),
            Opened::Ambiguous(place) => {
                let picker = Picker::files(&place, &mut self.context);
                self.layers.open_awaited(picker, self.context.now);
            }
            Opened::Failed { reason, command } => {
                self.context.notify(Notice::error(reason));
                if let Some(command) = command {
                    self.session.prompt.restore(&command);
                }
            }
        }
    }

    /// Opens the user's editor at the place that an argument names, or else where the active tab is.
    pub(super) fn open_editor(&mut self, argument: &str) {
        let place =
            if argument.is_empty() { self.session.tabs.active().place() } else { Some(FilePlace::parse(argument)) };
        match place {
            Some(FilePlace { path, line }) => {
                _ = self.context.outbox.send(Op::OpenEditor { path, line: line.unwrap_or(1) })
            }
            None => self.context.notify(Notice::warning("No file is in view. /editor PATH:LINE names one")),
        }
    }

    /// Shows the review of a scope. Without one, an open review stays as it is.
    pub(super) fn open_review(&mut self, argument: &str) {
        let scope = DiffScope::named(argument);
        if let Err(problem) = self.session.state.status.commands.invoke("diff", argument) {
            return self.context.notify(Notice::warning(problem.to_string()));
        }
        match self.session.tabs.review() {
            Some((number, review)) => {
                if let Some(scope) = scope {
                    review.show_scope(scope);
                }
                self.files_may_have_changed();
                self.show_tab(number);
            }
            None => {
                self.session.tabs.open(Box::new(ReviewView::new(scope.unwrap_or_default(), &mut self.context)));
                self.focus = Focus::Viewer;
            }
        }
    }

    /// Puts what is selected in the view at the end of the draft, on lines of its own.
    pub(super) fn quote(&mut self) {
        // The transcript is the model's own, so from there the key means the shell.
        let active = self.session.tabs.active_number();
        let number = self.shell_tab().filter(|_| active == TRANSCRIPT_TAB).unwrap_or(active);
        match self.session.tabs.view(number).quotation(&self.context) {
            Err(reason) => self.context.notify(Notice::warning(reason)),
            Ok(quotation) => {
                self.session.tabs.view(number).clear_selection();
                let end = self.draft().len();
                let gap = if end == 0 || self.draft().ends_with('\n') { "" } else { "\n" };
                self.session.prompt.editor.select(end..end);
                self.type_in(&format!("{gap}{quotation}"));
            }
        }
    }
}
