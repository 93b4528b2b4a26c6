use anyhow::{Context as _, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Plan, Tool};
use crate::workspace::{ChangeSet, Document, Snapshot};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    /// Relative path
    path: String,
    content: String,
}

impl Tool for WriteFile {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str = "Create a file and its folders, or replace all of a file.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let path = context.workspace.resolve_for_write(&self.path)?;
        let mut changes = ChangeSet::new(&context.workspace);
        let content = match changes.current(&path)? {
            Some(old) => {
                let misremembered = context.ledger.records().misremembered.contains(&path);
                ensure!(!misremembered, "a patch failed on {path}. Read it again before you overwrite it.");
                let loses_key =
                    context.safeguards.keys.would_be_lost(&String::from_utf8_lossy(&old.bytes), &self.content);
                ensure!(
                    !loses_key,
                    "{path} holds a key that was shown to you as stars. Use replace_text, which leaves it as it is."
                );
                let document = Document::new(&old.bytes).with_context(|| format!("cannot overwrite {path}"))?;
                old.with_bytes(document.rewritten(&self.content))
            }
            None => Snapshot::new_file(self.content.into_bytes()),
        };
        changes.set(&path, Some(content))?;
        Ok(Plan::Edit(changes))
    }
}
