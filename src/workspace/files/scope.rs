//! The one answer to which files are the project's. Git's index outranks ignore rules and the names of folders.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use ignore::{IncrementalIgnore, WalkBuilder};
use parking_lot::{Mutex, RwLock};

use crate::workspace::git::index::Index;
use crate::workspace::{Workspace, WorkspacePath, git};

/// The folders that only tools fill. Folders such as `build` or `vendor` may well hold source, so their names mean
/// nothing.
pub const GENERATED_FOLDERS: [&str; 3] = ["node_modules", ".venv", "__pycache__"];
/// If Git ignores a folder of such a name, it holds what a build, a test run or a package manager can make again.
#[rustfmt::skip]
pub const OUTPUT_FOLDERS: &[&str] = &[
    "dist", "build", "target", "coverage", "htmlcov", "obj", "venv", "_build", "zig-out", ".build", ".cache", ".dart_tool",
    ".gradle", ".mypy_cache", ".next", ".nox", ".nuxt", ".parcel-cache", ".pytest_cache", ".ruff_cache", ".svelte-kit",
    ".tox", ".turbo", ".zig-cache",
];
/// A folder that holds one of these is a cache or a Python environment.
const GENERATED_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// Why something is no part of the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exclusion {
    /// The path is a `.git`.
    Git,
    /// The path is our home folder or our session store.
    Ours,
    Generated,
    Ignored,
}

/// Decides whether each path of a walk is part of the project. Clones share what they have read of Git's indexes.
#[derive(Clone)]
pub struct Scope {
    workspace: Workspace,
    rules: Vec<IncrementalIgnore>,
    holds_ours: bool,
    /// The walk starts in an ignored or generated place, so such files are just what is wanted.
    takes_all: bool,
    /// Generated folders that are entered for the sake of a tracked file.
    generated: Arc<RwLock<Vec<WorkspacePath>>>,
    /// The index that covers each folder that has been asked about.
    indexes: Arc<Mutex<HashMap<WorkspacePath, Arc<Index>>>>,
}

impl Scope {
    pub fn new(workspace: &Workspace) -> Self {
        let root = workspace.root();
        let tree = git::work_tree(workspace);
        // Inside a repository, requiring one is what keeps out the ignore files above it.
        let rules = git_rules(root)
            .require_git(tree.is_some())
            .parents(tree.is_some_and(|tree| tree != root && !ignores_all_of(tree, root)))
            .build_matchers();
        Self {
            workspace: workspace.clone(),
            rules,
            holds_ours: workspace.own_places().iter().any(|place| place.starts_with(root) && place != root),
            takes_all: false,
            generated: Arc::default(),
            indexes: Arc::default(),
        }
    }

    /// Returns the scope for a walk that is asked to start at `start`, which may itself be excluded.
    pub fn below(workspace: &Workspace, start: &WorkspacePath) -> Self {
        let mut scope = Self::new(workspace);
        let mut places = start.folders().chain([start.clone()]).filter(|place| !place.is_root());
        scope.takes_all = places.any(|place| {
            let is_folder = workspace.absolute(&place).is_dir();
            scope.is_ignored(&place, is_folder) || (is_folder && scope.is_generated(&place))
        });
        scope
    }

    /// Returns why a path is no part of the project, if it is not. A folder has to be asked about before what is in it,
    /// and one that holds a tracked file is not excluded.
    pub fn exclusion(&mut self, path: &WorkspacePath, is_folder: bool) -> Option<Exclusion> {
        // The name matches in any case, since many file systems ignore it.
        if path.as_path().file_name()?.eq_ignore_ascii_case(".git") {
            return Some(Exclusion::Git);
        } else if self.holds_ours && self.workspace.is_ours(&self.workspace.absolute(path)) {
            return Some(Exclusion::Ours);
        } else if self.takes_all {
            return None;
        }
        let is_generated = is_folder && self.is_generated(path);
        let exclusion = if is_generated || self.is_in_generated(path) {
            Exclusion::Generated
        } else if self.is_ignored(path, is_folder) {
            Exclusion::Ignored
        } else {
            return None;
        };
        if !self.index_for(path.parent()).covers(path) {
            return Some(exclusion);
        }
        if is_generated {
            self.generated.write().push(path.clone());
        }
        None
    }

    pub fn is_tracked(&self, path: &WorkspacePath) -> bool {
        self.index_for(path.parent()).covers(path)
    }

    fn is_ignored(&mut self, path: &WorkspacePath, is_folder: bool) -> bool {
        self.rules.iter_mut().any(|rules| rules.matched(path.as_path(), is_folder).is_ignore())
    }

    fn is_generated(&self, folder: &WorkspacePath) -> bool {
        let absolute = self.workspace.absolute(folder);
        GENERATED_FOLDERS.iter().any(|name| folder.as_path().ends_with(name))
            || GENERATED_MARKERS.iter().any(|marker| absolute.join(marker).exists())
    }

    fn is_in_generated(&self, path: &WorkspacePath) -> bool {
        let generated = self.generated.read();
        generated.iter().any(|folder| path.as_path().starts_with(folder.as_path()))
    }

    /// Returns the index that covers a folder. A submodule or a nested repository has an index of its own. Git is run
    /// only when something would be excluded.
    fn index_for(&self, folder: WorkspacePath) -> Arc<Index> {
        let mut indexes = self.indexes.lock();
        if let Some(index) = indexes.get(&folder) {
            return index.clone();
        }
        let is_top = |place: &WorkspacePath| self.workspace.absolute(place).join(".git").exists();
        let top = std::iter::once(folder.clone()).chain(folder.folders()).find(is_top).unwrap_or_default();
        let index =
            indexes.entry(top.clone()).or_insert_with(|| self.workspace.indexes.get(&self.workspace, &top)).clone();
        indexes.insert(folder, index.clone());
        index
    }
}

fn git_rules(root: &Path) -> WalkBuilder {
    let mut builder = WalkBuilder::new(root);
    builder.hidden(false).ignore(false).current_dir(root);
    builder
}

/// Returns whether the repository at `tree` ignores any file in `root`. A repository of dotfiles ignores everything,
/// which says nothing about a project that happens to lie in it.
fn ignores_all_of(tree: &Path, root: &Path) -> bool {
    let any_file = root.strip_prefix(tree).unwrap_or(root).join("any-file");
    git_rules(tree).build_matchers().iter_mut().any(|rules| rules.matched(&any_file, false).is_ignore())
}
