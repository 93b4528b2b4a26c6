//! Wraps lines into rows, within the quotes and list items around them.

use super::Options;
use crate::text::line::{Line, Span, escape_controls};
use crate::text::links::link_bare_addresses;
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::text::wrap::{Breaks, hang, wrap};

/// Deeper containers stop indenting, so that text always has this much room.
const MIN_TEXT_CELLS: usize = 12;

enum Container {
    Quote,
    /// A list item. Its first row takes the marker.
    Item {
        marker: Option<String>,
        cells: usize,
    },
}

/// Appends rows to a layout, with the bars and markers of the open containers before them.
pub struct RowWriter<'a> {
    rows: &'a mut Vec<Line>,
    options: Options,
    containers: Vec<Container>,
    /// No blank row is wanted before the next block.
    pub is_spaced: bool,
}

impl<'a> RowWriter<'a> {
    pub fn new(rows: &'a mut Vec<Line>, options: Options) -> Self {
        Self { is_spaced: rows.is_empty(), rows, options, containers: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn is_top_level(&self) -> bool {
        self.containers.is_empty()
    }

    pub fn open_quote(&mut self) {
        self.containers.push(Container::Quote);
    }

    /// Opens a container whose first row starts with a marker, and whose other rows hang from it.
    pub fn open_item(&mut self, marker: &str) {
        let marker = escape_controls(marker);
        self.containers.push(Container::Item { cells: width(&marker), marker: Some(marker) });
    }

    pub fn close_container(&mut self) {
        self.containers.pop();
    }

    /// Returns the cells that are left beside the open containers.
    pub fn room(&self) -> usize {
        self.indented().1
    }

    /// Returns how many of the open containers are drawn, and the cells left beside them.
    fn indented(&self) -> (usize, usize) {
        let mut room = self.options.cells;
        let drawn = self.containers.iter().take_while(|container| {
            let cells = if let Container::Item { cells, .. } = container { *cells } else { 2 };
            let fits = room >= cells + MIN_TEXT_CELLS;
            room -= if fits { cells } else { 0 };
            fits
        });
        (drawn.count(), room)
    }

    pub fn add_blank(&mut self, anchor: usize) {
        self.add(vec![Line::at(anchor)]);
    }

    pub fn add_rule(&mut self, anchor: usize) {
        self.add(vec![Line::at(anchor).with("─".repeat(self.room()), Style::BORDER)]);
    }

    pub fn add_prose(&mut self, mut line: Line) {
        link_bare_addresses(&mut line);
        let mut rows = wrap(line, self.room(), Breaks::Words);
        for row in rows.iter_mut().filter(|row| row.right_to_left == Some(true) && self.is_top_level()) {
            let padding = " ".repeat(self.options.cells.saturating_sub(row.width()));
            row.spans.insert(0, Span::new(padding, Style::TEXT, None));
        }
        self.add(rows);
    }

    pub fn add_code(&mut self, line: Line) {
        let mut rows = wrap(line, self.room().saturating_sub(2), Breaks::Anywhere);
        let padding = Line::default().with(" ", Style::TEXT);
        hang(&mut rows, &padding, &padding);
        for row in &mut rows {
            row.bg = Some((0, Role::Raised));
        }
        self.add(rows);
    }

    /// Adds rows that fit in the [`room`](Self::room).
    pub fn add(&mut self, mut rows: Vec<Line>) {
        let is_code = rows.first().is_some_and(|row| row.code.is_some());
        let mut first = Line::default();
        let mut rest = Line::default();
        let drawn = self.indented().0;
        for container in &mut self.containers[..drawn] {
            let (text, marker) = match container {
                Container::Quote => ("│ ".to_owned(), None),
                Container::Item { marker, cells } => (" ".repeat(*cells), marker.take()),
            };
            // Code is copied as it is, however deep in a list it stands.
            let markup = matches!(container, Container::Item { .. }) && !is_code;
            let style = if markup { self.options.base } else { Style::MUTED };
            first.spans.push(Span { markup, ..Span::new(marker.unwrap_or_else(|| text.clone()), style, None) });
            rest.spans.push(Span { markup, ..Span::new(text, Style::MUTED, None) });
        }
        hang(&mut rows, &first, &rest);
        for mut row in rows {
            row.anchor = row.anchor.max(self.rows.last().map_or(0, |last| last.anchor));
            self.rows.push(row);
        }
        self.is_spaced = false;
    }
}

/// The open lists, each with its next number if it has numbers.
#[derive(Default)]
pub struct Lists(Vec<Option<u64>>);

impl Lists {
    pub fn open(&mut self, first: Option<u64>) {
        self.0.push(first);
    }

    pub fn close(&mut self) {
        self.0.pop();
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn next_number(&self) -> Option<u64> {
        self.0.last().copied().flatten()
    }

    /// Returns the marker of the next item, and counts that item.
    pub fn take_marker(&mut self) -> String {
        let is_odd_level = self.0.len().max(1) % 2 == 1;
        match self.0.last_mut() {
            Some(Some(next)) => format!("{}. ", std::mem::replace(next, next.saturating_add(1))),
            _ if is_odd_level => "• ".to_owned(),
            _ => "◦ ".to_owned(),
        }
    }
}
