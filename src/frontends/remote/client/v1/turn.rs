//! One turn: starting it, answering its approvals, and stopping it.

use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use super::V1Client;
use super::polling::Progress;
use super::prompting::{MAY_HAVE_ARRIVED, Prompt};
use crate::frontends::remote::client::event_forwarder::STOP_CONFIRMED;
use crate::frontends::remote::client::http::{RequestError, STOP_TIMEOUT};
use crate::protocol::*;

/// How long a stop waits for one more answer that would settle things.
const LAST_ANSWER_TIMEOUT: Duration = Duration::from_millis(500);

/// How far a prompt has got on its way to becoming a turn.
#[derive(Clone, PartialEq)]
pub enum Stage {
    Idle,
    /// The server knows nothing of the prompt yet.
    Preparing,
    /// The prompt is being sent, so the server may have it.
    Posting,
    Running(WorkId),
}

async fn cancelled(ops: &mut UnboundedReceiver<ReceivedOp>) {
    while !matches!(ops.recv().await, Some(ReceivedOp { op: Op::Cancel(_), .. }) | None) {}
}

impl V1Client<'_> {
    /// Sends a prompt, and follows its turn to the end. `ops` brings the client's cancels and answers.
    pub(super) async fn run_turn(&self, prompt: Prompt, received: ReceivedOp, ops: &mut UnboundedReceiver<ReceivedOp>) {
        let forwarder = &self.client.forwarder;
        let mut sending = Box::pin(self.send_prompt(&prompt));
        let (sent, stop) = tokio::select! {
            biased;
            () = cancelled(ops) => (None, Some(Op::Cancel(AfterCancel::Hold))),
            sent = &mut sending => (Some(sent), None),
        };
        // Only a turn that is known to be ours can be stopped without harm to another client's.
        let awaits_receipt = sent.is_none() && *self.stage.borrow() == Stage::Posting;
        let sent = if awaits_receipt { timeout(LAST_ANSWER_TIMEOUT, &mut sending).await.ok() } else { sent };
        drop(sending);
        let is_posted = sent.is_none() && *self.stage.borrow() == Stage::Posting;
        let can_look = is_posted && self.has("sessions");
        let looked = if can_look { timeout(STOP_TIMEOUT, self.find_lost_turn(&prompt)).await.ok() } else { None };
        let sent = sent.or(looked.clone().flatten().map(Ok));
        match sent {
            Some(Ok(work)) => {
                if let Some(stop) = stop {
                    _ = self.turn_ops.send(stop.into());
                }
                received.responder.respond(Ok(OpOutput::Done));
                self.show_turn(&prompt, work, ops).await;
            }
            Some(Err(reason)) if stop.is_none() => forwarder.fail(received, reason),
            _ if is_posted => {
                // If there is no finding out, the wish to stop outweighs the chance that the turn is another's.
                let is_stopped = looked.is_none() && self.cancel(AfterCancel::Hold).await.is_ok();
                let text = if is_stopped {
                    STOP_CONFIRMED.into()
                } else {
                    format!("The stop is unconfirmed. {MAY_HAVE_ARRIVED}")
                };
                forwarder.decline(received, Notice::warning(text), Outcome::Stopped);
            }
            Some(Err(reason)) => forwarder.decline(received, Notice::warning(reason), Outcome::Stopped),
            None => forwarder.withdraw(received),
        }
        self.stage.send_replace(Stage::Idle);
    }

    async fn show_turn(&self, prompt: &Prompt, work: WorkId, ops: &mut UnboundedReceiver<ReceivedOp>) {
        let forwarder = &self.client.forwarder;
        let mut progress = Progress::default();
        self.stage.send_replace(Stage::Running(work.clone()));
        forwarder.emit(EventKind::WorkStarted(work));
        forwarder.shown().owns_turn = true;
        if prompt.is_request {
            self.session_cache().add(Body::Request(prompt.text.clone()), forwarder);
        }
        let outcome = self.follow(&mut progress, ops).await;
        let mut session_cache = self.session_cache();
        session_cache.interrupt_calls(forwarder);
        session_cache.change_queue(forwarder, |queue| {
            for input in queue {
                input.due = false;
            }
        });
        forwarder.end_turn(outcome, progress.answer.filter(|_| outcome == Outcome::Complete));
        let _ = self.side_requests.send(Op::ListSessions.into());
    }

    /// Asks the server to stop the turn, and returns whether queued messages go on.
    pub(super) async fn cancel(&self, after: AfterCancel) -> Result<bool, RequestError> {
        let body = match &*self.stage.borrow() {
            Stage::Running(work) if self.has("input_queue") && !work.0.is_empty() => {
                json!({"session_id": self.session(), "turn_id": work, "continue_queued": after == AfterCancel::GoOn})
            }
            _ => json!({}),
        };
        Ok(self.client.http.post_briefly("/v1/cancel", body).await?.is_set("continued"))
    }

    async fn follow(&self, progress: &mut Progress, ops: &mut UnboundedReceiver<ReceivedOp>) -> Outcome {
        let forwarder = &self.client.forwarder;
        let mut is_stopped = false;
        loop {
            let op = tokio::select! {
                biased;
                Some(received) = ops.recv() => received.op,
                outcome = self.poll(progress) => return outcome,
                // The stop is confirmed, and only the turn's last words are missing.
                () = sleep(LAST_ANSWER_TIMEOUT), if is_stopped => return self.end_with_stale_cache(Outcome::Stopped),
            };
            let after = match op {
                Op::Cancel(after) => after,
                Op::Answer(id, answer) if let Some((_, own)) = progress.approval.take_if(|(asked, _)| *asked == id) => {
                    // The server would wait for an answer that it may never get.
                    let decided = tokio::select! {
                        decided = self.decide(own, answer) => decided,
                        () = cancelled(ops) => Err("Stopped".into()),
                    };
                    let Err(error) = decided else { continue };
                    forwarder.notify(Notice::warning(format!(
                        "The answer is not sent again, and the turn is stopped. {error}"
                    )));
                    AfterCancel::Hold
                }
                _ => continue,
            };
            forwarder.withdraw_approval();
            match self.cancel(after).await {
                Ok(goes_on) => {
                    is_stopped = !goes_on;
                    self.session_cache().interrupt_calls(forwarder);
                    forwarder.notify(Notice::info(STOP_CONFIRMED));
                }
                // The turn has ended by itself.
                Err(RequestError::Refused(409, _)) => is_stopped = true,
                Err(error) => {
                    forwarder.report_unconfirmed_stop(error);
                    return self.end_with_stale_cache(Outcome::Stopped);
                }
            }
        }
    }

    pub(super) fn end_with_stale_cache(&self, outcome: Outcome) -> Outcome {
        self.session_cache().may_be_stale = true;
        outcome
    }

    async fn decide(&self, id: String, answer: ApprovalDecision) -> Result<(), String> {
        let decision = match answer {
            ApprovalDecision::Once => "y",
            ApprovalDecision::Always => "a",
            ApprovalDecision::Refuse(note) if !note.is_empty() => {
                self.client
                    .forwarder
                    .notify(Notice::warning("This server takes no note, so yours is back in the draft"));
                self.client.forwarder.emit(EventKind::Returned(note));
                "n"
            }
            _ => "n",
        };
        self.client.forwarder.withdraw_approval();
        match self.client.http.post("/v1/approval", json!({"id": id, "decision": decision})).await {
            Ok(_) if decision == "a" => {
                self.client.forwarder.update_status(|status| status.policy.commands = Permission::Allow)
            }
            // The approval has timed out, or another client has answered.
            Ok(_) | Err(RequestError::Refused(409, _)) => {}
            Err(error) => return Err(error.to_string()),
        }
        Ok(())
    }
}
