//! The fills and glyphs that draw some row spans.

use std::ops::Range;

use crate::gpu::damage::REACH;
use crate::gpu::geometry::PixelRect;
use crate::gpu::row_span::RowSpan;
use crate::gpu::text::shaper::{Letters, Text};
use crate::ui::canvas::grid::{CLUSTER, COVERED, Cell, RUN, Rgb};

/// A cluster or a word to draw, with its place, clip and colour.
pub struct Glyph<'a> {
    pub text: Text<'a>,
    /// The left and top of its cells, in pixels.
    pub corner: [i32; 2],
    pub bounds: PixelRect,
    pub fg: Rgb,
}

/// The rectangles and glyphs of one render pass.
pub struct Scene<'a> {
    pub fills: Vec<(PixelRect, Rgb)>,
    pub glyphs: Vec<Glyph<'a>>,
    /// The colour that the target is cleared to, which then needs no fills.
    cleared: Option<Rgb>,
}

impl<'a> Scene<'a> {
    pub fn of(row_spans: &[RowSpan<'a>], cleared: Option<Rgb>) -> Self {
        let cells = row_spans.iter().map(|row_span| row_span.cells.len()).sum();
        let mut scene = Self { fills: Vec::new(), glyphs: Vec::with_capacity(cells), cleared };
        for row_span in row_spans {
            scene.add_fills(row_span);
            scene.add_glyphs(row_span);
            scene.add_runs(row_span);
        }
        scene
    }

    /// Adds the glyphs of a row span, and those of the cells beside it, whose ink may reach in.
    fn add_glyphs(&mut self, row_span: &RowSpan<'a>) {
        let RowSpan { row, cells, .. } = row_span;
        for column in cells.start.saturating_sub(REACH)..row.cells.len().min(cells.end + REACH) {
            let cell = &row.cells[column];
            let letters = match cell.symbol {
                ' ' | COVERED | RUN => None,
                CLUSTER => Some(Letters::Several(row.cluster(column).into())),
                letter => Some(Letters::One(letter)),
            };
            if let Some(letters) = letters {
                self.add_glyph(row_span, letters, column..column + 1 + usize::from(cell.wide));
            }
        }
    }

    /// Adds the row's runs, which go over the glyphs of the cells.
    fn add_runs(&mut self, row_span: &RowSpan<'a>) {
        for run in &row_span.row.runs {
            self.add_glyph(row_span, Letters::Several(row_span.row.word(run).into()), run.columns.clone());
        }
    }

    fn add_glyph(&mut self, row_span: &RowSpan<'a>, letters: Letters<'a>, cells: Range<usize>) {
        let cell = &row_span.row.cells[cells.start];
        let place = row_span.place(cells.clone());
        let width = row_span.metrics.width;
        let overhang = PixelRect { left: place.left - width, right: place.right + width, ..place };
        if let Some(bounds) = overhang.within(row_span.bounds) {
            let has_room_after = row_span.row.has_room_after(cells.start);
            let text = Text { letters, face: cell.face, cells: cells.len(), has_room_after };
            self.glyphs.push(Glyph { text, corner: [place.left, place.top], bounds, fg: cell.fg });
        }
    }

    fn add_fills(&mut self, row_span: &RowSpan) {
        let cells = &row_span.row.cells[row_span.cells.clone()];
        let metrics = row_span.metrics;
        let mut start = row_span.cells.start;
        // Software rasterisers pay by the rectangle, so neighbours share one.
        for alike in cells.chunk_by(|a, b| a.bg == b.bg) {
            if Some(alike[0].bg) != self.cleared {
                self.fills.push((row_span.part(start..start + alike.len()).bounds, alike[0].bg));
            }
            start += alike.len();
        }
        let is_marked = |cell: &Cell| cell.underline || cell.strike || cell.cursor;
        for (column, cell) in row_span.cells.clone().zip(cells).filter(|(_, cell)| is_marked(cell)) {
            let area = row_span.place(column..column + 1);
            let rule =
                |y: i32| (PixelRect { top: area.top + y, bottom: area.top + y + metrics.stroke, ..area }, cell.fg);
            let marks = [
                cell.underline.then(|| rule(metrics.baseline + 2 * metrics.stroke)),
                cell.strike.then(|| rule(metrics.baseline - metrics.font_size / 3)),
                cell.cursor.then(|| (PixelRect { right: area.left + 2 * metrics.stroke, ..area }, row_span.row.cursor)),
            ];
            let cut = |(area, colour): (PixelRect, Rgb)| Some((area.within(row_span.bounds)?, colour));
            self.fills.extend(marks.into_iter().flatten().filter_map(cut));
        }
    }
}
