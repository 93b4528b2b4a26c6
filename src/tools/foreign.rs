//! Tools that another program carries out. They pass the same gate as ours.

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{Context, Effect, Report, Supervisor, arguments, permit};
use crate::protocol::{Subject, ToolSpec};
use crate::workspace::snapshots::Reach;

#[async_trait]
pub trait Foreign: Send + Sync {
    fn spec(&self) -> &ToolSpec;
    /// The model's arguments as they would be sent.
    fn prepare(&self, arguments: Map<String, Value>) -> Map<String, Value>;
    /// `None` if it runs unasked.
    fn question(&self, arguments: &Map<String, Value>) -> Option<Subject>;
    fn may_write(&self) -> bool;
    async fn call(&self, arguments: Map<String, Value>, context: &Context) -> Result<Report>;
}

pub(super) async fn call(
    tool: &dyn Foreign,
    arguments: &Value,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<Report> {
    if tool.may_write() && context.ledger.policy().read_only {
        return Ok(Report::read_only());
    }
    let arguments = tool.prepare(arguments::object(arguments).context("wrong arguments")?);
    if let Some(question) = tool.question(&arguments)
        && let Err(refusal) = permit(question, context, supervisor.approver()).await
    {
        return Ok(refusal);
    }
    // What it does to the workspace can then be undone.
    supervisor.starting(tool.may_write().then_some(Reach::Everything)).await;
    let report =
        if context.cancel.is_cancelled() { Ok(Report::cancelled()) } else { tool.call(arguments, context).await };
    if !tool.may_write() {
        return report;
    }
    supervisor.finished().await;
    report.map(|report| Report { effect: Effect::Other, ..report })
}
