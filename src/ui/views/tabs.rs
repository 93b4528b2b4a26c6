//! The transcript, and the views that are open with it as tabs.

use super::{DocumentView, PictureView, ReviewView, SourceView, TerminalView, TranscriptView, View};
use crate::protocol::{Document, OpReply, is_markdown};
use crate::text::style::Style;
use crate::text::width::clip;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::context::Context;
use crate::ui::pictures::Viewable;

/// The number of the transcript's tab. A tab's number is the digit that selects it, and 1 and 2 focus the
/// sessions and the prompt.
pub const TRANSCRIPT_TAB: usize = 3;
const MAX_TABS: usize = 4;

/// The transcript and the other open views, of which one is active.
#[derive(Default)]
pub struct Tabs {
    pub transcript: TranscriptView,
    /// Closing a tab leaves a gap, so that the others keep their numbers.
    tabs: [Option<Box<dyn View>>; MAX_TABS],
    /// The indices of the open tabs, the one that was shown last at the end.
    recent: Vec<usize>,
    /// The latest of the tabs is active, and not the transcript.
    is_tab_active: bool,
    /// The shells that have had to make room, and run on until they are asked for again.
    hidden_shells: Vec<Box<dyn View>>,
}

/// Which names a strip of tabs has.
#[derive(Clone, Copy, PartialEq)]
pub enum Strip {
    All,
    /// Only the transcript's, since the others stand beside it.
    Transcript,
    Others,
}

fn number_of(index: usize) -> usize {
    TRANSCRIPT_TAB + 1 + index
}

impl Tabs {
    /// Returns the view that keys and searches go to.
    pub fn active(&mut self) -> &mut dyn View {
        self.view(self.active_number())
    }

    /// Returns the view of a tab, or the transcript if there is no such tab.
    pub fn view(&mut self, number: usize) -> &mut dyn View {
        match self.index_of(number).and_then(|index| self.tabs[index].as_mut()) {
            Some(view) => view.as_mut(),
            None => &mut self.transcript,
        }
    }

    fn index_of(&self, number: usize) -> Option<usize> {
        self.recent.iter().copied().find(|index| number_of(*index) == number)
    }

    pub fn active_number(&self) -> usize {
        self.latest_number().filter(|_| self.is_tab_active).unwrap_or(TRANSCRIPT_TAB)
    }

    /// Returns the number of the tab that was shown last, the transcript aside.
    pub fn latest_number(&self) -> Option<usize> {
        self.recent.last().copied().map(number_of)
    }

    /// Returns the files that are open.
    pub fn paths(&self) -> Vec<String> {
        self.tabs.iter().flatten().filter_map(|view| view.path().map(str::to_owned)).collect()
    }

    /// Returns the review with the number of its tab, if it is open.
    pub fn review(&mut self) -> Option<(usize, &mut ReviewView)> {
        let mut tabs = self.tabs.iter_mut().enumerate();
        tabs.find_map(|(index, tab)| Some((number_of(index), tab.as_mut()?.as_review()?)))
    }

    /// Shows a view in a free tab, or else in place of the file or the terminal that was shown longest ago.
    pub fn open(&mut self, view: Box<dyn View>) {
        let review = self.review().map(|(number, _)| number);
        let shows_file = |index: &usize| {
            self.tabs[*index].as_ref().is_some_and(|view| view.path().is_some() || view.viewable().is_some())
        };
        let oldest_file = self.recent.iter().copied().find(shows_file);
        let oldest_terminal = self.recent.iter().copied().find(|index| Some(number_of(*index)) != review);
        let index = self.tabs.iter().position(Option::is_none).or(oldest_file).or(oldest_terminal).unwrap_or(0);
        if let Some(mut replaced) = self.tabs[index].replace(view)
            && replaced.as_terminal().is_some_and(|terminal| terminal.is_users_own())
        {
            self.hidden_shells.push(replaced);
        }
        self.activate(index);
    }

    /// Returns the terminals, each with the number of its tab unless it is hidden.
    pub fn terminals(&mut self) -> impl Iterator<Item = (Option<usize>, &mut TerminalView)> {
        let tabs = self.tabs.iter_mut().enumerate();
        let shown = tabs.filter_map(|(index, tab)| Some((Some(number_of(index)), tab.as_mut()?.as_terminal()?)));
        shown.chain(self.hidden_shells.iter_mut().filter_map(|view| Some((None, view.as_terminal()?))))
    }

    /// Drops the hidden shells that have ended, since nothing shows them again.
    pub fn drop_ended_hidden_shells(&mut self) {
        self.hidden_shells.retain_mut(|view| view.as_terminal().is_some_and(|terminal| !terminal.has_ended()));
    }

    /// Shows the first terminal that is wanted. Returns `false` if there is none.
    pub fn show_terminal(&mut self, is_wanted: impl Fn(&TerminalView) -> bool) -> bool {
        let found = self.terminals().find(|(_, terminal)| is_wanted(terminal)).map(|(number, _)| number);
        if let Some(Some(number)) = found {
            return self.show(number);
        }
        let is_wanted = |view: &mut Box<dyn View>| view.as_terminal().is_some_and(|terminal| is_wanted(terminal));
        let Some(view) = self.hidden_shells.extract_if(.., is_wanted).next() else { return false };
        self.open(view);
        true
    }

    fn activate(&mut self, index: usize) {
        self.recent.retain(|other| *other != index);
        self.recent.push(index);
        self.is_tab_active = true;
    }

    /// Shows a document, in its own tab and position if it is open already.
    pub fn open_document(&mut self, document: Document) {
        for (index, tab) in self.tabs.iter_mut().enumerate() {
            if let Some(view) = tab.as_mut().filter(|view| view.path() == Some(&document.path)) {
                view.reload(document);
                return self.activate(index);
            }
        }
        if is_markdown(&document.path) {
            self.open(Box::new(DocumentView::new(document)))
        } else {
            self.open(Box::new(SourceView::new(document)))
        }
    }

    /// Shows a picture or an attached text, in its own tab if it is open already.
    pub fn open_viewable(&mut self, viewable: Viewable) {
        let shows_it = |view: &dyn View| view.viewable().is_some_and(|shown| shown.identity() == viewable.identity());
        match self.tabs.iter().position(|tab| tab.as_deref().is_some_and(shows_it)) {
            Some(index) => self.activate(index),
            None if viewable.attachment.is_picture() => self.open(Box::new(PictureView::new(viewable))),
            None => self.open(Box::new(DocumentView::attached(viewable))),
        }
    }

    pub fn files_may_have_changed(&mut self) {
        for view in self.tabs.iter_mut().flatten() {
            view.files_may_have_changed();
        }
    }

    /// Ends the search in every view, since the user may have gone from one to another during it.
    pub fn end_searches(&mut self, context: &mut Context) {
        self.transcript.find("", context);
        for view in self.tabs.iter_mut().flatten() {
            view.find("", context);
        }
    }

    /// Gives a reply to the view whose op it answers. Returns `false` if there is none.
    pub fn reply(&mut self, reply: &OpReply) -> bool {
        self.tabs.iter_mut().flatten().any(|view| view.reply(reply))
    }

    /// Shows the tab with this number. Returns `false` if there is none.
    pub fn show(&mut self, number: usize) -> bool {
        match self.index_of(number) {
            Some(index) => self.activate(index),
            None if number == TRANSCRIPT_TAB => self.is_tab_active = false,
            None => return false,
        }
        true
    }

    pub fn close(&mut self, number: usize) {
        let Some(index) = self.index_of(number) else { return };
        let was_active = number == self.active_number();
        self.tabs[index] = None;
        self.recent.retain(|other| *other != index);
        // A file that was opened from the review leads back to it.
        if was_active {
            self.is_tab_active =
                self.review().map(|(review, _)| review).is_some_and(|review| Some(review) == self.latest_number());
        }
    }

    pub fn paint_strip(&self, frame: &mut Frame, area: Rect, strip: Strip) {
        frame.group(|| Node::new(NodeKind::Tabs, "Tabs", area), |frame| self.paint_names(frame, area, strip));
    }

    fn paint_names(&self, frame: &mut Frame, mut area: Rect, strip: Strip) {
        let paths = self.paths();
        let others = self.tabs.iter().enumerate().filter_map(|(index, tab)| {
            let view = tab.as_ref().filter(|_| strip != Strip::Transcript)?;
            let path = view.name();
            let name = path.rsplit('/').next()?;
            let is_unique = paths.iter().filter(|other| other.rsplit('/').next() == Some(name)).count() == 1;
            Some((number_of(index), if is_unique { name } else { path }))
        });
        let transcript = (strip != Strip::Others).then_some((TRANSCRIPT_TAB, "Transcript"));
        let room = area.width.saturating_sub(if transcript.is_some() { 16 } else { 1 });
        let longest_name = (room / self.recent.len().max(1)).saturating_sub(7).max(1);
        area = frame.write(area, " ", Style::TEXT);
        for (number, name) in transcript.into_iter().chain(others) {
            let style = match strip {
                _ if number == self.active_number() => Style::SELECTED.bold(),
                Strip::Others if Some(number) == self.latest_number() => Style::TEXT.bold(),
                _ => Style::MUTED,
            };
            let name = frame.masked(name);
            let mut button = |text: &str, target| {
                let start = area;
                area = frame.write(area, text, style);
                let place = Rect { width: area.x - start.x, ..start };
                frame.control(place, target, || match target {
                    Target::Tab(_) => Node::new(NodeKind::Tab, &*name, place)
                        .keyed((number, &name))
                        .with_state(number == self.active_number()),
                    _ => Node::new(NodeKind::Button, format!("Close {name}"), place).keyed((number, &name)),
                });
            };
            if number == TRANSCRIPT_TAB {
                button(&format!("[{number} {name}]"), Target::Tab(number));
            } else {
                button(&format!("[{number} {} ", clip(&name, longest_name)), Target::Tab(number));
                button("×]", Target::CloseTab(number));
            }
            area = frame.write(area, " ", Style::TEXT);
        }
    }
}
