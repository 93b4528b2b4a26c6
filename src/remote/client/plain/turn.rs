//! One turn: polling its events, answering its approvals, and stopping it.

use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep};

use super::Plain;
use super::prompting::Prompt;
use crate::protocol::*;
use crate::remote::client::http::Trouble;
use crate::remote::client::outlet::STOP_CONFIRMED;
use crate::remote::flat::Flat;

const POLL: Duration = Duration::from_millis(50);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, PartialEq)]
pub enum Stage {
    Idle,
    /// The server knows nothing of the prompt yet.
    Preparing,
    /// It may have it.
    Posting,
    Running(WorkId),
}

/// How far the turn's events have been read.
#[derive(Default)]
struct Progress {
    cursor: u64,
    answer: Option<String>,
    /// The one that is pending, with the server's id for it.
    approval: Option<(ApprovalId, String)>,
}

async fn cancelled(ops: &mut UnboundedReceiver<Op>) {
    while !matches!(ops.recv().await, Some(Op::Cancel(_)) | None) {}
}

impl Plain<'_> {
    /// `ops` brings the client's cancels and answers.
    pub(super) async fn run_turn(&self, prompt: Prompt, op: Op, ops: &mut UnboundedReceiver<Op>) {
        let outlet = &self.client.outlet;
        let sent = tokio::select! {
            biased;
            () = cancelled(ops) => None,
            sent = self.send_prompt(&prompt) => Some(sent),
        };
        let was_posted = *self.stage.borrow() == Stage::Posting;
        match sent {
            Some(Ok(work)) => {
                self.stage.send_replace(Stage::Running(work.clone()));
                outlet.emit(EventKind::TurnStarted(work));
                outlet.shown().owns_turn = true;
                let mut progress = Progress::default();
                let outcome = self.follow(&mut progress, ops).await;
                self.stage.send_replace(Stage::Idle);
                let mut mirror = self.mirror();
                mirror.interrupt_calls(outlet);
                mirror.change_queue(outlet, |queue| queue.iter_mut().for_each(|input| input.due = false));
                outlet.end_turn(outcome, progress.answer.filter(|_| outcome == Outcome::Complete));
                let _ = self.errands.send(Op::ListSessions);
            }
            Some(Err(reason)) => outlet.fail(op, reason),
            None if was_posted => {
                self.mirror().is_in_doubt = true;
                if let Op::Submit { text, .. } = op {
                    outlet.emit(EventKind::Returned(text));
                }
                // An order has to end as a turn does, too.
                outlet.emit(EventKind::TurnStarted(WorkId::default()));
                match self.cancel(AfterCancel::Hold).await {
                    Ok(_) => outlet.notify(Notice::info(STOP_CONFIRMED)),
                    // Even if nothing runs now, the prompt may be on its way.
                    Err(trouble) => outlet.say_unconfirmed(trouble),
                }
                outlet.end_turn(Outcome::Stopped, None);
            }
            None => outlet.withdraw(op),
        }
        self.stage.send_replace(Stage::Idle);
    }

    /// Whether queued messages go on.
    pub(super) async fn cancel(&self, after: AfterCancel) -> Result<bool, Trouble> {
        let body = match &*self.stage.borrow() {
            Stage::Running(work) if self.has("input_queue") && !work.0.is_empty() => {
                json!({"session_id": self.session(), "turn_id": work, "continue_queued": after == AfterCancel::GoOn})
            }
            _ => json!({}),
        };
        Ok(self.client.http.post_briefly("/v1/cancel", body).await?.is_set("continued"))
    }

    async fn follow(&self, progress: &mut Progress, ops: &mut UnboundedReceiver<Op>) -> Outcome {
        let outlet = &self.client.outlet;
        let mut is_stopped = false;
        loop {
            let op = tokio::select! {
                biased;
                Some(op) = ops.recv() => op,
                outcome = self.poll(progress) => return outcome,
                // The stop is confirmed, and only the turn's last words are missing.
                () = sleep(RETRY_PAUSE), if is_stopped => return self.in_doubt(Outcome::Stopped),
            };
            let after = match op {
                Op::Cancel(after) => after,
                Op::Answer(id, answer) if let Some((_, own)) = progress.approval.take_if(|(asked, _)| *asked == id) => {
                    // The server would wait for an answer that it may never get.
                    let decided = tokio::select! {
                        decided = self.decide(own, answer) => decided,
                        () = cancelled(ops) => Err("Stopped".into()),
                    };
                    let Err(trouble) = decided else { continue };
                    outlet.notify(Notice::warning(format!(
                        "The answer is not sent again, and the turn is stopped. {trouble}"
                    )));
                    AfterCancel::Hold
                }
                _ => continue,
            };
            outlet.withdraw_approval();
            match self.cancel(after).await {
                Ok(goes_on) => {
                    is_stopped = !goes_on;
                    self.mirror().interrupt_calls(outlet);
                    outlet.notify(Notice::info(STOP_CONFIRMED));
                }
                // It has ended by itself.
                Err(Trouble::Refused(409, _)) => is_stopped = true,
                Err(trouble) => {
                    outlet.say_unconfirmed(trouble);
                    return self.in_doubt(Outcome::Stopped);
                }
            }
        }
    }

    fn in_doubt(&self, outcome: Outcome) -> Outcome {
        self.mirror().is_in_doubt = true;
        outcome
    }

    async fn decide(&self, id: String, answer: Answer) -> Result<(), String> {
        let decision = match answer {
            Answer::Once => "y",
            Answer::Always => "a",
            _ => "n",
        };
        self.client.outlet.withdraw_approval();
        match self.client.http.post("/v1/approval", json!({"id": id, "decision": decision})).await {
            Ok(_) if decision == "a" => {
                self.client.outlet.update_status(|status| status.policy.commands = Permission::Allow)
            }
            // It has timed out, or another client has answered.
            Ok(_) | Err(Trouble::Refused(409, _)) => {}
            Err(trouble) => return Err(trouble.to_string()),
        }
        Ok(())
    }

    /// Until the turn ends. It may be dropped and called again.
    async fn poll(&self, progress: &mut Progress) -> Outcome {
        let (outlet, mut lost_at) = (&self.client.outlet, None::<Instant>);
        // After an outage, the queue has said that no turn runs.
        let mut is_over = false;
        loop {
            outlet.events.room().await;
            let polled = async {
                if lost_at.is_some() {
                    match self.open_turn().await? {
                        Some(open) if *self.stage.borrow() == Stage::Running(open.clone()) => {}
                        // Its events are gone, and the same cursor would read those of another.
                        Some(open) if !open.0.is_empty() => return Ok(None),
                        open => is_over = open.is_some(),
                    }
                }
                self.client.http.get(&format!("/v1/events?after={}", progress.cursor)).await.map(Some)
            };
            let polled = polled.await;
            self.show_reach(&polled);
            match polled {
                Ok(Some(event)) if let Some(seq) = event.number("seq").filter(|seq| *seq > progress.cursor) => {
                    (progress.cursor, lost_at) = (seq, None);
                    if let Some(outcome) = self.take(&event, progress) {
                        return outcome;
                    }
                }
                Ok(Some(_)) if !is_over => {
                    lost_at = None;
                    sleep(POLL).await;
                }
                Err(_) if lost_at.get_or_insert_with(Instant::now).elapsed() < self.client.patience() => {
                    sleep(RETRY_PAUSE).await
                }
                _ => {
                    outlet.say_unheard();
                    return self.in_doubt(Outcome::Interrupted);
                }
            }
        }
    }

    /// Returns the outcome if this is the end.
    fn take(&self, event: &Flat, progress: &mut Progress) -> Option<Outcome> {
        let outlet = &self.client.outlet;
        self.show_model(event);
        if event.text("event") != "status" && progress.approval.take().is_some() {
            outlet.withdraw_approval();
        }
        match event.text("event") {
            "message" => {
                if event.text("role") == "assistant" && !event.text("content").is_empty() {
                    progress.answer = Some(event.text("content").to_owned());
                }
                self.mirror().add_message(event, outlet);
            }
            "tool" => self.mirror().follow_call(event, outlet),
            "status" => outlet.emit(EventKind::Activity(Activity::Tool(event.text("status").to_owned()))),
            "approval_required" => {
                // No two turns of a run may share one, or a late answer could meet the wrong question.
                let approval = self.approval(ApprovalId(fastrand::u64(..)), event);
                progress.approval = Some((approval.id, event.text("id").to_owned()));
                let _ = outlet.ask(approval).map(|refusal| self.turn_ops.send(refusal));
            }
            "complete" => {
                return Some(match event.number("exit_code") {
                    Some(0) => Outcome::Complete,
                    Some(130) => Outcome::Stopped,
                    _ => Outcome::Failed,
                });
            }
            _ => {}
        }
        None
    }

    fn approval(&self, id: ApprovalId, event: &Flat) -> Approval {
        let text = event.text("command").to_owned();
        let subject = match event.text("kind") {
            "" | "command" => Subject::Command {
                command: text,
                directory: String::new(),
                background: false,
                rules: Vec::new(),
                caution: None,
            },
            _ => Subject::External {
                question: "Let the server do this?".to_owned(),
                text,
                is_json: false,
                caution: "The server asks about this every time.".to_owned(),
            },
        };
        Approval {
            id,
            offers_always: self.client.outlet.shown().status.policy.offers_always(&subject),
            subject,
            is_relayed: false,
        }
    }
}
