//! Stages and unstages what a review shows.

use anyhow::{Context as _, Result, bail, ensure};

use super::{ChangeSource, no_repository};
use crate::protocol::ChangeSelection;
use crate::util::{counted, first_few};

const MAX_NAMED_FILES: usize = 5;

/// Stages the selection if `stages`, and otherwise unstages it. Returns what to tell the user.
pub fn set_staged(source: &ChangeSource, selection: &ChangeSelection, stages: bool) -> Result<String> {
    let (comparison, status) = source.compare()?;
    let status = status.with_context(|| no_repository(source.worktree.as_ref()))?;
    let verb = if stages { "Staged" } else { "Unstaged" };
    if selection.path.is_some() {
        let file = &comparison.into_selected(selection, &source.workspace)?;
        if let Some(obstacle) = status.obstacle(file) {
            bail!("{} cannot be {} from here: {obstacle}", file.diff.path, verb.to_lowercase());
        }
        status.set_part(file, selection.hunk, stages)?;
        return Ok(format!("{verb} {}", selection.label()));
    }

    let mut files = Vec::new();
    let mut left = Vec::new();
    for file in comparison.files.iter().filter(|file| status.lists(file)) {
        // Staging everything must take in nothing that the review does not show.
        let is_secret = stages && (file.diff.is_secret || file.has_secret_name());
        let is_stale = stages && !file.is_current(&source.workspace);
        let reason = status.obstacle(file).or(is_secret.then_some("secret")).or(is_stale.then_some("changed since"));
        match reason {
            Some(reason) => left.push(format!("{} ({reason})", file.diff.path)),
            None => files.push(file),
        }
    }
    ensure!(!files.is_empty() || !left.is_empty(), "None of these changes is uncommitted");
    status.set_changes(&files, stages)?;
    let mut text = format!("{verb} {}", counted(files.len(), "file"));
    if !left.is_empty() {
        text += &format!(", but not {}", first_few(left.iter(), MAX_NAMED_FILES));
    }
    Ok(text)
}
