//! What the agent tells its clients.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub session: SessionId,
    pub turn: Option<TurnId>,
    /// Rises with every event; merged deltas keep the last number.
    pub sequence: u64,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Status(Status),
    /// Newest first.
    Sessions(Vec<SessionSummary>),
    /// Newest first.
    SessionsFound {
        query: String,
        hits: Vec<SearchHit>,
    },
    /// What was typed in a session that is now deleted, for a client whose prompt history is on another machine. It
    /// comes before the new list, and only from an agent that is served through an adapter.
    SessionDeleted {
        typed: Vec<String>,
    },
    /// The event's session is now the current one; here are its newest entries.
    SessionOpened(Page, View),
    Page(Page),
    /// A new entry, or a new state of the entry with this id.
    Entry(Entry),
    /// More of a reply. `tokens` counts the stream's pieces merged into `text`.
    Delta {
        entry: EntryId,
        channel: Channel,
        text: String,
        tokens: u64,
    },
    Detail {
        entry: EntryId,
        detail: ToolDetail,
    },
    /// Comes before the call's card, and only from an agent that is served through an adapter.
    Called {
        entry: EntryId,
        arguments: serde_json::Value,
    },
    /// Oldest first, and none at the end.
    #[serde(rename = "recounted")]
    EntriesRead(Result<Vec<Record>, String>),
    Exported(String),
    Found {
        query: String,
        matches: Vec<Range<Anchor>>,
    },
    /// Best first.
    Paths {
        query: String,
        paths: Vec<String>,
    },
    Document(Result<Document, String>),
    TurnStarted(WorkId),
    Activity(Activity),
    /// A line of a sub-agent's or a verifier's record, for a client that shows no cards.
    #[serde(rename = "aside_did")]
    SubAgentDid {
        who: String,
        line: String,
    },
    TurnEnded {
        outcome: Outcome,
        answer: Option<String>,
    },
    /// The messages that wait, oldest first.
    Queue(Vec<Queued>),
    Receipt(Result<InputAnswer, InputRefusal>),
    Agenda(Agenda),
    Response(Result<Response, String>),
    /// A request that the model never took or that was undone, handed back for the draft.
    Returned(String),
    /// What an undo or redo is about to write, for a client that shows no cards.
    Restoring(Vec<FileDiff>),
    ApprovalAsked(Approval),
    ApprovalSettled(ApprovalId),
    #[serde(skip)]
    Models(Result<Vec<ModelChoice>, String>),
    /// The provider has no model chosen.
    #[serde(skip)]
    ModelWanted,
    /// Takes the place of any earlier one.
    #[serde(skip)]
    SetupPrompt(Option<SetupPrompt>),
    /// The answer of work that leaves no entry, for a client that shows only entries.
    Remark(String),
    /// Worth showing for a moment, but no part of the conversation.
    Notice(Notice),
    /// A cancel has been taken, so the next end of a turn is its doing.
    #[serde(skip)]
    Stopping,
    #[serde(skip)]
    Mark(u64),
}

/// What a running turn is waiting for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// With what its server is doing.
    Model(String),
    /// Something that shows only when whole: a call to this tool, or a reply if that is empty.
    Writing(String),
    Retrying(Retry),
    #[serde(rename = "errand")]
    Progress {
        title: String,
        detail: String,
        /// Done, and in all.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    pub reason: String,
    /// Counted from 1.
    pub attempt: u32,
    pub limit: u32,
    pub pause: Duration,
}

/// Ways to a model that works, the best first.
#[derive(Clone, Debug, PartialEq)]
pub struct SetupPrompt {
    pub title: String,
    pub text: String,
    pub options: Vec<SetupOption>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SetupOption {
    pub label: String,
    pub detail: String,
    /// The slash command that takes it.
    pub command: String,
}

impl SetupOption {
    pub fn new(label: impl Into<String>, detail: impl Into<String>, command: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into(), command: command.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelChoice {
    pub name: String,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// Relative to the workspace, with links resolved.
    pub path: String,
    pub text: String,
}
