//! Patches: unified and context diffs, bare `@@` hunks and the `*** Begin Patch` form.

mod context_form;
mod envelope;
mod hunks;
mod unified;

use anyhow::{Context, Result, bail, ensure};
use hunks::Hunk;

use super::{ChangeSet, Document, Snapshot, Workspace};

/// What a patch does to one file. No old path creates it, and no new path deletes it.
#[derive(Debug, Default)]
pub struct FilePatch {
    old: Option<String>,
    new: Option<String>,
    /// The old file stays.
    copy: bool,
    executable: Option<bool>,
    hunks: Vec<Hunk>,
}

impl FilePatch {
    pub fn old_path(&self) -> Option<&str> {
        self.old.as_deref()
    }
}

pub fn parse(text: &str) -> Result<Vec<FilePatch>> {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    while lines.pop_if(|line| line.trim_end_matches(['\r', '\n']).is_empty() || line.trim_end() == "```").is_some() {}
    let is_envelope = |line: &&str| envelope::MARKERS.iter().any(|marker| line.starts_with(marker));
    let mut files = if lines.iter().any(is_envelope) {
        envelope::parse(&lines)?
    } else if lines.iter().any(|line| line.starts_with(context_form::HUNK_START)) {
        context_form::parse(&lines)?
    } else {
        unified::parse(&lines)?
    };
    ensure!(!files.is_empty(), "no file is named in the patch. Start with `--- a/PATH`, `+++ b/PATH` and `@@`.");
    // A new file has no context, so a blank line in it has only lost its `+`.
    let new_lines = files
        .iter_mut()
        .filter(|file| file.old.is_none())
        .flat_map(|file| &mut file.hunks)
        .flat_map(|hunk| &mut hunk.lines);
    new_lines.filter(|line| line.text.is_empty()).for_each(|line| line.side = hunks::Side::New);
    Ok(files)
}

pub fn plan(workspace: &Workspace, files: &[FilePatch]) -> Result<ChangeSet> {
    let mut changes = ChangeSet::new(workspace);
    for file in files {
        let name = file.old.as_ref().or(file.new.as_ref()).context("a patch has /dev/null on both sides")?;
        plan_file(workspace, &mut changes, file)
            .with_context(|| format!("the patch for {name} failed and no file was changed"))?;
    }
    Ok(changes)
}

fn plan_file(workspace: &Workspace, changes: &mut ChangeSet, file: &FilePatch) -> Result<()> {
    let target = file.new.as_deref().map(|path| workspace.resolve_for_write(path)).transpose()?;
    let source = match file.old.as_deref() {
        Some(path) if file.old == file.new || file.copy => Some(workspace.resolve_for_write(path)?),
        Some(path) => Some(workspace.resolve_for_removal(path)?),
        None => None,
    };
    let existing = source.as_ref().map(|source| changes.current(source)).transpose()?.flatten();
    // `diff -N` names both sides of a new file.
    let creates = source.is_none() || (!file.hunks.is_empty() && file.hunks.iter().all(Hunk::starts_a_file));
    let mut content = match existing {
        Some(content) => content,
        None if creates => Snapshot::new_file(Vec::new()),
        None => bail!("the file does not exist. To create it, use `--- /dev/null`."),
    };
    if !file.hunks.is_empty() {
        content.bytes = hunks::apply(&Document::new(&content.bytes)?, &file.hunks)?;
    }
    content.mode = match (file.executable, content.mode) {
        (Some(true), mode) => Some(mode.map_or(0o755, |mode| mode | (mode & 0o444) >> 2)),
        (Some(false), mode) => mode.map(|mode| mode & !0o111),
        (None, mode) => mode,
    };
    if let Some(source) = source.as_ref().filter(|_| source != target && !file.copy) {
        changes.set(source, None)?;
    }
    match &target {
        Some(path) if source != target && changes.current(path)?.is_some() => bail!("{path} already exists"),
        Some(path) => changes.set(path, Some(content)),
        None if file.hunks.is_empty() || Document::new(&content.bytes)?.lines().is_empty() => Ok(()),
        None => bail!("it deletes the file, which has more lines than the patch removes"),
    }
}
