//! The two routes of the link: a stream of all that happens, and the way to send an op.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::authors::Author;
use super::history::NO_SESSION;
use super::lane::{self, Lane};
use super::lanes::Lanes;
use super::replay_buffer::encode;
use super::routes::{RouteResult, decimal, parameters};
use super::transport::{Deadline, Json, REQUEST_TIMEOUT, too_large};
use super::v1_event_log::ClientFeatures;
use super::{HttpError, turns};
use crate::frontends::remote::flat::{FlatJson, session_id};
use crate::frontends::remote::link::{LinkCommand, LinkOp, ServerMessage};
use crate::protocol::*;

/// The most streams that may be open. The other connections are kept for requests.
pub const MAX_STREAMS: usize = 8;
const MAX_NAME_BYTES: usize = 64;
const OVERTAKEN: &str = "a later request has overtaken this one";
const RESTARTED: &str = "the server has been restarted since, or has closed the lane";

pub fn client_name(text: &str) -> Result<String, HttpError> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if (1..=MAX_NAME_BYTES).contains(&text.len()) && text.bytes().all(is_allowed) {
        Ok(text.to_owned())
    } else {
        Err(format!("client is 1 to {MAX_NAME_BYTES} of A-Z, a-z, 0-9 and _").into())
    }
}

/// The open stream of one linked client.
struct Stream {
    lane: Arc<Lane>,
    client: String,
    /// How many streams the client had opened, counting this one. A later stream ends it.
    generation: u64,
    cursor: u64,
    beat: Duration,
    opening: Option<ServerMessage>,
    deadline: Deadline,
    _place: OwnedSemaphorePermit,
}

impl Stream {
    /// Returns the next lines. `None` ends the stream, and its client comes back if it still can.
    async fn next(&mut self) -> Option<Bytes> {
        self.deadline.renew(self.beat + REQUEST_TIMEOUT);
        self.lane.note_seen();
        if let Some(message) = self.opening.take() {
            return encode(self.cursor, &message);
        }
        let mut changes = self.lane.changed.subscribe();
        let lines = async {
            loop {
                let batch = {
                    let replay_buffer = &mut self.lane.state().replay_buffer;
                    let is_latest = replay_buffer.client(&self.client).streams == self.generation;
                    replay_buffer
                        .read(&self.client, &mut self.cursor)
                        .filter(|_| is_latest && !self.lane.is_closed())?
                };
                if !batch.is_empty() {
                    return Some(batch.into());
                }
                changes.changed().await.ok()?;
            }
        };
        timeout(self.beat, lines).await.unwrap_or_else(|_| encode(self.cursor, &ServerMessage::Beat))
    }
}

pub async fn stream(
    Extension(lanes): Extension<Arc<Lanes>>,
    Extension(deadline): Extension<Deadline>,
    uri: Uri,
) -> Result<Response, HttpError> {
    let [client, after, beat] = parameters(&uri, ["client", "after", "beat"])?;
    let client = client_name(client)?;
    let after = decimal(after)?;
    let beat = decimal(beat)?.clamp(100, 10_000);
    let lane = lanes.open(&client).await?;
    let (generation, cursor, opening) = {
        let replay_buffer = &mut lane.state().replay_buffer;
        replay_buffer.client(&client).streams += 1;
        let (cursor, opening) = if replay_buffer.has_all_after(after) {
            (after, ServerMessage::Beat)
        } else {
            (replay_buffer.newest(), ServerMessage::Fresh)
        };
        (replay_buffer.client(&client).streams, cursor, Some(opening))
    };
    // That ends the client's last stream, whose place may be the only one.
    lane.changed.send_replace(());
    let place =
        timeout(Duration::from_secs(1), lane.context.streams.clone().acquire_owned()).await.ok().and_then(Result::ok);
    let full = || HttpError(StatusCode::SERVICE_UNAVAILABLE, format!("{MAX_STREAMS} clients are connected already"));
    let beat = Duration::from_millis(beat);
    let stream = Stream { lane, client, generation, cursor, beat, opening, deadline, _place: place.ok_or_else(full)? };
    let lines = futures_util::stream::unfold(stream, async |mut stream| {
        Some((Ok::<_, Infallible>(stream.next().await?), stream))
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson"), (CACHE_CONTROL, "no-store")], Body::from_stream(lines))
        .into_response())
}

/// What comes with an op.
struct Envelope {
    client: String,
    number: u64,
    cursor: u64,
    /// The session that the client shows.
    session: SessionId,
    /// The work that the client shows.
    work: WorkId,
    /// The client has seen no entry in its session.
    is_empty: bool,
}

impl Envelope {
    fn admit(&self, state: &mut lane::State) -> Result<(), HttpError> {
        if state.is_closing || !state.replay_buffer.is_of_this_run(self.cursor) {
            return Err(HttpError::conflict(RESTARTED));
        }
        let latest = &mut state.replay_buffer.client(&self.client).number;
        if self.number <= *latest {
            return Err(HttpError::conflict(OVERTAKEN));
        }
        *latest = self.number;
        Ok(())
    }

    fn tell(&self, state: &mut lane::State, message: fn(u64) -> ServerMessage) {
        state.replay_buffer.keep(Some(self.client.clone()), &message(self.number));
    }

    /// Stops the work that the client means. A cancel that is late must not stop the turn that another client has
    /// started since.
    async fn stop(&self, lane: &Lane, after: AfterCancel) -> RouteResult {
        let is_meant = |state: &mut lane::State| {
            self.admit(state)?;
            let is_own = lane.runs_work_of(state, &Author::Linked(self.client.clone()));
            // On a lane of its own, the client may have moved on to another session in which it has started work.
            let is_in_place = lane.is_shared || state.agent.session == self.session;
            let is_shown = state.agent.work.as_ref() == Some(&self.work);
            Ok(is_shown || (is_in_place && (is_own || state.is_starting_work(&self.client))))
        };
        turns::stop(lane, after, is_meant).await
    }

    /// Admits the request, and checks that the lane can do what it asks. Returns whether the lane has to select the
    /// client's session first.
    fn take_up(&self, lane: &Lane, op: Option<&Op>) -> Result<bool, HttpError> {
        let state = &mut *lane.state();
        self.admit(state)?;
        let Some(op) = op else { return Ok(false) };
        let changes_session = matches!(op, Op::NewSession | Op::OpenSession(_) | Op::DeleteSession(_));
        // A lane that is opened anew after an outage learns from the sync where its client is.
        let restores_lane = *op == Op::Sync && !lane.is_shared && self.session != SessionId::default();
        let must_select = (is_in_session(op) || restores_lane) && state.agent.session != self.session;
        match op {
            _ if !lane.is_shared => {}
            Op::OpenSession(wanted) => turns::ensure_selectable(lane, state, wanted)?,
            _ if must_select => turns::ensure_selectable(lane, state, &self.session)?,
            _ if changes_session => turns::ensure_idle(state)?,
            _ => {}
        }
        if op.needs_idle() && !must_select {
            turns::ensure_idle(state)?;
        }
        if changes_session || (is_in_session(op) && (must_select || !state.agent.is_working())) {
            self.tell(state, ServerMessage::Taking);
        }
        Ok(must_select)
    }

    /// Passes an op to the agent, in the session that the client means. `None` only takes up the request's number.
    /// Every failure before the agent has the op is a conflict, which the stream reports as a refusal.
    async fn carry_out(&self, lane: &Lane, op: Option<Op>) -> RouteResult {
        let as_conflict = |HttpError(_, text)| HttpError::conflict(text);
        if op.as_ref().is_some_and(is_in_session) {
            lane.catch_up().await.map_err(as_conflict)?;
        }
        if self.take_up(lane, op.as_ref())? {
            // If the session cannot be opened, the check below says so, or the answer to a sync.
            let is_restored = self.is_empty && !lane.is_shared && session_id(&self.session.0).is_some();
            let open = if is_restored { Op::ReopenEmptySession } else { Op::OpenSession };
            let _ = lane.call(open(self.session.clone())).await.map_err(as_conflict)?;
        }
        let Some(op) = op else { return Ok(Json(json!({"ok": true}))) };
        // The checks and the sending are one step, so that no cancel falls between them.
        let taken = {
            let state = &mut *lane.state();
            if state.replay_buffer.client(&self.client).number != self.number {
                return Err(HttpError::conflict(OVERTAKEN));
            } else if is_in_session(&op) && state.agent.session != self.session {
                return Err(HttpError::conflict(NO_SESSION));
            } else if op.needs_idle() {
                turns::ensure_idle(state)?;
            }
            let echoes_first_request = LinkCommand::in_op(&op) == Some(LinkCommand::ResumeQueue);
            state.event_log.next_features = ClientFeatures { has_tool_events: true, echoes_first_request };
            lane.forward(state, &self.client, op).map_err(as_conflict)?
        };
        taken.await.map(|()| Json(json!({"ok": true})))
    }
}

/// Returns whether an op must be carried out in the session that its client shows.
fn is_in_session(op: &Op) -> bool {
    matches!(op, Op::Submit { .. } | Op::Attach(_) | Op::Command(_))
}

fn parse_op(json: &str, commands: &AgentCommands) -> Result<Op, String> {
    let op: LinkOp = serde_json::from_str(json).map_err(|error| format!("this server does not offer that: {error}"))?;
    op.into_op(commands).map_err(|problem| problem.to_string())
}

/// Carries out a client's op. Without an op, it only makes sure that no earlier request of the client is still to
/// arrive.
pub async fn op(Extension(lanes): Extension<Arc<Lanes>>, body: Bytes) -> RouteResult {
    let max_bytes = lanes.shared.context.server.settings.remote.max_request_bytes;
    let is_large = body.len() > max_bytes;
    let body = FlatJson::parse(&body)
        .map_err(|problem| if is_large { too_large("body", max_bytes) } else { problem.into() })?;
    let (number, cursor) =
        body.number("number").zip(body.number("after")).ok_or("number and after are whole numbers")?;
    let session = SessionId(body.string("session")?.into());
    let work = WorkId(body.string("turn")?.into());
    let is_empty = body.boolean("empty")?;
    let envelope = Envelope { client: client_name(body.string("client")?)?, number, cursor, session, work, is_empty };
    let commands = lanes.shared.state().agent.status.commands.clone();
    let op =
        Some(body.string("op")?).filter(|json| !json.is_empty()).map(|json| parse_op(json, &commands)).transpose()?;
    if is_large && !matches!(op, Some(Op::Attach(_))) {
        return Err(too_large("body", max_bytes));
    }
    let lane = lanes.find(&envelope.client).ok_or_else(|| HttpError::conflict(RESTARTED))?;
    let request_order = &lane.context.request_order;
    // The verdict is sent under the lock, so that it never falls in the middle of another request.
    let (answered, _lock) = match op {
        Some(Op::Cancel(after)) => (envelope.stop(&lane, after).await, request_order.lock().await),
        op => {
            let lock = request_order.lock().await;
            (envelope.carry_out(&lane, op).await, lock)
        }
    };
    // An agent that is slow to answer has the op all the same.
    let is_refused = matches!(answered, Err(HttpError(StatusCode::CONFLICT, _)));
    envelope.tell(&mut lane.state(), if is_refused { ServerMessage::Refused } else { ServerMessage::Took });
    lane.changed.send_replace(());
    answered
}
