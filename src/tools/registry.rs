//! Which tools a model has, and which of them it is told of.

use anyhow::{Result, anyhow};
use async_trait::async_trait;

use super::builtin::{
    agent_actions, apply_patch, ask_user, delete_file, finish, git_diff, list_files, project_context, read_file,
    replace_text, run_command, search, task, text_edit, verify_goal, web_fetch, write_file,
};
use super::*;
use crate::protocol::{FileDiff, Permission, Policy, RunningCommand, ToolCall, ToolSpec};
use crate::workspace::process::live_command::Progress;
use crate::workspace::snapshots::ChangeScope;

/// Under this many tokens of context, only the core tools are worth their schemas.
const ROOMY_WINDOW: u32 = 8192;
/// The same threshold for the tools that only organise the work, or do what a core tool can do too.
const WIDE_WINDOW: u32 = 16384;

struct Registered {
    tool: Arc<dyn Tool>,
    /// The tool's description, without the arguments that cannot matter here.
    spec: ToolSpec,
    /// Whether the model is told of the tool. An unlisted tool still runs if it is called.
    is_listed: bool,
}

impl Registered {
    fn new(tool: Arc<dyn Tool>, is_listed: bool) -> Self {
        Self { spec: tool.spec().clone(), tool, is_listed }
    }

    /// Returns whether the tool can do something outside the workspace that always needs a yes.
    fn reaches_outside(&self) -> bool {
        matches!(self.tool.needs(), Needs::Relay | Needs::External(ApprovalNeed::Always))
    }
}

fn register<T: BuiltinTool>(is_listed: bool) -> Registered {
    Registered::new(builtin::tool::<T>(), is_listed)
}

fn readers() -> Vec<Registered> {
    vec![
        register::<list_files::ListFiles>(true),
        register::<read_file::ReadFile>(true),
        register::<search::Search>(true),
    ]
}

/// The caller's side of a running call: it gets approvals, takes snapshots and shows progress.
#[async_trait]
pub trait Supervisor: Sync {
    fn approver(&self) -> &dyn Approver;
    /// Returns the user's hooks, if any of them is about calls.
    fn call_hooks(&self) -> Option<&dyn CallHooks> {
        None
    }
    /// Notes that the call's arguments have been changed, by a hook or by the correction of a path.
    fn rewritten(&self, _: &ToolCall) {}
    fn planned(&self, diffs: &[FileDiff]);
    /// Takes the snapshot for a command ahead of its start. Returns whether there will be an undo.
    async fn snapshot_ahead(&self) -> bool;
    /// Notes that the call has any approval that it needs, and is about to run. `scope` is what it can change.
    async fn starting(&self, scope: Option<ChangeScope>);
    /// Notes the command into whose terminal the user can step from now on, or that it has ended.
    fn show_running(&self, command: Option<RunningCommand>);
    fn progress(&self, progress: Progress);
    /// Notes that the call has run. It follows each `starting` that had a scope.
    async fn finished(&self);
    fn may_detach(&self) -> Result<()>;
    /// Runs the command in the background, and reports its first output.
    async fn detach(&self, spec: CommandSpec, context: &Context) -> ToolOutput;
    async fn run_agent_action(&self, agent_action: AgentAction) -> Result<ToolOutput>;
}

/// Which of the tools that involve someone else can matter.
#[derive(Clone, Copy, Default)]
pub struct Teamwork {
    /// Someone can answer a question.
    pub has_user: bool,
    /// Someone sees titles.
    pub is_interactive: bool,
    /// Commands may be left running in the background.
    pub allows_tasks: bool,
    pub has_relay: bool,
    /// Another instance is running.
    pub has_peers: bool,
}

/// The tools that a model can call, built-in and external, and the dispatch of calls to them.
#[derive(Default)]
pub struct ToolRegistry {
    tools: Vec<Registered>,
}

impl ToolRegistry {
    pub fn new(policy: Policy, window: u32, lists_finish: bool) -> Self {
        let mut tools = readers();
        tools.extend([
            register::<write_file::WriteFile>(true),
            register::<replace_text::ReplaceText>(true),
            register::<apply_patch::ApplyPatch>(window >= WIDE_WINDOW),
            register::<delete_file::DeleteFile>(window >= ROOMY_WINDOW),
            register::<git_diff::GitDiff>(window >= WIDE_WINDOW),
            register::<run_command::RunCommand>(true),
            register::<finish::Finish>(lists_finish),
        ]);
        let permissions = [(Needs::Edits, policy.edits), (Needs::Commands, policy.commands)];
        tools.retain(|entry| !permissions.contains(&(entry.tool.needs(), Permission::Deny)));
        let mut tool_registry = Self { tools };
        if !policy.sandboxed {
            tool_registry.unlist_argument("outside_sandbox");
        }
        tool_registry
    }

    /// Returns the tools that the agent calls by itself: to attach a file, to apply an edit from a reply, and to check.
    pub fn for_agent() -> Self {
        let tools = vec![
            register::<read_file::ReadFile>(false),
            register::<text_edit::TextEdits>(false),
            register::<run_command::RunCommand>(false),
        ];
        Self { tools }
    }

    /// Returns whether a window has room for a tool that only ends the turn.
    pub fn has_room_for_finish(window: u32) -> bool {
        window >= ROOMY_WINDOW
    }

    pub fn unlist_argument(&mut self, name: &str) {
        for properties in self.tools.iter_mut().filter_map(|tool| tool.spec.parameters["properties"].as_object_mut()) {
            properties.shift_remove(name);
        }
    }

    /// Returns the tools of a goal's verifier, which can only read and give its verdict.
    pub fn for_verifier() -> Self {
        let mut tools = readers();
        tools.push(register::<verify_goal::VerifyGoal>(true));
        Self { tools }
    }

    pub fn add_teamwork(&mut self, window: u32, teamwork: Teamwork) {
        let is_roomy = window >= ROOMY_WINDOW;
        let is_wide = window >= WIDE_WINDOW;
        self.tools.push(register::<ask_user::AskUser>(is_roomy && teamwork.has_user));
        if teamwork.has_relay {
            self.tools.push(register::<agent_actions::ListAgents>(is_roomy && teamwork.has_peers));
            self.tools.push(register::<agent_actions::SendAgentMessage>(is_roomy && teamwork.has_peers));
        }
        self.tools.push(register::<agent_actions::UpdatePlan>(is_wide));
        self.tools.push(register::<agent_actions::AnnounceTask>(is_wide && teamwork.is_interactive));
        self.tools.push(register::<agent_actions::Delegate>(is_wide));
    }

    /// Adds the tool that reads and stops background tasks.
    pub fn add_task_control(&mut self) {
        self.tools.push(register::<task::Task>(true));
    }

    /// Adds `web_fetch`. A window that is not wide is told of it only if it `can_matter`.
    pub fn add_web(&mut self, window: u32, can_matter: bool) {
        self.tools.push(register::<web_fetch::WebFetch>(can_matter || window >= WIDE_WINDOW));
    }

    pub fn add_memory(&mut self, window: u32) {
        self.tools.push(register::<project_context::Remember>(window >= WIDE_WINDOW));
    }

    /// Adds the tools for Skills. `has_more` says that the system prompt does not list all the Skills.
    pub fn add_skills(&mut self, has_more: bool) {
        self.tools.push(register::<project_context::ActivateSkill>(true));
        self.tools.push(register::<project_context::ReadSkillResource>(true));
        self.tools.extend(has_more.then(|| register::<project_context::DiscoverSkills>(true)));
    }

    /// Tells the model of `delegate` whatever the window, since there are named agents for it.
    pub fn list_delegate(&mut self) {
        for entry in self.tools.iter_mut().filter(|entry| entry.spec.name == agent_actions::Delegate::NAME) {
            entry.is_listed = true;
        }
    }

    /// Returns the description of `delegate`, if the model has that tool and is not told of it.
    pub fn unlisted_delegate(&self) -> Option<&ToolSpec> {
        self.tools
            .iter()
            .find(|entry| entry.spec.name == agent_actions::Delegate::NAME && !entry.is_listed)
            .map(|entry| &entry.spec)
    }

    /// Keeps only those of the tools so far that a filter allows, and holds their calls against it.
    pub fn restricted(mut self, filter: &ToolFilter) -> Self {
        self.tools.retain(|entry| filter.allows(&entry.spec.name));
        for entry in &mut self.tools {
            entry.tool = filter.around(entry.tool.clone());
        }
        self
    }

    /// Adds a tool that is not one of ours.
    pub fn add(&mut self, tool: Arc<dyn Tool>) {
        self.tools.push(Registered::new(tool, true));
    }

    fn named(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.tools.iter().find(|entry| entry.spec.name == name).map(|entry| &entry.tool)
    }

    fn listed(&self) -> impl Iterator<Item = &Registered> {
        self.tools.iter().filter(|tool| tool.is_listed)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.listed().any(|tool| tool.spec.name == name)
    }

    /// Returns whether a call is to one of the tools, in our spelling or in another agent's.
    pub fn understands(&self, call: &ToolCall) -> bool {
        self.named(&self.interpret(call).name).is_some()
    }

    pub fn kind_of(&self, name: &str) -> Option<ToolKind> {
        self.named(name).map(|tool| tool.kind())
    }

    pub fn is_edit(&self, name: &str) -> bool {
        self.named(name).is_some_and(|tool| tool.needs() == Needs::Edits)
    }

    /// Returns the tools that the model is offered.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.specs_where(|_| true)
    }

    /// Returns those of the offered tools that a request about the workspace alone can need.
    pub fn workspace_specs(&self) -> Vec<ToolSpec> {
        self.specs_where(|entry| !entry.reaches_outside())
    }

    /// Our own tools come last, where a small model heeds them best.
    fn specs_where(&self, is_wanted: impl Fn(&Registered) -> bool) -> Vec<ToolSpec> {
        let mut listed: Vec<_> = self.listed().filter(|entry| is_wanted(entry)).collect();
        listed.sort_by_key(|entry| match entry.tool.needs() {
            Needs::Relay => 0,
            Needs::External(_) => 1,
            _ => 2,
        });
        listed.into_iter().map(|entry| entry.spec.clone()).collect()
    }

    /// Returns the call in our own spelling, as far as it is evident what it means.
    pub fn interpret(&self, call: &ToolCall) -> ToolCall {
        let names: Vec<_> = self.tools.iter().map(|entry| entry.spec.name.as_str()).collect();
        let exact = names.iter().copied().find(|name| *name == call.name);
        let Some(name) = exact.or_else(|| aliases::tool(&call.name, &call.arguments, &names)) else {
            return call.clone();
        };
        let arguments = aliases::arguments(name, &call.name, &call.arguments);
        ToolCall { id: call.id.clone(), name: name.to_owned(), arguments }
    }

    /// Plans a call, gets any approval and carries it out. `alone` says that the reply made no other call.
    pub async fn call(
        &self,
        call: &ToolCall,
        alone: bool,
        context: &Context,
        supervisor: &dyn Supervisor,
    ) -> ToolOutput {
        let call = self.interpret(call);
        let result = match self.named(&call.name) {
            Some(tool) => dispatch::call(tool, &call, alone, context, supervisor).await,
            None => Ok(ToolOutput::model_mistake(self.unknown_tool(&call.name), context)),
        };
        let output = ToolOutput::of(result, context);
        tracing::debug!(tool = call.name, output.succeeded, "a call has ended");
        output
    }

    fn unknown_tool(&self, name: &str) -> anyhow::Error {
        let names: Vec<_> = self.specs().into_iter().map(|spec| spec.name).collect();
        let name = &name[..name.floor_char_boundary(100)];
        match names.iter().find(|known| strsim::damerau_levenshtein(known, name) <= 2) {
            Some(nearest) => anyhow!("there is no tool {name:?} here. Call {nearest}."),
            None => anyhow!("there is no tool {name:?} here. Call one of these: {}.", names.join(", ")),
        }
    }
}
