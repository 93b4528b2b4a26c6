//! Owns the sessions of this run: their transcripts, in pages, and apart from those what the model saw.

pub mod prompts;

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::{
    Body, Entry, EntryId, Message, Page, PageRequest, SessionId, SessionSummary, ToolCard, ToolDetail,
};

pub type Result<T> = rusqlite::Result<T>;

const PAGE_ENTRIES: usize = 100;

const SCHEMA: &str = "
    CREATE TABLE sessions (id TEXT PRIMARY KEY, title TEXT NOT NULL) STRICT;
    CREATE TABLE entries (
        session TEXT NOT NULL REFERENCES sessions,
        id INTEGER NOT NULL,
        entry TEXT NOT NULL,
        large_detail TEXT,
        PRIMARY KEY (session, id)
    ) STRICT;
    CREATE TABLE messages (session TEXT NOT NULL REFERENCES sessions, message TEXT NOT NULL) STRICT;
    CREATE INDEX messages_by_session ON messages (session);
";

pub struct Store(Connection);

impl Store {
    pub fn in_memory() -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self(connection))
    }

    /// A session that is already there keeps its title.
    pub fn add_session(&self, session: &SessionSummary) -> Result<()> {
        self.0.execute("INSERT OR IGNORE INTO sessions VALUES (?, ?)", [&session.id.0, &session.title]).map(drop)
    }

    /// Newest first.
    pub fn sessions(&self) -> Result<Vec<SessionSummary>> {
        let mut query = self.0.prepare_cached("SELECT id, title FROM sessions ORDER BY rowid DESC")?;
        query.query_map([], |row| Ok(SessionSummary { id: SessionId(row.get(0)?), title: row.get(1)? }))?.collect()
    }

    /// Adds or replaces an entry. A large detail is moved out of it, to be loaded on demand.
    pub fn put_entry(&self, session: &SessionId, entry: &mut Entry) -> Result<()> {
        let large_detail = match &mut entry.body {
            Body::Tool(card) => card.detail.take_if(|detail| detail.is_large()).as_ref().map(encode).transpose()?,
            _ => None,
        };
        let mut insert = self.0.prepare_cached("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)")?;
        insert.execute(params![session.0, entry.id.0.cast_signed(), encode(entry)?, large_detail]).map(drop)
    }

    pub fn page(&self, session: &SessionId, request: PageRequest) -> Result<Page> {
        let (backwards, bound) = match request {
            PageRequest::After(id) => (false, id.0.cast_signed()),
            PageRequest::From(id) => (false, id.0.cast_signed().saturating_sub(1)),
            PageRequest::Newest => (true, i64::MAX),
            PageRequest::Before(id) => (true, id.0.cast_signed()),
        };
        let mut query = self.0.prepare_cached(match backwards {
            true => "SELECT entry FROM entries WHERE session = ? AND id < ? ORDER BY id DESC",
            false => "SELECT entry FROM entries WHERE session = ? AND id > ? ORDER BY id",
        })?;
        let mut entries: Vec<Entry> =
            query.query_map(params![session.0, bound], decode)?.take(PAGE_ENTRIES + 1).collect::<Result<_>>()?;
        let more = entries.drain(entries.len().min(PAGE_ENTRIES)..).count() > 0;
        entries.sort_by_key(|entry| entry.id);
        Ok(Page { request, entries, more })
    }

    /// Every entry, with its detail.
    pub fn whole_transcript(&self, session: &SessionId) -> Result<Vec<Entry>> {
        let mut query = self.0.prepare_cached("SELECT entry FROM entries WHERE session = ? ORDER BY id")?;
        let mut entries: Vec<Entry> = query.query_map([&session.0], decode)?.collect::<Result<_>>()?;
        for entry in &mut entries {
            if let Body::Tool(ToolCard { detail: detail @ None, .. }) = &mut entry.body {
                *detail = self.large_detail(session, entry.id)?;
            }
        }
        Ok(entries)
    }

    pub fn large_detail(&self, session: &SessionId, entry: EntryId) -> Result<Option<ToolDetail>> {
        let query = "SELECT large_detail FROM entries WHERE session = ? AND id = ? AND large_detail IS NOT NULL";
        self.0.query_row(query, params![session.0, entry.0.cast_signed()], decode).optional()
    }

    pub fn append_message(&self, session: &SessionId, message: &Message) -> Result<()> {
        self.0.prepare_cached("INSERT INTO messages VALUES (?, ?)")?.execute([&session.0, &encode(message)?]).map(drop)
    }

    pub fn history(&self, session: &SessionId) -> Result<Vec<Message>> {
        self.0
            .prepare_cached("SELECT message FROM messages WHERE session = ? ORDER BY rowid")?
            .query_map([&session.0], decode)?
            .collect()
    }
}

fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

fn decode<T: DeserializeOwned>(row: &Row) -> Result<T> {
    serde_json::from_str(&row.get::<_, String>(0)?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}
