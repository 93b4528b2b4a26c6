//! Words each failure with its cause and remedy, and says whether to try again.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;

use super::refusals::{Refusal, mentions};
use crate::config::{ApiKeys, Kind, ProviderSettings};

const MAX_QUOTE_CHARS: usize = 1000;

/// A failed request to a model's server. The message names the cause and, where there is one, the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: Failure,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// The start of the server's own error, in lower case. It is read for clues, and never shown.
    server_words: String,
}

impl ModelError {
    pub fn new(kind: Failure, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, server_words: String::new() }
    }

    /// Returns the message, fit to have another sentence after it.
    pub fn sentence(&self) -> String {
        format!("{}.", self.message.trim_end_matches('.'))
    }

    pub(super) fn server_words(&self) -> &str {
        &self.server_words
    }

    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        mentions(&self.server_words, phrases)
    }
}

/// The kind of a failure, which decides whether and how a request is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Unreachable,
    /// The connection broke, or Ollama's queue is full.
    Transport,
    /// An outage that is likely to pass.
    Busy,
    /// A quota, usually by the minute, is used up for now.
    RateLimit,
    /// The request is larger than a whole minute's quota, so that no wait helps.
    OverRateLimit,
    /// The server is still loading its model.
    Loading,
    /// The account has too little money.
    NoCredit,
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

/// The server and the model that a request went to, with which its errors are worded.
#[derive(Clone)]
pub struct ErrorContext {
    pub server: ProviderSettings,
    pub keys: ApiKeys,
    /// The model's name, which is empty when the request concerns no model.
    pub model: String,
    /// The request is a look-up, whose answer does not depend on a model's speed.
    pub is_lookup: bool,
}

impl ErrorContext {
    pub fn is_ollama(&self) -> bool {
        self.server.kind == Kind::Ollama
    }

    /// Returns whether the server is an Ollama that the user runs, and not Ollama's cloud.
    fn is_own_ollama(&self) -> bool {
        self.is_ollama() && !self.server.is_official_host()
    }

    fn who(&self) -> String {
        let ProviderSettings { name, kind, host, .. } = &self.server;
        if self.server.is_official_host() {
            kind.built_in().title.to_owned()
        } else {
            format!("{} at {host}", if self.is_ollama() { "Ollama" } else { name })
        }
    }

    /// Returns a server's words, shortened and with keys masked, as it may well repeat the key that it was sent.
    fn quote(&self, text: &dyn Display) -> String {
        let mut text = text.to_string();
        self.keys.mask(&mut text);
        text.trim().chars().take(MAX_QUOTE_CHARS).collect()
    }

    pub fn transport(&self, error: &reqwest::Error) -> ModelError {
        let chain = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
        let who = self.who();
        let cause = chain.last().map(|cause| self.quote(cause)).unwrap_or_default();
        if error.is_connect() {
            let remedy = if self.is_own_ollama() {
                "Install it or start it (`ollama serve`), or name another server with --host."
            } else if self.server.is_official_host() {
                "Check the network, and HTTPS_PROXY if it needs one."
            } else {
                "Start the server, or name another with --host."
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
        let host = &self.server.host;
        let title = self.server.kind.built_in().title;
        let problem = self.quote(problem);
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

    /// Returns the error for a missing or refused key. `problem` follows the provider's name.
    pub fn no_key(&self, problem: &str) -> ModelError {
        let variable = self.server.key_variables.first().map(|name| format!("Set {name}, also in .env, or"));
        let remedy = variable.unwrap_or("Set".to_owned());
        let name = &self.server.name;
        let message = format!(
            "{} {problem}. {remedy} api_key under [providers.{name}] in config.toml (/key in the window).",
            self.who()
        );
        ModelError::new(Failure::NoKey, message)
    }

    /// Returns the error in a body or an event, if there is one.
    pub fn error_in(&self, value: &Value) -> Option<ModelError> {
        let is_error = value["object"] == "error" || value["type"] == "error" || !value["error"].is_null();
        is_error.then(|| self.reported(None, value))
    }

    /// Returns the error that a server has reported. There is no status in mid-stream, and no JSON from a proxy.
    pub fn reported(&self, status: Option<StatusCode>, body: &Value) -> ModelError {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let words = [error, &error["message"], &error["detail"], &error["detail"][0]["msg"], &error["metadata"]["raw"]]
            .map(Value::as_str);
        let words = words.into_iter().flatten().collect::<Vec<_>>().join(": ");
        let status = status.map(|status| u64::from(status.as_u16())).or(error["code"].as_u64());
        let all = format!("{words} {} {}", error["code"], error["type"]).to_lowercase();
        let concerns_model = !self.model.is_empty();
        let kind = Refusal { status, text: &all, is_from_ollama: self.is_ollama(), concerns_model }.kind();

        let text = self.quote(&words);
        let needs_sign_in = self.is_own_ollama() && (body["signin_url"].is_string() || has_cloud_tag(&self.model));
        let mut failure = match kind {
            Failure::NoKey if needs_sign_in => self.signed_out(body["signin_url"].as_str()),
            Failure::NoKey if self.server.key.is_none() => self.no_key("needs a key"),
            Failure::NoKey => self.no_key(&format!("refused the key ({})", text.trim_end_matches('.'))),
            _ => ModelError::new(kind, self.explanation(kind, status, error, &text)),
        };
        // Some servers name the cause only in a member of their own.
        let whole = if words.is_empty() { error.to_string() } else { format!("{words} {}", error["param"]) };
        failure.server_words = self.quote(&whole).to_lowercase();
        failure
    }

    /// Words a failure for the user. `text` is the server's message in `error`, if it has one.
    fn explanation(&self, kind: Failure, status: Option<u64>, error: &Value, text: &str) -> String {
        let who = self.who();
        let model = &self.model;
        match (kind, status) {
            (Failure::NoSuchModel, _) if self.is_own_ollama() => format!(
                "Model {model} is not installed at {}. Run `ollama pull {model}`, or choose another with --model (Ctrl+O in the window).",
                self.server.host
            ),
            (Failure::NoSuchModel, _) => {
                format!("{who} has no model {model} ({text}). Choose another with --model (Ctrl+O in the window).")
            }
            (Failure::OverRateLimit, _) => format!(
                "This request is larger than your account's rate limit of tokens a minute, so waiting will not help. \
                     Use /compact, lower ZCODER_MAX_OUTPUT_TOKENS, or have the limit raised. {who} reports: {text}"
            ),
            (Failure::Busy | Failure::RateLimit | Failure::Transport | Failure::Overflow, Some(status))
                if text.is_empty() =>
            {
                format!("{who} answers HTTP {status}.")
            }
            (_, Some(status @ 300..400)) => format!(
                "{who} answers with a redirect (HTTP {status}), which is never followed. Give --host the address that it leads to."
            ),
            (_, Some(status)) if (text.is_empty() && !error.is_object()) || status == 404 => {
                self.unexpected(&format!("HTTP {status} {text}")).message
            }
            // The cause comes first, as the line that shows a retry has little room.
            (Failure::RateLimit, _) => format!("Rate limit reached. {who} reports: {text}"),
            _ if text.is_empty() => format!("{who} reports: {}", self.quote(error)),
            _ => format!("{who} reports: {text}"),
        }
    }

    /// Returns the error for a local Ollama that is not signed in. It reaches its cloud with its own key, which no
    /// setting of ours can replace.
    fn signed_out(&self, link: Option<&str>) -> ModelError {
        let link = link.map(|link| format!(", or open {}", self.quote(&link))).unwrap_or_default();
        let message = format!("{} is not signed in to its cloud. Run `ollama signin`{link}", self.who());
        ModelError::new(Failure::Final, message)
    }
}

/// Returns whether a model's name is one under which a local Ollama passes requests on to its cloud.
pub fn has_cloud_tag(model: &str) -> bool {
    model.rsplit_once(':').is_some_and(|(_, tag)| tag == "cloud" || tag.ends_with("-cloud"))
}
