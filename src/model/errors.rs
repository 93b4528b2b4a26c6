//! Words each failure with its cause and remedy, and says whether to try again.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;

use crate::config::{Keys, Kind, ProviderSettings};

const LONGEST_QUOTE: usize = 1000;
const SMALLEST_WINDOW: u32 = 1024;

/// The message names the cause and, where there is one, the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: Failure,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl ModelError {
    pub fn new(kind: Failure, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    /// The size that an overflow names, which some servers say nowhere else.
    pub fn stated_window(&self) -> Option<u32> {
        let phrases = [
            "maximum context length is ",
            "maximum model length of ",
            "context length of only ",
            "context size (",
            "tokens > ",
        ];
        let rest = phrases.iter().find_map(|phrase| self.message.split_once(phrase))?.1;
        let window = rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok();
        window.filter(|window| self.kind == Failure::Overflow && *window >= SMALLEST_WINDOW)
    }

    /// The message, fit to have another sentence after it.
    pub fn sentence(&self) -> String {
        format!("{}.", self.message.trim_end_matches('.'))
    }

    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        mentions(&self.message.to_lowercase(), phrases)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Unreachable,
    /// The connection broke, or Ollama's queue is full.
    Transport,
    /// A rate limit, or an outage that is likely to pass.
    Busy,
    /// The model wrote a call that the server could not parse.
    MalformedCall,
    Overflow,
    NoTools,
    NoSuchModel,
    NoKey,
    /// The provider has stopped the reply for its content.
    Withheld,
    Final,
}

const MALFORMED: &[&str] =
    &["error parsing tool call", "xml syntax error", "failed to parse tool call", "tool_use_failed"];
const OVERFLOW: &[&str] = &[
    "exceeds the context",
    "exceed_context_size",
    "exceeds the available context",
    "context size has been exceeded",
    "context_length_exceeded",
    "maximum context length",
    "maximum model length",
    "context length of only",
    "prompt is too long",
    "exceed context limit",
    "request_too_large",
];
const NO_TOOLS: &[&str] = &[
    "does not support tools",
    "--enable-auto-tool-choice",
    "requires --jinja",
    "support tool use",
    "does not support function calling",
];
const NO_MONEY: &[&str] = &["insufficient_quota", "billing_error"];
const BUSY: &[&str] = &["overloaded", "rate_limit", "server_error", "api_error"];
const NO_MODEL: &[&str] = &["model_not_found", "not a valid model", "model not exist"];

fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// Who was asked about what.
#[derive(Clone)]
pub struct Context {
    pub server: ProviderSettings,
    pub keys: Keys,
    /// Empty when the request concerns no model.
    pub model: String,
    /// Its answer does not depend on a model's speed.
    pub is_lookup: bool,
}

impl Context {
    pub fn is_ollama(&self) -> bool {
        self.server.kind == Kind::Ollama
    }

    fn who(&self) -> String {
        let ProviderSettings { name, kind, host, .. } = &self.server;
        match self.server.is_the_service() {
            true => kind.built_in().title.to_owned(),
            false => format!("{} at {host}", if self.is_ollama() { "Ollama" } else { name }),
        }
    }

    /// A server may well repeat the key that it was sent.
    fn quote(&self, text: &dyn Display) -> String {
        let mut text = text.to_string();
        self.keys.mask(&mut text);
        text.trim().chars().take(LONGEST_QUOTE).collect()
    }

    pub fn transport(&self, error: &reqwest::Error) -> ModelError {
        let chain = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
        let (who, cause) = (self.who(), chain.last().map(|cause| self.quote(cause)).unwrap_or_default());
        if error.is_connect() {
            let remedy = match self.server.is_the_service() {
                _ if self.is_ollama() => "Install it or start it (`ollama serve`), or name another server with --host.",
                true => "Check the network, and HTTPS_PROXY if it needs one.",
                false => "Start the server, or name another with --host.",
            };
            ModelError::new(Failure::Unreachable, format!("Cannot reach {who}: {cause}. {remedy}"))
        } else if error.is_timeout() {
            let remedy = if self.is_lookup {
                "Check that it is the right server, and not stuck."
            } else {
                "If the model is just slow, raise ZCODER_HTTP_READ_TIMEOUT."
            };
            ModelError::new(Failure::Final, format!("{who} timed out. {remedy}"))
        } else if error.is_builder() {
            ModelError::new(Failure::Final, format!("Cannot set up a connection to {who}: {cause}."))
        } else {
            let message = format!("The connection to {who} broke: {cause}. Check that it is still running.");
            ModelError::new(Failure::Transport, message)
        }
    }

    pub fn ended_early(&self) -> ModelError {
        ModelError::new(Failure::Transport, format!("{} ended the reply early. Check its log.", self.who()))
    }

    pub fn unexpected(&self, problem: &dyn Display) -> ModelError {
        let (host, title, problem) = (&self.server.host, self.server.kind.built_in().title, self.quote(problem));
        let message =
            format!("The server at {host} does not answer as {title} does ({problem}). Check --host and --provider.");
        ModelError::new(Failure::Final, message)
    }

    pub fn past_limit(&self, what: &str) -> ModelError {
        ModelError::new(
            Failure::Final,
            format!("{} sent {what}, which is past the limit. Try again, or another model.", self.who()),
        )
    }

    pub fn withheld(&self, reason: &str) -> ModelError {
        let message = format!("{} stopped the reply ({}). Rephrase the request.", self.who(), self.quote(&reason));
        ModelError::new(Failure::Withheld, message)
    }

    /// `problem` follows the provider's name.
    pub fn no_key(&self, problem: &str) -> ModelError {
        let variable = self.server.key_variables.first().map(|name| format!("Set {name}, also in .env, or"));
        let (remedy, name) = (variable.unwrap_or("Set".to_owned()), &self.server.name);
        let message = format!(
            "{} {problem}. {remedy} api_key under [providers.{name}] in config.toml (/key in the window).",
            self.who()
        );
        ModelError::new(Failure::NoKey, message)
    }

    /// The error in a body or an event, if there is one.
    pub fn error_in(&self, value: &Value) -> Option<ModelError> {
        let is_error = value["object"] == "error" || value["type"] == "error" || !value["error"].is_null();
        is_error.then(|| self.reported(None, value))
    }

    /// There is no status in mid-stream, and no JSON from a proxy.
    pub fn reported(&self, status: Option<StatusCode>, body: &Value) -> ModelError {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let words = [error, &error["message"], &error["detail"], &error["detail"][0]["msg"], &error["metadata"]["raw"]]
            .map(Value::as_str);
        let words = words.into_iter().flatten().collect::<Vec<_>>().join(": ");
        let status = status.map(|status| u64::from(status.as_u16())).or(error["code"].as_u64());
        let all = format!("{words} {} {}", error["code"], error["type"]).to_lowercase();
        let kind = self.classify(status, &all);

        let (who, model, text) = (self.who(), &self.model, self.quote(&words));
        let message = match (kind, status) {
            (Failure::NoKey, _) if self.server.key.is_none() => return self.no_key("needs a key"),
            (Failure::NoKey, _) => return self.no_key(&format!("refused the key ({})", text.trim_end_matches('.'))),
            (Failure::NoSuchModel, _) if self.is_ollama() => format!(
                "Model {model} is not installed at {}. Run `ollama pull {model}`, or choose another with --model (Ctrl+O in the window).",
                self.server.host
            ),
            (Failure::NoSuchModel, _) => {
                format!("{who} has no model {model} ({text}). Choose another with --model (Ctrl+O in the window).")
            }
            (Failure::Busy | Failure::Transport | Failure::Overflow, Some(status)) if text.is_empty() => {
                format!("{who} answers HTTP {status}.")
            }
            (_, Some(status)) if text.is_empty() || status == 404 => {
                self.unexpected(&format!("HTTP {status} {text}")).message
            }
            _ if text.is_empty() => format!("{who} reports: {}", self.quote(error)),
            _ => format!("{who} reports: {text}"),
        };
        ModelError::new(kind, message)
    }

    fn classify(&self, status: Option<u64>, text: &str) -> Failure {
        match status {
            Some(401) => Failure::NoKey,
            Some(413) => Failure::Overflow,
            _ if mentions(text, MALFORMED) => Failure::MalformedCall,
            _ if mentions(text, OVERFLOW) => Failure::Overflow,
            _ if mentions(text, NO_TOOLS) => Failure::NoTools,
            _ if mentions(text, NO_MONEY) => Failure::Final,
            _ if mentions(text, NO_MODEL) => Failure::NoSuchModel,
            Some(404) if !self.model.is_empty() && text.contains("model") => Failure::NoSuchModel,
            // From Ollama, 500 is a model that cannot be loaded.
            Some(429 | 502..=504) if self.is_ollama() => Failure::Transport,
            _ if self.is_ollama() => Failure::Final,
            Some(408 | 429 | 500 | 502..=599) => Failure::Busy,
            None if mentions(text, BUSY) => Failure::Busy,
            _ => Failure::Final,
        }
    }
}
