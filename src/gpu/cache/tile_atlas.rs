//! A texture with a tile for each distinct cell, from which a large frame is copied together.
//!
//! A screen of text has few distinct cells, and glyphon takes many times as long for a glyph as we do for a copy.

use super::cell_key::CellKeys;
use crate::gpu::draw::copies::CellCopy;
use crate::gpu::draw::pipeline;
use crate::gpu::draw::scene::Scene;
use crate::gpu::geometry::{Geometry, PixelRect};
use crate::gpu::row_span::RowSpan;
use crate::gpu::text::glyphs::GlyphRenderer;

pub const MAX_TILES: usize = 8192;

/// The texture of cell tiles, and where on it each cell key's tile is.
pub struct TileAtlas {
    pub texture: wgpu::Texture,
    pub geometry: Geometry,
    cell_keys: CellKeys,
    epoch: usize,
    /// The left and top of each tile that has been drawn, by the number of its cell key.
    corners: Vec<Option<[i32; 2]>>,
}

/// The tiles to draw and the copies to make for one frame.
#[derive(Default)]
pub struct Tiling<'a> {
    /// The scene that draws the new tiles.
    pub new: Scene<'a>,
    pub copies: Vec<CellCopy>,
}

impl TileAtlas {
    /// Makes an atlas for a `window` of more than [`MAX_TILES`] cells. Being no larger than that window, it is within
    /// the device's limits.
    pub fn new(device: &wgpu::Device, format: wgpu::TextureFormat, window: Geometry, epoch: usize) -> Self {
        let columns = window.viewport().columns.min(MAX_TILES);
        let rows = MAX_TILES / columns;
        let geometry = Geometry::new(window.pixels(0..columns, 0..rows).size(), window.cell);
        Self {
            texture: pipeline::texture(device, geometry.size, format),
            geometry,
            cell_keys: CellKeys::default(),
            epoch,
            corners: vec![None; columns * rows],
        }
    }

    pub fn is_spent(&self, epoch: usize) -> bool {
        self.epoch != epoch || self.cell_keys.count() >= self.corners.len()
    }

    /// Adds the copies and new tiles for a row span to `tiling`. What cannot be copied goes to `rest`.
    pub fn add<'a>(
        &mut self,
        row_span: &RowSpan<'a>,
        glyphs: &mut GlyphRenderer,
        tiling: &mut Tiling<'a>,
        rest: &mut Scene<'a>,
    ) {
        rest.add_fills(row_span);
        let mut untiled = row_span.cells.start;
        for (column, cell_key) in row_span.cells.clone().zip(self.cell_keys.of(row_span, glyphs)) {
            let Some(cell_key) = cell_key.filter(|cell_key| (cell_key.number as usize) < self.corners.len()) else {
                continue;
            };
            if untiled < column {
                rest.add_glyphs(&row_span.part(untiled..column));
            }
            untiled = column + 1;
            if cell_key.has_glyphs {
                let number = cell_key.number as usize;
                let place = row_span.place(column..column + 1);
                let [left, top] = self.corners[number].unwrap_or_else(|| self.draw(number, row_span, column, tiling));
                let bounds = PixelRect { left: place.left, right: place.right, ..row_span.bounds };
                tiling.copies.push(CellCopy::new(bounds, [left - place.left, top - place.top]));
            }
        }
        if untiled < row_span.cells.end {
            rest.add_glyphs(&row_span.part(untiled..row_span.cells.end));
        }
        rest.add_runs(row_span);
    }

    #[cold]
    fn draw<'a>(&mut self, number: usize, row_span: &RowSpan<'a>, column: usize, tiling: &mut Tiling<'a>) -> [i32; 2] {
        let columns = self.geometry.viewport().columns;
        let x = number % columns;
        let y = number / columns;
        let tile = self.geometry.pixels(x..x + 1, y..y + 1);
        let moved = row_span.moved(column, tile);
        tiling.new.add_fills(&moved);
        tiling.new.add_glyphs(&moved);
        *self.corners[number].insert([tile.left, tile.top])
    }
}
