//! Applies the edits that a model wrote in its reply instead of calling a tool. The agent makes this call, so that
//! they pass the same gate as any other edit.

use anyhow::{Context as _, Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::replace_text::Replacement;
use super::write_file::rewritten;
use crate::protocol::ToolKind;
use crate::tools::Needs;
use crate::tools::edit_guards::refuse_with_unseen_lines;
use crate::tools::{BuiltinTool, Context, Plan};
use crate::workspace::edit::patch::snippet::{self, Request};
use crate::workspace::{ChangeSet, Document, FileContents};

pub const TEXT_EDIT: &str = "edit";

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct TextEdits {
    pub blocks: Vec<TextEdit>,
    /// What the user has asked for.
    pub request: String,
    /// The request asks for something to be removed, renamed or moved.
    pub removes: bool,
}

#[derive(Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct TextEdit {
    pub path: String,
    /// Without it, `new_text` is the whole file or some of its definitions.
    pub old_text: Option<String>,
    pub new_text: String,
}

impl BuiltinTool for TextEdits {
    const NAME: &str = TEXT_EDIT;
    const KIND: ToolKind = ToolKind::Edit;
    const NEEDS: Needs = Needs::Edits;
    const DESCRIPTION: &str = "";

    fn plan(self, context: &Context) -> Result<Plan> {
        let request = Request { text: &self.request, removes: self.removes };
        let mut changes = ChangeSet::new(&context.workspace);
        for TextEdit { path, old_text, new_text } in self.blocks {
            let path = context.workspace.resolve_for_write(&path)?;
            match (changes.current(&path)?, old_text.filter(|text| !text.trim().is_empty())) {
                (Some(_), Some(old_text)) => {
                    Replacement { old_text, new_text, replace_all: None }.plan(&path, &mut changes, context)?;
                }
                (Some(old), None) => {
                    // The result depends on what the file holds.
                    context.may_read(&path)?;
                    let merged = Document::new(&old.bytes)
                        .and_then(|document| snippet::merge(path.as_path(), &document.text(), &new_text, request))
                        .with_context(|| format!("cannot edit {path}"))?;
                    let new = rewritten(&path, &old, &merged)?;
                    // What an earlier block has put in is the model's own.
                    let original = changes.original(&path)?.map(|file| file.bytes).unwrap_or_default();
                    if let Some(gap) = context.seen_files.gap_for_merge(&path, &original, &new.bytes)
                        && let Some(refusal) = refuse_with_unseen_lines(gap, &path, &mut changes, context)?
                    {
                        return Ok(refusal);
                    }
                    changes.set(&path, Some(new))?;
                }
                (None, Some(_)) => bail!("{path} does not exist. Give the path as it was shown to you."),
                (None, None) => changes.set(&path, Some(FileContents::new_file(new_text.into_bytes())))?,
            }
        }
        Ok(Plan::Edit(changes))
    }
}
