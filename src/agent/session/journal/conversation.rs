//! What is held in memory of an open session.

use std::sync::Arc;

use crate::protocol::*;
use crate::store::{Contents, Header, Scope, SharedStore};
use crate::tools::SeenFiles;

/// One session as it is held in memory: its header, history, agenda and queue.
pub struct Conversation {
    pub header: Header,
    /// Whether the session is in the store. An empty one never is.
    pub exists: bool,
    /// Whether this process may write the session, which no other then does.
    pub is_ours: bool,
    pub next_entry: u64,
    /// The messages for the model, which are shared with the request in flight.
    pub history: Arc<History>,
    /// What the model has read of files. It starts afresh whenever the history loses what was read.
    pub seen_files: Arc<SeenFiles>,
    pub view: SavedView,
    pub agenda: Agenda,
    pub queue: Vec<Queued>,
    /// The attachments that wait for a request to name them.
    pub staged: Vec<Attachment>,
    pub last_input: u64,
    pub last_warning: Option<String>,
}

impl Conversation {
    pub fn empty(id: SessionId, scope: Scope) -> Self {
        let header = Header {
            id,
            scope,
            title: String::new(),
            named: false,
            provider: String::new(),
            host: String::new(),
            model: String::new(),
            created: 0,
            updated: 0,
            accounting: Accounting::default(),
            read_only: false,
        };
        Self { exists: false, ..Self::saved(header, Contents::default(), true) }
    }

    /// Reads a saved session, and takes it for this process unless another has it.
    pub fn load(store: &SharedStore, id: &SessionId) -> Result<Self, String> {
        store.with(|store| {
            let is_ours = store.claim(id);
            // It is read only after the claim, since its last owner could write until then.
            match store.read(id, |database| Ok((database.header(id)?, database.contents(id)?))) {
                Ok(Some((Some(header), contents))) => Ok(Self::saved(header, contents, is_ours)),
                Ok(_) => Err(no_such_session(id)),
                Err(cause) => Err(format!("Session {id} cannot be read. {cause}")),
            }
        })
    }

    fn saved(header: Header, contents: Contents, is_ours: bool) -> Self {
        let Contents { next_entry, history, view, agenda, queue, last_input } = contents;
        let history = Arc::new(history);
        Self {
            header,
            exists: true,
            is_ours,
            next_entry,
            history,
            seen_files: Arc::default(),
            view,
            agenda,
            queue,
            staged: Vec::new(),
            last_input,
            last_warning: None,
        }
    }
}

/// Returns the refusal to change a session that another process has.
pub fn in_use_elsewhere(id: &SessionId) -> String {
    format!("In use: session {id} is open in another zcoder-gui. Leave it there first.")
}

/// Returns the refusal to open a session that no store has.
pub fn no_such_session(id: &SessionId) -> String {
    format!("There is no session {id}. `zcoder-gui sessions list` shows those there are.")
}
