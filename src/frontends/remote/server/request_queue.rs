//! One request at a time asks the agent, and waits for its answers.

use super::Failure;
use super::agent_link::{AgentLink, State};
use crate::protocol::*;

/// How far the request that holds the queue has come.
#[derive(Default)]
pub struct PendingRequest {
    marks_sent: u64,
    pub marks_seen: u64,
    /// The agent's events so far, which are collected only while a request waits for them.
    answers: Option<Vec<EventKind>>,
    /// The next page is for a client's `sync`.
    pub is_syncing: bool,
}

impl PendingRequest {
    pub fn collect(&mut self, event: &EventKind) {
        if let Some(answers) = self.answers.as_mut().filter(|_| !matches!(event, EventKind::Delta { .. })) {
            answers.push(event.clone());
        }
    }
}

impl AgentLink {
    pub async fn request_queue(&self) -> RequestQueue<'_> {
        RequestQueue { agent_link: self, _held: self.request_queue.lock().await }
    }
}

/// The right to ask the agent, which one request holds at a time.
pub struct RequestQueue<'a> {
    agent_link: &'a AgentLink,
    _held: tokio::sync::MutexGuard<'a, ()>,
}

impl RequestQueue<'_> {
    pub async fn call(&mut self, op: Op) -> Result<Vec<EventKind>, Failure> {
        self.call_for(None, Some(op), |_| Ok(())).await
    }

    pub async fn catch_up(&mut self) -> Result<(), Failure> {
        self.call_for(None, None, |_| Ok(())).await.map(drop)
    }

    /// Sends an op for a client, and returns the events up to its answer. `admit` and the sending are one step, so that
    /// no cancel falls between them. Without an op, it only waits for the agent to catch up.
    pub async fn call_for(
        &mut self,
        client: Option<&str>,
        op: Option<Op>,
        admit: impl FnOnce(&mut State) -> Result<(), Failure>,
    ) -> Result<Vec<EventKind>, Failure> {
        // A document comes from another thread, and so after the mark.
        let awaits_document = matches!(op, Some(Op::ReadDocument(_)));
        let mark = {
            let mut state = self.agent_link.state();
            admit(&mut state)?;
            (state.pending_request.answers, state.pending_request.is_syncing) =
                (Some(Vec::new()), op == Some(Op::Sync));
            state.pending_request.marks_sent += 1;
            if let Some(op) = op {
                state.replay_buffer.note_asker(client, &op);
                if state.work.is_none() && op.is_stopped_by(AfterCancel::Hold) {
                    state.starter = client.map(str::to_owned);
                }
                // The agent's own sync would start every client afresh.
                self.agent_link.send(if op == Op::Sync { Op::LoadPage(PageRequest::Newest) } else { op })?;
            }
            self.agent_link.send(Op::Mark(state.pending_request.marks_sent))?;
            state.pending_request.marks_sent
        };
        let has_document = |state: &State| {
            state.pending_request.answers.iter().flatten().any(|kind| matches!(kind, EventKind::Document(_)))
        };
        let waited = self
            .agent_link
            .until(|state| state.pending_request.marks_seen >= mark && (!awaits_document || has_document(state)))
            .await;
        let answers = self.agent_link.state().pending_request.answers.take();
        waited.map(|()| answers.unwrap_or_default())
    }
}
