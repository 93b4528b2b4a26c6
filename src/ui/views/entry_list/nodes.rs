//! The entries as nodes for a screen reader: those in view, a few on either side, and the selected one.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::EntryList;
use super::runs::RunHeading;
use crate::protocol::{Body, EntryId, Folds, Part, Slot};
use crate::text::line::Line;
use crate::text::masking::Masker;
use crate::ui::canvas::frame::{FocusTarget, Frame, Node, NodeKind};
use crate::ui::canvas::grid::Rect;
use crate::ui::screen_reader::speech::{Speech, abridged};

/// How many entries beyond the view have nodes, so that a screen reader's own navigation can reach and focus them.
const ENTRIES_BEYOND_VIEW: usize = 8;
/// A label is spoken whole on focus and copied in every frame. The entry's child has the text without a limit.
const MAX_LABEL_CHARS: usize = 8000;
const RUN_HEADING_CELLS: usize = 200;

/// The words for the entries that had nodes in the last frame.
#[derive(Default)]
pub struct SpokenEntries {
    entries: HashMap<EntryId, SpokenEntry>,
    masker: Option<Arc<Masker>>,
}

struct SpokenEntry {
    key: (u64, Folds, Option<RunHeading>),
    label: String,
    text: Arc<String>,
}

impl EntryList {
    /// Adds the nodes. `areas` has the rows that each entry in view was painted on.
    pub(super) fn add_nodes(
        &mut self,
        frame: &mut Frame,
        in_view: RangeInclusive<usize>,
        areas: &HashMap<EntryId, Rect>,
        focused: bool,
    ) {
        let mut earlier = std::mem::take(&mut self.spoken.entries);
        if self.spoken.masker.as_ref().map(Arc::as_ptr) != frame.masker.as_ref().map(Arc::as_ptr) {
            self.spoken.masker.clone_from(&frame.masker);
            earlier.clear();
        }
        let slots = self.transcript.slots();
        let selected = self.selected_slot();
        let near = in_view.start().saturating_sub(ENTRIES_BEYOND_VIEW)
            ..slots.len().min(in_view.end() + 1 + ENTRIES_BEYOND_VIEW);
        let above = selected.filter(|index| *index < near.start);
        let below = selected.filter(|index| *index >= near.end);
        for index in above.into_iter().chain(near).chain(below) {
            let slot = &slots[index];
            let id = slot.entry.id;
            if self.layouts.runs.hides(id) {
                continue;
            }
            let run = self.layouts.runs.heading(id);
            let key = (slot.revision, self.layouts.folds(id), run.cloned());
            let spoken = earlier.remove(&id).filter(|spoken| spoken.key == key).unwrap_or_else(|| {
                let text = self.words_for(slot, Speech(frame.masker.as_deref()));
                let label = abridged(&text, MAX_LABEL_CHARS, " The rest is in this item's text.");
                SpokenEntry { key, label, text: text.into() }
            });
            let mut node = Node::new(NodeKind::Entry, &spoken.label, areas.get(&id).copied().unwrap_or_default())
                .keyed((self.transcript.session(), id))
                .with_focus(focused && selected == Some(index));
            if !self.is_one_text && self.is_selectable(slot) {
                node = node.focusable(FocusTarget::Entry(id));
                // Requests and replies fold too, but hearing "expanded" after each of them would only tire.
                let is_open = self.layouts.folds(id).shows_body(&slot.entry.body);
                let is_card = matches!(slot.entry.body, Body::Tool(_));
                node.is_on = (is_card || !is_open).then(|| run.map_or(is_open, |run| run.is_open));
            }
            let mut text = Node::whole_text(spoken.text.clone());
            text.parent = frame.add_masked_node(node);
            frame.add_masked_node(text);
            self.spoken.entries.insert(id, spoken);
        }
    }

    fn words_for(&self, slot: &Slot, speech: Speech) -> String {
        let entry = &slot.entry;
        if self.is_one_text {
            return speech.prose(&Part::Text.source(&entry.body));
        }
        let mut lines = Vec::new();
        let run = self.layouts.runs.heading(entry.id);
        if let Some(run) = run {
            lines.push(format!("Tools: {}", speech.exact(&run.line(Line::default(), RUN_HEADING_CELLS).text())));
        }
        if run.is_none_or(|run| run.is_open) {
            lines.push(speech.entry(&entry.body, self.layouts.folds(entry.id)));
        }
        lines.extend(
            entry.attachments.iter().map(|attached| format!("Attached: {}", speech.exact(&attached.caption()))),
        );
        lines.join("\n")
    }
}
