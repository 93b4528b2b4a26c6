//! The submodules and other nested repositories of a worktree, which borrow the objects of the checkout's.
//!
//! They are not linked worktrees. Those would share their configuration with the checkout's submodules, and
//! `git submodule update` would then rewrite its `core.worktree`, which breaks Git in the checkout.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::files;
use super::git::{self, Git};

/// The file that tells a repository of ours from one that was made or cloned in the worktree.
const MARKER: &str = "zcoder-borrowed";
const COPIED_FILES: [&str; 4] = ["config", "shallow", "info/exclude", "info/attributes"];
/// The settings that describe the original's layout, which the copy does not share.
const LAYOUT_SETTINGS: [&str; 4] = ["core.worktree", "core.bare", "extensions.worktreeConfig", "extensions.refStorage"];

/// Makes a repository in `folder` with the objects, refs and settings of `original`, detached at `commit`.
pub fn borrow(original: &Git, folder: &Path, commit: &str) -> Result<Git> {
    let shared = common_dir(original)?;
    let git_dir = folder.join(".git");
    for inner in ["objects/info", "refs", "info"] {
        fs::create_dir_all(git_dir.join(inner)).with_context(|| format!("cannot create {}", git_dir.display()))?;
    }
    for name in COPIED_FILES.into_iter().filter(|name| shared.join(name).is_file()) {
        fs::copy(shared.join(name), git_dir.join(name))?;
    }
    let config = git_dir.join("config");
    for key in LAYOUT_SETTINGS {
        let arguments =
            ["config".as_ref(), "--file".as_ref(), config.as_os_str(), "--unset-all".as_ref(), OsStr::new(key)];
        // The status is 5 if the key was not set.
        let status = original.output(&arguments, b"")?.status;
        ensure!(matches!(status.code(), Some(0 | 5)), "cannot change {}", config.display());
    }
    let listing = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes"];
    fs::write(git_dir.join("packed-refs"), original.run(&listing, b"")?)?;
    fs::write(git_dir.join("objects/info/alternates"), shared.join("objects").as_os_str().as_bytes())?;
    fs::write(git_dir.join(MARKER), "")?;
    fs::write(git_dir.join("HEAD"), format!("{commit}\n"))?;
    Git::open(folder)
}

/// Returns the checkout's repository from which the one at `place` borrows, if it does and that still exists.
pub fn lender(checkout: &Path, place: &Path, borrower: &Git) -> Option<Git> {
    files::exists(&borrower.git_dir.join(MARKER)).then(|| Git::open(&checkout.join(place)).ok())?
}

/// Copies to `lender` the objects that it lacks for `tip`.
pub fn hand_back(borrower: &Git, lender: &Git, tip: &str) -> Result<()> {
    // Naming a commit that both have spares a walk through the whole history.
    let known = lender.resolve("HEAD")?.map(|head| format!("^{head}\n")).unwrap_or_default();
    let revisions = format!("{tip}\n{known}");
    let pack = borrower.run(&["pack-objects", "--quiet", "--revs", "--local", "--stdout"], revisions.as_bytes())?;
    lender.run(&["unpack-objects", "-q"], &pack).map(drop)
}

/// Returns the tips of the branches, tags and stash that have been made in `borrower` and that `lender` lacks.
pub fn own_tips(borrower: &Git, lender: &Git) -> Result<Vec<String>> {
    let tips = borrower.run(&["for-each-ref", "--format=%(objectname)", "refs/heads", "refs/tags"], b"")?;
    let stash = match borrower.resolve("refs/stash")? {
        Some(_) => borrower.run(&["rev-list", "--walk-reflogs", "refs/stash"], b"")?,
        None => Vec::new(),
    };
    let answer = lender.run(&["cat-file", "--batch-check"], &[tips, stash].concat())?;
    let answer = String::from_utf8_lossy(&answer);
    Ok(answer.lines().filter_map(|line| line.strip_suffix(" missing")).map(str::to_owned).collect())
}

fn common_dir(git: &Git) -> Result<PathBuf> {
    let output = git.run(&["rev-parse", "--git-common-dir"], b"")?;
    Ok(git.top.join(git::path(output.strip_suffix(b"\n").unwrap_or(&output))).canonicalize()?)
}
