use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::read_file_range::read_lines;
use super::{Context, Plan, Tool};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    /// Relative path
    path: String,
}

impl Tool for ReadFile {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str = "Read a text file.";

    fn plan(self, context: &Context) -> Result<Plan> {
        read_lines(context, &self.path, 1..=usize::MAX, false)
    }
}
