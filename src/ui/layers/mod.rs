//! Dialogs: one stack, painted back to front and offered input front to back.

mod approval;
mod confirm_quit;
mod help;
mod model_picker;
mod pager;

pub use approval::ApprovalDialog;
pub use confirm_quit::ConfirmQuit;
pub use help::Help;
pub use model_picker::ModelPicker;

use std::time::Instant;

use super::context::Context;
use super::frame::{Frame, NodeKind, Target};
use super::grid::Rect;
use super::input::Input;
use super::keys::{self, Action, Scope};
use super::panels::Panels;
use crate::protocol::EventKind;
use crate::text::style::{Role, Style};
use crate::text::width::width;

#[derive(Clone, Copy, PartialEq)]
pub enum Response {
    Taken,
    /// The next layer down gets it.
    Passed,
    Closed,
}

pub trait Layer {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response;

    fn paint(&mut self, frame: &mut Frame, context: &mut Context);

    fn event(&mut self, _: &EventKind, _: &mut Context) -> Response {
        Response::Passed
    }

    /// Takes room from the panels, before anything is painted.
    fn reserve(&mut self, _: &mut Panels) {}

    /// Whether typing still reaches the prompt.
    fn lets_typing_through(&self, _: Instant) -> bool {
        false
    }
}

/// What a modal dialog does with input that it has no use of its own for.
fn dismiss(input: &Input, context: &Context) -> Response {
    match (input, keys::action(input, &[Scope::Anywhere])) {
        (_, Some(Action::Escape | Action::CopyOrStop)) => Response::Closed,
        (_, Some(Action::Quit | Action::Paste)) => Response::Passed,
        (Input::Press { point, .. }, _)
            if !matches!(context.target_at(*point), Some(Target::Dialog | Target::Choice(_))) =>
        {
            Response::Closed
        }
        _ => Response::Taken,
    }
}

fn clicked_choice(input: &Input, context: &Context) -> Option<usize> {
    let Input::Press { point, .. } = input else { return None };
    if let Some(Target::Choice(index)) = context.target_at(*point) { Some(index) } else { None }
}

/// Paints a dialog's box on a pane of its own, and `body` with the area inside.
fn dialog<T>(frame: &mut Frame, area: Rect, title: &str, ink: Role, body: impl FnOnce(&mut Frame, Rect) -> T) -> T {
    frame.with_pane(area, 0, |frame| {
        frame.hit(area, Target::Dialog);
        frame.border(area, title, ink, true);
        let result = body(frame, area.inset(2, 1));
        let text = frame.nodes.is_some().then(|| frame.pane_text());
        frame.node(NodeKind::Dialog, title, area, true, || text.unwrap_or_default());
        result
    })
}

/// A row of buttons, each a key and its meaning. The last meanings go first when room is short.
fn buttons(frame: &mut Frame, mut area: Rect, buttons: &[(&str, &str)], enabled: bool) {
    let needed = |worded: usize| {
        buttons
            .iter()
            .enumerate()
            .map(|(index, (key, text))| width(key) + 3 + if index < worded { width(text) + 3 } else { 0 })
            .sum::<usize>()
    };
    let worded = (0..=buttons.len()).rfind(|worded| needed(*worded) <= area.width + 3).unwrap_or(0);
    let (key_style, text_style) =
        if enabled { (Style::SELECTED.bold(), Style::TEXT) } else { (Style::MUTED.on(Role::Raised), Style::MUTED) };
    for (index, (key, text)) in buttons.iter().enumerate() {
        let start = area;
        area = frame.write(area, &format!(" {key} "), key_style);
        if index < worded {
            area = frame.write(area, &format!(" {text}"), text_style);
        }
        frame.hit(Rect { width: area.x - start.x, ..start }, Target::Choice(index));
        area.take_left(if index < worded { 3 } else { 1 });
    }
}
