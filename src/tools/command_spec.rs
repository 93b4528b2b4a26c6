//! A command that has been planned: running it, and wording what came of it.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, Result, ensure};
use tokio::process::Command;

use super::named_files::NamedFiles;
use super::{Context, ToolEffect, ToolOutput};
use crate::config::ApiKeys;
use crate::protocol::{Permission, StyledOutput};
use crate::util::blocking;
use crate::workspace::WorkspacePath;
use crate::workspace::files::skips::{Reason, Skips};
use crate::workspace::process::digest::digest;
use crate::workspace::process::terminal::Terminal;
use crate::workspace::process::{self, Ending, Sink, environment};
use crate::workspace::sandbox::{Confined, Rights};
use crate::workspace::secrets::has_secret_name;
use crate::workspace::shell::{Purpose, Script};

/// How much of a command's output is kept for the model to read on in.
const MAX_SAVED_OUTPUT_BYTES: usize = 1 << 20;
const PASSED_CHECK_BYTES: usize = 1000;
const FAILED_CHECK_BYTES: usize = 4000;
const OTHER_OUTPUT_BYTES: usize = 6000;

/// A shell command that is ready to run: its line, folder, timeout and confinement.
#[derive(Clone)]
pub struct CommandSpec {
    pub line: String,
    pub(super) directory: WorkspacePath,
    pub(super) timeout: Duration,
    pub(super) background: bool,
    pub(super) confined: bool,
    /// Whether the user has typed it, after `!`.
    pub(super) is_typed: bool,
    /// Whether it may run without asking, unless a deny rule or the profile calls for a question.
    pub(super) is_approved: bool,
}

/// A callback that gets the last rows of a running command's output and the time so far.
pub type Watcher<'a> = &'a (dyn Fn(StyledOutput, Duration) + Sync);

struct Watched<'a> {
    /// Keeps what the card shows.
    terminal: Terminal,
    /// Keeps far more of the output, in which to look for failures.
    long_terminal: Terminal,
    watcher: Watcher<'a>,
    keys: &'a ApiKeys,
    began: Instant,
    columns: u16,
}

impl Sink for Watched<'_> {
    const IS_TERMINAL: bool = true;

    fn write(&mut self, bytes: &[u8]) {
        self.terminal.write(bytes);
        self.long_terminal.write(bytes);
    }

    fn columns(&self) -> u16 {
        self.columns
    }

    fn tick(&mut self) {
        let mut preview = self.terminal.preview();
        self.keys.mask(&mut preview.text);
        (self.watcher)(preview, self.began.elapsed());
    }
}

impl CommandSpec {
    /// Builds the process to start, and returns it with the files that the sandbox hides from it.
    fn command(&self, context: &Context) -> Result<(Command, Vec<String>)> {
        let Self { directory, .. } = self;
        let unmoved = context.workspace.resolve_existing(&directory.to_string())? == *directory;
        ensure!(unmoved, "{directory} was replaced after the command was approved, so it did not run");
        let arguments = process::shell(&self.line, self.is_typed);
        let place = context.workspace.absolute(directory);
        let (mut command, hidden) = match context.exec_policy.sandbox.as_ref().filter(|_| self.confined) {
            Some(sandbox) => {
                let policy = context.tool_state.policy();
                let rights =
                    Rights { edits: policy.edits != Permission::Deny, secrets: policy.secrets == Permission::Allow };
                let Confined { command, hidden } = sandbox.around(&context.workspace).command(
                    &arguments,
                    &place,
                    rights,
                    &context.exec_policy.survey,
                )?;
                (command, hidden)
            }
            None => {
                let mut command = environment::command(&arguments[0]);
                command.args(&arguments[1..]);
                (command, Vec::new())
            }
        };
        command.current_dir(place).envs(process::UNATTENDED);
        context.exec_policy.keys.withhold_from(&mut command, |_| false);
        Ok((command, hidden))
    }

    /// Returns the places with secret names that a confined command names, and where no secret is yet. What it puts
    /// there comes from nothing secret, so later commands may go on with it.
    fn files_it_may_make(&self, script: &Script, context: &Context) -> Vec<PathBuf> {
        let sees_no_secret =
            self.confined && !self.background && context.tool_state.policy().secrets != Permission::Allow;
        let words = script.commands.iter().flatten().chain(&script.writes).filter(|_| sees_no_secret);
        let named = words.filter(|word| has_secret_name(Path::new(&word.text)));
        let paths =
            named.filter_map(|word| context.workspace.resolve(&format!("{}/{}", self.directory, word.text)).ok());
        let paths = paths.map(|path| context.workspace.absolute(&path));
        paths.filter(|path| !context.exec_policy.survey.is_secret_file(path)).collect()
    }

    pub async fn run(&self, context: &Context, watcher: Watcher<'_>) -> Result<ToolOutput> {
        let began = SystemTime::now();
        let spec = self.clone();
        let owned = context.clone();
        let prepared = blocking(move || {
            let script = Script::parse(&spec.line);
            let purpose = Purpose::of(&spec.line, owned.check_command.as_deref());
            let named_files = NamedFiles::of(&script, &spec.directory, &owned.workspace);
            let files_it_may_make = spec.files_it_may_make(&script, &owned);
            Ok((spec.command(&owned)?, script, purpose, named_files, files_it_may_make))
        });
        let Some(prepared) = context.cancel.run_until_cancelled(prepared).await else {
            return Ok(ToolOutput::cancelled());
        };
        let ((command, hidden), script, purpose, named_files, files_it_may_make) = prepared?;
        let keys = &context.exec_policy.keys;
        let mut output = Watched {
            terminal: Terminal::new(context.output_limit),
            long_terminal: Terminal::new(MAX_SAVED_OUTPUT_BYTES.max(context.output_limit)),
            watcher,
            keys,
            began: Instant::now(),
            columns: context.exec_policy.columns(),
        };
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
        let elapsed = output.began.elapsed();
        let mut printed = output.terminal.finish();
        keys.mask(&mut printed.text);
        let succeeded = ending == Ending::Exited(0);
        let mut whole = output.long_terminal.finish().text;
        keys.mask(&mut whole);
        let may_have_hit_hidden = !succeeded || ["denied", "EACCES"].iter().any(|word| whole.contains(word));
        let mut text = format!("{heading}\n{}", self.for_model(whole, purpose, succeeded, context));
        if script.commands.iter().any(|words| words[0].text == "cd") && !self.is_typed {
            text =
                format!("{}\n[cd does not last. The next command starts in the root, or in its cwd.]", text.trim_end());
        }
        if script.leaves_jobs && matches!(ending, Ending::Exited(_)) {
            text = format!("{}\n[Jobs started with & were stopped when it ended.]", text.trim_end());
        }
        let mut skips = Skips::default();
        for name in hidden.into_iter().filter(|_| may_have_hit_hidden) {
            skips.add(name, Reason::Secret);
        }
        text += &skips.remark("Hidden from commands");
        let owned = context.clone();
        let look_back = move || {
            for file in files_it_may_make {
                owned.exec_policy.survey.trust(&file, began);
            }
            Ok(named_files.changed(&owned.workspace))
        };
        Ok(ToolOutput {
            succeeded,
            text,
            outcome: if self.confined { outcome + ", in the sandbox" } else { outcome },
            shown: Some(printed),
            elapsed: Some(elapsed),
            effect: ToolEffect::Ran { line: self.line.clone(), purpose },
            changed: blocking(look_back).await?,
            ..ToolOutput::default()
        })
    }

    /// Cuts long output. That of a check matters for its verdict, while that of `cat` or `git diff` is wanted as it is.
    fn for_model(&self, output: String, purpose: Purpose, succeeded: bool, context: &Context) -> String {
        let max_bytes = match purpose {
            Purpose::Check if succeeded => PASSED_CHECK_BYTES,
            Purpose::Check => FAILED_CHECK_BYTES,
            Purpose::Other if !self.is_typed => OTHER_OUTPUT_BYTES,
            _ => OTHER_OUTPUT_BYTES.max(context.output_limit / 2),
        };
        let max_bytes = max_bytes.min(context.output_limit);
        if output.len() <= max_bytes {
            return output;
        }
        // An eighth is left for the marks of what is omitted.
        let name = context.tool_state.save_output(&output);
        format!(
            "{}\n[For the omitted lines, call read_file with the path {name}.]",
            digest(&output, max_bytes * 7 / 8).trim_end()
        )
    }
}
