//! Routes input: to the dialogs first, then to the focused panel, then to the window as a whole.

use std::time::Instant;

use super::app::{App, Focus};
use super::effect::{Effect, Request};
use super::frame::{Point, Target};
use super::input::Input;
use super::keys::{self, Action, Scope};
use super::layers::{ConfirmQuit, Help, ModelPicker, Response};
use super::panels::sidebar_fits;
use super::progress::Progress;
use super::{commands, prompt};
use crate::protocol::{Capability, Notice, Op};
use crate::text::editor::Motion;

impl App {
    pub fn input(&mut self, input: Input, now: Instant) {
        self.context.now = now;
        match input {
            Input::WindowFocus(focused) => return self.window_focused = focused,
            Input::Press { .. } => self.dragging = false,
            _ => {}
        }
        let taken = self.offer_to_layers(&input);
        let unclaimed = std::mem::take(&mut self.context.unclaimed_text);
        if !unclaimed.is_empty() {
            self.prompt.editor.insert(&unclaimed);
        }
        if taken {
            return;
        }
        let scope = if self.focus == Focus::Prompt { Scope::Prompt } else { Scope::List };
        match (keys::action(&input, &[scope, Scope::Anywhere]), &input) {
            (Some(action), _) => self.key(action, &input),
            (_, Input::Text(text) | Input::Paste(text)) => {
                self.focus = Focus::Prompt;
                self.prompt.editor.insert(text);
            }
            (_, Input::Preedit(text)) => self.prompt.preedit.clone_from(text),
            (_, Input::Press { point, shift }) => self.press(*point, *shift),
            (_, Input::Drag(point)) if self.dragging => self.prompt.place_cursor(*point, true),
            (_, Input::Wheel { pixels, .. }) => self.transcript.scroll_by(*pixels),
            _ => {}
        }
    }

    /// The window's close button, which does what the key for quitting does.
    pub fn close_requested(&mut self, now: Instant) {
        let key = keys::BINDINGS
            .iter()
            .find(|binding| binding.action == Action::Quit)
            .and_then(|binding| binding.keys[0].parse().ok());
        key.into_iter().for_each(|chord| self.input(Input::Key(chord), now));
    }

    fn offer_to_layers(&mut self, input: &Input) -> bool {
        for index in (0..self.layers.len()).rev() {
            match self.layers[index].input(input, &mut self.context) {
                Response::Passed => continue,
                Response::Closed => drop(self.layers.remove(index)),
                Response::Taken => {}
            }
            return true;
        }
        false
    }

    fn press(&mut self, point: Point, shift: bool) {
        match self.context.target_at(point) {
            Some(Target::Prompt) => {
                (self.focus, self.dragging) = (Focus::Prompt, true);
                self.prompt.place_cursor(point, shift);
            }
            Some(Target::Fold(id)) => self.transcript.toggle_body(id),
            Some(Target::FoldReasoning(id)) => self.transcript.toggle_reasoning(Some(id)),
            Some(Target::Session(index)) => self.open_session(index),
            _ => {}
        }
    }

    fn key(&mut self, action: Action, input: &Input) {
        let handled = match self.focus {
            Focus::Prompt => prompt::edit(&mut self.prompt.editor, action, input),
            Focus::Transcript => self.transcript.navigate(action, &mut self.context.outbox),
            Focus::Sessions => self.navigate_sessions(action),
        };
        if !handled {
            self.act(action, "");
        }
    }

    /// `argument` is what followed a slash command.
    fn act(&mut self, action: Action, argument: &str) {
        let selection = self.prompt.selected_text();
        match (action, selection) {
            (Action::Send, _) => self.send(),
            (Action::Newline, _) => self.prompt.editor.insert("\n"),
            (Action::Paste, _) => _ = self.context.outbox.request(Request::Paste),
            (Action::Copy | Action::CopyOrStop | Action::Cut, Some(text)) => {
                self.context.copy(text, "the selection");
                match action {
                    Action::Cut => self.prompt.editor.insert(""),
                    Action::CopyOrStop => self.act(Action::Escape, ""),
                    _ => {}
                }
            }
            (Action::Copy, None) if self.transcript.is_empty() => {
                self.context.notify(Notice::warning("Nothing to copy yet"))
            }
            (Action::Copy, None) => self.transcript.export(&mut self.context.outbox),
            (Action::Escape, Some(_)) => self.prompt.editor.place(self.prompt.editor.cursor(), false),
            (Action::Escape | Action::CopyOrStop, None) if self.progress.is_some() => {
                self.context.outbox.send(Op::Cancel)
            }
            (Action::Escape | Action::FocusPrompt, _) => self.focus = Focus::Prompt,
            (Action::DeleteOrQuit, _) if !self.draft().is_empty() => self.prompt.editor.delete(Motion::Right),
            (Action::Quit | Action::DeleteOrQuit, _) if self.progress.is_some() => {
                self.layers.push(Box::new(ConfirmQuit))
            }
            (Action::Quit | Action::DeleteOrQuit, _) => self.context.outbox.effects.push(Effect::Quit),
            (Action::Help, _) => self.layers.push(Box::new(Help::default())),
            (Action::PickModel, _) => self.pick_model(argument),
            (Action::NewSession, _) if self.may_use(Capability::Sessions) => {
                self.focus = Focus::Prompt;
                self.context.outbox.send(Op::NewSession);
            }
            (Action::ToggleSidebar | Action::FocusSessions, _) if !sidebar_fits(self.window) => {
                self.context.notify(Notice::warning("The window is too small for the sidebar"));
            }
            (Action::ToggleSidebar, _) => self.sidebar_wanted ^= true,
            (Action::FocusSessions, _) if self.may_use(Capability::Sessions) => {
                (self.sidebar_wanted, self.focus) = (true, Focus::Sessions)
            }
            (Action::FocusNext | Action::FocusPrevious, _) => self.cycle_focus(action == Action::FocusNext),
            (Action::ToggleReasoning, _) => {
                let selected = self.transcript.selected_entry().filter(|_| self.focus == Focus::Transcript);
                self.transcript.toggle_reasoning(selected);
            }
            (Action::PageUp, _) => self.transcript.scroll_pages(-1),
            (Action::PageDown, _) => self.transcript.scroll_pages(1),
            _ => {}
        }
    }

    fn send(&mut self) {
        let draft = self.draft().to_owned();
        match commands::parse(&draft) {
            Some(Ok((command, argument))) => {
                self.prompt.editor.set_text("");
                self.act(command.action, argument);
            }
            Some(Err(problem)) => self.context.notify(Notice::warning(problem)),
            None if draft.trim().is_empty() || !self.is_idle() => {}
            None => {
                self.prompt.editor.set_text("");
                self.progress = Some(Progress::new(self.context.now));
                self.context.clear_notice();
                self.context.outbox.send(Op::Submit(draft));
                self.transcript.follow_end(&mut self.context.outbox);
            }
        }
    }

    fn pick_model(&mut self, name: &str) {
        match name {
            _ if !self.may_use(Capability::ChooseModel) => {}
            "" => self.layers.push(Box::new(ModelPicker::new(&self.status.model, &mut self.context))),
            name => self.context.outbox.send(Op::SelectModel(name.to_owned())),
        }
    }

    fn cycle_focus(&mut self, forwards: bool) {
        let sessions = self.sidebar_wanted && sidebar_fits(self.window) && self.progress.is_none();
        let panels =
            [(Focus::Prompt, true), (Focus::Sessions, sessions), (Focus::Transcript, !self.transcript.is_empty())];
        let order: Vec<_> = panels.into_iter().filter_map(|(focus, available)| available.then_some(focus)).collect();
        let position = order.iter().position(|focus| *focus == self.focus).unwrap_or(0);
        self.focus = order[(position + if forwards { 1 } else { order.len() - 1 }) % order.len()];
    }

    fn navigate_sessions(&mut self, action: Action) -> bool {
        let position = self.sessions.iter().position(|session| session.id == *self.transcript.session());
        match action {
            Action::Previous => position
                .and_then(|position| position.checked_sub(1))
                .into_iter()
                .for_each(|index| self.open_session(index)),
            Action::Next => self.open_session(position.map_or(0, |position| position + 1)),
            Action::First => self.open_session(0),
            Action::Last => self.open_session(self.sessions.len().saturating_sub(1)),
            Action::Activate => self.focus = Focus::Prompt,
            _ => return false,
        }
        true
    }

    fn open_session(&mut self, index: usize) {
        let other =
            self.sessions.get(index).map(|session| session.id.clone()).filter(|id| id != self.transcript.session());
        if let Some(id) = other.filter(|_| self.may_use(Capability::Sessions)) {
            self.context.outbox.send(Op::OpenSession(id));
        }
    }

    /// Says why not, if not.
    fn may_use(&mut self, capability: Capability) -> bool {
        let offered = self.status.capabilities.contains(&capability);
        if !offered {
            self.context.notify(Notice::warning("This agent does not offer that"));
        }
        offered && self.is_idle()
    }

    /// Says so, if not.
    fn is_idle(&mut self) -> bool {
        if self.progress.is_some() {
            self.context.notify(Notice::warning("Still working. Wait, or stop it with Esc."));
        }
        self.progress.is_none()
    }
}
