//! How much of the context window a request takes, and when it has to be compacted.

use crate::config::Compaction;
use crate::protocol::{Accounting, Measurement, Message, RequestSize, ToolSpec};

/// What a chat template adds around a message or a call: markers, a role and an id.
const FRAMING_BYTES: usize = 48;
/// The JSON around a tool's name, description and parameters.
const TOOL_FRAMING_BYTES: usize = 72;
/// An estimate from a count is raised by this factor, since later text may be denser.
const MARGIN: f64 = 1.1;
/// The tokens per byte that are assumed until a server has counted some text.
const DEFAULT_RATE: f64 = 1.0 / 3.0;
/// The bytes per token that the context meter assumes for uncounted text. Little text is sparser.
const METER_BYTES_PER_TOKEN: usize = 5;
/// No tokenizer packs more bytes into a token; a count that suggests so leaves out what the server had cached.
const MAX_BYTES_PER_TOKEN: u64 = 8;

pub fn bytes_of(message: &Message) -> usize {
    FRAMING_BYTES
        + match message {
            Message::User(content) => content.to_text().len(),
            Message::Note(note) => note.text.len(),
            Message::ToolResult { name, content, .. } => name.len() + content.len(),
            Message::Assistant { text, reasoning, calls, .. } => {
                let calls = calls.iter().map(|call| FRAMING_BYTES + call.name.len() + call.arguments.to_string().len());
                text.len() + reasoning.len() + calls.sum::<usize>()
            }
        }
}

pub fn tool_bytes(tool: &ToolSpec) -> usize {
    TOOL_FRAMING_BYTES + tool.name.len() + tool.description.len() + tool.parameters.to_string().len()
}

pub fn total_bytes(messages: &[Message]) -> usize {
    messages.iter().map(bytes_of).sum()
}

/// Pairs a request's size with the server's token count, or returns `None` if that cannot be the whole request's count.
fn measurement(size: RequestSize, tokens: u64) -> Option<Measurement> {
    let tokens = u32::try_from(tokens).ok()?;
    (u64::from(tokens) * MAX_BYTES_PER_TOKEN >= size.bytes as u64).then_some(Measurement { size, tokens })
}

/// A context window's limits in tokens, and the estimates that convert between bytes and tokens.
#[derive(Clone, Copy)]
pub struct Budget {
    pub window: u32,
    pub max_output: u32,
    /// The room that is kept free for a reply. Few replies come near the limit of a model that may reason at length.
    pub reserved_output: u32,
    pub settings: Compaction,
    pub accounting: Accounting,
}

impl Budget {
    /// Returns the tokens per byte, with the margin included. A count that includes pictures says nothing of it.
    fn rate(&self) -> f64 {
        let rate = |Measurement { size, tokens }| (f64::from(tokens) / size.bytes as f64).min(1.0) * MARGIN;
        self.accounting.measured.filter(|counted| counted.size.picture_tokens == 0).map_or(DEFAULT_RATE, rate)
    }

    /// Estimates the tokens in a part of the conversation.
    pub fn tokens(&self, bytes: usize) -> u32 {
        (bytes as f64 * self.rate()).ceil() as u32
    }

    /// Returns how many bytes of text are sure to fit in this many tokens.
    pub fn bytes(&self, tokens: u32) -> usize {
        (f64::from(tokens) / self.rate().max(DEFAULT_RATE)) as usize
    }

    /// Estimates the tokens in a whole request. What has come since the last count may be denser than what was counted.
    pub fn estimate(&self, size: RequestSize) -> u32 {
        let Some(counted) = self.accounting.measured else { return self.uncounted(size).saturating_add(512) };
        let new_bytes = size.bytes.checked_sub(counted.size.bytes);
        let Some((bytes, picture_tokens)) = new_bytes.zip(size.picture_tokens.checked_sub(counted.size.picture_tokens))
        else {
            return self.uncounted(size);
        };
        let new_tokens = bytes as f64 * self.rate().max(DEFAULT_RATE) + f64::from(picture_tokens);
        (f64::from(counted.tokens) * MARGIN + new_tokens) as u32
    }

    /// Returns the tokens that the context meter shows for a request, which never fall while the request grows.
    ///
    /// [`estimate`](Self::estimate) errs high so that a request is sure to fit, and so drops with each count. This errs
    /// low, and lets the count raise it.
    pub fn meter(&self, size: RequestSize) -> u32 {
        let nothing = Measurement { size: RequestSize { bytes: 0, picture_tokens: 0 }, tokens: 0 };
        let last = self.accounting.metered.or(self.accounting.measured).unwrap_or(nothing);
        let new_bytes = size.bytes.checked_sub(last.size.bytes);
        let Some((bytes, picture_tokens)) = new_bytes.zip(size.picture_tokens.checked_sub(last.size.picture_tokens))
        else {
            return self.uncounted(size).min(last.tokens);
        };
        last.tokens.saturating_add((bytes / METER_BYTES_PER_TOKEN) as u32).saturating_add(picture_tokens)
    }

    /// Returns the accounting with the server's count for a request that it has answered.
    pub fn after_count(mut self, size: RequestSize, tokens: u64) -> Accounting {
        let shown = self.meter(size);
        self.accounting.measured = measurement(size, tokens).or(self.accounting.measured);
        // A count may be lower than the last, if it leaves out earlier reasoning or some of what was cached.
        let metered = Measurement { size, tokens: shown.max(self.estimate(size)) };
        Accounting { metered: Some(metered), ..self.accounting }
    }

    /// Estimates the tokens in a request from its size alone.
    pub fn uncounted(&self, size: RequestSize) -> u32 {
        self.tokens(size.bytes).saturating_add(size.picture_tokens)
    }

    pub fn percent(&self, percent: u32) -> u32 {
        (u64::from(self.window) * u64::from(percent) / 100) as u32
    }

    /// Returns the size, in tokens, of the largest request that may be sent.
    pub fn ceiling(&self) -> u32 {
        self.percent(95)
    }

    /// Returns the size, in tokens, at which the history is compacted. It leaves room for a whole reply, unless that
    /// would take half of the window.
    pub fn threshold(&self) -> u32 {
        let before_reply = self.window.checked_sub(self.reserved_output + 1024).filter(|rest| *rest >= self.window / 2);
        self.percent(self.settings.percent)
            .min(before_reply.unwrap_or(u32::MAX))
            .max(self.accounting.floor)
            .min(self.ceiling())
    }

    /// Returns the most tokens that the reply to a request of this size may take.
    pub fn output_after(&self, size: RequestSize) -> u32 {
        self.max_output.min(self.window - self.estimate(size).min(self.ceiling()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn budget(window: u32, measured: Option<Measurement>, floor: u32) -> Budget {
        let settings = Compaction { percent: 85, summary: 0, requests: 0, recent: 0, min_yield: 0, retries: 0 };
        Budget {
            window,
            max_output: 8192,
            reserved_output: 8192,
            settings,
            accounting: Accounting { measured, floor, ..Accounting::default() },
        }
    }

    #[test]
    fn the_threshold_scales_with_the_window() {
        for (window, floor, expected) in
            [(8192, 0, 6963), (32768, 0, 23552), (131_072, 0, 111_411), (8192, 7200, 7200), (8192, 9000, 7782)]
        {
            assert_eq!(budget(window, None, floor).threshold(), expected);
        }
    }

    #[test]
    fn estimates_follow_counts_that_are_plausible() {
        let text = |bytes| RequestSize { bytes, picture_tokens: 0 };
        let estimate = |counted, bytes| budget(8192, measurement(text(6000), counted), 0).estimate(text(bytes));
        assert_eq!([estimate(0, 6000), estimate(100, 6000)], [2512, 2512]);
        assert_eq!([estimate(1200, 6000), estimate(1200, 9000)], [1320, 2320]);
        assert_eq!(estimate(3000, 9000), 4950);
    }

    #[test]
    fn the_meter_falls_only_when_the_request_shrinks() {
        let text = |bytes| RequestSize { bytes, picture_tokens: 0 };
        let mut budget = budget(32768, None, 0);
        let mut readings = Vec::new();
        // The third count leaves out a cached part, and the fourth is missing.
        for (bytes, counted) in [(6000, 1300), (18_000, 4000), (19_000, 2500), (20_000, 0), (30_000, 7000)] {
            readings.push(budget.meter(text(bytes)));
            budget.accounting = budget.after_count(text(bytes), counted);
            readings.push(budget.meter(text(bytes)));
        }
        assert_eq!(readings, [1200, 1430, 3830, 4400, 4600, 4600, 4800, 4800, 6800, 7700]);
        assert_eq!(budget.meter(text(9001)), 2311);
    }

    #[test]
    fn pictures_are_counted_apart_and_leave_the_rate_of_text_alone() {
        let size = |bytes, picture_tokens| RequestSize { bytes, picture_tokens };
        let counted = budget(8192, measurement(size(600, 1196), 4000), 0);
        assert_eq!(counted.tokens(3000), 1000);
        assert_eq!(counted.estimate(size(900, 1196 + 256)), 4400 + 100 + 256);
        assert_eq!(counted.estimate(size(900, 0)), 300);
    }
}
