//! Reads the project's folders for a scan, on several threads, since nearly all of its time goes to asking about files.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow, ensure};
use foldhash::HashMap;

use super::scan::Scan;
use super::state::Stamp;
use crate::workspace::files::scope::{Exclusion, Scope};
use crate::workspace::{Workspace, WorkspacePath};

const MAX_THREADS: usize = 8;

/// One entry of a folder, as a scan has found it.
pub struct Child {
    pub path: WorkspacePath,
    pub stamp: Stamp,
    pub is_folder: bool,
    pub exclusion: Option<Exclusion>,
}

/// What is in a folder, or `None` if it cannot be listed.
type Contents = Option<Vec<Child>>;

/// The contents of every folder that is not excluded.
pub struct Folders {
    pub scope: Scope,
    contents: HashMap<WorkspacePath, Contents>,
}

impl Folders {
    pub fn read(scan: &Scan) -> Result<Self> {
        scan.workspace.ensure_present()?;
        ensure!(!is_odd_file(&scan.workspace.root().join(".gitignore")), ".gitignore is not a regular file");
        let scope = Scope::new(scan.workspace);
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        let mut scopes = vec![scope.clone(); threads];
        let mut contents = HashMap::default();
        let files = AtomicUsize::new(0);
        let mut level = vec![WorkspacePath::default()];
        while !level.is_empty() {
            let read = read_level(scan, &std::mem::take(&mut level), &mut scopes, &files)?;
            for (folder, children) in read {
                let inner = children.iter().flatten().filter(|child| child.is_folder && child.exclusion.is_none());
                level.extend(inner.map(|child| child.path.clone()));
                contents.insert(folder, children);
            }
        }
        Ok(Self { scope, contents })
    }

    pub fn count(&self) -> usize {
        self.contents.values().flatten().map(Vec::len).sum()
    }

    /// Returns what is in a folder. An excluded one is read only now.
    pub fn take(&mut self, workspace: &Workspace, folder: &WorkspacePath) -> Contents {
        self.contents.remove(folder).unwrap_or_else(|| read_folder(workspace, folder, &mut self.scope))
    }
}

/// Shares the folders out among one thread for each scope. `files` counts the project's files so far.
fn read_level(
    scan: &Scan,
    level: &[WorkspacePath],
    scopes: &mut [Scope],
    files: &AtomicUsize,
) -> Result<Vec<(WorkspacePath, Contents)>> {
    let max_files = scan.limits.max_files;
    let next = AtomicUsize::new(0);
    let work = |scope: &mut Scope| {
        let mut read = Vec::new();
        while let Some(folder) = level.get(next.fetch_add(1, Ordering::Relaxed)) {
            scan.check()?;
            let children = read_folder(scan.workspace, folder, scope);
            let count = children.iter().flatten().filter(|child| child.exclusion.is_none()).count();
            let total = count + files.fetch_add(count, Ordering::Relaxed);
            ensure!(total <= max_files, "the workspace has over {max_files} files (ZCODER_UNDO_MAX_FILES)");
            read.push((folder.clone(), children));
        }
        Ok(read)
    };
    std::thread::scope(|threads| {
        let workers: Vec<_> = scopes.iter_mut().take(level.len()).map(|scope| threads.spawn(|| work(scope))).collect();
        let mut read = Vec::new();
        for worker in workers {
            read.extend(worker.join().map_err(|_| anyhow!("the scan crashed"))??);
        }
        Ok(read)
    })
}

fn read_folder(workspace: &Workspace, folder: &WorkspacePath, scope: &mut Scope) -> Contents {
    let mut found = Vec::new();
    for entry in workspace.absolute(folder).read_dir().ok()? {
        let entry = entry.ok()?;
        let name = entry.file_name();
        if name == ".gitignore" && is_odd_file(&entry.path()) {
            return None;
        }
        // The entry may have gone since it was listed.
        let Ok(metadata) = entry.metadata() else { continue };
        let stamp = Stamp::of(&metadata);
        found.push(Child { path: folder.child(&name), stamp, is_folder: metadata.is_dir(), exclusion: None });
    }
    for child in &mut found {
        child.exclusion = scope.exclusion(&child.path, child.is_folder);
    }
    Some(found)
}

/// Returns whether something other than a regular file is at `path`. Opening a FIFO named `.gitignore` would wait for
/// ever.
fn is_odd_file(path: &std::path::Path) -> bool {
    path.metadata().is_ok_and(|file| !file.is_file())
}
