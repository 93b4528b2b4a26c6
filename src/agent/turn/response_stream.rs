//! One request to the model, with its reply streamed into the journal.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::agent::models::active_model::ActiveModel;
use crate::agent::models::costs::{priced, unfinished};
use crate::agent::models::scheduler::wait_for_slot;
use crate::agent::repair::runaway::RepetitionWatch;
use crate::agent::repair::{Habits, ReplySplitter, SplitText, normalise};
use crate::agent::session::journal::Journal;
use crate::config::Reasoning;
use crate::model::{ChatRequest, Hosting, ModelError, StreamEvent};
use crate::protocol::{Activity, Channel, EventKind, Replay, ToolCall, Usage};
use crate::tools::FINISH;

/// How far the stored copy of a reply may be behind.
const SAVE_EVERY: Duration = Duration::from_millis(250);

/// A rough figure, since a server counts tokens only when a reply has ended.
const BYTES_PER_TOKEN: usize = 4;

/// Why we have hung up on a reply.
#[derive(Clone, Copy, PartialEq)]
pub enum Runaway {
    Repetition,
    Reasoning,
}

/// All that a model has sent in reply to one request.
#[derive(Default)]
pub struct ModelResponse {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub replay: Option<Replay>,
    pub usage: Usage,
    pub cut_off: bool,
    pub runaway: Option<Runaway>,
    /// The time from the request to the first piece of the reply.
    pub delay: Option<Duration>,
}

/// Sends a request and streams its reply into the journal, where it is left open for the caller to label. Returns
/// `None` if cancelled. With `hides_answer`, the text is shown only if it turns out to go with further work.
pub async fn stream_response(
    model: &ActiveModel,
    request: &ChatRequest<'_>,
    journal: &Journal,
    hides_answer: bool,
    cancel: &CancellationToken,
) -> Option<Result<ModelResponse, ModelError>> {
    let mut reader = ResponseReader { journal: Some(journal), hides_answer, ..ResponseReader::default() };
    let result = cancel.run_until_cancelled(reader.scheduled(model, "step", request, journal)).await;
    reader.end_thought();
    if let Some(counted) = reader.counted.filter(|_| !matches!(result, Some(Ok(_)))) {
        let mut journal = journal.lock();
        let prices = model.settings.models.get(request.model).prices;
        let usage = unfinished(counted, prices, journal.header().accounting.total);
        if usage != Usage::default() {
            journal.spend(usage);
        }
    }
    result
}

/// Sends a request and returns its whole reply, of which nothing is shown. `purpose` names it in a trace.
pub async fn complete(
    model: &ActiveModel,
    purpose: &str,
    request: &ChatRequest<'_>,
    journal: &Journal,
) -> Result<ModelResponse, ModelError> {
    ResponseReader::default().scheduled(model, purpose, request, journal).await
}

/// Sends a request that is no part of any session's work, and so waits for no slot.
pub async fn send_warm_up(model: &ActiveModel, request: &ChatRequest<'_>) -> Result<ModelResponse, ModelError> {
    ResponseReader::default().traced(model, "warm-up", request).await
}

#[derive(Default)]
struct ResponseReader<'a> {
    journal: Option<&'a Journal>,
    received: ModelResponse,
    /// What the server has counted so far, or `None` until the reply begins.
    counted: Option<Usage>,
    thinking_since: Option<Instant>,
    /// Some text waits for the end, because it may turn out to be a call or reasoning.
    is_withholding: bool,
    hides_answer: bool,
    text_watch: RepetitionWatch,
    reasoning_watch: RepetitionWatch,
}

impl ResponseReader<'_> {
    /// Sends the request when it is the turn of the journal's session.
    async fn scheduled(
        &mut self,
        model: &ActiveModel,
        purpose: &str,
        request: &ChatRequest<'_>,
        journal: &Journal,
    ) -> Result<ModelResponse, ModelError> {
        let permit = wait_for_slot(model, journal).await;
        let reply = self.traced(model, purpose, request).await?;
        permit.note_reading(reply.delay.unwrap_or_default());
        Ok(reply)
    }

    async fn traced(
        &mut self,
        model: &ActiveModel,
        purpose: &str,
        request: &ChatRequest<'_>,
    ) -> Result<ModelResponse, ModelError> {
        let span = model.tracer.request(model.role.name(), purpose, request);
        let result = self.receive(model, request).await;
        match &result {
            Ok(reply) => tracing::debug!(model = request.model, purpose, usage = ?reply.usage, "the model has replied"),
            Err(error) => tracing::warn!(model = request.model, purpose, kind = ?error.kind, "{}", error.message),
        }
        span.replied(&result);
        result
    }

    async fn receive(&mut self, model: &ActiveModel, request: &ChatRequest<'_>) -> Result<ModelResponse, ModelError> {
        let began = Instant::now();
        let mut stream = model.provider.chat(request).await?;
        let mut splitter = ReplySplitter::default();
        let mut save_at = None;
        let is_buffered = self.hides_answer || Habits::of(request.model).writes_calls_as_text;
        loop {
            let mut next = std::pin::pin!(stream.next());
            if let Some(journal) = self.journal {
                journal.wait_for_capacity().await;
            }
            let piece = match save_at.zip(self.journal) {
                Some((time, journal)) => tokio::select! {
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
            let pause = SAVE_EVERY * (1 + ((self.received.text.len() + self.received.reasoning.len()) >> 16) as u32);
            save_at.get_or_insert_with(|| tokio::time::Instant::now() + pause);
            self.received.delay.get_or_insert_with(|| began.elapsed());
            let piece = piece?;
            self.counted.get_or_insert_default();
            match piece {
                StreamEvent::Counted(usage) => self.counted = Some(usage),
                StreamEvent::Delta(Channel::Reasoning, reasoning) => {
                    self.add(SplitText { reasoning, text: String::new() }, false)
                }
                StreamEvent::Delta(Channel::Text, text) => {
                    self.add(splitter.push(&text), is_buffered || splitter.withholds())
                }
                StreamEvent::Calling(name) => self.announce(name),
                StreamEvent::Call(call) => self.received.calls.push(call),
                StreamEvent::Replay(replay) => self.received.replay = Some(replay),
                StreamEvent::End { usage, cut_off } => {
                    self.add(splitter.finish(), true);
                    let usage = priced(usage, model.settings.models.get(request.model).prices);
                    let mut reply = ModelResponse { usage, cut_off, ..std::mem::take(&mut self.received) };
                    let setup = model.known_setup().filter(|_| !request.tools.is_empty());
                    normalise(&mut reply, setup.as_ref().map(|setup| &setup.tool_registry), request.model);
                    let is_answer = reply.calls.is_empty() || reply.calls.iter().any(|call| call.name == FINISH);
                    let shown = if self.hides_answer && is_answer { "" } else { &reply.text };
                    if let Some(journal) = &self.journal {
                        journal.lock().settle_reply(&reply.reasoning, shown);
                    }
                    return Ok(reply);
                }
            }
            if let Some(runaway) = self.runaway(model, request) {
                let reply = std::mem::take(&mut self.received);
                let output_tokens = ((reply.text.len() + reply.reasoning.len()) / BYTES_PER_TOKEN) as u64;
                return Ok(ModelResponse {
                    runaway: Some(runaway),
                    usage: Usage { output_tokens, ..self.counted.unwrap_or_default() },
                    ..reply
                });
            }
        }
    }

    /// Returns why the reply should be cut off, if it should. Only the steps of a turn are watched, as other requests
    /// have short limits of their own.
    fn runaway(&mut self, model: &ActiveModel, request: &ChatRequest) -> Option<Runaway> {
        self.journal?;
        // An effort is the user's own budget, and hosted models keep to theirs.
        let is_limited = request.reasoning == Reasoning::Auto && request.info.hosting != Hosting::Cloud;
        let limit = model.settings.max_reasoning_tokens.filter(|_| is_limited && self.received.text.is_empty());
        let is_too_long = limit.is_some_and(|tokens| self.received.reasoning.len() > tokens * BYTES_PER_TOKEN);
        if is_too_long || self.reasoning_watch.is_looping(&self.received.reasoning) {
            return Some(Runaway::Reasoning);
        }
        self.text_watch.is_looping(&self.received.text).then_some(Runaway::Repetition)
    }

    fn add(&mut self, SplitText { reasoning, text }: SplitText, withhold: bool) {
        self.received.reasoning += &reasoning;
        self.received.text += &text;
        let Some(journal) = self.journal else { return };
        if !reasoning.is_empty() {
            self.thinking_since.get_or_insert_with(Instant::now);
            journal.lock().extend_reply(Channel::Reasoning, reasoning);
        }
        if !text.is_empty() && !withhold {
            self.end_thought();
            journal.lock().extend_reply(Channel::Text, text);
        } else if !text.trim().is_empty() && !std::mem::replace(&mut self.is_withholding, true) {
            self.announce(String::new());
        }
    }

    fn announce(&mut self, tool: String) {
        self.end_thought();
        if let Some(journal) = &self.journal {
            journal.lock().emit(EventKind::Activity(Activity::Writing(tool)));
        }
    }

    fn end_thought(&mut self) {
        if let Some((since, journal)) = self.thinking_since.take().zip(self.journal) {
            journal.lock().update_reply(|reply| *reply.thought_for.get_or_insert_default() += since.elapsed());
        }
    }
}
