//! Shows the true diff or the exact command, and makes sure that an answer is meant.

use std::time::Instant;

use super::pager::Pager;
use super::review::{Material, Review};
use super::{GUARD, Layer, Response, buttons, clicked_choice, dialog};
use crate::protocol::{Answer, Approval, ApprovalId, Changes, EventKind, Op, Subject};
use crate::text::style::Role;
use crate::text::units::counted;
use crate::ui::context::{Context, Intent};
use crate::ui::frame::Frame;
use crate::ui::grid::Rect;
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, Scope};
use crate::ui::panels::Panels;

pub struct ApprovalDialog {
    id: ApprovalId,
    title: String,
    /// What "always" would allow, if it is offered.
    kind: Option<&'static str>,
    review: Review,
    pager: Pager,
    shown_at: Instant,
    armed_at: Instant,
    area: Rect,
    /// Nothing can be allowed before its last row has been on screen.
    seen_end: bool,
    /// Without that, scrolling keys go to the transcript.
    overflows: bool,
    /// Another dialog is on top of it.
    covered: bool,
    /// The key that asked for "always". It goes to the draft if it was only the start of a word.
    confirming: Option<String>,
}

impl ApprovalDialog {
    pub fn new(approval: Approval, context: &mut Context) -> Self {
        let edit = |title: String, changes| (title, "edits", Material::Changes(changes));
        let (title, kind, material) = match approval.subject {
            Subject::Edit(files) => {
                let whom = if files.len() == 1 { String::new() } else { format!(" to {} files", files.len()) };
                edit(format!("Apply this edit{whom}?"), Changes { files, caveats: Vec::new() })
            }
            Subject::Restore { action, changes } => {
                let files =
                    if changes.files.is_empty() { "no file".to_owned() } else { counted(changes.files.len(), "file") };
                edit(format!("{action}, and restore {files}?"), changes)
            }
            Subject::Command { command, directory } => {
                ("Run this command?".to_owned(), "commands", Material::Command { command, directory })
            }
        };
        Self {
            id: approval.id,
            title,
            kind: approval.offers_always.then_some(kind),
            review: Review::new(material, context),
            pager: Pager::default(),
            shown_at: context.now,
            armed_at: context.now + GUARD,
            area: Rect::default(),
            seen_end: false,
            overflows: false,
            covered: false,
            confirming: None,
        }
    }

    fn answer(&mut self, answer: Answer, context: &mut Context) -> Response {
        if answer != Answer::Refuse && !self.seen_end {
            return Response::Taken;
        }
        context.outbox.send(Op::Answer(self.id, answer));
        Response::Closed
    }

    fn click(&mut self, choice: usize, context: &mut Context) -> Response {
        match (self.confirming.take(), choice) {
            (None, 0) => return self.answer(Answer::Once, context),
            (None, 1) => return self.answer(Answer::Refuse, context),
            (None, _) => self.confirming = Some(String::new()),
            (Some(_), 0) => return self.answer(Answer::Always, context),
            (Some(_), _) => {}
        }
        Response::Taken
    }
}

impl Layer for ApprovalDialog {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        if self.covered {
            return Response::Passed;
        }
        match input {
            Input::Wheel { point, .. } if context.is_on_dialog(*point) => {
                self.pager.input(input);
                return Response::Taken;
            }
            Input::Press { .. } if context.now >= self.shown_at + GUARD => {
                return clicked_choice(input, context).map_or(Response::Passed, |choice| self.click(choice, context));
            }
            Input::Text(_) | Input::Key(_) | Input::Paste(_) => {}
            Input::Preedit(text) if !text.is_empty() => {}
            _ => return Response::Passed,
        }
        let armed = context.now >= self.armed_at;
        let is_key = matches!(input, Input::Key(_));
        match (self.confirming.take(), keys::action(input, &[Scope::Approval, Scope::Prompt])) {
            (Some(_), Some(Action::Send)) => return self.answer(Answer::Always, context),
            (Some(_), Some(Action::Refuse)) if is_key => return Response::Taken,
            (Some(held), _) => context.intents.push(Intent::Type(held)),
            (None, Some(Action::Refuse)) if armed || is_key => return self.answer(Answer::Refuse, context),
            (None, Some(Action::Approve)) if armed => return self.answer(Answer::Once, context),
            (None, Some(Action::ApproveAlways)) if armed && self.kind.is_some() => {
                self.confirming = Some(if let Input::Text(text) = input { text.clone() } else { String::new() });
                return Response::Taken;
            }
            (None, _) if armed && is_key && self.overflows && self.pager.input(input) => return Response::Taken,
            (None, _)
                if armed
                    && matches!(keys::action(input, &[Scope::Anywhere]), Some(Action::PageUp | Action::PageDown)) =>
            {
                return Response::Passed;
            }
            (None, _) => {}
        }
        self.armed_at = context.now + GUARD;
        Response::Passed
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Response {
        match event {
            EventKind::ApprovalSettled(id) if *id == self.id => Response::Closed,
            // The agent asks again, after this, what is still open.
            EventKind::SessionOpened(..) => Response::Closed,
            _ => Response::Passed,
        }
    }

    fn lets_typing_through(&self, now: Instant) -> bool {
        now < self.armed_at
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock(|cells| {
            self.review.lay_out(cells);
            self.review.height() + 2
        });
    }

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context) {
        if std::mem::replace(&mut self.covered, !on_top) || !on_top {
            (self.shown_at, self.armed_at) = (context.now, context.now + GUARD);
        }
        let (area, armed) = (self.area, context.now >= self.armed_at);
        if !armed && on_top {
            frame.wake_at(self.armed_at);
        }
        let (height, kind) = (self.review.height(), self.kind.unwrap_or_default());
        dialog(frame, area, &self.title, Role::Warning, |frame, mut body| {
            let footer = body.take_bottom(usize::from(body.height > 1));
            body.take_bottom(usize::from(body.height > 3 || body.height > height));
            let shown = self.pager.rows(frame, area, body.height, height);
            let below = height - shown.end;
            self.overflows = shown.len() < height;
            self.seen_end |= on_top && below == 0 && body.height > 0 && body.width > 0;
            self.review.paint(frame, body, shown, context);
            if below > 0 {
                frame.hints(
                    area,
                    &[
                        ("↓", &counted(below, "more row")),
                        ("PageDown, End", if self.seen_end { "scroll" } else { "to read it all first" }),
                    ],
                );
            }
            let always =
                if footer.width >= 64 { format!("Allow all {kind} in this session") } else { "Always".to_owned() };
            let may_allow = armed && self.seen_end;
            match self.confirming {
                Some(_) => buttons(frame, footer, &[("Enter", &always, may_allow), ("Esc", "Back", true)]),
                None => buttons(
                    frame,
                    footer,
                    &[("y", "Allow", may_allow), ("n", "Refuse", armed), ("a", &always, may_allow)]
                        [..2 + usize::from(self.kind.is_some())],
                ),
            }
        });
    }
}
