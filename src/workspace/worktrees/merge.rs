//! Plans a three-way merge of a snapshot's changes into a folder, file by file.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::files::{self, Content};
use super::git::Git;
use super::record::Direction;
use super::snapshot::Snapshot;

/// Git takes a file for binary if it has a zero among this many bytes at its start.
const SNIFFED_BYTES: usize = 8000;

/// What to write on one side so that it has the other's changes.
pub struct Merge {
    /// Deletions come first, since a file may take the place of a folder that they empty, or a folder that of a file.
    pub files: Vec<MergedFile>,
    pub conflicts: Vec<String>,
    top: PathBuf,
    /// The snapshot that is the base once the files are written.
    pub(super) base: String,
    pub(super) direction: Direction,
}

/// One file that a merge writes or deletes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergedFile {
    /// The path from `Merge::top`.
    pub path: PathBuf,
    /// What the plan has read there.
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// The permission bits that a new file has on the side that it comes from.
    pub permissions: Option<u32>,
}

impl Merge {
    /// Returns the folder under which the files are to be written.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Gives each new file the permissions that it has at its source, so that a private file stays private.
    pub(super) fn with_permissions(mut self, at_source: impl Fn(&Path) -> Result<Option<u32>>) -> Result<Self> {
        for file in self.files.iter_mut().filter(|file| file.before.is_none()) {
            file.permissions = at_source(&file.path)?;
        }
        Ok(self)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.conflicts.is_empty()
    }
}

/// The result of merging one file.
enum Outcome {
    Clean(Option<Content>),
    /// A conflict, with the text that shows it between markers.
    Marked(Content),
    Conflict,
}

/// Plans the merge into one side.
pub struct Merger<'a> {
    pub git: &'a Git,
    /// The folder that takes the changes in.
    pub top: &'a Path,
    pub direction: Direction,
    pub scratch: &'a Path,
}

impl Merger<'_> {
    pub fn plan(&self, base: &Snapshot, source: &Snapshot) -> Result<Merge> {
        let changes = source.changes(base);
        let originals = base.contents(self.git, &changes)?;
        let incoming = source.contents(self.git, &changes)?;
        let mut planned = Vec::new();
        let mut conflicts = Vec::new();
        let mut deleted = HashSet::new();
        for ((path, original), theirs) in changes.into_iter().zip(originals).zip(incoming) {
            let before = files::read(self.top, path)?;
            let outcome = match self.merge_file(original, &before, theirs)? {
                Outcome::Clean(Some(_)) if before.is_none() && !self.has_room(path, &deleted)? => Outcome::Conflict,
                outcome => outcome,
            };
            if !matches!(outcome, Outcome::Clean(_)) {
                conflicts.push(path.to_string_lossy().into_owned());
            }
            let after = match outcome {
                Outcome::Clean(after) if after != before => after,
                Outcome::Marked(after) if self.direction == Direction::ToWorktree => Some(after),
                _ => continue,
            };
            if after.is_none() {
                deleted.insert(path.as_path());
            }
            planned.push(MergedFile { path: path.clone(), before, after, permissions: None });
        }
        conflicts.sort();
        let top = self.top.to_owned();
        Ok(Merge { files: planned, conflicts, top, base: source.tree.clone(), direction: self.direction })
    }

    /// Returns whether a new file can be put at `path` once the deletions are done.
    fn has_room(&self, path: &Path, deleted: &HashSet<&Path>) -> Result<bool> {
        if let Some(obstacle) = files::obstacle(self.top, path) {
            return Ok(deleted.contains(obstacle.as_path()));
        }
        let Some(metadata) = files::metadata(self.top, path)? else { return Ok(true) };
        if !metadata.is_dir() {
            return Ok(false);
        }
        let inside = files::walk(self.top, path, |_| true)?;
        Ok(inside.iter().all(|(path, metadata)| metadata.is_dir() || deleted.contains(path.as_path())))
    }

    fn merge_file(&self, base: Option<Content>, ours: &Option<Content>, theirs: Option<Content>) -> Result<Outcome> {
        if *ours == base || *ours == theirs {
            return Ok(Outcome::Clean(theirs));
        }
        let (Some((our_bytes, our_mode)), Some((their_bytes, their_mode))) = (as_file(ours), as_file(&theirs)) else {
            return Ok(Outcome::Conflict);
        };
        let (base_bytes, base_mode) = as_file(&base).unwrap_or_default();
        let is_executable = if their_mode == base_mode { our_mode } else { their_mode };
        let file = |bytes: &[u8]| Content::File { bytes: bytes.to_vec(), is_executable };
        if their_bytes == base_bytes || their_bytes == our_bytes {
            return Ok(Outcome::Clean(Some(file(our_bytes))));
        }
        if our_bytes == base_bytes {
            return Ok(Outcome::Clean(Some(file(their_bytes))));
        }
        let sides = [our_bytes, base_bytes, their_bytes];
        if sides.iter().any(|bytes| bytes.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0)) {
            return Ok(Outcome::Conflict);
        }
        let (text, is_clean) = self.merge_text(sides)?;
        Ok(if is_clean { Outcome::Clean(Some(file(&text))) } else { Outcome::Marked(file(&text)) })
    }

    /// Merges our text, the base's and theirs, and returns the result with whether it is free of conflicts.
    fn merge_text(&self, sides: [&[u8]; 3]) -> Result<(Vec<u8>, bool)> {
        let inputs = ["ours", "base", "theirs"].map(|name| self.scratch.join(name));
        for (input, bytes) in inputs.iter().zip(sides) {
            fs::write(input, bytes)?;
        }
        // Markers are only ever written in the worktree, so that is our side.
        let options = ["merge-file", "--stdout", "-L", "worktree", "-L", "base", "-L", "checkout"].map(OsStr::new);
        let arguments = [&options[..], &inputs.each_ref().map(|input| input.as_os_str())].concat();
        let output = self.git.output(&arguments, b"")?;
        match output.status.code() {
            Some(conflicts @ 0..=127) => Ok((output.stdout, conflicts == 0)),
            _ => bail!("git merge-file failed: {}", String::from_utf8_lossy(&output.stderr).trim()),
        }
    }
}

fn as_file(content: &Option<Content>) -> Option<(&[u8], bool)> {
    content.as_ref()?.as_file()
}
