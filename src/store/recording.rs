//! Serves one saved session to a replay, in the place of an agent. With no agent, nothing can reach a model, start a
//! program or claim the session.

use std::path::Path;

use super::{Database, FILE, Header, no_such_session};
use crate::protocol::{AgentHandle, Op, OpOutput, OpResult, PageRequest, ReceivedOp, SessionId};
use crate::util::block_in_place;

/// A saved session that is open for reading only.
pub struct Recording {
    pub header: Header,
    database: Database,
}

impl Recording {
    /// Opens a session of any project in the store in `folder`, or says why it cannot be replayed.
    pub fn open(folder: &Path, id: &SessionId) -> Result<Self, String> {
        let unknown = || no_such_session(id);
        let file = folder.join(FILE);
        // Looking must not leave a store behind.
        if let Ok(false) = file.try_exists() {
            return Err(unknown());
        }
        let unreadable = |error| format!("{}: {error}", file.display());
        let database = Database::open(folder).map_err(unreadable)?;
        let header = database.header(id).map_err(unreadable)?.ok_or_else(unknown)?;
        if database.page(id, PageRequest::Newest).map_err(unreadable)?.entries.is_empty() {
            return Err(format!("there is nothing to replay: session {id} is empty"));
        }
        Ok(Self { header, database })
    }

    /// Answers a client until it hangs up.
    pub async fn serve(self, mut client: AgentHandle) {
        while let Some(ReceivedOp { op, responder, .. }) = client.next().await {
            responder.respond(block_in_place(|| self.answer(op)));
        }
    }

    fn answer(&self, op: Op) -> OpResult {
        let session = &self.header.id;
        let unreadable = |error| format!("The session cannot be read: {error}");
        match op {
            Op::ReadEntries { after, .. } => {
                Ok(OpOutput::Entries(self.database.records(session, after).map_err(unreadable)?))
            }
            Op::LoadAttachment(id) => {
                let attachment = self.database.attachment(session, &id).map_err(unreadable)?;
                attachment.map(OpOutput::Attachment).ok_or("It is no longer stored".into())
            }
            Op::ReadPicture(_) => Err("It is not part of the saved session".into()),
            _ => Ok(OpOutput::Done),
        }
    }
}
