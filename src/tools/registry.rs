//! Which tools are offered, and the start of every call: its plan.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::secrets::Undisclosed;
use super::*;
use crate::protocol::{FileDiff, Permission, Policy, Printed, Subject, ToolCall, ToolSpec};
use crate::workspace::snapshots::Reach;

/// Past every limit that a tool has of its own, so only a file system that hangs gets here.
const LONGEST_PLAN: Duration = Duration::from_secs(180);
/// Under this many tokens of context, only the core tools are worth their schemas.
const ROOMY_WINDOW: u32 = 8192;
/// The same for the tools that only organise the work.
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
    core: bool,
}

fn register<T: Tool>(needs: Needs, core: bool) -> Registered {
    let spec =
        ToolSpec { name: T::NAME.into(), description: T::DESCRIPTION.into(), parameters: arguments::schema::<T>() };
    Registered { spec, plan: |arguments, context| arguments::parse::<T>(arguments)?.plan(context), needs, core }
}

fn readers() -> Vec<Registered> {
    vec![
        register::<list_files::ListFiles>(Needs::Nothing, true),
        register::<read_file::ReadFile>(Needs::Nothing, true),
        register::<read_file_range::ReadFileRange>(Needs::Nothing, true),
        register::<search::Search>(Needs::Nothing, true),
    ]
}

/// Whoever runs a call.
#[async_trait]
pub trait Supervisor: Sync {
    fn approver(&self) -> &dyn Approver;
    fn planned(&self, diffs: &[FileDiff]);
    /// The call has any approval that it needs, and is about to run. `reach` is what it can change.
    async fn starting(&self, reach: Option<Reach>);
    fn progress(&self, printed: Printed, elapsed: Duration);
    /// Comes after each start with a reach.
    async fn finished(&self);
    fn may_detach(&self) -> Result<()>;
    /// Runs it in the background, and returns the task's name.
    fn detach(&self, launch: Launch, context: &Context) -> String;
    async fn grant(&self, appeal: Appeal) -> Result<Report>;
}

#[derive(Default)]
pub struct Toolbox {
    own: Vec<Registered>,
    foreign: Vec<Arc<dyn Foreign>>,
}

impl Toolbox {
    pub fn new(policy: Policy, window: u32, require_finish: bool) -> Self {
        let mut tools = readers();
        tools.extend([
            register::<write_file::WriteFile>(Needs::Edits, true),
            register::<replace_text::ReplaceText>(Needs::Edits, true),
            register::<apply_patch::ApplyPatch>(Needs::Edits, false),
            register::<delete_file::DeleteFile>(Needs::Edits, false),
            register::<git_diff::GitDiff>(Needs::Nothing, false),
            register::<run_command::RunCommand>(Needs::Commands, true),
            register::<finish::Finish>(Needs::Nothing, require_finish),
        ]);
        tools.retain(|tool| {
            let denied = [(Needs::Edits, policy.edits), (Needs::Commands, policy.commands)]
                .contains(&(tool.needs, Permission::Deny));
            !denied && (tool.core || window >= ROOMY_WINDOW)
        });
        for tool in tools.iter_mut().filter(|_| !policy.sandboxed) {
            tool.spec.parameters["properties"]
                .as_object_mut()
                .map(|properties| properties.shift_remove("outside_sandbox"));
        }
        Self { own: tools, foreign: Vec::new() }
    }

    /// It can look, and give its verdict.
    pub fn for_verifier() -> Self {
        let mut own = readers();
        own.push(register::<verify_goal::VerifyGoal>(Needs::Nothing, true));
        Self { own, foreign: Vec::new() }
    }

    pub fn add_teamwork(&mut self, window: u32, has_relay: bool) {
        if window >= ROOMY_WINDOW {
            self.own.push(register::<ask_user::AskUser>(Needs::Nothing, false));
            self.own.extend(has_relay.then(|| register::<team::ListAgents>(Needs::Relay, false)));
            self.own.extend(has_relay.then(|| register::<team::SendAgentMessage>(Needs::Relay, false)));
        }
        if window >= WIDE_WINDOW {
            self.own.push(register::<team::UpdatePlan>(Needs::Nothing, false));
            self.own.push(register::<team::AnnounceTask>(Needs::Nothing, false));
            self.own.push(register::<team::Delegate>(Needs::Nothing, false));
        }
    }

    pub fn add_memory(&mut self, window: u32) {
        self.own.extend((window >= ROOMY_WINDOW).then(|| register::<knowledge::Remember>(Needs::Memory, false)));
    }

    /// `has_more` says that the system prompt does not list them all.
    pub fn add_skills(&mut self, has_more: bool) {
        self.own.push(register::<knowledge::ActivateSkill>(Needs::Nothing, true));
        self.own.push(register::<knowledge::ReadSkillResource>(Needs::Nothing, true));
        self.own.extend(has_more.then(|| register::<knowledge::DiscoverSkills>(Needs::Nothing, true)));
    }

    pub fn add_foreign(&mut self, tool: Arc<dyn Foreign>) {
        self.foreign.push(tool);
    }

    pub fn has(&self, name: &str) -> bool {
        self.own.iter().any(|tool| tool.spec.name == name)
    }

    /// The tools that count as checking an edit.
    pub fn checks(&self) -> Vec<&'static str> {
        [git_diff::GitDiff::NAME, run_command::RunCommand::NAME].into_iter().filter(|name| self.has(name)).collect()
    }

    pub fn relay_tools(&self) -> usize {
        self.own.iter().filter(|tool| tool.needs == Needs::Relay).count()
    }

    /// The relay's come first, and then the foreign ones.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let own = |for_relay| {
            self.own.iter().filter(move |tool| (tool.needs == Needs::Relay) == for_relay).map(|tool| &tool.spec)
        };
        own(true).chain(self.foreign.iter().map(|tool| tool.spec())).chain(own(false)).cloned().collect()
    }

    /// `alone` says that the reply made no other call.
    pub async fn call(&self, call: &ToolCall, alone: bool, context: &Context, supervisor: &dyn Supervisor) -> Report {
        Report::of(self.dispatch(call, alone, context, supervisor).await, context)
    }

    async fn dispatch(
        &self,
        call: &ToolCall,
        alone: bool,
        context: &Context,
        supervisor: &dyn Supervisor,
    ) -> Result<Report> {
        if let Some(tool) = self.foreign.iter().find(|tool| tool.spec().name == call.name) {
            return foreign::call(&**tool, &call.arguments, context, supervisor).await;
        }
        let Some(tool) = self.own.iter().find(|tool| tool.spec.name == call.name) else {
            let names: Vec<_> = self.specs().into_iter().map(|spec| spec.name).collect();
            bail!("there is no tool {:?} here. The tools are: {}.", call.name, names.join(", "));
        };
        if matches!(tool.needs, Needs::Edits | Needs::Commands | Needs::Memory) && context.ledger.policy().read_only {
            return Ok(Report::read_only());
        } else if !matches!(tool.needs, Needs::Edits | Needs::Commands) {
            supervisor.starting(None).await;
        }
        let mut own = context.clone();
        let plan = loop {
            let (plan, arguments, owned) = (tool.plan, call.arguments.clone(), own.clone());
            // A plan changes nothing, so it is safe to walk away from.
            let planning = tokio::time::timeout(LONGEST_PLAN, blocking(move || plan(&arguments, &owned)));
            let Some(planned) = context.cancel.run_until_cancelled(planning).await else {
                return Ok(Report::cancelled());
            };
            let Undisclosed(path) = match planned.map_err(|_| anyhow!("the file system did not answer"))? {
                Ok(plan) => break plan,
                Err(error) => error.downcast()?,
            };
            if let Err(refusal) = permit(Subject::Secret(path.to_string()), context, supervisor.approver()).await {
                return Ok(refusal);
            }
            own.disclosed.push(path);
        };
        match plan {
            Plan::Answer { text, outcome } => Ok(Report::success(outcome, text)),
            Plan::Check { text, outcome } => Ok(Report { trace: Trace::Checked, ..Report::success(outcome, text) }),
            Plan::Excerpt { text, outcome, of } => Ok(Report { excerpt: Some(of), ..Report::success(outcome, text) }),
            Plan::Finish(_) if !alone => {
                bail!("{} must be the only call in a reply. Look at the other results first.", call.name)
            }
            Plan::Finish(conclusion) => {
                Ok(Report { conclusion: Some(conclusion), ..Report::success("handed in".into(), "Finished.".into()) })
            }
            Plan::Remember(mut note) => {
                context.safeguards.keys.mask(&mut note);
                let (context, shown) =
                    (context.clone(), Some(Printed::plain(note.split_whitespace().collect::<Vec<_>>().join(" "))));
                let number = blocking(move || context.knowledge()?.remember(&note)).await?;
                Ok(Report { shown, ..Report::success(format!("saved as note {number}"), "Saved.".into()) })
            }
            Plan::Ask(questions) => Ok(ask_user::ask(questions, context, supervisor.approver()).await),
            Plan::Appeal(appeal) => supervisor.grant(appeal).await,
            Plan::Edit(changes) => carry_out::edit(changes, context, supervisor).await,
            Plan::Command(launch) => carry_out::command(launch, context, supervisor).await,
        }
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| anyhow!("the tool crashed: {error}"))?
}
