//! Chat Completions, as OpenAI, OpenRouter, DeepSeek, llama.cpp, LM Studio and vLLM speak it.

pub mod catalogue;
mod reply;
mod request;

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::conversation::{Author, with_replay_if_valid};
use super::http::Http;
use super::stream::{list, text};
use super::*;

pub struct Chat {
    http: Http,
    /// The server has asked for OpenAI's newer name of the output limit.
    wants_completion_tokens: AtomicBool,
}

impl Chat {
    pub fn new(http: Http) -> Self {
        Self { http, wants_completion_tokens: AtomicBool::new(false) }
    }

    async fn send(&self, request: &ChatRequest<'_>, replayed: Option<&Author>) -> Result<ReplyStream, ModelError> {
        loop {
            let was_asked = self.wants_completion_tokens.load(Ordering::Relaxed);
            let body = request::body(request, &self.http.server, replayed, was_asked);
            let decoder = reply::Chunks::new(Author::new(&self.http, request.model));
            match self.http.reply(request.model, "chat/completions", &body, decoder).await {
                Err(error)
                    if error.kind == Failure::Final && !was_asked && error.mentions(&["max_completion_tokens"]) =>
                {
                    self.wants_completion_tokens.store(true, Ordering::Relaxed)
                }
                result => return result,
            }
        }
    }
}

#[async_trait]
impl Provider for Chat {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError> {
        catalogue::models(&self.http).await
    }

    async fn describe(&self, model: &str) -> Result<ModelFacts, ModelError> {
        catalogue::describe(&self.http, model).await
    }

    async fn chat(&self, request: &ChatRequest<'_>) -> Result<ReplyStream, ModelError> {
        with_replay_if_valid(request, &Author::new(&self.http, request.model), |replayed| self.send(request, replayed))
            .await
    }

    async fn quota(&self) -> Option<String> {
        let get = async |path| self.http.look_up("", self.http.url(path), None).await.ok();
        match self.http.server.kind {
            Kind::OpenRouter => {
                let key = get("key").await?;
                let left = key["data"]["limit_remaining"].as_f64().map(|left| format!(", ${left:.2} left"));
                Some(format!("${:.2} used{}", key["data"]["usage"].as_f64()?, left.unwrap_or_default()))
            }
            Kind::DeepSeek => {
                let account = get("user/balance").await?;
                let balance =
                    |info: &Value| format!("{} {} left", text(&info["total_balance"]), text(&info["currency"]));
                list(&account["balance_infos"]).iter().map(balance).reduce(|all, next| format!("{all}, {next}"))
            }
            _ => self.http.rate_limit(),
        }
    }
}
