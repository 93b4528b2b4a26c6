//! OpenAI's Responses API, with nothing stored on the server.

mod reply;
mod request;

use async_trait::async_trait;

use super::chat::catalogue;
use super::conversation::Author;
use super::http::Http;
use super::quirks::Quirks;
use super::*;

/// The provider for servers that speak OpenAI's Responses API.
pub struct Responses {
    http: Http,
    quirks: Quirks,
}

impl Responses {
    pub fn new(http: Http) -> Self {
        Self { http, quirks: Quirks::default() }
    }
}

#[async_trait]
impl Provider for Responses {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError> {
        catalogue::models(&self.http).await
    }

    async fn describe(&self, model: &str) -> Result<ModelInfo, ModelError> {
        let mut info = catalogue::describe(&self.http, model).await?;
        // This format has no switch, other than the effort `none`.
        if let Thinking::Present { off, .. } = &mut info.thinking {
            *off = OffSwitch::Missing;
        }
        Ok(info)
    }

    async fn chat(&self, request: &ChatRequest<'_>) -> Result<ReplyStream, ModelError> {
        let author = &Author::new(&self.http, request.model);
        let send = |dialect| async move {
            let decoder = reply::Events::new(author.clone(), request::max_output(request));
            self.http.reply(request.model, "responses", &request::body(request, &dialect), decoder).await
        };
        self.quirks.negotiate(request, author, send).await
    }

    async fn quota(&self) -> Option<String> {
        self.http.rate_limit()
    }
}
