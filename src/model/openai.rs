//! The provider `openai`, which speaks Chat Completions unless the model needs Responses.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::chat::{Chat, catalogue};
use super::http::Http;
use super::responses::Responses;
use super::{ChatRequest, ModelError, ModelInfo, Provider, ReplyStream};
use crate::protocol::ModelChoice;

/// Chooses between OpenAI's two routes.
pub struct OpenAi {
    chat: Chat,
    responses: Responses,
    is_official_host: bool,
    /// The server has refused Chat Completions, and named the other route.
    was_redirected: AtomicBool,
}

impl OpenAi {
    pub fn new(http: impl Fn() -> Http) -> Self {
        Self {
            is_official_host: http().server.is_official_host(),
            chat: Chat::new(http()),
            responses: Responses::new(http()),
            was_redirected: AtomicBool::new(false),
        }
    }
}

#[async_trait]
impl Provider for OpenAi {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError> {
        self.chat.models().await
    }

    async fn describe(&self, model: &str) -> Result<ModelInfo, ModelError> {
        self.chat.describe(model).await
    }

    async fn chat(&self, request: &ChatRequest<'_>) -> Result<ReplyStream, ModelError> {
        // Only Responses keeps a model's reasoning between calls. A gateway may not have it, so there we wait to be
        // told.
        let reasons_at_openai = self.is_official_host && catalogue::reasons(request.model);
        if !reasons_at_openai && !self.was_redirected.load(Ordering::Relaxed) {
            match self.chat.chat(request).await {
                Err(error) if error.mentions(&["v1/responses", "responses api"]) => {
                    self.was_redirected.store(true, Ordering::Relaxed);
                }
                result => return result,
            }
        }
        self.responses.chat(request).await
    }

    async fn quota(&self) -> Option<String> {
        self.responses.quota().await.or(self.chat.quota().await)
    }
}
