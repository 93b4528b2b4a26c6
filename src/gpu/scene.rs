//! The fills and glyphs that draw some patches.

use std::ops::Range;

use super::damage::REACH;
use super::geometry::Pixels;
use super::patch::Patch;
use super::shaper::{Letters, Text};
use crate::ui::grid::{CLUSTER, COVERED, Cell, RUN, Rgb};

pub struct Glyph<'a> {
    pub text: Text<'a>,
    /// The left and top of its cells.
    pub corner: [i32; 2],
    pub bounds: Pixels,
    pub ink: Rgb,
}

#[derive(Default)]
pub struct Scene<'a> {
    pub fills: Vec<(Pixels, Rgb)>,
    pub glyphs: Vec<Glyph<'a>>,
    /// The colour that the target is cleared to, which then needs no fills.
    cleared: Option<Rgb>,
}

impl<'a> Scene<'a> {
    pub fn on(cleared: Option<Rgb>) -> Self {
        Self { cleared, ..Self::default() }
    }

    pub fn add(&mut self, patch: &Patch<'a>) {
        self.add_fills(patch);
        self.add_glyphs(patch);
        self.add_runs(patch);
    }

    /// Those of the cells beside it too, whose ink may reach in.
    pub fn add_glyphs(&mut self, patch: &Patch<'a>) {
        let Patch { row, cells, .. } = patch;
        for column in cells.start.saturating_sub(REACH)..row.cells.len().min(cells.end + REACH) {
            let cell = &row.cells[column];
            let letters = match cell.symbol {
                ' ' | COVERED | RUN => None,
                CLUSTER => Some(Letters::Several(row.cluster(column).into())),
                letter => Some(Letters::One(letter)),
            };
            if let Some(letters) = letters {
                self.add_glyph(patch, letters, column..column + 1 + usize::from(cell.wide));
            }
        }
    }

    /// They go over the glyphs of the cells.
    pub fn add_runs(&mut self, patch: &Patch<'a>) {
        for run in &patch.row.runs {
            self.add_glyph(patch, Letters::Several(patch.row.word(run).into()), run.columns.clone());
        }
    }

    fn add_glyph(&mut self, patch: &Patch<'a>, letters: Letters<'a>, cells: Range<usize>) {
        let (cell, place, width) = (&patch.row.cells[cells.start], patch.place(cells.clone()), patch.metrics.width);
        let overhang = Pixels { left: place.left - width, right: place.right + width, ..place };
        if let Some(bounds) = overhang.within(patch.bounds) {
            let text = Text { letters, face: cell.face, cells: cells.len() };
            self.glyphs.push(Glyph { text, corner: [place.left, place.top], bounds, ink: cell.ink });
        }
    }

    pub fn add_fills(&mut self, patch: &Patch) {
        let (cells, metrics, mut start) = (&patch.row.cells[patch.cells.clone()], patch.metrics, patch.cells.start);
        // Software rasterisers pay by the rectangle, so neighbours share one.
        for alike in cells.chunk_by(|a, b| a.fill == b.fill) {
            if Some(alike[0].fill) != self.cleared {
                self.fills.push((patch.part(start..start + alike.len()).bounds, alike[0].fill));
            }
            start += alike.len();
        }
        let is_marked = |cell: &Cell| cell.underline || cell.strike || cell.cursor;
        for (column, cell) in patch.cells.clone().zip(cells).filter(|(_, cell)| is_marked(cell)) {
            let area = patch.place(column..column + 1);
            let rule = |y: i32| (Pixels { top: area.top + y, bottom: area.top + y + metrics.stroke, ..area }, cell.ink);
            let marks = [
                cell.underline.then(|| rule(metrics.baseline + 2 * metrics.stroke)),
                cell.strike.then(|| rule(metrics.baseline - metrics.font_size / 3)),
                cell.cursor.then(|| (Pixels { right: area.left + 2 * metrics.stroke, ..area }, patch.row.cursor)),
            ];
            let cut = |(area, colour): (Pixels, Rgb)| Some((area.within(patch.bounds)?, colour));
            self.fills.extend(marks.into_iter().flatten().filter_map(cut));
        }
    }
}
