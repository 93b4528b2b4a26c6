//! What the interface asks of the world outside it, and the replies.

use crate::protocol::Op;
use crate::text::highlight::{Language, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Agent(Op),
    Service(RequestId, Request),
    /// Asks the window for [`App::show_renderer`](super::App::show_renderer).
    DescribeRenderer,
    Quit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Copy(Board, String),
    Paste(Board),
    Highlight(HighlightRequest),
    File(FileRequest),
    OpenLink(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum FileRequest {
    LoadHistory,
    /// Adds a prompt to the history.
    Remember(String),
    /// Takes over a draft that an earlier window of the workspace has left.
    LoadDraft,
    SaveDraft(String),
    LoadSidebar,
    /// Whether it is shown.
    SaveSidebar(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Board {
    Clipboard,
    /// Set by selecting, and pasted with the middle button.
    Primary,
}

/// More of a block of code: `text` starts at `offset`, after the last whole line already given.
#[derive(Clone, Debug, PartialEq)]
pub struct HighlightRequest {
    pub block: u64,
    pub language: Language,
    pub offset: usize,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    /// Oldest first.
    History(Vec<String>),
    Draft(String),
    Sidebar(bool),
    Pasted(String),
    Highlighted(Vec<Token>),
    Failed(String),
}
