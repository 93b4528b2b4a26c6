//! winit's key events as the interface's input.

use winit::event::{KeyEvent, Modifiers};
use winit::keyboard::{Key as Logical, KeyCode, ModifiersKeyState, ModifiersState, NamedKey, PhysicalKey};
use winit::platform::modifier_supplement::KeyEventExtModifierSupplement;

use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::input::{Chord, Input, Key, Platform};

/// Returns whether a click opens links: with Ctrl, or on a Mac with Cmd too.
pub fn is_link_modifier(modifiers: ModifiersState) -> bool {
    modifiers.control_key() || (Platform::HOST == Platform::Mac && modifiers.super_key())
}

/// What winit tells of a key that goes down. Unlike winit's own event, a test can make one.
pub struct KeyPress {
    logical: Logical,
    unmodified: Logical,
    physical: PhysicalKey,
    text: Option<String>,
    is_repeat: bool,
    modifiers: ModifiersState,
    holds_right_alt: bool,
}

impl KeyPress {
    /// Returns `None` for a key that comes up.
    pub fn new(event: &KeyEvent, modifiers: Modifiers) -> Option<Self> {
        event.state.is_pressed().then(|| Self {
            logical: event.logical_key.clone(),
            unmodified: event.key_without_modifiers(),
            physical: event.physical_key,
            text: event.text.as_ref().map(ToString::to_string),
            is_repeat: event.repeat,
            modifiers: modifiers.state(),
            holds_right_alt: modifiers.ralt_state() == ModifiersKeyState::Pressed,
        })
    }

    /// Returns the key as the interface's input, or `None` if it is the desktop's or means nothing.
    pub fn translate(&self, platform: Platform, is_in_terminal: bool) -> Option<Input> {
        // On Linux, the Super key is the desktop's.
        if platform == Platform::Linux && self.modifiers.super_key() {
            return None;
        }
        let input = match self.chord() {
            Some(chord @ Chord { key: Key::Char(_), ctrl: false, cmd: false, .. }) if platform == Platform::Mac => {
                if self.option_types(chord, is_in_terminal) {
                    self.typed()?
                } else {
                    Input::Key(chord)
                }
            }
            Some(chord) if is_in_terminal && !chord.cmd => Input::Key(self.for_terminal(chord)),
            Some(chord) => Input::Key(chord),
            None if self.modifiers.control_key() || self.modifiers.super_key() => return None,
            None if self.modifiers.alt_key() && platform == Platform::Linux => return None,
            None => self.typed()?,
        };
        // A key that is held down must not go on to answer the next question too, or to revert the next hunk.
        Some(input).filter(|input| is_in_terminal || !(self.is_repeat && acts_once(input)))
    }

    /// Returns the chord of a named key, or of a character key with a modifier other than Shift. AltGr is not Alt.
    fn chord(&self) -> Option<Chord> {
        let held = self.modifiers;
        let ctrl = held.control_key();
        let alt = held.alt_key();
        let cmd = held.super_key();
        let key = match named_key(&self.logical) {
            Some(key) => key,
            None if ctrl || alt || cmd => {
                let zoom = self.character().filter(|sign| (ctrl || cmd) && matches!(sign, '+' | '-'));
                Key::Char(zoom.or(shortcut_character(&self.unmodified, self.physical))?)
            }
            None => return None,
        };
        Some(Chord { key, ctrl, alt, shift: held.shift_key(), cmd })
    }

    fn character(&self) -> Option<char> {
        self.logical.to_text()?.parse().ok()
    }

    fn typed(&self) -> Option<Input> {
        self.text.clone().filter(|text| !text.contains(char::is_control)).map(Input::Text)
    }

    /// Returns whether a Mac's Option key types with this key. The right one always does. Either does for the signs
    /// that many layouts have nowhere else, such as the German @ and |.
    fn option_types(&self, chord: Chord, is_in_terminal: bool) -> bool {
        let typed = self.character();
        if self.holds_right_alt || typed.is_some_and(|sign| sign.is_ascii()) {
            return true;
        }
        // A program's keys are not known, so Option is Meta for all but letters such as ł and ß.
        let is_accented = typed.is_some_and(|letter| letter.is_alphabetic() && ('À'..='ſ').contains(&letter));
        if is_in_terminal { is_accented } else { !bindings::is_bound(chord) }
    }

    /// Gives a chord the character that its key types, since a program tells Alt+> from Alt+. and Ctrl+_ from Ctrl+-.
    /// A letter with Ctrl stays the Latin one.
    fn for_terminal(&self, chord: Chord) -> Chord {
        match (chord.key, self.character()) {
            (Key::Char(_), Some(typed)) if !chord.ctrl || typed.is_ascii_punctuation() => {
                Chord { key: Key::Char(typed.to_ascii_lowercase()), ..chord }
            }
            _ => chord,
        }
    }
}

/// Returns whether a key does its action only when it goes down, and not when it repeats.
fn acts_once(input: &Input) -> bool {
    bindings::exact_action(input, &[Scope::Approval, Scope::Review, Scope::Anywhere]).is_some_and(|action| {
        action.is_answer() || matches!(action, Action::Escape | Action::Revert | Action::Stage | Action::CycleMode)
    })
}

fn named_key(key: &Logical) -> Option<Key> {
    const FUNCTIONS: [NamedKey; 12] = {
        use NamedKey::*;
        [F1, F2, F3, F4, F5, F6, F7, F8, F9, F10, F11, F12]
    };
    let Logical::Named(name) = key else { return None };
    Some(match name {
        NamedKey::Enter => Key::Enter,
        NamedKey::Escape => Key::Escape,
        NamedKey::Tab => Key::Tab,
        NamedKey::Backspace => Key::Backspace,
        NamedKey::Delete => Key::Delete,
        NamedKey::Insert => Key::Insert,
        NamedKey::ArrowLeft => Key::Left,
        NamedKey::ArrowRight => Key::Right,
        NamedKey::ArrowUp => Key::Up,
        NamedKey::ArrowDown => Key::Down,
        NamedKey::Home => Key::Home,
        NamedKey::End => Key::End,
        NamedKey::PageUp => Key::PageUp,
        NamedKey::PageDown => Key::PageDown,
        name => Key::Function(FUNCTIONS.iter().position(|function| function == name)? as u8 + 1),
    })
}

/// Returns a key's character in a shortcut: the layout's own letter if it is Latin, else what the key says on a US
/// keyboard. Digits go by position, since some layouts need Shift for them.
fn shortcut_character(logical: &Logical, physical: PhysicalKey) -> Option<char> {
    use KeyCode::*;
    const LETTERS: [KeyCode; 26] = [
        KeyA, KeyB, KeyC, KeyD, KeyE, KeyF, KeyG, KeyH, KeyI, KeyJ, KeyK, KeyL, KeyM, KeyN, KeyO, KeyP, KeyQ, KeyR,
        KeyS, KeyT, KeyU, KeyV, KeyW, KeyX, KeyY, KeyZ,
    ];
    const DIGITS: [KeyCode; 10] = [Digit0, Digit1, Digit2, Digit3, Digit4, Digit5, Digit6, Digit7, Digit8, Digit9];
    let by_position = |codes: &[KeyCode], first: char| {
        codes.iter().zip(first..).find(|(code, _)| physical == **code).map(|(_, character)| character)
    };
    let latin = logical.to_text().and_then(|text| text.parse::<char>().ok()).filter(char::is_ascii);
    let letter = latin.filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase());
    letter.or(by_position(&DIGITS, '0')).or(latin).or(by_position(&LETTERS, 'a')).or(by_position(&[Backquote], '`'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CMD: ModifiersState = ModifiersState::SUPER;
    const CTRL: ModifiersState = ModifiersState::CONTROL;
    const OPTION: ModifiersState = ModifiersState::ALT;

    /// Returns a press of the key labelled `label`, which with these modifiers types `typed`.
    fn press(modifiers: ModifiersState, code: KeyCode, label: &str, typed: &str) -> KeyPress {
        KeyPress {
            logical: Logical::Character(typed.into()),
            unmodified: Logical::Character(label.into()),
            physical: PhysicalKey::Code(code),
            text: Some(typed.to_owned()),
            is_repeat: false,
            modifiers,
            holds_right_alt: false,
        }
    }

    fn on_mac(press: &KeyPress, is_in_terminal: bool) -> Option<Input> {
        bindings::rebind(Platform::Mac, &[]).unwrap();
        press.translate(Platform::Mac, is_in_terminal)
    }

    fn key(text: &str) -> Option<Input> {
        Some(Input::Key(text.parse().unwrap()))
    }

    fn text(text: &str) -> Option<Input> {
        Some(Input::Text(text.to_owned()))
    }

    #[test]
    fn cmd_is_a_modifier_of_its_own_on_a_mac_and_the_desktops_on_linux() {
        let copy = press(CMD, KeyCode::KeyC, "c", "c");
        assert_eq!(on_mac(&copy, false), key("Cmd+C"));
        assert_eq!(on_mac(&copy, true), key("Cmd+C"));
        assert_eq!(copy.translate(Platform::Linux, false), None);
        assert_eq!(on_mac(&press(CMD, KeyCode::KeyC, "с", "с"), true), key("Cmd+C"), "Russian");
        assert_eq!(on_mac(&press(CTRL, KeyCode::KeyC, "c", "c"), true), key("Ctrl+C"));
        let left = KeyPress { logical: Logical::Named(NamedKey::ArrowLeft), ..press(CMD, KeyCode::ArrowLeft, "", "") };
        assert_eq!(on_mac(&left, false), key("Cmd+Left"));
    }

    #[test]
    fn option_is_a_chord_only_where_typing_does_not_need_it() {
        let back_a_word = press(OPTION, KeyCode::KeyB, "b", "∫");
        assert_eq!(on_mac(&back_a_word, false), key("Option+B"));
        assert_eq!(on_mac(&KeyPress { holds_right_alt: true, ..back_a_word }, false), text("∫"));
        assert_eq!(on_mac(&press(CTRL | OPTION, KeyCode::KeyY, "y", "y"), false), key("Ctrl+Option+Y"));
        #[rustfmt::skip]
        let typing = [
            (KeyCode::KeyA, "a", "ą"), (KeyCode::KeyS, "s", "ś"), (KeyCode::KeyL, "l", "@"), (KeyCode::Digit7, "7", "|"),
            (KeyCode::Digit3, "3", "#"), (KeyCode::Digit2, "2", "€"), (KeyCode::BracketLeft, "[", "“"),
            (KeyCode::Semicolon, "ö", "œ"),
        ];
        for (code, label, typed) in typing {
            assert_eq!(on_mac(&press(OPTION, code, label, typed), false), text(typed));
        }
    }

    #[test]
    fn in_a_terminal_option_is_meta_but_still_types_letters_and_ascii() {
        assert_eq!(on_mac(&press(OPTION, KeyCode::KeyF, "f", "ƒ"), true), key("Alt+F"));
        assert_eq!(on_mac(&press(OPTION, KeyCode::Period, ".", "≥"), true), key("Alt+."));
        assert_eq!(on_mac(&press(OPTION, KeyCode::Digit7, "7", "|"), true), text("|"));
        assert_eq!(on_mac(&press(OPTION, KeyCode::KeyL, "l", "ł"), true), text("ł"));
    }

    #[test]
    fn a_held_key_answers_only_once() {
        let held = KeyPress { is_repeat: true, ..press(CTRL | OPTION, KeyCode::KeyY, "y", "y") };
        assert_eq!(on_mac(&held, false), None);
    }

    #[test]
    fn shortcuts_work_on_other_layouts() {
        let character =
            |text: &str, code| shortcut_character(&Logical::Character(text.into()), PhysicalKey::Code(code));
        assert_eq!(character("с", KeyCode::KeyC), Some('c'), "Russian");
        assert_eq!(character("j", KeyCode::KeyC), Some('j'), "Dvorak");
        assert_eq!(character("н", KeyCode::KeyY), Some('y'), "Russian");
        assert_eq!(character("y", KeyCode::KeyZ), Some('y'), "German: the key labelled Y allows");
        assert_eq!(character("z", KeyCode::KeyY), Some('z'), "German: the key labelled Z does not");
        assert_eq!(character("f", KeyCode::KeyY), Some('f'), "Dvorak: Alt+F still moves by a word");
        assert_eq!(character("a", KeyCode::KeyQ), Some('a'), "French");
        assert_eq!(character("&", KeyCode::Digit1), Some('1'), "French");
        assert_eq!(character("²", KeyCode::Backquote), Some('`'), "French");
        assert_eq!(character("v", KeyCode::Digit1), Some('v'), "a virtual keyboard");
    }
}
