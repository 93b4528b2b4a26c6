//! Everything that is ever written to a session.

use rusqlite::params;

use super::database::encode;
use super::{Database, Header, Result};
use crate::protocol::*;

const MAX_RECEIPTS: usize = 1000;
/// The tables that an undo hides rows of, each with the column that names an entry.
const UNDOABLE_TABLES: [(&str, &str); 4] =
    [("entries", "id"), ("history", "entry"), ("turns", "entry"), ("agendas", "entry")];

/// One write to a session, which is committed together with others.
pub enum Change {
    /// A new entry, or a new state of one.
    Entry(Entry),
    /// The whole call behind a card.
    Call(EntryId, ToolCall),
    /// A message for the history, with the newest entry, which decides what undo it goes with.
    Message(EntryId, Message),
    Checkpoint(EntryId, Checkpoint),
    /// An attachment with its content, and the newest entry, which decides what fork it goes with.
    Attachment(EntryId, Attachment),
    RetractLastMessage,
    View(SavedView),
    Agenda(EntryId, Agenda),
    Accept(Queued),
    Consume(String),
    Discard(String),
    BeginTurn(TurnId),
    ChangingCall(TurnId),
    /// Hides what lies between a turn's start and the card of this undo.
    Undo {
        from: TurnId,
        card: EntryId,
        restored_files: bool,
    },
    /// Shows again what the undo with this card hid, and drops the cards from there up to the redo's own. Any turn
    /// among those has done nothing.
    Redo {
        undo: EntryId,
        card: EntryId,
    },
    /// Makes every undo final.
    ForgetUndone,
    /// Fills an empty session with what another had before one of its turns.
    Fork {
        source: SessionId,
        before: TurnId,
    },
}

impl Database {
    pub fn commit(&self, header: &Header, changes: &[Change]) -> Result<()> {
        let accepts_input = changes.iter().any(|change| matches!(change, Change::BeginTurn(_) | Change::Accept(_)));
        self.write(accepts_input, || {
            self.put_header(header)?;
            changes.iter().try_for_each(|change| self.apply(&header.id.0, change))
        })
    }

    fn apply(&self, session: &str, change: &Change) -> Result<()> {
        let record = |entry: &EntryId, is_checkpoint: bool, record: String| {
            let insert = "INSERT INTO history (session, entry, is_checkpoint, record) VALUES (?, ?, ?, ?)";
            self.run(insert, params![session, entry.0, is_checkpoint, record])
        };
        let settle = |id: &str, state: &str| {
            self.run("UPDATE inputs SET state = ? WHERE session = ? AND id = ?", [state, session, id])?;
            let prune = "DELETE FROM inputs WHERE key IN (
                SELECT key FROM inputs WHERE session = ? AND state != 'accepted' ORDER BY key DESC LIMIT -1 OFFSET ?)";
            self.run(prune, params![session, MAX_RECEIPTS])
        };
        match change {
            Change::Entry(entry) => return self.put_entry(session, entry),
            Change::Call(entry, call) => self.run(
                "UPDATE entries SET call = ? WHERE session = ? AND id = ?",
                params![encode(call)?, session, entry.0],
            ),
            Change::Message(entry, message) => record(entry, false, encode(message)?),
            Change::Checkpoint(entry, checkpoint) => record(entry, true, encode(checkpoint)?),
            Change::Attachment(entry, attachment) => return self.put_attachment(session, *entry, attachment),
            Change::RetractLastMessage => self.run(
                "DELETE FROM history WHERE key = (SELECT max(key) FROM history WHERE session = ? AND undone IS NULL)",
                [session],
            ),
            Change::View(view) => self.run("INSERT OR REPLACE INTO views VALUES (?, ?)", [session, &encode(view)?]),
            Change::Agenda(entry, agenda) => self.run(
                "INSERT OR REPLACE INTO agendas VALUES (?, ?, NULL, ?)",
                params![session, entry.0, encode(agenda)?],
            ),
            Change::Accept(input) => self.run(
                "INSERT INTO inputs (session, id, state, input) VALUES (?, ?, 'accepted', ?)",
                [session, &input.id, &encode(input)?],
            ),
            Change::Consume(id) => settle(id, "consumed"),
            Change::Discard(id) => settle(id, "discarded"),
            Change::BeginTurn(turn) => {
                self.run("INSERT INTO turns (session, entry) VALUES (?, ?)", params![session, turn.0])
            }
            Change::ChangingCall(turn) => self.run(
                "UPDATE turns SET changing_calls = changing_calls + 1 WHERE session = ? AND entry = ?",
                params![session, turn.0],
            ),
            Change::Undo { from, card, restored_files } => return self.undo(session, *from, *card, *restored_files),
            Change::Redo { undo, card } => return self.redo(session, *undo, *card),
            Change::Fork { source, before } => return self.fork(session, source, *before),
            Change::ForgetUndone => return self.forget_undone(session),
        }
        .map(drop)
    }

    fn undo(&self, session: &str, from: TurnId, card: EntryId, restored_files: bool) -> Result<()> {
        for (table, entry) in UNDOABLE_TABLES {
            let hide = format!(
                "UPDATE {table} SET undone = ?3 WHERE session = ?1 AND undone IS NULL
                 AND {entry} >= ?2 AND {entry} < ?3"
            );
            self.run(&hide, params![session, from.0, card.0])?;
        }
        self.run("INSERT INTO undos VALUES (?, ?, ?)", params![session, card.0, restored_files]).map(drop)
    }

    fn redo(&self, session: &str, undo: EntryId, card: EntryId) -> Result<()> {
        let dropped = params![session, undo.0, card.0];
        self.run("DELETE FROM entries WHERE session = ? AND id >= ? AND id < ?", dropped)?;
        self.run("DELETE FROM turns WHERE session = ? AND entry >= ? AND entry < ?", dropped)?;
        // An undo that keeps the files tells the model so.
        self.run("DELETE FROM history WHERE session = ? AND undone IS NULL AND entry = ?", params![session, undo.0])?;
        for (table, _) in UNDOABLE_TABLES {
            let show = format!("UPDATE {table} SET undone = NULL WHERE session = ? AND undone = ?");
            self.run(&show, params![session, undo.0])?;
        }
        self.run("DELETE FROM undos WHERE session = ? AND entry = ?", params![session, undo.0]).map(drop)
    }

    fn fork(&self, session: &str, source: &SessionId, before: TurnId) -> Result<()> {
        let copied = [
            ("entries", "id", "id, entry, large_detail, call, added"),
            ("history", "entry", "entry, is_checkpoint, record"),
            ("turns", "entry", "entry, changing_calls"),
            ("agendas", "entry", "entry, agenda"),
        ];
        for (table, entry, columns) in copied {
            let copy = format!(
                "INSERT INTO {table} (session, {columns}) SELECT ?1, {columns} FROM {table}
                 WHERE session = ?2 AND undone IS NULL AND {entry} < ?3 ORDER BY rowid"
            );
            self.run(&copy, params![session, source.0, before.0])?;
        }
        // The request of the turn `before` goes into the fork's draft, where its chips have to mean something.
        let copy = "INSERT INTO attachments SELECT ?1, entry, chip, id, attachment FROM attachments
                    WHERE session = ?2 AND entry <= ?3";
        self.run(copy, params![session, source.0, before.0])?;
        self.index_session(&SessionId(session.to_owned()))
    }

    fn forget_undone(&self, session: &str) -> Result<()> {
        if self.run("DELETE FROM undos WHERE session = ?", [session])? > 0 {
            for (table, _) in UNDOABLE_TABLES {
                self.run(&format!("DELETE FROM {table} WHERE session = ? AND undone IS NOT NULL"), [session])?;
            }
        }
        Ok(())
    }

    fn put_entry(&self, session: &str, whole: &Entry) -> Result<()> {
        let mut entry = whole.clone();
        let large_detail = entry.body.take_large_detail().as_ref().map(encode).transpose()?;
        let upsert =
            "INSERT INTO entries (session, id, entry, large_detail, added) VALUES (?1, ?2, ?3, ?4, unixepoch() * 1000)
                      ON CONFLICT (session, id) DO UPDATE SET entry = ?3, large_detail = ?4 RETURNING key";
        let values = params![session, entry.id.0, encode(&entry)?, large_detail];
        self.rows(upsert, values, |row| row.get(0))?.into_iter().try_for_each(|key| self.index(key, whole))
    }
}
