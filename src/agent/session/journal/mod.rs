//! A session's state, and the only way to change it. All that is done while its lock is held is stored in
//! one transaction and only then announced, so what a client has seen is on disk, and a page that
//! it asks for fits the events before and after it.

mod agenda;
mod entries;
mod queue;
mod record;
mod session;
mod turns;

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
pub use record::{Observed, TurnLog};
use session::Session;
use tokio::sync::oneshot;

use crate::protocol::*;
use crate::store::{self, Change, Database, Scope, Store};

/// The shared handle to a session's state, through which every change is stored and then announced.
#[derive(Clone)]
pub struct Journal {
    state: Arc<Mutex<SessionState>>,
    events: EventSender,
    /// The parent's journal, if this one belongs to a sub-agent or a verifier.
    parent: Option<Arc<Journal>>,
}

/// The current session with its running turn and status, and the changes and events that have yet to go out.
pub struct SessionState {
    pub store: Store,
    /// The parent's journal, if this is a sub-agent's state. The parent is charged for what it spends.
    parent: Option<Arc<Journal>>,
    session: Session,
    /// The running turn, and what it has cost.
    turn: Option<(TurnId, Usage)>,
    log: TurnLog,
    work: Option<WorkId>,
    /// Events carry the arguments of calls and even large details, since an adapter cannot come back for them.
    pub sends_full_details: bool,
    /// Sessions that were left empty, and so are in no store. An adapter has given out their ids.
    left_empty: VecDeque<SessionId>,
    pinned: Option<String>,
    /// The reply being received, which is ahead of its stored copy.
    growing: Option<Entry>,
    approval: Option<(Approval, oneshot::Sender<ApprovalDecision>)>,
    offer: Option<SetupPrompt>,
    status: Status,
    /// A client has asked for the sessions, and so hears when they change.
    lists_sessions: bool,
    sequence: u64,
    unsaved: Vec<Change>,
    header_unsaved: bool,
    unsent: Vec<Event>,
}

/// A lock on the session's state, which stores the changes and sends the events when it is dropped.
pub struct Transaction<'a> {
    state: MutexGuard<'a, SessionState>,
    events: &'a EventSender,
}

impl Deref for Transaction<'_> {
    type Target = SessionState;

    fn deref(&self) -> &SessionState {
        &self.state
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut SessionState {
        &mut self.state
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.state.save();
        for event in self.state.unsent.drain(..) {
            self.events.send(event);
        }
    }
}

impl Journal {
    /// Starts with an empty session.
    pub fn new(store: Store, events: EventSender, scope: Scope, status: Status) -> Self {
        let state = SessionState {
            store,
            parent: None,
            session: Session::empty(scope, &status),
            turn: None,
            log: TurnLog::default(),
            work: None,
            sends_full_details: false,
            left_empty: VecDeque::new(),
            pinned: None,
            growing: None,
            approval: None,
            offer: None,
            status,
            lists_sessions: false,
            sequence: 0,
            unsaved: Vec::new(),
            header_unsaved: false,
            unsent: Vec::new(),
        };
        Self { state: Arc::new(Mutex::new(state)), events, parent: None }
    }

    /// Returns a journal for a sub-agent's conversation, which is never stored.
    pub fn for_sub_agent(&self, events: EventSender) -> Self {
        let (scope, status) = {
            let state = self.lock();
            (state.header().scope.clone(), state.status.clone())
        };
        let for_sub_agent =
            Self { parent: Some(Arc::new(self.clone())), ..Self::new(Store::open(None), events, scope, status) };
        let mut state = for_sub_agent.lock();
        (state.parent, state.session.exists, state.session.is_ours) = (for_sub_agent.parent.clone(), true, false);
        drop(state);
        for_sub_agent
    }

    pub fn is_sub_agent(&self) -> bool {
        self.parent.is_some()
    }

    /// Returns the journal that the user sees: the parent's, if there is one.
    pub fn root(&self) -> &Self {
        self.parent.as_deref().unwrap_or(self)
    }

    pub fn lock(&self) -> Transaction<'_> {
        Transaction { state: self.state.lock(), events: &self.events }
    }

    /// Waits until the client has caught up.
    pub async fn room(&self) {
        self.root().events.room().await;
    }
}

impl SessionState {
    pub fn emit(&mut self, kind: EventKind) {
        self.sequence += 1;
        self.unsent.push(Event { session: self.id().clone(), turn: self.turn(), sequence: self.sequence, kind });
    }

    pub fn notify(&mut self, notice: Notice) {
        self.emit(EventKind::Notice(notice));
    }

    pub fn status(&self) -> &Status {
        &self.status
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
        self.show_session();
        if let Some(work) = self.work.clone() {
            self.emit(EventKind::TurnStarted(work));
        }
        if let Some((approval, _)) = &self.approval {
            self.emit(EventKind::ApprovalAsked(approval.clone()));
        }
        if self.offer.is_some() {
            self.emit(EventKind::SetupPrompt(self.offer.clone()));
        }
    }

    pub fn offer(&mut self, offer: Option<SetupPrompt>) {
        if std::mem::replace(&mut self.offer, offer.clone()).is_some() || offer.is_some() {
            self.emit(EventKind::SetupPrompt(offer));
        }
    }

    pub fn ask(&mut self, subject: ApprovalRequest) -> oneshot::Receiver<ApprovalDecision> {
        let (sender, receiver) = oneshot::channel();
        let offers_always = self.status.policy.offers_always(&subject);
        let approval = Approval {
            id: ApprovalId(self.sequence),
            subject,
            offers_always,
            is_relayed: self.status.policy.is_relayed,
        };
        self.emit(EventKind::ApprovalAsked(approval.clone()));
        self.approval = Some((approval, sender));
        receiver
    }

    pub fn answer(&mut self, id: ApprovalId, answer: ApprovalDecision) {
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

    fn save(&mut self) {
        let changes = std::mem::take(&mut self.unsaved);
        let header_unsaved = std::mem::take(&mut self.header_unsaved);
        if self.session.exists && self.session.is_ours && (header_unsaved || !changes.is_empty()) {
            if let Err(error) = self.store.commit(&self.session.header, &changes) {
                self.notify(Notice::error(format!("The session cannot even be kept in memory: {error}")));
            }
            self.report_saving();
        }
    }

    /// Lets go of the database and the session's lock.
    pub fn close_store(&mut self) {
        self.save();
        self.store = Store::open(None);
        self.session.exists = false;
    }

    fn report_saving(&mut self) {
        let saving = match self.store.save_error(self.id()) {
            _ if !self.session.is_ours => Saving::Elsewhere,
            Some(cause) => Saving::Fails(cause.to_owned()),
            None => Saving::Works,
        };
        if let (Saving::Fails(cause), Saving::Works | Saving::Elsewhere) = (&saving, &self.status.saving) {
            self.notify(Notice::warning(format!("This session is not being saved, and goes on in memory. {cause}")));
        }
        self.update_status(|status| status.saving = saving);
    }

    /// Reads any session of the scope. An empty one reads as the default.
    pub fn read_any<T: Default>(
        &mut self,
        id: &SessionId,
        query: impl FnOnce(&Database) -> store::Result<T>,
    ) -> Result<T, String> {
        self.save();
        if self.is_empty(id) {
            return Ok(T::default());
        }
        self.find(id)?;
        Ok(self.store.read(id, query)?.unwrap_or_default())
    }

    /// Reads the current session. Returns `None` if it has nothing stored yet, or on a failure, which is reported.
    pub fn read<T>(&mut self, query: impl FnOnce(&Database, &SessionId) -> store::Result<T>) -> Option<T> {
        self.save();
        let id = self.session.exists.then(|| self.id().clone())?;
        self.store.read(&id, |database| query(database, &id)).unwrap_or_else(|cause| {
            self.notify(Notice::error(format!("The session cannot be read. {cause}")));
            None
        })
    }
}
