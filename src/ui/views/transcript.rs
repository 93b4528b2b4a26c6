//! The tab of a session's transcript, which asks the agent for whatever it does not hold.

use std::collections::HashMap;

use super::entry_list::{EntryList, Scroll};
use super::{Link, MouseEvent, MouseOutcome, View};
use crate::protocol::*;
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, Point};
use crate::ui::context::{Context, Outbox};
use crate::ui::dialogs::{Hint, hints};
use crate::ui::input::bindings::{Action, Scope, key_for};

/// A window of a session's entries, kept current by events and extended by pages.
#[derive(Default)]
pub struct TranscriptView {
    pub list: EntryList,
    awaited_page: Option<(PageRequest, OpId)>,
    awaited_details: HashMap<EntryId, OpId>,
    awaited_matches: Option<OpId>,
    awaited_export: Option<OpId>,
    /// The folds and the selected entry as the agent knows them.
    saved: SavedView,
}

impl TranscriptView {
    pub fn session(&self) -> &SessionId {
        self.list.transcript.session()
    }

    /// Follows an event. A session that opens goes back to `left_at`, if it has been shown before.
    pub fn event(&mut self, event: &Event, left_at: Option<Scroll>, outbox: &mut Outbox) {
        match &event.kind {
            EventKind::SessionOpened(_, view) => {
                let mut list = self.list.reopen(event, view);
                if let Some(scroll) = left_at {
                    list.return_to(scroll);
                }
                *self = Self { list, saved: view.clone(), awaited_export: self.awaited_export, ..Self::default() };
                self.request_wanted_page(outbox);
            }
            EventKind::WorkEnded { .. } => self.request_matches(outbox),
            _ => self.list.transcript.fold(event),
        }
    }

    /// Takes the reply to one of the view's own ops. Any other comes back.
    pub fn reply(&mut self, reply: OpReply, context: &mut Context) -> Option<OpReply> {
        let id = Some(reply.id);
        let detail_of = self.awaited_details.iter().find(|(_, op)| **op == reply.id).map(|(entry, _)| *entry);
        let is_own = [self.awaited_page.map(|(_, op)| op), self.awaited_matches, self.awaited_export].contains(&id);
        if !is_own && detail_of.is_none() {
            return Some(reply);
        }
        // What has failed stays awaited, or every frame would ask for it again.
        match (reply.result, detail_of) {
            (Ok(OpOutput::Page(page)), _) => {
                self.awaited_page = None;
                self.list.add_page(&page);
            }
            (Ok(OpOutput::Detail(detail)), Some(entry)) => {
                self.awaited_details.remove(&entry);
                self.list.transcript.add_detail(entry, detail);
            }
            (Ok(OpOutput::Found(matches)), _) => self.list.show_matches(matches),
            (Ok(OpOutput::Exported(text)), _) => context.outbox.copy(text, "the transcript"),
            (Err(OpError::Failed(reason)), _) => context.notify(Notice::error(reason)),
            _ => {}
        }
        None
    }

    /// Forgets the pending requests, so that what was asked for over a link that broke is asked for again.
    pub fn stop_awaiting(&mut self) {
        self.awaited_page = None;
        self.awaited_details.clear();
    }

    /// Tells the agent of the folds and the selected entry, if they have changed.
    pub fn save_view(&mut self, outbox: &mut Outbox) {
        if let Some(view) = self.list.view_if_changed(&self.saved) {
            self.saved = view.clone();
            outbox.send(Op::SaveView(self.session().clone(), view));
        }
    }

    /// Asks for the page that the user wants to go to, or else for one that the view is about to reach.
    fn request_wanted_page(&mut self, outbox: &mut Outbox) {
        let awaited = self.awaited_page.map(|(request, _)| request);
        let nearby = self.list.nearby_page.take().filter(|_| awaited.is_none());
        if let Some(request) = self.list.wanted_page.take().or(nearby).filter(|request| awaited != Some(*request)) {
            self.awaited_page = Some((request, outbox.send(Op::LoadPage(request).in_session(self.session()))));
        }
    }

    /// Has the agent search the whole session, if there is a query.
    fn request_matches(&mut self, outbox: &mut Outbox) {
        let query = self.list.query();
        self.awaited_matches =
            (!query.is_empty()).then(|| outbox.send(Op::Find(query.to_owned()).in_session(self.session())));
    }
}

impl View for TranscriptView {
    fn title(&self) -> &'static str {
        "Transcript"
    }

    fn is_empty(&self) -> bool {
        self.list.transcript.slots().is_empty()
    }

    fn paint(&mut self, frame: &mut Frame, panel: Panel, focused: bool, context: &mut Context) {
        self.list.paint(frame, panel, focused, context);
        self.request_wanted_page(&mut context.outbox);
        let session = self.list.transcript.session();
        for entry in self.list.lacking_details.drain(..) {
            let request = || context.outbox.send(Op::LoadDetail(entry).in_session(session));
            self.awaited_details.entry(entry).or_insert_with(request);
        }
    }

    fn key_scopes(&self) -> &'static [Scope] {
        &[Scope::List, Scope::Anywhere]
    }

    fn hints(&self) -> Vec<Hint> {
        let reasoning = key_for(Action::ToggleReasoning);
        hints(&[("↑↓", "select"), ("Enter", "fold"), (&reasoning, "reasoning"), ("Tab", "prompt")])
    }

    fn act(&mut self, action: Action, _: &mut Context) -> bool {
        self.list.navigate(action)
    }

    fn find(&mut self, query: &str, context: &mut Context) {
        if query.is_empty() {
            self.list.find_in_loaded(query);
        } else {
            self.list.set_query(query);
        }
        self.request_matches(&mut context.outbox);
    }

    fn mouse(&mut self, event: MouseEvent, context: &mut Context) -> MouseOutcome {
        self.list.mouse(event, context)
    }

    fn is_dragged_out(&self, point: Point) -> bool {
        self.list.is_dragged_out(point)
    }

    fn link_at(&mut self, point: Point) -> Option<Link> {
        self.list.link_at(point)
    }

    fn step_search(&mut self, forwards: bool) {
        self.list.step_search(forwards);
    }

    fn selected_text(&mut self) -> Option<String> {
        self.list.selected_text()
    }

    fn clear_selection(&mut self) -> bool {
        self.list.clear_selection()
    }

    fn copy_all(&mut self, context: &mut Context) {
        if self.is_empty() {
            return context.notify(Notice::warning("Nothing to copy yet"));
        }
        self.save_view(&mut context.outbox);
        self.awaited_export = Some(context.outbox.send(Op::Export.in_session(self.session())));
    }
}
