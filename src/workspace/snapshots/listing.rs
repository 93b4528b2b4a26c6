//! Lists the workspace for a scan, and decides of which files a copy is kept.

use std::collections::{HashSet, VecDeque};
use std::fs::{DirEntry, ReadDir};
use std::os::unix::fs::MetadataExt;

use anyhow::{Result, ensure};

use super::scan::Scan;
use super::state::Stamp;
use crate::workspace::Inside;
use crate::workspace::files::LARGEST_FILE;
use crate::workspace::scope::{Exclusion, GENERATED_FOLDERS, Scope};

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
    /// It is inside an ignored folder. Its change or loss is named, and its coming is not.
    Watched,
    /// It is a `.git` or is generated, so that only its coming and going is named.
    Opaque,
}

pub struct Entry {
    pub path: Inside,
    pub stamp: Stamp,
    pub is_folder: bool,
    pub coverage: Coverage,
    /// It is no part of the project, and no edit has touched it.
    pub is_ignored: bool,
}

/// What is left out is listed too: should it come to light, it must not pass for new.
#[derive(Default)]
pub struct Listing {
    /// Folders come before what is in them.
    pub entries: Vec<Entry>,
    /// The folders of which not all contents are among the entries.
    pub unlisted: HashSet<Inside>,
    /// The root, and the folders that have a `.git`.
    pub work_trees: Vec<Inside>,
}

/// The paths that are copied whatever the rules and limits say.
pub struct Followed<'a> {
    pub was_edited: &'a dyn Fn(&Inside) -> bool,
    /// A command cannot hide its own work by having it ignored, or by filling the workspace.
    pub had_copy: &'a dyn Fn(&Inside) -> bool,
}

impl Followed<'_> {
    fn contains(&self, path: &Inside) -> bool {
        (self.was_edited)(path) || (self.had_copy)(path)
    }
}

impl Listing {
    pub fn of(scan: &Scan, followed: &Followed) -> Result<Self> {
        let workspace = scan.workspace;
        workspace.ensure_present()?;
        ensure!(!has_odd_rules(scan, &Inside::default()), ".gitignore is not a regular file");
        let mut scope = Scope::new(workspace);
        let mut listing = Self { work_trees: vec![Inside::default()], ..Self::default() };
        let ignored_folders = listing.walk(scan, &mut scope, followed)?;
        listing.fit_project_files(scan.limits.most_bytes, &scope, followed);
        listing.fit_ignored_files(followed);
        listing.watch(scan, ignored_folders)?;
        Ok(listing)
    }

    /// Lists all but the contents of excluded folders, and returns the ignored ones among those.
    fn walk(&mut self, scan: &Scan, scope: &mut Scope, followed: &Followed) -> Result<VecDeque<Inside>> {
        let max_files = scan.limits.most_files;
        let mut project_files = 0;
        let mut ignored_folders = VecDeque::new();
        let mut open: Vec<(Inside, ReadDir)> = vec![(Inside::default(), scan.workspace.root().read_dir()?)];
        while let Some((folder, entries)) = open.last_mut() {
            let Some(entry) = entries.next().transpose()? else {
                open.pop();
                continue;
            };
            // It may have gone since it was listed.
            let Ok(metadata) = entry.metadata() else { continue };
            let path = folder.child(&entry.file_name());
            let is_folder = metadata.is_dir();
            let exclusion = scope.exclusion(&path, is_folder);
            if exclusion == Some(Exclusion::Git) && !folder.is_root() {
                self.work_trees.push(folder.clone());
            }
            let mut coverage = match exclusion {
                Some(Exclusion::Ours) => continue,
                Some(Exclusion::Git | Exclusion::Generated) => Coverage::Opaque,
                Some(Exclusion::Ignored) if is_folder && !followed.contains(&path) => Coverage::Named,
                _ if !is_folder && metadata.len() > LARGEST_FILE => Coverage::Named,
                _ => Coverage::Copied,
            };
            if is_folder && coverage == Coverage::Named {
                ignored_folders.push_back(path.clone());
            } else if is_folder {
                scan.check()?;
                let is_entered = coverage == Coverage::Copied && !has_odd_rules(scan, &path);
                match is_entered.then(|| entry.path().read_dir()) {
                    Some(Ok(entries)) => open.push((path.clone(), entries)),
                    _ => {
                        coverage = if coverage == Coverage::Copied { Coverage::Named } else { coverage };
                        self.unlisted.insert(path.clone());
                    }
                }
            }
            project_files += usize::from(exclusion.is_none());
            ensure!(project_files <= max_files, "the workspace has over {max_files} files (ZCODER_UNDO_MAX_FILES)");
            let is_ignored = exclusion.is_some() && !(followed.was_edited)(&path);
            self.entries.push(Entry { path, stamp: Stamp::of(&metadata), is_folder, coverage, is_ignored });
        }
        Ok(ignored_folders)
    }

    fn copied_files(&mut self, is_ignored: bool) -> impl Iterator<Item = &mut Entry> {
        let files = self.entries.iter_mut().filter(|entry| !entry.is_folder && entry.coverage == Coverage::Copied);
        files.filter(move |entry| entry.is_ignored == is_ignored)
    }

    /// When the project is too large, its largest files go without a copy.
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

    /// Settings such as `.env` are small and lie near the top, whereas what a build leaves is deep and plentiful.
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
    fn watch(&mut self, scan: &Scan, mut folders: VecDeque<Inside>) -> Result<()> {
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

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

/// Opening a FIFO named `.gitignore` would wait for ever.
fn has_odd_rules(scan: &Scan, folder: &Inside) -> bool {
    scan.workspace.absolute(folder).join(".gitignore").metadata().is_ok_and(|rules| !rules.is_file())
}
