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

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    Edits,
    Commands,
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
}

#[derive(Default)]
pub struct Toolbox {
    own: Vec<Registered>,
    foreign: Vec<Arc<dyn Foreign>>,
}

impl Toolbox {
    pub fn new(policy: Policy, window: u32, require_finish: bool) -> Self {
        let mut tools = vec![
            register::<list_files::ListFiles>(Needs::Nothing, true),
            register::<read_file::ReadFile>(Needs::Nothing, true),
            register::<read_file_range::ReadFileRange>(Needs::Nothing, true),
            register::<search::Search>(Needs::Nothing, true),
            register::<write_file::WriteFile>(Needs::Edits, true),
            register::<replace_text::ReplaceText>(Needs::Edits, true),
            register::<apply_patch::ApplyPatch>(Needs::Edits, false),
            register::<delete_file::DeleteFile>(Needs::Edits, false),
            register::<git_diff::GitDiff>(Needs::Nothing, false),
            register::<run_command::RunCommand>(Needs::Commands, true),
            register::<finish::Finish>(Needs::Nothing, require_finish),
        ];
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

    pub fn add_memory(&mut self, window: u32) {
        self.own.extend((window >= ROOMY_WINDOW).then(|| register::<knowledge::Remember>(Needs::Nothing, false)));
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

    /// The tools that count as checking an edit.
    pub fn checks(&self) -> Vec<&'static str> {
        let is_offered = |name: &&str| self.own.iter().any(|tool| tool.spec.name == *name);
        [git_diff::GitDiff::NAME, run_command::RunCommand::NAME].into_iter().filter(is_offered).collect()
    }

    /// The foreign ones come first.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.foreign.iter().map(|tool| tool.spec()).chain(self.own.iter().map(|tool| &tool.spec)).cloned().collect()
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
        if tool.needs == Needs::Nothing {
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
                bail!("finish must be the only call in a reply. Look at the other results first.")
            }
            Plan::Finish(conclusion) => {
                Ok(Report { conclusion: Some(conclusion), ..Report::success("turn ended".into(), "Finished.".into()) })
            }
            Plan::Remember(mut note) => {
                context.safeguards.keys.mask(&mut note);
                let (context, shown) = (
                    context.clone(),
                    Some(Printed { text: note.split_whitespace().collect::<Vec<_>>().join(" "), tints: Vec::new() }),
                );
                let number = blocking(move || context.knowledge()?.remember(&note)).await?;
                Ok(Report { shown, ..Report::success(format!("saved as note {number}"), "Saved.".into()) })
            }
            Plan::Edit(changes) => carry_out::edit(changes, context, supervisor).await,
            Plan::Command(launch) => carry_out::command(launch, context, supervisor).await,
        }
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| anyhow!("the tool crashed: {error}"))?
}
