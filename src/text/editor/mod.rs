//! A multi-line text field whose cursor only ever rests between grapheme clusters.

mod rows;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rows::Rows;
use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

use super::width::{cluster_width, clusters, width};
use super::words::is_word;

const UNDO_STEPS: usize = 500;

/// Where the cursor moves to, or how far a deletion reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Left,
    Right,
    WordLeft,
    WordRight,
    /// Back to the previous white space, as Ctrl+W does in a shell.
    BlankLeft,
    Up,
    Down,
    LineStart,
    LineEnd,
    Start,
    End,
}

/// A replacement that has been made, with what it takes to reverse it.
#[derive(Debug)]
struct Change {
    at: usize,
    removed: String,
    inserted: usize,
    cursor_before: usize,
}

/// A text under edit, with its cursor, selection, wrapped rows and undo history.
#[derive(Debug)]
pub struct Editor {
    text: String,
    cursor: usize,
    /// The other end of the selection.
    mark: Option<usize>,
    /// The column that Up and Down return to after passing a short row.
    goal_column: Option<usize>,
    rows: Rows,
    undo: Vec<Change>,
    redo: Vec<Change>,
    /// Whether the next typed character may join the last undo step.
    typing: bool,
}

impl Default for Editor {
    fn default() -> Self {
        let text = String::new();
        let rows = Rows::new("", 80);
        Self { text, cursor: 0, mark: None, goal_column: None, rows, undo: Vec::new(), redo: Vec::new(), typing: false }
    }
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn selection(&self) -> Option<Range<usize>> {
        self.mark.filter(|mark| *mark != self.cursor).map(|mark| mark.min(self.cursor)..mark.max(self.cursor))
    }

    pub fn selected_text(&self) -> Option<&str> {
        self.selection().map(|bytes| &self.text[bytes])
    }

    /// Wraps the text at `cells`. A row may use one cell more, for a hanging space or the cursor.
    pub fn wrap_at(&mut self, cells: usize) {
        if cells != self.rows.cells() {
            self.rows = Rows::new(&self.text, cells);
        }
    }

    pub fn row_count(&self) -> usize {
        self.rows.count()
    }

    /// Returns a row's offset and text, without its newline.
    pub fn row(&self, row: usize) -> (usize, &str) {
        let bytes = self.rows.bytes(row, &self.text);
        (bytes.start, self.text[bytes].trim_end_matches('\n'))
    }

    /// Returns the cursor's row and column.
    pub fn cursor_place(&self) -> (usize, usize) {
        let row = self.rows.row_of(self.cursor);
        (row, width(&self.text[self.row(row).0..self.cursor]))
    }

    /// Returns the cursor position at a cell, or the nearest on that row.
    fn byte_at(&self, row: usize, column: usize) -> usize {
        let row = row.min(self.rows.count() - 1);
        let bytes = self.rows.bytes(row, &self.text);
        let mut right = 0;
        let mut last = bytes.start;
        for (offset, cluster) in clusters(&self.text[bytes.clone()]) {
            last = bytes.start + offset;
            right += cluster_width(cluster);
            if right > column {
                return last;
            }
        }
        if row + 1 == self.rows.count() { bytes.end } else { last }
    }

    /// Replaces the selection, or inserts at the cursor. Line ends become `\n`.
    pub fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let bytes = self.selection().unwrap_or(self.cursor..self.cursor);
        let is_keystroke = text.chars().count() == 1;
        let continues = self.typing && is_keystroke && bytes.is_empty() && !text.starts_with(char::is_whitespace);
        let change = self.replace(bytes, &text);
        match self.undo.last_mut() {
            Some(last) if continues && last.at + last.inserted == change.at => last.inserted += change.inserted,
            _ => self.record(change),
        }
        self.typing = is_keystroke;
    }

    /// Deletes the selection, or else from the cursor to where `motion` leads.
    pub fn delete(&mut self, motion: Motion) {
        let target = match self.target(motion) {
            // At the edge of a line, the newline itself goes.
            target if target == self.cursor && motion == Motion::LineEnd => self.target(Motion::Right),
            target if target == self.cursor && motion == Motion::LineStart => self.target(Motion::Left),
            target => target,
        };
        let bytes = self.selection().unwrap_or(target.min(self.cursor)..target.max(self.cursor));
        let change = self.replace(bytes, "");
        self.record(change);
    }

    /// Replaces the whole text as one step that can be undone.
    pub fn set_text(&mut self, text: &str) {
        self.select_all();
        self.insert(text);
    }

    pub fn select_all(&mut self) {
        self.select(0..self.text.len());
    }

    /// Selects `bytes`. The cursor goes to `bytes.end`, which may lie before `bytes.start`.
    pub fn select(&mut self, bytes: Range<usize>) {
        self.place(bytes.start, false);
        self.place(bytes.end, true);
    }

    pub fn move_cursor(&mut self, motion: Motion, select: bool) {
        let goal_column = matches!(motion, Motion::Up | Motion::Down).then(|| self.goal_column());
        let target = match (self.selection(), motion) {
            (Some(selection), Motion::Left) if !select => selection.start,
            (Some(selection), Motion::Right) if !select => selection.end,
            _ => self.target(motion),
        };
        self.place(target, select);
        self.goal_column = goal_column;
    }

    pub fn place(&mut self, byte: usize, select: bool) {
        self.mark = select.then(|| self.mark.unwrap_or(self.cursor));
        self.cursor = self.boundary_from(self.text.floor_char_boundary(byte));
        self.goal_column = None;
        self.typing = false;
    }

    pub fn undo(&mut self) {
        if let Some(change) = self.undo.pop() {
            let reverse = self.reverse(change);
            self.redo.push(reverse);
        }
    }

    pub fn redo(&mut self) {
        if let Some(change) = self.redo.pop() {
            let reverse = self.reverse(change);
            self.undo.push(reverse);
        }
    }

    fn reverse(&mut self, change: Change) -> Change {
        let reverse = self.replace(change.at..change.at + change.inserted, &change.removed);
        self.place(change.cursor_before, false);
        reverse
    }

    fn record(&mut self, change: Change) {
        if change.inserted > 0 || !change.removed.is_empty() {
            self.redo.clear();
            self.undo.push(change);
            self.undo.drain(..self.undo.len().saturating_sub(UNDO_STEPS));
        }
    }

    fn replace(&mut self, bytes: Range<usize>, text: &str) -> Change {
        let removed = self.text[bytes.clone()].to_owned();
        let change = Change { at: bytes.start, removed, inserted: text.len(), cursor_before: self.cursor };
        self.text.replace_range(bytes.clone(), text);
        self.rows.repair(&self.text, bytes, text.len());
        // The edit may have fused the clusters on either side of the cursor.
        self.place(change.at + change.inserted, false);
        change
    }

    fn graphemes_at(&self, byte: usize) -> GraphemeCursor {
        GraphemeCursor::new(byte, self.text.len(), true)
    }

    fn boundary_from(&self, byte: usize) -> usize {
        match self.graphemes_at(byte).is_boundary(&self.text, 0) {
            Ok(true) => byte,
            _ => self.next_boundary(byte),
        }
    }

    fn next_boundary(&self, byte: usize) -> usize {
        self.graphemes_at(byte).next_boundary(&self.text, 0).ok().flatten().unwrap_or(self.text.len())
    }

    fn goal_column(&self) -> usize {
        self.goal_column.unwrap_or_else(|| self.cursor_place().1)
    }

    /// Returns the byte that a motion leads to.
    pub fn target(&self, motion: Motion) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let is_visible = |cluster: &str| !cluster.starts_with(char::is_whitespace);
        let row = self.rows.row_of(self.cursor);
        match motion {
            Motion::Left => self.cursor - before.graphemes(true).next_back().map_or(0, str::len),
            Motion::Right => self.next_boundary(self.cursor),
            Motion::WordLeft => self.cursor - past_word(before.graphemes(true).rev(), is_word),
            Motion::WordRight => self.cursor + past_word(after.graphemes(true), is_word),
            Motion::BlankLeft => self.cursor - past_word(before.graphemes(true).rev(), is_visible),
            Motion::Up if row > 0 => self.byte_at(row - 1, self.goal_column()),
            Motion::Down if row + 1 < self.rows.count() => self.byte_at(row + 1, self.goal_column()),
            Motion::LineStart => before.rfind('\n').map_or(0, |newline| newline + 1),
            Motion::LineEnd => self.cursor + after.find('\n').unwrap_or(after.len()),
            Motion::Start | Motion::Up => 0,
            Motion::End | Motion::Down => self.text.len(),
        }
    }
}

/// Returns how many bytes there are up to the far side of the next word.
fn past_word<'a>(clusters: impl Iterator<Item = &'a str>, is_word: impl Fn(&str) -> bool) -> usize {
    let mut in_word = false;
    let passed = clusters.take_while(|cluster| {
        let was_in_word = std::mem::replace(&mut in_word, is_word(cluster));
        in_word || !was_in_word
    });
    passed.map(str::len).sum()
}
