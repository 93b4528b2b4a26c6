//! Sorts the cells of an HTML table into rows and columns.

use pulldown_cmark::Alignment;

use super::pieces::Tag;
use crate::text::line::Line;
use crate::text::markdown::table::Table;

/// Further cells of a row share its last column, since every row is padded to the longest.
const MAX_COLUMNS: usize = 32;

struct Row {
    /// Where the row starts in the source.
    anchor: usize,
    /// The lines of each cell.
    cells: Vec<Vec<Line>>,
    is_header: bool,
}

#[derive(Clone, Copy, Default)]
struct Column {
    alignment: Option<Alignment>,
    /// The first row that no cell so far reaches into.
    free_from: usize,
}

/// The cells of an HTML table so far. One that spans several places stands in the first, and leaves the others empty.
#[derive(Default)]
pub struct Grid {
    rows: Vec<Row>,
    columns: [Column; MAX_COLUMNS],
    is_in_cell: bool,
}

impl Grid {
    pub fn begin_row(&mut self, anchor: usize) {
        self.rows.push(Row { anchor, cells: Vec::new(), is_header: true });
        self.is_in_cell = false;
    }

    pub fn begin_cell(&mut self, tag: &Tag, anchor: usize) {
        if self.rows.is_empty() {
            self.begin_row(anchor);
        }
        let number = self.rows.len() - 1;
        let row = &mut self.rows[number];
        let free = (row.cells.len()..MAX_COLUMNS).find(|column| self.columns[*column].free_from <= number);
        let first = free.unwrap_or(MAX_COLUMNS - 1);
        row.cells.resize(first + 1, Vec::new());
        row.is_header &= tag.name == "th";
        let span = |name| tag.attribute(name).and_then(|count| count.parse::<usize>().ok()).unwrap_or(1).max(1);
        for column in self.columns[first..].iter_mut().take(span("colspan")) {
            column.free_from = number.saturating_add(span("rowspan"));
        }
        self.columns[first].alignment = self.columns[first].alignment.or_else(|| alignment(tag));
        self.is_in_cell = true;
    }

    pub fn end_cell(&mut self) {
        self.is_in_cell = false;
    }

    /// Returns the lines of the cell that is open.
    pub fn open_cell(&mut self) -> Option<&mut Vec<Line>> {
        self.rows.last_mut().filter(|_| self.is_in_cell)?.cells.last_mut()
    }

    /// Returns the table, or `None` if it has no text, as when Markdown in a later block fills its cells.
    pub fn into_table(mut self) -> Option<Table> {
        self.rows.retain(|row| row.cells.iter().any(|lines| !lines.is_empty()));
        let count = self.rows.iter().map(|row| row.cells.len()).max()?;
        let alignments = self.columns[..count].iter().map(|column| column.alignment.unwrap_or(Alignment::None));
        let mut table = Table::new(alignments.collect());
        table.has_header = self.rows[0].is_header;
        for Row { anchor, mut cells, .. } in self.rows {
            cells.resize(count, Vec::new());
            for lines in cells {
                table.begin_cell();
                if lines.is_empty() {
                    table.push_line(Line::prose(anchor));
                }
                for line in lines {
                    table.push_line(line);
                }
            }
        }
        Some(table)
    }
}

fn alignment(tag: &Tag) -> Option<Alignment> {
    match tag.attribute("align")?.to_ascii_lowercase().as_str() {
        "left" => Some(Alignment::Left),
        "center" => Some(Alignment::Center),
        "right" => Some(Alignment::Right),
        _ => None,
    }
}
