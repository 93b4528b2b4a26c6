//! One run of one hook: its input, its folder and variables, and its process.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::agent::session::SessionHandle;
use crate::extensions::hooks::{self, Answer, Event, Hook, HookFile, Owner, Permit};
use crate::protocol::{History, Mode};
use crate::tools::{self, Context};
use crate::util::blocking;
use crate::workspace::git;
use crate::workspace::process::output::Capture;
use crate::workspace::process::{self, Leftovers};
use crate::workspace::sandbox::Sandbox;

/// It is enough for an answer that rewrites a whole file.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
const MAX_ENVIRONMENT_BYTES: u64 = 32 << 10;

/// All that it takes to run a hook, also after its turn has ended.
pub struct Launch {
    pub hook: Hook,
    file: HookFile,
    /// The folder in the checkout that the project's settings are for.
    project_folder: PathBuf,
    input: Value,
    history: Arc<History>,
    context: Context,
}

/// A file that lasts as long as the hook runs, with the path by which the hook knows it.
struct Handover {
    file: NamedTempFile,
    path: PathBuf,
}

impl Handover {
    fn new(text: &str, sandbox: Option<&Sandbox>) -> Result<Self> {
        let (outside, inside) = sandbox.map(Sandbox::temporary_folder).unzip();
        let mut file = NamedTempFile::new_in(outside.unwrap_or_else(std::env::temp_dir))?;
        file.write_all(text.as_bytes())?;
        let name = file.path().file_name().unwrap_or_default();
        let path = inside.map_or_else(|| file.path().to_owned(), |folder| folder.join(name));
        Ok(Self { file, path })
    }
}

impl Launch {
    /// `members` are those of the input that only this event has.
    pub fn new((file, hook): (&HookFile, &Hook), members: &Value, session: &SessionHandle, context: &Context) -> Self {
        let mode = match context.tool_state.policy().mode() {
            Some(Mode::Ask) => "default",
            Some(Mode::AcceptEdits) => "acceptEdits",
            Some(Mode::Plan) | None => "plan",
        };
        let mut input = json!({
            "session_id": session.journal.root().lock().id().0,
            "cwd": context.workspace.root().to_string_lossy(),
            "permission_mode": mode,
            "hook_event_name": hook.event.name(),
        });
        for (name, value) in members.as_object().into_iter().flatten() {
            input[name] = value.clone();
        }
        Self {
            hook: hook.clone(),
            file: file.clone(),
            project_folder: session.hooks.in_force().project_folder.clone(),
            input,
            history: session.journal.lock().history(),
            context: context.clone(),
        }
    }

    /// Returns the same launch for a hook that the end of its turn does not stop.
    pub fn detached(mut self) -> Self {
        self.context.cancel = CancellationToken::new();
        self
    }

    /// Returns the folder that the hook runs in, which in a worktree is the one that stands for the project's folder.
    pub fn directory(&self) -> PathBuf {
        let below_root = self.project_folder.strip_prefix(git::project_root(&self.project_folder));
        let workspace = self.context.workspace.root();
        if workspace.starts_with(&self.project_folder) {
            self.project_folder.clone()
        } else {
            git::project_root(workspace).join(below_root.unwrap_or(Path::new("")))
        }
    }

    pub async fn run(self) -> Answer {
        let keys = self.context.exec_policy.keys.clone();
        self.try_to_run().await.unwrap_or_else(|error| {
            let mut cause = format!("{error:#}");
            keys.mask(&mut cause);
            Answer::failed(cause)
        })
    }

    async fn try_to_run(self) -> Result<Answer> {
        let check = move || Ok((self.file.obstacle(&self.hook, &self.project_folder, &self.directory()), self));
        let (obstacle, launch) = blocking(check).await?;
        if let Some(obstacle) = obstacle {
            // The model must not be able to switch a guard off by editing it.
            let permit = Permit::Ask(format!("A hook that checks this call cannot run, as {obstacle}."));
            let permit = (launch.hook.event == Event::PreToolUse).then_some(permit);
            return Ok(Answer { permit, ..Answer::failed(format!("it was not run, as {obstacle}")) });
        }
        let ((command, transcript, environment), mut launch) =
            blocking(move || Ok((launch.prepare()?, launch))).await?;
        let Self { hook, input, context, .. } = &mut launch;
        input["transcript_path"] = transcript.path.to_string_lossy().into();
        let [mut stdout, mut stderr] = [(); 2].map(|()| Capture::new(MAX_OUTPUT_BYTES));
        let input = format!("{input}\n");
        let sinks = (&mut stdout, &mut stderr);
        let running =
            process::run_with_stderr(command, Some(&input), hook.timeout, sinks, Leftovers::Kept, &context.cancel);
        let ending = running.await.context("it cannot be started")?;
        if let Some(Handover { file, .. }) = environment {
            let mut exports = String::new();
            file.take(MAX_ENVIRONMENT_BYTES + 1)
                .read_to_string(&mut exports)
                .context("its variables cannot be read")?;
            if exports.len() as u64 > MAX_ENVIRONMENT_BYTES || exports.contains('\0') {
                bail!("its variables are not text of up to {} KiB", MAX_ENVIRONMENT_BYTES >> 10);
            }
            context.tool_state.add_exports(&exports);
        }
        let [stdout, stderr] = [stdout, stderr].map(|capture| {
            let mut text = capture.into_text();
            context.exec_policy.keys.mask(&mut text);
            text
        });
        Ok(Answer::read(hook, ending, &stdout, &stderr))
    }

    /// Returns the process to start, with the transcript and any file for variables that it is handed.
    fn prepare(&self) -> Result<(Command, Handover, Option<Handover>)> {
        let Self { hook, file, project_folder, context, .. } = self;
        let directory = self.directory();
        // A project's hook runs what the model may have written, such as its tests, so it gets no more than a command.
        let is_projects = file.owner == Owner::Project;
        let sandbox = context.exec_policy.sandbox.as_ref().filter(|_| is_projects);
        let (mut command, _) = tools::program(&hook.arguments(project_folder), &directory, sandbox.is_some(), context)?;
        if is_projects {
            context.exec_policy.keys.withhold_from(&mut command, |_| false);
        }
        command.envs(process::unattended()).env(hooks::PROJECT_VARIABLE, project_folder);
        let environment = (hook.event == Event::SessionStart).then(|| Handover::new("", sandbox)).transpose()?;
        command.envs(environment.iter().map(|handover| (hooks::ENVIRONMENT_FILE_VARIABLE, &handover.path)));
        Ok((command, Handover::new(&hooks::transcript(&self.history), sandbox)?, environment))
    }
}
