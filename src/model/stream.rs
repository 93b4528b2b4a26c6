//! Cuts a response into JSON records, however its bytes arrive, and has a decoder make stream events of them.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use super::conversation::Author;
use super::errors::ErrorContext;
use super::{ModelError, StreamEvent};
use crate::protocol::{Channel, ToolCall};

/// The most bytes in one record, which may hold a whole tool call, and so a whole file.
const MAX_RECORD_BYTES: usize = 32 << 20;
/// The most bytes received for one reply. A million tokens, each in an event of its own, stay below this.
const MAX_REPLY_BYTES: usize = 512 << 20;
/// The most bytes of a reply's text and reasoning together.
const MAX_TEXT_BYTES: usize = 16 << 20;
/// The most calls, or blocks of any kind, in one reply.
const MAX_PARTS: usize = 1024;

/// How a response's body is divided into records: by lines, by server-sent events, or not at all.
pub enum Framing {
    Lines,
    Events(Box<SseDecoder>),
    Whole,
}

impl Framing {
    pub fn events() -> Self {
        Self::Events(Box::new(SseDecoder::with_limit(const { NonZeroUsize::new(MAX_RECORD_BYTES).unwrap() })))
    }
}

/// Reads a response's body as a sequence of JSON values.
pub struct Records {
    response: reqwest::Response,
    pub context: ErrorContext,
    framing: Framing,
    partial: Vec<u8>,
    ready: VecDeque<String>,
    received: usize,
    has_ended: bool,
    /// The server has said `[DONE]`.
    was_closed: bool,
}

impl Records {
    pub fn new(response: reqwest::Response, context: ErrorContext, framing: Framing) -> Self {
        Self {
            response,
            context,
            framing,
            partial: Vec::new(),
            ready: VecDeque::new(),
            received: 0,
            has_ended: false,
            was_closed: false,
        }
    }

    /// Returns the next record, or `None` at the end. An error that the server reports is returned as one.
    pub async fn next(&mut self) -> Result<Option<Value>, ModelError> {
        let Some(text) = self.next_text().await? else { return Ok(None) };
        if text.trim() == "[DONE]" {
            self.was_closed = true;
            return Ok(None);
        }
        match serde_json::from_str(text.trim_end()) {
            Ok(value) => self.context.error_in(&value).map_or(Ok(Some(value)), Err),
            Err(error) if error.is_eof() => Err(self.context.ended_early()),
            // serde_json has no category for this error.
            Err(error) if error.to_string().starts_with("recursion limit") => {
                Err(self.context.past_limit("JSON that is nested over 128 deep"))
            }
            Err(error) => Err(self.context.unexpected(&error)),
        }
    }

    pub async fn next_text(&mut self) -> Result<Option<String>, ModelError> {
        loop {
            match self.ready.pop_front() {
                Some(text) if text.trim().is_empty() => continue,
                None if !self.has_ended => {}
                text => return Ok(text),
            }
            let chunk = self.response.chunk().await.map_err(|error| self.context.transport(&error))?;
            self.has_ended = chunk.is_none();
            // A last record need not have its line ends.
            let bytes = chunk.as_deref().unwrap_or(b"\n\n");
            if self.take(bytes).is_none() {
                return Err(self.context.past_limit(&format!("a record of over {} MiB", MAX_RECORD_BYTES >> 20)));
            }
        }
    }

    /// Adds received bytes, and queues the records that they complete. Returns `None` if a record is too large.
    fn take(&mut self, mut bytes: &[u8]) -> Option<()> {
        self.received += bytes.len();
        if let Framing::Events(decoder) = &mut self.framing {
            while let Some(event) = decoder.next(&mut bytes) {
                if let SseEvent::Message(message) = event.ok()? {
                    self.ready.push_back(message.data);
                }
            }
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend_from_slice(piece);
            if self.has_ended || (matches!(self.framing, Framing::Lines) && piece.ends_with(b"\n")) {
                self.ready.push_back(String::from_utf8_lossy(&std::mem::take(&mut self.partial)).into_owned());
            }
        }
        (self.partial.len() <= MAX_RECORD_BYTES).then_some(())
    }
}

/// The queue into which a decoder puts the pieces of a reply.
#[derive(Default)]
pub struct StreamEvents(VecDeque<StreamEvent>);

impl StreamEvents {
    pub fn push(&mut self, piece: StreamEvent) {
        self.0.push_back(piece);
    }

    /// Adds a delta, unless `text` is empty or is no string.
    pub fn delta(&mut self, channel: Channel, text: &Value) {
        self.0.extend(
            text.as_str().filter(|text| !text.is_empty()).map(|text| StreamEvent::Delta(channel, text.to_owned())),
        );
    }

    /// Adds a call. Arguments that are no JSON stay text, for the tool to explain.
    pub fn call(&mut self, id: &str, name: &str, arguments: &str) {
        let json = if arguments.trim().is_empty() { "{}" } else { arguments };
        let arguments = serde_json::from_str(json).unwrap_or_else(|_| arguments.into());
        self.push(StreamEvent::Call(ToolCall { id: id.to_owned(), name: name.to_owned(), arguments }));
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns a size that a server states. Zero stands for none.
pub fn size(value: &Value) -> Option<u32> {
    value.as_u64().and_then(|size| u32::try_from(size).ok()).filter(|size| *size > 0)
}

/// Appends to a string member of an object.
pub fn extend(object: &mut Value, member: &str, more: &Value) {
    if let (Some(object), Some(more)) = (object.as_object_mut(), more.as_str()) {
        match object.get_mut(member) {
            Some(Value::String(text)) => text.push_str(more),
            _ => _ = object.insert(member.to_owned(), more.into()),
        }
    }
}

/// Turns the records of one wire format into [`StreamEvent`]s.
pub trait Decoder: Send {
    /// Decodes one record, which is an event of a stream or a whole reply.
    fn record(&mut self, record: Value, events: &mut StreamEvents, context: &ErrorContext) -> Result<(), ModelError>;

    /// Finishes the reply when no more records will come. `was_closed` is the server's word that this is the end.
    fn end(
        &mut self,
        _was_closed: bool,
        _events: &mut StreamEvents,
        _context: &ErrorContext,
    ) -> Result<(), ModelError> {
        Ok(())
    }
}

/// A model's reply, to be read piece by piece as it arrives.
pub struct ReplyStream {
    records: Records,
    decoder: Box<dyn Decoder>,
    events: StreamEvents,
    text_bytes: usize,
    has_ended: bool,
    /// The request went without this author's earlier reasoning, and the reply has yet to record that.
    dropped_reasoning: Option<Author>,
    /// The decoder's error, which waits until the events before it have been taken.
    failure: Option<ModelError>,
}

impl ReplyStream {
    pub(super) fn new(records: Records, decoder: Box<dyn Decoder>) -> Self {
        Self {
            records,
            decoder,
            events: StreamEvents::default(),
            text_bytes: 0,
            has_ended: false,
            dropped_reasoning: None,
            failure: None,
        }
    }

    /// Has the reply record that earlier reasoning was left out, so that no later request tries it again.
    pub(super) fn after_dropped_reasoning(self, author: Author) -> Self {
        Self { dropped_reasoning: Some(author), ..self }
    }

    fn next_ready(&mut self) -> Option<StreamEvent> {
        if let (Some(StreamEvent::End { .. }), Some(author)) = (self.events.0.front(), &self.dropped_reasoning) {
            // This reply has no reasoning of its own to carry the record.
            self.events.0.push_front(author.replay(Value::Null));
        }
        let mut piece = self.events.0.pop_front()?;
        if let StreamEvent::Replay(replay) = &mut piece {
            replay.starts_anew = self.dropped_reasoning.take().is_some();
        }
        Some(piece)
    }

    /// Returns the next piece of the reply. A stream that stops before [`StreamEvent::End`] is an error.
    pub async fn next(&mut self) -> Result<StreamEvent, ModelError> {
        loop {
            if let Some(piece) = self.next_ready() {
                self.text_bytes += if let StreamEvent::Delta(_, text) = &piece { text.len() } else { 0 };
                return if self.text_bytes > MAX_TEXT_BYTES {
                    Err(self.records.context.past_limit(&format!("over {} MiB of text", MAX_TEXT_BYTES >> 20)))
                } else {
                    Ok(piece)
                };
            } else if let Some(failure) = self.failure.take() {
                return Err(failure);
            } else if self.has_ended {
                return Err(self.records.context.ended_early());
            } else if self.records.received > MAX_REPLY_BYTES {
                return Err(self.records.context.past_limit(&format!("a reply of over {} MiB", MAX_REPLY_BYTES >> 20)));
            }
            let decoded = match self.records.next().await? {
                Some(record) => self.decoder.record(record, &mut self.events, &self.records.context),
                None => {
                    self.has_ended = true;
                    self.decoder.end(self.records.was_closed, &mut self.events, &self.records.context)
                }
            };
            self.failure = decoded.err();
        }
    }
}

pub fn check_parts(count: usize, context: &ErrorContext) -> Result<(), ModelError> {
    if count > MAX_PARTS { Err(context.past_limit(&format!("a reply of over {MAX_PARTS} parts"))) } else { Ok(()) }
}
