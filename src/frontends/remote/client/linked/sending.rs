//! Sends the ops in order. One whose fate is unknown is never sent again: a later request makes the server say what
//! became of it.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::{InFlightOp, LinkClient, State, Verdict, can_wait, is_query};
use crate::frontends::remote::client::event_forwarder::{OTHER_SESSION, SWITCH_FAILED};
use crate::frontends::remote::client::http::RequestError;
use crate::frontends::remote::flat::FlatJson;
use crate::frontends::remote::link::LinkOp;
use crate::protocol::*;

const RETRY_PAUSE: Duration = Duration::from_millis(300);

impl LinkClient<'_> {
    pub(super) async fn post(&self, number: u64, op: Option<&Op>) -> Result<FlatJson, RequestError> {
        let text = op.cloned().and_then(LinkOp::of).map(|op| json!(op).to_string()).unwrap_or_default();
        let mut body = json!({"client": self.client.name, "number": number, "after": self.state().cursor, "op": text});
        body["session"] = json!(self.client.forwarder.shown().state.session);
        body["turn"] = json!(self.client.forwarder.shown().state.work.clone().unwrap_or_default());
        body["empty"] = json!(self.client.forwarder.shown().is_known_empty());
        match op {
            Some(Op::Cancel(_)) => self.client.http.post_briefly("/v1/op", body).await,
            Some(Op::Attach(_)) => self.client.http.upload("/v1/op", body).await,
            _ => self.client.http.post("/v1/op", body).await,
        }
    }

    pub(super) async fn send_ops(&self) -> Infallible {
        loop {
            let (received, outage) = self.until(next_op).await;
            match outage {
                Some(outage) => self.fail(received, format!("Not sent. {outage}")),
                None if received.op.is_stopped_by(AfterCancel::Hold) && std::mem::take(&mut self.state().was_moved) => {
                    self.fail(received, OTHER_SESSION)
                }
                None => self.deliver(received).await,
            }
        }
    }

    /// Fails an op. If that was a change of session, the prompts that wait fail too: they were meant for the next
    /// session, and must not go to this one. Nor must they go without their attachment.
    fn fail(&self, received: ReceivedOp, reason: impl ToString) {
        let consequence = match received.op {
            Op::NewSession | Op::OpenSession(_) => Some(SWITCH_FAILED.to_owned()),
            Op::Attach(_) => Some(format!("Not sent, since an attachment was not. {}", reason.to_string())),
            _ => None,
        };
        self.client.forwarder.fail(received, reason);
        let Some(consequence) = consequence else { return };
        for op in self.take_waiting(|op| op.is_stopped_by(AfterCancel::Hold)) {
            self.client.forwarder.fail(op, &consequence);
        }
    }

    async fn deliver(&self, ReceivedOp { session, op, responder }: ReceivedOp) {
        let forwarder = &self.client.forwarder;
        let number = self.next_number();
        self.state().in_flight =
            Some(InFlightOp { number, op: op.clone(), responder, verdict: None, is_cancelled: false });
        let is_over = |state: &mut State| {
            state.in_flight.as_ref().filter(|in_flight| in_flight.is_cancelled || in_flight.verdict.is_some()).map(drop)
        };
        let starts_work = op.is_stopped_by(AfterCancel::Hold);
        let began = Instant::now();
        let posted = tokio::select! {
            posted = self.post(number, Some(&op)) => posted.map(drop),
            () = self.until(is_over) => Err(self.client.http.timeout_error()),
        };
        let verdict = match &posted {
            Err(RequestError::Unsent(_) | RequestError::Refused(400..500, _)) => Verdict::Missed,
            _ => timeout(self.client.outage_timeout(), self.verdict(posted.is_err()))
                .await
                .unwrap_or(Verdict::Unknowable),
        };
        let Some(InFlightOp { responder, is_cancelled, .. }) = self.state().in_flight.take() else { return };
        let received = ReceivedOp { session, op: op.clone(), responder };
        let failing_since = (verdict != Verdict::Taken).then(|| self.state().failing_since.unwrap_or(began));
        let is_hopeless = failing_since.is_some_and(|time| time.elapsed() > self.client.outage_timeout())
            && self.state().outage.is_none();
        self.state().failing_since = failing_since;
        match (verdict, posted) {
            (Verdict::Taken, _) => {}
            (_, Err(RequestError::Refused(status @ 400..500, reason))) if status != 409 => self.fail(received, reason),
            (_, Err(error)) if is_query(&op) && is_hopeless => self.fail(received, error),
            (_, posted) if is_query(&op) || (can_wait(&op) && matches!(posted, Err(RequestError::Unsent(_)))) => {
                self.change(|state| state.waiting.push_front(received));
                sleep(RETRY_PAUSE).await;
            }
            // The state will bring the approval back if it is still pending.
            (_, _) if matches!(op, Op::Answer(..)) => {
                // The old question goes first, so that one shown beside the warning can be answered.
                forwarder.withdraw_approval();
                forwarder.notify(Notice::warning("The answer may not have reached the server, and is not sent again"));
                self.resync();
            }
            (Verdict::Missed, _) if is_cancelled => forwarder.withdraw(received),
            (Verdict::Missed, Err(RequestError::Refused(_, reason))) => self.fail(received, reason),
            (Verdict::Missed, Err(error)) => self.fail(received, format!("It did not reach the server. {error}")),
            // The server has said yes, and the state will show what has come of it.
            (_, Ok(())) if starts_work => {}
            _ => self.fail(received, "Whether the server has carried it out is not known, and it is not sent again"),
        }
    }

    /// Waits to hear whether the op arrived. If the request `is_in_doubt`, empty ones follow it until one gets through,
    /// after which it cannot arrive any more.
    async fn verdict(&self, is_in_doubt: bool) -> Verdict {
        let fence = async {
            if is_in_doubt {
                while self.post(self.next_number(), None).await.is_err() {
                    sleep(RETRY_PAUSE).await;
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            verdict = self.until(|state| state.in_flight.as_ref()?.verdict) => verdict,
            never = fence => never,
        }
    }
}

/// Takes the next op to deal with, and returns it with the outage, if that keeps it from being sent.
fn next_op(state: &mut State) -> Option<(ReceivedOp, Option<String>)> {
    let index = match &state.outage {
        Some(_) => state.waiting.iter().position(|waiting| !can_wait(&waiting.op))?,
        None if state.cursor == 0 => return None,
        None => 0,
    };
    Some((state.waiting.remove(index)?, state.outage.clone()))
}
