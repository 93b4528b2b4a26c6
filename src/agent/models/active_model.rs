//! A chosen model, and the start of every request to it, which is settled once and then frozen.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::edit_format::EditRecord;
use super::load_state::LoadState;
use super::onboarding::memory::Memory;
use super::preparation::ReportTarget;
use super::provider_registry::{PendingChoice, Proof};
use crate::agent::context::budget::{Budget, tool_bytes, total_bytes};
use crate::agent::context::project::ProjectContext;
use crate::agent::context::project::prompt_sections::{PromptSections, Room};
use crate::agent::context::{pictures, prompts};
use crate::agent::session::journal::JournalState;
use crate::agent::session::saved_rules;
use crate::agent::trace::Tracer;
use crate::agent::turn::response_stream::send_warm_up;
use crate::agent::turn::routing;
use crate::config::{ContextSettings, EditFormat, Kind, ProviderSettings, Settings};
use crate::extensions::agents::Agent;
use crate::model::{self, ChatRequest, DEFAULT_OUTPUT_LIMIT, Failure, Hosting, ModelError, ModelInfo, Provider};
use crate::protocol::{History, Message, Note, Notice, Permission, Readiness, RequestSize, ToolSpec};
use crate::tools::{Context, Teamwork, ToolFilter, ToolRegistry, ToolSessionState};

/// A loaded model keeps a window of this size or more, which spares a reload.
pub const WINDOW_WORTH_KEEPING: u32 = 16384;
/// A Modelfile that names less than this is meant for chat, and leaves no room beside our prompt and tools.
const MIN_USABLE_WINDOW: u32 = 4096;
const WARM_UP_TOKENS: u32 = 8;
const STAGED_WARM_UP_TOKENS: u32 = 64;
/// The most bytes for each token of the window that a request's start may take; at three bytes a token, 60%.
const START_BYTES_PER_TOKEN: f64 = 1.8;
/// The same limit for a request's start together with the active Skills.
const START_AND_SKILL_BYTES_PER_TOKEN: f64 = 2.1;
/// The most MCP tools in a request. OpenAI takes 128 tools, and some of them are ours.
const MAX_EXTERNAL_TOOLS: usize = 112;

/// The part of the agent's shared services that a model needs.
#[derive(Clone)]
pub struct ModelServices {
    pub project_context: Arc<ProjectContext>,
    pub tracer: Arc<Tracer>,
    pub teamwork: Teamwork,
}

/// The tools that are offered only once they can matter. They stay from then on, since each change costs the cache.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RareTools {
    pub finish: bool,
    pub relay: bool,
    pub tasks: bool,
    pub web: bool,
}

/// All that the start of a request depends on, besides the model and its window.
#[derive(PartialEq)]
struct SetupKey {
    project_context: (u64, usize),
    rare_tools: RareTools,
    edits_in_text: bool,
}

/// The part that a model plays, which decides its system prompt and its tools.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Main,
    SubAgent(Arc<Agent>),
    Verifier,
}

impl Role {
    pub fn name(&self) -> &str {
        match self {
            Self::Main => "agent",
            Self::SubAgent(agent) => &agent.name,
            Self::Verifier => "verifier",
        }
    }

    /// Returns the tools to which a named agent's file restricts it.
    pub fn tool_filter(&self) -> &ToolFilter {
        match self {
            Self::SubAgent(agent) => &agent.tools,
            Self::Main | Self::Verifier => ToolFilter::NONE,
        }
    }
}

/// The model in use, with its provider and what has been learnt about it.
pub struct ActiveModel {
    pub role: Role,
    /// The model's name, which is empty while none is chosen.
    pub name: String,
    pub server: ProviderSettings,
    /// The context window that the user has chosen, in tokens, or `None` for an automatic one.
    pub chosen_window: Option<u32>,
    pub provider: Arc<dyn Provider>,
    pub settings: Arc<Settings>,
    pub project_context: Arc<ProjectContext>,
    pub tracer: Arc<Tracer>,
    teamwork: Teamwork,
    rare_tools: Mutex<RareTools>,
    pub edit_record: EditRecord,
    pub load_state: LoadState,
    pending_choice: Mutex<PendingChoice>,
    setup: Mutex<Option<Arc<ModelSetup>>>,
    /// A lock that is held while the server is asked to describe the model.
    asking: tokio::sync::Mutex<()>,
}

/// What every request to a model starts from: its abilities, its window, the system prompt and the tools.
pub struct ModelSetup {
    pub info: ModelInfo,
    /// The context window in tokens. It is fixed, because the server reloads the model whenever it changes.
    pub window: u32,
    pub tool_registry: ToolRegistry,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub tool_bytes: usize,
    pub sections: PromptSections,
    key: SetupKey,
}

impl ModelSetup {
    pub fn room_for_skills(&self) -> usize {
        ((f64::from(self.window) * START_AND_SKILL_BYTES_PER_TOKEN) as usize)
            .saturating_sub(self.system.len() + self.tool_bytes)
    }

    pub fn request_size(&self, history: &History) -> RequestSize {
        RequestSize { bytes: self.request_bytes(history), picture_tokens: self.picture_tokens(&history.messages) }
    }

    pub fn picture_tokens(&self, messages: &[Message]) -> u32 {
        if self.info.lacks_vision() { 0 } else { pictures::tokens(messages) }
    }

    pub fn request_bytes(&self, history: &History) -> usize {
        let start = prompts::with_checkpoint(&self.system, history).len() + self.tool_bytes;
        let lesson = if self.key.edits_in_text { prompts::text_edit_bytes(&history.messages) } else { 0 };
        start + lesson + total_bytes(&history.messages)
    }
}

impl ActiveModel {
    pub fn new(server: ProviderSettings, chosen_window: Option<u32>, model_services: ModelServices) -> Arc<Self> {
        let provider = model::provider(&server, &model_services.project_context.settings);
        Self::in_role(Role::Main, server, provider, chosen_window, model_services)
    }

    fn in_role(
        role: Role,
        server: ProviderSettings,
        provider: Arc<dyn Provider>,
        chosen_window: Option<u32>,
        model_services: ModelServices,
    ) -> Arc<Self> {
        let ModelServices { project_context, tracer, teamwork } = model_services;
        let name = server.model.clone().unwrap_or_default();
        let settings = project_context.settings.clone();

        let web = saved_rules::allows_any_host(&settings);
        Arc::new(Self {
            edit_record: EditRecord::load(&server, &settings),
            rare_tools: Mutex::new(RareTools { relay: teamwork.has_peers, web, ..RareTools::default() }),
            role,
            name,
            server,
            chosen_window,
            provider,
            settings,
            project_context,
            tracer,
            teamwork,
            load_state: LoadState::default(),
            pending_choice: Mutex::default(),
            setup: Mutex::default(),
            asking: tokio::sync::Mutex::default(),
        })
    }

    pub fn model_services(&self) -> ModelServices {
        ModelServices {
            project_context: self.project_context.clone(),
            tracer: self.tracer.clone(),
            teamwork: self.teamwork,
        }
    }

    /// Returns the same model with the same window, so that the server need not load it again. What happens to the
    /// copy leaves the start of this model's requests as it is.
    pub fn copy_as(&self, role: Role) -> Arc<Self> {
        let model_services = ModelServices { project_context: self.project_context.copy(), ..self.model_services() };
        let copy = Self::in_role(role, self.server.clone(), self.provider.clone(), self.chosen_window, model_services);
        if let Some(setup) = self.known_setup() {
            copy.settle(setup.info, setup.window);
            if self.is_resident() {
                copy.load_state.answered(0, &setup);
            }
        }
        copy
    }

    pub fn for_sub_agent(&self, role: Role) -> Arc<Self> {
        let copy = self.copy_as(role);
        if let Some(setup) = self.known_setup() {
            // The sub-agent's requests will push ours out of the server's cache.
            self.load_state.answered(0, &setup);
        }
        copy
    }

    /// Returns another model on the same server for a sub-agent, or why that cannot be had.
    pub async fn other_for_sub_agent(&self, role: Role, name: &str) -> Result<Arc<Self>, String> {
        // Some servers describe any name, and refuse it only in a request.
        let listed = self.provider.models().await.unwrap_or_default();
        if !listed.is_empty() && !listed.iter().any(|model| is_same_model(&model.name, name)) {
            return Err(format!("{} has no such model.", self.server.name));
        }
        let server = ProviderSettings { model: Some(name.to_owned()), ..self.server.clone() };
        let model_services = ModelServices { project_context: self.project_context.copy(), ..self.model_services() };
        let other = Self::in_role(role, server, self.provider.clone(), self.chosen_window, model_services);
        if !other.setup().await.map_err(|error| error.sentence())?.info.calls_tools {
            return Err("It cannot call tools.".to_owned());
        }
        if let Some(setup) = self.known_setup() {
            // The other model may push ours out of the server's memory.
            self.load_state.answered(0, &setup);
        }
        Ok(other)
    }

    /// Returns the key under which the model's window is remembered.
    pub fn key(server: &ProviderSettings) -> String {
        let name = server.model.as_deref().unwrap_or_default();
        if server.name == "ollama" { name.to_owned() } else { format!("{} {name}", server.name) }
    }

    pub fn remember_if_it_works(&self, pending_choice: PendingChoice) {
        *self.pending_choice.lock() = pending_choice;
    }

    pub fn save_proven_choice(&self, proof: Proof, journal: &mut JournalState) {
        let mut pending_choice = self.pending_choice.lock();
        if let Some(Err(error)) = self.settings.home.as_ref().map(|home| pending_choice.save(proof, home)) {
            journal.notify(Notice::warning(format!("The choice cannot be remembered. {error}")));
        }
    }

    /// Returns the setup if the server has described the model already.
    pub fn known_setup(&self) -> Option<Arc<ModelSetup>> {
        let mut kept = self.setup.lock();
        if let Some(stale) = kept.as_mut().filter(|setup| setup.key != self.setup_key(setup.info)) {
            *stale = Arc::new(self.setup_for(stale.info, stale.window));
        }
        kept.clone()
    }

    /// Returns the model's setup, for which the server is asked until it has answered once.
    pub async fn setup(&self) -> Result<Arc<ModelSetup>, ModelError> {
        let _alone = self.asking.lock().await;
        if let Some(setup) = self.known_setup() {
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
        let info = self.provider.describe(&self.name).await?;
        let window = match self.fitting_window(info).await {
            Some(fallback) => self.window(info, ContextSettings { fallback, ..self.settings.context }),
            None => self.window(info, self.settings.context),
        };
        Ok(self.settle(info, window))
    }

    /// Returns the largest window that fits this machine's memory, if the model runs here and the choice is ours.
    async fn fitting_window(&self, info: ModelInfo) -> Option<u32> {
        let is_open = self.chosen_window.is_none() && !self.settings.context.fallback_is_set;
        let footprint = info.footprint.filter(|_| is_open && self.server.host.is_loopback())?;
        tokio::task::spawn_blocking(Memory::measure).await.ok()??.max_window(footprint)
    }

    fn setup_key(&self, info: ModelInfo) -> SetupKey {
        let is_forbidden = self.settings.models.get(&self.name).edit_format == EditFormat::Tools;
        let needs_text = self.edit_record.uses_text() || (!info.calls_tools && !is_forbidden);
        let may_edit = self.role != Role::Verifier
            && self.settings.edits != Permission::Deny
            && self.role.tool_filter().allows_edits();
        SetupKey {
            project_context: self.project_context.revision(),
            rare_tools: *self.rare_tools.lock(),
            edits_in_text: needs_text && may_edit,
        }
    }

    /// Returns whether the model is asked to write its edits in its reply.
    pub fn edits_in_text(&self) -> bool {
        self.known_setup().is_some_and(|setup| setup.key.edits_in_text)
    }

    /// Offers these tools too, from the next request on.
    pub fn offer(&self, wanted: RareTools) {
        let mut offered = self.rare_tools.lock();
        offered.finish |= wanted.finish;
        offered.relay |= wanted.relay;
        offered.tasks |= wanted.tasks;
        offered.web |= wanted.web;
    }

    fn settle(&self, info: ModelInfo, window: u32) -> Arc<ModelSetup> {
        self.setup.lock().insert(Arc::new(self.setup_for(info, window))).clone()
    }

    /// Changes the setup to fit what only a request could show. This loses the server's cache.
    pub fn revise(&self, info: ModelInfo, window: u32, journal: &mut JournalState) {
        self.settle(info, window);
        self.show_context(journal);
    }

    /// Goes on with the `info` that the refusal `error` has shown, and tells the user what they would notice.
    pub fn correct(&self, info: ModelInfo, error: &ModelError, setup: &ModelSetup, journal: &mut JournalState) {
        let window = setup.window.min(info.max_window.unwrap_or(u32::MAX));
        self.revise(info, window, journal);
        // A warm-up must not write into a session that may still be empty.
        let mut warn = |text: String| match journal.turn() {
            Some(_) => journal.warn(text),
            None => journal.notify(Notice::warning(text)),
        };
        if error.kind == Failure::OverRateLimit {
            warn(format!("Your account's rate limit is {window} tokens a minute, so each request is kept below that."));
        } else if window < setup.window {
            warn(format!("The server's context window is only {window} tokens."));
        }
        // An automatic cap that was only a guess is lowered without a word.
        let is_surprising = error.kind == Failure::NoCredit || self.settings.max_output_tokens.is_some();
        if let Some(cap) = info.max_output.filter(|_| is_surprising && info.max_output != setup.info.max_output) {
            warn(format!("{} Replies are capped at {cap} tokens for the rest of this run.", error.sentence()));
        }
        if info.lacks_vision() && !setup.info.lacks_vision() {
            warn(format!("{} From now on the model gets a note in each picture's place.", error.sentence()));
        }
        if setup.info.calls_tools && !info.calls_tools {
            warn(error.message.clone());
            self.say_no_tools(journal);
        }
    }

    pub fn say_no_tools(&self, journal: &mut JournalState) {
        let text = format!(
            "No tools: {} cannot search or run commands, and sees only the files that a request is about.",
            self.name
        );
        journal.update_status(|status| status.cautions.push(text.clone()));
        journal.notify(Notice::warning(text));
    }

    pub fn assumed_setup(&self) -> ModelSetup {
        let info = ModelInfo { calls_tools: true, ..ModelInfo::default() };
        self.setup_for(info, self.window(info, self.settings.context))
    }

    fn window(&self, info: ModelInfo, settings: ContextSettings) -> u32 {
        window(ContextSettings { window: self.chosen_window, ..settings }, info)
    }

    fn prompt_and_tools(&self, info: ModelInfo, window: u32, rare: RareTools) -> (String, ToolRegistry) {
        let settings = &self.settings;
        let system = prompts::system(&self.settings, info.calls_tools);
        let lists_finish = settings.guards.require_finish || (rare.finish && ToolRegistry::has_room_for_finish(window));
        let mut tool_registry = ToolRegistry::new(ToolSessionState::new(settings).policy(), window, lists_finish);
        tool_registry.add_web(window, rare.web);
        if !self.teamwork.allows_tasks || self.role != Role::Main {
            tool_registry.unlist_argument("background");
        }
        match &self.role {
            _ if !info.calls_tools => (system, ToolRegistry::default()),
            Role::Main => {
                if settings.home.is_some() {
                    tool_registry.add_memory(window);
                }
                if rare.tasks {
                    tool_registry.add_task_control();
                }
                tool_registry.add_teamwork(window, Teamwork { has_peers: rare.relay, ..self.teamwork });
                (system, tool_registry)
            }
            Role::SubAgent(agent) => {
                let own = &agent.prompt[..agent.prompt.floor_char_boundary(max_agent_prompt_bytes(window))];
                (system + prompts::SUB_AGENT + &prompts::agent_role(own), tool_registry.restricted(&agent.tools))
            }
            Role::Verifier => (prompts::verifier(settings), ToolRegistry::for_verifier()),
        }
    }

    fn setup_for(&self, info: ModelInfo, window: u32) -> ModelSetup {
        let settings = &self.settings;
        let key = self.setup_key(info);
        let (own, mut tool_registry) = self.prompt_and_tools(info, window, key.rare_tools);
        let takes_more = info.calls_tools && self.role != Role::Verifier;
        let taken = own.len() + tool_registry.specs().iter().map(tool_bytes).sum::<usize>();
        let max_tools =
            if matches!(self.server.kind, Kind::Ollama | Kind::Anthropic) { usize::MAX } else { MAX_EXTERNAL_TOOLS };
        let bytes = ((f64::from(window) * START_BYTES_PER_TOKEN) as usize).saturating_sub(taken);
        let room = Room {
            bytes,
            tools: takes_more.then_some(max_tools),
            window,
            delegate_bytes: (self.role == Role::Main).then(|| tool_registry.unlisted_delegate().map_or(0, tool_bytes)),
            filter: self.role.tool_filter(),
        };
        let sections = PromptSections::new(&self.project_context.context_snapshot(), settings, room);
        if sections.has_agents {
            tool_registry.list_delegate();
        }
        if sections.has_skills {
            tool_registry.add_skills(sections.has_more_skills);
        }
        for tool in &sections.tools {
            tool_registry.add(tool.clone());
        }
        let system = own + &sections.project_text + &sections.about_tools;
        let tools = tool_registry.specs();
        ModelSetup {
            info,
            window,
            tool_registry,
            system,
            tool_bytes: tools.iter().map(tool_bytes).sum(),
            tools,
            sections,
            key,
        }
    }

    /// Limits tool output to fit the window. At some three bytes a token, no result then takes much over a third of it.
    pub fn fit(&self, context: Context) -> Context {
        let window = self.known_setup().map_or(usize::MAX, |setup| setup.window as usize);
        Context { output_limit: context.output_limit.min(window), ..context }
    }

    pub fn budget(&self, setup: &ModelSetup, journal: &JournalState) -> Budget {
        let max_output = self.max_output(setup);
        Budget {
            window: setup.window,
            max_output,
            reserved_output: self.settings.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_LIMIT).min(max_output),
            settings: self.settings.compaction,
            accounting: journal.header().accounting,
        }
    }

    /// Returns the most tokens that one reply may take.
    pub fn max_output(&self, setup: &ModelSetup) -> u32 {
        let reasoning = setup.info.thinking.fit(self.settings.reasoning);
        let has_effort = reasoning.effort().is_some() && !reasoning.is_off();
        match self.settings.max_output_tokens {
            Some(chosen) => chosen.min(setup.info.max_output.unwrap_or(u32::MAX)),
            None => setup.info.automatic_output_limit(setup.window, has_effort),
        }
    }

    pub fn show_context(&self, journal: &mut JournalState) {
        let known = self.known_setup();
        let setup = known.as_deref();
        let used = setup.map(|setup| self.budget(setup, journal).meter(setup.request_size(&journal.history())));
        let cost = journal.header().accounting.total.cost;
        journal.update_status(|status| {
            status.context_window = setup.map(|setup| setup.window);
            status.context_used = used;
            status.lacks_vision = setup.is_some_and(|setup| setup.info.lacks_vision());
            status.cost = cost;
        });
    }

    pub fn request<'a>(&'a self, setup: &'a ModelSetup, history: &'a History) -> ChatRequest<'a> {
        let own = self.settings.models.get(&self.name);
        let messages = if setup.info.calls_tools {
            history.messages.iter().map(Cow::Borrowed).collect()
        } else {
            prompts::without_calls(&history.messages)
        };
        ChatRequest {
            model: &self.name,
            info: setup.info,
            system: prompts::with_checkpoint(&setup.system, history),
            tools: &setup.tools,
            messages: if setup.key.edits_in_text { prompts::asking_for_text_edits(messages) } else { messages },
            reasoning: self.settings.reasoning,
            window: (setup.info.hosting == Hosting::Managed || self.chosen_window.is_some()).then_some(setup.window),
            max_output_tokens: self.max_output(setup),
            temperature: own.temperature,
            sampling: &own.sampling,
            format: None,
            stream: self.settings.stream,
        }
    }

    pub fn is_staged(&self, setup: &ModelSetup) -> bool {
        self.settings.staged && setup.info.calls_tools && self.role == Role::Main
    }

    /// Loads the model and has the server cache what the next request will start with. That includes
    /// a resumed history, which a shorter request would push out of the cache.
    ///
    /// A refusal that corrects the setup is no error.
    pub async fn warm_up(&self, setup: &ModelSetup, target: &ReportTarget) -> Result<(), ModelError> {
        let history = target.with(|journal| {
            journal.update_status(|status| status.readiness = Readiness::WarmingUp);
            let budget = self.budget(setup, journal);
            Some(journal.history()).filter(|history| budget.estimate(setup.request_size(history)) < budget.threshold())
        });
        let history = history.unwrap_or_default();
        let message = Message::Note(Note::instruction(prompts::WARM_UP));
        let mut request = if self.is_staged(setup) {
            ChatRequest { max_output_tokens: STAGED_WARM_UP_TOKENS, ..routing::request(self, setup, &history) }
        } else {
            ChatRequest { max_output_tokens: WARM_UP_TOKENS, ..self.request(setup, &history) }
        };
        request.messages.push(Cow::Borrowed(&message));
        if let Err(error) = send_warm_up(self, &request).await {
            let Some(info) = model::corrected_info(&error, &request, setup.window) else { return Err(error) };
            target.with(|journal| self.correct(info, &error, setup, journal));
            return Ok(());
        }
        target.with(|journal| self.save_proven_choice(Proof::ModelReplies, journal));
        self.load_state.answered(if self.is_staged(setup) { 0 } else { setup.request_bytes(&history) }, setup);
        Ok(())
    }
}

/// Returns the most of a named agent's prompt that is sent. It is half of what a request's start may take.
pub fn max_agent_prompt_bytes(window: u32) -> usize {
    (f64::from(window) * START_BYTES_PER_TOKEN / 2.0) as usize
}

/// Returns whether two names are those of one model. Ollama's tag `latest` can be left out.
pub fn is_same_model(left: &str, right: &str) -> bool {
    left.trim_end_matches(":latest") == right.trim_end_matches(":latest")
}

fn window(settings: ContextSettings, info: ModelInfo) -> u32 {
    let automatic = match info.hosting {
        Hosting::Cloud => info.max_window.unwrap_or(settings.cloud_fallback),
        Hosting::Local => info.max_window.unwrap_or(settings.fallback),
        Hosting::Managed => {
            let configured = info.configured_window.filter(|window| *window >= MIN_USABLE_WINDOW);
            let loaded = info.loaded_window.filter(|window| *window >= WINDOW_WORTH_KEEPING);
            configured.or(loaded).unwrap_or(settings.fallback)
        }
    };
    settings.window.unwrap_or(automatic).min(info.max_window.unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_follows_what_is_loaded_and_what_the_model_allows() {
        for (chosen, loaded_window, max_window, hosting, expected) in [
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
                window(settings, ModelInfo { loaded_window, max_window, hosting, ..ModelInfo::default() }),
                expected
            );
        }
    }
}
