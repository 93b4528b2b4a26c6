//! A session's state, and the only way to change it. All that is done while its lock is held is stored in
//! one transaction and only then announced, so what a client has seen is on disk, and a page that
//! it asks for fits the events before and after it.

mod agenda;
mod attachments;
mod audience;
mod conversation;
mod entries;
mod header;
mod queue;
mod record;
mod turns;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use audience::Audience;
pub use conversation::{Conversation, in_use_elsewhere, no_such_session};
use parking_lot::{Mutex, MutexGuard};
pub use record::{Observed, TurnLog};
use tokio::sync::{Notify, oneshot};

use crate::agent::models::scheduler::Seat;
use crate::protocol::*;
use crate::store::{self, Change, Database, SharedStore};
use crate::util::block_in_place;

/// Tells the manager that what it shows of the sessions may be out of date.
#[derive(Default)]
pub struct ChangeSignal {
    pub changed: Notify,
    /// A session has been saved, renamed, or moved up in the list.
    pub list_is_stale: AtomicBool,
}

/// The shared handle to one session's state, through which every change is stored and then announced.
#[derive(Clone)]
pub struct Journal {
    state: Arc<Mutex<JournalState>>,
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
    /// What the running work last said that it waits for.
    activity: Option<Activity>,
    /// The running work changes the project's own checkout, or has been asked to.
    pub writes_checkout: bool,
    /// How the work has ended, if that was while nobody watched.
    unread: Option<Outcome>,
    /// The session's claim on the servers of its models, which a sub-agent shares with its parent.
    seat: Arc<Seat>,
    signal: Arc<ChangeSignal>,
    /// How the session stood when the signal was last given.
    signalled: (LiveState, usize, bool),
    unsaved: Vec<Change>,
    header_unsaved: bool,
    audience: Audience,
}

/// A lock on the session's state, which stores the changes and sends the messages when it is dropped.
pub struct Transaction<'a> {
    state: MutexGuard<'a, JournalState>,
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
        self.state.audience.flush();
        let standing = (self.live_state(), self.status.tasks, self.writes_checkout);
        if std::mem::replace(&mut self.signalled, standing) != standing {
            self.signal.changed.notify_one();
        }
    }
}

impl Journal {
    /// Returns the journal of an agent's first session, which `client` watches.
    pub fn new(
        store: SharedStore,
        signal: Arc<ChangeSignal>,
        client: EventSender,
        conversation: Conversation,
        status: Status,
    ) -> Self {
        let mut state = JournalState::new(Some(store), conversation, status);
        state.signal = signal;
        state.audience.watchers.push(client);
        state.seat.set_in_view(true);
        Self::of(state)
    }

    fn of(state: JournalState) -> Self {
        Self { parent: state.parent.clone(), state: Arc::new(Mutex::new(state)) }
    }

    /// Returns a journal for a sub-agent's conversation, which is never stored. Its events go to `events`.
    pub fn for_sub_agent(&self, events: EventSender) -> Self {
        let parent = self.lock();
        let conversation = Conversation::empty(SessionId(fresh_id()), parent.header().scope.clone());
        let mut state = JournalState::new(None, conversation, parent.status.clone());
        state.parent = Some(Arc::new(self.clone()));
        state.seat = parent.seat.clone();
        state.audience.watchers.push(events);
        Self::of(state)
    }

    /// Returns a journal for another session, which nobody watches yet. It starts with what this one knows of the
    /// agent and the model.
    pub fn for_another(&self, conversation: Conversation) -> Self {
        let own = self.lock();
        let status = Status { tasks: 0, saving: Saving::Works, ..own.status.clone() };
        let mut state = JournalState::new(own.store.clone(), conversation, status);
        state.sends_full_details = own.sends_full_details;
        state.setup_prompt = own.setup_prompt.clone();
        state.signal = own.signal.clone();
        drop(own);
        let another = Self::of(state);
        another.lock().announce_opening();
        another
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
        Transaction { state }
    }

    /// Waits until the clients that watch the session have caught up.
    pub async fn wait_for_capacity(&self) {
        let watchers = self.root().lock().audience.watchers.clone();
        for watcher in watchers {
            watcher.wait_for_capacity().await;
        }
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
            activity: None,
            writes_checkout: false,
            unread: None,
            seat: Arc::default(),
            signal: Arc::default(),
            signalled: Default::default(),
            unsaved: Vec::new(),
            header_unsaved: false,
            audience: Audience::default(),
        }
    }

    fn event(&self, kind: EventKind) -> Event {
        Event { session: self.id().clone(), turn: self.turn(), kind }
    }

    /// Announces an event to all the clients that watch the session.
    pub fn emit(&mut self, kind: EventKind) {
        if let EventKind::Activity(activity) = &kind {
            self.activity = Some(activity.clone());
        }
        self.audience.announce(self.event(kind));
    }

    /// Announces an event to one client.
    pub fn tell(&mut self, client: &EventSender, kind: EventKind) {
        self.audience.tell(client, AgentMessage::Event(self.event(kind)));
    }

    /// Answers an op, after the events of this transaction.
    pub fn respond(&mut self, responder: Responder, result: OpResult) {
        if let Some((client, reply)) = responder.addressee().zip(responder.into_message(result)) {
            self.audience.tell(&client, reply);
        }
    }

    /// Tells the client that an op will be answered later, and gives its responder back.
    pub fn defer(&mut self, responder: Responder) -> Responder {
        if let Some((client, acceptance)) = responder.addressee().zip(responder.acceptance()) {
            self.audience.tell(&client, acceptance);
        }
        responder
    }

    /// Has a client hear of the session from now on, beginning with how it stands.
    pub fn watch(&mut self, client: &EventSender) {
        self.sync(client);
        self.audience.watchers.push(client.clone());
        self.audience.tell_missed(client);
        self.unread = None;
        self.seat.set_in_view(true);
    }

    pub fn unwatch(&mut self, client: &EventSender) {
        self.audience.watchers.retain(|watcher| watcher != client);
        self.seat.set_in_view(self.is_watched());
    }

    pub fn is_watched(&self) -> bool {
        !self.audience.watchers.is_empty()
    }

    pub fn live_state(&self) -> LiveState {
        match (&self.activity, self.unread) {
            _ if self.approval.is_some() || self.status.wanted_input().is_some() => LiveState::NeedsUser,
            (Some(Activity::Queued(place)), _) if self.is_working() => LiveState::Queued(*place),
            _ if self.is_working() => LiveState::Working,
            (_, Some(outcome)) => LiveState::Unread { is_complete: outcome == Outcome::Complete },
            (_, None) => LiveState::Idle,
        }
    }

    pub fn activity(&self) -> Option<&Activity> {
        self.activity.as_ref()
    }

    pub fn seat(&self) -> Arc<Seat> {
        self.seat.clone()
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

    /// Tells a client all that it needs to start from nothing.
    pub fn sync(&mut self, client: &EventSender) {
        self.report_saving();
        let mut kinds = vec![EventKind::Status(self.status.clone())];
        kinds.extend(self.contents());
        if let Some(work) = self.work.clone() {
            kinds.push(EventKind::WorkStarted(work));
            kinds.extend(self.activity.clone().map(EventKind::Activity));
        }
        kinds.extend(self.approval.as_ref().map(|(approval, _)| EventKind::ApprovalAsked(approval.clone())));
        kinds.extend(self.setup_prompt.clone().map(|prompt| EventKind::SetupPrompt(Some(prompt))));
        for kind in kinds {
            self.tell(client, kind);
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
        self.seat.give_way();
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
        self.audience.flush();
        self.audience.watchers.clear();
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
