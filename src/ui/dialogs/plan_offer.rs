//! Asks whether to carry out the plan that the model has proposed.

use std::time::Instant;

use super::guard::{Guard, Sent, answer_word, button_key};
use super::{Handled, Hint, Layer, LayerKind, dialog, hints};
use crate::protocol::{Body, EventKind, Mode, Outcome, Transcript};
use crate::text::style::Role;
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::context::{Context, Intent};
use crate::ui::input::Input;
use crate::ui::input::bindings::{Action, Scope, key_for};
use crate::ui::widgets::buttons::{self, Button};

const CHOICES: [(Action, &str); 4] = [
    (Action::Approve, "Yes"),
    (Action::ApproveAlways, "Yes, accept its edits"),
    (Action::EditPlan, "Edit it"),
    (Action::Escape, "Not yet"),
];

/// A bar under the plan. The prompt stays live, since a message is how a plan is sent back.
pub struct PlanOffer {
    plan: String,
    guard: Guard,
    area: Rect,
}

impl PlanOffer {
    /// Returns the offer of the answer that ends a transcript, if its turn has gone well.
    pub fn of(transcript: &Transcript, now: Instant) -> Option<Self> {
        let mut bodies = transcript.slots().iter().rev().map(|slot| &slot.entry.body);
        let is_complete = matches!(bodies.next()?, Body::Summary(summary) if summary.outcome == Outcome::Complete);
        let Body::Reply(reply) = bodies.find(|body| !matches!(body, Body::Notice(_)))? else { return None };
        let plan = reply.text.trim().to_owned();
        let is_offered = is_complete && !plan.is_empty() && !transcript.has_newer();
        is_offered.then(|| Self { plan, guard: Guard::new(now), area: Rect::default() })
    }

    fn buttons(is_enabled: bool) -> Vec<Button> {
        let button =
            |(action, label): (Action, &str)| Button { key: button_key(action), label: label.into(), is_enabled };
        CHOICES.into_iter().map(button).collect()
    }

    fn answer(&self, action: Action, context: &mut Context) -> Handled {
        let run = |name: &str, argument: &str| Intent::Run(name.to_owned(), argument.to_owned());
        match action {
            Action::Approve => context.intents.push(run("accept-plan", "")),
            Action::ApproveAlways => {
                context.intents.extend([run("mode", Mode::AcceptEdits.name()), run("accept-plan", "")])
            }
            Action::EditPlan => context.intents.push(Intent::Prefix(format!("/accept-plan {}\n", self.plan))),
            Action::Refuse | Action::Escape => {}
            _ => return Handled::Passed,
        }
        Handled::Closed
    }
}

impl Layer for PlanOffer {
    fn kind(&self) -> LayerKind {
        LayerKind::SetupPrompt
    }

    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        let clicked = self.guard.click(input, context).and_then(|index| CHOICES.get(index)).map(|(action, _)| *action);
        if let Some(action) = clicked.or_else(|| self.guard.action(input, &[Scope::Plan, Scope::Approval], context)) {
            return self.answer(action, context);
        }
        match self.guard.sent(input, context, |draft| answer_word(draft).filter(|action| *action != Action::SaveRules))
        {
            Some(Sent::Answer(action)) => {
                context.intents.push(Intent::TakeAnswer);
                self.answer(action, context)
            }
            Some(Sent::TooEarly) => Handled::Taken,
            _ => Handled::Passed,
        }
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Handled {
        match event {
            EventKind::WorkStarted(_) | EventKind::SessionOpened(..) => Handled::Closed,
            EventKind::Status(status) if !status.policy.is_planning => Handled::Closed,
            _ => Handled::Passed,
        }
    }

    fn user_returned(&mut self, now: Instant) {
        self.guard.restart(now);
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock_beside(|cells| buttons::rows(&Self::buttons(true), cells));
    }

    fn is_visible(&self) -> bool {
        self.area.height >= 3
    }

    fn needs_user(&self) -> bool {
        true
    }

    fn prompt_hints(&self, _: &Context) -> Vec<Hint> {
        hints(&[(&key_for(Action::Send), "send the plan back with what to change")])
    }

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context) {
        self.guard.paint(frame, on_top && self.is_visible(), context);
        if self.is_visible() {
            let buttons = Self::buttons(self.guard.is_armed(context));
            dialog(frame, self.area, "Carry out this plan?", Role::Info, |frame, body| {
                buttons::paint(frame, body, &buttons)
            });
        }
    }
}
