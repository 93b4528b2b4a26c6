//! The transcript's side of the journal.

use super::JournalState;
use crate::protocol::*;
use crate::store::Change;

impl JournalState {
    pub fn next_entry(&self) -> EntryId {
        EntryId(self.conversation.next_entry)
    }

    pub fn add(&mut self, body: Body) -> EntryId {
        self.add_with(body, Vec::new())
    }

    pub(super) fn add_with(&mut self, body: Body, attachments: Vec<Attachment>) -> EntryId {
        let id = self.next_entry();
        self.conversation.next_entry += 1;
        self.replace_with(id, body, attachments);
        id
    }

    pub fn add_call(&mut self, card: ToolCard, call: &ToolCall) -> EntryId {
        if self.sends_full_details {
            self.emit(EventKind::Called { entry: self.next_entry(), arguments: call.arguments.clone() });
        }
        let id = self.add(Body::Tool(card));
        self.unsaved.push(Change::Call(id, call.clone()));
        id
    }

    /// Adds an answer that comes whole, and not as a stream.
    pub fn add_answer(&mut self, text: String) {
        self.add(Body::Reply(Reply { text, state: ReplyState::Complete, ..Reply::default() }));
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.add(Body::Notice(Notice::warning(text)));
    }

    /// Adds a warning, unless it is the same as the last one that this function gave the session in this run.
    pub fn warn_once(&mut self, text: String) {
        if self.conversation.last_warning.replace(text.clone()).as_ref() != Some(&text) {
            self.warn(text);
        }
    }

    pub fn replace(&mut self, id: EntryId, body: Body) {
        self.replace_with(id, body, Vec::new());
    }

    pub fn replace_with(&mut self, id: EntryId, body: Body, attachments: Vec<Attachment>) {
        let mut entry = Entry { id, turn: self.turn(), body, attachments };
        self.unsaved.push(Change::Entry(entry.clone()));
        // Large details are left out, to be fetched on demand, but a sub-agent has no store to fetch them from.
        if self.parent.is_none() && !self.sends_full_details {
            entry.body.take_large_detail();
            entry.attachments = entry.attachments.iter().map(Attachment::without_content).collect();
        }
        self.emit(EventKind::Entry(entry));
    }

    /// Extends the reply being received, and starts one if there is none.
    pub fn extend_reply(&mut self, channel: Channel, text: String) {
        let is_first = self.growing.is_none();
        if is_first {
            let body = Body::Reply(Reply::default());
            self.growing = Some(Entry::new(self.add(body.clone()), self.turn(), body));
        }
        if let Some(Entry { id, body: Body::Reply(reply), .. }) = &mut self.growing {
            reply.extend(channel, &text);
            let entry = *id;
            self.emit(EventKind::Delta { entry, channel, text, tokens: 1 });
        }
        if is_first {
            self.save_reply();
        }
    }

    /// Brings the reply being received into line with its final reasoning and text.
    pub fn settle_reply(&mut self, reasoning: &str, text: &str) {
        let text = if text.trim().is_empty() { "" } else { text };
        for (channel, whole) in [(Channel::Reasoning, reasoning), (Channel::Text, text)] {
            let shown = match &mut self.growing {
                Some(Entry { body: Body::Reply(reply), .. }) if channel == Channel::Text => &mut reply.text,
                Some(Entry { body: Body::Reply(reply), .. }) => &mut reply.reasoning,
                _ => &mut String::new(),
            };
            match whole.strip_prefix(shown.as_str()) {
                Some("") => {}
                Some(rest) => self.extend_reply(channel, rest.to_owned()),
                // Clients get the corrected text with the reply's end.
                None => whole.clone_into(shown),
            }
        }
        if let Some(Entry { body: Body::Reply(reply), .. }) = self.growing.as_mut().filter(|_| !reasoning.is_empty()) {
            reply.thought_for.get_or_insert_default();
        }
    }

    /// Brings the stored copy of the growing reply up to date.
    pub fn save_reply(&mut self) {
        self.unsaved.extend(self.growing.clone().map(Change::Entry));
    }

    pub fn growing_reply(&self) -> Option<Entry> {
        self.growing.clone()
    }

    pub fn update_reply(&mut self, update: impl FnOnce(&mut Reply)) {
        if let Some(Entry { id, body: Body::Reply(reply), .. }) = &mut self.growing {
            update(reply);
            let id = *id;
            let reply = reply.clone();
            self.replace(id, Body::Reply(reply));
        }
    }

    pub fn end_reply(&mut self, state: ReplyState) {
        self.update_reply(|reply| reply.state = state);
        self.growing = None;
    }

    /// Returns the detail of a card that was announced without it.
    pub fn large_detail(&mut self, entry: EntryId) -> ToolDetail {
        self.read(|database, session| database.large_detail(session, entry)).flatten().unwrap_or_default()
    }

    pub fn page(&mut self, request: PageRequest) -> Page {
        let page = self.read(|database, session| database.page(session, request));
        let mut page = page.unwrap_or(Page { request, entries: Vec::new(), more: false });
        if let Some(growing) = &self.growing {
            for entry in page.entries.iter_mut().filter(|entry| entry.id == growing.id) {
                entry.clone_from(growing);
            }
        }
        page
    }
}
