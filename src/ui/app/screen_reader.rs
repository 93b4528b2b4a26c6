//! Connects a screen reader: what it is told of events and notices, and what its actions do.

use std::time::Instant;

use super::{App, Focus};
use crate::protocol::{Event, EventKind};
use crate::ui::canvas::frame::{FocusTarget, Frame, Hit, NodeAction, NodeId};
use crate::ui::dialogs::LayerKind;
use crate::ui::input::Input;
use crate::ui::input::bindings::Action;
use crate::ui::screen_reader::Announcer;
use crate::ui::screen_reader::speech::Speech;
use crate::ui::views::TRANSCRIPT_TAB;

/// The state that exists only while a screen reader is listening.
#[derive(Default)]
pub struct ScreenReader {
    announcer: Announcer,
    /// What each node of the last frame does.
    controls: Vec<Control>,
    /// The panel that had the keys in the last frame.
    focus: Option<Focus>,
    /// The agent has asked something since the last frame.
    has_new_question: bool,
}

#[derive(Clone)]
struct Control {
    id: NodeId,
    hit: Option<Hit>,
    focus_target: Option<FocusTarget>,
}

impl App {
    pub fn set_screen_reader(&mut self, listening: bool) {
        self.screen_reader = listening.then(ScreenReader::default);
    }

    /// Notes what an event has to announce. It is called before the event is folded, to compare the two states.
    pub(super) fn announce_event(&mut self, event: &Event) {
        self.announce_notices();
        let Some(reader) = &mut self.screen_reader else { return };
        let speech = Speech(self.context.appearance.masker.as_deref());
        match &event.kind {
            EventKind::Entry(entry) => {
                reader.announcer.entry(entry, &self.session.tabs.transcript.list.transcript, speech);
            }
            EventKind::ApprovalAsked(_) => reader.has_new_question = true,
            _ => {}
        }
    }

    pub(super) fn note_input_for_reader(&mut self, input: &Input) {
        if let Some(reader) = &mut self.screen_reader {
            reader.announcer.note(input);
        }
    }

    fn announce_notices(&mut self) {
        let Some(reader) = &mut self.screen_reader else { return };
        let masker = self.context.appearance.masker.as_deref();
        reader.announcer.follow_presenting(masker.is_some());
        for notice in self.context.notices.take_unannounced(self.context.now) {
            reader.announcer.notice(&notice, Speech(masker));
        }
    }

    /// Lets a screen reader leave a waiting dialog when the user turns to another panel.
    pub(super) fn begin_nodes(&mut self, frame: &mut Frame) {
        let Some(reader) = &mut self.screen_reader else { return };
        frame.nodes = Some(Vec::new());
        let has_moved = reader.focus.replace(self.focus).is_some_and(|earlier| earlier != self.focus);
        if has_moved && self.context.hits.matches_stack(self.layers.len()) {
            self.layers.set_reader_in_dialog(false);
        }
    }

    /// Adds the announcements, and keeps what the frame's nodes do.
    pub(super) fn finish_nodes(&mut self, frame: &mut Frame, held_back: usize) {
        self.announce_notices();
        let Some(reader) = &mut self.screen_reader else { return };
        // A question on top is read out as it takes the focus, and needs no announcement.
        let is_question_hidden = self.layers.top(held_back).is_none_or(|layer| layer.kind() != LayerKind::Request);
        if std::mem::take(&mut reader.has_new_question) && is_question_hidden && self.session.state.approval.is_some() {
            reader.announcer.say("A question is waiting at the prompt.".to_owned());
        }
        reader.announcer.publish(frame, self.context.appearance.settings.spoken_echo);
        let active = frame.nodes.iter().flatten().filter(|node| node.hit.is_some() || node.focus_target.is_some());
        reader.controls = active
            .map(|node| Control { id: node.id, hit: node.hit.clone(), focus_target: node.focus_target })
            .collect();
    }

    /// Carries out a screen reader's action on a node of the last frame. For a node that is gone it does nothing.
    pub fn act_on_node(&mut self, id: NodeId, action: NodeAction, now: Instant) {
        let mut controls = self.screen_reader.iter().flat_map(|reader| &reader.controls);
        let Some(control) = controls.find(|control| control.id == id).cloned() else { return };
        self.refresh_context(now);
        match (action, control.hit, control.focus_target) {
            (NodeAction::Click, Some(hit), _) => self.click_on(&hit, now),
            (NodeAction::Click, None, Some(target @ FocusTarget::Entry(_))) if self.move_focus_to(target) => {
                self.session.tabs.transcript.list.navigate(Action::Activate);
            }
            (NodeAction::Focus, _, Some(target)) => _ = self.move_focus_to(target),
            _ => {}
        }
        self.update_suggestions();
    }

    /// Presses and releases the button as the mouse would, so that every guard holds. What is covered takes no click.
    fn click_on(&mut self, hit: &Hit, now: Instant) {
        let Some(point) = self.context.hits.uncovered_point(hit) else { return };
        let mouse = self.pointer.at;
        self.input(Input::Press { point, shift: false, ctrl: false }, now);
        self.input(Input::Release, now);
        self.pointer.at = mouse;
    }

    /// Moves the focus, and returns `false` if a dialog or a replay holds up the rest of the window.
    fn move_focus_to(&mut self, target: FocusTarget) -> bool {
        let has_dialog =
            self.layers.iter().any(|layer| layer.has_keyboard() || layer.kind() == LayerKind::Confirmation);
        if has_dialog || self.replay.is_some() {
            return false;
        }
        self.layers.set_reader_in_dialog(target == FocusTarget::Dialog);
        match target {
            FocusTarget::Dialog => {}
            FocusTarget::Prompt => self.focus = Focus::Prompt,
            FocusTarget::View(number) => {
                self.session.tabs.show(number);
                self.focus = Focus::Viewer;
            }
            FocusTarget::Entry(entry) => {
                self.session.tabs.show(TRANSCRIPT_TAB);
                self.session.tabs.transcript.list.select_entry(entry);
                self.focus = Focus::Viewer;
            }
        }
        true
    }
}
