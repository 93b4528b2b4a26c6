//! The dialog of `/diff`.

use super::review::ChangeList;
use super::{Handled, Layer, dialog, dismiss};
use crate::protocol::{Changes, FileDiff, unified};
use crate::text::style::Role;
use crate::ui::canvas::frame::Frame;
use crate::ui::context::Context;
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::widgets::pager::Pager;
use crate::util::counted;

/// Shows all that the session has changed.
pub struct DiffDialog {
    title: String,
    changes: ChangeList,
    pager: Pager,
}

impl DiffDialog {
    pub fn new(changes: Changes, context: &mut Context) -> Self {
        let (added, removed) = FileDiff::totals(&changes.files);
        Self {
            title: format!("Changed by this session: {}, +{added} -{removed}", counted(changes.files.len(), "file")),
            changes: ChangeList::new(changes, context),
            pager: Pager::default(),
        }
    }
}

impl Layer for DiffDialog {
    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        match bindings::action(input, &[Scope::Sheet, Scope::Anywhere]) {
            Some(Action::Escape) => return Handled::Closed,
            Some(Action::Copy) => context.copy(unified(self.changes.files()), "the diff"),
            Some(step @ (Action::Next | Action::Previous)) => {
                self.pager.go_to(self.changes.step_file(step == Action::Next));
            }
            _ if self.pager.input(input) => {}
            _ => return dismiss(input, context),
        }
        Handled::Taken
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        if let Some(row) = self.changes.lay_out(context.panels.overlay(usize::MAX, usize::MAX).inset(2, 1).width) {
            self.pager.go_to(row);
        }
        let height = self.changes.height();
        let area = context.panels.overlay(usize::MAX, height + 2);
        dialog(frame, area, &self.title, Role::Accent, |frame, body| {
            let shown = self.pager.rows(frame, area, body.height, height);
            self.changes.paint(frame, body, shown, context);
            let file = self.changes.position().map_or("file".to_owned(), |position| format!("file {position}"));
            frame.hints(area, &[("Esc", "close"), ("↑↓", "scroll"), ("[ ]", &file), ("Ctrl+Y", "copy")]);
        });
    }
}
