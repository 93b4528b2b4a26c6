//! Puts the views together into a frame.

use std::time::Instant;

use super::layout::{Panel, Panels};
use super::side_by_side::SideBySide;
use super::{App, Focus};
use crate::protocol::{Connection, Notice, Op, RunningCommand};
use crate::text::line::escape_controls;
use crate::text::style::{Role, Style};
use crate::text::width::{clip, width};
use crate::ui::canvas::frame::{Frame, PointerShape, Target, Viewport};
use crate::ui::canvas::grid::Rect;
use crate::ui::canvas::joining;
use crate::ui::canvas::theme::make_legible;
use crate::ui::commands;
use crate::ui::input::bindings::{Action, key_for};
use crate::ui::other_sessions;
use crate::ui::panels::draft_pictures::DraftPictures;
use crate::ui::panels::{header, mode, notices, plan, progress, queue, welcome};
use crate::ui::views::entry_list::DETAIL_MARGIN;
use crate::ui::views::{Strip, TRANSCRIPT_TAB, paint_in_node};

const MAX_TITLE_CHARS: usize = 79;
/// The widths from which a top border has room for the buttons, beside its title or beside the tabs.
const TITLE_AND_BUTTON_CELLS: usize = 36;
const TABS_AND_BUTTON_CELLS: usize = 88;
const PRESENTING_CONTRAST: f64 = 4.5;

impl App {
    pub fn frame(&mut self, viewport: Viewport, now: Instant) -> Frame {
        self.refresh_context(now);
        let appearance = &self.context.appearance;
        let mut frame = Frame::new(viewport, appearance.theme(self.previewed_theme()));
        frame.plain_borders = appearance.settings.plain_borders;
        frame.masker = appearance.masker.clone();
        frame.min_contrast = appearance.is_presenting().then_some(PRESENTING_CONTRAST);
        self.begin_nodes(&mut frame);
        frame.title = self.title();
        self.context.cell = viewport.cell();
        self.context.pointer = self.pointer.at;
        self.context.pictures.begin_frame();
        if let Some(mut replay) = self.replay.take() {
            self.paint_replay(&mut frame, &mut replay);
            self.replay = Some(replay);
            self.finish_nodes(&mut frame, self.layers.len());
        } else {
            self.paint_session(&mut frame, viewport, now);
        }
        self.paint_pressed_keys(&mut frame);
        self.context.highlights.end_frame();
        self.context.pictures.end_frame(&mut self.context.outbox);
        self.context.hits.update(&frame.hits, self.layers.len());
        frame.pointer = match self.pointer.at.and_then(|point| self.context.hits.target_at(point)) {
            Some(Target::View) if frame.pointer == PointerShape::Hand => PointerShape::Hand,
            Some(Target::Divider) => PointerShape::Resize,
            Some(Target::Prompt | Target::View) => PointerShape::Text,
            None | Some(Target::Dialog | Target::Scrollbar) => PointerShape::Arrow,
            Some(_) => PointerShape::Hand,
        };
        if let Some(least) = frame.min_contrast {
            let themed = frame.panes.iter_mut().enumerate().filter(|(index, _)| !frame.exact_panes.contains(index));
            make_legible(themed.map(|(_, pane)| pane), least);
        }
        for row in frame.panes.iter_mut().flat_map(|pane| &mut pane.rows) {
            joining::join(row, self.context.appearance.settings.has_ligatures);
        }
        frame
    }

    /// Returns the name of the theme that an open picker shows.
    fn previewed_theme(&self) -> Option<&str> {
        let in_replay = self.replay.as_ref().and_then(|replay| replay.dialog.as_ref()?.previews());
        in_replay.or_else(|| self.layers.iter().find_map(|layer| layer.previews()))
    }

    fn paint_session(&mut self, frame: &mut Frame, viewport: Viewport, now: Instant) {
        frame.wake = self.autoscroll();
        self.follow_terminals(frame);
        let held_back = self.layers_held_back();
        let pictures = self.draft_pictures();
        let mut draft_pictures = DraftPictures::default();
        let mut panels = Panels::new(
            frame.area(),
            self.sidebar_wanted && !self.is_presenting(),
            self.session.is_working(),
            [
                plan::rows(&self.session.state.agenda.plan, self.session.progress.as_ref()),
                self.session.state.queue.len().min(queue::MAX_ROWS),
            ],
            |width| {
                draft_pictures = DraftPictures::new(pictures, &self.session.state.status, width, viewport.cell());
                draft_pictures.rows()
            },
            |width| self.session.prompt.rows_at(width),
        );
        let undocked = panels.transcript.border;
        self.layers.reserve(held_back, &mut panels);
        let (notices, spoken) = self.current_notices(frame, &panels);
        // An approval needs the room more, and a program in a terminal would be resized twice.
        let may_take_rows = panels.transcript.border == undocked && !self.has_terminal_focus();
        let notices = notices::place(frame, &mut panels, notices, may_take_rows);
        panels.pair = self.session.tabs.latest_number().and_then(|_| self.side_by_side.split(panels.transcript));
        self.tell_output_width(&panels);
        self.context.panels = panels;
        if self.focus == Focus::Sessions && panels.sidebar.is_none() {
            self.focus = Focus::Prompt;
        }
        let focus = (!self.layers.has_keyboard(held_back)).then_some(self.focus);

        let progress = self.session.progress.as_ref();
        let needs_user = self.layers.iter().any(|layer| layer.needs_user());
        header::paint(frame, panels.header, &self.session.state, progress, needs_user, notices.badge.as_ref(), &spoken);
        if let Some(panel) = panels.sidebar {
            self.sidebar.paint(frame, panel, &self.session.state, focus == Some(Focus::Sessions));
        }
        if let Some(progress) = &self.session.progress {
            match self.session.state.status.running.as_deref() {
                Some(RunningCommand { wanted: Some(wanted), terminal, .. }) => {
                    progress::paint_wanted_input(frame, panels.progress, *wanted, terminal.is_attended())
                }
                _ => progress.paint(frame, panels.progress, now),
            }
        }
        plan::paint(frame, panels.plan, &self.session.state.agenda.plan);
        queue::paint(frame, panels.queue, &self.session.state.queue);
        draft_pictures.paint(frame, panels.draft_pictures, &mut self.context);
        self.paint_prompt(frame, focus, notices.border.as_ref());
        self.paint_views(frame, focus == Some(Focus::Viewer));
        self.layers.paint(frame, held_back, &mut self.context);
        self.finish_nodes(frame, held_back);
        self.session.tabs.transcript.save_view(&mut self.context.outbox);
        if let Some(due) = self.session.saved_draft.follow(self.session.prompt.unsent(), now, &mut self.context.outbox)
        {
            frame.wake_at(due);
        }
    }

    /// Returns the notices that need a place, and the text of all for a screen reader.
    fn current_notices(&self, frame: &mut Frame, panels: &Panels) -> (Vec<Notice>, String) {
        let tabs = &self.session.tabs;
        let is_transcript_shown =
            tabs.active_number() == TRANSCRIPT_TAB || self.side_by_side.split(panels.transcript).is_some();
        let shows_end = is_transcript_shown && tabs.transcript.list.shows_end() && panels.transcript.inner.height > 2;
        let mut notices = Vec::new();
        let mut spoken = Vec::new();
        for shown in self.context.notices.current(self.context.now) {
            if shown.expiry > self.context.now {
                frame.wake_at(shown.expiry);
            }
            spoken.extend(shown.notice.text.lines().next());
            notices.extend((!shown.is_in_transcript || !shows_end).then(|| shown.notice.clone()));
        }
        (notices, spoken.join("\n"))
    }

    /// Lets commands write lines that fit their cards.
    fn tell_output_width(&mut self, panels: &Panels) {
        let transcript = panels.pair.map_or(panels.transcript, |[transcript, _]| transcript);
        let cells = transcript.inner.width.saturating_sub(DETAIL_MARGIN);
        if cells > 0 && std::mem::replace(&mut self.output_cells, cells) != cells {
            self.context.outbox.send(Op::OutputWidth(cells));
        }
    }

    fn paint_views(&mut self, frame: &mut Frame, focused: bool) {
        let active = self.session.tabs.active_number();
        let Some((pair, latest)) = self.context.panels.pair.zip(self.session.tabs.latest_number()) else {
            return self.paint_view(frame, active, self.context.panels.transcript, Strip::All, focused);
        };
        let mut panes = [(TRANSCRIPT_TAB, pair[0], Strip::Transcript), (latest, pair[1], Strip::Others)];
        // The view that is painted last tells where its search stands.
        panes.sort_by_key(|(number, ..)| *number == active);
        for (number, panel, strip) in panes {
            self.paint_view(frame, number, panel, strip, focused && number == active);
        }
        let divider = Rect { width: 1, ..pair[1].border };
        frame.hit(divider, Target::Divider);
    }

    /// Returns the buttons for a view's top border, from right to left. They leave most of it to the tabs' names.
    fn view_buttons(&mut self, strip: Strip, edge: Rect) -> Vec<(Action, &'static str)> {
        let offers_shell = self.session.state.status.connection == Connection::Local && self.shell_tab().is_none();
        let tabs = &mut self.session.tabs;
        let has_tabs = tabs.latest_number().is_some();
        let can_split = has_tabs && SideBySide::fits(self.context.panels.transcript);
        let offers_review = tabs.review().is_none() && commands::is_offered(Action::Review, &self.context.commands);
        let has_room =
            edge.width >= if has_tabs && strip == Strip::All { TABS_AND_BUTTON_CELLS } else { TITLE_AND_BUTTON_CELLS };
        let buttons = [
            (can_split && strip == Strip::All, Action::ToggleBeside, " Beside "),
            (strip == Strip::Others, Action::ToggleBeside, " Full width "),
            (offers_review && has_room && strip != Strip::Others, Action::Review, " Review "),
            (offers_shell && has_room && strip != Strip::Others, Action::Shell, " Shell "),
        ];
        buttons.into_iter().filter_map(|(is_shown, action, label)| is_shown.then_some((action, label))).collect()
    }

    fn paint_view(&mut self, frame: &mut Frame, number: usize, mut panel: Panel, strip: Strip, focused: bool) {
        let has_tabs = self.session.tabs.latest_number().is_some();
        frame.panel(panel.border, if has_tabs { "" } else { "Transcript" }, focused);
        let mut edge = panel.border.inset(2, 0).take_top(1);
        for (action, label) in self.view_buttons(strip, edge) {
            let button = edge.take_right(label.len());
            frame.write(button, label, Style::fg(Role::Info).on(Role::Raised));
            frame.button(button, Target::Button(action), label);
            edge.take_right(1);
        }
        if has_tabs {
            let edge = if panel.border.width > 0 { edge } else { panel.inner.take_top(1) };
            self.session.tabs.paint_strip(frame, edge, strip);
        }
        let hovered = self.pointer.at.filter(|point| {
            let is_on_text = matches!(self.context.hits.target_at(*point), Some(Target::View | Target::Fold(_)));
            is_on_text && self.tab_at(*point) == number
        });
        let view = self.session.tabs.view(number);
        if view.is_empty() {
            let is_covered = self.layers.iter().any(|layer| layer.is_centred());
            welcome::paint(frame, panel.inner, &self.session.state.status, &self.context.commands, focused, is_covered);
            self.context.search_position = (0, 0);
        } else {
            paint_in_node(view, number, frame, panel, focused, &mut self.context);
        }
        if let Some(link) = hovered.and_then(|point| view.link_at(point)) {
            frame.pointer = PointerShape::Hand;
            // Without a border, the link's target goes over the prompt's row.
            let edge = if panel.border.width > 0 { panel.border } else { self.context.panels.prompt.inner };
            edge_label(frame, edge, &format!("Ctrl+click: {}", link.label()), Role::Info);
        }
    }

    fn paint_prompt(&mut self, frame: &mut Frame, focus: Option<Focus>, notice: Option<&Notice>) {
        let panel = self.context.panels.prompt;
        frame.panel(panel.border, "[2] Prompt", focus == Some(Focus::Prompt));
        self.session.prompt.paint(
            frame,
            panel.inner,
            panel.border,
            focus == Some(Focus::Prompt) && self.window_focused,
        );
        mode::paint(frame, panel.border, &self.session.state.status);
        if let Some(notice) = notice {
            return edge_notice(frame, panel.border, notice);
        }
        let [send, newline, follow_up, reasoning, help] =
            [Action::Send, Action::Newline, Action::FollowUp, Action::ToggleReasoning, Action::Help].map(key_for);
        let back = key_for(Action::ShowTab(self.session.tabs.active_number()));
        let step_in = if self.session.state.status.running.is_some() { key_for(Action::StepIn) } else { String::new() };
        let held_back = self.layers_held_back();
        let shows_layers = self.layers.len() > held_back;
        let top = self.layers.top(held_back).filter(|_| focus.is_some());
        let own_hints = match top {
            Some(layer) => layer.prompt_hints(&self.context),
            None if !shows_layers && self.layers.iter().any(|layer| layer.is_visible()) => {
                vec![(key_for(Action::Shell), "back to the prompt, where a question is waiting".to_owned())]
            }
            None if !shows_layers && focus == Some(Focus::Viewer) => self.session.tabs.active().hints(),
            None => Vec::new(),
        };
        let own_hints: Vec<_> = own_hints.iter().map(|(key, meaning)| (key.as_str(), meaning.as_str())).collect();
        let hints: &[(&str, &str)] = match focus {
            _ if shows_layers => &own_hints,
            Some(Focus::Viewer) => &own_hints,
            Some(Focus::Sessions) => {
                &[("↑↓", "switch"), ("Ctrl+F", "search"), ("F2", "rename"), ("Delete", "delete"), ("Enter", "prompt")]
            }
            _ if self.session.is_working() => &[
                (&send, "steer"),
                (&follow_up, "follow up"),
                ("Esc", "stop"),
                (&step_in, "step in"),
                (&reasoning, "reasoning"),
            ],
            _ if self.session.tabs.active_number() != TRANSCRIPT_TAB => {
                &[(&send, "send"), (&back, "back to the tab"), (&newline, "new line"), (&help, "help")]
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

pub(super) fn edge_notice(frame: &mut Frame, border: Rect, notice: &Notice) {
    let (mark, role) = header::level_mark(notice.level);
    edge_label(frame, border, &format!("{mark} {}", notice.text.lines().next().unwrap_or_default()), role);
}

/// Paints a text in the bottom edge of a border.
pub(super) fn edge_label(frame: &mut Frame, border: Rect, text: &str, fg: Role) {
    let edge = border.inset(2, 0).take_bottom(1);
    frame.write(edge, &format!(" {} ", clip(&frame.masked(text), edge.width.saturating_sub(2))), Style::fg(fg));
}
