//! The transcript panel: a window of entries, with its scrolling, folds and selected entry.

mod blocks;
mod find;
mod layout;
mod masks;
mod paint;
mod scroll;
mod scrollbar;
mod selection;

use std::collections::{HashMap, HashSet};

pub use blocks::{file_rows, file_title};
use find::Search;
use layout::Layouts;
use scroll::{Place, Scroll};
use scrollbar::Scrollbar;
use selection::Selection;

use crate::protocol::*;
use crate::ui::canvas::frame::PaintedArea;
use crate::ui::context::Outbox;
use crate::ui::input::bindings::Action;

/// Entries kept on either side of the view; the store has the rest.
const REACH: usize = 300;
/// The next page is asked for when the view is this close to the edge of the window.
const PREFETCH: usize = 40;

/// The scrolling view of a session's entries, or of one document.
#[derive(Default)]
pub struct TranscriptView {
    masks: masks::Masks,
    transcript: Transcript,
    layouts: Layouts,
    scroll: Scroll,
    selected: Option<EntryId>,
    awaited_page: Option<PageRequest>,
    awaited_details: HashSet<EntryId>,
    /// The numbers under which the highlighter knows the texts that hold code.
    texts: HashMap<(EntryId, Part), u64>,
    pub surface: PaintedArea,
    scrollbar: Scrollbar,
    selection: Option<Selection>,
    /// Set while the button is down: whether to follow the end afterwards.
    dragging: Option<bool>,
    search: Search,
    /// The folds and the selected entry as the agent knows them.
    saved: View,
    /// Whether the view shows a file as its one entry, and no session.
    is_document: bool,
}

impl TranscriptView {
    pub fn session(&self) -> &SessionId {
        self.transcript.session()
    }

    pub fn is_empty(&self) -> bool {
        self.transcript.slots().is_empty()
    }

    pub fn entries_laid_out(&self) -> usize {
        self.layouts.built
    }

    pub fn event(&mut self, event: &Event, outbox: &mut Outbox) {
        if let EventKind::SessionOpened(_, view) = &event.kind {
            *self = Self { surface: self.surface, selected: view.selected, saved: view.clone(), ..Self::default() };
            self.layouts.folds = view.folds.clone();
        }
        self.transcript.fold(event);
        match &event.kind {
            EventKind::SessionOpened(_, View { selected: Some(entry), .. }) => match self.transcript.index_of(*entry) {
                Some(_) => self.scroll = Scroll::start_of(*entry),
                None => self.load(PageRequest::From(*entry), outbox),
            },
            EventKind::Page(page) => {
                self.awaited_page.take_if(|awaited| *awaited == page.request);
                if let PageRequest::From(_) | PageRequest::Newest = page.request {
                    // The selected entries may be gone from the new page.
                    self.selection = None;
                    self.selected = None;
                }
                if let PageRequest::From(entry) = page.request {
                    self.scroll = Scroll::start_of(entry);
                    self.selected = Some(entry);
                }
            }
            EventKind::Detail { entry, .. } => _ = self.awaited_details.remove(entry),
            EventKind::Found { query, matches } => self.found(query, matches.clone()),
            EventKind::TurnEnded { .. } => self.refresh_search(outbox),
            _ => {}
        }
    }

    /// Forgets the pending requests, so that what was asked for over a link that broke is asked for again.
    pub fn stop_awaiting(&mut self) {
        (self.awaited_page, self.awaited_details) = Default::default();
    }

    /// Shows `text` as a document. If one is open already, the reading position is kept.
    pub fn show_document(&mut self, text: &str) {
        let id = EntryId(0);
        if !std::mem::replace(&mut self.is_document, true) {
            self.scroll = Scroll::start_of(id);
        }
        let body = Body::Reply(Reply {
            text: with_front_matter_fenced(text),
            state: ReplyState::Complete,
            ..Reply::default()
        });
        let kind = EventKind::Entry(Entry { id, turn: None, body });
        self.transcript.fold(&Event { session: SessionId::default(), turn: None, sequence: 0, kind });
        (self.selection, self.texts, self.search) = Default::default();
    }

    pub fn save_view(&mut self, outbox: &mut Outbox) {
        if (&self.saved.folds, self.saved.selected) != (&self.layouts.folds, self.selected) {
            self.saved = View { folds: self.layouts.folds.clone(), selected: self.selected };
            outbox.send(Op::SaveView(self.session().clone(), self.saved.clone()));
        }
    }

    pub fn export(&mut self, outbox: &mut Outbox) {
        self.save_view(outbox);
        outbox.send(Op::Export);
    }

    pub fn follow_end(&mut self, outbox: &mut Outbox) {
        self.scroll = Scroll::End;
        self.selected = None;
        if self.transcript.has_newer() {
            self.load(PageRequest::Newest, outbox);
        }
    }

    /// Carries out a list action. Returns `false` for any other action.
    pub fn navigate(&mut self, action: Action, outbox: &mut Outbox) -> bool {
        let Some(current) = self.selected_slot() else { return false };
        let slots = self.transcript.slots();
        let selectable = |index: &usize| !matches!(slots[*index].entry.body, Body::Summary(_));
        match action {
            Action::Previous if self.is_document => self.scroll_by(-self.rows_in_pixels(1)),
            Action::Next if self.is_document => self.scroll_by(self.rows_in_pixels(1)),
            Action::Activate if self.is_document => self.scroll_pages(1),
            Action::Previous => self.select((0..current).rfind(selectable).unwrap_or(current)),
            Action::Next => self.select((current + 1..slots.len()).find(selectable).unwrap_or(current)),
            Action::First if self.transcript.has_older() => self.load(PageRequest::From(EntryId(0)), outbox),
            Action::First => self.select(0),
            Action::Last => self.follow_end(outbox),
            Action::Activate => self.toggle_body(slots[current].entry.id),
            _ => return false,
        }
        true
    }

    pub fn toggle_body(&mut self, id: EntryId) {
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
        let start = self.transcript.index_of(id).map(|slot| Place { slot, row: 0, pixels: 0 });
        if let Some(start) = start.filter(|start| self.top() > *start) {
            self.hold(start);
        }
    }

    /// Keeps what is under the pointer where it is through a change, even at the end.
    pub fn keeping_still(&mut self, change: impl FnOnce(&mut Self)) {
        let top = self.top();
        self.hold(top);
        change(self);
        self.scroll_by(0);
    }

    /// Returns the selected entry's index. Until the user chooses, that is the last entry that is not just a summary.
    fn selected_slot(&self) -> Option<usize> {
        let last = || self.transcript.slots().iter().rposition(|slot| !matches!(slot.entry.body, Body::Summary(_)));
        self.selected.and_then(|id| self.transcript.index_of(id)).or_else(last)
    }

    fn select(&mut self, slot: usize) {
        self.selected = self.transcript.slots().get(slot).map(|slot| slot.entry.id);
        self.reveal(slot);
    }

    fn load(&mut self, request: PageRequest, outbox: &mut Outbox) {
        if self.awaited_page.replace(request) != Some(request) {
            outbox.send(Op::LoadPage(request));
        }
    }

    /// Keeps the window of entries around those in view.
    fn move_window(&mut self, first: usize, last: usize, outbox: &mut Outbox) {
        let slots = self.transcript.slots();
        let older = slots
            .front()
            .filter(|_| self.transcript.has_older() && first < PREFETCH)
            .map(|slot| PageRequest::Before(slot.entry.id));
        let newer = slots
            .back()
            .filter(|_| self.transcript.has_newer() && last + PREFETCH > slots.len())
            .map(|slot| PageRequest::After(slot.entry.id));
        if self.awaited_page.is_none()
            && let Some(request) = older.or(newer)
        {
            self.load(request, outbox);
        }
        // A selection is copied from the loaded entries, so none is dropped while there is one.
        if self.selection.as_ref().is_none_or(|selection| selection.range.is_empty()) {
            self.transcript.trim_around(first, REACH + last - first);
        }
    }
}

/// Puts YAML at the top of a file in a code fence. Left as it is, it would read as a rule and a heading.
fn with_front_matter_fenced(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    match text.strip_prefix("---\n").filter(|rest| !rest.starts_with('\n')).and_then(|rest| rest.split_once("\n---\n"))
    {
        Some((matter, rest)) => format!("~~~~yaml\n{matter}\n~~~~\n{rest}"),
        None => text,
    }
}
