//! The messages that wait, in the rows above the prompt.

use crate::protocol::Queued;
use crate::text::style::{Role, Style};
use crate::ui::canvas::frame::{Frame, NodeKind};
use crate::ui::canvas::grid::Rect;

pub const MAX_ROWS: usize = 4;

pub fn paint(frame: &mut Frame, mut area: Rect, queue: &[Queued]) {
    if queue.is_empty() || area.height == 0 {
        return;
    }
    frame.node(NodeKind::List, "Waiting messages", area, false, || {
        queue.iter().map(|input| format!("{}: {}\n", input.label(), input.text)).collect()
    });
    let shown = if queue.len() > area.height { area.height - 1 } else { queue.len() };
    let first_held = queue.iter().position(|input| !input.due);
    for (index, input) in queue[..shown].iter().enumerate() {
        let mut row = area.take_top(1);
        if first_held == Some(index) && row.width >= 60 {
            frame.label_right(row.take_right(15), "/queue resume", Style::MUTED);
        }
        let role = if input.due { Role::Info } else { Role::Warning };
        row = frame.write(row, &format!("↳ [{}] {}: ", input.id, input.label()), Style::fg(role));
        let start = &input.text[..input.text.floor_char_boundary(8 * row.width)];
        frame.label(row, &start.split_whitespace().collect::<Vec<_>>().join(" "), Style::TEXT);
    }
    if shown < queue.len() {
        frame.label(area, &format!("↳ {} more waiting; /queue lists them", queue.len() - shown), Style::MUTED);
    }
}
