//! Makes a history that any model may have written acceptable to a strict server.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::http::Http;
use super::{ChatRequest, Failure, ModelError, Piece, ReplyStream};
use crate::protocol::{Message, Replay, ToolCall};

const LONGEST_ID: usize = 40;
const LONGEST_NAME: usize = 64;
/// Words of a server that cannot use the reasoning that it was handed back.
const STALE: &[&str] = &["signature", "`thinking`", "thinking block", "encrypted", "item with id", "'reasoning' item"];

pub enum Turn<'a> {
    User(String),
    Assistant { text: &'a str, reasoning: &'a str, calls: &'a [ToolCall], replay: Option<&'a Value> },
    Result { call_id: &'a str, content: &'a str },
}

/// Whose opaque reasoning may be handed back.
#[derive(Clone)]
pub struct Author(String);

impl Author {
    pub fn new(http: &Http, model: &str) -> Self {
        Self(format!("{} {} {model}", http.server.kind.built_in().name, http.server.host))
    }

    pub fn replay(&self, items: Value) -> Piece {
        Piece::Replay(Replay { author: self.0.clone(), items })
    }
}

/// Starts with the user, who never speaks twice in a row: several chat templates insist on both.
pub fn turns<'a>(request: &'a ChatRequest, author: Option<&Author>) -> Vec<Turn<'a>> {
    let mut turns = Vec::new();
    for message in &request.messages {
        match (&**message, turns.last_mut()) {
            (Message::User(text) | Message::Note(text), Some(Turn::User(earlier))) => earlier.extend(["\n\n", text]),
            (Message::User(text) | Message::Note(text), _) => turns.push(Turn::User(text.clone())),
            (Message::ToolResult { call_id, content, .. }, _) => turns.push(Turn::Result { call_id, content }),
            (Message::Assistant { text, reasoning, calls, replay }, last) => {
                if last.is_none() {
                    turns.push(Turn::User("[The conversation so far is in the checkpoint.]".to_owned()));
                }
                let replay = replay.as_ref().filter(|replay| author.is_some_and(|author| author.0 == replay.author));
                turns.push(Turn::Assistant { text, reasoning, calls, replay: replay.map(|replay| &replay.items) });
            }
        }
    }
    turns
}

/// Reasoning is bound to an account and to all that came before it. If that has changed, the request goes without.
pub async fn with_replay_if_valid<'a, Sent>(
    request: &ChatRequest<'_>,
    author: &'a Author,
    send: impl Fn(Option<&'a Author>) -> Sent,
) -> Result<ReplyStream, ModelError>
where
    Sent: Future<Output = Result<ReplyStream, ModelError>>,
{
    let replays =
        || turns(request, Some(author)).iter().any(|turn| matches!(turn, Turn::Assistant { replay: Some(_), .. }));
    match send(Some(author)).await {
        Err(error) if error.kind == Failure::Final && error.mentions(STALE) && replays() => send(None).await,
        result => result,
    }
}

fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

/// The id itself, unless another server made it in a form that this one refuses.
pub fn plain_id(id: &str) -> Cow<'_, str> {
    match id.len() <= LONGEST_ID && id.chars().all(is_plain) {
        true => id.into(),
        false => format!("call_{}", &blake3::hash(id.as_bytes()).to_hex()[..24]).into(),
    }
}

/// A name that a model made up has to pass too.
pub fn plain_name(call: &ToolCall) -> String {
    let name = if call.name.is_empty() { "unnamed" } else { &call.name };
    name.chars().take(LONGEST_NAME).map(|letter| if is_plain(letter) { letter } else { '_' }).collect()
}

/// Anything but an object fails the whole request.
pub fn arguments(call: &ToolCall) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({}) }
}
