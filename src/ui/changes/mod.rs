//! Changes to files as one list of rows. An approval and the review tab both show them this way.

mod file_list;
mod file_rows;

use std::ops::Range;

pub use file_rows::Note;
use file_rows::{FileRows, LayoutKey};
use regex::Regex;

use super::canvas::frame::{Frame, Target};
use super::canvas::grid::Rect;
use super::context::Context;
use super::input::bindings::Action;
use super::widgets::toolbar::ToolbarButton;
use crate::picture::Size;
use crate::protocol::{Changes, EditPart, FileDiff};
use crate::text::diff::{Content, LineNumber, NumberedLine};
use crate::text::line::Line;
use crate::text::masking::Masker;
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, plain};

/// From this width on, a diff is shown side by side unless the user has chosen.
const SPLIT_NEEDS_CELLS: usize = 140;
/// In less than this, it never is.
const MIN_SPLIT_CELLS: usize = 60;
/// How many more unchanged lines one request shows on each side.
const CONTEXT_STEP: usize = 20;

/// What a row shows.
#[derive(Clone, Copy)]
pub enum Row {
    /// A caveat, or the space between two files.
    Other,
    /// A row of a file's name, of which `is_first` is the one that takes its marks.
    Title { file: usize, is_first: bool },
    /// A row of a file's diff. `hunk` is the hunk that it is in or after.
    Diff { file: usize, hunk: usize, content: Content },
}

/// A place that means the same in any layout, and nearly the same once the files have been read again.
#[derive(Clone)]
pub struct DiffAnchor {
    path: String,
    file: usize,
    within: Within,
}

#[derive(Clone, Copy)]
enum Within {
    Title,
    Heading(u32),
    Line(LineNumber),
}

/// How the owner of the rows wants them painted.
pub struct PaintOptions<'a> {
    pub is_left_out: &'a dyn Fn(EditPart) -> bool,
    /// What a search looks for.
    pub pattern: Option<&'a Regex>,
}

/// The user's choices of how changes are shown.
#[derive(Clone, Copy, Default)]
struct Presentation {
    /// Only the names of the files show.
    is_folded: bool,
    /// Whether diffs stand side by side, or `None` to go by the width.
    is_split: Option<bool>,
}

/// The diffs of some files, laid out one under the other.
pub struct ChangeRows {
    changes: Changes,
    presentation: Presentation,
    /// The cells that the owner keeps for itself, on the left and the right of a file's name or a hunk's heading.
    margins: [usize; 2],
    /// The number under which the highlighter knows the diffs.
    text_id: u64,
    /// The width that the rows are laid out for, the list of files included.
    cells: usize,
    /// The size of a cell in pixels.
    cell: Size,
    caveat_rows: Vec<Line>,
    files: Vec<FileRows>,
}

impl ChangeRows {
    pub fn new(changes: Changes, margins: [usize; 2], context: &mut Context) -> Self {
        Self {
            files: changes.files.iter().map(FileRows::new).collect(),
            changes,
            presentation: Presentation::default(),
            margins,
            text_id: context.highlights.new_text(),
            cells: 0,
            cell: context.cell,
            caveat_rows: Vec::new(),
        }
    }

    /// Takes newer changes, which are shown as these were. A layout has to follow.
    pub fn replace(&mut self, changes: Changes, context: &mut Context) {
        let is_same_text = changes.files == self.changes.files;
        if is_same_text {
            self.changes = changes;
        } else {
            *self = Self { presentation: self.presentation, ..Self::new(changes, self.margins, context) };
        }
    }

    pub fn set_margins(&mut self, margins: [usize; 2]) {
        self.margins = margins;
    }

    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    pub fn files(&self) -> &[FileDiff] {
        &self.changes.files
    }

    pub fn cells(&self) -> usize {
        self.cells
    }

    pub fn height(&self) -> usize {
        self.files.last().map_or(self.caveat_rows.len(), FileRows::end)
    }

    pub fn is_folded(&self) -> bool {
        self.presentation.is_folded
    }

    pub fn hunk_count(&self, file: usize) -> usize {
        self.files[file].listing.hunk_count()
    }

    fn list_cells(&self) -> usize {
        if self.files.len() > 1 && !self.is_folded() { file_list::cells_in(self.cells) } else { 0 }
    }

    fn is_split(&self) -> bool {
        let cells = self.cells - self.list_cells();
        cells >= MIN_SPLIT_CELLS && self.presentation.is_split.unwrap_or(cells >= SPLIT_NEEDS_CELLS)
    }

    /// Lays the rows out for a width. Only the files for which something has changed cost anything.
    pub fn lay_out(&mut self, cells: usize) {
        self.cells = cells;
        let is_folded = self.is_folded();
        let key = LayoutKey {
            cells: cells - self.list_cells(),
            cell: self.cell,
            margins: self.margins,
            is_folded,
            is_split: self.is_split(),
        };
        let gap = |rows_above: usize| usize::from(rows_above > 0 && !is_folded);
        self.caveat_rows.clear();
        for caveat in &self.changes.caveats {
            self.caveat_rows.extend(vec![Line::default(); gap(self.caveat_rows.len())]);
            self.caveat_rows.extend(warning_rows(caveat, key.cells));
        }
        let mut end = self.caveat_rows.len();
        for (rows, diff) in self.files.iter_mut().zip(&self.changes.files) {
            rows.lay_out(diff, end + gap(end), key);
            end = rows.end();
        }
    }

    /// Folds the diffs or changes their columns, and returns `false` for any other action. A layout has to follow.
    pub fn present(&mut self, action: Action) -> bool {
        match action {
            Action::FoldDiff if !self.files.is_empty() => self.presentation.is_folded ^= true,
            Action::ToggleSplit => self.presentation.is_split = Some(!self.is_split()),
            _ => return false,
        }
        true
    }

    /// Returns the buttons for [`present`](Self::present).
    pub fn buttons(&self) -> Vec<ToolbarButton> {
        let fold = ToolbarButton::new(Action::FoldDiff, if self.is_folded() { "Diffs" } else { "Files" });
        let split = ToolbarButton::new(Action::ToggleSplit, if self.is_split() { "Unified" } else { "Side by side" });
        let can_split =
            !self.is_folded() && self.cells >= MIN_SPLIT_CELLS && self.files().iter().any(file_rows::has_two_sides);
        [(self.files.len() > 1 || self.is_folded(), fold), (can_split, split)]
            .into_iter()
            .filter_map(|(has_use, button)| has_use.then_some(button))
            .collect()
    }

    /// Shows more of some gaps of a file, where the gap before a hunk has that hunk's index. A layout has to follow.
    pub fn reveal(&mut self, file: usize, gaps: Range<usize>) {
        self.files[file].reveal(gaps, CONTEXT_STEP);
    }

    /// Shows more lines around a hunk, or around all of a file's. A layout has to follow.
    pub fn reveal_around(&mut self, part: EditPart) {
        self.reveal(part.file, part.hunk.map_or(0..usize::MAX, |hunk| hunk..hunk + 2));
    }

    /// Puts notes under some lines of a file. A layout has to follow.
    pub fn set_notes(&mut self, file: usize, notes: Vec<Note>) {
        self.files[file].set_notes(notes);
    }

    pub fn row(&self, row: usize) -> Row {
        let file = self.files.partition_point(|rows| rows.end() <= row);
        match self.files.get(file).filter(|rows| rows.start <= row) {
            Some(rows) => match rows.diff.as_ref().zip(row.checked_sub(rows.diff_start())) {
                Some((diff, row)) => {
                    let row = diff.bare_row(row);
                    Row::Diff { file, hunk: row.hunk, content: row.content }
                }
                None => Row::Title { file, is_first: row == rows.start },
            },
            None => Row::Other,
        }
    }

    /// Returns the file that a row is in or before, which is 0 if there is none.
    pub fn file_at(&self, row: usize) -> usize {
        self.files.partition_point(|rows| rows.end() <= row).min(self.files.len().saturating_sub(1))
    }

    /// Returns the rows of a hunk, or of a whole file.
    pub fn rows_of(&self, part: EditPart) -> Range<usize> {
        let Some(rows) = self.files.get(part.file) else { return 0..0 };
        let Some(hunk) = part.hunk else { return rows.start..rows.end() };
        let starts = rows.diff.as_ref().map_or(&[][..], |diff| diff.hunk_starts());
        let start_of = |hunk: usize| starts.get(hunk).map_or(rows.end(), |start| rows.diff_start() + start);
        start_of(hunk)..start_of(hunk + 1)
    }

    /// Returns the lines that some rows show of a file.
    pub fn lines_in(&self, file: usize, rows: Range<usize>) -> Vec<NumberedLine<'_>> {
        let Some(own) = self.files.get(file) else { return Vec::new() };
        let [start, end] = [rows.start, rows.end].map(|row| row.clamp(own.diff_start(), own.end()) - own.diff_start());
        let diff = own.diff.as_ref().filter(|_| start < end);
        diff.map_or_else(Vec::new, |diff| diff.lines_in(&own.listing, start..end))
    }

    /// Returns the rows whose lines match, in order.
    pub fn rows_matching(&self, pattern: &Regex) -> Vec<usize> {
        let mut found = Vec::new();
        for rows in &self.files {
            let lines = rows.diff.iter().flat_map(|diff| diff.placed_lines(&rows.listing));
            let matching = lines.filter(|(_, line)| pattern.is_match(line.line.raw.get(1..).unwrap_or_default()));
            found.extend(matching.map(|(row, _)| rows.diff_start() + row));
        }
        found.dedup();
        found
    }

    /// Returns the place of a row, or `None` above the first file.
    pub fn anchor_at(&self, row: usize) -> Option<DiffAnchor> {
        let file = self.file_at(row);
        let within = match self.row(row) {
            _ if self.files.first().is_none_or(|first| row < first.start) => return None,
            Row::Diff { content: Content::Heading { gap, .. }, .. } => Within::Heading(gap),
            Row::Diff { .. } => {
                // A note has no line of its own, and goes with the one above it.
                let line = (self.files[file].start..=row).rev().find_map(|row| self.lines_in(file, row..row + 1).pop());
                line.map_or(Within::Title, |line| Within::Line(line.number()))
            }
            _ => Within::Title,
        };
        Some(DiffAnchor { path: self.files()[file].path.clone(), file, within })
    }

    /// Returns the row of a place. If its file is gone, that is the start of the file that has taken its turn.
    pub fn row_of(&self, anchor: Option<&DiffAnchor>) -> usize {
        let Some(anchor) = anchor else { return 0 };
        let Some(file) = self.files().iter().position(|diff| diff.path == anchor.path) else {
            return self.files.get(anchor.file).or(self.files.last()).map_or(0, |rows| rows.start);
        };
        let rows = &self.files[file];
        let row = rows.diff.as_ref().filter(|diff| diff.height() > 0).and_then(|diff| match anchor.within {
            Within::Title => None,
            Within::Heading(gap) => diff.row_of_heading(gap).or(Some(if gap == 0 { 0 } else { diff.height() - 1 })),
            Within::Line(number) => Some(diff.row_of(&rows.listing, number)),
        });
        row.map_or(rows.start, |row| rows.diff_start() + row)
    }

    pub fn holds_secrets(&mut self, masker: &Masker) -> bool {
        let Changes { files, caveats, .. } = &self.changes;
        let mut names = files.iter().map(|file| &file.path).chain(caveats);
        names.any(|name| !masker.ranges(name).is_empty())
            || self.files.iter_mut().any(|rows| rows.is_masked(&(0..usize::MAX), masker))
    }

    /// Returns whether any of some bytes of a file's lines is masked.
    pub fn is_masked(&mut self, file: usize, bytes: Range<usize>, masker: &Masker) -> bool {
        self.files[file].is_masked(&bytes, masker)
    }

    /// Paints the list of files in `area` if it has room, with `current` marked. Returns what is left for the rows.
    pub fn paint_list(
        &self,
        frame: &mut Frame,
        mut area: Rect,
        current: usize,
        mark: impl Fn(usize) -> &'static str,
    ) -> Rect {
        file_list::paint(frame, area.take_left(self.list_cells()), self.files(), current, mark);
        area
    }

    pub fn paint(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        shown: Range<usize>,
        options: &PaintOptions,
        context: &mut Context,
    ) {
        if std::mem::replace(&mut self.cell, context.cell) != context.cell {
            self.lay_out(self.cells);
        }
        for (row, line) in self.caveat_rows.iter().enumerate().filter(|(row, _)| shown.contains(row)) {
            frame.line(area.row(row - shown.start), line, &[]);
        }
        let first = self.files.partition_point(|rows| rows.end() <= shown.start);
        for file in first..self.files.partition_point(|rows| rows.start < shown.end) {
            let destination =
                file_rows::Destination { file, path: &self.changes.files[file].path, text_id: self.text_id, area };
            self.files[file].paint(frame, &destination, &shown, options, context);
        }
    }
}

/// Something in the rows or the list of files that can be clicked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeTarget {
    File(usize),
    /// The lines that are hidden in a gap between hunks.
    Gap {
        file: usize,
        gap: usize,
    },
}

impl From<ChangeTarget> for Target {
    fn from(target: ChangeTarget) -> Self {
        Self::Change(target)
    }
}

pub fn warning_rows(text: &str, cells: usize) -> Vec<Line> {
    plain(&format!("⚠ {text}"), Style::fg(Role::Warning), cells, Breaks::Words)
}
