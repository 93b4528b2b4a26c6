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
use crate::workspace::snapshots::{Snapshots, Span};
use crate::workspace::worktrees::{TakenIn, Worktree};

/// Returns why there is no repository to read, for a session that has this worktree or none.
fn no_repository(worktree: Option<&Worktree>) -> String {
    let removed = worktree.filter(|worktree| !worktree.is_present());
    removed.map_or_else(|| "The workspace is in no Git repository".to_owned(), removal_notice)
}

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
    /// Returns the steps to compare, and the files in them that count from the checkout's version.
    fn baseline(&self) -> Result<(Span, TakenIn)> {
        let span = Span::Since(self.first);
        let Some(worktree) = &self.worktree else { return Ok((span, TakenIn::new())) };
        Ok(match worktree.updated_at(self.first.0)? {
            // What the turn has done itself begins after its update. The checkout's version lacks earlier turns' work.
            Some(time) if self.scope == DiffScope::Turn => (Span::After(time), TakenIn::new()),
            _ => (span, worktree.taken_in(self.first.0)?),
        })
    }

    /// Returns the changes, with the status of the repository if there is one.
    fn compare(&self) -> Result<(Comparison, Option<GitStatus>)> {
        let status = GitStatus::read(&self.workspace);
        let (span, taken_in) = self.baseline()?;
        if self.scope == DiffScope::Uncommitted {
            let status = status?.with_context(|| no_repository(self.worktree.as_ref()))?;
            let mut comparison = status.uncommitted()?;
            comparison.protect(&taken_in);
            return Ok((comparison, Some(status)));
        } else if self.is_idle {
            // The changes of a step that cannot be closed are left out.
            let _ = self.snapshots.close_interrupted(&CancellationToken::new());
        }
        let mut comparison = self.snapshots.review(span, &taken_in).context("The snapshots cannot be read")?;
        let covered = self.snapshots.count_steps(Span::Since(self.first))?;
        comparison.caveats.extend(missing_snapshots(&self.turns, &covered));
        let removed = self.worktree.as_ref().filter(|worktree| !worktree.is_present());
        comparison.caveats.extend(removed.map(removal_notice));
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
