//! The pixels of cells that have been drawn before, for a mirror to copy.
//!
//! A software adapter takes longer to wake its threads than we take for all the rest of a keystroke.

use std::ops::Range;

use foldhash::HashMap;

use super::damage::Damage;
use super::geometry::Geometry;
use super::glyphs::Glyphs;
use super::likeness::{Likeness, Likenesses};
use super::patch::{Patch, patches};
use crate::ui::grid::Pane;

const MOST_PIXELS: usize = 1 << 19;

#[derive(Default)]
pub struct Stamps {
    likenesses: Likenesses,
    epoch: usize,
    /// By likeness.
    pixels: HashMap<u32, Box<[u32]>>,
}

/// A frame, and the pixels that are to show it.
pub struct Sheet<'a> {
    pub panes: &'a [Pane],
    pub glyphs: &'a mut Glyphs,
    pub geometry: Geometry,
    pub pixels: &'a mut [u32],
}

/// Where in the window's pixels each row of a cell's is, as far as the patch shows them.
fn places(patch: &Patch, column: usize, geometry: Geometry) -> impl Iterator<Item = Range<usize>> + use<> {
    let (area, width) = (patch.part(column..column + 1).bounds, geometry.size[0] as i32);
    (area.top..area.bottom).map(move |y| (y * width + area.left) as usize..(y * width + area.right) as usize)
}

impl Stamps {
    /// Repairs the patches for which it has every cell, and returns the others.
    pub fn apply(&mut self, damage: &Damage, Sheet { panes, glyphs, geometry, pixels }: Sheet) -> Damage {
        self.make_room(geometry, glyphs.epoch);
        let mut rest = Damage::default();
        for patch in patches(panes, damage, geometry) {
            let cut_off = (patch.bounds.top - patch.place(0..0).top) as usize;
            let is_done = self.likenesses_of(&patch, glyphs).all(|(column, likeness)| {
                let Some(stamp) = likeness.and_then(|likeness| self.pixels.get(&likeness.number)) else { return false };
                let rows = stamp.chunks(geometry.cell.width as usize).skip(cut_off);
                places(&patch, column, geometry).zip(rows).for_each(|(place, row)| pixels[place].copy_from_slice(row));
                true
            });
            if !is_done {
                rest.add_pixels(patch.bounds, geometry);
            }
        }
        rest
    }

    /// Keeps what has just been `drawn`.
    pub fn take(&mut self, drawn: &Damage, Sheet { panes, glyphs, geometry, pixels }: Sheet) {
        let is_uncut = |patch: &Patch| patch.bounds == patch.place(patch.cells.clone());
        for patch in patches(panes, drawn, geometry).into_iter().filter(is_uncut) {
            self.make_room(geometry, glyphs.epoch);
            for (column, likeness) in self.likenesses_of(&patch, glyphs) {
                let stamp = || places(&patch, column, geometry).flat_map(|place| &pixels[place]).copied().collect();
                if let Some(likeness) = likeness {
                    self.pixels.entry(likeness.number).or_insert_with(stamp);
                }
            }
        }
    }

    /// By column. A stamp has all the ink of its cell, so a row with runs has none.
    fn likenesses_of(
        &mut self,
        patch: &Patch,
        glyphs: &mut Glyphs,
    ) -> impl Iterator<Item = (usize, Option<Likeness>)> + use<> {
        let has_runs = !patch.row.runs.is_empty();
        patch.cells.clone().zip(if has_runs {
            vec![None; patch.cells.len()]
        } else {
            self.likenesses.of(patch, glyphs)
        })
    }

    fn make_room(&mut self, Geometry { cell, .. }: Geometry, epoch: usize) {
        let is_full = self.likenesses.count() * (cell.width * cell.height) as usize > MOST_PIXELS;
        if is_full || self.epoch != epoch {
            *self = Self { epoch, ..Self::default() };
        }
    }
}
