//! Which row is at the top. Moving lays out only the entries that are passed.

use super::EntryList;
use crate::protocol::{Anchor, EntryId, Part};

/// The scroll position, in a form that outlasts a new layout.
#[derive(Clone, Copy, Debug, Default)]
pub enum Scroll {
    /// Follows the end as it grows.
    #[default]
    End,
    /// The top of the view is `rows` and `pixels` below the row that holds the anchor.
    Held { anchor: Anchor, rows: usize, pixels: usize },
}

impl Scroll {
    pub fn start_of(entry: EntryId) -> Self {
        Self::Held { anchor: Anchor { entry, part: Part::ReasoningHeading, byte: 0 }, rows: 0, pixels: 0 }
    }
}

/// A position in the current layout: an entry's slot, a row of it, and pixels into that row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub slot: usize,
    pub row: usize,
    pub pixels: usize,
}

impl EntryList {
    pub(super) fn height_of(&mut self, slot: usize) -> usize {
        self.transcript.slots().get(slot).map_or(0, |slot| self.layouts.get(slot).height())
    }

    /// Returns `place` moved by `pixels`, within the loaded entries.
    pub(super) fn moved(&mut self, place: Place, pixels: isize) -> Place {
        let row_height = self.painted.row_height.max(1);
        let mut slot = place.slot;
        let mut offset = (place.row * row_height + place.pixels).cast_signed().saturating_add(pixels);
        while offset < 0 && slot > 0 {
            slot -= 1;
            offset += (self.height_of(slot) * row_height).cast_signed();
        }
        let mut offset = offset.max(0).cast_unsigned();
        while slot + 1 < self.transcript.slots().len() && offset >= self.height_of(slot) * row_height {
            offset -= self.height_of(slot) * row_height;
            slot += 1;
        }
        Place { slot, row: offset / row_height, pixels: offset % row_height }
    }

    pub(super) fn rows_in_pixels(&self, rows: usize) -> isize {
        (rows * self.painted.row_height.max(1)).cast_signed()
    }

    /// Returns the top of the view for when the last loaded row is at the bottom.
    pub(super) fn lowest_top(&mut self) -> Place {
        let slot = self.transcript.slots().len().saturating_sub(1);
        let end = Place { slot, row: self.height_of(slot), pixels: 0 };
        self.moved(end, -self.rows_in_pixels(self.painted.area.height))
    }

    pub(super) fn place_of(&mut self, anchor: Anchor) -> Option<Place> {
        let slot = self.transcript.index_of(anchor.entry)?;
        let row = self.layouts.get(&self.transcript.slots()[slot]).row_of(anchor.part, anchor.byte);
        Some(Place { slot, row, pixels: 0 })
    }

    pub(super) fn top(&mut self) -> Place {
        let lowest = self.lowest_top();
        // Under a drag the view holds still even if the panel grows.
        let limit = if self.dragging.is_some() { Place { slot: usize::MAX, ..lowest } } else { lowest };
        match self.scroll {
            Scroll::Held { anchor, rows, pixels } => match self.place_of(anchor) {
                Some(place) => self.moved(place, self.rows_in_pixels(rows) + pixels.cast_signed()).min(limit),
                None => lowest,
            },
            Scroll::End => lowest,
        }
    }

    pub(super) fn anchor_at(&mut self, place: Place) -> Option<Anchor> {
        let slot = self.transcript.slots().get(place.slot)?;
        let (block, index) = self.layouts.get(slot).rows_from(place.row).next()?;
        Some(Anchor { entry: slot.entry.id, part: block.part, byte: block.lines()[index].anchor })
    }

    /// Keeps `top` at the top, whatever is added below it.
    pub(super) fn hold(&mut self, top: Place) {
        if let Some(anchor) = self.anchor_at(top) {
            let rows = top.row.saturating_sub(self.place_of(anchor).map_or(0, |place| place.row));
            self.scroll = Scroll::Held { anchor, rows, pixels: top.pixels };
        }
    }

    /// Scrolls so that `top` is at the top. On reaching the end, the view follows it again.
    pub(super) fn scroll_to(&mut self, top: Place) {
        let lowest = self.lowest_top();
        let follows = top >= lowest && !self.transcript.has_newer() && !self.is_one_text;
        self.dragging = self.dragging.map(|_| follows);
        if follows && self.dragging.is_none() {
            self.scroll = Scroll::End;
        } else {
            self.hold(top.min(lowest));
        }
    }

    pub fn scroll_by(&mut self, pixels: isize) {
        let top = self.top();
        let top = self.moved(top, pixels);
        self.scroll_to(top);
    }

    pub fn scroll_rows(&mut self, rows: isize) {
        self.scroll_by(rows * self.rows_in_pixels(1));
    }

    pub fn scroll_pages(&mut self, pages: isize) {
        self.scroll_by(pages * self.rows_in_pixels(self.painted.area.height.saturating_sub(2).max(1)));
    }

    /// Scrolls as little as shows the first rows of an entry.
    pub(super) fn reveal(&mut self, slot: usize) {
        let start = Place { slot, row: 0, pixels: 0 };
        let spare = self.painted.area.height.saturating_sub(self.height_of(slot));
        let highest = self.moved(start, -self.rows_in_pixels(spare));
        let top = self.top().clamp(highest, start);
        self.scroll_to(top);
    }
}
