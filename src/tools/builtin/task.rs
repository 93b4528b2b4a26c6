//! The `task` tool, with which a model follows and stops the commands that it has started in the background.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::protocol::ToolKind;
use crate::tools::{AgentAction, BuiltinTool, Context, Plan};

pub const TASK: &str = "task";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    // Models also give the bare number.
    #[schemars(with = "String")]
    id: Value,
    action: Option<TaskAction>,
}

// The variants have no comments, since those would be sent with every request.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskAction {
    #[default]
    #[serde(alias = "output", alias = "status", alias = "wait", alias = "logs")]
    Read,
    #[serde(alias = "kill", alias = "cancel")]
    Stop,
}

impl BuiltinTool for Task {
    const NAME: &str = TASK;
    const KIND: ToolKind = ToolKind::Other;
    const DESCRIPTION: &str = "Read a background task's new output, waiting briefly for it, or stop the task.";

    fn plan(self, _: &Context) -> Result<Plan> {
        let id = self.id.as_str().map_or_else(|| self.id.to_string(), str::to_owned);
        Ok(Plan::AgentAction(AgentAction::Task { id, action: self.action.unwrap_or_default() }))
    }
}
