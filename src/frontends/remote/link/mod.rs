//! The JSON of our own link: the ops that a client posts, and the lines that a server pushes. Add members and kinds, and
//! never rename any.

mod ops;
mod replies;

pub use ops::{LinkCommand, LinkOp};
pub use replies::LinkReply;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::protocol::*;

/// What the handshake says under `link`.
pub const LINK_VERSION: u64 = 1;

/// A client whose name starts with this has a lane of its own. To a server without lanes it is a name like any other,
/// so the client goes on if its server is replaced with an older one.
pub const LANE_PREFIX: &str = "lane_";

/// Returns what a linked client may do. The rest is for the server's owner to decide.
pub fn offered_over_link(has_own_lane: bool) -> Vec<Capability> {
    use Capability::*;
    let always = [Sessions, ManageSessions, Documents, Goals, Queue, Undo, Review, Modes, Reports, Attachments];
    always.into_iter().chain(has_own_lane.then_some(LiveSessions)).collect()
}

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
    /// The server takes up the client's request with this number, which changes the session or finds it idle. What
    /// follows until `took` or `refused` is its doing, and so is any turn that a prompt or command has begun by then.
    Taking(u64),
    /// The request with this number was carried out. An earlier one that got no such line never will be.
    Took(u64),
    /// The request with this number was refused.
    Refused(u64),
    State(Box<Snapshot>),
    Event {
        session: SessionId,
        kind: LinkEvent,
    },
}

/// What an `event` line holds. The link has one kind of line for what goes to all clients and what goes to one.
#[derive(Serialize)]
#[serde(untagged)]
pub enum LinkEvent {
    Broadcast(Box<EventKind>),
    Reply(LinkReply),
}

/// An untagged enum cannot derive this, as serde's buffer loses the numeric keys of a view's folds.
impl<'de> Deserialize<'de> for LinkEvent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let broadcast = serde_json::from_str(json.get()).map(Self::Broadcast);
        broadcast.or_else(|_| serde_json::from_str(json.get()).map(Self::Reply)).map_err(D::Error::custom)
    }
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
