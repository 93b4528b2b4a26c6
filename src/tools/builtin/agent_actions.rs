//! The tools that act on the agent itself: on its plan, its title, a sub-agent or another instance.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::protocol::{PlanStep, StepStatus, ToolKind};
use crate::tools::Needs;
use crate::tools::arguments::short_line;
use crate::tools::{BuiltinTool, Context, Plan, TaskAction};

const MAX_STEPS: usize = 30;
const MAX_STEP_CHARS: usize = 200;
const MAX_TITLE_CHARS: usize = 79;
pub const MAX_AGENT_NAME_CHARS: usize = 64;

/// A planned call that the agent carries out itself, since it is about the agent and not the workspace.
pub enum AgentAction {
    UpdatePlan(Vec<PlanStep>),
    Announce { title: String, description: String },
    Delegate { name: String, task: String },
    Task { id: String, action: TaskAction },
    ListAgents,
    Send { target: String, message: String },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdatePlan {
    #[serde(alias = "steps")]
    plan: Vec<Step>,
    /// Models know it from other agents' tools of this name.
    #[schemars(skip)]
    #[serde(default, rename = "explanation")]
    _explanation: IgnoredAny,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Step {
    #[serde(alias = "content")]
    step: String,
    status: Status,
    /// Claude Code's list has these for each step.
    #[schemars(skip)]
    #[serde(default, rename = "activeForm")]
    _active_form: IgnoredAny,
    #[schemars(skip)]
    #[serde(default, rename = "id")]
    _id: IgnoredAny,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[serde(alias = "todo")]
    Pending,
    #[serde(alias = "in-progress", alias = "in progress")]
    InProgress,
    #[serde(alias = "done", alias = "complete")]
    Completed,
}

impl BuiltinTool for UpdatePlan {
    const NAME: &str = "update_plan";
    const KIND: ToolKind = ToolKind::Other;
    const DESCRIPTION: &str = "Show the user a checklist, for a task of many steps. Send all of it each time.";

    fn plan(self, context: &Context) -> Result<Plan> {
        ensure!(self.plan.len() <= MAX_STEPS, "a plan has at most {MAX_STEPS} steps");
        let read = |Step { step, status, .. }| {
            let status = match status {
                Status::Pending => StepStatus::Pending,
                Status::InProgress => StepStatus::InProgress,
                Status::Completed => StepStatus::Completed,
            };
            Ok(PlanStep { step: short_line("a step", step, MAX_STEP_CHARS, context)?, status })
        };
        Ok(Plan::AgentAction(AgentAction::UpdatePlan(self.plan.into_iter().map(read).collect::<Result<_>>()?)))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnnounceTask {
    title: String,
    /// Goal and approach
    description: Option<String>,
}

impl BuiltinTool for AnnounceTask {
    const NAME: &str = "announce_task";
    const KIND: ToolKind = ToolKind::Other;
    const DESCRIPTION: &str = "Optional: give a long task a short title.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let title = short_line("title", self.title, MAX_TITLE_CHARS, context)?;
        let mut description = self.description.unwrap_or_default();
        context.exec_policy.keys.mask(&mut description);
        Ok(Plan::AgentAction(AgentAction::Announce { title, description }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delegate {
    /// A word or two
    name: Option<String>,
    /// All that it must know and report
    task: String,
}

impl BuiltinTool for Delegate {
    const NAME: &str = "delegate";
    const KIND: ToolKind = ToolKind::Other;
    const DESCRIPTION: &str =
        "Hand a large, self-contained task to a sub-agent, which has not seen this conversation. Returns its report.";

    fn plan(self, context: &Context) -> Result<Plan> {
        ensure!(!self.task.trim().is_empty(), "task is empty");
        let name = self.name.filter(|name| !name.trim().is_empty()).unwrap_or("sub-agent".to_owned());
        Ok(Plan::AgentAction(AgentAction::Delegate {
            name: short_line("name", name, MAX_AGENT_NAME_CHARS, context)?,
            task: self.task,
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAgents {}

impl BuiltinTool for ListAgents {
    const NAME: &str = "list_agents";
    const KIND: ToolKind = ToolKind::Inspect;
    const NEEDS: Needs = Needs::Relay;
    const DESCRIPTION: &str = "List the user's other running agents.";

    fn plan(self, _: &Context) -> Result<Plan> {
        Ok(Plan::AgentAction(AgentAction::ListAgents))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendAgentMessage {
    /// From list_agents
    target_instance_id: String,
    message: String,
}

impl BuiltinTool for SendAgentMessage {
    const NAME: &str = "send_agent_message";
    const KIND: ToolKind = ToolKind::Other;
    const NEEDS: Needs = Needs::Relay;
    const DESCRIPTION: &str = "Queue a task at another running agent, only when the user asks you to.";

    fn plan(mut self, context: &Context) -> Result<Plan> {
        ensure!(!self.message.trim().is_empty(), "message is empty");
        context.exec_policy.keys.mask(&mut self.message);
        Ok(Plan::AgentAction(AgentAction::Send {
            target: self.target_instance_id.trim().to_owned(),
            message: self.message,
        }))
    }
}
