//! Which cells of the window have to be drawn again.

use std::ops::Range;

use crate::ui::grid::{Pane, Row};

/// How far a cell's ink can reach: a wide glyph, and an italic overhang beyond that.
pub const REACH: usize = 2;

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

    pub fn add_pane(&mut self, pane: &Pane) {
        (pane.clip.y..pane.clip.bottom()).for_each(|row| self.add(row, pane.clip.columns()));
    }

    pub fn add_changes(&mut self, before: &[Pane], after: &[Pane]) {
        for index in 0..before.len().max(after.len()) {
            match (before.get(index), after.get(index)) {
                (Some(old), Some(new)) if (old.clip, old.scroll) == (new.clip, new.scroll) => self.add_rows(old, new),
                (old, new) => old.into_iter().chain(new).for_each(|pane| self.add_pane(pane)),
            }
        }
    }

    fn add_rows(&mut self, old: &Pane, new: &Pane) {
        let clip = new.clip;
        for (index, (old_row, new_row)) in old.rows.iter().zip(&new.rows).enumerate() {
            let Some(changed) = changed_cells(old_row, new_row) else { continue };
            let columns = clip.x + changed.start.saturating_sub(REACH)..clip.x + clip.width.min(changed.end + REACH);
            // A scrolled row straddles two rows of the window.
            for row in index.saturating_sub(usize::from(new.scroll > 0))..clip.height.min(index + 1) {
                self.add(clip.y + row, columns.clone());
            }
        }
    }
}

fn changed_cells(old: &Row, new: &Row) -> Option<Range<usize>> {
    if !(old.runs.is_empty() && new.runs.is_empty()) {
        return (old != new).then_some(0..new.cells.len());
    }
    let mut pairs = old.cells.iter().zip(&new.cells);
    let first = pairs.clone().position(|(old, new)| old != new)?;
    Some(first..pairs.rposition(|(old, new)| old != new)? + 1)
}
