//! What a local server holds of a model: whether it is loaded, what it has cached, and whether it fits the GPU.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::active_model::{ActiveModel, ModelSetup, Role, WINDOW_WORTH_KEEPING};
use crate::agent::context::budget::Budget;
use crate::agent::session::journal::JournalState;
use crate::model::Hosting;
use crate::protocol::Notice;

/// The smallest window, in tokens, to step down to. Below this there is no room for all the tools.
const MIN_LOWERED_WINDOW: u32 = 8192;
const OFFLOAD_QUERY_TIMEOUT: Duration = Duration::from_secs(2);

/// What the server is believed to hold of a model, judged from the requests that it has answered.
#[derive(Default)]
pub struct LoadState(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The last request that was answered: its size with the reply, and its window.
    last: Option<(usize, u32, Instant)>,
    checked_window: Option<u32>,
    has_stepped_down: bool,
}

impl LoadState {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock()
    }

    pub fn answered(&self, bytes: usize, setup: &ModelSetup) {
        self.known().last = Some((bytes, setup.window, Instant::now()));
    }
}

impl ActiveModel {
    /// Returns whether the model has answered, and Ollama's time for keeping it loaded has not run out since.
    pub fn is_resident(&self) -> bool {
        let kept_for = u64::try_from(self.settings.keep_alive_seconds).unwrap_or(u64::MAX);
        self.load_state.known().last.is_some_and(|(.., time)| time.elapsed().as_secs() < kept_for)
    }

    /// Describes what the server has to do before the first token of a request of this size.
    pub fn describe_wait(&self, setup: &ModelSetup, bytes: usize, budget: &Budget) -> String {
        let last = self.load_state.known().last;
        let is_managed = setup.info.hosting == Hosting::Managed;
        let cached = last.filter(|(_, window, _)| *window == setup.window && (!is_managed || self.is_resident()));
        let was_loaded = last.is_none() && setup.info.loaded_window == Some(setup.window);
        match cached.and_then(|(cached, ..)| bytes.checked_sub(cached)) {
            _ if setup.info.hosting == Hosting::Cloud => format!("asking {}", self.server.host),
            Some(new) => format!("reading about {} new tokens", budget.tokens(new)),
            None if is_managed && cached.is_none() && !was_loaded => {
                format!("loading {}, then reading about {} tokens", self.name, budget.tokens(bytes))
            }
            None => format!("reading about {} tokens", budget.tokens(bytes)),
        }
    }

    /// Returns the percentage of the model that has spilled from the GPU, if any has. It is called after a request with
    /// `setup`, and looks once for each window.
    pub async fn cpu_offload(&self, setup: &Arc<ModelSetup>) -> Option<u64> {
        let is_current = self.known_setup().is_some_and(|current| Arc::ptr_eq(&current, setup));
        let is_checked = || self.load_state.known().checked_window.replace(setup.window) == Some(setup.window);
        if setup.info.hosting != Hosting::Managed || self.role != Role::Main || !is_current || is_checked() {
            return None;
        }
        tokio::time::timeout(OFFLOAD_QUERY_TIMEOUT, self.provider.cpu_offload(&self.name)).await.ok()?
    }

    /// Tells the user that the model has spilled from the GPU, and returns whether its window was lowered for that.
    pub fn handle_cpu_offload(&self, percent: u64, setup: &ModelSetup, journal: &mut JournalState) -> bool {
        let window = setup.window;
        let lower = (window / 2).min(self.settings.context.fallback).max(MIN_LOWERED_WINDOW);
        // A small window that is loaded already is one that an earlier run has stepped down to.
        let was_kept = setup.info.loaded_window == Some(window) && window <= WINDOW_WORTH_KEEPING;
        let still_fits = self.budget(setup, journal).estimate(setup.request_size(&journal.history())) < lower / 2;
        let steps_down = self.chosen_window.is_none()
            && setup.info.configured_window != Some(window)
            && lower < window
            && !was_kept
            && still_fits
            && !std::mem::replace(&mut self.load_state.known().has_stepped_down, true);
        let remedy = if steps_down {
            self.revise(setup.info, lower, journal);
            format!("Its context window is lowered to {lower} tokens.")
        } else {
            "A smaller /context or model would be faster.".to_owned()
        };
        let text = format!("{} has spilled from the GPU: {percent}% is on the CPU. {remedy}", self.name);
        journal.update_status(|status| status.cautions.push(text.clone()));
        journal.notify(Notice::warning(text));
        steps_down
    }
}
