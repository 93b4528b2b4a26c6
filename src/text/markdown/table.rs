//! Tables: aligned columns whose cells wrap, or records when there is no room for columns.

use std::sync::Arc;

use pulldown_cmark::Alignment;

use crate::text::line::Line;
use crate::text::links::link_bare_addresses;
use crate::text::style::Style;
use crate::text::width::{clip, width};
use crate::text::wrap::{Breaks, wrap};

/// Only longer words than this are ever split to make a table fit.
const MAX_WHOLE_WORD_CELLS: usize = 12;
/// The widest label in a record, in cells. It is limited because every record repeats it.
const MAX_LABEL_CELLS: usize = 80;

/// The lines of one table cell; there are several only after a `<br>`.
type Cell = Vec<Line>;

/// A table's cells, collected until it ends and can be laid out.
pub struct Table {
    /// Whether the first row names the columns, as it always does in Markdown.
    pub has_header: bool,
    alignments: Vec<Alignment>,
    /// The cells, row by row. The parser pads and cuts each row to the header's length.
    cells: Vec<Cell>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { has_header: true, alignments, cells: Vec::new() }
    }

    pub fn begin_cell(&mut self) {
        self.cells.push(Cell::new());
    }

    pub fn push_line(&mut self, mut line: Line) {
        link_bare_addresses(&mut line);
        if let Some(cell) = self.cells.last_mut() {
            cell.push(line);
        }
    }

    pub fn layout(self, room: usize) -> Vec<Line> {
        let Some(widths) = self.column_widths(room) else { return self.records(room) };
        let rule = |[left, middle, right]: [&str; 3], anchor: usize| {
            let bars: Vec<_> = widths.iter().map(|cells| "─".repeat(cells + 2)).collect();
            Line::at(anchor).with(format!("{left}{}{right}", bars.join(middle)), Style::BORDER)
        };
        let table_rows: Vec<_> = self.cells.chunks(widths.len()).map(|cells| self.row(cells, &widths)).collect();
        // Without rules, nothing would tell where a wrapped row ends.
        let any_wraps = table_rows.iter().any(|rows| rows.len() > 1);
        let mut rows = Vec::new();
        let mut anchor = 0;
        for (index, table_row) in table_rows.into_iter().enumerate() {
            anchor = table_row[0].anchor;
            if index == 0 {
                rows.push(rule(["╭", "┬", "╮"], anchor));
            } else if (index == 1 && self.has_header) || any_wraps {
                rows.push(rule(["├", "┼", "┤"], anchor));
            }
            rows.extend(table_row);
        }
        rows.push(rule(["╰", "┴", "╯"], anchor));
        rows
    }

    fn row(&self, cells: &[Cell], widths: &[usize]) -> Vec<Line> {
        let wrap_cell = |(cell, room): (&Cell, &usize)| {
            cell.iter().flat_map(|line| wrap(line.clone(), *room, Breaks::Words)).collect()
        };
        let wrapped: Vec<Cell> = cells.iter().zip(widths).map(wrap_cell).collect();
        let anchor = cells[0].first().map_or(0, |line| line.anchor);
        let mut rows = Vec::new();
        for depth in 0..wrapped.iter().map(Vec::len).fold(1, usize::max) {
            let mut row = Line { continues: (depth > 0).then_some(0), ..Line::prose(anchor) }.with("│", Style::BORDER);
            for ((lines, room), alignment) in wrapped.iter().zip(widths).zip(&self.alignments) {
                let line = lines.get(depth).cloned().unwrap_or_default();
                let spare = room.saturating_sub(line.width());
                let before = match alignment {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                row.decorate(" ".repeat(before + 1), Style::TEXT);
                row.spans.extend(line.spans);
                row.decorate(format!("{}│", " ".repeat(spare - before + 1)), Style::BORDER);
            }
            rows.push(row);
        }
        rows[0].copied_as = Some(Arc::new(tab_separated(cells, anchor)));
        rows
    }

    /// Lays out the table as records: `Header: value` for each cell, and a blank row between records.
    fn records(&self, room: usize) -> Vec<Line> {
        let columns = self.alignments.len().clamp(1, self.cells.len().max(1));
        let (headers, body) = self.cells.split_at(if self.has_header { columns.min(self.cells.len()) } else { 0 });
        if body.is_empty() {
            return headers.iter().flatten().flat_map(|line| wrap(line.clone(), room, Breaks::Words)).collect();
        }
        let name = |header: &Cell| header.iter().map(Line::text).collect::<Vec<_>>().join(" ");
        let labels: Vec<_> =
            headers.iter().map(|header| format!("{}: ", clip(&name(header), MAX_LABEL_CELLS))).collect();
        let mut rows = Vec::new();
        for (index, cell) in body.iter().enumerate() {
            let mut line = tab_separated(std::slice::from_ref(cell), cell.first().map_or(0, |line| line.anchor));
            rows.extend((index > 0 && index % columns == 0).then(|| Line::at(line.anchor)));
            if let Some(text) = labels.get(index % columns) {
                let mut label = Line::default();
                label.mark_up(text, Style::MUTED.bold());
                line.spans.splice(..0, label.spans);
            }
            rows.extend(wrap(line, room, Breaks::Words));
        }
        rows
    }

    /// Returns the columns' widths, or `None` if they do not fit. Each gets room for its words, and those that want
    /// more share what is left.
    fn column_widths(&self, room: usize) -> Option<Vec<usize>> {
        let columns = Some(self.alignments.len()).filter(|columns| *columns > 0)?;
        let lines = |column: usize| self.cells.iter().skip(column).step_by(columns).flatten();
        let longest_word = |line: &Line| line.text().split(' ').map(width).max().unwrap_or(0).min(MAX_WHOLE_WORD_CELLS);
        let mut widths: Vec<_> =
            (0..columns).map(|column| lines(column).map(longest_word).max().unwrap_or(0)).collect();
        let mut spare = room.checked_sub(3 * columns + 1 + widths.iter().sum::<usize>())?;
        let mut wishes: Vec<_> = (0..columns)
            .map(|column| (lines(column).map(Line::width).max().unwrap_or(0).saturating_sub(widths[column]), column))
            .collect();
        wishes.sort();
        for (done, (wish, column)) in wishes.into_iter().enumerate() {
            let granted = wish.min(spare / (columns - done));
            widths[column] += granted;
            spare -= granted;
        }
        Some(widths)
    }
}

/// Returns the cells on one line with tabs between them, as a spreadsheet takes them.
fn tab_separated(cells: &[Cell], anchor: usize) -> Line {
    let mut joined = Line::prose(anchor);
    for (column, cell) in cells.iter().enumerate() {
        if column > 0 {
            joined.mark_up("\t", Style::TEXT);
        }
        for (index, line) in cell.iter().enumerate() {
            if index > 0 {
                joined.mark_up(" ", Style::TEXT);
            }
            joined.spans.extend(line.spans.iter().cloned());
        }
    }
    joined
}
