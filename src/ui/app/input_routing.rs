//! Routes input: to a terminal that has the keyboard, or else to the dialogs, the focused panel and the whole window.

use std::time::Instant;

use super::{App, Focus};
use crate::protocol::{ApprovalDecision, AttachmentKind, Notice, Op};
use crate::ui::canvas::frame::Target;
use crate::ui::context::Intent;
use crate::ui::dialogs::{CommentDialog, Handled, LayerKind, Picker};
use crate::ui::effect::{ClipboardKind, Request};
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::input::{Input, Key};
use crate::ui::panels::prompt::completion::{self, Kind, Trigger};
use crate::ui::views::MouseEvent;

/// The largest draft, which is about a million tokens.
const MAX_DRAFT_BYTES: usize = 4 << 20;

impl App {
    pub fn input(&mut self, input: Input, now: Instant) {
        self.refresh_context(now);
        if matches!(input, Input::Key(_) | Input::Text(_) | Input::Paste(_) | Input::Press { .. }) {
            self.context.notices.user_is_present();
        }
        self.context.typing.track_composition(&input, now);
        if !self.context.typing.is_composing() {
            // A dialog that opened during the composition may take the event that ends it.
            self.session.prompt.preedit.clear();
        }
        // In an editor in a terminal, Escape often comes right after a composed word.
        let is_for_input_method =
            self.context.typing.is_composing() || (self.context.typing.owns_escape(now) && !self.is_in_terminal());
        if matches!(input, Input::Key(chord) if chord.key == Key::Escape) && is_for_input_method {
            return self.input(Input::Preedit("".into()), now);
        }
        self.note_pressed_key(&input);
        self.note_input_for_reader(&input);
        if let Input::WindowFocus(focused) = input {
            // Other windows may have added sessions or changed files meanwhile.
            if !std::mem::replace(&mut self.window_focused, focused) && focused {
                self.context.outbox.send(Op::ListSessions);
                self.files_may_have_changed();
                self.layers.restart_guards(self.context.now);
            }
        } else if self.replay.is_some() {
            self.replay_input(&input);
        } else if self.repeats_replays_escape(&input) {
            return;
        } else if self.track_pointer(&input) || self.press_thumbnail(&input) || self.offer_to_terminal(&input) {
            self.follow_intents();
        } else {
            let held_back = self.layers_held_back();
            let response = self.layers.input(&input, held_back, &mut self.context);
            self.follow_intents();
            if matches!(response, Handled::Passed | Handled::ForPrompt) {
                self.offer_to_panels(&input);
                self.follow_intents();
            }
        }
        self.update_suggestions();
    }

    pub(super) fn refresh_context(&mut self, now: Instant) {
        self.context.now = now;
        self.context.draft_is_empty = self.draft().is_empty();
        self.context.prompt_has_focus = self.focus == Focus::Prompt;
        self.context.typing.check_draft(self.session.prompt.editor.text());
    }

    /// Returns whether a chord that means nothing in an empty prompt means something in the tab above it.
    fn is_for_tab(&mut self, input: &Input) -> bool {
        let is_idle_prompt =
            self.focus == Focus::Prompt && self.draft().is_empty() && !self.layers.has(LayerKind::Request);
        is_idle_prompt
            && matches!(input, Input::Key(_))
            && bindings::action(input, &[Scope::Prompt, Scope::Anywhere]).is_none()
            && bindings::action(input, self.session.tabs.active().key_scopes()).is_some()
    }

    fn offer_to_panels(&mut self, input: &Input) {
        if self.is_for_tab(input) {
            self.focus = Focus::Viewer;
        }
        let scopes: &[_] = match self.focus {
            Focus::Prompt => &[Scope::Prompt, Scope::Anywhere],
            Focus::Viewer => self.session.tabs.active().key_scopes(),
            Focus::Sessions => &[Scope::Sessions, Scope::List, Scope::Anywhere],
        };
        self.pointer.gave_focus &= !matches!(input, Input::Key(_));
        // Without a draft, a key that only moves is part of reading, and so need not delay an answer.
        let is_reading = self.draft().is_empty() && matches!(input, Input::Key(chord) if chord.key.is_movement());
        if !is_reading && (input.is_text() || matches!(input, Input::Key(_))) {
            self.context.typing.note_key(self.context.now);
        }
        let is_asking = self.layers.has(LayerKind::Request) || self.layers.has(LayerKind::Confirmation);
        let is_typing = (self.pointer.gave_focus || is_asking) && matches!(input, Input::Text(_));
        match (bindings::action(input, scopes).filter(|_| !is_typing), input) {
            (Some(action), _) => self.key(action, input),
            (_, Input::Text(text)) => self.type_by_key(text),
            (_, Input::Paste(text)) => self.paste(text),
            (_, Input::Dropped(path)) => self.take_file(path),
            (_, Input::Preedit(text)) if !text.is_empty() => {
                self.focus_prompt_for_typing();
                self.session.prompt.preedit.clone_from(text);
            }
            (_, Input::Press { point, shift, ctrl }) => self.press(*point, *shift, *ctrl),
            (_, Input::RightPress(point)) => self.open_menu(*point),
            (_, Input::MiddlePress(point)) => {
                if self.context.hits.target_at(*point) == Some(Target::Prompt) {
                    self.session.prompt.press(*point, Default::default(), false);
                }
                self.context.outbox.request(Request::Paste(ClipboardKind::Primary));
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
            (_, Input::Wheel { point, pixels }) => {
                let number = self.tab_at(*point);
                self.session
                    .tabs
                    .view(number)
                    .mouse(MouseEvent::Wheel { point: *point, pixels: *pixels }, &mut self.context);
            }
            _ => {}
        }
    }

    fn key(&mut self, action: Action, input: &Input) {
        let selection = self.session.prompt.editor.selection();
        let handled = match self.focus {
            Focus::Prompt if self.session.prompt.walk_history(action, input) => {
                // A popup over a recalled command would take the next Up for itself.
                self.layers.skip_suggestions(self.current_trigger());
                true
            }
            Focus::Prompt => self.session.prompt.edit(action, input),
            Focus::Viewer => self.session.tabs.active().act(action, &mut self.context),
            Focus::Sessions => self.navigate_sessions(action),
        };
        if matches!(action, Action::Delete(_)) {
            self.context.typing.follow_draft(self.session.prompt.editor.text());
        }
        if !handled {
            self.act(action, "");
        } else if self.session.prompt.editor.selection() != selection
            && let Some(text) = self.session.prompt.selected_text()
        {
            self.session.tabs.active().clear_selection();
            self.context.outbox.request(Request::Copy(ClipboardKind::Primary, text));
        }
    }

    fn focus_prompt_for_typing(&mut self) {
        self.focus = Focus::Prompt;
        self.layers.set_awaits_answer(false);
        self.layers.set_reader_in_dialog(false);
    }

    /// Like [`type_in`](Self::type_in), for text from the keyboard: the only text that can answer a dialog.
    fn type_by_key(&mut self, text: &str) {
        if self.session.prompt.editor.selection().unwrap_or_default().len() == self.draft().len() {
            self.context.typing.start_draft(self.context.now);
        }
        self.type_in(text);
        self.context.typing.follow_draft(self.session.prompt.editor.text());
    }

    pub(super) fn type_in(&mut self, text: &str) {
        if text.is_empty() || self.require_room(text.len()) {
            self.focus_prompt_for_typing();
            self.session.prompt.type_in(text);
        }
    }

    /// Returns whether the draft can take so many bytes in the place of its selection, and warns the user if not.
    pub(super) fn require_room(&mut self, bytes: usize) -> bool {
        let replaced = self.session.prompt.editor.selection().map_or(0, |bytes| bytes.len());
        let attached = self.attachments.in_text(self.draft()).into_iter();
        let pasted: usize =
            attached.filter(|other| other.kind == AttachmentKind::Paste).map(|paste| paste.content.len()).sum();
        let has_room = self.draft().len() + pasted - replaced + bytes <= MAX_DRAFT_BYTES;
        if !has_room {
            let text = format!("A draft can have {} MiB at most. Put the text in a file.", MAX_DRAFT_BYTES >> 20);
            self.context.notify(Notice::warning(text));
        }
        has_room
    }

    /// Does what the dialogs and views have asked for, and what that asks for in its turn.
    pub(super) fn follow_intents(&mut self) {
        while !self.context.intents.is_empty() {
            match self.context.intents.remove(0) {
                Intent::Act(action, argument) => self.act(action, &argument),
                Intent::Run(name, argument) => {
                    if let Some(command) = self.context.commands.named(&name).cloned() {
                        self.run_command(&command, &argument);
                    }
                }
                Intent::Send(op) => _ = self.context.outbox.send(op),
                Intent::OpenSession(id, place) => self.visit(id, place),
                Intent::SetupPrompt(offer) => self.layers.open(Picker::offer(offer)),
                Intent::TakeAnswer => {
                    self.session.prompt.editor.set_text("");
                    self.context.typing.forget_answer();
                    // The command that asked, such as `/mcp trust`, may have a report to show next.
                    self.layers.set_awaits_answer(true);
                }
                Intent::SelectDraft => self.session.prompt.editor.select_all(),
                Intent::RefuseWithDraft(id) => {
                    let note = self.take_draft_as_note();
                    self.context.outbox.send(Op::Answer(id, ApprovalDecision::Refuse(note)));
                }
                Intent::Replace(bytes, text) => {
                    self.session.prompt.editor.select(bytes);
                    self.type_in(&text);
                }
                Intent::Prefix(text) => {
                    self.focus = Focus::Prompt;
                    self.session.prompt.editor.set_text(&(text + self.draft()));
                }
                Intent::Copy(text, what) => self.context.outbox.copy(text, what),
                Intent::OpenLink(link) => _ = self.context.outbox.request(Request::OpenLink(link)),
                Intent::Open(viewable) => self.open_viewable(viewable),
                Intent::AskForComment { place, text } => self.layers.open(CommentDialog::new(&place, &text)),
                Intent::SaveComment(text) => {
                    if let Some((_, review)) = self.session.tabs.review() {
                        review.save_comment(text);
                    }
                }
                Intent::SetCommentAside(text) => {
                    if let Some((_, review)) = self.session.tabs.review() {
                        review.set_comment_aside(text);
                    }
                }
                Intent::Find(query) if query.is_empty() => self.session.tabs.end_searches(&mut self.context),
                Intent::Find(query) => self.session.tabs.active().find(&query, &mut self.context),
                Intent::StepSearch { forwards } => self.session.tabs.active().step_search(forwards),
            }
        }
    }

    fn current_trigger(&self) -> Option<Trigger> {
        // Suggestions for a request that has come back would cover the reason why it has.
        let is_wanted = self.focus == Focus::Prompt
            && !self.layers.has(LayerKind::Confirmation)
            && !self.session.prompt.holds_returned_request();
        let trigger = completion::trigger(&self.session.prompt.editor).filter(|_| is_wanted);
        trigger.filter(|trigger| trigger.kind == Kind::Path || !self.session.is_working())
    }

    pub(super) fn update_suggestions(&mut self) {
        self.layers.update_suggestions(self.current_trigger(), &mut self.context);
    }
}
