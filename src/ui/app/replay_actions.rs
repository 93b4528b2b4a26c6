//! Starts and ends a replay, and takes all input while one lasts, so that none reaches the session.

use std::time::Duration;

use super::App;
use crate::protocol::{Notice, OpResult, SessionId};
use crate::ui::canvas::frame::{Point, Target};
use crate::ui::context::Intent;
use crate::ui::dialogs::{Handled, Picker};
use crate::ui::effect::Effect;
use crate::ui::input::bindings::{self, Action, Playback, Scope};
use crate::ui::input::{Input, Key, SelectionUnit};
use crate::ui::replay::{self, Replay};
use crate::ui::views::MouseEvent;

/// An Escape that comes this soon after the one that ended a replay is a repeat of it.
const ESCAPE_REPEAT_TIME: Duration = Duration::from_millis(700);

impl App {
    /// Makes this a window that only replays a session. Call it first: it takes back the requests for the draft and the
    /// history, which belong to other windows.
    pub fn replay_only(&mut self, session: SessionId) {
        self.context.outbox.effects.clear();
        let model = self.session.state.status.model.clone();
        let speed = self.context.appearance.settings.replay_speed;
        self.replay.insert(Replay::start(session, model, speed, &mut self.context.outbox)).is_standalone = true;
    }

    /// Returns how long the replay takes from start to end, or `None` if there is none.
    pub fn replay_running_time(&self) -> Option<Duration> {
        self.replay.as_ref().map(|replay| replay.player.running_time())
    }

    pub fn control_replay(&mut self, control: Playback) {
        self.act_in_replay(Action::Playback(control), "");
    }

    pub fn is_replay_only(&self) -> bool {
        self.replay.as_ref().is_some_and(|replay| replay.is_standalone)
    }

    /// Replays the session with this id, or the current one if `id` is empty.
    pub(super) fn start_replay(&mut self, id: &str) {
        let state = &self.session.state;
        let session = if id.is_empty() { state.session.clone() } else { SessionId(id.to_owned()) };
        let is_current = session == state.session;
        let is_working = state.live.iter().any(|live| live.id == session && live.state.is_at_work());
        if (is_current && self.session.is_working()) || (!is_current && is_working) {
            return self.context.notify(Notice::warning("That session is still working. Replay it when it has ended"));
        }
        let saved = state.sessions.iter().find(|saved| saved.id == session);
        let model = saved.map_or(&state.status.model, |saved| &saved.model).clone();
        let speed = self.context.appearance.settings.replay_speed;
        self.release();
        self.context.notices.clear();
        self.replay = Some(Replay::start(session, model, speed, &mut self.context.outbox));
    }

    fn leave_replay(&mut self) {
        self.replay = None;
        // A question that has come meanwhile must not take a key that was meant for the replay.
        self.layers.restart_guards(self.context.now);
    }

    /// Returns whether an input repeats the Escape that has ended a replay. In the session it would refuse a question or
    /// stop the work.
    pub(super) fn repeats_replays_escape(&mut self, input: &Input) -> bool {
        let Some(chord) = input.chord() else { return false };
        let now = self.context.now;
        let is_repeat = chord.key == Key::Escape && self.ignores_escape_until.is_some_and(|until| now < until);
        self.ignores_escape_until = is_repeat.then_some(now + ESCAPE_REPEAT_TIME);
        is_repeat
    }

    pub(super) fn load_replay(&mut self, result: OpResult) {
        let Some(replay) = &mut self.replay else { return };
        let Err(problem) = replay.load(result, &mut self.context.outbox) else { return };
        if replay.player.entries().is_empty() && !replay.is_standalone {
            self.leave_replay();
        }
        self.context.notify(Notice::error(problem));
    }

    pub(super) fn replay_input(&mut self, input: &Input) {
        match input {
            Input::Motion(point) => self.pointer.at = Some(*point),
            Input::PointerLeft => self.pointer.at = None,
            _ => {}
        }
        if !self.offer_to_replay_dialog(input) {
            match (bindings::action(input, &[Scope::Replay, Scope::Anywhere]), input) {
                (Some(action), _) => self.act_in_replay(action, ""),
                (_, Input::Press { point, .. }) => self.press_in_replay(*point),
                (_, Input::Motion(point)) => {
                    self.mouse_in_replay(MouseEvent::Drag { point: *point, autoscroll: false })
                }
                (_, Input::Release) => self.mouse_in_replay(MouseEvent::Release(self.pointer.at)),
                (_, &Input::Wheel { point, pixels }) => self.mouse_in_replay(MouseEvent::Wheel { point, pixels }),
                _ => {}
            }
        }
        // Any other intent, such as to open a link, would act outside the replay.
        for intent in std::mem::take(&mut self.context.intents) {
            match intent {
                Intent::Act(action, argument) => self.act_in_replay(action, &argument),
                Intent::Copy(text, what) => self.context.outbox.copy(text, what),
                _ => {}
            }
        }
    }

    /// Returns whether the replay's dialog has taken the input.
    fn offer_to_replay_dialog(&mut self, input: &Input) -> bool {
        let Some(replay) = &mut self.replay else { return false };
        let Some(dialog) = &mut replay.dialog else { return false };
        self.context.hits.set_addressee(Some(0));
        if let Input::Motion(point) = input {
            if let Some(Target::Choice(choice)) = self.context.hits.own_target_at(*point) {
                dialog.hover(choice);
            }
            return true;
        }
        let response = dialog.input(input, &mut self.context);
        if response == Handled::Closed {
            replay.dialog = None;
        }
        response != Handled::Passed
    }

    fn press_in_replay(&mut self, point: Point) {
        match self.context.hits.panel_target_at(point) {
            Some(Target::Toolbar(action)) => self.act_in_replay(action, ""),
            Some(Target::Viewable(index)) => {
                if let Some(picture) = self.context.pictures.painted.get(index).cloned() {
                    self.context.pictures.uncover(&picture);
                }
            }
            Some(target) if target.is_in_view() => self.mouse_in_replay(MouseEvent::Press {
                point,
                target,
                unit: SelectionUnit::Cluster,
                shift: false,
                ctrl: false,
            }),
            _ => {}
        }
    }

    fn mouse_in_replay(&mut self, event: MouseEvent) {
        if let Some(replay) = &mut self.replay {
            replay.scene.list.mouse(event, &mut self.context);
        }
    }

    /// Carries out an action if it concerns the replay or the window's looks, and ignores any other.
    fn act_in_replay(&mut self, action: Action, argument: &str) {
        let Some(replay) = &mut self.replay else { return };
        let list = &mut replay.scene.list;
        match action {
            Action::Playback(control) => {
                replay.player.control(control, self.context.now);
                if control.moves() {
                    list.follow_end();
                }
            }
            Action::PageUp | Action::PageDown => _ = list.navigate(action),
            Action::ToggleReasoning => list.toggle_reasoning(None),
            Action::Copy | Action::CopySelection | Action::CopyOrStop => {
                if let Some(text) = list.selected_text() {
                    self.context.outbox.copy(text, "the selection");
                }
            }
            Action::Palette => replay.dialog = Some(Box::new(replay::palette(replay))),
            Action::Help => replay.dialog = Some(Box::new(replay::help())),
            Action::ChooseTheme if argument.is_empty() => {
                replay.dialog = Some(Box::new(Picker::themes(&self.context.appearance)))
            }
            // One key too many must not close the window in the middle of a talk.
            Action::Escape if replay.is_standalone => {
                let text = format!("{} quits", bindings::key_for(Action::Quit));
                self.context.notify(Notice::info(text));
            }
            Action::Escape => {
                self.leave_replay();
                self.ignores_escape_until = Some(self.context.now + ESCAPE_REPEAT_TIME);
            }
            Action::Quit if replay.is_standalone => self.context.outbox.effects.push(Effect::Quit),
            // The session may have a question to ask first.
            Action::Quit => {
                self.leave_replay();
                self.act(action, "");
            }
            // The presenter cannot see the draft now, and so cannot clear it before the audience does see it.
            Action::Present if !self.context.appearance.is_presenting() => {
                self.session.withhold_draft(&mut self.context);
                self.act(action, argument);
            }
            Action::ChooseTheme | Action::Present | Action::ShowKeys | Action::Screenshot => self.act(action, argument),
            _ if action.is_window_wide() => self.act(action, argument),
            _ => {}
        }
    }
}
