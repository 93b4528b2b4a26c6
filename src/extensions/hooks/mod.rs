//! Hooks in Claude Code's format: commands of the user's or the project's that run at set points of the agent's work.

mod answer;
mod files;
mod matcher;
mod scripts;
mod transcript;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

pub use answer::{Answer, Permit};
pub use files::{HookFile, HookFiles, Owner};
use matcher::{Condition, Matcher};
use serde_json::Value;
pub use transcript::transcript;

use crate::protocol::quoted;
use crate::workspace::process;

/// The variable by which a hook knows the folder that holds the project's `.claude`.
pub const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";
/// The variable that names the file in which a session's first hooks set variables for its commands.
pub const ENVIRONMENT_FILE_VARIABLE: &str = "CLAUDE_ENV_FILE";

/// A point at which hooks run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    Stop,
    SubagentStop,
    Notification,
}

impl Event {
    const ALL: [Self; 8] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::Stop,
        Self::SubagentStop,
        Self::Notification,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::SessionStart => "SessionStart",
            Self::UserPromptSubmit => "UserPromptSubmit",
            Self::PreToolUse => "PreToolUse",
            Self::PostToolUse => "PostToolUse",
            Self::PostToolUseFailure => "PostToolUseFailure",
            Self::Stop => "Stop",
            Self::SubagentStop => "SubagentStop",
            Self::Notification => "Notification",
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|event| event.name() == name)
    }

    pub fn is_about_a_call(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PostToolUse | Self::PostToolUseFailure)
    }

    /// Returns the member of the input that a matcher is held against. An event without one ignores matchers.
    fn matched_member(self) -> Option<&'static str> {
        match self {
            Self::SessionStart => Some("source"),
            Self::PreToolUse | Self::PostToolUse | Self::PostToolUseFailure => Some("tool_name"),
            Self::SubagentStop => Some("agent_type"),
            Self::Notification => Some("notification_type"),
            Self::UserPromptSubmit | Self::Stop => None,
        }
    }

    fn default_timeout(self) -> Duration {
        Duration::from_secs(if self == Self::UserPromptSubmit { 30 } else { 600 })
    }
}

/// One command, and when it runs.
#[derive(Clone)]
pub struct Hook {
    pub event: Event,
    matcher: Matcher,
    condition: Option<Condition>,
    command: String,
    /// With these, the command is a program's name and no shell is used.
    args: Option<Vec<String>>,
    pub timeout: Duration,
    /// Nothing waits for it.
    pub is_async: bool,
    /// What to show while it runs.
    pub status_message: Option<String>,
}

impl Hook {
    /// Returns whether the hook runs for an event with this input.
    pub fn applies(&self, event: Event, input: &Value) -> bool {
        let is_matched = |member| self.matcher.matches(input[member].as_str().unwrap_or_default());
        self.event == event
            && event.matched_member().is_none_or(is_matched)
            && self.condition.as_ref().is_none_or(|condition| condition.holds(input))
    }

    /// Returns the program and its arguments. Scripts that were written for another system's `sh` often need bash.
    pub fn arguments(&self, project: &Path) -> Vec<OsString> {
        let Some(args) = &self.args else { return process::shell(&self.command, false) };
        let expand = |word: &String| word.replace(&format!("${{{PROJECT_VARIABLE}}}"), &project.to_string_lossy());
        [&self.command].into_iter().chain(args).map(expand).map(OsString::from).collect()
    }

    /// Returns all that would run, on one line.
    pub fn line(&self) -> String {
        match &self.args {
            Some(args) => Value::from_iter([&self.command].into_iter().chain(args).cloned()).to_string(),
            None if self.command.contains(char::is_control) => quoted(&self.command),
            None => self.command.clone(),
        }
    }

    /// Returns when the hook runs, as in `PostToolUse on "Edit|Write"`.
    pub fn occasion(&self) -> String {
        let mut occasion = self.event.name().to_owned();
        if let Some(written) = self.matcher.written().filter(|_| self.event.matched_member().is_some()) {
            occasion += &format!(" on {}", quoted(written));
        }
        if let Some(condition) = &self.condition {
            occasion += &format!(" if {}", quoted(condition.written()));
        }
        if self.is_async {
            occasion += ", in the background";
        }
        occasion
    }
}
