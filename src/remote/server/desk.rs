//! One request at a time asks the agent, and waits for its answers.

use super::Failure;
use super::hub::{Hub, State};
use crate::protocol::*;

/// How far the request at the desk has come.
#[derive(Default)]
pub struct Errand {
    marks_sent: u64,
    pub marks_seen: u64,
    /// Set while the desk waits for them.
    answers: Option<Vec<EventKind>>,
    /// The next page is for a client's `sync`.
    pub is_syncing: bool,
}

impl Errand {
    pub fn collect(&mut self, event: &EventKind) {
        if let Some(answers) = self.answers.as_mut().filter(|_| !matches!(event, EventKind::Delta { .. })) {
            answers.push(event.clone());
        }
    }
}

impl Hub {
    pub async fn desk(&self) -> Desk<'_> {
        Desk { hub: self, _held: self.desk.lock().await }
    }
}

pub struct Desk<'a> {
    hub: &'a Hub,
    _held: tokio::sync::MutexGuard<'a, ()>,
}

impl Desk<'_> {
    pub async fn call(&mut self, op: Op) -> Result<Vec<EventKind>, Failure> {
        self.call_for(None, Some(op), |_| Ok(())).await
    }

    pub async fn catch_up(&mut self) -> Result<(), Failure> {
        self.call_for(None, None, |_| Ok(())).await.map(drop)
    }

    /// `admit` and the sending are one step, so that no cancel falls between them. Without an op, it only waits for
    /// the agent to catch up.
    pub async fn call_for(
        &mut self,
        client: Option<&str>,
        op: Option<Op>,
        admit: impl FnOnce(&mut State) -> Result<(), Failure>,
    ) -> Result<Vec<EventKind>, Failure> {
        // Its answer comes from another thread, and so after the mark.
        let awaits_document = matches!(op, Some(Op::ReadDocument(_)));
        let mark = {
            let mut state = self.hub.state();
            admit(&mut state)?;
            (state.errand.answers, state.errand.is_syncing) = (Some(Vec::new()), op == Some(Op::Sync));
            state.errand.marks_sent += 1;
            if let Some(op) = op {
                state.feed.note_asker(client, &op);
                if state.work.is_none() && op.is_stopped_by(AfterCancel::Hold) {
                    state.starter = client.map(str::to_owned);
                }
                // The agent's own sync would start every client afresh.
                self.hub.send(if op == Op::Sync { Op::LoadPage(PageRequest::Newest) } else { op })?;
            }
            self.hub.send(Op::Mark(state.errand.marks_sent))?;
            state.errand.marks_sent
        };
        let has_document =
            |state: &State| state.errand.answers.iter().flatten().any(|kind| matches!(kind, EventKind::Document(_)));
        let waited =
            self.hub.until(|state| state.errand.marks_seen >= mark && (!awaits_document || has_document(state))).await;
        let answers = self.hub.state().errand.answers.take();
        waited.map(|()| answers.unwrap_or_default())
    }
}
