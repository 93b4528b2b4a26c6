//! Asks before quitting while work is running.

use super::{Layer, Response, buttons, clicked_choice, dialog, dismiss};
use crate::protocol::EventKind;
use crate::text::style::{Role, Style};
use crate::ui::context::Context;
use crate::ui::effect::Effect;
use crate::ui::frame::Frame;
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, Scope};

pub struct ConfirmQuit;

impl Layer for ConfirmQuit {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        match (clicked_choice(input, context), keys::action(input, &[Scope::Approval, Scope::Anywhere])) {
            (Some(0), _) | (_, Some(Action::Approve | Action::Quit)) => {
                context.outbox.effects.push(Effect::Quit);
                Response::Closed
            }
            (Some(_), _) | (_, Some(Action::Refuse)) => Response::Closed,
            _ => dismiss(input, context),
        }
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Response {
        if matches!(event, EventKind::TurnEnded { .. }) { Response::Closed } else { Response::Passed }
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        dialog(frame, context.panels.overlay(48, 5), "Quit?", Role::Warning, |frame, mut body| {
            buttons(frame, body.take_bottom(1), &[("y", "Stop it and quit", true), ("n", "Stay", true)]);
            frame.label(body, "The agent is still working.", Style::TEXT);
        });
    }
}
