//! The routes of a turn: starting, following, answering, steering and stopping it.

use std::path::{Component, Path};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use serde_json::json;

use super::HttpError;
use super::history::NO_SESSION;
use super::lane::{self, Lane};
use super::routes::{RouteResult, decimal, parameters};
use super::transport::Json;
use super::v1_event_log::{ClientFeatures, approval_id};
use crate::frontends::remote::flat::FlatJson;
use crate::frontends::remote::link::LinkCommand;
use crate::protocol::*;

const MAX_DOCUMENTS: usize = 4;
const MAX_PATH_CHARS: usize = 4096;

pub fn ensure_idle(state: &lane::State) -> Result<(), HttpError> {
    if state.agent.is_working() { Err(OpError::Busy.into()) } else { Ok(()) }
}

/// Fails if the shared lane would have to leave a session that works, or to enter one. Its clients know only of turns
/// that they have seen begin.
pub fn ensure_selectable(lane: &Lane, state: &lane::State, session: &SessionId) -> Result<(), HttpError> {
    ensure_idle(state)?;
    // The lane itself has the latest word on its own session.
    let is_at_work = *session != state.agent.session && lane.context.supervisor.is_at_work(session);
    if is_at_work { Err(OpError::Busy.into()) } else { Ok(()) }
}

fn open_documents(body: &FlatJson) -> Result<Vec<String>, HttpError> {
    if !body.has("open_documents") {
        return Ok(Vec::new());
    }
    let is_allowed = |path: &String| {
        let is_inside =
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        is_inside && is_markdown(path) && !path.contains('\0') && path.chars().count() <= MAX_PATH_CHARS
    };
    let paths = serde_json::from_str::<Vec<String>>(body.string("open_documents")?).ok();
    let allowed = paths.filter(|paths| paths.len() <= MAX_DOCUMENTS && paths.iter().all(is_allowed));
    Ok(allowed
        .ok_or(format!("open_documents holds an array of up to {MAX_DOCUMENTS} relative paths of Markdown files"))?)
}

/// Returns the op for a prompt. Only two commands are the server's to read. Any other is text for the model.
fn op_for(prompt: &str, documents: Vec<String>, commands: &AgentCommands) -> Result<Op, CommandError> {
    match command_words(prompt) {
        Some((name @ "goal", argument) | (name @ "queue", argument @ "resume")) => {
            commands.invoke(name, argument).map(Op::Command)
        }
        _ => Ok(Op::Submit { text: prompt.to_owned(), documents, delivery: None }),
    }
}

pub async fn begin(State(lane): State<Arc<Lane>>, body: Bytes) -> Result<(StatusCode, Json), HttpError> {
    let _lock = lane.context.request_order.lock().await;
    lane.catch_up().await?;
    ensure_idle(&lane.state())?;
    let body = FlatJson::parse(&body)?;
    let prompt = Some(body.string("prompt")?).filter(|text| !text.trim().is_empty()).ok_or("the prompt is empty")?;
    let op = op_for(prompt, open_documents(&body)?, &lane.state().agent.status.commands);
    let has_tool_events = body.boolean("structured_events")?;
    let is_warming = {
        let mut state = lane.state();
        if state.agent.status.model.is_empty() {
            return Err(HttpError(
                StatusCode::SERVICE_UNAVAILABLE,
                "the server has no model; start it with --model".into(),
            ));
        }
        let echoes_first_request = op.as_ref().ok().and_then(LinkCommand::in_op) == Some(LinkCommand::ResumeQueue);
        state.event_log.next_features = ClientFeatures { has_tool_events, echoes_first_request };
        state.has_checked_model = true;
        state.agent.status.readiness == Readiness::WarmingUp
    };
    let result = match op {
        Ok(op) => lane.call(op).await?,
        Err(problem) => Err(problem.to_string().into()),
    };
    let work = match result {
        Ok(OpOutput::Started(work)) => work,
        Ok(OpOutput::Command(output)) => lane.state().event_log.log_instant_turn(Ok(output.text())),
        Err(error) => lane.state().event_log.log_instant_turn(Err(error.to_string())),
        Ok(OpOutput::HandedBack(reason)) => return Err(HttpError::internal(reason)),
        Ok(_) => return Err(HttpError::internal("the turn did not start")),
    };
    let receipt =
        if is_warming { json!({"turn_id": work, "model_status": "warming"}) } else { json!({"turn_id": work}) };
    Ok((StatusCode::ACCEPTED, Json(receipt)))
}

pub async fn event(State(lane): State<Arc<Lane>>, uri: Uri) -> RouteResult {
    let [cursor] = parameters(&uri, ["after"])?;
    let mut event = lane.state().event_log.after(decimal(cursor)?);
    event["git_status"] = (lane.context.server.git)().into();
    Ok(Json(event))
}

pub async fn approve(State(lane): State<Arc<Lane>>, body: Bytes) -> RouteResult {
    let body = FlatJson::parse(&body)?;
    let state = &mut *lane.state();
    let pending = state.agent.work.as_ref().zip(state.unanswered_approval());
    let named = pending.filter(|(work, approval)| approval_id(work, approval.id) == body.text("id"));
    let (_, approval) = named.ok_or_else(|| HttpError::conflict("that approval is not pending"))?;
    let answer = match body.text("decision") {
        "y" => ApprovalDecision::Once,
        "a" if approval.offers_always && matches!(approval.subject, ApprovalRequest::Command { .. }) => {
            ApprovalDecision::Always
        }
        "a" | "n" => ApprovalDecision::Refuse(String::new()),
        _ => return Err("the decision is y, n or a".into()),
    };
    lane.send(Op::Answer(approval.id, answer))?;
    state.awaits_answer = false;
    Ok(Json(json!({"ok": true})))
}

pub async fn cancel(State(lane): State<Arc<Lane>>, body: Bytes) -> RouteResult {
    let body = FlatJson::parse(&body)?;
    let session = body.string("session_id")?;
    let turn = body.string("turn_id")?;
    let is_scoped = !body.0.is_empty();
    if is_scoped && (session.is_empty() || turn.is_empty()) {
        return Err("a cancel is {}, or names session_id and turn_id".into());
    }
    let after = if body.boolean("continue_queued")? { AfterCancel::GoOn } else { AfterCancel::Hold };
    let is_meant = |state: &mut lane::State| match &state.agent.work {
        Some(work) if !is_scoped || (session, turn) == (&state.agent.session.0, &work.0) => Ok(true),
        Some(_) => Err(HttpError::conflict("that is not the turn that runs")),
        None => Err(HttpError::conflict("no turn is running")),
    };
    stop(&lane, after, is_meant).await
}

/// Cancels the work. Answers only when the work has stopped, or at once if it is not the work that `is_meant`.
pub async fn stop(
    lane: &Lane,
    after: AfterCancel,
    is_meant: impl FnOnce(&mut lane::State) -> Result<bool, HttpError>,
) -> RouteResult {
    let taken = {
        let state = &mut *lane.state();
        if !is_meant(state)? {
            return Ok(Json(json!({"ok": true})));
        }
        state.awaits_answer = false;
        lane.begin_call(state, Op::Cancel(after))?
    };
    taken.await??;
    let before = lane.state().last_stop_after;
    lane.until(|state| !state.agent.is_working() || state.endings > before).await?;
    let has_gone_on = after == AfterCancel::GoOn && lane.state().last_request_after > before;
    Ok(Json(if has_gone_on { json!({"ok": true, "continued": true}) } else { json!({"ok": true}) }))
}

pub async fn input(State(lane): State<Arc<Lane>>, body: Bytes, action: &str) -> RouteResult {
    let body = FlatJson::parse(&body)?;
    let [session, turn, id, text, mode] =
        ["session_id", "turn_id", "message_id", "text", "mode"].map(|name| body.string(name).map(str::to_owned));
    let input =
        NamedInput { work: WorkId(turn?), id: id?, text: text?, mode: mode?, documents: open_documents(&body)? };
    let request = InputRequest { session: SessionId(session?), action: InputAction::named(action, input)? };
    match lane.call(Op::Input(request)).await?? {
        OpOutput::Receipt(Ok(answer)) => Ok(Json(json!(answer))),
        OpOutput::Receipt(Err(InputRefusal::NoSession(_))) => Err(HttpError::missing(NO_SESSION)),
        OpOutput::Receipt(Err(InputRefusal::Conflict(reason))) => Err(HttpError::conflict(reason)),
        _ => Err(HttpError::internal("the agent gave no receipt")),
    }
}
