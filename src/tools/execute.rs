//! The path of a plan that changes something: ask, check again, apply.

use anyhow::Result;

use super::approval::permit_parts;
use super::builtin::run_command::RunCommand;
use super::partial_edit::LeftOut;
use super::*;
use crate::protocol::{ApprovalRequest, Changes, FileDiff, Permission, RunningCommand, StyledOutput};
use crate::util::{blocking, counted};
use crate::workspace::files::encoding::{BYTE_ORDER_MARK, Encoding, decode};
use crate::workspace::process::live_command::{Progress, Watcher};
use crate::workspace::sandbox::{Sandbox, seems_to_have_blocked};
use crate::workspace::snapshots::ChangeScope;

const UNCONFINED: &str = "It would run outside the sandbox, with all your rights.";
const NO_UNDO: &str = "It runs in the sandbox, but what it does to the workspace cannot be undone.";
const PARTIAL_UNDO: &str = "It runs in the sandbox, but some of what it does in the background cannot be undone.";

/// How an edit is put to the user.
pub enum Offer {
    /// The user may leave out files and hunks.
    InParts,
    AllOrNothing,
    /// It is asked about under its own name and with these warnings, even if edits are allowed.
    Named {
        action: String,
        caveats: Vec<String>,
    },
}

impl Offer {
    fn request(self, diffs: &[FileDiff]) -> ApprovalRequest {
        let is_optional = matches!(self, Self::InParts);
        let files = diffs.iter().map(|diff| FileDiff { is_optional, ..diff.clone() }).collect();
        match self {
            Self::InParts | Self::AllOrNothing => ApprovalRequest::Edit(files),
            Self::Named { action, caveats } => ApprovalRequest::Restore {
                action,
                changes: Changes { files, caveats, review: None },
                always_asks: true,
            },
        }
    }
}

/// Applies as much of an edit as is allowed. Returns its result, with the changes that were made.
pub(super) async fn edit(
    changes: ChangeSet,
    offer: Offer,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<(ToolOutput, Option<ChangeSet>)> {
    let (mut diffs, mut changes) = masked_diffs(changes, context).await?;
    if diffs.is_empty() {
        return Ok((ToolOutput::success("no change".into(), no_change(&changes)), None));
    }
    supervisor.planned(&diffs);
    let left_out = match permit_parts(offer.request(&diffs), context, supervisor.approver()).await {
        Ok(left_out) => left_out,
        Err(refusal) => return Ok((ToolOutput { diffs, ..refusal }, None)),
    };
    let report = LeftOut::new(&diffs, &left_out, context.output_limit);
    if report.is_some() {
        let (reduced, proposed) = blocking(move || Ok((changes.without(&diffs, &left_out)?, diffs))).await?;
        (diffs, changes) = masked_diffs(reduced, context).await?;
        if diffs.is_empty() {
            return Ok((ToolOutput { diffs: proposed, ..ToolOutput::refused() }, None));
        }
    }
    supervisor.starting(Some(ChangeScope::Files(changes.originals().map(|(path, _)| path.clone()).collect()))).await;
    let seen_files = context.seen_files.clone();
    let applied = blocking(move || {
        changes.apply()?;
        seen_files.follow(&changes);
        Ok(changes)
    })
    .await;
    supervisor.finished().await;
    let changes = applied?;
    for (path, original) in changes.originals() {
        context.tool_state.records().originals.entry(path.clone()).or_insert_with(|| original.cloned());
    }
    let (added, removed) = FileDiff::totals(&diffs);
    let row = |diff: &FileDiff| {
        let remark = diff.remark.as_ref().map(|remark| format!(", {remark}")).unwrap_or_default();
        format!("{} {} (+{} -{}{remark})", diff.kind.past_tense(), diff.path, diff.added, diff.removed)
    };
    let text = diffs.iter().map(row).collect::<Vec<_>>().join("\n");
    let outcome = format!("{} changed, +{added} -{removed}", counted(diffs.len(), "file"));
    let mut output = ToolOutput {
        diffs,
        // The card shows the diffs in place of the text.
        shown: Some(StyledOutput::default()),
        effect: ToolEffect::Edited { has_new_error: false },
        changed: changes.originals().map(|(path, _)| path.to_string()).collect(),
        ..ToolOutput::success(outcome, text)
    };
    if let Some(report) = report {
        report.add_to(&mut output);
    }
    Ok((output, Some(changes)))
}

/// Returns the diffs of the changes, with our API keys masked, and gives the changes back.
async fn masked_diffs(changes: ChangeSet, context: &Context) -> Result<(Vec<FileDiff>, ChangeSet)> {
    let (mut diffs, changes) = blocking(move || Ok((changes.diffs(), changes))).await?;
    for diff in &mut diffs {
        diff.mask_with(|text| context.exec_policy.keys.mask(text));
    }
    Ok((diffs, changes))
}

/// Explains why an edit has changed nothing. An edit keeps a file's line ends, byte-order mark and encoding, which may
/// be just what the model meant to change.
fn no_change(changes: &ChangeSet) -> String {
    let kept = changes.considered().find_map(|(path, bytes)| {
        let decoded = decode(bytes)?;
        let convention = match decoded.encoding {
            _ if decoded.text.contains("\r\n") => "lines that end in CRLF",
            Encoding::Utf16Le | Encoding::Utf16Be => "UTF-16",
            _ if decoded.text.starts_with(BYTE_ORDER_MARK) => "a byte-order mark",
            _ => return None,
        };
        Some(format!("Nothing changed: {path} has that text with {convention}, which edits keep. To convert it, run a command such as sed or iconv."))
    });
    kept.unwrap_or_else(|| "Nothing changed: the content is already as requested.".to_owned())
}

/// Who has written the line of a command that the user runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// The user has typed it after `!`, for their own shell.
    User,
    /// We have put it together for them, and quoted it for bash.
    Program,
}

/// Runs a command of the user's. If they have given it at our own prompt, that is its approval.
pub async fn users_command(
    line: String,
    author: Author,
    is_approved: bool,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> ToolOutput {
    let run = async {
        let spec = RunCommand::typed(line).spec(true, context)?;
        command(CommandSpec { is_approved, is_typed: author == Author::User, ..spec }, context, supervisor).await
    };
    ToolOutput::of(run.await, context)
}

/// Applies changes that the user has asked for, if they are allowed. A merge counts all of its files as merged, so
/// none can be left out.
pub async fn user_edit(changes: ChangeSet, offer: Offer, context: &Context, supervisor: &dyn Supervisor) -> ToolOutput {
    ToolOutput::of(edit(changes, offer, context, supervisor).await.map(|(output, _)| output), context)
}

/// Runs a script that the user has trusted to set up a workspace. It is not confined, as it usually needs the network.
pub async fn setup_command(script: String, context: &Context, watcher: Watcher<'_>) -> ToolOutput {
    let run = async {
        let spec = CommandSpec { confined: false, is_typed: false, ..RunCommand::typed(script).spec(true, context)? };
        spec.run(&CommandIo::unattended(context), context, Some(watcher)).await
    };
    ToolOutput::of(run.await, context)
}

pub(super) async fn command(
    mut spec: CommandSpec,
    context: &Context,
    supervisor: &dyn Supervisor,
) -> Result<ToolOutput> {
    let mut policy = context.tool_state.policy();
    if spec.is_approved && policy.commands == Permission::Ask {
        policy.commands = Permission::Allow;
    }
    // A command that leaves the sandbox has nothing hidden from it.
    policy.sandboxed = spec.confined;
    let line = spec.line.clone();
    let directory = spec.absolute_directory(context);
    let owned = context.clone();
    let decide = blocking(move || Ok(owned.exec_policy.decide(&line, &owned.workspace, &directory, policy)));
    let Some(decision) = context.cancel.run_until_cancelled(decide).await else { return Ok(ToolOutput::cancelled()) };
    if spec.background {
        supervisor.may_detach()?;
    }
    let subject = |spec: &CommandSpec, rules: Vec<_>, caution| ApprovalRequest::Command {
        command: spec.line.clone(),
        directory: spec.directory.as_path().display().to_string(),
        background: spec.background,
        rules,
        caution,
    };
    let leaves_sandbox = context.exec_policy.sandbox.is_some() && !spec.confined;
    let question = match decision? {
        Decision::Refuse(reason) => return Ok(ToolOutput::blocked(&reason)),
        Decision::Caution(reason) if leaves_sandbox => {
            Some(subject(&spec, Vec::new(), Some(format!("{UNCONFINED} {reason}"))))
        }
        _ if leaves_sandbox => Some(subject(&spec, Vec::new(), Some(UNCONFINED.to_owned()))),
        Decision::Caution(reason) => Some(subject(&spec, Vec::new(), Some(reason))),
        Decision::Ask(rules) => Some(subject(&spec, rules.iter().map(ToString::to_string).collect(), None)),
        Decision::RunConfined if policy.edits != Permission::Deny && spec.background => {
            Some(subject(&spec, Vec::new(), Some(PARTIAL_UNDO.to_owned())))
        }
        Decision::RunConfined if policy.edits != Permission::Deny && !supervisor.snapshot_ahead().await => {
            Some(subject(&spec, Vec::new(), Some(NO_UNDO.to_owned())))
        }
        Decision::Run | Decision::RunConfined => None,
    };
    if let Some(question) = question
        && let Err(refusal) = permit(question, context, supervisor.approver()).await
    {
        return Ok(refusal);
    }
    if spec.background {
        return Ok(detach(spec, context, supervisor).await);
    }

    let mut tool_output = run(&spec, context, supervisor).await?;
    let seems_blocked = spec.confined && seems_to_have_blocked(&tool_output.text);
    if !spec.confined || (tool_output.succeeded && !seems_blocked) || context.cancel.is_cancelled() {
        return Ok(tool_output);
    } else if tool_output.succeeded || !seems_blocked {
        tool_output.text += "\n[It ran in the sandbox. Only if that was in its way, ask with outside_sandbox.]";
        return Ok(tool_output);
    }
    spec.confined = false;
    // The output is shown first, as the user decides on what the command has printed.
    let printed = tool_output.shown.clone().unwrap_or_default();
    supervisor.progress(Progress { printed, elapsed: tool_output.elapsed.unwrap_or_default(), wanted: None });
    let retry = subject(
        &spec,
        Vec::new(),
        Some(format!("The sandbox seems to have blocked it, and it can be run again from its start. {UNCONFINED}")),
    );
    match permit(retry, context, supervisor.approver()).await {
        Ok(()) => run(&spec, context, supervisor).await,
        Err(refusal) => {
            tool_output.text +=
                &format!("\n[The sandbox seems to have blocked it. Running it outside was {}.]", refusal.outcome);
            Ok(tool_output)
        }
    }
}

async fn run(spec: &CommandSpec, context: &Context, supervisor: &dyn Supervisor) -> Result<ToolOutput> {
    supervisor.starting(Some(ChangeScope::Everything)).await;
    let io = CommandIo::new(context);
    let running = |terminal| RunningCommand { line: spec.line.clone(), terminal, by_user: spec.is_typed, wanted: None };
    supervisor.show_running(io.terminal.clone().map(running));
    let tool_output = spec.run(&io, context, Some(&|progress| supervisor.progress(progress))).await;
    supervisor.show_running(None);
    supervisor.finished().await;
    tool_output
}

/// Starts a background task. Until the call returns, its changes are the call's, as any command's are.
async fn detach(spec: CommandSpec, context: &Context, supervisor: &dyn Supervisor) -> ToolOutput {
    supervisor.starting(Some(ChangeScope::Everything)).await;
    // A task does not heed the turn's cancellation, and would run without the snapshot that was stopped.
    if context.cancel.is_cancelled() {
        supervisor.finished().await;
        return ToolOutput::cancelled();
    }
    let is_cut_off = spec.confined && !context.exec_policy.sandbox.as_ref().is_some_and(Sandbox::has_network);
    let effect = ToolEffect::Detached(spec.line.clone());
    let mut output = ToolOutput { effect, ..supervisor.detach(spec, context).await };
    supervisor.finished().await;
    if is_cut_off && output.ending.is_none() {
        output.outcome += "; without sandbox_network, nothing can connect to it";
        output.text += "\n[It has a sandbox of its own, where no other command can connect to it.]";
    }
    output
}
