//! Keeps a worktree's work as a branch.
//!
//! Unlike a snapshot, a branch holds what `git add` would store: converted line endings, and submodules as commits.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::git::{self, Git};
use super::record::{Branch, Direction, Record};
use super::snapshot::{self, Listing, Snapshot};
use super::{Worktree, files, ignored, nested};
use crate::workspace::git::{Filters, folder};

impl Worktree {
    /// Commits the work to a branch, which is new or was made for this worktree. A submodule with changes gets a
    /// branch of the same name. Returns a sentence for the user.
    pub fn keep_as_branch(&self, branch: &str, message: &str) -> Result<String> {
        let record = self.present_record()?;
        let git = Git::open(&self.checkout)?;
        let reference = format!("refs/heads/{branch}");
        let is_reserved = branch.starts_with('-') || ["HEAD", "@"].contains(&branch) || branch.contains('\0');
        ensure!(!is_reserved && git.succeeds(&["check-ref-format", &reference])?, "{branch} is no valid branch name");
        let base = Snapshot::load(&git, record.base())?;
        let start = Snapshot::load(&git, &record.start.snapshot)?;
        let present = self.snapshot(&git, &Listing::of(&self.folder)?, &base)?;
        let mut committer = Committer {
            worktree: self,
            record: &record,
            branch,
            message,
            changed: present.changes(&start).into_iter().cloned().collect(),
            tips: Vec::new(),
            left_out: Vec::new(),
        };
        committer.commit(Path::new(""))?;

        // A branch that lacks some of the work must not be said to hold it.
        let is_whole = committer.left_out.is_empty();
        let snapshot = if is_whole { present.tree } else { String::new() };
        let mut submodules = Vec::new();
        for Tip { git, place, previous, commit } in committer.tips {
            git.run(&["update-ref", "--no-deref", &reference, &commit, &previous.unwrap_or_default()], b"")?;
            let made =
                Branch { name: branch.to_owned(), repository: place.clone(), commit, snapshot: snapshot.clone() };
            self.update(|record| {
                record.branches.retain(|other| other.name != made.name || other.repository != made.repository);
                record.branches.push(made);
            })?;
            if place != Path::new("") {
                submodules.push(place);
            }
        }

        let mut sentence = format!("Kept the work of {} as the branch {branch}.", self.name);
        if record.start.has_uncommitted_changes {
            sentence += " It also holds the uncommitted changes that the checkout had when the worktree was made.";
        }
        if record.has_advanced(Direction::ToWorktree) {
            sentence += " It also holds the changes that were later taken in from the checkout.";
        }
        if !submodules.is_empty() {
            sentence +=
                &format!(" These submodules have a branch of that name too: {}.", files::name_some(&submodules));
        }
        if !is_whole {
            sentence += &format!(" It lacks these nested repositories: {}.", files::name_some(&committer.left_out));
        }
        Ok(sentence)
    }
}

/// Where the branch is to point in one repository.
struct Tip {
    git: Git,
    place: PathBuf,
    previous: Option<String>,
    commit: String,
}

/// Makes all commits before any branch is moved, so that a refusal changes nothing.
struct Committer<'a> {
    worktree: &'a Worktree,
    record: &'a Record,
    branch: &'a str,
    message: &'a str,
    /// The files that differ from the worktree's start.
    changed: BTreeSet<PathBuf>,
    tips: Vec<Tip>,
    /// The nested repositories with changes that a branch cannot hold.
    left_out: Vec<PathBuf>,
}

impl Committer<'_> {
    /// Commits the repository at `place`, after its submodules, and returns the commit.
    fn commit(&mut self, place: &Path) -> Result<String> {
        let git = Git::open(&self.worktree.folder.join(place))?;
        let head = git.head()?;
        let tree = self.write_tree(&git, place)?;
        let tree_of = |commit: &str| git.text(&["rev-parse", &format!("{commit}^{{tree}}")]);
        let is_committed = tree_of(&head)? == tree;
        if place != Path::new("") && is_committed && !self.has_changes_in(place) {
            return Ok(head);
        }
        let original = Git::open(&self.worktree.checkout.join(place))?;
        let previous = self.previous_tip(&original, place)?;
        let is_ancestor = |older: &str, newer: &str| git.succeeds(&["merge-base", "--is-ancestor", older, newer]);
        let parents = match previous.as_deref() {
            Some(previous) if is_ancestor(&head, previous)? => vec![previous],
            Some(previous) if !is_ancestor(previous, &head)? => vec![previous, &head],
            _ => vec![head.as_str()],
        };
        let commit = match parents[..] {
            [parent] if tree_of(parent)? == tree => parent.to_owned(),
            _ => git.commit(&tree, &parents, self.message)?,
        };
        if place != Path::new("") {
            nested::hand_back(&git, &original, &commit)?;
        }
        self.tips.push(Tip { git: original, place: place.to_owned(), previous, commit: commit.clone() });
        Ok(commit)
    }

    /// Returns where the branch is now, having checked that it is ours to move.
    fn previous_tip(&self, git: &Git, place: &Path) -> Result<Option<String>> {
        let name = self.branch;
        let listing = git.text(&["worktree", "list", "--porcelain"])?;
        let is_checked_out = listing.lines().any(|line| line.strip_prefix("branch refs/heads/") == Some(name));
        let tip = git.resolve(&format!("refs/heads/{name}"))?;
        if let Some(tip) = &tip {
            let is_ours = |made: &Branch| made.name == name && made.repository == place && made.commit == *tip;
            let repository = self.worktree.checkout.join(place);
            ensure!(self.record.branches.iter().any(is_ours), "{} already has a branch {name}", repository.display());
        }
        ensure!(!is_checked_out, "the branch {name} is checked out, so choose another name");
        Ok(tip)
    }

    /// Stages the files in a copy of the index, and returns its tree.
    fn write_tree(&mut self, git: &Git, place: &Path) -> Result<String> {
        let scratch = self.worktree.records.scratch(&self.worktree.name)?;
        let index = scratch.path().join("index");
        if let Ok(original) = git.git_dir.join("index").metadata() {
            fs::copy(git.git_dir.join("index"), &index)?;
            // Git tells by the time of the index which entries are too recent to trust.
            fs::File::open(&index)?.set_modified(original.modified()?)?;
        }
        let staging = git.with_index(index);
        let (submodules, _) = snapshot::index_paths(git)?;
        let mut paths: BTreeSet<_> = git.list(&["--modified", "--others", "--exclude-standard"])?.into_iter().collect();
        // These stay out even if the worktree no longer ignores them.
        if let Ok(original) = Git::open(&self.worktree.checkout.join(place)) {
            for path in ignored::included(&original)? {
                paths.remove(&path);
            }
        }
        let mut written = Vec::new();
        let mut deleted = Vec::new();
        for path in paths {
            match files::metadata(&git.top, &path)? {
                Some(metadata) if files::has_content(&metadata) => written.push(path),
                Some(_) if submodules.contains(&path) => {}
                Some(_) if folder(&git.top.join(&path)).is_some() => self.leave_out(place.join(path)),
                _ => deleted.push(path),
            }
        }
        let written = self.without_filtered(git, place, written)?;
        staging.run(&["update-index", "--force-remove", "-z", "--stdin"], &git::path_list(&deleted))?;
        staging.run(&["update-index", "--add", "--replace", "-z", "--stdin"], &git::path_list(&written))?;
        for submodule in submodules {
            let is_folder = files::metadata(&git.top, &submodule)?.is_some_and(|metadata| metadata.is_dir());
            let lender = |inner| nested::lender(&self.worktree.checkout, &place.join(&submodule), &inner);
            if is_folder && Git::open(&git.top.join(&submodule)).ok().and_then(lender).is_some() {
                let commit = self.commit(&place.join(&submodule))?;
                let entry = [format!("160000 {commit}\t").into_bytes(), git::path_list([&submodule])].concat();
                staging.run(&["update-index", "-z", "--index-info"], &entry)?;
            } else if is_folder {
                self.leave_out(place.join(submodule));
            }
        }
        staging.text(&["write-tree"])
    }

    /// Drops the files that Git would pass through a filter. Stored without it, a large file would be in the history
    /// and an encrypted one in the clear, so a change to one is refused.
    fn without_filtered(&self, git: &Git, place: &Path, mut paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let attributes = git.run(&Filters::ATTRIBUTE_ARGUMENTS, &git::path_list(&paths))?;
        let filtered: BTreeSet<_> = git.filters.filtered_paths(&attributes).into_iter().map(git::path).collect();
        let changed = filtered.iter().map(|path| place.join(path)).filter(|path| self.changed.contains(path));
        let changed: Vec<_> = changed.collect();
        ensure!(
            changed.is_empty(),
            "these files need a Git filter, which zcoder-gui does not run, so git add them in the worktree first: {}",
            files::name_some(&changed)
        );
        paths.retain(|path| !filtered.contains(path));
        Ok(paths)
    }

    fn leave_out(&mut self, place: PathBuf) {
        if self.has_changes_in(&place) {
            self.left_out.push(place);
        }
    }

    fn has_changes_in(&self, place: &Path) -> bool {
        self.changed.iter().any(|path| path.starts_with(place))
    }
}
