//! The `delete_file` tool, which removes one file.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::ToolKind;
use crate::tools::{BuiltinTool, Context, Needs, Plan};
use crate::workspace::ChangeSet;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteFile {
    path: String,
}

impl BuiltinTool for DeleteFile {
    const NAME: &str = "delete_file";
    const KIND: ToolKind = ToolKind::Delete;
    const NEEDS: Needs = Needs::Edits;
    const DESCRIPTION: &str = "Delete one file.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let path = context.workspace.resolve_for_removal(&self.path)?;
        let mut changes = ChangeSet::new(&context.workspace);
        ensure!(changes.current(&path)?.is_some(), "{path} does not exist");
        changes.set(&path, None)?;
        Ok(Plan::Edit(changes))
    }
}
