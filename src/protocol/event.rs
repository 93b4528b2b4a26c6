//! What the agent tells its clients.

use std::ops::Range;

use super::{
    Anchor, Approval, ApprovalId, Channel, Entry, EntryId, Notice, Outcome, Page, Policy, SessionId, ToolDetail, TurnId,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub session: SessionId,
    pub turn: Option<TurnId>,
    /// Rises with every event; merged deltas keep the last number.
    pub sequence: u64,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    Status(Status),
    /// Newest first.
    Sessions(Vec<SessionSummary>),
    /// The event's session is now the current one; here are its newest entries.
    SessionOpened(Page),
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
    TurnStarted,
    Activity(Activity),
    TurnEnded {
        outcome: Outcome,
        answer: Option<String>,
    },
    /// A request that the model never took, handed back for the draft.
    Returned(String),
    ApprovalAsked(Approval),
    ApprovalSettled(ApprovalId),
    Models(Result<Vec<ModelChoice>, String>),
    /// Worth showing for a moment, but no part of the conversation.
    Notice(Notice),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub model: String,
    pub server: String,
    pub project: String,
    pub branch: Option<String>,
    pub policy: Policy,
    pub readiness: Readiness,
    pub context_window: Option<u32>,
    pub capabilities: Vec<Capability>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Readiness {
    #[default]
    Ready,
    WarmingUp,
    /// The model cannot be used; the text gives cause and remedy.
    Unavailable(String),
}

/// Something that not every agent lets a client do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    ChooseModel,
    Sessions,
}

/// What a running turn is waiting for.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Model,
    Retrying(String),
    Tool(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SessionSummary {
    pub id: SessionId,
    pub title: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelChoice {
    pub name: String,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// Relative to the workspace, with links resolved.
    pub path: String,
    pub text: String,
}
