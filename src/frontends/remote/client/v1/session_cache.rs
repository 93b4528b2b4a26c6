//! The copy of the selected session, from which pages, finds and exports are answered. An entry's id is its index.

use std::collections::HashMap;

use crate::frontends::remote::client::event_forwarder::EventForwarder;
use crate::frontends::remote::flat::FlatJson;
use crate::frontends::remote::message;
use crate::protocol::*;

const PAGE_ENTRIES: usize = 100;

/// The client's copy of the server's selected session, and of what it has queued there.
#[derive(Default)]
pub struct SessionCache {
    pub records: Vec<Record>,
    /// What this client has sent to the queue.
    pub queue: Vec<Queued>,
    /// Something may have happened on the server that the copy lacks.
    pub may_be_stale: bool,
    /// The titles of the sessions, as they were last listed.
    pub titles: HashMap<SessionId, String>,
    /// The index in `records` of each unfinished call, by the server's id for it.
    open_calls: HashMap<String, usize>,
    /// The server has sent `tool` events. Older servers tell each call twice, as an event and as a message.
    has_tool_events: bool,
}

impl SessionCache {
    pub fn replace(&mut self, session: SessionId, records: Vec<Record>, forwarder: &EventForwarder) {
        let is_same = std::mem::replace(&mut forwarder.shown().state.session, session.clone()) == session;
        let queue = std::mem::take(&mut self.queue).into_iter().filter(|_| is_same).collect();
        *self = Self { records, queue, titles: std::mem::take(&mut self.titles), ..Self::default() };
        self.show_title(forwarder);
        self.show(forwarder);
    }

    pub fn show_title(&self, forwarder: &EventForwarder) {
        let title = self.titles.get(&forwarder.shown().state.session).cloned();
        forwarder.update_status(|status| status.title = title);
    }

    pub fn show(&self, forwarder: &EventForwarder) {
        let folded = self.records.iter().filter(|record| record.folds != Folds::default());
        let view = SavedView { folds: folded.map(|record| (record.entry.id, record.folds)).collect(), selected: None };
        forwarder.emit(EventKind::SessionOpened(self.page(PageRequest::Newest), view));
        forwarder.emit(EventKind::Queue(self.queue.clone()));
    }

    fn page(&self, request: PageRequest) -> Page {
        let all = self.records.len();
        let at = |id: u64| self.records.len().min(id as usize);
        let back = |end: usize| (end.saturating_sub(PAGE_ENTRIES)..end, end > PAGE_ENTRIES);
        let on = |start: usize| (start..all.min(start + PAGE_ENTRIES), start + PAGE_ENTRIES < all);
        let (range, more) = match request {
            PageRequest::Newest => back(all),
            PageRequest::Before(id) => back(at(id.0)),
            PageRequest::After(id) => on(at(id.0 + 1)),
            PageRequest::From(id) => on(at(id.0)),
        };
        Page { request, entries: self.records[range].iter().map(|record| record.entry.clone()).collect(), more }
    }

    /// Answers an op from the copy, or returns `None` if it is to be a request of its own.
    pub fn answer(&mut self, op: &Op, forwarder: &EventForwarder) -> Option<OpOutput> {
        let entries = || self.records.iter().map(|record| &record.entry);
        Some(match op {
            Op::LoadPage(request) => OpOutput::Page(self.page(*request)),
            Op::Export => OpOutput::Exported(export(entries().cloned(), |id| self.records[id.0 as usize].folds)),
            Op::Find(query) => OpOutput::Found(find(entries().rev(), query)),
            Op::FindPaths { .. } => OpOutput::Paths(Vec::new()),
            Op::SaveView(session, view) if *session == forwarder.shown().state.session => {
                for (id, folds) in &view.folds {
                    if let Some(record) = self.records.get_mut(id.0 as usize) {
                        record.folds = *folds;
                    }
                }
                OpOutput::Done
            }
            // Every card has its detail.
            Op::LoadDetail(_) | Op::SaveView(..) => OpOutput::Done,
            _ => return None,
        })
    }

    fn next_id(&self) -> EntryId {
        EntryId(self.records.len() as u64)
    }

    pub fn add(&mut self, body: Body, forwarder: &EventForwarder) {
        let entry = Entry::new(self.next_id(), None, body);
        forwarder.emit(EventKind::Entry(entry.clone()));
        self.records.push(Record { entry, arguments: None, time: String::new(), folds: Folds::default() });
    }

    pub fn add_message(&mut self, event: &FlatJson, forwarder: &EventForwarder) {
        match message::to_record(self.next_id(), event).entry.body {
            Body::Tool(_) if self.has_tool_events => {}
            Body::Request(text) => {
                let consumed = self.queue.iter().position(|input| input.text == text);
                if let Some(index) = consumed {
                    self.change_queue(forwarder, |queue| _ = queue.remove(index));
                }
                self.add(Body::Request(text), forwarder);
            }
            body => self.add(body, forwarder),
        }
    }

    pub fn follow_call(&mut self, event: &FlatJson, forwarder: &EventForwarder) {
        let id = event.text("tool_call_id");
        if !self.open_calls.contains_key(id) {
            self.has_tool_events = true;
            self.open_calls.insert(id.to_owned(), self.records.len());
            forwarder.emit(EventKind::Called {
                entry: self.next_id(),
                arguments: message::arguments(event).unwrap_or_default(),
            });
            self.add(Body::Tool(message::open_card(event)), forwarder);
        }
        let entry = &mut self.records[self.open_calls[id]].entry;
        match (&mut entry.body, event.text("phase")) {
            (Body::Tool(card), "running") => card.state = ToolState::Running,
            (Body::Tool(card), "complete") => {
                let state = if event.is_set("succeeded") { ToolState::Done } else { ToolState::Failed };
                *card = message::close_card(card.clone(), state, event);
                self.open_calls.remove(id);
            }
            _ => return,
        }
        forwarder.emit(EventKind::Entry(entry.clone()));
    }

    pub fn interrupt_calls(&mut self, forwarder: &EventForwarder) {
        for (_, index) in self.open_calls.drain() {
            self.records[index].entry.body.interrupt();
            forwarder.emit(EventKind::Entry(self.records[index].entry.clone()));
        }
    }

    pub fn change_queue(&mut self, forwarder: &EventForwarder, change: impl FnOnce(&mut Vec<Queued>)) {
        change(&mut self.queue);
        forwarder.emit(EventKind::Queue(self.queue.clone()));
    }
}
