//! The command with which a project gets a new worktree ready, such as `npm install`.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use crate::agent::session::approver::Approver;
use crate::agent::session::{SessionHandle, tool_card};
use crate::config::{NO_HOME, Settings};
use crate::protocol::*;
use crate::store::lists::{self, WORKTREE_SETUP};
use crate::tools::{self, Context, Decision, RUN_COMMAND};
use crate::util::blocking;
use crate::workspace::Workspace;
use crate::workspace::files::encoding::text_of;
use crate::workspace::process::live_command::Progress;
use crate::workspace::worktrees::Worktree;

/// The TOML files that can name the command, each with its table and key. The first that names one counts.
const SOURCES: [(&str, &str, &str); 3] = [
    (".zcoder/worktree.toml", "setup", "script"),
    (".conductor/settings.toml", "scripts", "setup"),
    (".codex/environments/environment.toml", "setup", "script"),
];
/// The variables by which those files' scripts know the checkout, and the worktree.
const CHECKOUT_VARIABLES: [&str; 3] = ["ZCODER_CHECKOUT", "CONDUCTOR_ROOT_PATH", "CODEX_SOURCE_TREE_PATH"];
const WORKTREE_VARIABLES: [&str; 3] = ["ZCODER_WORKTREE", "CONDUCTOR_WORKSPACE_PATH", "CODEX_WORKTREE_PATH"];

/// A project's set-up script, with the file that names it.
pub struct SetupCommand {
    pub file: &'static str,
    pub script: String,
}

impl SetupCommand {
    pub fn find(checkout: &Workspace) -> Result<Option<Self>> {
        for (file, table, key) in SOURCES {
            let Some(contents) = checkout.read_file(&checkout.resolve(file)?)? else { continue };
            let settings: toml::Table =
                text_of(&contents.bytes).parse().with_context(|| format!("{file} is not TOML"))?;
            match settings.get(table).and_then(|table| table.get(key)) {
                Some(toml::Value::String(script)) if !script.trim().is_empty() => {
                    return Ok(Some(Self { file, script: script.trim().to_owned() }));
                }
                Some(toml::Value::String(_)) | None => {}
                Some(_) => bail!("{table}.{key} in {file} is not a string"),
            }
        }
        Ok(None)
    }

    pub fn is_trusted(&self, settings: &Settings) -> Result<bool> {
        let home = settings.home.as_ref().context(NO_HOME)?;
        Ok(lists::load(home, WORKTREE_SETUP, &settings.workspace)?.contains(&self.script))
    }

    pub fn trust(&self, settings: &Settings) -> Result<()> {
        save_trusted(vec![self.script.clone()], settings)
    }

    pub fn untrust(settings: &Settings) -> Result<()> {
        save_trusted(Vec::new(), settings)
    }
}

fn save_trusted(scripts: Vec<String>, settings: &Settings) -> Result<()> {
    let home = settings.home.as_ref().context(NO_HOME)?;
    Ok(lists::change(home, WORKTREE_SETUP, &settings.workspace, |trusted| *trusted = scripts)?)
}

/// Runs the project's set-up command, if it has one and the user trusts it. The work goes on whatever comes of it.
/// A command that is stopped runs again before the next turn.
pub async fn run(worktree: Worktree, session: &SessionHandle, context: &Context) {
    let mut was_at_base = false;
    let run = async {
        let Some(setup) = SetupCommand::find(&session.services.workspace)? else { return Ok(()) };
        ensure_trusted(&setup, session, context).await?;
        let inspected = worktree.clone();
        was_at_base = blocking(move || inspected.is_at_base()).await?;
        run_script(setup, session, context).await
    };
    let ran = run.await;
    if context.cancel.is_cancelled() {
        return;
    }
    let noted = blocking(move || worktree.finish_setup(was_at_base)).await;
    if let Err(error) = ran.and(noted) {
        session.journal.lock().warn(format!("The worktree is not set up: {error:#}"));
    }
}

async fn run_script(
    SetupCommand { file, script }: SetupCommand,
    session: &SessionHandle,
    context: &Context,
) -> Result<()> {
    let checkout = &session.services.workspace;
    let card = ToolCard { state: ToolState::Running, ..ToolCard::new(RUN_COMMAND, script.clone()) };
    let card = ToolCard { by_user: true, ..card.of_kind(ToolKind::Execute) };
    let id = session.journal.lock().add(Body::Tool(card.clone()));
    super::entry::show_progress(session, "Setting up the worktree");
    let watcher = |Progress { printed, .. }| {
        let detail = ToolDetail { output: printed.text, color_spans: printed.color_spans, ..ToolDetail::default() };
        let running = ToolCard { starts_open: true, detail: Some(detail), ..card.clone() };
        session.journal.lock().replace(id, Body::Tool(running));
    };
    let variables =
        [exports(CHECKOUT_VARIABLES, checkout.root())?, exports(WORKTREE_VARIABLES, context.workspace.root())?];
    let output = tools::setup_command(format!("{}; {script}", variables.join("; ")), context, &watcher).await;
    session.journal.lock().replace(id, Body::Tool(tool_card::closed(card, &output)));
    anyhow::ensure!(output.succeeded, "the command in {file} has not succeeded ({})", output.outcome);
    Ok(())
}

fn exports(names: [&str; 3], folder: &Path) -> Result<String> {
    let value = shlex::try_quote(folder.to_str().context("the folder's name is not UTF-8")?)?;
    Ok(format!("export {}", names.map(|name| format!("{name}={value}")).join(" ")))
}

/// Succeeds if the script may run: because every command may, or because the user trusts this very text.
async fn ensure_trusted(setup: &SetupCommand, session: &SessionHandle, context: &Context) -> Result<()> {
    let SetupCommand { file, script } = setup;
    let settings = &session.services.settings;
    let policy = context.tool_state.policy();
    let decision = context.exec_policy.decide(script, &context.workspace, context.workspace.root(), policy);
    let is_trusted = setup.is_trusted(settings)?;
    match decision {
        Decision::Refuse(reason) => bail!("the command in {file} was not run, as {reason}"),
        Decision::Run if !policy.sandboxed => return Ok(()),
        _ if is_trusted && !policy.each_command => return Ok(()),
        _ => {}
    }
    let caution = format!(
        "{file} names it for setting up a worktree. A yes trusts it in later ones too, until its text changes. It runs \
         with all your rights."
    );
    let question = ApprovalRequest::Command {
        command: script.to_owned(),
        directory: String::new(),
        background: false,
        rules: Vec::new(),
        caution: Some(caution),
    };
    let approver = Approver { session, cancel: &context.cancel };
    tools::permit(question, context, &approver)
        .await
        .ok()
        .with_context(|| format!("the command in {file} is not trusted"))?;
    setup.trust(settings)
}
