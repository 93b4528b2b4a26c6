//! Asks for one line: a session's title, a host, a path or a key.

use super::{Handled, Layer, dialog, dismiss};
use crate::protocol::{Op, Status};
use crate::text::style::Role;
use crate::ui::canvas::frame::Frame;
use crate::ui::context::{Context, Intent};
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::widgets::field::Field;

/// A modal text field for one line.
pub struct LineInput {
    title: String,
    placeholder: &'static str,
    verb: &'static str,
    field: Field,
    /// Returns what to do with the line.
    intent: fn(String) -> Intent,
}

impl LineInput {
    pub fn title(current: &str) -> Self {
        let title = "Rename the session".to_owned();
        Self {
            title,
            placeholder: "Title",
            verb: "rename",
            field: Field::holding(current),
            intent: |title| Intent::Run("rename".to_owned(), title),
        }
    }

    pub fn line_number() -> Self {
        Self {
            title: "Go to a line".to_owned(),
            placeholder: "Its number",
            verb: "go",
            field: Field::default(),
            intent: |number| Intent::Act(Action::GoToLine, number),
        }
    }

    pub fn attachment() -> Self {
        Self {
            title: "Attach a picture or a text file".to_owned(),
            placeholder: "Its path, such as ~/Pictures/shot.png",
            verb: "attach",
            field: Field::default(),
            intent: |path| Intent::Act(Action::Attach, path),
        }
    }

    pub fn host(status: &Status) -> Self {
        Self {
            title: format!("The server for {}, now {}", status.provider, status.server),
            placeholder: "host:port, or a URL",
            verb: "connect",
            field: Field::default(),
            intent: |host| Intent::Act(Action::NameHost, host),
        }
    }

    pub fn key(status: &Status, key: &str) -> Self {
        Self {
            title: format!("The key for {} at {}", status.provider, status.server),
            placeholder: "Paste it here; it is not shown",
            verb: "use it",
            field: Field::secret(key),
            intent: |key| Intent::Send(Op::SetKey(key)),
        }
    }
}

impl Layer for LineInput {
    fn is_centred(&self) -> bool {
        true
    }

    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        match bindings::action(input, &[Scope::Menu]) {
            Some(Action::Activate) if !self.field.text().trim().is_empty() => {
                context.intents.push((self.intent)(self.field.text().to_owned()));
                Handled::Closed
            }
            _ if self.field.input(input) => Handled::Taken,
            _ => dismiss(input, context),
        }
    }

    fn takes_secret(&self) -> bool {
        self.field.is_secret()
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        let area = context.panels.overlay(60, 3);
        dialog(frame, area, &self.title, Role::Accent, |frame, body| {
            self.field.paint(frame, body, self.placeholder);
            frame.hints(area, &[("Enter", self.verb), ("Esc", "close")]);
        });
    }
}
