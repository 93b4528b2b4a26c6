//! A chosen model, and the start of every request to it, which is settled once and then frozen.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

use super::budget::{Budget, tool_bytes, total_bytes};
use super::edit_format::EditRecord;
use super::exchange::complete;
use super::journal::{Journal, State};
use super::knowledge::Knowledge;
use super::knowledge::briefing::{Briefing, Room};
use super::onboarding::memory::Memory;
use super::residence::Residence;
use super::servers::{Memo, Proof};
use super::trace::Tracer;
use super::{prompt, routing};
use crate::config::{ContextSettings, EditFormat, Kind, ProviderSettings, Rule, Settings};
use crate::model::{self, ChatRequest, Failure, Hosting, ModelError, ModelFacts, Provider, USUAL_OUTPUT_LIMIT};
use crate::protocol::{History, Message, Notice, Readiness, ToolSpec};
use crate::tools::{Context, Ledger, Teamwork, Toolbox};

/// A loaded model keeps a window of this size or more, which spares a reload.
pub const WINDOW_WORTH_KEEPING: u32 = 16384;
/// A Modelfile that names less than this is meant for chat, and leaves no room beside our prompt and tools.
const SMALLEST_USABLE_WINDOW: u32 = 4096;
const WARM_UP_TOKENS: u32 = 8;
const STAGED_WARM_UP_TOKENS: u32 = 64;
/// The most bytes for each token of the window that a request's start may take; at three bytes a token, 60%.
const START_BYTES: f64 = 1.8;
/// The same with the active Skills.
const START_AND_SKILL_BYTES: f64 = 2.1;
/// OpenAI takes 128 in a request, and some are ours.
const MOST_FOREIGN_TOOLS: usize = 112;

/// What all the models of a run share.
#[derive(Clone)]
pub struct Kit {
    pub knowledge: Arc<Knowledge>,
    pub tracer: Arc<Tracer>,
    pub teamwork: Teamwork,
}

/// The tools that are offered only once they can matter. They stay from then on, since each change costs the cache.
#[derive(Clone, Copy, PartialEq)]
pub struct RareTools {
    pub finish: bool,
    pub relay: bool,
}

/// All that the start of a request depends on, besides the model and its window.
#[derive(PartialEq)]
struct Stamp {
    knowledge: (u64, usize),
    rare_tools: RareTools,
    edits_in_text: bool,
}

/// Decides the prompt and the tools.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Lead,
    /// A sub-agent, by its name.
    Helper(String),
    Verifier,
}

impl Role {
    pub fn name(&self) -> &str {
        match self {
            Self::Lead => "agent",
            Self::Helper(name) => name,
            Self::Verifier => "verifier",
        }
    }
}

pub struct Model {
    pub role: Role,
    /// Empty while none is chosen.
    pub name: String,
    pub server: ProviderSettings,
    /// `None` is automatic.
    pub chosen_window: Option<u32>,
    pub provider: Arc<dyn Provider>,
    pub settings: Arc<Settings>,
    pub knowledge: Arc<Knowledge>,
    pub tracer: Arc<Tracer>,
    teamwork: Teamwork,
    rare_tools: Mutex<RareTools>,
    pub edit_record: EditRecord,
    pub residence: Residence,
    memo: Mutex<Memo>,
    setup: Mutex<Option<Arc<Setup>>>,
    /// Held while the server is asked for the facts.
    asking: tokio::sync::Mutex<()>,
}

pub struct Setup {
    pub facts: ModelFacts,
    /// Fixed, because the server reloads the model whenever it changes.
    pub window: u32,
    pub toolbox: Toolbox,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub tool_bytes: usize,
    pub briefing: Briefing,
    stamp: Stamp,
}

impl Setup {
    pub fn room_for_skills(&self) -> usize {
        ((f64::from(self.window) * START_AND_SKILL_BYTES) as usize).saturating_sub(self.system.len() + self.tool_bytes)
    }

    pub fn request_bytes(&self, history: &History) -> usize {
        let start = prompt::with_checkpoint(&self.system, history).len() + self.tool_bytes;
        let lesson = if self.stamp.edits_in_text { prompt::text_edit_bytes(&history.messages) } else { 0 };
        start + lesson + total_bytes(&history.messages)
    }
}

impl Model {
    pub fn new(server: ProviderSettings, chosen_window: Option<u32>, kit: Kit) -> Arc<Self> {
        let provider = model::provider(&server, &kit.knowledge.settings);
        Self::in_role(Role::Lead, server, provider, chosen_window, kit)
    }

    fn in_role(
        role: Role,
        server: ProviderSettings,
        provider: Arc<dyn Provider>,
        chosen_window: Option<u32>,
        kit: Kit,
    ) -> Arc<Self> {
        let Kit { knowledge, tracer, teamwork } = kit;
        let (name, settings) = (server.model.clone().unwrap_or_default(), knowledge.settings.clone());
        let (residence, memo, setup, asking) = Default::default();
        Arc::new(Self {
            edit_record: EditRecord::load(&server, &settings),
            rare_tools: Mutex::new(RareTools { finish: false, relay: teamwork.has_peers }),
            role,
            name,
            server,
            chosen_window,
            provider,
            settings,
            knowledge,
            tracer,
            teamwork,
            residence,
            memo,
            setup,
            asking,
        })
    }

    pub fn kit(&self) -> Kit {
        Kit { knowledge: self.knowledge.clone(), tracer: self.tracer.clone(), teamwork: self.teamwork }
    }

    /// The same model in the same window, so that the server need not load it again.
    pub fn aside(&self, role: Role) -> Arc<Self> {
        let kit = Kit { knowledge: self.knowledge.copy(), ..self.kit() };
        let aside = Self::in_role(role, self.server.clone(), self.provider.clone(), self.chosen_window, kit);
        if let Some(setup) = self.known() {
            aside.settle(setup.facts, setup.window);
            // Its requests will push ours out of the server's cache.
            self.residence.answered(0, &setup);
        }
        aside
    }

    /// What its window is remembered by.
    pub fn key(server: &ProviderSettings) -> String {
        let name = server.model.as_deref().unwrap_or_default();
        if server.name == "ollama" { name.to_owned() } else { format!("{} {name}", server.name) }
    }

    pub fn remember_if_it_works(&self, memo: Memo) {
        *self.memo.lock().unwrap_or_else(PoisonError::into_inner) = memo;
    }

    pub fn has_worked(&self, proof: Proof, journal: &mut State) {
        let mut memo = self.memo.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Err(error)) = self.settings.home.as_ref().map(|home| memo.save(proof, home)) {
            journal.notify(Notice::warning(format!("The choice cannot be remembered. {error}")));
        }
    }

    pub fn known(&self) -> Option<Arc<Setup>> {
        let mut kept = self.setup.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(stale) = kept.as_mut().filter(|setup| setup.stamp != self.stamp(setup.facts)) {
            *stale = Arc::new(self.setup_for(stale.facts, stale.window));
        }
        kept.clone()
    }

    /// Asks the server until it has answered once.
    pub async fn setup(&self) -> Result<Arc<Setup>, ModelError> {
        let _alone = self.asking.lock().await;
        if let Some(setup) = self.known() {
            return Ok(setup);
        } else if self.name.is_empty() {
            let text = format!("No model is chosen for {}. Name one with --model or /model.", self.server.name);
            let hindrance = self
                .provider
                .models()
                .await
                .err()
                .filter(|error| matches!(error.kind, Failure::Unreachable | Failure::NoKey));
            return Err(hindrance.unwrap_or(ModelError::new(Failure::NoSuchModel, text)));
        }
        let facts = self.provider.describe(&self.name).await?;
        let window = match self.fitting_window(facts).await {
            Some(fallback) => self.window(facts, ContextSettings { fallback, ..self.settings.context }),
            None => self.window(facts, self.settings.context),
        };
        Ok(self.settle(facts, window))
    }

    /// Returns the largest window that fits this machine's memory, if the model runs here and the choice is ours.
    async fn fitting_window(&self, facts: ModelFacts) -> Option<u32> {
        let is_open = self.chosen_window.is_none() && !self.settings.context.fallback_is_set;
        let footprint = facts.footprint.filter(|_| is_open && self.server.host.is_loopback())?;
        tokio::task::spawn_blocking(Memory::measure).await.ok()??.largest_window(footprint)
    }

    fn stamp(&self, facts: ModelFacts) -> Stamp {
        let is_forbidden = self.settings.models.get(&self.name).edit_format == EditFormat::Tools;
        let needs_text = self.edit_record.uses_text() || (!facts.calls_tools && !is_forbidden);
        let may_edit = self.role != Role::Verifier && self.settings.edits != Rule::Deny;
        Stamp {
            knowledge: self.knowledge.stamp(),
            rare_tools: *self.rare_tools.lock().unwrap_or_else(PoisonError::into_inner),
            edits_in_text: needs_text && may_edit,
        }
    }

    /// Returns whether the model is asked to write its edits in its reply.
    pub fn edits_in_text(&self) -> bool {
        self.known().is_some_and(|setup| setup.stamp.edits_in_text)
    }

    /// Offers these tools too, from the next request on.
    pub fn offer(&self, wanted: RareTools) {
        let mut offered = self.rare_tools.lock().unwrap_or_else(PoisonError::into_inner);
        offered.finish |= wanted.finish;
        offered.relay |= wanted.relay;
    }

    fn settle(&self, facts: ModelFacts, window: u32) -> Arc<Setup> {
        self.setup
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(Arc::new(self.setup_for(facts, window)))
            .clone()
    }

    /// For what only a request could show. It costs the server's cache.
    pub fn revise(&self, facts: ModelFacts, window: u32, journal: &mut State) {
        self.settle(facts, window);
        self.show_context(journal);
    }

    /// Goes on with the `facts` that the refusal `error` has shown, and tells the user what they would notice.
    pub fn correct(&self, facts: ModelFacts, error: &ModelError, setup: &Setup, journal: &mut State) {
        let window = setup.window.min(facts.largest_window.unwrap_or(u32::MAX));
        self.revise(facts, window, journal);
        // A warm-up must not write into a session that may still be empty.
        let mut warn = |text: String| match journal.turn() {
            Some(_) => journal.warn(text),
            None => journal.notify(Notice::warning(text)),
        };
        if window < setup.window {
            warn(format!("The server's context window is only {window} tokens."));
        }
        if setup.facts.calls_tools && !facts.calls_tools {
            warn(error.message.clone());
            self.say_no_tools(journal);
        }
    }

    pub fn say_no_tools(&self, journal: &mut State) {
        let text = format!(
            "No tools: {} cannot search or run commands, and sees only the files that a request is about.",
            self.name
        );
        journal.update_status(|status| status.cautions.push(text.clone()));
        journal.notify(Notice::warning(text));
    }

    pub fn assumed_setup(&self) -> Setup {
        let facts = ModelFacts { calls_tools: true, ..ModelFacts::default() };
        self.setup_for(facts, self.window(facts, self.settings.context))
    }

    fn window(&self, facts: ModelFacts, settings: ContextSettings) -> u32 {
        window(ContextSettings { window: self.chosen_window, ..settings }, facts)
    }

    fn prompt_and_tools(&self, facts: ModelFacts, window: u32, rare: RareTools) -> (String, Toolbox) {
        let (settings, system) = (&self.settings, prompt::system(&self.settings, facts.calls_tools));
        let lists_finish = settings.guards.require_finish || (rare.finish && Toolbox::has_room_for_finish(window));
        let mut toolbox = Toolbox::new(Ledger::new(settings).policy(), window, lists_finish);
        if !self.teamwork.is_interactive || self.role != Role::Lead {
            toolbox.unlist_argument("background");
        }
        match self.role {
            _ if !facts.calls_tools => (system, Toolbox::default()),
            Role::Lead => {
                settings.home.iter().for_each(|_| toolbox.add_memory(window));
                toolbox.add_teamwork(window, Teamwork { has_peers: rare.relay, ..self.teamwork });
                (system, toolbox)
            }
            Role::Helper(_) => (system + prompt::HELPER, toolbox),
            Role::Verifier => (prompt::verifier(settings), Toolbox::for_verifier()),
        }
    }

    fn setup_for(&self, facts: ModelFacts, window: u32) -> Setup {
        let settings = &self.settings;
        let stamp = self.stamp(facts);
        let (own, mut toolbox) = self.prompt_and_tools(facts, window, stamp.rare_tools);
        let takes_more = facts.calls_tools && self.role != Role::Verifier;
        let taken = own.len() + toolbox.specs().iter().map(tool_bytes).sum::<usize>();
        let most_tools =
            if matches!(self.server.kind, Kind::Ollama | Kind::Anthropic) { usize::MAX } else { MOST_FOREIGN_TOOLS };
        let bytes = ((f64::from(window) * START_BYTES) as usize).saturating_sub(taken);
        let briefing = Briefing::new(
            &self.knowledge.edition(),
            settings,
            Room { bytes, tools: takes_more.then_some(most_tools), window },
        );
        if briefing.has_skills {
            toolbox.add_skills(briefing.has_more_skills);
        }
        briefing.tools.iter().for_each(|tool| toolbox.add_foreign(tool.clone()));
        let (system, tools) = (own + &briefing.standing + &briefing.about_tools, toolbox.specs());
        Setup { facts, window, toolbox, system, tool_bytes: tools.iter().map(tool_bytes).sum(), tools, briefing, stamp }
    }

    /// At some three bytes a token, no result then takes much over a third of the window.
    pub fn fit(&self, context: Context) -> Context {
        let window = self.known().map_or(usize::MAX, |setup| setup.window as usize);
        Context { output_limit: context.output_limit.min(window), ..context }
    }

    pub fn budget(&self, setup: &Setup, journal: &State) -> Budget {
        let most_output = self.most_output(setup);
        Budget {
            window: setup.window,
            most_output,
            reserved_output: self.settings.max_output_tokens.unwrap_or(USUAL_OUTPUT_LIMIT).min(most_output),
            settings: self.settings.compaction,
            accounting: journal.header().accounting,
        }
    }

    /// Returns the most tokens that one reply may take.
    pub fn most_output(&self, setup: &Setup) -> u32 {
        let reasoning = setup.facts.thinking.fit(self.settings.reasoning);
        let has_effort = reasoning.effort().is_some() && !reasoning.is_off();
        match self.settings.max_output_tokens {
            Some(chosen) => chosen.min(setup.facts.most_output.unwrap_or(u32::MAX)),
            None => setup.facts.automatic_output_limit(setup.window, has_effort),
        }
    }

    pub fn show_context(&self, journal: &mut State) {
        let known = self.known();
        let setup = known.as_deref();
        let used = setup.map(|setup| self.budget(setup, journal).estimate(setup.request_bytes(&journal.history())));
        let cost = journal.header().accounting.total.cost;
        journal.update_status(|status| {
            status.context_window = setup.map(|setup| setup.window);
            status.context_used = used;
            status.cost = cost;
        });
    }

    pub fn request<'a>(&'a self, setup: &'a Setup, history: &'a History) -> ChatRequest<'a> {
        let own = self.settings.models.get(&self.name);
        let messages = if setup.facts.calls_tools {
            history.messages.iter().map(Cow::Borrowed).collect()
        } else {
            prompt::without_calls(&history.messages)
        };
        ChatRequest {
            model: &self.name,
            facts: setup.facts,
            system: prompt::with_checkpoint(&setup.system, history),
            tools: &setup.tools,
            messages: if setup.stamp.edits_in_text { prompt::asking_for_text_edits(messages) } else { messages },
            reasoning: self.settings.reasoning,
            window: (setup.facts.hosting == Hosting::Managed || self.chosen_window.is_some()).then_some(setup.window),
            max_output_tokens: self.most_output(setup),
            temperature: own.temperature,
            sampling: &own.sampling,
            format: None,
            stream: self.settings.stream,
        }
    }

    pub fn is_staged(&self, setup: &Setup) -> bool {
        self.settings.staged && setup.facts.calls_tools && self.role == Role::Lead
    }

    /// Loads the model and has the server cache what the next request will start with. That includes
    /// a resumed history, which a shorter request would push out of the cache.
    ///
    /// A refusal that corrects the setup is no error.
    pub async fn warm_up(&self, setup: &Setup, journal: &Journal) -> Result<(), ModelError> {
        let history = {
            let mut journal = journal.lock();

            journal.update_status(|status| status.readiness = Readiness::WarmingUp);
            let budget = self.budget(setup, &journal);
            Some(journal.history()).filter(|history| budget.estimate(setup.request_bytes(history)) < budget.threshold())
        };
        let (history, message) = (history.unwrap_or_default(), Message::Note(prompt::WARM_UP.to_owned()));
        let mut request = match self.is_staged(setup) {
            true => ChatRequest { max_output_tokens: STAGED_WARM_UP_TOKENS, ..routing::request(self, setup, &history) },
            false => ChatRequest { max_output_tokens: WARM_UP_TOKENS, ..self.request(setup, &history) },
        };
        request.messages.push(Cow::Borrowed(&message));
        if let Err(error) = complete(self, "warm-up", &request).await {
            let Some(facts) = model::corrected_facts(&error, &request, setup.window) else { return Err(error) };
            self.correct(facts, &error, setup, &mut journal.lock());
            return Ok(());
        }
        self.has_worked(Proof::ModelReplies, &mut journal.lock());
        self.residence.answered(if self.is_staged(setup) { 0 } else { setup.request_bytes(&history) }, setup);
        Ok(())
    }
}

fn window(settings: ContextSettings, facts: ModelFacts) -> u32 {
    let automatic = match facts.hosting {
        Hosting::Cloud => facts.largest_window.unwrap_or(settings.cloud_fallback),
        Hosting::Local => facts.largest_window.unwrap_or(settings.fallback),
        Hosting::Managed => {
            let configured = facts.configured_window.filter(|window| *window >= SMALLEST_USABLE_WINDOW);
            let loaded = facts.loaded_window.filter(|window| *window >= WINDOW_WORTH_KEEPING);
            configured.or(loaded).unwrap_or(settings.fallback)
        }
    };
    settings.window.unwrap_or(automatic).min(facts.largest_window.unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_follows_what_is_loaded_and_what_the_model_allows() {
        for (chosen, loaded_window, largest_window, hosting, expected) in [
            (None, None, None, Hosting::Managed, 32768),
            (None, Some(4096), Some(131_072), Hosting::Managed, 32768),
            (None, Some(16384), Some(131_072), Hosting::Managed, 16384),
            (None, None, Some(8192), Hosting::Managed, 8192),
            (Some(65536), Some(16384), Some(40960), Hosting::Managed, 40960),
            (None, None, Some(131_072), Hosting::Cloud, 131_072),
            (None, None, Some(65536), Hosting::Local, 65536),
            (None, None, None, Hosting::Local, 32768),
            (None, None, None, Hosting::Cloud, 262_144),
        ] {
            let settings =
                ContextSettings { window: chosen, fallback: 32768, fallback_is_set: false, cloud_fallback: 262_144 };
            assert_eq!(
                window(settings, ModelFacts { loaded_window, largest_window, hosting, ..ModelFacts::default() }),
                expected
            );
        }
    }
}
