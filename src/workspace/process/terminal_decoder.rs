//! Splits a command's output into characters and control sequences, so that nothing malformed costs the text around it.

use anstyle_parse::{Parser, Perform};

use crate::workspace::files::encoding::escape;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
/// The byte that ends whatever sequence the parser is in.
const CANCEL: u8 = 0x18;
/// After an escape, these start a string that a terminal does not show, such as a title.
const STRING_STARTS: &[u8] = b"]PX^_";
const MAX_STRING_BYTES: usize = 4096;

/// Feeds output to the parser of escape sequences. The parser alone would drop the byte after a broken character, and
/// all that follows a string which is never closed.
#[derive(Default)]
pub(crate) struct Decoder {
    parser: Parser,
    /// The first bytes of a character.
    partial: Vec<u8>,
    follows_escape: bool,
    /// What has come of an open string. Unless it is closed on its line, it was text.
    string: Option<Vec<u8>>,
}

impl Decoder {
    pub fn write(&mut self, bytes: &[u8], screen: &mut impl Perform) {
        for byte in bytes {
            self.advance(*byte, screen);
        }
    }

    pub fn finish(mut self, screen: &mut impl Perform) {
        self.release_string(screen);
        self.release_partial(screen);
    }

    fn advance(&mut self, byte: u8, screen: &mut impl Perform) {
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
                self.parser.advance(screen, ESCAPE);
            }
            self.pass_on(byte, screen);
        }
    }

    fn pass_on(&mut self, byte: u8, screen: &mut impl Perform) {
        if byte & 0xc0 != 0x80 {
            self.release_partial(screen);
        }
        if byte.is_ascii() {
            return self.parser.advance(screen, byte);
        }
        self.parser.advance(screen, CANCEL);
        self.partial.push(byte);
        let needs_more = str::from_utf8(&self.partial).is_err_and(|error| error.error_len().is_none());
        if !needs_more {
            self.release_partial(screen);
        }
    }

    fn release_partial(&mut self, screen: &mut impl Perform) {
        if !self.partial.is_empty() {
            for character in escape(&self.partial).chars() {
                screen.print(character);
            }
            self.partial.clear();
        }
    }

    fn release_string(&mut self, screen: &mut impl Perform) {
        for byte in self.string.take().unwrap_or_default() {
            self.pass_on(byte, screen);
        }
    }
}
