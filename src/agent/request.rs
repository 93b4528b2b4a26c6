//! What the user has asked for in the running turn.

use super::intent::{Intent, asks_for_removal};

#[derive(Clone, Default)]
pub struct Request {
    pub text: String,
    pub intent: Intent,
    /// It asks for something to be removed, renamed or moved.
    pub removes: bool,
    /// The files that the model has been shown for it, or has read.
    pub files: Vec<String>,
}

impl Request {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), intent: Intent::of(text), removes: asks_for_removal(text), files: Vec::new() }
    }

    pub fn add_file(&mut self, path: &str) {
        if !self.files.iter().any(|known| known == path) {
            self.files.push(path.to_owned());
        }
    }
}
