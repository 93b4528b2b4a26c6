//! Decides which input is meant for a dialog that leaves the prompt live.
//!
//! Typed text never is. The dialog gets chords, Escape, clicks, and Enter on a draft that is one of its answers.

use std::time::Instant;

use super::clicked_choice;
use crate::protocol::Notice;
use crate::ui::canvas::frame::Frame;
use crate::ui::context::{Context, Intent};
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::input::typing::REACTION_TIME;
use crate::ui::input::{Input, Key};

const TOO_SOON: &str = "Too soon to be an answer. Pause, then press it again";

/// The drafts that answer a question of yes or no. The first for each action is the one that is shown.
const ANSWER_WORDS: [(&str, Action); 6] = [
    ("y", Action::Approve),
    ("yes", Action::Approve),
    ("n", Action::Refuse),
    ("no", Action::Refuse),
    ("a", Action::ApproveAlways),
    ("s", Action::SaveRules),
];

pub fn answer_word(draft: &str) -> Option<Action> {
    ANSWER_WORDS.iter().find(|(word, _)| *word == draft).map(|(_, action)| *action)
}

/// Returns how an answer is typed, such as `y Enter`.
pub fn typed_key(action: Action) -> String {
    let word = ANSWER_WORDS.iter().find(|(_, own)| *own == action);
    word.map(|(word, _)| format!("{word} {}", bindings::key_for(Action::Send))).unwrap_or_default()
}

/// Returns the key for an answer's button: its chord, or how it is typed if `[keys]` has taken the chord away.
pub fn button_key(action: Action) -> String {
    Some(bindings::key_for(action)).filter(|key| !key.is_empty()).unwrap_or_else(|| typed_key(action))
}

/// What sending the draft means to a dialog.
pub enum Sent<T> {
    Answer(T),
    /// The draft reads as an answer, but was begun before the question could have been read.
    TooEarly,
    Message,
}

/// The state from which one dialog tells whether a key or a click is meant for it.
pub struct Guard {
    asked_at: Instant,
    /// Since when the dialog has been on screen with nothing over it.
    shown_at: Option<Instant>,
    /// The user has used one of the dialog's keys and typed nothing since, so Enter and Tab are the dialog's too.
    is_entered: bool,
}

impl Guard {
    pub fn new(now: Instant) -> Self {
        Self { asked_at: now, shown_at: None, is_entered: false }
    }

    /// Notes that the dialog is being painted, and asks for a frame for when its keys start to work.
    pub fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &Context) {
        if on_top {
            self.shown_at.get_or_insert(context.now);
        } else {
            self.shown_at = None;
            self.is_entered = false;
        }
        if let Some(time) = self.armed_at(context).filter(|time| *time > context.now) {
            frame.wake_at(time);
        }
    }

    /// Treats the dialog as if it had only just appeared.
    pub fn restart(&mut self, now: Instant) {
        self.shown_at = self.shown_at.map(|_| now);
        self.is_entered = false;
    }

    pub fn asked_at(&self) -> Instant {
        self.asked_at
    }

    pub fn is_on_top(&self) -> bool {
        self.shown_at.is_some()
    }

    /// Returns whether Enter on the draft as it stands is the dialog's.
    pub fn has_enter(&self, context: &Context) -> bool {
        self.is_entered && context.draft_is_empty
    }

    /// Returns whether the dialog had been on screen long enough at `time` to have been noticed.
    fn was_noticed(&self, time: Instant) -> bool {
        self.shown_at.is_some_and(|shown_at| time >= shown_at + REACTION_TIME)
    }

    fn armed_at(&self, context: &Context) -> Option<Instant> {
        let shown_at = self.shown_at?;
        Some(context.typing.last_key_at().map_or(shown_at, |time| time.max(shown_at)) + REACTION_TIME)
    }

    /// Returns whether the dialog has been noticed and typing has paused, so that a chord can answer it.
    pub fn is_armed(&self, context: &Context) -> bool {
        !context.typing.is_composing() && self.armed_at(context).is_some_and(|time| context.now >= time)
    }

    /// Returns whether the dialog may use a key. One that also edits is the draft's for as long as there is a draft.
    pub fn admits(&self, input: &Input, context: &Context) -> bool {
        let Input::Key(chord) = input else { return false };
        match chord.key {
            Key::Escape => self.is_on_top(),
            Key::Enter | Key::Tab if !chord.is_modified() => self.has_enter(context),
            _ if bindings::action(input, &[Scope::Prompt]).is_some() => {
                context.draft_is_empty && self.is_armed(context)
            }
            _ => self.was_noticed(context.now),
        }
    }

    /// Returns what a key does in the first of `scopes` that binds it, if it is meant for the dialog. Tells the user
    /// of an answer that has come too soon.
    pub fn action(&mut self, input: &Input, scopes: &[Scope], context: &mut Context) -> Option<Action> {
        if input.is_text() {
            self.is_entered = false;
        }
        let action = bindings::exact_action(input, scopes)?;
        // A note has only just been typed when it is sent.
        let needs_pause = action.is_answer() && action != Action::RefuseWithNote;
        if !self.admits(input, context) || (needs_pause && !self.is_armed(context)) {
            let also_edits = bindings::action(input, &[Scope::Prompt]).is_some();
            if action.is_answer() && self.is_on_top() && !also_edits {
                context.notify(Notice::warning(TOO_SOON));
            }
            return None;
        }
        if action.is_answer() {
            context.notices.clear_warning();
        }
        self.is_entered = true;
        Some(action)
    }

    /// Returns the button or row that was clicked, unless the click was aimed at what stood there before.
    pub fn click(&self, input: &Input, context: &Context) -> Option<usize> {
        clicked_choice(input, context).filter(|_| self.was_noticed(context.now))
    }

    /// Returns what the draft would mean if it were sent now. `parse` knows the dialog's answers.
    pub fn read_draft<T>(&self, context: &Context, parse: impl FnOnce(&str) -> Option<T>) -> Sent<T> {
        let draft = context.typing.draft().filter(|draft| self.is_on_top() && draft.started_at > self.asked_at);
        match draft.and_then(|draft| Some((parse(&draft.text)?, draft.started_at))) {
            Some((answer, started_at)) if self.was_noticed(started_at) => Sent::Answer(answer),
            Some(_) => Sent::TooEarly,
            None => Sent::Message,
        }
    }

    /// Returns `None` unless `input` sends the draft. A draft that came too early is selected, to be typed over.
    pub fn sent<T>(
        &mut self,
        input: &Input,
        context: &mut Context,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<Sent<T>> {
        if !context.prompt_has_focus || bindings::exact_action(input, &[Scope::Prompt]) != Some(Action::Send) {
            return None;
        }
        let sent = self.read_draft(context, parse);
        match sent {
            Sent::Answer(_) => self.is_entered = true,
            Sent::TooEarly => {
                context.notify(Notice::warning("That came too early to be an answer. Type it again."));
                context.intents.push(Intent::SelectDraft);
            }
            Sent::Message => {}
        }
        Some(sent)
    }
}
