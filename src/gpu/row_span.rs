//! Cuts some damage into the parts of rows that show in it.
//!
//! Each pixel belongs to the topmost pane over it. So row spans never overlap, and one batch draws any stack of panes,
//! with no scissor.

use std::ops::Range;

use super::damage::Damage;
use super::geometry::{CellMetrics, Geometry, PixelRect};
use crate::ui::canvas::grid::{Pane, Row};

/// Some adjacent cells of a pane's row, and the pixels in which they show.
pub struct RowSpan<'a> {
    pub row: &'a Row,
    pub cells: Range<usize>,
    /// The pixels of those cells, less any that have scrolled into another row of the window.
    pub bounds: PixelRect,
    pub metrics: CellMetrics,
    /// The left and top of the row's first cell.
    corner: [i32; 2],
}

impl RowSpan<'_> {
    /// Returns where any cells of the row fall, without cutting them to the bounds.
    pub fn place(&self, cells: Range<usize>) -> PixelRect {
        let [x, top] = self.corner;
        let across = |column| column as i32 * self.metrics.width;
        PixelRect {
            left: x + across(cells.start),
            top,
            right: x + across(cells.end),
            bottom: top + self.metrics.height,
        }
    }

    pub fn part(&self, cells: Range<usize>) -> Self {
        let PixelRect { left, right, .. } = self.place(cells.clone());
        Self { cells, bounds: PixelRect { left, right, ..self.bounds }, ..*self }
    }
}

pub fn row_spans<'a>(panes: &'a [Pane], damage: &Damage, geometry: Geometry) -> Vec<RowSpan<'a>> {
    let mut row_spans = Vec::new();
    for (y, columns) in damage.rows() {
        let mut open = vec![columns];
        for pane in panes.iter().rev().filter(|pane| (pane.clip.y..pane.clip.bottom()).contains(&y)) {
            let left = pane.clip.x;
            let right = pane.clip.right();
            for columns in std::mem::take(&mut open) {
                row_spans.extend(of_pane(pane, y, columns.start.max(left)..columns.end.min(right), geometry));
                open.extend([columns.start..columns.end.min(left), columns.start.max(right)..columns.end]);
            }
            open.retain(|columns| !columns.is_empty());
        }
    }
    row_spans
}

/// Returns a pane's spans in one row of the window. A scrolled pane shows parts of two rows there.
fn of_pane(pane: &Pane, y: usize, columns: Range<usize>, geometry: Geometry) -> impl Iterator<Item = RowSpan<'_>> {
    let clip = pane.clip;
    let area = geometry.pixels(columns.clone(), y..y + 1);
    (clip.y..).zip(&pane.rows).skip(y - clip.y).take(2).filter_map(move |(y, row)| {
        let whole = geometry.pixels(clip.columns(), y..y + 1).lowered(-(pane.scroll as i32));
        let bounds = whole.within(area)?;
        let cells = columns.start - clip.x..columns.end - clip.x;
        Some(RowSpan { row, cells, bounds, metrics: geometry.cell, corner: [whole.left, whole.top] })
    })
}
