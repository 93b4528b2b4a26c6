//! A texture with a tile for each likeness of cell, from which a large frame is copied together.
//!
//! A screen of text has few likenesses, and glyphon takes many times as long for a glyph as we do for a copy.

use super::copies::CellCopy;
use super::geometry::{Geometry, Pixels};
use super::glyphs::Glyphs;
use super::likeness::Likenesses;
use super::patch::Patch;
use super::pipeline;
use super::scene::Scene;

pub const MOST_TILES: usize = 8192;

pub struct Tiles {
    pub texture: wgpu::Texture,
    pub geometry: Geometry,
    likenesses: Likenesses,
    epoch: usize,
    /// By likeness: the left and top of its tile, once that has been drawn.
    corners: Vec<Option<[i32; 2]>>,
}

/// The work of one frame.
#[derive(Default)]
pub struct Tiling<'a> {
    /// It draws the tiles that are new.
    pub new: Scene<'a>,
    pub copies: Vec<CellCopy>,
}

impl Tiles {
    /// For a `window` of more than [`MOST_TILES`] cells. Being no larger than that, it is within the device's limits.
    pub fn new(device: &wgpu::Device, format: wgpu::TextureFormat, window: Geometry, epoch: usize) -> Self {
        let columns = window.viewport().columns.min(MOST_TILES);
        let rows = MOST_TILES / columns;
        let geometry = Geometry::new(window.pixels(0..columns, 0..rows).size(), window.cell);
        Self {
            texture: pipeline::texture(device, geometry.size, format),
            geometry,
            likenesses: Likenesses::default(),
            epoch,
            corners: vec![None; columns * rows],
        }
    }

    pub fn is_spent(&self, epoch: usize) -> bool {
        self.epoch != epoch || self.likenesses.count() >= self.corners.len()
    }

    /// What cannot be copied goes to `rest`.
    pub fn add<'a>(&mut self, patch: &Patch<'a>, glyphs: &mut Glyphs, tiling: &mut Tiling<'a>, rest: &mut Scene<'a>) {
        rest.add_fills(patch);
        let mut untiled = patch.cells.start;
        for (column, likeness) in patch.cells.clone().zip(self.likenesses.of(patch, glyphs)) {
            let Some(likeness) = likeness.filter(|likeness| (likeness.number as usize) < self.corners.len()) else {
                continue;
            };
            if untiled < column {
                rest.add_glyphs(&patch.part(untiled..column));
            }
            untiled = column + 1;
            if likeness.has_glyphs {
                let (number, place) = (likeness.number as usize, patch.place(column..column + 1));
                let [left, top] = self.corners[number].unwrap_or_else(|| self.draw(number, patch, column, tiling));
                let bounds = Pixels { left: place.left, right: place.right, ..patch.bounds };
                tiling.copies.push(CellCopy::new(bounds, [left - place.left, top - place.top]));
            }
        }
        if untiled < patch.cells.end {
            rest.add_glyphs(&patch.part(untiled..patch.cells.end));
        }
        rest.add_runs(patch);
    }

    #[cold]
    fn draw<'a>(&mut self, number: usize, patch: &Patch<'a>, column: usize, tiling: &mut Tiling<'a>) -> [i32; 2] {
        let columns = self.geometry.viewport().columns;
        let (x, y) = (number % columns, number / columns);
        let tile = self.geometry.pixels(x..x + 1, y..y + 1);
        let moved = patch.moved(column, tile);
        tiling.new.add_fills(&moved);
        tiling.new.add_glyphs(&moved);
        *self.corners[number].insert([tile.left, tile.top])
    }
}
