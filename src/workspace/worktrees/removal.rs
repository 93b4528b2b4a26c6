//! Saves, removes, restores and forgets a worktree.
//!
//! The record says `Removed` from the moment that a save is complete until a restoration is, so a folder that is only
//! partly there is never taken for the user's work.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git::Git;
use super::record::{InUse, Phase, Record, Saved, SavedRepository};
use super::snapshot::{Listing, Snapshot};
use super::{State, Worktree, files, ignored, nested, permissions};
use crate::util::unix_time;

const RETENTION_SECONDS: u64 = 30 * 24 * 60 * 60;

/// How a worktree is restored if it had no work when it was removed.
#[derive(Clone, Copy, PartialEq)]
pub enum Untouched {
    /// From the checkout as it is now.
    Afresh,
    /// As it was, since a redo needs the files that the undo has left.
    AsSaved,
}

/// What a present worktree holds.
struct Inspection {
    git: Git,
    listing: Listing,
    base: Snapshot,
    present: Snapshot,
    has_unmerged_work: bool,
}

impl Worktree {
    /// Saves the content and removes the folder. Returns a sentence for the user that says where it is saved.
    pub fn remove(&self, _lock: &InUse) -> Result<String> {
        let record = self.record()?;
        let mut sentence = if self.has_folder(&record) {
            let removal = self.inspect(&record).and_then(|inspection| self.save_and_remove(&inspection));
            removal.with_context(|| format!("cannot remove the worktree {}", self.name))?;
            format!("Removed the worktree {}.", self.name)
        } else {
            format!("The folder of the worktree {} had already gone.{}", self.name, self.clear_remains()?)
        };
        let record = self.record()?;
        if record.saved.is_some() {
            sentence += &format!(" Its content is saved as {}/saved.", self.refs);
        }
        if let Some(kept) = self.kept_folder(&record)? {
            sentence += &format!(" Its ignored files are kept in {}.", kept.display());
        }
        Ok(sentence)
    }

    /// Brings the folder back, and returns a sentence for the user.
    pub fn restore(&self, _lock: &InUse, untouched: Untouched) -> Result<String> {
        if self.has_folder(&self.record()?) {
            return Ok(format!("The worktree {} is already there.", self.name));
        }
        let mut remarks = self.clear_remains()?;
        let record = self.record()?;
        let kept = self.kept_folder(&record)?;
        // Work that was merged comes back too, since the checkout may lose it again, by an undo or otherwise.
        let has_work = |saved: &&Saved| saved.snapshot != record.first_base || !record.advances.is_empty();
        let wanted_save = record.saved.as_ref().filter(|saved| untouched == Untouched::AsSaved || has_work(saved));
        let (filled, origin) = match wanted_save {
            Some(saved) => (self.fill_from_save(saved, kept.as_deref()), "as it was last saved"),
            None => (self.fill_from_checkout(kept.as_deref()), "from the checkout as it is now"),
        };
        if let Err(error) = filled {
            // Whatever this leaves, the next attempt moves aside.
            let _ = self.discard_folder();
            return Err(error.context(format!("cannot restore the worktree {}", self.name)));
        }
        self.update(|record| {
            record.phase = Phase::Present;
            record.is_set_up = false;
        })?;
        if let Some(kept) = kept {
            remarks += &self.set_aside_if_displaced(&kept)?;
        }
        Ok(format!("Restored the worktree {} {origin}.{remarks}", self.name))
    }

    /// Removes the folder of a session that has been deleted. The record and refs go too, unless they have unmerged
    /// work or ignored files that exist nowhere else.
    pub fn forget(&self, lock: InUse) -> Result<()> {
        self.remove(&lock)?;
        self.update(|record| record.is_orphan = true)?;
        self.delete_if_redundant(&self.record()?)
    }

    /// Does what `Worktrees::clean_up` does for this worktree, which is locked. Returns whether it removed the folder.
    pub(super) fn clean_up(&self) -> Result<bool> {
        let record = self.record()?;
        match record.phase {
            Phase::Creating => self.abandon()?,
            Phase::Present if self.has_folder(&record) => {
                let inspection = self.inspect(&record)?;
                if !inspection.has_unmerged_work {
                    self.save_and_remove(&inspection)?;
                    return Ok(true);
                }
            }
            Phase::Removed if unix_time().as_secs().saturating_sub(record.removed_at) > RETENTION_SECONDS => {
                self.delete_if_redundant(&record)?;
            }
            // A folder that is missing may be on a disk that is not mounted.
            Phase::Present | Phase::Removed => {}
        }
        Ok(false)
    }

    /// Removes the folder if its work has been merged, and nobody is using it. An untouched one stays, since its
    /// session may only have asked a question so far.
    pub fn remove_if_merged(&self) -> Result<()> {
        if let Some(_lock) = self.try_lock()?
            && self.state()? == State::Merged
        {
            self.clean_up()?;
        }
        Ok(())
    }

    /// Clears a worktree whose creation has failed.
    pub(super) fn abandon(&self) -> Result<()> {
        if Git::open(&self.checkout).is_ok() {
            self.discard_folder()?;
        }
        self.delete(&self.record()?)
    }

    /// Returns the folder with the ignored files of the last save, if it had any.
    pub(super) fn kept_folder(&self, record: &Record) -> Result<Option<PathBuf>> {
        let name = record.saved.as_ref().and_then(|saved| Path::new(saved.ignored.as_ref()?).file_name());
        let Some(name) = name else { return Ok(None) };
        Ok(Some(self.records.private_folder(&self.name)?.join(name)).filter(|folder| files::is_folder(folder)))
    }

    /// Returns the `HEAD` and index of the top repository and of those that borrow from the checkout's, having put
    /// their objects where they outlive the folder.
    pub(super) fn save_repositories(&self, listing: &Listing) -> Result<Vec<SavedRepository>> {
        let mut repositories = Vec::new();
        for (place, git) in &listing.repositories {
            let lender = nested::lender(&self.checkout, place, git);
            if lender.is_none() && place != Path::new("") {
                continue;
            }
            let head = git.head()?;
            // An index with conflicts has no tree. Their markers are in the files.
            let index = git.text(&["write-tree"]).or_else(|_| git.text(&["rev-parse", &format!("{head}^{{tree}}")]))?;
            if let Some(lender) = lender {
                for tip in nested::own_tips(git, &lender)? {
                    nested::hand_back(git, &lender, &tip)?;
                    self.rescue(&lender, &tip)?;
                }
                let staged = git.commit(&index, &[&head], &format!("Save what was staged in {}", self.name))?;
                nested::hand_back(git, &lender, &staged)?;
                lender.set_ref(&format!("{}/staged/{staged}", self.refs), &staged)?;
            }
            repositories.push(SavedRepository { path: place.clone(), head, index });
        }
        Ok(repositories)
    }

    /// Keeps commits that no save covers under a ref that is never dropped, and returns its name.
    fn rescue(&self, git: &Git, tip: &str) -> Result<String> {
        let name = format!("refs/zcoder/rescued/{}-{}", self.name, tip.get(..8).unwrap_or_default());
        git.set_ref(&name, tip)?;
        Ok(name)
    }

    fn inspect(&self, record: &Record) -> Result<Inspection> {
        let git = Git::open(&self.checkout)?;
        let listing = Listing::of(&self.folder)?;
        let base = Snapshot::load(&git, record.base())?;
        let present = self.snapshot(&git, &listing, &base)?;
        let state = self.judge(&git, record, &base, &present)?;
        let has_unmerged_work = !matches!(state, State::Untouched | State::Merged);
        Ok(Inspection { git, listing, base, present, has_unmerged_work })
    }

    fn save_and_remove(&self, inspection: &Inspection) -> Result<()> {
        let Inspection { git, listing, base, present, has_unmerged_work } = inspection;
        check_removable(&self.checkout, listing)?;
        let superseded = self.kept_folder(&self.record()?)?;
        let ignored = self.keep_ignored(listing, present)?;
        permissions::save(&self.folder, present, &self.records.private_folder(&self.name)?)?;
        let repositories = self.save_repositories(listing)?;
        let top = repositories.first().context("it has no repository")?;
        let staged = git.commit(&top.index, &[&top.head], &format!("Save what was staged in {}", self.name))?;
        let commit = git.commit(&present.tree, &[&top.head, &staged], &format!("Save the worktree {}", self.name))?;
        git.set_ref(&format!("{}/saved", self.refs), &commit)?;
        let snapshot = present.tree.clone();
        let has_unmerged_work = *has_unmerged_work;
        let saved = Saved { snapshot, base: base.tree.clone(), has_unmerged_work, repositories, ignored };
        self.update(|record| {
            record.phase = Phase::Removed;
            record.removed_at = unix_time().as_secs();
            record.saved = Some(saved);
        })?;
        if let Some(superseded) = superseded {
            fs::remove_dir_all(superseded)?;
        }
        git.remove_worktree(&self.folder)
    }

    /// Copies the files that no snapshot has into a new private folder, and returns its name.
    fn keep_ignored(&self, listing: &Listing, present: &Snapshot) -> Result<Option<String>> {
        let unique = ignored::unique(&self.folder, &self.checkout, listing, present)?;
        if unique.is_empty() {
            return Ok(None);
        }
        let kept = tempfile::Builder::new().prefix("ignored-").tempdir_in(self.records.private_folder(&self.name)?)?;
        for path in &unique {
            files::copy(&self.folder, kept.path(), path)?;
        }
        Ok(kept.keep().file_name().map(|name| name.to_string_lossy().into_owned()))
    }

    /// Takes the kept files out of reach of the next save if the checkout's have taken the place of any. Returns what
    /// to tell the user.
    fn set_aside_if_displaced(&self, kept: &Path) -> Result<String> {
        for (path, _) in files::walk(kept, Path::new(""), |_| true)? {
            if files::read(kept, &path)?.is_some_and(|file| files::read(&self.folder, &path).ok() != Some(Some(file))) {
                let private_folder = self.records.private_folder(&self.name)?;
                let aside = private_folder.with_extension(kept.file_name().unwrap_or_default());
                fs::rename(kept, &aside)?;
                return Ok(format!(" Some ignored files could not be put back, and are in {}.", aside.display()));
            }
        }
        Ok(String::new())
    }

    /// Removes a folder that was being filled, and so has no work in it.
    fn discard_folder(&self) -> Result<()> {
        let git = Git::open(&self.checkout)?;
        // Git refuses a folder that it does not know, and one whose `.git` was never written.
        if git.remove_worktree(&self.folder).is_ok() {
            return Ok(());
        }
        self.move_aside()?;
        if git.worktree_head(&self.folder)?.is_some() {
            git.remove_worktree(&self.folder)?;
        }
        Ok(())
    }

    /// Frees the path of a worktree that is not present, without deleting anything. Returns what to tell the user.
    fn clear_remains(&self) -> Result<String> {
        let record = self.record()?;
        let git = Git::open(&self.checkout)?;
        let mut remarks = String::new();
        if let Some(aside) = self.move_aside()? {
            remarks += &format!(" What was left of its folder is now in {}.", aside.display());
        }
        if let Some(head) = git.worktree_head(&self.folder)? {
            // After a deletion by hand, only Git's entry for the folder knows of the commits that were made there.
            let is_new = record.phase == Phase::Present && head != record.start.head;
            if is_new && git.succeeds(&["cat-file", "-e", &head])? {
                let name = self.rescue(&git, &head)?;
                remarks += &format!(" The commits that were made in it are kept as {name}.");
            }
            git.remove_worktree(&self.folder)?;
        }
        if record.phase == Phase::Present {
            self.update(|record| {
                let base = record.base().to_owned();
                record.phase = Phase::Removed;
                record.removed_at = unix_time().as_secs();
                if let Some(saved) = record.saved.as_mut().filter(|saved| saved.base != base) {
                    // The save is older than the last merge, which it would take back.
                    saved.snapshot.clone_from(&base);
                    saved.base = base;
                    saved.has_unmerged_work = false;
                }
            })?;
        }
        Ok(remarks)
    }

    /// Renames whatever is at the folder's path, unless that is an empty folder. Returns the new path.
    fn move_aside(&self) -> Result<Option<PathBuf>> {
        if !files::exists(&self.folder) || fs::remove_dir(&self.folder).is_ok() {
            return Ok(None);
        }
        let mut names = (1..u32::MAX).map(|number| self.folder.with_extension(format!("left-{number}")));
        let aside = names.find(|path| !files::exists(path)).context("no name is free")?;
        fs::rename(&self.folder, &aside).with_context(|| format!("cannot move {} aside", self.folder.display()))?;
        Ok(Some(aside))
    }

    fn delete_if_redundant(&self, record: &Record) -> Result<()> {
        if self.unmerged_save(record)?.is_some() || self.kept_folder(record)?.is_some() {
            return Ok(());
        }
        self.delete(record)
    }

    fn delete(&self, record: &Record) -> Result<()> {
        let places = record.lenders.iter().map(|place| self.checkout.join(place)).chain([self.checkout.clone()]);
        for git in places.filter_map(|place| Git::open(&place).ok()) {
            git.delete_refs(&self.refs)?;
        }
        self.records.delete(&self.name)
    }
}

fn check_removable(checkout: &Path, listing: &Listing) -> Result<()> {
    for (place, git) in &listing.repositories {
        let top = git.top.display();
        ensure!(git.is_linked() || place != Path::new(""), "{top} has become a repository of its own");
        ensure!(!git.git_dir.join("locked").exists(), "{top} has been locked with git worktree lock");
        let is_kept = files::is_folder(&git.top.join(".git")) || nested::lender(checkout, place, git).is_some();
        if place != Path::new("") && !is_kept {
            // The repository of a submodule that was initialised in the worktree goes with Git's entry for that.
            let (own, shared) = if git.is_linked() { ("HEAD", "--branches") } else { ("--all", "--tags") };
            let lone = git.text(&["rev-list", "--max-count=1", own, "--not", "--remotes", shared])?;
            ensure!(lone.is_empty(), "{} has commits that exist nowhere else", place.display());
        }
    }
    Ok(())
}
