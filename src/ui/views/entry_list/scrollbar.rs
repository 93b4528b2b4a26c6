//! The scrollbar is an estimate: an entry's share of it comes from its size in bytes, since true
//! heights would take a layout of everything.

use super::EntryList;
use super::scroll::{Place, Scroll};
use crate::protocol::{EntryId, PageRequest, Part, Slot};
use crate::text::style::Style;
use crate::ui::canvas::frame::{Frame, PaintedArea, Point};
use crate::ui::canvas::grid::Rect;

/// The rows that an entry takes without its text.
const BARE_ENTRY_ROWS: f32 = 3.0;
const BYTES_PER_ROW: f32 = 40.0;

/// The scrollbar as last painted, for reading a drag against it.
#[derive(Default)]
pub struct Scrollbar {
    track: PaintedArea,
    thumb: Rect,
    /// The fraction of the whole that is in view.
    size: f32,
    /// How far down the thumb the pointer took hold, in pixels.
    grip: isize,
}

impl EntryList {
    fn weight(&self, slot: &Slot) -> f32 {
        if self.layouts.runs.hides(slot.entry.id) {
            return 0.0;
        }
        let body = &slot.entry.body;
        let folds = self.layouts.folds(slot.entry.id);
        let shown = [
            (Part::Reasoning, folds.reasoning_open),
            (Part::Text, folds.shows_body(body)),
            (Part::Output, folds.body_open == Some(true)),
            (Part::Diff(0), folds.shows_body(body)),
        ];
        BARE_ENTRY_ROWS
            + shown.iter().filter(|(_, open)| *open).map(|(part, _)| part.source(body).len() as f32).sum::<f32>()
                / BYTES_PER_ROW
    }

    /// Returns the estimated rows above, in and below the loaded entries. Entries that are not loaded count as average.
    fn weights(&self) -> [f32; 3] {
        let slots = self.transcript.slots();
        let id = |slot: Option<&Slot>| slot.map_or(0, |slot| slot.entry.id.0);
        let newer = self.transcript.newest().map_or(0, |newest| newest.0.saturating_sub(id(slots.back())));
        let at_hand: f32 = slots.iter().map(|slot| self.weight(slot)).sum();
        let average = at_hand / slots.len().max(1) as f32;
        // An undo leaves a gap in the numbers.
        let older = if self.transcript.has_older() { id(slots.front()) } else { 0 };
        [older as f32 * average, at_hand, newer as f32 * average]
    }

    pub(super) fn paint_scrollbar(&mut self, frame: &mut Frame, border: Rect, top: Place) {
        let weights = self.weights();
        let bottom = self.moved(top, self.rows_in_pixels(self.painted.area.height));
        let [start, end] = [top, bottom].map(|place| {
            let within = (place.row as f32 / self.height_of(place.slot).max(1) as f32).min(1.0);
            let passed = self.transcript.slots().iter().take(place.slot + 1).enumerate();
            let passed: f32 =
                passed.map(|(index, slot)| self.weight(slot) * if index == place.slot { within } else { 1.0 }).sum();
            (weights[0] + passed) / (weights[0] + weights[1] + weights[2])
        });
        if let Some((track, thumb)) = frame.draggable_scrollbar(border, start, end - start) {
            self.scrollbar = Scrollbar { track: frame.painted_area(track), thumb, size: end - start, ..self.scrollbar };
        }
        if matches!(self.scroll, Scroll::Held { .. }) && end < 1.0 && !self.is_one_text {
            frame.label_right(border.inset(2, 0).take_bottom(1), " ↓ more below ", Style::ACCENT);
        }
    }

    /// Starts a drag of the thumb. A press beside the thumb brings its middle there.
    pub fn press_scrollbar(&mut self, point: Point) {
        let top = self.rows_in_pixels(self.scrollbar.thumb.y);
        let length = self.rows_in_pixels(self.scrollbar.thumb.height);
        let on_thumb = (top..top + length).contains(&point.y);
        self.scrollbar.grip = if on_thumb { point.y - top } else { length / 2 };
        if !on_thumb {
            self.drag_scrollbar(point);
        }
    }

    pub fn drag_scrollbar(&mut self, point: Point) {
        let Scrollbar { track, thumb, size, grip } = self.scrollbar;
        let travel = self.rows_in_pixels(track.area.height.saturating_sub(thumb.height).max(1));
        let fraction = (point.y - grip - self.rows_in_pixels(track.area.y)).max(0) as f32 / travel as f32;
        if fraction >= 1.0 {
            return self.follow_end();
        }
        let [above, at_hand, below] = self.weights();
        let mut rest = fraction * (1.0 - size) * (above + at_hand + below) - above;
        if !(0.0..at_hand).contains(&rest) {
            let id = (above + rest) / at_hand * self.transcript.slots().len() as f32;
            let entry = EntryId(id as u64).min(self.transcript.newest().unwrap_or(EntryId(0)));
            self.wanted_page = Some(PageRequest::From(entry));
            return;
        }
        for slot in 0..self.transcript.slots().len() {
            let weight = self.weight(&self.transcript.slots()[slot]);
            if rest < weight {
                let row = (rest / weight * self.height_of(slot) as f32) as usize;
                return self.scroll_to(Place { slot, row, pixels: 0 });
            }
            rest -= weight;
        }
    }
}
