//! Finds where the user has staged or committed a change that an undo takes back, since it stays there.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;

use super::Snapshots;
use super::database::SnapshotDb;
use super::git::{BlockingRepository, GitPlan};
use super::restore::Restoration;
use super::review::{Transitions, caveat, compare};
use crate::protocol::{Staging, TurnId};
use crate::workspace::WorkspacePath;
use crate::workspace::review::{FileChange, GitStatus, MAX_REVIEW_BYTES};

impl Snapshots {
    /// Returns the warnings for a plan that goes back to before the turn `first`. If Git fails, there are none.
    pub(super) fn git_caveats(&self, database: &SnapshotDb, first: TurnId, plan: &Restoration) -> Vec<String> {
        let repository = BlockingRepository::at(&self.workspace, &WorkspacePath::default(), self.limits.max_time);
        let Some(repository) = repository.filter(|_| !plan.moves.is_empty()) else { return Vec::new() };
        let committed = self.committed_caveat(database, &repository, first, plan);
        committed.into_iter().chain(self.staged_caveat(database, &repository, plan)).collect()
    }

    /// Names the commits that have been made of the plan's files since the turn began, and that the plan leaves.
    fn committed_caveat(
        &self,
        database: &SnapshotDb,
        repository: &BlockingRepository,
        first: TurnId,
        plan: &Restoration,
    ) -> Option<String> {
        let query = "SELECT min(began) / 1000000000 FROM steps WHERE session = ? AND turn >= ?";
        let (began,) = database.rows::<(i64,), Vec<_>>(query, (&self.session.0, first.0)).ok()?.pop()?;
        let own_plan = plan.repositories.iter().find(|plan| plan.place.is_root());
        let mut selection = format!("{}\n--\n", own_plan.map_or("HEAD", GitPlan::final_commit)).into_bytes();
        let files = plan.moves.iter().filter(|(_, (now, restored))| now.blob().or(restored.blob()).is_some());
        let mut files = files.filter(|(path, _)| !path.bytes().contains(&b'\n')).peekable();
        files.peek()?;
        for (path, _) in files {
            selection.extend(self.workspace.absolute(path).as_os_str().as_bytes());
            selection.push(b'\n');
        }
        // Git counts whole seconds, and a commit in the turn's first second is more likely to have come before it.
        let commits = repository.list_commits(&[&format!("--max-age={}", began + 1), "--stdin"], &selection)?;
        Some(format!("You have committed these files since, in {commits}. That stays, and the undo is not committed."))
    }

    /// Names the files whose undone change the user has staged since. It would be in their next commit.
    fn staged_caveat(
        &self,
        database: &SnapshotDb,
        repository: &BlockingRepository,
        plan: &Restoration,
    ) -> Option<String> {
        if plan.changes_git() {
            return None;
        }
        // Unlike a status, this reads no file of the work tree.
        let head = repository.text(&["rev-parse", "--quiet", "--verify", "HEAD"]).unwrap_or_default();
        let names = repository.staged_names(&head).ok()?;
        let staged: HashSet<_> = names.iter().filter_map(|name| repository.locate(&self.workspace, name)).collect();
        let staged = plan.moves.iter().filter(|(path, _)| staged.contains(path));
        let undone: Transitions = staged.map(|(path, &(now, restored))| (path.clone(), (restored, now))).collect();
        if undone.is_empty() {
            return None;
        }
        let status = GitStatus::read(&self.workspace).ok()??;
        let changes = compare(database, &undone, MAX_REVIEW_BYTES).ok()?;
        // A file can be staged in part with only what it had before the turn.
        let is_staged = |file: &FileChange| {
            let mut parts = (0..file.diff.hunks.iter().count()).map(Some).chain([None]);
            parts.any(|hunk| status.staging_of_part(file, hunk) == Staging::Staged)
        };
        let paths: Vec<_> = changes.files.into_iter().filter(is_staged).map(|file| file.path).collect();
        caveat("You have staged these changes, which stay staged until git restore --staged", &paths)
    }
}
