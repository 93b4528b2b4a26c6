//! What real models send, played back by a script: misspelt calls, edits as text, false claims and endless replies.

mod attachments;
mod calls;
mod lean_context;
mod text_edits;
mod truth;

use serde_json::Value;

use crate::support::project::{Finished, json_lines};

const STATS: &str = "def mean(values):\n    return sum(values) / len(values)\n\n\ndef spread(values):\n    return max(values) - min(values)\n";

/// Returns the record of a run with `--json`.
fn record(run: &Finished) -> Value {
    json_lines(&run.stdout).into_iter().find(|event| event["type"] == "summary").unwrap()["record"].clone()
}
