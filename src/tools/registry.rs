//! Which tools are offered, and the start of every call: its plan.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::builtin::{
    apply_patch, ask_user, delete_file, finish, git_diff, list_files, project_context, read_file, replace_text,
    run_command, search, team, text_edit, verify_goal, write_file,
};
use super::secrets::Undisclosed;
use super::*;
use crate::protocol::{ApprovalRequest, FileDiff, Permission, Policy, StyledOutput, ToolCall, ToolSpec};
use crate::util::{blocking, one_line};
use crate::workspace::snapshots::ChangeScope;

/// How long planning may take. It is past every limit that a tool has of its own, so only a file system that hangs
/// reaches it.
const PLAN_TIMEOUT: Duration = Duration::from_secs(180);
/// Under this many tokens of context, only the core tools are worth their schemas.
const ROOMY_WINDOW: u32 = 8192;
/// The same threshold for the tools that only organise the work, or do what a core tool can do too.
const WIDE_WINDOW: u32 = 16384;

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    Edits,
    Commands,
    Memory,
    Relay,
}

struct Registered {
    spec: ToolSpec,
    plan: fn(&Value, &Context) -> Result<Plan>,
    needs: Needs,
    /// Whether the model is told of the tool. An unlisted tool still runs if it is called.
    is_listed: bool,
}

fn register<T: Tool>(needs: Needs, is_listed: bool) -> Registered {
    let spec =
        ToolSpec { name: T::NAME.into(), description: T::DESCRIPTION.into(), parameters: arguments::schema::<T>() };
    Registered { spec, plan: |arguments, context| arguments::parse::<T>(arguments)?.plan(context), needs, is_listed }
}

fn readers() -> Vec<Registered> {
    vec![
        register::<list_files::ListFiles>(Needs::Nothing, true),
        register::<read_file::ReadFile>(Needs::Nothing, true),
        register::<search::Search>(Needs::Nothing, true),
    ]
}

/// The caller's side of a running call: it gets approvals, takes snapshots and shows progress.
#[async_trait]
pub trait Supervisor: Sync {
    fn approver(&self) -> &dyn Approver;
    fn planned(&self, diffs: &[FileDiff]);
    /// Takes the snapshot for a command ahead of its start. Returns whether there will be an undo.
    async fn snapshot_ahead(&self) -> bool;
    /// Notes that the call has any approval that it needs, and is about to run. `reach` is what it can change.
    async fn starting(&self, reach: Option<ChangeScope>);
    fn progress(&self, printed: StyledOutput, elapsed: Duration);
    /// Notes that the call has run. It follows each `starting` that had a reach.
    async fn finished(&self);
    fn may_detach(&self) -> Result<()>;
    /// Runs the command in the background, and returns the task's name.
    fn detach(&self, spec: CommandSpec, context: &Context) -> String;
    async fn run_agent_action(&self, agent_action: AgentAction) -> Result<ToolOutput>;
}

/// Which of the tools that involve someone else can matter.
#[derive(Clone, Copy, Default)]
pub struct Teamwork {
    /// Someone can answer a question.
    pub has_user: bool,
    /// Someone sees titles, and the results of background tasks.
    pub is_interactive: bool,
    pub has_relay: bool,
    /// Another instance is running.
    pub has_peers: bool,
}

/// The tools that a model can call, built-in and external, and the dispatch of calls to them.
#[derive(Default)]
pub struct ToolRegistry {
    own: Vec<Registered>,
    external: Vec<Arc<dyn ExternalTool>>,
}

impl ToolRegistry {
    pub fn new(policy: Policy, window: u32, lists_finish: bool) -> Self {
        let mut own = readers();
        own.extend([
            register::<write_file::WriteFile>(Needs::Edits, true),
            register::<replace_text::ReplaceText>(Needs::Edits, true),
            register::<apply_patch::ApplyPatch>(Needs::Edits, window >= WIDE_WINDOW),
            register::<delete_file::DeleteFile>(Needs::Edits, window >= ROOMY_WINDOW),
            register::<git_diff::GitDiff>(Needs::Nothing, window >= WIDE_WINDOW),
            register::<run_command::RunCommand>(Needs::Commands, true),
            register::<finish::Finish>(Needs::Nothing, lists_finish),
        ]);
        let permissions = [(Needs::Edits, policy.edits), (Needs::Commands, policy.commands)];
        own.retain(|tool| !permissions.contains(&(tool.needs, Permission::Deny)));
        let mut tool_registry = Self { own, external: Vec::new() };
        if !policy.sandboxed {
            tool_registry.unlist_argument("outside_sandbox");
        }
        tool_registry
    }

    /// Returns the tools that the agent calls by itself: to attach a file, to apply an edit from a reply, and to check.
    pub fn for_agent() -> Self {
        let own = vec![
            register::<read_file::ReadFile>(Needs::Nothing, false),
            register::<text_edit::TextEdits>(Needs::Edits, false),
            register::<run_command::RunCommand>(Needs::Commands, false),
        ];
        Self { own, external: Vec::new() }
    }

    /// Returns whether a window has room for a tool that only ends the turn.
    pub fn has_room_for_finish(window: u32) -> bool {
        window >= ROOMY_WINDOW
    }

    pub fn unlist_argument(&mut self, name: &str) {
        for properties in self.own.iter_mut().filter_map(|tool| tool.spec.parameters["properties"].as_object_mut()) {
            properties.shift_remove(name);
        }
    }

    /// Returns the tools of a goal's verifier, which can only read and give its verdict.
    pub fn for_verifier() -> Self {
        let mut own = readers();
        own.push(register::<verify_goal::VerifyGoal>(Needs::Nothing, true));
        Self { own, external: Vec::new() }
    }

    pub fn add_teamwork(&mut self, window: u32, teamwork: Teamwork) {
        let is_roomy = window >= ROOMY_WINDOW;
        let is_wide = window >= WIDE_WINDOW;
        self.own.push(register::<ask_user::AskUser>(Needs::Nothing, is_roomy && teamwork.has_user));
        if teamwork.has_relay {
            self.own.push(register::<team::ListAgents>(Needs::Relay, is_roomy && teamwork.has_peers));
            self.own.push(register::<team::SendAgentMessage>(Needs::Relay, is_roomy && teamwork.has_peers));
        }
        self.own.push(register::<team::UpdatePlan>(Needs::Nothing, is_wide));
        self.own.push(register::<team::AnnounceTask>(Needs::Nothing, is_wide && teamwork.is_interactive));
        self.own.push(register::<team::Delegate>(Needs::Nothing, is_wide));
    }

    pub fn add_memory(&mut self, window: u32) {
        self.own.push(register::<project_context::Remember>(Needs::Memory, window >= WIDE_WINDOW));
    }

    /// Adds the tools for Skills. `has_more` says that the system prompt does not list all the Skills.
    pub fn add_skills(&mut self, has_more: bool) {
        self.own.push(register::<project_context::ActivateSkill>(Needs::Nothing, true));
        self.own.push(register::<project_context::ReadSkillResource>(Needs::Nothing, true));
        self.own.extend(has_more.then(|| register::<project_context::DiscoverSkills>(Needs::Nothing, true)));
    }

    pub fn add_external(&mut self, tool: Arc<dyn ExternalTool>) {
        self.external.push(tool);
    }

    fn listed(&self) -> impl Iterator<Item = &Registered> {
        self.own.iter().filter(|tool| tool.is_listed)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.listed().any(|tool| tool.spec.name == name)
    }

    /// Returns whether a call of this name would run.
    pub fn has(&self, name: &str) -> bool {
        self.names().contains(&name)
    }

    fn names(&self) -> Vec<&str> {
        let specs = self.own.iter().map(|tool| &tool.spec).chain(self.external.iter().map(|tool| tool.spec()));
        specs.map(|spec| spec.name.as_str()).collect()
    }

    pub fn is_edit(&self, name: &str) -> bool {
        self.own.iter().any(|tool| tool.spec.name == name && tool.needs == Needs::Edits)
    }

    pub fn relay_tools(&self) -> usize {
        self.listed().filter(|tool| tool.needs == Needs::Relay).count()
    }

    /// Returns the tools that the model is offered: the relay's first, then the external ones, then the rest of ours.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let own = |for_relay| {
            self.listed().filter(move |tool| (tool.needs == Needs::Relay) == for_relay).map(|tool| &tool.spec)
        };
        own(true).chain(self.external.iter().map(|tool| tool.spec())).chain(own(false)).cloned().collect()
    }

    /// Returns the call in our own spelling, as far as it is evident what it means.
    pub fn interpret(&self, call: &ToolCall) -> ToolCall {
        let names = self.names();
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
        ToolOutput::of(self.dispatch(&self.interpret(call), alone, context, supervisor).await, context)
    }

    async fn dispatch(
        &self,
        call: &ToolCall,
        alone: bool,
        context: &Context,
        supervisor: &dyn Supervisor,
    ) -> Result<ToolOutput> {
        if let Some(tool) = self.external.iter().find(|tool| tool.spec().name == call.name) {
            return external::call(&**tool, &call.arguments, context, supervisor).await;
        }
        let Some(tool) = self.own.iter().find(|tool| tool.spec.name == call.name) else {
            return Ok(ToolOutput::slip(self.unknown_tool(&call.name), context));
        };
        if matches!(tool.needs, Needs::Edits | Needs::Commands | Needs::Memory) && context.tool_state.policy().read_only
        {
            return Ok(ToolOutput::read_only());
        } else if !matches!(tool.needs, Needs::Edits | Needs::Commands) {
            supervisor.starting(None).await;
        }
        let mut own = context.clone();
        let plan = loop {
            let plan = tool.plan;
            let arguments = call.arguments.clone();
            let owned = own.clone();
            // A plan changes nothing, so it is safe to walk away from.
            let planning = tokio::time::timeout(
                PLAN_TIMEOUT,
                blocking(move || {
                    let plan = plan(&arguments, &owned)?;
                    if let Plan::Edit(changes) = &plan {
                        edit_guards::check(changes, &owned)?;
                    }
                    Ok(plan)
                }),
            );
            let Some(planned) = context.cancel.run_until_cancelled(planning).await else {
                return Ok(ToolOutput::cancelled());
            };
            let Undisclosed(path) = match planned.map_err(|_| anyhow!("the file system did not answer"))? {
                Ok(plan) => break plan,
                Err(error) => match error.downcast() {
                    Ok(undisclosed) => undisclosed,
                    Err(error) => {
                        return Ok(ToolOutput {
                            is_secret: !own.disclosed.is_empty(),
                            ..ToolOutput::slip(error, context)
                        });
                    }
                },
            };
            if let Err(refusal) =
                permit(ApprovalRequest::Secret(path.to_string()), context, supervisor.approver()).await
            {
                return Ok(refusal);
            }
            own.disclosed.push(path);
        };
        let is_secret = !own.disclosed.is_empty();
        match plan {
            Plan::Answer { text, outcome } => Ok(ToolOutput { is_secret, ..ToolOutput::success(outcome, text) }),
            Plan::Excerpt { text, outcome, of } => {
                Ok(ToolOutput { excerpt: Some(of), is_secret, ..ToolOutput::success(outcome, text) })
            }
            Plan::Unread { text, of } => {
                let outcome = "not changed: the model is shown the file first".to_owned();
                Ok(ToolOutput { text, outcome, excerpt: Some(of), is_secret, is_slip: true, ..ToolOutput::default() })
            }
            Plan::Finish(_) if !alone => {
                bail!("{} must be the only call in a reply. Look at the other results first.", call.name)
            }
            Plan::Finish(conclusion) => Ok(ToolOutput {
                conclusion: Some(conclusion),
                ..ToolOutput::success("handed in".into(), "Finished.".into())
            }),
            Plan::Remember(mut note) => {
                context.exec_policy.keys.mask(&mut note);
                let context = context.clone();
                let shown = Some(StyledOutput::plain(one_line(&note)));
                let number = blocking(move || context.project_context()?.remember(&note)).await?;
                Ok(ToolOutput {
                    shown,
                    effect: ToolEffect::Other,
                    ..ToolOutput::success(format!("saved as note {number}"), "Saved.".into())
                })
            }
            Plan::Ask(questions) => Ok(ask_user::ask(questions, context, supervisor.approver()).await),
            Plan::AgentAction(agent_action) => supervisor.run_agent_action(agent_action).await,
            Plan::Edit(changes) => execute::edit(changes, context, supervisor).await,
            Plan::Command(spec) => execute::command(spec, context, supervisor).await,
        }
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
