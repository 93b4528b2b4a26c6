//! The path of every call: plan it, let the hooks see it, and carry it out.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::builtin::ask_user;
use super::hooks::HOOKS;
use super::secrets::Undisclosed;
use super::*;
use crate::protocol::{ApprovalRequest, StyledOutput, ToolCall};
use crate::util::{blocking, one_line};

/// How long planning may take. It is past every limit that a tool has of its own, so only a file system that hangs
/// reaches it.
const PLAN_TIMEOUT: Duration = Duration::from_secs(180);

/// Runs one call of `tool`. `alone` says that the reply made no other call.
pub(super) async fn call(
    tool: &Arc<dyn Tool>,
    call: &ToolCall,
    alone: bool,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<ToolOutput> {
    let needs = tool.needs();
    let may_write = !matches!(needs, Needs::Nothing | Needs::Relay | Needs::Web | Needs::External(ApprovalNeed::Never));
    let policy = context.tool_state.policy();
    // While planning, a command is judged by its line.
    if may_write && policy.read_only && !(policy.is_planning && needs == Needs::Commands) {
        return Ok(ToolOutput::read_only(policy));
    }
    // The others start only once they are allowed.
    if matches!(needs, Needs::Nothing | Needs::Memory | Needs::Relay) {
        supervisor.starting(None).await;
    }
    let mut planning_context = context.clone();
    // The call is planned again after each secret file that the user allows it to read.
    let plan = loop {
        let Some(planned) = context.cancel.run_until_cancelled(plan(tool, call, &planning_context)).await else {
            return Ok(ToolOutput::cancelled());
        };
        let Undisclosed(path) = match planned?.map_err(anyhow::Error::downcast) {
            Ok(plan) => break plan,
            Err(Ok(undisclosed)) => undisclosed,
            Err(Err(error)) => {
                let is_secret = !planning_context.disclosed.is_empty();
                return Ok(ToolOutput { is_secret, ..ToolOutput::model_mistake(error, context) });
            }
        };
        if let Err(refusal) = permit(ApprovalRequest::Secret(path.to_string()), context, supervisor.approver()).await {
            return Ok(refusal);
        }
        planning_context.disclosed.push(path);
    };
    if matches!(plan, Plan::Finish(_)) && !alone {
        bail!("{} must be the only call in a reply. Look at the other results first.", call.name);
    }
    let (mut output, applied) = carry_out(plan, !planning_context.disclosed.is_empty(), context, supervisor).await?;
    let context = context.clone();
    blocking(move || {
        for hook in HOOKS {
            hook.after_tool(&mut output, applied.as_ref(), &context);
        }
        Ok(output)
    })
    .await
}

/// Has the tool plan the call, and the hooks check that. The outer error is a file system that does not answer. A plan
/// changes nothing, so the future may be dropped.
async fn plan(tool: &Arc<dyn Tool>, call: &ToolCall, context: &Context) -> Result<Result<Plan>> {
    let tool = tool.clone();
    let arguments = call.arguments.clone();
    let context = context.clone();
    let planning = blocking(move || {
        let plan = tool.plan(&arguments, &context)?;
        for hook in HOOKS {
            hook.before_tool(&plan, &context)?;
        }
        Ok(plan)
    });
    tokio::time::timeout(PLAN_TIMEOUT, planning).await.map_err(|_| anyhow!("the file system did not answer"))
}

/// Returns the plan's result, with the edit if it has made one. `is_secret` says that planning has read a secret file.
async fn carry_out(
    plan: Plan,
    is_secret: bool,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<(ToolOutput, Option<ChangeSet>)> {
    let output = match plan {
        Plan::Edit(changes) => return execute::edit(changes, execute::Parts::Optional, context, supervisor).await,
        Plan::Command(spec) => execute::command(spec, context, supervisor).await?,
        Plan::External(call) => external::call(call, context, supervisor).await?,
        Plan::Fetch(request) => web::call(request, context, supervisor).await?,
        Plan::Answer { text, outcome } => ToolOutput { is_secret, ..ToolOutput::success(outcome, text) },
        Plan::Excerpt { text, outcome, of } => {
            ToolOutput { excerpt: Some(of), is_secret, ..ToolOutput::success(outcome, text) }
        }
        Plan::Picture { text, picture } => {
            ToolOutput { pictures: vec![picture], is_secret, ..ToolOutput::success("a picture".to_owned(), text) }
        }
        Plan::Unread { text, of } => {
            let outcome = "not changed: the model is shown the file first".to_owned();
            ToolOutput { text, outcome, excerpt: Some(of), is_secret, is_model_mistake: true, ..ToolOutput::default() }
        }
        Plan::Skill(ActiveSkill { name, text }) => {
            ToolOutput { skill: Some(name), ..ToolOutput::success("active".into(), text) }
        }
        Plan::Finish(conclusion) => {
            ToolOutput { conclusion: Some(conclusion), ..ToolOutput::success("handed in".into(), "Finished.".into()) }
        }
        Plan::Remember(note) => remember(note, context).await?,
        Plan::Ask(questions) => ask_user::ask(questions, context, supervisor.approver()).await,
        Plan::AgentAction(action) => supervisor.run_agent_action(action).await?,
    };
    Ok((output, None))
}

async fn remember(mut note: String, context: &Context) -> Result<ToolOutput> {
    context.exec_policy.keys.mask(&mut note);
    let shown = Some(StyledOutput::plain(one_line(&note)));
    let context = context.clone();
    let number = blocking(move || context.project_context()?.remember(&note)).await?;
    let saved = ToolOutput::success(format!("saved as note {number}"), "Saved.".into());
    Ok(ToolOutput { shown, effect: ToolEffect::Other, ..saved })
}
