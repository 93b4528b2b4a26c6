//! Has the model summarise the history: as JSON if it can, and otherwise in prose.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::Compactor;
use super::plan::{MIN_CUT_BYTES, cut};
use crate::agent::context::budget::Budget;
use crate::agent::context::prompts;
use crate::agent::repair::only_object;
use crate::agent::turn::response_stream::complete;
use crate::model::{ChatRequest, Failure, ModelError};
use crate::protocol::{Checkpoint, History, Message, Note, NoteKind};
use crate::util::one_line;

const LISTS: [&str; 8] = ["constraints", "decisions", "artifacts", "facts", "completed", "active", "blocked", "next"];
const MIN_SUMMARY_INPUT_BYTES: usize = 2048;
const MAX_ITEMS: usize = 4;
const MAX_ITEM_CHARS: usize = 240;

impl Compactor<'_> {
    /// Asks the model for a summary of the messages. Returns `None` if it gave nothing of use.
    pub(super) async fn summarise(
        &self,
        earlier: &Checkpoint,
        messages: &[Message],
        budget: &Budget,
        max_tokens: u32,
    ) -> Result<Option<String>, ModelError> {
        let schema = schema();
        let retries = budget.settings.retries;
        let blank = History::default();
        let mut room = budget.bytes(budget.percent(85) - max_tokens).saturating_sub(prompts::SUMMARY_ALLOWANCE);
        let reasoning_tokens =
            if self.setup.info.thinking.can_stop() { 0 } else { budget.reserved_output.min(budget.window / 10) };
        let mut attempt = 0;
        loop {
            let in_prose = attempt > retries;
            let message = Message::Note(Note::instruction(prompts::summary_request(
                &records(earlier, messages, room),
                in_prose,
                attempt,
            )));
            let request = ChatRequest {
                system: prompts::SUMMARISER.to_owned(),
                tools: &[],
                messages: vec![Cow::Borrowed(&message)],
                reasoning: self.setup.info.thinking.least(),
                max_output_tokens: max_tokens + reasoning_tokens,
                temperature: Some(0.0),
                format: (!in_prose).then_some(&schema),
                ..self.model.request(self.setup, &blank)
            };
            let reply = match complete(self.model, "summary", &request, self.journal).await {
                Err(error)
                    if matches!(error.kind, Failure::Overflow | Failure::OverRateLimit)
                        && room > MIN_SUMMARY_INPUT_BYTES =>
                {
                    room /= 2;
                    continue;
                }
                reply => reply?,
            };
            self.journal.lock().spend(reply.usage);
            if in_prose {
                return Ok(Some(reply.text.trim().to_owned()).filter(|text| !text.is_empty()));
            } else if let Some(summary) = read(&reply.text) {
                return Ok(Some(summary));
            }
            // What was too long once would be too long again.
            attempt = if reply.cut_off { retries + 1 } else { attempt + 1 };
        }
    }
}

fn schema() -> Value {
    let text = json!({"type": "string", "maxLength": MAX_ITEM_CHARS});
    let mut properties =
        Map::from_iter([("schema_version".to_owned(), json!({"const": 1})), ("objective".to_owned(), text.clone())]);
    properties
        .extend(LISTS.map(|name| (name.to_owned(), json!({"type": "array", "items": text, "maxItems": MAX_ITEMS}))));
    json!({"type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties})
}

/// Returns the one JSON object in `reply` as lines of text, clipping whatever is over its limits.
fn read(reply: &str) -> Option<String> {
    let object = only_object(reply)?;
    let line = |text: &Value| {
        let words = one_line(text.as_str()?);
        Some(words.chars().take(MAX_ITEM_CHARS).collect::<String>()).filter(|line| !line.is_empty())
    };
    let mut summary = format!("objective: {}", line(&object["objective"])?);
    for name in LISTS {
        let items = object[name].as_array().map_or(std::slice::from_ref(&object[name]), Vec::as_slice);
        let items: String = items.iter().filter_map(line).take(MAX_ITEMS).map(|item| format!("\n- {item}")).collect();
        if !items.is_empty() {
            summary += &format!("\n{name}:{items}");
        }
    }
    Some(summary)
}

/// Returns the history as text of at most `room` bytes. Long records are cut before the oldest are dropped.
pub fn records(earlier: &Checkpoint, messages: &[Message], room: usize) -> String {
    let earlier = prompts::checkpoint(earlier);
    let room = room.saturating_sub(earlier.len());
    let mut limit = room.max(MIN_CUT_BYTES);
    let all = loop {
        let all: Vec<_> = messages.iter().filter_map(|message| record(cut(message, limit))).collect();
        if limit == MIN_CUT_BYTES || all.iter().map(String::len).sum::<usize>() <= room {
            break all;
        }
        limit = (limit * 3 / 4).max(MIN_CUT_BYTES);
    };
    let mut bytes = 0;
    let dropped = all.iter().rposition(|record| {
        bytes += record.len();
        bytes > room
    });
    earlier + &all[dropped.map_or(0, |index| index + 1)..].concat()
}

fn record(message: Message) -> Option<String> {
    Some(match message {
        Message::User(content) => format!("\n[user]\n{}\n", content.to_text()),
        Message::Note(Note { kind: NoteKind::Instruction | NoteKind::NestedInstructions(_), .. }) => return None,
        Message::Note(note) => format!("\n{}\n", note.text),
        Message::ToolResult { name, content, .. } => format!("\n[result of {name}]\n{content}\n"),
        Message::Assistant { text, calls, .. } => {
            let calls: String = calls.iter().map(|call| format!("\ncalls {} {}", call.name, call.arguments)).collect();
            format!("\n[agent]\n{}\n", (text + &calls).trim())
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_object_is_read_out_of_prose_and_held_to_its_limits() {
        let reply = json!({"objective": "x".repeat(300), "facts": ["a\nb", "", "c", "d", "e", "f"], "next": "test it"});
        let expected = format!("objective: {}\nfacts:\n- a b\n- c\n- d\n- e\nnext:\n- test it", "x".repeat(240));
        assert_eq!(read(&format!("Here:\n```json\n{reply}\n```")), Some(expected));
        for unusable in [
            "",
            "} {",
            "{\"objective\": \"a\"",
            "{\"facts\": [\"a\"]}",
            "{\"objective\": \"a\"} {\"objective\": \"b\"}",
        ] {
            assert_eq!(read(unusable), None, "{unusable}");
        }
    }
}
