//! The sessions, and under them the policy in force.

use std::collections::HashSet;

use super::header::WORKTREE_MARK;
use crate::protocol::{Capability, ClientState, Connection, Permission, SessionId, SessionSummary, Status};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::width::{clip, width};
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::other_sessions;

/// The panel that lists the project's sessions.
#[derive(Default)]
pub struct Sidebar {
    sessions: Vec<SessionSummary>,
    /// The index of the open session, unless that is empty.
    position: Option<usize>,
    /// The session last asked for. Keys step on from there, without waiting for it to open.
    awaited: Option<SessionId>,
    /// How far the list is scrolled, in pixels.
    scroll: usize,
    /// The open session has yet to be scrolled into view.
    unrevealed: bool,
    /// The height of the list in rows, as last painted.
    page: usize,
}

impl Sidebar {
    pub fn count(&self) -> usize {
        self.sessions.len()
    }

    pub fn list(&mut self, sessions: Vec<SessionSummary>, current: &SessionId) {
        self.sessions = sessions;
        let position = self.index_of(current);
        self.unrevealed |= std::mem::replace(&mut self.position, position) != position;
    }

    /// Returns the listed sessions that a new list does not have.
    pub fn missing_from(&self, sessions: &[SessionSummary]) -> Vec<&SessionSummary> {
        let ids: HashSet<_> = sessions.iter().map(|session| &session.id).collect();
        self.sessions.iter().filter(|session| !ids.contains(&session.id)).collect()
    }

    pub fn opened(&mut self, current: &SessionId) {
        self.position = self.index_of(current);
        self.unrevealed = true;
        self.awaited.take_if(|awaited| awaited == current || self.position.is_none());
    }

    fn index_of(&self, id: &SessionId) -> Option<usize> {
        self.sessions.iter().position(|session| session.id == *id)
    }

    pub fn current(&self) -> Option<&SessionSummary> {
        self.sessions.get(self.position?)
    }

    pub fn neighbour(&self) -> Option<&SessionSummary> {
        self.sessions.get(self.position? + 1).or(self.sessions.get(self.position?.wrapping_sub(1)))
    }

    pub fn page(&self) -> isize {
        self.page.max(1).cast_signed()
    }

    /// Returns the index that is `rows` below the session last asked for.
    pub fn step(&self, rows: isize) -> Option<usize> {
        let target = match self.awaited.as_ref().and_then(|id| self.index_of(id)).or(self.position) {
            Some(index) => index.saturating_add_signed(rows),
            None => usize::try_from(rows).ok()?.saturating_sub(1),
        };
        Some(target.min(self.sessions.len().checked_sub(1)?))
    }

    /// Notes that the session at `index` is wanted and returns its id, unless it is open already.
    pub fn ask_for(&mut self, index: usize) -> Option<SessionId> {
        let wanted = self.sessions.get(index).filter(|_| self.awaited.is_some() || self.position != Some(index))?;
        Some(self.awaited.insert(wanted.id.clone()).clone())
    }

    pub fn scroll_by(&mut self, pixels: isize) {
        self.scroll = self.scroll.saturating_add_signed(pixels);
    }

    pub fn paint(&mut self, frame: &mut Frame, panel: Panel, state: &ClientState, focused: bool) {
        let status = &state.status;
        frame.panel(panel.border, "[1] Sessions", focused);
        let mut list = panel.inner;
        policy(frame, &mut list, status);
        let unsaved = self.position.is_none().then(|| list.take_top(1));
        if !self.sessions.is_empty() && list.height > 2 && status.capabilities.contains(&Capability::ManageSessions) {
            let search = list.take_bottom(1);
            frame.write(search, "  Search…", Style::MUTED);
            frame.button(search, Target::SearchSessions, "Search the sessions");
        }

        let height = frame.viewport.row_height.max(1);
        let total = self.sessions.len();
        if std::mem::take(&mut self.unrevealed) {
            let position = self.position.unwrap_or(0);
            self.scroll =
                self.scroll.clamp((position + 1).saturating_sub(list.height.max(1)) * height, position * height);
        }
        self.scroll = self.scroll.min(total.saturating_sub(list.height) * height);
        self.page = list.height;
        let first = self.scroll / height;
        frame.scrollbar(panel.border, first as f32 / total as f32, list.height as f32 / total as f32);
        let shown = self.sessions.iter().enumerate().skip(first).take(list.height);
        // The header says what the session in view is doing.
        let mark = |session: &SessionSummary| {
            let live = state.live.iter().find(|live| live.id == session.id);
            live.filter(|live| live.is_elsewhere || live.id != state.session).map(other_sessions::mark)
        };
        let spoken = |index: usize, session: &SessionSummary| {
            let name = format!("{}{}", session.title, if session.in_worktree { ", in a worktree" } else { "" });
            match mark(session) {
                Some((word, _)) => format!("{name}, {word}, {} of {total}", index + 1),
                None if self.position == Some(index) => format!("{name}, open, {} of {total}", index + 1),
                None => format!("{name}, {} of {total}", index + 1),
            }
        };
        let choice = |label: String, area, is_current| {
            Node::new(NodeKind::Choice, label, area).with_state(is_current).with_focus(focused && is_current)
        };
        let group = || Node::new(NodeKind::Choices, "Sessions", panel.inner).with_focus(focused);
        frame.group(group, |frame| {
            if let Some(area) = unsaved {
                let title = status.title.as_deref().unwrap_or("New session");
                row(frame, area, &marked(title, status.worktree.is_some()), None, true, focused);
                frame.add_node(|| choice(title.to_owned(), area, true));
            }
            for (index, session) in shown {
                let area = list.take_top(1);
                let is_current = self.position == Some(index);
                row(frame, area, &marked(&session.title, session.in_worktree), mark(session), is_current, focused);
                let node = || choice(spoken(index, session), area, is_current).keyed(&session.id);
                frame.control(area, Target::Session(index), node);
            }
        });
    }
}

/// Returns a session's title, after the mark of a worktree if it works in one.
fn marked(title: &str, in_worktree: bool) -> String {
    format!("{}{title}", if in_worktree { WORKTREE_MARK } else { "" })
}

fn row(frame: &mut Frame, area: Rect, title: &str, live: Option<(String, Role)>, is_current: bool, focused: bool) {
    let (mark, style) = match (is_current, focused) {
        (true, true) => ("› ", Style::SELECTED.bold()),
        (true, false) => ("› ", Style::ACCENT.bold()),
        (false, _) => ("  ", Style::TEXT),
    };
    frame.fill(area, style.bg.unwrap_or(Role::Surface));
    let mut rest = frame.write(area, mark, style);
    if let Some((word, role)) = live {
        let style = if is_current && focused { style } else { Style::fg(role).bold() };
        frame.label_right(rest.take_right(width(&word) + 1), &word, style);
    }
    let mut line = Line::prose(0);
    line.push(&clip(title, rest.width), style, 0);
    frame.line(rest, &line, &[]);
}

/// Paints the policy in force. It takes its rows from the bottom of `list`, half of them at most.
fn policy(frame: &mut Frame, list: &mut Rect, status: &Status) {
    let Status { policy, rules: [allow, deny], tasks, relay, .. } = *status;
    let role = |permission| match permission {
        _ if policy.read_only => Role::Info,
        Permission::Ask => Role::Success,
        Permission::Allow => Role::Warning,
        Permission::Deny => Role::Muted,
    };
    // A plain remote server tells only what it does about commands, and the rest must not look safe.
    let is_told = status.capabilities.contains(&Capability::Reports);
    let is_connected = status.connection != Connection::Connecting;
    let facts = [
        is_told.then(|| ("Edits", policy.edit_label().to_owned(), role(policy.edits))),
        is_connected.then(|| {
            (
                "Commands",
                policy.command_label().to_owned(),
                if policy.sandboxed { Role::Info } else { role(policy.commands) },
            )
        }),
        (allow + deny > 0).then(|| ("Rules", format!("{allow} allow, {deny} deny"), Role::Text)),
        is_told.then(|| ("Secrets", policy.secrets.label().to_owned(), role(policy.secrets))),
        (tasks > 0).then(|| ("Tasks", format!("{tasks} running"), Role::Accent)),
        (relay.is_paused || relay.waiting > 0).then(|| {
            (
                "Relay",
                format!("{} {}", relay.waiting, if relay.is_paused { "held, paused" } else { "waiting" }),
                Role::Warning,
            )
        }),
        is_told.then(|| {
            ("Context", status.context_window.map_or("–".to_owned(), |tokens| format!("{tokens} tokens")), Role::Text)
        }),
    ];
    let mut area = list.take_bottom((facts.iter().flatten().count() + 1).min(list.height / 2 + 1));
    frame.node(NodeKind::List, "Policy", area, false, || {
        facts.iter().flatten().map(|(name, value, _)| format!("{name}: {value}\n")).collect()
    });
    let rest = frame.write(
        area.take_top(1),
        if policy.each_command { "Policy: sysadmin " } else { "Policy " },
        Style::MUTED.bold(),
    );
    frame.repeat(rest, if frame.plain_borders { '-' } else { '─' }, Style::BORDER);
    for (name, value, role) in facts.into_iter().flatten() {
        let row = area.take_top(1);
        frame.write(row, name, Style::MUTED);
        frame.label_right(row, &value, Style::fg(role));
    }
}
