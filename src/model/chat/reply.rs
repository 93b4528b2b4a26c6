//! Joins the chunks of a Chat Completions reply.

use serde_json::{Map, Value, json};

use crate::model::conversation::Author;
use crate::model::errors::ErrorContext;
use crate::model::stream::{Decoder, StreamEvents, check_parts, extend, list, text};
use crate::model::{ModelError, StreamEvent, usage};
use crate::protocol::{Channel, Usage};

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

/// The decoder of a Chat Completions reply, which holds the calls and reasoning that have arrived so far.
pub struct Chunks {
    author: Author,
    calls: Vec<Call>,
    /// Where the server puts its reasoning, and so wants it back.
    field: Option<&'static str>,
    /// OpenRouter's blocks of reasoning.
    details: Vec<Value>,
    /// Gemini's signatures, by the position of their calls.
    extras: Map<String, Value>,
    finish: Option<String>,
    usage: Usage,
}

impl Chunks {
    pub fn new(author: Author) -> Self {
        Self {
            author,
            calls: Vec::new(),
            field: None,
            details: Vec::new(),
            extras: Map::new(),
            finish: None,
            usage: Usage::default(),
        }
    }

    /// Adds a fragment to the call that it belongs to, although servers omit the index, reuse it, or omit the id.
    fn join_call(&mut self, part: &Value, events: &mut StreamEvents) {
        let index = part["index"].as_u64();
        let id = text(&part["id"]);
        let name = text(&part["function"]["name"]);
        let known = self.calls.iter().rposition(|call| {
            (index.is_none() || call.index.is_none() || call.index == index)
                && (id.is_empty() || call.id.is_empty() || call.id == id)
        });
        let fragment = &part["function"]["arguments"];
        let is_empty = fragment.is_null() || fragment == "";
        let opens = fragment.is_object() || text(fragment).starts_with('{');
        let is_whole =
            |call: &Call| call.arguments.ends_with('}') && serde_json::from_str::<Value>(&call.arguments).is_ok();
        let starts_anew = |call: &Call| {
            let repeats = (opens || (is_empty && id.is_empty())) && is_whole(call);
            !name.is_empty() && !call.name.is_empty() && (call.name != name || repeats)
        };
        let position = known.filter(|position| !starts_anew(&self.calls[*position])).unwrap_or_else(|| {
            self.calls.push(Call { index, ..Call::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        if call.id.is_empty() {
            id.clone_into(&mut call.id);
        }
        if !name.is_empty() && call.name != name {
            name.clone_into(&mut call.name);
            events.push(StreamEvent::Calling(call.name.clone()));
        }
        if let Some(extra) = part.get("extra_content").filter(|extra| !extra.is_null()) {
            self.extras.insert(position.to_string(), extra.clone());
        }
        match fragment {
            Value::Null => {}
            Value::String(more) => call.arguments += more,
            whole => call.arguments = whole.to_string(),
        }
    }

    /// Adds a fragment to its block of reasoning, since a signature covers the whole of a block.
    fn join_detail(&mut self, part: &Value) {
        let continues = |block: &&mut Value| {
            matches!(text(&part["type"]), "reasoning.text" | "reasoning.summary")
                && (&block["type"], &block["index"]) == (&part["type"], &part["index"])
                && text(&block["signature"]).is_empty()
        };
        let Some(block) = self.details.last_mut().filter(continues) else { return self.details.push(part.clone()) };
        for (member, value) in part.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            match member.as_str() {
                "text" | "summary" => extend(block, member, value),
                _ => block[member] = value.clone(),
            }
        }
    }
}

impl Decoder for Chunks {
    fn record(&mut self, chunk: Value, events: &mut StreamEvents, context: &ErrorContext) -> Result<(), ModelError> {
        if let Some(usage) = usage::of_chat(&chunk) {
            self.usage = usage;
            events.push(StreamEvent::Counted(usage));
        }
        let choice = &chunk["choices"][0];
        context.error_in(choice).map_or(Ok(()), Err)?;
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        if let Some(field) =
            ["reasoning_content", "reasoning"].into_iter().find(|field| !text(&delta[field]).is_empty())
        {
            self.field = Some(field);
            events.delta(Channel::Reasoning, &delta[field]);
        } else if delta["reasoning_content"] == "" {
            self.field.get_or_insert("reasoning_content");
        }
        for part in list(&delta["reasoning_details"]) {
            self.join_detail(part);
        }
        // Mistral puts its reasoning among the parts of the content.
        for part in list(&delta["content"]).iter().flat_map(|part| list(&part["thinking"])) {
            events.delta(Channel::Reasoning, &part["text"]);
        }
        let parts = list(&delta["content"]).iter().map(|part| &part["text"]);
        for text in [&delta["content"], &delta["refusal"]].into_iter().chain(parts) {
            events.delta(Channel::Text, text);
        }
        for part in list(&delta["tool_calls"]) {
            self.join_call(part, events);
            check_parts(self.calls.len(), context)?;
        }
        match text(&choice["finish_reason"]) {
            "" => {}
            "error" | "abort" | "insufficient_system_resource" => return Err(context.ended_early()),
            reason => self.finish = Some(reason.to_owned()),
        }
        Ok(())
    }

    /// Ends the reply. Usage comes after the finish reason, so this has to wait for the end of the stream.
    fn end(&mut self, was_closed: bool, events: &mut StreamEvents, context: &ErrorContext) -> Result<(), ModelError> {
        match self.finish.as_deref() {
            None if !was_closed => return Ok(()),
            Some("content_filter") => return Err(context.withheld("content filter")),
            _ => {}
        }
        for call in &self.calls {
            events.call(&call.id, &call.name, &call.arguments);
        }
        match self.field {
            _ if !self.details.is_empty() => {
                let ids: Vec<_> = self.calls.iter().map(|call| &call.id).collect();
                events.push(self.author.replay(json!({"details": self.details, "ids": ids})))
            }
            field if !self.extras.is_empty() => {
                events.push(self.author.replay(json!({"field": field, "extras": self.extras})))
            }
            Some(field) => events.push(self.author.replay(json!({"field": field}))),
            None => {}
        }
        events.push(StreamEvent::End {
            usage: self.usage,
            cut_off: matches!(self.finish.as_deref(), Some("length" | "model_length")),
        });
        Ok(())
    }
}
