//! Finds the cells of a large frame that are alike, so that each kind is drawn once and copied to its places.
//!
//! A screen of text has few kinds, and glyphon takes several times as long for a glyph as we do for a copy.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::copies::CellCopy;
use super::geometry::{CellMetrics, Geometry, Pixels};
use super::glyphs::Glyphs;
use super::likeness::{Likeness, likenesses};
use super::patch::Patch;
use super::scene::Scene;

/// With fewer, tiles would cost more than they save.
const LEAST_CELLS_PER_TILE: usize = 8;

pub struct Tiles {
    /// It draws the tiles, in rows no wider than the window.
    pub scene: Scene,
    pub copies: Vec<CellCopy>,
    /// The left and top of each.
    corners: HashMap<Likeness, [i32; 2]>,
    most: usize,
    columns: usize,
    metrics: CellMetrics,
}

impl Tiles {
    /// For so many `cells` of a window.
    pub fn new(geometry: Geometry, cells: usize) -> Self {
        Self {
            scene: Scene::default(),
            copies: Vec::with_capacity(cells),
            corners: HashMap::default(),
            most: cells / LEAST_CELLS_PER_TILE,
            columns: geometry.viewport().columns,
            metrics: geometry.cell,
        }
    }

    /// In pixels.
    pub fn size(&self) -> [u32; 2] {
        let (columns, rows) = (self.corners.len().min(self.columns), self.corners.len().div_ceil(self.columns));
        [columns as u32 * self.metrics.width as u32, rows as u32 * self.metrics.height as u32]
    }

    /// What cannot be copied goes to `rest`.
    pub fn add(&mut self, patch: &Patch, glyphs: &mut Glyphs, rest: &mut Scene) {
        rest.add_fills(patch);
        let (mut start, mut untiled) = (patch.cells.start, Vec::new());
        for (column, likeness) in likenesses(patch, glyphs) {
            let is_bare = |likeness: Likeness| patch.row.cells[column].symbol == ' ' && !likeness.has_spill();
            if likeness.is_some_and(|likeness| is_bare(likeness) || self.copy(patch, column, likeness)) {
                untiled.extend((start < column).then_some(start..column));
                start = column + 1;
            }
        }
        untiled.extend((start < patch.cells.end).then_some(start..patch.cells.end));
        untiled.into_iter().for_each(|cells| rest.add_glyphs(&patch.part(cells)));
    }

    /// `false` if it would take a new tile, and there are too many.
    fn copy(&mut self, patch: &Patch, column: usize, likeness: Likeness) -> bool {
        let (count, CellMetrics { width, height, .. }) = (self.corners.len(), self.metrics);
        let [left, top] = match self.corners.entry(likeness) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(_) if count >= self.most => return false,
            Entry::Vacant(new) => {
                let (left, top) = ((count % self.columns) as i32 * width, (count / self.columns) as i32 * height);
                self.scene.add(&patch.moved(column, Pixels { left, top, right: left + width, bottom: top + height }));
                *new.insert([left, top])
            }
        };
        let place = patch.place(column..column + 1);
        self.copies.push(CellCopy::new(patch.part(column..column + 1).bounds, [left - place.left, top - place.top]));
        true
    }
}
