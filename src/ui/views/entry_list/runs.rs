//! Runs of reads and searches, which fold into one line so that the answers and the edits stand out.

use std::collections::{BTreeMap, HashMap};

use crate::protocol::*;
use crate::text::line::{Line, escape_controls};
use crate::text::style::Style;
use crate::text::width::width;
use crate::util::counted;

/// No row has room for more names than these.
const MAX_NAMES: usize = 12;

/// What the line of a run says.
#[derive(Clone, PartialEq)]
pub struct RunHeading {
    pub is_open: bool,
    /// How many files were read, searches made and other things looked at.
    counts: [usize; 3],
    /// The names of the files that were read, each once.
    names: Vec<String>,
}

impl RunHeading {
    fn of(cards: &[&ToolCard], is_open: bool) -> Self {
        let of_kind = |kind| cards.iter().filter(move |card| card.kind() == kind);
        let mut names = Vec::new();
        for card in of_kind(ToolKind::Read) {
            let name = escape_controls(card.subject.rsplit('/').next().unwrap_or_default());
            if names.len() < MAX_NAMES && !names.contains(&name) {
                names.push(name);
            }
        }
        let counts = [ToolKind::Read, ToolKind::Search, ToolKind::Inspect].map(|kind| of_kind(kind).count());
        Self { is_open, counts, names }
    }

    /// Returns the line after its fold mark, with as many names as fit whole.
    pub fn line(&self, start: Line, cells: usize) -> Line {
        let [reads, searches, others] = self.counts;
        let counts = [
            (reads > 0).then(|| counted(reads, "read")),
            (searches > 0).then(|| if searches == 1 { "1 search".to_owned() } else { format!("{searches} searches") }),
            (others > 0).then(|| counted(others, "listing")),
        ];
        let counts: Vec<_> = counts.into_iter().flatten().collect();
        let mut line = start.with("Explored: ", Style::TEXT.bold()).with(counts.join(", "), Style::TEXT);
        for (index, name) in self.names.iter().enumerate() {
            line.decorate(if index == 0 { " · " } else { ", " }, Style::MUTED);
            if line.width() + width(name) + 3 > cells {
                return line.with("…", Style::MUTED);
            }
            line.decorate(name, Style::ACCENT);
        }
        line
    }
}

/// The runs among the loaded entries. Each is known by its first entry.
#[derive(Default)]
pub struct Runs {
    headings: HashMap<EntryId, RunHeading>,
    /// The run of each entry that is in one.
    members: HashMap<EntryId, EntryId>,
    /// The transcript's revision and length when the runs were found.
    found_at: (u64, usize),
}

impl Runs {
    /// Finds the runs again if the entries have changed. What the user has unfolded stays in view.
    pub fn follow(&mut self, transcript: &Transcript, folds: &BTreeMap<EntryId, Folds>) {
        let state = (transcript.revision(), transcript.slots().len());
        if self.found_at == state {
            return;
        }
        let earlier = std::mem::replace(self, Self { found_at: state, ..Self::default() });
        let entries: Vec<_> = transcript.slots().iter().map(|slot| &slot.entry).collect();
        for stretch in entries.split(|entry| exploring_card(entry).is_none() && !is_only_reasoning(entry)) {
            let cards: Vec<_> = stretch.iter().filter_map(|entry| exploring_card(entry)).collect();
            let mut places = (0..stretch.len()).filter(|index| exploring_card(stretch[*index]).is_some());
            let (Some(first), Some(last)) = (places.next(), places.next_back()) else { continue };
            let ids = || stretch[first..=last].iter().map(|entry| entry.id);
            let is_in_view = |id| match earlier.members.get(&id) {
                Some(run) => earlier.headings[run].is_open,
                None => folds.get(&id).is_some_and(|folds| folds.reasoning_open || folds.body_open == Some(true)),
            };
            self.headings.insert(stretch[first].id, RunHeading::of(&cards, ids().any(is_in_view)));
            self.members.extend(ids().map(|id| (id, stretch[first].id)));
        }
    }

    /// Returns the heading that stands before an entry, if that starts a run.
    pub fn heading(&self, id: EntryId) -> Option<&RunHeading> {
        self.headings.get(&id)
    }

    /// Returns the entry itself, or the first of the folded run that it is in.
    pub fn shown_for(&self, id: EntryId) -> EntryId {
        self.members.get(&id).copied().filter(|run| !self.headings[run].is_open).unwrap_or(id)
    }

    /// Returns whether an entry has no rows at all.
    pub fn hides(&self, id: EntryId) -> bool {
        self.shown_for(id) != id
    }

    pub fn toggle(&mut self, run: EntryId) {
        self.headings.entry(run).and_modify(|heading| heading.is_open ^= true);
    }

    /// Unfolds the run that an entry is in, if there is one.
    pub fn open_around(&mut self, id: EntryId) {
        if let Some(run) = self.members.get(&id) {
            self.headings.entry(*run).and_modify(|heading| heading.is_open = true);
        }
    }
}

/// Returns the card of a call that has only looked, and has gone well. A failure or a picture is never folded away.
fn exploring_card(entry: &Entry) -> Option<&ToolCard> {
    let Body::Tool(card) = &entry.body else { return None };
    let only_looks = matches!(card.kind(), ToolKind::Read | ToolKind::Search | ToolKind::Inspect);
    (only_looks && card.state == ToolState::Done && !card.starts_open && entry.attachments.is_empty()).then_some(card)
}

fn is_only_reasoning(entry: &Entry) -> bool {
    matches!(&entry.body, Body::Reply(reply) if reply.state == ReplyState::Complete && reply.text.trim().is_empty())
}
