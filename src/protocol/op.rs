//! What a client asks of the agent.

use std::collections::HashMap;

use super::{Answer, ApprovalId, EntryId, Folds, PageRequest, SessionId};

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Asks for all that a client needs to start from nothing, a waiting approval included.
    Sync,
    /// `documents` are the paths that the user has open for reading.
    Submit {
        text: String,
        documents: Vec<String>,
    },
    /// Stops the work asked for so far. It overtakes every queued op.
    Cancel,
    /// The first answer to an approval wins; later ones are ignored.
    Answer(ApprovalId, Answer),
    LoadPage(PageRequest),
    LoadDetail(EntryId),
    /// Asks for the whole transcript as Markdown, without what is folded away.
    Export(HashMap<EntryId, Folds>),
    /// Searches the whole transcript, folded text included.
    Find(String),
    /// `rescan` asks for a fresh look at the disk.
    FindPaths {
        query: String,
        rescan: bool,
    },
    ReadDocument(String),
    ListModels,
    SelectModel(String),
    NewSession,
    OpenSession(SessionId),
}
