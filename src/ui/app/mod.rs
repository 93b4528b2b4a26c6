//! The interface's state, and how the agent's events and the services' replies change it.

mod actions;
mod input_routing;
pub(super) mod layout;
mod render;
mod session_actions;
mod window_actions;

use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

use super::appearance::Appearance;
use super::context::Context;
use super::dialogs::{
    self, ApprovalDialog, Confirm, Deferred, DiffDialog, Form, InfoDialog, Layer, LayerKind, Picker, SetupPanel,
};
use super::effect::{Effect, FileRequest, Reply, RequestId};
use super::input::Input;
use super::input::pointer::Pointer;
use super::panels::progress::Progress;
use super::panels::prompt::Prompt;
use super::panels::prompt::completion::Trigger;
use super::panels::prompt::saved_draft::SavedDraft;
use super::panels::sidebar::Sidebar;
use super::views::{MAX_DOCUMENTS, Views};
use crate::config::{ApiKeys, Settings};
use crate::protocol::*;

const AGENT_LOST: &str = "The agent is not responding. Quit, and start again with --continue; the draft is kept.";

/// The panel that gets the keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Focus {
    Prompt,
    Sessions,
    /// The transcript, or the document in its place.
    Viewer,
}

/// The whole interface of one project: it takes input and the agent's events, and yields frames and effects.
pub struct App {
    pub(super) context: Context,
    pub(super) status: Status,
    pub(super) sidebar: Sidebar,
    /// The place to go to once its session has opened.
    pub(super) landing: Option<(SessionId, Range<Anchor>)>,
    pub(super) queue: Vec<Queued>,
    pub(super) agenda: Agenda,
    pub(super) views: Views,
    pub(super) prompt: Prompt,
    pub(super) saved_draft: SavedDraft,
    /// What the text at the cursor last asked to have completed.
    pub(super) trigger: Option<Trigger>,
    /// Present from the moment a request is sent until its turn ends.
    pub(super) progress: Option<Progress>,
    /// The `/open` in flight, which returns to the draft if it fails.
    pub(super) opening: Option<String>,
    pub(super) layers: Vec<Box<dyn Layer>>,
    /// The user has given a command and typed nothing since, so a dialog that answers it may take the keyboard.
    pub(super) awaits_dialog: bool,
    /// The user has typed since a dialog last appeared, so a screen reader follows the prompt again.
    pub(super) has_typed_past_dialog: bool,
    pub(super) focus: Focus,
    pub(super) pointer: Pointer,
    pub(super) sidebar_wanted: bool,
    pub(super) window_focused: bool,
    pub(super) screen_reader: bool,
    pub(super) workspace: PathBuf,
    pub(super) users_home: Option<PathBuf>,
    pub(super) keys: ApiKeys,
    /// The argument of the `/theme` that is waiting for the theme files.
    pub(super) wanted_theme: Option<String>,
}

impl App {
    pub fn new(status: Status, settings: &Settings) -> Self {
        let mut context = Context::new(Instant::now(), Appearance::new(settings));
        context.capabilities.clone_from(&status.capabilities);
        context.outbox.send(Op::Sync);
        context.outbox.send(Op::ListSessions);
        for request in [FileRequest::LoadSidebar, FileRequest::LoadDraft, FileRequest::LoadHistory] {
            context.outbox.file(request);
        }
        Self {
            context,
            status,
            sidebar: Sidebar::default(),
            landing: None,
            queue: Vec::new(),
            agenda: Agenda::default(),
            views: Views::default(),
            prompt: Prompt::default(),
            saved_draft: SavedDraft::default(),
            trigger: None,
            progress: None,
            opening: None,
            layers: Vec::new(),
            awaits_dialog: false,
            has_typed_past_dialog: false,
            focus: Focus::Prompt,
            pointer: Pointer::default(),
            sidebar_wanted: true,
            window_focused: true,
            screen_reader: false,
            workspace: settings.workspace.clone(),
            users_home: settings.users_home.clone(),
            keys: settings.keys.clone(),
            wanted_theme: None,
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.context.outbox.effects)
    }

    pub fn draft(&self) -> &str {
        self.prompt.editor.text()
    }

    /// Asks for what has to be saved before the window goes.
    pub fn leave(&mut self) {
        self.saved_draft.save(self.prompt.unsent(), &mut self.context.outbox);
        self.views.transcript.save_view(&mut self.context.outbox);
    }

    /// Returns how many entries have been laid out so far, for tests that guard the cost of a frame.
    pub fn entries_laid_out(&self) -> usize {
        self.views.transcript.entries_laid_out()
    }

    pub fn set_screen_reader(&mut self, listening: bool) {
        self.screen_reader = listening;
    }

    /// Takes the window's answer to [`Effect::DescribeRenderer`].
    pub fn show_renderer(&mut self, facts: Vec<Section>) {
        self.context.renderer_facts = Some(facts);
    }

    pub fn event(&mut self, event: Event, now: Instant) {
        self.context.now = now;
        self.request_attention_for(&event.kind);
        let context = &mut self.context;
        let is_switch = ![&event.session, &SessionId::default()].contains(&self.views.transcript.session());
        self.views.transcript.event(&event, &mut context.outbox);
        self.layers.retain_mut(|layer| layer.event(&event.kind, context) != dialogs::Handled::Closed);
        if let Some(progress) = &mut self.progress {
            progress.event(&event.kind, now);
        }
        // The message is safe now, and a crash must not bring it back as a draft as well.
        if matches!(event.kind, EventKind::Queue(_) | EventKind::Entry(Entry { body: Body::Request(_), .. })) {
            self.saved_draft.save(self.prompt.unsent(), &mut context.outbox);
        }
        match event.kind {
            EventKind::Status(status) => self.take_status(status),
            EventKind::SessionDeleted { typed } => context.outbox.file(FileRequest::Forget(typed)),
            EventKind::Sessions(sessions) => {
                // A session has been deleted, and its prompts have left the history.
                if sessions.len() < self.sidebar.count() && self.prompt.recall.clear() {
                    context.outbox.file(FileRequest::LoadHistory);
                }
                self.sidebar.list(sessions, self.views.transcript.session());
            }
            EventKind::SessionOpened(..) => {
                if is_switch {
                    context.clear_notice();
                }
                self.session_opened(&event.session);
            }
            EventKind::Queue(queue) => self.queue = queue,
            EventKind::Agenda(agenda) => self.agenda = agenda,
            EventKind::TurnStarted(_) => _ = self.progress.get_or_insert_with(|| Progress::new(now)),
            EventKind::TurnEnded { .. } => {
                self.progress = None;
                context.work_ended();
            }
            EventKind::Response(Err(reason)) => context.notify(Notice::warning(reason)),
            EventKind::Response(Ok(response)) => self.show_response(response),
            EventKind::SetupPrompt(Some(offer)) => self.open_unasked(Box::new(SetupPanel::new(offer, now))),
            // A user who has not just chosen a provider reaches the picker through the set-up panel that comes with
            // this event.
            EventKind::ModelWanted
                if self.awaits_dialog && self.layers.iter().all(|layer| layer.kind() == LayerKind::SetupPrompt) =>
            {
                self.awaits_dialog = false;
                self.layers.push(Box::new(Picker::models("", context)));
            }
            EventKind::Remark(text) => context.notify(Notice::info(text)),
            EventKind::Returned(request) => self.prompt.take_back(&request),
            EventKind::ApprovalAsked(approval) => {
                let layer: Box<dyn Layer> = match approval.subject {
                    ApprovalRequest::Questions(questions) => Box::new(Form::new(approval.id, questions, now)),
                    _ => Box::new(ApprovalDialog::new(approval, context)),
                };
                self.open_unasked(layer);
            }
            EventKind::Exported(text) => context.copy(text, "the transcript"),
            EventKind::Document(document) => self.open_document(document),
            EventKind::Notice(notice) => context.notify(notice),
            EventKind::Entry(Entry { body: Body::Notice(notice), .. }) => context.echo_transcript(&notice),
            _ => {}
        }
        self.follow_intents();
        self.update_suggestions();
    }

    fn take_status(&mut self, status: Status) {
        let context = &mut self.context;
        context.skills = status.skills.clone();
        context.capabilities = status.capabilities.clone();
        context.prompts = status.prompts.clone();
        match (&self.status.readiness, &status.readiness) {
            // An empty session shows the reason in full.
            (before, now @ Readiness::Unavailable(reason)) if before != now && !self.views.active().is_empty() => {
                context.notify(Notice::error(reason));
            }
            (Readiness::Unavailable(_), Readiness::Ready | Readiness::WarmingUp) => context.clear_notice(),
            _ => {}
        }
        if (self.status.connection, status.connection) == (Connection::Lost, Connection::Connected) {
            self.views.transcript.stop_awaiting();
        }
        if context.appearance.is_presenting() {
            context.appearance.mask(&status.server);
        }
        self.status = status;
    }

    fn show_response(&mut self, response: Response) {
        let layer: Box<dyn Layer> = match response {
            Response::Done(text) => return self.context.notify(Notice::info(text)),
            Response::Sheet { title, sections } => Box::new(InfoDialog::new(&title, sections)),
            Response::Inspector { title, sections, actions } => {
                Box::new(InfoDialog::new(&title, sections).with_actions(actions))
            }
            Response::Changes(changes) => Box::new(DiffDialog::new(changes, &mut self.context)),
            Response::Turns(requests) => Box::new(Picker::turns(&requests)),
            Response::SetupPrompt(offer) => Box::new(Picker::offer(offer)),
        };
        self.open_awaited(layer);
    }

    /// Opens a layer under any dialog that the user is in, since a key meant for that must not reach it.
    pub(super) fn open_unasked(&mut self, layer: Box<dyn Layer>) {
        let place = self.layers.iter().take_while(|lower| lower.kind() <= layer.kind()).count();
        self.has_typed_past_dialog &= layer.kind() == LayerKind::Popup;
        self.layers.insert(place, layer);
    }

    /// Opens a modal dialog that answers a command, or holds it back if the user has gone on typing meanwhile.
    pub(super) fn open_awaited(&mut self, dialog: Box<dyn Layer>) {
        if self.awaits_dialog {
            self.layers.push(dialog);
        } else {
            self.open_unasked(Box::new(Deferred::new(dialog, self.context.now)));
        }
    }

    pub(super) fn confirm(&mut self, question: Confirm) {
        self.has_typed_past_dialog = false;
        self.layers.push(Box::new(question));
    }

    fn open_document(&mut self, document: Result<Document, String>) {
        let command = self.opening.take();
        let problem = match document.map(|document| self.views.open(document)) {
            // In a document, letters such as x are keys, so it must not take the focus from a user who has typed on.
            Ok(true) if self.awaits_dialog => return self.focus = Focus::Viewer,
            Ok(true) => return,
            Ok(false) => format!("{MAX_DOCUMENTS} documents are open. Close one first, with x."),
            Err(reason) => reason,
        };
        self.context.notify(Notice::error(problem));
        if let Some(command) = command {
            self.prompt.restore(&command);
        }
    }

    pub fn reply(&mut self, id: RequestId, reply: Reply, now: Instant) {
        self.context.now = now;
        let copied = self.context.copies.remove(&id);
        match reply {
            Reply::Done => {
                if let Some(what) = copied {
                    self.context.notify(Notice::info(format!("Copied {what}")));
                }
            }
            Reply::Pasted(text) => self.input(Input::Paste(text), now),
            Reply::Highlighted(tokens) => self.context.highlights.receive(id, tokens),
            Reply::History(prompts) => self.prompt.recall.load(prompts),
            Reply::Draft(text) if text.is_empty() => {}
            Reply::Draft(text) if self.is_presenting() => self.saved_draft.withheld = text,
            Reply::Draft(text) => {
                self.saved_draft.loaded(&text);
                self.prompt.restore(&text);
            }
            Reply::Sidebar(shown) => self.sidebar_wanted = shown,
            Reply::Themes(themes) => self.themes_loaded(themes),
            Reply::Projects(recent) => self.projects_loaded(recent),
            Reply::DesktopIsLight(is_light) => self.set_desktop_is_light(is_light),
            Reply::Said(text) => self.context.notify(Notice::info(text)),
            Reply::Failed(reason) => self.context.notify(Notice::error(reason)),
        }
    }

    /// Tells the user that the agent has ended while the window is still open.
    pub fn agent_lost(&mut self) {
        let lost = Readiness::Unavailable(AGENT_LOST.to_owned());
        if std::mem::replace(&mut self.status.readiness, lost.clone()) != lost {
            self.progress = None;
            self.status.tasks = 0;
            self.context.notify(Notice::error(AGENT_LOST));
        }
    }

    /// Takes back an op that could not be delivered.
    pub fn undelivered(&mut self, op: Op) {
        if let Op::Submit { text, .. } = op {
            self.prompt.restore(&text);
            self.progress = None;
        }
        self.context.notify(Notice::error(AGENT_LOST));
    }
}
