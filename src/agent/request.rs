//! What the user has asked for in the running turn.

use super::intent::{Intent, asks_for_removal};

#[derive(Clone, Default)]
pub struct Request {
    pub text: String,
    pub intent: Intent,
    /// It asks for something to be removed, renamed or moved.
    pub removes: bool,
    /// Its intent is unclear, and the model has been asked to repeat its code only if that is meant as an edit.
    pub is_confirmed: bool,
    /// The files that the model has been shown for it, or has read.
    pub files: Vec<String>,
}

impl Request {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), intent: Intent::of(text), removes: asks_for_removal(text), ..Self::default() }
    }

    pub fn wants_change(&self) -> bool {
        self.intent == Intent::Change || self.is_confirmed
    }

    pub fn add_file(&mut self, path: &str) {
        if !self.files.iter().any(|known| known == path) {
            self.files.push(path.to_owned());
        }
    }
}
