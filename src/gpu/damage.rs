//! Which pixels of the window can be moved, and which cells have to be drawn again.

use std::cmp::Reverse;
use std::ops::Range;

use super::geometry::{Geometry, PixelRect};
use super::scroll_blit::ScrollBlit;
use crate::ui::canvas::grid::{Cell, Pane, Row};

/// How many cells a cell's ink can reach: a wide glyph, and an italic overhang beyond that.
pub const REACH: usize = 2;
/// Up to this many changed rows are drawn again without a search for a scroll.
const FEW_ROWS: usize = 2;

/// For each row of the window, the columns to draw.
#[derive(Debug, Default)]
pub struct Damage(Vec<Range<usize>>);

impl Damage {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn rows(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.0.iter().cloned().enumerate().filter(|(_, columns)| !columns.is_empty())
    }

    pub fn add(&mut self, row: usize, columns: Range<usize>) {
        if columns.is_empty() {
            return;
        }
        if self.0.len() <= row {
            self.0.resize(row + 1, 0..0);
        }
        let known = &mut self.0[row];
        *known =
            if known.start == known.end { columns } else { known.start.min(columns.start)..known.end.max(columns.end) };
    }

    /// Returns the damage as rectangles of pixels. Adjacent rows with the same columns share one.
    pub fn areas(&self, geometry: Geometry) -> Vec<PixelRect> {
        let rows: Vec<_> = self.rows().collect();
        let blocks = rows.chunk_by(|(row, columns), (next, others)| row + 1 == *next && columns == others);
        blocks.map(|block| geometry.pixels(block[0].1.clone(), block[0].0..block[0].0 + block.len())).collect()
    }

    /// Adds the cells that `area` touches. It has to lie within one row.
    pub fn add_pixels(&mut self, area: PixelRect, geometry: Geometry) {
        let [first, last] = [area.left, area.right - 1].map(|x| geometry.point(x.into(), area.top.into()));
        self.add(first.y.unsigned_abs() / geometry.cell.height as usize, first.column..last.column + 1);
    }

    pub fn add_pane(&mut self, pane: &Pane) {
        (pane.clip.y..pane.clip.bottom()).for_each(|row| self.add(row, pane.clip.columns()));
    }

    /// Adds a change to some cells of a pane's row. A scrolled row straddles two rows of the window.
    fn add_cells(&mut self, pane: &Pane, index: usize, cells: Range<usize>) {
        let clip = pane.clip;
        let columns = clip.x + cells.start.saturating_sub(REACH)..clip.x + clip.width.min(cells.end + REACH);
        for row in index.saturating_sub(usize::from(pane.scroll > 0))..clip.height.min(index + 1) {
            self.add(clip.y + row, columns.clone());
        }
    }
}

/// What turns one frame's pixels into the next one's: first the shifts, then the damage.
#[derive(Debug, Default)]
pub struct FrameDiff {
    pub shifts: Vec<ScrollBlit>,
    pub damage: Damage,
}

impl FrameDiff {
    pub fn between(before: &[Pane], after: &[Pane], geometry: Geometry, may_shift: bool) -> Self {
        let mut frame_diff = Self::default();
        for index in 0..before.len().max(after.len()) {
            match (before.get(index), after.get(index)) {
                (Some(old), Some(new)) if old.clip == new.clip => {
                    // What lies over a pane would move along with it.
                    let mut above = before[index + 1..].iter().chain(&after[index + 1..]);
                    let may_shift = may_shift && !above.any(|pane| pane.clip.overlaps(new.clip));
                    frame_diff.add_pane(old, new, geometry, may_shift);
                }
                (old, new) => old.into_iter().chain(new).for_each(|pane| frame_diff.damage.add_pane(pane)),
            }
        }
        frame_diff
    }

    pub fn is_empty(&self) -> bool {
        self.shifts.is_empty() && self.damage.is_empty()
    }

    fn add_pane(&mut self, old: &Pane, new: &Pane, geometry: Geometry, may_shift: bool) {
        let mut changes = changed_rows(old, new, 0);
        let may_have_scrolled = old.scroll != new.scroll || changes.len() > FEW_ROWS;
        let rows = if may_shift && may_have_scrolled { rows_scrolled(old, new) } else { 0 };
        let clip = new.clip;
        let height = geometry.cell.height;
        let up = rows as i32 * height + new.scroll as i32 - old.scroll as i32;
        if up != 0 {
            let whole = geometry.pixels(clip.columns(), clip.y..clip.bottom());
            let Some(area) = whole.lowered(-up).within(whole).filter(|_| may_shift) else {
                return self.damage.add_pane(new);
            };
            let uncovered = (up.unsigned_abs() as usize).div_ceil(height as usize);
            let first = if up > 0 { clip.bottom() - uncovered } else { clip.y };
            (first..first + uncovered).for_each(|row| self.damage.add(row, clip.columns()));
            self.shifts.push(ScrollBlit { area, up });
            changes = changed_rows(old, new, rows);
        }
        for (index, cells) in changes {
            self.damage.add_cells(new, index, cells);
        }
    }
}

/// Returns the changed cells of each new row, compared with the old row that is `further` rows down. A row with no such
/// partner is left out, as the shift uncovers it.
fn changed_rows(old: &Pane, new: &Pane, further: isize) -> Vec<(usize, Range<usize>)> {
    let changed = |(index, row): (usize, &Row)| {
        Some((index, changed_cells(old.rows.get(index.checked_add_signed(further)?)?, row)?))
    };
    new.rows.iter().enumerate().filter_map(changed).collect()
}

/// Returns the distance at which most rows of text are found again, the shortest of equals. A wrong answer costs only
/// time.
fn rows_scrolled(old: &Pane, new: &Pane) -> isize {
    let sketch = |row: &Row| {
        let pictures =
            row.pictures.iter().map(|picture| picture.corner[1].cast_unsigned() ^ picture.columns.end as u64);
        let symbols = row.cells.iter().map(|cell| u64::from(cell.symbol));
        pictures.chain(symbols).fold(0, |sum: u64, value| sum.wrapping_mul(33) ^ value)
    };
    let [old, new] = [old, new].map(|pane| pane.rows.iter().map(sketch).collect::<Vec<_>>());
    let found = |further: isize| {
        let old = old.iter().skip(further.max(0).unsigned_abs());
        let new = new.iter().skip(further.min(0).unsigned_abs());
        old.zip(new).filter(|(old, new)| old == new).count()
    };
    let distances = -new.len().cast_signed()..old.len().cast_signed();
    distances.max_by_key(|further| (found(*further), Reverse(further.unsigned_abs()))).unwrap_or(0)
}

fn changed_cells(old: &Row, new: &Row) -> Option<Range<usize>> {
    let [old_bytes, new_bytes] = [old, new].map(|row| bytemuck::cast_slice::<Cell, u8>(&row.cells));
    let is_rest_same = (old.cursor, &old.letters, &old.clusters, &old.runs)
        == (new.cursor, &new.letters, &new.clusters, &new.runs)
        && old.pictures == new.pictures;
    if is_rest_same && old_bytes == new_bytes {
        return None;
    } else if !(is_rest_same && new.runs.is_empty()) {
        return Some(0..new.cells.len());
    }
    let mut pairs = old.cells.iter().zip(&new.cells);
    let first = pairs.clone().position(|(old, new)| old != new)?;
    Some(first..pairs.rposition(|(old, new)| old != new)? + 1)
}
