//! A chosen model, and the start of every request to it, which is settled once and then frozen.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::budget::{Budget, total_bytes};
use super::exchange::Received;
use super::journal::{Journal, State};
use super::prompt;
use crate::config::{ContextSettings, Settings};
use crate::model::{ChatRequest, ModelError, ModelFacts, Piece, Provider};
use crate::protocol::{Channel, History, Message, Readiness, ToolSpec};
use crate::tools::{Context, Ledger, Toolbox};

/// A loaded model keeps a window of this size or more, which spares a reload.
const WINDOW_WORTH_KEEPING: u32 = 16384;
const WARM_UP_TOKENS: u32 = 8;
/// The JSON around a tool's name, description and parameters.
const TOOL_FRAMING_BYTES: usize = 72;

pub struct Model {
    pub name: String,
    /// `None` is automatic.
    pub chosen_window: Option<u32>,
    pub provider: Arc<dyn Provider>,
    settings: Arc<Settings>,
    setup: OnceCell<Setup>,
}

pub struct Setup {
    pub facts: ModelFacts,
    /// Fixed, because the server reloads the model whenever it changes.
    pub window: u32,
    pub toolbox: Toolbox,
    pub system: String,
    tools: Vec<ToolSpec>,
    pub tool_bytes: usize,
}

impl Setup {
    fn system_with(&self, history: &History) -> String {
        match &history.checkpoint {
            Some(checkpoint) => format!("{}\n\n{}", self.system, prompt::checkpoint(checkpoint)),
            None => self.system.clone(),
        }
    }

    pub fn request_bytes(&self, history: &History) -> usize {
        self.system_with(history).len() + self.tool_bytes + total_bytes(&history.messages)
    }
}

impl Model {
    pub fn new(
        name: String,
        chosen_window: Option<u32>,
        provider: Arc<dyn Provider>,
        settings: Arc<Settings>,
    ) -> Arc<Self> {
        Arc::new(Self { name, chosen_window, provider, settings, setup: OnceCell::new() })
    }

    pub fn is_known(&self) -> bool {
        self.setup.initialized()
    }

    /// Asks the server until it has answered once.
    pub async fn setup(&self) -> Result<&Setup, ModelError> {
        self.setup.get_or_try_init(|| async { Ok(self.setup_for(self.provider.describe(&self.name).await?)) }).await
    }

    pub fn checks(&self) -> Vec<&'static str> {
        self.setup.get().map(|setup| setup.toolbox.checks()).unwrap_or_default()
    }

    pub fn assumed_setup(&self) -> Setup {
        self.setup_for(ModelFacts { calls_tools: true, ..ModelFacts::default() })
    }

    fn setup_for(&self, facts: ModelFacts) -> Setup {
        let window = window(ContextSettings { window: self.chosen_window, ..self.settings.context }, facts);
        let toolbox = match facts.calls_tools {
            true => Toolbox::new(Ledger::new(&self.settings).policy(), window, self.settings.guards.require_finish),
            false => Toolbox::default(),
        };
        let tools = toolbox.specs();
        let bytes = |tool: &ToolSpec| {
            TOOL_FRAMING_BYTES + tool.name.len() + tool.description.len() + tool.parameters.to_string().len()
        };
        let (system, tool_bytes) = (prompt::system(&self.settings, facts.calls_tools), tools.iter().map(bytes).sum());
        Setup { facts, window, toolbox, system, tools, tool_bytes }
    }

    /// At some three bytes a token, no result then takes much over a third of the window.
    pub fn fit(&self, context: Context) -> Context {
        let window = self.setup.get().map_or(usize::MAX, |setup| setup.window as usize);
        Context { output_limit: context.output_limit.min(window), ..context }
    }

    pub fn budget(&self, setup: &Setup, journal: &State) -> Budget {
        let Settings { max_output_tokens: most_output, compaction: settings, .. } = *self.settings;
        Budget { window: setup.window, most_output, settings, accounting: journal.header().accounting }
    }

    pub fn show_context(&self, journal: &mut State) {
        let setup = self.setup.get();
        let used = setup.map(|setup| self.budget(setup, journal).estimate(setup.request_bytes(&journal.history())));
        journal.update_status(|status| {
            (status.context_window, status.context_used) = (setup.map(|setup| setup.window), used)
        });
    }

    pub fn request<'a>(&'a self, setup: &'a Setup, history: &'a History) -> ChatRequest<'a> {
        ChatRequest {
            model: &self.name,
            system: setup.system_with(history),
            tools: &setup.tools,
            messages: history.messages.iter().collect(),
            think: setup.facts.thinks.then_some(self.settings.think),
            window: (!setup.facts.in_cloud || self.chosen_window.is_some()).then_some(setup.window),
            max_output_tokens: self.settings.max_output_tokens,
            temperature: None,
            format: None,
        }
    }

    /// A whole reply, of which nothing is shown.
    pub async fn complete(&self, request: &ChatRequest<'_>) -> Result<Received, ModelError> {
        let (mut stream, mut text) = (self.provider.chat(request).await?, String::new());
        loop {
            match stream.next().await? {
                Piece::Delta(Channel::Text, more) => text += &more,
                Piece::End { usage, cut_off } => return Ok(Received { text, usage, cut_off, ..Received::default() }),
                _ => {}
            }
        }
    }

    /// Loads the model and has the server cache what the next request will start with. That includes
    /// a resumed history, which a shorter request would push out of the cache.
    pub async fn warm_up(&self, setup: &Setup, journal: &Journal) -> Result<(), ModelError> {
        let history = {
            let mut journal = journal.lock();

            journal.update_status(|status| status.readiness = Readiness::WarmingUp);
            let budget = self.budget(setup, &journal);
            Some(journal.history()).filter(|history| budget.estimate(setup.request_bytes(history)) < budget.threshold())
        };
        let (history, message) = (history.unwrap_or_default(), Message::Note(prompt::WARM_UP.to_owned()));
        let mut request = ChatRequest { max_output_tokens: WARM_UP_TOKENS, ..self.request(setup, &history) };
        request.messages.push(&message);
        self.complete(&request).await.map(drop)
    }
}

fn window(settings: ContextSettings, facts: ModelFacts) -> u32 {
    let automatic = match facts.in_cloud {
        true => facts.largest_window.unwrap_or(settings.cloud_fallback),
        false => facts.loaded_window.filter(|loaded| *loaded >= WINDOW_WORTH_KEEPING).unwrap_or(settings.fallback),
    };
    settings.window.unwrap_or(automatic).min(facts.largest_window.unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_follows_what_is_loaded_and_what_the_model_allows() {
        for (chosen, loaded_window, largest_window, in_cloud, expected) in [
            (None, None, None, false, 32768),
            (None, Some(4096), Some(131_072), false, 32768),
            (None, Some(16384), Some(131_072), false, 16384),
            (None, None, Some(8192), false, 8192),
            (Some(65536), Some(16384), Some(40960), false, 40960),
            (None, None, Some(131_072), true, 131_072),
            (None, None, None, true, 262_144),
        ] {
            let settings = ContextSettings { window: chosen, fallback: 32768, cloud_fallback: 262_144 };
            assert_eq!(
                window(settings, ModelFacts { loaded_window, largest_window, in_cloud, ..ModelFacts::default() }),
                expected
            );
        }
    }
}
