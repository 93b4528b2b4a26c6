//! The frame: the cells, hit areas and screen-reader nodes that one pass over the views yields.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::grid::{Pane, Rect, Rgb};
pub use super::nodes::{FocusTarget, Node, NodeAction, NodeId, NodeKind};
use super::theme::Theme;
use crate::picture::Size;
use crate::protocol::{Anchor, EntryId};
use crate::text::masking::Masker;
use crate::text::style::Role;
use crate::ui::changes::ChangeTarget;
use crate::ui::input::bindings::Action;

/// The size of the grid that a frame fills.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Viewport {
    pub columns: usize,
    pub rows: usize,
    /// The height of a row in pixels, which are the unit of scrolling.
    pub row_height: usize,
    /// The width of a cell in pixels.
    pub column_width: usize,
}

impl Viewport {
    /// Returns the size of a cell in pixels.
    pub fn cell(&self) -> Size {
        [self.column_width, self.row_height].map(|side| side.max(1) as u32)
    }
}

/// A place under the pointer, which a drag may take outside the grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Point {
    pub column: usize,
    /// Whether the point is nearer to the right edge of its cell.
    pub right_half: bool,
    /// Pixels to the right of the grid's left edge.
    pub x: isize,
    /// Pixels below the top of the grid.
    pub y: isize,
}

/// Where some text was last painted, for reading pointer positions against it.
#[derive(Clone, Copy, Debug, Default)]
pub struct PaintedArea {
    pub area: Rect,
    pub row_height: usize,
}

impl PaintedArea {
    /// Returns how many pixels below the area's top the point is, or the nearest place inside the area.
    pub fn y(&self, point: Point) -> usize {
        (point.y.max(0).cast_unsigned().saturating_sub(self.area.y * self.row_height))
            .min((self.area.height * self.row_height).saturating_sub(1))
    }

    /// Returns which of `count` items the point stands for, if the area's height stands for them all.
    pub fn share_of(&self, count: usize, point: Point) -> usize {
        count * self.y(point) / (self.area.height * self.row_height).saturating_sub(1).max(1)
    }

    /// Returns how many pixels the point is below the area, or if negative above it.
    pub fn overshoot(&self, point: Point) -> isize {
        point.y - (self.area.y * self.row_height + self.y(point)).cast_signed()
    }

    /// Returns how many pixels to scroll for one tick of a drag. The further out the point is, the faster it goes.
    pub fn autoscroll_pixels(&self, point: Point) -> isize {
        let row_height = self.row_height.max(1).cast_signed();
        let overshoot = self.overshoot(point);
        row_height * (overshoot / row_height + overshoot.signum())
    }

    /// Like [`half_cells`](Self::half_cells), for the end of a selection. Above the area means from the start of its top
    /// row, and below it to the end of its last.
    pub fn selecting_half_cells(&self, point: Point) -> usize {
        match self.overshoot(point) {
            ..0 => 0,
            0 => self.half_cells(point),
            1.. => usize::MAX / 2,
        }
    }

    /// Returns how many half cells the point is from the area's left edge.
    pub fn half_cells(&self, point: Point) -> usize {
        (2 * point.column + usize::from(point.right_half)).saturating_sub(2 * self.area.x)
    }
}

/// Something that can be clicked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Prompt,
    /// The content of a tab, wherever it has no target of its own.
    View,
    Fold(EntryId),
    FoldReasoning(EntryId),
    /// The heading of the run of reads and searches that starts with this entry.
    FoldRun(EntryId),
    /// The copy button of the code block that starts at this anchor.
    CopyCode(Anchor),
    /// The button that puts that block on the shell's command line.
    CodeToShell(Anchor),
    /// A picture or an attached file, by its index among those that the frame has painted.
    Viewable(usize),
    /// The button that takes that out of the draft.
    RemoveFromDraft(usize),
    Scrollbar,
    Change(ChangeTarget),
    /// A button of the view or the dialog that has painted it.
    Toolbar(Action),
    /// A button of the window's own.
    Button(Action),
    /// The edge between the transcript and the tab beside it.
    Divider,
    Tab(usize),
    CloseTab(usize),
    Session(usize),
    SearchSessions,
    /// The body of a dialog.
    Dialog,
    /// A dialog's button or row.
    Choice(usize),
}

impl Target {
    /// Returns whether it is of a kind that views paint.
    pub fn is_in_view(self) -> bool {
        use Target::*;
        matches!(
            self,
            View | Fold(_)
                | FoldReasoning(_)
                | FoldRun(_)
                | CopyCode(_)
                | CodeToShell(_)
                | Scrollbar
                | Change(_)
                | Toolbar(_)
        )
    }
}

/// An area of the window in which a click reaches a target.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    columns: Range<usize>,
    pixels: Range<isize>,
    pub target: Target,
    /// The layer that painted it, by its place in the stack.
    pub layer: Option<usize>,
}

impl Hit {
    pub fn contains(&self, point: Point) -> bool {
        self.columns.contains(&point.column) && self.pixels.contains(&point.y)
    }

    /// Returns a point in each of its columns, halfway down.
    pub(crate) fn points(&self) -> impl Iterator<Item = Point> {
        let y = self.pixels.start.midpoint(self.pixels.end);
        self.columns.clone().map(move |column| Point { column, y, ..Point::default() })
    }
}

/// How the mouse pointer looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointerShape {
    Arrow,
    Text,
    Hand,
    Resize,
}

/// All that the window shows at one moment: panes of cells, hit areas, the title and when to draw again.
pub struct Frame {
    pub viewport: Viewport,
    pub panes: Vec<Pane>,
    /// The clickable areas, back to front.
    pub hits: Vec<Hit>,
    /// What a screen reader is told, or `None` unless one is listening.
    pub nodes: Option<Vec<Node>>,
    /// The text cursor's cell, beside which an input method puts its candidates.
    pub caret: Option<Rect>,
    pub title: String,
    /// When the frame goes out of date by itself.
    pub wake: Option<Instant>,
    pub pointer: PointerShape,
    pub(crate) theme: Theme,
    pub(crate) plain_borders: bool,
    pub(crate) masker: Option<Arc<Masker>>,
    /// The contrast ratio that all text is raised to when the frame is done.
    pub(crate) min_contrast: Option<f64>,
    /// The panes whose colours are a program's own, which stay as they are whatever their contrast.
    pub(crate) exact_panes: Vec<usize>,
    /// The pane being painted.
    pub(crate) current: usize,
    /// The layer being painted.
    pub(crate) layer: Option<usize>,
    /// The node whose children are being painted.
    pub(crate) parent_node: Option<NodeId>,
    /// The keys that were last painted in a border, in words.
    pub(crate) spoken_hints: String,
}

impl Frame {
    pub fn new(viewport: Viewport, theme: Theme) -> Self {
        let area = Rect { x: 0, y: 0, width: viewport.columns, height: viewport.rows };
        let panes = vec![Pane::new(area, 0, theme.colour(Role::Surface))];
        Self {
            viewport,
            panes,
            hits: Vec::new(),
            nodes: None,
            caret: None,
            title: String::new(),
            wake: None,
            pointer: PointerShape::Arrow,
            theme,
            plain_borders: false,
            masker: None,
            min_contrast: None,
            exact_panes: Vec::new(),
            current: 0,
            layer: None,
            parent_node: None,
            spoken_hints: String::new(),
        }
    }

    pub fn area(&self) -> Rect {
        self.panes[0].clip
    }

    pub fn background(&self) -> Rgb {
        self.theme.colour(Role::Surface)
    }

    /// Paints on a new pane above all the earlier ones. Coordinates stay those of the window.
    pub fn with_pane<T>(&mut self, clip: Rect, scroll: usize, paint: impl FnOnce(&mut Self) -> T) -> T {
        let below = std::mem::replace(&mut self.current, self.panes.len());
        self.panes.push(Pane::new(clip, scroll, self.background()));
        let result = paint(self);
        self.current = below;
        result
    }

    pub(crate) fn hit(&mut self, area: Rect, target: Target) {
        let Pane { clip, scroll, .. } = self.panes[self.current];
        let height = self.viewport.row_height;
        let pixel = |row: usize| {
            (row * height).saturating_sub(scroll).clamp(clip.y * height, clip.bottom() * height).cast_signed()
        };
        self.hits.push(Hit {
            columns: area.columns(),
            pixels: pixel(area.y)..pixel(area.bottom()),
            target,
            layer: self.layer,
        });
    }

    /// Returns `text` with its secrets masked. Use it before cutting or wrapping, after which they could not be found.
    pub(crate) fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.masker.as_ref().map_or(text.into(), |masker| masker.apply(text))
    }

    pub(crate) fn painted_area(&self, area: Rect) -> PaintedArea {
        PaintedArea { area, row_height: self.viewport.row_height }
    }

    pub(crate) fn wake_at(&mut self, time: Instant) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    /// Returns the screen as text.
    pub fn text(&self) -> String {
        let mut screen = vec![vec![String::new(); self.viewport.columns]; self.viewport.rows];
        for pane in &self.panes {
            for (line, row) in screen.iter_mut().skip(pane.clip.y).take(pane.clip.height).zip(&pane.rows) {
                for (place, text) in line.iter_mut().skip(pane.clip.x).zip(row.texts()) {
                    *place = text;
                }
            }
        }
        screen.iter().map(|line| format!("{}\n", line.concat().trim_end())).collect()
    }
}
