//! Asks for the text of a comment on some lines of the review.

use super::{Handled, Layer, clicked_choice, dialog, dismiss_writing};
use crate::text::style::Role;
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::context::{Context, Intent};
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope, key_for};
use crate::ui::widgets::buttons::{self, Button};
use crate::ui::widgets::text_area::TextArea;

const TEXT_ROWS: usize = 3;
const CHOICES: [Action; 3] = [Action::Send, Action::Escape, Action::ClearDraft];

/// A field under the review, where it leaves the lines in view.
pub struct CommentDialog {
    title: String,
    text: TextArea,
    /// The comment has been saved before, and so can be removed.
    exists: bool,
    area: Rect,
}

impl CommentDialog {
    pub fn new(place: &str, text: &str) -> Self {
        let title = format!("Comment on {place}");
        Self { title, text: TextArea::holding(text), exists: !text.is_empty(), area: Rect::default() }
    }

    fn cancel(&self, context: &mut Context) -> Handled {
        context.intents.push(Intent::SetCommentAside(self.text.editor.text().to_owned()));
        Handled::Closed
    }
}

impl Layer for CommentDialog {
    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        let clicked = clicked_choice(input, context).and_then(|index| CHOICES.get(index).copied());
        // The key that sends the comments saves this one first.
        let sends_all = bindings::exact_action(input, &[Scope::Review]) == Some(Action::SendComments);
        let text = match (clicked, bindings::action(input, &[Scope::Prompt])) {
            (Some(Action::Escape), _) => return self.cancel(context),
            (Some(Action::ClearDraft), _) => "",
            (Some(_), _) | (_, Some(Action::Send)) => self.text.editor.text(),
            _ if sends_all => self.text.editor.text(),
            _ if self.text.input(input) => return Handled::Taken,
            _ => {
                let handled = dismiss_writing(input, context);
                return if handled == Handled::Closed { self.cancel(context) } else { handled };
            }
        };
        context.intents.push(Intent::SaveComment(text.trim().to_owned()));
        context.intents.extend(sends_all.then(|| Intent::Act(Action::SendComments, String::new())));
        Handled::Closed
    }

    fn leave(&mut self, context: &mut Context) {
        context.intents.push(Intent::SaveComment(self.text.editor.text().trim().to_owned()));
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock(|_| TEXT_ROWS + 1);
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, _: &mut Context) {
        let button = |key: String, label: &str| Button { key, label: label.to_owned(), is_enabled: true };
        let mut buttons = vec![button(key_for(Action::Send), "Save"), button("Esc".to_owned(), "Cancel")];
        buttons.extend(self.exists.then(|| Button::bare("Remove")));
        dialog(frame, self.area, &self.title, Role::Accent, |frame, mut body| {
            buttons::paint(frame, body.take_bottom(usize::from(body.height > 1)), &buttons);
            self.text.paint(frame, body, "What should change here?");
        });
    }
}
