//! The column of changed files that stands beside their diffs in a wide window.

use super::ChangeTarget;
use crate::protocol::FileDiff;
use crate::text::line::escape_controls;
use crate::text::style::{Role, Style};
use crate::text::width::{clusters, width};
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;

const NEEDS_CELLS: usize = 116;
const MAX_CELLS: usize = 36;

/// Returns how much of a width the list takes, which is nothing unless the diffs keep enough.
pub fn cells_in(cells: usize) -> usize {
    if cells < NEEDS_CELLS { 0 } else { (cells / 4).min(MAX_CELLS) }
}

/// Paints the files around the `current` one. `mark` gives the one cell that stands before each name.
pub fn paint(
    frame: &mut Frame,
    mut area: Rect,
    files: &[FileDiff],
    current: usize,
    mark: impl Fn(usize) -> &'static str,
) {
    if area.width == 0 {
        return;
    }
    frame.rule(area.take_right(3).inset(1, 0));
    let first = current.saturating_sub(area.height / 2).min(files.len().saturating_sub(area.height));
    for (index, file) in files.iter().enumerate().skip(first).take(area.height) {
        let mut row = area.take_top(1);
        frame.button(row, ChangeTarget::File(index).into(), &file.path);
        let is_current = index == current;
        if is_current {
            frame.fill(row, Role::Raised);
        }
        row = frame.write(row, if is_current { "›" } else { " " }, Style::ACCENT.bold());
        row = frame.write(row, &format!("{} ", mark(index)), Style::fg(Role::Info));
        for (count, sign, role) in [(file.removed, '-', Role::Error), (file.added, '+', Role::Success)] {
            let text = if count == 0 { String::new() } else { format!(" {sign}{count}") };
            frame.write(row.take_right(text.len()), &text, Style::fg(role));
        }
        let path = escape_controls(&frame.masked(&file.path)).replace(['\n', '\t'], " ");
        frame.write(row, &tail(&path, row.width), if is_current { Style::TEXT.bold() } else { Style::TEXT });
    }
}

/// Returns as much of the end of a path as fits, since that is where its name is.
fn tail(path: &str, cells: usize) -> String {
    if width(path) <= cells {
        return path.to_owned();
    }
    let start = clusters(path).map(|(start, _)| start).find(|start| width(&path[*start..]) < cells);
    format!("…{}", &path[start.unwrap_or(path.len())..])
}
