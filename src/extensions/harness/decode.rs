//! Finds the answer in what a harness has printed: one JSON value, JSON Lines, or plain text.

use std::collections::HashSet;

use serde_json::Value;

use crate::workspace::process::recording::Recording;

const WHOLE_ANSWERS: [&str; 5] = ["result", "response", "output_text", "final", "final_output"];

/// Why a harness's output has no answer.
#[derive(Debug, thiserror::Error)]
pub enum NoAnswer {
    /// The harness gives this reason for its failure.
    #[error("{0}")]
    Failure(String),
    #[error("it gave no answer")]
    Silence,
}

/// Returns the answer in a harness's output.
pub fn answer(output: &str) -> Result<String, NoAnswer> {
    let output = output.trim_start_matches('\u{feff}');
    let events = match serde_json::from_str(output) {
        Ok(Value::Array(events)) => events,
        Ok(event) => vec![event],
        Err(_) => json_lines(output),
    };
    // An error was got over if more of the answer or a proper end follows it.
    let last_word = events.iter().rfind(|event| {
        failure(event).is_some()
            || whole(event).is_some()
            || !pieces(event).is_empty()
            || event["type"] == "turn.completed"
    });
    if let Some(reason) = last_word.and_then(failure) {
        return Err(NoAnswer::Failure(reason));
    }
    let text = events.iter().rev().find_map(whole).map_or_else(|| joined(&events), str::to_owned);
    let is_protocol = events
        .iter()
        .any(|event| event["type"].is_string() || WHOLE_ANSWERS.iter().any(|name| event[name].is_string()));
    let text = if text.trim().is_empty() && !is_protocol { unstyled(output) } else { text };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or(NoAnswer::Silence)
}

/// Returns the JSON object on each line, or none at all if the output is prose that only quotes some JSON.
fn json_lines(output: &str) -> Vec<Value> {
    let lines =
        output.lines().filter_map(|line| Some((line.len(), serde_json::from_str(line).ok().filter(Value::is_object)?)));
    let (lengths, events): (Vec<_>, Vec<_>) = lines.unzip();
    if 2 * lengths.into_iter().sum::<usize>() >= output.len() { events } else { Vec::new() }
}

fn whole(event: &Value) -> Option<&str> {
    WHOLE_ANSWERS.iter().find_map(|name| event[name].as_str().filter(|text| !text.trim().is_empty()))
}

fn failure(event: &Value) -> Option<String> {
    let has_only_an_error = whole(event).is_none() && (event["error"].is_string() || event["error"].is_object());
    let has_failed = event["is_error"] == true
        || has_only_an_error
        || matches!(event["type"].as_str(), Some("error" | "turn.failed"));
    let places = [
        "/result",
        "/errors/0",
        "/error/data/message",
        "/error/message",
        "/message",
        "/error/name",
        "/error",
        "/subtype",
    ];
    let reason = || places.iter().find_map(|place| event.pointer(place)?.as_str().filter(|text| !text.is_empty()));
    has_failed.then(|| reason().unwrap_or("it reports an error").to_owned())
}

fn pieces(event: &Value) -> Vec<&str> {
    let holder = match event["type"].as_str() {
        Some("item.completed") if event["item"]["type"] == "agent_message" => &event["item"],
        Some("text") => event.get("part").unwrap_or(event),
        Some("user" | "reasoning" | "thinking") => return Vec::new(),
        _ => &event["message"],
    };
    match holder.get("text").unwrap_or(&holder["content"]) {
        Value::String(text) => vec![text],
        Value::Array(blocks) => {
            let spoken =
                blocks.iter().filter(|block| !matches!(block["type"].as_str(), Some("reasoning" | "thinking")));
            spoken.filter_map(|block| block["text"].as_str()).collect()
        }
        _ => Vec::new(),
    }
}

fn joined(events: &[Value]) -> String {
    let mut text = String::new();
    let mut seen = HashSet::new();
    for event in events {
        // OpenCode marks a part that is whole with the time of its end.
        let is_fragment = event["type"] == "text" && event.pointer("/part/time/end").is_none();
        for piece in pieces(event).into_iter().filter(|piece| is_fragment || seen.insert(*piece)) {
            text.extend([piece, if is_fragment { "" } else { "\n\n" }]);
        }
    }
    text
}

pub fn unstyled(text: &str) -> String {
    let mut recording = Recording::new(2 * text.len() + 1024);
    recording.write(text.as_bytes());
    recording.finish().text.trim().to_owned()
}
