//! What a client asks of the agent.

use serde::{Deserialize, Serialize};

use super::*;

pub const BUSY: &str = "Still working. Wait, or stop it first.";
const KEY_NEEDS_WINDOW: &str = "/key needs the window. Put the key in its variable, .env or config.toml.";

/// One request from a client to the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// Asks for all that a client needs to start from nothing, a waiting approval included.
    Sync,
    /// Starts a turn, or joins the queue of the one that runs.
    Submit {
        text: String,
        /// The paths that the user has open for reading.
        documents: Vec<String>,
        /// When a running turn is to get the message, or `None` if the client knows of no running turn.
        delivery: Option<Delivery>,
    },
    /// A request to the queue from an adapter. Each gets one receipt, in order.
    Input(InputRequest),
    /// Stops the work asked for so far. It overtakes every queued op.
    Cancel(AfterCancel),
    /// Answers an approval. The first answer wins; later ones are ignored.
    Answer(ApprovalId, ApprovalDecision),
    #[serde(rename = "order")]
    SlashCommand(SlashCommand),
    LoadPage(PageRequest),
    LoadDetail(EntryId),
    /// Asks for whole entries of any session, without opening it.
    #[serde(rename = "recount")]
    ReadEntries {
        session: SessionId,
        after: Option<EntryId>,
    },
    SaveView(SessionId, View),
    /// Asks for the whole transcript as Markdown, without what its view has folded away.
    Export,
    /// Searches the whole transcript, folded text included.
    Find(String),
    /// Asks for the paths that match `query`. `rescan` asks for a fresh look at the disk.
    FindPaths {
        query: String,
        rescan: bool,
    },
    ReadDocument(String),
    /// Loads the model, which may have been unloaded while the user was away.
    #[serde(skip)]
    WarmUp,
    /// Asks the server about the model afresh, and loads it only if it is not loaded.
    CheckModel,
    /// Says whether the screen is shared. While it is, no other instance may start a task on it.
    #[serde(skip)]
    Presenting(bool),
    #[serde(skip)]
    ListModels,

    ListSessions,
    SearchSessions(String),
    NewSession,
    OpenSession(SessionId),
    DeleteSession(SessionId),

    /// Comes back as an event, after all that the earlier ops answer at once.
    #[serde(skip)]
    Mark(u64),
}

impl Op {
    /// Returns the op that a text asks for. A text that is no command of the agent's is a request, whatever it starts
    /// with.
    pub fn read(text: String) -> Result<Self, String> {
        match Command::find(AGENT_COMMANDS, &text).transpose()? {
            Some((command, argument)) => command.parse(argument).map(Self::SlashCommand),
            None if command_words(&text).is_some_and(|(name, _)| name == "key") => Err(KEY_NEEDS_WINDOW.to_owned()),
            None => Ok(Self::Submit { text, documents: Vec::new(), delivery: None }),
        }
    }

    /// Returns whether a later cancel is meant for this op too.
    pub fn is_stopped_by(&self, after: AfterCancel) -> bool {
        match self {
            Self::Submit { delivery, .. } => delivery.is_none() || after == AfterCancel::Hold,
            Self::SlashCommand(slash_command) => slash_command.needs_idle(),
            _ => false,
        }
    }
}

/// What becomes of the messages that were queued for the stopped turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AfterCancel {
    Hold,
    GoOn,
}
