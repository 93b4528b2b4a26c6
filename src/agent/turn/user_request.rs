//! What the user has asked for in the running turn.

use super::intent::{Intent, asks_for_removal};
use crate::workspace::words::identifiers;

/// Only so much is read of a request, which may hold a whole log.
const MAX_WORDS: usize = 500;

/// The user's latest request, with what it seems to ask for and the files that it concerns.
#[derive(Clone, Default)]
pub struct UserRequest {
    pub text: String,
    pub intent: Intent,
    /// Whether it asks for something to be removed, renamed or moved.
    pub removes: bool,
    /// The intent is unclear, and the model has been asked to repeat its code only if that is meant as an edit.
    pub is_confirmed: bool,
    /// The files that the model has been shown for it, or has read.
    pub files: Vec<String>,
    /// Whether the turn may start again from this request: the user has typed it, and the model has learnt nothing
    /// since that did not come with it.
    pub can_restart: bool,
}

/// A request that a slash command has been turned into.
pub struct Expansion {
    /// What the model gets.
    pub text: String,
    /// The words from which the intent and the files to attach are read. The output of a program is not among them.
    pub wording: String,
}

impl UserRequest {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), intent: Intent::of(text), removes: asks_for_removal(text), ..Self::default() }
    }

    /// Returns the names of what is to be added, as in "a function to_celsius(f)" or "a `Cart` class".
    pub fn new_names(&self) -> Vec<&str> {
        let words: Vec<_> = self.text.split_whitespace().take(MAX_WORDS).collect();
        let is_kind = |word: &str| matches!(word.trim_end_matches(['.', ',']), "function" | "method" | "class");
        let is_name =
            |word: &str| word.contains(['(', '`', '_']) && !word.starts_with('(') && !word.contains(['/', '.']);
        let mut names = Vec::new();
        for (index, pair) in words.windows(2).enumerate() {
            let is_new = words[..index].iter().rev().take(2).any(|word| matches!(*word, "a" | "an"));
            let name = if is_kind(pair[0]) {
                pair[1]
            } else if is_kind(pair[1]) {
                pair[0]
            } else {
                continue;
            };
            let name = name.trim_end_matches(['.', ',']);
            names.extend(identifiers(name).next().filter(|_| is_new && is_name(name)));
        }
        names
    }

    /// Returns the old name in a request such as "rename the function calc to total".
    pub fn old_name(&self) -> Option<&str> {
        let words = self.text.split_whitespace().take(MAX_WORDS);
        let rest: Vec<_> = words.skip_while(|word| !word.eq_ignore_ascii_case("rename")).take(6).collect();
        let name = rest[..rest.iter().position(|word| *word == "to")?].last()?.trim_matches(['`', '(', ')']);
        // A word with a dot or a slash is a file's name.
        Some(name).filter(|name| identifiers(name).eq([*name]) && !matches!(*name, "it" | "function" | "method"))
    }

    pub fn wants_change(&self) -> bool {
        self.intent == Intent::Change || self.is_confirmed
    }

    pub fn add_file(&mut self, path: &str) {
        if !self.files.iter().any(|known| known == path) {
            self.files.push(path.to_owned());
            self.can_restart = false;
        }
    }
}
