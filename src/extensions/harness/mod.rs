//! Runs another coding agent's command line, as a consultant or a worker.

mod decode;
mod invocation;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use decode::{NoAnswer, answer};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::config::{HarnessChoice, Settings};
use crate::protocol::{Harness, HarnessRequest};
use crate::workspace::process::output::{Capture, abridge_characters};
use crate::workspace::process::{self, Ending, Sink, environment};

/// The most bytes that are kept of a harness's stdout. Its events carry the output of every command, so this is far
/// more than any answer.
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const MAX_STDERR_CHARS: usize = 4000;
/// The longest request. Linux takes 128 KiB in one argument.
const MAX_REQUEST_BYTES: usize = 100 << 10;
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);

pub fn choice(harness: Harness, settings: &Settings) -> &HarnessChoice {
    let all = &settings.harnesses;
    match harness {
        Harness::Claude => &all.claude,
        Harness::Codex => &all.codex,
        Harness::Agy => &all.agy,
        Harness::OpenCode => &all.opencode,
    }
}

pub fn program(harness: Harness, settings: &Settings) -> Result<PathBuf> {
    let named = &choice(harness, settings).program;
    let found = if named.is_absolute() {
        named.is_file().then(|| named.clone())
    } else {
        named.to_str().and_then(process::find_program)
    };
    found.with_context(|| {
        let variable = harness.name().to_uppercase();
        format!(
            "{} is not installed: there is no program {named:?}. ZCODER_{variable}_PROGRAM can name it",
            harness.title()
        )
    })
}

/// Returns the command that starts a harness. Of our API keys, it gets only those of its own maker.
fn command(harness: Harness, settings: &Settings) -> Result<Command> {
    let is_its_own = |variable: &str| match harness {
        Harness::Claude => variable.starts_with("ANTHROPIC_"),
        Harness::Codex => variable.starts_with("OPENAI_"),
        Harness::Agy => false,
        // OpenCode speaks to every provider.
        Harness::OpenCode => !variable.starts_with("ZCODER_"),
    };
    let mut command = environment::command(program(harness, settings)?);
    command
        .current_dir(&settings.workspace)
        .env("PWD", &settings.workspace)
        .envs(process::unattended())
        .env("NO_COLOR", "1");
    settings.keys.withhold_from(&mut command, is_its_own);
    Ok(command)
}

/// A request to a harness that is ready to run.
pub struct Run {
    harness: Harness,
    command: Command,
    input: Option<String>,
    timeout: Duration,
}

impl Run {
    pub fn new(harness_request: &HarnessRequest, model: &str, settings: &Settings) -> Result<Self> {
        ensure!(
            harness_request.request.len() <= MAX_REQUEST_BYTES,
            "The request is longer than {} KiB",
            MAX_REQUEST_BYTES >> 10
        );
        let mut command = command(harness_request.harness, settings)?;
        let input = invocation::add_arguments(&mut command, harness_request, model, settings)?;
        Ok(Self { harness: harness_request.harness, command, input, timeout: settings.harnesses.timeout })
    }

    /// Runs the harness, and returns its answer and what it wrote to stderr, or `None` if cancelled. `tick` gets the
    /// time so far.
    pub async fn answer(
        self,
        tick: &(dyn Fn(Duration) + Sync),
        cancel: &CancellationToken,
    ) -> Result<Option<(String, String)>> {
        let title = self.harness.title();
        let Some((output, stderr)) = self.outputs(tick, cancel).await? else { return Ok(None) };
        let text =
            answer(&output).map_err(|reason| anyhow!("{title} failed: {}", failure_text(Err(reason), &stderr)))?;
        Ok(Some((text, stderr)))
    }

    /// Runs the harness, and returns its stdout and stderr if it succeeds, or `None` if cancelled.
    async fn outputs(
        self,
        tick: &(dyn Fn(Duration) + Sync),
        cancel: &CancellationToken,
    ) -> Result<Option<(String, String)>> {
        let Self { harness, command, input, timeout } = self;
        let mut output = TimedOutput { kept: Capture::new(MAX_OUTPUT_BYTES), began: Instant::now(), tick };
        let mut errors = Capture::new(MAX_STDERR_CHARS);
        let sinks = (&mut output, &mut errors);
        let ending =
            process::run_with_stderr(command, input.as_deref(), timeout, sinks, process::Leftovers::Killed, cancel)
                .await;
        let title = harness.title();
        let output = output.kept.into_text();
        let stderr = decode::unstyled(&errors.into_text());
        let how = match ending.with_context(|| format!("{title} cannot be started"))? {
            Ending::Exited(0) => return Ok(Some((output, stderr))),
            Ending::Cancelled => return Ok(None),
            Ending::TimedOut => format!("was stopped after {} seconds", timeout.as_secs()),
            Ending::Exited(code) => format!("failed with exit {code}"),
            Ending::Signalled(signal) => format!("failed with signal {signal}"),
        };
        // Some harnesses give the reason only on stdout.
        bail!("{title} {how}: {}", failure_text(answer(&output), &stderr))
    }
}

/// Joins what a harness has said on stdout and on stderr. That it gave no answer is told only if both are empty.
fn failure_text(answer: Result<String, NoAnswer>, stderr: &str) -> String {
    let said = match answer {
        Ok(text) => text,
        Err(NoAnswer::Silence) if !stderr.is_empty() => String::new(),
        Err(reason) => reason.to_string(),
    };
    format!("{}\n{stderr}", abridge_characters(&said, MAX_STDERR_CHARS)).trim().to_owned()
}

/// Lists OpenCode's models as `provider/model`. Returns `None` if cancelled.
pub async fn opencode_models(settings: &Settings, cancel: &CancellationToken) -> Result<Option<Vec<String>>> {
    let mut command = command(Harness::OpenCode, settings)?;
    invocation::start_outside_project(command.arg("models"), settings)?;
    let run = Run { harness: Harness::OpenCode, command, input: None, timeout: LISTING_TIMEOUT };
    let Some((output, _)) = run.outputs(&|_| {}, cancel).await? else { return Ok(None) };
    let names: Vec<_> = decode::unstyled(&output)
        .lines()
        .map(str::trim)
        .filter(|line| is_opencode_model(line))
        .map(str::to_owned)
        .collect();
    ensure!(
        !names.is_empty(),
        "OpenCode lists no models. Sign in with `opencode auth login`, or name one with /opencode-model"
    );
    Ok(Some(names))
}

pub fn is_opencode_model(name: &str) -> bool {
    let has_parts = name.split_once('/').is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty());
    has_parts && !name.starts_with('-') && !name.contains(char::is_whitespace)
}

/// Keeps a harness's stdout, and tells `tick` how long it has run.
struct TimedOutput<'a> {
    kept: Capture,
    began: Instant,
    tick: &'a (dyn Fn(Duration) + Sync),
}

impl Sink for TimedOutput<'_> {
    fn write(&mut self, bytes: &[u8]) {
        self.kept.write(bytes);
    }

    fn tick(&mut self) {
        (self.tick)(self.began.elapsed());
    }
}
