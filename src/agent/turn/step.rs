//! One request of a turn: getting ready for it, sending it, and what to do if it fails.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use super::editing::record_edit_trouble;
use super::response_stream::{ModelResponse, complete, stream_response};
use super::retries::Retries;
use super::routing::{self, Route};
use super::user_request::UserRequest;
use super::{Turn, WorkResult, admission, web_offer};
use crate::agent::context::prompts;
use crate::agent::models::active_model::{ModelSetup, Role};
use crate::agent::models::onboarding;
use crate::agent::models::provider_registry::Proof;
use crate::agent::session::SessionHandle;
use crate::agent::user_hooks;
use crate::config::Reasoning;
use crate::model::{ChatRequest, Failure, Hosting, ModelError, corrected_info, stated_input};
use crate::protocol::*;
use crate::util::first_few;

const LISTING_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_NAMED_MODELS: usize = 3;

impl Turn {
    /// Makes one pass of the turn's loop, which as a rule is one request and its calls. A pass that only compacts,
    /// routes or waits to retry uses up a step too.
    pub(super) async fn step(&mut self) -> ControlFlow<WorkResult> {
        let model = self.cx.model.clone();
        let cancel = self.cx.tool_context.cancel.clone();
        if model.known_setup().is_none() {
            self.wait_for(format!("connecting to {}", model.server.host));
        }
        let setup = match cancel.run_until_cancelled(model.setup()).await {
            Some(Ok(setup)) => setup,
            Some(Err(error)) => return self.recover(error).await,
            None => return Break(WorkResult::Stopped),
        };
        if setup.info.calls_tools && !model.project_context.start_mcp_servers_for(self.cx.journal(), &cancel).await {
            return Break(WorkResult::Stopped);
        }
        let setup = &model.known_setup().unwrap_or(setup);
        self.restart_if_switched_to_text();
        self.warn_of_context(setup);
        self.take_steering().await;
        self.cx.session.hooks.deliver_news(self.cx.journal());
        web_offer::offer_if_named(&self.cx);
        if !std::mem::replace(&mut self.has_read_request, true) {
            self.request = self.read_request(setup).await;
        }
        if let Some(project_context) = &self.cx.tool_context.project_context {
            project_context.tell_instructions();
        }
        cancel.run_until_cancelled(self.warn_of_unseen_pictures(setup)).await;
        match cancel.run_until_cancelled(self.make_room(setup)).await {
            Some(Ok(room)) => room?,
            Some(Err(error)) => return self.recover(error).await,
            None => return Break(WorkResult::Stopped),
        }
        if model.known_setup().is_some_and(|newer| !Arc::ptr_eq(&newer, setup)) {
            // A compaction has had the project's context read again.
            return Continue(());
        }
        // A compaction starts the session anew for the user's hooks.
        user_hooks::start_session(&self.cx).await;
        self.cx.session.hooks.deliver_news(self.cx.journal());
        self.ask(setup).await
    }

    /// Warns of problems with the project's context and the model.
    fn warn_of_context(&self, setup: &ModelSetup) {
        let model = &self.cx.model;
        let journal = &mut *self.cx.journal().lock();
        for all in [&setup.sections.problems, &setup.sections.crowding] {
            model.project_context.warn_of(all, journal);
        }
        if let Some(caveat) = setup.info.thinking.caveat(model.settings.reasoning, &model.name)
            && model.role == Role::Main
            && !journal.status().cautions.contains(&caveat)
        {
            journal.update_status(|status| status.cautions.push(caveat.clone()));
            journal.warn(caveat);
        }
    }

    /// Adds the user's steering messages to the history.
    async fn take_steering(&mut self) {
        if admission::admit_steering(&self.cx).await {
            self.postponed = None;
            self.stays_in_workspace = false;
            self.has_read_request = false;
            self.cx.journal().lock().update_log(|log| log.was_refused = false);
        }
    }

    /// Tells the user if the model is about to get a note in the place of a new picture, and names models that see.
    async fn warn_of_unseen_pictures(&self, setup: &ModelSetup) {
        let history = self.cx.journal().lock().history();
        let mut unanswered =
            history.messages.iter().rev().take_while(|message| !matches!(message, Message::Assistant { .. }));
        if !setup.info.lacks_vision() || !unanswered.any(|message| message.attachments().any(Attachment::is_picture)) {
            return;
        }
        let listed = tokio::time::timeout(LISTING_TIMEOUT, self.cx.model.provider.models_that_see()).await;
        let mut others = listed.ok().and_then(Result::ok).unwrap_or_default();
        others.retain(|model| model.sees_images == Some(true));
        let remedy = if others.is_empty() {
            "Choose one that can, with /model or --model.".to_owned()
        } else {
            format!("These can: {}.", first_few(others.iter().map(|model| &model.name), MAX_NAMED_MODELS))
        };
        let text = format!("{} cannot see pictures, and gets only a note in their place. {remedy}", self.cx.model.name);
        self.cx.journal().root().lock().warn_once(text);
    }

    /// Starts the request afresh if the model has just been switched to edits in text, since it would otherwise repeat
    /// its failed calls in text.
    fn restart_if_switched_to_text(&mut self) {
        if self.has_asked_for_text || !self.request.can_restart || !self.cx.model.edits_in_text() {
            return;
        }
        let log = self.cx.journal().root().lock().log().clone();
        if !log.has_acted() && !log.has_refusals && log.record.command_count == 0 {
            self.cx.journal().lock().return_to_request();
        }
    }

    /// Reads the latest request, and lets the hooks add to it.
    async fn read_request(&mut self, setup: &ModelSetup) -> UserRequest {
        let text = {
            let journal = self.cx.journal().lock();
            match journal.history().messages.last() {
                Some(Message::User(content)) => {
                    let expansion = self.expansion.as_ref().filter(|expansion| expansion.text == content.typed());
                    Some(without_chips(expansion.map_or(content.typed(), |expansion| &expansion.wording)))
                }
                // A relayed task or a background result is not the user's, and gets no files.
                _ => journal.running_goal().map(|goal| goal.objective.clone()),
            }
        };
        let Some(text) = text.filter(|_| self.cx.model.role != Role::Verifier) else { return UserRequest::default() };
        let mut request = UserRequest::new(&text);
        for hook in &mut self.hooks {
            if let Some(note) = hook.before_prompt(&mut request, setup, &self.cx).await {
                self.cx.journal().lock().introduce_request(note);
            }
        }
        request.can_restart = matches!(self.cx.journal().lock().history().messages.last(), Some(Message::User(_)));
        request
    }

    async fn ask(&mut self, setup: &Arc<ModelSetup>) -> ControlFlow<WorkResult> {
        let journal = &self.cx.journal().clone();
        let model = self.cx.model.clone();
        let cancel = self.cx.tool_context.cancel.clone();
        let (history, budget, is_warming) = {
            let mut journal = journal.lock();
            model.show_context(&mut journal);
            (journal.history(), model.budget(setup, &journal), journal.status().readiness == Readiness::WarmingUp)
        };
        let size = setup.request_size(&history);
        let max_output_tokens = budget.output_after(size);
        if model.is_staged(setup) && !self.is_routed && matches!(history.messages.last(), Some(Message::User(_))) {
            let request = ChatRequest { max_output_tokens, ..routing::request(&model, setup, &history) };
            return self.route(&request).await;
        }
        self.is_routed = true;
        self.has_asked_for_text = model.edits_in_text();
        self.wait_for(if is_warming {
            "finishing its warm-up".to_owned()
        } else {
            model.describe_wait(setup, size.bytes, &budget)
        });
        let workspace_tools = self.stays_in_workspace.then(|| setup.tool_registry.workspace_specs());
        let tools = workspace_tools.as_ref().unwrap_or(&setup.tools);
        let mut request = ChatRequest { max_output_tokens, tools, ..model.request(setup, &history) };
        if self.skips_reasoning {
            request.reasoning = Reasoning::Off;
        }
        // Reasoning counts against the limit too, and has a limit of its own.
        let has_reasoned = history
            .messages
            .iter()
            .any(|message| matches!(message, Message::Assistant { reasoning, .. } if !reasoning.is_empty()));
        let retry_limit = self
            .editing
            .retry_limit(&self.cx)
            .filter(|limit| setup.info.hosting == Hosting::Managed && !has_reasoned && *limit < max_output_tokens);
        request.max_output_tokens = retry_limit.unwrap_or(max_output_tokens);
        let reply = stream_response(&model, &request, journal, self.options.hides_answer, &cancel).await;
        let corrected = match &reply {
            Some(Err(error)) => corrected_info(error, &request, setup.window),
            _ => None,
        };
        // Appending to the history would copy it while it is still shared.
        drop(request);
        drop(history);
        let reply = match reply {
            Some(Ok(reply)) => reply,
            Some(Err(error)) if let Some(info) = corrected => {
                model.correct(info, &error, setup, &mut journal.lock());
                return Continue(());
            }
            Some(Err(error)) => return self.handle_failure(error, size, setup).await,
            None => {
                journal.lock().end_reply(ReplyState::Stopped);
                return Break(WorkResult::Stopped);
            }
        };
        self.retries = Retries::default();
        self.has_lowered_cap = false;
        self.account(size, reply.usage, setup);
        model.load_state.answered(size.bytes, setup);
        if reply.cut_off && retry_limit.is_some() {
            journal.lock().end_reply(ReplyState::Broken);
            let note = record_edit_trouble(&self.request, &self.cx).unwrap_or(prompts::CUT_OFF_CALL.to_owned());
            return self.nudge(&note, "The model's second try at an edit ran on, and was cut off.");
        }
        // Ollama ends a reply in the same way when it has filled the window.
        let is_cramped = match setup.info.hosting {
            Hosting::Managed => reply.usage.output_tokens < u64::from(budget.max_output),
            _ => max_output_tokens < budget.max_output,
        };
        let next = self.follow(reply, is_cramped, setup).await;
        if let Some(Some(percent)) = cancel.run_until_cancelled(model.cpu_offload(setup)).await {
            model.handle_cpu_offload(percent, setup, &mut journal.lock());
        }
        next
    }

    /// Handles a failed request of this size. An overflow leads to a compaction, and any other failure goes to
    /// `recover`.
    async fn handle_failure(
        &mut self,
        error: ModelError,
        size: RequestSize,
        setup: &ModelSetup,
    ) -> ControlFlow<WorkResult> {
        let journal = self.cx.journal().clone();
        journal.lock().end_reply(ReplyState::Broken);
        if error.kind != Failure::Overflow {
            return self.recover(error).await;
        }
        // The request fits, but not beside the longest reply that we allowed. The true count will lower that.
        if let Some(tokens) = stated_input(&error).filter(|tokens| *tokens < setup.window) {
            journal.lock().account(|accounting| accounting.measured = Some(Measurement { size, tokens }));
            if !std::mem::replace(&mut self.has_lowered_cap, true) {
                return Continue(());
            }
        }
        if setup.info.hosting != Hosting::Managed && self.overflows == 0 {
            journal.lock().warn(&error.message);
        }
        let tokens = setup.window.min((size.bytes as u32).saturating_add(size.picture_tokens));
        journal.lock().account(|accounting| accounting.measured = Some(Measurement { size, tokens }));
        self.overflowed(setup)
    }

    /// Shows what the turn is waiting for, unless a retry is on show, which stays until it is answered.
    fn wait_for(&self, what: String) {
        if self.retries == Retries::default() {
            self.cx.journal().lock().emit(EventKind::Activity(Activity::Model(what)));
        }
    }

    async fn route(&mut self, request: &ChatRequest<'_>) -> ControlFlow<WorkResult> {
        self.wait_for("deciding whether it needs tools".to_owned());
        let reply = match self
            .cx
            .tool_context
            .cancel
            .run_until_cancelled(complete(&self.cx.model, "route", request, self.cx.journal()))
            .await
        {
            Some(Ok(reply)) => reply,
            Some(Err(error)) => match error.kind {
                // The request with tools will meet the same refusal, and learn from it.
                Failure::Overflow
                | Failure::OverRateLimit
                | Failure::NoCredit
                | Failure::MalformedCall
                | Failure::Withheld
                | Failure::Final => ModelResponse::default(),
                _ => return self.recover(error).await,
            },
            None => return Break(WorkResult::Stopped),
        };
        self.is_routed = true;
        self.retries = Retries::default();
        let mut journal = self.cx.journal().lock();
        journal.spend(reply.usage);
        let text = match routing::route(&reply.text) {
            Route::Answer(text) => text,
            Route::Workspace => {
                self.stays_in_workspace = true;
                return Continue(());
            }
            Route::External => return Continue(()),
        };
        self.cx.model.save_proven_choice(Proof::ModelReplies, &mut journal);
        journal.update_status(|status| status.readiness = Readiness::Ready);
        journal.add_answer(text.clone());
        journal.append(Message::answer(text.clone()));
        Break(WorkResult::Answered(Outcome::Complete, text))
    }

    fn account(&self, size: RequestSize, usage: Usage, setup: &ModelSetup) {
        let mut journal = self.cx.journal().lock();
        journal.update_status(|status| status.readiness = Readiness::Ready);
        self.cx.model.save_proven_choice(Proof::ModelReplies, &mut journal);
        journal.spend(usage);
        let counted = self.cx.model.budget(setup, &journal).after_count(size, usage.input_tokens);
        journal.account(|accounting| *accounting = Accounting { last: usage, ..counted });
    }

    async fn recover(&mut self, error: ModelError) -> ControlFlow<WorkResult> {
        let SessionHandle { journal, services, .. } = self.cx.session.clone();
        let settings = &services.settings;
        let reason = match error.kind {
            Failure::MalformedCall => {
                let note = record_edit_trouble(&self.request, &self.cx).unwrap_or(prompts::MALFORMED_CALL.to_owned());
                return self.nudge(&note, "The model wrote a tool call that could not be parsed.").map_break(|end| {
                    match end {
                        WorkResult::Failed(reason) => WorkResult::Failed(format!("{reason} {}", error.message)),
                        end => end,
                    }
                });
            }
            Failure::Overflow => return Break(WorkResult::Failed(error.message)),
            Failure::Withheld => {
                self.record_stop(StopCause::Refusal);
                return Break(WorkResult::Failed(error.message));
            }
            _ => match self.retries.after(&error, settings.guards) {
                Ok(retry) => {
                    let pause = self.cx.tool_context.cancel.run_until_cancelled(tokio::time::sleep(retry.pause));
                    journal.lock().emit(EventKind::Activity(Activity::Retrying(retry)));
                    return pause.await.map_or(Break(WorkResult::Stopped), Continue);
                }
                Err(reason) => reason,
            },
        };
        let offer =
            self.cx.tool_context.cancel.run_until_cancelled(onboarding::offer(settings, &self.cx.model, &error)).await;
        let mut journal = journal.lock();
        journal.update_status(|status| status.readiness = Readiness::Unavailable(reason.clone()));
        // Other failures may well be over by the next request.
        journal.set_setup_prompt(
            offer.filter(|_| matches!(error.kind, Failure::Unreachable | Failure::NoSuchModel | Failure::NoKey)),
        );
        Break(WorkResult::Failed(reason))
    }
}
