//! A shell's command line, as far as it can be known from outside the shell.

use std::time::{Duration, Instant};

use alacritty_terminal::term::TermMode;

use super::keys;
use crate::terminal::{Phase, Terminal};

/// How long a shell that shows its prompt gets to say that it takes a paste as text.
const PASTE_MODE_WAIT: Duration = Duration::from_secs(1);

/// A text that waits for the shell's prompt.
struct Offer {
    text: String,
    prompt_seen_at: Option<Instant>,
}

/// What has been typed since the last Enter, and what is to be put there.
#[derive(Default)]
pub struct CommandLine {
    /// The number of lines, which is zero while nothing is typed.
    lines: usize,
    /// The column at which typing began.
    start: usize,
    offer: Option<Offer>,
}

impl CommandLine {
    /// Follows what is about to be sent, so that the terminal can tell later where the last command began.
    pub fn note(&mut self, typed: &str, terminal: &Terminal) {
        self.offer = None;
        let is_at_prompt = !terminal.has_job_in_front();
        let mut emulator = terminal.emulator();
        if !is_at_prompt || typed.contains('\r') {
            emulator.activity.note_key();
        }
        if !is_at_prompt || emulator.term.mode().contains(TermMode::ALT_SCREEN) || typed == "\x03" {
            self.lines = 0;
        } else if typed != "\r" {
            if self.lines == 0 {
                self.start = emulator.term.grid().cursor.point.column.0;
            }
            self.lines = self.lines.max(1) + typed.matches('\r').count();
        } else if self.lines > 0 {
            emulator.note_command(std::mem::take(&mut self.lines));
        }
    }

    pub fn offer(&mut self, text: &str) {
        self.offer = Some(Offer { text: text.trim().to_owned(), prompt_seen_at: None });
    }

    /// Returns when to look at the offer again, even if the shell prints nothing.
    pub fn deadline(&self) -> Option<Instant> {
        Some(self.offer.as_ref()?.prompt_seen_at? + PASTE_MODE_WAIT)
    }

    /// Returns the keys that put the offered text on the line, once that can be done without running any of it.
    pub fn take_offer(&mut self, terminal: &Terminal, now: Instant) -> Option<Result<String, &'static str>> {
        let offer = self.offer.as_mut()?;
        let has_shell_keyboard = terminal.phase() == Phase::Running && !terminal.has_job_in_front();
        let emulator = terminal.emulator();
        let mode = *emulator.term.mode();
        let cursor = emulator.term.grid().cursor.point;
        let shows_prompt = has_shell_keyboard && emulator.is_mid_line();
        let has_text = self.lines > 0 && (cursor.column != self.start || emulator.term.grid()[cursor].c != ' ');
        offer.prompt_seen_at = shows_prompt.then(|| offer.prompt_seen_at.unwrap_or(now));
        let has_waited = offer.prompt_seen_at.is_some_and(|time| now >= time + PASTE_MODE_WAIT);
        // A new shell's start-up files run programs too, and those are waited for.
        let result = if mode.contains(TermMode::ALT_SCREEN) || (!has_shell_keyboard && emulator.has_run_command()) {
            Err("A program is running in the shell. End it first")
        } else if has_text {
            Err("The command line is not empty. Ctrl+C clears it")
        } else if has_shell_keyboard && mode.contains(TermMode::BRACKETED_PASTE) {
            Ok(keys::paste(&offer.text, mode))
        } else if !has_waited {
            return None;
        } else if offer.text.contains(['\n', '\r']) {
            Err("This shell would run each line as it comes, so nothing was put there")
        } else {
            Ok(keys::paste(&offer.text.replace('\t', " "), mode))
        };
        self.offer = None;
        Some(result)
    }
}
