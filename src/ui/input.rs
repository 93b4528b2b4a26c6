//! What the user does, free of any window system.

use std::path::PathBuf;
use std::str::FromStr;

use super::frame::Point;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// Characters typed, or committed by an input method.
    Text(String),
    /// What an input method is still composing; empty when it has ended.
    Preedit(String),
    /// A key that types nothing.
    Key(Chord),
    Paste(String),
    /// A file dragged onto the window.
    Dropped(PathBuf),
    Press {
        point: Point,
        shift: bool,
        ctrl: bool,
    },
    Release,
    MiddlePress(Point),
    Motion(Point),
    PointerLeft,
    /// Positive pixels move towards the end.
    Wheel {
        point: Point,
        pixels: isize,
    },
    WindowFocus(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// In lower case.
    Char(char),
    Enter,
    Escape,
    Tab,
    Backspace,
    Delete,
    Insert,
    Left,
    Right,
    Up,
    Down,
    Home,
    End,
    PageUp,
    PageDown,
    F1,
    F2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chord {
    pub key: Key,
    pub ctrl: bool,
    pub alt: bool,
    pub shift: bool,
}

impl Input {
    /// A single typed character counts too, for lists and dialogs that act on bare letters.
    pub fn chord(&self) -> Option<Chord> {
        match self {
            Self::Key(chord) => Some(*chord),
            Self::Text(text) => {
                let key = Key::Char(text.parse::<char>().ok()?.to_ascii_lowercase());
                Some(Chord { key, ctrl: false, alt: false, shift: false })
            }
            _ => None,
        }
    }
}

/// Reads `Ctrl+Shift+V`.
impl FromStr for Chord {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.rsplit('+').next().unwrap_or(text);
        let key = match name {
            "Enter" => Key::Enter,
            "Esc" => Key::Escape,
            "Tab" => Key::Tab,
            "Backspace" => Key::Backspace,
            "Delete" => Key::Delete,
            "Insert" => Key::Insert,
            "Left" => Key::Left,
            "Right" => Key::Right,
            "Up" => Key::Up,
            "Down" => Key::Down,
            "Home" => Key::Home,
            "End" => Key::End,
            "PageUp" => Key::PageUp,
            "PageDown" => Key::PageDown,
            "F1" => Key::F1,
            "F2" => Key::F2,
            "Space" => Key::Char(' '),
            _ => Key::Char(name.parse::<char>().map_err(|_| format!("unknown key {name:?}"))?.to_ascii_lowercase()),
        };
        Ok(Self { key, ctrl: text.contains("Ctrl+"), alt: text.contains("Alt+"), shift: text.contains("Shift+") })
    }
}
