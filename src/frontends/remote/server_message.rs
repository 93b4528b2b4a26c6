//! What a server pushes to our own client, a line at a time. Add members and kinds, and never rename any.

use serde::{Deserialize, Serialize};

use crate::protocol::*;

/// What the handshake says under `link`.
pub const LINK_VERSION: u64 = 1;

/// What a linked client may do. The rest is for the server's owner to decide.
pub const OFFERED_OVER_LINK: [Capability; 7] = {
    use Capability::*;
    [Sessions, ManageSessions, Documents, Goals, Queue, Undo, Accounts]
};

/// One line of the stream: a message with its cursor.
#[derive(Serialize, Deserialize)]
pub struct Line<Payload> {
    /// The cursor with which a stream goes on after this line.
    pub seq: u64,
    pub news: Payload,
}

/// What one line of the stream tells the client.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerMessage {
    /// The link is alive.
    Beat,
    /// The stream starts from now, as the cursor is none, too old, or from an earlier run.
    Fresh,
    /// The idle server takes up the client's request with this number. What follows until `took` or `refused` is its
    /// doing, and so is any turn that has begun by then.
    Taking(u64),
    /// The request with this number was carried out. An earlier one that got no such line never will be.
    Took(u64),
    /// The request with this number was refused.
    Refused(u64),
    State(Box<Snapshot>),
    Event {
        session: SessionId,
        kind: Box<EventKind>,
    },
}

/// The answer to `sync`: all that a client needs to start from nothing.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub session: SessionId,
    pub status: Status,
    pub page: Page,
    pub queue: Vec<Queued>,
    pub agenda: Agenda,
    pub work: Option<WorkId>,
    /// The client that has asked for the state has also started that work.
    pub is_own_work: bool,
    pub approval: Option<Approval>,
}
