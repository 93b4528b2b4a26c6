//! One step, from its start to its end.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Kind, Step, TRACED_SESSION, Tracer, now};
use crate::agent::turn::response_stream::ModelResponse;
use crate::model::{ChatRequest, ModelError};
use crate::protocol::{Message, Outcome, ToolCall, ToolCard};
use crate::tools::ToolOutput;
use crate::workspace::process::output::abridge_characters;

const MAX_TITLE_CHARS: usize = 160;

/// A step in progress. It is recorded when it is dropped, and as stopped unless it has been told its end.
pub struct Span(Option<(Arc<Tracer>, Instant, Step)>);

impl Tracer {
    fn begin(self: &Arc<Self>, kind: Kind, agent: &str, title: &str) -> Span {
        let sinks = self.sinks.lock();
        Span((sinks.recording.is_some() || sinks.log.is_some()).then(|| {
            let step = Step {
                kind,
                session: TRACED_SESSION.try_with(|session| session.0.clone()).unwrap_or(sinks.session.0.clone()),
                agent: self.line(agent),
                title: self.line(title),
                started_at: now(),
                outcome: "stopped".into(),
                ..Step::default()
            };
            (self.clone(), Instant::now(), step)
        }))
    }

    /// Returns the text with API keys masked. This comes before any cutting, or a part of a key could stay.
    fn masked(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.settings.keys.mask(&mut text);
        text
    }

    fn line(&self, text: &str) -> String {
        self.masked(text).trim().lines().next().unwrap_or_default().chars().take(MAX_TITLE_CHARS).collect()
    }

    pub fn turn(self: &Arc<Self>, subject: &str) -> Span {
        self.begin(Kind::Turn, "agent", subject)
    }

    pub fn call(self: &Arc<Self>, agent: &str, card: &ToolCard, arguments: &Value) -> Span {
        let mut span = self.begin(Kind::Call, agent, &format!("{} {}", card.name, card.subject));
        span.add("Arguments", || format!("{arguments:#}"));
        span
    }

    /// Begins the span of a request. Only what no earlier request has started with is kept, or a trace would grow with
    /// the square of the steps.
    pub fn request(self: &Arc<Self>, agent: &str, purpose: &str, request: &ChatRequest) -> Span {
        let mut span = self.begin(Kind::Request, agent, &format!("{purpose} · {}", request.model));
        if span.0.is_none() {
            return span;
        }
        let tools = request.tools.iter().map(|tool| format!("{}\n", json!(tool))).collect();
        let start = [("System prompt".to_owned(), request.system.clone()), ("Tools".to_owned(), tools)];
        let mut hasher = DefaultHasher::new();
        let mut repeated = 0;
        let mut parts: Vec<_> =
            start.into_iter().chain(request.messages.iter().map(|message| named(message))).collect();
        parts.retain(|part| {
            part.hash(&mut hasher);
            let is_new = self.sinks.lock().seen.insert(hasher.finish());
            repeated += usize::from(!is_new);
            is_new
        });
        span.add("Request", || {
            let window = request.window.map(|tokens| format!(", in a window of {tokens}")).unwrap_or_default();
            let known = if repeated > 0 {
                format!(" Its first {repeated} parts were in an earlier request.")
            } else {
                String::new()
            };
            format!(
                "{} messages and {} tools, for at most {} tokens{window}.{known}",
                request.messages.len(),
                request.tools.len(),
                request.max_output_tokens
            )
        });
        for (name, text) in parts {
            span.add(&name, || text);
        }
        span
    }
}

fn named(message: &Message) -> (String, String) {
    let (name, mut text) = match message {
        Message::User(content) => ("User".to_owned(), content.to_text()),
        Message::Note(note) => ("Note".to_owned(), note.text.clone()),
        Message::Assistant { text, calls, .. } => ("Assistant".to_owned(), with_calls(text, calls)),
        Message::ToolResult { name, content, .. } => (format!("Result of {name}"), content.clone()),
    };
    let pictures = message.attachments().filter(|attachment| attachment.is_picture());
    text.extend(pictures.map(|picture| format!("\n[Picture: {}]", picture.caption())));
    (name, text)
}

fn with_calls(text: &str, calls: &[ToolCall]) -> String {
    calls
        .iter()
        .fold(text.to_owned(), |text, call| format!("{text}\n{} {}", call.name, call.arguments))
        .trim()
        .to_owned()
}

impl Span {
    fn add(&mut self, name: &str, text: impl FnOnce() -> String) {
        if let Some((tracer, _, step)) = &mut self.0 {
            let text = abridge_characters(&tracer.masked(&text()), tracer.settings.trace.max_characters);
            step.texts.extend((!text.is_empty()).then(|| (tracer.line(name), text)));
        }
    }

    fn end(mut self, ok: bool, outcome: &str) {
        if let Some((tracer, _, step)) = &mut self.0 {
            step.ok = ok;
            step.outcome = tracer.line(outcome);
        }
    }

    pub fn replied(mut self, result: &Result<ModelResponse, ModelError>) {
        let ModelResponse { text, reasoning, calls, usage, cut_off, delay, .. } = match result {
            Ok(reply) => reply,
            Err(error) => {
                self.add("Error", || error.message.clone());
                return self.end(false, &error.message);
            }
        };
        self.add("Reasoning", || reasoning.clone());
        self.add("Reply", || with_calls(text, calls));
        if let Some((.., step)) = &mut self.0 {
            step.usage = Some(*usage);
            step.first_token_seconds = delay.map(|delay| delay.as_secs_f64());
        }
        self.end(!cut_off, if *cut_off { "cut off" } else { "replied" });
    }

    pub fn reported(mut self, report: &ToolOutput) {
        self.add("Result", || report.text.clone());
        self.end(report.succeeded, &report.outcome);
    }

    pub fn concluded(self, outcome: Outcome) {
        self.end(outcome == Outcome::Complete, json!(outcome).as_str().unwrap_or_default());
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some((tracer, began, step)) = self.0.take() {
            tracer.keep(Step { seconds: began.elapsed().as_secs_f64(), ..step });
        }
    }
}
