//! The bytes that xterm sends for a key or a paste.

use alacritty_terminal::term::TermMode;

use crate::ui::input::{Chord, Key};

const ESCAPE: char = '\x1b';

pub fn encode(Chord { key, ctrl, alt, shift, cmd }: Chord, mode: TermMode) -> String {
    // A terminal has no code for Cmd, and the bare key would type or run something.
    if cmd {
        return String::new();
    }
    let modifiers = 1 + u8::from(shift) + 2 * u8::from(alt) + 4 * u8::from(ctrl);
    let lettered = |letter: char, is_application_key: bool| match modifiers {
        1 if is_application_key => format!("\x1bO{letter}"),
        1 => format!("\x1b[{letter}"),
        _ => format!("\x1b[1;{modifiers}{letter}"),
    };
    let numbered = |number: u8| match modifiers {
        1 => format!("\x1b[{number}~"),
        _ => format!("\x1b[{number};{modifiers}~"),
    };
    let cursor = |letter| lettered(letter, mode.contains(TermMode::APP_CURSOR));
    let plain = |character| String::from_iter(alt.then_some(ESCAPE).into_iter().chain([character]));
    match key {
        Key::Up => cursor('A'),
        Key::Down => cursor('B'),
        Key::Right => cursor('C'),
        Key::Left => cursor('D'),
        Key::Home => cursor('H'),
        Key::End => cursor('F'),
        Key::Insert => numbered(2),
        Key::Delete => numbered(3),
        Key::PageUp => numbered(5),
        Key::PageDown => numbered(6),
        Key::Function(number @ ..=4) => lettered(char::from(b'O' + number), true),
        // The numbers 16 and 22 are not used.
        Key::Function(5) => numbered(15),
        Key::Function(number @ 6..=10) => numbered(number + 11),
        Key::Function(number) => numbered(number + 12),
        Key::Tab if shift => "\x1b[Z".to_owned(),
        Key::Tab => plain('\t'),
        Key::Enter => plain('\r'),
        Key::Escape => plain(ESCAPE),
        Key::Backspace => plain(if ctrl { '\x08' } else { '\x7f' }),
        Key::Char(character) if ctrl => plain(with_control(character)),
        Key::Char(character) => plain(if shift { character.to_ascii_uppercase() } else { character }),
    }
}

fn with_control(character: char) -> char {
    match character {
        '@'..='_' | 'a'..='~' => char::from(character as u8 & 0x1f),
        ' ' | '2' => '\0',
        '3'..='7' => char::from(character as u8 - b'3' + 0x1b),
        '/' | '-' => '\x1f',
        '8' | '?' => '\x7f',
        other => other,
    }
}

/// Returns a paste without its control characters, one of which could end the paste early and have the rest run.
pub fn paste(text: &str, mode: TermMode) -> String {
    let mut text = text.replace("\r\n", "\r").replace('\n', "\r");
    text.retain(|character| !character.is_control() || matches!(character, '\r' | '\t'));
    if mode.contains(TermMode::BRACKETED_PASTE) { format!("\x1b[200~{text}\x1b[201~") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected bytes are those of `infocmp -x xterm-256color`, and of ASCII.
    #[test]
    fn keys_are_sent_as_terminfo_says() {
        #[rustfmt::skip]
        let cases = [
            ("Up", "\x1bOA"), ("Home", "\x1bOH"), ("Shift+Left", "\x1b[1;2D"), ("Ctrl+Right", "\x1b[1;5C"),
            ("Alt+Delete", "\x1b[3;3~"), ("PageDown", "\x1b[6~"), ("F1", "\x1bOP"), ("F4", "\x1bOS"), ("Shift+F1", "\x1b[1;2P"),
            ("F5", "\x1b[15~"), ("F6", "\x1b[17~"), ("F10", "\x1b[21~"), ("F11", "\x1b[23~"), ("Shift+Tab", "\x1b[Z"),
            ("Backspace", "\x7f"), ("Alt+Backspace", "\x1b\x7f"), ("Ctrl+C", "\x03"), ("Ctrl+Space", "\0"), ("Ctrl+[", "\x1b"),
            ("Ctrl+\\", "\x1c"), ("Ctrl+6", "\x1e"), ("Ctrl+_", "\x1f"), ("Alt+.", "\x1b."), ("Alt+Shift+B", "\x1bB"),
            ("Ctrl+Alt+H", "\x1b\x08"), ("Cmd+K", ""), ("Cmd+Enter", ""),
        ];
        for (key, expected) in cases {
            assert_eq!(encode(key.parse().unwrap(), TermMode::APP_CURSOR), expected, "{key}");
        }
        assert_eq!(encode("Up".parse().unwrap(), TermMode::NONE), "\x1b[A");
    }

    #[test]
    fn a_paste_cannot_end_itself() {
        let sent = paste("a\r\n\tb\x1b[201~\x03\u{9b}c\n", TermMode::BRACKETED_PASTE);
        assert_eq!(sent, "\x1b[200~a\r\tb[201~c\r\x1b[201~");
    }
}
