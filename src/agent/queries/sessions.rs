//! Reads of whole sessions, each on a connection and a thread of its own, so that the journal stays free.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::agent::panic_guard::{guarded, off_thread};
use crate::agent::session::journal::{Journal, SessionState};
use crate::protocol::*;
use crate::store::{self, Direction};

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
    journal: Journal,
    finds: Latest,
    searches: Latest,
}

impl Lookups {
    pub fn new(journal: Journal) -> Self {
        Self { journal, finds: Latest::default(), searches: Latest::default() }
    }

    pub fn export(&self, state: &SessionState) {
        let folds = state.view().folds.clone();
        self.survey(state, Direction::OldestFirst, move |entries| {
            let entries = entries.map(|entry| crate::agent::session::redaction::for_export(entry, None));
            Some(EventKind::Exported(export(entries, |id| folds.get(&id).copied().unwrap_or_default())))
        });
    }

    pub fn find(&self, state: &SessionState, query: String) {
        let wanted = self.finds.begin();
        self.survey(state, Direction::NewestFirst, move |entries| {
            let matches = find(entries.take_while(|_| wanted()), &query);
            wanted().then_some(EventKind::Found { query, matches })
        });
    }

    pub fn search(&self, state: &SessionState, query: String) {
        let wanted = self.searches.begin();
        let locations = state.store.locations();
        let scope = state.header().scope.clone();
        self.answer(None, move || {
            let mut hits = Vec::<SearchHit>::new();
            for location in locations {
                let mut more = location.connect()?.search(&scope, &query, &wanted)?;
                more.retain(|hit| hits.iter().all(|earlier| earlier.session.id != hit.session.id));
                hits.extend(more);
            }
            Ok(wanted().then_some(EventKind::SessionsFound { query, hits }))
        });
    }

    fn survey(
        &self,
        state: &SessionState,
        direction: Direction,
        reader: impl FnOnce(&mut dyn Iterator<Item = Entry>) -> Option<EventKind> + Send + 'static,
    ) {
        let session = state.id().clone();
        let location = state.store.locate(state.id());
        let growing = state.growing_reply();
        self.answer(Some(session.clone()), move || {
            let Some(location) = location else { return Ok(reader(&mut std::iter::empty())) };
            location.connect()?.read_entries(&session, direction, |entries| {
                reader(
                    &mut entries.map(|entry| {
                        growing.as_ref().filter(|growing| growing.id == entry.id).cloned().unwrap_or(entry)
                    }),
                )
            })
        });
    }

    /// Runs a lookup on another thread and emits its answer, unless that is `about` a session that has been left.
    fn answer(
        &self,
        about: Option<SessionId>,
        lookup: impl FnOnce() -> store::Result<Option<EventKind>> + Send + 'static,
    ) {
        let journal = self.journal.clone();
        tokio::spawn(async move {
            let answer = guarded(off_thread(|| lookup().map_err(|error| error.to_string()))).await.flatten();
            let mut journal = journal.lock();
            match answer {
                Ok(Some(answer)) if about.is_none_or(|session| session == *journal.id()) => journal.emit(answer),
                Ok(_) => {}
                Err(error) => journal.notify(Notice::error(format!("The sessions cannot be read: {error}"))),
            }
        });
    }
}
