//! The session as a whole: who may write it, its title, its model and its place in the list.

use std::sync::atomic::Ordering;
use std::time::SystemTime;

use super::{Conversation, JournalState, in_use_elsewhere};
use crate::config::ProviderSettings;
use crate::protocol::*;
use crate::store::{Change, Header};

const MAX_TITLE_CHARS: usize = 200;
const AUTOMATIC_TITLE_CHARS: usize = 42;

/// Returns the start of a text, on one line and without control characters. It ends with a whole word, unless that
/// would cost half of it, as in a long path or a script without spaces.
fn as_title(text: &str, max_chars: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    let mut start: Vec<_> = words.filter(|character| !character.is_control()).take(max_chars + 1).collect();
    if start.len() > max_chars {
        let last_space = start.iter().rposition(|character| *character == ' ');
        start.truncate(last_space.filter(|end| *end > max_chars / 2).unwrap_or(max_chars));
    }
    String::from_iter(start).trim_end().to_owned()
}

/// Returns the time in milliseconds since the epoch.
fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

impl JournalState {
    pub fn id(&self) -> &SessionId {
        &self.conversation.header.id
    }

    pub fn header(&self) -> &Header {
        &self.conversation.header
    }

    pub fn exists(&self) -> bool {
        self.conversation.exists
    }

    pub fn view(&self) -> &SavedView {
        &self.conversation.view
    }

    /// Reads the session from the store again, and takes it if no other process has it.
    pub fn reload(&mut self) -> Result<(), String> {
        self.save();
        if let Some(store) = self.store.as_ref().filter(|_| self.conversation.exists) {
            self.conversation = Conversation::load(store, self.id())?;
        }
        self.announce_opening();
        Ok(())
    }

    pub(super) fn announce_opening(&mut self) {
        if self.conversation.is_ours {
            self.close_interrupted_work();
        }
        self.show_title();
        self.show_session();
    }

    pub(super) fn show_session(&mut self) {
        if self.is_watched() {
            for kind in self.contents() {
                self.emit(kind);
            }
        }
        self.report_saving();
    }

    /// Returns the events that give a client the session's newest entries, its queue and its agenda.
    pub(super) fn contents(&mut self) -> [EventKind; 3] {
        [
            EventKind::SessionOpened(self.page(PageRequest::Newest), self.conversation.view.clone()),
            EventKind::Queue(self.conversation.queue.clone()),
            EventKind::Agenda(self.conversation.agenda.clone()),
        ]
    }

    /// Takes the session for this process. This has to succeed before the session is changed.
    pub fn claim(&mut self) -> Result<(), String> {
        if !self.conversation.is_ours && self.take_lock() {
            self.reload()?;
        }
        if self.conversation.is_ours { Ok(()) } else { Err(in_use_elsewhere(self.id())) }
    }

    /// Keeps other processes from writing the session. Returns `false` if one of them has it.
    fn take_lock(&self) -> bool {
        self.store.as_ref().is_none_or(|store| store.with(|store| store.claim(self.id())))
    }

    /// Reads the session again if it is open elsewhere, where it moves on without us.
    pub fn catch_up(&mut self) {
        if !self.conversation.is_ours
            && let Err(reason) = self.reload()
        {
            self.notify(Notice::warning(reason));
        }
    }

    /// Marks the session as the latest, and saves it from now on.
    pub(super) fn touch(&mut self) {
        let now = now();
        self.conversation.header.updated = now;
        self.header_unsaved = true;
        if !self.conversation.exists {
            self.conversation.exists = true;
            self.conversation.header.created = now;
            self.conversation.is_ours = self.take_lock();
        }
    }

    /// Names the session after a request's prose, since quoted output looks much the same from one request to the next.
    pub(super) fn title_after(&mut self, request: &str) {
        let words = without_chips(request);
        let names = replace_chips(request, |chip| Some(name_in_chip(chip).to_owned()));
        let request = if words.trim().is_empty() { &names } else { &words };
        let mut is_in_code = false;
        let is_prose = |line: &&str| {
            let is_fence = line.starts_with("```");
            is_in_code ^= is_fence;
            !is_fence && !is_in_code
        };
        let prose: String = request.split_inclusive('\n').filter(is_prose).collect();
        self.propose_title(&as_title(if prose.trim().is_empty() { request } else { &prose }, AUTOMATIC_TITLE_CHARS));
    }

    /// Sets the title, unless the user has chosen one.
    pub fn propose_title(&mut self, title: &str) {
        if !self.header().named && !title.is_empty() {
            self.conversation.header.title = as_title(title, MAX_TITLE_CHARS);
            self.header_unsaved = true;
            self.show_title();
        }
    }

    pub fn rename(&mut self, title: &str) -> Result<(), String> {
        self.claim()?;
        self.conversation.header.title = as_title(title, MAX_TITLE_CHARS);
        self.conversation.header.named = true;
        self.header_unsaved = true;
        self.show_title();
        self.refresh_sessions();
        Ok(())
    }

    /// Stores a new session with all that this one had before a turn, under this id.
    pub fn fork(&mut self, id: SessionId, before: TurnId) -> Result<(), String> {
        self.save();
        let store = self.store.as_ref().filter(|_| !matches!(self.status.saving, Saving::Fails(_)));
        let store = store.ok_or("A session that is not being saved cannot be forked")?;
        let header = Header {
            id,
            title: as_title(&format!("Fork: {}", self.header().title), MAX_TITLE_CHARS),
            named: false,
            created: now(),
            updated: now(),
            accounting: Accounting::default(),
            ..self.header().clone()
        };
        let fork = Change::Fork { source: self.id().clone(), before };
        let stored = store.with(|store| {
            store.commit(&header, &[fork]).map_err(|error| error.to_string())?;
            // Memory, where a failed write goes, does not have the rows to copy.
            let Some(cause) = store.save_error(&header.id).map(str::to_owned) else { return Ok(()) };
            store.delete(&header.id).and(Err(cause))
        });
        stored.map_err(|cause| format!("The fork cannot be saved. {cause}"))?;
        self.refresh_sessions();
        Ok(())
    }

    fn show_title(&mut self) {
        let title = Some(self.header().title.clone()).filter(|title| !title.is_empty());
        self.update_status(|status| status.title = title);
    }

    /// Records the provider, host and model. A new model resets the token measurements, which say nothing of it.
    pub fn set_model(&mut self, server: &ProviderSettings) {
        let header = &mut self.conversation.header;
        let model = server.model.clone().unwrap_or_default();
        header.host = server.host.argument();
        self.header_unsaved = true;
        if (&header.provider, &header.model) != (&server.name, &model) {
            header.provider = server.name.clone();
            header.model = model;
            self.account(|accounting| {
                accounting.measured = None;
                accounting.metered = None;
                accounting.floor = 0;
            });
        }
    }

    pub fn account(&mut self, update: impl FnOnce(&mut Accounting)) {
        update(&mut self.conversation.header.accounting);
        self.header_unsaved = true;
    }

    pub fn save_view(&mut self, view: SavedView) {
        self.unsaved.push(Change::View(view.clone()));
        self.conversation.view = view;
    }

    /// Has the sessions listed again, as this one has changed its place or title among them.
    pub fn refresh_sessions(&mut self) {
        self.signal.list_is_stale.store(true, Ordering::SeqCst);
        self.signal.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::as_title;

    #[test]
    fn a_title_ends_with_a_whole_word_where_it_can() {
        for (text, expected) in [
            ("Add a table", "Add a table"),
            ("Add one tabletop", "Add one"),
            ("Add a tables now", "Add a tables"),
            ("Fix src/agent/mod.rs", "Fix src/agen"),
        ] {
            assert_eq!(as_title(text, 12), expected);
        }
    }
}
