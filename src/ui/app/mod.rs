//! The interface's state, and how the agent's events and the services' replies change it.

mod actions;
mod attachment_actions;
mod attachment_sending;
mod draft_editing;
mod input_routing;
mod key_display;
pub(super) mod layout;
mod menus;
mod openings;
mod pointer;
mod render;
mod replay_actions;
mod replay_render;
mod screen_reader;
mod send_warnings;
mod session_actions;
mod side_by_side;
mod tab_actions;
mod terminal_actions;
mod window_actions;

use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

use openings::Openings;
use pointer::Pointer;
use screen_reader::ScreenReader;
use send_warnings::SendWarnings;
use side_by_side::SideBySide;

use super::appearance::Appearance;
use super::context::Context;
use super::dialogs::{ApprovalDialog, Form, InfoDialog, LayerKind, LayerStack, Picker, PlanOffer, SetupPanel};
use super::effect::{Effect, FileRequest, Reply, Request, RequestId};
use super::panels::pressed_keys::PressedKeys;
use super::panels::prompt::attachments::DraftAttachments;
use super::panels::sidebar::Sidebar;
use super::parked_sessions::DraftOwner;
use super::pictures::Viewable;
use super::replay::Replay;
use super::session_view::SessionView;
use super::views::Program;
use super::views::entry_list::links_in;
use crate::config::{ApiKeys, Settings, expanded};
use crate::protocol::*;
use crate::util::Waker;

const AGENT_LOST: &str = "The agent is not responding. Quit, and start again with --continue; the draft is kept.";

/// The panel that gets the keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Focus {
    Prompt,
    Sessions,
    /// The transcript, or the tab in its place.
    Viewer,
}

/// The whole interface of one project: it takes input and the agent's events, and yields frames and effects.
pub struct App {
    context: Context,
    session: SessionView,
    layers: LayerStack,
    sidebar: Sidebar,
    sidebar_wanted: bool,
    side_by_side: SideBySide,
    pressed_keys: PressedKeys,
    /// The replay that is shown in the session's place. The session goes on underneath, untouched.
    replay: Option<Replay>,
    screen_reader: Option<ScreenReader>,
    attachments: DraftAttachments,
    send_warnings: SendWarnings,

    focus: Focus,
    window_focused: bool,
    /// A terminal had the focus in the last frame.
    had_terminal_focus: bool,
    pointer: Pointer,
    /// Until when Escape still counts as meant for the replay that it has ended.
    ignores_escape_until: Option<Instant>,

    openings: Openings,
    /// The place to go to once its session has opened.
    pending_jump: Option<(SessionId, Range<Anchor>)>,
    /// The op that loads an attachment for a tab.
    awaited_attachment: Option<OpId>,
    /// The op that asks for a session in a worktree.
    awaited_worktree: Option<OpId>,
    /// The argument of the `/theme` that is waiting for the theme files.
    wanted_theme: Option<String>,
    /// The session whose draft was last opened in the editor, and whose that draft is once it is parked.
    edited_session: (SessionId, DraftOwner),
    /// The width for a command's output, as the agent was last told it.
    output_cells: usize,

    workspace: PathBuf,
    users_home: Option<PathBuf>,
    keys: ApiKeys,
}

impl App {
    pub fn new(status: Status, settings: &Settings) -> Self {
        let mut context = Context::new(Instant::now(), Appearance::new(settings), &status);
        context.outbox.send(Op::Sync);
        context.outbox.send(Op::ListSessions);
        for request in [
            FileRequest::LoadSidebar,
            FileRequest::LoadDraft,
            FileRequest::LoadAttachments,
            FileRequest::LoadParkedDrafts,
            FileRequest::LoadHistory,
        ] {
            context.outbox.file(request);
        }
        Self {
            context,
            session: SessionView::new(status),
            layers: LayerStack::default(),
            sidebar: Sidebar::default(),
            sidebar_wanted: true,
            side_by_side: SideBySide::default(),
            pressed_keys: PressedKeys::default(),
            replay: None,
            screen_reader: None,
            attachments: DraftAttachments::default(),
            send_warnings: SendWarnings::default(),
            focus: Focus::Prompt,
            window_focused: true,
            had_terminal_focus: false,
            pointer: Pointer::default(),
            ignores_escape_until: None,
            openings: Openings::default(),
            pending_jump: None,
            awaited_attachment: None,
            awaited_worktree: None,
            wanted_theme: None,
            edited_session: Default::default(),
            output_cells: 0,
            workspace: settings.workspace.clone(),
            users_home: settings.users_home.clone(),
            keys: settings.keys.clone(),
        }
    }

    /// Has the terminals call `waker` when they have more to show.
    pub fn wake_with(&mut self, waker: Waker) {
        self.context.waker = waker;
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        let effects = std::mem::take(&mut self.context.outbox.effects);
        // Wherever a draft is saved, its attachments are saved first.
        for effect in effects {
            if let Effect::Service(_, Request::File(request)) = &effect
                && let Some(companion) = self.attachments.save_with(request)
            {
                self.context.outbox.file(companion);
            }
            self.context.outbox.effects.push(effect);
        }
        std::mem::take(&mut self.context.outbox.effects)
    }

    fn files_may_have_changed(&mut self) {
        self.session.tabs.files_may_have_changed();
        self.context.pictures.files_may_have_changed();
        self.look_for_secrets();
    }

    /// Returns the file that the user means by a path, which may be relative or start with `~`.
    fn resolve_path(&self, path: &str) -> PathBuf {
        self.workspace.join(expanded(path, self.users_home.as_deref()))
    }

    pub fn draft(&self) -> &str {
        self.session.prompt.editor.text()
    }

    /// Asks for what has to be saved before the window goes.
    pub fn leave(&mut self) {
        if self.is_replay_only() {
            return;
        }
        self.layers.leave_window(&mut self.context);
        self.follow_intents();
        self.session.move_comments_to_draft();
        self.session.parked.move_comments_to_drafts(&mut self.context.outbox);
        let message = std::mem::take(&mut self.context.commit_message);
        if !message.is_empty() {
            // It comes after the draft, and without its command, so that Enter does not commit by surprise.
            let draft = format!("{}\n\n{message}", self.session.prompt.unsent());
            self.session.prompt.editor.set_text(draft.trim_start_matches('\n'));
        }
        self.save_draft_and_view();
    }

    /// Asks for the draft and the place in the transcript to be saved now, and leaves all on screen as it is.
    pub fn save_draft_and_view(&mut self) {
        if !self.is_replay_only() {
            self.session.saved_draft.save(self.session.prompt.unsent(), &mut self.context.outbox);
            self.session.tabs.transcript.save_view(&mut self.context.outbox);
        }
    }

    /// Returns how many entries have been laid out so far, for tests that guard the cost of a frame.
    pub fn entries_laid_out(&self) -> usize {
        let list = self.replay.as_ref().map_or(&self.session.tabs.transcript.list, |replay| &replay.scene.list);
        list.entries_laid_out()
    }

    /// Takes the window's answer to [`Effect::DescribeRenderer`].
    pub fn show_renderer(&mut self, facts: Vec<Section>) {
        self.context.renderer_facts = Some(facts);
    }

    /// Takes a message from the agent.
    pub fn receive(&mut self, message: AgentMessage, now: Instant) {
        self.context.now = now;
        match message {
            AgentMessage::Event(event) => self.event(event),
            AgentMessage::Reply(reply) => self.op_reply(reply),
            AgentMessage::Accepted(_) => {}
        }
        self.follow_intents();
        self.update_suggestions();
    }

    fn event(&mut self, mut event: Event) {
        if let EventKind::Returned(request) = &mut event.kind {
            *request = self.attachments.with_chips(request);
        }
        if self.session.is_left_by(&event) {
            self.layers.leave_session();
            self.context.pictures.leave_session();
            // An Enter that waits for a paste was meant for the draft that is now parked.
            self.attachments.postponed_send = None;
        }
        self.request_attention_for(&event.kind);
        self.announce_event(&event);
        let wanted_input = self.session.state.status.wanted_input();
        let context = &mut self.context;
        let now = context.now;
        self.layers.event(&event.kind, context);
        self.session.event(&event, context);
        if may_follow_a_change_of_files(&event.kind) {
            self.files_may_have_changed();
        }
        let context = &mut self.context;
        let may_end_in_plan = self.session.may_end_in_plan(&event.kind);
        match event.kind {
            EventKind::SessionDeleted { typed } => context.outbox.file(FileRequest::Forget(typed)),
            EventKind::Sessions(sessions) => {
                // A session has been deleted, and its prompts have left the history.
                if sessions.len() < self.sidebar.count() && self.session.prompt.history.clear() {
                    context.outbox.file(FileRequest::LoadHistory);
                }
                for deleted in self.sidebar.missing_from(&sessions) {
                    self.session.parked.forget(deleted, &mut context.outbox);
                }
                self.sidebar.list(sessions, self.session.tabs.transcript.session());
            }
            EventKind::SessionOpened(..) => self.session_opened(&event.session),
            EventKind::SetupPrompt(Some(offer)) => self.layers.open_unasked(SetupPanel::new(offer, now)),
            // A user who has not just chosen a provider reaches the picker through the set-up panel that comes with
            // this event.
            EventKind::ModelWanted
                if self.layers.awaits_answer()
                    && self.layers.iter().all(|layer| layer.kind() == LayerKind::SetupPrompt) =>
            {
                self.layers.set_awaits_answer(false);
                self.layers.open(Picker::models("", context));
            }
            EventKind::ApprovalAsked(approval) => match approval.subject {
                ApprovalRequest::Questions(questions) => {
                    self.layers.open_unasked(Form::new(approval.id, questions, now))
                }
                _ => self.layers.open_unasked(ApprovalDialog::new(approval, &self.session, context)),
            },
            EventKind::Remark(text) => context.notify(Notice::info(text)),
            EventKind::Notice(notice) => context.notify(notice),
            EventKind::Entry(Entry { body: Body::Notice(notice), .. }) => context.notices.echo(notice, now),
            // What a call brings while the screen is shared is part of the show.
            EventKind::Entry(Entry { body: Body::Tool(_), attachments, .. }) => {
                for picture in attachments {
                    context.pictures.uncover(&Viewable::attached(picture));
                }
            }
            EventKind::Entry(Entry { body: body @ Body::Reply(_), .. }) if context.appearance.is_presenting() => {
                for link in links_in(&body, None) {
                    context.pictures.uncover_file(link.path);
                }
            }
            _ => {}
        }
        if self.session.state.status.wanted_input() != wanted_input {
            self.follow_wanted_input();
        }
        if may_end_in_plan && let Some(offer) = PlanOffer::of(&self.session.tabs.transcript.list.transcript, now) {
            self.layers.open_unasked(offer);
        }
    }

    /// Gives a reply to whoever waits for its id. What a command yields is shown whoever has asked.
    fn op_reply(&mut self, reply: OpReply) {
        if self.replay.as_ref().is_some_and(|replay| replay.awaits(&reply)) {
            return self.load_replay(reply.result);
        }
        self.session.op_answered(reply.id, &mut self.context);
        if self.layers.reply(&reply, &mut self.context) {
            return;
        }
        if self.session.tabs.reply(&reply) || self.context.pictures.op_reply(&reply) {
            return;
        }
        if let Some(opened) = self.openings.reply(&reply, &mut self.context.outbox) {
            return self.file_opened(opened);
        }
        let Some(OpReply { id, result }) = self.session.tabs.transcript.reply(reply, &mut self.context) else { return };
        match result {
            Err(error) if self.awaited_worktree == Some(id) => self.refuse_worktree(&error.to_string()),
            Ok(OpOutput::Attachment(attachment))
                if self.awaited_attachment == Some(id) && !attachment.content.is_empty() =>
            {
                self.open_viewable(Viewable::attached(attachment))
            }
            Ok(OpOutput::Command(output)) => self.show_command_output(output),
            Err(OpError::SessionClosed) | Ok(_) => {}
            Err(error) => {
                // What was refused may have been aimed at files that have changed since they were shown.
                self.files_may_have_changed();
                self.context.notify(Notice::warning(error.to_string()));
            }
        }
    }

    fn show_command_output(&mut self, output: CommandOutput) {
        let now = self.context.now;
        let layers = &mut self.layers;
        match output {
            CommandOutput::Done(text) => {
                self.files_may_have_changed();
                self.context.notify(Notice::info(text));
            }
            CommandOutput::Sheet { title, sections } => layers.open_awaited(InfoDialog::new(&title, sections), now),
            CommandOutput::Inspector { title, sections, actions } => {
                layers.open_awaited(InfoDialog::new(&title, sections).with_actions(actions), now);
            }
            CommandOutput::Task { name, line, terminal } => {
                self.show_terminal(terminal, Program::Task(line), name);
                // Keys that were meant for something else must not reach the task.
                self.focus = if self.layers.awaits_answer() { Focus::Viewer } else { Focus::Prompt };
            }
            // The review that has asked for them is closed, or has asked again.
            CommandOutput::Changes(_) => {}
            CommandOutput::Turns(requests) => {
                layers.open_awaited(Picker::turns("rewind", "Go back to before", &requests), now);
            }
            CommandOutput::TurnsFor { command, title, requests } => {
                layers.open_awaited(Picker::turns(&command, &title, &requests), now);
            }
            CommandOutput::SetupPrompt(offer) => layers.open_awaited(Picker::offer(offer), now),
        }
    }

    /// Takes the reply of one of the window's services.
    pub fn service_reply(&mut self, id: RequestId, reply: Reply, now: Instant) {
        self.context.now = now;
        let copied = self.context.outbox.take_copy(id);
        // What is dropped on a replay must not get into the draft under it.
        if self.replay.is_some() && matches!(reply, Reply::Pasted(_) | Reply::PastedFiles(_) | Reply::PastedPicture(_))
        {
            self.attachments.awaited.remove(&id);
            self.attachments.postponed_send = None;
            return;
        }
        let Some(reply) = self.attachment_reply(id, reply) else { return self.follow_intents() };
        match reply {
            Reply::Done => {
                if let Some(what) = copied {
                    self.context.notify(Notice::info(format!("Copied {what}")));
                }
            }
            Reply::Pasted(_) | Reply::PastedFiles(_) | Reply::PastedPicture(_) | Reply::Attached(_) => {}
            Reply::Decoded(result) => self.context.pictures.decoded(id, result),
            Reply::DraftAttachments(saved) => self.attachments.load(saved),
            Reply::DraftEdited { original, edited } => self.draft_edited(&original, &edited),
            Reply::Highlighted(tokens) => self.context.highlights.receive(id, tokens),
            Reply::History(prompts) => self.session.prompt.history.load(prompts),
            Reply::Draft(text) if text.is_empty() => {}
            Reply::Draft(text) if self.is_presenting() => {
                self.session.saved_draft.withhold(&text, self.session.prompt.unsent(), &mut self.context.outbox);
            }
            Reply::Draft(text) => {
                self.session.saved_draft.loaded(&text);
                self.session.prompt.restore(&text);
            }
            Reply::ParkedDrafts(drafts) => {
                self.session.parked.load_drafts(drafts);
                self.session.claim_draft(&mut self.context);
            }
            Reply::Secrets(secrets) => self.secrets_found(secrets),
            Reply::Sidebar(shown) => self.sidebar_wanted = shown,
            Reply::Themes(themes) => self.themes_loaded(themes),
            Reply::Projects(recent) => self.projects_loaded(recent),
            Reply::DesktopIsLight(is_light) => self.set_desktop_is_light(is_light),
            Reply::Info(text) => self.context.notify(Notice::info(text)),
            Reply::Failed(reason) => self.context.notify(Notice::error(reason)),
        }
    }

    /// Tells the user that the agent has ended while the window is still open.
    pub fn agent_lost(&mut self) {
        let lost = Readiness::Unavailable(AGENT_LOST.to_owned());
        if std::mem::replace(&mut self.session.state.status.readiness, lost.clone()) != lost {
            self.session.progress = None;
            self.session.state.status.tasks = 0;
            self.session.state.live.clear();
            self.context.notify(Notice::error(AGENT_LOST));
        }
    }

    /// Takes back an op that could not be delivered.
    pub fn undelivered(&mut self, op: Op) {
        if let Op::Submit { text, .. } = op {
            self.session.prompt.restore(&self.attachments.with_chips(&text));
            self.session.progress = None;
        }
        self.context.notify(Notice::error(AGENT_LOST));
    }
}

fn may_follow_a_change_of_files(event: &EventKind) -> bool {
    match event {
        EventKind::Entry(Entry { body: Body::Tool(card), .. }) => {
            !matches!(card.state, ToolState::Pending | ToolState::Running)
        }
        EventKind::WorkEnded { .. } | EventKind::SessionOpened(..) | EventKind::DocumentChanged => true,
        _ => false,
    }
}
