//! The part of the interface that belongs to a session.

use super::commands;
use super::context::Context;
use super::panels::progress::Progress;
use super::panels::prompt::Prompt;
use super::panels::prompt::saved_draft::SavedDraft;
use super::views::Tabs;
use crate::protocol::*;

/// The open session as the window shows it: its state, transcript, tabs, progress and draft.
pub struct SessionView {
    pub state: ClientState,
    pub tabs: Tabs,
    pub prompt: Prompt,
    pub saved_draft: SavedDraft,
    /// The progress line, which is there from the moment a request is sent until its turn ends.
    pub progress: Option<Progress>,
}

impl SessionView {
    pub fn new(status: Status) -> Self {
        Self {
            state: ClientState::new(status),
            tabs: Tabs::default(),
            prompt: Prompt::default(),
            saved_draft: SavedDraft::default(),
            progress: None,
        }
    }

    /// Returns whether a turn runs, or has been asked for.
    pub fn is_working(&self) -> bool {
        self.progress.is_some()
    }

    pub fn event(&mut self, event: &Event, context: &mut Context) {
        if let Some(progress) = &mut self.progress {
            progress.event(&event.kind, context.now);
        }
        match &event.kind {
            EventKind::Status(status) => self.follow_status(status, context),
            EventKind::SessionOpened(..) => {
                let shown = self.tabs.transcript.session();
                if *shown != event.session && *shown != SessionId::default() {
                    context.clear_notice();
                }
            }
            // The message is safe now, and a crash must not bring it back as a draft as well.
            EventKind::Queue(_) | EventKind::Entry(Entry { body: Body::Request(_), .. }) => {
                self.saved_draft.save(self.prompt.unsent(), &mut context.outbox);
            }
            EventKind::WorkStarted(_) => _ = self.progress.get_or_insert_with(|| Progress::new(context.now)),
            EventKind::WorkEnded { .. } => {
                self.progress = None;
                context.work_ended();
            }
            EventKind::Returned(request) => self.prompt.take_back(request),
            _ => {}
        }
        // This comes last, as `follow_status` compares with the state before the event.
        self.state.fold(event);
        self.tabs.transcript.event(event, &mut context.outbox);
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
            (Readiness::Unavailable(_), Readiness::Ready | Readiness::WarmingUp) => context.clear_notice(),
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
