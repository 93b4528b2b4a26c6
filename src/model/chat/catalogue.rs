//! The list of models at `/models`, and what each kind of server adds to it.

use serde_json::Value;
use url::Url;

use crate::config::Kind;
use crate::model::http::Http;
use crate::model::stream::{list, size, text};
use crate::model::{Caching, Efforts, Failure, Hosting, ModelError, ModelInfo, OffSwitch, Thinking};
use crate::protocol::ModelChoice;

/// The places where an entry states its window: OpenRouter, vLLM, llama.cpp, Anthropic, Mistral and Groq.
const WINDOW_POINTERS: [&str; 6] =
    ["/context_length", "/max_model_len", "/meta/n_ctx", "/max_input_tokens", "/max_context_length", "/context_window"];
/// The places where an entry states its limit on a reply: OpenRouter, Groq and LiteLLM.
const OUTPUT_POINTERS: [&str; 3] =
    ["/top_provider/max_completion_tokens", "/max_completion_tokens", "/max_output_tokens"];

/// Guesses where a model runs. Services use TLS, and a server without it is the user's own, unless it is a gateway to a
/// service.
fn hosting(http: &Http, name: &str) -> Hosting {
    let host = &http.server.host;
    let is_gateway = matches!(http.server.kind, Kind::OpenRouter | Kind::DeepSeek) || reasons(name);
    if is_gateway || (host.uses_tls() && !host.is_loopback()) { Hosting::Cloud } else { Hosting::Local }
}

/// Fetches JSON, or null if the server does not offer it. A server that says nothing of its models may still run them.
pub async fn optional(http: &Http, url: Url) -> Result<Value, ModelError> {
    match http.look_up("", url, None).await {
        Err(error) if matches!(error.kind, Failure::Final | Failure::NoCredit | Failure::NoSuchModel) => {
            Ok(Value::Null)
        }
        Err(error) if error.kind == Failure::Busy && error.retry_after.is_none() && !http.server.is_official_host() => {
            Ok(Value::Null)
        }
        Err(error) if error.kind == Failure::NoKey && http.server.key.is_some() && error.mentions(&["scope"]) => {
            Ok(Value::Null)
        }
        result => result,
    }
}

fn first_size(model: &Value, pointers: &[&str]) -> Option<u32> {
    pointers.iter().find_map(|pointer| size(model.pointer(pointer)?))
}

pub async fn models(http: &Http) -> Result<Vec<ModelChoice>, ModelError> {
    choices(http, &http.look_up("", http.url("models"), None).await?)
}

pub fn choices(http: &Http, listing: &Value) -> Result<Vec<ModelChoice>, ModelError> {
    let models = listing.get("data").ok_or_else(|| http.context("").unexpected(&"no list of models"))?;
    let choice = |model: &Value| {
        let title = model["name"].as_str().or(model["display_name"].as_str()).map(str::to_owned);
        let window = first_size(model, &WINDOW_POINTERS);
        let info = title.into_iter().chain(window.map(|window| format!("{}k context", window / 1000)));
        let description = info.collect::<Vec<_>>().join(" · ");
        Some(ModelChoice { name: model["id"].as_str()?.to_owned(), description, sees_images: sees_images(model) })
    };
    Ok(list(models).iter().filter_map(choice).collect())
}

/// Returns whether a listed model takes pictures, in the words of OpenRouter, Mistral or Anthropic.
pub fn sees_images(model: &Value) -> Option<bool> {
    let modalities = model["architecture"]["input_modalities"].as_array();
    let by_modalities = modalities.map(|modalities| modalities.iter().any(|modality| modality == "image"));
    let capabilities = &model["capabilities"];
    by_modalities.or(capabilities["vision"].as_bool()).or(capabilities["image_input"]["supported"].as_bool())
}

pub async fn describe(http: &Http, name: &str) -> Result<ModelInfo, ModelError> {
    let listing = optional(http, http.url("models")).await?;
    let model = find(list(&listing["data"]), name, http.server.kind).unwrap_or(&Value::Null);
    let has = |pointer: &str, item: &str| Some(model.pointer(pointer)?.as_array()?.iter().any(|known| known == item));
    let capability = |name: &str| model["capabilities"][name].as_bool();
    let is_claude =
        name.trim_start_matches('~').starts_with("anthropic/") || model["architecture"]["tokenizer"] == "Claude";
    let mut info = ModelInfo {
        is_listed: !model.is_null(),
        calls_tools: has("/supported_parameters", "tools").or(capability("function_calling")).unwrap_or(true),
        sees_images: sees_images(model),
        hosting: hosting(http, name),
        thinking: thinking(model, name, http.server.kind),
        caching: if http.server.kind == Kind::OpenRouter && is_claude { Caching::Marked } else { Caching::Automatic },
        max_window: first_size(model, &WINDOW_POINTERS),
        max_output: first_size(model, &OUTPUT_POINTERS),
        ..ModelInfo::default()
    };
    // These servers say more on routes of their own.
    match text(&model["owned_by"]) {
        "llamacpp" => {
            let mut url = http.url("/props");
            // A router needs the name, and loads the model to answer.
            url.query_pairs_mut().append_pair("model", name);
            let props = optional(http, url).await.unwrap_or_default();
            info.max_window = size(&props["default_generation_settings"]["n_ctx"]).or(info.max_window);
            info.sees_images = props["modalities"]["vision"].as_bool().or(info.sees_images);
            info.slots = size(&props["total_slots"]);
        }
        // vLLM batches whatever comes, and shares one cache among it all.
        "vllm" => info.slots = Some(u32::MAX),
        // This is LM Studio.
        "organization_owner" => {
            let own = optional(http, http.url("/api/v0/models")).await.unwrap_or_default();
            if let Some(model) = list(&own["data"]).iter().find(|model| model["id"] == name) {
                info.max_window = size(&model["loaded_context_length"]);
                info.sees_images = model["type"].as_str().map(|kind| kind == "vlm");
            }
        }
        _ => {}
    }
    Ok(info)
}

fn find<'a>(models: &'a [Value], name: &str, kind: Kind) -> Option<&'a Value> {
    let named = |name: &str| {
        let by_alias = || models.iter().find(|model| list(&model["aliases"]).iter().any(|alias| alias == name));
        models.iter().find(|model| model["id"] == name).or_else(by_alias)
    };
    match (named(name), models) {
        (Some(model), _) => Some(model),
        // A suffix such as `:nitro` only chooses among the model's hosts.
        (None, _) if kind == Kind::OpenRouter => named(name.split_once(':')?.0),
        // With one model, llama.cpp answers to any name.
        (None, [only]) if only["owned_by"] == "llamacpp" => Some(only),
        (None, _) => None,
    }
}

fn thinking(model: &Value, name: &str, kind: Kind) -> Thinking {
    let takes_reasoning =
        model["supported_parameters"].as_array().map(|all| all.iter().any(|name| name == "reasoning"));
    // The first of each pair is OpenRouter's, and the second Mistral's.
    let stated = model["reasoning"]["supported_efforts"].as_array().or(model["reasoning_efforts"].as_array());
    let by_name = reasons(name).then_some(true);
    let does_reason = takes_reasoning.or(model["capabilities"]["reasoning"].as_bool()).or(by_name);
    let is_mandatory = model["reasoning"]["mandatory"].as_bool();
    let efforts = stated.map(|stated| {
        Efforts::matching(|effort| {
            stated.iter().any(|name| name == effort) && (effort != "none" || is_mandatory != Some(true))
        })
    });
    let has_switch = kind == Kind::DeepSeek
        || (kind == Kind::OpenRouter && is_mandatory == Some(false))
        || matches!(text(&model["owned_by"]), "llamacpp" | "vllm");
    match does_reason {
        Some(false) => Thinking::Absent,
        _ if has_switch => Thinking::Present { efforts, off: OffSwitch::Usual },
        Some(true) => Thinking::Present { efforts, off: OffSwitch::Missing },
        None => Thinking::Unknown,
    }
}

/// Returns whether a model reasons, going by OpenAI's names: `o3`, `gpt-5` and later.
pub fn reasons(model: &str) -> bool {
    let model = model.trim_start_matches("openai/");
    let generation =
        |prefix| model.strip_prefix(prefix)?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<u32>().ok();
    model.starts_with("codex")
        || generation("o").is_some()
        || generation("gpt-").is_some_and(|generation| (5..35).contains(&generation))
}
