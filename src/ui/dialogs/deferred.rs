//! Holds back a dialog that arrived after the user had gone on typing, since it would take the keys.

use std::time::Instant;

use super::guard::Guard;
use super::{Handled, Layer, LayerKind, dialog};
use crate::protocol::EventKind;
use crate::text::style::Role;
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::context::Context;
use crate::ui::input::Input;
use crate::ui::input::bindings::{Action, Scope, key_for};
use crate::ui::widgets::buttons::{self, Button};

/// A bar above the prompt from which a modal dialog can be opened.
pub struct Deferred {
    dialog: Box<dyn Layer>,
    is_wanted: bool,
    guard: Guard,
    area: Rect,
}

impl Deferred {
    pub fn new(dialog: Box<dyn Layer>, now: Instant) -> Self {
        Self { dialog, is_wanted: false, guard: Guard::new(now), area: Rect::default() }
    }
}

impl Layer for Deferred {
    fn kind(&self) -> LayerKind {
        LayerKind::SetupPrompt
    }

    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        let clicked = self.guard.click(input, context).map(|index| [Action::Approve, Action::Escape][index.min(1)]);
        match clicked.or_else(|| self.guard.action(input, &[Scope::Approval], context)) {
            Some(action @ (Action::Approve | Action::Refuse | Action::Escape)) => {
                self.is_wanted = action == Action::Approve;
                Handled::Closed
            }
            _ => Handled::Passed,
        }
    }

    fn successor(self: Box<Self>) -> Option<Box<dyn Layer>> {
        self.is_wanted.then_some(self.dialog)
    }

    /// Closes the bar once a turn has begun or another session is open, as its dialog may then be out of date.
    fn event(&mut self, event: &EventKind, _: &mut Context) -> Handled {
        if matches!(event, EventKind::WorkStarted(_) | EventKind::SessionOpened(..)) {
            Handled::Closed
        } else {
            Handled::Passed
        }
    }

    fn user_returned(&mut self, now: Instant) {
        self.guard.restart(now);
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock_beside(|_| 1);
    }

    fn is_visible(&self) -> bool {
        self.area.height >= 3
    }

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context) {
        self.guard.paint(frame, on_top && self.is_visible(), context);
        if !self.is_visible() {
            return;
        }
        let buttons = [
            Button { key: key_for(Action::Approve), label: "Show it".into(), is_enabled: self.guard.is_armed(context) },
            Button { key: "Esc".into(), label: "Close".into(), is_enabled: true },
        ];
        dialog(frame, self.area, "What you asked for is ready", Role::Border, |frame, body| {
            buttons::paint(frame, body, &buttons);
        });
    }
}
