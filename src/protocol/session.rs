//! Saved sessions, how each was last looked at, and the messages that wait in one.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Anchor, Body, EntryId};

/// Seconds since the epoch and a small number, joined by `_`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SessionId(pub String);

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SessionSummary {
    pub id: SessionId,
    pub title: String,
}

/// A place in a saved session that holds all the words searched for.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchHit {
    pub session: SessionSummary,
    /// `None` for a match in the title.
    pub place: Option<Range<Anchor>>,
    pub excerpt: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub folds: BTreeMap<EntryId, Folds>,
    pub selected: Option<EntryId>,
}

/// What the user has opened or closed in an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folds {
    /// `None` until the user has chosen.
    pub body_open: Option<bool>,
    pub reasoning_open: bool,
}

impl Folds {
    pub const ALL_OPEN: Self = Self { body_open: Some(true), reasoning_open: true };

    pub fn shows_body(self, body: &Body) -> bool {
        self.body_open.unwrap_or(if let Body::Tool(card) = body { card.starts_open } else { true })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// Before the next request to the model.
    Steer,
    /// When the task has ended.
    FollowUp,
}

/// A message that was accepted during work and has yet to reach the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub id: String,
    pub delivery: Delivery,
    pub text: String,
    pub documents: Vec<String>,
    /// It belongs to the work that runs now. Otherwise it waits for `/queue resume`.
    #[serde(skip)]
    pub due: bool,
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

/// A session has none if all its work was relayed.
pub fn shown_title(title: &str) -> &str {
    if title.is_empty() { "Untitled" } else { title }
}
