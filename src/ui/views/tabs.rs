//! The transcript, and the views that are open beside it as tabs.

use super::{DocumentView, SourceView, TranscriptView, View};
use crate::protocol::{Document, OpReply, is_markdown};
use crate::text::style::Style;
use crate::text::width::clip;
use crate::ui::canvas::frame::{Frame, Target};
use crate::ui::canvas::grid::Rect;

/// The number of the transcript's tab. A tab's number is the digit that selects it, and 1 and 2 focus the
/// sessions and the prompt.
pub const CODING_TAB: usize = 3;
pub const MAX_DOCUMENTS: usize = 4;

/// The transcript and the other open views, of which one is shown.
#[derive(Default)]
pub struct Tabs {
    pub transcript: TranscriptView,
    /// Closing a tab leaves a gap, so that the others keep their numbers.
    tabs: [Option<Box<dyn View>>; MAX_DOCUMENTS],
    shown: Option<usize>,
}

impl Tabs {
    /// Returns the view that is shown.
    pub fn active(&mut self) -> &mut dyn View {
        match self.shown.and_then(|index| self.tabs[index].as_mut()) {
            Some(view) => view.as_mut(),
            None => &mut self.transcript,
        }
    }

    pub fn shown_number(&self) -> usize {
        self.shown.map_or(CODING_TAB, |index| CODING_TAB + 1 + index)
    }

    /// Returns the files that are open.
    pub fn paths(&self) -> Vec<String> {
        self.tabs.iter().flatten().filter_map(|view| view.path().map(str::to_owned)).collect()
    }

    /// Shows a view in a tab of its own. Returns `false` if no tab is free.
    pub fn open(&mut self, view: Box<dyn View>) -> bool {
        let Some(index) = self.tabs.iter().position(Option::is_none) else { return false };
        self.tabs[index] = Some(view);
        self.shown = Some(index);
        true
    }

    /// Shows a document, in its own tab and position if it is open already. Returns `false` if no tab is free.
    pub fn open_document(&mut self, document: Document) -> bool {
        for (index, tab) in self.tabs.iter_mut().enumerate() {
            if let Some(view) = tab.as_mut().filter(|view| view.path() == Some(&document.path)) {
                view.reload(document);
                self.shown = Some(index);
                return true;
            }
        }
        if is_markdown(&document.path) {
            self.open(Box::new(DocumentView::new(document)))
        } else {
            self.open(Box::new(SourceView::new(document)))
        }
    }

    pub fn files_may_have_changed(&mut self) {
        self.tabs.iter_mut().flatten().for_each(|view| view.files_may_have_changed());
    }

    /// Gives a reply to the view whose op it answers. Returns `false` if there is none.
    pub fn reply(&mut self, reply: &OpReply) -> bool {
        self.tabs.iter_mut().flatten().any(|view| view.reply(reply))
    }

    /// Shows the tab with this number. Returns `false` if there is none.
    pub fn show(&mut self, number: usize) -> bool {
        let index = number.checked_sub(CODING_TAB + 1);
        let exists = number == CODING_TAB || index.and_then(|index| self.tabs.get(index)).is_some_and(Option::is_some);
        if exists {
            self.shown = index;
        }
        exists
    }

    pub fn close(&mut self, number: usize) {
        let index = number.checked_sub(CODING_TAB + 1);
        if let Some(tab) = index.and_then(|index| self.tabs.get_mut(index)) {
            *tab = None;
        }
        self.shown.take_if(|shown| Some(*shown) == index);
    }

    pub fn has_tabs(&self) -> bool {
        self.tabs.iter().any(Option::is_some)
    }

    pub fn paint_strip(&self, frame: &mut Frame, mut area: Rect) {
        let paths = self.paths();
        let documents = (CODING_TAB + 1..).zip(&self.tabs).filter_map(|(number, tab)| {
            let view = tab.as_ref()?;
            let path = view.path().unwrap_or(view.title());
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
