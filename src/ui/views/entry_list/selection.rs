//! Selecting text with the mouse. Its ends are anchors, so it outlasts scrolling and resizing.

use std::ops::Range;

use super::EntryList;
use super::card_heading::first_line;
use super::layout::{Block, Flow};
use super::scroll::{Place, Scroll};
use crate::protocol::{Anchor, Body, Entry, EntryId, Part, ToolKind};
use crate::text::{copy, places, visual, words};
use crate::ui::canvas::frame::Point;
use crate::ui::input::SelectionUnit;
use crate::ui::views::{FilePlace, Link};

/// The text that the mouse has selected in a view.
pub struct Selection {
    pub range: Range<Anchor>,
    /// What the first press selected, which stays selected whichever way the drag goes.
    origin: Range<Anchor>,
    unit: SelectionUnit,
}

/// Returns the bytes of one part that lie in `range`.
pub fn bytes_in(range: &Range<Anchor>, entry: EntryId, part: Part) -> Range<usize> {
    let edge = |anchor: Anchor| match (anchor.entry, anchor.part).cmp(&(entry, part)) {
        std::cmp::Ordering::Less => 0,
        std::cmp::Ordering::Equal => anchor.byte,
        std::cmp::Ordering::Greater => usize::MAX,
    };
    edge(range.start)..edge(range.end)
}

impl EntryList {
    pub fn press(&mut self, point: Point, unit: SelectionUnit, extend: bool) {
        let top = self.top();
        let was_following = matches!(self.scroll, Scroll::End);
        self.hold(top);
        self.dragging = Some(was_following);
        let kept = self.selection.take().filter(|_| extend).map(|selection| selection.origin);
        self.selection =
            kept.or_else(|| self.unit_at(point, unit)).map(|origin| Selection { range: origin.clone(), origin, unit });
        self.drag(point, false);
    }

    pub fn drag(&mut self, point: Point, autoscroll: bool) {
        let Some(unit) = self.selection.as_ref().filter(|_| self.dragging.is_some()).map(|selection| selection.unit)
        else {
            return;
        };
        if autoscroll {
            self.scroll_by(self.painted.autoscroll_pixels(point));
        }
        if let (Some(here), Some(selection)) = (self.unit_at(point, unit), &mut self.selection) {
            selection.range = selection.origin.start.min(here.start)..selection.origin.end.max(here.end);
        }
    }

    /// Ends a drag. A view that was following the end does so again.
    pub fn release(&mut self) {
        match self.dragging.take() {
            Some(true) => self.scroll = Scroll::End,
            Some(false) => self.scroll_by(0),
            None => {}
        }
    }

    /// Clears the selection, and returns whether there was one.
    pub fn clear_selection(&mut self) -> bool {
        self.selection.take().is_some_and(|selection| !selection.range.is_empty())
    }

    pub fn selected_text(&mut self) -> Option<String> {
        let range = self.selection.as_ref()?.range.clone();
        let text = self.text_of(&range, false)?;
        if text.contains('\n') { self.text_of(&range, true) } else { Some(text) }
    }

    /// Returns the code of the block that starts at `start`.
    pub fn code_at(&mut self, start: Anchor) -> Option<String> {
        let slot = &self.transcript.slots()[self.transcript.index_of(start.entry)?];
        let block = self.layouts.get(slot).blocks.iter().find(|block| block.part == start.part)?;
        let Flow::Markdown(markdown) = &block.flow else { return None };
        let rows: Vec<_> =
            markdown.rows().iter().filter(|row| row.code == Some(start.byte) && !row.heads_code).cloned().collect();
        Some(copy::lines(&rows, &start.part.source(&slot.entry.body), 0..usize::MAX, false).join("\n"))
    }

    /// Returns the link or the path that is written under the pointer, or the place of the diff's row there.
    pub fn link_at(&mut self, point: Point) -> Option<Link> {
        let column = self.painted.half_cells(point) / 2;
        let (entry, block, row) = self.row_at(point, false)?;
        let line = &block.lines()[row];
        if let (Part::Diff(index), Body::Tool(card)) = (block.part, &entry.body) {
            let diff = card.detail.as_ref()?.diffs.get(index)?;
            let line = Some(diff.hunks.new_line_at(line.anchor));
            return Some(Link::File(FilePlace { path: diff.path.clone(), line }));
        }
        let under = visual::at_column(line, column.checked_sub(block.indent)?)?;
        let written = |place: String| Link::File(FilePlace::parse(&place));
        match (block.part, &entry.body, &under.span.link) {
            (_, _, Some(link)) => Some(places::place_at(link, 0).map_or(Link::Web(link.to_string()), written)),
            (Part::Heading, Body::Tool(card), _) if card.kind() == ToolKind::Read => {
                Some(Link::File(FilePlace { path: card.subject.clone(), line: first_line(card) }))
            }
            _ => places::place_at(&block.part.source(&entry.body), under.source()?.start).map(written),
        }
    }

    pub fn select_entry_at(&mut self, point: Point) {
        self.selected = self.row_at(point, true).map(|(entry, ..)| entry.id);
    }

    fn text_of(&mut self, range: &Range<Anchor>, with_markup: bool) -> Option<String> {
        let mut lines: Vec<String> = Vec::new();
        for index in self.transcript.index_of(range.start.entry)?..=self.transcript.index_of(range.end.entry)? {
            let slot = &self.transcript.slots()[index];
            for block in &self.layouts.get(slot).blocks {
                let is_second_gap = block.part == Part::End && lines.last().is_some_and(String::is_empty);
                if !is_second_gap {
                    lines.extend(copy::lines(
                        block.lines(),
                        &block.part.source(&slot.entry.body),
                        bytes_in(range, slot.entry.id, block.part),
                        with_markup,
                    ));
                }
            }
        }
        Some(lines.join("\n").trim_matches('\n').to_owned()).filter(|text| !text.is_empty())
    }

    /// Returns the row under the pointer, or with `nearest` the last one if the pointer is below them all.
    fn row_at(&mut self, point: Point, nearest: bool) -> Option<(&Entry, &Block, usize)> {
        let top = self.top();
        let Place { slot, row, .. } = self.moved(top, self.painted.y(point).cast_signed());
        let id = self.transcript.slots().get(slot)?.entry.id;
        // Only a point below all the rows can end up in an entry that a run hides.
        let row = if self.layouts.runs.hides(id) { usize::MAX } else { row };
        let slot = &self.transcript.slots()[self.transcript.index_of(self.layouts.runs.shown_for(id))?];
        let layout = self.layouts.get(slot);
        let (block, row) =
            layout.rows_from(if nearest { row.min(layout.height().saturating_sub(1)) } else { row }).next()?;
        Some((&slot.entry, block, row))
    }

    fn unit_at(&mut self, point: Point, unit: SelectionUnit) -> Option<Range<Anchor>> {
        let half_cells = self.painted.selecting_half_cells(point);
        let (entry, block, row) = self.row_at(point, true)?;
        let lines = block.lines();
        let half_cells = half_cells.saturating_sub(2 * block.indent);
        let byte = visual::position_at(&lines[row], half_cells).unwrap_or(lines[row].anchor);
        let bytes = match unit {
            SelectionUnit::Cluster => None,
            SelectionUnit::Word => {
                let under = visual::at_column(&lines[row], half_cells / 2).and_then(|placed| placed.source());
                under.map(|under| words::word_at(&block.part.source(&entry.body), under.start))
            }
            SelectionUnit::Line => {
                let first = lines[..=row].iter().rposition(|line| line.continues.is_none()).unwrap_or(0);
                let last = row + lines[row + 1..].iter().take_while(|line| line.continues.is_some()).count();
                lines[first..=last]
                    .iter()
                    .filter_map(|line| line.source())
                    .reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
            }
        };
        let bytes = bytes.unwrap_or(byte..byte);
        let at = |byte| Anchor { entry: entry.id, part: block.part, byte };
        Some(at(bytes.start)..at(bytes.end))
    }
}
