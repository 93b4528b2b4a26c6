//! Tools that another program carries out. They pass the same gate as ours.

use anyhow::Result;
use futures_util::future::BoxFuture;

use super::{Context, Decision, Supervisor, ToolEffect, ToolOutput, permit};
use crate::protocol::ApprovalRequest;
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

/// The plan of a call that another program, such as an MCP server, is to carry out.
pub struct ExternalCall {
    /// The name by which rules know the tool.
    pub name: String,
    pub approval: ApprovalNeed,
    /// The question that an approval asks.
    pub question: String,
    /// The call as it would be sent.
    pub json: String,
    /// Makes the call. Like any future, it does nothing until it is awaited.
    pub run: BoxFuture<'static, Result<ToolOutput>>,
}

impl ExternalCall {
    /// `rules` are those that the user may save, so as not to be asked again.
    fn request(&self, rules: Vec<String>) -> ApprovalRequest {
        let mut caution = "It may change things outside the workspace, which no undo takes back.".to_owned();
        for rule in &rules {
            caution += &format!(" The rule {rule} would always allow this one tool in this workspace.");
        }
        ApprovalRequest::External {
            question: self.question.clone(),
            text: self.json.clone(),
            is_json: true,
            caution,
            rules,
            is_fetch: false,
        }
    }
}

pub(super) async fn call(call: ExternalCall, context: &Context, supervisor: &dyn Supervisor) -> Result<ToolOutput> {
    let policy = context.tool_state.policy();
    let may_write = call.approval != ApprovalNeed::Never;
    match context.exec_policy.decide_tool(&call.name, call.approval, policy) {
        Decision::Run => {}
        Decision::Refuse(reason) => return Ok(ToolOutput::blocked(&reason)),
        decision => {
            let may_save = matches!(decision, Decision::Ask(rules) if !rules.is_empty());
            let request = call.request(if may_save { vec![call.name.clone()] } else { Vec::new() });
            if let Err(refusal) = permit(request, context, supervisor.approver()).await {
                return Ok(refusal);
            }
        }
    }
    // A snapshot is taken, so that what the tool does to the workspace can be undone.
    supervisor.starting(may_write.then_some(ChangeScope::Everything)).await;
    let tool_output = if context.cancel.is_cancelled() { Ok(ToolOutput::cancelled()) } else { call.run.await };
    if !may_write {
        return tool_output;
    }
    supervisor.finished().await;
    tool_output.map(|tool_output| ToolOutput { effect: ToolEffect::Other, ..tool_output })
}
