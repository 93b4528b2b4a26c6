//! The `apply_patch` tool, which changes several files at once from a patch.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::ToolKind;
use crate::tools::Needs;
use crate::tools::edit_guards::refuse_with_unseen_lines;
use crate::tools::{BuiltinTool, Context, Plan};
use crate::workspace::edit::patch::{self, FilePatch};

pub const APPLY_PATCH: &str = "apply_patch";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyPatch {
    /// Unified diff with --- a/PATH, +++ b/PATH and @@ hunks
    patch: String,
}

impl BuiltinTool for ApplyPatch {
    const NAME: &str = APPLY_PATCH;
    const KIND: ToolKind = ToolKind::Edit;
    const NEEDS: Needs = Needs::Edits;
    const DESCRIPTION: &str = "Change, create, delete or rename several files at once, all or none.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let files = patch::parse(&self.patch, &context.workspace)?;
        let old_path = |file: &FilePatch| context.workspace.resolve(file.old_path()?).ok();
        let plan = patch::plan(&context.workspace, &files);
        // An error quotes the files, and a secret could be read under a new name.
        let exposed = files.iter().filter(|file| plan.is_err() || file.moves_content());
        for path in exposed.filter_map(old_path) {
            context.may_read(&path)?;
        }
        // A model that has lost track of a file must not overwrite it from memory.
        if plan.is_err() {
            for path in files.iter().filter_map(old_path) {
                context.seen_files.forget(&path);
            }
        }
        let mut changes = plan?;
        // To delete a file and add it again is to overwrite it.
        for path in files.iter().filter(|file| file.deletes_blindly()).filter_map(old_path) {
            if let (Some(old), Some(_)) = (changes.original(&path)?, changes.current(&path)?)
                && let Some(gap) = context.seen_files.gap_for_overwrite(&path, &old.bytes)
                && let Some(refusal) = refuse_with_unseen_lines(gap, &path, &mut changes, context)?
            {
                return Ok(refusal);
            }
        }
        Ok(Plan::Edit(changes))
    }
}
