//! What a client asks of the agent.

use super::{Answer, ApprovalId, Delivery, EntryId, Order, PageRequest, SessionId, View};

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Asks for all that a client needs to start from nothing, a waiting approval included.
    Sync,
    /// Starts a turn, or joins the queue of the one that runs.
    Submit {
        text: String,
        /// The paths that the user has open for reading.
        documents: Vec<String>,
        /// `None` if the client knows of no running turn.
        delivery: Option<Delivery>,
    },
    /// Stops the work asked for so far. It overtakes every queued op.
    Cancel(AfterCancel),
    /// The first answer to an approval wins; later ones are ignored.
    Answer(ApprovalId, Answer),
    Order(Order),
    LoadPage(PageRequest),
    LoadDetail(EntryId),
    SaveView(SessionId, View),
    /// Asks for the whole transcript as Markdown, without what its view has folded away.
    Export,
    /// Searches the whole transcript, folded text included.
    Find(String),
    /// `rescan` asks for a fresh look at the disk.
    FindPaths {
        query: String,
        rescan: bool,
    },
    ReadDocument(String),
    /// The user is back, and the model may have been unloaded.
    WarmUp,
    /// While the screen is shared, no other instance may start a task on it.
    Presenting(bool),
    ListModels,

    ListSessions,
    SearchSessions(String),
    NewSession,
    OpenSession(SessionId),
    DeleteSession(SessionId),
}

/// What becomes of the messages that were queued for the stopped turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterCancel {
    Hold,
    GoOn,
}
