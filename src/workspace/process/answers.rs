//! Keeps what the user types into a command out of its recording, and so out of the store and the model's history.

use std::collections::VecDeque;
use std::ops::Range;

/// A shorter answer, such as `y` or `no`, is hidden only where it is echoed. Elsewhere the same letters are just words.
const MIN_MASKED_CHARS: usize = 4;
const MAX_MASKED_LINES: usize = 256;
const PASTE_MARKS: [&str; 2] = ["\x1b[200~", "\x1b[201~"];

/// What the user has typed into one command.
#[derive(Default)]
pub struct Answers {
    lines: VecDeque<String>,
    /// The line that is being typed, in two parts.
    before_cursor: String,
    after_cursor: String,
    /// What the terminal or the program is likely to print next, as the echo of the last keys.
    expected_echo: VecDeque<char>,
    /// An editing key has been used, after which a program prints parts of the line again, and in any order.
    is_edited: bool,
    has_any: bool,
}

impl Answers {
    /// Notes some keys. `may_echo` is false at a prompt for a password.
    pub fn note(&mut self, typed: &[u8], may_echo: bool) {
        self.has_any |= !typed.is_empty();
        let typed = String::from_utf8_lossy(typed);
        let mut rest = &*typed;
        while !rest.is_empty() {
            let (key, after) = rest.split_at(key_length(rest));
            rest = after;
            match key.parse::<char>() {
                Ok('\r' | '\n') => {
                    self.finish_line();
                    if may_echo {
                        self.expected_echo.push_back('\n');
                    }
                }
                Ok(character) if !character.is_control() => {
                    self.before_cursor.push(character);
                    if may_echo {
                        self.expected_echo.push_back(character);
                    }
                }
                _ if PASTE_MARKS.contains(&key) => {}
                _ => {
                    self.is_edited |= may_echo && self.is_mid_line();
                    self.edit(key);
                }
            }
        }
    }

    /// Follows the keys that every line editor has.
    fn edit(&mut self, key: &str) {
        let Self { before_cursor: before, after_cursor: after, .. } = self;
        let take_next = |after: &mut String| (!after.is_empty()).then(|| after.remove(0));
        match key {
            "\x7f" | "\x08" => _ = before.pop(),
            "\x1b[3~" => _ = take_next(after),
            "\x1b[D" | "\x1bOD" | "\x02" => after.insert_str(0, &String::from_iter(before.pop())),
            "\x1b[C" | "\x1bOC" | "\x06" => before.extend(take_next(after)),
            "\x1b[H" | "\x1bOH" | "\x01" => after.insert_str(0, &std::mem::take(before)),
            "\x1b[F" | "\x1bOF" | "\x05" => before.push_str(&std::mem::take(after)),
            _ if key.starts_with('\x1b') => {}
            _ => self.finish_line(),
        }
    }

    fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.before_cursor) + &std::mem::take(&mut self.after_cursor);
        if line.chars().count() >= MIN_MASKED_CHARS {
            self.lines.push_front(line);
            self.lines.truncate(MAX_MASKED_LINES);
        }
    }

    pub fn has_any(&self) -> bool {
        self.has_any
    }

    pub fn is_mid_line(&self) -> bool {
        !self.before_cursor.is_empty() || !self.after_cursor.is_empty()
    }

    /// Returns whether a printed character is the echo of a key.
    pub(super) fn is_echo(&mut self, printed: char) -> bool {
        self.expected_echo.pop_front_if(|expected| *expected == printed).is_some()
    }

    pub(super) fn is_edited(&self) -> bool {
        self.is_edited
    }

    /// Notes that a program which filled the screen has ended, and with it any echo of the keys that it took.
    pub(super) fn forget_echo(&mut self) {
        self.expected_echo.clear();
        self.is_edited = false;
    }

    /// Notes the end of a printed line. Keys that it has not echoed will not be echoed later.
    pub(super) fn note_line_end(&mut self) {
        self.is_edited = false;
        while self.expected_echo.pop_front().is_some_and(|expected| expected != '\n') {}
    }

    /// Turns every byte of the `echoes`, and of any answer that is repeated, into a star. Positions in the text still hold.
    pub(super) fn mask(&self, text: &mut String, echoes: Vec<Range<usize>>) {
        let unfinished = self.before_cursor.clone() + &self.after_cursor;
        let lines = self.lines.iter().chain([&unfinished]).map(|line| line.trim());
        let mut hidden = echoes;
        for line in lines.filter(|line| line.chars().count() >= MIN_MASKED_CHARS) {
            hidden.extend(text.match_indices(line).map(|(start, _)| start..start + line.len()));
        }
        for bytes in hidden {
            text.replace_range(bytes.clone(), &"*".repeat(bytes.len()));
        }
    }
}

/// Returns the bytes of the first key: one character, or an escape sequence up to its final byte.
fn key_length(typed: &str) -> usize {
    match typed.as_bytes() {
        [0x1b, b'[' | b'O', rest @ ..] => {
            rest.iter().position(|byte| (b'@'..=b'~').contains(byte)).map_or(typed.len(), |last| last + 3)
        }
        _ => typed.ceil_char_boundary(1),
    }
}
