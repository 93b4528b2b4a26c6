//! The files that Git ignores: those that a new worktree needs, and those that a removal must not lose.

use std::collections::{BTreeSet, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::files;
use super::git::{self, Git};
use super::nested;
use super::snapshot::{Listing, Snapshot};
use crate::workspace::files::scope::{GENERATED_FOLDERS, OUTPUT_FOLDERS};
use crate::workspace::git::blocking::records;

const INCLUDE_FILE: &str = ".worktreeinclude";
const MAX_KEPT_BYTES: u64 = 256 << 20;

pub fn is_generated(top: &Path, path: &Path) -> bool {
    OUTPUT_FOLDERS.iter().chain(&GENERATED_FOLDERS).any(|name| path.ends_with(name))
        && files::is_folder(&top.join(path))
}

/// Returns the ignored folders of build output, without the hidden ones, which are caches.
pub fn output_folders(git: &Git) -> Result<Vec<PathBuf>> {
    let mut folders = git.list(&["--others", "--ignored", "--exclude-standard", "--directory"])?;
    folders.retain(|path| OUTPUT_FOLDERS.iter().any(|name| !name.starts_with('.') && path.ends_with(name)));
    Ok(folders)
}

/// Returns the files of a repository that match its `.worktreeinclude` and are ignored.
pub fn included(git: &Git) -> Result<Vec<PathBuf>> {
    if !git.top.join(INCLUDE_FILE).is_file() {
        return Ok(Vec::new());
    }
    let matches = git.list(&["--others", "--ignored", "--exclude-from", INCLUDE_FILE])?;
    // A folder that its own `.gitignore` hides needs that file too, or the copies would not be ignored.
    let folders: BTreeSet<_> = matches.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    let rules = folders.into_iter().filter(|folder| *folder != Path::new("")).map(|folder| folder.join(".gitignore"));
    let rules = rules.filter(|path| files::exists(&git.top.join(path)));
    // With the leading folder, a name that starts with a colon is not taken for pathspec magic.
    let matches: Vec<_> = matches.iter().cloned().chain(rules).map(|path| Path::new(".").join(path)).collect();
    let output = git.output(&["check-ignore", "--no-index", "-z", "--stdin"], &git::path_list(&matches))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(matches!(output.status.code(), Some(0 | 1)), "git check-ignore failed: {}", stderr.trim());
    Ok(records(&output.stdout).map(|name| git::path(name.strip_prefix(b"./").unwrap_or(name))).collect())
}

/// Returns what only the worktree at `top` has and its snapshot lacks: ignored files that are neither generated nor
/// copies of the checkout's, and the `.git` folders of repositories that were made in it.
pub fn unique(top: &Path, checkout: &Path, listing: &Listing, snapshot: &Snapshot) -> Result<Vec<PathBuf>> {
    let has_own_history = |place: &Path, git: &Git| {
        files::is_folder(&git.top.join(".git")) && nested::lender(checkout, place, git).is_none()
    };
    let shared = listing.repositories.iter().filter(|(place, git)| !has_own_history(place, git));
    let shared: HashSet<_> = shared.map(|(place, _)| place.join(".git")).collect();
    let is_history = |path: &Path| path.iter().any(|name| name == ".git");
    let has_repository = |path: &Path| listing.repositories.iter().any(|(place, _)| place.starts_with(path));
    let is_disposable = |path: &Path| is_generated(top, path) && !is_history(path) && !has_repository(path);
    let admit = |path: &Path| !snapshot.entries.contains_key(path) && !shared.contains(path) && !is_disposable(path);
    let mut unique = Vec::new();
    for (path, metadata) in files::walk(top, Path::new(""), admit)? {
        // A repository is kept whole, since Git needs even its empty folders.
        if is_history(&path) || (files::has_content(&metadata) && !is_copy(top, checkout, &path, &metadata)?) {
            unique.push((metadata.len(), path));
        }
    }
    unique.sort_by(|one, other| other.cmp(one));
    let total = unique.iter().fold(0u64, |total, (size, _)| total.saturating_add(*size));
    let paths: Vec<_> = unique.into_iter().map(|(_, path)| path).collect();
    ensure!(
        total <= MAX_KEPT_BYTES,
        "it has over {} MiB of ignored files that exist nowhere else, so move or delete them first: {}",
        MAX_KEPT_BYTES >> 20,
        files::name_some(&paths)
    );
    Ok(paths)
}

fn is_copy(top: &Path, checkout: &Path, path: &Path, metadata: &Metadata) -> Result<bool> {
    let has_same_size = files::metadata(checkout, path)?.is_some_and(|original| original.len() == metadata.len());
    Ok(has_same_size && files::read(top, path)? == files::read(checkout, path)?)
}
