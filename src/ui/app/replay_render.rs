//! Puts a replay's parts together into a frame.

use super::App;
use super::layout::Panels;
use super::render::{edge_label, edge_notice};
use crate::text::style::{Role, Style};
use crate::ui::canvas::frame::Frame;
use crate::ui::dialogs::LayerKind;
use crate::ui::panels::notices;
use crate::ui::replay::{self, Replay};

impl App {
    pub(super) fn paint_replay(&mut self, frame: &mut Frame, replay: &mut Replay) {
        if let Some(due) = replay.player.advance(self.context.now) {
            frame.wake_at(due);
        }
        let appearance = &self.context.appearance;
        replay.scene.show(replay.player.entries(), replay.player.moment(), appearance.masker.as_ref());
        // Until the secrets are known, any of the request may be one.
        let may_show_request = !appearance.is_presenting() || appearance.known_secrets.is_some();
        let mut prompt = replay.scene.prompt.as_mut().filter(|_| may_show_request);
        let prompt_rows = |width| prompt.as_mut().map_or(1, |prompt| prompt.rows_at(width));
        let mut panels = Panels::new(frame.area(), false, true, [0, 0], |_| 0, prompt_rows);

        let mut current = Vec::new();
        for shown in self.context.notices.current(self.context.now) {
            if shown.expiry > self.context.now {
                frame.wake_at(shown.expiry);
            }
            current.push(shown.notice.clone());
        }
        let notices = notices::place(frame, &mut panels, current, true);
        self.context.panels = panels;

        frame.panel(panels.prompt.border, "Prompt", prompt.is_some());
        match prompt {
            Some(prompt) => prompt.paint(frame, panels.prompt.inner, panels.prompt.border, true),
            None => {
                _ = frame.label(panels.prompt.inner, "This is a replay: nothing is sent, run or changed", Style::MUTED)
            }
        }
        if let Some(notice) = &notices.border {
            edge_notice(frame, panels.prompt.border, notice);
        } else if self.layers.has(LayerKind::Request) {
            edge_label(frame, panels.prompt.border, "◆ Your session has a question. Esc goes there", Role::Warning);
        } else {
            replay::paint_hints(frame, panels.prompt.border, replay);
        }
        replay::paint_header(frame, panels.header, replay, &self.session.state.status.project, notices.badge.as_ref());
        replay::paint_buttons(frame, panels.progress, replay);
        frame.panel(panels.transcript.border, "Transcript", false);
        let list = &mut replay.scene.list;
        if !list.transcript.slots().is_empty() {
            list.paint(frame, panels.transcript, false, &mut self.context);
            // A replay has every detail that the store has.
            list.lacking_details.clear();
        }
        if let Some(dialog) = &mut replay.dialog {
            frame.layer = Some(0);
            dialog.paint(frame, true, &mut self.context);
        }
    }
}
