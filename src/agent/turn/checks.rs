//! The command with which a project checks the model's edits, and `/check`.

use serde_json::json;

use super::context::TurnContext;
use super::tool_calls::Batch;
use crate::config::{NO_HOME, Settings};
use crate::protocol::{Body, Notice, Permission};
use crate::store::lists::{self, CHECKS};
use crate::tools::{Decision, RUN_COMMAND, Refusal, ToolEffect, ToolOutput};
use crate::util::blocking;
use crate::workspace::{Workspace, manifest};

/// Stands in the saved list for a workspace that is to have no check.
const OFF: &str = "off";

/// What has been settled about a workspace's check.
#[derive(PartialEq)]
enum Choice {
    Command(String),
    Off,
    /// The manifest's check has yet to be offered.
    Undecided,
}

/// Returns the workspace's check. What is saved for the workspace wins over the setting, which is for all of them.
fn choice(settings: &Settings) -> Choice {
    let saved = settings.home.as_ref().and_then(|home| lists::load(home, CHECKS, &settings.workspace).ok()?.pop());
    match saved.or(settings.check_command.clone()) {
        Some(command) if command == OFF => Choice::Off,
        Some(command) => Choice::Command(command),
        None => Choice::Undecided,
    }
}

fn save(settings: &Settings, command: Option<&str>) -> Result<(), String> {
    let home = settings.home.as_ref().ok_or(NO_HOME)?;
    let replace = |saved: &mut Vec<String>| *saved = command.into_iter().map(str::to_owned).collect();
    lists::change(home, CHECKS, &settings.workspace, replace)
        .map_err(|error| format!("The check cannot be saved. {error}"))
}

pub fn chosen_command(settings: &Settings) -> Option<String> {
    if let Choice::Command(command) = choice(settings) { Some(command) } else { None }
}

/// Carries out `/check`, and returns what to tell the user.
pub fn set(settings: &Settings, argument: &str) -> Result<String, String> {
    match argument {
        "" => {}
        "auto" => save(settings, None)?,
        command => save(settings, Some(command))?,
    }
    Ok(match choice(settings) {
        Choice::Command(command) => format!("Edits are checked with: {command}"),
        Choice::Off => "Edits are not checked; /check COMMAND sets a check".to_owned(),
        Choice::Undecided => "No check is set; the project's own is offered after an edit".to_owned(),
    })
}

/// Returns the project's own check, and the manifest that implies it. The form in which it has `passed` before comes
/// first, as that may be the only one that works, in a virtual environment for example.
fn propose(workspace: &Workspace, passed: Vec<String>) -> Option<(String, &'static str)> {
    let check = manifest::check_command(workspace)?;
    let proven = passed.into_iter().find(|command| check.is_run_by(command));
    let command = proven.or_else(|| check.is_installed().then(|| check.command.to_owned()))?;
    Some((command, check.manifest))
}

/// Runs the check under the usual policy, and returns its command and its result. Returns `None` if none has run.
pub async fn run(cx: &TurnContext) -> Option<(String, ToolOutput)> {
    let settings = cx.settings();
    let (command, manifest) = match choice(settings) {
        Choice::Command(command) => (command, None),
        Choice::Off => return None,
        Choice::Undecided => {
            let workspace = cx.tool_context.workspace.clone();
            let passed = cx.journal().lock().passed_checks();
            let (command, manifest) = blocking(move || Ok(propose(&workspace, passed))).await.ok()??;
            (command, Some(manifest))
        }
    };
    let policy = cx.tool_context.tool_state.policy();
    let line = command.clone();
    let context = cx.tool_context.clone();
    let decide = move || Ok(context.exec_policy.decide(&line, &context.workspace, context.workspace.root(), policy));
    let is_asked = match blocking(decide).await.ok()? {
        Decision::Run | Decision::RunConfined => false,
        Decision::Refuse(_) => return None,
        Decision::Ask(_) | Decision::Caution(_) => true,
    };
    if is_asked && (!cx.services().client_mode.can_ask() || policy.commands == Permission::Deny) {
        return None;
    }
    if let Some(manifest) = manifest.filter(|_| is_asked) {
        let text = format!(
            "{manifest} suggests `{command}` to check edits. If you refuse, it is not offered again; /check sets another."
        );
        cx.journal().lock().add(Body::Notice(Notice::info(text)));
    }
    let mut cx = cx.clone();
    cx.tool_context.check_command = Some(command.as_str().into());
    let tool_output = Batch::new(&cx).run_own(RUN_COMMAND, json!({"command": command})).await;
    let has_run = matches!(tool_output.effect, ToolEffect::Ran { .. });
    let is_declined = matches!(tool_output.effect, ToolEffect::Refused(Refusal::Plain | Refusal::WithNote));
    if manifest.is_some()
        && is_asked
        && (has_run || is_declined)
        && let Err(problem) = save(settings, Some(if has_run { &command } else { OFF }))
    {
        cx.journal().lock().warn(problem);
    }
    has_run.then_some((command, tool_output))
}
