//! Who else has a part in the work: the user when asked, other harnesses, and other instances.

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

/// Another coding agent's command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harness {
    Claude,
    Codex,
    Agy,
    OpenCode,
}

impl Harness {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Agy, Self::OpenCode];

    /// Returns the name of the harness's slash command, which is also that of its program.
    pub fn name(self) -> &'static str {
        ["claude", "codex", "agy", "opencode"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Claude Code", "Codex", "Antigravity", "OpenCode"][self as usize]
    }
}

/// A task that the user hands to another coding agent.
#[derive(Clone, Debug, PartialEq)]
pub struct HarnessRequest {
    pub harness: Harness,
    /// The harness may change the workspace.
    pub is_worker: bool,
    pub request: String,
}

impl HarnessRequest {
    /// Returns the slash command that makes this request.
    pub fn line(&self) -> String {
        format!("/{}{} {}", self.harness.name(), if self.is_worker { "!" } else { "" }, self.request)
    }
}

/// Whether tasks from other instances are being taken, and how many wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RelayStatus {
    pub is_paused: bool,
    /// How many tasks are accepted and have yet to start.
    pub waiting: usize,
}
