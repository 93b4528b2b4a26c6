//! Which tools are offered, and the path of every call: plan, ask, check again, apply.

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::*;
use crate::protocol::{Answer, FileDiff, Permission, Policy, Subject, ToolCall, ToolSpec};
use crate::workspace::output::abridge;
use crate::workspace::snapshots::Reach;

/// Under this many tokens of context, only the core tools are worth their schemas.
const ROOMY_WINDOW: u32 = 8192;

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    Edits,
    Commands,
}

struct Registered {
    spec: ToolSpec,
    plan: fn(&Value, &Context) -> Result<Plan>,
    needs: Needs,
    core: bool,
}

fn register<T: Tool>(needs: Needs, core: bool) -> Registered {
    let spec = ToolSpec { name: T::NAME, description: T::DESCRIPTION, parameters: arguments::schema::<T>() };
    Registered { spec, plan: |arguments, context| arguments::parse::<T>(arguments)?.plan(context), needs, core }
}

#[async_trait]
pub trait Approver: Sync {
    async fn ask(&self, subject: Subject) -> Verdict;
}

/// Whoever runs a call.
#[async_trait]
pub trait Supervisor: Sync {
    fn approver(&self) -> &dyn Approver;
    /// The call has any approval that it needs, and is about to run. `reach` is what it can change.
    async fn starting(&self, reach: Option<Reach>);
}

pub enum Verdict {
    Answered(Answer),
    NobodyToAsk,
    Cancelled,
}

/// How a call went.
#[derive(Debug, Default)]
pub struct Report {
    pub succeeded: bool,
    /// For the model.
    pub text: String,
    /// For the card, in a few words.
    pub outcome: String,
    /// For the card in place of `text`, when the result is worth showing at once.
    pub shown: Option<String>,
    pub excerpt: Option<Excerpt>,
    pub diffs: Vec<FileDiff>,
    pub conclusion: Option<Conclusion>,
}

impl Report {
    pub fn failure(outcome: &str, reason: &str) -> Self {
        Self { text: format!("Error: {reason}"), outcome: outcome.to_owned(), ..Self::default() }
    }

    pub fn cancelled() -> Self {
        Self::failure("stopped", "the user stopped the work before this call ran.")
    }

    fn success(outcome: String, text: String) -> Self {
        Self { succeeded: true, text, outcome, ..Self::default() }
    }
}

#[derive(Default)]
pub struct Toolbox(Vec<Registered>);

impl Toolbox {
    pub fn new(policy: Policy, window: u32, require_finish: bool) -> Self {
        let mut tools = vec![
            register::<list_files::ListFiles>(Needs::Nothing, true),
            register::<read_file::ReadFile>(Needs::Nothing, true),
            register::<read_file_range::ReadFileRange>(Needs::Nothing, true),
            register::<search::Search>(Needs::Nothing, true),
            register::<write_file::WriteFile>(Needs::Edits, true),
            register::<replace_text::ReplaceText>(Needs::Edits, true),
            register::<apply_patch::ApplyPatch>(Needs::Edits, false),
            register::<delete_file::DeleteFile>(Needs::Edits, false),
            register::<git_diff::GitDiff>(Needs::Nothing, false),
            register::<run_command::RunCommand>(Needs::Commands, true),
            register::<finish::Finish>(Needs::Nothing, require_finish),
        ];
        tools.retain(|tool| {
            let denied = [(Needs::Edits, policy.edits), (Needs::Commands, policy.commands)]
                .contains(&(tool.needs, Permission::Deny));
            !denied && (tool.core || window >= ROOMY_WINDOW)
        });
        Self(tools)
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.0.iter().map(|tool| tool.spec.clone()).collect()
    }

    /// `alone` says that the reply made no other call.
    pub async fn call(&self, call: &ToolCall, alone: bool, context: &Context, supervisor: &dyn Supervisor) -> Report {
        self.dispatch(call, alone, context, supervisor).await.unwrap_or_else(|error| {
            let reason = abridge(&format!("{error:#}"), context.output_limit);
            Report::failure(reason.lines().next().unwrap_or_default(), &reason)
        })
    }

    async fn dispatch(
        &self,
        call: &ToolCall,
        alone: bool,
        context: &Context,
        supervisor: &dyn Supervisor,
    ) -> Result<Report> {
        let Some(tool) = self.0.iter().find(|tool| tool.spec.name == call.name) else {
            let names: Vec<_> = self.0.iter().map(|tool| tool.spec.name).collect();
            bail!("there is no tool {:?} here. The tools are: {}.", call.name, names.join(", "));
        };
        if tool.needs == Needs::Nothing {
            supervisor.starting(None).await;
        }
        let (plan, arguments, owned) = (tool.plan, call.arguments.clone(), context.clone());
        // A plan changes nothing, so it is safe to walk away from.
        let Some(plan) = context.cancel.run_until_cancelled(blocking(move || plan(&arguments, &owned))).await else {
            return Ok(Report::cancelled());
        };
        match plan? {
            Plan::Answer { text, outcome } => Ok(Report::success(outcome, text)),
            Plan::Excerpt { text, outcome, of } => Ok(Report { excerpt: Some(of), ..Report::success(outcome, text) }),
            Plan::Finish(_) if !alone => {
                bail!("finish must be the only call in a reply. Look at the other results first.")
            }
            Plan::Finish(conclusion) => {
                Ok(Report { conclusion: Some(conclusion), ..Report::success("turn ended".into(), "Finished.".into()) })
            }
            Plan::Edit(changes) => edit(changes, context, supervisor).await,
            Plan::Command(launch) => match permit(launch.subject(), context, supervisor.approver()).await {
                Ok(()) => {
                    supervisor.starting(Some(Reach::Everything)).await;
                    if context.cancel.is_cancelled() { Ok(Report::cancelled()) } else { launch.run(context).await }
                }
                Err(refusal) => Ok(refusal),
            },
        }
    }
}

async fn edit(changes: ChangeSet, context: &Context, supervisor: &dyn Supervisor) -> Result<Report> {
    let (diffs, changes) = blocking(move || Ok((changes.diffs(), changes))).await?;
    if diffs.is_empty() {
        return Ok(Report::success("no change".into(), "Nothing changed: the content is already as requested.".into()));
    }
    if let Err(refusal) = permit(Subject::Edit(diffs.clone()), context, supervisor.approver()).await {
        return Ok(Report { diffs, ..refusal });
    }
    supervisor.starting(Some(Reach::Files(changes.originals().map(|(path, _)| path.clone()).collect()))).await;
    let changes = blocking(move || changes.apply().map(|()| changes)).await?;
    for (path, original) in changes.originals() {
        context.ledger.records().originals.entry(path.clone()).or_insert_with(|| original.cloned());
    }
    let (added, removed) = FileDiff::totals(&diffs);
    let rows: Vec<_> = diffs
        .iter()
        .map(|diff| format!("{} {} (+{} -{})", diff.kind.past_tense(), diff.path, diff.added, diff.removed))
        .collect();
    let outcome = format!("{} changed, +{added} -{removed}", counted(diffs.len(), "file", "files"));
    Ok(Report { diffs, shown: Some(String::new()), ..Report::success(outcome, rows.join("\n")) })
}

/// The approval gate. Anything but a clear yes is a no.
pub async fn permit(subject: Subject, context: &Context, approver: &dyn Approver) -> Result<(), Report> {
    let offers_always = context.ledger.policy().offers_always(&subject);
    let permission: fn(&mut Policy) -> &mut Permission = match subject {
        Subject::Edit(_) | Subject::Restore { .. } => |policy| &mut policy.edits,
        Subject::Command { .. } => |policy| &mut policy.commands,
    };
    let verdict = match *permission(&mut context.ledger.policy()) {
        Permission::Allow => Verdict::Answered(Answer::Once),
        Permission::Deny => Verdict::Answered(Answer::Refuse),
        Permission::Ask => approver.ask(subject).await,
    };
    let refused = |outcome, reason| {
        Report::failure(outcome, &format!("{reason} Nothing was done. Do not try it again or work around it."))
    };
    match verdict {
        _ if context.cancel.is_cancelled() => return Err(Report::cancelled()),
        Verdict::Cancelled => return Err(Report::cancelled()),
        Verdict::NobodyToAsk => {
            return Err(refused("refused: nobody to ask", "this needs approval and nobody is there to give it."));
        }
        Verdict::Answered(Answer::Always) if offers_always => {
            *permission(&mut context.ledger.records().policy) = Permission::Allow
        }
        Verdict::Answered(Answer::Refuse | Answer::Always) => return Err(refused("refused", "the user refused.")),
        Verdict::Answered(Answer::Once) => {}
    }
    Ok(())
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| anyhow!("the tool crashed: {error}"))?
}
