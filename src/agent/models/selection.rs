//! Choosing a session's provider, host and model.

use std::sync::Arc;

use tokio::task::AbortHandle;

use super::active_model::{ActiveModel, ModelServices, Role};
pub use super::preparation::LoadReason;
use super::preparation::{Preparation, ReportTarget};
use crate::agent::services::SharedServices;
use crate::agent::session::journal::{Conversation, Journal, JournalState};
use crate::config::ProviderSettings;
use crate::protocol::*;

/// A change to the provider, model, host or key in use.
pub enum Choice {
    Provider(String),
    /// This and the next two variants apply to the current provider.
    Model(String),
    Host(String),
    Key(String),
    /// Tries again what is chosen already.
    Same,
}

/// The model that a session uses, and the task that gets it ready.
pub struct ModelSelection {
    pub active: Arc<ActiveModel>,
    services: Arc<SharedServices>,
    preparing: Option<AbortHandle>,
    target: ReportTarget,
}

impl ModelSelection {
    /// Selects the model that the settings and earlier runs name.
    pub fn new(services: Arc<SharedServices>, journal: Journal) -> Self {
        let server = services.providers.lock().first(&services.settings);
        let active = model_of(server, &services, services.for_model(services.project_context.copy()));
        Self { active, services, preparing: None, target: ReportTarget::new(journal) }
    }

    /// Gives the model to the session that replaces this one, with any loading that is under way. Returns that
    /// session's journal too.
    pub fn hand_over(&mut self, conversation: Conversation) -> (Journal, Self) {
        let target = self.target.clone();
        let journal = target.replace(|left| left.for_another(conversation));
        let preparing = self.preparing.take();
        (journal, Self { active: self.active.clone(), services: self.services.clone(), preparing, target })
    }

    /// Selects the same model for a session that is to live beside this one. Returns that session's journal too.
    pub fn share_with(&self, own: &Journal, conversation: Conversation) -> (Journal, Self) {
        let journal = own.for_another(conversation);
        // The end of a warm-up would not be reported to the new session.
        journal.lock().update_status(|status| {
            if status.readiness == Readiness::WarmingUp {
                status.readiness = Readiness::Ready;
            }
        });
        let target = ReportTarget::new(journal.clone());
        let active = self.active.copy_as(Role::Main);
        (journal, Self { active, services: self.services.clone(), preparing: None, target })
    }

    fn model_services(&self) -> ModelServices {
        self.services.for_model(self.active.project_context.clone())
    }

    pub fn use_server(&mut self, server: ProviderSettings) {
        self.active = model_of(server, &self.services, self.model_services());
    }

    /// Changes to the provider, host and model in a saved session's header, or warns if that cannot be done.
    pub fn adopt_saved(&mut self, journal: &mut JournalState) {
        let current = &self.active.server;
        let saved = self.services.providers.lock().of_session(journal.header(), &self.services.settings);
        match saved {
            Ok(own) if (&own.name, &own.host, &own.model) == (&current.name, &current.host, &current.model) => {}
            Ok(own) => self.use_server(own),
            Err(problem) => {
                journal.notify(Notice::warning(format!("The session goes on with {}: {problem}", current.name)));
            }
        }
    }

    /// Switches the model, host, key or provider. It connects anew, so that what has changed meanwhile is seen. The
    /// caller goes on to [`prepare`](Self::prepare) it.
    pub fn choose(&mut self, journal: &mut JournalState, choice: Choice) -> Result<(), String> {
        let mut server = self.active.server.clone();
        let settings = &self.services.settings;
        let mut providers = self.services.providers.lock();
        let chosen = providers.choose(&server.name);
        match choice {
            Choice::Model(name) => {
                chosen.model = Some(name.clone());
                server.model = Some(name);
            }
            Choice::Key(key) => chosen.key = Some(key.trim().to_owned()),
            Choice::Host(text) => {
                server.host = server.kind.host(&text).map_err(|expected| format!("That is no host: {expected}"))?;
                if server.host.password().is_some() {
                    return Err("A host with a password belongs in config.toml, or in a variable".into());
                }
                chosen.host = Some(server.host.argument());
            }
            Choice::Provider(name) => {
                server = providers.get(&name, settings).map_err(|problem| format!("Cannot switch: {problem}"))?;
                providers.choose_provider();
            }
            Choice::Same => {}
        }
        server.key = providers.get(&server.name, settings)?.key;
        journal.set_model(&server);
        let pending_choice = providers.pending_choice(&server.name);
        drop(providers);
        self.use_server(server);
        self.active.remember_if_it_works(pending_choice);
        Ok(())
    }

    /// Sets the context window, or makes it automatic for `None`. Returns what to tell the user.
    pub fn set_window(&mut self, journal: &mut JournalState, tokens: Option<u32>) -> Result<String, String> {
        let largest = self.active.known_setup().and_then(|setup| setup.info.max_window).unwrap_or(u32::MAX);
        self.services.providers.lock().window_was_set = true;
        self.active = ActiveModel::new(self.active.server.clone(), tokens, self.model_services());
        journal.account(|accounting| accounting.floor = 0);
        self.prepare(journal, LoadReason::Start);
        let size = tokens.map_or("automatic".to_owned(), |tokens| format!("{} tokens", tokens.min(largest)));
        match self.services.store.with(|store| store.set_context_window(&ActiveModel::key(&self.active.server), tokens))
        {
            Ok(()) => Ok(format!("The window of {} is now {size}", self.active.name)),
            Err(cause) => Err(format!("The window is now {size}, but that cannot be remembered. {cause}")),
        }
    }

    /// Learns about the model, and loads it. A request does not interrupt this, since Ollama abandons a load whose
    /// client has left.
    pub fn prepare(&mut self, journal: &mut JournalState, reason: LoadReason) {
        let preparation =
            Preparation::new(self.services.clone(), self.active.clone(), self.target.clone(), reason, journal);
        self.stop_preparing();
        journal.set_setup_prompt(None);
        journal.update_status(|status| {
            name_server(status, &self.active.server);
            status.cautions.retain(|_| self.active.known_setup().is_some());
            status.readiness = if preparation.starts_warming() { Readiness::WarmingUp } else { Readiness::Ready };
        });
        self.active.show_context(journal);
        self.preparing = Some(tokio::spawn(preparation.run()).abort_handle());
    }

    pub fn stop_preparing(&mut self) {
        if let Some(preparing) = self.preparing.take() {
            preparing.abort();
        }
    }
}

fn model_of(server: ProviderSettings, services: &SharedServices, model_services: ModelServices) -> Arc<ActiveModel> {
    let window_was_set = services.providers.lock().window_was_set;
    let configured = server.window.or(services.settings.context.window).filter(|_| !window_was_set);
    let window = configured.or_else(|| services.store.with(|store| store.context_window(&ActiveModel::key(&server))));
    ActiveModel::new(server, window, model_services)
}

/// Puts a provider's name, host and model in the status.
pub fn name_server(status: &mut Status, server: &ProviderSettings) {
    status.provider = server.name.clone();
    status.server = server.host.to_string();
    status.model = server.model.clone().unwrap_or_default();
}
