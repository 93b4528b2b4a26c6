//! Anthropic's Messages API.

mod reply;
mod request;

use async_trait::async_trait;

use super::chat::catalogue;
use super::conversation::Author;
use super::http::Http;
use super::quirks::Quirks;
use super::stream::size;
use super::*;

/// Claude's context window in tokens, for a gateway that does not pass it on.
const DEFAULT_WINDOW: u32 = 200_000;

/// The provider for servers that speak Anthropic's format.
pub struct Messages {
    http: Http,
    quirks: Quirks,
}

impl Messages {
    pub fn new(http: Http) -> Self {
        Self { http, quirks: Quirks::default() }
    }
}

#[async_trait]
impl Provider for Messages {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError> {
        let mut url = self.http.url("models");
        url.query_pairs_mut().append_pair("limit", "1000");
        catalogue::choices(&self.http, &self.http.look_up("", url, None).await?)
    }

    async fn describe(&self, name: &str) -> Result<ModelInfo, ModelError> {
        let mut url = self.http.url("models");
        // Unlike the list, this knows a model by its aliases too.
        if let Ok(mut path) = url.path_segments_mut() {
            path.push(name);
        }
        let model = catalogue::optional(&self.http, url).await?;
        let is_claude = name.contains("claude");
        if !is_claude && model["max_input_tokens"].is_null() {
            return catalogue::describe(&self.http, name)
                .await
                .map(|info| ModelInfo { thinking: Thinking::Unknown, ..info });
        }
        Ok(ModelInfo {
            is_listed: !model.is_null(),
            calls_tools: true,
            sees_images: catalogue::sees_images(&model),
            hosting: Hosting::Cloud,
            thinking: thinking(&model["capabilities"]),
            caching: Caching::Marked,
            max_window: size(&model["max_input_tokens"]).or(Some(DEFAULT_WINDOW)),
            max_output: size(&model["max_tokens"]),
            ..ModelInfo::default()
        })
    }

    async fn chat(&self, request: &ChatRequest<'_>) -> Result<ReplyStream, ModelError> {
        let author = &Author::new(&self.http, request.model);
        let send = |dialect| async move {
            let body = request::body(request, &dialect);
            self.http.reply(request.model, "messages", &body, reply::Blocks::new(author.clone())).await
        };
        self.quirks.negotiate(request, author, send).await
    }

    async fn quota(&self) -> Option<String> {
        self.http.rate_limit()
    }
}

fn thinking(capabilities: &Value) -> Thinking {
    let types = &capabilities["thinking"]["types"];
    let takes = |kind: &str| types[kind]["supported"] == true;
    if types.is_null() {
        return Thinking::Unknown;
    } else if !takes("adaptive") {
        return if takes("enabled") { Thinking::Budget } else { Thinking::Absent };
    }
    let efforts = Some(Efforts::matching(|effort| capabilities["effort"][effort]["supported"] == true))
        .filter(|_| capabilities["effort"].is_object());
    let off = match (takes("disabled"), takes("between_tools")) {
        (true, _) => OffSwitch::Usual,
        (false, true) => OffSwitch::BetweenTools,
        (false, false) => OffSwitch::Missing,
    };
    Thinking::Present { efforts, off }
}
