//! What the user does, free of any window system.

pub mod bindings;
mod keymap;
pub mod mac;
pub(super) mod typing;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::canvas::frame::Point;
use crate::text::width::width;

/// One event from the keyboard, the mouse, an input method or the window.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// Characters typed, or committed by an input method.
    Text(String),
    /// What an input method is still composing; empty when it has ended.
    Preedit(Preedit),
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
    RightPress(Point),
    /// The middle or the right button comes up.
    OtherRelease,
    Motion(Point),
    PointerLeft,
    /// A turn of the wheel or a touchpad's scroll. Positive pixels move towards the end.
    Wheel {
        point: Point,
        pixels: isize,
    },
    WindowFocus(bool),
    /// The window's close button.
    CloseRequested,
}

/// What one, two and three clicks select.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SelectionUnit {
    #[default]
    Cluster,
    Word,
    Line,
}

/// The text that an input method is composing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preedit {
    pub text: String,
    /// The byte at which the input method's own caret stands, or `None` for the end.
    pub caret: Option<usize>,
}

impl Preedit {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn cells_before_caret(&self) -> usize {
        width(self.caret.and_then(|caret| self.text.get(..caret)).unwrap_or(&self.text))
    }
}

impl From<&str> for Preedit {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), caret: None }
    }
}

/// A key, without its modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// A character key, in lower case.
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
    /// A function key, by its number.
    Function(u8),
}

impl Key {
    pub fn is_movement(self) -> bool {
        use Key::*;
        matches!(self, Left | Right | Up | Down | Home | End | PageUp | PageDown)
    }
}

/// Whose conventions the keyboard follows. It is a value, so that the keys of both can be tested on either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Linux,
    Mac,
}

impl Platform {
    pub const HOST: Self = if cfg!(target_os = "macos") { Self::Mac } else { Self::Linux };
}

/// A key with the modifiers that are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chord {
    pub key: Key,
    pub ctrl: bool,
    /// Alt, which is Option on a Mac.
    pub alt: bool,
    pub shift: bool,
    /// A Mac's Command key.
    pub cmd: bool,
}

impl Chord {
    /// Returns the key with no modifier.
    pub fn plain(key: Key) -> Self {
        Self { key, ctrl: false, alt: false, shift: false, cmd: false }
    }

    /// Returns whether a modifier is held that ordinary typing does not use.
    pub fn is_modified(self) -> bool {
        self.ctrl || self.alt || self.cmd
    }
}

impl Input {
    /// Returns whether it adds text to a field, or is about to.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(text) | Self::Paste(text) | Self::Preedit(Preedit { text, .. }) if !text.is_empty())
    }

    /// Returns the input as a chord. A single typed character counts too, for lists and dialogs that act on letters.
    pub fn chord(&self) -> Option<Chord> {
        match self {
            Self::Key(chord) => Some(*chord),
            Self::Text(text) => {
                let key = Key::Char(text.parse::<char>().ok()?.to_ascii_lowercase());
                Some(Chord::plain(key))
            }
            _ => None,
        }
    }
}

#[rustfmt::skip]
const NAMES: [(&str, Key); 15] = [
    ("Enter", Key::Enter), ("Esc", Key::Escape), ("Tab", Key::Tab), ("Backspace", Key::Backspace), ("Delete", Key::Delete),
    ("Insert", Key::Insert), ("Left", Key::Left), ("Right", Key::Right), ("Up", Key::Up), ("Down", Key::Down), ("Home", Key::Home),
    ("End", Key::End), ("PageUp", Key::PageUp), ("PageDown", Key::PageDown), ("Space", Key::Char(' ')),
];

/// Reads `Ctrl+Shift+V`, in any case.
impl FromStr for Chord {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_ascii_lowercase();
        let mut name = lower.as_str();
        let [mut ctrl, mut alt, mut shift, mut cmd] = [false; 4];
        while let Some((modifier, rest)) = name.split_once('+') {
            match modifier {
                "ctrl" => ctrl = true,
                "alt" | "option" => alt = true,
                "shift" => shift = true,
                "cmd" => cmd = true,
                _ => break,
            }
            name = rest;
        }
        let name = [("plus", "+"), ("minus", "-"), ("return", "enter"), ("escape", "esc")]
            .iter()
            .find(|(other, _)| *other == name)
            .map_or(name, |(_, own)| own);
        let named = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, key)| *key);
        let function =
            name.strip_prefix('f').and_then(|number| number.parse().ok()).filter(|number| (1..=12).contains(number));
        let key =
            named.or(function.map(Key::Function)).or(name.parse().ok().filter(char::is_ascii_graphic).map(Key::Char));
        let key = key.ok_or_else(|| {
            format!(
                "unknown key {text:?}; the form is Ctrl+Alt+Shift+K, with a character, F1 to F12, or one of {}",
                NAMES.map(|(name, _)| name).join(", ")
            )
        })?;
        Ok(Self { key, ctrl, alt, shift, cmd })
    }
}

impl fmt::Display for Chord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alt = if Platform::HOST == Platform::Mac { "Option+" } else { "Alt+" };
        let modifiers = [(self.ctrl, "Ctrl+"), (self.alt, alt), (self.cmd, "Cmd+"), (self.shift, "Shift+")];
        for (_, modifier) in modifiers.iter().filter(|(is_held, _)| *is_held) {
            formatter.write_str(modifier)?;
        }
        match (NAMES.iter().find(|(_, key)| *key == self.key), self.key) {
            (None, Key::Function(number)) => write!(formatter, "F{number}"),
            (None, Key::Char(letter)) if self.is_modified() => write!(formatter, "{}", letter.to_ascii_uppercase()),
            (None, Key::Char(letter)) => write!(formatter, "{letter}"),
            (named, _) => formatter.write_str(named.map_or("", |(name, _)| name)),
        }
    }
}
