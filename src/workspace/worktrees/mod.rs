//! Linked Git worktrees, in each of which one session works apart from the user's checkout.
//!
//! Content is copied, compared and merged as the bytes that are on disk. Line endings and filtered files therefore come
//! through unchanged, and no program that a repository's configuration names is ever run. Every function blocks.

mod branch;
mod files;
mod git;
mod ignored;
mod merge;
mod nested;
mod permissions;
mod populate;
mod record;
mod removal;
mod reversions;
mod snapshot;
#[cfg(test)]
mod tests;
mod worktree;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use files::Content;
pub use merge::{Merge, MergedFile};
pub use record::InUse;
pub use removal::Untouched;
pub use worktree::{State, TakenIn, Worktree};

use crate::workspace::git::nearest_tree;
use record::{Phase, Record, Records};

const MAX_NAME_BYTES: usize = 64;

/// The worktrees of one project.
#[derive(Clone)]
pub struct Worktrees {
    project: PathBuf,
    /// What tells this project's folders and refs from those of others.
    key: String,
    records: Records,
    trees: PathBuf,
}

impl Worktrees {
    /// `project` is the canonical workspace folder. All projects share `records`, a private folder, and `trees`, under
    /// which the worktrees are made.
    pub fn new(project: &Path, records: &Path, trees: &Path) -> Self {
        let hash = blake3::hash(project.as_os_str().as_encoded_bytes()).to_hex();
        let key: String = hash.chars().take(12).collect();
        let label = project.file_name().unwrap_or_default().to_string_lossy();
        let label: String = label.chars().filter(|letter| is_name_letter(*letter)).take(MAX_NAME_BYTES).collect();
        let trees = trees.join(format!("{label}-{key}"));
        Self { project: project.to_owned(), records: Records::new(records.join(&key)), key, trees }
    }

    /// Checks, without starting a process, that a worktree of this name can be made.
    pub fn check(&self, name: Option<&str>) -> Result<()> {
        let checkout = self.checkout()?;
        ensure!(
            !files::canonical(&self.trees).starts_with(checkout),
            "worktrees would be made in {}, which is inside the checkout {}",
            self.trees.display(),
            checkout.display()
        );
        if let Some(name) = name {
            ensure!(
                is_name(name),
                "a worktree's name has up to {MAX_NAME_BYTES} letters, digits, - and _, and starts with no - or _"
            );
            ensure!(self.is_free(name) || self.is_orphan(name), "there is already a worktree named {name}");
        }
        Ok(())
    }

    pub fn of_session(&self, session: &str) -> Result<Option<Worktree>> {
        self.records.ensure_readable_for(session)?;
        Ok(self.list()?.into_iter().rfind(|worktree| worktree.session() == session))
    }

    /// Notes that a session is to get a worktree, so that it does not work in the checkout if this process ends first.
    pub fn note_wanted(&self, session: &str, name: Option<&str>) -> Result<()> {
        self.records.write_wanted(session, name.unwrap_or_default())
    }

    /// Returns whether a session still waits for its worktree, and if so the name that it wants, unless that is taken.
    pub fn wanted_by(&self, session: &str) -> Option<Option<String>> {
        let name = std::fs::read_to_string(self.records.wanted_file(session)).ok()?;
        Some(self.check(Some(&name)).is_ok().then_some(name))
    }

    /// Removes the note that [`note_wanted`](Self::note_wanted) has made, if there is one.
    pub fn forget_wanted(&self, session: &str) {
        let _ = std::fs::remove_file(self.records.wanted_file(session));
    }

    pub fn named(&self, name: &str) -> Result<Worktree> {
        ensure!(is_name(name) && self.records.has(name), "there is no worktree named {name}");
        let record = self.records.read(name)?;
        ensure!(record.phase != Phase::Creating, "the worktree {name} is not finished");
        Ok(self.handle(&record))
    }

    /// Returns the worktrees, oldest first. One whose record cannot be read is left out, and `named` says why.
    pub fn list(&self) -> Result<Vec<Worktree>> {
        let records = self.records.all()?;
        Ok(records.iter().filter(|record| record.phase != Phase::Creating).map(|record| self.handle(record)).collect())
    }

    /// Makes a worktree with the checkout's present state, or with the state and base of `source`. If `name` is that
    /// of a worktree whose session is deleted, the session takes that one over instead.
    pub fn create(&self, session: &str, name: Option<&str>, source: Option<&Worktree>) -> Result<(Worktree, InUse)> {
        if let Some(name) = name.filter(|name| self.is_orphan(name)) {
            return self.adopt(session, name);
        }
        let (worktree, lock) = self.reserve(session, name)?;
        let filled = match source {
            Some(source) => worktree.fill_from_worktree(source),
            None => worktree.fill_from_checkout(None),
        };
        if let Err(error) = filled {
            // Whatever this leaves, the next clean-up clears.
            let _ = worktree.abandon();
            return Err(error.context(format!("cannot make the worktree {}", worktree.name())));
        }
        Ok((worktree, lock))
    }

    /// Saves and removes the merged and untouched worktrees that nobody has locked, and returns their names. It also
    /// forgets those that were removed long ago, and clears what an interrupted `create` has left.
    pub fn clean_up(&self) -> Result<Vec<String>> {
        let mut removed = Vec::new();
        for record in self.records.all()? {
            let worktree = self.handle(&record);
            let Some(_lock) = worktree.try_lock()? else { continue };
            // A worktree that cannot be removed stays listed, and `remove` gives the reason. It holds up no other.
            if worktree.clean_up().unwrap_or(false) {
                removed.push(record.name);
            }
        }
        Ok(removed)
    }

    fn is_orphan(&self, name: &str) -> bool {
        is_name(name) && self.records.read(name).is_ok_and(|record| record.is_orphan)
    }

    fn adopt(&self, session: &str, name: &str) -> Result<(Worktree, InUse)> {
        let orphan = self.named(name)?;
        let lock = orphan.try_lock()?.with_context(|| format!("the worktree {name} is in use"))?;
        orphan.restore(&lock, Untouched::Afresh)?;
        orphan.update(|record| {
            // The advances belong to turns that are gone.
            record.first_base = record.base().to_owned();
            record.advances.clear();
            record.session = session.to_owned();
            record.is_orphan = false;
        })?;
        Ok((self.named(name)?, lock))
    }

    /// Takes a name by writing its record, which comes before anything else so that a crash leaves nothing unknown.
    fn reserve(&self, session: &str, name: Option<&str>) -> Result<(Worktree, InUse)> {
        self.check(name)?;
        let _records_lock = self.records.lock()?;
        ensure!(name.is_none_or(|name| self.is_free(name)), "another session has just taken that name");
        let name = match name {
            Some(name) => name.to_owned(),
            None => (1..u32::MAX).map(|n| format!("tree-{n}")).find(|name| self.is_free(name)).unwrap_or_default(),
        };
        let lock = self.records.try_use(&name)?.with_context(|| format!("the worktree {name} is in use"))?;
        let folder = files::canonical(&self.trees).join(&name);
        let record = Record::new(name, session, self.checkout()?, folder);
        self.records.write(&record)?;
        Ok((self.handle(&record), lock))
    }

    fn checkout(&self) -> Result<&Path> {
        let checkout = nearest_tree(&self.project);
        checkout
            .with_context(|| format!("a worktree needs a Git repository, and {} is in none", self.project.display()))
    }

    fn is_free(&self, name: &str) -> bool {
        !self.records.has(name) && !files::exists(&self.trees.join(name))
    }

    fn handle(&self, record: &Record) -> Worktree {
        Worktree {
            name: record.name.clone(),
            session: record.session.clone(),
            checkout: record.checkout.clone(),
            folder: record.folder.clone(),
            subfolder: self.project.strip_prefix(&record.checkout).map(Path::to_owned).unwrap_or_default(),
            refs: format!("refs/zcoder/worktrees/{}/{}", self.key, record.name),
            records: self.records.clone(),
        }
    }
}

/// Returns whether a name suits both a folder and a ref.
fn is_name(name: &str) -> bool {
    let starts_well = name.starts_with(|letter: char| letter.is_ascii_alphanumeric());
    starts_well && name.len() <= MAX_NAME_BYTES && name.chars().all(is_name_letter)
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_')
}
