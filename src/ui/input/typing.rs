//! What the user has lately typed, from which a dialog tells an answer from prose.

use std::time::{Duration, Instant};

use super::Input;

/// A key that comes sooner than this after typing, or after a dialog appeared, was already under way.
pub const REACTION_TIME: Duration = Duration::from_millis(500);
/// The longest draft that is tracked. No answer is longer, even with typos, so a long draft is never copied.
const MAX_TRACKED_BYTES: usize = 64;

/// A short draft that came from the keyboard alone: no part of it was pasted, recalled or restored.
pub struct TypedDraft {
    pub text: String,
    pub started_at: Instant,
}

/// The recent history of the keyboard and the input method.
#[derive(Default)]
pub struct Typing {
    last_key_at: Option<Instant>,
    is_composing: bool,
    /// When the last input came, if it was a pre-edit. Text that follows one at once is an input method's commit.
    preedit_at: Option<Instant>,
    last_composed_at: Option<Instant>,
    draft: Option<TypedDraft>,
}

impl Typing {
    /// Follows the input method, whichever field its text goes to.
    pub fn track_composition(&mut self, input: &Input, now: Instant) {
        let was_composing = self.is_composing;
        let follows_preedit = self.preedit_at.take().is_some_and(|time| now < time + REACTION_TIME);
        let is_commit = follows_preedit && matches!(input, Input::Text(_));
        match input {
            Input::Preedit(text) => {
                self.is_composing = !text.is_empty();
                self.preedit_at = Some(now);
            }
            // A window that is hidden on Wayland is destroyed, and never says that its composition has ended.
            Input::Text(_) | Input::WindowFocus(false) => self.is_composing = false,
            _ => {}
        }
        if was_composing || is_commit {
            self.last_composed_at = Some(now);
        }
    }

    pub fn is_composing(&self) -> bool {
        self.is_composing
    }

    /// Returns whether an Escape pressed now is the input method's. Some end the composition and pass the key on too.
    pub fn owns_escape(&self, now: Instant) -> bool {
        self.is_composing || self.last_composed_at.is_some_and(|time| now < time + REACTION_TIME)
    }

    /// Notes a key that no dialog has taken.
    pub fn note_key(&mut self, now: Instant) {
        self.last_key_at = Some(now);
    }

    pub fn last_key_at(&self) -> Option<Instant> {
        self.last_key_at
    }

    pub fn draft(&self) -> Option<&TypedDraft> {
        self.draft.as_ref()
    }

    /// Notes that the next key replaces the whole draft.
    pub fn start_draft(&mut self, now: Instant) {
        self.draft = Some(TypedDraft { text: String::new(), started_at: now });
    }

    /// Notes the draft after a key has added to it or deleted from it.
    pub fn follow_draft(&mut self, text: &str) {
        match &mut self.draft {
            Some(draft) if text.len() <= MAX_TRACKED_BYTES => text.clone_into(&mut draft.text),
            _ => self.draft = None,
        }
    }

    /// Forgets the draft if anything but typing has changed it.
    pub fn check_draft(&mut self, text: &str) {
        self.draft.take_if(|draft| draft.text != text);
    }

    /// Notes that the draft was an answer, so its keys need not delay the next one.
    pub fn forget_answer(&mut self) {
        self.draft = None;
        self.last_key_at = None;
    }
}
