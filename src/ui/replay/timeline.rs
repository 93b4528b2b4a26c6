//! Lays a session's entries out in time. It knows no clock and no screen.

use std::time::Duration;

use crate::protocol::{Body, Entry, ReplyState, ToolCard, ToolKind, ToolState};

const TYPING_TIME_PER_BYTE: Duration = Duration::from_millis(35);
const WRITING_TIME_PER_BYTE: Duration = Duration::from_millis(9);
/// Only so much of a request is typed. The rest comes with it when it is sent, as if it had been pasted.
pub const MAX_TYPED_BYTES: usize = 600;

/// What is happening to the entry that follows the whole ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Nothing of it shows yet.
    Waiting,
    Typing,
    /// The request stands whole in the prompt.
    Typed,
    Thinking,
    Writing,
    /// The call runs, and shows no output.
    Running,
    /// The call runs, and its output arrives.
    Printing,
}

impl Stage {
    /// Returns whether the picture changes during the stage, and not only at its end.
    pub fn is_moving(self) -> bool {
        matches!(self, Self::Typing | Self::Writing | Self::Printing)
    }
}

/// What is shown at one time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// How many entries are whole.
    pub whole: usize,
    pub stage: Stage,
    /// How much of the stage has passed, from 0 to 1.
    pub progress: f64,
    /// The time until the stage ends.
    pub remaining: Duration,
}

/// One stage of one entry.
struct Span {
    entry: usize,
    stage: Stage,
    start: Duration,
    end: Duration,
}

/// The entries of a session, each with the times at which it appears.
#[derive(Default)]
pub struct Timeline {
    entries: Vec<Entry>,
    spans: Vec<Span>,
    /// The latest entry is the card of an undo, a redo or a recovery, or one of the notices after it.
    is_in_undo: bool,
}

impl Timeline {
    pub fn push(&mut self, mut entry: Entry) {
        // Nothing will ever finish what was in progress when the session was read.
        entry.body.interrupt();
        self.is_in_undo = is_undo(&entry.body) || (self.is_in_undo && matches!(entry.body, Body::Notice(_)));
        if is_blank(&entry.body) || self.is_in_undo {
            return;
        }
        let wait = reading_time(self.entries.last().map(|entry| &entry.body));
        for (stage, length) in [(Stage::Waiting, wait)].into_iter().chain(stages(&entry.body)) {
            let start = self.length();
            self.spans.push(Span { entry: self.entries.len(), stage, start, end: start + length });
        }
        self.entries.push(entry);
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn length(&self) -> Duration {
        self.spans.last().map_or(Duration::ZERO, |span| span.end)
    }

    /// Returns the first time at which so many entries are whole.
    pub fn time_of(&self, whole: usize) -> Duration {
        let next = self.spans.partition_point(|span| span.entry < whole);
        self.spans.get(next).map_or(self.length(), |span| span.start)
    }

    pub fn at(&self, time: Duration) -> Moment {
        match self.spans.get(self.spans.partition_point(|span| span.end <= time)) {
            Some(span) => Moment {
                whole: span.entry,
                stage: span.stage,
                progress: (time - span.start).div_duration_f64(span.end - span.start),
                remaining: span.end - time,
            },
            None => {
                Moment { whole: self.entries.len(), stage: Stage::Waiting, progress: 0.0, remaining: Duration::ZERO }
            }
        }
    }
}

/// Returns whether an entry has nothing to show, as a reply that held only calls has.
fn is_blank(body: &Body) -> bool {
    let Body::Reply(reply) = body else { return false };
    reply.state == ReplyState::Complete && reply.text.trim().is_empty() && reply.reasoning.is_empty()
}

/// Returns whether an entry is the card of an undo, a redo or a recovery. What that reverses has left the transcript.
fn is_undo(body: &Body) -> bool {
    matches!(body, Body::Tool(card) if matches!(&*card.name, "undo" | "redo" | "recover") && card.state == ToolState::Done)
}

/// Returns how long the audience gets to look at an entry before the next begins.
fn reading_time(body: Option<&Body>) -> Duration {
    Duration::from_millis(match body {
        Some(Body::Tool(card)) if card.starts_open && !card.changes().is_empty() => 1600,
        Some(Body::Tool(card)) if card.starts_open => 900,
        Some(Body::Tool(_)) => 200,
        Some(Body::Summary(_) | Body::Quote(_)) => 1600,
        _ => 500,
    })
}

/// Returns an entry's stages with their lengths. Each has an upper limit, which is what shortens long waits.
fn stages(body: &Body) -> Vec<(Stage, Duration)> {
    let within = |time: Duration, least, most| time.clamp(Duration::from_millis(least), Duration::from_millis(most));
    let time_for = |text: &str, each: Duration| each.saturating_mul(text.len().try_into().unwrap_or(u32::MAX));
    let mut stages = Vec::new();
    match body {
        Body::Request(text) => {
            stages.push((Stage::Typing, within(time_for(text, TYPING_TIME_PER_BYTE), 300, 3000)));
            stages.push((Stage::Typed, Duration::from_millis(400)));
        }
        Body::Reply(reply) => {
            if !reply.reasoning.is_empty() {
                stages.push((Stage::Thinking, within(reply.thought_for.unwrap_or_default(), 500, 1500)));
            }
            if !reply.text.is_empty() {
                stages.push((Stage::Writing, within(time_for(&reply.text, WRITING_TIME_PER_BYTE), 300, 6000)));
            }
        }
        Body::Tool(card) if prints(card) => {
            stages.push((Stage::Printing, within(card.elapsed.unwrap_or_default(), 1000, 2000)));
        }
        Body::Tool(card) => stages.push((Stage::Running, within(card.elapsed.unwrap_or_default(), 350, 2000))),
        Body::Notice(_) | Body::Summary(_) | Body::Quote(_) => {}
    }
    stages
}

/// Returns whether a call's output arrives bit by bit. That of a secret file comes whole, with its own masking.
fn prints(card: &ToolCard) -> bool {
    let has_output = card.detail.as_ref().is_some_and(|detail| !detail.output.is_empty() && !detail.is_secret);
    card.kind() == ToolKind::Execute && card.starts_open && has_output
}
