//! The commands that choose the session's mode, and that make and accept a plan.

use super::{CommandContext, CommandResult, Parsed, as_request, at_once, done};
use crate::agent::context::prompts;
use crate::agent::turn::intent::plans_change;
use crate::protocol::*;

const READ_ONLY: &str = "The session is read-only. /read-only off ends that";

pub fn mode(name: &str) -> Parsed {
    if name.is_empty() {
        return at_once(|cx| done(description(cx.session.tool_state.policy().mode().ok_or(READ_ONLY)?)));
    }
    let mode = Mode::named(name).ok_or("ask, plan or accept-edits")?;
    at_once(move |cx| {
        enter(cx, mode)?;
        done(description(mode))
    })
}

/// Prepares a request that the model is to answer with a plan.
pub fn plan_request(request: &str) -> Parsed {
    let request = request.to_owned();
    as_request(move |cx| {
        enter(cx, Mode::Plan)?;
        submit(cx, request)
    })
}

/// Prepares to carry out the model's plan, or the one that is given.
pub fn accept_plan(plan: &str) -> Parsed {
    let plan = plan.trim().to_owned();
    as_request(move |cx| {
        let mode = cx.session.tool_state.policy().mode().ok_or(READ_ONLY)?;
        let history = cx.journal.history();
        let request = request_for(&plan, &history)?;
        let accepted = if plan.is_empty() { proposed_plan(&history).unwrap_or_default() } else { &plan };
        let has_planned_change = plans_change(accepted);
        // Appending to the history would copy it while it is still shared.
        drop(history);
        if mode == Mode::Plan {
            cx.session.tool_state.set_read_only(false);
            publish(cx);
        }
        let output = submit(cx, request)?;
        // The turn has begun with a fresh log, and cannot read it before this command lets go of the journal.
        cx.journal.update_log(|log| log.has_planned_change = has_planned_change);
        Ok(output)
    })
}

/// Returns the model's latest text.
fn proposed_plan(history: &History) -> Option<&str> {
    history.messages.iter().rev().find_map(|message| match message {
        Message::Assistant { text, .. } if !text.trim().is_empty() => Some(text.trim()),
        _ => None,
    })
}

/// Words the request to carry out `plan`, which is empty if the user accepts the model's own.
fn request_for(plan: &str, history: &History) -> Result<String, &'static str> {
    let proposed = proposed_plan(history);
    // After a compaction, the plan may be in the checkpoint alone.
    if plan.is_empty() && proposed.is_none() && history.checkpoint.is_none() {
        return Err("There is no plan to accept. /plan REQUEST asks for one");
    }
    let is_edited = !plan.is_empty() && proposed.is_some_and(|proposed| proposed != plan);
    let order = if is_edited { prompts::CARRY_OUT_EDITED_PLAN } else { prompts::CARRY_OUT_PLAN };
    Ok(format!("{order}\n\n{plan}").trim_end().to_owned())
}

fn submit(cx: &mut CommandContext, request: String) -> CommandResult {
    cx.session.submit(cx.journal, request, Vec::new(), None);
    Ok(None)
}

fn enter(cx: &mut CommandContext, mode: Mode) -> Result<(), OpError> {
    let policy = cx.session.tool_state.policy();
    policy.mode().ok_or(READ_ONLY)?;
    if mode == Mode::AcceptEdits && policy.edits == Permission::Deny {
        return Err("The settings deny edits".into());
    }
    cx.journal.claim()?;
    for tool_state in cx.session.tool_states() {
        match mode {
            Mode::Plan => tool_state.start_planning(),
            Mode::Ask => _ = tool_state.ask_again(|policy| &mut policy.edits),
            // What the user allows does not extend to another instance's task.
            Mode::AcceptEdits if tool_state.policy().is_relayed => {}
            Mode::AcceptEdits => tool_state.allow_edits(),
        }
        if mode != Mode::Plan {
            tool_state.set_read_only(false);
        }
    }
    publish(cx);
    Ok(())
}

/// Stores the session's mode, and announces it.
pub(super) fn publish(cx: &mut CommandContext) {
    cx.journal.save_mode(cx.session.tool_state.policy());
    cx.session.show_policy(cx.journal);
}

fn description(mode: Mode) -> &'static str {
    match mode {
        Mode::Ask => "Edits are asked about",
        Mode::Plan => "Planning, with no changes",
        Mode::AcceptEdits => "Edits are accepted",
    }
}
