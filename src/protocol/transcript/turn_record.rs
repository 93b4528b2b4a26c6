//! What a turn has really done, taken from its calls and snapshots and never from the model's words.

use serde::{Deserialize, Serialize};

const MAX_FILES_IN_LINE: usize = 3;
const MAX_COMMAND_CHARS_IN_LINE: usize = 40;

/// The files that a turn has changed, the commands that it has run, and its check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnRecord {
    /// The first of the changed files, by name.
    pub files: Vec<String>,
    pub file_count: usize,
    /// A command ran without a snapshot, so there may be more files.
    pub is_incomplete: bool,
    /// The first of the commands that ran, in order.
    pub commands: Vec<String>,
    pub command_count: usize,
    /// The last check, unless a file has changed since.
    pub check: Option<Check>,
    /// The last edit has broken the syntax, or left a name undefined.
    pub has_new_error: bool,
    /// The sentence in which the answer claims work that this record does not show.
    pub unsupported_claim: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_cause: Option<StopCause>,
}

/// What has ended a turn before its work was done, where that is no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopCause {
    StepLimit,
    /// The output limit of a reply, or the budget of a goal.
    TokenLimit,
    /// The provider has withheld the reply.
    Refusal,
    /// A cause that only a later release knows.
    #[serde(other)]
    Other,
}

/// A run of the project's check command, and whether it passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    pub passed: bool,
}

impl TurnRecord {
    /// Returns a line such as `Changed a.py · ran 1 command · check passed: pytest`.
    pub fn line(&self) -> String {
        let mut parts = vec![match (self.file_count, self.is_incomplete) {
            (0, false) => "No files changed".to_owned(),
            (0, true) => "No edits".to_owned(),
            (1..=MAX_FILES_IN_LINE, _) => format!("Changed {}", self.files.join(", ")),
            (count, _) => format!("Changed {count} files"),
        }];
        match self.command_count {
            0 => {}
            1 => parts.push("ran 1 command".to_owned()),
            count => parts.push(format!("ran {count} commands")),
        }
        if self.is_incomplete {
            parts.push("other changes were not tracked".to_owned());
        }
        if self.has_new_error {
            parts.push("the last edit has an error".to_owned());
        }
        match &self.check {
            Some(Check { command, passed }) => {
                let first_line = command.lines().next().unwrap_or_default();
                let start: String = first_line.chars().take(MAX_COMMAND_CHARS_IN_LINE).collect();
                let cut = if start.len() < command.len() { "…" } else { "" };
                parts.push(format!("check {}: {start}{cut}", if *passed { "passed" } else { "failed" }));
            }
            None if self.file_count > 0 => parts.push("not checked".to_owned()),
            None => {}
        }
        if self.unsupported_claim.is_some() {
            parts.push("the reply is unsupported".to_owned());
        }
        parts.join(" · ")
    }

    /// Returns whether the user should look twice.
    pub fn is_alarming(&self) -> bool {
        self.has_new_error || self.unsupported_claim.is_some() || self.check.as_ref().is_some_and(|check| !check.passed)
    }
}
