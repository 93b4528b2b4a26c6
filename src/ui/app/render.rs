//! Puts the views together into a frame.

use std::time::Instant;

use super::layout::Panels;
use super::{App, Focus};
use crate::protocol::Level;
use crate::text::line::escape_controls;
use crate::text::style::{Role, Style};
use crate::text::width::{clip, width};
use crate::text::wrap::{Breaks, plain};
use crate::ui::canvas::frame::{Frame, PointerShape, Target, Viewport};
use crate::ui::canvas::grid::Rect;
use crate::ui::canvas::theme::make_legible;
use crate::ui::dialogs::LayerKind;
use crate::ui::input::bindings::{Action, key_for};
use crate::ui::other_sessions;
use crate::ui::panels::{header, plan, queue, welcome};

const MAX_TITLE_CHARS: usize = 79;
const MAX_NOTICE_ROWS: usize = 4;
const PRESENTING_CONTRAST: f64 = 4.5;

impl App {
    pub fn frame(&mut self, viewport: Viewport, now: Instant) -> Frame {
        self.refresh_context(now);
        let appearance = &self.context.appearance;
        let mut frame = Frame::new(viewport, appearance.theme(self.layers.iter().find_map(|layer| layer.previews())));
        frame.plain_borders = appearance.settings.plain_borders;
        frame.masker = appearance.masker.clone();
        frame.min_contrast = appearance.is_presenting().then_some(PRESENTING_CONTRAST);
        frame.nodes = self.screen_reader.then(Vec::new);
        frame.title = self.title();
        frame.wake = self.autoscroll();
        let mut panels = Panels::new(
            frame.area(),
            self.sidebar_wanted && !self.is_presenting(),
            self.session.is_working(),
            [
                plan::rows(&self.session.state.agenda.plan, self.session.progress.as_ref()),
                self.session.state.queue.len().min(queue::MAX_ROWS),
            ],
            |width| self.session.prompt.rows_at(width),
        );
        let undocked = panels.transcript.border;
        for layer in &mut self.layers {
            layer.reserve(&mut panels);
        }
        // An approval needs the room more.
        let is_notice_shown = panels.transcript.border == undocked && self.paint_long_notice(&mut frame, &mut panels);
        self.context.panels = panels;
        if self.focus == Focus::Sessions && panels.sidebar.is_none() {
            self.focus = Focus::Prompt;
        }
        let focus = self.panels_have_keyboard().then_some(self.focus);

        if let Some((_, expiry)) = self.context.notice().filter(|(_, expiry)| *expiry > now) {
            frame.wake_at(*expiry);
        }
        let notice = self.context.notice().map(|(notice, _)| notice);
        header::paint(&mut frame, panels.header, &self.session.state, self.session.progress.as_ref(), notice);
        if let Some(panel) = panels.sidebar {
            self.sidebar.paint(&mut frame, panel, &self.session.state, focus == Some(Focus::Sessions));
        }
        if let Some(progress) = &self.session.progress {
            progress.paint(&mut frame, panels.progress, now);
        }
        plan::paint(&mut frame, panels.plan, &self.session.state.agenda.plan);
        queue::paint(&mut frame, panels.queue, &self.session.state.queue);
        self.paint_prompt(&mut frame, focus, is_notice_shown);
        self.paint_viewer(&mut frame, focus == Some(Focus::Viewer));
        self.paint_layers(&mut frame, focus.is_some());
        self.session.tabs.transcript.save_view(&mut self.context.outbox);
        if let Some(due) = self.session.saved_draft.follow(self.session.prompt.unsent(), now, &mut self.context.outbox)
        {
            frame.wake_at(due);
        }
        self.context.highlights.end_frame();
        self.context.hits.clone_from(&frame.hits);
        self.context.layers_painted = self.layers.len();
        frame.pointer = match self.pointer.at.and_then(|point| self.context.target_at(point)) {
            Some(Target::Transcript) if frame.pointer == PointerShape::Hand => PointerShape::Hand,
            Some(Target::Prompt | Target::Transcript) => PointerShape::Text,
            None | Some(Target::Dialog | Target::Scrollbar) => PointerShape::Arrow,
            Some(_) => PointerShape::Hand,
        };
        if let Some(least) = &frame.min_contrast {
            make_legible(&mut frame.panes, *least);
        }
        frame
    }

    fn panels_have_keyboard(&self) -> bool {
        // A confirmation hands typing to the prompt, past any dialog under it.
        let mut above = self.layers.iter().rev().take_while(|layer| layer.kind() != LayerKind::Confirmation);
        !above.any(|layer| layer.has_keyboard())
    }

    fn paint_layers(&mut self, frame: &mut Frame, is_prompt_live: bool) {
        let top = self.layers.iter().rposition(|layer| layer.is_visible());
        for (index, layer) in self.layers.iter_mut().enumerate() {
            let first_node = frame.nodes.as_ref().map_or(0, Vec::len);
            frame.layer = Some(index);
            layer.paint(frame, top == Some(index), &mut self.context);
            // A dialog takes a screen reader's focus so that it is read out, and gives it back when the user types.
            if is_prompt_live && self.has_typed_past_dialog && layer.kind() != LayerKind::Popup {
                for node in frame.nodes.iter_mut().flatten().skip(first_node) {
                    node.focused = false;
                }
            }
        }
    }

    fn paint_viewer(&mut self, frame: &mut Frame, focused: bool) {
        let mut panel = self.context.panels.transcript;
        frame.panel(panel.border, if self.session.tabs.has_tabs() { "" } else { "Transcript" }, focused);
        if self.session.tabs.has_tabs() {
            let strip =
                if panel.border.width > 0 { panel.border.inset(2, 0).take_top(1) } else { panel.inner.take_top(1) };
            self.session.tabs.paint_strip(frame, strip);
        }
        let view = self.session.tabs.active();
        if view.is_empty() {
            welcome::paint(frame, panel.inner, &self.session.state.status, &self.context.commands);
            self.context.search_position = (0, 0);
        } else {
            view.paint(frame, panel, focused, &mut self.context);
        }

        let hovered = self.pointer.at.filter(|point| self.context.target_at(*point) == Some(Target::Transcript));
        if let Some(link) = hovered.and_then(|point| view.link_at(point)) {
            frame.pointer = PointerShape::Hand;
            // Without a border, the link's target goes over the prompt's row.
            let edge = if panel.border.width > 0 { panel.border } else { self.context.panels.prompt.inner };
            edge_label(frame, edge, &format!("Ctrl+click: {link}"), Role::Info);
        }
    }

    /// Gives a long notice rows of its own, since the prompt's border would cut off its end, which is often the remedy.
    /// Returns `false` if that is not needed, or there is no room.
    fn paint_long_notice(&self, frame: &mut Frame, panels: &mut Panels) -> bool {
        let Some(notice) = self.context.lone_notice() else { return false };
        let cells = panels.transcript.inner.width;
        let style = Style::fg(header::level_mark(notice.level).1);
        let text = frame.masked(&notice.text);
        let mut rows = plain(&clip(&text, MAX_NOTICE_ROWS * cells), style, cells, Breaks::Words);
        rows.truncate(MAX_NOTICE_ROWS);
        let fits_border = rows.len() < 2 && width(&text) + 2 <= cells;
        let Some(mut area) = (!fits_border).then(|| panels.notice(rows.len())).flatten() else { return false };
        for row in &rows {
            frame.line(area.take_top(1), row, &[]);
        }
        true
    }

    fn paint_prompt(&mut self, frame: &mut Frame, focus: Option<Focus>, is_notice_shown: bool) {
        let panel = self.context.panels.prompt;
        frame.panel(panel.border, "[2] Prompt", focus == Some(Focus::Prompt));
        self.session.prompt.paint(
            frame,
            panel.inner,
            panel.border,
            focus == Some(Focus::Prompt) && self.window_focused,
        );
        let [send, newline, follow_up, reasoning, help] =
            [Action::Send, Action::Newline, Action::FollowUp, Action::ToggleReasoning, Action::Help].map(key_for);
        let top = self.layers.iter().rfind(|layer| layer.is_visible()).filter(|_| focus.is_some());
        let own_hints = match top {
            Some(layer) => layer.prompt_hints(&self.context),
            None if self.layers.is_empty() && focus == Some(Focus::Viewer) => self.session.tabs.active().hints(),
            None => Vec::new(),
        };
        let own_hints: Vec<_> = own_hints.iter().map(|(key, meaning)| (key.as_str(), meaning.as_str())).collect();
        let hints: &[(&str, &str)] = match (self.context.notice().filter(|_| !is_notice_shown), focus) {
            // The badge has room for only a few words.
            (Some((notice, _)), _)
                if notice.level > Level::Info
                    || width(&notice.text) + 2 > header::badge_width(self.context.panels.header) =>
            {
                return edge_label(
                    frame,
                    panel.border,
                    notice.text.lines().next().unwrap_or_default(),
                    header::level_mark(notice.level).1,
                );
            }
            _ if !self.layers.is_empty() => &own_hints,
            (_, Some(Focus::Viewer)) => &own_hints,
            (_, Some(Focus::Sessions)) => {
                &[("↑↓", "switch"), ("Ctrl+F", "search"), ("F2", "rename"), ("Delete", "delete"), ("Enter", "prompt")]
            }
            _ if self.session.is_working() => {
                &[(&send, "steer"), (&follow_up, "follow up"), ("Esc", "stop"), (&reasoning, "reasoning")]
            }
            _ => &[(&send, "send"), (&newline, "new line"), ("/", "commands"), ("@", "files"), (&help, "help")],
        };
        frame.hints(panel.border, hints);
    }

    fn title(&self) -> String {
        let project = clip(&self.session.state.status.project, MAX_TITLE_CHARS / 2);
        let title = match &self.session.state.status.title {
            _ if !self.context.appearance.settings.live_title || project.is_empty() => "zcoder-gui".to_owned(),
            _ if let Some(masker) = &self.context.appearance.masker => masker.apply(&project).into_owned(),
            Some(session) => format!("{} | {project}", clip(session, MAX_TITLE_CHARS - 3 - width(&project))),
            None => project.into_owned(),
        };
        let call = other_sessions::summary(&self.session.state).filter(|(.., wants_user)| *wants_user);
        let title = match call.filter(|_| self.context.appearance.settings.live_title) {
            Some((count, ..)) => format!("({count}) {title}"),
            None => title,
        };
        escape_controls(&title).chars().take(MAX_TITLE_CHARS).collect()
    }
}

fn edge_label(frame: &mut Frame, border: Rect, text: &str, fg: Role) {
    let edge = border.inset(2, 0).take_bottom(1);
    frame.write(edge, &format!(" {} ", clip(&frame.masked(text), edge.width.saturating_sub(2))), Style::fg(fg));
}
