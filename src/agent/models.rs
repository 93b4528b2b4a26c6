//! Choosing the model, and loading it while the user types.

use std::time::Duration;

use tokio::task::AbortHandle;

use super::Agent;
use super::journal::State;
use super::setup::Model;
use crate::model::Failure;
use crate::protocol::*;

/// Stepping through the sessions must not load the model of each.
pub const BROWSING_PAUSE: Duration = Duration::from_millis(1500);

impl Agent {
    pub(super) fn choose_model(&mut self, journal: &mut State, name: String) {
        let window = self.fixed_window.or_else(|| journal.store.context_window(&name));
        self.model = Model::new(name, window, self.model.provider.clone(), self.environment.settings.clone());
    }

    pub(super) fn set_window(&mut self, journal: &mut State, tokens: Option<u32>) -> Result<String, String> {
        let (name, settings) = (self.model.name.clone(), self.environment.settings.clone());
        (self.fixed_window, self.model) =
            (None, Model::new(name.clone(), tokens, self.model.provider.clone(), settings));
        journal.account(|accounting| accounting.floor = 0);
        self.prepare_model(journal, Duration::ZERO);
        let size = tokens.map_or("automatic".to_owned(), |tokens| format!("{tokens} tokens"));
        match journal.store.set_context_window(&name, tokens) {
            Ok(()) => Ok(format!("The window of {name} is now {size}")),
            Err(cause) => Err(format!("The window is now {size}, but that cannot be remembered. {cause}")),
        }
    }

    /// Learns about the model, and after `pause` loads it. A request does not interrupt this, since
    /// Ollama abandons a load whose client has left.
    pub(super) fn prepare_model(&mut self, journal: &mut State, pause: Duration) {
        let (environment, model) = (self.environment.clone(), self.model.clone());
        let warm = environment.attended && environment.settings.warmup;
        let (is_new, updated) = (!model.is_known(), journal.header().updated);
        self.preparing.take().inspect(AbortHandle::abort);
        journal.update_status(|status| {
            status.model.clone_from(&model.name);
            status.readiness = if warm && pause.is_zero() { Readiness::WarmingUp } else { Readiness::Ready };
        });
        model.show_context(journal);
        let task = tokio::spawn(async move {
            let journal = &environment.journal;
            let prepared = async {
                let setup = model.setup().await?;
                model.show_context(&mut journal.lock());
                if is_new && !setup.facts.calls_tools {
                    let text = format!("No tools: {} can only chat, and cannot read or change files.", model.name);
                    journal.lock().notify(Notice::warning(text));
                }
                tokio::time::sleep(pause).await;
                // A request has done the same meanwhile.
                let is_used = journal.lock().header().updated != updated;
                if warm && !setup.facts.in_cloud && !is_used { model.warm_up(setup, journal).await } else { Ok(()) }
            };
            let readiness = match prepared.await {
                // Eight tokens may well end inside a tool call, and a history that is too long will be compacted.
                Err(error) if matches!(error.kind, Failure::Transport | Failure::Final) => {
                    Readiness::Unavailable(error.message)
                }
                _ => Readiness::Ready,
            };
            journal.lock().update_status(|status| {
                if status.model == model.name {
                    status.readiness = readiness;
                }
            });
        });
        self.preparing = Some(task.abort_handle());
    }

    pub(super) fn list_models(&mut self) {
        let (journal, provider) = (self.environment.journal.clone(), self.model.provider.clone());
        let task = tokio::spawn(async move {
            let models = provider.models().await.map_err(|error| error.message);
            journal.lock().emit(EventKind::Models(models));
        });
        self.listing.replace(task.abort_handle()).inspect(AbortHandle::abort);
    }
}
