//! Words each failure with its cause and remedy, and says whether to try again.

use std::error::Error;
use std::fmt::Display;

use reqwest::StatusCode;

use crate::config::Host;
use crate::model::{Failure, ModelError};

/// Who was asked about what.
#[derive(Clone)]
pub struct Context {
    pub host: Host,
    /// Empty when the request concerns no model.
    pub model: String,
}

impl Context {
    pub fn transport(&self, error: &reqwest::Error) -> ModelError {
        let host = &self.host;
        let chain = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
        let cause = chain.last().map(ToString::to_string).unwrap_or_default();
        let (kind, message) = if error.is_connect() {
            let remedy = "Start it with `ollama serve`, or name another server with --host.";
            (Failure::Transport, format!("Cannot reach Ollama at {host}: {cause}. {remedy}"))
        } else if error.is_timeout() {
            let remedy = "If the model is just slow, raise ZCODER_HTTP_READ_TIMEOUT.";
            (Failure::Final, format!("Ollama at {host} timed out. {remedy}"))
        } else if error.is_builder() {
            (Failure::Final, format!("Cannot set up a connection to {host}: {cause}."))
        } else {
            (
                Failure::Transport,
                format!("The connection to Ollama at {host} broke: {cause}. Check that it is still running."),
            )
        };
        ModelError { kind, message }
    }

    pub fn ended_early(&self) -> ModelError {
        let message = format!("Ollama at {} ended the reply early. Check its log.", self.host);
        ModelError { kind: Failure::Transport, message }
    }

    pub fn not_ollama(&self, problem: &dyn Display) -> ModelError {
        let message = format!("The server at {} does not answer as Ollama does ({problem}). Check --host.", self.host);
        ModelError { kind: Failure::Final, message }
    }

    /// A failing status without Ollama's error body, as a proxy sends.
    pub fn status(&self, status: StatusCode) -> ModelError {
        let kind = if is_busy(status) { Failure::Transport } else { Failure::Final };
        ModelError { kind, ..self.not_ollama(&format!("HTTP {status}")) }
    }

    /// An error in Ollama's own words. It has no status when it comes in mid-stream.
    pub fn reported(&self, status: Option<StatusCode>, text: &str) -> ModelError {
        let Self { host, model } = self;
        if status == Some(StatusCode::NOT_FOUND) && !model.is_empty() {
            let message = format!(
                "Model {model} is not installed at {host}. Run `ollama pull {model}`, or choose another with --model (Ctrl+O in the window)."
            );
            return ModelError { kind: Failure::Final, message };
        }
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let kind = if mentions(&["error parsing tool call", "XML syntax error"]) {
            Failure::MalformedCall
        } else if mentions(&["exceeds the context length", "exceed_context_size", "exceeds the available context"]) {
            Failure::Overflow
        } else if status.is_some_and(is_busy) {
            Failure::Transport
        } else {
            Failure::Final
        };
        let text: String = text.chars().take(1000).collect();
        ModelError { kind, message: format!("Ollama at {host} reports: {text}") }
    }
}

fn is_busy(status: StatusCode) -> bool {
    matches!(status.as_u16(), 429 | 502..=504)
}
