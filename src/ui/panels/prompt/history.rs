//! Walks through earlier prompts. The draft, and edits to what was recalled, wait for the way back.

use std::collections::HashMap;

/// The prompts sent earlier, and the user's place among them.
#[derive(Default)]
pub struct HistoryBrowser {
    /// The prompts, oldest first.
    sent: Vec<String>,
    /// How many steps back from the draft the user is.
    depth: usize,
    edited: HashMap<usize, String>,
    /// While presenting, how many of `sent` are out of reach.
    hidden: Option<usize>,
}

impl HistoryBrowser {
    /// Puts what earlier runs sent before what this one has.
    pub fn load(&mut self, earlier: Vec<String>) {
        self.hidden = self.hidden.map(|count| count + earlier.len());
        self.sent.splice(..0, earlier);
    }

    /// Forgets all prompts, unless the user is walking through them. Returns whether it has.
    pub fn clear(&mut self) -> bool {
        if self.depth == 0 {
            *self = Self { hidden: self.hidden.map(|_| 0), ..Self::default() };
        }
        self.depth == 0
    }

    pub fn hide_earlier(&mut self, hides: bool) {
        self.hidden = hides.then(|| self.hidden.unwrap_or(self.sent.len()));
    }

    /// Adds a prompt that was sent. Returns the draft that was set aside, if a recalled prompt was sent in its place.
    pub fn remember(&mut self, prompt: &str) -> Option<String> {
        if self.sent[self.hidden.unwrap_or(0)..].last().is_none_or(|last| last != prompt) {
            self.sent.push(prompt.to_owned());
        }
        let was_recalled = std::mem::take(&mut self.depth) > 0;
        std::mem::take(&mut self.edited).remove(&0).filter(|_| was_recalled)
    }

    pub fn return_to_draft(&mut self) {
        self.depth = 0;
        self.edited.clear();
    }

    pub fn set_aside(&self) -> Option<&str> {
        self.edited.get(&0).filter(|_| self.depth > 0).map(String::as_str)
    }

    /// Steps through the history, and returns the text to show in place of `current`, or `None` at either end.
    pub fn step(&mut self, older: bool, current: &str) -> Option<String> {
        let reach = self.sent.len() - self.hidden.unwrap_or(0);
        // Presenting may have begun further back than it lets the user go, and the way to the draft has to stay open.
        let depth = if older {
            Some(self.depth + 1).filter(|depth| *depth <= reach)?
        } else {
            self.depth.checked_sub(1)?.min(reach)
        };
        self.edited.insert(std::mem::replace(&mut self.depth, depth), current.to_owned());
        self.edited.get(&depth).or(self.sent.get(self.sent.len() - depth)).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_draft_comes_back_past_the_prompts_that_presenting_has_hidden() {
        let mut history = HistoryBrowser::default();
        history.load(vec!["first".into(), "second".into()]);
        history.step(true, "draft");
        history.step(true, "second");
        history.hide_earlier(true);
        assert_eq!(history.step(false, "first").as_deref(), Some("draft"));
        assert_eq!(history.step(true, "draft"), None);
    }
}
