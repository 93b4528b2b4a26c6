//! Removes what is kept of a deleted session outside the store and the snapshots.

use std::collections::HashSet;

use anyhow::{Context, Result};

use crate::agent::trace;
use crate::config::Settings;
use crate::protocol::{Body, Entry, SessionId};
use crate::store::drafts::ParkedDrafts;
use crate::store::prompts::{self, PromptHistory};
use crate::store::{self, Database, Direction};

/// Returns what the user has typed in a session, by which its lines of the prompt history are known.
pub fn typed_texts(database: &Database, session: &SessionId) -> store::Result<HashSet<String>> {
    let request = |entry: Entry| if let Body::Request(text) = entry.body { Some(text) } else { None };
    let mut texts: Vec<_> =
        database.read_entries(session, Direction::OldestFirst, |entries| entries.filter_map(request).collect())?;
    texts.extend(database.hidden_requests(session)?);
    texts.extend(database.header(session)?.map(|header| header.title));
    texts.extend(database.contents(session)?.agenda.goal.map(|goal| goal.objective));
    Ok(texts.iter().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect())
}

pub fn erase(settings: &Settings, session: &SessionId, typed: &HashSet<String>) -> Result<()> {
    let is_typed = |prompt: &str| {
        // The session holds API keys masked, so the prompt is masked before the two are compared.
        let mut prompt = prompt.to_owned();
        settings.keys.mask(&mut prompt);
        prompts::is_among(&prompt, typed)
    };
    if let Some(home) = &settings.home {
        PromptHistory::new(home).remove(is_typed).context("its prompts stay in the history")?;
        ParkedDrafts::new(home, &settings.workspace).save(Some(session), "").context("its draft stays")?;
    }
    trace::erase(settings, session).context("its traces stay")
}
