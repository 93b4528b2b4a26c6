//! Opens, renames and deletes sessions.

use std::ops::Range;

use super::{App, Focus};
use crate::protocol::{Anchor, Capability, InfoRow, Notice, Op, Saving, SessionId};
use crate::ui::dialogs::{Confirm, InfoDialog, LineInput};
use crate::ui::input::bindings::Action;
use crate::ui::other_sessions;
use crate::ui::views::TRANSCRIPT_TAB;

impl App {
    /// Carries out a list action in the sidebar. Returns `false` for any other action.
    pub(super) fn navigate_sessions(&mut self, action: Action) -> bool {
        let rows = match action {
            Action::Previous => -1,
            Action::Next => 1,
            Action::PageUp => -self.sidebar.page(),
            Action::PageDown => self.sidebar.page(),
            Action::First => {
                self.open_listed(0);
                return true;
            }
            Action::Last => isize::MAX,
            Action::Activate => {
                self.focus = Focus::Prompt;
                return true;
            }
            _ => return false,
        };
        if let Some(index) = self.sidebar.step(rows) {
            self.open_listed(index);
        }
        true
    }

    /// Returns whether another session can be selected now. Some servers have only one at a time.
    pub(super) fn is_leavable(&self) -> bool {
        self.session.state.status.capabilities.contains(&Capability::LiveSessions) || !self.session.is_working()
    }

    pub(super) fn require_leavable(&mut self) -> bool {
        self.is_leavable() || self.require_idle()
    }

    pub(super) fn start_in_worktree(&mut self, name: &str) {
        if !self.session.state.status.capabilities.contains(&Capability::Forks) {
            return self.refuse_worktree("The server does not offer /worktree");
        }
        if let Ok(invocation) = self.session.state.status.commands.invoke("worktree", name) {
            self.show_tab(TRANSCRIPT_TAB);
            self.awaited_worktree = Some(self.context.outbox.send(Op::Command(invocation)));
        }
    }

    /// Says why there is no worktree in a dialog, which takes what is typed next. With only a notice, that would be
    /// sent to the session in view, and act on the checkout.
    pub(super) fn refuse_worktree(&mut self, reason: &str) {
        let rows = vec![InfoRow::new("Reason", reason)];
        self.layers.open(InfoDialog::new("No worktree", vec![("No session was started".to_owned(), rows)]));
    }

    pub(super) fn go_to_next_session(&mut self) {
        match other_sessions::next_among(&self.session.state.live, &self.session.state.session).cloned() {
            Some(id) => self.visit(id, None),
            None => self.context.notify(Notice::info("No other session is live")),
        }
    }

    pub(super) fn open_listed(&mut self, index: usize) {
        if self.require_leavable()
            && let Some(id) = self.sidebar.ask_for(index)
        {
            self.ask_for_session(id, None);
        }
    }

    /// Goes to a place in a session, which may be the open one.
    pub(super) fn visit(&mut self, id: SessionId, place: Option<Range<Anchor>>) {
        if id == *self.session.tabs.transcript.session() {
            self.show_tab(TRANSCRIPT_TAB);
            self.session.tabs.transcript.list.jump_to(place);
        } else if self.require_leavable() {
            self.show_tab(TRANSCRIPT_TAB);
            self.ask_for_session(id, place);
        }
    }

    fn ask_for_session(&mut self, id: SessionId, place: Option<Range<Anchor>>) {
        self.session.tabs.show(TRANSCRIPT_TAB);
        self.pending_jump = place.map(|place| (id.clone(), place));
        self.session.switch_to(Some(id), &mut self.context);
    }

    pub(super) fn session_opened(&mut self, id: &SessionId) {
        self.sidebar.opened(id);
        if let Some((_, place)) = self.pending_jump.take_if(|(awaited, _)| awaited == id) {
            self.session.tabs.transcript.list.jump_to(Some(place));
        }
    }

    pub(super) fn offer_renaming(&mut self) {
        let title = self.session.state.status.title.as_deref().filter(|_| !self.context.appearance.is_presenting());
        self.layers.open(LineInput::title(title.unwrap_or_default()));
    }

    pub(super) fn offer_deleting(&mut self) {
        let Some(session) = self.sidebar.current() else {
            return self.context.notify(Notice::warning("An empty session is not saved"));
        };
        if self.session.state.status.saving == Saving::Elsewhere {
            return self.context.notify(Notice::warning("In use: another zcoder-gui has this session open"));
        }
        // In the sidebar, the neighbouring session is opened, so that the user's place is kept.
        let next = self
            .sidebar
            .neighbour()
            .filter(|_| self.focus == Focus::Sessions)
            .map(|next| Op::OpenSession(next.id.clone()));
        let ops = next.into_iter().chain([Op::DeleteSession(session.id.clone())]);
        let title = Some(session.title.as_str()).filter(|_| !self.context.appearance.is_presenting());
        self.layers.confirm(Confirm::delete(title, ops, self.context.now));
    }
}
