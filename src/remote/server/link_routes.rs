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

use super::feed::encode;
use super::hub::{self, Hub};
use super::narration::Manner;
use super::routes::{Answered, decimal, parameters};
use super::transport::{Allowance, Json, PATIENCE};
use super::{Failure, turns};
use crate::protocol::*;
use crate::remote::flat::Flat;
use crate::remote::news::News;

/// The other connections are kept for requests.
pub const MOST_STREAMS: usize = 8;
const LONGEST_NAME: usize = 64;

fn client_name(text: &str) -> Result<String, Failure> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    match (1..=LONGEST_NAME).contains(&text.len()) && text.bytes().all(is_allowed) {
        true => Ok(text.to_owned()),
        false => Err(format!("client is 1 to {LONGEST_NAME} of A-Z, a-z, 0-9 and _").into()),
    }
}

struct Stream {
    hub: Arc<Hub>,
    client: String,
    /// Among those of its client.
    number: u64,
    cursor: u64,
    beat: Duration,
    opening: Option<News>,
    allowance: Allowance,
    _place: OwnedSemaphorePermit,
}

impl Stream {
    /// `None` ends it, and its client comes back if it still can.
    async fn next(&mut self) -> Option<Bytes> {
        self.allowance.renew(self.beat + PATIENCE);
        if let Some(news) = self.opening.take() {
            return encode(self.cursor, &news);
        }
        let mut changes = self.hub.changed.subscribe();
        let lines = async {
            loop {
                let batch = {
                    let feed = &mut self.hub.state().feed;
                    let is_latest = feed.client(&self.client).streams == self.number;
                    feed.read(&self.client, &mut self.cursor).filter(|_| is_latest)?
                };
                if !batch.is_empty() {
                    return Some(batch.into());
                }
                changes.changed().await.ok()?;
            }
        };
        timeout(self.beat, lines).await.unwrap_or_else(|_| encode(self.cursor, &News::Beat))
    }
}

pub async fn stream(
    State(hub): State<Arc<Hub>>,
    Extension(allowance): Extension<Allowance>,
    uri: Uri,
) -> Result<Response, Failure> {
    let [client, after, beat] = parameters(&uri, ["client", "after", "beat"])?;
    let (client, after, beat) = (client_name(client)?, decimal(after)?, decimal(beat)?.clamp(100, 10_000));
    let (number, cursor, opening) = {
        let feed = &mut hub.state().feed;
        feed.client(&client).streams += 1;
        let (cursor, opening) =
            if feed.has_all_after(after) { (after, News::Beat) } else { (feed.newest(), News::Fresh) };
        (feed.client(&client).streams, cursor, Some(opening))
    };
    // That ends the client's last stream, whose place may be the only one.
    hub.changed.send_replace(());
    let place = timeout(Duration::from_secs(1), hub.streams.clone().acquire_owned()).await.ok().and_then(Result::ok);
    let full = || Failure(StatusCode::SERVICE_UNAVAILABLE, format!("{MOST_STREAMS} clients are connected already"));
    let beat = Duration::from_millis(beat);
    let stream = Stream { hub, client, number, cursor, beat, opening, allowance, _place: place.ok_or_else(full)? };
    let lines = futures_util::stream::unfold(stream, async |mut stream| {
        Some((Ok::<_, Infallible>(stream.next().await?), stream))
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson"), (CACHE_CONTROL, "no-store")], Body::from_stream(lines))
        .into_response())
}

/// Without an op, it only makes sure that no earlier request of the client is still to arrive.
pub async fn op(State(hub): State<Arc<Hub>>, body: Bytes) -> Answered {
    let body = Flat::parse(&body)?;
    let client = client_name(body.string("client")?)?;
    let (number, cursor) =
        body.number("number").zip(body.number("after")).ok_or("number and after are whole numbers")?;
    let op = Some(body.string("op")?).filter(|text| !text.is_empty()).map(serde_json::from_str::<Op>).transpose();
    let op = op.map_err(|error| format!("this server does not offer that: {error}"))?;
    let in_order = |state: &mut hub::State| {
        if !state.feed.is_of_this_run(cursor) {
            return Err(Failure::conflict("the server has been restarted since"));
        }
        let latest = &mut state.feed.client(&client).number;
        if number <= *latest {
            return Err(Failure::conflict("a later request has overtaken this one"));
        }
        *latest = number;
        Ok(())
    };
    let took = || {
        hub.state().feed.keep(Some(client.clone()), &News::Took(number));
        hub.changed.send_replace(());
    };
    if let Some(Op::Cancel(after)) = op {
        let reply = turns::stop(&hub, after, in_order).await?;
        took();
        return Ok(reply);
    }
    let starts_work = op.as_ref().is_some_and(|op| op.is_stopped_by(AfterCancel::GoOn));
    let acts_on_session = matches!(op, Some(Op::Submit { .. } | Op::Order(_)));
    let echoes_first_request = op == Some(Op::Order(Order::ResumeQueue));
    let admit = |state: &mut hub::State| {
        in_order(state)?;
        if acts_on_session && body.text("session") != state.session.0 {
            return Err(Failure::conflict("another client has selected another session"));
        } else if starts_work {
            turns::ensure_idle(state)?;
        }
        state.narration.next_manner = Manner { has_tool_events: true, is_linked: true, echoes_first_request };
        Ok(())
    };
    let mut desk = hub.desk().await;
    let called = desk.call_for(Some(&client), op, admit).await;
    // An agent that is slow to answer has the op all the same.
    if !matches!(called, Err(Failure(StatusCode::CONFLICT, _))) {
        took();
    }
    called.map(|_| Json(json!({"ok": true})))
}
