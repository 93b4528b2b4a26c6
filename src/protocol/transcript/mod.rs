//! A client's window onto a session's entries, kept current by folding events into it.

pub(super) mod anchor;
pub(super) mod calls;
pub(super) mod entry;
pub(super) mod export;
pub(super) mod turn_record;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Body, Entry, EntryId, Event, EventKind, SessionId, ToolDetail};

/// Which stretch of a transcript a client asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PageRequest {
    Newest,
    Before(EntryId),
    After(EntryId),
    /// From this entry on, in place of all that the client has.
    From(EntryId),
}

/// A run of consecutive entries, in answer to a [`PageRequest`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub request: PageRequest,
    /// The entries, oldest first.
    pub entries: Vec<Entry>,
    /// Whether the session goes on beyond this page, in the direction read.
    pub more: bool,
}

/// An entry that a client holds, with a number that tells when to lay it out again.
#[derive(Debug)]
pub struct Slot {
    pub entry: Entry,
    /// A number that changes whenever the entry does, except for text appended to a reply.
    pub revision: u64,
}

/// The consecutive entries of a session that a client holds in memory.
#[derive(Debug, Default)]
pub struct Transcript {
    session: SessionId,
    slots: VecDeque<Slot>,
    has_older: bool,
    has_newer: bool,
    newest: Option<EntryId>,
    revisions: u64,
}

impl Transcript {
    pub fn session(&self) -> &SessionId {
        &self.session
    }

    pub fn slots(&self) -> &VecDeque<Slot> {
        &self.slots
    }

    /// Returns a number that grows whenever a slot's revision does.
    pub fn revision(&self) -> u64 {
        self.revisions
    }

    pub fn has_older(&self) -> bool {
        self.has_older
    }

    pub fn has_newer(&self) -> bool {
        self.has_newer
    }

    /// Returns the session's last entry, whether or not it is in the window.
    pub fn newest(&self) -> Option<EntryId> {
        self.newest
    }

    pub fn index_of(&self, id: EntryId) -> Option<usize> {
        self.slots.binary_search_by_key(&id, |slot| slot.entry.id).ok()
    }

    pub fn fold(&mut self, event: &Event) {
        if let EventKind::SessionOpened(page, _) = &event.kind {
            *self = Self { session: event.session.clone(), revisions: self.revisions, ..Self::default() };
            self.add_page(page);
        }
        if event.session != self.session {
            return;
        }
        match &event.kind {
            EventKind::Entry(entry) => self.put(entry),
            EventKind::Delta { entry, channel, text, .. } => {
                if let Some(index) = self.index_of(*entry)
                    && let Body::Reply(reply) = &mut self.slots[index].entry.body
                {
                    reply.extend(*channel, text);
                }
            }
            _ => {}
        }
    }

    /// Gives a card the detail that was too large to come with it.
    pub fn add_detail(&mut self, entry: EntryId, detail: ToolDetail) {
        let Some(index) = self.index_of(entry) else { return };
        let mut entry = self.slots[index].entry.clone();
        if let Body::Tool(card) = &mut entry.body {
            card.detail = Some(detail);
            self.slots[index] = self.slot(entry);
        }
    }

    /// Forgets the entries further than `reach` from the one at `index`.
    pub fn trim_around(&mut self, index: usize, reach: usize) {
        if self.slots.len() > index + reach + 1 {
            self.slots.truncate(index + reach + 1);
            self.has_newer = true;
        }
        if index > reach {
            self.slots.drain(..index - reach);
            self.has_older = true;
        }
    }

    fn slot(&mut self, entry: Entry) -> Slot {
        self.revisions += 1;
        self.newest = self.newest.max(Some(entry.id));
        Slot { entry, revision: self.revisions }
    }

    /// Adds an entry, or replaces the one with its id.
    pub fn put(&mut self, entry: &Entry) {
        let is_new = self.newest < Some(entry.id);
        let slot = self.slot(entry.clone());
        match self.index_of(entry.id) {
            Some(index) => self.slots[index] = slot,
            None if is_new && !self.has_newer => self.slots.push_back(slot),
            None => {}
        }
    }

    pub fn add_page(&mut self, page: &Page) {
        let slots: VecDeque<_> = page.entries.iter().map(|entry| self.slot(entry.clone())).collect();
        let id = |slot: Option<&Slot>| slot.map(|slot| slot.entry.id);
        match page.request {
            PageRequest::Newest => {
                self.slots = slots;
                self.has_older = page.more;
                self.has_newer = false;
            }
            PageRequest::From(first) => {
                self.slots = slots;
                self.has_older = first > EntryId(0);
                self.has_newer = page.more;
            }
            PageRequest::Before(first) if id(self.slots.front()) == Some(first) => {
                for slot in slots.into_iter().rev() {
                    self.slots.push_front(slot);
                }
                self.has_older = page.more;
            }
            PageRequest::After(last) if id(self.slots.back()) == Some(last) => {
                self.slots.extend(slots);
                self.has_newer = page.more;
            }
            // The window has moved since this page was asked for, and it would leave a gap.
            PageRequest::Before(_) | PageRequest::After(_) => {}
        }
    }
}
