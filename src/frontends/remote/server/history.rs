//! The routes of sessions. Protocol 1 lists them, and their entries, one item at a time.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::Uri;
use serde_json::{Value, json};

use super::Failure;
use super::agent_link::AgentLink;
use super::routes::{Answered, decimal, parameters};
use super::transport::Json;
use super::turns::ensure_idle;
use crate::frontends::remote::flat::{Flat, session_id};
use crate::frontends::remote::message;
use crate::protocol::*;

/// The refusal of an unknown session. The agent's own words would tell where else a session is.
pub const NO_SESSION: &str = "there is no such session in the server's workspace and profile";
/// What protocol 1 calls a session before its first prompt.
const EMPTY_SESSION_TITLE: &str = "New Job";

/// The page of a transcript that was last asked about, so that reading on costs no more than it has to.
#[derive(Default)]
pub struct TranscriptCursor {
    session: SessionId,
    /// How many items come before the page.
    skipped: u64,
    items: Vec<Value>,
    last: Option<EntryId>,
}

fn numbered(item: Option<Value>, cursor: u64) -> Json {
    Json(item.map_or(json!({"event": "none"}), |mut item| {
        item["seq"] = (cursor + 1).into();
        item
    }))
}

pub async fn row(State(agent_link): State<Arc<AgentLink>>, uri: Uri) -> Answered {
    let [cursor] = parameters(&uri, ["after"])?;
    let cursor = decimal(cursor)?;
    // Once asked, the agent keeps the list up with its own changes.
    if cursor == 0 || agent_link.state().sessions.is_empty() {
        agent_link.request_queue().await.call(Op::ListSessions).await?;
    }
    let state = agent_link.state();
    // The agent lists no session without content, but clients of protocol 1 look for the selected one in the list.
    // Having had no activity, it comes last, which leaves the first row as the session to continue.
    let is_selected_listed = state.sessions.iter().any(|session| session.id == state.session);
    let row = match state.sessions.get(cursor as usize) {
        Some(SessionSummary { id, title, model }) => Some(json!({
            "event": "session", "id": id, "title": title, "model": model,
            "current": u8::from(*id == state.session), "empty": 0,
        })),
        None if cursor as usize == state.sessions.len() && !is_selected_listed => Some(json!({
            "event": "session", "id": state.session, "title": EMPTY_SESSION_TITLE, "model": state.status.model,
            "current": 1, "empty": 1,
        })),
        None => None,
    };
    Ok(numbered(row, cursor))
}

pub async fn entry(State(agent_link): State<Arc<AgentLink>>, uri: Uri) -> Answered {
    let [id, cursor] = parameters(&uri, ["id", "after"])?;
    let session = session_id(id).ok_or_else(|| Failure::missing(NO_SESSION))?;
    let cursor = decimal(cursor).map_err(|Failure(_, text)| Failure::missing(text))?;
    let mut request_queue = agent_link.request_queue().await;
    let mut reading = std::mem::take(&mut agent_link.state().reading);
    if cursor == 0 || cursor < reading.skipped || reading.session != session {
        reading = TranscriptCursor { session: session.clone(), ..TranscriptCursor::default() };
    }
    while cursor - reading.skipped >= reading.items.len() as u64 {
        let answers = request_queue.call(Op::ReadEntries { session: session.clone(), after: reading.last }).await?;
        let read =
            answers.into_iter().find_map(|kind| if let EventKind::EntriesRead(read) = kind { read.ok() } else { None });
        let records = read.ok_or_else(|| Failure::missing(NO_SESSION))?;
        let Some(last) = records.last() else { break };
        reading.last = Some(last.entry.id);
        reading.skipped += reading.items.len() as u64;
        reading.items = records.into_iter().filter_map(message::of_record).collect();
    }
    let item = reading.items.get((cursor - reading.skipped) as usize).cloned();
    agent_link.state().reading = reading;
    Ok(numbered(item, cursor))
}

pub async fn create(State(agent_link): State<Arc<AgentLink>>) -> Answered {
    let mut request_queue = agent_link.request_queue().await;
    request_queue.call_for(None, Some(Op::NewSession), |state| ensure_idle(state)).await?;
    Ok(Json(json!({"id": agent_link.state().session})))
}

pub async fn select(State(agent_link): State<Arc<AgentLink>>, body: Bytes) -> Answered {
    let mut request_queue = agent_link.request_queue().await;
    ensure_idle(&agent_link.state())?;
    let session = session_id(Flat::parse(&body)?.text("id")).ok_or("id is not that of a session")?;
    if agent_link.state().session != session {
        request_queue.call(Op::OpenSession(session.clone())).await?;
    }
    if agent_link.state().session == session {
        Ok(Json(json!({"ok": true})))
    } else {
        Err(Failure::missing(NO_SESSION))
    }
}
