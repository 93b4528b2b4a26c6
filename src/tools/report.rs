//! How a call went.

use std::time::Duration;

use super::{Conclusion, Context};
use crate::protocol::{Excerpt, FileDiff, Printed};
use crate::workspace::output::abridge;

#[derive(Debug, Default)]
pub struct Report {
    pub succeeded: bool,
    /// For the model.
    pub text: String,
    /// For the card, in a few words.
    pub outcome: String,
    /// For the card in place of `text`, when the result is worth showing at once.
    pub shown: Option<Printed>,
    pub elapsed: Option<Duration>,
    pub excerpt: Option<Excerpt>,
    pub diffs: Vec<FileDiff>,
    pub trace: Trace,
    pub conclusion: Option<Conclusion>,
}

/// What a call means for whether the turn's edits have been checked.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Trace {
    #[default]
    None,
    Edited,
    Checked,
}

impl Report {
    pub fn failure(outcome: &str, reason: &str) -> Self {
        Self { text: format!("Error: {reason}"), outcome: outcome.to_owned(), ..Self::default() }
    }

    pub fn cancelled() -> Self {
        Self::failure("stopped", "the user stopped the work before this call ran.")
    }

    pub fn read_only() -> Self {
        Self::failure(
            "refused: read-only",
            "the session is read-only, so nothing was done. Only look, and say what you would do.",
        )
    }

    pub fn success(outcome: String, text: String) -> Self {
        Self { succeeded: true, text, outcome, ..Self::default() }
    }

    /// The last step of every call: an error becomes a result, and our keys leave it.
    pub fn of(result: anyhow::Result<Self>, context: &Context) -> Self {
        let mut report = result.unwrap_or_else(|error| {
            let reason = abridge(&format!("{error:#}"), context.output_limit);
            Self::failure(reason.lines().next().unwrap_or_default(), &reason)
        });
        [&mut report.text, &mut report.outcome].into_iter().for_each(|text| context.safeguards.keys.mask(text));
        report.shown.iter_mut().for_each(|shown| context.safeguards.keys.mask(&mut shown.text));
        report
    }
}
