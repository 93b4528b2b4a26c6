//! Decides when the next frame is made.

use std::time::{Duration, Instant};

/// The time of the next frame. The user's input gets one at once, and other threads at most one for each of the
/// display's frames.
pub struct FrameScheduler {
    /// When the next frame is due, or `None` while the window is idle.
    due: Option<Instant>,
    last_agent_message: Instant,
    last_presented: Instant,
    last_terminal_input: Instant,
}

impl FrameScheduler {
    /// Starts with a frame that is due.
    pub fn new(now: Instant) -> Self {
        Self { due: Some(now), last_agent_message: now, last_presented: now, last_terminal_input: now }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Returns whether a frame is due. If so, the caller makes it, and none is scheduled any more.
    pub fn take_due(&mut self, now: Instant) -> bool {
        self.due.take_if(|due| *due <= now).is_some()
    }

    /// Schedules a frame for `time`, unless one is due earlier.
    pub fn schedule(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    /// Schedules a frame for what another thread has brought. `interval` is the time between the display's frames.
    pub fn schedule_throttled(&mut self, interval: Duration) {
        self.schedule(self.last_agent_message + interval);
    }

    /// Schedules a frame for a terminal's output. What follows a key closely is its echo, and so is as urgent as input.
    /// Other output waits from the end of the last frame, so that slow frames leave time for input and for parsing.
    pub fn schedule_terminal_output(&mut self, now: Instant, interval: Duration) {
        let is_echo = now < self.last_terminal_input + interval;
        self.schedule(if is_echo { now } else { self.last_presented + interval });
    }

    pub fn note_agent_message(&mut self, now: Instant) {
        self.last_agent_message = now;
    }

    pub fn note_presented(&mut self, now: Instant) {
        self.last_presented = now;
    }

    pub fn note_terminal_input(&mut self, now: Instant) {
        self.last_terminal_input = now;
    }
}
