//! The diffs of some files as one list of rows, with a cursor and, at an approval, a box to tick for each part.

use std::borrow::Cow;
use std::ops::Range;

use super::choice::{Choice, Taken};
use super::warning_rows;
use crate::protocol::{Changes, EditPart, FileDiff};
use crate::text::diff::DiffLayout;
use crate::text::highlight::Framing;
use crate::text::line::{Line, escape_controls};
use crate::text::masking::{DOT, Masker, Secrets, hide};
use crate::text::style::{Role, Style};
use crate::ui::canvas::frame::{Frame, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::canvas::highlights::{BlockKey, Code};
use crate::ui::context::Context;
use crate::ui::views::entry_list::file_title;

/// A click on a part is the choice of this number plus the part's index. Lower numbers are the dialog's buttons.
pub const FIRST_PART: usize = 100;
/// The cells of the cursor and the box before a file's name.
const BOX_CELLS: usize = "> [x] ".len();

/// Changes under review.
pub struct ChangeList {
    changes: Changes,
    choice: Choice,
    /// The part that the keys act on, by its index. Painting keeps it in view.
    cursor: usize,
    /// The first row that was last painted.
    top: usize,
    /// Whether only the names of the files show.
    is_folded: bool,
    /// The number under which the highlighter knows the diffs.
    text_id: u64,
    /// The secrets found in each file.
    secrets: Vec<Secrets>,
    /// The width that the rows are laid out for.
    cells: Option<usize>,
    caveat_rows: Vec<Line>,
    file_rows: Vec<FileRows>,
}

/// The rows of one file.
struct FileRows {
    start: usize,
    title: Vec<Line>,
    /// The hunks, unless they are folded.
    diff: Option<DiffLayout>,
}

impl FileRows {
    fn diff_start(&self) -> usize {
        self.start + self.title.len()
    }

    fn end(&self) -> usize {
        self.diff_start() + self.diff.as_ref().map_or(0, DiffLayout::height)
    }
}

impl ChangeList {
    pub fn new(changes: Changes, context: &mut Context) -> Self {
        Self {
            choice: Choice::new(&changes.files),
            secrets: changes.files.iter().map(|_| Secrets::default()).collect(),
            changes,
            cursor: 0,
            top: 0,
            is_folded: false,
            text_id: context.highlights.new_text(),
            cells: None,
            caveat_rows: Vec::new(),
            file_rows: Vec::new(),
        }
    }

    pub fn files(&self) -> &[FileDiff] {
        &self.changes.files
    }

    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    pub fn is_folded(&self) -> bool {
        self.is_folded
    }

    pub fn height(&self) -> usize {
        self.file_rows.last().map_or(self.caveat_rows.len(), FileRows::end)
    }

    /// Returns the cursor's place among several files, such as "3 of 8".
    pub fn position(&self) -> Option<String> {
        let part = self.choice.parts().get(self.cursor).filter(|_| self.files().len() > 1)?;
        Some(format!("{} of {}", part.file + 1, self.files().len()))
    }

    /// Returns the name of the part at the cursor, if the row with its file's name has been scrolled away.
    pub fn hidden_cursor(&self) -> Option<String> {
        let part = *self.choice.parts().get(self.cursor).filter(|part| self.file_rows[part.file].start < self.top)?;
        let tick =
            if self.choice.is_offered() { format!("› {} ", tick(self.choice.taken(part))) } else { String::new() };
        let hunks = self.choice.hunks_of(part.file).len();
        let hunk = part.hunk.map(|hunk| format!("hunk {} of {hunks} in ", hunk + 1)).unwrap_or_default();
        Some(format!("{tick}{hunk}{}", escape_controls(&self.files()[part.file].path)))
    }

    /// Folds the diffs down to their file names, or unfolds them. Returns the row of the cursor's file.
    pub fn toggle_fold(&mut self) -> usize {
        self.is_folded = !self.is_folded;
        if let Some(cells) = self.cells.take() {
            self.lay_out(cells);
        }
        self.go_to_file(self.cursor_file())
    }

    /// Moves the cursor to the next or the previous file, around the ends. Returns the row to scroll to.
    pub fn step_file(&mut self, forwards: bool) -> usize {
        let count = self.files().len().max(1);
        self.go_to_file((self.cursor_file() + if forwards { 1 } else { count - 1 }) % count)
    }

    /// Moves the cursor to the next or the previous file or hunk. Returns the rows that its box stands for.
    pub fn step_part(&mut self, forwards: bool) -> Range<usize> {
        let is_shown = |index: &usize| !self.is_folded || self.choice.parts()[*index].hunk.is_none();
        let next = if forwards {
            (self.cursor + 1..self.choice.parts().len()).find(is_shown)
        } else {
            (0..self.cursor).rfind(is_shown)
        };
        self.cursor = next.unwrap_or(self.cursor);
        let rows = self.rows_of(self.cursor);
        let whole_file = self.choice.parts().get(self.cursor).filter(|part| part.hunk.is_none());
        rows.start..whole_file.and_then(|part| self.file_rows.get(part.file)).map_or(rows.end, FileRows::end)
    }

    /// Takes or leaves the part with this index, or else the one at the cursor.
    pub fn toggle(&mut self, index: Option<usize>) {
        let index = index.unwrap_or(self.cursor);
        if let Some(part) = self.choice.parts().get(index).copied() {
            self.cursor = index;
            self.choice.toggle(part);
        }
    }

    fn cursor_file(&self) -> usize {
        self.choice.parts().get(self.cursor).map_or(0, |part| part.file)
    }

    fn go_to_file(&mut self, file: usize) -> usize {
        self.cursor = self.choice.index_of(EditPart::whole(file)).unwrap_or(0);
        // The caveats above the first file come into view with it.
        if file == 0 { 0 } else { self.rows_of(self.cursor).start }
    }

    /// Returns the rows of the part with this index. Those of a file end where its first hunk with a box begins.
    fn rows_of(&self, index: usize) -> Range<usize> {
        let start_of = |index: usize| {
            let part = self.choice.parts().get(index)?;
            let rows = self.file_rows.get(part.file)?;
            let Some(hunk) = part.hunk else { return Some(rows.start) };
            Some(rows.diff_start() + rows.diff.as_ref().map_or(0, |diff| diff.hunk_starts()[hunk]))
        };
        let start = start_of(index).unwrap_or(0);
        let file_rows = self.choice.parts().get(index).and_then(|part| self.file_rows.get(part.file));
        let file_end = file_rows.map_or(start, FileRows::end);
        start..start_of(index + 1).map_or(file_end, |next| next.min(file_end))
    }

    /// Lays the rows out for a width. If that moves them, returns the row to scroll to, which keeps the cursor in view.
    pub fn lay_out(&mut self, cells: usize) -> Option<usize> {
        if self.cells.replace(cells) == Some(cells) {
            return None;
        }
        let passed = self.top.saturating_sub(self.rows_of(self.cursor).start);
        let gap = |rows_above: usize| usize::from(rows_above > 0 && !self.is_folded);
        self.caveat_rows.clear();
        for caveat in &self.changes.caveats {
            self.caveat_rows.extend(vec![Line::default(); gap(self.caveat_rows.len())]);
            self.caveat_rows.extend(warning_rows(caveat, cells));
        }
        self.file_rows.clear();
        let title_cells = cells.saturating_sub(if self.choice.is_offered() { BOX_CELLS } else { 0 });
        let mut end = self.caveat_rows.len();
        for (index, file) in self.changes.files.iter().enumerate() {
            let has_boxes = !self.choice.hunks_of(index).is_empty();
            let diff = (!self.is_folded).then(|| DiffLayout::new(&file.hunks, cells, has_boxes));
            let rows = FileRows { start: end + gap(end), title: file_title(file, title_cells), diff };
            end = rows.end();
            self.file_rows.push(rows);
        }
        let rows = self.rows_of(self.cursor);
        (self.top > 0 || self.cursor > 0).then(|| rows.start + passed.min(rows.len().saturating_sub(1)))
    }

    pub fn holds_secrets(&mut self, masker: &Masker) -> bool {
        let Changes { files, caveats } = &self.changes;
        let mut names = files.iter().map(|file| &file.path).chain(caveats);
        let mut texts = files.iter().zip(&mut self.secrets);
        names.any(|name| !masker.ranges(name).is_empty())
            || texts.any(|(file, secrets)| !secrets.of(file.hunks.as_str(), masker).is_empty())
    }

    /// Moves a cursor that has been scrolled away to the nearest box in view, or else to the part that fills the view.
    fn follow(&mut self, shown: &Range<usize>) {
        self.top = shown.start;
        let parts = (0..self.choice.parts().len()).map(|index| (index, self.rows_of(index)));
        let in_view = parts.filter(|(_, rows)| !rows.is_empty() && rows.start < shown.end && shown.start < rows.end);
        let nearest = in_view.min_by_key(|(index, rows)| (rows.start < shown.start, index.abs_diff(self.cursor)));
        self.cursor = nearest.map_or(self.cursor, |(index, _)| index);
    }

    pub fn paint(&mut self, frame: &mut Frame, area: Rect, shown: Range<usize>, context: &mut Context) {
        self.follow(&shown);
        let place = |row: usize| area.row(row - shown.start);
        for (row, line) in self.caveat_rows.iter().enumerate().filter(|(row, _)| shown.contains(row)) {
            frame.line(place(row), line, &[]);
        }
        let first = self.file_rows.partition_point(|rows| rows.end() <= shown.start);
        for file in first..self.file_rows.partition_point(|rows| rows.start < shown.end) {
            let rows = &self.file_rows[file];
            for (row, line) in (rows.start..).zip(&rows.title).filter(|(row, _)| shown.contains(row)) {
                self.paint_title(frame, place(row), file, line, row == rows.start);
            }
            let start = rows.diff_start();
            let visible = start.max(shown.start)..rows.end().min(shown.end);
            if !visible.is_empty() {
                let area = Rect { height: visible.len(), ..place(visible.start) };
                self.paint_hunks(frame, area, file, visible.start - start..visible.end - start, context);
            }
        }
    }

    fn paint_title(&self, frame: &mut Frame, mut area: Rect, file: usize, line: &Line, is_first_row: bool) {
        let part = EditPart::whole(file);
        if self.choice.is_offered() {
            if is_first_row {
                paint_box(frame, area, &self.choice, part, self.cursor);
            }
            area.take_left(BOX_CELLS);
        }
        frame.line(area, &dimmed_if(line, self.choice.taken(part) == Taken::None), &[]);
    }

    fn paint_hunks(
        &mut self,
        frame: &mut Frame,
        mut area: Rect,
        file: usize,
        rows: Range<usize>,
        context: &mut Context,
    ) {
        let Some(layout) = &mut self.file_rows[file].diff else { return };
        let FileDiff { path, hunks, .. } = &self.changes.files[file];
        let source = hunks.as_str();
        let boxes = self.choice.hunks_of(file);
        for row in layout.rows(hunks, rows) {
            let area = area.take_top(1);
            let part = boxes.get(row.hunk).copied().unwrap_or(EditPart::whole(file));
            let is_left_out = self.choice.taken(part) == Taken::None;
            if row.is_heading && !boxes.is_empty() {
                let rest = paint_box(frame, area, &self.choice, part, self.cursor);
                let state = if is_left_out { " · left out" } else { "" };
                frame.label(rest, &format!("hunk {} of {}{state}", row.hunk + 1, boxes.len()), Style::MUTED);
                continue;
            }
            let key = BlockKey { text: self.text_id, start: file };
            let code = Code { key, language: path, framing: Framing::Diff, source, bytes: 0..source.len() };
            let tokens = context.highlights.tokens(code, row.line.anchor, &mut context.outbox);
            let hidden = frame.masker.as_ref().map_or(&[][..], |masker| self.secrets[file].of(source, masker));
            let line = hide(row.line, hidden, DOT);
            frame.line(area, &dimmed_if(&line, is_left_out), if is_left_out { &[] } else { tokens });
        }
    }
}

/// Paints the cursor and the box of a part, lets a click on its row toggle it, and returns the rest of the row.
fn paint_box(frame: &mut Frame, row: Rect, choice: &Choice, part: EditPart, cursor: usize) -> Rect {
    let Some(index) = choice.index_of(part) else { return row };
    frame.hit(row, Target::Choice(FIRST_PART + index));
    let taken = choice.taken(part);
    let role = if taken == Taken::All { Role::Success } else { Role::Warning };
    let rest = frame.write(row, if index == cursor { "› " } else { "  " }, Style::ACCENT.bold());
    let rest = frame.write(rest, tick(taken), if index == cursor { Style::SELECTED.bold() } else { Style::fg(role) });
    frame.write(rest, " ", Style::TEXT)
}

fn tick(taken: Taken) -> &'static str {
    match taken {
        Taken::All => "[x]",
        Taken::Some => "[-]",
        Taken::None => "[ ]",
    }
}

fn dimmed_if(line: &Line, is_dimmed: bool) -> Cow<'_, Line> {
    if !is_dimmed {
        return Cow::Borrowed(line);
    }
    let mut line = Line { bg: None, ..line.clone() };
    for span in &mut line.spans {
        span.style = Style::MUTED;
    }
    Cow::Owned(line)
}
