//! Reads the events of a Responses reply. Calls are taken from finished items only.

use serde_json::Value;

use crate::model::conversation::Author;
use crate::model::errors::ErrorContext;
use crate::model::stream::{Decoder, StreamEvents, check_parts, list, text};
use crate::model::{ModelError, StreamEvent, usage};
use crate::protocol::Channel;

/// The decoder of a Responses reply, which holds the items that have arrived so far.
pub struct Events {
    author: Author,
    max_output: u32,
    items: Vec<Value>,
    /// The call that has begun and is not finished.
    open_call: Option<Value>,
    has_text: bool,
    has_reasoning: bool,
}

impl Events {
    pub fn new(author: Author, max_output: u32) -> Self {
        Self { author, max_output, items: Vec::new(), open_call: None, has_text: false, has_reasoning: false }
    }

    fn finish(
        &mut self,
        response: &Value,
        events: &mut StreamEvents,
        context: &ErrorContext,
    ) -> Result<(), ModelError> {
        let usage = usage::of_responses(&response["usage"]);
        events.push(StreamEvent::Counted(usage));
        context.error_in(response).map_or(Ok(()), Err)?;
        let cut_off = match (text(&response["status"]), text(&response["incomplete_details"]["reason"])) {
            ("incomplete", "max_output_tokens" | "") => true,
            ("incomplete", reason) => return Err(context.withheld(reason)),
            // Ollama calls a reply complete even at the limit.
            ("completed" | "", _) => usage.output_tokens >= u64::from(self.max_output),
            _ => return Err(context.ended_early()),
        };
        let output = list(&response["output"]);
        check_parts(output.len(), context)?;
        let mut items = if output.len() > self.items.len() { output.to_vec() } else { std::mem::take(&mut self.items) };
        if let Some(call) =
            self.open_call.take().filter(|call| items.iter().all(|item| item["call_id"] != call["call_id"]))
        {
            if !cut_off {
                return Err(context.ended_early());
            }
            items.push(call);
        }
        for (index, item) in items.iter().enumerate() {
            if !self.has_text
                && item["type"] == "message"
                && items[..index].iter().any(|item| item["type"] == "message")
            {
                events.delta(Channel::Text, &"\n\n".into());
            }
            self.unstreamed(item, events);
        }
        if items.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string()) {
            events.push(self.author.replay(items.into()));
        }
        events.push(StreamEvent::End { usage, cut_off });
        Ok(())
    }

    fn unstreamed(&self, item: &Value, events: &mut StreamEvents) {
        let (channel, parts) = match text(&item["type"]) {
            "function_call" => {
                return events.call(text(&item["call_id"]), text(&item["name"]), text(&item["arguments"]));
            }
            "message" if !self.has_text => (Channel::Text, list(&item["content"])),
            "reasoning" if !self.has_reasoning => (
                Channel::Reasoning,
                Some(list(&item["summary"])).filter(|parts| !parts.is_empty()).unwrap_or(list(&item["content"])),
            ),
            _ => return,
        };
        let parts: Vec<_> = parts.iter().map(|part| text(part.get("text").unwrap_or(&part["refusal"]))).collect();
        events.delta(channel, &parts.join(if channel == Channel::Text { "" } else { "\n\n" }).into());
    }
}

impl Decoder for Events {
    fn record(
        &mut self,
        mut event: Value,
        events: &mut StreamEvents,
        context: &ErrorContext,
    ) -> Result<(), ModelError> {
        let kind = text(&event["type"]).to_owned();
        let item = event.get_mut("item").map(Value::take).unwrap_or_default();
        match (kind.trim_start_matches("response."), text(&item["type"])) {
            ("output_text.delta" | "refusal.delta", _) => {
                self.has_text = true;
                events.delta(Channel::Text, &event["delta"]);
            }
            ("reasoning_summary_text.delta" | "reasoning_text.delta", _) => {
                self.has_reasoning = true;
                events.delta(Channel::Reasoning, &event["delta"]);
            }
            ("reasoning_summary_part.added", _) if self.has_reasoning => {
                events.delta(Channel::Reasoning, &"\n\n".into())
            }
            ("output_item.added", "message") if self.has_text => events.delta(Channel::Text, &"\n\n".into()),
            ("output_item.added", "function_call") => {
                events.push(StreamEvent::Calling(text(&item["name"]).to_owned()));
                self.open_call = Some(item);
            }
            ("output_item.done", _) => {
                self.items.push(item);
                check_parts(self.items.len(), context)?;
            }
            ("failed", _) => return Err(context.error_in(&event["response"]).unwrap_or_else(|| context.ended_early())),
            ("completed" | "incomplete", _) => self.finish(&event["response"], events, context)?,
            ("", _) if event.get("output").is_some() => self.finish(&event, events, context)?,
            _ => {}
        }
        Ok(())
    }
}
