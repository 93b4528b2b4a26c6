//! Ollama's native API, the only one of its APIs that can set the context window.

mod errors;
mod stream;
mod wire;

use std::time::Duration;

use async_trait::async_trait;
use errors::Context;
use reqwest::{Client, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{ChatRequest, ModelError, ModelFacts, Provider, ReplyStream};
use crate::config::{Host, Settings};
use crate::protocol::ModelChoice;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Ollama {
    host: Host,
    read_timeout: Duration,
    keep_alive_seconds: i64,
    /// Built on first use, so that start-up does not pay for it.
    client: OnceCell<Client>,
}

impl Ollama {
    pub fn new(settings: &Settings) -> Self {
        let Settings { read_timeout, keep_alive_seconds, .. } = *settings;
        Self { host: settings.host.clone(), read_timeout, keep_alive_seconds, client: OnceCell::new() }
    }

    async fn build_client(&self) -> reqwest::Result<Client> {
        // A redirect would carry the conversation to a host that the user never named.
        let mut builder = Client::builder().redirect(reqwest::redirect::Policy::none());
        if self.host.is_loopback() {
            builder = builder.no_proxy();
        }
        if !self.host.uses_tls() {
            // Spares reading the system's certificates.
            builder = builder.tls_certs_only([]);
        }
        builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(self.read_timeout).build()
    }

    fn context(&self, model: &str) -> Context {
        Context { host: self.host.clone(), model: model.to_owned() }
    }

    async fn send(
        &self,
        context: &Context,
        path: &str,
        body: Option<Value>,
        timeout: Option<Duration>,
    ) -> Result<Response, ModelError> {
        let failed = |error| context.transport(&error);
        let client = self.client.get_or_try_init(|| self.build_client()).await.map_err(failed)?;
        let mut request = match body {
            Some(body) => client.post(self.host.endpoint(path)).json(&body),
            None => client.get(self.host.endpoint(path)),
        };
        if let Some(timeout) = timeout {
            request = request.timeout(timeout);
        }
        let response = request.send().await.map_err(failed)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(match response.json::<wire::ErrorBody>().await {
            Ok(body) => context.reported(Some(status), &body.error),
            Err(_) => context.status(status),
        })
    }

    async fn look_up<T: DeserializeOwned>(
        &self,
        model: &str,
        path: &str,
        body: Option<Value>,
    ) -> Result<T, ModelError> {
        let context = self.context(model);
        let response = self.send(&context, path, body, Some(LOOKUP_TIMEOUT)).await?;
        let bytes = response.bytes().await.map_err(|error| context.transport(&error))?;
        serde_json::from_slice(&bytes).map_err(|error| context.not_ollama(&error))
    }
}

#[async_trait]
impl Provider for Ollama {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError> {
        let list: wire::ModelList = self.look_up("", "api/tags", None).await?;
        let choices = list.models.into_iter().flatten().map(|model| {
            let size = format!("{:.1} GB", model.size as f64 / 1e9);
            let facts = [model.details.parameter_size, model.details.quantization_level, size];
            let description = facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · ");
            ModelChoice { name: model.name, description }
        });
        Ok(choices.collect())
    }

    async fn describe(&self, model: &str) -> Result<ModelFacts, ModelError> {
        let (show, loaded) = tokio::join!(
            self.look_up::<wire::Show>(model, "api/show", Some(json!({"model": model}))),
            self.look_up::<wire::ModelList>("", "api/ps", None),
        );
        let show = show?;
        let untagged = |name: &str| name.strip_suffix(":latest").unwrap_or(name).to_ascii_lowercase();
        // Knowing what is loaded only saves a reload, so a server without `/api/ps` still works.
        let mut loaded = loaded.ok().and_then(|list| list.models).into_iter().flatten();
        let has = |name: &str| show.capabilities.as_ref().map(|all| all.iter().any(|capability| capability == name));
        let cloud_tag = model.rsplit_once(':').is_some_and(|(_, tag)| tag == "cloud" || tag.ends_with("-cloud"));
        Ok(ModelFacts {
            calls_tools: has("tools").unwrap_or(true),
            thinks: has("thinking").unwrap_or(false),
            in_cloud: cloud_tag || show.remote_model.is_some() || show.remote_host.is_some(),
            largest_window: show.context_length(),
            loaded_window: loaded
                .find(|other| untagged(&other.name) == untagged(model))
                .and_then(|model| model.context_length),
        })
    }

    async fn chat(&self, request: &ChatRequest<'_>) -> Result<Box<dyn ReplyStream>, ModelError> {
        let context = self.context(request.model);
        let body = wire::chat_body(request, self.keep_alive_seconds);
        let response = self.send(&context, "api/chat", Some(body), None).await?;
        Ok(Box::new(stream::Stream::new(response, context)))
    }
}
