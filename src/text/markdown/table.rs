//! Tables: aligned columns whose cells wrap when the whole is too wide.

use pulldown_cmark::Alignment;

use crate::text::line::Line;
use crate::text::style::Style;
use crate::text::wrap::{Breaks, wrap};

const NARROWEST_COLUMN: usize = 4;

pub(super) struct Table {
    alignments: Vec<Alignment>,
    /// Row by row; the parser pads and cuts each row to the header's length.
    cells: Vec<Line>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn push_cell(&mut self, cell: Line) {
        self.cells.push(cell);
    }

    pub fn layout(self, room: usize) -> Vec<Line> {
        let Some(widths) = self.column_widths(room) else {
            // Too narrow for columns: one cell under another loses nothing.
            return self.cells.into_iter().flat_map(|cell| wrap(cell, room, Breaks::Words)).collect();
        };
        let rule = |[left, middle, right]: [&str; 3], anchor: usize| {
            let bars: Vec<_> = widths.iter().map(|cells| "─".repeat(cells + 2)).collect();
            let mut rule = Line::at(anchor);
            rule.mark_up(format!("{left}{}{right}", bars.join(middle)), Style::BORDER);
            rule
        };
        let mut rows = Vec::new();
        let mut anchor = 0;
        for (index, cells) in self.cells.chunks(widths.len()).enumerate() {
            anchor = cells[0].anchor;
            match index {
                0 => rows.push(rule(["╭", "┬", "╮"], anchor)),
                1 => rows.push(rule(["├", "┼", "┤"], anchor)),
                _ => {}
            }
            let wrapped: Vec<_> =
                cells.iter().zip(&widths).map(|(cell, cells)| wrap(cell.clone(), *cells, Breaks::Words)).collect();
            for depth in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
                let mut row = Line::prose(anchor);
                row.mark_up("│", Style::BORDER);
                for ((lines, cells), alignment) in wrapped.iter().zip(&widths).zip(&self.alignments) {
                    let line = lines.get(depth).cloned().unwrap_or_default();
                    let spare = cells.saturating_sub(line.width());
                    let before = match alignment {
                        Alignment::Right => spare,
                        Alignment::Center => spare / 2,
                        Alignment::Left | Alignment::None => 0,
                    };
                    row.mark_up(" ".repeat(before + 1), Style::TEXT);
                    row.spans.extend(line.spans);
                    row.mark_up(format!("{}│", " ".repeat(spare - before + 1)), Style::BORDER);
                }
                rows.push(row);
            }
        }
        rows.push(rule(["╰", "┴", "╯"], anchor));
        rows
    }

    /// Narrow columns keep their width and the wide ones share what is left.
    fn column_widths(&self, room: usize) -> Option<Vec<usize>> {
        let columns = self.alignments.len();
        let mut spare =
            room.checked_sub(3 * columns + 1).filter(|spare| columns > 0 && *spare >= NARROWEST_COLUMN * columns)?;
        let widest = |column: usize| self.cells.iter().skip(column).step_by(columns).map(Line::width).max();
        let mut widths: Vec<_> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
        let mut order: Vec<_> = (0..columns).collect();
        order.sort_by_key(|column| widths[*column]);
        for (done, column) in order.into_iter().enumerate() {
            widths[column] = widths[column].min(spare / (columns - done));
            spare -= widths[column];
        }
        Some(widths)
    }
}
