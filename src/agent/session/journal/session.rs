//! Which session the journal keeps: opening, naming and leaving it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::SessionState;
use crate::config::ProviderSettings;
use crate::protocol::*;
use crate::store::{Change, Contents, Header, Scope};
use crate::tools::SeenFiles;

const MAX_TITLE_CHARS: usize = 200;
const AUTOMATIC_TITLE: usize = 42;
const MAX_LEFT_EMPTY: usize = 1000;

/// The open session as it is held in memory: its header, history, agenda and queue.
pub struct Session {
    pub header: Header,
    /// Whether the session is in the store. An empty one never is.
    pub exists: bool,
    /// Whether this process may write the session, which no other then does.
    pub is_ours: bool,
    pub next_entry: u64,
    /// The messages for the model, which are shared with the request in flight.
    pub history: Arc<History>,
    /// What the model has read of files. It starts afresh whenever the history loses what was read.
    pub seen_files: Arc<SeenFiles>,
    pub view: View,
    pub agenda: Agenda,
    pub queue: Vec<Queued>,
    pub last_input: u64,
    pub last_warning: Option<String>,
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Session {
    pub fn empty(scope: Scope, status: &Status) -> Self {
        let header = Header {
            id: SessionId(fresh_id()),
            scope,
            title: String::new(),
            named: false,
            provider: status.provider.clone(),
            host: String::new(),
            model: status.model.clone(),
            created: 0,
            updated: 0,
            accounting: Accounting::default(),
            read_only: false,
        };
        Self { exists: false, ..Self::saved(header, Contents::default(), true) }
    }

    fn saved(header: Header, contents: Contents, is_ours: bool) -> Self {
        let Contents { next_entry, history, view, agenda, queue, last_input } = contents;
        let history = Arc::new(history);
        Self {
            header,
            exists: true,
            is_ours,
            next_entry,
            history,
            seen_files: Arc::default(),
            view,
            agenda,
            queue,
            last_input,
            last_warning: None,
        }
    }
}

/// Returns the start of a text, on one line and without control characters.
fn as_title(text: &str, max_chars: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    words.filter(|character| !character.is_control()).take(max_chars).collect::<String>().trim_end().to_owned()
}

impl SessionState {
    pub fn id(&self) -> &SessionId {
        &self.session.header.id
    }

    pub fn header(&self) -> &Header {
        &self.session.header
    }

    pub fn exists(&self) -> bool {
        self.session.exists
    }

    pub fn view(&self) -> &View {
        &self.session.view
    }

    pub fn open_empty(&mut self) {
        self.enter(Session::empty(self.header().scope.clone(), &self.status));
    }

    /// Makes this the current session. One that another process has is opened for reading only.
    pub fn open(&mut self, id: &SessionId) -> Result<(), String> {
        self.save();
        if self.is_empty(id) {
            let mut session = Session::empty(self.header().scope.clone(), &self.status);
            session.header.id = id.clone();
            self.enter(session);
            return Ok(());
        }
        let header = self.find(id)?;
        let is_ours = self.store.claim(id);
        // The header is read again, since the last owner could still write until the session was claimed.
        let read = self.store.read(id, |database| Ok((database.header(id)?.unwrap_or(header), database.contents(id)?)));
        match read {
            Ok(Some((header, contents))) => {
                self.enter(Session::saved(header, contents, is_ours));
                Ok(())
            }
            failed => {
                self.release_unless_current(id);
                Err(format!("Session {id} cannot be read. {}", failed.err().unwrap_or_default()))
            }
        }
    }

    /// Opens a session if it can, taking an id that no store has for that of a session that was left empty.
    pub fn reopen(&mut self, id: SessionId) {
        let is_unknown = matches!(self.store.read(&id, |database| database.header(&id)), Ok(Some(None)));
        self.left_empty.extend(is_unknown.then(|| id.clone()));
        let _ = self.open(&id);
    }

    pub(super) fn is_empty(&self, id: &SessionId) -> bool {
        if id == self.id() { !self.session.exists } else { self.left_empty.contains(id) }
    }

    pub(super) fn find(&mut self, id: &SessionId) -> Result<Header, String> {
        let found = self.store.read(id, |database| database.header(id));
        match (found, self.store.save_error(id)) {
            (Ok(Some(Some(header))), _) if header.scope == self.header().scope => Ok(header),
            (Ok(Some(Some(Header { scope, .. }))), _) => Err(format!(
                "Session {id} belongs elsewhere. Open it with --workspace {} --profile {}",
                quoted(&scope.workspace.to_string_lossy()),
                scope.profile
            )),
            (Err(cause), _) => Err(format!("Session {id} cannot be read. {cause}")),
            (Ok(None), Some(cause)) => Err(format!("Session {id} cannot be read. {cause}")),
            (Ok(_), _) => Err(format!("There is no session {id}. `zcoder-gui sessions list` shows those there are.")),
        }
    }

    pub(super) fn release_unless_current(&mut self, id: &SessionId) {
        if id != self.id() {
            self.store.release(id);
        }
    }

    fn enter(&mut self, session: Session) {
        self.save();
        let left = std::mem::replace(&mut self.session, session);
        self.release_unless_current(&left.header.id);
        self.left_empty.extend((!left.exists).then_some(left.header.id));
        self.left_empty.retain(|id| *id != self.session.header.id);
        self.left_empty.drain(..self.left_empty.len().saturating_sub(MAX_LEFT_EMPTY));
        if self.session.is_ours {
            self.close_interrupted_work();
        }
        self.show_title();
        self.show_session();
    }

    pub(super) fn show_session(&mut self) {
        let page = self.page(PageRequest::Newest);
        self.emit(EventKind::SessionOpened(page, self.session.view.clone()));
        self.emit(EventKind::Queue(self.session.queue.clone()));
        self.emit(EventKind::Agenda(self.session.agenda.clone()));
        self.report_saving();
    }

    /// Takes the session for this process. This has to succeed before the session is changed.
    pub fn claim(&mut self) -> Result<(), String> {
        let id = self.id().clone();
        if !self.session.is_ours && self.store.claim(&id) {
            self.open(&id)?;
        }
        self.session.is_ours.then_some(()).ok_or_else(|| is_elsewhere(&id))
    }

    /// Reads the session again if it is open elsewhere, where it moves on without us.
    pub fn catch_up(&mut self) {
        if !self.session.is_ours
            && let Err(reason) = self.open(&self.id().clone())
        {
            self.notify(Notice::warning(reason));
        }
    }

    pub fn delete(&mut self, id: &SessionId) -> Result<(), String> {
        self.find(id)?;
        let deleted = if self.store.claim(id) { self.store.delete(id) } else { Err(is_elsewhere(id)) };
        if deleted.is_ok() && id == self.id() {
            self.open_empty();
        }
        self.release_unless_current(id);
        deleted
    }

    /// Marks the session as the latest, and saves it from now on.
    pub(super) fn touch(&mut self) {
        let header = &mut self.session.header;
        let time = now().as_millis() as i64;
        header.updated = time;
        self.header_unsaved = true;
        if !std::mem::replace(&mut self.session.exists, true) {
            header.created = time;
            self.session.is_ours = self.store.claim(&header.id);
        }
    }

    pub(super) fn title_after(&mut self, request: &str) {
        self.propose_title(&as_title(request, AUTOMATIC_TITLE));
    }

    /// Sets the title, unless the user has chosen one.
    pub fn propose_title(&mut self, title: &str) {
        if !self.header().named && !title.is_empty() {
            self.session.header.title = as_title(title, MAX_TITLE_CHARS);
            self.header_unsaved = true;
            self.show_title();
        }
    }

    pub fn rename(&mut self, title: &str) -> Result<(), String> {
        self.claim()?;
        (self.session.header.title, self.session.header.named) = (as_title(title, MAX_TITLE_CHARS), true);
        self.header_unsaved = true;
        self.show_title();
        self.refresh_sessions();
        Ok(())
    }

    fn show_title(&mut self) {
        let title = Some(self.header().title.clone()).filter(|title| !title.is_empty());
        self.update_status(|status| status.title = title);
    }

    /// Records the provider, host and model. A new model resets the token measurements, which say nothing of it.
    pub fn set_model(&mut self, server: &ProviderSettings) {
        let header = &mut self.session.header;
        let model = server.model.clone().unwrap_or_default();
        header.host = server.host.argument();
        self.header_unsaved = true;
        if (&header.provider, &header.model) != (&server.name, &model) {
            header.provider = server.name.clone();
            header.model = model;
            self.account(|accounting| (accounting.measured, accounting.floor) = (None, 0));
        }
    }

    pub fn account(&mut self, update: impl FnOnce(&mut Accounting)) {
        update(&mut self.session.header.accounting);
        self.header_unsaved = true;
    }

    pub fn save_view(&mut self, session: &SessionId, view: View) {
        if session == self.id() {
            self.unsaved.push(Change::View(view.clone()));
            self.session.view = view;
        }
    }

    pub fn sessions(&mut self) -> Result<Vec<SessionSummary>, String> {
        self.save();
        self.store.summaries(&self.session.header.scope)
    }

    pub fn list_sessions(&mut self) {
        self.lists_sessions = true;
        match self.sessions() {
            Ok(sessions) => self.emit(EventKind::Sessions(sessions)),
            Err(cause) => self.notify(Notice::error(format!("The sessions cannot be listed. {cause}"))),
        }
    }

    pub fn refresh_sessions(&mut self) {
        if self.lists_sessions {
            self.list_sessions();
        }
    }
}

pub(super) fn is_elsewhere(id: &SessionId) -> String {
    format!("In use: session {id} is open in another zcoder-gui. Leave it there first.")
}
