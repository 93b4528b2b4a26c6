//! The pictures and files of sessions. A session reaches only those that it has itself.

use rusqlite::{Row, params};

use super::database::{decode, encode};
use super::{Database, Result};
use crate::protocol::{Attachment, AttachmentId, EntryId, SessionId};

const WITH_CONTENT: &str = "SELECT attachment, content, entry FROM attachments JOIN contents USING (id)";

fn with_content(row: &Row) -> rusqlite::Result<Attachment> {
    Ok(Attachment { content: row.get::<_, Vec<u8>>(1)?.into(), ..decode(row, 0)? })
}

impl Database {
    pub(super) fn put_attachment(&self, session: &str, entry: EntryId, attachment: &Attachment) -> Result<()> {
        let id = &attachment.id.0;
        self.run("INSERT OR IGNORE INTO contents VALUES (?, ?)", params![id, &*attachment.content])?;
        let values = params![session, entry.0, attachment.chip(), id, encode(attachment)?];
        self.run("INSERT OR IGNORE INTO attachments VALUES (?, ?, ?, ?, ?)", values).map(drop)
    }

    pub fn attachment(&self, session: &SessionId, id: &AttachmentId) -> Result<Option<Attachment>> {
        let query = format!("{WITH_CONTENT} WHERE session = ? AND id = ? LIMIT 1");
        Ok(self.rows(&query, [&session.0, &id.0], with_content)?.pop())
    }

    pub fn attachment_of_chip(&self, session: &SessionId, chip: &str) -> Result<Option<Attachment>> {
        let query = format!("{WITH_CONTENT} WHERE session = ? AND chip = ? ORDER BY entry DESC LIMIT 1");
        Ok(self.rows(&query, [&session.0, chip], with_content)?.pop())
    }

    /// Gives each of some attachments its content.
    pub fn load_contents<'a>(
        &self,
        session: &SessionId,
        attachments: impl IntoIterator<Item = &'a mut Attachment>,
    ) -> Result<()> {
        for attachment in attachments {
            if let Some(stored) = self.attachment(session, &attachment.id)? {
                attachment.content = stored.content;
            }
        }
        Ok(())
    }

    pub(super) fn copy_attachments_from(&self, source: &Self, session: &SessionId) -> Result<()> {
        let mut query = source.connection.prepare(&format!("{WITH_CONTENT} WHERE session = ?"))?;
        let mut rows = query.query([&session.0])?;
        while let Some(row) = rows.next()? {
            self.put_attachment(&session.0, EntryId(row.get(2)?), &with_content(row)?)?;
        }
        Ok(())
    }
}
