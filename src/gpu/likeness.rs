//! Tells which cells have the same pixels, so that one can be copied in place of drawing the other.

use std::ops::Range;

use foldhash::HashMap;
use smol_str::SmolStr;

use super::damage::REACH;
use super::glyphs::{Glyphs, Spill};
use super::patch::Patch;
use super::shaper::{Letters, Text};
use crate::ui::grid::{CLUSTER, COVERED, Cell, RUN, Rgb, Row};

#[derive(Clone, Copy, Default)]
pub struct Likeness {
    /// The same for cells with the same pixels. They are counted from 1.
    pub number: u32,
    pub has_glyphs: bool,
    spill: Spill,
}

/// All that decides the pixels of a cell. It is all numbers, since a large frame hashes tens of thousands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    cell: u128,
    /// The likenesses whose ink reaches in from the left and the right, a number for the cell's own
    /// cluster, and the colour of the cursor.
    others: u128,
}

impl Key {
    fn new(row: &Row, column: usize, [left, right, own]: [u32; 3]) -> Self {
        let (cell, Rgb([red, green, blue])) = (row.cells[column], row.cursor);
        let cursor = if cell.cursor { u32::from_le_bytes([red, green, blue, 0]) } else { 0 };
        Self { cell: bytemuck::cast(cell), others: bytemuck::cast([left, right, own, cursor]) }
    }
}

/// They hold for one [`Glyphs::epoch`].
#[derive(Default)]
pub struct Likenesses {
    known: HashMap<Key, Likeness>,
    /// A number for each that has several characters.
    clusters: HashMap<SmolStr, u32>,
}

impl Likenesses {
    pub fn count(&self) -> usize {
        self.known.len()
    }

    /// One for each cell, without the ink of any run. There is none in or beside a cluster whose spill is not known.
    pub fn of(&mut self, patch: &Patch, glyphs: &mut Glyphs) -> Vec<Option<Likeness>> {
        let (row, Range { start, end }) = (patch.row, patch.cells.clone());
        let (first, mut previous) = (start.saturating_sub(REACH), None);
        let alone: Vec<_> = (first..row.cells.len().min(end + 1))
            .map(|column| {
                previous = self.alone(row, column, previous, glyphs);
                previous
            })
            .collect();
        let beside = |index: usize| alone.get(index).copied().unwrap_or(Some(Likeness::default()));
        let in_row = |column: usize| {
            let index = column - first;
            let (left, own, right) = (beside(index.wrapping_sub(1))?, alone[index]?, beside(index + 1)?);
            if !(left.spill.right || right.spill.left) {
                return Some(own);
            }
            // The right half of a wide cluster has the left one's ink, whether that spills or not.
            let from_left = left.spill.right || row.cells[column].symbol == COVERED;
            let others = [left.number * u32::from(from_left), right.number * u32::from(right.spill.left), own.number];
            self.find(Key::new(row, column, others), true, || Some(own.spill))
        };
        (start..end).map(in_row).collect()
    }

    /// With no ink from other clusters.
    fn alone(&mut self, row: &Row, column: usize, previous: Option<Likeness>, glyphs: &mut Glyphs) -> Option<Likeness> {
        match row.cells[column] {
            Cell { symbol: CLUSTER, face, wide, .. } => {
                let (cluster, next) = (row.clusters.get(column)?, u32::try_from(self.clusters.len()).ok()?);
                let known = self.clusters.get(cluster).copied();
                let own = known.unwrap_or_else(|| *self.clusters.entry(cluster.clone()).or_insert(next));
                self.find(Key::new(row, column, [0, 0, own]), true, || {
                    glyphs.spill(Text {
                        letters: Letters::Several(cluster.clone()),
                        face,
                        cells: 1 + usize::from(wide),
                    })
                })
            }
            Cell { symbol: COVERED, .. } => {
                let Likeness { number, spill, .. } = previous?;
                self.find(Key::new(row, column, [number, 0, 0]), true, || Some(Spill { left: false, ..spill }))
            }
            Cell { symbol: ' ' | RUN, .. } => {
                self.find(Key::new(row, column, [0; 3]), false, || Some(Spill::default()))
            }
            Cell { symbol, face, wide, .. } => self.find(Key::new(row, column, [0; 3]), true, || {
                glyphs.spill(Text { letters: Letters::One(symbol), face, cells: 1 + usize::from(wide) })
            }),
        }
    }

    fn find(&mut self, key: Key, has_glyphs: bool, spill: impl FnOnce() -> Option<Spill>) -> Option<Likeness> {
        self.known.get(&key).copied().or_else(|| self.add(key, has_glyphs, spill()?))
    }

    #[cold]
    fn add(&mut self, key: Key, has_glyphs: bool, spill: Spill) -> Option<Likeness> {
        let likeness = Likeness { number: u32::try_from(self.count() + 1).ok()?, has_glyphs, spill };
        Some(*self.known.entry(key).or_insert(likeness))
    }
}
