//! Lays out one block of HTML.

use std::ops::Range;

use super::grid::Grid;
use super::pieces::{Piece, Tag};
use crate::text::markdown::inlines::InlineWriter;
use crate::text::markdown::rows::{Lists, RowWriter};
use crate::text::style::Style;
use crate::util::one_line;

/// Writes the pieces of a block as lines, lists and tables. Nothing stays open beyond the block, so that a growing text
/// can be laid out again from any later one.
pub struct HtmlWriter<'a, 'source> {
    inlines: &'a mut InlineWriter<'source>,
    rows: &'a mut RowWriter<'source>,
    lists: Lists,
    /// The depth of the list of each open item.
    items: Vec<usize>,
    grid: Grid,
    /// How many tables are open inside a cell. Their cells become lines of that cell.
    inner_tables: usize,
}

impl<'a, 'source> HtmlWriter<'a, 'source> {
    pub fn new(inlines: &'a mut InlineWriter<'source>, rows: &'a mut RowWriter<'source>) -> Self {
        Self { inlines, rows, lists: Lists::default(), items: Vec::new(), grid: Grid::default(), inner_tables: 0 }
    }

    /// Writes the pieces of `text`, which starts at the byte `start` of the source.
    pub fn write(mut self, pieces: &[(Piece, Range<usize>)], text: &str, start: usize) {
        for (piece, own) in pieces {
            let bytes = start + own.start..start + own.end;
            match piece {
                Piece::Tag(tag) if !self.is_power_or_index(tag) => self.tag(tag, bytes),
                Piece::Tag(_) | Piece::Comment => self.inlines.add_text(&one_line(&text[own.clone()]), bytes),
                Piece::Text(text) => self.inlines.add_text(text, bytes),
                Piece::Space if self.follows_word() => self.inlines.add_text(" ", bytes),
                Piece::Space => {}
            }
        }
        self.end_line();
        self.end_table();
        self.close_items(0);
    }

    fn follows_word(&self) -> bool {
        let last = self.inlines.line.as_ref().and_then(|line| line.spans.last());
        last.is_some_and(|span| !span.text.ends_with(' '))
    }

    /// Returns whether a tag has to stay in sight, since `2<sup>8</sup>` would read as 28 without it.
    fn is_power_or_index(&self, tag: &Tag) -> bool {
        tag.is_script() && self.follows_word() && !(tag.is_closing && self.inlines.open_tags.has(&tag.name))
    }

    fn tag(&mut self, tag: &Tag, bytes: Range<usize>) {
        if tag.name == "br" || !(tag.is_inline() || tag.is_script()) {
            self.end_line();
        }
        match tag.name.as_str() {
            "table" | "tr" | "th" | "td" => self.table_tag(tag, bytes.start),
            "ul" | "ol" | "li" => self.list_tag(tag, bytes.start),
            "summary" if !tag.is_closing => self.inlines.add_markup("▾ ", Style::MUTED, bytes.start),
            "hr" if !tag.is_closing && self.grid.open_cell().is_none() => self.rows.add_rule(bytes.start),
            _ => {}
        }
        self.inlines.add_tag(tag, bytes);
    }

    fn table_tag(&mut self, tag: &Tag, byte: usize) {
        // A cell needs no closing tag, and a header's bold must not go on into the next cell.
        self.inlines.open_tags.close("th");
        let is_in_cell = self.grid.open_cell().is_some();
        match (tag.name.as_str(), tag.is_closing) {
            ("table", false) if is_in_cell => self.inner_tables += 1,
            ("table", true) if self.inner_tables > 0 => self.inner_tables -= 1,
            _ if self.inner_tables > 0 => {}
            ("table", _) => self.end_table(),
            (_, true) => self.grid.end_cell(),
            ("tr", false) => self.grid.begin_row(byte),
            (_, false) => self.grid.begin_cell(tag, byte),
        }
    }

    fn end_table(&mut self) {
        if let Some(table) = std::mem::take(&mut self.grid).into_table() {
            self.rows.add(table.layout(self.rows.room()));
        }
    }

    fn list_tag(&mut self, tag: &Tag, byte: usize) {
        let depth = self.lists.depth();
        // An item needs no closing tag, so the next one and the end of its list close it too.
        if tag.is_closing || tag.name == "li" {
            self.close_items(depth);
        }
        match (tag.name.as_str(), tag.is_closing) {
            ("li", true) => {}
            ("li", false) if self.grid.open_cell().is_some() => {
                self.inlines.add_markup(&self.lists.take_marker(), Style::TEXT, byte)
            }
            ("li", false) => {
                self.rows.open_item(&self.lists.take_marker());
                self.items.push(depth);
            }
            (_, true) => self.lists.close(),
            ("ol", false) => self.lists.open(tag.attribute("start").and_then(|start| start.parse().ok()).or(Some(1))),
            (_, false) => self.lists.open(None),
        }
    }

    /// Closes the items of the lists from this depth on.
    fn close_items(&mut self, depth: usize) {
        while self.items.pop_if(|own| *own >= depth).is_some() {
            self.rows.close_container();
        }
    }

    fn end_line(&mut self) {
        let Some(mut line) = self.inlines.line.take() else { return };
        line.spans.pop_if(|span| span.text == " ");
        match self.grid.open_cell() {
            Some(lines) => lines.push(line),
            None => self.rows.add_prose(line),
        }
    }
}
