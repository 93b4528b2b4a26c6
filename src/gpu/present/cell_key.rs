//! Tells which cells have the same pixels, so that one can be copied in place of drawing the other.

use std::ops::Range;

use foldhash::HashMap;

use crate::gpu::damage::REACH;
use crate::gpu::row_span::RowSpan;
use crate::gpu::text::glyphs::{GlyphRenderer, Overhang};
use crate::gpu::text::shaper::{Letters, Text};
use crate::ui::canvas::grid::{CLUSTER, COVERED, Cell, RUN, Row};

/// The identity of a cell's pixels, under which the cache keeps them.
#[derive(Clone, Copy, Default)]
pub struct CellKey {
    /// A number, counted from 1, that is shared only by cells with the same pixels.
    pub number: u32,
    overhang: Overhang,
}

/// A key is made of the number of a simpler one and what it adds. These few bytes are quick to
/// hash and to fetch, which a large frame does tens of thousands of times.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u64, u32);

impl Key {
    // These mark the kind of content. No cell key has these numbers.
    const CHARACTER: u32 = u32::MAX;
    const CLUSTER: u32 = u32::MAX - 2;
    const RIGHT_HALF: u32 = u32::MAX - 4;
    const ROOMY_CHARACTER: u32 = u32::MAX - 6;

    /// Returns the key of a blank with a character, a cluster's number or a left half's key on it. A wide cell's kind
    /// is `kind` less one.
    fn on_blank(blank: CellKey, content: u32, kind: u32, is_wide: bool) -> Self {
        Self(bytemuck::cast([blank.number, content]), kind - u32::from(is_wide))
    }

    /// Returns the key of a cell with those of the cells whose ink reaches in from the left and the right, or 0 for
    /// none.
    fn between(own: CellKey, left: u32, right: u32) -> Self {
        Self(bytemuck::cast([own.number, left]), right)
    }
}

/// All that a cell has but its symbol, and the colour of any cursor in it.
type Look = (u128, Option<[u8; 3]>);

/// The keys given out so far, which hold for one [`GlyphRenderer::epoch`].
#[derive(Default)]
pub struct CellKeys {
    blanks: HashMap<Look, CellKey>,
    /// The blank looked up last, which serves until the style changes.
    last_blank: Option<(Look, CellKey)>,
    known: HashMap<Key, CellKey>,
    /// A number for each cluster of several characters.
    clusters: HashMap<Box<str>, u32>,
}

impl CellKeys {
    pub fn count(&self) -> usize {
        self.blanks.len() + self.known.len()
    }

    /// Returns each cell's key, leaving out the ink of any run. A cell in or beside a cluster whose overhang is not
    /// known has none.
    pub fn of(&mut self, row_span: &RowSpan, glyphs: &mut GlyphRenderer) -> Vec<Option<CellKey>> {
        let row = row_span.row;
        let Range { start, end } = row_span.cells.clone();
        let first = start.saturating_sub(REACH);
        let mut previous = None;
        let alone: Vec<_> = (first..row.cells.len().min(end + 1))
            .map(|column| {
                previous = self.alone(row, column, previous, glyphs);
                previous
            })
            .collect();
        let beside = |index: usize| alone.get(index).copied().unwrap_or(Some(CellKey::default()));
        let in_row = |column: usize| {
            let index = column - first;
            let left = beside(index.wrapping_sub(1))?;
            let own = alone[index]?;
            let right = beside(index + 1)?;
            if !(left.overhang.right || right.overhang.left) {
                return Some(own);
            }
            // The right half of a wide cluster has the left one's ink, whether that overhangs or not.
            let from_left = left.overhang.right || row.cells[column].symbol == COVERED;
            let key =
                Key::between(own, left.number * u32::from(from_left), right.number * u32::from(right.overhang.left));
            self.find(key, || Some(own.overhang))
        };
        (start..end).map(in_row).collect()
    }

    /// Returns the key of a cell by itself, with no ink from other clusters.
    fn alone(
        &mut self,
        row: &Row,
        column: usize,
        previous: Option<CellKey>,
        glyphs: &mut GlyphRenderer,
    ) -> Option<CellKey> {
        let blank = self.blank(row, column)?;
        let Cell { symbol, face, wide, .. } = row.cells[column];
        let has_room_after = row.has_room_after(column);
        let cells = 1 + usize::from(wide);
        let mut overhang = |letters| glyphs.overhang(Text { letters, face, cells, has_room_after });
        match symbol {
            ' ' | RUN => Some(blank),
            CLUSTER => {
                let cluster = row.cluster(column);
                let next = u32::try_from(self.clusters.len()).ok()?;
                let known = self.clusters.get(cluster).copied();
                let own = known.unwrap_or_else(|| *self.clusters.entry(cluster.into()).or_insert(next));
                self.find(Key::on_blank(blank, own, Key::CLUSTER, wide), || overhang(Letters::Several(cluster.into())))
            }
            COVERED => {
                let CellKey { number, overhang, .. } = previous?;
                self.find(Key::on_blank(blank, number, Key::RIGHT_HALF, wide), || {
                    Some(Overhang { left: false, ..overhang })
                })
            }
            _ => {
                let kind = if has_room_after { Key::ROOMY_CHARACTER } else { Key::CHARACTER };
                self.find(Key::on_blank(blank, symbol.into(), kind, wide), || overhang(Letters::One(symbol)))
            }
        }
    }

    fn blank(&mut self, row: &Row, column: usize) -> Option<CellKey> {
        let cell = row.cells[column];
        let look = (bytemuck::cast(Cell { symbol: ' ', wide: false, ..cell }), cell.cursor.then_some(row.cursor.0));
        if self.last_blank.is_none_or(|(last, _)| last != look) {
            let new = CellKey { number: self.next_number()?, ..CellKey::default() };
            self.last_blank = Some((look, *self.blanks.entry(look).or_insert(new)));
        }
        self.last_blank.map(|(_, blank)| blank)
    }

    fn find(&mut self, key: Key, overhang: impl FnOnce() -> Option<Overhang>) -> Option<CellKey> {
        self.known.get(&key).copied().or_else(|| self.add(key, overhang()?))
    }

    #[cold]
    fn add(&mut self, key: Key, overhang: Overhang) -> Option<CellKey> {
        let cell_key = CellKey { number: self.next_number()?, overhang };
        Some(*self.known.entry(key).or_insert(cell_key))
    }

    fn next_number(&self) -> Option<u32> {
        i32::try_from(self.count() + 1).ok().map(i32::cast_unsigned)
    }
}
