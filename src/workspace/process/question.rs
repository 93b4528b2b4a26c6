//! Decides how long a command's question waits for the user.

use std::time::Duration;

use tokio::time::Instant;

use crate::protocol::WantedInput;

/// The wait for an answer to whatever a running command asks.
pub struct QuestionTimer {
    /// How long a question waits, before it and all later ones get end of input.
    timeout: Option<Duration>,
    /// When the command last printed or was typed into.
    quiet_since: Instant,
    /// When the user was last seen at a question.
    attended_at: Instant,
    went_unanswered: bool,
}

impl QuestionTimer {
    pub fn new(timeout: Option<Duration>) -> Self {
        let now = Instant::now();
        Self { timeout, quiet_since: now, attended_at: now, went_unanswered: false }
    }

    pub fn quiet_time(&self) -> Duration {
        self.quiet_since.elapsed()
    }

    /// Returns whether a question has timed out since the user last typed.
    pub fn went_unanswered(&self) -> bool {
        self.went_unanswered
    }

    pub fn note_output(&mut self) {
        self.quiet_since = Instant::now();
    }

    pub fn note_typing(&mut self) {
        self.quiet_since = Instant::now();
        self.went_unanswered = false;
    }

    pub fn note_attendance(&mut self) {
        self.attended_at = Instant::now();
    }

    /// Returns whether a question that nobody is looking at is to get end of input now.
    pub fn gives_up(&mut self, wanted: WantedInput, has_printed: bool) -> bool {
        let Some(timeout) = self.timeout else { return false };
        // What has printed nothing has asked nothing. It reads by mistake, as `wc` does without a file.
        if wanted == WantedInput::Answer && !has_printed {
            return true;
        }
        self.went_unanswered |= self.quiet_since.max(self.attended_at).elapsed() >= timeout;
        self.went_unanswered
    }
}
