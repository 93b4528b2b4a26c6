//! The stack of open dialogs and popups, and the rules for where a new one goes.

use std::time::Instant;

use super::{Confirm, Deferred, Handled, Layer, LayerKind, Suggestions};
use crate::protocol::{EventKind, OpReply};
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::{Frame, Point, Target};
use crate::ui::context::Context;
use crate::ui::input::Input;
use crate::ui::panels::prompt::completion::Trigger;

/// The open layers, from the bottom up. Those that have appeared by themselves lie under those that the user has opened.
///
/// Some methods take `held_back`: the number of layers at the bottom that wait out of sight.
#[derive(Default)]
pub struct LayerStack {
    layers: Vec<Box<dyn Layer>>,
    /// The user has given a command and typed nothing since, so what answers it may take the keyboard.
    awaits_answer: bool,
    /// The user has turned to the panels since a dialog last appeared, so a screen reader follows those again.
    reader_has_left_dialog: bool,
    /// What the text at the cursor last asked to have completed.
    trigger: Option<Trigger>,
}

impl LayerStack {
    pub fn len(&self) -> usize {
        self.layers.len()
    }

    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Layer> {
        self.layers.iter().map(Box::as_ref)
    }

    pub fn has(&self, kind: LayerKind) -> bool {
        self.iter().any(|layer| layer.kind() == kind)
    }

    /// Returns how many layers, from the bottom, have appeared by themselves.
    pub fn count_unasked(&self) -> usize {
        self.iter().take_while(|layer| layer.kind() < LayerKind::Confirmation).count()
    }

    /// Returns whether a confirmation or a modal dialog holds up the rest of the window.
    pub fn blocks_window(&self) -> bool {
        self.count_unasked() < self.len()
    }

    /// Returns the highest layer that shows anything.
    pub fn top(&self, held_back: usize) -> Option<&dyn Layer> {
        self.layers[held_back..].iter().map(Box::as_ref).rfind(|layer| layer.is_visible())
    }

    /// Returns whether typed text goes to a layer. A confirmation hands it to the prompt, past any dialog under it.
    pub fn has_keyboard(&self, held_back: usize) -> bool {
        let from_top = self.layers[held_back..].iter().rev();
        from_top.take_while(|layer| layer.kind() != LayerKind::Confirmation).any(|layer| layer.has_keyboard())
    }

    /// Returns whether the dialog or the tab that answers a command may take the keyboard.
    pub fn awaits_answer(&self) -> bool {
        self.awaits_answer
    }

    pub fn set_awaits_answer(&mut self, awaits_answer: bool) {
        self.awaits_answer = awaits_answer;
    }

    /// Sets whether a screen reader's focus is on a dialog that leaves the prompt live, or on the panels under it.
    pub fn set_reader_in_dialog(&mut self, is_in_dialog: bool) {
        self.reader_has_left_dialog = !is_in_dialog;
    }

    /// Opens a layer that the user has just asked for, on top.
    pub fn open(&mut self, layer: impl Layer + 'static) {
        self.layers.push(Box::new(layer));
    }

    pub fn confirm(&mut self, question: Confirm) {
        self.set_reader_in_dialog(true);
        self.open(question);
    }

    /// Opens a layer under any dialog that the user is in, since a key meant for that must not reach it.
    pub fn open_unasked(&mut self, layer: impl Layer + 'static) {
        let place = self.iter().take_while(|lower| lower.kind() <= layer.kind()).count();
        if layer.kind() != LayerKind::Popup {
            self.set_reader_in_dialog(true);
        }
        self.layers.insert(place, Box::new(layer));
    }

    /// Opens a modal dialog that answers a command, or holds it back if the user has gone on typing meanwhile.
    pub fn open_awaited(&mut self, dialog: impl Layer + 'static, now: Instant) {
        if self.awaits_answer {
            self.open(dialog);
        } else {
            self.open_unasked(Deferred::new(Box::new(dialog), now));
        }
    }

    /// Closes what the agent has asked, since a question is only ever answered in its own session.
    pub fn leave_session(&mut self) {
        self.layers.retain(|layer| !matches!(layer.kind(), LayerKind::Request | LayerKind::SetupPrompt));
    }

    /// Has each layer hand over what the user has written in it, as the window is about to go.
    pub fn leave_window(&mut self, context: &mut Context) {
        for layer in &mut self.layers {
            layer.leave(context);
        }
    }

    /// Has the dialogs ignore the next keys, which may have been meant for where the user has just been.
    pub fn restart_guards(&mut self, now: Instant) {
        for layer in &mut self.layers {
            layer.user_returned(now);
        }
    }

    pub fn event(&mut self, event: &EventKind, context: &mut Context) {
        self.layers.retain_mut(|layer| layer.event(event, context) != Handled::Closed);
    }

    /// Gives a reply to the layer whose op it answers. Returns `false` if there is none.
    pub fn reply(&mut self, reply: &OpReply, context: &mut Context) -> bool {
        for index in 0..self.len() {
            match self.layers[index].reply(reply, context) {
                Handled::Passed => {}
                Handled::Closed => {
                    self.layers.remove(index);
                    return true;
                }
                Handled::Taken | Handled::ForPrompt => return true,
            }
        }
        false
    }

    /// Offers input to the layers from the top down, until one does not pass it on.
    pub fn input(&mut self, input: &Input, held_back: usize, context: &mut Context) -> Handled {
        for index in (held_back..self.len()).rev() {
            self.address(index, context);
            let response = self.layers[index].input(input, context);
            // A screen reader follows the user back into the dialog that has taken a key.
            if response == Handled::Taken && self.layers[index].kind() != LayerKind::Popup {
                self.set_reader_in_dialog(true);
            }
            if response == Handled::Closed {
                let successor = self.layers.remove(index).successor();
                self.layers.extend(successor);
            }
            if response != Handled::Passed {
                return response;
            }
        }
        Handled::Passed
    }

    /// Tells the top layer if the pointer has moved onto one of its choices.
    pub fn hover(&mut self, point: Point, context: &mut Context) {
        let Some(top) = self.len().checked_sub(1) else { return };
        self.address(top, context);
        if let Some(Target::Choice(choice)) = context.hits.own_target_at(point) {
            self.layers[top].hover(choice);
        }
    }

    /// Lets a layer see the clicks on what it has painted, unless the stack has changed since the last frame.
    fn address(&self, index: usize, context: &mut Context) {
        let is_as_painted = context.hits.matches_stack(self.len());
        context.hits.set_addressee(is_as_painted.then_some(index));
    }

    /// Opens, updates or closes the suggestions. Once dismissed, they stay away until the text at the cursor changes.
    pub fn update_suggestions(&mut self, trigger: Option<Trigger>, context: &mut Context) {
        if trigger == self.trigger {
            return;
        }
        let mut is_open = false;
        self.layers.retain_mut(|layer| {
            let response = layer.follow(trigger.as_ref(), context);
            is_open |= response == Handled::Taken;
            response != Handled::Closed
        });
        if let Some(trigger) = trigger.as_ref().filter(|_| !is_open) {
            self.open_unasked(Suggestions::new(trigger, context));
        }
        self.trigger = trigger;
    }

    /// Opens no suggestions for this trigger, as if the user had dismissed them.
    pub fn skip_suggestions(&mut self, trigger: Option<Trigger>) {
        self.trigger = trigger;
    }

    /// Lets the layers take room from the panels, before anything is painted.
    pub fn reserve(&mut self, held_back: usize, panels: &mut Panels) {
        for layer in &mut self.layers[held_back..] {
            layer.reserve(panels);
        }
    }

    pub fn paint(&mut self, frame: &mut Frame, held_back: usize, context: &mut Context) {
        let top = self.layers.iter().rposition(|layer| layer.is_visible());
        // A dialog takes a screen reader's focus so that it is read out, and gives it back when the user types.
        let gives_focus_back = self.reader_has_left_dialog && !self.has_keyboard(held_back);
        for (index, layer) in self.layers.iter_mut().enumerate().skip(held_back) {
            let first_node = frame.nodes.as_ref().map_or(0, Vec::len);
            frame.layer = Some(index);
            layer.paint(frame, top == Some(index), context);
            if gives_focus_back && layer.kind() != LayerKind::Popup {
                for node in frame.nodes.iter_mut().flatten().skip(first_node) {
                    node.focused = false;
                }
            }
        }
    }
}
