//! The files of the project proper: no ignored, generated or vendored ones, and no way out by a link.

use ignore::{DirEntry, WalkBuilder};

use super::{Inside, Workspace, git};

const SKIPPED_FOLDERS: [&str; 12] = [
    ".git",
    ".atlas",
    "node_modules",
    "vendor",
    "dist",
    "build",
    "target",
    "coverage",
    ".next",
    ".venv",
    "venv",
    "__pycache__",
];

/// Sorted by name, hidden files included.
pub fn walker(workspace: &Workspace, start: &Inside) -> WalkBuilder {
    let (mut builder, gate) = (WalkBuilder::new(workspace.absolute(start)), workspace.clone());
    // Inside a repository, requiring one is what keeps out the ignore files above it.
    builder
        .hidden(false)
        .require_git(git::work_tree(workspace).is_some())
        .current_dir(workspace.root())
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            // A script may well be called `build`; `.git` is a file in a linked work tree.
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_skipped = SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name)
                && (is_folder || entry.file_name() == ".git");
            !is_skipped && !gate.is_store(entry.path())
        });
    builder
}

/// Relative to the root; a folder ends in `/`.
pub fn shown(workspace: &Workspace, entry: &DirEntry) -> String {
    let path = entry.path().strip_prefix(workspace.root()).unwrap_or(entry.path()).display();
    format!("{path}{}", if entry.file_type().is_some_and(|kind| kind.is_dir()) { "/" } else { "" })
}

pub struct Listing {
    /// Sorted; folders end in `/`.
    pub paths: Vec<String>,
    pub complete: bool,
}

/// When there are too many, the shallowest are kept: one deep folder must not hide the rest.
pub fn list(workspace: &Workspace, start: &Inside, limit: usize) -> Listing {
    let mut paths = Vec::new();
    let first_depth = usize::from(workspace.absolute(start).is_dir());
    for depth in first_depth.. {
        let entries = walker(workspace, start).hidden(true).max_depth(Some(depth)).build().flatten();
        let before = paths.len();
        for entry in entries.filter(|entry| entry.depth() == depth).take(limit + 1 - before) {
            paths.push(shown(workspace, &entry));
        }
        if paths.len() == before || paths.len() > limit {
            break;
        }
    }
    let complete = paths.len() <= limit;
    paths.truncate(limit);
    paths.sort();
    Listing { paths, complete }
}
