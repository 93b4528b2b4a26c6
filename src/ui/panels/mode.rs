//! The chip on the prompt's border that shows the session's mode, and goes to the next one when clicked.

use crate::protocol::{Capability, Mode, Status};
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::input::bindings::{Action, key_for};

/// The cells of the border that the prompt's title takes.
const TITLE_CELLS: usize = 14;

pub fn paint(frame: &mut Frame, border: Rect, status: &Status) {
    let Some(mode) = status.policy.mode().filter(|_| status.capabilities.contains(&Capability::Modes)) else { return };
    let (name, role) = match mode {
        Mode::Ask => (" Ask ", Role::Text),
        Mode::Plan => (" Plan ", Role::Info),
        Mode::AcceptEdits => (" Accept edits ", Role::Warning),
    };
    let mut edge = border.inset(2, 0).take_top(1);
    edge.take_left(TITLE_CELLS);
    if edge.width < width(name) {
        return;
    }
    let chip = edge.take_right(width(name));
    frame.write(chip, name, Style::fg(role).on(Role::Raised).bold());
    frame.control(chip, Target::Button(Action::CycleMode), || {
        Node::new(NodeKind::Button, "Change the mode", chip).with_value(format!("Mode: {}", name.trim())).announced()
    });
    let label = format!(" {} ", format!("{} mode", key_for(Action::CycleMode)).trim_start());
    if edge.width >= width(&label) {
        frame.label_right(edge, &label, Style::MUTED);
    }
}
