//! Undo and redo, which take files and conversation back or forward together, and the recovery of what they replace.

use std::collections::{HashMap, HashSet};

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
use crate::workspace::worktrees::Untouched;

const QUOTED_CHARS: usize = 60;
/// What a session in a worktree puts before the number of one of the checkout's backups, as each folder counts its own.
pub const IN_CHECKOUT: &str = "checkout ";

/// An undo, a redo or a recovery that the user has asked for.
pub enum UndoAction {
    /// Goes back to before `first`, which is the first of `turns`.
    Back {
        first: TurnId,
        turns: Vec<SavedTurn>,
        /// Only the conversation goes back.
        keeps_files: bool,
        /// The turns are followed by a merge or a revert that changed nothing, which the user may have meant instead.
        passes_over_later: bool,
    },
    Forward(SavedUndo),
    /// Brings back a backup, or the part of it at `path`. The conversation stays as it is.
    Recover {
        backup: i64,
        path: Option<String>,
        /// The backup is the checkout's, even if the session works in a worktree.
        in_checkout: bool,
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
            Self::Recover { backup, in_checkout: true, .. } => format!("the checkout's backup {backup}"),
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

    /// Returns the steps that an undo or a redo takes back, unless it leaves the files alone.
    fn span(&self) -> Option<Span> {
        match self {
            Self::Back { first, turns, keeps_files: false, .. } if turns.iter().any(|turn| turn.changing_calls > 0) => {
                Some(Span::Since(*first))
            }
            Self::Forward(undo) if undo.restored_files => Some(Span::Restoration(undo.card)),
            _ => None,
        }
    }

    /// Returns how the work ends if the action cannot be planned.
    fn failure(&self, error: &anyhow::Error) -> WorkResult {
        if matches!(self, Self::Recover { .. }) || error.is::<SpansFolders>() {
            return WorkResult::Failed(format!("{error:#}"));
        }
        WorkResult::Failed(format!("The snapshots cannot be read, so nothing was taken back: {error:#}"))
    }

    fn outcome(&self, plan: &Restoration) -> String {
        let files = &plan.changes.files;
        let removed = files.iter().filter(|file| file.kind == ChangeKind::Delete).count();
        let restored = match (files.len() - removed, plan.changes_git()) {
            (0, false) => None,
            (0, true) => Some("Git's state restored".to_owned()),
            (files, false) => Some(format!("{} restored", counted(files, "file"))),
            (files, true) => Some(format!("{} and Git's state restored", counted(files, "file"))),
        };
        let removed = (removed > 0).then(|| format!("{} removed", counted(removed, "file")));
        match (restored, removed) {
            (Some(restored), Some(removed)) => format!("{restored}, {removed}"),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) if matches!(self, Self::Recover { .. }) => "nothing to restore".to_owned(),
            (None, None) if !plan.changes.caveats.is_empty() => {
                "the conversation only; its other changes stay".to_owned()
            }
            (None, None) => "the conversation only".to_owned(),
        }
    }
}

pub async fn apply_undo(session: SessionHandle, context: Context, undo_action: UndoAction) -> WorkResult {
    let journal = &session.journal;
    // This comes before the worktree is entered, which would restore a removed one even for an action that is refused.
    let is_in_other_folder = match concerns_checkout(&undo_action, &session).await {
        Ok(concerns_checkout) => concerns_checkout,
        Err(error) => return undo_action.failure(&error),
    };
    let is_redo_of_files = matches!(undo_action, UndoAction::Forward(SavedUndo { restored_files: true, .. }));
    let untouched = if is_redo_of_files { Untouched::AsSaved } else { Untouched::Afresh };
    let context = match entry::enter_as_is(&session, context, untouched).await {
        Ok(context) => context,
        Err(end) => return end,
    };
    journal.lock().emit(EventKind::Activity(Activity::Snapshot));
    let workspace = if is_in_other_folder { &session.services.workspace } else { &context.workspace };
    let snapshots = session.services.snapshots(workspace, journal.lock().id());
    let plan = match context.cancel.run_until_cancelled(plan(&undo_action, &snapshots, &context)).await {
        Some(Ok(plan)) => plan,
        Some(Err(error)) => return undo_action.failure(&error),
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
    let (done, announcement) = match undo_action {
        UndoAction::Back { first, ref turns, keeps_files, .. } => {
            returned = journal.requests_of(first);
            journal.apply_undo(Change::Undo { from: first, card: id, restored_files: has_restored });
            if keeps_files && turns.iter().any(|turn| turn.changing_calls > 0) {
                journal.append_note(Note::fact(prompts::FILES_KEPT));
            }
            // The turn leaves the transcript, so the notice says which it was.
            let joint = if turns.len() > 1 { ", from" } else { ":" };
            let mut announcement = format!("Undid {subject}{joint} {}. /redo reverses that.", quoted_request(turns));
            if !has_restored && !caveats.is_empty() {
                announcement.push_str("\nOnly the conversation went back. Its other changes stay.");
            }
            ("Undid", announcement)
        }
        UndoAction::Forward(undo) => {
            journal.apply_undo(Change::Redo { undo: undo.card, card: id });
            ("Reversed", "Reversed the last undo.".to_owned())
        }
        UndoAction::Recover { .. } => ("Recovered", format!("Recovered {subject}.")),
    };
    let mut report = Vec::new();
    // A script gets the outcome as its answer, so it needs no announcement.
    if session.services.client_mode.can_ask() {
        report.push(announcement);
    }
    if let Err(error) = follow_in_worktree(&session, &mut journal) {
        journal.warn(format!("A later /merge may leave out what was merged before: {error:#}"));
    }
    for caveat in caveats {
        journal.warn(caveat);
    }
    let days = counted((session.services.settings.undo.kept_for.as_secs() / 86_400) as usize, "day");
    let place = if is_in_other_folder { IN_CHECKOUT } else { "" };
    let way_back = backup.map(|number| format!("/recover {place}{number} brings back what this replaced, for {days}."));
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
    let mut changes = plan.changes.clone();
    let mut may_surprise = false;
    if let UndoAction::Back { turns, passes_over_later: true, .. } = undo_action {
        let request = quoted_request(turns);
        changes.caveats.insert(0, format!("Your last command changed nothing, so this takes back {request}."));
        may_surprise = true;
    }
    if plan.is_empty() && changes.caveats.is_empty() {
        return Ok(());
    }
    changes.caveats.extend(plan.notes.iter().cloned());
    let approver = Approver { session, cancel: &context.cancel };
    let names_folder = is_in_other_folder && !matches!(undo_action, UndoAction::Recover { .. });
    let action = undo_action.action() + if names_folder { " in the checkout" } else { "" };
    // Allowing edits covers neither the checkout, for a session in a worktree, nor history that others may have.
    let is_beyond_edits = is_in_other_folder || plan.drops_pushed_commits;
    let always_asks = (is_beyond_edits || may_surprise) && session.services.client_mode.can_ask();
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

/// Returns the start of the first turn's request, in quotation marks.
fn quoted_request(turns: &[SavedTurn]) -> String {
    let request = turns.first().map(|turn| first_chars(&one_line(&turn.request), QUOTED_CHARS));
    format!("“{}”", request.unwrap_or_default())
}

/// Tells the session's worktree which of its merges still stand.
fn follow_in_worktree(session: &SessionHandle, journal: &mut JournalState) -> anyhow::Result<()> {
    let Some(worktree) = session.place.worktree() else { return Ok(()) };
    let turns = journal.read(|database, session| database.turns(session)).context("the turns cannot be read")?;
    worktree.follow_turns(&turns.iter().map(|turn| turn.id.0).collect::<Vec<_>>())
}

#[derive(Debug, thiserror::Error)]
#[error("Some of these turns changed the checkout, and some the worktree. /undo takes them back one at a time.")]
struct SpansFolders;

/// Returns whether the action restores the checkout, though the session works in a worktree. Such a session has changed
/// the checkout with each merge, and before it moved.
async fn concerns_checkout(undo_action: &UndoAction, session: &SessionHandle) -> anyhow::Result<bool> {
    let SessionHandle { services, place, journal, .. } = session;
    let wanted = match undo_action {
        _ if place.is_checkout() => return Ok(false),
        UndoAction::Recover { in_checkout, .. } => return Ok(*in_checkout),
        UndoAction::Back { turns, .. } => turns.iter().map(|turn| Some(turn.id)).collect(),
        UndoAction::Forward(_) => HashSet::from([None]),
    };
    let Some(span) = undo_action.span() else { return Ok(false) };
    let id = journal.lock().id().clone();
    let worktree = place.worktree().map(|_| services.snapshots(&place.workspace(), &id));
    let checkout = services.snapshots(&services.workspace, &id);
    blocking(move || {
        let has_steps =
            |snapshots: Snapshots| anyhow::Ok(snapshots.count_steps(span)?.keys().any(|turn| wanted.contains(turn)));
        let in_checkout = has_steps(checkout)?;
        if in_checkout && worktree.map(has_steps).transpose()? == Some(true) {
            return Err(SpansFolders.into());
        }
        Ok(in_checkout)
    })
    .await
}

/// Works out what the action would restore. What cannot be restored is among the plan's caveats.
async fn plan(undo_action: &UndoAction, snapshots: &Snapshots, context: &Context) -> anyhow::Result<Restoration> {
    let snapshots = snapshots.clone();
    let cancel = context.cancel.clone();
    if let &UndoAction::Recover { backup, ref path, .. } = undo_action {
        let path = path.clone();
        let planned = blocking(move || {
            // What the backup holds already can be recovered even where scans fail.
            let _ = snapshots.catch_up_with_tasks(&cancel);
            snapshots.plan_recovery(backup, path.as_deref())
        });
        return planned.await;
    }
    let Some(span) = undo_action.span() else { return Ok(Restoration::default()) };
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
