//! Tools that another program carries out. They pass the same gate as ours.

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{Context, Decision, Effect, Report, Supervisor, arguments, permit};
use crate::protocol::{Subject, ToolSpec};
use crate::workspace::snapshots::Reach;

/// When a tool's calls are asked about, unless a rule decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    /// It is declared to change nothing.
    Never,
    /// It seems harmless, so `--yes` covers it.
    Usually,
    /// It may be destructive, so each call needs its own yes.
    Always,
}

impl Gate {
    pub fn label(self) -> &'static str {
        match self {
            Self::Never => "runs unasked",
            Self::Usually => "asks, except under --yes",
            Self::Always => "asks each time",
        }
    }
}

#[async_trait]
pub trait Foreign: Send + Sync {
    fn spec(&self) -> &ToolSpec;
    /// The model's arguments as they would be sent.
    fn prepare(&self, arguments: Map<String, Value>) -> Map<String, Value>;
    fn gate(&self) -> Gate;
    /// `rule` is what the user may save, so as not to be asked again.
    fn question(&self, arguments: &Map<String, Value>, rule: Option<&str>) -> Subject;
    async fn call(&self, arguments: Map<String, Value>, context: &Context) -> Result<Report>;
}

pub(super) async fn call(
    tool: &dyn Foreign,
    arguments: &Value,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<Report> {
    let policy = context.ledger.policy();
    let may_write = tool.gate() != Gate::Never;
    if may_write && policy.read_only {
        return Ok(Report::read_only());
    }
    let arguments = tool.prepare(arguments::object(arguments).context("wrong arguments")?);
    match context.safeguards.decide_tool(&tool.spec().name, tool.gate(), policy) {
        Decision::Run => {}
        Decision::Refuse(reason) => return Ok(Report::blocked(&reason)),
        decision => {
            let rule = matches!(decision, Decision::Ask(rules) if !rules.is_empty()).then_some(&*tool.spec().name);
            if let Err(refusal) = permit(tool.question(&arguments, rule), context, supervisor.approver()).await {
                return Ok(refusal);
            }
        }
    }
    // What it does to the workspace can then be undone.
    supervisor.starting(may_write.then_some(Reach::Everything)).await;
    let report =
        if context.cancel.is_cancelled() { Ok(Report::cancelled()) } else { tool.call(arguments, context).await };
    if !may_write {
        return report;
    }
    supervisor.finished().await;
    report.map(|report| Report { effect: Effect::Other, ..report })
}
