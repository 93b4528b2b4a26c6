//! A multiple-choice question to the user.

use serde::{Deserialize, Serialize};

/// Something that the model asks the user, with answers to choose from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// The answers on offer, of which there is at least one.
    pub options: Vec<QuestionOption>,
    pub recommended: Option<usize>,
    /// The agent itself asks, and not the model.
    #[serde(skip)]
    pub is_own: bool,
}

/// One of the answers that the model offers to its question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuestionOption {
    pub label: String,
    pub description: String,
}

impl Question {
    /// Returns the label that is taken if nobody chooses.
    pub fn usual(&self) -> &str {
        self.options.get(self.recommended.unwrap_or(0)).map_or("", |option| &option.label)
    }

    /// Returns an option's label with its number, as in `2) Rewrite (recommended)`.
    pub fn numbered(&self, index: usize) -> String {
        let remark = if self.recommended == Some(index) { " (recommended)" } else { "" };
        format!("{}) {}{remark}", index + 1, self.options[index].label)
    }
}
