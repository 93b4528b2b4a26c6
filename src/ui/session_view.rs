//! The part of the interface that belongs to a session.

use super::commands;
use super::context::Context;
use super::panels::progress::Progress;
use super::panels::prompt::Prompt;
use super::panels::prompt::saved_draft::SavedDraft;
use super::parked_sessions::{DraftOwner, ParkedSessions};
use super::views::{ReviewView, Tabs};
use crate::protocol::*;

/// The selected session as the window shows it: its state, transcript, tabs, progress and draft.
pub struct SessionView {
    pub state: ClientState,
    pub tabs: Tabs,
    pub prompt: Prompt,
    pub saved_draft: SavedDraft,
    /// The progress line, which is there from the moment a request is sent until its turn ends.
    pub progress: Option<Progress>,
    pub parked: ParkedSessions,
    /// The last op that asks for another session, until it is answered, and whose draft is in the prompt meanwhile. The
    /// drafts change at once, so that what is typed next goes to the right one.
    awaited_switch: Option<(OpId, DraftOwner)>,
    /// The latest work has begun in the plan mode, and so its answer is a plan.
    began_work_planning: bool,
}

impl SessionView {
    pub fn new(status: Status) -> Self {
        Self {
            state: ClientState::new(status),
            tabs: Tabs::default(),
            prompt: Prompt::default(),
            saved_draft: SavedDraft::default(),
            progress: None,
            parked: ParkedSessions::default(),
            awaited_switch: None,
            began_work_planning: false,
        }
    }

    /// Returns whether a turn runs, or has been asked for.
    pub fn is_working(&self) -> bool {
        self.progress.is_some()
    }

    /// Returns whether a tool call of the running turn may be open. That is assumed if the newest entries are not loaded.
    pub fn may_have_open_call(&self) -> bool {
        let transcript = &self.tabs.transcript.list.transcript;
        let bodies = transcript.slots().iter().rev().map(|slot| &slot.entry.body);
        let mut of_turn = bodies.take_while(|body| !matches!(body, Body::Summary(_)));
        transcript.has_newer() || of_turn.any(|body| matches!(body, Body::Tool(_)) && body.is_in_progress())
    }

    /// Returns whether the transcript may end in a plan to offer, now that this event has been taken in.
    pub fn may_end_in_plan(&self, event: &EventKind) -> bool {
        let has_final_answer = match event {
            EventKind::WorkEnded { .. } => self.began_work_planning,
            EventKind::SessionOpened(..) => true,
            _ => false,
        };
        has_final_answer && self.state.status.policy.is_planning
    }

    pub fn is_switching(&self) -> bool {
        self.awaited_switch.is_some()
    }

    /// Returns whose draft belongs in the prompt of the session that is shown.
    pub fn own_draft(&self) -> DraftOwner {
        let is_saved = self.tabs.transcript.list.transcript.newest().is_some();
        is_saved.then(|| self.state.session.clone())
    }

    /// Asks the agent for a saved session, or for a new one with `None`.
    pub fn switch_to(&mut self, wanted: DraftOwner, context: &mut Context) {
        self.tabs.transcript.save_view(&mut context.outbox);
        // A request that is sent before the agent answers would scroll this transcript to its end.
        self.park_scroll();
        let op = context.outbox.send(wanted.clone().map_or(Op::NewSession, Op::OpenSession));
        let left = self.awaited_switch.replace((op, wanted.clone())).map_or_else(|| self.own_draft(), |(_, left)| left);
        if left != wanted {
            self.park_draft(left, context);
            self.unpark_draft(&wanted, context);
        }
    }

    /// Puts the review's unsent comments before the draft, with which they are kept. Returns whether there were any.
    pub fn move_comments_to_draft(&mut self) -> bool {
        let comments = self.tabs.review().and_then(|(_, review)| review.take_comments());
        let Some(request) = comments else { return false };
        self.prompt.restore(&request);
        true
    }

    /// Notes that an op is answered. If a switch has failed, the draft of the session that stays comes back.
    pub fn op_answered(&mut self, op: OpId, context: &mut Context) {
        let Some((_, in_prompt)) = self.awaited_switch.take_if(|(awaited, _)| *awaited == op) else { return };
        self.parked.scrolls.remove(&self.state.session);
        let own = self.own_draft();
        if in_prompt != own && in_prompt.as_ref() != Some(&self.state.session) {
            self.park_comments(in_prompt);
            self.unpark_draft(&own, context);
        }
        self.tie_draft_to_worktree(context);
    }

    /// Saves a draft for a worktree under its session. In the next window's new session it would act on the checkout.
    fn tie_draft_to_worktree(&mut self, context: &mut Context) {
        if !self.is_switching() && *self.tabs.transcript.session() == self.state.session {
            let owner = self.own_draft().filter(|_| self.state.status.worktree.is_some());
            self.saved_draft.set_owner(owner, &mut context.outbox);
        }
    }

    fn park_scroll(&mut self) {
        self.parked.scrolls.entry(self.state.session.clone()).or_insert(self.tabs.transcript.list.scroll());
    }

    fn park_comments(&mut self, owner: DraftOwner) {
        if let Some((_, review)) = self.tabs.review()
            && let Some(comments) = review.park_comments()
        {
            let (scope, parked) = self.parked.comments.entry(owner).or_default();
            *scope = review.scope();
            parked.append(comments);
        }
    }

    /// Gives the review a session's parked comments. If its tab was closed meanwhile, it opens again in the background.
    fn unpark_comments(&mut self, owner: &DraftOwner, context: &mut Context) {
        let Some((scope, comments)) = self.parked.comments.remove(owner) else { return };
        if self.tabs.review().is_none() {
            let active = self.tabs.active_number();
            self.tabs.open(Box::new(ReviewView::new(scope, context)));
            self.tabs.show(active);
        }
        if let Some((_, review)) = self.tabs.review() {
            review.restore_comments(scope, comments);
        }
    }

    /// Parks what the user has written and not sent: the draft, and the review's comments.
    fn park_draft(&mut self, owner: DraftOwner, context: &mut Context) {
        self.park_comments(owner.clone());
        self.saved_draft.save("", &mut context.outbox);
        self.saved_draft.set_owner(None, &mut context.outbox);
        self.parked.park_draft(owner, self.prompt.unsent(), &mut context.outbox);
        self.prompt.start_afresh();
    }

    fn unpark_draft(&mut self, owner: &DraftOwner, context: &mut Context) {
        self.unpark_comments(owner, context);
        let Some(draft) = self.parked.take_draft(owner, &mut context.outbox) else { return };
        if draft.is_from_earlier_run && context.appearance.is_presenting() {
            return self.saved_draft.withhold(&draft.text, self.prompt.unsent(), &mut context.outbox);
        }
        self.prompt.restore(&draft.text);
        self.saved_draft.save(self.prompt.unsent(), &mut context.outbox);
    }

    /// Takes the draft out of the prompt until presenting ends.
    pub fn withhold_draft(&mut self, context: &mut Context) {
        if !self.prompt.unsent().is_empty() {
            self.saved_draft.withhold(self.prompt.unsent(), "", &mut context.outbox);
            self.prompt.start_afresh();
        }
    }

    /// Puts the shown session's parked draft in the prompt, if it has one.
    pub fn claim_draft(&mut self, context: &mut Context) {
        let is_known =
            self.state.session != SessionId::default() && *self.tabs.transcript.session() == self.state.session;
        if is_known && !self.is_switching() {
            self.unpark_draft(&self.own_draft(), context);
        }
    }

    /// Returns whether an event is the first of another session than the one shown.
    pub fn is_left_by(&self, event: &Event) -> bool {
        event.session != self.state.session && self.state.session != SessionId::default()
    }

    /// Parks all that belongs to the session that is shown, as the events of another begin.
    fn leave(&mut self, context: &mut Context) {
        let left = self.state.session.clone();
        if let Some((_, review)) = self.tabs.review() {
            review.show_scope(review.scope());
        }
        if !self.is_switching() && self.own_draft().is_some() {
            self.park_draft(self.own_draft(), context);
        }
        self.park_scroll();
        if let Some(progress) = self.state.work.clone().zip(self.progress.take()) {
            self.parked.progress.insert(left, progress);
        }
        context.notices.clear();
    }

    pub fn event(&mut self, event: &Event, context: &mut Context) {
        if self.is_left_by(event) {
            self.leave(context);
        }
        let mut left_at = None;
        if let Some(progress) = &mut self.progress {
            progress.event(&event.kind, context.now);
        }
        match &event.kind {
            EventKind::Status(status) => self.follow_status(status, context),
            EventKind::SessionOpened(..) => {
                left_at = self.parked.scrolls.remove(&event.session);
            }
            // The message is safe now, and a crash must not bring it back as a draft as well.
            EventKind::Queue(_) | EventKind::Entry(Entry { body: Body::Request(_), .. }) => {
                self.saved_draft.save(self.prompt.unsent(), &mut context.outbox);
            }
            EventKind::WorkStarted(work) => {
                self.began_work_planning = self.state.status.policy.is_planning;
                let parked = self.parked.progress.remove(&event.session).filter(|(parked, _)| parked == work);
                let resumed = parked.map(|(_, progress)| progress.resumed());
                self.progress = self.progress.take().or(resumed).or_else(|| Some(Progress::new(context.now)));
            }
            EventKind::WorkEnded { .. } => {
                self.progress = None;
                context.notices.work_ended();
            }
            EventKind::Returned(request) => self.prompt.take_back(request),
            _ => {}
        }
        // This comes last, as `follow_status` compares with the state before the event.
        self.state.fold(event);
        self.tabs.transcript.event(event, left_at, &mut context.outbox);
        if matches!(event.kind, EventKind::SessionOpened(..)) {
            self.claim_draft(context);
        }
        if matches!(event.kind, EventKind::SessionOpened(..) | EventKind::Status(_)) {
            self.tie_draft_to_worktree(context);
        }
    }

    /// Acts on what differs in a new status from the one before.
    fn follow_status(&mut self, status: &Status, context: &mut Context) {
        let before = &self.state.status;
        context.skills = status.skills.clone();
        context.commands = commands::registry(status);
        match (&before.readiness, &status.readiness) {
            // An empty session shows the reason in full.
            (earlier, now @ Readiness::Unavailable(reason)) if earlier != now && !self.tabs.active().is_empty() => {
                context.notify(Notice::error(reason));
            }
            (Readiness::Unavailable(_), Readiness::Ready | Readiness::WarmingUp) => context.notices.clear(),
            _ => {}
        }
        if (before.connection, status.connection) == (Connection::Lost, Connection::Connected) {
            self.tabs.transcript.stop_awaiting();
        }
        if context.appearance.is_presenting() {
            context.appearance.mask(&status.server);
        }
    }
}
