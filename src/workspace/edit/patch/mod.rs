//! Patches: unified and context diffs, bare `@@` hunks and the `*** Begin Patch` form.

mod conflicts;
mod context_form;
mod envelope;
mod fragment;
mod hunks;
mod misquote;
mod placeholder;
mod replacement;
mod revision;
pub mod snippet;
mod unified;

use anyhow::{Context, Result, bail, ensure};
use hunks::Hunk;
pub use placeholder::find_omission;
pub use replacement::{replace, replace_all};

use crate::workspace::{ChangeSet, Document, FileContents, Workspace};

/// The most hunks in a patch, as each may cost a search of its file. A file without hunks counts as one.
const MAX_HUNKS: usize = 4096;

/// What a patch does to one file. No old path creates it, and no new path deletes it.
#[derive(Debug, Default)]
pub struct FilePatch {
    old: Option<String>,
    new: Option<String>,
    /// The old file stays.
    copy: bool,
    executable: Option<bool>,
    /// What else the headers of a plain diff can mean, likeliest first.
    other_names: Vec<String>,
    /// The name without the folders that `diff -r` was given.
    tail: Option<String>,
    /// `diff -N` dates a file that is gone at the epoch.
    may_vanish: bool,
    hunks: Vec<Hunk>,
}

impl FilePatch {
    pub fn old_path(&self) -> Option<&str> {
        self.old.as_deref()
    }

    /// Returns whether the old file's content ends up under another name.
    pub fn moves_content(&self) -> bool {
        self.new.is_some() && self.old != self.new
    }

    /// Returns whether it deletes a file without quoting any of it.
    pub fn deletes_blindly(&self) -> bool {
        self.new.is_none() && self.hunks.is_empty()
    }

    /// Of the names that a plain diff can mean, takes the first that exists, or for a new file the first whose top
    /// folder does.
    fn settle_name(&mut self, workspace: &Workspace, takes_tails: bool) {
        let names = || self.new.iter().chain(&self.other_names).chain(&self.tail);
        let exists = |name: &str| workspace.resolve_existing(name).is_ok();
        let has_a_place = |name: &&String| name.split_once('/').is_none_or(|(top, _)| !top.is_empty() && exists(top));
        let chosen = self
            .tail
            .as_ref()
            .filter(|_| takes_tails)
            .or_else(|| names().find(|name| exists(name)))
            .or_else(|| names().find(has_a_place))
            .or(names().last());
        if let Some(name) = chosen.filter(|_| !self.other_names.is_empty() && self.old == self.new).cloned() {
            self.old = Some(name.clone());
            self.new = Some(name);
        }
    }

    /// Applies the hunks to a file's bytes. A real diff shows a byte-order mark as a part of the first line, and may
    /// add or remove it.
    fn apply(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        let shows_mark = self.hunks.iter().flat_map(|hunk| &hunk.lines).any(|line| line.text.starts_with('\u{feff}'));
        let quotes_mark = self
            .hunks
            .iter()
            .flat_map(|hunk| &hunk.lines)
            .any(|line| line.side != hunks::Side::New && line.text.starts_with('\u{feff}'));
        let is_exact = shows_mark && quotes_mark == bytes.starts_with("\u{feff}".as_bytes());
        hunks::apply(&if is_exact { Document::with_mark_as_text(bytes) } else { Document::new(bytes) }?, &self.hunks)
    }
}

pub fn parse(text: &str, workspace: &Workspace) -> Result<Vec<FilePatch>> {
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
    let hunks: usize = files.iter().map(|file| file.hunks.len().max(1)).sum();
    ensure!(hunks <= MAX_HUNKS, "the patch has {hunks} hunks, and the limit is {MAX_HUNKS}. Send it in parts.");
    // What is clear of one file holds for all.
    let exists = |name: &Option<String>| name.as_ref().is_some_and(|name| workspace.resolve_existing(name).is_ok());
    let takes_tails = files.iter().any(|file| exists(&file.tail) && !exists(&file.new));
    for file in &mut files {
        file.settle_name(workspace, takes_tails);
    }
    // A new file has no context, so a blank line in it has only lost its `+`.
    let new_lines = files
        .iter_mut()
        .filter(|file| file.old.is_none())
        .flat_map(|file| &mut file.hunks)
        .flat_map(|hunk| &mut hunk.lines);
    for line in new_lines.filter(|line| line.text.is_empty()) {
        line.side = hunks::Side::New;
    }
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
    // Git copies a file as it was, whatever else the patch does to it.
    let existing = source
        .as_ref()
        .map(|source| if file.copy { changes.original(source) } else { changes.current(source) })
        .transpose()?
        .flatten();
    // `diff -N` names both sides of a new file.
    let creates = source.is_none() || (!file.hunks.is_empty() && file.hunks.iter().all(Hunk::starts_a_file));
    let mut content = match existing {
        Some(content) => content,
        None if creates => FileContents::new_file(Vec::new()),
        None => bail!("the file does not exist. To create it, use `--- /dev/null`."),
    };
    if !file.hunks.is_empty() {
        content.bytes = file.apply(&content.bytes)?;
    }
    content.mode = match (file.executable, content.mode) {
        (Some(true), mode) => Some(mode.map_or(0o755, |mode| mode | (mode & 0o444) >> 2)),
        (Some(false), mode) => mode.map(|mode| mode & !0o111),
        (None, mode) => mode,
    };
    if let Some(source) = source.as_ref().filter(|_| source != target && !file.copy) {
        changes.set(source, None)?;
        if let Some(target) = &target {
            changes.note_move(source, target);
        }
    }
    match &target {
        Some(path) if source != target && changes.current(path)?.is_some() => bail!("{path} already exists"),
        Some(path) => changes.set(path, Some(content).filter(|content| !(file.may_vanish && content.bytes.is_empty()))),
        None if file.hunks.is_empty() || Document::new(&content.bytes)?.lines().is_empty() => Ok(()),
        None => bail!("it deletes the file, which has more lines than the patch removes"),
    }
}
