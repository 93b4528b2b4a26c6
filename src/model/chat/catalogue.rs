//! The list of models at `/models`, and what each kind of server adds to it.

use serde_json::Value;
use url::Url;

use crate::model::http::Http;
use crate::model::stream::{list, size, text};
use crate::model::{Failure, Hosting, ModelError, ModelFacts, Thinking};
use crate::protocol::ModelChoice;

/// Services use TLS; a server without it is the user's own.
pub fn hosting(http: &Http) -> Hosting {
    if http.server.host.is_loopback() || !http.server.host.uses_tls() { Hosting::Local } else { Hosting::Cloud }
}

/// A server that says nothing of its models may still run them.
pub async fn optional(http: &Http, url: Url) -> Result<Value, ModelError> {
    match http.look_up("", url, None).await {
        Err(error) if matches!(error.kind, Failure::Final | Failure::NoSuchModel) => Ok(Value::Null),
        Err(error) if error.kind == Failure::Busy && error.retry_after.is_none() && !http.server.is_the_service() => {
            Ok(Value::Null)
        }
        Err(error) if error.kind == Failure::NoKey && http.server.key.is_some() && error.mentions(&["scope"]) => {
            Ok(Value::Null)
        }
        result => result,
    }
}

fn window(model: &Value) -> Option<u32> {
    // OpenRouter, vLLM, llama.cpp and Anthropic.
    [&model["context_length"], &model["max_model_len"], &model["meta"]["n_ctx"], &model["max_input_tokens"]]
        .into_iter()
        .find_map(size)
}

pub async fn models(http: &Http) -> Result<Vec<ModelChoice>, ModelError> {
    choices(http, &http.look_up("", http.url("models"), None).await?)
}

pub fn choices(http: &Http, listing: &Value) -> Result<Vec<ModelChoice>, ModelError> {
    let models = listing.get("data").ok_or_else(|| http.context("").unexpected(&"no list of models"))?;
    let choice = |model: &Value| {
        let title = model["name"].as_str().or(model["display_name"].as_str()).map(str::to_owned);
        let facts = title.into_iter().chain(window(model).map(|window| format!("{}k context", window / 1000)));
        Some(ModelChoice {
            name: model["id"].as_str()?.to_owned(), description: facts.collect::<Vec<_>>().join(" · ")
        })
    };
    Ok(list(models).iter().filter_map(choice).collect())
}

pub async fn describe(http: &Http, name: &str) -> Result<ModelFacts, ModelError> {
    let listing = optional(http, http.url("models")).await?;
    let models = list(&listing["data"]);
    // llama.cpp answers to any name.
    let only = models.first().filter(|model| models.len() == 1 && model["owned_by"] == "llamacpp");
    let model = models.iter().find(|model| model["id"] == name).or(only).unwrap_or(&Value::Null);
    let beside = async |path| optional(http, http.url(path)).await.unwrap_or_default();
    let largest_window = match (window(model), text(&model["owned_by"])) {
        (None, "llamacpp") => size(&beside("/props").await["default_generation_settings"]["n_ctx"]),
        // LM Studio.
        (None, "organization_owner") => {
            let own = beside("/api/v0/models").await;
            list(&own["data"])
                .iter()
                .find(|model| model["id"] == name)
                .and_then(|model| size(&model["loaded_context_length"]))
        }
        (window, _) => window,
    };
    let supports =
        |parameter: &str| Some(model["supported_parameters"].as_array()?.iter().any(|known| known == parameter));
    Ok(ModelFacts {
        is_listed: !model.is_null(),
        calls_tools: supports("tools").unwrap_or(true),
        hosting: hosting(http),
        footprint: None,
        thinking: match supports("reasoning") {
            Some(true) => Thinking::Levels { can_stop: false },
            Some(false) => Thinking::Absent,
            None if matches!(text(&model["owned_by"]), "llamacpp" | "vllm") => Thinking::Switch,
            None => Thinking::Unknown,
        },
        largest_window,
        loaded_window: None,
        most_output: size(&model["top_provider"]["max_completion_tokens"]),
    })
}

/// By OpenAI's names: `o3`, `gpt-5` and later.
pub fn reasons(model: &str) -> bool {
    let model = model.trim_start_matches("openai/");
    let generation =
        |prefix| model.strip_prefix(prefix)?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<u32>().ok();
    model.starts_with("codex")
        || generation("o").is_some()
        || generation("gpt-").is_some_and(|generation| (5..35).contains(&generation))
}
