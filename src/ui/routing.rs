//! Routes input: to the dialogs first, then to the focused panel, then to the window as a whole.

use std::path::Path;
use std::time::Instant;

use super::app::{App, Focus};
use super::completion::{self, Kind, Trigger};
use super::context::Intent;
use super::effect::{Board, Request};
use super::frame::Target;
use super::input::Input;
use super::keys::{self, Action, Scope};
use super::layers::{Picker, Response, Suggestions};
use super::{commands, prompt};
use crate::protocol::{Notice, Op};

/// About a million tokens.
const LONGEST_DRAFT: usize = 4 << 20;

impl App {
    pub fn input(&mut self, input: Input, now: Instant) {
        self.refresh_context(now);
        if matches!(input, Input::Key(_) | Input::Text(_) | Input::Paste(_) | Input::Press { .. }) {
            self.context.let_notice_expire();
        }
        if let Input::WindowFocus(focused) = input {
            // Other windows may have added some.
            if !std::mem::replace(&mut self.window_focused, focused) && focused {
                self.context.outbox.send(Op::ListSessions);
                self.layers.iter_mut().for_each(|layer| layer.user_returned(now));
            }
        } else if !self.track_pointer(&input) {
            let taken = self.offer_to_layers(&input);
            self.follow_intents();
            if !taken {
                self.offer_to_panels(&input);
            }
        }
        self.update_suggestions();
    }

    pub(super) fn refresh_context(&mut self, now: Instant) {
        (self.context.now, self.context.draft_is_empty, self.context.prompt_has_focus) =
            (now, self.draft().is_empty(), self.focus == Focus::Prompt);
        let editor = &self.prompt.editor;
        self.context.down_is_free = editor.cursor_place().0 + 1 == editor.row_count() && !self.prompt.recall.is_away();
    }

    fn offer_to_layers(&mut self, input: &Input) -> bool {
        for index in (0..self.layers.len()).rev() {
            self.context.addressee = (self.layers.len() == self.context.layers_painted).then_some(index);
            match self.layers[index].input(input, &mut self.context) {
                Response::Passed => continue,
                Response::Closed => drop(self.layers.remove(index)),
                Response::Taken => {}
            }
            return true;
        }
        false
    }

    fn offer_to_panels(&mut self, input: &Input) {
        let scopes: &[_] = match self.focus {
            Focus::Prompt => &[Scope::Prompt, Scope::Anywhere],
            Focus::Viewer if self.views.document().is_some() => &[Scope::Document, Scope::List, Scope::Anywhere],
            Focus::Viewer => &[Scope::List, Scope::Anywhere],
            Focus::Sessions => &[Scope::Sessions, Scope::List, Scope::Anywhere],
        };
        self.pointer.gave_focus &= !matches!(input, Input::Key(_));
        let is_typing = self.pointer.gave_focus && matches!(input, Input::Text(_));
        match (keys::action(input, scopes).filter(|_| !is_typing), input) {
            (Some(action), _) => self.key(action, input),
            (_, Input::Text(text) | Input::Paste(text)) => self.type_in(text),
            (_, Input::Dropped(path)) => self.mention(path),
            (_, Input::Preedit(text)) => self.prompt.preedit.clone_from(text),
            (_, Input::Press { point, shift, ctrl }) => self.press(*point, *shift, *ctrl),
            (_, Input::MiddlePress(point)) => {
                if self.context.target_at(*point) == Some(Target::Prompt) {
                    self.prompt.press(*point, Default::default(), false);
                }
                self.context.outbox.request(Request::Paste(Board::Primary));
            }
            (_, Input::Wheel { point, pixels })
                if self
                    .context
                    .panels
                    .sidebar
                    .is_some_and(|sidebar| sidebar.border.columns().contains(&point.column)) =>
            {
                self.sidebar.scroll_by(*pixels)
            }
            (_, Input::Wheel { pixels, .. }) => self.views.active().scroll_by(*pixels),
            _ => {}
        }
    }

    fn key(&mut self, action: Action, input: &Input) {
        let selection = self.prompt.editor.selection();
        let handled = match self.focus {
            Focus::Prompt if self.prompt.walk_history(action, input) => {
                // A popup over a recalled command would take the next Up for itself.
                self.trigger = self.current_trigger();
                true
            }
            Focus::Prompt => prompt::edit(&mut self.prompt.editor, action, input),
            Focus::Viewer => self.views.active().navigate(action, &mut self.context.outbox),
            Focus::Sessions => self.navigate_sessions(action),
        };
        if !handled {
            self.act(action, "");
        } else if self.prompt.editor.selection() != selection
            && let Some(text) = self.prompt.selected_text()
        {
            self.views.active().clear_selection();
            self.context.outbox.request(Request::Copy(Board::Primary, text));
        }
    }

    fn type_in(&mut self, text: &str) {
        let replaced = self.prompt.editor.selection().map_or(0, |bytes| bytes.len());
        if self.draft().len() - replaced + text.len() > LONGEST_DRAFT {
            let text = format!("A draft can have {} MiB at most. Put the text in a file.", LONGEST_DRAFT >> 20);
            return self.context.notify(Notice::warning(text));
        }
        self.focus = Focus::Prompt;
        self.prompt.type_in(text);
    }

    fn mention(&mut self, path: &Path) {
        let inside = path.strip_prefix(&self.workspace).ok().filter(|inside| *inside != Path::new(""));
        let before = &self.draft()[..self.prompt.editor.cursor()];
        let gap = if before.is_empty() || before.ends_with(char::is_whitespace) { "" } else { " " };
        self.type_in(&format!("{gap}{}", completion::mention(&inside.unwrap_or(path).to_string_lossy())));
    }

    /// Does what the dialogs have asked for.
    pub(super) fn follow_intents(&mut self) {
        for intent in std::mem::take(&mut self.context.intents) {
            match intent {
                Intent::Act(action, argument) => self.act(action, &argument),
                Intent::Run(line) => {
                    if let Some(Ok((command, argument))) = commands::parse(&line) {
                        self.act(command.action, argument);
                    }
                }
                Intent::Send(op) => self.context.outbox.send(op),
                Intent::OpenSession(id, place) => self.visit(id, place),
                Intent::Offer(offer) => self.layers.push(Box::new(Picker::offer(offer))),
                Intent::Type(text) => self.type_in(&text),
                Intent::Replace(bytes, text) => {
                    self.prompt.editor.select(bytes);
                    self.type_in(&text);
                }
                Intent::Prefix(text) => {
                    self.focus = Focus::Prompt;
                    self.prompt.editor.set_text(&(text + self.draft()));
                }
                Intent::Find(query) => self.views.active().find(&query, &mut self.context.outbox),
                Intent::StepSearch { forwards } => self.views.active().step_search(forwards),
            }
        }
    }

    /// An offer is the lowest layer.
    fn offers_shown(&self) -> usize {
        self.layers.iter().take_while(|layer| layer.is_backdrop()).count()
    }

    fn current_trigger(&self) -> Option<Trigger> {
        let trigger = completion::trigger(&self.prompt.editor).filter(|_| self.focus == Focus::Prompt);
        trigger.filter(|trigger| trigger.kind == Kind::Path || self.progress.is_none())
    }

    /// Suggestions that were dismissed stay away until the text at the cursor changes.
    pub(super) fn update_suggestions(&mut self) {
        let trigger = self.current_trigger();
        if trigger == self.trigger {
            return;
        }
        let mut is_open = false;
        self.layers.retain_mut(|layer| {
            let response = layer.follow(trigger.as_ref(), &mut self.context);
            is_open |= response == Response::Taken;
            response != Response::Closed
        });
        if let Some(trigger) = trigger.as_ref().filter(|_| !is_open) {
            self.layers.insert(self.offers_shown(), Box::new(Suggestions::new(trigger, &mut self.context)));
        }
        self.trigger = trigger;
    }
}
