//! The result of a tool call, for the model, the card and the turn's record.

use std::time::Duration;

use super::{Conclusion, Context};
use crate::protocol::{Attachment, Excerpt, FileDiff, Message, Policy, StyledOutput, ToolCall};
use crate::workspace::process::Ending;
use crate::workspace::process::output::abridge;
use crate::workspace::shell::Purpose;

/// All that has come of one call: its text for the model, what its card shows, and what it has changed.
#[derive(Debug, Default)]
pub struct ToolOutput {
    pub succeeded: bool,
    /// The result as the model gets it.
    pub text: String,
    /// The result in a few words, for the card.
    pub outcome: String,
    /// What the card shows in place of `text`, when the result is worth showing at once.
    pub shown: Option<StyledOutput>,
    pub elapsed: Option<Duration>,
    /// How the command has ended, if the call has run one to its end.
    pub ending: Option<Ending>,
    pub excerpt: Option<Excerpt>,
    pub diffs: Vec<FileDiff>,
    /// The pictures that the model gets with the text.
    pub pictures: Vec<Attachment>,
    pub effect: ToolEffect,
    /// The files that it is known to have changed.
    pub changed: Vec<String>,
    /// It failed on a mistake that the model can put right by itself, which need not alarm the user.
    pub is_model_mistake: bool,
    /// It has waited for a background task and got news, so the same call again is no sign of a loop.
    pub has_waited: bool,
    /// It is an edit of which the user has left a part out.
    pub is_partial: bool,
    /// Its text quotes a secret file.
    pub is_secret: bool,
    pub conclusion: Option<Conclusion>,
    /// The Skill that `text` activates, if it activates one.
    pub skill: Option<String>,
}

/// What a call has done, for the turn's record.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToolEffect {
    #[default]
    None,
    Edited {
        has_new_error: bool,
    },
    Ran {
        line: String,
        purpose: Purpose,
    },
    /// It has started this command in the background.
    Detached(String),
    /// It has done something outside the workspace's files, such as saving a note or sending a message.
    Other,
    Refused(Refusal),
}

/// Why a call was not let run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    /// The policy forbids it, or nobody could be asked.
    Unasked,
    Plain,
    /// The user has said what to do instead.
    WithNote,
}

impl ToolOutput {
    pub fn failure(outcome: &str, reason: &str) -> Self {
        Self { text: format!("Error: {reason}"), outcome: outcome.to_owned(), ..Self::default() }
    }

    pub fn refusal(refusal: Refusal, outcome: &str, reason: &str) -> Self {
        Self { effect: ToolEffect::Refused(refusal), ..Self::failure(outcome, reason) }
    }

    pub fn model_mistake(error: anyhow::Error, context: &Context) -> Self {
        // An error of the file system is no mistake of the model's, and is for the user to see.
        let is_model_mistake = error.downcast_ref::<std::io::Error>().is_none();
        Self { is_model_mistake, ..Self::of(Err(error), context) }
    }

    pub fn refused() -> Self {
        let reason = "the user refused. Nothing was done. Do not try it again or work around it.";
        Self::refusal(Refusal::Plain, "refused", reason)
    }

    pub fn cancelled() -> Self {
        Self::failure("stopped", "the user stopped the work before this call ran.")
    }

    pub fn blocked(reason: &str) -> Self {
        let text = format!("{reason}. Nothing was done. Do not work around that.");
        Self::refusal(Refusal::Unasked, &format!("blocked: {reason}"), &text)
    }

    pub fn read_only(policy: Policy) -> Self {
        Self::refusal(
            Refusal::Unasked,
            if policy.is_planning { "refused while planning" } else { "refused: read-only" },
            "the session is read-only, so nothing was done. Only look, and say what you would do.",
        )
    }

    pub fn success(outcome: String, text: String) -> Self {
        Self { succeeded: true, text, outcome, ..Self::default() }
    }

    /// Returns the result as the history keeps it.
    pub fn to_message(&self, call: &ToolCall) -> Message {
        Message::ToolResult {
            call_id: call.id.clone(),
            name: call.name.clone(),
            content: self.text.clone(),
            failed: !self.succeeded,
            skill: self.skill.clone(),
            pictures: self.pictures.clone(),
        }
    }

    /// Finishes every call: turns an error into a result, and masks our API keys in it.
    pub fn of(result: anyhow::Result<Self>, context: &Context) -> Self {
        let mut tool_output = result.unwrap_or_else(|error| {
            let reason = abridge(&format!("{error:#}"), context.output_limit);
            Self::failure(reason.lines().next().unwrap_or_default(), &reason)
        });
        for text in [&mut tool_output.text, &mut tool_output.outcome] {
            context.exec_policy.keys.mask(text);
        }
        if let Some(shown) = &mut tool_output.shown {
            context.exec_policy.keys.mask(&mut shown.text);
        }
        tool_output
    }
}
