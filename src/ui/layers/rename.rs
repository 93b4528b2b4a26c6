//! Asks for a session's new title.

use super::field::Field;
use super::{Layer, Response, dialog, dismiss};
use crate::protocol::{Op, Order};
use crate::text::style::Role;
use crate::ui::context::Context;
use crate::ui::frame::Frame;
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, Scope};

pub struct Rename(Field);

impl Rename {
    pub fn new(title: &str) -> Self {
        Self(Field::holding(title))
    }
}

impl Layer for Rename {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        match keys::action(input, &[Scope::Prompt]) {
            Some(Action::Send) if !self.0.text().trim().is_empty() => {
                context.outbox.send(Op::Order(Order::Rename(self.0.text().to_owned())));
                Response::Closed
            }
            _ if self.0.input(input) => Response::Taken,
            _ => dismiss(input, context),
        }
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        let area = context.panels.overlay(60, 3);
        dialog(frame, area, "Rename the session", Role::Accent, |frame, body| {
            self.0.paint(frame, body, "Title");
            frame.hints(area, &[("Enter", "rename"), ("Esc", "close")]);
        });
    }
}
