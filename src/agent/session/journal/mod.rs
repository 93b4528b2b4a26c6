//! A session's state, and the only way to change it. All that is done while its lock is held is stored in
//! one transaction and only then announced, so what a client has seen is on disk, and a page that
//! it asks for fits the events before and after it.

mod agenda;
mod conversation;
mod entries;
mod header;
mod queue;
mod record;
mod turns;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use conversation::{Conversation, is_elsewhere};
use parking_lot::{Mutex, MutexGuard};
pub use record::{Observed, TurnLog};
use tokio::sync::oneshot;

use crate::protocol::*;
use crate::store::{self, Change, Database, SharedStore};
use crate::util::block_in_place;

/// The shared handle to one session's state, through which every change is stored and then announced.
#[derive(Clone)]
pub struct Journal {
    state: Arc<Mutex<JournalState>>,
    events: EventSender,
    /// The parent's journal, if this one belongs to a sub-agent or a verifier.
    parent: Option<Arc<Journal>>,
}

/// A session's conversation, running turn and status, with the changes and messages that have yet to go out.
pub struct JournalState {
    /// Where the session is kept. A sub-agent's has no store, and neither has one that is closed.
    store: Option<SharedStore>,
    /// The parent's journal, if this is a sub-agent's state. The parent is charged for what it spends.
    parent: Option<Arc<Journal>>,
    conversation: Conversation,
    /// The running turn, and what it has cost.
    turn: Option<(TurnId, Usage)>,
    log: TurnLog,
    work: Option<WorkId>,
    /// Events carry the arguments of calls and even large details, since an adapter cannot come back for them.
    pub sends_full_details: bool,
    /// A text that no compaction takes out.
    pinned: Option<String>,
    /// The reply being received, which is ahead of its stored copy.
    growing: Option<Entry>,
    approval: Option<(Approval, oneshot::Sender<ApprovalDecision>)>,
    setup_prompt: Option<SetupPrompt>,
    status: Status,
    /// A client has asked for the sessions, and so hears when they change.
    lists_sessions: bool,
    /// The session has been left, so a client would take its events for a return to it.
    is_closed: bool,
    unsaved: Vec<Change>,
    header_unsaved: bool,
    unsent: Vec<AgentMessage>,
}

/// A lock on the session's state, which stores the changes and sends the messages when it is dropped.
pub struct Transaction<'a> {
    state: MutexGuard<'a, JournalState>,
    events: &'a EventSender,
}

impl Deref for Transaction<'_> {
    type Target = JournalState;

    fn deref(&self) -> &JournalState {
        &self.state
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut JournalState {
        &mut self.state
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.state.save();
        if !self.state.unsent.is_empty() {
            self.events.send_all(self.state.unsent.drain(..));
        }
    }
}

impl Journal {
    pub fn new(store: SharedStore, events: EventSender, conversation: Conversation, status: Status) -> Self {
        Self::of(JournalState::new(Some(store), conversation, status), events)
    }

    fn of(state: JournalState, events: EventSender) -> Self {
        Self { parent: state.parent.clone(), state: Arc::new(Mutex::new(state)), events }
    }

    /// Returns a journal for a sub-agent's conversation, which is never stored. Its events go to `events`.
    pub fn for_sub_agent(&self, events: EventSender) -> Self {
        let parent = self.lock();
        let conversation = Conversation::empty(SessionId(fresh_id()), parent.header().scope.clone());
        let mut state = JournalState::new(None, conversation, parent.status.clone());
        state.parent = Some(Arc::new(self.clone()));
        Self::of(state, events)
    }

    /// Closes this journal, and returns one for the session that the client is to show next, which it announces.
    pub fn close_for(&self, conversation: Conversation) -> Self {
        let mut left = self.lock();
        let mut state = JournalState::new(left.store.clone(), conversation, left.status.clone());
        state.sends_full_details = left.sends_full_details;
        state.lists_sessions = left.lists_sessions;
        state.setup_prompt = left.setup_prompt.take();
        left.close();
        drop(left);
        let successor = Self::of(state, self.events.clone());
        successor.lock().announce_opening();
        successor
    }

    pub fn is_sub_agent(&self) -> bool {
        self.parent.is_some()
    }

    /// Returns the journal that the user sees: the parent's, if there is one.
    pub fn root(&self) -> &Self {
        self.parent.as_deref().unwrap_or(self)
    }

    pub fn lock(&self) -> Transaction<'_> {
        // Whoever holds the lock may be waiting for the disk.
        let state = self.state.try_lock().unwrap_or_else(|| block_in_place(|| self.state.lock()));
        Transaction { state, events: &self.events }
    }

    /// Waits until the client has caught up.
    pub async fn wait_for_capacity(&self) {
        self.root().events.wait_for_capacity().await;
    }
}

impl JournalState {
    fn new(store: Option<SharedStore>, mut conversation: Conversation, status: Status) -> Self {
        if !conversation.exists {
            conversation.header.provider.clone_from(&status.provider);
            conversation.header.model.clone_from(&status.model);
        }
        Self {
            store,
            parent: None,
            conversation,
            turn: None,
            log: TurnLog::default(),
            work: None,
            sends_full_details: false,
            pinned: None,
            growing: None,
            approval: None,
            setup_prompt: None,
            status,
            lists_sessions: false,
            is_closed: false,
            unsaved: Vec::new(),
            header_unsaved: false,
            unsent: Vec::new(),
        }
    }

    pub fn emit(&mut self, kind: EventKind) {
        if !self.is_closed {
            self.unsent.push(AgentMessage::Event(Event { session: self.id().clone(), turn: self.turn(), kind }));
        }
    }

    /// Answers an op, after the events of this transaction.
    pub fn respond(&mut self, responder: Responder, result: OpResult) {
        self.unsent.extend(responder.into_message(result));
    }

    /// Tells the client that an op will be answered later, and gives its responder back.
    pub fn defer(&mut self, responder: Responder) -> Responder {
        self.unsent.extend(responder.acceptance());
        responder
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
            self.emit(EventKind::WorkStarted(work));
        }
        if let Some((approval, _)) = &self.approval {
            self.emit(EventKind::ApprovalAsked(approval.clone()));
        }
        if self.setup_prompt.is_some() {
            self.emit(EventKind::SetupPrompt(self.setup_prompt.clone()));
        }
    }

    /// Shows the ways to set up a model, or takes them away for `None`.
    pub fn set_setup_prompt(&mut self, prompt: Option<SetupPrompt>) {
        if self.setup_prompt.is_some() || prompt.is_some() {
            self.setup_prompt.clone_from(&prompt);
            self.emit(EventKind::SetupPrompt(prompt));
        }
    }

    /// Announces an approval, and returns where its answer will arrive.
    pub fn ask(&mut self, subject: ApprovalRequest) -> oneshot::Receiver<ApprovalDecision> {
        // No two approvals of a process share an id, so that an answer can never count in another session.
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let (sender, receiver) = oneshot::channel();
        let offers_always = self.status.policy.offers_always(&subject);
        let approval = Approval {
            id: ApprovalId(LAST_ID.fetch_add(1, Ordering::Relaxed) + 1),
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

    /// Commits the changes so far.
    pub fn save(&mut self) {
        let changes = std::mem::take(&mut self.unsaved);
        let has_changed = std::mem::take(&mut self.header_unsaved) || !changes.is_empty();
        let Conversation { header, exists, is_ours, .. } = &self.conversation;
        let Some(store) = self.store.as_ref().filter(|_| *exists && *is_ours && has_changed) else { return };
        let (committed, failure) =
            store.with(|store| (store.commit(header, &changes), store.save_error(&header.id).map(str::to_owned)));
        if let Err(error) = committed {
            self.notify(Notice::error(format!("The session cannot even be kept in memory: {error}")));
        }
        self.show_saving(failure);
    }

    /// Tries the disk again for what is held in memory.
    pub fn retry_saving(&mut self) {
        self.save();
        if let Some(store) = &self.store {
            store.with(|store| store.retry_saving());
        }
        self.report_saving();
    }

    /// Saves the session, and lets other processes have it. From now on nothing is stored or announced.
    pub fn close(&mut self) {
        self.save();
        if let Some(store) = self.store.take() {
            store.with(|store| store.release(self.id()));
        }
        self.is_closed = true;
    }

    fn report_saving(&mut self) {
        if let Some(store) = &self.store {
            let failure = store.with(|store| store.save_error(self.id()).map(str::to_owned));
            self.show_saving(failure);
        }
    }

    /// Puts in the status whether the session is being saved. `failure` is why the disk does not take it.
    fn show_saving(&mut self, failure: Option<String>) {
        let saving =
            if self.conversation.is_ours { failure.map_or(Saving::Works, Saving::Fails) } else { Saving::Elsewhere };
        if let (Saving::Fails(cause), Saving::Works | Saving::Elsewhere) = (&saving, &self.status.saving) {
            self.notify(Notice::warning(format!("This session is not being saved, and goes on in memory. {cause}")));
        }
        self.update_status(|status| status.saving = saving);
    }

    /// Returns the file in which sessions are saved.
    pub fn store_file(&self) -> Option<std::path::PathBuf> {
        self.store.as_ref()?.with(|store| store.file())
    }

    /// Reads this session. Returns `None` if it has nothing stored yet, or on a failure, which is reported.
    pub fn read<T>(&mut self, query: impl FnOnce(&Database, &SessionId) -> store::Result<T>) -> Option<T> {
        self.save();
        let store = self.store.as_ref().filter(|_| self.conversation.exists)?;
        let id = self.id();
        store.with(|store| store.read(id, |database| query(database, id))).unwrap_or_else(|cause| {
            self.notify(Notice::error(format!("The session cannot be read. {cause}")));
            None
        })
    }
}
