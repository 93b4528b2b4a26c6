//! Pulling a model, and starting or installing Ollama. Each runs as the agent's one piece of work.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::machine;
use crate::agent::models::active_model::ActiveModel;
use crate::agent::models::selection::{Choice, LoadReason, ModelSelection};
use crate::agent::session::SessionHandle;
use crate::agent::session::approver::Approver;
use crate::agent::session::journal::{Journal, JournalState};
use crate::agent::turn::WorkResult;
use crate::config::{Kind, ProviderSettings, Settings};
use crate::model::{Download, Failure};
use crate::protocol::*;
use crate::tools::{Approver as _, Verdict};
use crate::util::create_private_folder;
use crate::workspace::process::live_command::{Limits, LiveCommand, Progress, Run};
use crate::workspace::process::recording::COLUMNS;
use crate::workspace::process::{self, Ending, Keyboard, environment};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const INSTALL_TIMEOUT: Duration = Duration::from_secs(3600);
const LOG: &str = "ollama.log";

/// A step towards a usable model: pulling one, starting Ollama, or running an installer.
#[derive(Clone)]
pub enum SetupTask {
    Pull(String),
    Start,
    /// A command line, which runs only on approval.
    Run {
        line: String,
        starts_server: bool,
    },
}

impl SetupTask {
    /// Returns the task that `/setup STEP` stands for.
    pub fn for_step(step: &str, server: &ProviderSettings, settings: &Settings) -> Result<Self, String> {
        let installers = machine::installers(settings);
        match (step, installers.iter().find(|installer| installer.name == step), machine::service()) {
            ("start", ..) if server.kind != Kind::Ollama || !machine::can_serve(&server.host) => {
                Err(format!("Ollama cannot be started here to answer for {} at {}", server.name, server.host))
            }
            ("start", ..) => Ok(Self::Start),
            ("service", _, Some(line)) => Ok(Self::Run { line, starts_server: true }),
            (_, Some(installer), _) => Ok(Self::Run { line: installer.line.clone(), starts_server: false }),
            _ => {
                let managers: String = installers.iter().map(|installer| format!(", {}", installer.name)).collect();
                Err(format!("/setup takes one of these here: start{managers}"))
            }
        }
    }
}

/// Goes on from a task that has ended: with the model that it has made usable, or with the ways to try again.
pub fn wind_up(task: SetupTask, result: &WorkResult, model: &mut ModelSelection, journal: &mut JournalState) {
    // Only a pull is sure to leave a model that can take what was sent meanwhile.
    if !matches!((&task, result), (SetupTask::Pull(_), WorkResult::Answered(..))) {
        let due = journal.queue().iter().filter(|input| input.due);
        let texts: Vec<_> = due.map(|input| input.text.clone()).collect();
        journal.discard(|input| input.due);
        for text in texts.into_iter().rev() {
            journal.emit(EventKind::Returned(text));
        }
    }
    let (title, text) = match result {
        WorkResult::Answered(_, text) => {
            let is_unusable = matches!(journal.status().readiness, Readiness::Unavailable(_));
            let choice = match task {
                SetupTask::Pull(name) if is_unusable => Some(Choice::Model(name)),
                SetupTask::Pull(_) => None,
                _ => Some(Choice::Same),
            };
            match choice.map(|choice| model.choose(journal, choice)) {
                Some(Ok(())) => model.prepare(journal, LoadReason::Start),
                Some(Err(problem)) => journal.notify(Notice::warning(problem)),
                None => {}
            }
            return journal.emit(EventKind::Remark(text.clone()));
        }
        WorkResult::Stopped => ("Stopped", String::new()),
        WorkResult::Failed(reason) => ("That did not work", reason.clone()),
    };
    let mut options = Vec::new();
    if let SetupTask::Pull(name) = task {
        let option = match result {
            WorkResult::Stopped => SetupOption::new(format!("Resume {name}"), "What has arrived is kept", "pull"),
            _ => SetupOption::new(format!("Try {name} again"), "", "pull"),
        };
        options.push(option.with_argument(name));
    }
    options.push(SetupOption::new("Check again", "And show the other ways", "setup"));
    journal.set_setup_prompt(Some(SetupPrompt { title: title.to_owned(), text, options }));
}

pub(in crate::agent) async fn run(
    setup_task: SetupTask,
    session: SessionHandle,
    model: Arc<ActiveModel>,
    cancel: CancellationToken,
) -> WorkResult {
    let journal = &session.journal;
    let result = match &setup_task {
        SetupTask::Pull(name) => cancel.run_until_cancelled(pull(name, &model, journal)).await,
        SetupTask::Start => cancel.run_until_cancelled(start(&session, &model)).await,
        SetupTask::Run { line, starts_server } => match command(line, &session, &cancel).await {
            Some(Ok(())) if *starts_server => cancel.run_until_cancelled(wait_for_server(&model, journal)).await,
            result => result.map(|result| result.map(|()| "Ollama is installed".to_owned())),
        },
    };
    result.map_or(WorkResult::Stopped, |result| {
        result.map_or_else(WorkResult::Failed, |text| WorkResult::Answered(Outcome::Complete, text))
    })
}

fn show(journal: &Journal, title: &str, detail: &str, bytes: Option<[u64; 2]>) {
    journal.lock().emit(EventKind::Activity(Activity::Progress {
        title: title.to_owned(),
        detail: detail.to_owned(),
        bytes,
    }));
}

async fn pull(name: &str, model: &ActiveModel, journal: &Journal) -> Result<String, String> {
    let title = format!("Pulling {name}");
    show(journal, &title, "", None);
    let progress = |Download { step, done, total }| {
        if done < total { show(journal, &title, "", Some([done, total])) } else { show(journal, &title, &step, None) }
    };
    model.provider.pull(name, &progress).await.map_err(|error| format!("{name} was not pulled. {error}"))?;
    Ok(format!("Pulled {name}"))
}

/// Starts Ollama and waits until it answers. The server outlives us, as it would if the user had started it.
async fn start(session: &SessionHandle, model: &ActiveModel) -> Result<String, String> {
    if answers(model).await {
        return Ok("Ollama is running already".to_owned());
    }
    let settings = &session.services.settings;
    let program = machine::ollama(settings).ok_or("Ollama is not installed; /setup offers ways to get it.")?;
    let log = settings.home.as_ref().map(|home| home.join(LOG));
    let mut command = environment::command(&program);
    settings.keys.withhold_from(&mut command, |name| name == "OLLAMA_API_KEY");
    command
        .arg("serve")
        .env("OLLAMA_HOST", model.server.host.argument())
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    command.stderr(log.as_deref().and_then(|log| create(log).ok()).map_or(Stdio::null(), Stdio::from));
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let mut child = command.spawn().map_err(|error| format!("Cannot start {}: {error}", program.display()))?;
    tokio::select! {
        biased;
        result = wait_for_server(model, &session.journal) => result,
        _ = child.wait() => {
            let said = log.and_then(|log| std::fs::read(log).ok()).unwrap_or_default();
            Err(format!("Ollama ended at once. {}", last_lines(&String::from_utf8_lossy(&said), 1)))
        }
    }
}

fn create(log: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    log.parent().map_or(Ok(()), create_private_folder)?;
    File::options().write(true).create(true).truncate(true).mode(0o600).open(log)
}

async fn answers(model: &ActiveModel) -> bool {
    !model.provider.models().await.is_err_and(|error| matches!(error.kind, Failure::Unreachable | Failure::Transport))
}

async fn wait_for_server(model: &ActiveModel, journal: &Journal) -> Result<String, String> {
    let began = Instant::now();
    let host = &model.server.host;
    show(journal, "Starting Ollama", &format!("waiting for {host}"), None);
    while !answers(model).await {
        if began.elapsed() > START_TIMEOUT {
            return Err(format!(
                "Ollama was started, but after {} seconds nothing answers at {host}.",
                START_TIMEOUT.as_secs()
            ));
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok("Ollama is running, and stays so after you quit".to_owned())
}

fn last_lines(text: &str, count: usize) -> String {
    let mut lines: Vec<_> = text.lines().rev().filter(|line| !line.trim().is_empty()).take(count).collect();
    lines.reverse();
    lines.join("\n")
}

/// Runs a set-up command once the user has approved it, for which no flag or rule stands in. Returns `None` if it was
/// refused or stopped.
async fn command(line: &str, session: &SessionHandle, cancel: &CancellationToken) -> Option<Result<(), String>> {
    let subject = ApprovalRequest::Command {
        command: line.to_owned(),
        directory: "/".to_owned(),
        background: false,
        rules: Vec::new(),
        caution: Some("It changes this machine, outside the workspace and any sandbox, and has no undo.".to_owned()),
    };
    match (Approver { session, cancel }).ask(subject).await {
        Verdict::Answered(ApprovalDecision::Once) => {}
        Verdict::NobodyToAsk => return Some(Err(format!("Run it yourself: {line}"))),
        _ => return None,
    }
    let arguments = process::shell(line, false);
    let mut command = environment::command(&arguments[0]);
    // A package manager may read settings from the folder that it runs in.
    command.args(&arguments[1..]).current_dir("/").envs(process::unattended());
    session.services.settings.keys.withhold_from(&mut command, |_| false);
    let show_line = |line: &str| show(&session.journal, "Setting up Ollama", line, None);
    let watcher = |progress: Progress| show_line(&last_lines(&progress.printed.text, 1));
    let live = LiveCommand::new(4096);
    let limits = Limits { timeout: INSTALL_TIMEOUT, answer_timeout: None };
    show_line("");
    match live.run(command, Keyboard::None { columns: COLUMNS }, limits, Some(&watcher), cancel).await {
        Ok(Run { ending: Ending::Exited(0), .. }) => Some(Ok(())),
        Ok(Run { ending: Ending::Cancelled, .. }) => None,
        Ok(_) => {
            let said = last_lines(&live.recording().finish().text, 4);
            Some(Err(format!("The command failed. If it needs a password, run it in a terminal: {line}\n{said}")))
        }
        Err(error) => Some(Err(format!("Cannot start the shell: {error}"))),
    }
}
