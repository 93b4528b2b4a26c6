//! Choosing the provider, host and model, and loading it while the user types.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;

use super::active_model::{ActiveModel, SharedServices};
use super::onboarding;
use super::provider_registry::Proof;
use crate::agent::commands::reports;
use crate::agent::panic_guard::guarded;
use crate::agent::session::journal::SessionState;
use crate::agent::{Agent, Environment};
use crate::config::ProviderSettings;
use crate::model::{Failure, Hosting, ModelError, ModelInfo};
use crate::protocol::*;
use crate::store::Store;

/// Why a model is being prepared, which decides how soon it is loaded and who hears of the result.
pub enum LoadReason {
    Start,
    /// Stepping through the sessions must not load the model of each.
    Browsing,
    /// A remote client wants to know whether it works now.
    Check,
    /// A slash command has chosen the model, and waits for a response.
    SlashCommand,
}

const BROWSING_PAUSE: Duration = Duration::from_millis(1500);

/// Builds the active model for a provider. `window_was_set` says that the settings no longer decide the window.
pub fn model_of(
    server: ProviderSettings,
    shared_services: SharedServices,
    store: &Store,
    window_was_set: bool,
) -> Arc<ActiveModel> {
    let fixed = server.window.or(shared_services.project_context.settings.context.window).filter(|_| !window_was_set);
    let window = fixed.or_else(|| store.context_window(&ActiveModel::key(&server)));
    ActiveModel::new(server, window, shared_services)
}

impl Agent {
    pub(crate) fn use_server(&mut self, journal: &mut SessionState, server: ProviderSettings) {
        self.model = model_of(server, self.model.shared_services(), &journal.store, self.window_was_set);
    }

    /// Switches the model, host, key or provider. It connects anew, so that what has changed meanwhile is seen.
    pub(crate) fn choose(
        &mut self,
        journal: &mut SessionState,
        choice: Choice,
        load_reason: LoadReason,
    ) -> Result<(), String> {
        let mut server = self.model.server.clone();
        let settings = self.environment.settings.clone();
        let chosen = self.servers.choose(&server.name);
        match choice {
            Choice::Model(name) => (chosen.model, server.model) = (Some(name.clone()), Some(name)),
            Choice::Key(key) => chosen.key = Some(key.trim().to_owned()),
            Choice::Host(text) => {
                server.host = server.kind.host(&text).map_err(|expected| format!("That is no host: {expected}"))?;
                if server.host.password().is_some() {
                    return Err("A host with a password belongs in config.toml, or in a variable".into());
                }
                chosen.host = Some(server.host.argument());
            }
            Choice::Provider(name) => {
                server = self.servers.get(&name, &settings).map_err(|problem| format!("Cannot switch: {problem}"))?;
                self.servers.choose_provider();
            }
            Choice::Same => {}
        }
        server.key = self.servers.get(&server.name, &settings)?.key;
        journal.set_model(&server);
        let pending_choice = self.servers.pending_choice(&server.name);
        self.use_server(journal, server);
        self.model.remember_if_it_works(pending_choice);
        self.prepare_model(journal, load_reason);
        Ok(())
    }

    pub(crate) fn set_window(&mut self, journal: &mut SessionState, tokens: Option<u32>) -> Result<String, String> {
        let server = self.model.server.clone();
        let shared_services = self.model.shared_services();
        let largest = self.model.known().and_then(|setup| setup.info.max_window).unwrap_or(u32::MAX);
        self.window_was_set = true;
        self.model = ActiveModel::new(server, tokens, shared_services);
        journal.account(|accounting| accounting.floor = 0);
        self.prepare_model(journal, LoadReason::Start);
        let size = tokens.map_or("automatic".to_owned(), |tokens| format!("{} tokens", tokens.min(largest)));
        match journal.store.set_context_window(&ActiveModel::key(&self.model.server), tokens) {
            Ok(()) => Ok(format!("The window of {} is now {size}", self.model.name)),
            Err(cause) => Err(format!("The window is now {size}, but that cannot be remembered. {cause}")),
        }
    }

    /// Learns about the model, and loads it. A request does not interrupt this, since Ollama abandons a
    /// load whose client has left.
    pub(crate) fn prepare_model(&mut self, journal: &mut SessionState, load_reason: LoadReason) {
        let environment = self.environment.clone();
        let model = self.model.clone();
        let is_check = matches!(load_reason, LoadReason::Check);
        let preparation = Preparation {
            warm: (environment.client_mode.is_present() || is_check) && environment.settings.warmup,
            is_check,
            pause: if matches!(load_reason, LoadReason::Browsing) { BROWSING_PAUSE } else { Duration::ZERO },
            responds: matches!(load_reason, LoadReason::SlashCommand),
            updated: journal.header().updated,
            environment,
            model,
        };
        self.preparing.take().inspect(AbortHandle::abort);
        journal.offer(None);
        journal.update_status(|status| {
            name_server(status, &self.model.server);
            status.cautions.retain(|_| self.model.known().is_some());
            let is_warming = is_check || (preparation.warm && preparation.pause.is_zero());
            status.readiness = if is_warming { Readiness::WarmingUp } else { Readiness::Ready };
        });
        self.model.show_context(journal);
        self.preparing = Some(tokio::spawn(preparation.run()).abort_handle());
    }

    /// Lists the provider's models, for a picker or, if `responds`, as the response to a slash command.
    pub(crate) fn list_models(&mut self, responds: bool) {
        let journal = &self.environment.journal;
        let provider = self.model.provider.clone();
        let name = self.model.name.clone();
        let models = async move { provider.models().await.map_err(|error| error.message) };
        if responds {
            _ = journal.respond_later(async move { Ok(reports::models(&models.await?, &name)) })
        } else {
            _ = self.listing.replace(journal.answer_later(models, EventKind::Models)).inspect(AbortHandle::abort)
        }
    }
}

pub fn name_server(status: &mut Status, server: &ProviderSettings) {
    status.provider = server.name.clone();
    status.server = server.host.to_string();
    status.model = server.model.clone().unwrap_or_default();
}

struct Preparation {
    environment: Arc<Environment>,
    model: Arc<ActiveModel>,
    warm: bool,
    pause: Duration,
    responds: bool,
    is_check: bool,
    /// When the session was last active.
    updated: i64,
}

impl Preparation {
    async fn run(mut self) {
        let prepare = async {
            self.learn().await?;
            self.warm_up().await
        };
        let failure =
            guarded(prepare).await.map_or_else(|crash| Some(ModelError::new(Failure::Final, crash)), Result::err);
        // Neither failure counts: the warm-up's eight tokens may well end inside a tool call, and a history that is too
        // long will be compacted.
        let failure = failure.filter(|error| !matches!(error.kind, Failure::MalformedCall | Failure::Overflow));
        let offer = match &failure {
            Some(error) if self.environment.client_mode.is_present() || self.responds => {
                Some(onboarding::offer(&self.environment.settings, &self.model, error).await)
            }
            _ => None,
        };
        let mut journal = self.environment.journal.lock();
        let mut own = journal.status().clone();
        name_server(&mut own, &self.model.server);
        if own != *journal.status() {
            return;
        }
        journal.update_status(|status| {
            status.readiness =
                failure.as_ref().map_or(Readiness::Ready, |error| Readiness::Unavailable(error.message.clone()))
        });
        let Some(error) = failure else { return };
        if !journal.is_working() {
            journal.offer(offer);
        }
        if self.model.name.is_empty() && error.kind == Failure::NoSuchModel {
            self.model.save_proven_choice(Proof::ServerAnswers, &mut journal);
            journal.emit(EventKind::ModelWanted);
        }
        if self.responds {
            journal.emit(EventKind::Response(Err(error.message)));
        }
    }

    async fn learn(&mut self) -> Result<(), ModelError> {
        let is_new = self.model.known().is_none();
        let setup = self.model.setup().await?;
        if self.is_check {
            let info = if is_new { setup.info } else { self.model.provider.describe(&self.model.name).await? };
            self.warm &= info.hosting == Hosting::Managed && info.loaded_window.is_none();
        }
        let mut journal = self.environment.journal.lock();
        self.model.show_context(&mut journal);
        // A warm-up will be the better proof.
        let is_enough = setup.info.is_listed && (!self.warm || setup.info.hosting == Hosting::Cloud);
        self.model
            .save_proven_choice(if is_enough { Proof::ModelIsListed } else { Proof::ServerAnswers }, &mut journal);
        if std::mem::take(&mut self.responds) {
            let doubt = match setup.info {
                ModelInfo { is_listed: false, .. } => ", which does not list it",
                ModelInfo { calls_tools: false, .. } => ", without tools",
                _ => "",
            };
            let text = format!("Using {} at {}{doubt}", self.model.name, self.model.server.host);
            journal.emit(EventKind::Response(Ok(Response::Done(text))));
        }
        if is_new && !setup.info.calls_tools {
            self.model.say_no_tools(&mut journal);
        }
        Ok(())
    }

    async fn warm_up(&self) -> Result<(), ModelError> {
        let journal = &self.environment.journal;
        let model = &self.model;
        tokio::time::sleep(self.pause).await;
        if self.warm && model.known().is_some_and(|setup| setup.info.calls_tools) {
            model.project_context.start_servers(journal).await;
            model.show_context(&mut journal.lock());
        }
        loop {
            let setup = model.setup().await?;
            // A request may have done the same meanwhile.
            if !self.warm || setup.info.hosting == Hosting::Cloud || journal.lock().header().updated != self.updated {
                return Ok(());
            }
            model.warm_up(&setup, journal).await?;
            let is_corrected = model.known().is_some_and(|newer| newer.info != setup.info);
            if !is_corrected && !model.check_cpu_offload(&setup, journal).await {
                return Ok(());
            }
        }
    }
}
