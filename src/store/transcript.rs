//! Reading a session's entries.

use rusqlite::{Row, params};

use super::database::decode;
use super::{Database, Result};
use crate::protocol::*;

const PAGE_ENTRIES: usize = 100;
/// A page ends early with the entry that takes it past this many bytes.
const PAGE_BYTES: usize = 256 << 10;

/// The order in which a session's entries are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    OldestFirst,
    NewestFirst,
}

/// Returns an entry with its detail, from the columns `entry` and `large_detail` at the start of a row.
pub(super) fn whole_entry(row: &Row) -> rusqlite::Result<Entry> {
    let mut entry: Entry = decode(row, 0)?;
    if let Body::Tool(ToolCard { detail: detail @ None, .. }) = &mut entry.body {
        *detail = decode(row, 1)?;
    }
    Ok(entry)
}

impl Database {
    pub fn page(&self, session: &SessionId, request: PageRequest) -> Result<Page> {
        let (backwards, bound) = match request {
            PageRequest::After(id) => (false, id.0.cast_signed()),
            PageRequest::From(id) => (false, id.0.cast_signed().saturating_sub(1)),
            PageRequest::Newest => (true, i64::MAX),
            PageRequest::Before(id) => (true, id.0.cast_signed()),
        };
        let mut query = self.connection.prepare_cached(if backwards {
            "SELECT entry FROM entries WHERE session = ? AND id < ? AND undone IS NULL ORDER BY id DESC"
        } else {
            "SELECT entry FROM entries WHERE session = ? AND id > ? AND undone IS NULL ORDER BY id"
        })?;
        let mut rows = query.query(params![session.0, bound])?;
        let mut entries = Vec::<Entry>::new();
        let mut bytes = 0;
        let more = loop {
            let Some(row) = rows.next()? else { break false };
            if entries.len() == PAGE_ENTRIES || bytes > PAGE_BYTES {
                break true;
            }
            bytes += row.get_ref(0)?.as_bytes().map_or(0, <[u8]>::len);
            entries.push(decode(row, 0)?);
        };
        entries.sort_by_key(|entry| entry.id);
        Ok(Page { request, entries, more })
    }

    /// Returns a page of whole entries, oldest first.
    pub fn records(&self, session: &SessionId, after: Option<EntryId>) -> Result<Vec<Record>> {
        let query = "SELECT entry, large_detail, call, strftime('%R', coalesce(added, created) / 1000, 'unixepoch', 'localtime')
                     FROM entries JOIN sessions ON sessions.id = session
                     WHERE session = ? AND entries.id > ? AND undone IS NULL ORDER BY entries.id";
        let mut query = self.connection.prepare_cached(query)?;
        let view = self.view(session)?;
        let mut rows = query.query(params![session.0, after.map_or(-1, |id| id.0.cast_signed())])?;
        let mut records = Vec::new();
        let mut bytes = 0;
        while records.len() < PAGE_ENTRIES
            && bytes <= PAGE_BYTES
            && let Some(row) = rows.next()?
        {
            bytes += (0..3).filter_map(|column| Some(row.get_ref(column).ok()?.as_bytes().ok()?.len())).sum::<usize>();
            let entry = whole_entry(row)?;
            let call: Option<ToolCall> = decode(row, 2)?;
            let folds = view.folds.get(&entry.id).copied().unwrap_or_default();
            records.push(Record { entry, arguments: call.map(|call| call.arguments), time: row.get(3)?, folds });
        }
        Ok(records)
    }

    pub fn large_detail(&self, session: &SessionId, entry: EntryId) -> Result<Option<ToolDetail>> {
        let query = "SELECT large_detail FROM entries WHERE session = ? AND id = ?";
        Ok(self.rows(query, params![session.0, entry.0], |row| decode(row, 0))?.pop().flatten())
    }

    pub fn call(&self, session: &SessionId, entry: EntryId) -> Result<Option<ToolCall>> {
        let query = "SELECT call FROM entries WHERE session = ? AND id = ?";
        Ok(self.rows(query, params![session.0, entry.0], |row| decode(row, 0))?.pop().flatten())
    }

    /// Gives `reader` the entries with their details, each read only when it is asked for.
    pub fn read_entries<T>(
        &self,
        session: &SessionId,
        direction: Direction,
        reader: impl FnOnce(&mut dyn Iterator<Item = Entry>) -> T,
    ) -> Result<T> {
        let order = if direction == Direction::NewestFirst { "DESC" } else { "ASC" };
        let query =
            format!("SELECT entry, large_detail FROM entries WHERE session = ? AND undone IS NULL ORDER BY id {order}");
        let mut query = self.connection.prepare_cached(&query)?;
        let mut failure = None;
        let rows = query.query_map([&session.0], whole_entry)?;
        let result = reader(&mut rows.map_while(|entry| entry.map_err(|error| failure = Some(error)).ok()));
        failure.map_or(Ok(result), |error| Err(error.into()))
    }
}
