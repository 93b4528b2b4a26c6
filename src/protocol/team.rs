//! Who else has a part in the work: the user when asked, other harnesses, and other instances.

use serde::{Deserialize, Serialize};

use super::SlashCommand;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// At least one.
    pub options: Vec<QuestionOption>,
    pub recommended: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuestionOption {
    pub label: String,
    pub description: String,
}

impl Question {
    /// The label that is taken if nobody chooses.
    pub fn usual(&self) -> &str {
        self.options.get(self.recommended.unwrap_or(0)).map_or("", |option| &option.label)
    }

    /// As in `2) Rewrite (recommended)`.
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

    /// Of its command, and of its program.
    pub fn name(self) -> &'static str {
        ["claude", "codex", "agy", "opencode"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Claude Code", "Codex", "Antigravity", "OpenCode"][self as usize]
    }

    pub(super) fn parse(self, is_worker: bool, request: &str) -> Result<SlashCommand, &'static str> {
        Ok(match request {
            "" => SlashCommand::ListOpenCodeModels,
            _ => SlashCommand::HarnessRequest(HarnessRequest { harness: self, is_worker, request: request.to_owned() }),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct HarnessRequest {
    pub harness: Harness,
    /// It may change the workspace.
    pub is_worker: bool,
    pub request: String,
}

impl HarnessRequest {
    /// The command that gives it.
    pub fn line(&self) -> String {
        format!("/{}{} {}", self.harness.name(), if self.is_worker { "!" } else { "" }, self.request)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelayCommand {
    List,
    Status,
    Pause,
    Resume,
}

impl RelayCommand {
    pub(super) fn read(argument: &str) -> Result<Self, &'static str> {
        match argument {
            "" | "status" => Ok(Self::Status),
            "pause" => Ok(Self::Pause),
            "resume" => Ok(Self::Resume),
            _ => Err("pause or resume"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RelayStatus {
    pub is_paused: bool,
    /// Tasks that are accepted and have yet to start.
    pub waiting: usize,
}
