//! The pixels of cells that have been drawn before, for the framebuffer in main memory to copy.
//!
//! A software adapter takes longer to wake its threads than we take for all the rest of a keystroke.

use std::ops::Range;

use foldhash::HashMap;

use super::cell_key::{CellKey, CellKeys};
use crate::gpu::Renderer;
use crate::gpu::damage::Damage;
use crate::gpu::draw::pictures;
use crate::gpu::geometry::Geometry;
use crate::gpu::row_span::{RowSpan, row_spans};
use crate::gpu::text::glyphs::GlyphRenderer;

const MAX_PIXELS: usize = 1 << 19;

/// The pixels of each distinct cell that has been drawn, in main memory.
#[derive(Default)]
pub struct CellPixelCache {
    cell_keys: CellKeys,
    epoch: usize,
    /// Each cell's pixels, by the number of its key.
    pixels: HashMap<u32, Box<[u32]>>,
}

/// Returns where each row of a cell's pixels lies among the window's, as far as the row span shows them.
fn places(row_span: &RowSpan, column: usize, geometry: Geometry) -> impl Iterator<Item = Range<usize>> + use<> {
    let area = row_span.part(column..column + 1).bounds;
    let width = geometry.size[0] as i32;
    (area.top..area.bottom).map(move |y| (y * width + area.left) as usize..(y * width + area.right) as usize)
}

impl CellPixelCache {
    /// Repairs the row spans for which the cache has every cell, and returns the damage that is left.
    pub fn apply(&mut self, damage: &Damage, renderer: &mut Renderer, pixels: &mut [u32]) -> Damage {
        let geometry = renderer.geometry();
        let Renderer { drawn: panes, glyphs, .. } = renderer;
        self.make_room(geometry, glyphs.epoch);
        let mut rest = Damage::default();
        for row_span in row_spans(panes, damage, geometry) {
            let cut_off = (row_span.bounds.top - row_span.place(0..0).top) as usize;
            let is_done = self.cell_keys_of(&row_span, glyphs).all(|(column, cell_key)| {
                let Some(cell) = cell_key.and_then(|cell_key| self.pixels.get(&cell_key.number)) else { return false };
                let rows = cell.chunks(geometry.cell.width as usize).skip(cut_off);
                for (place, row) in places(&row_span, column, geometry).zip(rows) {
                    pixels[place].copy_from_slice(row);
                }
                true
            });
            if is_done {
                pictures::write(&row_span, pixels, geometry.size[0] as usize);
            } else {
                rest.add_pixels(row_span.bounds, geometry);
            }
        }
        rest
    }

    /// Keeps what has just been `drawn`.
    pub fn keep(&mut self, drawn: &Damage, renderer: &mut Renderer, pixels: &[u32]) {
        let geometry = renderer.geometry();
        let Renderer { drawn: panes, glyphs, .. } = renderer;
        let is_uncut = |row_span: &RowSpan| row_span.bounds == row_span.place(row_span.cells.clone());
        let shows_its_cells = |row_span: &RowSpan| row_span.row.pictures.is_empty();
        for row_span in row_spans(panes, drawn, geometry).into_iter().filter(is_uncut).filter(shows_its_cells) {
            self.make_room(geometry, glyphs.epoch);
            for (column, cell_key) in self.cell_keys_of(&row_span, glyphs) {
                let cell = || places(&row_span, column, geometry).flat_map(|place| &pixels[place]).copied().collect();
                if let Some(cell_key) = cell_key {
                    self.pixels.entry(cell_key.number).or_insert_with(cell);
                }
            }
        }
    }

    /// Returns each column with its cell's key. A cached cell holds all the ink in it, so a row with runs has no keys.
    fn cell_keys_of(
        &mut self,
        row_span: &RowSpan,
        glyphs: &mut GlyphRenderer,
    ) -> impl Iterator<Item = (usize, Option<CellKey>)> + use<> {
        let has_runs = !row_span.row.runs.is_empty();
        row_span.cells.clone().zip(if has_runs {
            vec![None; row_span.cells.len()]
        } else {
            self.cell_keys.of(row_span, glyphs)
        })
    }

    fn make_room(&mut self, Geometry { cell, .. }: Geometry, epoch: usize) {
        let is_full = self.cell_keys.count() * (cell.width * cell.height) as usize > MAX_PIXELS;
        if is_full || self.epoch != epoch {
            *self = Self { epoch, ..Self::default() };
        }
    }
}
