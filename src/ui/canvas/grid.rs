//! Panes of cells: all that the renderer sees of the interface.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::NoUninit;

use crate::picture::{Bitmap, Size};
use crate::text::width::{cluster_width, clusters};

/// A colour as sRGB bytes.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit)]
pub struct Rgb(pub [u8; 3]);

impl Rgb {
    pub const fn hex(value: u32) -> Self {
        let [_, red, green, blue] = value.to_be_bytes();
        Self([red, green, blue])
    }
}

/// A whole frame's pixels in main memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub width: usize,
    /// The pixels row by row, as `0x00RRGGBB`.
    pub pixels: Vec<u32>,
}

impl Image {
    pub fn at(&self, x: i32, y: i32) -> Rgb {
        Rgb::hex(self.pixels[y as usize * self.width + x as usize])
    }
}

/// A rectangle, measured in cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

impl Rect {
    pub fn right(self) -> usize {
        self.x + self.width
    }

    pub fn bottom(self) -> usize {
        self.y + self.height
    }

    pub fn columns(self) -> Range<usize> {
        self.x..self.right()
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.x < other.right() && other.x < self.right() && self.y < other.bottom() && other.y < self.bottom()
    }

    pub fn inset(self, x: usize, y: usize) -> Self {
        let width = self.width.saturating_sub(2 * x);
        let height = self.height.saturating_sub(2 * y);
        Self { x: self.x + x.min(self.width), y: self.y + y.min(self.height), width, height }
    }

    pub fn row(self, index: usize) -> Self {
        Self { y: self.y + index, height: 1, ..self }
    }

    /// Cuts rows off the top, and returns them.
    pub fn take_top(&mut self, rows: usize) -> Self {
        let taken = Self { height: rows.min(self.height), ..*self };
        self.y = taken.bottom();
        self.height -= taken.height;
        taken
    }

    pub fn take_bottom(&mut self, rows: usize) -> Self {
        let height = rows.min(self.height);
        self.height -= height;
        Self { y: self.bottom(), height, ..*self }
    }

    pub fn take_left(&mut self, columns: usize) -> Self {
        let taken = Self { width: columns.min(self.width), ..*self };
        self.x = taken.right();
        self.width -= taken.width;
        taken
    }

    pub fn take_right(&mut self, columns: usize) -> Self {
        let width = columns.min(self.width);
        self.width -= width;
        Self { x: self.right(), width, ..*self }
    }

    pub fn centred(self, width: usize, height: usize) -> Self {
        let width = width.min(self.width);
        let height = height.min(self.height);
        Self { x: self.x + (self.width - width) / 2, y: self.y + (self.height - height) / 2, width, height }
    }
}

// No control character is ever painted, so three can stand for something else.
/// The symbol of the right half of a wide cluster.
pub const COVERED: char = '\0';
/// The symbol of a cell with several characters, which [`Row::cluster`] gives.
pub const CLUSTER: char = '\u{1}';
/// The symbol of a cell that is part of one of the [`Row::runs`].
pub const RUN: char = '\u{2}';

/// The scripts from Devanagari to Sinhala.
pub const INDIC: Range<char> = '\u{900}'..'\u{e00}';
/// The arrows start here. Before them there are only letters and punctuation.
const FIRST_SYMBOL: char = '\u{2190}';

/// The weight and slant that select a font's face.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, NoUninit)]
pub struct Face {
    pub bold: bool,
    pub italic: bool,
}

/// One place in the grid. It is sixteen plain bytes, since every frame makes, compares and drops a window full.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit)]
pub struct Cell {
    pub symbol: char,
    pub fg: Rgb,
    pub bg: Rgb,
    pub face: Face,
    pub wide: bool,
    pub underline: bool,
    pub strike: bool,
    /// Whether the text cursor stands at the cell's left edge.
    pub cursor: bool,
}

impl Cell {
    pub fn blank(bg: Rgb) -> Self {
        Self {
            symbol: ' ',
            fg: bg,
            bg,
            face: Face::default(),
            wide: false,
            underline: false,
            strike: false,
            cursor: false,
        }
    }
}

/// A right-to-left word, an Indic word or a ligature, shaped as a whole so that its letters join. It takes its looks
/// from its first cell.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub columns: Range<usize>,
    /// The word's bytes in [`Row::letters`], in reading order.
    pub bytes: Range<usize>,
}

/// What shows through the transparent parts of a picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backdrop {
    /// The background of its cells.
    #[default]
    Background,
    Checkers,
}

/// The part of a picture that lies over some cells of one row. So a picture scrolls, and is clipped, as text is.
#[derive(Clone, Debug)]
pub struct PictureRow {
    pub columns: Range<usize>,
    pub bitmap: Arc<Bitmap>,
    /// Where the whole picture's top left corner is, in pixels from that of the cells.
    pub corner: [i64; 2],
    /// The size of the whole picture on the screen. Each pixel there is the bitmap's nearest.
    pub size: Size,
    pub backdrop: Backdrop,
}

impl PictureRow {
    /// Returns a part that has yet to be given its cells.
    pub fn new(bitmap: Arc<Bitmap>, corner: [i64; 2], size: Size, backdrop: Backdrop) -> Self {
        Self { columns: 0..0, bitmap, corner, size, backdrop }
    }
}

/// Bitmaps are compared by identity, since every frame compares its rows with the last one's.
impl PartialEq for PictureRow {
    fn eq(&self, other: &Self) -> bool {
        let place = |row: &Self| (row.columns.clone(), row.corner, row.size, row.backdrop);
        Arc::ptr_eq(&self.bitmap, &other.bitmap) && place(self) == place(other)
    }
}

/// One row of a pane: its cells, and the text that does not fit in them.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub cells: Vec<Cell>,
    /// The text of all its clusters and runs, which thus need no allocations of their own.
    pub letters: String,
    /// Each column's bytes in `letters`, or empty if the row has no cluster. An overwritten cluster stays here, unused.
    pub clusters: Vec<Range<usize>>,
    pub runs: Vec<Run>,
    pub pictures: Vec<PictureRow>,
    /// The colour of the text cursor, if it is in this row.
    pub cursor: Rgb,
    /// Each sign has to be shown as itself, as in a diff or a dialog, so there are no ligatures.
    pub is_verbatim: bool,
}

impl Row {
    /// Returns the text of a cell whose symbol is [`CLUSTER`].
    pub fn cluster(&self, column: usize) -> &str {
        &self.letters[self.clusters[column].clone()]
    }

    /// Returns whether a cell has a symbol that may be drawn on into the blank after it, as `⟹` needs to be.
    pub fn has_room_after(&self, column: usize) -> bool {
        let Cell { symbol, wide, .. } = self.cells[column];
        let is_before_blank = || self.cells.get(column + 1).is_some_and(|next| next.symbol == ' ');
        symbol >= FIRST_SYMBOL && !wide && is_before_blank()
    }

    pub fn word(&self, run: &Run) -> &str {
        &self.letters[run.bytes.clone()]
    }

    /// Returns, for each cell of a right-to-left run from left to right, the byte of its word that the cell shows.
    pub fn logical(&self, run: &Run) -> Vec<usize> {
        let cells = clusters(self.word(run)).flat_map(|(byte, text)| std::iter::repeat_n(byte, cluster_width(text)));
        Vec::from_iter(cells).into_iter().rev().collect()
    }

    /// Returns the text of each cell. A run has all of its text in its first cell, in reading order.
    pub fn texts(&self) -> impl Iterator<Item = String> {
        self.cells.iter().enumerate().map(|(column, cell)| match cell.symbol {
            COVERED => String::new(),
            CLUSTER => self.cluster(column).to_owned(),
            RUN => self.runs.iter().filter(|run| run.columns.start == column).map(|run| self.word(run)).collect(),
            character => character.to_string(),
        })
    }
}

/// An opaque rectangle of the window. Panes are drawn back to front.
#[derive(Clone, Debug, PartialEq)]
pub struct Pane {
    pub clip: Rect,
    /// How many pixels the rows are moved up. If any, the pane has one row more than its clip.
    pub scroll: usize,
    pub rows: Vec<Row>,
}

impl Pane {
    pub fn new(clip: Rect, scroll: usize, bg: Rgb) -> Self {
        let row = Row {
            cells: vec![Cell::blank(bg); clip.width],
            letters: String::new(),
            clusters: Vec::new(),
            runs: Vec::new(),
            pictures: Vec::new(),
            cursor: bg,
            is_verbatim: false,
        };
        Self { clip, scroll, rows: vec![row; clip.height + usize::from(scroll > 0)] }
    }

    /// Returns the row at a place in the window, and the index in it of the cell there.
    pub(crate) fn row_at(&mut self, x: usize, y: usize) -> Option<(&mut Row, usize)> {
        Some((self.rows.get_mut(y.checked_sub(self.clip.y)?)?, x.checked_sub(self.clip.x)?))
    }
}
