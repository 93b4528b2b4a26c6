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
use super::request_queue::RequestQueue;
use super::routes::{Answered, decimal, parameters};
use super::transport::{Deadline, Json, REQUEST_TIMEOUT};
use super::v1_event_log::ClientFeatures;
use super::{Failure, turns};
use crate::frontends::remote::flat::Flat;
use crate::frontends::remote::server_message::ServerMessage;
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
    /// The stream's number among those of its client.
    number: u64,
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
        if let Some(news) = self.opening.take() {
            return encode(self.cursor, &news);
        }
        let mut changes = self.agent_link.changed.subscribe();
        let lines = async {
            loop {
                let batch = {
                    let replay_buffer = &mut self.agent_link.state().replay_buffer;
                    let is_latest = replay_buffer.client(&self.client).streams == self.number;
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
    let (number, cursor, opening) = {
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
        Stream { agent_link, client, number, cursor, beat, opening, deadline, _place: place.ok_or_else(full)? };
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

    fn tell(&self, state: &mut agent_link::State, news: fn(u64) -> ServerMessage) {
        state.replay_buffer.keep(Some(self.client.clone()), &news(self.number));
    }

    /// Stops the work that the client means. A cancel that is late must not stop the turn that another client has
    /// started since.
    async fn stop(&self, agent_link: &AgentLink, after: AfterCancel) -> Answered {
        let is_meant = |state: &mut agent_link::State| {
            self.admit(state)?;
            Ok(state.starter.as_ref() == Some(&self.client) || state.work.as_ref() == Some(&self.work))
        };
        turns::stop(agent_link, after, is_meant).await
    }

    async fn carry_out(
        &self,
        request_queue: &mut RequestQueue<'_>,
        agent_link: &AgentLink,
        op: Option<Op>,
    ) -> Answered {
        let is_in_session = matches!(op, Some(Op::Submit { .. } | Op::SlashCommand(_)));
        let changes_session = matches!(op, Some(Op::NewSession | Op::OpenSession(_) | Op::DeleteSession(_)));
        let must_select = {
            let state = &mut *agent_link.state();
            self.admit(state)?;
            let must_select = is_in_session && state.session != self.session;
            if must_select || op.as_ref().is_some_and(|op| op.is_stopped_by(AfterCancel::GoOn)) {
                turns::ensure_idle(state)?;
            }
            if state.work.is_none() && (is_in_session || changes_session) {
                self.tell(state, ServerMessage::Taking);
            }
            must_select
        };
        if must_select {
            request_queue
                .call(Op::OpenSession(self.session.clone()))
                .await
                .map_err(|Failure(_, text)| Failure::conflict(text))?;
        }
        let echoes_first_request = op == Some(Op::SlashCommand(SlashCommand::ResumeQueue));
        let is_still_wanted = |state: &mut agent_link::State| {
            state.event_log.next_features =
                ClientFeatures { has_tool_events: true, is_linked: true, echoes_first_request };
            match state.replay_buffer.client(&self.client).number == self.number {
                true if is_in_session && state.session != self.session => Err(Failure::conflict(NO_SESSION)),
                true => Ok(()),
                false => Err(Failure::conflict(OVERTAKEN)),
            }
        };
        request_queue.call_for(Some(&self.client), op, is_still_wanted).await.map(|_| Json(json!({"ok": true})))
    }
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
    let op = Some(body.string("op")?).filter(|text| !text.is_empty()).map(serde_json::from_str::<Op>).transpose();
    // The verdict is sent while the request queue is held, so that it never falls in the middle of another request.
    let (answered, _request_queue) = match op.map_err(|error| format!("this server does not offer that: {error}"))? {
        Some(Op::Cancel(after)) => (envelope.stop(&agent_link, after).await, agent_link.request_queue().await),
        op => {
            let mut request_queue = agent_link.request_queue().await;
            (envelope.carry_out(&mut request_queue, &agent_link, op).await, request_queue)
        }
    };
    // An agent that is slow to answer has the op all the same.
    let is_refused = matches!(answered, Err(Failure(StatusCode::CONFLICT, _)));
    envelope.tell(&mut agent_link.state(), if is_refused { ServerMessage::Refused } else { ServerMessage::Took });
    agent_link.changed.send_replace(());
    answered
}
