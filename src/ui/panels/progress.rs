//! The row that shows a running turn: what it waits for, for how long, and how fast tokens come.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use crate::protocol::{Activity, Channel, EventKind, Retry, WantedInput};
use crate::text::style::{Role, Style};
use crate::text::units::transfer;
use crate::text::width::{clusters, width};
use crate::ui::canvas::frame::{Frame, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::input::bindings::{Action, key_for};
use crate::util::counted;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const TICK: Duration = Duration::from_millis(100);
const THOUGHT_BYTES: usize = 1024;
const WAITING: &str = "Waiting for the model";
/// How long a stream is quiet before it counts as paused. Ollama sends nothing while a tool call is being written.
const STREAM_PAUSE: Duration = Duration::from_secs(3);
const BAR_CELLS: usize = 12;

struct Stream {
    channel: Channel,
    began: Instant,
    latest: Instant,
    /// The tokens that have come since `began`.
    tokens: u64,
}

/// The state of the running turn, as the progress row shows it.
pub struct Progress {
    began: Instant,
    activity: Activity,
    activity_began: Instant,
    pub awaiting_approval: bool,
    tokens: u64,
    stream: Option<Stream>,
    /// The end of the reasoning so far.
    thought: String,
}

impl Progress {
    pub fn new(now: Instant) -> Self {
        Self {
            began: now,
            activity: Activity::Model(String::new()),
            activity_began: now,
            awaiting_approval: false,
            tokens: 0,
            stream: None,
            thought: String::new(),
        }
    }

    /// Returns the progress of work that has gone on out of view, of which only the start is still true.
    pub fn resumed(self) -> Self {
        Self::new(self.began)
    }

    pub fn elapsed(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.began)
    }

    pub fn event(&mut self, event: &EventKind, now: Instant) {
        match event {
            EventKind::Activity(activity) => {
                self.activity = activity.clone();
                self.activity_began = now;
                self.stream = None;
                self.thought = String::new();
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
            frame.label(area, "● Waiting for your answer", Style::fg(Role::Warning));
            return;
        }
        let elapsed = self.elapsed(now);
        let ticks = (elapsed.as_millis() / TICK.as_millis()) as u32;
        frame.wake_at(self.began + TICK * (ticks + 1));

        let flowing = self.stream.as_ref().filter(|stream| now < stream.latest + STREAM_PAUSE);
        let channel = flowing.map(|stream| stream.channel);
        let (doing, detail): (Cow<str>, Cow<str>) = match (&self.activity, channel) {
            (Activity::Tool(name), _) => (name.into(), "".into()),
            (Activity::SubAgent { who, doing }, _) => (who.into(), doing.into()),
            (Activity::Queued(place), _) => {
                (WAITING.into(), format!("number {place} in the queue; another session has it").into())
            }
            (Activity::Compacting, _) => ("Compacting the history".into(), "".into()),
            (Activity::Snapshot, _) => ("Checking the files".into(), "".into()),
            (Activity::Progress { title, detail, bytes }, _) => {
                (title.into(), bytes.map_or(detail.into(), |bytes| bar(bytes).into()))
            }
            (_, Some(Channel::Text)) => ("Writing".into(), "".into()),
            // While presenting, the reasoning is left out, as a scrap of it may hold a scrap of a secret.
            (_, Some(Channel::Reasoning)) if frame.masker.is_some() => ("Thinking".into(), "".into()),
            (_, Some(Channel::Reasoning)) => {
                ("Thinking".into(), self.thought.trim_end().lines().next_back().unwrap_or_default().into())
            }
            _ if self.stream.is_some() => (WAITING.into(), "it has paused, or is writing a tool call".into()),
            (Activity::Writing(tool), None) if tool.is_empty() => ("Writing".into(), "shown when whole".into()),
            (Activity::Writing(tool), None) => (format!("Writing a call to {tool}").into(), "".into()),
            (Activity::Retrying(Retry { reason, attempt, limit, pause }), None) => {
                let left = pause.checked_sub(now.saturating_duration_since(self.activity_began));
                let when = left.map(|left| format!(" in {:.0}s", left.as_secs_f64().ceil())).unwrap_or_default();
                (format!("Retrying{when} ({attempt} of {limit})").into(), reason.into())
            }
            (Activity::Model(what), None) => (WAITING.into(), what.into()),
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
        let excess = if channel.is_some() { width(&detail).saturating_sub(area.width) } else { 0 };
        let start = clusters(&detail).nth(excess).map_or(0, |(byte, _)| byte);
        frame.label(area, &detail[start..], Style::MUTED.italic());
    }
}

/// Paints the row while a command waits for the user. Nothing moves in it, and a click steps into the command.
pub fn paint_wanted_input(frame: &mut Frame, area: Rect, wanted: WantedInput, has_stepped_in: bool) {
    let text = if has_stepped_in {
        "● What you type here is not saved, and is not sent to the model".to_owned()
    } else {
        format!("● The command {}", wanted_input_text(wanted))
    };
    frame.label(area, &text, Style::fg(Role::Warning));
    frame.hit(area, Target::Button(Action::StepIn));
}

pub fn wanted_input_text(wanted: WantedInput) -> String {
    let what = if wanted == WantedInput::Password { "a password" } else { "input" };
    let key = Some(key_for(Action::StepIn)).filter(|key| !key.is_empty());
    format!("wants {what} · {} steps in", key.as_deref().unwrap_or("/input"))
}

fn bar([done, total]: [u64; 2]) -> String {
    let full = ((done as f64 / total as f64 * BAR_CELLS as f64) as usize).min(BAR_CELLS);
    format!("{}{} {}", "█".repeat(full), "░".repeat(BAR_CELLS - full), transfer([done, total]))
}
