//! Saved sessions, how each was last looked at, and the messages that wait in one.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Anchor, Body, Entry, EntryId};

/// A session's name: seconds since the epoch and a small number, joined by `_`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionId(pub String);

/// Returns a new id, of the shape that [`SessionId`] and [`WorkId`] have.
pub fn fresh_id() -> String {
    format!("{}_{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(), fastrand::u32(1..1_000_000_000))
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A saved session as a list shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionSummary {
    pub id: SessionId,
    pub title: String,
    pub model: String,
    /// The session works in a worktree. The store does not know that, so the agent fills it in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_worktree: bool,
}

/// A session in which something is going on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveSession {
    pub id: SessionId,
    pub state: LiveState,
    /// How many of its tasks run in the background.
    pub tasks: usize,
    /// Its work changes the project's own checkout, or has been asked to.
    pub writes_checkout: bool,
    /// Another process has the session.
    #[serde(default)]
    pub is_elsewhere: bool,
}

/// What a session is doing, as far as a user who looks at another one cares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LiveState {
    Working,
    /// It waits for the model's server, at this place in the queue.
    Queued(usize),
    /// It waits for an approval or an answer.
    NeedsUser,
    /// Its work has ended while nobody was looking.
    Unread {
        is_complete: bool,
    },
    #[default]
    Idle,
}

impl LiveState {
    pub fn is_at_work(self) -> bool {
        matches!(self, Self::Working | Self::Queued(_) | Self::NeedsUser)
    }
}

/// An entry with all that is stored about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub entry: Entry,
    /// The whole arguments, if the entry is a call that the model has made.
    pub arguments: Option<serde_json::Value>,
    /// When the entry was added, as `HH:MM` in the agent's time zone.
    pub time: String,
    pub folds: Folds,
}

/// A place in a saved session that holds all the words searched for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchHit {
    pub session: SessionSummary,
    /// The matching text in the transcript, or `None` for a match in the title.
    pub place: Option<Range<Anchor>>,
    pub excerpt: String,
}

/// How the user has left a transcript: what is folded, and which entry is selected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedView {
    pub folds: BTreeMap<EntryId, Folds>,
    pub selected: Option<EntryId>,
}

/// What the user has opened or closed in an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folds {
    /// Whether the body is unfolded, or `None` until the user has chosen.
    pub body_open: Option<bool>,
    pub reasoning_open: bool,
}

impl Folds {
    pub const ALL_OPEN: Self = Self { body_open: Some(true), reasoning_open: true };

    pub fn shows_body(self, body: &Body) -> bool {
        self.body_open.unwrap_or(if let Body::Tool(card) = body { card.starts_open } else { true })
    }
}

/// When a message that is sent during a turn reaches the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// Before the next request to the model.
    Steer,
    /// When the task has ended.
    FollowUp,
}

impl Delivery {
    pub fn name(self) -> &'static str {
        match self {
            Self::Steer => "steer",
            Self::FollowUp => "follow_up",
        }
    }
}

/// A message that was accepted during work and has yet to reach the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub id: String,
    pub delivery: Delivery,
    pub text: String,
    pub documents: Vec<String>,
    /// The message belongs to the work that runs now. Otherwise it waits for `/queue resume`.
    #[serde(default)]
    pub due: bool,
    /// A hash of the request that named its id, by which a repeat is told from a conflict.
    #[serde(default)]
    pub fingerprint: String,
}

impl Queued {
    pub fn label(&self) -> &'static str {
        match (self.due, self.delivery) {
            (false, _) => "held",
            (true, Delivery::Steer) => "steering",
            (true, Delivery::FollowUp) => "follow-up",
        }
    }
}

/// Returns a session's title, or a stand-in. A session has none if all its work was relayed.
pub fn shown_title(title: &str) -> &str {
    if title.is_empty() { "Untitled" } else { title }
}
