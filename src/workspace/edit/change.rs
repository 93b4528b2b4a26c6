//! Changes to files: planned in memory, shown as diffs, then made all together or not at all.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::diff::without_hunks;
use crate::protocol::{EditPart, FileDiff};
use crate::workspace::files::read::{Kind, MAX_FILE_BYTES};
use crate::workspace::files::write::Staged;
use crate::workspace::secrets::has_secret_name;
use crate::workspace::{FileContents, Workspace, WorkspacePath, file_diff};

/// One file before and after the change. `None` stands for no file.
struct Change {
    before: Option<FileContents>,
    after: Option<FileContents>,
}

/// Planned changes to files, which are held in memory until they are applied together.
pub struct ChangeSet {
    workspace: Workspace,
    files: BTreeMap<WorkspacePath, Change>,
    /// Where each moved file was, by where it goes.
    moves: BTreeMap<WorkspacePath, WorkspacePath>,
    /// The files that lose content that the model has not seen.
    unread: BTreeSet<WorkspacePath>,
}

impl ChangeSet {
    pub fn new(workspace: &Workspace) -> Self {
        Self { workspace: workspace.clone(), files: BTreeMap::new(), moves: BTreeMap::new(), unread: BTreeSet::new() }
    }

    /// Returns the file as the plan so far leaves it.
    pub fn current(&mut self, path: &WorkspacePath) -> Result<Option<FileContents>> {
        Ok(self.change(path)?.after.clone())
    }

    pub fn original(&mut self, path: &WorkspacePath) -> Result<Option<FileContents>> {
        Ok(self.change(path)?.before.clone())
    }

    pub fn set(&mut self, path: &WorkspacePath, content: Option<FileContents>) -> Result<()> {
        let change = self.change(path)?;
        if let Some(content) = &content {
            ensure!(
                content.bytes.len() as u64 <= MAX_FILE_BYTES,
                "{path} would be larger than {} MiB, the limit for changes",
                MAX_FILE_BYTES >> 20
            );
            ensure!(!content.is_hard_linked(), "{path} has other hard links, which an atomic write would cut off");
        }
        let read_only = change.before.as_ref().and_then(|before| before.mode).is_some_and(|mode| mode & 0o222 == 0);
        ensure!(!read_only, "{path} is read-only");
        change.after = content;
        Ok(())
    }

    /// Notes that a deletion and a creation are one move, so that they are shown, and left out, together.
    pub fn note_move(&mut self, from: &WorkspacePath, to: &WorkspacePath) {
        self.moves.insert(to.clone(), from.clone());
    }

    pub fn mark_unread(&mut self, path: &WorkspacePath) {
        self.unread.insert(path.clone());
    }

    /// Returns the file of each diff, in their order, with the place from which it is moved, if it is.
    fn shown_files(&self) -> Vec<(&WorkspacePath, Option<&WorkspacePath>)> {
        let is_pure = |(to, from): &(&WorkspacePath, &WorkspacePath)| {
            self.files.get(*from).is_some_and(|from| from.before.is_some() && from.after.is_none())
                && self.files.get(*to).is_some_and(|to| to.before.is_none() && to.after.is_some())
        };
        let moves: BTreeMap<_, _> = self.moves.iter().filter(is_pure).collect();
        let sources: BTreeSet<_> = moves.values().copied().collect();
        let paths = self.changes().map(|(path, _)| path).filter(|path| !sources.contains(path));
        paths.map(|path| (path, moves.get(path).copied())).collect()
    }

    pub fn diffs(&self) -> Vec<FileDiff> {
        let diff = |(path, source): (&WorkspacePath, Option<&WorkspacePath>)| {
            let change = &self.files[path];
            let mut diff =
                file_diff(path.to_string(), self.files[source.unwrap_or(path)].before.as_ref(), change.after.as_ref());
            if let Some(source) = source {
                let others = diff.remark.replace(format!("renamed from {source}"));
                if let Some(others) = others {
                    diff.add_remark(&others);
                }
                diff.is_secret |= has_secret_name(source.as_path());
            }
            if self.unread.contains(path) {
                diff.is_unread = true;
                diff.add_remark("the model has not read what this replaces");
            }
            diff
        };
        self.shown_files().into_iter().map(diff).collect()
    }

    /// Returns the plan without some parts of its `diffs`. Those are the diffs that the user has seen: a second
    /// comparison, which has a time limit, might cut the hunks differently.
    pub fn without(mut self, diffs: &[FileDiff], left_out: &BTreeSet<EditPart>) -> Result<Self> {
        let shown = self.shown_files();
        let is_known = |part: &EditPart| part.file < shown.len().min(diffs.len());
        ensure!(left_out.iter().all(is_known), "the answer names a file that the edit does not have");
        let mut dropped = Vec::new();
        let mut reduced = Vec::new();
        for (file, ((path, source), diff)) in shown.into_iter().zip(diffs).enumerate() {
            let parts = left_out.range(EditPart::whole(file)..EditPart::whole(file + 1));
            // A part that names no hunk is the whole file, and makes this `None`.
            let Some(hunks) = parts.map(|part| part.hunk).collect::<Option<BTreeSet<_>>>() else {
                dropped.extend([path].into_iter().chain(source).cloned());
                continue;
            };
            if !hunks.is_empty() {
                let sides = self.files[source.unwrap_or(path)].before.as_ref().zip(self.files[path].after.as_ref());
                let bytes =
                    sides.and_then(|(before, after)| without_hunks(&before.bytes, &after.bytes, &diff.hunks, &hunks));
                let bytes = bytes.with_context(|| format!("{path} cannot be changed in part. No file was changed."))?;
                reduced.push((path.clone(), bytes));
            }
        }
        // A moved file stays where it is unless it arrives, also when the move shows as a deletion and another change.
        for (to, from) in &self.moves {
            let is_lost = dropped.contains(to) && !dropped.contains(from) && self.files.contains_key(from);
            ensure!(!is_lost, "{from} is moved to {to}, so {to} alone cannot be left out. No file was changed.");
        }
        for path in dropped {
            self.files.remove(&path);
        }
        for (path, bytes) in reduced {
            if let Some(after) = self.files.get_mut(&path).and_then(|change| change.after.as_mut()) {
                after.bytes = bytes;
            }
        }
        Ok(self)
    }

    /// Returns each changed file as it was.
    pub fn originals(&self) -> impl Iterator<Item = (&WorkspacePath, Option<&FileContents>)> {
        self.changes().map(|(path, change)| (path, change.before.as_ref()))
    }

    /// Returns each file that is written, with its old and its new bytes.
    pub fn contents(&self) -> impl Iterator<Item = (&WorkspacePath, &[u8], &[u8])> {
        self.changes().filter_map(|(path, change)| {
            let before = change.before.as_ref().map_or(&[][..], |before| &before.bytes);
            Some((path, before, &change.after.as_ref()?.bytes[..]))
        })
    }

    /// Returns each file that is removed, with its bytes.
    pub fn removals(&self) -> impl Iterator<Item = (&WorkspacePath, &[u8])> {
        self.changes()
            .filter(|(_, change)| change.after.is_none())
            .filter_map(|(path, change)| Some((path, &change.before.as_ref()?.bytes[..])))
    }

    /// Returns each file that the plan has looked at, as it was.
    pub fn considered(&self) -> impl Iterator<Item = (&WorkspacePath, &[u8])> {
        self.files.iter().filter_map(|(path, change)| Some((path, &change.before.as_ref()?.bytes[..])))
    }

    /// Makes the changes, but writes nothing unless every file is still as it was when the plan was made.
    pub fn apply(&self) -> Result<()> {
        let folders: BTreeSet<_> = self.changes().flat_map(|(path, _)| path.folders()).collect();
        let new: Vec<_> =
            folders.into_iter().filter(|folder| matches!(self.workspace.kind(folder), Ok(Kind::Absent))).collect();
        let written = self.write();
        if written.is_err() {
            for folder in new.iter().rev() {
                // A new folder that somebody has put a file in stays.
                let _ = self.workspace.remove_folder(folder);
            }
        }
        written
    }

    /// Stages, checks and installs the files. The slow part comes first, so that a full disk changes nothing, and the
    /// check is as late as it can be.
    fn write(&self) -> Result<()> {
        let stage = |(path, change): (_, &Change)| {
            let staged = change.after.as_ref().map(|content| self.workspace.stage(path, content)).transpose();
            staged.map_err(|error| anyhow!("cannot write {path}: {error}. No file was changed."))
        };
        let staged = self.changes().map(stage).collect::<Result<Vec<_>>>()?;
        for (path, change) in self.changes() {
            let unchanged = self.workspace.read_file(path).is_ok_and(|current| current == change.before);
            ensure!(unchanged, "{path} changed after this edit was planned. No file was changed. Read it again.");
        }
        for (done, ((path, _), staged)) in self.changes().zip(staged).enumerate() {
            let Err(error) = staged.map_or_else(|| self.workspace.put(path, None), Staged::install) else { continue };
            let mut stuck = Vec::new();
            for (path, change) in self.changes().take(done) {
                if self.workspace.put(path, change.before.as_ref()).is_err() {
                    stuck.push(path.to_string());
                }
            }
            if stuck.is_empty() {
                bail!("cannot write {path}: {error}. No file was changed.");
            }
            bail!("cannot write {path}: {error}. These were changed and could not be restored: {}", stuck.join(", "));
        }
        Ok(())
    }

    fn changes(&self) -> impl Iterator<Item = (&WorkspacePath, &Change)> {
        self.files.iter().filter(|(_, change)| change.before != change.after)
    }

    fn change(&mut self, path: &WorkspacePath) -> Result<&mut Change> {
        use std::collections::btree_map::Entry;
        Ok(match self.files.entry(path.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let before = self.workspace.read_file(path)?;
                place.insert(Change { after: before.clone(), before })
            }
        })
    }
}
