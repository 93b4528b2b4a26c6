//! Moves along a timeline as a clock and the user say.

use std::time::{Duration, Instant};

use super::timeline::{Moment, Stage, Timeline};
use crate::protocol::Entry;
use crate::ui::input::bindings::Playback;

const SPEEDS: [f64; 8] = [0.25, 0.5, 1.0, 1.5, 2.0, 4.0, 8.0, 16.0];
/// The time between two frames while text arrives.
const TICK: Duration = Duration::from_millis(33);

/// A position on a timeline, with the speed at which it moves.
pub struct Player {
    timeline: Timeline,
    /// Whether the timeline has all of the session's entries.
    is_loaded: bool,
    position: Duration,
    /// The time for which `position` holds, or `None` if the clock starts with the next frame.
    clock: Option<Instant>,
    speed: f64,
    is_paused: bool,
    /// The user has asked for the end, which moves for as long as entries are being loaded.
    wants_end: bool,
}

impl Player {
    pub fn new(speed: f64) -> Self {
        Self {
            timeline: Timeline::default(),
            is_loaded: false,
            position: Duration::ZERO,
            clock: None,
            speed,
            is_paused: false,
            wants_end: false,
        }
    }

    pub fn push(&mut self, entry: Entry) {
        self.timeline.push(entry);
        if self.wants_end {
            self.position = self.timeline.length();
        }
    }

    pub fn finish_loading(&mut self) {
        self.is_loaded = true;
    }

    pub fn is_loaded(&self) -> bool {
        self.is_loaded
    }

    pub fn entries(&self) -> &[Entry] {
        self.timeline.entries()
    }

    pub fn speed(&self) -> f64 {
        self.speed
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn is_finished(&self) -> bool {
        self.is_loaded && self.position == self.timeline.length()
    }

    pub fn is_playing(&self) -> bool {
        !self.is_paused && !self.is_finished()
    }

    pub fn moment(&self) -> Moment {
        self.timeline.at(self.position)
    }

    /// Returns how long the whole replay takes at its speed.
    pub fn running_time(&self) -> Duration {
        self.timeline.length().div_f64(self.speed)
    }

    /// Moves on to `now`, and returns when the picture next changes by itself.
    pub fn advance(&mut self, now: Instant) -> Option<Instant> {
        let length = self.timeline.length();
        if let Some(earlier) = self.clock.take() {
            self.position = length.min(self.position + now.saturating_duration_since(earlier).mul_f64(self.speed));
        }
        if self.is_paused || self.position == length {
            return None;
        }
        self.clock = Some(now);
        let moment = self.moment();
        // The extra millisecond keeps rounding from waking the window just before the stage ends.
        let until_end = moment.remaining.div_f64(self.speed) + Duration::from_millis(1);
        Some(now + if moment.stage.is_moving() { until_end.min(TICK) } else { until_end })
    }

    pub fn control(&mut self, control: Playback, now: Instant) {
        self.advance(now);
        let whole = self.moment().whole;
        match control {
            Playback::Pause if self.is_finished() => self.control(Playback::Restart, now),
            Playback::Pause => self.is_paused = !self.is_paused,
            Playback::StepBack if self.moment().stage != Stage::Waiting => self.stop_at(whole),
            Playback::StepBack => self.stop_at(whole.saturating_sub(1)),
            Playback::StepForward => self.stop_at(whole + 1),
            Playback::Restart => {
                self.stop_at(0);
                self.is_paused = false;
            }
            Playback::SkipToEnd => {
                self.position = self.timeline.length();
                self.wants_end = true;
            }
            Playback::GoTo(whole) => {
                self.position = self.timeline.time_of(whole);
                self.wants_end = false;
            }
            Playback::Faster => self.speed = SPEEDS.into_iter().find(|speed| *speed > self.speed).unwrap_or(self.speed),
            Playback::Slower => {
                self.speed = SPEEDS.into_iter().rfind(|speed| *speed < self.speed).unwrap_or(self.speed)
            }
        }
        self.clock = None;
    }

    /// Pauses where so many entries are whole.
    fn stop_at(&mut self, whole: usize) {
        self.position = self.timeline.time_of(whole);
        self.is_paused = true;
        self.wants_end = false;
    }
}
