//! The routes of a turn: starting, following, answering, steering and stopping it.

use std::path::{Component, Path};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use serde_json::json;

use super::Failure;
use super::agent_link::{self, AgentLink};
use super::history::NO_SESSION;
use super::routes::{Answered, decimal, parameters};
use super::transport::Json;
use super::v1_event_log::{ClientFeatures, approval_id};
use crate::frontends::remote::flat::Flat;
use crate::protocol::*;

const MAX_DOCUMENTS: usize = 4;
const MAX_PATH_CHARS: usize = 4096;

pub fn ensure_idle(state: &agent_link::State) -> Result<(), Failure> {
    state.work.as_ref().map_or(Ok(()), |_| Err(Failure::conflict("the server is busy with a turn")))
}

fn open_documents(body: &Flat) -> Result<Vec<String>, Failure> {
    if !body.has("open_documents") {
        return Ok(Vec::new());
    }
    let is_allowed = |path: &String| {
        let is_inside =
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let is_markdown = [".md", ".markdown"].iter().any(|ending| path.to_lowercase().ends_with(ending));
        is_inside && is_markdown && !path.contains('\0') && path.chars().count() <= MAX_PATH_CHARS
    };
    let paths = serde_json::from_str::<Vec<String>>(body.string("open_documents")?).ok();
    let allowed = paths.filter(|paths| paths.len() <= MAX_DOCUMENTS && paths.iter().all(is_allowed));
    Ok(allowed
        .ok_or(format!("open_documents holds an array of up to {MAX_DOCUMENTS} relative paths of Markdown files"))?)
}

/// Returns the op for a prompt. Only two commands are the server's to read. Any other is text for the model.
fn op_for(prompt: &str, documents: Vec<String>) -> Result<Op, String> {
    match command_words(prompt) {
        Some(("goal", _) | ("queue", "resume")) => Op::read(prompt.to_owned()),
        _ => Ok(Op::Submit { text: prompt.to_owned(), documents, delivery: None }),
    }
}

pub async fn begin(State(agent_link): State<Arc<AgentLink>>, body: Bytes) -> Result<(StatusCode, Json), Failure> {
    let mut request_queue = agent_link.request_queue().await;
    ensure_idle(&agent_link.state())?;
    let body = Flat::parse(&body)?;
    let prompt = Some(body.string("prompt")?).filter(|text| !text.trim().is_empty()).ok_or("the prompt is empty")?;
    let op = op_for(prompt, open_documents(&body)?);
    let has_tool_events = body.boolean("structured_events")?;
    let is_warming = {
        let mut state = agent_link.state();
        if state.status.model.is_empty() {
            return Err(Failure(
                StatusCode::SERVICE_UNAVAILABLE,
                "the server has no model; start it with --model".into(),
            ));
        }
        let echoes_first_request = op == Ok(Op::SlashCommand(SlashCommand::ResumeQueue));
        state.event_log.next_features = ClientFeatures { has_tool_events, is_linked: false, echoes_first_request };
        state.has_checked_model = true;
        state.status.readiness == Readiness::WarmingUp
    };
    let answers = match op {
        Ok(op) => request_queue.call(op).await?,
        Err(problem) => vec![EventKind::Response(Err(problem))],
    };
    let work = answers.into_iter().find_map(|kind| match kind {
        EventKind::TurnStarted(work) => Some(Ok(work)),
        EventKind::Response(response) => {
            Some(Ok(agent_link.state().event_log.tell_whole(response.map(|done| done.text()))))
        }
        EventKind::Notice(Notice { level: Level::Error, text }) => Some(Err(text)),
        _ => None,
    });
    let work = work.unwrap_or_else(|| Err("the turn did not start".into())).map_err(Failure::internal)?;
    let receipt =
        if is_warming { json!({"turn_id": work, "model_status": "warming"}) } else { json!({"turn_id": work}) };
    Ok((StatusCode::ACCEPTED, Json(receipt)))
}

pub async fn event(State(agent_link): State<Arc<AgentLink>>, uri: Uri) -> Answered {
    let [cursor] = parameters(&uri, ["after"])?;
    let mut event = agent_link.state().event_log.after(decimal(cursor)?);
    event["git_status"] = (agent_link.server.git)().into();
    Ok(Json(event))
}

pub async fn approve(State(agent_link): State<Arc<AgentLink>>, body: Bytes) -> Answered {
    let body = Flat::parse(&body)?;
    let state = &mut *agent_link.state();
    let pending = state.work.as_ref().zip(state.approval.as_ref());
    let named = pending.filter(|(work, (approval, _))| approval_id(work, approval.id) == body.text("id"));
    let (_, (approval, _)) = named.ok_or_else(|| Failure::conflict("that approval is not pending"))?;
    let answer = match body.text("decision") {
        "y" => ApprovalDecision::Once,
        "a" if approval.offers_always && matches!(approval.subject, ApprovalRequest::Command { .. }) => {
            ApprovalDecision::Always
        }
        "a" | "n" => ApprovalDecision::Refuse(String::new()),
        _ => return Err("the decision is y, n or a".into()),
    };
    agent_link.send(Op::Answer(approval.id, answer))?;
    state.approval = None;
    Ok(Json(json!({"ok": true})))
}

pub async fn cancel(State(agent_link): State<Arc<AgentLink>>, body: Bytes) -> Answered {
    let body = Flat::parse(&body)?;
    let session = body.string("session_id")?;
    let turn = body.string("turn_id")?;
    let is_scoped = !body.0.is_empty();
    if is_scoped && (session.is_empty() || turn.is_empty()) {
        return Err("a cancel is {}, or names session_id and turn_id".into());
    }
    let after = if body.boolean("continue_queued")? { AfterCancel::GoOn } else { AfterCancel::Hold };
    let is_meant = |state: &mut agent_link::State| match &state.work {
        Some(work) if !is_scoped || (session, turn) == (&state.session.0, &work.0) => Ok(true),
        Some(_) => Err(Failure::conflict("that is not the turn that runs")),
        None => Err(Failure::conflict("no turn is running")),
    };
    stop(&agent_link, after, is_meant).await
}

/// Cancels the work. Answers only when the work has stopped, or at once if it is not the work that `is_meant`.
pub async fn stop(
    agent_link: &AgentLink,
    after: AfterCancel,
    is_meant: impl FnOnce(&mut agent_link::State) -> Result<bool, Failure>,
) -> Answered {
    {
        let mut state = agent_link.state();
        if !is_meant(&mut state)? {
            return Ok(Json(json!({"ok": true})));
        }
        agent_link.send(Op::Cancel(after))?;
        state.approval = None;
    }
    agent_link.request_queue().await.catch_up().await?;
    let before = agent_link.state().last_stop_after;
    agent_link.until(|state| state.work.is_none() || state.endings > before).await?;
    // What follows an end comes in the same breath, but perhaps not in the same batch.
    agent_link.request_queue().await.catch_up().await?;
    let has_gone_on = after == AfterCancel::GoOn && agent_link.state().last_request_after > before;
    Ok(Json(if has_gone_on { json!({"ok": true, "continued": true}) } else { json!({"ok": true}) }))
}

pub async fn input(State(agent_link): State<Arc<AgentLink>>, body: Bytes, action: &str) -> Answered {
    let body = Flat::parse(&body)?;
    let [session, turn, id, text, mode] =
        ["session_id", "turn_id", "message_id", "text", "mode"].map(|name| body.string(name).map(str::to_owned));
    let input =
        NamedInput { work: WorkId(turn?), id: id?, text: text?, mode: mode?, documents: open_documents(&body)? };
    let request = InputRequest { session: SessionId(session?), action: InputAction::named(action, input)? };
    let answers = agent_link.request_queue().await.call(Op::Input(request)).await?;
    match answers.into_iter().find_map(|kind| if let EventKind::Receipt(answer) = kind { Some(answer) } else { None }) {
        Some(Ok(answer)) => Ok(Json(json!(answer))),
        Some(Err(InputRefusal::NoSession(_))) => Err(Failure::missing(NO_SESSION)),
        Some(Err(InputRefusal::Conflict(reason))) => Err(Failure::conflict(reason)),
        None => Err(Failure::internal("the agent gave no receipt")),
    }
}
