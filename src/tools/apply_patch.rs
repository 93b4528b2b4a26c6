use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Plan, Tool};
use crate::workspace::patch;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyPatch {
    /// Unified diff with --- a/PATH, +++ b/PATH and @@ hunks
    patch: String,
}

impl Tool for ApplyPatch {
    const NAME: &str = "apply_patch";
    const DESCRIPTION: &str = "Change, create, delete or rename several files at once, all or none.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let files = patch::parse(&self.patch)?;
        patch::plan(&context.workspace, &files).map(Plan::Edit).inspect_err(|_| {
            let paths: Vec<_> =
                files.iter().filter_map(|file| context.workspace.resolve(file.old_path()?).ok()).collect();
            context.ledger.records().misremembered.extend(paths);
        })
    }
}
