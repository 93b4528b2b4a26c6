//! The one place where things become true: each is stored and announced under one lock, so a page
//! that a client asks for always fits the events before and after it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

use crate::protocol::*;
use crate::store::{self, Store};

#[derive(Clone)]
pub struct Journal {
    state: Arc<Mutex<State>>,
    events: EventSender,
}

pub struct State {
    store: Store,
    events: EventSender,
    session: SessionId,
    turn: Option<TurnId>,
    sequence: u64,
    next_entry: u64,
    /// The reply being received, which is ahead of its stored copy.
    growing: Option<Entry>,
    approval: Option<(Approval, oneshot::Sender<Answer>)>,
    status: Status,
}

impl Journal {
    pub fn new(store: Store, events: EventSender, session: SessionId, status: Status) -> Self {
        let state = State {
            store,
            events: events.clone(),
            session,
            turn: None,
            sequence: 0,
            next_entry: 0,
            growing: None,
            approval: None,
            status,
        };
        Self { state: Arc::new(Mutex::new(state)), events }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until the client has caught up.
    pub async fn room(&self) {
        self.events.room().await;
    }
}

impl State {
    pub fn emit(&mut self, kind: EventKind) {
        self.sequence += 1;
        self.events.send(Event { session: self.session.clone(), turn: self.turn, sequence: self.sequence, kind });
    }

    pub fn update_status(&mut self, update: impl FnOnce(&mut Status)) {
        let before = self.status.clone();
        update(&mut self.status);
        if self.status != before {
            self.emit(EventKind::Status(self.status.clone()));
        }
    }

    /// Says again all that a client needs to start from nothing.
    pub fn sync(&mut self) {
        self.emit(EventKind::Status(self.status.clone()));
        self.list_sessions();
        if let Some(page) = self.page(PageRequest::Newest) {
            self.emit(EventKind::SessionOpened(page));
        }
        if self.turn.is_some() {
            self.emit(EventKind::TurnStarted);
        }
        if let Some((approval, _)) = &self.approval {
            self.emit(EventKind::ApprovalAsked(approval.clone()));
        }
    }

    pub fn session(&self) -> &SessionId {
        &self.session
    }

    pub fn open(&mut self, session: SessionId) {
        self.session = session;
        let page = self.page(PageRequest::Newest);
        self.next_entry = page.as_ref().and_then(|page| page.entries.last()).map_or(0, |last| last.id.0 + 1);
        if let Some(page) = page {
            self.emit(EventKind::SessionOpened(page));
        }
    }

    pub fn history(&mut self) -> Vec<Message> {
        self.checked(self.store.history(&self.session)).unwrap_or_default()
    }

    pub fn send_page(&mut self, request: PageRequest) {
        if let Some(page) = self.page(request) {
            self.emit(EventKind::Page(page));
        }
    }

    pub fn send_detail(&mut self, entry: EntryId) {
        if let Some(detail) = self.checked(self.store.large_detail(&self.session, entry)).flatten() {
            self.emit(EventKind::Detail { entry, detail });
        }
    }

    /// Answers a question about the whole transcript.
    pub fn survey(&mut self, answer: impl FnOnce(&[Entry]) -> EventKind) {
        let Some(mut entries) = self.checked(self.store.whole_transcript(&self.session)) else { return };
        self.bring_up_to_date(&mut entries);
        self.emit(answer(&entries));
    }

    /// A turn has the number of the entry that holds its request.
    pub fn begin_turn(&mut self, request: &str) {
        if self.next_entry == 0 {
            let title = request.trim().lines().next().unwrap_or_default().chars().take(60).collect();
            self.checked(self.store.add_session(&SessionSummary { id: self.session.clone(), title }));
            self.list_sessions();
        }
        self.turn = Some(TurnId(self.next_entry));
        self.emit(EventKind::TurnStarted);
        self.add(Body::Request(request.to_owned()));
    }

    pub fn end_turn(&mut self, summary: TurnSummary, answer: Option<String>) {
        self.end_reply(ReplyState::Broken);
        self.withdraw_approval();
        self.add(Body::Summary(summary));
        self.emit(EventKind::TurnEnded { outcome: summary.outcome, answer });
        self.turn = None;
    }

    pub fn add(&mut self, body: Body) -> EntryId {
        let id = EntryId(self.next_entry);
        self.next_entry += 1;
        self.replace(id, body);
        id
    }

    pub fn replace(&mut self, id: EntryId, body: Body) {
        let mut entry = Entry { id, turn: self.turn, body };
        let stored = self.store.put_entry(&self.session, &mut entry);
        self.checked(stored);
        self.emit(EventKind::Entry(entry));
    }

    /// Extends the reply being received, and starts one if there is none.
    pub fn extend_reply(&mut self, channel: Channel, text: String) {
        if self.growing.is_none() {
            let body = Body::Reply(Reply::default());
            self.growing = Some(Entry { id: self.add(body.clone()), turn: self.turn, body });
        }
        if let Some(Entry { id, body: Body::Reply(reply), .. }) = &mut self.growing {
            reply.extend(channel, &text);
            let entry = *id;
            self.emit(EventKind::Delta { entry, channel, text, tokens: 1 });
        }
    }

    pub fn update_reply(&mut self, update: impl FnOnce(&mut Reply)) {
        if let Some(Entry { id, body: Body::Reply(reply), .. }) = &mut self.growing {
            update(reply);
            let (id, reply) = (*id, reply.clone());
            self.replace(id, Body::Reply(reply));
        }
    }

    pub fn end_reply(&mut self, state: ReplyState) {
        self.update_reply(|reply| reply.state = state);
        self.growing = None;
    }

    pub fn append(&mut self, message: &Message) {
        self.checked(self.store.append_message(&self.session, message));
    }

    pub fn ask(&mut self, subject: Subject) -> oneshot::Receiver<Answer> {
        let (sender, receiver) = oneshot::channel();
        let approval = Approval { id: ApprovalId(self.sequence), subject };
        self.emit(EventKind::ApprovalAsked(approval.clone()));
        self.approval = Some((approval, sender));
        receiver
    }

    pub fn answer(&mut self, id: ApprovalId, answer: Answer) {
        if let Some((_, asker)) = self.approval.take_if(|(approval, _)| approval.id == id) {
            self.emit(EventKind::ApprovalSettled(id));
            // A turn that has been cancelled meanwhile no longer listens.
            let _ = asker.send(answer);
        }
    }

    pub fn withdraw_approval(&mut self) {
        if let Some((approval, _)) = self.approval.take() {
            self.emit(EventKind::ApprovalSettled(approval.id));
        }
    }

    fn list_sessions(&mut self) {
        if let Some(sessions) = self.checked(self.store.sessions()) {
            self.emit(EventKind::Sessions(sessions));
        }
    }

    fn page(&mut self, request: PageRequest) -> Option<Page> {
        let mut page = self.checked(self.store.page(&self.session, request))?;
        self.bring_up_to_date(&mut page.entries);
        Some(page)
    }

    fn bring_up_to_date(&self, entries: &mut [Entry]) {
        if let Some(growing) = &self.growing {
            entries.iter_mut().filter(|entry| entry.id == growing.id).for_each(|entry| entry.clone_from(growing));
        }
    }

    /// A failing store is reported, and the conversation goes on.
    fn checked<T>(&mut self, result: store::Result<T>) -> Option<T> {
        result
            .map_err(|error| self.emit(EventKind::Notice(Notice::error(format!("The session store failed: {error}")))))
            .ok()
    }
}
