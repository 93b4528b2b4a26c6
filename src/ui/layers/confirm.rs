//! Asks before something that cannot be taken back.

use std::path::Path;
use std::time::Instant;

use super::{GUARD, Layer, Response, buttons, clicked_choice, dialog, dismiss};
use crate::protocol::{AfterCancel, EventKind, Op, Status};
use crate::text::style::{Role, Style};
use crate::text::units::counted;
use crate::text::width::clip;
use crate::ui::context::{Context, Intent};
use crate::ui::effect::Effect;
use crate::ui::frame::Frame;
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, Scope};

pub struct Confirm {
    title: &'static str,
    text: String,
    /// What the two buttons say.
    choices: [&'static str; 2],
    /// Of a yes.
    effects: Vec<Effect>,
    /// Until then, a letter is taken for typing that ran on.
    armed_at: Option<Instant>,
}

impl Confirm {
    pub fn quit(status: &Status) -> Self {
        let text = match (status.tasks, status.relay.waiting) {
            (0, 0) => "The agent is still working.".to_owned(),
            (0, waiting) => format!("{} would be lost.", counted(waiting, "relayed task")),
            (tasks, _) => format!("{} would be stopped.", counted(tasks, "background task")),
        };
        Self {
            title: "Quit?",
            text,
            choices: ["Stop it and quit", "Stay"],
            // Leaving alone would not stop a remote turn that another client has started.
            effects: vec![Effect::Agent(Op::Cancel(AfterCancel::Hold)), Effect::Quit],
            armed_at: None,
        }
    }

    /// It stays until the answer is yes, or another project is opened.
    pub fn workspace(path: &Path, now: Instant) -> Self {
        let text = format!("All of {} can be changed, with no undo.", clip(&path.to_string_lossy(), 24));
        let choices = ["Work here", "Open a project"];
        Self { title: "Work in this folder?", text, choices, effects: Vec::new(), armed_at: Some(now + GUARD) }
    }

    fn insist(&mut self, input: &Input, context: &mut Context) -> Response {
        let is_armed = self.armed_at.is_none_or(|time| context.now >= time);
        match (clicked_choice(input, context), keys::action(input, &[Scope::Approval, Scope::Anywhere])) {
            (Some(0), _) | (_, Some(Action::Approve)) if is_armed => return Response::Closed,
            (Some(1), _) | (_, Some(Action::Refuse)) => {
                context.intents.push(Intent::Act(Action::ChooseProject, String::new()))
            }
            (_, Some(action)) if action.is_window_wide() => return Response::Passed,
            _ => {}
        }
        Response::Taken
    }

    pub fn delete(title: &str, ops: impl IntoIterator<Item = Op>, now: Instant) -> Self {
        let (text, effects) = (format!("“{}”", clip(title, 44)), ops.into_iter().map(Effect::Agent).collect());
        Self {
            title: "Delete this session?",
            text,
            choices: ["Delete it for good", "Keep it"],
            effects,
            armed_at: Some(now + GUARD),
        }
    }
}

impl Layer for Confirm {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        if self.effects.is_empty() {
            return self.insist(input, context);
        }
        match (clicked_choice(input, context), keys::action(input, &[Scope::Approval, Scope::Anywhere])) {
            (_, action)
                if let (Input::Text(text), Some(armed_at)) = (input, self.armed_at)
                    && (context.now < armed_at || action.is_none()) =>
            {
                context.intents.push(Intent::Type(text.clone()));
                return Response::Closed;
            }
            (Some(0), _) | (_, Some(Action::Approve)) => {}
            (_, Some(Action::Quit)) if self.effects.contains(&Effect::Quit) => {}
            (Some(_), _) | (_, Some(Action::Refuse)) => return Response::Closed,
            _ => return dismiss(input, context),
        }
        context.outbox.effects.append(&mut self.effects);
        Response::Closed
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Response {
        if matches!(event, EventKind::TurnEnded { .. }) && !self.effects.is_empty() {
            Response::Closed
        } else {
            Response::Passed
        }
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        let unarmed_until = self.armed_at.filter(|time| context.now < *time).inspect(|time| frame.wake_at(*time));
        dialog(
            frame,
            context.panels.overlay(if self.effects.is_empty() { 68 } else { 50 }, 5),
            self.title,
            Role::Warning,
            |frame, mut body| {
                buttons(
                    frame,
                    body.take_bottom(1),
                    &[("y", self.choices[0], unarmed_until.is_none()), ("n", self.choices[1], true)],
                );
                frame.label(body, &self.text, Style::TEXT);
            },
        );
    }
}
