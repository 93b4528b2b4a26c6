//! The interface's state, how the agent's events change it, and how it becomes a frame.

use std::time::Instant;

use super::context::Context;
use super::effect::{Effect, Reply, RequestId};
use super::frame::{Frame, Viewport};
use super::grid::Rect;
use super::input::Input;
use super::layers::{ApprovalDialog, Layer, Response};
use super::panels::Panels;
use super::progress::Progress;
use super::prompt::Prompt;
use super::theme::Theme;
use super::transcript::TranscriptView;
use super::{header, sidebar, welcome};
use crate::config::Settings;
use crate::protocol::*;
use crate::text::line::inert;
use crate::text::style::Style;
use crate::text::width::clip;

const LONGEST_TITLE: usize = 79;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Focus {
    Prompt,
    Sessions,
    Transcript,
}

pub struct App {
    pub(super) context: Context,
    pub(super) status: Status,
    pub(super) sessions: Vec<SessionSummary>,
    pub(super) transcript: TranscriptView,
    pub(super) prompt: Prompt,
    /// Present from the moment a request is sent until its turn ends.
    pub(super) progress: Option<Progress>,
    pub(super) layers: Vec<Box<dyn Layer>>,
    pub(super) focus: Focus,
    pub(super) sidebar_wanted: bool,
    pub(super) window_focused: bool,
    /// Whether the pointer went down in the prompt.
    pub(super) dragging: bool,
    /// As last painted.
    pub(super) window: Rect,
    live_title: bool,
    screen_reader: bool,
}

impl App {
    pub fn new(status: Status, settings: &Settings) -> Self {
        let mut context = Context::new(Instant::now());
        context.outbox.send(Op::Sync);
        Self {
            context,
            status,
            sessions: Vec::new(),
            transcript: TranscriptView::default(),
            prompt: Prompt::default(),
            progress: None,
            layers: Vec::new(),
            focus: Focus::Prompt,
            sidebar_wanted: true,
            window_focused: true,
            dragging: false,
            window: Rect::default(),
            live_title: settings.live_title,
            screen_reader: false,
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.context.outbox.effects)
    }

    pub fn draft(&self) -> &str {
        self.prompt.editor.text()
    }

    /// For tests that guard the cost of a frame.
    pub fn entries_laid_out(&self) -> usize {
        self.transcript.entries_laid_out()
    }

    pub fn set_screen_reader(&mut self, listening: bool) {
        self.screen_reader = listening;
    }

    pub fn event(&mut self, event: Event, now: Instant) {
        let context = &mut self.context;
        context.now = now;
        self.transcript.event(&event);
        self.layers.retain_mut(|layer| layer.event(&event.kind, context) != Response::Closed);
        if let Some(progress) = &mut self.progress {
            progress.event(&event.kind, now);
        }
        match event.kind {
            EventKind::Status(status) => {
                // An empty session shows the reason in full.
                match &status.readiness {
                    Readiness::Unavailable(reason)
                        if status.readiness != self.status.readiness && !self.transcript.is_empty() =>
                    {
                        context.notify(Notice::error(reason));
                    }
                    _ => {}
                }
                self.status = status;
            }
            EventKind::Sessions(sessions) => self.sessions = sessions,
            EventKind::SessionOpened(_) => context.clear_notice(),
            EventKind::TurnStarted => _ = self.progress.get_or_insert_with(|| Progress::new(now)),
            EventKind::TurnEnded { .. } => self.progress = None,
            EventKind::Returned(request) => self.prompt.restore(&request),
            EventKind::ApprovalAsked(approval) => self.layers.push(Box::new(ApprovalDialog::new(approval, context))),
            EventKind::Exported(text) => context.copy(text, "the transcript"),
            EventKind::Entry(Entry { body: Body::Notice(notice), .. }) | EventKind::Notice(notice) => {
                context.notify(notice)
            }
            _ => {}
        }
    }

    pub fn reply(&mut self, id: RequestId, reply: Reply, now: Instant) {
        self.context.now = now;
        let copied = self.context.copies.remove(&id);
        match reply {
            Reply::Copied => self.context.notify(Notice::info(format!("Copied {}", copied.unwrap_or_default()))),
            Reply::Pasted(text) => self.input(Input::Paste(text), now),
            Reply::Highlighted(tokens) => self.context.highlights.receive(id, tokens),
            Reply::Failed(reason) => self.context.notify(Notice::error(reason)),
        }
    }

    /// Takes back an op that could not be delivered.
    pub fn undelivered(&mut self, op: Op) {
        if let Op::Submit(request) = op {
            self.prompt.restore(&request);
            self.progress = None;
        }
        self.context.notify(Notice::error("The agent is not responding. Copy your draft and restart."));
    }

    pub fn frame(&mut self, viewport: Viewport, now: Instant) -> Frame {
        self.context.now = now;
        let mut frame = Frame::new(viewport, Theme);
        frame.nodes = self.screen_reader.then(Vec::new);
        frame.title = self.title();
        self.window = frame.area();
        let mut panels =
            Panels::new(self.window, self.sidebar_wanted, self.progress.is_some(), |width| self.prompt.rows_at(width));
        for layer in &mut self.layers {
            layer.reserve(&mut panels);
        }
        if self.focus == Focus::Sessions && panels.sidebar.is_none() {
            self.focus = Focus::Prompt;
        }
        let focus = self.layers.iter().all(|layer| layer.lets_typing_through(now)).then_some(self.focus);

        let notice = self.context.notice().inspect(|(_, expiry)| frame.wake_at(*expiry)).map(|(notice, _)| notice);
        header::paint(&mut frame, panels.header, &self.status, self.progress.is_some(), notice);
        if let Some(panel) = panels.sidebar {
            sidebar::paint(
                &mut frame,
                panel,
                &self.sessions,
                self.transcript.session(),
                &self.status,
                focus == Some(Focus::Sessions),
            );
        }
        if let Some(progress) = &self.progress {
            progress.paint(&mut frame, panels.progress, now);
        }
        self.paint_prompt(&mut frame, &panels, focus == Some(Focus::Prompt));
        frame.panel(panels.transcript.border, "Transcript", focus == Some(Focus::Transcript));
        match self.transcript.is_empty() {
            true => welcome::paint(&mut frame, panels.transcript.inner, &self.status),
            false => self.transcript.paint(
                &mut frame,
                panels.transcript,
                focus == Some(Focus::Transcript),
                &mut self.context,
            ),
        }
        for layer in &mut self.layers {
            layer.paint(&mut frame, &mut self.context);
        }
        self.context.highlights.end_frame();
        self.context.hits.clone_from(&frame.hits);
        frame
    }

    fn paint_prompt(&mut self, frame: &mut Frame, panels: &Panels, focused: bool) {
        let border = panels.prompt.border;
        frame.panel(border, "[2] Prompt", focused);
        self.prompt.paint(frame, panels.prompt.inner, border, focused && self.window_focused);
        match (self.context.notice(), self.focus, &self.progress) {
            // The badge has room for only the first few words of a problem.
            (Some((notice, _)), ..) if notice.level > Level::Info => {
                let edge = border.inset(2, 0).take_bottom(1);
                let text = clip(notice.text.lines().next().unwrap_or_default(), edge.width.saturating_sub(2));
                frame.write(edge, &format!(" {text} "), Style::ink(header::level_mark(notice.level).1));
            }
            (_, Focus::Transcript, _) => {
                frame.hints(border, &[("↑↓", "select"), ("Enter", "fold"), ("Ctrl+R", "reasoning"), ("Tab", "prompt")])
            }
            (_, Focus::Sessions, _) => frame.hints(border, &[("↑↓", "switch"), ("Ctrl+N", "new"), ("Enter", "prompt")]),
            (.., Some(_)) => frame.hints(border, &[("Esc", "stop"), ("Ctrl+R", "reasoning"), ("PageUp", "scroll")]),
            (.., None) => frame
                .hints(border, &[("Enter", "send"), ("Shift+Enter", "new line"), ("Ctrl+Y", "copy"), ("F1", "help")]),
        }
    }

    fn title(&self) -> String {
        let project = clip(&self.status.project, LONGEST_TITLE / 2);
        let title = match self.sessions.iter().find(|session| session.id == *self.transcript.session()) {
            _ if !self.live_title => "zcoder-gui".to_owned(),
            Some(session) => {
                format!("{} | {project}", clip(&session.title, LONGEST_TITLE - 3 - crate::text::width::width(&project)))
            }
            None => project.into_owned(),
        };
        inert(&title).chars().take(LONGEST_TITLE).collect()
    }
}
