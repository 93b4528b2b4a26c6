//! Chat Completions, as OpenAI, OpenRouter, DeepSeek, llama.cpp, LM Studio and vLLM speak it.

pub mod catalogue;
mod reply;
mod request;

use async_trait::async_trait;

use super::conversation::Author;
use super::http::Http;
use super::quirks::Quirks;
use super::stream::{list, text};
use super::*;

/// The provider for servers that speak Chat Completions.
pub struct Chat {
    http: Http,
    quirks: Quirks,
}

impl Chat {
    pub fn new(http: Http) -> Self {
        Self { http, quirks: Quirks::default() }
    }
}

#[async_trait]
impl Provider for Chat {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError> {
        catalogue::models(&self.http).await
    }

    async fn describe(&self, model: &str) -> Result<ModelInfo, ModelError> {
        catalogue::describe(&self.http, model).await
    }

    async fn chat(&self, request: &ChatRequest<'_>) -> Result<ReplyStream, ModelError> {
        let author = &Author::new(&self.http, request.model);
        let send = |dialect| async move {
            let body = request::body(request, &self.http.server, &dialect);
            self.http.reply(request.model, "chat/completions", &body, reply::Chunks::new(author.clone())).await
        };
        self.quirks.negotiate(request, author, send).await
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
