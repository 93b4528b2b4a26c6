//! Takes back one file or hunk of a review, as an edit that can be undone.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::ChangeSource;
use crate::agent::context::prompts;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::WorkResult;
use crate::agent::turn::context::TurnContext;
use crate::protocol::{ChangeSelection, Note, Notice, Outcome, Staging};
use crate::tools::{self, Context, Offer, Supervisor, ToolEffect, ToolOutput, ToolSessionState};
use crate::util::blocking;
use crate::workspace::ChangeSet;
use crate::workspace::snapshots::ChangeScope;

pub async fn revert(cx: &TurnContext, card: Card<'_>, source: ChangeSource, selection: ChangeSelection) -> WorkResult {
    let label = selection.label();
    let output = ToolOutput::of(apply(cx, &card, source, selection).await, &cx.tool_context);
    // The user has just seen the lines, so the card starts folded. The reason for a failure is in the notice after it.
    let mut output = ToolOutput { shown: None, ..output };
    let reason =
        if output.succeeded { String::new() } else { std::mem::replace(&mut output.outcome, "not reverted".into()) };
    let journal = &mut *cx.journal().lock();
    card.close(&output, journal);
    if output.succeeded {
        journal.append_note(Note::fact(prompts::reverted(&output.diffs, cx.tool_context.output_limit)));
        let text = format!("Reverted {label}. /undo brings it back.");
        if cx.services().client_mode.is_interactive() {
            journal.notify(Notice::info(&text));
        }
        return WorkResult::Answered(Outcome::Complete, text);
    }
    match output.effect {
        ToolEffect::Refused(_) if cx.services().client_mode.can_ask() => WorkResult::Stopped,
        _ => WorkResult::Failed(format!("Nothing was reverted: {}.", reason.trim_end_matches('.'))),
    }
}

async fn apply(
    cx: &TurnContext,
    card: &Card<'_>,
    source: ChangeSource,
    selection: ChangeSelection,
) -> Result<ToolOutput> {
    // A user who has pointed at the lines need not be shown them again.
    let is_approved = selection.version.is_some() && cx.services().client_mode.can_ask();
    let (changes, unstage) = blocking(move || plan(&source, &selection)).await?;
    let mut output = write(cx, card, changes, is_approved).await?;
    if output.succeeded
        && let Err(error) = blocking(unstage).await
    {
        output.outcome += ", still staged";
        cx.journal().lock().warn(format!("The reverted change is still staged: {error:#}"));
    }
    Ok(output)
}

/// Returns the edit, and what takes the same change out of Git's index. Left there, it would be committed unseen.
fn plan(
    source: &ChangeSource,
    selection: &ChangeSelection,
) -> Result<(ChangeSet, impl FnOnce() -> Result<()> + use<>)> {
    let (comparison, status) = source.compare()?;
    let file = comparison.into_selected(selection, &source.workspace)?;
    let hunk = selection.hunk;
    let changes = file.revert(hunk, &source.workspace)?;
    let staging = status.as_ref().map(|status| status.staging_of_part(&file, hunk));
    // The index may hold the only copy of what is staged there.
    ensure!(staging != Some(Staging::Partial), "{} is staged in part. Stage or unstage it first", selection.label());
    let status = status.filter(|status| staging == Some(Staging::Staged) && status.obstacle(&file).is_none());
    Ok((changes, move || status.map_or(Ok(()), |status| status.set_part(&file, hunk, false))))
}

async fn write(cx: &TurnContext, card: &Card<'_>, changes: ChangeSet, is_approved: bool) -> Result<ToolOutput> {
    // The model has not seen what this writes.
    let mut context = Context { seen_files: Arc::default(), ..cx.tool_context.clone() };
    if !is_approved {
        return Ok(tools::user_edit(changes, Offer::AllOrNothing, &context, card).await);
    }
    let files = changes.originals().map(|(path, _)| path.clone()).collect();
    let has_undo = cx.recorder.begin_step(ChangeScope::Files(files), &context.cancel).await;
    ensure!(has_undo, "it could not be undone. /revert PATH asks, and does it all the same");
    context.tool_state = Arc::new(ToolSessionState::new(cx.settings()));
    context.tool_state.allow_edits();
    let output = tools::user_edit(changes, Offer::AllOrNothing, &context, card).await;
    if output.changed.is_empty() {
        // The step is still open if the edit has stopped short of writing.
        card.finished().await;
    }
    Ok(output)
}
