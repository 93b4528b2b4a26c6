//! Staged exposure: before it sees any tool, the model says whether the request needs one.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::agent::context::prompts;
use crate::agent::models::active_model::{ActiveModel, ModelSetup};
use crate::agent::repair::only_object;
use crate::config::Reasoning;
use crate::model::ChatRequest;
use crate::protocol::History;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mode = json!({"type": "string", "enum": ["respond", "workspace", "external"]});
    let text = json!({"type": "string"});
    json!({"type": "object", "properties": {"mode": mode, "response": text, "reason": text}, "required": ["mode", "response", "reason"]})
});

pub fn request<'a>(model: &'a ActiveModel, setup: &'a ModelSetup, history: &'a History) -> ChatRequest<'a> {
    ChatRequest {
        system: prompts::with_checkpoint(&(prompts::router(&model.settings) + &setup.sections.project_text), history),
        tools: &[],
        messages: prompts::without_calls(&history.messages),
        reasoning: Reasoning::Off,
        temperature: Some(0.0),
        format: Some(&SCHEMA),
        ..model.request(setup, history)
    }
}

/// What the model has decided that a request needs, before it has seen any tool.
pub enum Route {
    Answer(String),
    /// The turn goes on with the tools, except those that act outside the workspace.
    Workspace,
    /// The turn goes on with all tools, as it does after any reply that is not understood.
    External,
}

pub fn route(reply: &str) -> Route {
    let Some(route) = only_object(reply) else { return Route::External };
    match (route["mode"].as_str(), route["response"].as_str()) {
        (Some("respond"), Some(text)) if !text.trim().is_empty() => Route::Answer(text.to_owned()),
        (Some("workspace"), _) => Route::Workspace,
        _ => Route::External,
    }
}
