//! Asks before something that cannot be taken back.

use super::{Layer, Response, buttons, clicked_choice, dialog, dismiss};
use crate::protocol::{EventKind, Op, SessionId};
use crate::text::style::{Role, Style};
use crate::text::width::clip;
use crate::ui::context::Context;
use crate::ui::effect::Effect;
use crate::ui::frame::Frame;
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, Scope};

pub struct Confirm {
    title: &'static str,
    text: String,
    /// What the two buttons say.
    choices: [&'static str; 2],
    effect: Effect,
}

impl Confirm {
    pub fn quit() -> Self {
        let text = "The agent is still working.".to_owned();
        Self { title: "Quit?", text, choices: ["Stop it and quit", "Stay"], effect: Effect::Quit }
    }

    pub fn delete(session: SessionId, title: &str) -> Self {
        let (text, effect) = (format!("“{}”", clip(title, 44)), Effect::Agent(Op::DeleteSession(session)));
        Self { title: "Delete this session?", text, choices: ["Delete it for good", "Keep it"], effect }
    }
}

impl Layer for Confirm {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        match (clicked_choice(input, context), keys::action(input, &[Scope::Approval, Scope::Anywhere])) {
            (Some(0), _) | (_, Some(Action::Approve)) => {}
            (_, Some(Action::Quit)) if self.effect == Effect::Quit => {}
            (Some(_), _) | (_, Some(Action::Refuse)) => return Response::Closed,
            _ => return dismiss(input, context),
        }
        context.outbox.effects.push(self.effect.clone());
        Response::Closed
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Response {
        if matches!(event, EventKind::TurnEnded { .. }) { Response::Closed } else { Response::Passed }
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        dialog(frame, context.panels.overlay(50, 5), self.title, Role::Warning, |frame, mut body| {
            buttons(frame, body.take_bottom(1), &[("y", self.choices[0], true), ("n", self.choices[1], true)]);
            frame.label(body, &self.text, Style::TEXT);
        });
    }
}
