//! The path of every call: plan it, let the hooks see it, and carry it out.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::builtin::ask_user;
use super::hooks::HOOKS;
use super::secrets::Undisclosed;
use super::*;
use crate::protocol::{ApprovalRequest, Permission, StyledOutput, ToolCall};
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
    // A call that needs no approval starts now, and any other once it is allowed.
    if matches!(needs, Needs::Nothing | Needs::Memory | Needs::Relay) {
        supervisor.starting(None).await;
    }
    let users_hooks = supervisor.call_hooks().filter(|_| tool.kind() != ToolKind::Finish);
    let prepared = match users_hooks {
        Some(hooks) if needs == Needs::Edits => prepare_edit(tool, call, hooks, context, supervisor).await?,
        Some(hooks) => prepare_other(tool, call, hooks, context, supervisor).await?,
        None => prepare(tool, call, context, supervisor).await?,
    };
    let Prepared { plan, is_secret, mut uses } = match prepared {
        Ok(prepared) => prepared,
        Err(output) => return Ok(output),
    };
    if matches!(plan, Plan::Finish(_)) && !alone {
        bail!("{} must be the only call in a reply. Look at the other results first.", call.name);
    }
    let (mut output, applied) = carry_out(plan, is_secret, context, supervisor).await?;
    if users_hooks.is_some() && needs == Needs::Edits {
        // The user may have left a part of it out.
        uses = applied.iter().flat_map(|changes| ToolUse::of_edit(changes, call, context)).collect();
    }
    let owned = context.clone();
    let mut output = blocking(move || {
        for hook in HOOKS {
            hook.after_tool(&mut output, applied.as_ref(), &owned);
        }
        Ok(output)
    })
    .await?;
    if let Some(hooks) = users_hooks {
        hooks.after_call(&uses, &mut output).await;
    }
    Ok(output)
}

/// A call that is ready to be carried out.
struct Prepared {
    plan: Plan,
    /// Planning has read a secret file.
    is_secret: bool,
    /// The call as the user's hooks have let it pass, unless it is an edit.
    uses: Vec<ToolUse>,
}

/// A prepared call, or the result with which it has ended already.
type Preparation = Result<Prepared, ToolOutput>;

/// Plans a call, and plans it again after each secret file that the user allows it to read.
async fn prepare(
    tool: &Arc<dyn Tool>,
    call: &ToolCall,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<Preparation> {
    if let Some(Some(path)) = context.cancel.run_until_cancelled(paths::corrected_path(call, context)).await {
        show_path(&path, call, supervisor);
    }
    let mut planning_context = context.clone();
    loop {
        let Some(planned) = context.cancel.run_until_cancelled(plan(tool, call, &planning_context)).await else {
            return Ok(Err(ToolOutput::cancelled()));
        };
        let is_secret = !planning_context.disclosed.is_empty();
        let Undisclosed(path) = match planned?.map_err(anyhow::Error::downcast) {
            Ok(plan) => return Ok(Ok(Prepared { plan, is_secret, uses: Vec::new() })),
            Err(Ok(undisclosed)) => undisclosed,
            Err(Err(error)) => return Ok(Err(ToolOutput { is_secret, ..ToolOutput::model_mistake(error, context) })),
        };
        if let Err(refusal) = permit(ApprovalRequest::Secret(path.to_string()), context, supervisor.approver()).await {
            return Ok(Err(refusal));
        }
        planning_context.disclosed.push(path);
    }
}

/// Has the card name `path` in the place of the path that the model gave.
fn show_path(path: &WorkspacePath, call: &ToolCall, supervisor: &dyn Supervisor) {
    let mut arguments = argument_object(&call.arguments).unwrap_or_default();
    arguments.insert("path".to_owned(), path.to_string().into());
    supervisor.rewritten(&ToolCall { arguments: arguments.into(), ..call.clone() });
}

/// Prepares an edit. The user's hooks see its plan, since only that says what it does to which files.
async fn prepare_edit(
    tool: &Arc<dyn Tool>,
    call: &ToolCall,
    hooks: &dyn CallHooks,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<Preparation> {
    let prepared = prepare(tool, call, context, supervisor).await?;
    let Ok(Prepared { plan: Plan::Edit(changes), .. }) = &prepared else { return Ok(prepared) };
    supervisor.planned(&changes.diffs());
    let uses = ToolUse::of_edit(changes, call, context);
    match hooks.before_call(&uses, context.tool_state.policy().edits == Permission::Ask).await {
        Ok(None) => Ok(prepared),
        Ok(Some(input)) => {
            let (tool, call) = tool_use::edit_with_input(&uses, &input)?;
            let prepared = prepare(&tool, &call, context, supervisor).await?;
            // The hook may have sent the edit to another file.
            if let Ok(Prepared { plan: Plan::Edit(changes), .. }) = &prepared
                && let Some((path, _)) = changes.originals().next()
                && uses.iter().all(|asked| asked.written.as_ref() != Some(path))
            {
                show_path(path, &call, supervisor);
            }
            Ok(prepared)
        }
        Err(refusal) => Ok(Err(refusal)),
    }
}

/// Prepares a call that is no edit. The user's hooks see it first, since to plan a read is to make it.
async fn prepare_other(
    tool: &Arc<dyn Tool>,
    call: &ToolCall,
    hooks: &dyn CallHooks,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<Preparation> {
    let describe = |call: ToolCall| {
        let tool = tool.clone();
        let context = context.clone();
        blocking(move || Ok(vec![ToolUse::of_call(&*tool, &call, &context)]))
    };
    let mut call = call.clone();
    let mut uses = describe(call.clone()).await?;
    match hooks.before_call(&uses, false).await {
        Ok(None) => {}
        Ok(Some(input)) => {
            call = tool_use::with_input(&call, &input);
            supervisor.rewritten(&call);
            uses = describe(call.clone()).await?;
        }
        Err(refusal) => return Ok(Err(refusal)),
    }
    Ok(prepare(tool, &call, context, supervisor).await?.map(|prepared| Prepared { uses, ..prepared }))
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
        Plan::Edit(changes) => return execute::edit(changes, execute::Offer::InParts, context, supervisor).await,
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
