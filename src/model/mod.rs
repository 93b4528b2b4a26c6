//! One interface to model servers; each wire format has its own folder.

mod chat;
mod conversation;
mod errors;
mod http;
mod info;
mod messages;
mod ollama;
mod openai;
mod quirks;
mod refusals;
mod responses;
mod stream;
mod thinking;
mod usage;

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
pub use errors::{Failure, ModelError};
pub use info::{Caching, DEFAULT_OUTPUT_LIMIT, Footprint, Hosting, ModelInfo};
pub use refusals::{corrected_info, stated_input};
use serde_json::Value;
pub use stream::ReplyStream;
pub use thinking::{Efforts, OffSwitch, Thinking};

use crate::config::{Kind, ProviderSettings, Reasoning, Settings};
use crate::protocol::{Attachment, Channel, Message, ModelChoice, Replay, ToolCall, ToolSpec, Usage};

pub fn provider(server: &ProviderSettings, settings: &Settings) -> Arc<dyn Provider> {
    let http = || http::Http::new(server, settings);
    match server.kind {
        Kind::Ollama => Arc::new(ollama::Ollama::new(http(), settings.keep_alive_seconds)),
        Kind::OpenAi => Arc::new(openai::OpenAi::new(http)),
        Kind::OpenRouter | Kind::DeepSeek => Arc::new(chat::Chat::new(http())),
        Kind::Responses => Arc::new(responses::Responses::new(http())),
        Kind::Anthropic => Arc::new(messages::Messages::new(http())),
    }
}

/// A model server, whatever its wire format.
#[async_trait]
pub trait Provider: Send + Sync {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError>;
    async fn describe(&self, model: &str) -> Result<ModelInfo, ModelError>;
    /// Sends a request and returns its reply as a stream. Dropping the stream ends the generation.
    async fn chat(&self, request: &ChatRequest<'_>) -> Result<ReplyStream, ModelError>;

    /// Lists the models that see pictures, and those of which that is not known.
    async fn models_that_see(&self) -> Result<Vec<ModelChoice>, ModelError> {
        let mut models = self.models().await?;
        models.retain(|model| model.sees_images != Some(false));
        Ok(models)
    }

    /// Returns what is left of the account or its rate limit, where the provider says.
    async fn quota(&self) -> Option<String> {
        None
    }

    /// Returns the percentage of a loaded model that is on the CPU, if it did not fit the GPU.
    async fn cpu_offload(&self, _model: &str) -> Option<u64> {
        None
    }

    /// Downloads a model. The server keeps what it has if the future is dropped.
    async fn pull(&self, _model: &str, _progress: &(dyn Fn(Download) + Sync)) -> Result<(), ModelError> {
        Err(ModelError::new(Failure::Final, "Only Ollama can pull models."))
    }
}

/// The progress of a model that is being pulled.
pub struct Download {
    pub step: String,
    /// The bytes received so far, out of `total`.
    pub done: u64,
    pub total: u64,
}

/// One piece of a reply, in the same form for every provider.
#[derive(Debug, PartialEq)]
pub enum StreamEvent {
    Delta(Channel, String),
    /// A call to this tool has begun to arrive.
    Calling(String),
    Call(ToolCall),
    Replay(Replay),
    /// The server has counted this much so far, which is billed even if the reply does not end.
    Counted(Usage),
    End {
        usage: Usage,
        cut_off: bool,
    },
}

/// All that one request to a model holds, before it is put in a wire format.
#[derive(Clone)]
pub struct ChatRequest<'a> {
    pub model: &'a str,
    pub info: ModelInfo,
    pub system: String,
    pub tools: &'a [ToolSpec],
    pub messages: Vec<Cow<'a, Message>>,
    pub reasoning: Reasoning,
    /// The context window in tokens. `None` leaves it to the server.
    pub window: Option<u32>,
    pub max_output_tokens: u32,
    /// The sampling temperature. `None` leaves it to the model. Only local servers get it, as hosted models may refuse
    /// it.
    pub temperature: Option<f64>,
    /// Further sampling options, which go only where the temperature goes.
    pub sampling: &'a [(&'static str, Value)],
    /// A JSON Schema for the reply, which not every server enforces.
    pub format: Option<&'a Value>,
    pub stream: bool,
}

impl ChatRequest<'_> {
    pub fn max_output(&self) -> u32 {
        self.max_output_tokens.min(self.info.max_output.unwrap_or(u32::MAX))
    }

    /// Returns whether any picture is sent, and not only a note in its place.
    fn has_pictures(&self) -> bool {
        let mut attachments = self.messages.iter().flat_map(|message| message.attachments());
        !self.info.lacks_vision() && attachments.any(Attachment::is_picture)
    }

    /// Returns the reasoning to ask for, which is the closest that the model has to what is wanted.
    pub fn fitted_reasoning(&self) -> Reasoning {
        self.info.thinking.fit(self.reasoning)
    }
}
