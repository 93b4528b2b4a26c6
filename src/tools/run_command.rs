use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Plan, Report, Tool};
use crate::protocol::Subject;
use crate::workspace::process::{self, Ending};
use crate::workspace::{Inside, output};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    command: String,
    /// Folder; default the root
    cwd: Option<String>,
    /// Default 120, at most 3600
    timeout_seconds: Option<u64>,
}

impl Tool for RunCommand {
    const NAME: &str = "run_command";
    const DESCRIPTION: &str = "Run a bash command that needs no input. Its background jobs end with it.";

    fn plan(self, context: &Context) -> Result<Plan> {
        ensure!(!self.command.trim().is_empty(), "command is empty");
        let directory = context.workspace.resolve_existing(self.cwd.as_deref().unwrap_or("."))?;
        ensure!(context.workspace.absolute(&directory).is_dir(), "cwd {directory} is not a folder");
        let timeout = Duration::from_secs(self.timeout_seconds.filter(|seconds| *seconds > 0).unwrap_or(120).min(3600));
        Ok(Plan::Command(Launch { line: self.command, directory, timeout }))
    }
}

pub(super) struct Launch {
    line: String,
    directory: Inside,
    timeout: Duration,
}

impl Launch {
    pub fn subject(&self) -> Subject {
        Subject::Command { command: self.line.clone(), directory: self.directory.as_path().display().to_string() }
    }

    pub async fn run(self, context: &Context) -> Result<Report> {
        let Self { line, directory, timeout } = self;
        let unmoved = context.workspace.resolve_existing(&directory.to_string())? == directory;
        ensure!(unmoved, "{directory} was replaced after the command was approved, so it did not run");
        let command = process::shell(&line, &context.workspace.absolute(&directory));
        let finished = process::run(command, timeout, context.output_limit, &context.cancel)
            .await
            .context("cannot start the shell")?;
        let (outcome, heading) = match finished.ending {
            Ending::Exited(code) => (format!("exit {code}"), format!("Exit code: {code}")),
            Ending::Signalled(signal) => {
                (format!("signal {signal}"), format!("Exit code: {} (killed by signal {signal})", 128 + signal))
            }
            Ending::TimedOut => (
                "timed out".to_owned(),
                format!("Error: timed out after {} seconds. Output so far:", timeout.as_secs()),
            ),
            Ending::Cancelled => {
                ("stopped".to_owned(), "Error: the user stopped the command. Output so far:".to_owned())
            }
        };
        let mut printed = output::plain(&finished.output);
        if finished.left_children {
            printed = format!("{}\n[Its background processes were stopped when it ended.]", printed.trim_end())
                .trim_start()
                .to_owned();
        }
        let text = format!("{heading}\n{printed}");
        Ok(Report {
            succeeded: finished.ending == Ending::Exited(0),
            text,
            outcome,
            shown: Some(printed),
            ..Report::default()
        })
    }
}
