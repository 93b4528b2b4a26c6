//! The paths that Git tracks.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::workspace::snapshots::{Stamp, now};
use crate::workspace::{Workspace, WorkspacePath, git};

/// The indexes that have been read, with their stamps. Every search and both snapshots of every command need the index,
/// which seldom changes between them.
#[derive(Debug, Default)]
pub(crate) struct IndexCache(Mutex<HashMap<PathBuf, (Stamp, Arc<Index>)>>);

impl IndexCache {
    pub fn get(&self, workspace: &Workspace, top: &WorkspacePath) -> Arc<Index> {
        let place = workspace.absolute(top);
        let file =
            git::nearest_tree(&place).and_then(git::folder).and_then(|folder| folder.join("index").metadata().ok());
        // An index that has only just been written could be replaced again under the same stamp.
        let stamp = file.as_ref().map(Stamp::of).filter(|stamp| !stamp.is_racy_at(now()));
        let Some(stamp) = stamp else { return Arc::new(Index::read(workspace, top)) };
        let mut known = self.0.lock();
        if let Some((_, index)) =
            known.get(&place).filter(|(earlier, index)| *earlier == stamp && index.top == top.as_path())
        {
            return index.clone();
        }
        let index = Arc::new(Index::read(workspace, top));
        known.insert(place, (stamp, index.clone()));
        index
    }
}

/// The paths that one repository tracks below `top`.
#[derive(Debug)]
pub(crate) struct Index {
    top: PathBuf,
    /// The tracked paths, each ending in a NUL, in the order of their bytes.
    names: Vec<u8>,
    starts: Vec<usize>,
}

impl Index {
    /// Reads the index, which is empty outside a repository, and where Git is missing or will not open it.
    fn read(workspace: &Workspace, top: &WorkspacePath) -> Self {
        let is_repository = !top.is_root() || git::work_tree(workspace).is_some();
        let list =
            || git::blocking_command(&workspace.absolute(top)).args(["ls-files", "-z"]).stderr(Stdio::null()).output();
        let names = is_repository.then(list).and_then(Result::ok).map(|output| output.stdout).unwrap_or_default();
        let starts = (0..names.len()).filter(|at| *at == 0 || names[at - 1] == 0).collect();
        Self { top: top.as_path().to_owned(), names, starts }
    }

    /// Returns whether the path is tracked, or is a folder with something tracked in it.
    pub fn covers(&self, path: &WorkspacePath) -> bool {
        let Ok(relative) = path.as_path().strip_prefix(&self.top) else { return false };
        [b"\0", b"/"].iter().any(|end| {
            let wanted = [relative.as_os_str().as_encoded_bytes(), *end].concat();
            let first = self.starts.partition_point(|start| self.names[*start..] < wanted[..]);
            self.starts.get(first).is_some_and(|start| self.names[*start..].starts_with(&wanted))
        })
    }
}
