//! winit's key events as the interface's input.

use winit::event::KeyEvent;
use winit::keyboard::{Key as Logical, KeyCode, ModifiersState, NamedKey, PhysicalKey};
use winit::platform::modifier_supplement::KeyEventExtModifierSupplement;

use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::input::{Chord, Input, Key};

const IS_MAC: bool = cfg!(target_os = "macos");

pub fn holds_ctrl(modifiers: ModifiersState) -> bool {
    modifiers.control_key() || (IS_MAC && modifiers.super_key())
}

pub fn translate(event: &KeyEvent, modifiers: ModifiersState, is_in_terminal: bool) -> Option<Input> {
    let input = input_of(event, modifiers)?;
    if is_in_terminal {
        return Some(for_terminal(input, &event.logical_key));
    }
    // A key that is held down must not go on to answer the next question too, or to revert the next hunk.
    Some(input).filter(|input| !(event.repeat && acts_once(input)))
}

/// Gives a chord the character that its key types, since a program tells Alt+> from Alt+. and Ctrl+_ from Ctrl+-.
/// A letter with Ctrl stays the Latin one.
fn for_terminal(input: Input, logical: &Logical) -> Input {
    let typed = logical.to_text().and_then(|text| text.parse::<char>().ok());
    match (&input, typed) {
        (Input::Key(chord @ Chord { key: Key::Char(_), ctrl, .. }), Some(typed))
            if !ctrl || typed.is_ascii_punctuation() =>
        {
            Input::Key(Chord { key: Key::Char(typed.to_ascii_lowercase()), ..*chord })
        }
        _ => input,
    }
}

fn acts_once(input: &Input) -> bool {
    bindings::exact_action(input, &[Scope::Approval, Scope::Review, Scope::Anywhere]).is_some_and(|action| {
        action.is_answer() || matches!(action, Action::Escape | Action::Revert | Action::Stage | Action::CycleMode)
    })
}

fn input_of(event: &KeyEvent, modifiers: ModifiersState) -> Option<Input> {
    let ctrl = holds_ctrl(modifiers);
    let chord = |key| Input::Key(Chord { key, ctrl, alt: modifiers.alt_key(), shift: modifiers.shift_key() });
    if !event.state.is_pressed() || (modifiers.super_key() && !IS_MAC) {
        None
    } else if let Some(key) = named(&event.logical_key) {
        Some(chord(key))
    } else if ctrl || (modifiers.alt_key() && !IS_MAC) {
        // AltGr is not Alt, and Option on a Mac types characters.
        let zoom = event
            .logical_key
            .to_text()
            .and_then(|text| text.parse().ok())
            .filter(|sign| ctrl && matches!(sign, '+' | '-'));
        zoom.or(shortcut_character(&event.key_without_modifiers(), event.physical_key)).map(Key::Char).map(chord)
    } else {
        event.text.as_ref().filter(|text| !text.contains(char::is_control)).map(|text| Input::Text(text.to_string()))
    }
}

fn named(key: &Logical) -> Option<Key> {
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
