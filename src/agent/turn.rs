//! The turn loop: ask the model, run its calls, and go round until it has answered.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::batch::Batch;
use super::exchange::{Received, exchange};
use super::guards::{LoopGuard, has_leaked_call};
use super::profile::{Model, Profile};
use super::{Environment, prompt};
use crate::model::{Failure, ModelError};
use crate::protocol::*;
use crate::tools::{Context, Ledger};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub enum End {
    Answered(Outcome, String),
    Stopped,
    Failed(String),
}

pub struct Turn {
    environment: Arc<Environment>,
    model: Arc<Model>,
    ledger: Arc<Ledger>,
    cancel: CancellationToken,
    history: Vec<Message>,
    /// The request, until the model has taken it. If it never does, the history stays as it was.
    untaken: Option<Message>,
    loops: LoopGuard,
    nudges: u32,
    transport_failures: u32,
    usage: Usage,
}

impl Turn {
    pub fn new(
        environment: Arc<Environment>,
        model: Arc<Model>,
        ledger: Arc<Ledger>,
        history: Vec<Message>,
        cancel: CancellationToken,
    ) -> Self {
        let loops = LoopGuard::new(environment.settings.guards);
        Self {
            environment,
            model,
            ledger,
            cancel,
            history,
            untaken: None,
            loops,
            nudges: 0,
            transport_failures: 0,
            usage: Usage::default(),
        }
    }

    pub async fn run(mut self, request: String, documents: Vec<String>) -> (End, Usage) {
        self.untaken = Some(Message::User(prompt::request(&request, &documents)));
        let end = self.steps().await;
        match (&end, self.untaken.take()) {
            (End::Failed(_), Some(_)) => self.environment.journal.lock().emit(EventKind::Returned(request)),
            (_, Some(request)) => self.append(request),
            (_, None) => {}
        }
        (end, self.usage)
    }

    async fn steps(&mut self) -> End {
        let most = self.environment.settings.guards.max_steps;
        for _ in 0..most {
            if let Break(end) = self.step().await {
                return end;
            }
        }
        End::Failed(format!("Stopped after {most} model requests. Send a message to go on, or raise ZCODER_MAX_STEPS."))
    }

    async fn step(&mut self) -> ControlFlow<End> {
        let (environment, model) = (self.environment.clone(), self.model.clone());
        let journal = &environment.journal;
        if self.transport_failures == 0 {
            journal.lock().emit(EventKind::Activity(Activity::Model));
        }
        let profile = match self.cancel.run_until_cancelled(model.profile()).await {
            Some(Ok(profile)) => profile,
            Some(Err(error)) => return self.recover(error, None).await,
            None => return Break(End::Stopped),
        };
        journal.lock().update_status(|status| status.context_window = Some(profile.window));

        let request = model.request(profile, self.history.iter().chain(&self.untaken).collect());
        match exchange(&*model.provider, &request, journal, &self.cancel).await {
            Some(Ok(reply)) => {
                journal.lock().update_status(|status| status.readiness = Readiness::Ready);
                self.transport_failures = 0;
                self.usage += reply.usage;
                self.follow(reply, profile).await
            }
            Some(Err(error)) => {
                journal.lock().end_reply(ReplyState::Broken);
                self.recover(error, Some(profile.window)).await
            }
            None => {
                journal.lock().end_reply(ReplyState::Stopped);
                Break(End::Stopped)
            }
        }
    }

    async fn follow(&mut self, reply: Received, profile: &Profile) -> ControlFlow<End> {
        let Received { text, reasoning, mut calls, cut_off, usage } = reply;
        let has_tools = profile.facts.calls_tools;
        let unusable = match (calls.is_empty(), text.trim().is_empty()) {
            (true, true) if cut_off => {
                Some((prompt::CUT_OFF_CALL, "The reply hit the length limit before it said anything."))
            }
            (true, true) => Some((prompt::EMPTY_REPLY, "The model's reply was empty.")),
            (true, false) if has_tools && has_leaked_call(&text) => {
                Some((prompt::MALFORMED_CALL, "The model wrote a tool call as text."))
            }
            _ => None,
        };
        let state = match (unusable, cut_off) {
            (Some(_), _) => ReplyState::Broken,
            (None, true) => ReplyState::CutOff,
            (None, false) => ReplyState::Complete,
        };
        self.environment.journal.lock().end_reply(state);
        let window_is_full = cut_off && usage.output_tokens < u64::from(self.environment.settings.max_output_tokens);
        match unusable {
            Some(_) if window_is_full => return Break(End::Failed(overflow(Some(profile.window)))),
            Some((nudge, problem)) => return self.nudge(nudge, problem),
            None => {}
        }

        for (index, call) in calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
            call.id = format!("call_{}_{index}", self.history.len());
        }
        self.append(Message::Assistant { text: text.clone(), reasoning, calls: calls.clone() });
        if !calls.is_empty() {
            self.nudges = 0;
            self.run_calls(&calls, profile).await
        } else if window_is_full {
            Break(End::Failed(overflow(Some(profile.window))))
        } else if cut_off {
            Break(End::Failed(
                "The reply was cut off at the output limit. Ask the model to go on, or raise ZCODER_MAX_OUTPUT_TOKENS."
                    .into(),
            ))
        } else if has_tools && self.environment.settings.guards.require_finish {
            self.nudge(prompt::FINISH_REQUIRED, "The model did not call finish.")
        } else {
            Break(End::Answered(Outcome::Complete, text))
        }
    }

    async fn run_calls(&mut self, calls: &[ToolCall], profile: &Profile) -> ControlFlow<End> {
        let environment = self.environment.clone();
        // At some three bytes a token, no result takes much over a third of the window.
        let output_limit = environment.settings.max_tool_output.min(profile.window as usize);
        let context = Context {
            workspace: environment.workspace.clone(),
            ledger: self.ledger.clone(),
            output_limit,
            cancel: self.cancel.clone(),
        };
        let batch =
            Batch { journal: &environment.journal, toolbox: &profile.toolbox, context, attended: environment.attended };
        let looping = self.loops.forbids(calls);
        let reports =
            if looping { batch.decline(calls, "not run, because it repeats a loop.") } else { batch.run(calls).await };

        let (mut results, mut conclusion) = (Vec::new(), None);
        for (call, report) in calls.iter().zip(reports) {
            self.append(Message::ToolResult {
                call_id: call.id.clone(),
                name: call.name.clone(),
                content: report.text.clone(),
            });
            results.push(report.text);
            conclusion = report.conclusion;
        }
        if let Some(conclusion) = conclusion {
            let reply = Reply { text: conclusion.response.clone(), state: ReplyState::Complete, ..Reply::default() };
            environment.journal.lock().add(Body::Reply(reply));
            return Break(End::Answered(conclusion.outcome, conclusion.response));
        } else if self.cancel.is_cancelled() {
            return Break(End::Stopped);
        } else if looping {
            return Break(End::Failed(
                "Stopped: the model kept repeating the same calls. Rephrase the request, or try another model.".into(),
            ));
        } else if self.loops.record(calls, &results) {
            self.warn("The model is repeating its calls and has been told to stop.");
            self.append(Message::User(prompt::LOOP_WARNING.into()));
        }
        Continue(())
    }

    async fn recover(&mut self, error: ModelError, window: Option<u32>) -> ControlFlow<End> {
        let journal = self.environment.journal.clone();
        match error.kind {
            Failure::MalformedCall => {
                self.nudge(prompt::MALFORMED_CALL, "The model wrote a tool call that could not be parsed.")
            }
            Failure::Overflow => Break(End::Failed(overflow(window))),
            Failure::Transport if self.transport_failures < self.environment.settings.guards.transport_retries => {
                self.transport_failures += 1;
                journal.lock().emit(EventKind::Activity(Activity::Retrying(error.message)));
                self.cancel
                    .run_until_cancelled(tokio::time::sleep(RETRY_PAUSE))
                    .await
                    .map_or(Break(End::Stopped), Continue)
            }
            Failure::Transport | Failure::Final => {
                journal.lock().update_status(|status| status.readiness = Readiness::Unavailable(error.message.clone()));
                Break(End::Failed(error.message))
            }
        }
    }

    fn nudge(&mut self, nudge: &str, problem: &str) -> ControlFlow<End> {
        let limit = self.environment.settings.guards.incomplete_retries;
        if self.nudges == limit {
            return Break(End::Failed(format!(
                "{problem} No retries are left. Rephrase the request, or try another model."
            )));
        }
        self.nudges += 1;
        self.warn(&format!("{problem} Asking again ({} of {limit}).", self.nudges));
        self.append(Message::User(nudge.into()));
        Continue(())
    }

    fn warn(&self, text: &str) {
        self.environment.journal.lock().add(Body::Notice(Notice::warning(text)));
    }

    fn append(&mut self, message: Message) {
        for message in self.untaken.take().into_iter().chain([message]) {
            self.environment.journal.lock().append(&message);
            self.history.push(message);
        }
    }
}

fn overflow(window: Option<u32>) -> String {
    let size = window.map(|tokens| format!(" of {tokens} tokens")).unwrap_or_default();
    format!(
        "The conversation does not fit the context window{size}. Start a new session (Ctrl+N), shorten the request, or raise --context-window."
    )
}
