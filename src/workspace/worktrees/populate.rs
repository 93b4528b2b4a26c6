//! Fills a worktree's folder from the checkout, from a save or from another worktree.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git::{self, Git};
use super::record::{Direction, Phase, Saved, SavedRepository, Start};
use super::snapshot::{self, Listing, Snapshot};
use super::{Worktree, files, ignored, nested, permissions};
use crate::util::create_private_folder;
use crate::workspace::git::blocking::records;

impl Worktree {
    /// Gives the folder the checkout's present state, and makes that the base. `ignored` is a folder of
    /// ignored files to put back.
    pub(super) fn fill_from_checkout(&self, ignored: Option<&Path>) -> Result<()> {
        let git = Git::open(&self.checkout)?;
        let listing = Listing::of(&self.checkout)?;
        self.check_project_is_listed(&git, &listing)?;
        let mut copies = Vec::new();
        for (place, original) in &listing.repositories {
            let copy = self.link(original, place, &original.head()?)?;
            copy_index(original, &copy)?;
            copies.push(copy);
        }
        for path in &listing.files {
            files::copy(&self.checkout, &self.folder, path)?;
        }
        // The base is read from the copy, so that an edit made meanwhile cannot pass for the worktree's.
        let base = self.snapshot(&git, &listing, &Snapshot::default())?;
        self.pin(&git, &base.tree)?;
        self.put_back_ignored(ignored)?;
        self.finish(&copies)?;

        let head = Git::open(&self.folder)?.head()?;
        let has_uncommitted_changes = !git.succeeds(&["diff-index", "--cached", "--quiet", &head, "--"])?
            || !git.list(&["--modified", "--others", "--exclude-standard"])?.is_empty();
        self.update(|record| {
            record.phase = Phase::Present;
            record.replace_base(base.tree.clone());
            record.start = Start { snapshot: base.tree, head, has_uncommitted_changes };
        })
    }

    /// Gives the folder the state of `source`, and takes over its base.
    pub(super) fn fill_from_worktree(&self, source: &Self) -> Result<()> {
        let original = source.record()?;
        let git = Git::open(&self.checkout)?;
        let base = Snapshot::load(&git, original.base())?;
        if source.has_folder(&original) {
            let listing = Listing::of(&source.folder)?;
            let present = source.snapshot(&git, &listing, &base)?;
            let repositories = source.save_repositories(&listing)?;
            let copies = self.write_saved(&git, &present, &repositories)?;
            for path in ignored::unique(&source.folder, &self.checkout, &listing, &present)? {
                files::copy(&source.folder, &self.folder, &path)?;
            }
            self.finish(&copies)?;
        } else if let Some(saved) = source.unmerged_save(&original)? {
            self.fill_from_save(saved, source.kept_folder(&original)?.as_deref())?;
        } else {
            return self.fill_from_checkout(source.kept_folder(&original)?.as_deref());
        }
        self.pin(&git, &base.tree)?;
        self.pin(&git, &original.start.snapshot)?;
        self.update(|record| {
            record.phase = Phase::Present;
            record.first_base = base.tree;
            record.start = original.start.clone();
            record.start.has_uncommitted_changes |= original.has_advanced(Direction::ToWorktree);
        })
    }

    /// Gives the folder the content of a save.
    pub(super) fn fill_from_save(&self, saved: &Saved, ignored: Option<&Path>) -> Result<()> {
        let git = Git::open(&self.checkout)?;
        let copies = self.write_saved(&git, &Snapshot::load(&git, &saved.snapshot)?, &saved.repositories)?;
        permissions::restore(&self.folder, &self.records.private_folder(&self.name)?)?;
        self.put_back_ignored(ignored)?;
        self.finish(&copies)
    }

    fn write_saved(&self, git: &Git, snapshot: &Snapshot, repositories: &[SavedRepository]) -> Result<Vec<Git>> {
        let mut copies = Vec::new();
        for saved in repositories {
            let is_top = saved.path == Path::new("");
            let original = if is_top { Some(git.clone()) } else { Git::open(&self.checkout.join(&saved.path)).ok() };
            // If the checkout has lost a nested repository, its files come back without their history.
            let Some(original) = original else { continue };
            if is_top || original.succeeds(&["cat-file", "-e", &saved.head])? {
                let copy = self.link(&original, &saved.path, &saved.head)?;
                copy.run(&["read-tree", "--no-recurse-submodules", &saved.index], b"")?;
                copy_skip_marks(&original, &copy)?;
                copies.push(copy);
            }
        }
        snapshot.write_to(git, &self.folder)?;
        Ok(copies)
    }

    /// Gives `place` a repository that shares its history with `original`, and has neither files nor an index.
    fn link(&self, original: &Git, place: &Path, commit: &str) -> Result<Git> {
        let above = self.folder.parent().context("the worktree is in no folder")?;
        create_private_folder(above).with_context(|| format!("cannot create {}", above.display()))?;
        let folder: PathBuf = files::prepare(&self.folder, place)?.components().collect();
        if place == Path::new("") {
            return original.add_worktree(&folder, commit);
        }
        // The original does not know of the borrower, so its `git gc` has to be told what that needs.
        self.update(|record| record.lenders.extend([place.to_owned()]))?;
        original.set_ref(&format!("{}/borrowed/{commit}", self.refs), commit)?;
        nested::borrow(original, &folder, commit)
    }

    fn put_back_ignored(&self, kept: Option<&Path>) -> Result<()> {
        let Some(kept) = kept else { return Ok(()) };
        for (path, _) in files::walk(kept, Path::new(""), |_| true)? {
            if files::obstacle(&self.folder, &path).is_none() {
                files::copy(kept, &self.folder, &path)?;
            }
        }
        Ok(())
    }

    /// Adds what no snapshot has, and brings each index up to date so that `git status` need not read every file.
    fn finish(&self, copies: &[Git]) -> Result<()> {
        for copy in copies {
            let original = Git::open(&self.checkout.join(copy.top.strip_prefix(&self.folder)?))?;
            for path in ignored::included(&original)? {
                if files::obstacle(&copy.top, &path).is_none() {
                    files::copy(&original.top, &copy.top, &path)?;
                }
            }
            // Without its empty folder, a submodule that is not initialised would look deleted.
            for submodule in snapshot::index_paths(copy)?.0 {
                if files::obstacle(&copy.top, &submodule).is_none() {
                    files::copy(&original.top, &copy.top, &submodule)?;
                }
            }
            copy.run(&["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"], b"")?;
        }
        fs::create_dir_all(self.root()).with_context(|| format!("cannot create {}", self.root().display()))
    }

    fn check_project_is_listed(&self, git: &Git, listing: &Listing) -> Result<()> {
        if self.subfolder == Path::new("") || listing.files.iter().any(|path| path.starts_with(&self.subfolder)) {
            return Ok(());
        }
        let project = Path::new(".").join(&self.subfolder);
        let is_ignored = git.output(&[Path::new("check-ignore"), &project], b"")?.status.success();
        ensure!(!is_ignored, "the repository at {} ignores this project's folder", self.checkout.display());
        Ok(())
    }
}

/// Marks the files that a sparse checkout leaves out, which would otherwise look deleted.
fn copy_skip_marks(original: &Git, copy: &Git) -> Result<()> {
    let tagged = original.run(&["ls-files", "-z", "-t"], b"")?;
    let skipped: HashSet<_> = records(&tagged).filter_map(|record| record.strip_prefix(b"S ")).map(git::path).collect();
    if skipped.is_empty() {
        return Ok(());
    }
    let tracked = copy.list(&[])?;
    let paths = git::path_list(tracked.iter().filter(|path| skipped.contains(*path)));
    copy.run(&["update-index", "--skip-worktree", "-z", "--stdin"], &paths).map(drop)
}

/// Copies the index as a file, which keeps its conflicts and its marks, such as those of a sparse checkout.
fn copy_index(original: &Git, copy: &Git) -> Result<()> {
    for entry in fs::read_dir(&original.git_dir)? {
        let name = entry?.file_name();
        if name == "index" || name.as_encoded_bytes().starts_with(b"sharedindex.") {
            fs::copy(original.git_dir.join(&name), copy.git_dir.join(&name)).context("cannot copy Git's index")?;
        }
    }
    Ok(())
}
