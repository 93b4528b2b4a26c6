//! The conversation as the file that a hook finds at `transcript_path`.

use serde_json::{Value, json};

use crate::protocol::{History, Message};
use crate::tools::ToolUse;

/// Returns a line of JSON for each of the user's and the model's messages, with the members that scripts read.
pub fn transcript(history: &History) -> String {
    let line = |role: &str, content: Value| json!({"type": role, "message": {"role": role, "content": content}});
    let lines = history.messages.iter().filter_map(|message| match message {
        Message::User(content) => Some(line("user", content.to_text().into())),
        Message::Assistant { text, calls, .. } => {
            let mut blocks = Vec::from_iter((!text.is_empty()).then(|| json!({"type": "text", "text": text})));
            for call in calls {
                let ToolUse { name, input, .. } = ToolUse::as_called(call);
                blocks.push(json!({"type": "tool_use", "id": call.id, "name": name, "input": input}));
            }
            Some(line("assistant", blocks.into()))
        }
        Message::ToolResult { call_id, content, failed, .. } => {
            let block = json!({"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": failed});
            Some(line("user", json!([block])))
        }
        Message::Note(_) => None,
    });
    lines.map(|line| format!("{line}\n")).collect()
}
