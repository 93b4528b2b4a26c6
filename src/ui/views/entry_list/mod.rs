//! Entries as rows of text, with their scrolling, folds, selection and search. The views of text are built on it.

mod blocks;
mod card_heading;
mod find;
mod illustrations;
mod layout;
mod masks;
mod mouse;
mod nodes;
mod paint;
mod runs;
mod scroll;
mod scrollbar;
mod selection;
mod shell_blocks;

use std::collections::HashMap;

pub use blocks::{DETAIL_MARGIN, cost_text, file_title};
pub use card_heading::verb;
use find::Search;
pub use illustrations::links_in;
use layout::Layouts;
use mouse::Gesture;
use scroll::Place;
pub use scroll::Scroll;
use scrollbar::Scrollbar;
use selection::Selection;

use crate::protocol::*;
use crate::ui::canvas::frame::PaintedArea;
use crate::ui::input::bindings::Action;

/// How many entries are kept on either side of the view. The store has the rest.
const ENTRIES_KEPT: usize = 300;
/// The next page is asked for when the view is this close to the edge of the window.
const PREFETCH_ENTRIES: usize = 40;

/// A scrolling list of entries. It knows no agent, and only notes what it lacks.
#[derive(Default)]
pub struct EntryList {
    pub transcript: Transcript,
    /// The page that the user wants to go to, which is not loaded.
    pub wanted_page: Option<PageRequest>,
    /// The page next to the loaded entries that the last frame has come close to.
    pub nearby_page: Option<PageRequest>,
    /// The cards that were painted without their detail.
    pub lacking_details: Vec<EntryId>,
    /// Whether the list is one fixed text, which has no end to follow and no entry to select.
    is_one_text: bool,
    masks: masks::Masks,
    spoken: nodes::SpokenEntries,
    layouts: Layouts,
    scroll: Scroll,
    /// The position to take once the page that holds it has come.
    awaited_scroll: Option<Scroll>,
    selected: Option<EntryId>,
    /// The numbers under which the highlighter knows the texts that hold code.
    texts: HashMap<(EntryId, Part), u64>,
    painted: PaintedArea,
    scrollbar: Scrollbar,
    gesture: Option<Gesture>,
    selection: Option<Selection>,
    /// While the button is down, whether the view is to follow the end once it comes up.
    dragging: Option<bool>,
    search: Search,
}

impl EntryList {
    /// Returns a list for one Markdown text, which [`show_text`](Self::show_text) gives it. Its links start from `path`.
    pub fn for_text(path: &str) -> Self {
        let mut list = Self { is_one_text: true, scroll: Scroll::start_of(EntryId(0)), ..Self::default() };
        list.layouts.document = Some(path.to_owned());
        list
    }

    /// Replaces the list's one text, and keeps the reading position.
    pub fn show_text(&mut self, text: String) {
        let body = Body::Reply(Reply { text, state: ReplyState::Complete, ..Reply::default() });
        self.transcript.put(&Entry::new(EntryId(0), None, body));
        self.selection = None;
        self.texts.clear();
        self.search = Search::default();
    }

    /// Brings a byte of the list's one text to the top.
    pub fn go_to_byte(&mut self, byte: usize) {
        self.scroll = Scroll::Held { anchor: Anchor { entry: EntryId(0), part: Part::Text, byte }, rows: 0, pixels: 0 };
    }

    /// Returns whether the view follows the newest entries.
    pub fn shows_end(&self) -> bool {
        matches!(self.scroll, Scroll::End)
    }

    /// Returns a list in the same place for the session that the event `opened`, as `view` has left it.
    pub fn reopen(&self, opened: &Event, view: &SavedView) -> Self {
        let mut list = Self { painted: self.painted, selected: view.selected, ..Self::default() };
        list.layouts.folds = view.folds.clone();
        list.transcript.fold(opened);
        match view.selected {
            Some(entry) if list.transcript.index_of(entry).is_some() => list.scroll = Scroll::start_of(entry),
            Some(entry) => list.wanted_page = Some(PageRequest::From(entry)),
            None => {}
        }
        list
    }

    pub fn scroll(&self) -> Scroll {
        self.scroll
    }

    /// Goes back to where the list was when its session was last shown.
    pub fn return_to(&mut self, scroll: Scroll) {
        self.scroll = scroll;
        self.wanted_page = match scroll {
            Scroll::Held { anchor, .. } if self.transcript.index_of(anchor.entry).is_none() => {
                self.awaited_scroll = Some(scroll);
                Some(PageRequest::From(anchor.entry))
            }
            _ => None,
        };
    }

    pub fn add_page(&mut self, page: &Page) {
        self.transcript.add_page(page);
        if let PageRequest::From(_) | PageRequest::Newest = page.request {
            // The selected entries may be gone from the new page.
            self.selection = None;
            self.selected = None;
        }
        if let PageRequest::From(entry) = page.request {
            let awaited = self.awaited_scroll.take();
            let awaited =
                awaited.filter(|scroll| matches!(scroll, Scroll::Held { anchor, .. } if anchor.entry == entry));
            self.scroll = awaited.unwrap_or(Scroll::start_of(entry));
            self.selected = awaited.is_none().then_some(entry);
        }
    }

    /// Returns the folds and the selected entry, unless they are as in `saved`.
    pub fn view_if_changed(&self, saved: &SavedView) -> Option<SavedView> {
        let has_changed = saved.folds != self.layouts.folds || saved.selected != self.selected;
        has_changed.then(|| SavedView { folds: self.layouts.folds.clone(), selected: self.selected })
    }

    pub fn entries_laid_out(&self) -> usize {
        self.layouts.built
    }

    pub fn follow_end(&mut self) {
        self.scroll = Scroll::End;
        self.selected = None;
        if self.transcript.has_newer() {
            self.wanted_page = Some(PageRequest::Newest);
        }
    }

    /// Carries out a list action. Returns `false` for any other action.
    pub fn navigate(&mut self, action: Action) -> bool {
        let Some(current) = self.selected_slot() else { return false };
        let slots = self.transcript.slots();
        let selectable = |index: &usize| self.is_selectable(&slots[*index]);
        match action {
            Action::Previous => self.select((0..current).rfind(selectable).unwrap_or(current)),
            Action::Next => self.select((current + 1..slots.len()).find(selectable).unwrap_or(current)),
            Action::PageUp => self.scroll_pages(-1),
            Action::PageDown => self.scroll_pages(1),
            Action::First if self.transcript.has_older() => self.wanted_page = Some(PageRequest::From(EntryId(0))),
            Action::First => self.select(0),
            Action::Last => self.follow_end(),
            Action::Activate => self.activate(slots[current].entry.id),
            _ => return false,
        }
        true
    }

    fn is_selectable(&self, slot: &Slot) -> bool {
        !matches!(slot.entry.body, Body::Summary(_)) && !self.layouts.runs.hides(slot.entry.id)
    }

    /// Folds or unfolds an entry. The first of a run stands for the run too, which opens before it and closes with it.
    fn activate(&mut self, id: EntryId) {
        let is_run_open = self.layouts.runs.heading(id).map(|heading| heading.is_open);
        if is_run_open != Some(false) {
            self.toggle_body(id);
        }
        if is_run_open.is_some_and(|is_open| !is_open || self.layouts.folds(id).body_open == Some(false)) {
            self.layouts.runs.toggle(id);
        }
    }

    fn toggle_body(&mut self, id: EntryId) {
        let Some(slot) = self.transcript.index_of(id).map(|index| &self.transcript.slots()[index]) else { return };
        let open = match &slot.entry.body {
            Body::Reply(reply) if reply.text.is_empty() => return self.toggle_reasoning(Some(id)),
            Body::Notice(_) | Body::Summary(_) => return,
            // A preview opens fully before it closes.
            body => {
                !self.layouts.folds(id).shows_body(body)
                    || self.layouts.get(slot).blocks.iter().any(|block| block.clipped)
            }
        };
        self.refold(id, |view| view.layouts.folds.entry(id).or_default().body_open = Some(open));
    }

    /// Folds or unfolds an entry's reasoning. With no entry named, it takes the latest that has reasoning.
    pub fn toggle_reasoning(&mut self, id: Option<EntryId>) {
        let mut entries = self
            .transcript
            .slots()
            .iter()
            .rev()
            .map(|slot| &slot.entry)
            .filter(|entry| id.is_none_or(|id| entry.id == id));
        if let Some(id) = entries.find(|entry| !Part::Reasoning.source(&entry.body).is_empty()).map(|entry| entry.id) {
            self.refold(id, |view| view.layouts.folds.entry(id).or_default().reasoning_open ^= true);
        }
    }

    pub fn selected_entry(&self) -> Option<EntryId> {
        self.selected_slot().map(|index| self.transcript.slots()[index].entry.id)
    }

    /// Changes an entry's folds so that its heading ends up in view, whatever unfolds below it.
    fn refold(&mut self, id: EntryId, change: impl FnOnce(&mut Self)) {
        change(self);
        self.layouts.runs.open_around(id);
        let start = self.transcript.index_of(id).map(|slot| Place { slot, row: 0, pixels: 0 });
        if let Some(start) = start.filter(|start| self.top() > *start) {
            self.hold(start);
        }
    }

    /// Keeps what is under the pointer where it is through a change, even at the end.
    fn keeping_still(&mut self, change: impl FnOnce(&mut Self)) {
        let top = self.top();
        self.hold(top);
        change(self);
        self.scroll_by(0);
    }

    /// Returns the selected entry's index. Until the user chooses, that is the last entry that is not just a summary.
    fn selected_slot(&self) -> Option<usize> {
        let last = || self.transcript.slots().iter().rposition(|slot| self.is_selectable(slot));
        self.selected.and_then(|id| self.transcript.index_of(self.layouts.runs.shown_for(id))).or_else(last)
    }

    pub fn select_entry(&mut self, id: EntryId) {
        if let Some(slot) = self.transcript.index_of(id) {
            self.select(slot);
        }
    }

    fn select(&mut self, slot: usize) {
        self.selected = self.transcript.slots().get(slot).map(|slot| slot.entry.id);
        self.reveal(slot);
    }

    /// Keeps the window of entries around those in view.
    fn move_window(&mut self, first: usize, last: usize) {
        let slots = self.transcript.slots();
        let older = slots
            .front()
            .filter(|_| self.transcript.has_older() && first < PREFETCH_ENTRIES)
            .map(|slot| PageRequest::Before(slot.entry.id));
        let newer = slots
            .back()
            .filter(|_| self.transcript.has_newer() && last + PREFETCH_ENTRIES > slots.len())
            .map(|slot| PageRequest::After(slot.entry.id));
        self.nearby_page = older.or(newer);
        // A selection is copied from the loaded entries, so none is dropped while there is one.
        if self.selection.as_ref().is_none_or(|selection| selection.range.is_empty()) {
            self.transcript.trim_around(first, ENTRIES_KEPT + last - first);
        }
    }
}
