//! What the agent tells all the clients that have a session selected, whoever has asked.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::*;

/// One announcement of the agent's, with the session and turn that it belongs to.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub session: SessionId,
    pub turn: Option<TurnId>,
    pub kind: EventKind,
}

impl Event {
    /// Returns an event that belongs to no turn.
    pub fn new(session: SessionId, kind: EventKind) -> Self {
        Self { session, turn: None, kind }
    }
}

/// What an event reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Status(Status),
    /// The saved sessions, newest first.
    Sessions(Vec<SessionSummary>),
    /// The sessions in which something is going on, here or in another process.
    LiveSessions(Vec<LiveSession>),
    /// What was typed in a session that is now deleted, for a client whose prompt history is on another machine. It
    /// comes before the new list, and only from an agent that is served through an adapter.
    SessionDeleted {
        typed: Vec<String>,
    },
    /// The event's session is now the current one; here are its newest entries.
    SessionOpened(Page, SavedView),

    /// A new entry, or a new state of the entry with this id.
    Entry(Entry),
    /// More of a reply. `tokens` counts the stream's pieces merged into `text`.
    Delta {
        entry: EntryId,
        channel: Channel,
        text: String,
        tokens: u64,
    },
    /// The whole arguments of a call. They come before its card, and only from an agent that is served through an
    /// adapter.
    Called {
        entry: EntryId,
        arguments: serde_json::Value,
    },
    /// The session has become busy. The work may be several turns in a row, or a compaction.
    #[serde(rename = "turn_started")]
    WorkStarted(WorkId),
    Activity(Activity),
    /// A line of a sub-agent's or a verifier's record, for a client that shows no cards.
    #[serde(rename = "aside_did")]
    SubAgentDid {
        who: String,
        line: String,
    },
    /// The session is idle again.
    #[serde(rename = "turn_ended")]
    WorkEnded {
        outcome: Outcome,
        answer: Option<String>,
    },
    /// The messages that wait, oldest first.
    Queue(Vec<Queued>),

    Agenda(Agenda),

    /// A request that the model never took or that was undone, handed back for the draft.
    Returned(String),
    /// What an undo or redo is about to write, for a client that shows no cards.
    Restoring(Vec<FileDiff>),
    /// A file that has been read for a tab has changed on disk.
    DocumentChanged,
    ApprovalAsked(Approval),
    ApprovalSettled(ApprovalId),

    /// The provider has no model chosen.
    #[serde(skip)]
    ModelWanted,
    /// The ways to set up a model, which take the place of any earlier ones.
    #[serde(skip)]
    SetupPrompt(Option<SetupPrompt>),
    /// The answer of work that leaves no entry, for a client that shows only entries.
    Remark(String),
    /// A message that is worth showing for a moment, but is no part of the conversation.
    Notice(Notice),
    /// A cancel has been taken, so the next end of a turn is its doing.
    #[serde(skip)]
    Stopping,
}

/// What a running turn is waiting for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// The model is to answer; the text says what its server is doing.
    Model(String),
    /// The model is writing something that shows only when whole: a call to this tool, or a reply if that is empty.
    Writing(String),
    Retrying(Retry),
    /// Other sessions have the model's server. This one's place in the queue counts from 1.
    Queued(usize),
    #[serde(rename = "errand")]
    Progress {
        title: String,
        detail: String,
        /// The bytes that are done, and the bytes in all.
        bytes: Option<[u64; 2]>,
    },
    Tool(String),
    /// A sub-agent, the verifier or another harness is at work.
    #[serde(rename = "aside")]
    SubAgent {
        who: String,
        doing: String,
    },
    Compacting,
    Snapshot,
}

/// A failed request to the model that is about to be sent again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    pub reason: String,
    /// The number of this retry, counted from 1.
    pub attempt: u32,
    pub limit: u32,
    pub pause: Duration,
}

/// An offer of ways to get a working model, the best first.
#[derive(Clone, Debug, PartialEq)]
pub struct SetupPrompt {
    pub title: String,
    pub text: String,
    pub options: Vec<SetupOption>,
}

/// One way to get a working model.
#[derive(Clone, Debug, PartialEq)]
pub struct SetupOption {
    pub label: String,
    pub detail: String,
    /// The name of the slash command that choosing this option runs.
    pub command: &'static str,
    /// The command's argument. Without one the command opens a dialog, which only the window has.
    pub argument: Option<String>,
}

impl SetupOption {
    pub fn new(label: impl Into<String>, detail: impl Into<String>, command: &'static str) -> Self {
        Self { label: label.into(), detail: detail.into(), command, argument: None }
    }

    pub fn with_argument(self, argument: impl Into<String>) -> Self {
        Self { argument: Some(argument.into()), ..self }
    }

    /// Returns the command as a user would type it.
    pub fn line(&self) -> String {
        match &self.argument {
            Some(argument) => format!("/{} {argument}", self.command),
            None => format!("/{}", self.command),
        }
    }
}
