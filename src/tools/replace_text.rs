use anyhow::{Context as _, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Plan, Tool};
use crate::workspace::{ChangeSet, Document, patch};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplaceText {
    /// Relative path
    path: String,
    /// Exact text that occurs once
    old_text: String,
    new_text: String,
}

impl Tool for ReplaceText {
    const NAME: &str = "replace_text";
    const DESCRIPTION: &str = "Replace one piece of text in a file. Best for small edits.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let path = context.workspace.resolve_for_write(&self.path)?;
        let mut changes = ChangeSet::new(&context.workspace);
        let old =
            changes.current(&path)?.with_context(|| format!("{path} does not exist. Use write_file to create it."))?;
        let replaced =
            Document::new(&old.bytes).and_then(|document| patch::replace(&document, &self.old_text, &self.new_text));
        // The error quotes the file.
        let replaced = replaced.or_else(|error| context.may_read(&path).and(Err(error)));
        changes.set(&path, Some(old.with_bytes(replaced.with_context(|| format!("cannot edit {path}"))?)))?;
        Ok(Plan::Edit(changes))
    }
}
