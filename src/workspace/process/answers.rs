//! Keeps what the user types into a command out of its recording, and so out of the store and the model's history.

use std::collections::VecDeque;
use std::ops::Range;

/// A shorter answer, such as `y` or `no`, is hidden only where it is echoed. Elsewhere the same letters are just words.
const MIN_MASKED_CHARS: usize = 4;
const MAX_MASKED_LINES: usize = 256;

/// What the user has typed into one command.
#[derive(Default)]
pub struct Answers {
    lines: VecDeque<String>,
    /// The line that is being typed.
    unfinished: String,
    /// What the terminal or the program is likely to print next, as the echo of the last keys.
    expected_echo: VecDeque<char>,
    has_any: bool,
}

impl Answers {
    /// Notes some keys. `may_echo` is false at a prompt for a password.
    pub fn note(&mut self, typed: &[u8], may_echo: bool) {
        self.has_any |= !typed.is_empty();
        let typed = String::from_utf8_lossy(typed);
        let mut characters = typed.chars();
        while let Some(character) = characters.next() {
            match character {
                // The sequence of an arrow or of a paste's start has a final byte from this range.
                '\x1b' if matches!(characters.next(), Some('[' | 'O')) => {
                    _ = characters.find(|last| ('@'..='~').contains(last))
                }
                '\x7f' | '\x08' => _ = self.unfinished.pop(),
                '\r' | '\n' => {
                    self.finish_line();
                    self.expected_echo.extend(may_echo.then_some('\n'));
                }
                _ if character.is_control() => self.finish_line(),
                _ => {
                    self.unfinished.push(character);
                    self.expected_echo.extend(may_echo.then_some(character));
                }
            }
        }
    }

    fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.unfinished);
        if line.chars().count() >= MIN_MASKED_CHARS {
            self.lines.push_front(line);
            self.lines.truncate(MAX_MASKED_LINES);
        }
    }

    pub fn has_any(&self) -> bool {
        self.has_any
    }

    pub fn is_mid_line(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Returns whether a printed character is the echo of a key.
    pub(super) fn is_echo(&mut self, printed: char) -> bool {
        self.expected_echo.pop_front_if(|expected| *expected == printed).is_some()
    }

    /// Notes the end of a printed line. Keys that it has not echoed will not be echoed later.
    pub(super) fn note_line_end(&mut self) {
        while self.expected_echo.pop_front().is_some_and(|expected| expected != '\n') {}
    }

    /// Turns every byte of the `echoes`, and of any answer that is repeated, into a star. Positions in the text still hold.
    pub(super) fn mask(&self, text: &mut String, echoes: Vec<Range<usize>>) {
        let lines = self.lines.iter().chain([&self.unfinished]).map(|line| line.trim());
        let mut hidden = echoes;
        for line in lines.filter(|line| line.chars().count() >= MIN_MASKED_CHARS) {
            hidden.extend(text.match_indices(line).map(|(start, _)| start..start + line.len()));
        }
        for bytes in hidden {
            text.replace_range(bytes.clone(), &"*".repeat(bytes.len()));
        }
    }
}
