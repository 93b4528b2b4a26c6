//! The fills and glyphs that repair some damage.
//!
//! Each pixel belongs to the topmost pane over it, and everything is cut to the damaged cells
//! here. So one batch of fills and one of glyphs draw any stack of panes, with no scissor.

use std::ops::Range;

use super::damage::{Damage, REACH};
use super::geometry::{Geometry, Pixels};
use super::shaper::Text;
use crate::ui::grid::{Cell, Pane, Rgb, Row, Symbol};

pub struct Glyph {
    pub text: Text,
    /// The left and top of its cells.
    pub corner: [i32; 2],
    pub bounds: Pixels,
    pub ink: Rgb,
}

pub struct Scene {
    pub fills: Vec<(Pixels, Rgb)>,
    pub glyphs: Vec<Glyph>,
    geometry: Geometry,
    /// The colour that the target has been cleared to, which then needs no fills.
    cleared: Option<Rgb>,
}

impl Scene {
    pub fn new(panes: &[Pane], damage: &Damage, geometry: Geometry, cleared: Option<Rgb>) -> Self {
        let glyphs = Vec::with_capacity(damage.rows().map(|(_, columns)| columns.len()).sum());
        let mut scene = Self { fills: Vec::new(), glyphs, geometry, cleared };
        for (y, columns) in damage.rows() {
            let mut open = vec![columns];
            for pane in panes.iter().rev().filter(|pane| (pane.clip.y..pane.clip.bottom()).contains(&y)) {
                let (left, right) = (pane.clip.x, pane.clip.right());
                for columns in std::mem::take(&mut open) {
                    scene.add_patch(pane, y, columns.start.max(left)..columns.end.min(right));
                    open.extend([columns.start..columns.end.min(left), columns.start.max(right)..columns.end]);
                }
                open.retain(|columns| !columns.is_empty());
            }
        }
        scene
    }

    fn add_patch(&mut self, pane: &Pane, y: usize, columns: Range<usize>) {
        if columns.is_empty() {
            return;
        }
        let (geometry, first) = (self.geometry, y - pane.clip.y);
        let patch = geometry.pixels(columns.clone(), y..y + 1);
        let cells = (columns.start - pane.clip.x).saturating_sub(REACH)
            ..(columns.end - pane.clip.x + REACH).min(pane.clip.width);
        for (index, row) in pane.rows.iter().enumerate().skip(first).take(1 + usize::from(pane.scroll > 0)) {
            let place = |cells: Range<usize>| {
                let (x, y) = (pane.clip.x, pane.clip.y + index);
                geometry.pixels(x + cells.start..x + cells.end, y..y + 1).lowered(-(pane.scroll as i32))
            };
            self.add_fills(row, cells.clone(), &place, patch);

            let singles = cells
                .clone()
                .filter(|column| !matches!(row.cells[*column].symbol, Symbol::Char(' ') | Symbol::Covered));
            let singles = singles.map(|column| {
                (row.cells[column].symbol.clone(), column..column + 1 + usize::from(row.cells[column].wide))
            });
            for (symbol, cells) in
                singles.chain(row.runs.iter().map(|run| (Symbol::Cluster(run.text.clone()), run.columns())))
            {
                let (cell, place) = (&row.cells[cells.start], place(cells.clone()));
                let overhang = Pixels {
                    left: place.left - geometry.cell.width,
                    right: place.right + geometry.cell.width,
                    ..place
                };
                if let Some(bounds) = overhang.within(patch) {
                    let text = Text { symbol, face: cell.face, cells: cells.len() };
                    self.glyphs.push(Glyph { text, corner: [place.left, place.top], bounds, ink: cell.ink });
                }
            }
        }
    }

    fn add_fills(&mut self, row: &Row, cells: Range<usize>, place: &dyn Fn(Range<usize>) -> Pixels, patch: Pixels) {
        let mut start = cells.start;
        // Software rasterisers pay by the rectangle, so neighbours share one.
        for alike in row.cells[cells.clone()].chunk_by(|a, b| a.fill == b.fill) {
            if Some(alike[0].fill) != self.cleared {
                self.fills.extend(place(start..start + alike.len()).within(patch).map(|area| (area, alike[0].fill)));
            }
            start += alike.len();
        }
        let metrics = self.geometry.cell;
        let is_marked = |cell: &Cell| cell.underline || cell.strike || cell.cursor.is_some();
        for (column, cell) in cells.map(|column| (column, &row.cells[column])).filter(|(_, cell)| is_marked(cell)) {
            let area = place(column..column + 1);
            let rule = |y: i32| (Pixels { top: area.top + y, bottom: area.top + y + metrics.stroke, ..area }, cell.ink);
            let marks = [
                cell.underline.then(|| rule(metrics.baseline + 2 * metrics.stroke)),
                cell.strike.then(|| rule(metrics.baseline - metrics.font_size / 3)),
                cell.cursor.map(|colour| (Pixels { right: area.left + 2 * metrics.stroke, ..area }, colour)),
            ];
            self.fills
                .extend(marks.into_iter().flatten().filter_map(|(area, colour)| Some((area.within(patch)?, colour))));
        }
    }
}
