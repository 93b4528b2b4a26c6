//! Stages and unstages files and hunks. A hunk is known by its lines in the work tree, whatever it was compared with.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::status::{Blob, Entry, GitStatus};
use super::{FileChange, bytes_of};
use crate::protocol::{ChangeKind, Hunk, Staging};
use crate::workspace::edit::diff::{LineChange, differences};

impl GitStatus {
    /// Returns how much of a file is staged, and if that is a part, how much of each hunk.
    pub(super) fn staging_of(&self, file: &FileChange) -> (Staging, Vec<Staging>) {
        let Some(entry) = self.entries.get(&file.path) else { return Default::default() };
        let staging = staging(entry.is_staged, entry.is_unstaged);
        let versions = (staging == Staging::Partial).then(|| self.versions(file, entry).ok()).flatten();
        let hunks = versions.map(|versions| {
            let lines = ThreeWay::new(&versions);
            let of_hunk = |hunk| staging_in(&lines, &new_lines(&hunk));
            file.diff.hunks.iter().map(of_hunk).collect()
        });
        (staging, hunks.unwrap_or_default())
    }

    pub fn lists(&self, file: &FileChange) -> bool {
        self.entries.contains_key(&file.path)
    }

    /// Returns why a file cannot be staged or unstaged, if it cannot.
    pub fn obstacle(&self, file: &FileChange) -> Option<&'static str> {
        self.entries.get(&file.path).map_or(Some("committed already, or ignored"), |entry| entry.obstacle)
    }

    /// Makes the index of whole files that of the work tree if `stages`, and otherwise that of the last commit.
    pub fn set_files(&self, files: &[&FileChange], stages: bool) -> Result<()> {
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

    /// Stages or unstages one hunk, and leaves the rest of the file's index as it is.
    pub fn set_hunk(&self, file: &FileChange, hunk: usize, stages: bool) -> Result<()> {
        let entry = self.entries.get(&file.path).context("there is nothing to stage")?;
        if file.diff.kind != ChangeKind::Modify {
            return self.set_files(&[file], stages);
        }
        let hunk = file.diff.hunks.iter().nth(hunk).context("there is no such hunk")?;
        let versions = self.versions(file, entry)?;
        let lines = ThreeWay::new(&versions);
        let place = new_lines(&hunk);
        let content = if stages { lines.with_staged(&place) } else { lines.with_unstaged(&place) };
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

fn staging_in(lines: &ThreeWay, place: &Range<usize>) -> Staging {
    staging(lines.staged_at(place).next().is_some(), lines.unstaged_at(place).next().is_some())
}

/// Returns what stands before a name in the input of `git update-index --index-info`.
fn index_fields(blob: &Blob) -> Vec<u8> {
    format!("{:o} {}\t", blob.mode, blob.id).into_bytes()
}

/// Returns the indices of a hunk's lines in the new file.
fn new_lines(hunk: &Hunk) -> Range<usize> {
    let start = hunk.header.new.start.saturating_sub(1);
    start..start + hunk.header.new.len()
}

/// The lines of a file in the last commit, the index and the work tree, with the changes from each to the next.
struct ThreeWay<'a> {
    committed: Vec<&'a [u8]>,
    indexed: Vec<&'a [u8]>,
    current: Vec<&'a [u8]>,
    staged: Vec<LineChange>,
    unstaged: Vec<LineChange>,
}

impl<'a> ThreeWay<'a> {
    fn new(versions: &'a [Vec<u8>; 3]) -> Self {
        let [committed, indexed, current] =
            versions.each_ref().map(|bytes| Vec::from_iter(bytes.split_inclusive(|byte| *byte == b'\n')));
        let staged = differences(&committed, &indexed);
        let unstaged = differences(&indexed, &current);
        Self { committed, indexed, current, staged, unstaged }
    }

    /// Returns the unstaged changes that touch some lines of the work tree.
    fn unstaged_at(&self, place: &Range<usize>) -> impl Iterator<Item = &LineChange> {
        self.unstaged.iter().filter(|(.., new)| touches(new, place))
    }

    /// Returns the staged changes that touch what the index has in the place of some lines of the work tree.
    fn staged_at(&self, place: &Range<usize>) -> impl Iterator<Item = &LineChange> {
        let in_index = |line: usize| {
            let above = self.unstaged.iter().rfind(|(.., new)| new.end <= line);
            above.map_or(line, |(_, old, new)| old.end + line - new.end)
        };
        let mut place_in_index = in_index(place.start)..in_index(place.end);
        for (_, old, _) in self.unstaged_at(place) {
            place_in_index = place_in_index.start.min(old.start)..place_in_index.end.max(old.end);
        }
        self.staged.iter().filter(move |(.., new)| touches(new, &place_in_index))
    }

    fn with_staged(&self, place: &Range<usize>) -> Vec<u8> {
        self.index_with(self.unstaged_at(place).map(|(_, old, new)| (old, &self.current[new.clone()])))
    }

    fn with_unstaged(&self, place: &Range<usize>) -> Vec<u8> {
        self.index_with(self.staged_at(place).map(|(_, old, new)| (new, &self.committed[old.clone()])))
    }

    /// Returns the content of the index with some of its lines replaced. The replacements come in order.
    fn index_with<'b>(&'b self, replacements: impl Iterator<Item = (&'b Range<usize>, &'b [&'a [u8]])>) -> Vec<u8> {
        let mut content = Vec::new();
        let mut copied = 0;
        for (replaced, lines) in replacements {
            content.extend(self.indexed[copied..replaced.start].concat());
            content.extend(lines.concat());
            copied = replaced.end;
        }
        content.extend(self.indexed[copied..].concat());
        content
    }
}

/// Returns whether a change concerns a place. One that leaves no lines also does if it lies at the place's edge.
fn touches(change: &Range<usize>, place: &Range<usize>) -> bool {
    if change.is_empty() {
        (place.start..=place.end).contains(&change.start)
    } else {
        change.start < place.end && place.start < change.end
    }
}
