//! The routes of sessions. Protocol 1 lists them, and their entries, one item at a time.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::Uri;
use serde_json::{Value, json};

use super::HttpError;
use super::lane::Lane;
use super::routes::{RouteResult, decimal, parameters};
use super::transport::Json;
use super::turns::{ensure_idle, ensure_selectable};
use crate::frontends::remote::flat::{FlatJson, session_id};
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

pub async fn row(State(lane): State<Arc<Lane>>, uri: Uri) -> RouteResult {
    let [cursor] = parameters(&uri, ["after"])?;
    let cursor = decimal(cursor)?;
    // Once asked, the agent keeps the list up with its own changes.
    if cursor == 0 || lane.state().agent.sessions.is_empty() {
        lane.call(Op::ListSessions).await??;
    }
    let state = lane.state();
    // The agent lists no session without content, but clients of protocol 1 look for the selected one in the list.
    // Having had no activity, it comes last, which leaves the first row as the session to continue.
    let is_selected_listed = state.agent.sessions.iter().any(|session| session.id == state.agent.session);
    let row = match state.agent.sessions.get(cursor as usize) {
        Some(SessionSummary { id, title, model, .. }) => Some(json!({
            "event": "session", "id": id, "title": title, "model": model,
            "current": u8::from(*id == state.agent.session), "empty": 0,
        })),
        None if cursor as usize == state.agent.sessions.len() && !is_selected_listed => Some(json!({
            "event": "session", "id": state.agent.session, "title": EMPTY_SESSION_TITLE, "model": state.agent.status.model,
            "current": 1, "empty": 1,
        })),
        None => None,
    };
    Ok(numbered(row, cursor))
}

pub async fn entry(State(lane): State<Arc<Lane>>, uri: Uri) -> RouteResult {
    let [id, cursor] = parameters(&uri, ["id", "after"])?;
    let session = session_id(id).ok_or_else(|| HttpError::missing(NO_SESSION))?;
    let cursor = decimal(cursor).map_err(|HttpError(_, text)| HttpError::missing(text))?;
    let mut page = std::mem::take(&mut lane.state().transcript_cursor);
    if cursor == 0 || cursor < page.skipped || page.session != session {
        page = TranscriptCursor { session: session.clone(), ..TranscriptCursor::default() };
    }
    while cursor - page.skipped >= page.items.len() as u64 {
        let read = lane.call(Op::ReadEntries { session: session.clone(), after: page.last }).await?;
        let Ok(OpOutput::Entries(records)) = read else { return Err(HttpError::missing(NO_SESSION)) };
        let Some(last) = records.last() else { break };
        page.last = Some(last.entry.id);
        page.skipped += page.items.len() as u64;
        page.items = records.into_iter().filter_map(message::of_record).collect();
    }
    let item = page.items.get((cursor - page.skipped) as usize).cloned();
    lane.state().transcript_cursor = page;
    Ok(numbered(item, cursor))
}

pub async fn create(State(lane): State<Arc<Lane>>) -> RouteResult {
    let _lock = lane.context.request_order.lock().await;
    ensure_idle(&lane.state())?;
    lane.call(Op::NewSession).await??;
    Ok(Json(json!({"id": lane.state().agent.session})))
}

pub async fn select(State(lane): State<Arc<Lane>>, body: Bytes) -> RouteResult {
    let _lock = lane.context.request_order.lock().await;
    ensure_idle(&lane.state())?;
    let session = session_id(FlatJson::parse(&body)?.text("id")).ok_or("id is not that of a session")?;
    ensure_selectable(&lane, &lane.state(), &session)?;
    let is_selected = lane.state().agent.session == session;
    if is_selected || lane.call(Op::OpenSession(session)).await?.is_ok() {
        Ok(Json(json!({"ok": true})))
    } else {
        Err(HttpError::missing(NO_SESSION))
    }
}
