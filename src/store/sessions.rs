//! Sessions as wholes: listing, loading, moving and deleting them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::types::Value;
use rusqlite::{Row, params, params_from_iter};

use super::database::{decode, encode};
use super::{Database, Result};
use crate::protocol::*;

/// The workspace and profile that a session belongs to. A session is offered only where both are the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub workspace: PathBuf,
    pub profile: String,
}

impl Scope {
    pub(super) fn values(&self) -> (&[u8], &str) {
        (self.workspace.as_os_str().as_bytes(), &self.profile)
    }
}

/// What is stored about a session as a whole, such as its title and its model.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub id: SessionId,
    pub scope: Scope,
    pub title: String,
    /// The user chose the title.
    pub named: bool,
    pub provider: String,
    /// The provider's host, which is empty if it is not known.
    pub host: String,
    pub model: String,
    /// When the session began, in milliseconds since the epoch.
    pub created: i64,
    pub updated: i64,
    pub accounting: Accounting,
    /// The session was made read-only with `/read-only`.
    pub read_only: bool,
}

/// All of a session that is held in memory while it is open.
#[derive(Default)]
pub struct Contents {
    pub next_entry: u64,
    pub history: History,
    pub view: SavedView,
    pub agenda: Agenda,
    pub queue: Vec<Queued>,
    /// The highest number that a queued message has had for its id.
    pub last_input: u64,
}

/// A stored turn, as undo and rewind need to know it.
pub struct SavedTurn {
    pub id: TurnId,
    pub request: String,
    pub changing_calls: usize,
    /// The turn is only something that the user has done in a review, such as a revert.
    pub is_users_own: bool,
    /// The turn began with something that the user typed, and could send again.
    pub is_request: bool,
    /// The turn is a merge or a revert, which consists of nothing but its edit.
    is_only_an_edit: bool,
}

impl SavedTurn {
    /// Returns whether the turn is a merge or a revert that was refused, or had nothing to do.
    pub fn has_done_nothing(&self) -> bool {
        self.is_only_an_edit && self.changing_calls == 0
    }
}

/// A stored undo, which a redo can still reverse.
pub struct SavedUndo {
    pub card: EntryId,
    pub restored_files: bool,
}

const HEADER: &str = "SELECT id, workspace, profile, title, named, model, created, updated, accounting, provider, host, read_only FROM sessions";
const SESSION_TABLES: [&str; 7] = ["views", "agendas", "entries", "history", "turns", "undos", "inputs"];

/// Returns the error for an id from the command line that no stored session has.
pub fn no_such_session(id: &SessionId) -> String {
    format!("there is no session {id}. `zcoder-gui sessions list --all` shows those there are.")
}

fn header(row: &Row) -> rusqlite::Result<Header> {
    let workspace = Path::new(OsStr::from_bytes(row.get_ref(1)?.as_blob()?)).to_owned();
    Ok(Header {
        id: SessionId(row.get(0)?),
        scope: Scope { workspace, profile: row.get(2)? },
        title: row.get(3)?,
        named: row.get(4)?,
        model: row.get(5)?,
        created: row.get(6)?,
        updated: row.get(7)?,
        accounting: decode(row, 8)?,
        provider: row.get(9)?,
        host: row.get(10)?,
        read_only: row.get(11)?,
    })
}

impl Database {
    /// Lists the sessions of a scope, latest activity first.
    pub fn summaries(&self, scope: &Scope) -> Result<Vec<SessionSummary>> {
        let query = "SELECT id, title, model FROM sessions WHERE workspace = ? AND profile = ? ORDER BY updated DESC";
        self.rows(query, scope.values(), |row| {
            let title = shown_title(row.get_ref(1)?.as_str()?).to_owned();
            Ok(SessionSummary { id: SessionId(row.get(0)?), title, model: row.get(2)?, in_worktree: false })
        })
    }

    /// Returns the headers of a scope's sessions, or of all without a scope, latest activity first.
    pub fn headers(&self, scope: Option<&Scope>) -> Result<Vec<Header>> {
        match scope.map(Scope::values) {
            Some(scope) => {
                self.rows(&format!("{HEADER} WHERE workspace = ? AND profile = ? ORDER BY updated DESC"), scope, header)
            }
            None => self.rows(&format!("{HEADER} ORDER BY updated DESC"), [], header),
        }
    }

    pub fn header(&self, session: &SessionId) -> Result<Option<Header>> {
        Ok(self.rows(&format!("{HEADER} WHERE id = ?"), [&session.0], header)?.pop())
    }

    pub(super) fn put_header(&self, header: &Header) -> Result<()> {
        let Header { id, scope, title, named, provider, host, model, created, updated, accounting, read_only } = header;
        let (workspace, profile) = scope.values();
        let upsert = "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
                      ON CONFLICT DO UPDATE SET title = ?4, named = ?5, model = ?6, updated = ?8, accounting = ?9, provider = ?10, host = ?11, read_only = ?12";
        self.run(
            upsert,
            params![
                id.0,
                workspace,
                profile,
                title,
                named,
                model,
                created,
                updated,
                encode(accounting)?,
                provider,
                host,
                read_only
            ],
        )
        .map(drop)
    }

    pub fn contents(&self, session: &SessionId) -> Result<Contents> {
        let number = |query| self.rows(query, [&session.0], |row| row.get(0)).map(|mut rows| rows.pop().flatten());
        let agenda = "SELECT agenda FROM agendas WHERE session = ? AND undone IS NULL ORDER BY entry DESC LIMIT 1";
        Ok(Contents {
            next_entry: number("SELECT max(id) FROM entries WHERE session = ?")?.map_or(0, |last: u64| last + 1),
            history: self.history(session)?,
            view: self.view(session)?,
            agenda: self.rows(agenda, [&session.0], |row| decode(row, 0))?.pop().unwrap_or_default(),
            queue: self.waiting(session)?,
            last_input: number("SELECT max(CAST(id AS INTEGER)) FROM inputs WHERE session = ? AND id GLOB '[0-9]*' AND length(id) < 10")?.unwrap_or(0),
        })
    }

    pub(super) fn view(&self, session: &SessionId) -> Result<SavedView> {
        let mut views = self.rows("SELECT view FROM views WHERE session = ?", [&session.0], |row| decode(row, 0))?;
        Ok(views.pop().unwrap_or_default())
    }

    /// Returns the queued messages, oldest first. None is due, as the work that it was sent to is over.
    pub fn waiting(&self, session: &SessionId) -> Result<Vec<Queued>> {
        let query = "SELECT input FROM inputs WHERE session = ? AND state = 'accepted' ORDER BY key";
        self.rows(query, [&session.0], |row| Ok(Queued { due: false, ..decode(row, 0)? }))
    }

    pub fn receipt(&self, session: &SessionId, id: &str) -> Result<Option<(InputState, Queued)>> {
        let query = "SELECT json_quote(state), input FROM inputs WHERE session = ? AND id = ?";
        Ok(self.rows(query, [&session.0, id], |row| Ok((decode(row, 0)?, decode(row, 1)?)))?.pop())
    }

    /// Reads the history backwards, and no further than the last checkpoint.
    fn history(&self, session: &SessionId) -> Result<History> {
        let query = "SELECT is_checkpoint, record FROM history WHERE session = ? AND undone IS NULL ORDER BY key DESC";
        let mut query = self.connection.prepare_cached(query)?;
        let mut rows = query.query([&session.0])?;
        let mut history = History::default();
        while let Some(row) = rows.next()? {
            if row.get(0)? {
                history.checkpoint = Some(decode(row, 1)?);
                break;
            }
            history.messages.push(decode(row, 1)?);
        }
        history.messages.reverse();
        self.load_contents(session, history.messages.iter_mut().flat_map(Message::attachments_mut))?;
        Ok(history)
    }

    /// Returns the turns that are not undone, oldest first.
    pub fn turns(&self, session: &SessionId) -> Result<Vec<SavedTurn>> {
        let query = "SELECT turns.entry, entries.entry, changing_calls
                     FROM turns JOIN entries ON entries.session = turns.session AND entries.id = turns.entry
                     WHERE turns.session = ? AND turns.undone IS NULL ORDER BY turns.entry";
        self.rows(query, [&session.0], |row| {
            // A background task's result or a relayed task begins a turn too.
            let Entry { body, .. } = decode(row, 1)?;
            let request = match &body {
                // The user knows a commit by its command line, and not by the tool that ran it.
                Body::Tool(card) if card.by_user && card.name == "run_command" => card.subject.clone(),
                _ => [Part::Heading, Part::Text].map(|part| part.source(&body)).join(" ").trim().to_owned(),
            };
            let is_users_own = matches!(&body, Body::Tool(card) if card.by_user);
            let is_only_an_edit = match &body {
                Body::Tool(card) => card.by_user && card.kind() == ToolKind::Edit,
                Body::Request(line) => line == "/merge",
                _ => false,
            };
            let is_request = matches!(body, Body::Request(_)) && !is_only_an_edit;
            let id = TurnId(row.get(0)?);
            Ok(SavedTurn { id, request, changing_calls: row.get(2)?, is_users_own, is_request, is_only_an_edit })
        })
    }

    /// Returns whether a session has turns, and all of them are the user's own doing in a review, such as a commit.
    /// Undone turns count too.
    pub fn is_only_review(&self, session: &SessionId) -> Result<bool> {
        let query = "SELECT min(entries.entry ->> '$.body.tool.by_user' IS 1) IS 1
                     FROM turns JOIN entries ON entries.session = turns.session AND entries.id = turns.entry
                     WHERE turns.session = ?";
        Ok(self.rows(query, [&session.0], |row| row.get(0))?.pop().unwrap_or(false))
    }

    /// Returns the undo that a redo would reverse.
    pub fn last_undo(&self, session: &SessionId) -> Result<Option<SavedUndo>> {
        let query = "SELECT entry, restored_files FROM undos WHERE session = ? ORDER BY entry DESC LIMIT 1";
        Ok(self
            .rows(query, [&session.0], |row| Ok(SavedUndo { card: EntryId(row.get(0)?), restored_files: row.get(1)? }))?
            .pop())
    }

    pub fn delete(&self, session: &SessionId) -> Result<()> {
        self.write(true, || {
            self.run("DELETE FROM sessions WHERE id = ?", [&session.0])?;
            // The index only marks what is deleted, until it is written anew.
            self.run("INSERT INTO search (search) VALUES ('optimize')", []).map(drop)
        })?;
        // The log still has the old pages. If a reader keeps this from ending, a later checkpoint overwrites them.
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).map(drop)
    }

    /// Returns what was typed in a session but is not in its transcript: undone requests, and queued messages.
    pub fn hidden_requests(&self, session: &SessionId) -> Result<Vec<String>> {
        let query = "SELECT entry ->> '$.body.request' AS text FROM entries WHERE session = ?1 AND undone IS NOT NULL AND text IS NOT NULL
                     UNION SELECT input ->> '$.text' AS text FROM inputs WHERE session = ?1 AND text IS NOT NULL";
        self.rows(query, [&session.0], |row| row.get(0))
    }

    /// Puts a session of `source` in place of what this database has of it.
    pub(super) fn copy_from(&self, source: &Self, header: &Header) -> Result<()> {
        let session = [&header.id.0];
        self.write(true, || {
            self.run("DELETE FROM sessions WHERE id = ?", session)?;
            self.put_header(header)?;
            for table in SESSION_TABLES {
                let mut select =
                    source.connection.prepare(&format!("SELECT * FROM {table} WHERE session = ? ORDER BY rowid"))?;
                // Each database numbers its own rows.
                let is_key: Vec<_> = select.column_names().iter().map(|name| *name == "key").collect();
                let insert = format!("INSERT INTO {table} VALUES ({})", vec!["?"; is_key.len()].join(", "));
                let mut rows = select.query(session)?;
                while let Some(row) = rows.next()? {
                    let values = is_key
                        .iter()
                        .enumerate()
                        .map(|(column, is_key)| if *is_key { Ok(Value::Null) } else { row.get(column) });
                    self.run(&insert, params_from_iter(values.collect::<rusqlite::Result<Vec<_>>>()?))?;
                }
            }
            self.copy_attachments_from(source, &header.id)?;
            self.index_session(&header.id)
        })
    }

    /// Returns the context window, in tokens, that the user has set for a model.
    pub fn context_window(&self, model: &str) -> Result<Option<u32>> {
        Ok(self.rows("SELECT tokens FROM context_windows WHERE model = ?", [model], |row| row.get(0))?.pop())
    }

    pub(super) fn set_context_window(&self, model: &str, tokens: Option<u32>) -> Result<()> {
        self.write(false, || {
            match tokens {
                Some(tokens) => self.run("INSERT OR REPLACE INTO context_windows VALUES (?, ?)", (model, tokens)),
                None => self.run("DELETE FROM context_windows WHERE model = ?", [model]),
            }
            .map(drop)
        })
    }
}
