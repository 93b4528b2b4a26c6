//! Tools that another program carries out. They pass the same gate as ours.

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{Context, Decision, Supervisor, ToolEffect, ToolOutput, arguments, permit};
use crate::protocol::{ApprovalRequest, ToolSpec};
use crate::workspace::snapshots::ChangeScope;

/// When a tool's calls are asked about, unless a rule decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ApprovalNeed {
    /// It is declared to change nothing.
    Never,
    /// It seems harmless, so `--yes` covers it.
    Usually,
    /// It may be destructive, so each call needs its own yes.
    Always,
}

impl ApprovalNeed {
    pub fn label(self) -> &'static str {
        match self {
            Self::Never => "runs unasked",
            Self::Usually => "asks, except under --yes",
            Self::Always => "asks each time",
        }
    }
}

/// A tool whose calls another program carries out, such as an MCP server.
#[async_trait]
pub trait ExternalTool: Send + Sync {
    fn spec(&self) -> &ToolSpec;
    /// Returns the model's arguments as they would be sent.
    fn prepare(&self, arguments: Map<String, Value>) -> Map<String, Value>;
    fn gate(&self) -> ApprovalNeed;
    /// Returns the request for a call's approval. `rule` is what the user may save, so as not to be asked again.
    fn question(&self, arguments: &Map<String, Value>, rule: Option<&str>) -> ApprovalRequest;
    async fn call(&self, arguments: Map<String, Value>, context: &Context) -> Result<ToolOutput>;
}

pub(super) async fn call(
    tool: &dyn ExternalTool,
    arguments: &Value,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<ToolOutput> {
    let policy = context.tool_state.policy();
    let may_write = tool.gate() != ApprovalNeed::Never;
    if may_write && policy.read_only {
        return Ok(ToolOutput::read_only());
    }
    let arguments = tool.prepare(arguments::object(arguments).context("wrong arguments")?);
    match context.exec_policy.decide_tool(&tool.spec().name, tool.gate(), policy) {
        Decision::Run => {}
        Decision::Refuse(reason) => return Ok(ToolOutput::blocked(&reason)),
        decision => {
            let rule = matches!(decision, Decision::Ask(rules) if !rules.is_empty()).then_some(&*tool.spec().name);
            if let Err(refusal) = permit(tool.question(&arguments, rule), context, supervisor.approver()).await {
                return Ok(refusal);
            }
        }
    }
    // A snapshot is taken, so that what the tool does to the workspace can be undone.
    supervisor.starting(may_write.then_some(ChangeScope::Everything)).await;
    let tool_output =
        if context.cancel.is_cancelled() { Ok(ToolOutput::cancelled()) } else { tool.call(arguments, context).await };
    if !may_write {
        return tool_output;
    }
    supervisor.finished().await;
    tool_output.map(|tool_output| ToolOutput { effect: ToolEffect::Other, ..tool_output })
}
