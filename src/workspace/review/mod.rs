//! Changes that have been made, compared for a review, from which they can be reverted or staged.

mod index;
mod status;
mod three_way;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
pub use status::GitStatus;

use super::edit::diff::{differences, without_hunks};
use super::files::encoding::text_of;
use super::git::blocking::BlockingRepository;
use super::secrets::has_secret_name;
use super::snapshots::caveat;
use super::worktrees::TakenIn;
use super::{ChangeSet, FileContents, Workspace, WorkspacePath, file_diff};
use crate::protocol::{ChangeKind, ChangeSelection, ChangedLines, Changes, FileDiff, FileState, ReviewState};

/// The most bytes of diffs in a review. With the timeout, it bounds the work for a change of any size.
pub const MAX_REVIEW_BYTES: usize = 16 << 20;
const COMPARISON_TIMEOUT: Duration = Duration::from_secs(3);

/// A file before and after a change. `None` stands for no file.
pub type Sides = [Option<FileContents>; 2];

/// The change to one path.
pub struct FileChange {
    pub path: WorkspacePath,
    pub diff: FileDiff,
    /// The file's two states, or why the change cannot be taken back from them.
    sides: Result<Sides, &'static str>,
    /// A hash of the two states.
    digest: blake3::Hash,
    /// The change holds work that is not the session's to take back.
    is_protected: bool,
}

/// The changes of one scope, in the order of their paths.
pub struct Comparison {
    pub files: Vec<FileChange>,
    /// What the changes leave out, and why.
    pub caveats: Vec<String>,
    /// How many more bytes of diffs are shown.
    room: usize,
    began: Instant,
}

impl Comparison {
    pub fn new(max_bytes: usize) -> Self {
        Self { files: Vec::new(), caveats: Vec::new(), room: max_bytes, began: Instant::now() }
    }

    /// Forbids reverting the files into which an update has brought the checkout's changes. The worktree's last commit
    /// may lack those, so a revert and then a merge would take them out of the checkout.
    pub fn protect(&mut self, taken_in: &TakenIn) {
        let mut paths = Vec::new();
        for file in self.files.iter_mut().filter(|file| taken_in.contains_key(&file.path)) {
            file.is_protected = true;
            paths.push(file.path.clone());
        }
        let reason = "These hold changes that were taken in from the checkout, and cannot be reverted in this scope";
        self.caveats.extend(caveat(reason, &paths));
    }

    /// Returns whether another file is worth reading. If not, it is only named.
    pub(super) fn has_room(&self) -> bool {
        self.room > 0 && self.began.elapsed() < COMPARISON_TIMEOUT
    }

    pub(super) fn add(&mut self, mut file: FileChange) {
        let diff = &mut file.diff;
        let size = diff.hunks.as_str().len();
        if diff.is_secret {
            // A diff may be saved with the session, and go into its exports.
            diff.withhold("secret, not shown");
        } else if size > self.room {
            diff.withhold("too much to show");
        }
        diff.new_text.take_if(|text| size + text.len() > self.room / 2);
        self.room -= diff.hunks.as_str().len() + diff.new_text.as_ref().map_or(0, |text| text.len());
        let pictures = diff.pictures.iter().flat_map(|sides| sides.iter().flatten());
        // In base64 they are a third larger.
        match self.room.checked_sub(pictures.map(|picture| picture.0.content.len() * 4 / 3).sum()) {
            Some(rest) => self.room = rest,
            None => diff.withhold("too much to show"),
        }
        self.files.push(file);
    }

    pub fn diffs(self) -> Vec<FileDiff> {
        self.files.into_iter().map(|file| file.diff).collect()
    }

    /// Returns the changes as a client is told of them. `status` is that of the repository, if there is one.
    pub fn into_changes(self, status: Option<&GitStatus>) -> Changes {
        let state = |file: &FileChange| {
            let (staging, hunks) = status.map(|status| status.staging_of(file)).unwrap_or_default();
            FileState { version: file.version(), staging, hunks, can_revert: file.sides.is_ok() && !file.is_protected }
        };
        let review =
            ReviewState { files: self.files.iter().map(state).collect(), staged: status.map(GitStatus::staged_names) };
        Changes { caveats: self.caveats.clone(), review: Some(review), files: self.diffs() }
    }

    /// Returns the one file that a selection names. It fails unless the file is as the user has been shown it.
    pub fn into_selected(mut self, selection: &ChangeSelection, workspace: &Workspace) -> Result<FileChange> {
        let name = selection.path.as_deref().context("no file is named")?;
        let resolved = workspace.resolve(name).ok();
        let named = self.files.iter().position(|file| file.diff.path == name);
        let index = named.or_else(|| self.files.iter().position(|file| Some(&file.path) == resolved.as_ref()));
        let file = self.files.swap_remove(index.with_context(|| format!("{name} is not among the changes"))?);
        let is_as_shown = selection.version.as_ref().is_none_or(|version| *version == file.version());
        ensure!(is_as_shown, "{name} has changed since you were shown it. Look at it again");
        let hunks = file.diff.hunks.iter().count();
        ensure!(selection.hunk.is_none_or(|hunk| hunk < hunks), "{name} has no such hunk; it has {hunks}");
        ensure!(
            file.is_current(workspace),
            "{name} has also been changed outside this session. The uncommitted changes show it as it is now"
        );
        Ok(file)
    }
}

impl FileChange {
    /// Compares the states of a regular file.
    pub(super) fn regular(path: WorkspacePath, sides: Sides) -> Self {
        let mut hasher = blake3::Hasher::new();
        for content in sides.iter().map(bytes_of) {
            hasher.update(&content.map_or(usize::MAX, <[u8]>::len).to_le_bytes());
            hasher.update(content.unwrap_or_default());
        }
        let diff = file_diff(path.to_string(), sides[0].as_ref(), sides[1].as_ref());
        Self { path, diff, sides: Ok(sides), digest: hasher.finalize(), is_protected: false }
    }

    /// Returns a change whose content is not compared. `remark` says what it is, or why not.
    pub(super) fn unread(path: WorkspacePath, kind: ChangeKind, remark: &'static str) -> Self {
        let diff = FileDiff { remark: Some(remark.to_owned()), ..FileDiff::new(path.to_string(), kind) };
        Self::other(path, diff, remark)
    }

    /// Returns a change that is not to a regular file's content, and so cannot be reverted.
    pub(super) fn other(path: WorkspacePath, diff: FileDiff, what: &'static str) -> Self {
        Self { path, diff, sides: Err(what), digest: blake3::hash(what.as_bytes()), is_protected: false }
    }

    /// Returns `false` if the file is known to be no longer as the change has left it.
    pub fn is_current(&self, workspace: &Workspace) -> bool {
        let Ok([_, after]) = &self.sides else { return true };
        workspace.read_file(&self.path).is_ok_and(|current| bytes_of(&current) == bytes_of(after))
    }

    /// Returns whether the file may be secret though its content has not been read.
    pub fn has_secret_name(&self) -> bool {
        self.sides.is_err() && has_secret_name(self.path.as_path())
    }

    fn version(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.digest.as_bytes()).update(self.diff.hunks.as_str().as_bytes());
        hasher.finalize().to_hex()[..16].to_owned()
    }

    /// Plans to take back one hunk, or else all of the change.
    pub fn revert(&self, hunk: Option<usize>, workspace: &Workspace) -> Result<ChangeSet> {
        let name = &self.diff.path;
        let [before, after] = match &self.sides {
            Ok(sides) => sides,
            Err(what) => bail!("{name} cannot be reverted from here ({what})"),
        };
        ensure!(!self.is_protected, "{name} holds changes from the checkout, and cannot be reverted in this scope");
        let path = workspace.resolve_for_write(name)?;
        ensure!(path == self.path, "{name} leads through a link, or its name is not UTF-8");
        let mut changes = ChangeSet::new(workspace);
        let current = changes.original(&path)?;
        ensure!(bytes_of(&current) == bytes_of(after), "{name} has changed just now");
        let reverted = match (before, current, hunk) {
            (Some(before), Some(current), Some(hunk)) => {
                let bytes = without_hunks(&before.bytes, &current.bytes, &self.diff.hunks, &BTreeSet::from([hunk]));
                Some(current.with_bytes(bytes.with_context(|| format!("{name} cannot be reverted in part"))?))
            }
            (Some(before), Some(current), None) => {
                let has_new_mode = after.as_ref().is_some_and(|after| after.mode != before.mode);
                let mode = if has_new_mode { before.mode } else { current.mode };
                Some(FileContents { mode, ..current.with_bytes(before.bytes.clone()) })
            }
            (before, ..) => before.clone(),
        };
        changes.set(&path, reverted)?;
        Ok(changes)
    }
}

/// Returns where the text of a file differs from the last commit, which is nowhere if that does not have the file.
pub fn changed_lines(workspace: &Workspace, path: &WorkspacePath, text: &str) -> Vec<ChangedLines> {
    let file = workspace.absolute(path);
    let committed = BlockingRepository::around(&file).and_then(|repository| {
        let name = file.strip_prefix(&repository.tree).ok()?.to_str()?;
        repository.run(&["cat-file", "blob", &format!("HEAD:{name}")], b"").ok()
    });
    let Some(committed) = committed.map(|bytes| text_of(&bytes)).filter(|committed| committed != text) else {
        return Vec::new();
    };
    // The line ends do not count, since Git may convert them.
    let [old, new] = [committed.as_str(), text].map(|text| Vec::from_iter(text.lines()));
    differences(&old, &new)
        .into_iter()
        .map(|(_, old, lines)| ChangedLines { lines, replaces: !old.is_empty() })
        .collect()
}

fn bytes_of(file: &Option<FileContents>) -> Option<&[u8]> {
    file.as_ref().map(|file| &file.bytes[..])
}
