//! A short-lived channel to the agent, by which the server acts in a session that no lane need have selected.

use tokio::time::timeout;

use super::transport::REQUEST_TIMEOUT;
use crate::protocol::*;

/// A channel that has one session selected until it is dropped.
pub struct Visit {
    link: ClientHandle,
    pub state: ClientState,
}

impl Visit {
    /// Selects a session on a channel of its own. Returns `None` if the session or the agent is gone.
    pub async fn begin(link: ClientHandle, session: &SessionId) -> Option<Self> {
        let mut visit = Self { link, state: ClientState::default() };
        visit.call(Op::OpenSession(session.clone())).await?.ok()?;
        Some(visit)
    }

    /// Sends an op, and waits for its result.
    pub async fn call(&mut self, op: Op) -> Option<OpResult> {
        let id = self.link.send(op).ok()?;
        loop {
            if let Some(reply) = self.receive().await?.into_iter().find(|reply| reply.id == id) {
                return Some(reply.result);
            }
        }
    }

    /// Cancels this work, unless it has ended already. It waits for the end, which would otherwise count as unread and
    /// keep the session open.
    pub async fn stop(&mut self, work: &WorkId) -> Option<()> {
        if self.state.work.as_ref() == Some(work) {
            self.call(Op::Cancel(AfterCancel::Hold)).await?.ok()?;
        }
        while self.state.work.as_ref() == Some(work) {
            self.receive().await?;
        }
        Some(())
    }

    /// Follows the agent's next messages, and returns the replies among them.
    async fn receive(&mut self) -> Option<Vec<OpReply>> {
        let mut replies = Vec::new();
        for message in timeout(REQUEST_TIMEOUT, self.link.receive()).await.ok()?? {
            match message {
                AgentMessage::Event(event) => self.state.fold(&event),
                AgentMessage::Reply(reply) => replies.push(reply),
                AgentMessage::Accepted(_) => {}
            }
        }
        Some(replies)
    }
}
