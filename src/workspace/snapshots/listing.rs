//! Lists the workspace for a scan, and decides of which files a copy is kept.

use std::collections::{HashSet, VecDeque};
use std::fs::DirEntry;
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};

use super::folders::{Child, Folders};
use super::scan::Scan;
use super::state::Stamp;
use crate::workspace::files::read::MAX_FILE_BYTES;
use crate::workspace::files::scope::{Exclusion, GENERATED_FOLDERS, OUTPUT_FOLDERS, Scope};
use crate::workspace::files::walk::Walk;
use crate::workspace::{Workspace, WorkspacePath};

const MAX_IGNORED_FILE_BYTES: u64 = 1 << 20;
const MAX_IGNORED_BYTES: u64 = 32 << 20;
const MAX_IGNORED_FILES: usize = 2000;
/// Past this many files in ignored folders, a change among the rest is told by its folder.
const MAX_WATCHED_FILES: usize = 10_000;
const MAX_WATCHED_FOLDERS: usize = 10_000;
/// When not all files fit, a tracked one counts as this many times smaller than it is.
const TRACKED_ADVANTAGE: u64 = 64;

/// How much a snapshot knows of something.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    Copied,
    /// No copy is kept, but any change is named.
    Named,
    /// The path is inside an ignored folder. Its change or loss is named, and its coming is not.
    Watched,
    /// The path is a `.git` or is generated, so that only its coming and going is named.
    Opaque,
}

/// One path of a listing, with how much a snapshot keeps of it.
pub struct Entry {
    pub path: WorkspacePath,
    pub stamp: Stamp,
    pub is_folder: bool,
    pub coverage: Coverage,
    /// The path is no part of the project, and no edit has touched it.
    pub is_ignored: bool,
}

/// All that a scan has found in the workspace. What is left out is listed too: should it come to light, it must not
/// pass for new.
#[derive(Default)]
pub struct Listing {
    /// The paths, with folders before what is in them.
    pub entries: Vec<Entry>,
    /// The folders of which not all contents are among the entries.
    pub unlisted: HashSet<WorkspacePath>,
    /// The root, and the folders that have a `.git`.
    pub work_trees: Vec<WorkspacePath>,
}

/// The paths that are copied whatever the rules and limits say.
pub struct Followed<'a> {
    pub was_edited: &'a dyn Fn(&WorkspacePath) -> bool,
    /// Says whether a path had a copy before the running command, which so cannot hide its own work by having it
    /// ignored, or by filling the workspace.
    pub had_copy: &'a dyn Fn(&WorkspacePath) -> bool,
}

impl Followed<'_> {
    fn contains(&self, path: &WorkspacePath) -> bool {
        (self.was_edited)(path) || (self.had_copy)(path)
    }
}

impl Listing {
    pub fn of(scan: &Scan, mut folders: Folders, followed: &Followed) -> Result<Self> {
        let entries = Vec::with_capacity(folders.count());
        let mut listing = Self { entries, work_trees: vec![WorkspacePath::default()], ..Self::default() };
        let ignored_folders = listing.walk(scan, &mut folders, followed)?;
        listing.fit_project_files(scan.limits.max_bytes, &folders.scope, followed);
        listing.fit_ignored_files(followed);
        listing.watch(scan, ignored_folders)?;
        Ok(listing)
    }

    /// Lists all but the contents of excluded folders, and returns the ignored ones among those.
    fn walk(&mut self, scan: &Scan, folders: &mut Folders, followed: &Followed) -> Result<VecDeque<WorkspacePath>> {
        let mut ignored_folders = VecDeque::new();
        let top = folders.take(scan.workspace, &WorkspacePath::default()).context("the workspace cannot be listed")?;
        let mut open = vec![top.into_iter()];
        while let Some(children) = open.last_mut() {
            let Some(Child { path, stamp, is_folder, exclusion }) = children.next() else {
                open.pop();
                continue;
            };
            if exclusion == Some(Exclusion::Git) {
                self.work_trees.extend(path.folders().next());
            }
            let mut coverage = match exclusion {
                Some(Exclusion::Ours) => continue,
                Some(Exclusion::Git | Exclusion::Generated) => Coverage::Opaque,
                Some(Exclusion::Ignored) if is_folder && !followed.contains(&path) => Coverage::Named,
                _ if !is_folder && stamp.size() > MAX_FILE_BYTES => Coverage::Named,
                _ => Coverage::Copied,
            };
            if is_folder && coverage == Coverage::Named {
                ignored_folders.push_back(path.clone());
            } else if is_folder {
                scan.check()?;
                match (coverage == Coverage::Copied).then(|| folders.take(scan.workspace, &path)).flatten() {
                    Some(children) => open.push(children.into_iter()),
                    None => {
                        coverage = if coverage == Coverage::Copied { Coverage::Named } else { coverage };
                        self.unlisted.insert(path.clone());
                    }
                }
            }
            let is_ignored = exclusion.is_some() && !(followed.was_edited)(&path);
            self.entries.push(Entry { path, stamp, is_folder, coverage, is_ignored });
        }
        Ok(ignored_folders)
    }

    fn copied_files(&mut self, is_ignored: bool) -> impl Iterator<Item = &mut Entry> {
        let files = self.entries.iter_mut().filter(|entry| !entry.is_folder && entry.coverage == Coverage::Copied);
        files.filter(move |entry| entry.is_ignored == is_ignored)
    }

    /// Leaves the project's largest files without a copy, if not all fit in `max_bytes`.
    fn fit_project_files(&mut self, max_bytes: u64, scope: &Scope, followed: &Followed) {
        if self.copied_files(false).map(|file| file.stamp.size()).sum::<u64>() <= max_bytes {
            return;
        }
        let mut files: Vec<_> = self.copied_files(false).collect();
        files.sort_by_cached_key(|file| {
            let weight = if scope.is_tracked(&file.path) { 1 } else { TRACKED_ADVANTAGE };
            (file.stamp.size() * weight, file.path.clone())
        });
        let mut room = max_bytes;
        for file in files {
            match room.checked_sub(file.stamp.size()) {
                Some(rest) => room = rest,
                None if followed.contains(&file.path) => {}
                None => file.coverage = Coverage::Named,
            }
        }
    }

    /// Chooses the ignored files to copy, the shallow and small ones first. Settings such as `.env` are small and lie
    /// near the top, whereas what a build leaves is deep and plentiful.
    fn fit_ignored_files(&mut self, followed: &Followed) {
        let mut files: Vec<_> = self.copied_files(true).collect();
        files.sort_by_cached_key(|file| (file.path.as_path().iter().count(), file.stamp.size(), file.path.clone()));
        let mut room = MAX_IGNORED_BYTES;
        for (number, file) in files.into_iter().enumerate() {
            let size = file.stamp.size();
            if number < MAX_IGNORED_FILES && size <= MAX_IGNORED_FILE_BYTES.min(room) {
                room -= size;
            } else if !followed.contains(&file.path) {
                file.coverage = Coverage::Named;
            }
        }
    }

    /// Lists what is in ignored folders, the shallowest first, so that a loss in them can be named.
    fn watch(&mut self, scan: &Scan, mut folders: VecDeque<WorkspacePath>) -> Result<()> {
        let mut file_room = MAX_WATCHED_FILES;
        let mut folder_room = MAX_WATCHED_FOLDERS;
        while let Some(folder) = folders.pop_front() {
            scan.check()?;
            let absolute = scan.workspace.absolute(&folder);
            let Some(entries) = (folder_room > 0).then(|| absolute.read_dir().ok()).flatten() else {
                self.unlisted.insert(folder);
                continue;
            };
            // Where folders count their links, two mean that there is no folder inside to read on for.
            let is_leaf = absolute.metadata().is_ok_and(|metadata| metadata.nlink() == 2);
            let entries = entries.flatten().take(if is_leaf { file_room + 1 } else { usize::MAX });
            let (mut inner, mut files): (Vec<_>, Vec<_>) = entries.partition(is_folder);
            if files.len() > file_room || inner.len() > folder_room {
                self.unlisted.insert(folder.clone());
                files.clear();
                inner.truncate(folder_room);
            }
            file_room -= files.len();
            folder_room -= inner.len();
            for entry in inner.into_iter().chain(files) {
                let Ok(metadata) = entry.metadata() else { continue };
                let name = entry.file_name();
                let path = folder.child(&name);
                if GENERATED_FOLDERS.iter().any(|generated| name == *generated) || scan.workspace.is_ours(&entry.path())
                {
                    continue;
                }
                let coverage = if name == ".git" { Coverage::Opaque } else { Coverage::Watched };
                if metadata.is_dir() && coverage == Coverage::Watched {
                    folders.push_back(path.clone());
                }
                let stamp = Stamp::of(&metadata);
                self.entries.push(Entry { path, stamp, is_folder: metadata.is_dir(), coverage, is_ignored: true });
            }
        }
        Ok(())
    }
}

/// Returns whether something that has no copy is, by its folder's name, the output of a tool.
pub fn is_tool_output(path: &WorkspacePath) -> bool {
    // `out` is too often a folder of results to be discarded with a worktree, but is not worth a warning here.
    let outputs = || OUTPUT_FOLDERS.iter().chain(&GENERATED_FOLDERS).chain(&["out"]);
    path.as_path().iter().any(|name| outputs().any(|output| name == *output))
}

/// Returns something at or below `start` of which no copy would be kept, and which no build makes again.
pub fn find_uncovered(workspace: &Workspace, start: &WorkspacePath) -> Option<String> {
    let mut scope = Scope::new(workspace);
    let mut above: Vec<_> = start.folders().collect();
    above.reverse();
    let metadata = workspace.absolute(start).symlink_metadata().ok()?;
    let exclusion_above = above.iter().find_map(|folder| scope.exclusion(folder, true));
    let exclusion = exclusion_above.or_else(|| scope.exclusion(start, metadata.is_dir()));
    let is_uncovered = |path: &WorkspacePath, exclusion: Option<Exclusion>, is_folder: bool| {
        let size = || workspace.absolute(path).symlink_metadata().map_or(0, |file| file.len());
        match exclusion {
            None => !is_folder && size() > MAX_FILE_BYTES,
            Some(Exclusion::Ignored) => {
                !is_tool_output(path) && (is_folder || exclusion_above.is_some() || size() > MAX_IGNORED_FILE_BYTES)
            }
            Some(_) => false,
        }
    };
    if exclusion.is_some() || !metadata.is_dir() {
        return is_uncovered(start, exclusion, metadata.is_dir()).then(|| start.to_string());
    }
    Walk::new(workspace, start)
        .find(|entry| is_uncovered(&entry.path, entry.exclusion, entry.kind.is_dir()))
        .map(|entry| entry.shown())
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}
