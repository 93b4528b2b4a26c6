//! When the user has done something in their shell, from which undo tells their changes from a command's.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, SystemTime};

/// How long after a key a change can still be its effect. Vim writes its swap file after four seconds of rest.
pub const EFFECT_TIME: Duration = Duration::from_secs(5);
const MAX_PERIODS: usize = 4096;
const MAX_LINES: usize = 256;
const MAX_NAMES: usize = 1024;

/// The recent use of one shell, newest first. It is kept in memory only.
#[derive(Clone, Default)]
pub struct Activity {
    /// The times in which keys may have had an effect: after Enter until the next prompt, and after any key in a program.
    pub periods: VecDeque<Range<SystemTime>>,
    /// The command lines as the screen shows them, each with the time at which it was entered.
    pub lines: VecDeque<(SystemTime, String)>,
    /// The words in an editor's top and bottom rows, where it names its file, each with the time when it was last there.
    pub names: HashMap<String, SystemTime>,
}

impl Activity {
    pub fn note_key(&mut self) {
        let now = SystemTime::now();
        let start = self.periods.pop_front_if(|last| last.end > now).map_or(now, |last| last.start);
        self.periods.push_front(start..now + EFFECT_TIME);
        self.periods.truncate(MAX_PERIODS);
    }

    pub(super) fn is_in_period(&self) -> bool {
        self.periods.front().is_some_and(|last| last.end > SystemTime::now())
    }

    pub(super) fn note_prompt(&mut self) {
        if let Some(last) = self.periods.front_mut() {
            last.end = last.end.min(SystemTime::now());
        }
    }

    pub(super) fn note_line(&mut self, line: String) {
        self.lines.push_front((SystemTime::now(), line));
        self.lines.truncate(MAX_LINES);
    }

    pub(super) fn note_status_rows(&mut self, text: &str) {
        let now = SystemTime::now();
        if self.names.len() > MAX_NAMES {
            self.names.retain(|_, seen| *seen + EFFECT_TIME > now);
        }
        let words = text.split(|separator: char| separator.is_whitespace() || "/\"'[]():*,".contains(separator));
        let names = words.filter(|word| word.contains(char::is_alphabetic)).take(MAX_NAMES / 8);
        self.names.extend(names.map(|name| (name.to_owned(), now)));
    }
}
