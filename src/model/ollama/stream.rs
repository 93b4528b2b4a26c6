//! Decodes a streamed reply: one JSON object a line, however the bytes are cut.

use std::collections::VecDeque;

use async_trait::async_trait;

use super::errors::Context;
use super::wire::ChatLine;
use crate::model::{ModelError, Piece, ReplyStream};
use crate::protocol::{Channel, ToolCall, Usage};

/// A line holds a whole tool call, and so possibly a whole file.
const LONGEST_LINE: usize = 32 << 20;

pub struct Stream {
    response: reqwest::Response,
    context: Context,
    line: Vec<u8>,
    ready: VecDeque<Result<Piece, ModelError>>,
}

impl Stream {
    pub fn new(response: reqwest::Response, context: Context) -> Self {
        Self { response, context, line: Vec::new(), ready: VecDeque::new() }
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.line);
        if bytes.trim_ascii().is_empty() {
            return;
        }
        let line: ChatLine = match serde_json::from_slice(&bytes) {
            Ok(line) => line,
            Err(error) if error.is_eof() => return self.ready.push_back(Err(self.context.ended_early())),
            Err(error) => return self.ready.push_back(Err(self.context.not_ollama(&error))),
        };
        if let Some(text) = line.error {
            return self.ready.push_back(Err(self.context.reported(None, &text)));
        }
        let deltas = [(Channel::Reasoning, line.message.thinking), (Channel::Text, line.message.content)];
        let deltas =
            deltas.into_iter().filter(|(_, text)| !text.is_empty()).map(|(channel, text)| Piece::Delta(channel, text));
        let calls = line.message.tool_calls.into_iter().flatten();
        let calls = calls.map(|call| {
            Piece::Call(ToolCall { id: call.id, name: call.function.name, arguments: call.function.arguments })
        });
        let usage = Usage { input_tokens: line.prompt_eval_count, output_tokens: line.eval_count };
        let end = line.done.then_some(Piece::End { usage, cut_off: line.done_reason == "length" });
        self.ready.extend(deltas.chain(calls).chain(end).map(Ok));
    }
}

#[async_trait]
impl ReplyStream for Stream {
    async fn next(&mut self) -> Result<Piece, ModelError> {
        loop {
            if let Some(piece) = self.ready.pop_front() {
                return piece;
            }
            let Some(chunk) = self.response.chunk().await.map_err(|error| self.context.transport(&error))? else {
                self.end_line();
                self.ready.push_back(Err(self.context.ended_early()));
                continue;
            };
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                self.line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    self.end_line();
                }
            }
            if self.line.len() > LONGEST_LINE {
                return Err(self.context.not_ollama(&format!("a line of over {} MiB", LONGEST_LINE >> 20)));
            }
        }
    }
}
