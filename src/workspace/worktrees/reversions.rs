//! Finds where a merge would take back changes that the user has made in the checkout.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::Content;
use super::git::{self, Git};
use super::merge::Merge;
use super::snapshot::Snapshot;
use crate::workspace::edit::diff::differences;
use crate::workspace::git::blocking::records;

/// The lines that one hunk removes and those that it adds.
type Hunk<'a> = [Vec<&'a [u8]>; 2];

/// Returns the files that the merge would only put back as the commit `head` has them. `git checkout`, `clean` and
/// `reset` do that to the user's own changes, which look like dirt in the worktree at `folder`.
pub fn whole_files(merge: &Merge, folder: &Path, head: &str) -> Result<Vec<PathBuf>> {
    let git = Git::open(folder)?;
    let options = ["diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--no-textconv", head, "--"];
    let mut changed: HashSet<_> = records(&git.run(&options, b"")?).map(git::path).collect();
    changed.extend(git.list(&["--others", "--exclude-standard"])?);
    let paths = merge.files.iter().map(|file| file.path.clone());
    Ok(paths.filter(|path| !path.ancestors().any(|path| changed.contains(path))).collect())
}

/// Returns the files in which the merge exactly reverses a hunk of the change from one tree to the other. A model does
/// that when it writes a whole file from its memory of an older version.
pub fn hunks(merge: &Merge, git: &Git, [earlier, later]: [&str; 2]) -> Result<Vec<PathBuf>> {
    let earlier = Snapshot::load(git, earlier)?;
    let later = Snapshot::load(git, later)?;
    let changed: HashSet<_> = later.changes(&earlier).into_iter().collect();
    let files: Vec<_> = merge.files.iter().filter(|file| changed.contains(&file.path)).collect();
    let paths: Vec<_> = files.iter().map(|file| &file.path).collect();
    let versions = earlier.contents(git, &paths)?.into_iter().zip(later.contents(git, &paths)?);
    let reverting = files.iter().zip(versions).filter(|(file, (earlier, later))| {
        let reversals = hunks_between(later, earlier);
        !reversals.is_disjoint(&hunks_between(&file.before, &file.after))
    });
    Ok(reverting.map(|(file, _)| file.path.clone()).collect())
}

fn hunks_between<'a>(old: &'a Option<Content>, new: &'a Option<Content>) -> HashSet<Hunk<'a>> {
    let old = lines(old);
    let new = lines(new);
    // A block among similar lines can be matched in several places, which gives the same lines in another order.
    let sorted = |lines: &[&'a [u8]]| {
        let mut lines = lines.to_vec();
        lines.sort_unstable();
        lines
    };
    let changes = differences(&old, &new).into_iter();
    changes.map(|(_, removed, added)| [sorted(&old[removed]), sorted(&new[added])]).collect()
}

/// Returns a file's lines without the blank ones, and without their endings, which may differ in a commit.
fn lines(content: &Option<Content>) -> Vec<&[u8]> {
    let (bytes, _) = content.as_ref().and_then(Content::as_file).unwrap_or_default();
    bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()).collect()
}
