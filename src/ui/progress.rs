//! The row that shows a running turn: what it waits for, for how long, and how fast tokens come.

use std::time::{Duration, Instant};

use super::frame::Frame;
use super::grid::Rect;
use crate::protocol::{Activity, Channel, EventKind};
use crate::text::style::{Role, Style};
use crate::text::units::counted;
use crate::text::width::{clusters, width};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const TICK: Duration = Duration::from_millis(100);
const THOUGHT_BYTES: usize = 1024;

struct Stream {
    channel: Channel,
    began: Instant,
    latest: Instant,
    /// Since `began`.
    tokens: u64,
}

pub struct Progress {
    began: Instant,
    activity: Activity,
    awaiting_approval: bool,
    tokens: u64,
    stream: Option<Stream>,
    /// The end of the reasoning so far.
    thought: String,
}

impl Progress {
    pub fn new(now: Instant) -> Self {
        Self {
            began: now,
            activity: Activity::Model,
            awaiting_approval: false,
            tokens: 0,
            stream: None,
            thought: String::new(),
        }
    }

    pub fn event(&mut self, event: &EventKind, now: Instant) {
        match event {
            EventKind::Activity(activity) => {
                (self.activity, self.stream, self.thought) = (activity.clone(), None, String::new())
            }
            EventKind::ApprovalAsked(_) => self.awaiting_approval = true,
            EventKind::ApprovalSettled(_) => self.awaiting_approval = false,
            EventKind::Delta { channel, text, tokens, .. } => {
                self.tokens += tokens;
                let (began, tokens) =
                    self.stream.as_ref().map_or((now, 0), |stream| (stream.began, stream.tokens + tokens));
                self.stream = Some(Stream { channel: *channel, began, latest: now, tokens });
                if *channel == Channel::Reasoning {
                    self.thought.push_str(text);
                    self.thought
                        .drain(..self.thought.floor_char_boundary(self.thought.len().saturating_sub(THOUGHT_BYTES)));
                }
            }
            _ => {}
        }
    }

    pub fn paint(&self, frame: &mut Frame, mut area: Rect, now: Instant) {
        if self.awaiting_approval {
            // Nothing moves here, so an approval left waiting draws no frames.
            frame.label(area, "● Waiting for your answer", Style::ink(Role::Warning));
            return;
        }
        let elapsed = now.saturating_duration_since(self.began);
        let ticks = (elapsed.as_millis() / TICK.as_millis()) as u32;
        frame.wake_at(self.began + TICK * (ticks + 1));

        let channel = self.stream.as_ref().map(|stream| stream.channel);
        let (doing, detail) = match (&self.activity, channel) {
            (Activity::Tool(name), _) => (name.as_str(), ""),
            (Activity::Compacting, _) => ("Compacting the history", ""),
            (Activity::Snapshot, _) => ("Checking the files", ""),
            (_, Some(Channel::Text)) => ("Writing", ""),
            (_, Some(Channel::Reasoning)) => {
                ("Thinking", self.thought.trim_end().lines().next_back().unwrap_or_default())
            }
            (Activity::Retrying(reason), None) => ("Retrying", reason.as_str()),
            (Activity::Model, None) => ("Waiting for the model", ""),
        };
        let mut figures = format!(" · {}s", elapsed.as_secs());
        if self.tokens > 0 {
            figures += &format!(" · {}", counted(self.tokens as usize, "token"));
        }
        if let Some(stream) = self.stream.as_ref().filter(|stream| stream.latest - stream.began > 3 * TICK) {
            figures += &format!(" · {:.0} tok/s", stream.tokens as f64 / (stream.latest - stream.began).as_secs_f64());
        }
        area = frame.label(area, &format!("{} {doing}", SPINNER[ticks as usize % SPINNER.len()]), Style::ACCENT);
        area = frame.write(area, &format!("{figures}  "), Style::MUTED);
        // Of a long thought, the newest words are the ones to show.
        let excess = if channel.is_some() { width(detail).saturating_sub(area.width) } else { 0 };
        let start = clusters(detail).nth(excess).map_or(0, |(byte, _)| byte);
        frame.label(area, &detail[start..], Style::MUTED.italic());
    }
}
