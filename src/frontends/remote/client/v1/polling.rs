//! Reads a turn's events. The route names no turn, and a new one starts its numbers again, so a client that has fallen
//! behind has to make sure that they are still those of its own.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::V1Client;
use super::turn::Stage;
use crate::frontends::remote::client::http::RequestError;
use crate::frontends::remote::flat::FlatJson;
use crate::protocol::*;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// If two replies are further apart than this, the turn could have ended and another begun between them.
const MAX_POLL_GAP: Duration = Duration::from_millis(400);
const OWNER_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// How far the turn's events have been read.
#[derive(Default)]
pub struct Progress {
    last: Option<FlatJson>,
    has_error: bool,
    pub answer: Option<String>,
    /// The approval that is pending, with the server's id for it.
    pub approval: Option<(ApprovalId, String)>,
}

impl Progress {
    fn cursor(&self) -> u64 {
        self.last.as_ref().and_then(|event| event.number("seq")).unwrap_or(0)
    }
}

/// Whether the turn whose events the server gives is still the one that we have started.
enum TurnOwner {
    Ours,
    /// No turn takes input. Ours may have ended, with its events still to be read.
    Closed,
    Replaced,
}

impl V1Client<'_> {
    /// Polls for events until the turn ends. The future may be dropped and made again.
    pub(super) async fn poll(&self, progress: &mut Progress) -> Outcome {
        let forwarder = &self.client.forwarder;
        let mut lost_at = None::<Instant>;
        let mut heard_at = Instant::now();
        let mut checked_at = Instant::now();
        let mut may_have_died = false;
        loop {
            forwarder.events.wait_for_capacity().await;
            let polled = async {
                let event = self.event_after(progress.cursor()).await?;
                let is_due = match &event {
                    Some(event) => event.text("event") == "approval_required",
                    None => checked_at.elapsed() > OWNER_CHECK_INTERVAL,
                };
                let is_due = is_due || heard_at.elapsed() > MAX_POLL_GAP;
                Ok((event, if is_due { Some(self.turn_owner(progress).await?) } else { None }))
            };
            let polled = polled.await;
            self.show_reachability(&polled);
            let Ok((event, turn_owner)) = polled else {
                if lost_at.get_or_insert_with(Instant::now).elapsed() > self.client.outage_timeout() {
                    break;
                }
                sleep(RETRY_PAUSE).await;
                continue;
            };
            heard_at = Instant::now();
            checked_at = if turn_owner.is_some() { heard_at } else { checked_at };
            match (event, turn_owner, lost_at.take()) {
                (_, Some(TurnOwner::Replaced), _) => break,
                (Some(event), ..) => {
                    may_have_died = false;
                    if let Some(outcome) = self.take(&event, progress) {
                        return outcome;
                    }
                    progress.last = Some(event);
                }
                // After an outage no turn runs, and by the next check its end has still not come.
                (None, Some(TurnOwner::Closed), None) if may_have_died => break,
                (None, turn_owner, was_lost) => {
                    may_have_died |= was_lost.is_some() && matches!(turn_owner, Some(TurnOwner::Closed));
                    sleep(POLL_INTERVAL).await;
                }
            }
        }
        forwarder.report_missed_end();
        self.end_with_stale_cache(Outcome::Interrupted)
    }

    async fn event_after(&self, cursor: u64) -> Result<Option<FlatJson>, RequestError> {
        let mut event = self.client.http.get(&format!("/v1/events?after={cursor}")).await?;
        self.show_model(&event);
        // Git's status is as of the reply, and no part of the event.
        event.0.remove("git_status");
        match event.number("seq") {
            _ if event.text("event") == "none" => Ok(None),
            Some(seq) if seq > cursor => Ok(Some(event)),
            _ => Err(RequestError::Unknown("The server has sent an event out of order".into())),
        }
    }

    async fn turn_owner(&self, progress: &Progress) -> Result<TurnOwner, RequestError> {
        if let Some(last) = &progress.last
            && self.event_after(progress.cursor() - 1).await?.is_none_or(|again| again.0 != last.0)
        {
            return Ok(TurnOwner::Replaced);
        }
        Ok(match self.open_turn().await? {
            Some(open) if open.0.is_empty() => TurnOwner::Closed,
            Some(open) if *self.stage.borrow() != Stage::Running(open.clone()) => TurnOwner::Replaced,
            _ => TurnOwner::Ours,
        })
    }

    /// Passes one event on to the client, and returns the outcome if it ends the turn.
    fn take(&self, event: &FlatJson, progress: &mut Progress) -> Option<Outcome> {
        let forwarder = &self.client.forwarder;
        if event.text("event") != "status" && progress.approval.take().is_some() {
            forwarder.withdraw_approval();
        }
        match event.text("event") {
            "message" => {
                if event.text("role") == "assistant" && !event.text("content").is_empty() {
                    progress.answer = Some(event.text("content").to_owned());
                }
                progress.has_error |= event.text("role") == "error";
                self.session_cache().add_message(event, forwarder);
            }
            "tool" => self.session_cache().follow_call(event, forwarder),
            "status" => forwarder.emit(EventKind::Activity(Activity::Tool(event.text("status").to_owned()))),
            "approval_required" => {
                // No two turns of a run may share an id, or a late answer could meet the wrong question.
                let approval = self.approval(ApprovalId(fastrand::u64(..)), event);
                progress.approval = Some((approval.id, event.text("id").to_owned()));
                if let Some(refusal) = forwarder.ask(approval) {
                    let _ = self.turn_ops.send(refusal.into());
                }
            }
            "complete" => {
                if !progress.has_error && !matches!(event.number("exit_code"), Some(0 | 130)) {
                    forwarder.notify(Notice::error("The server says that the turn has failed"));
                }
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

    fn approval(&self, id: ApprovalId, event: &FlatJson) -> Approval {
        let text = event.text("command").to_owned();
        let subject = match event.text("kind") {
            "" | "command" => ApprovalRequest::Command {
                command: text,
                directory: String::new(),
                background: false,
                rules: Vec::new(),
                caution: None,
            },
            _ => ApprovalRequest::External {
                question: "Let the server do this?".to_owned(),
                text,
                is_json: false,
                caution: "The server asks about this every time.".to_owned(),
                rules: Vec::new(),
                is_fetch: false,
            },
        };
        Approval {
            id,
            offers_always: self.client.forwarder.shown().state.status.policy.offers_always(&subject),
            subject,
            is_relayed: false,
        }
    }
}
