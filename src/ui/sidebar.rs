//! The sessions, and under them the policy in force.

use super::frame::{Frame, NodeKind, Target};
use super::grid::Rect;
use super::panels::Panel;
use crate::protocol::{Permission, SessionId, SessionSummary, Status};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::width::clip;

pub fn paint(
    frame: &mut Frame,
    panel: Panel,
    sessions: &[SessionSummary],
    current: &SessionId,
    status: &Status,
    focused: bool,
) {
    frame.panel(panel.border, "[1] Sessions", focused);
    frame.node(NodeKind::List, "Sessions", panel.inner, focused, || {
        sessions.iter().map(|session| format!("{}\n", session.title)).collect()
    });
    let mut list = panel.inner;
    policy(frame, list.take_bottom(4), status);

    let position = sessions.iter().position(|session| session.id == *current);
    let mut row = |area: Rect, title: &str, is_current: bool, target: Option<Target>| {
        let (mark, style) = match (is_current, focused) {
            (true, true) => ("› ", Style::SELECTED.bold()),
            (true, false) => ("› ", Style::ACCENT.bold()),
            (false, _) => ("  ", Style::TEXT),
        };
        frame.fill(area, style.fill.unwrap_or(Role::Surface));
        let rest = frame.write(area, mark, style);
        let mut line = Line::prose(0);
        line.push(&clip(title, rest.width), style, 0);
        frame.line(rest, &line, &[]);
        if let Some(target) = target {
            frame.hit(area, target);
        }
    };
    if position.is_none() {
        row(list.take_top(1), "New session", true, None);
    }
    let first = (position.unwrap_or(0) + 1).saturating_sub(list.height);
    for (index, session) in sessions.iter().enumerate().skip(first).take(list.height) {
        row(list.take_top(1), &session.title, position == Some(index), Some(Target::Session(index)));
    }
}

fn policy(frame: &mut Frame, mut area: Rect, status: &Status) {
    let rule = area.take_top(1);
    let rest = frame.write(rule, "Policy ", Style::MUTED.bold());
    frame.write(rest, &"─".repeat(rest.width), Style::BORDER);
    let permission = |permission| match permission {
        Permission::Ask => ("ask first".to_owned(), Role::Success),
        Permission::Allow => ("allowed".to_owned(), Role::Warning),
        Permission::Deny => ("denied".to_owned(), Role::Muted),
    };
    let context = status.context_window.map_or("–".to_owned(), |tokens| format!("{tokens} tokens"));
    let facts = [
        ("Edits", permission(status.policy.edits)),
        ("Commands", permission(status.policy.commands)),
        ("Context", (context, Role::Text)),
    ];
    for (name, (value, role)) in facts {
        let row = area.take_top(1);
        frame.write(row, name, Style::MUTED);
        frame.label_right(row, &value, Style::ink(role));
    }
}
