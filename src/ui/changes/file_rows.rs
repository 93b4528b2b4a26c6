//! The rows of one changed file: its name, and its diff with any notes.

use std::borrow::Cow;
use std::ops::Range;

use super::{ChangeTarget, PaintOptions};
use crate::picture::Size;
use crate::protocol::{Attachment, ChangeKind, EditPart, FileDiff, WithContent};
use crate::text::diff::{Content, DIVIDER_CELLS, DiffLayout, DiffOptions, LineNumber, Listing, column_cells};
use crate::text::highlight::Framing;
use crate::text::line::Line;
use crate::text::masking::{DOT, Masker, Secrets, hide};
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::text::wrap::{Breaks, hang, plain};
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::{Backdrop, Rect};
use crate::ui::canvas::highlights::{BlockKey, Code};
use crate::ui::canvas::style_runs::match_style;
use crate::ui::context::Context;
use crate::ui::pictures::{Thumbnail, Thumbnails, Viewable};
use crate::ui::views::entry_list::file_title;
use crate::util::counted;

const PICTURE_ROWS: usize = 12;
const NOTE_MARK: &str = "    ▌ ";

/// A text that is shown under a line.
#[derive(PartialEq)]
pub struct Note {
    pub line: LineNumber,
    pub text: String,
}

/// What a layout depends on besides the file.
#[derive(Clone, Copy, PartialEq)]
pub struct LayoutKey {
    pub cells: usize,
    /// The size of a cell in pixels.
    pub cell: Size,
    pub margins: [usize; 2],
    pub is_folded: bool,
    pub is_split: bool,
}

/// Which file is being painted, and where the rows in view go.
pub struct Destination<'a> {
    pub file: usize,
    pub path: &'a str,
    pub text_id: u64,
    pub area: Rect,
}

/// The layout of one changed file, with what the user has unfolded of it.
pub struct FileRows {
    pub listing: Listing,
    secrets: Secrets,
    /// How many lines are shown at the ends of each gap.
    revealed: Vec<usize>,
    notes: Vec<Note>,
    /// What the rest is laid out for, or `None` if it is out of date.
    key: Option<LayoutKey>,
    pub start: usize,
    title: Vec<Line>,
    /// The file before and after the change, if it is a picture.
    pictures: Thumbnails,
    /// The hunks, unless they are folded.
    pub diff: Option<DiffLayout>,
    note_rows: Vec<Vec<Line>>,
}

/// Returns whether a diff has lines for both of two columns.
pub fn has_two_sides(diff: &FileDiff) -> bool {
    diff.kind == ChangeKind::Modify && !diff.hunks.is_empty()
}

fn pictures_of(diff: &FileDiff, key: LayoutKey) -> Thumbnails {
    let sides = diff.pictures.iter().flat_map(|sides| sides.iter().zip(["Before", "After"]));
    let thumbnail = |(side, label): (&Option<WithContent>, &str)| {
        let WithContent(picture) = side.as_ref()?;
        let [width, height] = picture.picture_size()?;
        let name = format!("{} ({})", picture.short_name(), label.to_lowercase());
        let viewable = Viewable::attached(Attachment { name, ..picture.clone() });
        Some(Thumbnail { viewable, caption: format!("{label} · {width}×{height}") })
    };
    let columns = key.cells.saturating_sub(key.margins[0]);
    let largest = [(columns / 2).saturating_sub(1), PICTURE_ROWS];
    let mut thumbnails = Thumbnails::new(sides.filter_map(thumbnail).collect(), columns, largest, key.cell);
    thumbnails.backdrop = Backdrop::Checkers;
    thumbnails
}

impl FileRows {
    pub fn new(diff: &FileDiff) -> Self {
        let listing = Listing::of_file(diff);
        Self {
            revealed: vec![0; listing.hunk_count() + 1],
            listing,
            secrets: Secrets::new(diff.is_secret),
            notes: Vec::new(),
            key: None,
            start: 0,
            title: Vec::new(),
            pictures: Thumbnails::default(),
            diff: None,
            note_rows: Vec::new(),
        }
    }

    pub fn diff_start(&self) -> usize {
        self.start + self.title.len() + self.pictures.height()
    }

    pub fn end(&self) -> usize {
        self.diff_start() + self.diff.as_ref().map_or(0, DiffLayout::height)
    }

    pub fn is_masked(&mut self, bytes: &Range<usize>, masker: &Masker) -> bool {
        self.secrets.overlap(bytes, self.listing.text(), masker)
    }

    pub fn reveal(&mut self, gaps: Range<usize>, lines: usize) {
        for revealed in self.revealed.iter_mut().take(gaps.end).skip(gaps.start) {
            *revealed += lines;
        }
        self.key = None;
    }

    pub fn set_notes(&mut self, notes: Vec<Note>) {
        if notes != self.notes {
            self.notes = notes;
            self.key = None;
        }
    }

    pub fn lay_out(&mut self, diff: &FileDiff, start: usize, key: LayoutKey) {
        self.start = start;
        if self.key.replace(key) == Some(key) {
            return;
        }
        self.title = file_title(diff, key.cells.saturating_sub(key.margins[0] + key.margins[1]));
        self.pictures = if key.is_folded { Thumbnails::default() } else { pictures_of(diff, key) };
        let rows_of = |note: &Note| {
            let mut rows = plain(&note.text, Style::TEXT, key.cells.saturating_sub(width(NOTE_MARK)), Breaks::Words);
            let mark = Line::default().with(NOTE_MARK, Style::fg(Role::Info));
            hang(&mut rows, &mark, &mark);
            rows
        };
        self.note_rows = self.notes.iter().map(rows_of).collect();
        let notes: Vec<_> =
            self.notes.iter().zip(&self.note_rows).map(|(note, rows)| (note.line, rows.len())).collect();
        let options = DiffOptions {
            cells: key.cells,
            is_split: key.is_split && has_two_sides(diff),
            heads_first: true,
            revealed: &self.revealed,
            notes: &notes,
        };
        self.diff = (!key.is_folded).then(|| DiffLayout::new(&self.listing, &options));
    }

    /// Paints those of the file's rows that are among the `shown`.
    pub fn paint(
        &mut self,
        frame: &mut Frame,
        destination: &Destination,
        shown: &Range<usize>,
        options: &PaintOptions,
        context: &mut Context,
    ) {
        let margins = self.key.map_or([0; 2], |key| key.margins);
        let between_margins = |mut area: Rect| {
            area.take_left(margins[0]);
            area.take_right(margins[1]);
            area
        };
        let is_left_out = |hunk| (options.is_left_out)(EditPart { file: destination.file, hunk });
        for (row, line) in (self.start..).zip(&self.title).filter(|(row, _)| shown.contains(row)) {
            frame.line(
                between_margins(destination.area.row(row - shown.start)),
                &dimmed_if(line, is_left_out(None)),
                &[],
            );
        }
        let first_picture_row = self.start + self.title.len();
        for row in (first_picture_row..self.diff_start()).filter(|row| shown.contains(row)) {
            let mut area = destination.area.row(row - shown.start);
            area.take_left(margins[0]);
            self.pictures.paint_row(frame, area, row - first_picture_row, context);
        }
        let start = self.diff_start();
        let visible = start.max(shown.start)..self.end().min(shown.end);
        let Some(layout) = self.diff.as_mut().filter(|_| !visible.is_empty()) else { return };
        let is_split = layout.is_split();
        let source = self.listing.text();
        let rows = layout.rows(&self.listing, visible.start - start..visible.end - start);
        for (number, row) in visible.zip(rows) {
            let mut area = destination.area.row(number - shown.start);
            let is_left_out = is_left_out(Some(row.hunk));
            let columns = match row.content {
                Content::Heading { gap, hidden } => {
                    let heading =
                        Heading { file: destination.file, gap: gap as usize, hidden: hidden as usize, is_left_out };
                    heading.paint(frame, between_margins(area), &self.listing);
                    continue;
                }
                Content::Note(index) => {
                    frame.fill(area, Role::Raised);
                    frame.line(area, &self.note_rows[index as usize][row.index], &[]);
                    continue;
                }
                Content::Lines(_) if is_split => {
                    let left = area.take_left(column_cells(area.width));
                    frame.rule(area.take_left(DIVIDER_CELLS));
                    [left, area]
                }
                Content::Lines(_) => [area; 2],
            };
            for (area, line) in columns.into_iter().zip(row.columns) {
                let Some(line) = line else { continue };
                let block = BlockKey { text: destination.text_id, start: destination.file };
                let code = Code {
                    key: block,
                    language: destination.path,
                    framing: Framing::Diff,
                    source,
                    bytes: 0..source.len(),
                };
                let tokens = context.highlights.tokens(code, line, &mut context.outbox);
                let tokens = if is_left_out { &[] } else { tokens };
                let hidden = frame.masker.as_ref().map_or(&[][..], |masker| self.secrets.of(source, masker));
                let matches = options.pattern.zip(line.source()).map_or_else(Vec::new, |(pattern, bytes)| {
                    let found = pattern.find_iter(&source[bytes.clone()]);
                    found.map(|found| bytes.start + found.start()..bytes.start + found.end()).collect()
                });
                frame.line_with(area, &dimmed_if(&hide(line, hidden, DOT), is_left_out), |style_run, style| {
                    match style_run.holder(&matches, |bytes| bytes) {
                        Some(_) => match_style(style, false),
                        None => style_run.coloured(tokens, style),
                    }
                });
            }
        }
    }
}

/// The row before a hunk, or after the last.
struct Heading {
    file: usize,
    gap: usize,
    hidden: usize,
    is_left_out: bool,
}

impl Heading {
    fn paint(&self, frame: &mut Frame, mut area: Rect, listing: &Listing) {
        let hunks = listing.hunk_count();
        if hunks > 1 && self.gap < hunks {
            let state = if self.is_left_out { " · left out" } else { "" };
            area = frame.label(area, &format!("hunk {} of {hunks}{state}  ", self.gap + 1), Style::MUTED);
        }
        if self.hidden > 0 {
            let style = if listing.is_whole() { Style::fg(Role::Info) } else { Style::MUTED };
            let rest = frame.label(area, &format!("⋯ {}", counted(self.hidden, "unchanged line")), style);
            if listing.is_whole() {
                let target = ChangeTarget::Gap { file: self.file, gap: self.gap };
                frame.hit(Rect { width: rest.x - area.x, ..area }, target.into());
            }
        }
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
