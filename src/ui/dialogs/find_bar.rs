//! The field under the transcript that searches it, or the document in its place.

use super::{Handled, Layer, clicked_choice, dialog};
use crate::text::style::{Role, Style};
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::{Frame, Node, NodeKind};
use crate::ui::canvas::grid::Rect;
use crate::ui::context::{Context, Intent};
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::widgets::buttons::{self, Button};
use crate::ui::widgets::field::Field;

/// The docked search field, with its count of matches.
#[derive(Default)]
pub struct FindBar {
    query: Field,
    area: Rect,
}

impl Layer for FindBar {
    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        let clicked = clicked_choice(input, context)
            .map(|choice| [Action::Previous, Action::Next, Action::Escape][choice.min(2)]);
        let before = self.query.text().to_owned();
        match clicked.or(bindings::action(input, &[Scope::Find, Scope::Anywhere])) {
            Some(Action::Escape) => {
                context.intents.push(Intent::Find(String::new()));
                return Handled::Closed;
            }
            Some(action @ (Action::Next | Action::Previous)) => {
                context.intents.push(Intent::StepSearch { forwards: action == Action::Next })
            }
            Some(
                Action::PageUp
                | Action::PageDown
                | Action::Copy
                | Action::CopySelection
                | Action::CopyOrStop
                | Action::Paste,
            ) => {
                return Handled::Passed;
            }
            Some(action) if action.is_window_wide() => return Handled::Passed,
            _ if !self.query.input(input) && !matches!(input, Input::Key(_)) => return Handled::Passed,
            _ if self.query.text() != before => context.intents.push(Intent::Find(self.query.text().to_owned())),
            _ => {}
        }
        Handled::Taken
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock(|_| 1);
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        dialog(frame, self.area, "Find", Role::Accent, |frame, mut body| {
            if body.width >= 40 {
                buttons::paint(frame, body.take_right(13), &["↑", "↓", "Esc"].map(Button::bare));
            }
            let (count, role) = match context.search_position {
                _ if self.query.text().is_empty() => (String::new(), Role::Muted),
                (_, 0) => ("no matches".to_owned(), Role::Warning),
                (current, all) => (format!("{current} of {all}"), Role::Muted),
            };
            frame.add_node(|| Node::new(NodeKind::Status, "Matches", body).with_value(count.clone()).announced());
            frame.label(body.take_right(count.len() + 2), &format!(" {count}"), Style::fg(role));
            self.query.paint(frame, body, "Text to find, folded text included");
        });
    }
}
