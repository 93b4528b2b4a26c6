//! Dialogs: one stack, painted back to front and offered input front to back.

mod approval;
mod confirm;
mod field;
mod find_bar;
mod form;
mod menu;
mod offer;
mod pager;
mod picker;
mod question;
mod review;
mod sheet;
mod suggestions;
mod test_card;

pub use approval::ApprovalDialog;
pub use confirm::Confirm;
pub use find_bar::FindBar;
pub use form::Form;
pub use offer::OfferPanel;
pub use picker::Picker;
pub use question::Question;
pub use review::ChangesSheet;
pub use sheet::Sheet;
pub use suggestions::Suggestions;
pub use test_card::TestCard;

use std::time::{Duration, Instant};

use super::completion::Trigger;
use super::context::Context;
use super::frame::{Frame, NodeKind, Target};
use super::grid::Rect;
use super::input::Input;
use super::keys::{self, Action, Scope};
use super::panels::Panels;
use crate::protocol::EventKind;
use crate::text::style::{Role, Style};
use crate::text::width::width;

/// At a question that matters, keys go to the draft until typing has paused for this long.
const GUARD: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Response {
    Taken,
    /// The next layer down gets it.
    Passed,
    Closed,
}

pub trait Layer {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response;

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context);

    fn event(&mut self, _: &EventKind, _: &mut Context) -> Response {
        Response::Passed
    }

    /// The text at the cursor has changed. `Taken` says that this layer completes it.
    fn follow(&mut self, _: Option<&Trigger>, _: &mut Context) -> Response {
        Response::Passed
    }

    /// Takes room from the panels, before anything is painted.
    fn reserve(&mut self, _: &mut Panels) {}

    /// The window has the focus again, and the next keys may have been meant for another.
    fn user_returned(&mut self, _: Instant) {}

    /// The theme to show for as long as it is open.
    fn previews(&self) -> Option<&str> {
        None
    }

    /// It stays under all other layers.
    fn is_backdrop(&self) -> bool {
        false
    }

    /// Whether typing still reaches the prompt.
    fn lets_typing_through(&self, _: Instant) -> bool {
        false
    }
}

/// What a modal dialog does with input that it has no use of its own for.
fn dismiss(input: &Input, context: &Context) -> Response {
    match (input, keys::action(input, &[Scope::Anywhere])) {
        (_, Some(Action::Escape | Action::CopyOrStop)) => Response::Closed,
        (_, Some(action)) if action == Action::Paste || action.is_window_wide() => Response::Passed,
        (Input::Press { point, .. }, _) if !context.is_on_dialog(*point) => Response::Closed,
        _ => Response::Taken,
    }
}

fn clicked_choice(input: &Input, context: &Context) -> Option<usize> {
    let Input::Press { point, .. } = input else { return None };
    if let Some(Target::Choice(index)) = context.own_target_at(*point) { Some(index) } else { None }
}

/// Paints a dialog's box on a pane of its own, and `body` with the area inside.
fn dialog<T>(frame: &mut Frame, area: Rect, title: &str, ink: Role, body: impl FnOnce(&mut Frame, Rect) -> T) -> T {
    frame.with_pane(area, 0, |frame| {
        frame.hit(area, Target::Dialog);
        frame.border(area, title, ink, true);
        let earlier = frame.nodes.as_ref().map_or(0, Vec::len);
        let result = body(frame, area.inset(2, 1));
        let holds_focus = frame.nodes.iter().flat_map(|nodes| &nodes[earlier..]).any(|node| node.focused);
        frame.has_dialog = true;
        let text = frame.nodes.is_some().then(|| frame.pane_text());
        frame.node(NodeKind::Dialog, title, area, !holds_focus, || text.unwrap_or_default());
        result
    })
}

/// A row of buttons: a key, its meaning, and whether it works now. The last meanings go first
/// when room is short.
fn buttons(frame: &mut Frame, mut area: Rect, buttons: &[(&str, &str, bool)]) {
    let text = |index: usize, worded: usize| match buttons[index].1 {
        meaning if index < worded && !meaning.is_empty() => format!(" {meaning}   "),
        _ => " ".to_owned(),
    };
    let needed = |worded| {
        (0..buttons.len()).map(|index| width(buttons[index].0) + 2 + width(&text(index, worded))).sum::<usize>()
    };
    let worded = (0..=buttons.len()).rfind(|worded| needed(*worded) <= area.width + 3).unwrap_or(0);
    for (index, (key, _, enabled)) in buttons.iter().enumerate() {
        let (key_style, text_style) = if *enabled {
            (Style::SELECTED.bold(), Style::TEXT)
        } else {
            (Style::MUTED.on(Role::Raised), Style::MUTED)
        };
        let (start, text) = (area, text(index, worded));
        area = frame.write(area, &format!(" {key} "), key_style);
        frame.hit(Rect { width: area.x - start.x + width(text.trim_end()), ..start }, Target::Choice(index));
        area = frame.write(area, &text, text_style);
    }
}
