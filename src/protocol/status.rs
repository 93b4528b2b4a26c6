//! How the agent stands, and what it lets a client do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AgentCommands, Cost, Harness, Policy, PromptChoice, Prompts, slash_words};
use crate::terminal::Terminal;

/// The agent's model, policy and session, sent whole whenever any of it changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub provider: String,
    /// The model's name, which is empty while none is chosen.
    pub model: String,
    pub server: String,
    pub project: String,
    /// The workspace's absolute path on the agent's machine.
    pub workspace: String,
    #[serde(skip)]
    pub connection: Connection,
    pub branch: Option<String>,
    /// The name of the session's worktree, which is empty if one is wanted and the user has chosen none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
    /// The worktree is yet to be made, by the session's first request.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_worktree_wanted: bool,
    pub policy: Policy,
    pub readiness: Readiness,
    /// What holds the model back, though it works.
    pub cautions: Vec<String>,
    /// The model is known not to see pictures.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_vision: bool,
    pub context_window: Option<u32>,
    /// The context meter's reading for the next request, in tokens.
    pub context_used: Option<u32>,
    /// What the session has cost so far, where that is known.
    pub cost: Option<Cost>,
    /// The session's title, or `None` while it is empty and unnamed.
    pub title: Option<String>,
    pub saving: Saving,
    /// How many allow and deny rules there are.
    pub rules: [usize; 2],
    /// How many of the session's tasks run in the background.
    pub tasks: usize,
    /// The command that is running, if the user can step into its terminal.
    #[serde(skip)]
    pub running: Option<Box<RunningCommand>>,
    pub skills: Arc<[SkillChoice]>,
    pub prompts: Arc<Prompts>,
    /// The commands that the agent turns into requests: those from files, Skills, named agents and `/init`.
    pub custom_commands: Arc<[PromptChoice]>,
    /// The agent's slash commands. A remote client lists those of its own release.
    #[serde(skip)]
    pub commands: AgentCommands,
    pub capabilities: Vec<Capability>,
    /// The harnesses that are installed.
    #[serde(skip)]
    pub harnesses: Vec<Harness>,
    #[serde(skip)]
    pub relay: RelayStatus,
    pub is_tracing: bool,
}

impl Status {
    /// Returns whether a text is a command that the agent turns into a request, which needs a turn of its own.
    pub fn expands(&self, text: &str) -> bool {
        let is_custom = |(name, _)| self.custom_commands.iter().any(|command| command.name == name);
        self.prompts.command(text).is_some() || slash_words(text).is_some_and(is_custom)
    }

    /// Returns what the running command is waiting for, if anything.
    pub fn wanted_input(&self) -> Option<WantedInput> {
        self.running.as_ref()?.wanted
    }
}

/// A command with the terminal that it runs in.
#[derive(Clone, Debug, PartialEq)]
pub struct RunningCommand {
    pub line: String,
    pub terminal: Terminal,
    /// The user has typed it, after `!`.
    pub by_user: bool,
    pub wanted: Option<WantedInput>,
}

/// What a command is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WantedInput {
    Answer,
    /// A line that the terminal will not show.
    Password,
}

/// Whether the model can take a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    #[default]
    Ready,
    WarmingUp,
    /// The model cannot be used; the text gives cause and remedy.
    Unavailable(String),
}

/// Whether the current session is being written to disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Saving {
    #[default]
    Works,
    /// Another process has the session, so here it can only be read.
    Elsewhere,
    /// The session is held in memory; the text gives the cause.
    Fails(String),
}

/// The state of a client's link to its agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Connection {
    #[default]
    Local,
    /// The server has yet to answer.
    Connecting,
    Connected,
    /// The link has broken, and is being tried again.
    Lost,
}

/// Something that not every agent lets a client do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    ChooseModel,
    Sessions,
    /// Searching, renaming and deleting sessions.
    ManageSessions,
    Documents,
    Goals,
    Queue,
    Undo,
    /// The status, the plan and the context, with its compaction.
    #[serde(rename = "accounts")]
    Reports,
    /// Changing what the agent's machine decides: its project, policy, instructions, Skills, memory, MCP servers and
    /// harnesses.
    Machine,
    /// Work that no prompt has asked for: background tasks and the relay.
    Background,
    /// Leaving a session while it works.
    LiveSessions,
    /// Commands that start a session from another, or in a worktree.
    Forks,
    /// Merging and managing worktrees.
    Worktrees,
    /// Reverting, staging and committing, and the further scopes of `/diff`.
    Review,
    /// Planning, and the choice between asking about edits and accepting them.
    Modes,
    /// Pictures and attached files.
    Attachments,
    /// Every agent has this. A capability that only a later release knows is read as this one.
    #[serde(other)]
    Basics,
}

impl Capability {
    #[rustfmt::skip]
    pub const ALL: [Self; 16] = [
        Self::ChooseModel, Self::Sessions, Self::ManageSessions, Self::Documents, Self::Goals, Self::Queue, Self::Undo,
        Self::Reports, Self::Machine, Self::Background, Self::LiveSessions, Self::Forks, Self::Worktrees, Self::Review,
        Self::Modes, Self::Attachments,
    ];

    pub fn is_among(self, offered: &[Self]) -> bool {
        self == Self::Basics || offered.contains(&self)
    }
}

/// A Skill as a client lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkillChoice {
    pub name: String,
    pub description: String,
}

/// Whether tasks from other instances are being taken, and how many wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RelayStatus {
    pub is_paused: bool,
    /// How many tasks are accepted and have yet to start.
    pub waiting: usize,
}
