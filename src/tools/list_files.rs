use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Plan, Tool, counted};
use crate::workspace::output::abridge;
use crate::workspace::walk;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListFiles {
    /// Folder; default the root
    path: Option<String>,
    /// Default 100
    max_entries: Option<usize>,
}

impl Tool for ListFiles {
    const NAME: &str = "list_files";
    const DESCRIPTION: &str = "List files and folders recursively, without hidden or ignored ones.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let start = context.workspace.resolve_existing(self.path.as_deref().unwrap_or("."))?;
        let listing = walk::list(&context.workspace, &start, self.max_entries.unwrap_or(100).clamp(1, 9999));
        let mut text = abridge(&listing.paths.join("\n"), context.output_limit);
        if listing.paths.is_empty() {
            text += "No files, apart from any hidden or ignored ones.";
        } else if !listing.complete {
            text += "\n[There is more. List a folder, or raise max_entries.]";
        }
        Ok(Plan::Answer { text, outcome: counted(listing.paths.len(), "entry", "entries") })
    }
}
