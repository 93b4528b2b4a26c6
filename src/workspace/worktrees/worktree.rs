//! The handle of one worktree: its state, its merges and its base.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::files::{self, Content};
use super::git::Git;
use super::merge::{Merge, MergedFile, Merger};
use super::record::{Advance, Direction, InUse, Phase, Record, Records, Saved};
use super::snapshot::{Listing, Snapshot};
use super::{ignored, permissions, reversions};
use crate::util::unix_time;
use crate::workspace::WorkspacePath;
use crate::workspace::git::folder;

const LOCK_RETRY_PAUSE: Duration = Duration::from_millis(50);

/// The checkout's version of each file that updates have brought into a worktree. `None` stands for a deleted file.
pub type TakenIn = BTreeMap<WorkspacePath, Option<Content>>;

/// A handle on a worktree. Its methods read the record afresh, since other processes change it.
#[derive(Clone)]
pub struct Worktree {
    pub(super) name: String,
    pub(super) session: String,
    /// The top of the user's work tree.
    pub(super) checkout: PathBuf,
    /// The top of this one.
    pub(super) folder: PathBuf,
    /// Where the project is under either top.
    pub(super) subfolder: PathBuf,
    /// What the names of this worktree's refs start with.
    pub(super) refs: String,
    pub(super) records: Records,
}

/// Where a worktree's work is, as the user is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Untouched,
    /// All of its work is in the checkout, however it got there.
    Merged,
    Changed {
        files: usize,
    },
    /// All of its work is on this branch.
    OnBranch(String),
    /// The folder has been removed, and can be restored.
    Saved {
        has_unmerged_work: bool,
    },
}

impl Worktree {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn session(&self) -> &str {
        &self.session
    }

    /// Returns the canonical folder that corresponds to the project's, which a removal does not change.
    pub fn root(&self) -> PathBuf {
        self.folder.iter().chain(&self.subfolder).collect()
    }

    /// Returns where the project is under the top of the repository.
    pub fn subfolder(&self) -> &Path {
        &self.subfolder
    }

    pub fn is_present(&self) -> bool {
        self.record().is_ok_and(|record| self.has_folder(&record))
    }

    /// Returns `None` if somebody else holds the lock, in this process or another.
    pub fn try_lock(&self) -> Result<Option<InUse>> {
        self.records.try_use(&self.name)
    }

    /// Takes the lock, for which it waits a while, since a clean-up holds it as it looks through the files.
    pub fn lock(&self, timeout: Duration) -> Result<InUse> {
        let deadline = Instant::now() + timeout;
        loop {
            match self.try_lock()? {
                Some(lock) => return Ok(lock),
                None if Instant::now() < deadline => std::thread::sleep(LOCK_RETRY_PAUSE),
                None => {
                    bail!("a session is using the worktree {}. Close its shell and let its work end first", self.name)
                }
            }
        }
    }

    pub fn state(&self) -> Result<State> {
        let record = self.record()?;
        if !self.has_folder(&record) {
            return Ok(State::Saved { has_unmerged_work: self.unmerged_save(&record)?.is_some() });
        }
        let git = Git::open(&self.checkout)?;
        let base = Snapshot::load(&git, record.base())?;
        let present = self.snapshot(&git, &Listing::of(&self.folder)?, &base)?;
        self.judge(&git, &record, &base, &present)
    }

    /// Returns the bytes that the folder takes on disk.
    pub fn size(&self) -> u64 {
        files::size(&self.folder)
    }

    /// Plans what to write in the checkout so that it has the worktree's changes. A file that conflicts is left out.
    pub fn plan_merge(&self) -> Result<Merge> {
        let record = self.record()?;
        let git = Git::open(&self.checkout)?;
        let base = Snapshot::load(&git, record.base())?;
        if self.has_folder(&record) {
            let source = self.snapshot(&git, &Listing::of(&self.folder)?, &base)?;
            let merge = self.plan(&git, &base, &source, Direction::ToCheckout)?;
            return merge.with_permissions(|path| permissions::of(&self.folder, path));
        }
        let tree = self.unmerged_save(&record)?.map_or(record.base(), |saved| &saved.snapshot);
        let merge = self.plan(&git, &base, &Snapshot::load(&git, tree)?, Direction::ToCheckout)?;
        let saved = permissions::saved(&self.records.private_folder(&self.name)?)?;
        merge.with_permissions(|path| Ok(saved.get(path).copied()))
    }

    /// Plans what to write in the worktree so that it has the checkout's changes. A text that conflicts gets markers,
    /// and in any other conflict the worktree's side stays. A file that the caller cannot write is left out, of the
    /// next base too.
    pub fn plan_update(&self, can_write: impl Fn(&MergedFile, &Path) -> bool) -> Result<Merge> {
        let record = self.present_record()?;
        let git = Git::open(&self.checkout)?;
        let base = Snapshot::load(&git, record.base())?;
        let cache = self.records.private_folder(&self.name)?.join("checkout.cache");
        let source = Snapshot::take(&git, &self.checkout, &Listing::of(&self.checkout)?, &base, &cache)?;
        let mut update = self.plan(&git, &base, &source, Direction::ToWorktree)?;
        let left_out = update.files.extract_if(.., |file| !can_write(file, &self.folder));
        let left_out: Vec<_> = left_out.map(|file| file.path).collect();
        if !left_out.is_empty() {
            update.conflicts.retain(|conflict| !left_out.iter().any(|path| path == Path::new(conflict)));
            update.base = source.tree_taking_from(&base, &left_out, &git, self.records.scratch(&self.name)?.path())?;
        }
        update.with_permissions(|path| permissions::of(&self.checkout, path))
    }

    /// Returns the files that the checkout had changed when it was taken in, in `first_turn` or later.
    pub fn taken_in(&self, first_turn: u64) -> Result<TakenIn> {
        let mut taken_in = TakenIn::new();
        for [earlier, later] in self.record()?.updates_since(first_turn) {
            let git = Git::open(&self.checkout)?;
            let earlier = Snapshot::load(&git, earlier)?;
            let later = Snapshot::load(&git, later)?;
            let paths = later.changes(&earlier);
            for (path, content) in paths.iter().zip(later.contents(&git, &paths)?) {
                let inside = path.strip_prefix(&self.subfolder).ok();
                if let Some(path) = inside.and_then(|path| WorkspacePath::stored(path.as_os_str().as_bytes())) {
                    taken_in.insert(path, content);
                }
            }
        }
        Ok(taken_in)
    }

    /// Returns when `turn` took in the checkout's changes, if it did, in nanoseconds since 1970.
    pub fn updated_at(&self, turn: u64) -> Result<Option<u64>> {
        let is_update = |advance: &Advance| advance.turn == turn && advance.direction == Direction::ToWorktree;
        Ok(self.record()?.advances.into_iter().rfind(is_update).and_then(|advance| advance.made_at))
    }

    /// Returns the files in which a merge would take back what the user had not committed at the start, or has changed
    /// in the checkout since.
    pub fn reversions(&self, merge: &Merge) -> Result<Vec<String>> {
        let record = self.record()?;
        let git = Git::open(&self.checkout)?;
        let mut found = HashSet::new();
        let mut own_changes = record.updates_since(0);
        // Only the folder is sure to keep its first commit from `git gc`.
        if self.has_folder(&record) {
            found.extend(reversions::whole_files(merge, &self.folder, &record.start.head)?);
            own_changes.push([&record.start.head, &record.start.snapshot]);
        }
        for trees in own_changes {
            found.extend(reversions::hunks(merge, &git, trees)?);
        }
        let files = merge.files.iter().filter(|file| found.contains(&file.path));
        Ok(files.map(|file| file.path.display().to_string()).collect())
    }

    /// Returns the ignored files that only the worktree has, and its folders of build output. No merge takes them.
    pub fn left_behind(&self) -> Result<Vec<String>> {
        let record = self.record()?;
        if !self.has_folder(&record) {
            return Ok(Vec::new());
        }
        let git = Git::open(&self.checkout)?;
        let listing = Listing::of(&self.folder)?;
        let present = self.snapshot(&git, &listing, &Snapshot::load(&git, record.base())?)?;
        let mut paths = ignored::unique(&self.folder, &self.checkout, &listing, &present)?;
        paths.extend(ignored::output_folders(&Git::open(&self.folder)?)?);
        Ok(paths.iter().map(|path| path.display().to_string()).collect())
    }

    pub fn is_set_up(&self) -> bool {
        self.record().is_ok_and(|record| record.is_set_up)
    }

    /// Returns whether the worktree has exactly the files of its base.
    pub fn is_at_base(&self) -> Result<bool> {
        Ok(self.present_tree()? == self.record()?.base())
    }

    /// Notes that the set-up command has had its turn. If the worktree `was_at_base` before it, what the command has
    /// changed joins the base, and so is never merged.
    pub fn finish_setup(&self, was_at_base: bool) -> Result<()> {
        let base = was_at_base.then(|| self.present_tree()).transpose()?;
        if let Some(base) = &base {
            self.pin(&Git::open(&self.checkout)?, base)?;
        }
        self.update(|record| {
            record.is_set_up = true;
            if let Some(base) = base.filter(|base| base != record.base()) {
                record.replace_base(base);
            }
        })
    }

    fn present_tree(&self) -> Result<String> {
        let git = Git::open(&self.checkout)?;
        let base = Snapshot::load(&git, self.present_record()?.base())?;
        Ok(self.snapshot(&git, &Listing::of(&self.folder)?, &base)?.tree)
    }

    /// Moves the base, once the files of `merge` have been written in `turn`.
    pub fn advance(&self, turn: u64, merge: &Merge) -> Result<()> {
        self.pin(&Git::open(&self.checkout)?, &merge.base)?;
        self.update(|record| {
            // A turn's number can be used again once the turn has been undone for good.
            record.advances.retain(|advance| !(advance.is_undone && advance.turn == turn));
            let base = Some(merge.base.clone());
            let made_at = unix_time().as_nanos().try_into().ok();
            record.advances.push(Advance { turn, direction: merge.direction, base, is_undone: false, made_at });
        })
    }

    /// Makes only the advances of these turns count. The others are kept for a redo.
    pub fn follow_turns(&self, turns: &[u64]) -> Result<()> {
        if self.record()?.advances.iter().all(|advance| advance.is_undone != turns.contains(&advance.turn)) {
            return Ok(());
        }
        self.update(|record| {
            for advance in &mut record.advances {
                advance.is_undone = !turns.contains(&advance.turn);
            }
        })
    }

    /// Returns every turn, undone or not, that has merged into the checkout.
    pub fn merge_turns(&self) -> Result<Vec<u64>> {
        let merges = self.record()?.advances.into_iter().filter(|advance| advance.direction == Direction::ToCheckout);
        let mut turns: Vec<_> = merges.map(|advance| advance.turn).collect();
        turns.dedup();
        Ok(turns)
    }

    pub(super) fn record(&self) -> Result<Record> {
        ensure!(self.records.has(&self.name), "the worktree {} no longer exists", self.name);
        let record = self.records.read(&self.name)?;
        ensure!(record.session == self.session, "the name {} now belongs to another worktree", self.name);
        Ok(record)
    }

    pub(super) fn present_record(&self) -> Result<Record> {
        let record = self.record()?;
        ensure!(self.has_folder(&record), "the folder of the worktree {} has gone, so restore it first", self.name);
        Ok(record)
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let _records_lock = self.records.lock()?;
        let mut record = self.record()?;
        change(&mut record);
        self.records.write(&record)
    }

    pub(super) fn has_folder(&self, record: &Record) -> bool {
        record.phase == Phase::Present && files::is_folder(&self.folder) && folder(&self.folder).is_some()
    }

    pub(super) fn snapshot(&self, git: &Git, listing: &Listing, base: &Snapshot) -> Result<Snapshot> {
        let cache = self.records.private_folder(&self.name)?.join("worktree.cache");
        Snapshot::take(git, &self.folder, listing, base, &cache)
    }

    /// Keeps a base from `git gc`. The ref names a tree, so it does not show in `git log --all`.
    pub(super) fn pin(&self, git: &Git, tree: &str) -> Result<()> {
        git.set_ref(&format!("{}/bases/{tree}", self.refs), tree)
    }

    pub(super) fn judge(&self, git: &Git, record: &Record, base: &Snapshot, present: &Snapshot) -> Result<State> {
        if present.tree == base.tree {
            return Ok(if record.has_advanced(Direction::ToCheckout) { State::Merged } else { State::Untouched });
        }
        if self.plan(git, base, present, Direction::ToCheckout)?.is_empty() {
            return Ok(State::Merged);
        }
        for branch in record.branches.iter().rev() {
            let is_current = branch.repository == Path::new("") && branch.snapshot == present.tree;
            let tip = format!("refs/heads/{}", branch.name);
            if is_current && git.succeeds(&["merge-base", "--is-ancestor", &branch.commit, &tip])? {
                return Ok(State::OnBranch(branch.name.clone()));
            }
        }
        Ok(State::Changed { files: present.changes(base).len() })
    }

    /// Returns the save of a worktree without a folder, if it has work that the checkout lacks.
    pub(super) fn unmerged_save<'a>(&self, record: &'a Record) -> Result<Option<&'a Saved>> {
        let Some(saved) = &record.saved else { return Ok(None) };
        if saved.base == record.base() && saved.has_unmerged_work {
            return Ok(Some(saved));
        }
        if saved.snapshot == record.base() {
            return Ok(None);
        }
        if record.phase == Phase::Present && saved.base != record.base() {
            // The folder was restored, merged and then deleted by hand, so the save would take that merge back.
            return Ok(None);
        }
        // A merge has been undone, or the work has reached the checkout some other way, and may have left it again.
        let git = Git::open(&self.checkout)?;
        let base = Snapshot::load(&git, record.base())?;
        let merge = self.plan(&git, &base, &Snapshot::load(&git, &saved.snapshot)?, Direction::ToCheckout)?;
        Ok((!merge.is_empty()).then_some(saved))
    }

    fn plan(&self, git: &Git, base: &Snapshot, source: &Snapshot, direction: Direction) -> Result<Merge> {
        let top = match direction {
            Direction::ToCheckout => &self.checkout,
            Direction::ToWorktree => &self.folder,
        };
        let scratch = self.records.scratch(&self.name)?;
        Merger { git, top, direction, scratch: scratch.path() }.plan(base, source)
    }
}
