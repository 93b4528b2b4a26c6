//! What every planned edit has to pass, so that it destroys nothing that the model has not seen or has only abridged.

use anyhow::{Result, bail, ensure};

use super::hooks::ToolHook;
use super::seen_files::Gap;
use super::{Context, Plan};
use crate::protocol::{Excerpt, fenced};
use crate::workspace::edit::patch::find_omission;
use crate::workspace::files::encoding::{ESCAPES_EXPLAINED, Encoding, decode, text_of};
use crate::workspace::{ChangeSet, WorkspacePath};

/// A refusal's own words take this much of a result.
const WORDING_BYTES: usize = 400;
/// In a file of at most this size, the lines that the model has missed are shown with all the rest.
const SHORT_FILE_BYTES: usize = 2000;

/// Returns the refusal that shows the model what it has missed. If that is secret or too long, the change is marked
/// instead, and only the user can allow it.
pub(super) fn refuse_with_unseen_lines(
    gap: Gap,
    path: &WorkspacePath,
    changes: &mut ChangeSet,
    context: &Context,
) -> Result<Option<Plan>> {
    let content = changes.original(path)?.map(|file| file.bytes).unwrap_or_default();
    let text = text_of(&content);
    let total = text.lines().count();
    let lines = if text.len() <= SHORT_FILE_BYTES { 1..=total } else { gap.lines };
    let shown: String = text.split_inclusive('\n').take(*lines.end()).skip(lines.start() - 1).collect();
    if shown.len() + WORDING_BYTES > context.output_limit || context.may_read(path).is_err() {
        changes.mark_unread(path);
        return Ok(None);
    }
    context.seen_files.show(path, &content, &shown);
    let part = if lines == (1..=total) {
        "It holds".to_owned()
    } else {
        format!("Lines {} to {} are", lines.start(), lines.end())
    };
    let mut text = format!(
        "Error: {path} was not changed, since {}. {part}:\n{}\nMake the edit again, and keep what should stay.",
        gap.cause,
        fenced("", &shown.replace("\r\n", "\n"))
    );
    if decode(&content).is_some_and(|decoded| decoded.encoding == Encoding::Unknown) {
        text += &format!(" The file {ESCAPES_EXPLAINED}");
    }
    Ok(Some(Plan::Unread { text, of: Excerpt { path: path.to_string(), numbered: false } }))
}

/// The hook that refuses to write the stars of a masked key, and words that stand for lines which were left out.
pub struct EditGuards;

impl ToolHook for EditGuards {
    fn before_tool(&self, plan: &Plan, context: &Context) -> Result<()> {
        let Plan::Edit(changes) = plan else { return Ok(()) };
        for (path, before, after) in changes.contents() {
            let [before, after] = [before, after].map(text_of);
            let keys = &context.exec_policy.keys;
            ensure!(
                keys.count_masks(&after) <= keys.count_masks(&before),
                "this would put in {path} a key that was shown to you as stars. Leave the key's line as it is, with replace_text."
            );
            if let Some(line) = find_omission(&before, &after) {
                bail!(
                    "`{line}` would take the place of real code in {path}. Change just the part that differs, with replace_text. If that code should go, leave out this comment."
                );
            }
        }
        Ok(())
    }
}
