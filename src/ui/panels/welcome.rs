//! What an empty session shows.

use crate::protocol::CommandRegistry;
use crate::protocol::{Readiness, Status};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::width::clip;
use crate::text::wrap::{Breaks, plain};
use crate::ui::canvas::frame::{Frame, Node, NodeKind};
use crate::ui::canvas::grid::Rect;
use crate::ui::commands;
use crate::ui::input::bindings::{Action, key_for};

#[rustfmt::skip]
const WORDMARK: [&str; 4] = [
    "                         ██              ",
    "▀▀▀██▀ ▄█▀▀▀▀ ▄█▀▀█▄ ▄█▀▀██ ▄█▀▀█▄ ██▄▀▀▀",
    " ▄█▀   ██     ██  ██ ██  ██ ██▀▀▀▀ ██    ",
    "██▄▄▄▄ ▀█▄▄▄▄ ▀█▄▄█▀ ▀█▄▄██ ▀█▄▄▄▄ ██    ",
];

const HINTS: [(Action, &str); 4] = [
    (Action::Send, "send a request"),
    (Action::PickModel, "choose a model"),
    (Action::ToggleSidebar, "hide or show the sidebar"),
    (Action::Help, "all keys and commands"),
];

fn add_nodes(frame: &mut Frame, area: Rect, status: &Status, focused: bool) {
    frame.node(NodeKind::View, "Transcript", area, focused, || {
        format!("Empty. {} lists the keys.", key_for(Action::Help))
    });
    frame.add_node(|| {
        let mut problems: Vec<_> = status.cautions.iter().map(|caution| format!("Warning: {caution}")).collect();
        if let Readiness::Unavailable(reason) = &status.readiness {
            problems.insert(0, format!("Error: {reason}"));
        }
        Node::new(NodeKind::Status, "Problems", area).with_value(problems.join("\n")).announced()
    });
}

/// Paints the welcome. While a dialog covers it the wordmark is left out, since a part of that looks like a fault.
pub fn paint(
    frame: &mut Frame,
    area: Rect,
    status: &Status,
    commands: &CommandRegistry<Action>,
    focused: bool,
    is_covered: bool,
) {
    add_nodes(frame, area, status, focused);
    let text = |text: &str, style| Line::default().with(clip(text, area.width), style);
    let mut lines = if area.width > WORDMARK[0].chars().count() && area.height >= 16 {
        WORDMARK.map(|row| text(if is_covered { "" } else { row }, Style::ACCENT)).to_vec()
    } else {
        vec![text("zcoder", Style::ACCENT.bold())]
    };
    lines.extend([
        Line::default(),
        text(if status.model.is_empty() { &status.provider } else { &status.model }, Style::TEXT.bold()),
        Line::default(),
    ]);
    if let Readiness::Unavailable(reason) = &status.readiness {
        lines.extend(plain(
            &frame.masked(&format!("✗ {reason}")),
            Style::fg(Role::Error),
            area.width.min(72),
            Breaks::Words,
        ));
        lines.push(Line::default());
    }
    for caution in &status.cautions {
        lines.extend(plain(
            &frame.masked(&format!("⚠ {caution}")),
            Style::fg(Role::Warning),
            area.width.min(72),
            Breaks::Words,
        ));
        lines.push(Line::default());
    }
    let hints = HINTS.into_iter().filter(|(action, _)| commands::is_offered(*action, commands));
    lines.extend(hints.map(|(action, meaning)| (key_for(action), meaning)).filter(|(key, _)| !key.is_empty()).map(
        |(key, meaning)| {
            Line::default().with(format!("{key:>8}  "), Style::ACCENT).with(format!("{meaning:<24}"), Style::MUTED)
        },
    ));
    let block = area.centred(area.width, lines.len());
    for (index, line) in lines.iter().take(block.height).enumerate() {
        frame.line(block.row(index).centred(line.width(), 1), line, &[]);
    }
}
