//! When the user has done something in their shell, from which undo tells their changes from a command's.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

/// Keys that follow each other more closely than this are noted once.
const PRECISION: Duration = Duration::from_millis(500);
/// Enough for typing without a pause throughout the longest command.
const MAX_KEY_TIMES: usize = 8192;
const MAX_LINES: usize = 256;

/// The recent use of one shell. It is kept in memory only.
#[derive(Clone, Default)]
pub struct Activity {
    /// The times of the keys that may have set something off: Enter at the prompt, and any key in a program.
    pub key_times: VecDeque<SystemTime>,
    /// The command lines as the screen shows them, each with the time at which it was entered.
    pub lines: VecDeque<(SystemTime, String)>,
}

impl Activity {
    pub fn note_key(&mut self) {
        let now = SystemTime::now();
        if self.key_times.front().is_none_or(|last| *last + PRECISION < now) {
            self.key_times.push_front(now);
            self.key_times.truncate(MAX_KEY_TIMES);
        }
    }

    pub(super) fn note_line(&mut self, line: String) {
        self.lines.push_front((SystemTime::now(), line));
        self.lines.truncate(MAX_LINES);
    }
}
