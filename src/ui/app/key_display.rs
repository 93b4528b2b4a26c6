//! Decides which of the keys that are pressed an audience may see.

use super::App;
use crate::protocol::{Notice, WantedInput, command_words};
use crate::ui::canvas::frame::Frame;
use crate::ui::input::{Input, Key};

impl App {
    pub(super) fn toggle_key_display(&mut self) {
        let settings = &mut self.context.appearance.settings;
        settings.show_keys = !settings.show_keys;
        let text = match (settings.show_keys, self.is_presenting()) {
            (false, _) => "Keys are hidden",
            (true, true) => "Keys are shown",
            (true, false) => "Keys will be shown while presenting, which /present starts",
        };
        self.context.notify(Notice::info(text));
    }

    fn may_show_keys(&mut self) -> bool {
        self.context.appearance.settings.show_keys && self.is_presenting() && !self.may_be_taking_secret()
    }

    /// Returns whether what is typed now could be a secret. That holds for every terminal, since a program such as ssh
    /// can ask for a password without any sign that the window could see.
    fn may_be_taking_secret(&mut self) -> bool {
        let is_secret_wanted = self.is_in_terminal()
            || self.layers.iter().any(|layer| layer.takes_secret())
            || self.session.state.status.wanted_input() == Some(WantedInput::Password)
            || matches!(command_words(self.draft()), Some(("key", _)));
        is_secret_wanted && self.replay.is_none()
    }

    /// Notes a chord or a named key. Call it before the input has had its effect.
    pub(super) fn note_pressed_key(&mut self, input: &Input) {
        let Some(chord) = input.chord() else { return };
        let is_typed = matches!(chord.key, Key::Char(_)) && !chord.is_modified();
        let pauses_replay =
            chord.key == Key::Char(' ') && self.replay.as_ref().is_some_and(|replay| replay.dialog.is_none());
        if (!is_typed || pauses_replay) && self.may_show_keys() {
            self.pressed_keys.note(chord, self.context.now);
        }
    }

    /// Paints the keys in the transcript's bottom right corner, on its border if it has one.
    pub(super) fn paint_pressed_keys(&mut self, frame: &mut Frame) {
        if !self.may_show_keys() {
            return self.pressed_keys.clear();
        }
        let panel = self.context.panels.transcript;
        let mut area = if panel.border.width > 0 { panel.border.inset(2, 0) } else { panel.inner };
        self.pressed_keys.paint(frame, area.take_bottom(1), self.context.now);
    }
}
