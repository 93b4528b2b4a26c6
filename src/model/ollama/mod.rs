//! Ollama's native API, the only one of its APIs that can set the context window.

mod wire;

use std::collections::HashMap;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::conversation::Author;
use super::errors::has_cloud_tag;
use super::http::Http;
use super::quirks::Quirks;
use super::stream::{check_parts, text};
use super::*;
use crate::config::untagged;

/// The provider for servers that speak Ollama's native API.
pub struct Ollama {
    http: Http,
    quirks: Quirks,
    keep_alive_seconds: i64,
}

impl Ollama {
    pub fn new(http: Http, keep_alive_seconds: i64) -> Self {
        Self { http, quirks: Quirks::default(), keep_alive_seconds }
    }

    async fn look_up<T: DeserializeOwned>(
        &self,
        model: &str,
        path: &str,
        body: Option<Value>,
    ) -> Result<T, ModelError> {
        let value = self.http.look_up(model, self.http.url(path), body).await?;
        serde_json::from_value(value).map_err(|error| self.http.context(model).unexpected(&error))
    }

    /// Returns the model's entry if it is loaded. Knowing this is never needed, so a server without `/api/ps` still
    /// works.
    async fn loaded(&self, model: &str) -> Option<wire::ListedModel> {
        self.find("api/ps", model).await
    }

    async fn find(&self, list: &str, model: &str) -> Option<wire::ListedModel> {
        let list: wire::ModelList = self.look_up("", list, None).await.ok()?;
        list.models?.into_iter().find(|other| untagged(&other.name) == untagged(model))
    }
}

#[async_trait]
impl Provider for Ollama {
    async fn models(&self) -> Result<Vec<ModelChoice>, ModelError> {
        let list: wire::ModelList = self.look_up("", "api/tags", None).await?;
        let choices = list.models.into_iter().flatten().map(|model| {
            let size = format!("{:.1} GB", model.size as f64 / 1e9);
            let info = [model.details.parameter_size, model.details.quantization_level, size];
            let description = info.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · ");
            ModelChoice { name: model.name, description, sees_images: None }
        });
        Ok(choices.collect())
    }

    async fn models_that_see(&self) -> Result<Vec<ModelChoice>, ModelError> {
        // Only newer servers have capabilities in their list.
        let look_up = async |model: ModelChoice| {
            let show = self.look_up::<wire::Show>(&model.name, "api/show", Some(json!({"model": model.name}))).await;
            ModelChoice { sees_images: show.ok().and_then(|show| show.has_capability("vision")), ..model }
        };
        let mut models = join_all(self.models().await?.into_iter().map(look_up)).await;
        models.retain(|model| model.sees_images != Some(false));
        Ok(models)
    }

    async fn describe(&self, model: &str) -> Result<ModelInfo, ModelError> {
        let (show, loaded) = tokio::join!(
            self.look_up::<wire::Show>(model, "api/show", Some(json!({"model": model}))),
            self.loaded(model)
        );
        let show = show?;
        let is_remote = show.remote_model.is_some() || show.remote_host.is_some();
        let in_cloud = is_remote || has_cloud_tag(model) || self.http.server.is_official_host();
        let footprint = match show.cache_bytes_per_token().filter(|_| !in_cloud) {
            Some(bytes_per_token) => {
                let listed = self.find("api/tags", model).await;
                listed.map(|listed| Footprint { weight_bytes: listed.size, bytes_per_token })
            }
            None => None,
        };
        Ok(ModelInfo {
            // The API does not tell `OLLAMA_NUM_PARALLEL`.
            slots: None,
            is_listed: true,
            calls_tools: show.has_capability("tools").unwrap_or(true),
            sees_images: show.has_capability("vision"),
            hosting: if in_cloud { Hosting::Cloud } else { Hosting::Managed },
            thinking: show.thinking(),
            caching: Caching::Automatic,
            max_window: show.context_length(),
            configured_window: show.configured_window(),
            loaded_window: loaded.and_then(|model| model.context_length),
            max_output: None,
            footprint,
        })
    }

    async fn chat(&self, request: &ChatRequest<'_>) -> Result<ReplyStream, ModelError> {
        let send = |dialect| async move {
            let body = wire::chat_body(request, &dialect, self.keep_alive_seconds);
            self.http.reply(request.model, "api/chat", &body, wire::ChatLines::default()).await
        };
        self.quirks.negotiate(request, &Author::new(&self.http, request.model), send).await
    }

    async fn cpu_offload(&self, model: &str) -> Option<u64> {
        let wire::ListedModel { size, size_vram, .. } = self.loaded(model).await?;
        // With nothing on a GPU, there is none to have spilled from.
        (0 < size_vram && size_vram < size).then(|| ((size - size_vram) as f64 / size as f64 * 100.0).ceil() as u64)
    }

    async fn pull(&self, model: &str, progress: &(dyn Fn(Download) + Sync)) -> Result<(), ModelError> {
        let body = json!({"model": model, "stream": true});
        let mut records = self.http.records(self.http.context(""), "api/pull", &body).await?;
        let mut layers = HashMap::new();
        while let Some(record) = records.next().await? {
            let step = text(&record["status"]).to_owned();
            if step == "success" {
                return Ok(());
            } else if let Some(total) = record["total"].as_u64() {
                layers.insert(text(&record["digest"]).to_owned(), (record["completed"].as_u64().unwrap_or(0), total));
            }
            check_parts(layers.len(), &records.context)?;
            let sum = |(done, total): (u64, u64), layer: &(u64, u64)| {
                (done.saturating_add(layer.0), total.saturating_add(layer.1))
            };
            let (done, total) = layers.values().fold((0, 0), sum);
            progress(Download { step, done, total });
        }
        Err(records.context.ended_early())
    }
}
