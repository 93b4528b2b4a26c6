//! Tells which cells have the same pixels, so that one can be copied in place of drawing the other.

use std::ops::Range;

use foldhash::HashMap;

use super::damage::REACH;
use super::glyphs::{Glyphs, Spill};
use super::patch::Patch;
use super::shaper::{Letters, Text};
use crate::ui::grid::{CLUSTER, COVERED, Cell, RUN, Row};

#[derive(Clone, Copy, Default)]
pub struct Likeness {
    /// The same for cells with the same pixels. They are counted from 1.
    pub number: u32,
    pub has_glyphs: bool,
    spill: Spill,
}

/// A likeness is told by the number of a simpler one and what it adds. These few bytes are quick to
/// hash and to fetch, which a large frame does tens of thousands of times.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u64, u32);

impl Key {
    // No likeness has these numbers.
    const CHARACTER: u32 = u32::MAX;
    const CLUSTER: u32 = u32::MAX - 2;
    const RIGHT_HALF: u32 = u32::MAX - 4;

    /// A blank with a character, a cluster's number or the likeness of a left half. A wide one is of `kind` less one.
    fn on_blank(blank: Likeness, content: u32, kind: u32, is_wide: bool) -> Self {
        Self(bytemuck::cast([blank.number, content]), kind - u32::from(is_wide))
    }

    /// A cell with the likenesses whose ink reaches in from the left and the right, or 0.
    fn between(own: Likeness, left: u32, right: u32) -> Self {
        Self(bytemuck::cast([own.number, left]), right)
    }
}

/// All that a cell has but its symbol, and the colour of any cursor in it.
type Look = (u128, Option<[u8; 3]>);

/// They hold for one [`Glyphs::epoch`].
#[derive(Default)]
pub struct Likenesses {
    blanks: HashMap<Look, Likeness>,
    /// It serves until the style changes.
    last_blank: Option<(Look, Likeness)>,
    known: HashMap<Key, Likeness>,
    /// A number for each that has several characters.
    clusters: HashMap<Box<str>, u32>,
}

impl Likenesses {
    pub fn count(&self) -> usize {
        self.blanks.len() + self.known.len()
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
            let key = Key::between(own, left.number * u32::from(from_left), right.number * u32::from(right.spill.left));
            self.find(key, || Some(own.spill))
        };
        (start..end).map(in_row).collect()
    }

    /// With no ink from other clusters.
    fn alone(&mut self, row: &Row, column: usize, previous: Option<Likeness>, glyphs: &mut Glyphs) -> Option<Likeness> {
        let (blank, Cell { symbol, face, wide, .. }) = (self.blank(row, column)?, row.cells[column]);
        let mut spill = |letters| glyphs.spill(Text { letters, face, cells: 1 + usize::from(wide) });
        match symbol {
            ' ' | RUN => Some(blank),
            CLUSTER => {
                let (cluster, next) = (row.cluster(column), u32::try_from(self.clusters.len()).ok()?);
                let known = self.clusters.get(cluster).copied();
                let own = known.unwrap_or_else(|| *self.clusters.entry(cluster.into()).or_insert(next));
                self.find(Key::on_blank(blank, own, Key::CLUSTER, wide), || spill(Letters::Several(cluster.into())))
            }
            COVERED => {
                let Likeness { number, spill, .. } = previous?;
                self.find(Key::on_blank(blank, number, Key::RIGHT_HALF, wide), || Some(Spill { left: false, ..spill }))
            }
            _ => self.find(Key::on_blank(blank, symbol.into(), Key::CHARACTER, wide), || spill(Letters::One(symbol))),
        }
    }

    fn blank(&mut self, row: &Row, column: usize) -> Option<Likeness> {
        let cell = row.cells[column];
        let look = (bytemuck::cast(Cell { symbol: ' ', wide: false, ..cell }), cell.cursor.then_some(row.cursor.0));
        if self.last_blank.is_none_or(|(last, _)| last != look) {
            let new = Likeness { number: self.next_number()?, ..Likeness::default() };
            self.last_blank = Some((look, *self.blanks.entry(look).or_insert(new)));
        }
        self.last_blank.map(|(_, blank)| blank)
    }

    fn find(&mut self, key: Key, spill: impl FnOnce() -> Option<Spill>) -> Option<Likeness> {
        self.known.get(&key).copied().or_else(|| self.add(key, spill()?))
    }

    #[cold]
    fn add(&mut self, key: Key, spill: Spill) -> Option<Likeness> {
        let likeness = Likeness { number: self.next_number()?, has_glyphs: true, spill };
        Some(*self.known.entry(key).or_insert(likeness))
    }

    fn next_number(&self) -> Option<u32> {
        i32::try_from(self.count() + 1).ok().map(i32::cast_unsigned)
    }
}
