//! Undo and redo: files and conversation go back, or forward again, together.

use std::sync::Arc;

use super::Environment;
use super::approver::Approver;
use super::turn::End;
use crate::protocol::*;
use crate::store::{Change, SavedTurn, SavedUndo};
use crate::tools::{self, Context, blocking, counted};
use crate::workspace::snapshots::{Restoration, Snapshots, Span};

pub enum Journey {
    /// To before `first`, which is the first of `turns`.
    Back {
        first: TurnId,
        turns: Vec<SavedTurn>,
    },
    Forward(SavedUndo),
}

pub async fn travel(environment: Arc<Environment>, context: Context, snapshots: Snapshots, journey: Journey) -> End {
    let journal = &environment.journal;
    journal.lock().emit(EventKind::Activity(Activity::Snapshot));
    let plan = match context.cancel.run_until_cancelled(plan(&journey, &snapshots, &context)).await {
        Some(Ok(plan)) => plan,
        Some(Err(error)) => {
            return End::Failed(format!("The snapshots cannot be read, so nothing was taken back: {error:#}"));
        }
        None => return End::Stopped,
    };
    let (name, subject, done) = match &journey {
        Journey::Back { turns, .. } => ("undo", counted(turns.len(), "turn", "turns"), "Undid"),
        Journey::Forward(_) => ("redo", "the last undo".to_owned(), "Reversed"),
    };
    if plan.changes != Changes::default() {
        let asked = Subject::Restore {
            action: if name == "undo" { format!("Undo {subject}") } else { "Redo".to_owned() },
            changes: plan.changes.clone(),
        };
        let approver = Approver { environment: &environment, cancel: &context.cancel };
        let refused = tools::permit(asked, &context, &approver).await.is_err();
        journal.lock().update_status(|status| status.policy = context.ledger.policy());
        match (refused, context.ledger.policy().edits) {
            (false, _) => {}
            _ if context.cancel.is_cancelled() => return End::Stopped,
            _ if context.ledger.policy().read_only => {
                return End::Failed(format!("The session is read-only, and to {name} is an edit."));
            }
            (true, Permission::Deny) => return End::Failed(format!("Edits are denied, and to {name} is an edit.")),
            (true, _) if environment.attendance.can_ask() => return End::Stopped,
            (true, _) => {
                return End::Failed(format!(
                    "Nobody can be asked whether to {name}. --edits allow or --yes would allow it."
                ));
            }
        }
    }

    let Changes { files, caveats } = plan.changes.clone();
    if !files.is_empty() {
        journal.lock().emit(EventKind::Restoring(files.clone()));
    }
    let (count, detail) = (files.len(), Some(ToolDetail { diffs: files, ..ToolDetail::default() }));
    let card = ToolCard {
        state: ToolState::Running,
        starts_open: count > 0,
        detail,
        ..ToolCard::new(name, if name == "undo" { subject.clone() } else { String::new() })
    };
    let id = journal.lock().add(Body::Tool(card.clone()));
    let restored = blocking(move || snapshots.restore(&plan, id)).await;
    let mut journal = journal.lock();
    if let Err(error) = restored {
        let outcome = format!("{error:#}");
        journal.replace(id, Body::Tool(ToolCard { state: ToolState::Failed, outcome, starts_open: false, ..card }));
        return End::Failed(format!("The {name} failed: {error:#}"));
    }
    let outcome = if count == 0 {
        "the conversation only".to_owned()
    } else {
        format!("{} restored", counted(count, "file", "files"))
    };
    let (change, returned) = match journey {
        Journey::Back { first, .. } => {
            (Change::Undo { from: first, card: id, restored_files: count > 0 }, journal.requests_of(first))
        }
        Journey::Forward(undo) => (Change::Redo { undo: undo.card, card: id }, Vec::new()),
    };
    journal.replace(id, Body::Tool(ToolCard { state: ToolState::Done, outcome: outcome.clone(), ..card }));
    journal.travel(change);
    if environment.attendance.can_ask() && name == "undo" {
        journal.add(Body::Notice(Notice::info(format!("Undid {subject}. /redo reverses that."))));
    }
    caveats.into_iter().for_each(|caveat| journal.warn(caveat));
    if !returned.is_empty() {
        journal.emit(EventKind::Returned(returned.join("\n")));
    }
    End::Answered(Outcome::Complete, format!("{done} {subject}: {outcome}."))
}

/// What cannot be restored is among the plan's caveats.
async fn plan(journey: &Journey, snapshots: &Snapshots, context: &Context) -> anyhow::Result<Restoration> {
    let span = match journey {
        Journey::Back { first, turns } if turns.iter().any(|turn| turn.changing_calls > 0) => Span::Since(*first),
        Journey::Forward(undo) if undo.restored_files => Span::Restoration(undo.card),
        _ => return Ok(Restoration::default()),
    };
    let (snapshots, cancel) = (snapshots.clone(), context.cancel.clone());
    let planned = blocking(move || {
        // A step that cannot be closed counts as missing.
        let _ = snapshots.recover(&cancel);
        snapshots.plan(span)
    });
    let mut plan = planned.await?;
    plan.changes.caveats.extend(match journey {
        Journey::Back { turns, .. } => missing_snapshots(turns, &plan),
        Journey::Forward(_) if plan.covered.is_empty() => {
            Some("The undo's snapshot is gone, so files stay as they are.".into())
        }
        Journey::Forward(_) => None,
    });
    Ok(plan)
}

pub fn missing_snapshots(turns: &[SavedTurn], found: &Restoration) -> Option<String> {
    let missing =
        |turn: &SavedTurn| turn.changing_calls.saturating_sub(found.covered.get(&Some(turn.id)).copied().unwrap_or(0));
    let calls = Some(turns.iter().map(missing).sum()).filter(|calls| *calls > 0)?;
    Some(format!(
        "There is no undo for what {} did to files: the snapshots were never taken, or have been pruned.",
        counted(calls, "call", "calls")
    ))
}
