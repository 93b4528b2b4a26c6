//! Makes a history that any model may have written acceptable to a strict server.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::http::Http;
use super::quirks::{Dialect, Quirk};
use super::{ChatRequest, Hosting, StreamEvent};
use crate::protocol::{Attachment, Message, Replay, ToolCall, quoted};

const MAX_ID_CHARS: usize = 40;
const SHORT_ID_CHARS: usize = 9;
const MAX_NAME_CHARS: usize = 64;

/// These stand in where the history lacks a turn that the order of roles calls for. They claim nothing, since a small
/// model may repeat them.
const ACKNOWLEDGEMENT: &str = "I see.";
const GO_ON: &str = "[Go on.]";
const OPENING: &str = "[The conversation so far is in the checkpoint.]";
const PICTURES_OF_RESULTS: &str = "[These are the pictures from the results of your calls. Go on.]";

/// One message as it is sent.
pub enum WireMessage<'a> {
    User { text: String, pictures: Vec<&'a Attachment> },
    Assistant { text: &'a str, reasoning: &'a str, calls: &'a [ToolCall], replay: Option<&'a Value> },
    Result { call_id: &'a str, name: &'a str, content: Cow<'a, str>, failed: bool, pictures: Vec<&'a Attachment> },
}

/// Where a wire format lets the pictures of a tool's result go.
#[derive(Clone, Copy, PartialEq)]
pub enum ResultPictures {
    InResult,
    /// They go in a message of the user's, after all the results of a batch.
    AfterResults,
}

impl WireMessage<'_> {
    fn user(text: &str) -> Self {
        Self::User { text: text.to_owned(), pictures: Vec::new() }
    }

    fn acknowledgement() -> Self {
        Self::Assistant { text: ACKNOWLEDGEMENT, reasoning: "", calls: &[], replay: None }
    }
}

/// The model that wrote some opaque reasoning, and so the only one that may be handed it back.
#[derive(Clone)]
pub struct Author(String);

impl Author {
    pub fn new(http: &Http, model: &str) -> Self {
        Self(format!("{} {} {model}", http.server.kind.built_in().name, http.server.host))
    }

    pub fn replay(&self, items: Value) -> StreamEvent {
        StreamEvent::Replay(Replay { author: self.0.clone(), items, starts_anew: false })
    }
}

/// Returns the history in the order that the strictest chat templates, such as Mistral's, insist on.
///
/// The user starts. The assistant answers, after any number of calls and their results, and only then may the user
/// speak again. A turn is only ever added or lengthened at the end, so a server's cache of the earlier ones holds.
pub fn wire_messages<'a>(request: &'a ChatRequest, dialect: &Dialect, place: ResultPictures) -> Vec<WireMessage<'a>> {
    // A local server passes a result to the model's chat template, which may drop all but its text.
    let place = if request.info.hosting == Hosting::Cloud { place } else { ResultPictures::AfterResults };
    let own_replay = |message: &'a Message| match (message, &dialect.replayed) {
        (Message::Assistant { replay: Some(replay), .. }, Some(author)) if replay.author == author.0 => Some(replay),
        _ => None,
    };
    let starts_anew = |message: &'a Cow<Message>| own_replay(message).is_some_and(|replay| replay.starts_anew);
    let first_valid = request.messages.iter().rposition(starts_anew).unwrap_or(0);

    let mut wire_messages = Vec::new();
    let mut after_results = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        let (mut pictures, notes) = pictures_or_notes(message, request);
        match &**message {
            Message::User(content) => push_user_text(&mut wire_messages, content.to_text() + &notes, pictures),
            Message::Note(note) => push_user_text(&mut wire_messages, note.text.clone() + &notes, pictures),
            Message::ToolResult { call_id, name, content, failed, .. } => {
                if place == ResultPictures::AfterResults {
                    after_results.append(&mut pictures);
                }
                let content = if notes.is_empty() { content.into() } else { (content.clone() + &notes).into() };
                wire_messages.push(WireMessage::Result { call_id, name, content, failed: *failed, pictures });
                let next = request.messages.get(index + 1).map(|next| &**next);
                if !after_results.is_empty() && !matches!(next, Some(Message::ToolResult { .. })) {
                    push_user_text(
                        &mut wire_messages,
                        PICTURES_OF_RESULTS.to_owned(),
                        std::mem::take(&mut after_results),
                    );
                }
            }
            Message::Assistant { text, reasoning, calls, .. } => {
                match wire_messages.last() {
                    None => wire_messages.push(WireMessage::user(OPENING)),
                    Some(WireMessage::Assistant { .. }) => wire_messages.push(WireMessage::user(GO_ON)),
                    _ => {}
                }
                let replay = own_replay(message).filter(|replay| index >= first_valid && !replay.items.is_null());
                if text.trim().is_empty() && calls.is_empty() {
                    wire_messages.push(WireMessage::acknowledgement());
                } else {
                    wire_messages.push(WireMessage::Assistant {
                        text,
                        reasoning,
                        calls,
                        replay: replay.map(|replay| &replay.items),
                    });
                }
            }
        }
    }
    // A server takes a last message of the assistant's as the start of the reply, or refuses it.
    if matches!(wire_messages.last(), Some(WireMessage::Assistant { .. })) {
        wire_messages.push(WireMessage::user(GO_ON));
    }
    if dialect.has(Quirk::SingleCalls) { with_single_calls(wire_messages) } else { wire_messages }
}

/// Returns a message's pictures, or for a model that cannot see, the notes that take their place.
fn pictures_or_notes<'a>(message: &'a Message, request: &ChatRequest) -> (Vec<&'a Attachment>, String) {
    let pictures = message.attachments().filter(|attachment| attachment.is_picture());
    if !request.info.lacks_vision() {
        return (pictures.collect(), String::new());
    }
    let note = |picture: &Attachment| {
        let name = quoted(&picture.name);
        format!(
            "\n[The picture {name} is left out, since you cannot see pictures. Say so, and do not guess what it shows.]"
        )
    };
    (Vec::new(), pictures.map(note).collect())
}

/// Adds text in the user's role, which joins the user's last message or follows one of the assistant's.
fn push_user_text<'a>(wire_messages: &mut Vec<WireMessage<'a>>, text: String, pictures: Vec<&'a Attachment>) {
    match wire_messages.last_mut() {
        Some(WireMessage::User { text: earlier_text, pictures: earlier_pictures }) => {
            earlier_text.extend(["\n\n", &text]);
            earlier_pictures.extend(pictures);
        }
        Some(WireMessage::Result { .. }) => {
            wire_messages.extend([WireMessage::acknowledgement(), WireMessage::User { text, pictures }])
        }
        _ => wire_messages.push(WireMessage::User { text, pictures }),
    }
}

/// Gives each call of a batch a message of its own, straight before its result.
fn with_single_calls(wire_messages: Vec<WireMessage<'_>>) -> Vec<WireMessage<'_>> {
    let mut split = Vec::new();
    let mut waiting: &[ToolCall] = &[];
    for message in wire_messages {
        match message {
            WireMessage::Assistant { text, reasoning, calls, .. } if calls.len() > 1 => {
                split.push(WireMessage::Assistant { text, reasoning, calls: &calls[..1], replay: None });
                waiting = &calls[1..];
            }
            WireMessage::Result { .. } if !waiting.is_empty() => {
                split.push(message);
                split.push(WireMessage::Assistant { text: "", reasoning: "", calls: &waiting[..1], replay: None });
                waiting = &waiting[1..];
            }
            _ => split.push(message),
        }
    }
    split
}

pub fn has_replays(request: &ChatRequest, dialect: &Dialect) -> bool {
    wire_messages(request, dialect, ResultPictures::InResult)
        .iter()
        .any(|message| matches!(message, WireMessage::Assistant { replay: Some(_), .. }))
}

fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

/// Returns the id itself, unless another server made it in a form that this one refuses.
pub fn plain_id<'a>(id: &'a str, dialect: &Dialect) -> Cow<'a, str> {
    let hash = || blake3::hash(id.as_bytes()).to_hex();
    if dialect.has(Quirk::ShortIds) {
        let is_short = id.len() == SHORT_ID_CHARS && id.chars().all(|letter| letter.is_ascii_alphanumeric());
        if is_short { id.into() } else { hash()[..SHORT_ID_CHARS].to_owned().into() }
    } else if id.len() <= MAX_ID_CHARS && id.chars().all(is_plain) {
        id.into()
    } else {
        format!("call_{}", &hash()[..24]).into()
    }
}

/// Returns a call's name in a form that servers accept, even if the model made it up.
pub fn plain_name(call: &ToolCall) -> String {
    let name = if call.name.is_empty() { "unnamed" } else { &call.name };
    name.chars().take(MAX_NAME_CHARS).map(|letter| if is_plain(letter) { letter } else { '_' }).collect()
}

/// Returns a call's arguments, or an empty object, since anything but an object fails the whole request.
pub fn arguments(call: &ToolCall) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({}) }
}
