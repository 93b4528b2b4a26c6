//! The keys that a presenter has just pressed, shown in a corner for the audience.

use std::time::{Duration, Instant};

use crate::text::line::Line;
use crate::text::style::Style;
use crate::text::width::width;
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::input::Chord;

const SHOWN_FOR: Duration = Duration::from_millis(1500);
const MAX_KEYS: usize = 4;

/// The latest keys, which go together a moment after the last of them.
#[derive(Default)]
pub struct PressedKeys {
    /// Each key with how often it was pressed in a row, oldest first.
    keys: Vec<(Chord, usize)>,
    expiry: Option<Instant>,
}

impl PressedKeys {
    pub fn note(&mut self, chord: Chord, now: Instant) {
        self.expire(now);
        self.expiry = Some(now + SHOWN_FOR);
        match self.keys.last_mut() {
            Some((last, count)) if *last == chord => *count += 1,
            _ => self.keys.push((chord, 1)),
        }
        if self.keys.len() > MAX_KEYS {
            self.keys.remove(0);
        }
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    fn expire(&mut self, now: Instant) {
        if self.expiry.is_some_and(|expiry| expiry <= now) {
            self.clear();
        }
    }

    /// Paints as many keys as fit against the right end of `row`, over whatever is there.
    pub fn paint(&mut self, frame: &mut Frame, mut row: Rect, now: Instant) {
        self.expire(now);
        let Some(expiry) = self.expiry else { return };
        frame.wake_at(expiry);
        for (chord, count) in self.keys.iter().rev() {
            let text = if *count > 1 { format!(" {chord} ×{count} ") } else { format!(" {chord} ") };
            if row.height == 0 || width(&text) > row.width {
                break;
            }
            let place = row.take_right(width(&text));
            let line = Line { is_verbatim: true, ..Line::default() }.with(text, Style::SELECTED.bold());
            frame.with_pane(place, 0, |frame| frame.line(place, &line, &[]));
            row.take_right(1);
        }
    }
}
