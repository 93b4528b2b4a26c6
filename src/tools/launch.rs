//! A command that has been planned: running it, and wording what came of it.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use tokio::process::Command;

use super::{Context, Report, Trace, blocking};
use crate::config::Keys;
use crate::protocol::Printed;
use crate::workspace::process::{self, Ending, Sink};
use crate::workspace::shell::Script;
use crate::workspace::terminal::Terminal;
use crate::workspace::{Inside, environment};

#[derive(Clone)]
pub struct Launch {
    pub line: String,
    pub(super) directory: Inside,
    pub(super) timeout: Duration,
    pub(super) background: bool,
    pub(super) confined: bool,
    /// By the user, after `!`.
    pub(super) is_typed: bool,
}

/// Gets the last rows of the output and the time so far.
pub type Watcher<'a> = &'a (dyn Fn(Printed, Duration) + Sync);

struct Watched<'a> {
    terminal: Terminal,
    watcher: Watcher<'a>,
    keys: &'a Keys,
    began: Instant,
}

impl Sink for Watched<'_> {
    const IS_TERMINAL: bool = true;

    fn write(&mut self, bytes: &[u8]) {
        self.terminal.write(bytes);
    }

    fn tick(&mut self) {
        let mut preview = self.terminal.preview();
        self.keys.mask(&mut preview.text);
        (self.watcher)(preview, self.began.elapsed());
    }
}

impl Launch {
    fn command(&self, context: &Context) -> Result<Command> {
        let Self { directory, .. } = self;
        let unmoved = context.workspace.resolve_existing(&directory.to_string())? == *directory;
        ensure!(unmoved, "{directory} was replaced after the command was approved, so it did not run");
        let (arguments, place) = (process::shell(&self.line, self.is_typed), context.workspace.absolute(directory));
        let mut command = match context.safeguards.sandbox.as_ref().filter(|_| self.confined) {
            Some(sandbox) => sandbox.command(&arguments, &place)?,
            None => {
                let mut command = environment::command(&arguments[0]);
                command.args(&arguments[1..]);
                command
            }
        };
        command.current_dir(place).envs(process::UNATTENDED);
        context.safeguards.keys.withhold_from(&mut command, |_| false);
        Ok(command)
    }

    pub async fn run(&self, context: &Context, watcher: Watcher<'_>) -> Result<Report> {
        let (launch, owned) = (self.clone(), context.clone());
        let prepared = blocking(move || Ok((launch.command(&owned)?, Script::parse(&launch.line).leaves_jobs)));
        let Some(prepared) = context.cancel.run_until_cancelled(prepared).await else { return Ok(Report::cancelled()) };
        let ((command, leaves_jobs), keys) = (prepared?, &context.safeguards.keys);
        let mut output =
            Watched { terminal: Terminal::new(context.output_limit), watcher, keys, began: Instant::now() };
        let ending = process::run(command, self.timeout, &mut output, &context.cancel)
            .await
            .context("cannot start the shell")?;
        let (outcome, heading) = match ending {
            Ending::Exited(code) => (format!("exit {code}"), format!("Exit code: {code}")),
            Ending::Signalled(signal) => {
                let named = ExitStatus::from_raw(signal).to_string().replace(':', "");
                (named.clone(), format!("Exit code: {}, killed by {named}", 128 + signal))
            }
            Ending::TimedOut => (
                "timed out".to_owned(),
                format!("Error: timed out after {} seconds. Output so far:", self.timeout.as_secs()),
            ),
            Ending::Cancelled => {
                ("stopped".to_owned(), "Error: the user stopped the command. Output so far:".to_owned())
            }
        };
        let (elapsed, mut printed) = (output.began.elapsed(), output.terminal.finish());
        keys.mask(&mut printed.text);
        let mut text = format!("{heading}\n{}", printed.text);
        if leaves_jobs && matches!(ending, Ending::Exited(_)) {
            text = format!("{}\n[Jobs started with & were stopped when it ended.]", text.trim_end());
        }
        Ok(Report {
            succeeded: ending == Ending::Exited(0),
            text,
            outcome: if self.confined { outcome + ", in the sandbox" } else { outcome },
            shown: Some(printed),
            elapsed: Some(elapsed),
            trace: Trace::Checked,
            ..Report::default()
        })
    }
}
