//! Stages and unstages files and hunks. A hunk is known by its lines in the work tree, whatever it was compared with.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::status::{Blob, Entry, GitStatus};
use super::three_way::ThreeWay;
use super::{FileChange, bytes_of};
use crate::protocol::{ChangeKind, Staging};

impl GitStatus {
    /// Returns how much of a file's change is staged, and if the file is staged in part, how much of each hunk.
    pub(super) fn staging_of(&self, file: &FileChange) -> (Staging, Vec<Staging>) {
        let Some(entry) = self.entries.get(&file.path) else { return Default::default() };
        let whole = staging(entry.is_staged, entry.is_unstaged);
        let Some(versions) = (whole == Staging::Partial).then(|| self.versions(file, entry).ok()).flatten() else {
            return (whole, Vec::new());
        };
        let lines = ThreeWay::new(&versions);
        let places = lines.places(file);
        let hunks = places.iter().map(|places| staging_in(&lines, places)).collect();
        (if lines.has_other_changes(file) { staging_in(&lines, &places.concat()) } else { whole }, hunks)
    }

    /// Returns how much of a hunk is staged, or of all of the file's change.
    pub fn staging_of_part(&self, file: &FileChange, hunk: Option<usize>) -> Staging {
        let (whole, hunks) = self.staging_of(file);
        hunk.and_then(|hunk| hunks.get(hunk).copied()).unwrap_or(whole)
    }

    pub fn lists(&self, file: &FileChange) -> bool {
        self.entries.contains_key(&file.path)
    }

    /// Returns why a file cannot be staged or unstaged, if it cannot.
    pub fn obstacle(&self, file: &FileChange) -> Option<&'static str> {
        self.entries.get(&file.path).map_or(Some("committed already, or ignored"), |entry| entry.obstacle)
    }

    /// Stages or unstages the changes to some files, and no other change that those files have.
    pub fn set_changes(&self, files: &[&FileChange], stages: bool) -> Result<()> {
        let entries = || files.iter().filter_map(|file| Some((*file, self.entries.get(&file.path)?)));
        let committed = self.read_blobs(entries().filter_map(|(_, entry)| entry.committed.as_ref()))?;
        let mut whole = Vec::new();
        let mut in_part = Vec::new();
        for (file, entry) in entries() {
            let is_whole = match (&file.sides, &entry.committed) {
                (Ok([Some(before), Some(_)]), Some(blob)) => {
                    committed.get(&blob.id) == Some(&before.bytes) || self.checked_out(entry, blob)? == before.bytes
                }
                _ => true,
            };
            if is_whole {
                whole.push(file);
            } else {
                let versions = self.versions(file, entry).with_context(|| {
                    format!("{} has other changes too, which /diff uncommitted shows", file.diff.path)
                })?;
                in_part.push((file, entry, versions));
            }
        }
        for (file, entry, versions) in in_part {
            self.set_lines(file, entry, &versions, None, stages)?;
        }
        self.set_files(&whole, stages)
    }

    /// Makes the index of whole files that of the work tree if `stages`, and otherwise that of the last commit.
    fn set_files(&self, files: &[&FileChange], stages: bool) -> Result<()> {
        let mut input = Vec::new();
        for entry in files.iter().filter_map(|file| self.entries.get(&file.path)) {
            if !stages {
                // A mode of zero removes the entry, whatever the id.
                let removed = entry.indexed.clone().map(|blob| Blob { mode: 0, ..blob });
                let Some(blob) = entry.committed.clone().or(removed) else { continue };
                input.extend(index_fields(&blob));
            }
            input.extend(entry.name.iter().chain(&[0]));
        }
        let options: &[_] = if stages { &["--add", "--remove", "--replace", "--stdin"] } else { &["--index-info"] };
        self.repository.run_unfiltered(&[&["update-index", "-z"], options].concat(), &input).map(drop)
    }

    /// Stages or unstages one hunk, or else all of a file's change. The rest of the file's index stays as it is.
    pub fn set_part(&self, file: &FileChange, hunk: Option<usize>, stages: bool) -> Result<()> {
        let entry = self.entries.get(&file.path).context("there is nothing to stage")?;
        if hunk.is_none() || file.diff.kind != ChangeKind::Modify {
            return self.set_changes(&[file], stages);
        }
        self.set_lines(file, entry, &self.versions(file, entry)?, hunk, stages)
    }

    fn set_lines(
        &self,
        file: &FileChange,
        entry: &Entry,
        versions: &[Vec<u8>; 3],
        hunk: Option<usize>,
        stages: bool,
    ) -> Result<()> {
        let lines = ThreeWay::new(versions);
        let places = lines.places(file);
        let places = hunk
            .map_or_else(|| Some(places.concat()), |hunk| places.get(hunk).cloned())
            .context("there is no such hunk")?;
        let content = if stages { lines.with_staged(&places) } else { lines.with_unstaged(&places) };
        let name = format!("--path={}", str::from_utf8(&entry.name).context("its name is not UTF-8")?);
        let id = self.repository.run_unfiltered(&["hash-object", "-w", "--stdin", &name], &content)?;
        let mode = entry.indexed.as_ref().or(entry.committed.as_ref()).map_or(0o100_644, |blob| blob.mode);
        let blob = Blob { mode, id: String::from_utf8_lossy(id.trim_ascii()).into_owned() };
        let input = [&index_fields(&blob), &entry.name[..], &[0]].concat();
        self.repository.run_unfiltered(&["update-index", "-z", "--index-info"], &input).map(drop)
    }

    /// Returns a file as it is in the last commit, the index and the work tree.
    fn versions(&self, file: &FileChange, entry: &Entry) -> Result<[Vec<u8>; 3]> {
        let Ok([_, current]) = &file.sides else { bail!("{} can only be staged whole", file.diff.path) };
        let content = |blob: &Option<Blob>| blob.as_ref().map_or(Ok(Vec::new()), |blob| self.checked_out(entry, blob));
        let versions =
            [content(&entry.committed)?, content(&entry.indexed)?, bytes_of(current).unwrap_or_default().to_vec()];
        // The lines of UTF-16 do not end where its bytes say.
        ensure!(!versions.iter().any(|bytes| bytes.contains(&0)), "{} can only be staged whole", file.diff.path);
        Ok(versions)
    }
}

fn staging(has_staged: bool, has_unstaged: bool) -> Staging {
    match (has_staged, has_unstaged) {
        (true, true) => Staging::Partial,
        (true, false) => Staging::Staged,
        (false, true) => Staging::Unstaged,
        (false, false) => Staging::NotApplicable,
    }
}

fn staging_in(lines: &ThreeWay, places: &[Range<usize>]) -> Staging {
    staging(lines.staged_at(places).next().is_some(), lines.unstaged_at(places).next().is_some())
}

/// Returns what stands before a name in the input of `git update-index --index-info`.
fn index_fields(blob: &Blob) -> Vec<u8> {
    format!("{:o} {}\t", blob.mode, blob.id).into_bytes()
}
