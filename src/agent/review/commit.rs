//! Commits what is staged, and has the model draft the message.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};

use super::no_repository;
use crate::agent::context::prompts;
use crate::agent::models::active_model::ActiveModel;
use crate::agent::session::SessionHandle;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::WorkResult;
use crate::agent::turn::context::TurnContext;
use crate::agent::turn::response_stream::complete;
use crate::model::ChatRequest;
use crate::protocol::{Activity, Body, EventKind, FileDiff, History, Message, Note, Notice, Outcome};
use crate::tools::{self, Author, Context};
use crate::util::blocking;
use crate::workspace::review::GitStatus;

const MAX_MESSAGE_TOKENS: u32 = 60;
/// More of a diff would make a local model slow, and its message no better.
const MAX_DIFF_BYTES: usize = 12_000;
const IN_WORKTREE: &str = "This commit is in the worktree, not in the checkout. /merge branch keeps it as a branch.";

/// Runs `git commit` as a command of the user's. So the repository's hooks and signing apply, and it can be undone.
pub async fn commit(cx: &TurnContext, card: Card<'_>, line: String) -> WorkResult {
    card.announce(&line.as_str().into());
    let is_approved = cx.services().client_mode.is_interactive();
    let output = tools::users_command(line.clone(), Author::Program, is_approved, &cx.tool_context, &card).await;
    let journal = &mut *cx.journal().lock();
    card.close(&output, journal);
    journal.append_note(Note::fact(prompts::typed_command(&line, &output.text)));
    let printed = output.shown.map(|printed| printed.text).unwrap_or_default();
    if output.succeeded {
        if !cx.session.place.is_checkout() {
            journal.add(Body::Notice(Notice::info(IN_WORKTREE)));
        }
        WorkResult::Answered(Outcome::Complete, printed)
    } else if cx.tool_context.cancel.is_cancelled() {
        WorkResult::Stopped
    } else {
        let last_line = printed.trim().lines().next_back().unwrap_or(&output.outcome);
        WorkResult::Failed(format!("Nothing was committed: {last_line}"))
    }
}

/// Answers with a message for what is staged. The request is apart from the conversation, and changes nothing.
pub async fn draft_message(session: SessionHandle, context: Context, model: Arc<ActiveModel>) -> WorkResult {
    match context.cancel.run_until_cancelled(draft(&session, &context, &model)).await {
        Some(Ok(message)) => WorkResult::Answered(Outcome::Complete, message),
        Some(Err(error)) => WorkResult::Failed(format!("{error:#}")),
        None => WorkResult::Stopped,
    }
}

async fn draft(session: &SessionHandle, context: &Context, model: &ActiveModel) -> Result<String> {
    let workspace = context.workspace.clone();
    let worktree = session.place.worktree();
    let read = blocking(move || {
        let status = GitStatus::read(&workspace)?.with_context(|| no_repository(worktree.as_ref()))?;
        ensure!(!status.staged_names().is_empty(), "Nothing is staged. /stage stages all that is uncommitted");
        Ok(status.staged()?.diffs())
    });
    let diffs = read.await?;
    session.journal.lock().emit(EventKind::Activity(Activity::Model("drafting a commit message".to_owned())));
    let no_draft = |error: crate::model::ModelError| anyhow::anyhow!("No message was drafted. {}", error.message);
    let setup = model.setup().await.map_err(no_draft)?;
    let budget = model.budget(&setup, &session.journal.lock());
    let room = budget.bytes(budget.percent(50)).min(MAX_DIFF_BYTES);
    let mut text = prompts::commit_request(&shared_out(&diffs, room));
    context.exec_policy.keys.mask(&mut text);
    let message = Message::Note(Note::instruction(text));
    let reasoning_tokens = if setup.info.thinking.can_stop() { 0 } else { budget.reserved_output };
    let blank = History::default();
    let request = ChatRequest {
        system: prompts::COMMIT_WRITER.to_owned(),
        tools: &[],
        messages: vec![Cow::Borrowed(&message)],
        reasoning: setup.info.thinking.least(),
        max_output_tokens: MAX_MESSAGE_TOKENS + reasoning_tokens,
        ..model.request(&setup, &blank)
    };
    let reply = complete(model, "commit message", &request, &session.journal).await.map_err(no_draft)?;
    let mut journal = session.journal.lock();
    if journal.exists() {
        journal.spend(reply.usage);
    }
    Some(subject_in(&reply.text)).filter(|message| !message.is_empty()).context("The model wrote no message")
}

/// Returns the diffs in about `room` bytes. The short ones come whole, and the long ones share the rest.
fn shared_out(diffs: &[FileDiff], mut room: usize) -> String {
    let mut texts: Vec<_> = diffs.iter().map(FileDiff::unified).collect();
    let mut by_size: Vec<_> = texts.iter_mut().collect();
    by_size.sort_by_key(|text| text.len());
    for (left, text) in (1..=by_size.len()).rev().zip(by_size) {
        let share = &text[..text.floor_char_boundary(room / left)];
        text.truncate(share.rfind('\n').map_or(0, |newline| newline + 1));
        room -= text.len();
    }
    texts.concat()
}

/// Returns the subject line in a reply, without what models put around it.
fn subject_in(reply: &str) -> String {
    let is_wrapping =
        |line: &&str| line.is_empty() || line.starts_with("```") || line.trim_end_matches('*').ends_with(':');
    let line = reply.lines().map(str::trim).find(|line| !is_wrapping(line)).unwrap_or_default();
    let bare = ["\"", "`", "**"]
        .iter()
        .find_map(|mark| line.strip_prefix(mark)?.strip_suffix(mark).filter(|bare| !bare.contains(mark)));
    bare.unwrap_or(line).trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_loses_its_wrapping_and_keeps_its_own_marks() {
        for (reply, expected) in [
            ("Here is the subject:\n\n```text\nFix the sum\n```", "Fix the sum"),
            ("Fix the sum.\n\n```diff\n--- a/sum.py", "Fix the sum"),
            ("\"Fix the sum\"", "Fix the sum"),
            ("`sum` now calls `add`", "`sum` now calls `add`"),
            ("fix: message ids", "fix: message ids"),
        ] {
            assert_eq!(subject_in(reply), expected);
        }
    }
}
