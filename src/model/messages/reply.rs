//! Joins the blocks of a Messages reply.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::model::conversation::Author;
use crate::model::errors::ErrorContext;
use crate::model::stream::{Decoder, StreamEvents, check_parts, extend, list, text};
use crate::model::{ModelError, StreamEvent, usage};
use crate::protocol::Channel;

/// The decoder of a Messages reply, which holds the blocks that have arrived so far.
pub struct Blocks {
    author: Author,
    /// The blocks by index, each with the JSON of its input so far.
    blocks: BTreeMap<u64, (Value, String)>,
    /// The counts of tokens. Later counts replace earlier ones.
    usage: Map<String, Value>,
    stop_reason: String,
}

impl Blocks {
    pub fn new(author: Author) -> Self {
        Self { author, blocks: BTreeMap::new(), usage: Map::new(), stop_reason: String::new() }
    }

    fn start(
        &mut self,
        index: u64,
        block: &Value,
        events: &mut StreamEvents,
        context: &ErrorContext,
    ) -> Result<(), ModelError> {
        events.delta(Channel::Reasoning, &block["thinking"]);
        events.delta(Channel::Text, &block["text"]);
        if block["type"] == "tool_use" {
            events.push(StreamEvent::Calling(text(&block["name"]).to_owned()));
        }
        self.blocks.insert(index, (block.clone(), String::new()));
        check_parts(self.blocks.len(), context)
    }

    fn note(&mut self, stop_reason: &Value, usage: &Value, events: &mut StreamEvents) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| count.is_number());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        events.push(StreamEvent::Counted(usage::of_messages(&self.usage.clone().into())));
        if let Some(reason) = stop_reason.as_str() {
            self.stop_reason = reason.to_owned();
        }
    }

    fn finish(&mut self, events: &mut StreamEvents, context: &ErrorContext) -> Result<(), ModelError> {
        if self.stop_reason == "refusal" {
            return Err(context.withheld("refusal"));
        }
        let mut blocks = Vec::new();
        for (mut block, input) in std::mem::take(&mut self.blocks).into_values() {
            if block["type"] == "tool_use" {
                let input = if input.is_empty() { block["input"].to_string() } else { input };
                events.call(text(&block["id"]), text(&block["name"]), &input);
                block["input"] = serde_json::from_str(&input).ok().filter(Value::is_object).unwrap_or(json!({}));
            }
            // Servers that imitate the format sign nothing, and need nothing back.
            if block["type"] != "thinking" || !text(&block["signature"]).is_empty() {
                blocks.push(block);
            }
        }
        if blocks.iter().any(|block| text(&block["type"]).ends_with("thinking")) {
            events.push(self.author.replay(blocks.into()));
        }
        let usage = usage::of_messages(&std::mem::take(&mut self.usage).into());
        let cut_off = matches!(self.stop_reason.as_str(), "max_tokens" | "model_context_window_exceeded");
        events.push(StreamEvent::End { usage, cut_off });
        Ok(())
    }
}

impl Decoder for Blocks {
    fn record(&mut self, event: Value, events: &mut StreamEvents, context: &ErrorContext) -> Result<(), ModelError> {
        let index = event["index"].as_u64().unwrap_or(0);
        let delta = &event["delta"];
        match text(&event["type"]) {
            "message_start" => self.note(&Value::Null, &event["message"]["usage"], events),
            "content_block_start" => self.start(index, &event["content_block"], events, context)?,
            "content_block_delta" => {
                events.delta(Channel::Reasoning, &delta["thinking"]);
                events.delta(Channel::Text, &delta["text"]);
                if let Some((block, input)) = self.blocks.get_mut(&index) {
                    for member in ["text", "thinking", "signature"] {
                        extend(block, member, &delta[member]);
                    }
                    *input += text(&delta["partial_json"]);
                }
            }
            "message_delta" => self.note(&delta["stop_reason"], &event["usage"], events),
            "message_stop" => self.finish(events, context)?,
            "message" => {
                for (index, block) in (0..).zip(list(&event["content"])) {
                    self.start(index, block, events, context)?;
                }
                self.note(&event["stop_reason"], &event["usage"], events);
                self.finish(events, context)?;
            }
            _ => {}
        }
        Ok(())
    }
}
