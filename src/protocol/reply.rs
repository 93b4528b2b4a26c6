//! The agent's answer to one op, which only its sender gets.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::*;

/// The result of an op, under that op's id. It comes after the events that the op has caused at once.
#[derive(Clone, Debug, PartialEq)]
pub struct OpReply {
    pub id: OpId,
    pub result: OpResult,
}

/// What an op has yielded, or why it has failed.
pub type OpResult = Result<OpOutput, OpError>;

/// What an op yields.
#[derive(Clone, Debug, PartialEq)]
pub enum OpOutput {
    /// The op has nothing to return, or a later op has made its answer needless.
    Done,
    /// The op has started this work, of which events tell the rest.
    Started(WorkId),
    /// A message was not taken, for this reason. Events have handed it back, and given the reason too.
    HandedBack(String),
    Command(CommandOutput),
    Page(Page),
    Detail(ToolDetail),
    /// An attachment or a picture of the workspace, with its content.
    Attachment(Attachment),
    /// Whole entries, oldest first. There are none at the end of the session.
    Entries(Vec<Record>),
    Exported(String),
    Found(Vec<Range<Anchor>>),
    /// The paths that match a query, best first.
    Paths(Vec<String>),
    Document(Document),
    /// The file that was asked for is secret, and is read only after [`Op::RevealSecret`] with this path.
    Secret(String),
    /// The results of a search across sessions, newest first.
    SessionsFound(Vec<SearchHit>),
    Receipt(Result<InputAnswer, InputRefusal>),
    Models(Vec<ModelChoice>),
}

/// Why an op was not carried out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum OpError {
    #[error("Still working. Wait, or stop it first.")]
    Busy,
    #[error("That session is no longer open")]
    SessionClosed,
    #[error("{0}")]
    Failed(String),
}

impl From<String> for OpError {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}

impl From<&str> for OpError {
    fn from(reason: &str) -> Self {
        Self::Failed(reason.to_owned())
    }
}

impl From<anyhow::Error> for OpError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

/// A model as the picker lists it.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelChoice {
    pub name: String,
    pub description: String,
    /// Whether the model takes pictures, if the list says.
    pub sees_images: Option<bool>,
}

/// A file of the workspace, read for the viewer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// The file's path, relative to the workspace, with links resolved.
    pub path: String,
    pub text: String,
    /// The file holds secrets, so none of it is shown while presenting.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_secret: bool,
    /// How the file differs from the last commit, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ChangedLines>,
}

/// Some lines of a file that the last commit does not have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedLines {
    /// The indices of the lines. The range is empty where lines have only been removed.
    pub lines: Range<usize>,
    /// Whether other lines stood in their place.
    pub replaces: bool,
}

/// Returns whether the file at `path` is shown as a document. Any other is shown as source code.
pub fn is_markdown(path: &str) -> bool {
    let path = path.to_lowercase();
    path.ends_with(".md") || path.ends_with(".markdown")
}
