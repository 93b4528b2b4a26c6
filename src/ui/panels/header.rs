//! The header: `model@server │ project^branch`, and a badge whose width never depends on what it says.

use super::progress::Progress;
use crate::protocol::{ClientState, Connection, GoalState, Level, Notice, Readiness, Saving, Status};
use crate::text::style::{Role, Style};
use crate::text::width::{clip, width};
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, NodeKind};
use crate::ui::other_sessions;

const PERCENTAGE_NEEDS_COLUMNS: usize = 100;
const MIN_NAME_CELLS: usize = 10;
const MAX_WORKTREE_NAME_CELLS: usize = 16;
/// The sidebar's mark for a session in a worktree. The header shows it beside the word, which explains it.
pub const WORKTREE_MARK: &str = "◇ ";

pub fn level_mark(level: Level) -> (&'static str, Role) {
    match level {
        Level::Info => ("✓", Role::Success),
        Level::Warning => ("⚠", Role::Warning),
        Level::Error => ("✗", Role::Error),
    }
}

pub fn badge_width(panel: Panel) -> usize {
    (panel.inner.width / 4).clamp(12, 32)
}

fn worktree_label(status: &Status) -> Option<String> {
    let name = clip(status.worktree.as_deref()?, MAX_WORKTREE_NAME_CELLS);
    let kind = if status.is_worktree_wanted { "new worktree" } else { "worktree" };
    Some(format!("{WORKTREE_MARK}{kind} {name}").trim_end().to_owned())
}

/// Returns the labels of the modes in force, the most important first.
fn modes(state: &ClientState) -> impl Iterator<Item = (String, Role)> {
    let status = &state.status;
    let goal = state.agenda.goal.as_ref().map(|goal| goal.state);
    let role = |state| match state {
        GoalState::Active | GoalState::Verifying => Role::Accent,
        GoalState::Paused | GoalState::BudgetLimited => Role::Warning,
        GoalState::Blocked => Role::Error,
        GoalState::Complete => Role::Success,
    };
    let all = [
        worktree_label(status).map(|label| (label, Role::Info)),
        other_sessions::summary(state).map(|(count, role, _)| (count, role)),
        status
            .policy
            .read_only
            .then(|| (if status.policy.is_planning { "planning" } else { "read-only" }.to_owned(), Role::Info)),
        goal.map(|state| (format!("goal {}", state.label()), role(state))),
        status.is_tracing.then(|| ("debug".to_owned(), Role::Warning)),
    ];
    all.into_iter().flatten()
}

/// Paints the header with `notice` in its badge. A screen reader is told `spoken` there, wherever that is shown.
/// `needs_user` says that a dialog waits for an answer between turns.
pub fn paint(
    frame: &mut Frame,
    panel: Panel,
    state: &ClientState,
    progress: Option<&Progress>,
    needs_user: bool,
    notice: Option<&Notice>,
    spoken: &str,
) {
    let status = &state.status;
    let working = progress.is_some();
    frame.border(panel.border, if frame.masker.is_some() { "Presenting" } else { "" }, Role::HeaderBorder, false);
    let mut area = panel.inner;
    if status.connection != Connection::Local {
        // The label goes on the border, or else before all that could crowd it out.
        let label = " REMOTE ";
        let style = Style::fg(Role::HeaderBorder).bold();
        match panel.border.width {
            0 => area = frame.write(area, label.trim_start(), style),
            _ => frame.label_right(panel.border.row(0).inset(2, 0), label, style),
        }
    }
    let badge = area.take_right(badge_width(panel));
    let ((mark, role), text) = match (notice, &status.readiness) {
        (Some(notice), _) => (level_mark(notice.level), notice.text.lines().next().unwrap_or_default()),
        _ if status.connection == Connection::Connecting => (("◌", Role::Warning), "Connecting"),
        _ if status.connection == Connection::Lost => (("◌", Role::Warning), "Reconnecting"),
        _ if progress.is_some_and(|progress| progress.awaiting_approval) => (("◆", Role::Warning), "Needs you"),
        _ if needs_user || status.wanted_input().is_some() => (("◆", Role::Warning), "Needs you"),
        _ if matches!(status.saving, Saving::Fails(_)) => {
            (level_mark(Level::Warning), if working { "Working, not saved" } else { "Not saved" })
        }
        _ if status.saving == Saving::Elsewhere => (level_mark(Level::Warning), "Open elsewhere"),
        _ if working => (("●", Role::Accent), "Working"),
        (_, Readiness::WarmingUp) => (("◌", Role::Warning), "Warming Up"),
        (_, Readiness::Unavailable(_)) => (level_mark(Level::Error), "Unavailable"),
        (_, Readiness::Ready) => (("●", Role::Success), "Ready"),
    };
    frame.label_right(badge, &format!("{mark} {text}"), Style::fg(role).bold());
    frame.node(NodeKind::Status, "Status", badge, false, || if spoken.is_empty() { text } else { spoken }.to_owned());

    area.take_right(2);
    if frame.viewport.columns >= PERCENTAGE_NEEDS_COLUMNS
        && let Some((used, window)) = status.context_used.zip(status.context_window.filter(|window| *window > 0))
    {
        let percent = ((u64::from(used) * 100 + u64::from(window) / 2) / u64::from(window)).min(999);
        let style = if percent >= 80 { Style::fg(Role::Warning) } else { Style::MUTED };
        frame.label_right(area.take_right(13), &format!("{percent}% context"), style);
    }
    for (text, role) in modes(state) {
        if area.width >= width(&text) + 2 + MIN_NAME_CELLS {
            frame.label_right(area.take_right(width(&text) + 2), &text, Style::fg(role).bold());
        }
    }
    let mut names = [
        if status.model.is_empty() && status.connection != Connection::Connecting { "no model" } else { &status.model },
        &status.server,
        &status.project,
        status.branch.as_deref().unwrap_or_default(),
    ];
    if area.width < 36 {
        // The server and the branch are the first to go.
        names[1] = "";
        names[3] = "";
    }
    // The longest names give way first.
    let needed = |limit: usize| names.iter().map(|name| width(name).min(limit)).sum::<usize>() + 5;
    let limit = (4..area.width).rev().find(|limit| needed(*limit) <= area.width).unwrap_or(4);
    let styles = [
        ("", Style::MUTED, Style::ACCENT.bold()),
        ("@", Style::MUTED, Style::MUTED),
        (" │ ", Style::BORDER, Style::TEXT.bold()),
        ("^", Style::fg(Role::Error), Style::fg(Role::Warning)),
    ];
    for (name, (separator, separator_style, style)) in
        names.into_iter().zip(styles).filter(|(name, _)| !name.is_empty())
    {
        area = frame.write(area, separator, separator_style);
        area = frame.label(area, &clip(&frame.masked(name), limit), style);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worktree_is_named_even_before_it_is_made() {
        for (name, is_worktree_wanted, expected) in [
            (None, false, None),
            (Some(""), true, Some("◇ new worktree")),
            (Some("spare"), true, Some("◇ new worktree spare")),
            (Some("spare"), false, Some("◇ worktree spare")),
        ] {
            let status = Status { worktree: name.map(Into::into), is_worktree_wanted, ..Status::default() };
            assert_eq!(worktree_label(&status).as_deref(), expected);
        }
    }
}
