//! The `replace_text` tool, which replaces a passage of one file.

use anyhow::{Context as _, Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::ToolKind;
use crate::tools::{BuiltinTool, Context, Needs, Plan};
use crate::workspace::edit::patch;
use crate::workspace::{ChangeSet, Document, WorkspacePath};

pub const REPLACE_TEXT: &str = "replace_text";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplaceText {
    path: String,
    /// Exact text that occurs once
    old_text: String,
    new_text: String,
    /// Replace every occurrence
    replace_all: Option<bool>,
    further_edits: Option<Vec<Replacement>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Replacement {
    pub old_text: String,
    pub new_text: String,
    pub replace_all: Option<bool>,
}

impl BuiltinTool for ReplaceText {
    const NAME: &str = REPLACE_TEXT;
    const KIND: ToolKind = ToolKind::Edit;
    const NEEDS: Needs = Needs::Edits;
    const DESCRIPTION: &str = "Replace text in a file. Best for small edits.";
    const UNLISTED: &[&str] = &["further_edits"];

    fn plan(self, context: &Context) -> Result<Plan> {
        let Self { path, old_text, new_text, replace_all, further_edits } = self;
        let near_match = context.find_file(&path).ok().filter(|found| !found.remark.is_empty());
        let path = context.workspace.resolve_for_write(&near_match.map_or(path, |found| found.path.to_string()))?;
        let mut changes = ChangeSet::new(&context.workspace);
        Replacement { old_text, new_text, replace_all }.plan(&path, &mut changes, context)?;
        for replacement in further_edits.unwrap_or_default() {
            replacement.plan(&path, &mut changes, context)?;
        }
        Ok(Plan::Edit(changes))
    }
}

impl Replacement {
    pub(crate) fn plan(&self, path: &WorkspacePath, changes: &mut ChangeSet, context: &Context) -> Result<()> {
        let Some(old) = changes.current(path)? else { bail!("{path} does not exist. Use write_file to create it.") };
        let replace = if self.replace_all == Some(true) { patch::replace_all } else { patch::replace };
        let replaced =
            Document::new(&old.bytes).and_then(|document| replace(&document, &self.old_text, &self.new_text));
        // The error quotes the file.
        let replaced = replaced.or_else(|error| context.may_read(path).and(Err(error)));
        changes.set(path, Some(old.with_bytes(replaced.with_context(|| format!("cannot edit {path}"))?)))
    }
}
