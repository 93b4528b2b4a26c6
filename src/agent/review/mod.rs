//! The user's review of changes that have been made: showing, reverting, staging and committing them.

pub(super) mod commit;
pub(super) mod revert;
pub(super) mod stage;

use anyhow::{Context as _, Result};
use tokio_util::sync::CancellationToken;

use super::session::undo::missing_snapshots;
use super::worktrees::removal_notice;
use crate::config::ApiKeys;
use crate::protocol::{CommandOutput, DiffScope, TurnId};
use crate::store::SavedTurn;
use crate::workspace::Workspace;
use crate::workspace::review::{Comparison, GitStatus};
use crate::workspace::snapshots::Snapshots;
use crate::workspace::worktrees::Worktree;

const NO_REPOSITORY: &str = "The workspace is in no Git repository";

/// Where the changes of one scope are read from. Every method may block.
pub struct ChangeSource {
    pub scope: DiffScope,
    pub workspace: Workspace,
    pub worktree: Option<Worktree>,
    pub snapshots: Snapshots,
    pub keys: ApiKeys,
    /// The first turn whose changes count, unless the scope is what is uncommitted.
    pub first: TurnId,
    /// The turns that should have their snapshots.
    pub turns: Vec<SavedTurn>,
    /// No call of the session is running, here or elsewhere.
    pub is_idle: bool,
}

impl ChangeSource {
    /// Returns the changes, with the status of the repository if there is one.
    fn compare(&self) -> Result<(Comparison, Option<GitStatus>)> {
        let status = GitStatus::read(&self.workspace);
        if self.scope == DiffScope::Uncommitted {
            let status = status?.context(NO_REPOSITORY)?;
            return Ok((status.uncommitted()?, Some(status)));
        } else if self.is_idle {
            // A step that cannot be closed counts as missing.
            let _ = self.snapshots.close_interrupted(&CancellationToken::new());
        }
        // The snapshots would show what an update has taken in from the checkout as the session's own work.
        if let Some(worktree) = &self.worktree
            && let Some(files) = worktree.changes_since_update(self.first.0)?
        {
            return Ok((Comparison::of_worktree(files, worktree.subfolder(), &self.workspace), status.ok().flatten()));
        }
        let (mut comparison, covered) = self.snapshots.review(self.first).context("The snapshots cannot be read")?;
        comparison.caveats.extend(missing_snapshots(&self.turns, &covered));
        if let Some(removed) = self.worktree.as_ref().filter(|worktree| !worktree.is_present()) {
            // Without the folder, every file would count as changed by somebody else.
            comparison.caveats = vec![removal_notice(removed)];
        }
        // The session's own changes are worth showing even if Git fails.
        Ok((comparison, status.ok().flatten()))
    }

    pub fn describe(&self) -> Result<CommandOutput> {
        let (comparison, status) = self.compare()?;
        if comparison.files.is_empty() && comparison.caveats.is_empty() {
            let text = match self.scope {
                DiffScope::Turn => "The last turn has changed no files",
                DiffScope::Session => "This session has changed no files",
                DiffScope::Uncommitted => "All changes are committed",
            };
            return Ok(CommandOutput::Done(text.to_owned()));
        }
        let mut changes = comparison.into_changes(status.as_ref());
        for diff in &mut changes.files {
            diff.mask_with(|text| self.keys.mask(text));
        }
        Ok(CommandOutput::Changes(changes))
    }
}
