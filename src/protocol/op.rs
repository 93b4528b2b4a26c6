//! What a client asks of the agent.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::*;
use crate::terminal::Terminal;

/// The number by which a reply names its op. It is unique in the process, and later ops have higher ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpId(u64);

/// An op as a client sends it, with its id and the session that it is meant for.
#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub id: OpId,
    /// `None` stands for whichever session is selected when the op arrives.
    pub session: Option<SessionId>,
    pub op: Op,
}

impl From<Op> for Submission {
    fn from(op: Op) -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let id = OpId(LAST_ID.fetch_add(1, Ordering::Relaxed) + 1);
        Self { id, session: None, op }
    }
}

/// One request from a client to the agent. Each gets one [`OpReply`].
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Asks for the events that a client needs to start from nothing, a waiting approval included.
    Sync,
    /// Starts a turn, or joins the queue of the one that runs.
    Submit {
        text: String,
        /// The paths that the user has open for reading.
        documents: Vec<String>,
        /// When a running turn is to get the message, or `None` if the client knows of no running turn.
        delivery: Option<Delivery>,
    },
    /// Hands over a picture or a file, for a later request or command that has its chip.
    Attach(Attachment),
    /// Carries out an adapter's request to the queue, and gives a receipt.
    Input(InputRequest),
    /// Stops the work asked for so far. It overtakes every queued op, and is answered after them.
    Cancel(AfterCancel),
    /// Answers an approval. The first answer wins; later ones are ignored.
    Answer(ApprovalId, ApprovalDecision),
    /// Runs one of the agent's slash commands.
    Command(Invocation),
    /// Sets the key of the current provider. It is no slash command, so that no script has a key among its arguments.
    SetKey(String),
    LoadPage(PageRequest),
    LoadDetail(EntryId),
    /// Asks for one of the session's attachments with its content.
    LoadAttachment(AttachmentId),
    /// Asks for whole entries of any session, without opening it.
    ReadEntries {
        session: SessionId,
        after: Option<EntryId>,
    },
    SaveView(SessionId, SavedView),
    /// Asks for the whole transcript as Markdown, without what its view has folded away.
    Export,
    /// Searches the whole transcript, folded text included.
    Find(String),
    /// Asks for the paths that match `query`. `rescan` asks for a fresh look at the disk.
    FindPaths {
        query: String,
        rescan: bool,
    },
    /// Reads a file for a tab, and announces from then on when it changes.
    ReadDocument(String),
    /// Reads a picture of the workspace, as it is.
    ReadPicture(String),
    /// Lets a tab of this session show a secret file. The model is allowed nothing by that.
    RevealSecret(String),
    /// Starts the user's editor on the agent's machine.
    OpenEditor {
        path: String,
        line: usize,
    },
    /// Says how many columns the client has for a command's output, and that it can show a command's terminal.
    OutputWidth(usize),
    /// Starts the user's shell in this terminal, in the session's working directory.
    StartShell(Terminal),
    /// Loads the model, which may have been unloaded while the user was away.
    WarmUp,
    /// Asks the server about the model afresh, and loads it only if it is not loaded.
    CheckModel,
    /// Says whether the screen is shared. While it is, no other instance may start a task on it.
    Presenting(bool),
    ListModels,
    /// Like `ListModels`, without the models that are known not to see pictures.
    ListModelsThatSee,

    /// Asks for the saved and the live sessions as events, now and whenever they change.
    ListSessions,
    SearchSessions(String),
    /// Selects a new session. With this op and the next, the work of the session that is left goes on.
    NewSession,
    OpenSession(SessionId),
    /// Selects a session that a client has seen empty. It is in no store, so an agent that has been restarted since takes
    /// the client's word for it.
    ReopenEmptySession(SessionId),
    DeleteSession(SessionId),
}

impl Op {
    /// Returns the op that sends a text to the model, from a client that knows of no running turn.
    pub fn request(text: String) -> Self {
        Self::Submit { text, documents: Vec::new(), delivery: None }
    }

    /// Addresses the op to a session. It is refused if the client has selected another by the time it arrives.
    pub fn in_session(self, session: &SessionId) -> Submission {
        Submission { session: Some(session.clone()), ..self.into() }
    }

    /// Returns whether the op starts work or changes what work depends on, and so is meant for an idle session.
    pub fn needs_idle(&self) -> bool {
        match self {
            Self::Submit { delivery, .. } => delivery.is_none(),
            Self::Command(invocation) => invocation.kind.needs_idle(),
            Self::SetKey(_) => true,
            _ => false,
        }
    }

    /// Returns whether a later cancel is meant for this op too.
    pub fn is_stopped_by(&self, after: AfterCancel) -> bool {
        self.needs_idle() || (matches!(self, Self::Submit { .. }) && after == AfterCancel::Hold)
    }
}

/// What becomes of the messages that were queued for the stopped turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AfterCancel {
    Hold,
    GoOn,
}
