//! What the interface asks of the world outside it, and the replies.

use crate::protocol::Op;
use crate::text::highlight::{Language, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Agent(Op),
    Service(RequestId, Request),
    Quit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Copy(String),
    Paste,
    Highlight(HighlightRequest),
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
    Copied,
    Pasted(String),
    Highlighted(Vec<Token>),
    Failed(String),
}
