//! Dialogs: one stack, painted back to front and offered input front to back.

mod approval;
mod comment;
mod commit;
mod confirm;
mod context_menu;
mod deferred;
mod find_bar;
mod form;
mod guard;
mod info;
mod line_input;
mod picker;
mod plan_offer;
mod setup;
mod stack;
mod suggestions;
mod test_card;

use std::hash::Hash;
use std::time::Instant;

pub use approval::ApprovalDialog;
pub use comment::CommentDialog;
pub use commit::CommitDialog;
pub use confirm::Confirm;
pub use context_menu::ContextMenu;
use deferred::Deferred;
pub use find_bar::FindBar;
pub use form::Form;
pub use info::InfoDialog;
pub use line_input::LineInput;
pub use picker::Picker;
pub use plan_offer::PlanOffer;
pub use setup::SetupPanel;
pub use stack::LayerStack;
use suggestions::Suggestions;
pub use test_card::TestCard;

use super::app::layout::Panels;
use super::canvas::frame::{FocusTarget, Frame, Node, NodeKind, Target};
use super::canvas::grid::Rect;
use super::context::Context;
use super::input::Input;
use super::input::bindings::{self, Action, Scope};
use super::panels::prompt::completion::Trigger;
use crate::protocol::{EventKind, OpReply};
use crate::text::style::Role;

/// A key and what it does.
pub type Hint = (String, String);

pub fn hints(pairs: &[(&str, &str)]) -> Vec<Hint> {
    pairs.iter().map(|(key, meaning)| (key.to_string(), meaning.to_string())).collect()
}

/// How much of the keyboard a layer takes. Those that can appear by themselves are stacked in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LayerKind {
    /// The layer can be ignored, and leaves the prompt live.
    SetupPrompt,
    /// The agent waits for an answer. The prompt stays live, and letters go there whichever panel has the focus.
    Request,
    /// The layer completes the draft.
    Popup,
    /// The layer leaves the draft to be edited, and holds up all else.
    Confirmation,
    /// The layer takes the keyboard, and so opens only when the user asks for it.
    Modal,
}

/// What a layer did with an input or an event.
#[derive(Clone, Copy, PartialEq)]
pub enum Handled {
    Taken,
    /// The next layer down gets the input.
    Passed,
    /// The prompt gets the input, whatever layers lie between.
    ForPrompt,
    Closed,
}

/// A dialog or popup in the stack over the panels.
pub trait Layer {
    fn kind(&self) -> LayerKind {
        LayerKind::Modal
    }

    fn input(&mut self, input: &Input, context: &mut Context) -> Handled;

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context);

    fn event(&mut self, _: &EventKind, _: &mut Context) -> Handled {
        Handled::Passed
    }

    /// Takes the reply to an op, and returns `Passed` if the op was not this layer's.
    fn reply(&mut self, _: &OpReply, _: &mut Context) -> Handled {
        Handled::Passed
    }

    /// Follows a change to the text at the cursor. `Taken` says that this layer completes it.
    fn follow(&mut self, _: Option<&Trigger>, _: &mut Context) -> Handled {
        Handled::Passed
    }

    /// Notes that the pointer has moved onto one of the layer's choices.
    fn hover(&mut self, _: usize) {}

    /// Hands over what the user has written in the layer, as the window is about to go.
    fn leave(&mut self, _: &mut Context) {}

    /// Takes room from the panels, before anything is painted.
    fn reserve(&mut self, _: &mut Panels) {}

    /// Notes that the window has the focus again, so the next keys may have been meant for another window.
    fn user_returned(&mut self, _: Instant) {}

    /// Returns the name of the theme to show for as long as the layer is open.
    fn previews(&self) -> Option<&str> {
        None
    }

    /// Returns whether typed text goes to the layer and not to the prompt.
    fn has_keyboard(&self) -> bool {
        self.kind() == LayerKind::Modal
    }

    /// Returns whether what is typed into the layer is a secret.
    fn takes_secret(&self) -> bool {
        false
    }

    /// Returns whether it shows anything. If not, the layer under it counts as on top.
    fn is_visible(&self) -> bool {
        true
    }

    /// Returns whether the layer holds up the work although no turn is running.
    fn needs_user(&self) -> bool {
        false
    }

    /// Returns whether the layer lies over the middle of the view.
    fn is_centred(&self) -> bool {
        false
    }

    /// Returns what the prompt's border says while the layer is on top.
    fn prompt_hints(&self, _: &Context) -> Vec<Hint> {
        Vec::new()
    }

    /// Returns the layer to open now that input has closed this one.
    fn successor(self: Box<Self>) -> Option<Box<dyn Layer>> {
        None
    }
}

/// Handles input that a modal dialog has no use of its own for: Escape or a click outside closes the dialog.
fn dismiss(input: &Input, context: &Context) -> Handled {
    match (input, bindings::action(input, &[Scope::Anywhere])) {
        (_, Some(Action::Escape | Action::CopyOrStop)) => Handled::Closed,
        (_, Some(action)) if action == Action::Paste || action.is_window_wide() => Handled::Passed,
        (Input::Press { point, .. }, _) if !context.hits.is_on_dialog(*point) => Handled::Closed,
        _ => Handled::Taken,
    }
}

/// Like [`dismiss`], for a docked dialog that holds the user's writing. A stray click does not close it, and the view
/// above it can still be scrolled.
fn dismiss_writing(input: &Input, context: &Context) -> Handled {
    match (input, bindings::action(input, &[Scope::Anywhere])) {
        (Input::Wheel { .. }, _) | (_, Some(Action::PageUp | Action::PageDown)) => Handled::Passed,
        (Input::Press { .. }, _) => Handled::Taken,
        _ => dismiss(input, context),
    }
}

pub(super) fn clicked_choice(input: &Input, context: &Context) -> Option<usize> {
    let Input::Press { point, .. } = input else { return None };
    if let Some(Target::Choice(index)) = context.hits.own_target_at(*point) { Some(index) } else { None }
}

/// Paints a dialog's box on a pane of its own, and `body` with the area inside.
fn dialog<T>(frame: &mut Frame, area: Rect, title: &str, fg: Role, body: impl FnOnce(&mut Frame, Rect) -> T) -> T {
    keyed_dialog(frame, title, area, title, fg, body)
}

/// Like [`dialog`], where `key` tells this dialog from another with the same title. A screen reader then hears the new
/// one, and an action that was meant for the old one reaches nothing.
fn keyed_dialog<T>(
    frame: &mut Frame,
    key: impl Hash,
    area: Rect,
    title: &str,
    fg: Role,
    body: impl FnOnce(&mut Frame, Rect) -> T,
) -> T {
    let label = if title.is_empty() { "Menu" } else { title };
    let node = || Node::new(NodeKind::Dialog, label, area).keyed(key).with_focus(true).focusable(FocusTarget::Dialog);
    frame.with_pane(area, 0, |frame| {
        frame.hit(area, Target::Dialog);
        frame.border(area, title, fg, true);
        frame.spoken_hints.clear();
        frame.group(node, |frame| {
            let result = body(frame, area.inset(2, 1));
            describe(frame, area.inset(1, 1));
            result
        })
    })
}

/// Gives the dialog's node the text that its body has chosen, or else that on the screen, and then its keys.
fn describe(frame: &mut Frame, inner: Rect) {
    let Some(own) = frame.group_node().map(|node| node.value.to_string()) else { return };
    let text = if own.is_empty() { frame.text_in(inner) } else { own };
    let text = format!("{text}\n{}", frame.spoken_hints).trim().to_owned();
    if let Some(node) = frame.group_node() {
        node.value = text.into();
    }
}
