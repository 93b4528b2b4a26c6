//! Brings a worktree's changes back: into the checkout as one edit, or onto a branch.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};

use super::entry::{has_other_writer, lock_worktree, make_present, show_progress};
use crate::agent::context::prompts;
use crate::agent::session::SessionHandle;
use crate::agent::session::snapshot_recorder::Recorder;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::WorkResult;
use crate::agent::turn::context::TurnContext;
use crate::protocol::*;
use crate::tools::{self, Context, Offer, ToolSessionState};
use crate::util::{blocking, counted, first_few};
use crate::workspace::git::with_executable_bit;
use crate::workspace::worktrees::{Content, Merge, MergedFile, Untouched, Worktree};
use crate::workspace::{ChangeSet, FileContents, Workspace};

/// The lines with which an update from the checkout begins and ends a conflict.
const CONFLICT_MARKERS: [&[u8]; 2] = [b"<<<<<<< worktree", b">>>>>>> checkout"];
const MAX_NAMED_FILES: usize = 20;
const WAYS_ON: &str =
    "/merge resolve has the agent resolve that in its worktree, and /merge branch keeps the work as a branch.";

/// Merges the session's changes into the checkout, as the work of a turn.
pub async fn into_checkout(cx: TurnContext) -> WorkResult {
    let cancel = cx.tool_context.cancel.clone();
    match try_into_checkout(cx).await {
        Ok(end) => end,
        Err(_) if cancel.is_cancelled() => WorkResult::Stopped,
        Err(error) => WorkResult::Failed(format!("Nothing was merged: {error:#}")),
    }
}

async fn try_into_checkout(cx: TurnContext) -> Result<WorkResult> {
    let (worktree, _) = lock_worktree(&cx.session, &cx.tool_context).await?;
    let merge = plan(&cx, &worktree, Worktree::plan_merge).await?;
    ensure!(merge.conflicts.is_empty(), "you have both changed {}. {WAYS_ON}", named(&merge.conflicts));
    let marked = marked_files(&merge);
    ensure!(marked.is_empty(), "there are still conflict markers in {}. {WAYS_ON}", named(&marked));
    let inspected = worktree.clone();
    let (reversions, left_behind, merge) =
        blocking(move || Ok((inspected.reversions(&merge)?, inspected.left_behind(), merge))).await?;
    let can_ask = cx.services().client_mode.can_ask();
    let mut caveats = Vec::new();
    if !reversions.is_empty() {
        let text = format!(
            "this takes back changes of the checkout's own, in {}, which were reverted or overwritten in the worktree",
            named(&reversions)
        );
        ensure!(can_ask, "{text}. If that is meant, review the merge in the window or --repl.");
        caveats.push(format!("Look closely: {text}."));
    }
    if has_other_writer(&cx.session) {
        caveats.push("Another session is working in the checkout, and may change or commit these files too.".into());
    }
    match left_behind {
        Ok(ignored) if ignored.is_empty() => {}
        Ok(ignored) => caveats.push(format!("Git ignores these, so they are not merged: {}", named(&ignored))),
        Err(error) => caveats.push(format!("What Git ignores is not merged, and {error:#}")),
    }
    // Whoever is not shown the question still has to see its warnings.
    if !can_ask || merge.files.is_empty() {
        for caveat in caveats.drain(..) {
            cx.journal().lock().warn(caveat);
        }
    }
    if merge.files.is_empty() {
        return Ok(conclude(&cx.session, "There is nothing to merge.".to_owned()));
    }
    let cx = in_checkout(cx)?;
    let files = counted(merge.files.len(), "file");
    let action = format!("Merge {} into the checkout", worktree.name());
    let offer = if can_ask { Offer::Named { action, caveats } } else { Offer::AllOrNothing };
    if !apply(&cx, "merge", offer, worktree, merge).await? {
        return Ok(WorkResult::Stopped);
    }
    cx.journal().lock().append_note(Note::fact(prompts::MERGED));
    let text = format!("Merged {files} into the checkout, as uncommitted changes. /undo takes that back.");
    Ok(conclude(&cx.session, text))
}

/// Returns the turn's context for writing in the checkout. What was allowed for the worktree does not extend to it.
fn in_checkout(cx: TurnContext) -> Result<TurnContext> {
    let services = cx.services();
    let tool_state = ToolSessionState::new(&services.settings);
    tool_state.set_read_only(cx.tool_context.tool_state.policy().read_only);
    let (id, turn) = {
        let journal = cx.journal().lock();
        (journal.id().clone(), journal.turn().context("no turn is running")?)
    };
    let recorder = Recorder::new(services.snapshots(&services.workspace, &id), cx.journal().clone(), turn);
    let tool_context = Context {
        workspace: services.workspace.clone(),
        tool_state: tool_state.into(),
        seen_files: Arc::default(),
        ..cx.tool_context.clone()
    };
    Ok(TurnContext { tool_context, recorder: recorder.into(), ..cx })
}

/// Takes the checkout's changes into the worktree, and has the model resolve the conflicts.
pub async fn resolve(cx: TurnContext) -> WorkResult {
    let (marked, unmarked) = match update_worktree(&cx).await {
        Ok(Some(conflicts)) => conflicts,
        Ok(None) => return WorkResult::Stopped,
        Err(_) if cx.tool_context.cancel.is_cancelled() => return WorkResult::Stopped,
        Err(error) => return WorkResult::Failed(format!("Nothing was changed: {error:#}")),
    };
    if !unmarked.is_empty() {
        let text = format!(
            "{} cannot be merged by lines, so the worktree's side wins: /merge will replace or delete the checkout's.",
            named(&unmarked)
        );
        cx.journal().lock().warn(text);
    }
    if marked.is_empty() {
        return conclude(
            &cx.session,
            "The worktree has taken in the checkout's changes, and has no conflict to resolve.".to_owned(),
        );
    }
    cx.journal().lock().append(Message::User(prompts::resolve_conflicts(&marked, &unmarked).into()));
    // The update must not count as the model's work when its answer is checked.
    cx.journal().lock().update_log(|log| log.edits = 0);
    let end = cx.clone().usual_turn().await;
    if !matches!(end, WorkResult::Answered(Outcome::Complete, _)) {
        return end;
    }
    match unresolved(&cx).await {
        Ok(left) if left.is_empty() => {
            cx.journal()
                .lock()
                .add(Body::Notice(Notice::info("No conflict is left. /merge applies the result to the checkout.")));
            end
        }
        Ok(left) => WorkResult::Failed(format!(
            "There are still conflict markers in {}. /merge resolve tries again.",
            named(&left)
        )),
        Err(_) if cx.tool_context.cancel.is_cancelled() => WorkResult::Stopped,
        Err(error) => WorkResult::Failed(format!("The conflicts cannot be checked: {error:#}")),
    }
}

/// Returns the files of the worktree that have conflict markers, by their paths in the workspace.
async fn unresolved(cx: &TurnContext) -> Result<Vec<String>> {
    let (worktree, _) = lock_worktree(&cx.session, &cx.tool_context).await?;
    let merge = plan(cx, &worktree, Worktree::plan_merge).await?;
    Ok(in_workspace(marked_files(&merge), &worktree))
}

/// Turns paths from the top of the repository into the workspace's, where they are in it.
fn in_workspace(files: Vec<String>, worktree: &Worktree) -> Vec<String> {
    let relative = |file: String| match Path::new(&file).strip_prefix(worktree.subfolder()) {
        Ok(inside) => inside.display().to_string(),
        Err(_) => file,
    };
    files.into_iter().map(relative).collect()
}

/// Returns the conflicts that have markers and those that have none, or `None` if the user has refused the update.
async fn update_worktree(cx: &TurnContext) -> Result<Option<(Vec<String>, Vec<String>)>> {
    let (worktree, _) = lock_worktree(&cx.session, &cx.tool_context).await?;
    let workspace = cx.tool_context.workspace.clone();
    let can_write =
        move |file: &MergedFile, top: &Path| add_file(file, top, &workspace, &mut ChangeSet::new(&workspace)).is_ok();
    let update = plan(cx, &worktree, |worktree| worktree.plan_update(can_write)).await?;
    let mut unmarked = in_workspace(update.conflicts.clone(), &worktree);
    // The model has not seen what the update writes.
    let tool_context = Context { seen_files: Arc::default(), ..cx.tool_context.clone() };
    let will_ask = cx.services().client_mode.can_ask() && tool_context.tool_state.policy().edits == Permission::Ask;
    let action = "Bring the checkout's changes into the worktree".to_owned();
    let offer = if will_ask { Offer::Named { action, caveats: Vec::new() } } else { Offer::AllOrNothing };
    if !apply(&TurnContext { tool_context, ..cx.clone() }, "update", offer, worktree, update).await? {
        return Ok(None);
    }
    // This also finds the markers that an earlier try has left.
    let marked = unresolved(cx).await?;
    unmarked.retain(|file| !marked.contains(file));
    Ok(Some((marked, unmarked)))
}

/// Keeps the worktree's content as a branch, whose last commit has the session's title as its message.
pub async fn onto_branch(session: SessionHandle, context: Context, branch: Option<String>) -> WorkResult {
    let keep = async {
        make_present(&session, &context, Untouched::Afresh).await?;
        let (worktree, _) = lock_worktree(&session, &context).await?;
        show_progress(&session, "Making a branch");
        let branch = branch.unwrap_or_else(|| format!("zcoder/{}", worktree.name()));
        let message = shown_title(&session.journal.lock().header().title).to_owned();
        blocking(move || {
            let marked = marked_files(&worktree.plan_merge()?);
            ensure!(
                marked.is_empty(),
                "there are still conflict markers in {}. /merge resolve tries again.",
                named(&marked)
            );
            worktree.keep_as_branch(&branch, &message)
        })
        .await
    };
    match keep.await {
        Ok(said) => conclude(&session, said),
        Err(error) => WorkResult::Failed(format!("No branch was made: {error:#}")),
    }
}

/// Ends the work with a sentence. A script gets it as the answer, and would see it twice if it were a notice too.
fn conclude(session: &SessionHandle, text: String) -> WorkResult {
    if session.services.client_mode.can_ask() {
        session.journal.lock().add(Body::Notice(Notice::info(&text)));
    }
    WorkResult::Answered(Outcome::Complete, text)
}

async fn plan(
    cx: &TurnContext,
    worktree: &Worktree,
    direction: impl FnOnce(&Worktree) -> Result<Merge> + Send + 'static,
) -> Result<Merge> {
    show_progress(&cx.session, "Comparing with the checkout");
    let worktree = worktree.clone();
    let planning = blocking(move || direction(&worktree));
    cx.tool_context.cancel.run_until_cancelled(planning).await.context("it was stopped")?
}

/// Writes a merge's files as one edit, with a card of this name, and moves the worktree's base. Returns `false` if the
/// user has refused or stopped it.
async fn apply(cx: &TurnContext, name: &str, offer: Offer, worktree: Worktree, merge: Merge) -> Result<bool> {
    let workspace = cx.tool_context.workspace.clone();
    let (changes, merge) = blocking(move || Ok((change_set(&merge, &workspace)?, merge))).await?;
    if !merge.files.is_empty() {
        let card = ToolCard { by_user: true, ..ToolCard::new(name, String::new()).of_kind(ToolKind::Edit) };
        let card = Card::add(cx, card);
        let output = tools::user_edit(changes, offer, &cx.tool_context, &card).await;
        card.close(&output, &mut cx.journal().lock());
        let was_asked = cx.services().client_mode.can_ask() && cx.may_edit();
        match output.effect {
            _ if output.succeeded => {}
            tools::ToolEffect::Refused(_) if was_asked => return Ok(false),
            _ => bail!("{}", output.outcome),
        }
    }
    let turn = cx.journal().lock().turn().context("no turn is running")?;
    if let Err(error) = blocking(move || worktree.advance(turn.0, &merge)).await {
        cx.journal()
            .lock()
            .warn(format!("The files are written, but a later merge may see conflicts in them: {error:#}"));
    }
    Ok(true)
}

fn change_set(merge: &Merge, workspace: &Workspace) -> Result<ChangeSet> {
    let mut changes = ChangeSet::new(workspace);
    for file in &merge.files {
        let added = add_file(file, merge.top(), workspace, &mut changes);
        added.map_err(|error| anyhow::anyhow!("{error:#}. /merge branch keeps all of the work"))?;
    }
    Ok(changes)
}

fn add_file(file: &MergedFile, top: &Path, workspace: &Workspace, changes: &mut ChangeSet) -> Result<()> {
    let absolute = top.join(&file.path);
    let name = file.path.display();
    let relative = absolute.strip_prefix(workspace.root()).ok();
    let relative = relative.with_context(|| format!("{name} is outside the workspace"))?;
    let is_link = [&file.before, &file.after].iter().any(|side| matches!(side, Some(Content::Link(_))));
    ensure!(!is_link, "{name} is a symbolic link, which an edit cannot change");
    let before = file.before.as_ref().and_then(Content::as_file);
    let after = file.after.as_ref().and_then(Content::as_file);
    let path =
        workspace.resolve_for_write(relative.to_str().with_context(|| format!("the name {name} is not UTF-8"))?)?;
    ensure!(path.as_path() == relative, "one of the folders of {name} is a link");
    let original = changes.original(&path)?;
    let is_as_planned = original.as_ref().map(|original| &original.bytes[..]) == before.map(|(bytes, _)| bytes);
    ensure!(is_as_planned, "{name} has changed just now");
    let contents = after.map(|(bytes, is_executable)| {
        let mut contents = match &original {
            Some(original) => original.with_bytes(bytes.to_vec()),
            None => FileContents { mode: file.permissions, ..FileContents::new_file(bytes.to_vec()) },
        };
        if is_executable != before.is_some_and(|(_, was_executable)| was_executable) {
            contents.mode = Some(with_executable_bit(contents.mode.unwrap_or(0o644), is_executable));
        }
        contents
    });
    changes.set(&path, contents)
}

/// Returns the files to which a merge would add conflict markers of ours.
fn marked_files(merge: &Merge) -> Vec<String> {
    let markers = |content: &Option<Content>| match content {
        Some(Content::File { bytes, .. }) => {
            let is_marker = |line: &&[u8]| CONFLICT_MARKERS.contains(&line.trim_ascii_end());
            bytes.split(|byte| *byte == b'\n').filter(is_marker).count()
        }
        _ => 0,
    };
    let marked = merge.files.iter().filter(|file| markers(&file.after) > markers(&file.before));
    marked.map(|file| file.path.display().to_string()).collect()
}

fn named(files: &[String]) -> String {
    first_few(files.iter(), MAX_NAMED_FILES)
}
