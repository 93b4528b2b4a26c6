//! The `write_file` tool, which creates a file or replaces all of it.

use anyhow::{Context as _, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::ToolKind;
use crate::tools::Needs;
use crate::tools::edit_guards::refuse_with_unseen_lines;
use crate::tools::{BuiltinTool, Context, Plan};
use crate::workspace::files::encoding::text_of;
use crate::workspace::syntax::dropped_definitions;
use crate::workspace::words::{identifiers, mentions};
use crate::workspace::{ChangeSet, Document, FileContents, WorkspacePath, notebook};

pub const WRITE_FILE: &str = "write_file";

const MAX_NAMED_DEFINITIONS: usize = 12;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    path: String,
    content: String,
}

impl BuiltinTool for WriteFile {
    const NAME: &str = WRITE_FILE;
    const KIND: ToolKind = ToolKind::Edit;
    const NEEDS: Needs = Needs::Edits;
    const DESCRIPTION: &str = "Create a file, or replace all of it.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let path = context.workspace.resolve_for_write(&self.path)?;
        let mut changes = ChangeSet::new(&context.workspace);
        let Some(old) = changes.current(&path)? else {
            context.check_is_no_misspelling(&path.to_string())?;
            changes.set(&path, Some(FileContents::new_file(self.content.into_bytes())))?;
            return Ok(Plan::Edit(changes));
        };
        let new = rewritten(&path, &old, &self.content)?;
        let gap = context.seen_files.gap_for_overwrite(&path, &old.bytes).filter(|_| new != old);
        changes.set(&path, Some(new))?;
        if let Some(gap) = gap
            && let Some(refusal) = refuse_with_unseen_lines(gap, &path, &mut changes, context)?
        {
            return Ok(refusal);
        }
        check_keeps_definitions(&path, &old, &self.content, context)?;
        Ok(Plan::Edit(changes))
    }
}

/// Returns the file with `text` as its content, in its own conventions.
pub(crate) fn rewritten(path: &WorkspacePath, old: &FileContents, text: &str) -> Result<FileContents> {
    let is_notebook = |bytes| path.to_string().ends_with(".ipynb") && notebook::cell_sources(bytes).is_some();
    ensure!(!is_notebook(&old.bytes) || is_notebook(text.as_bytes()), "{path} is a notebook. Use replace_text.");
    let bytes = Document::new(&old.bytes).and_then(|document| document.rewritten(text));
    Ok(old.with_bytes(bytes.with_context(|| format!("cannot overwrite {path}"))?))
}

/// Refuses to drop definitions unasked. Small models write only the function that they have changed, and call it the
/// file.
fn check_keeps_definitions(path: &WorkspacePath, old: &FileContents, text: &str, context: &Context) -> Result<()> {
    let mut dropped = dropped_definitions(path.as_path(), &text_of(&old.bytes), text);
    dropped.retain(|name| !identifiers(name).last().is_some_and(|name| mentions(&context.removal_requests, name)));
    // What the model has written in this conversation is its own to take out again.
    if let Some(original) = context.tool_state.records().originals.get(path) {
        let original = text_of(original.as_ref().map_or(&[], |original| &original.bytes));
        dropped.retain(|name| mentions(&original, name));
    }
    if dropped.is_empty() {
        return Ok(());
    }
    // The error quotes names from the file, so the model has to be allowed to read it.
    context.may_read(path)?;
    dropped.truncate(MAX_NAMED_DEFINITIONS);
    bail!("this would remove {} from {path}. Use replace_text for just the part that changes.", dropped.join(", "))
}
