//! The two routes of the link: a stream of all that happens, and the way to send an op.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::agent_link::{self, AgentLink};
use super::history::NO_SESSION;
use super::replay_buffer::encode;

use super::routes::{Answered, decimal, parameters};
use super::transport::{Deadline, Json, REQUEST_TIMEOUT};
use super::v1_event_log::ClientFeatures;
use super::{Failure, turns};
use crate::frontends::remote::flat::Flat;
use crate::frontends::remote::link::{LinkCommand, LinkOp, ServerMessage};
use crate::protocol::*;

/// The most streams that may be open. The other connections are kept for requests.
pub const MAX_STREAMS: usize = 8;
const MAX_NAME_BYTES: usize = 64;
const OVERTAKEN: &str = "a later request has overtaken this one";

fn client_name(text: &str) -> Result<String, Failure> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if (1..=MAX_NAME_BYTES).contains(&text.len()) && text.bytes().all(is_allowed) {
        Ok(text.to_owned())
    } else {
        Err(format!("client is 1 to {MAX_NAME_BYTES} of A-Z, a-z, 0-9 and _").into())
    }
}

struct Stream {
    agent_link: Arc<AgentLink>,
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
        if let Some(message) = self.opening.take() {
            return encode(self.cursor, &message);
        }
        let mut changes = self.agent_link.changed.subscribe();
        let lines = async {
            loop {
                let batch = {
                    let replay_buffer = &mut self.agent_link.state().replay_buffer;
                    let is_latest = replay_buffer.client(&self.client).streams == self.generation;
                    replay_buffer.read(&self.client, &mut self.cursor).filter(|_| is_latest)?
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
    State(agent_link): State<Arc<AgentLink>>,
    Extension(deadline): Extension<Deadline>,
    uri: Uri,
) -> Result<Response, Failure> {
    let [client, after, beat] = parameters(&uri, ["client", "after", "beat"])?;
    let client = client_name(client)?;
    let after = decimal(after)?;
    let beat = decimal(beat)?.clamp(100, 10_000);
    let (generation, cursor, opening) = {
        let replay_buffer = &mut agent_link.state().replay_buffer;
        replay_buffer.client(&client).streams += 1;
        let (cursor, opening) = if replay_buffer.has_all_after(after) {
            (after, ServerMessage::Beat)
        } else {
            (replay_buffer.newest(), ServerMessage::Fresh)
        };
        (replay_buffer.client(&client).streams, cursor, Some(opening))
    };
    // That ends the client's last stream, whose place may be the only one.
    agent_link.changed.send_replace(());
    let place =
        timeout(Duration::from_secs(1), agent_link.streams.clone().acquire_owned()).await.ok().and_then(Result::ok);
    let full = || Failure(StatusCode::SERVICE_UNAVAILABLE, format!("{MAX_STREAMS} clients are connected already"));
    let beat = Duration::from_millis(beat);
    let stream =
        Stream { agent_link, client, generation, cursor, beat, opening, deadline, _place: place.ok_or_else(full)? };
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
    /// This field and the next are the session and the work that the client shows.
    session: SessionId,
    work: WorkId,
}

impl Envelope {
    fn admit(&self, state: &mut agent_link::State) -> Result<(), Failure> {
        if !state.replay_buffer.is_of_this_run(self.cursor) {
            return Err(Failure::conflict("the server has been restarted since"));
        }
        let latest = &mut state.replay_buffer.client(&self.client).number;
        if self.number <= *latest {
            return Err(Failure::conflict(OVERTAKEN));
        }
        *latest = self.number;
        Ok(())
    }

    fn tell(&self, state: &mut agent_link::State, message: fn(u64) -> ServerMessage) {
        state.replay_buffer.keep(Some(self.client.clone()), &message(self.number));
    }

    /// Stops the work that the client means. A cancel that is late must not stop the turn that another client has
    /// started since.
    async fn stop(&self, agent_link: &AgentLink, after: AfterCancel) -> Answered {
        let is_meant = |state: &mut agent_link::State| {
            self.admit(state)?;
            Ok(state.starter.as_ref() == Some(&self.client) || state.agent.work.as_ref() == Some(&self.work))
        };
        turns::stop(agent_link, after, is_meant).await
    }

    /// Passes an op to the agent, in the session that the client means. `None` only takes up the request's number.
    /// Every failure before the agent has the op is a conflict, which the stream reports as a refusal.
    async fn carry_out(&self, agent_link: &AgentLink, op: Option<Op>) -> Answered {
        let is_in_session = matches!(op, Some(Op::Submit { .. } | Op::Command(_)));
        let changes_session = matches!(op, Some(Op::NewSession | Op::OpenSession(_) | Op::DeleteSession(_)));
        let must_select = {
            let state = &mut *agent_link.state();
            self.admit(state)?;
            let must_select = is_in_session && state.agent.session != self.session;
            if must_select || op.as_ref().is_some_and(Op::needs_idle) {
                turns::ensure_idle(state)?;
            }
            if state.agent.work.is_none() && (is_in_session || changes_session) {
                self.tell(state, ServerMessage::Taking);
            }
            must_select
        };
        if must_select {
            // If the session cannot be opened, the check below says so.
            let opened = agent_link.call(Op::OpenSession(self.session.clone())).await;
            let _ = opened.map_err(|Failure(_, text)| Failure::conflict(text))?;
        }
        let Some(op) = op else { return Ok(Json(json!({"ok": true}))) };
        // The checks and the sending are one step, so that no cancel falls between them.
        let taken = {
            let state = &mut *agent_link.state();
            if state.replay_buffer.client(&self.client).number != self.number {
                return Err(Failure::conflict(OVERTAKEN));
            } else if is_in_session && state.agent.session != self.session {
                return Err(Failure::conflict(NO_SESSION));
            }
            let echoes_first_request = LinkCommand::in_op(&op) == Some(LinkCommand::ResumeQueue);
            state.event_log.next_features =
                ClientFeatures { has_tool_events: true, is_linked: true, echoes_first_request };
            agent_link.forward(state, &self.client, op).map_err(|Failure(_, text)| Failure::conflict(text))?
        };
        taken.await.map(|()| Json(json!({"ok": true})))
    }
}

fn parse_op(json: &str, commands: &AgentCommands) -> Result<Op, String> {
    let op: LinkOp = serde_json::from_str(json).map_err(|error| format!("this server does not offer that: {error}"))?;
    op.into_op(commands).map_err(|problem| problem.to_string())
}

/// Carries out a client's op. Without an op, it only makes sure that no earlier request of the client is still to
/// arrive.
pub async fn op(State(agent_link): State<Arc<AgentLink>>, body: Bytes) -> Answered {
    let body = Flat::parse(&body)?;
    let (number, cursor) =
        body.number("number").zip(body.number("after")).ok_or("number and after are whole numbers")?;
    let session = SessionId(body.string("session")?.into());
    let work = WorkId(body.string("turn")?.into());
    let envelope = Envelope { client: client_name(body.string("client")?)?, number, cursor, session, work };
    let commands = agent_link.state().agent.status.commands.clone();
    let op =
        Some(body.string("op")?).filter(|json| !json.is_empty()).map(|json| parse_op(json, &commands)).transpose()?;
    // The verdict is sent under the lock, so that it never falls in the middle of another request.
    let (answered, _alone) = match op {
        Some(Op::Cancel(after)) => (envelope.stop(&agent_link, after).await, agent_link.one_at_a_time.lock().await),
        op => {
            let alone = agent_link.one_at_a_time.lock().await;
            (envelope.carry_out(&agent_link, op).await, alone)
        }
    };
    // An agent that is slow to answer has the op all the same.
    let is_refused = matches!(answered, Err(Failure(StatusCode::CONFLICT, _)));
    envelope.tell(&mut agent_link.state(), if is_refused { ServerMessage::Refused } else { ServerMessage::Took });
    agent_link.changed.send_replace(());
    answered
}
