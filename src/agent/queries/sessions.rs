//! Reads of whole sessions, each on a connection and a thread of its own, so that the journal stays free.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::agent::panic_guard::reply_later;
use crate::agent::session::journal::JournalState;
use crate::agent::session::redaction;
use crate::protocol::*;
use crate::store::{self, Direction, SharedStore};
use crate::util::blocking;

/// Numbers the lookups of one kind, since only the latest is worth finishing.
#[derive(Default)]
struct Latest(Arc<AtomicU64>);

impl Latest {
    /// Begins a lookup, and returns a function that tells whether it is still wanted.
    fn begin(&self) -> impl Fn() -> bool + Send + use<> {
        let latest = self.0.clone();
        let own = self.0.fetch_add(1, Ordering::Relaxed) + 1;
        move || latest.load(Ordering::Relaxed) == own
    }
}

/// Runs exports and searches of stored sessions in the background.
pub struct Lookups {
    store: SharedStore,
    finds: Latest,
    searches: Latest,
}

impl Lookups {
    pub fn new(store: SharedStore) -> Self {
        Self { store, finds: Latest::default(), searches: Latest::default() }
    }

    pub fn export(&self, responder: Responder, journal: &JournalState) {
        let folds = journal.view().folds.clone();
        self.read_entries(responder, journal, Direction::OldestFirst, move |entries| {
            let entries = entries.map(|entry| redaction::for_export(entry, None));
            OpOutput::Exported(export(entries, |id| folds.get(&id).copied().unwrap_or_default()))
        });
    }

    pub fn find(&self, query: String, responder: Responder, journal: &JournalState) {
        let is_wanted = self.finds.begin();
        self.read_entries(responder, journal, Direction::NewestFirst, move |entries| {
            let matches = find(entries.take_while(|_| is_wanted()), &query);
            if is_wanted() { OpOutput::Found(matches) } else { OpOutput::Done }
        });
    }

    pub fn search(&self, query: String, responder: Responder, journal: &JournalState) {
        let is_wanted = self.searches.begin();
        let locations = self.store.with(|store| store.locations());
        let scope = journal.header().scope.clone();
        look_up(responder, move || {
            let mut hits = Vec::<SearchHit>::new();
            for location in locations {
                let mut more = location.connect()?.search(&scope, &query, &is_wanted)?;
                more.retain(|hit| hits.iter().all(|earlier| earlier.session.id != hit.session.id));
                hits.extend(more);
            }
            Ok(if is_wanted() { OpOutput::SessionsFound(hits) } else { OpOutput::Done })
        });
    }

    /// Answers with what `reader` makes of all the session's entries, the reply that is still arriving included.
    fn read_entries(
        &self,
        responder: Responder,
        journal: &JournalState,
        direction: Direction,
        reader: impl FnOnce(&mut dyn Iterator<Item = Entry>) -> OpOutput + Send + 'static,
    ) {
        let session = journal.id().clone();
        let location = self.store.with(|store| store.locate(&session));
        let growing = journal.growing_reply();
        let latest =
            move |entry: Entry| growing.as_ref().filter(|growing| growing.id == entry.id).cloned().unwrap_or(entry);
        look_up(responder, move || {
            let Some(location) = location else { return Ok(reader(&mut std::iter::empty())) };
            location.connect()?.read_entries(&session, direction, |entries| reader(&mut entries.map(latest)))
        });
    }
}

fn look_up(responder: Responder, lookup: impl FnOnce() -> store::Result<OpOutput> + Send + 'static) {
    reply_later(responder, async {
        let output = blocking(|| Ok(lookup()?)).await;
        output.map_err(|error| format!("The sessions cannot be read: {error}").into())
    });
}
