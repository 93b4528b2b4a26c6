//! The transcript, and the documents open beside it as tabs.

pub(super) mod transcript;

use transcript::TranscriptView;

use super::canvas::frame::{Frame, Target};
use super::canvas::grid::Rect;
use crate::protocol::Document;
use crate::text::style::Style;
use crate::text::width::clip;

/// The number of the transcript's tab. A tab's number is the digit that selects it.
pub const CODING_TAB: usize = 3;
pub const MAX_DOCUMENTS: usize = 4;

struct Tab {
    document: Document,
    view: TranscriptView,
}

/// The transcript and the open documents, of which one is in view.
#[derive(Default)]
pub struct Views {
    pub transcript: TranscriptView,
    /// The documents' tabs. Closing one leaves a gap, so that the others keep their numbers.
    tabs: [Option<Tab>; MAX_DOCUMENTS],
    shown: Option<usize>,
}

impl Views {
    pub fn active(&mut self) -> &mut TranscriptView {
        match self.shown.and_then(|index| self.tabs[index].as_mut()) {
            Some(tab) => &mut tab.view,
            None => &mut self.transcript,
        }
    }

    /// Returns the document in view.
    pub fn document(&self) -> Option<&Document> {
        self.tabs[self.shown?].as_ref().map(|tab| &tab.document)
    }

    pub fn shown_number(&self) -> usize {
        self.shown.map_or(CODING_TAB, |index| CODING_TAB + 1 + index)
    }

    pub fn paths(&self) -> Vec<String> {
        self.tabs.iter().flatten().map(|tab| tab.document.path.clone()).collect()
    }

    /// Shows a document, keeping its tab and position if it is open already. Returns `false` if no tab is free.
    pub fn open(&mut self, document: Document) -> bool {
        let known = self.tabs.iter().position(|tab| tab.as_ref().is_some_and(|tab| tab.document.path == document.path));
        let Some(index) = known.or(self.tabs.iter().position(Option::is_none)) else { return false };
        let mut view = self.tabs[index].take().map(|tab| tab.view).unwrap_or_default();
        view.show_document(&document.text);
        self.tabs[index] = Some(Tab { document, view });
        self.shown = Some(index);
        true
    }

    /// Shows the tab with this number. Returns `false` if there is none.
    pub fn show(&mut self, number: usize) -> bool {
        let index = number.checked_sub(CODING_TAB + 1);
        let exists = index.is_none_or(|index| self.tabs.get(index).is_some_and(Option::is_some));
        if exists {
            self.shown = index;
        }
        exists
    }

    pub fn close(&mut self, number: usize) {
        let index = number.checked_sub(CODING_TAB + 1);
        index.and_then(|index| self.tabs.get_mut(index)).map(Option::take);
        self.shown.take_if(|shown| Some(*shown) == index);
    }

    pub fn has_tabs(&self) -> bool {
        self.tabs.iter().any(Option::is_some)
    }

    pub fn paint_strip(&self, frame: &mut Frame, mut area: Rect) {
        let paths = self.paths();
        let documents = (CODING_TAB + 1..).zip(&self.tabs).filter_map(|(number, tab)| {
            let path = tab.as_ref()?.document.path.as_str();
            let name = path.rsplit('/').next()?;
            let is_unique = paths.iter().filter(|other| other.rsplit('/').next() == Some(name)).count() == 1;
            Some((number, if is_unique { name } else { path }))
        });
        let tabs: Vec<_> = [(CODING_TAB, "Coding")].into_iter().chain(documents).collect();
        let longest_name = (area.width.saturating_sub(12) / (tabs.len() - 1).max(1)).saturating_sub(7).max(1);
        area = frame.write(area, " ", Style::TEXT);
        for (number, name) in tabs {
            let style = if number == self.shown_number() { Style::SELECTED.bold() } else { Style::MUTED };
            let mut button = |text: &str, target| {
                let start = area;
                area = frame.write(area, text, style);
                frame.hit(Rect { width: area.x - start.x, ..start }, target);
            };
            if number == CODING_TAB {
                button(&format!("[{number} {name}]"), Target::Tab(number));
            } else {
                button(&format!("[{number} {} ", clip(name, longest_name)), Target::Tab(number));
                button("×]", Target::CloseTab(number));
            }
            area = frame.write(area, " ", Style::TEXT);
        }
    }
}
