//! What real models send, played back by a script: misspelt calls, edits as text, false claims and endless replies.

mod attachments;
mod calls;
mod lean_context;
mod text_edits;
mod truth;

use serde_json::Value;

use crate::support::model::Model;
use crate::support::project::{Finished, json_lines};

const STATS: &str = "def mean(values):\n    return sum(values) / len(values)\n\n\ndef spread(values):\n    return max(values) - min(values)\n";

/// Returns all that the model was sent in its last request, after the system prompt.
fn last_request(model: &Model) -> String {
    let chat = model.chats().pop().unwrap();
    let messages = chat["messages"].as_array().unwrap()[1..].iter();
    messages.map(|message| message["content"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

/// Returns the record of a run with `--json`.
fn record(run: &Finished) -> Value {
    json_lines(&run.stdout).into_iter().find(|event| event["type"] == "summary").unwrap()["record"].clone()
}
