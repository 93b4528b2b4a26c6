//! Full-text search across the sessions of a scope.

use std::collections::HashMap;

use regex::{Regex, RegexBuilder};
use rusqlite::params;

use super::transcript::whole_entry;
use super::{Database, Result, Scope};
use crate::protocol::*;
use crate::util::one_line;

const MAX_WORDS: usize = 100;
const MAX_HITS: usize = 100;
const HITS_PER_SESSION: usize = 5;
/// The index holds trigrams, so it knows nothing of shorter words.
const MIN_INDEXED_CHARS: usize = 3;
const EXCERPT_BYTES_BEFORE: usize = 16;
const EXCERPT_BYTES_AFTER: usize = 160;

impl Database {
    pub(super) fn index(&self, key: i64, entry: &Entry) -> Result<()> {
        // Work in progress is stored again and again, and indexed when it has ended.
        if entry.body.is_in_progress() || matches!(entry.body, Body::Summary(_)) {
            return Ok(());
        }
        let parts: Vec<_> = Part::all_in(&entry.body).map(|part| part.source(&entry.body)).collect();
        let text = parts.join("\n").replace('\0', " ");
        self.run("INSERT OR REPLACE INTO search (rowid, text) VALUES (?, ?)", (key, text)).map(drop)
    }

    pub(super) fn index_session(&self, session: &SessionId) -> Result<()> {
        let mut query = self.connection.prepare("SELECT entry, large_detail, key FROM entries WHERE session = ?")?;
        let mut rows = query.query([&session.0])?;
        while let Some(row) = rows.next()? {
            self.index(row.get(2)?, &whole_entry(row)?)?;
        }
        Ok(())
    }

    /// Returns titles, and then the newest entries, that hold every word of `query` in any case. It gives up as soon as
    /// `wanted` is false.
    pub fn search(&self, scope: &Scope, query: &str, wanted: &dyn Fn() -> bool) -> Result<Vec<SearchHit>> {
        let pattern = |word| RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build().ok();
        let words: Vec<_> = query.split_whitespace().take(MAX_WORDS).filter_map(pattern).collect();
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let sessions = self.summaries(scope)?;
        let titled = sessions.iter().filter(|session| words.iter().all(|word| word.is_match(&session.title)));
        let mut hits: Vec<_> = titled
            .take(MAX_HITS / 2)
            .map(|session| SearchHit { session: session.clone(), place: None, excerpt: String::new() })
            .collect();
        let mut room: HashMap<_, _> =
            sessions.iter().map(|session| (session.id.0.as_str(), (session, HITS_PER_SESSION))).collect();

        let indexed = query.split_whitespace().take(MAX_WORDS).filter(|word| word.chars().count() >= MIN_INDEXED_CHARS);
        let phrases: Vec<_> = indexed.map(|word| format!("\"{}\"", word.replace('"', "\"\""))).collect();
        let mut candidates = self.connection.prepare(if phrases.is_empty() {
            "SELECT key, session FROM entries WHERE ? = '' AND undone IS NULL ORDER BY key DESC"
        } else {
            "SELECT key, session FROM search JOIN entries ON key = search.rowid
                 WHERE search MATCH ? AND undone IS NULL ORDER BY search.rowid DESC"
        })?;
        let mut candidates = candidates.query([phrases.join(" ")])?;
        while hits.len() < MAX_HITS && wanted() {
            let Some(row) = candidates.next()? else { break };
            let Some((session, room @ 1..)) = room.get_mut(row.get::<_, String>(1)?.as_str()) else { continue };
            let query = "SELECT entry, large_detail FROM entries WHERE key = ?";
            let key = row.get::<_, i64>(0)?;
            if let Some(hit) =
                self.rows(query, params![key], whole_entry)?.pop().and_then(|entry| hit(session, &entry, &words))
            {
                // A place in the session says more than its title does.
                hits.retain(|earlier| earlier.place.is_some() || earlier.session.id != session.id);
                hits.push(hit);
                *room -= 1;
            }
        }
        Ok(hits)
    }
}

/// Returns the first place of the rarest word, if the entry has them all.
fn hit(session: &SessionSummary, entry: &Entry, words: &[Regex]) -> Option<SearchHit> {
    let parts: Vec<_> = Part::all_in(&entry.body).map(|part| (part, part.source(&entry.body))).collect();
    let places = |word: &Regex| -> Vec<_> {
        parts.iter().flat_map(|(part, text)| word.find_iter(text).map(|found| (*part, found.range()))).collect()
    };
    let (part, bytes) = words.iter().map(places).min_by_key(Vec::len)?.into_iter().next()?;
    let text = part.source(&entry.body);
    let start = text.floor_char_boundary(bytes.start.saturating_sub(EXCERPT_BYTES_BEFORE));
    let around = &text[start..text.floor_char_boundary(bytes.end + EXCERPT_BYTES_AFTER)];
    let excerpt = format!("{}{}", if start > 0 { "…" } else { "" }, one_line(around));
    let at = |byte| Anchor { entry: entry.id, part, byte };
    Some(SearchHit { session: session.clone(), place: Some(at(bytes.start)..at(bytes.end)), excerpt })
}
