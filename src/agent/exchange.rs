//! One request to the model, with its reply streamed into the journal.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use crate::model::{ChatRequest, ModelError, Piece, Provider};
use crate::protocol::{Channel, ToolCall, Usage};

/// How far the stored copy of a reply may be behind.
const SAVE_EVERY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Received {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
    pub cut_off: bool,
}

/// `None` if cancelled. The journal's reply is left open, for the caller to label.
pub async fn exchange(
    provider: &dyn Provider,
    request: &ChatRequest<'_>,
    journal: &Journal,
    cancel: &CancellationToken,
) -> Option<Result<Received, ModelError>> {
    let mut thinking_since = None;
    let result = cancel.run_until_cancelled(receive(provider, request, journal, &mut thinking_since)).await;
    end_thought(journal, &mut thinking_since);
    result
}

async fn receive(
    provider: &dyn Provider,
    request: &ChatRequest<'_>,
    journal: &Journal,
    thinking_since: &mut Option<Instant>,
) -> Result<Received, ModelError> {
    let mut stream = provider.chat(request).await?;
    let mut received = Received::default();
    let (mut text_shown, mut save_at) = (0, None);
    loop {
        journal.room().await;
        let mut next = stream.next();
        let piece = match save_at {
            Some(time) => tokio::select! {
                biased;
                () = tokio::time::sleep_until(time) => {
                    journal.lock().save_reply();
                    save_at = None;
                    next.await
                }
                piece = &mut next => piece,
            },
            None => next.await,
        };
        // Each save writes the whole reply, so a huge one is saved less often.
        let pause = SAVE_EVERY * (1 + ((received.text.len() + received.reasoning.len()) >> 16) as u32);
        save_at.get_or_insert_with(|| tokio::time::Instant::now() + pause);
        match piece? {
            Piece::Delta(Channel::Reasoning, text) => {
                thinking_since.get_or_insert_with(Instant::now);
                received.reasoning.push_str(&text);
                journal.lock().extend_reply(Channel::Reasoning, text);
            }
            Piece::Delta(Channel::Text, text) => {
                received.text.push_str(&text);
                // Models send bare newlines before a call, which deserve no entry.
                if text_shown > 0 || !text.trim().is_empty() {
                    end_thought(journal, thinking_since);
                    journal.lock().extend_reply(Channel::Text, received.text[text_shown..].to_owned());
                    text_shown = received.text.len();
                }
            }
            Piece::Call(call) => received.calls.push(call),
            Piece::End { usage, cut_off } => return Ok(Received { usage, cut_off, ..received }),
        }
    }
}

fn end_thought(journal: &Journal, thinking_since: &mut Option<Instant>) {
    if let Some(since) = thinking_since.take() {
        journal.lock().update_reply(|reply| *reply.thought_for.get_or_insert_default() += since.elapsed());
    }
}
