//! Remembers why a draft was held back, so that sending it again goes through.

use std::collections::HashSet;

/// The warnings that the user has had about a draft. Each stops it only once.
#[derive(Default)]
pub struct SendWarnings {
    /// The draft that was not sent because the running command wanted a password.
    possible_password: Option<String>,
    /// The built-in commands that shadow a custom command of the same name.
    shadowing_commands: HashSet<String>,
}

impl SendWarnings {
    pub fn note_possible_password(&mut self, draft: &str) {
        self.possible_password = Some(draft.to_owned());
    }

    /// Forgets the draft that was held back as a possible password, and returns whether `draft` is still that one.
    pub fn take_possible_password(&mut self, draft: &str) -> bool {
        self.possible_password.take().is_some_and(|held_back| held_back == draft)
    }

    /// Notes that a built-in command shadows the user's own, and returns whether that is news.
    pub fn note_shadowing(&mut self, command: &str) -> bool {
        self.shadowing_commands.insert(command.to_owned())
    }
}
