//! Anthropic's Messages API.

mod reply;
mod request;

use async_trait::async_trait;

use super::chat::catalogue;
use super::conversation::{Author, with_replay_if_valid};
use super::http::Http;
use super::stream::size;
use super::*;

/// Of Claude, where a gateway does not pass it on.
const USUAL_WINDOW: u32 = 200_000;

pub struct Messages {
    http: Http,
}

impl Messages {
    pub fn new(http: Http) -> Self {
        Self { http }
    }
}

#[async_trait]
impl Provider for Messages {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError> {
        let mut url = self.http.url("models");
        url.query_pairs_mut().append_pair("limit", "1000");
        catalogue::choices(&self.http, &self.http.look_up("", url, None).await?)
    }

    async fn describe(&self, name: &str) -> Result<ModelFacts, ModelError> {
        let mut url = self.http.url("models");
        // Unlike the list, this knows a model by its aliases too.
        let _ = url.path_segments_mut().map(|mut path| _ = path.push(name));
        let model = catalogue::optional(&self.http, url).await?;
        let is_claude = name.contains("claude");
        if !is_claude && model["max_input_tokens"].is_null() {
            return catalogue::describe(&self.http, name)
                .await
                .map(|facts| ModelFacts { thinking: Thinking::Unknown, ..facts });
        }
        let types = &model["capabilities"]["thinking"]["types"];
        let takes = |kind: &str| types[kind]["supported"] == true;
        Ok(ModelFacts {
            is_listed: !model.is_null(),
            calls_tools: true,
            hosting: Hosting::Cloud,
            footprint: None,
            thinking: match types {
                Value::Null => Thinking::Unknown,
                _ if takes("adaptive") => Thinking::Levels { can_stop: takes("disabled") },
                _ if takes("enabled") => Thinking::Budget,
                _ => Thinking::Absent,
            },
            largest_window: size(&model["max_input_tokens"]).or(Some(USUAL_WINDOW)),
            loaded_window: None,
            most_output: size(&model["max_tokens"]),
        })
    }

    async fn chat(&self, request: &ChatRequest<'_>) -> Result<ReplyStream, ModelError> {
        let author = &Author::new(&self.http, request.model);
        let send = |replayed| async move {
            self.http
                .reply(request.model, "messages", &request::body(request, replayed), reply::Blocks::new(author.clone()))
                .await
        };
        with_replay_if_valid(request, author, send).await
    }

    async fn quota(&self) -> Option<String> {
        self.http.rate_limit()
    }
}
