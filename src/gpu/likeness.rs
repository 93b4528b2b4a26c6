//! Tells which cells have the same pixels, so that one can be copied in place of drawing the other.

use super::glyphs::Glyphs;
use super::patch::Patch;
use crate::ui::grid::{CLUSTER, COVERED, Cell, Rgb};

/// All that decides the pixels of a cell. Cells are numbers here, since a large frame hashes tens of thousands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Likeness {
    own: u128,
    /// The cells on its left and right, if their ink reaches in.
    left: u128,
    right: u128,
    cursor: u32,
}

impl Likeness {
    pub fn has_spill(&self) -> bool {
        self.left | self.right != 0
    }
}

/// Each cell's column and likeness. There is none in or beside a cluster whose spill is not known.
pub fn likenesses(patch: &Patch, glyphs: &mut Glyphs) -> impl Iterator<Item = (usize, Option<Likeness>)> {
    let (row, start) = (patch.row, patch.cells.start);
    let mut spill_at = move |column: Option<usize>| match column.and_then(|column| row.cells.get(column)) {
        _ if !row.runs.is_empty() => None,
        None => Some(Default::default()),
        Some(Cell { symbol: CLUSTER | COVERED, .. } | Cell { wide: true, .. }) => None,
        Some(cell) => glyphs.spill(cell.symbol, cell.face),
    };
    let (Rgb([red, green, blue]), number) = (row.cursor, |column: usize| bytemuck::cast(row.cells[column]));
    let mut near = [None, spill_at(start.checked_sub(1)), spill_at(Some(start))];
    patch.cells.clone().map(move |column| {
        near = [near[1], near[2], spill_at(Some(column + 1))];
        let [Some(before), Some(_), Some(after)] = near else { return (column, None) };
        let likeness = Likeness {
            own: number(column),
            left: if before.right { number(column - 1) } else { 0 },
            right: if after.left { number(column + 1) } else { 0 },
            cursor: if row.cells[column].cursor { u32::from_le_bytes([red, green, blue, 0]) } else { 0 },
        };
        (column, Some(likeness))
    })
}
