//! One interface to model servers; each wire format has its own folder.

mod ollama;

use std::sync::Arc;

use async_trait::async_trait;

use crate::config::Settings;
use crate::protocol::{Channel, Message, ModelChoice, ToolCall, ToolSpec, Usage};

pub fn provider(settings: &Settings) -> Arc<dyn Provider> {
    Arc::new(ollama::Ollama::new(settings))
}

#[async_trait]
pub trait Provider: Send + Sync {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError>;
    async fn describe(&self, model: &str) -> Result<ModelFacts, ModelError>;
    /// Dropping the stream ends the generation.
    async fn chat(&self, request: &ChatRequest<'_>) -> Result<Box<dyn ReplyStream>, ModelError>;
}

#[async_trait]
pub trait ReplyStream: Send {
    /// A stream that stops before [`Piece::End`] is an error.
    async fn next(&mut self) -> Result<Piece, ModelError>;
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    Delta(Channel, String),
    Call(ToolCall),
    End { usage: Usage, cut_off: bool },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ModelFacts {
    pub calls_tools: bool,
    pub thinks: bool,
    /// Runs elsewhere, with a window that we cannot set.
    pub in_cloud: bool,
    pub largest_window: Option<u32>,
    /// The window that it is loaded with now.
    pub loaded_window: Option<u32>,
}

pub struct ChatRequest<'a> {
    pub model: &'a str,
    pub system: String,
    pub tools: &'a [ToolSpec],
    pub messages: Vec<&'a Message>,
    /// `None` for a model that cannot think.
    pub think: Option<bool>,
    /// `None` leaves it to the server.
    pub window: Option<u32>,
    pub max_output_tokens: u32,
    /// `None` leaves it to the model.
    pub temperature: Option<f32>,
    /// A JSON Schema for the reply, which not every server enforces.
    pub format: Option<&'a serde_json::Value>,
}

/// The message names the cause and, where there is one, the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: Failure,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The connection failed or the server is busy: the same request may work again.
    Transport,
    /// The model wrote a call that the server could not parse.
    MalformedCall,
    Overflow,
    Final,
}
