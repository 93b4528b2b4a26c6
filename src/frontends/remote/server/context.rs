//! What all the lanes of a server share.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, broadcast};

use super::Server;
use super::authors::Authors;
use super::link_routes::MAX_STREAMS;
use super::supervisor::Supervisor;
use crate::protocol::SessionId;

/// How many announcements a lane may be behind before it misses one.
const ANNOUNCEMENT_CAPACITY: usize = 64;

/// The server's settings and limits, and what it knows across sessions.
pub struct ServerContext {
    pub server: Server,
    pub streams: Arc<Semaphore>,
    /// A request that may start a turn or change a session holds this, so that the stream can say whose doing that is.
    pub request_order: tokio::sync::Mutex<()>,
    pub authors: Mutex<Authors>,
    pub supervisor: Supervisor,
    announcements: broadcast::Sender<Announcement>,
}

/// News for lanes that the agent does not bring them.
#[derive(Clone)]
pub enum Announcement {
    ApprovalTimedOut(SessionId),
    /// A session is deleted, of which the agent has told only those who watch the session `told`.
    SessionDeleted {
        typed: Vec<String>,
        told: SessionId,
    },
}

impl ServerContext {
    pub fn new(server: Server) -> Self {
        Self {
            supervisor: Supervisor::new(server.settings.remote.approval_timeout),
            server,
            streams: Semaphore::new(MAX_STREAMS).into(),
            request_order: Default::default(),
            authors: Mutex::default(),
            announcements: broadcast::Sender::new(ANNOUNCEMENT_CAPACITY),
        }
    }

    pub fn announce(&self, announcement: Announcement) {
        // Sending fails only when no lane is left.
        let _ = self.announcements.send(announcement);
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Announcement> {
        self.announcements.subscribe()
    }
}
