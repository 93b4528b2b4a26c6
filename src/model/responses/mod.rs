//! OpenAI's Responses API, with nothing stored on the server.

mod reply;
mod request;

use async_trait::async_trait;

use super::chat::catalogue;
use super::conversation::{Author, with_replay_if_valid};
use super::http::Http;
use super::*;

pub struct Responses {
    http: Http,
}

impl Responses {
    pub fn new(http: Http) -> Self {
        Self { http }
    }
}

#[async_trait]
impl Provider for Responses {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError> {
        catalogue::models(&self.http).await
    }

    async fn describe(&self, model: &str) -> Result<ModelFacts, ModelError> {
        catalogue::describe(&self.http, model).await
    }

    async fn chat(&self, request: &ChatRequest<'_>) -> Result<ReplyStream, ModelError> {
        let author = &Author::new(&self.http, request.model);
        let send = |replayed| async move {
            let decoder = reply::Events::new(author.clone(), request::most_output(request));
            self.http.reply(request.model, "responses", &request::body(request, replayed), decoder).await
        };
        with_replay_if_valid(request, author, send).await
    }

    async fn quota(&self) -> Option<String> {
        self.http.rate_limit()
    }
}
