//! Keeps a transcript and a prompt as they are at a moment of a replay, at the cost of what has changed.

use std::sync::Arc;

use super::timeline::{MAX_TYPED_BYTES, Moment, Stage};
use crate::protocol::*;
use crate::text::masking::Masker;
use crate::ui::panels::prompt::Prompt;
use crate::ui::views::entry_list::EntryList;

const PAGE_ENTRIES: usize = 100;
/// A command's output arrives in so many pieces, since each lays its card out again.
const OUTPUT_PIECES: f64 = 12.0;

/// The entry that is on its way.
struct Arrival {
    /// All of the text that will arrive. While presenting its secrets are masked beforehand, because the start of a
    /// secret often cannot be told from ordinary text.
    text: String,
    /// Whether masking has changed the text.
    is_masked: bool,
    stage: Stage,
    /// How many bytes of the text are shown.
    shown: usize,
}

impl Arrival {
    fn new(body: &Body, masker: Option<&Masker>) -> Self {
        let original = match body {
            Body::Request(text) | Body::Reply(Reply { text, .. }) => text,
            Body::Tool(ToolCard { detail: Some(detail), .. }) => &detail.output,
            _ => "",
        };
        let text = masker.map_or(original.into(), |masker| masker.apply(original)).into_owned();
        Self { is_masked: text != original, text, stage: Stage::Waiting, shown: 0 }
    }

    /// Returns how many bytes of the text have arrived at a moment.
    fn bytes_at(&self, moment: Moment) -> usize {
        let share = |bytes: usize, progress: f64| self.text.floor_char_boundary((bytes as f64 * progress) as usize);
        let typed = self.text.len().min(MAX_TYPED_BYTES);
        match moment.stage {
            Stage::Waiting | Stage::Thinking | Stage::Running => 0,
            Stage::Typing => share(typed, moment.progress),
            Stage::Typed => share(typed, 1.0),
            Stage::Writing => share(self.text.len(), moment.progress),
            Stage::Printing => {
                let end = share(self.text.len(), (moment.progress * OUTPUT_PIECES).ceil() / OUTPUT_PIECES);
                self.text[..end].rfind('\n').map_or(0, |newline| newline + 1)
            }
        }
    }

    /// Returns the entry as far as it has arrived, or `None` if it is not in the transcript yet.
    fn partial(&self, entry: &Entry) -> Option<Entry> {
        let text = self.text[..self.shown].to_owned();
        let body = match &entry.body {
            Body::Reply(reply) => Body::Reply(Reply {
                text,
                reasoning: reply.reasoning.clone(),
                thought_for: reply.thought_for.filter(|_| self.stage == Stage::Writing),
                state: ReplyState::Receiving,
            }),
            Body::Tool(card) => {
                let spans = card.detail.iter().flat_map(|detail| &detail.color_spans);
                let color_spans = spans.filter(|span| !self.is_masked && span.bytes.end <= self.shown);
                let detail =
                    ToolDetail { output: text, color_spans: color_spans.cloned().collect(), ..ToolDetail::default() };
                Body::Tool(ToolCard {
                    state: ToolState::Running,
                    outcome: String::new(),
                    elapsed: None,
                    detail: Some(detail),
                    ..card.clone()
                })
            }
            _ => return None,
        };
        Some(Entry::new(entry.id, entry.turn, body))
    }
}

/// What a replay shows.
#[derive(Default)]
pub struct Scene {
    pub list: EntryList,
    /// The prompt, while a request is being typed into it.
    pub prompt: Option<Prompt>,
    /// How many entries are whole.
    whole: usize,
    arrival: Option<Arrival>,
    /// The masker with which the arrival's text was made.
    masker: Option<Arc<Masker>>,
}

impl Scene {
    pub fn show(&mut self, entries: &[Entry], moment: Moment, masker: Option<&Arc<Masker>>) {
        if !self.can_go_on_to(moment, masker) {
            self.start_at(entries, moment.whole);
        }
        self.masker = masker.cloned();
        for entry in &entries[self.whole..moment.whole] {
            self.list.transcript.put(entry);
            self.whole += 1;
            self.arrival = None;
            self.prompt = None;
        }
        if let Some(entry) = entries.get(moment.whole).filter(|_| moment.stage != Stage::Waiting) {
            self.show_arrival(entry, moment);
        }
        if let Some(request) = self.list.wanted_page.take().or(self.list.nearby_page.take()) {
            self.list.add_page(&self.page(entries, request));
        }
    }

    /// Returns whether adding a little to what is shown leads to a moment.
    fn can_go_on_to(&self, moment: Moment, masker: Option<&Arc<Masker>>) -> bool {
        let is_near = (self.whole..self.whole + PAGE_ENTRIES).contains(&moment.whole);
        let Some(arrival) = &self.arrival else { return is_near };
        if moment.whole == self.whole {
            self.masker.as_ref() == masker
                && moment.stage != Stage::Waiting
                && arrival.bytes_at(moment) >= arrival.shown
        } else {
            // The list keeps colours for a text that only grows, and the real text differs from the masked one.
            is_near && (!arrival.is_masked || self.prompt.is_some())
        }
    }

    /// Starts a new list that ends after so many entries, with the folds that the user has changed.
    fn start_at(&mut self, entries: &[Entry], whole: usize) {
        self.whole = whole;
        self.arrival = None;
        self.prompt = None;
        let folds = self.list.view_if_changed(&SavedView::default()).unwrap_or_default().folds;
        let view = SavedView { folds, selected: None };
        let opened = EventKind::SessionOpened(self.page(entries, PageRequest::Newest), view.clone());
        self.list = self.list.reopen(&Event::new(SessionId::default(), opened), &view);
    }

    fn show_arrival(&mut self, entry: &Entry, moment: Moment) {
        let arrival = self.arrival.get_or_insert_with(|| Arrival::new(&entry.body, self.masker.as_deref()));
        let shown = arrival.bytes_at(moment);
        let earlier = std::mem::replace(&mut arrival.shown, shown);
        let is_new_stage = std::mem::replace(&mut arrival.stage, moment.stage) != moment.stage;
        if !is_new_stage && shown == earlier {
            return;
        }
        if moment.stage == Stage::Writing && !is_new_stage {
            let text = arrival.text[earlier..shown].to_owned();
            let delta = EventKind::Delta { entry: entry.id, channel: Channel::Text, text, tokens: 0 };
            self.list.transcript.fold(&Event::new(SessionId::default(), delta));
        } else if let Some(partial) = arrival.partial(entry) {
            self.list.transcript.put(&partial);
        } else {
            self.prompt.insert(Prompt::default()).editor.set_text(&arrival.text[..shown]);
        }
    }

    /// Answers the list's request for entries, as the agent does for a live transcript.
    fn page(&self, entries: &[Entry], request: PageRequest) -> Page {
        let whole = &entries[..self.whole];
        let before = |id| whole.partition_point(|entry| entry.id < id);
        let ending_at = |end: usize| (end.saturating_sub(PAGE_ENTRIES)..end, end > PAGE_ENTRIES);
        let starting_at =
            |start: usize| (start..whole.len().min(start + PAGE_ENTRIES), start + PAGE_ENTRIES < whole.len());
        let (range, more) = match request {
            PageRequest::Newest => ending_at(whole.len()),
            PageRequest::Before(id) => ending_at(before(id)),
            PageRequest::From(id) => starting_at(before(id)),
            PageRequest::After(id) => starting_at(whole.partition_point(|entry| entry.id <= id)),
        };
        let has_room_for_arrival = match request {
            PageRequest::Before(_) => false,
            PageRequest::After(id) if entries.get(self.whole).is_some_and(|arriving| arriving.id <= id) => false,
            _ => range.end == whole.len(),
        };
        let arriving = self.arrival.as_ref().zip(entries.get(self.whole)).filter(|_| has_room_for_arrival);
        let partial = arriving.and_then(|(arrival, entry)| arrival.partial(entry));
        Page { request, entries: whole[range].iter().cloned().chain(partial).collect(), more }
    }
}
