//! Undo and redo, which take files and conversation back or forward together, and the recovery of what they replace.

use std::collections::HashMap;

use anyhow::Context as _;

use super::SessionHandle;
use super::approver::Approver;
use super::journal::JournalState;
use super::redaction::redact_diffs;
use crate::agent::context::prompts;
use crate::agent::turn::WorkResult;
use crate::agent::worktrees::entry;
use crate::protocol::*;
use crate::store::{Change, SavedTurn, SavedUndo};
use crate::tools::{self, Context};
use crate::util::{blocking, counted, first_chars, one_line};
use crate::workspace::snapshots::{Restoration, Snapshots, Span};

const QUOTED_CHARS: usize = 60;

/// An undo, a redo or a recovery that the user has asked for.
pub enum UndoAction {
    /// Goes back to before `first`, which is the first of `turns`.
    Back {
        first: TurnId,
        turns: Vec<SavedTurn>,
        /// Only the conversation goes back.
        keeps_files: bool,
    },
    Forward(SavedUndo),
    /// Brings back a backup, or the part of it at `path`. The conversation stays as it is.
    Recover {
        backup: i64,
        path: Option<String>,
    },
}

impl UndoAction {
    fn verb(&self) -> &'static str {
        match self {
            Self::Back { .. } => "undo",
            Self::Forward(_) => "redo",
            Self::Recover { .. } => "recover",
        }
    }

    fn subject(&self) -> String {
        match self {
            Self::Back { turns, .. } => counted(turns.len(), "turn"),
            Self::Forward(_) => "the last undo".to_owned(),
            Self::Recover { backup, .. } => format!("backup {backup}"),
        }
    }

    /// Returns what the approval and the list of backups call it.
    fn action(&self) -> String {
        match self {
            Self::Back { .. } => format!("Undo {}", self.subject()),
            Self::Forward(_) => "Redo".to_owned(),
            Self::Recover { .. } => format!("Recover {}", self.subject()),
        }
    }

    fn outcome(&self, plan: &Restoration) -> String {
        let files = counted(plan.changes.files.len(), "file");
        match (plan.changes.files.is_empty(), plan.changes_git()) {
            (false, false) => format!("{files} restored"),
            (false, true) => format!("{files} and Git's state restored"),
            (true, true) => "Git's state restored".to_owned(),
            (true, false) if matches!(self, Self::Recover { .. }) => "nothing to restore".to_owned(),
            (true, false) => "the conversation only".to_owned(),
        }
    }
}

pub async fn apply_undo(session: SessionHandle, context: Context, undo_action: UndoAction) -> WorkResult {
    let journal = &session.journal;
    let context = match entry::enter_as_is(&session, context).await {
        Ok(context) => context,
        Err(end) => return end,
    };
    journal.lock().emit(EventKind::Activity(Activity::Snapshot));
    let planned = context.cancel.run_until_cancelled(plan_where_done(&undo_action, &session, &context)).await;
    let Planned { plan, snapshots, is_in_other_folder } = match planned {
        Some(Ok(planned)) => planned,
        Some(Err(error)) if matches!(undo_action, UndoAction::Recover { .. }) || error.is::<SpansFolders>() => {
            return WorkResult::Failed(format!("{error:#}"));
        }
        Some(Err(error)) => {
            return WorkResult::Failed(format!("The snapshots cannot be read, so nothing was taken back: {error:#}"));
        }
        None => return WorkResult::Stopped,
    };
    if let Err(end) = seek_approval(&session, &context, &undo_action, &plan, is_in_other_folder).await {
        return end;
    }

    let verb = undo_action.verb();
    let subject = undo_action.subject();
    let outcome = undo_action.outcome(&plan);
    let has_restored = !plan.is_empty();
    let notes = plan.notes.clone();
    let Changes { mut files, caveats, .. } = plan.changes.clone();
    redact_diffs(&mut files);
    if !files.is_empty() {
        journal.lock().emit(EventKind::Restoring(files.clone()));
    }
    let card = ToolCard {
        declared_kind: Some(ToolKind::Edit),
        state: ToolState::Running,
        detail: Some(ToolDetail { diffs: files, ..ToolDetail::default() }),
        ..ToolCard::new(
            verb,
            if matches!(undo_action, UndoAction::Forward(_)) { String::new() } else { subject.clone() },
        )
    };
    let id = journal.lock().add(Body::Tool(card.clone()));
    let action = undo_action.action();
    let restored = blocking(move || snapshots.restore(&plan, &action, id)).await;
    let mut journal = journal.lock();
    let backup = match restored {
        Ok(backup) => backup,
        Err(error) => {
            let outcome = format!("{error:#}");
            journal.replace(id, Body::Tool(ToolCard { state: ToolState::Failed, outcome, starts_open: false, ..card }));
            return WorkResult::Failed(format!("The {verb} failed: {error:#}"));
        }
    };
    journal.replace(id, Body::Tool(ToolCard { state: ToolState::Done, outcome: outcome.clone(), ..card }));
    let mut returned = Vec::new();
    let mut report = Vec::new();
    let done = match undo_action {
        UndoAction::Back { first, ref turns, keeps_files } => {
            returned = journal.requests_of(first);
            journal.apply_undo(Change::Undo { from: first, card: id, restored_files: has_restored });
            if keeps_files && turns.iter().any(|turn| turn.changing_calls > 0) {
                journal.append_note(Note::fact(prompts::FILES_KEPT));
            }
            if session.services.client_mode.can_ask() {
                // The turn leaves the transcript, so the notice says which it was.
                let request = turns.first().map(|turn| first_chars(&one_line(&turn.request), QUOTED_CHARS));
                let joint = if turns.len() > 1 { ", from" } else { ":" };
                report.push(format!("Undid {subject}{joint} “{}”. /redo reverses that.", request.unwrap_or_default()));
            }
            "Undid"
        }
        UndoAction::Forward(undo) => {
            journal.apply_undo(Change::Redo { undo: undo.card, card: id });
            "Reversed"
        }
        UndoAction::Recover { .. } => "Recovered",
    };
    if let Err(error) = follow_in_worktree(&session, &mut journal) {
        journal.warn(format!("A later /merge may leave out what was merged before: {error:#}"));
    }
    for caveat in caveats {
        journal.warn(caveat);
    }
    let days = counted((session.services.settings.undo.kept_for.as_secs() / 86_400) as usize, "day");
    let place = if is_in_other_folder { " in a session of the checkout" } else { "" };
    let way_back = backup.map(|number| format!("/recover {number}{place} brings back what this replaced, for {days}."));
    report.extend(notes.into_iter().chain(way_back));
    if !report.is_empty() {
        journal.add(Body::Notice(Notice::info(report.join("\n"))));
    }
    if !returned.is_empty() {
        journal.emit(EventKind::Returned(returned.join("\n")));
    }
    WorkResult::Answered(Outcome::Complete, format!("{done} {subject}: {outcome}."))
}

/// Asks for approval, as restoring is an edit like any other. The error is how the work ends if it is not given.
async fn seek_approval(
    session: &SessionHandle,
    context: &Context,
    undo_action: &UndoAction,
    plan: &Restoration,
    is_in_other_folder: bool,
) -> Result<(), WorkResult> {
    if plan.is_empty() && plan.changes.caveats.is_empty() {
        return Ok(());
    }
    let mut changes = plan.changes.clone();
    changes.caveats.extend(plan.notes.iter().cloned());
    let approver = Approver { session, cancel: &context.cancel };
    let action = undo_action.action() + if is_in_other_folder { " in the checkout" } else { "" };
    // Allowing edits covers neither the checkout, for a session in a worktree, nor history that others may have.
    let always_asks = (is_in_other_folder || plan.drops_pushed_commits) && session.services.client_mode.can_ask();
    let verdict = tools::permit(ApprovalRequest::Restore { action, changes, always_asks }, context, &approver).await;
    let policy = context.tool_state.policy();
    session.journal.lock().update_status(|status| status.policy = policy);
    let verb = undo_action.verb();
    let reason = match policy.edits {
        _ if verdict.is_ok() => return Ok(()),
        _ if context.cancel.is_cancelled() => return Err(WorkResult::Stopped),
        _ if policy.read_only => format!("The session is read-only, and to {verb} is an edit."),
        Permission::Deny => format!("Edits are denied, and to {verb} is an edit."),
        _ if session.services.client_mode.can_ask() => return Err(WorkResult::Stopped),
        _ => format!("Nobody can be asked whether to {verb}. --edits allow or --yes would allow it."),
    };
    Err(WorkResult::Failed(reason))
}

/// Tells the session's worktree which of its merges still stand.
fn follow_in_worktree(session: &SessionHandle, journal: &mut JournalState) -> anyhow::Result<()> {
    let Some(worktree) = session.place.worktree() else { return Ok(()) };
    let turns = journal.read(|database, session| database.turns(session)).context("the turns cannot be read")?;
    worktree.follow_turns(&turns.iter().map(|turn| turn.id.0).collect::<Vec<_>>())
}

/// A plan, with the snapshots that are to carry it out.
struct Planned {
    plan: Restoration,
    snapshots: Snapshots,
    /// It restores the checkout, though the session works in a worktree.
    is_in_other_folder: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("Some of these turns changed the checkout, and some the worktree. /undo takes them back one at a time.")]
struct SpansFolders;

/// Plans the action in the folder that it concerns. A session in a worktree has also changed the checkout: with each
/// merge, and before it moved.
async fn plan_where_done(
    undo_action: &UndoAction,
    session: &SessionHandle,
    context: &Context,
) -> anyhow::Result<Planned> {
    let services = &session.services;
    let id = session.journal.lock().id().clone();
    let snapshots = services.snapshots(&context.workspace, &id);
    let own = Planned { plan: plan(undo_action, &snapshots, context).await?, snapshots, is_in_other_folder: false };
    if session.place.is_checkout() || matches!(undo_action, UndoAction::Recover { .. }) {
        return Ok(own);
    }
    let snapshots = services.snapshots(&services.workspace, &id);
    let other = Planned { plan: plan(undo_action, &snapshots, context).await?, snapshots, is_in_other_folder: true };
    let is_concerned = |Planned { plan, .. }: &Planned| match undo_action {
        UndoAction::Back { turns, .. } => turns.iter().any(|turn| plan.covered.contains_key(&Some(turn.id))),
        _ => !plan.covered.is_empty(),
    };
    match (is_concerned(&own), is_concerned(&other)) {
        (true, true) => Err(SpansFolders.into()),
        (false, true) => Ok(other),
        (_, false) => Ok(own),
    }
}

/// Works out what the action would restore. What cannot be restored is among the plan's caveats.
async fn plan(undo_action: &UndoAction, snapshots: &Snapshots, context: &Context) -> anyhow::Result<Restoration> {
    let snapshots = snapshots.clone();
    let span = match undo_action {
        UndoAction::Back { first, turns, keeps_files: false } if turns.iter().any(|turn| turn.changing_calls > 0) => {
            Span::Since(*first)
        }
        UndoAction::Forward(undo) if undo.restored_files => Span::Restoration(undo.card),
        &UndoAction::Recover { backup, ref path } => {
            let path = path.clone();
            let cancel = context.cancel.clone();
            let planned = blocking(move || {
                // What the backup holds already can be recovered even where scans fail.
                let _ = snapshots.catch_up_with_tasks(&cancel);
                snapshots.plan_recovery(backup, path.as_deref())
            });
            return planned.await;
        }
        _ => return Ok(Restoration::default()),
    };
    let cancel = context.cancel.clone();
    let planned = blocking(move || {
        // A step that cannot be closed counts as missing.
        let _ = snapshots.close_interrupted(&cancel);
        let caught_up = snapshots.catch_up_with_tasks(&cancel);
        let mut plan = snapshots.plan(span)?;
        if let Err(error) = caught_up {
            plan.changes.caveats.push(format!("What background tasks have changed lately is not known: {error}."));
        }
        Ok(plan)
    });
    let mut plan = planned.await?;
    plan.changes.caveats.extend(match undo_action {
        UndoAction::Back { turns, .. } => missing_snapshots(turns, &plan.covered),
        _ if plan.covered.is_empty() => {
            Some("The undo's snapshot is gone, so files stay as they are. /recover lists what is still kept.".into())
        }
        _ => None,
    });
    Ok(plan)
}

pub fn missing_snapshots(turns: &[SavedTurn], covered: &HashMap<Option<TurnId>, usize>) -> Option<String> {
    let missing =
        |turn: &SavedTurn| turn.changing_calls.saturating_sub(covered.get(&Some(turn.id)).copied().unwrap_or(0));
    let calls = Some(turns.iter().map(missing).sum()).filter(|calls| *calls > 0)?;
    Some(format!(
        "There is no undo for what {} did to files: the snapshots were never taken, or have been pruned.",
        counted(calls, "call")
    ))
}
