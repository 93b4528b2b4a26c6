//! The `finish` tool, with which the model ends a turn and gives its answer.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::{Outcome, ToolKind};
use crate::tools::{BuiltinTool, Conclusion, Context, Plan};

pub const FINISH: &str = "finish";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finish {
    status: Status,
    /// The final answer
    response: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Complete,
    Blocked,
}

impl BuiltinTool for Finish {
    const NAME: &str = FINISH;
    const KIND: ToolKind = ToolKind::Finish;
    const DESCRIPTION: &str = "End the task. Call it alone.";

    fn plan(self, _: &Context) -> Result<Plan> {
        ensure!(!self.response.trim().is_empty(), "response is empty. Put the final answer in it.");
        let outcome = match self.status {
            Status::Complete => Outcome::Complete,
            Status::Blocked => Outcome::Blocked,
        };
        Ok(Plan::Finish(Conclusion { outcome, response: self.response }))
    }
}
