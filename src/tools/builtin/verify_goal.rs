//! The `verify_goal` tool, with which a goal's verifier accepts or rejects an answer.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::{Outcome, ToolKind};
use crate::tools::{BuiltinTool, Conclusion, Context, Plan};

pub const VERIFY_GOAL: &str = "verify_goal";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifyGoal {
    verdict: Verdict,
    /// The evidence for it
    reason: String,
    /// What the worker should do now
    next_action: Option<String>,
    missing_evidence: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Accept,
    Reject,
}

impl BuiltinTool for VerifyGoal {
    const NAME: &str = VERIFY_GOAL;
    const KIND: ToolKind = ToolKind::Other;
    const DESCRIPTION: &str = "Give your verdict. Call it alone.";

    fn plan(self, _: &Context) -> Result<Plan> {
        ensure!(!self.reason.trim().is_empty(), "reason is empty. Name the evidence in it.");
        let more = [("Missing evidence", self.missing_evidence), ("Next", self.next_action)].map(|(name, text)| {
            text.filter(|text| !text.trim().is_empty()).map(|text| format!("\n{name}: {text}")).unwrap_or_default()
        });
        let outcome = match self.verdict {
            Verdict::Accept => Outcome::Complete,
            Verdict::Reject => Outcome::Blocked,
        };
        Ok(Plan::Finish(Conclusion { outcome, response: self.reason + &more.concat() }))
    }
}
