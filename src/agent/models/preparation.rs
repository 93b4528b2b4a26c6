//! Learns what a model can do and loads it, while the user types.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::active_model::ActiveModel;
use super::onboarding;
use super::provider_registry::Proof;
use super::scheduler;
use super::selection::name_server;
use crate::agent::panic_guard::guarded;
use crate::agent::services::SharedServices;
use crate::agent::session::journal::{Journal, JournalState};
use crate::model::{Failure, Hosting, ModelError, ModelInfo};
use crate::protocol::*;

const BROWSING_PAUSE: Duration = Duration::from_millis(1500);

/// Why a model is being prepared, which decides how soon it is loaded and who hears of the result.
pub enum LoadReason {
    Start,
    /// The user is stepping through the sessions, which must not load the model of each.
    Browsing,
    /// A remote client wants to know whether the model works now.
    Check,
    /// A slash command has chosen the model, and waits for this answer.
    Command(Responder),
}

/// The session that has a model. When an idle session is left, the next one takes over its model and any loading.
#[derive(Clone)]
pub struct ReportTarget(Arc<Mutex<Journal>>);

impl ReportTarget {
    pub fn new(journal: Journal) -> Self {
        Self(Arc::new(Mutex::new(journal)))
    }

    /// Runs `change` on that session's journal, which the caller must not have locked.
    pub fn with<T>(&self, change: impl FnOnce(&mut JournalState) -> T) -> T {
        change(&mut self.0.lock().lock())
    }

    /// Turns to the journal that `successor` makes of the present one, and returns it. Nothing is reported to either
    /// meanwhile.
    pub fn replace(&self, successor: impl FnOnce(&Journal) -> Journal) -> Journal {
        let mut journal = self.0.lock();
        *journal = successor(&journal);
        journal.clone()
    }
}

/// The task that gets a model ready.
pub struct Preparation {
    target: ReportTarget,
    services: Arc<SharedServices>,
    model: Arc<ActiveModel>,
    warms_up: bool,
    pause: Duration,
    responder: Option<Responder>,
    is_check: bool,
    /// When the session was last active.
    updated: i64,
}

impl Preparation {
    pub fn new(
        services: Arc<SharedServices>,
        model: Arc<ActiveModel>,
        target: ReportTarget,
        reason: LoadReason,
        journal: &JournalState,
    ) -> Self {
        let is_check = matches!(reason, LoadReason::Check);
        Self {
            warms_up: (services.client_mode.is_interactive() || is_check) && services.settings.warmup,
            pause: if matches!(reason, LoadReason::Browsing) { BROWSING_PAUSE } else { Duration::ZERO },
            responder: if let LoadReason::Command(responder) = reason { Some(responder) } else { None },
            is_check,
            updated: journal.header().updated,
            services,
            model,
            target,
        }
    }

    /// Returns whether the model counts as warming up from the start.
    pub fn starts_warming(&self) -> bool {
        self.is_check || (self.warms_up && self.pause.is_zero())
    }

    pub async fn run(mut self) {
        let prepare = async {
            self.learn().await?;
            self.warm_up().await
        };
        let failure = match guarded(prepare).await {
            Ok(prepared) => prepared.err(),
            Err(crash) => Some(ModelError::new(Failure::Final, crash)),
        };
        // Neither failure counts: the warm-up's eight tokens may well end inside a tool call, and a history that is too
        // long will be compacted.
        let failure = failure.filter(|error| !matches!(error.kind, Failure::MalformedCall | Failure::Overflow));
        let setup_prompt = match &failure {
            Some(error) if self.services.client_mode.is_interactive() || self.responder.is_some() => {
                Some(onboarding::offer(&self.services.settings, &self.model, error).await)
            }
            _ => None,
        };
        let target = self.target.clone();
        target.with(|journal| self.report(failure, setup_prompt, journal));
    }

    /// Says how it has gone, unless another model has been chosen meanwhile.
    fn report(self, failure: Option<ModelError>, setup_prompt: Option<SetupPrompt>, journal: &mut JournalState) {
        let mut own = journal.status().clone();
        name_server(&mut own, &self.model.server);
        if own != *journal.status() {
            return;
        }
        let Some(error) = failure else { return journal.update_status(|status| status.readiness = Readiness::Ready) };
        journal.update_status(|status| status.readiness = Readiness::Unavailable(error.message.clone()));
        if !journal.is_working() {
            journal.set_setup_prompt(setup_prompt);
        }
        if self.model.name.is_empty() && error.kind == Failure::NoSuchModel {
            self.model.save_proven_choice(Proof::ServerAnswers, journal);
            journal.emit(EventKind::ModelWanted);
        }
        if let Some(responder) = self.responder {
            journal.respond(responder, Err(error.message.into()));
        }
    }

    async fn learn(&mut self) -> Result<(), ModelError> {
        let model = &self.model;
        let is_new = model.known_setup().is_none();
        let setup = model.setup().await?;
        if self.is_check {
            let info = if is_new { setup.info } else { model.provider.describe(&model.name).await? };
            self.warms_up &= info.hosting == Hosting::Managed && info.loaded_window.is_none();
        }
        // A warm-up will be the better proof.
        let is_enough = setup.info.is_listed && (!self.warms_up || setup.info.hosting == Hosting::Cloud);
        self.target.with(|journal| {
            model.show_context(journal);
            model.save_proven_choice(if is_enough { Proof::ModelIsListed } else { Proof::ServerAnswers }, journal);
            if let Some(responder) = self.responder.take() {
                let doubt = match setup.info {
                    ModelInfo { is_listed: false, .. } => ", which does not list it",
                    ModelInfo { calls_tools: false, .. } => ", without tools",
                    _ => "",
                };
                let text = format!("Using {} at {}{doubt}", model.name, model.server.host);
                journal.respond(responder, Ok(OpOutput::Command(CommandOutput::Done(text))));
            }
            if is_new && !setup.info.calls_tools {
                model.say_no_tools(journal);
            }
        });
        Ok(())
    }

    async fn warm_up(&self) -> Result<(), ModelError> {
        let target = &self.target;
        let model = &self.model;
        tokio::time::sleep(self.pause).await;
        if self.warms_up && model.known_setup().is_some_and(|setup| setup.info.calls_tools) {
            model.project_context.start_servers().await;
            target.with(|journal| {
                model.project_context.show_prompts(journal);
                model.show_context(journal);
            });
        }
        loop {
            let setup = model.setup().await?;
            // A request may have done the same meanwhile.
            let has_been_used = target.with(|journal| journal.header().updated != self.updated);
            // A warm-up would cost a session that is at work its cache.
            let is_needless = setup.info.hosting == Hosting::Cloud || has_been_used || scheduler::is_in_use(model);
            if !self.warms_up || is_needless {
                return Ok(());
            }
            model.warm_up(&setup, target).await?;
            if model.known_setup().is_some_and(|newer| newer.info != setup.info) {
                continue;
            }
            let Some(percent) = model.cpu_offload(&setup).await else { return Ok(()) };
            if !target.with(|journal| model.handle_cpu_offload(percent, &setup, journal)) {
                return Ok(());
            }
        }
    }
}
