//! Staged exposure: before it sees any tool, the model says whether the request needs one.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::normalise::only_object;
use super::prompt;
use super::setup::{Model, Setup};
use crate::config::Reasoning;
use crate::model::ChatRequest;
use crate::protocol::History;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let (mode, text) =
        (json!({"type": "string", "enum": ["respond", "workspace", "external"]}), json!({"type": "string"}));
    json!({"type": "object", "properties": {"mode": mode, "response": text, "reason": text}, "required": ["mode", "response", "reason"]})
});

pub fn request<'a>(model: &'a Model, setup: &'a Setup, history: &'a History) -> ChatRequest<'a> {
    ChatRequest {
        system: prompt::with_checkpoint(&prompt::router(&model.settings), history),
        tools: &[],
        messages: prompt::without_calls(&history.messages),
        reasoning: Reasoning::Off,
        temperature: Some(0.0),
        format: Some(&SCHEMA),
        ..model.request(setup, history)
    }
}

/// `None` leads on to the tools, as does any reply that is not understood.
pub fn answer(reply: &str) -> Option<String> {
    let route = only_object(reply).filter(|route| route["mode"] == "respond")?;
    Some(route["response"].as_str()?.to_owned()).filter(|response| !response.trim().is_empty())
}
