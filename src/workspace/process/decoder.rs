//! Splits a command's output into characters and control sequences, so that nothing malformed costs the text around it.

use std::time::Duration;

use alacritty_terminal::vte::ansi::{Handler, Processor, Timeout};

use crate::workspace::files::encoding::escape;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
/// The byte that ends whatever sequence the parser is in.
const CANCEL: u8 = 0x18;
/// After an escape, these start a string that a terminal does not show, such as a title.
const STRING_STARTS: &[u8] = b"]PX^_";
const MAX_STRING_BYTES: usize = 4096;

/// A timer that is never running, so that the parser holds no output back for a program that draws whole pictures.
#[derive(Default)]
struct NoTimeout;

impl Timeout for NoTimeout {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}

/// Feeds output to the parser of escape sequences. The parser alone would not say which bytes a broken character had,
/// and would drop all that follows a string which is never closed.
#[derive(Default)]
pub(crate) struct Decoder {
    parser: Processor<NoTimeout>,
    /// The first bytes of a character.
    partial: Vec<u8>,
    follows_escape: bool,
    /// What has come of an open string. Unless it is closed on its line, it was text.
    string: Option<Vec<u8>>,
}

impl Decoder {
    pub fn write(&mut self, bytes: &[u8], screen: &mut impl Handler) {
        for byte in bytes {
            self.advance(*byte, screen);
        }
    }

    pub fn finish(&mut self, screen: &mut impl Handler) {
        self.release_string(screen);
        self.release_partial(screen);
    }

    fn advance(&mut self, byte: u8, screen: &mut impl Handler) {
        let follows_escape = std::mem::replace(&mut self.follows_escape, byte == ESCAPE);
        if let Some(string) = &mut self.string {
            if byte == BELL || (follows_escape && byte == b'\\') {
                self.string = None;
                return;
            } else if byte == ESCAPE {
                return;
            } else if !follows_escape && byte != b'\n' && string.len() < MAX_STRING_BYTES {
                return string.push(byte);
            }
            self.release_string(screen);
        }
        if byte == ESCAPE {
            self.release_partial(screen);
        } else if follows_escape && STRING_STARTS.contains(&byte) {
            self.string = Some(Vec::new());
        } else {
            if follows_escape {
                self.parser.advance(screen, &[ESCAPE]);
            }
            self.pass_on(byte, screen);
        }
    }

    fn pass_on(&mut self, byte: u8, screen: &mut impl Handler) {
        if byte & 0xc0 != 0x80 {
            self.release_partial(screen);
        }
        if byte == 0 {
            // A NUL separates the names that `find -print0` gives.
            return screen.input('␀');
        } else if byte.is_ascii() {
            return self.parser.advance(screen, &[byte]);
        }
        self.parser.advance(screen, &[CANCEL]);
        self.partial.push(byte);
        let needs_more = str::from_utf8(&self.partial).is_err_and(|error| error.error_len().is_none());
        if !needs_more {
            self.release_partial(screen);
        }
    }

    fn release_partial(&mut self, screen: &mut impl Handler) {
        if !self.partial.is_empty() {
            for character in escape(&self.partial).chars() {
                screen.input(character);
            }
            self.partial.clear();
        }
    }

    fn release_string(&mut self, screen: &mut impl Handler) {
        for byte in self.string.take().unwrap_or_default() {
            self.pass_on(byte, screen);
        }
    }
}
