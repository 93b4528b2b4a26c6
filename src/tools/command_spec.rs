//! A command that has been planned: running it, and wording what came of it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, Result, ensure};
use tokio::process::Command;

use super::named_files::NamedFiles;
use super::{Context, ToolEffect, ToolOutput};
use crate::protocol::Permission;
use crate::terminal::{Exit, Terminal};
use crate::util::blocking;
use crate::workspace::WorkspacePath;
use crate::workspace::files::skips::{Reason, Skips};
use crate::workspace::process::digest::digest;
use crate::workspace::process::live_command::{Limits, LiveCommand, Progress, Run, Watcher};
use crate::workspace::process::{self, Ending, Keyboard, environment};
use crate::workspace::sandbox::{Confined, Rights};
use crate::workspace::secrets::has_secret_name;
use crate::workspace::shell::{Purpose, Script, runs_a_check};

/// How much of a command's output is kept for the model to read on in.
const MAX_SAVED_OUTPUT_BYTES: usize = 1 << 20;
const PASSED_CHECK_BYTES: usize = 1000;
const FAILED_CHECK_BYTES: usize = 4000;
const OTHER_OUTPUT_BYTES: usize = 6000;
/// How long a question of the model's command waits for the user, who may be away.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const UNANSWERED: &str = "[It waited for input, and nobody answered. Give it options with which it asks nothing.]";
const ASKING: &str =
    "[It waits for input, which only the user can give, with /tasks. Or start it so that it asks nothing.]";
const ANSWERED: &str = "[The user typed into it. What they typed is shown as stars.]";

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

/// The output of a command for as long as it runs, and the terminal into which the user can step, if there is one.
pub struct CommandIo {
    pub live: LiveCommand,
    pub terminal: Option<Terminal>,
}

impl CommandIo {
    pub fn new(context: &Context) -> Self {
        Self { terminal: context.exec_policy.new_terminal(), ..Self::unattended(context) }
    }

    pub(super) fn unattended(context: &Context) -> Self {
        Self { live: LiveCommand::new(MAX_SAVED_OUTPUT_BYTES.max(context.output_limit)), terminal: None }
    }

    /// Returns a result with the output that has come since the last such result, after `heading`.
    pub fn report_unread(&self, mut outcome: String, heading: &str, context: &Context) -> ToolOutput {
        let mut recording = self.live.recording();
        let mut whole = recording.unread(usize::MAX).text;
        let shown = recording.unread(context.output_limit);
        recording.note_read();
        let is_answered = recording.answers().has_any();
        drop(recording);
        context.exec_policy.keys.mask(&mut whole);
        let mut text = format!("{heading}\n{}", shortened(whole, OTHER_OUTPUT_BYTES, context));
        if is_answered && !shown.text.is_empty() {
            text = format!("{}\n{ANSWERED}", text.trim_end());
        }
        if self.terminal.as_ref().is_some_and(Terminal::is_asking) {
            text = format!("{}\n{ASKING}", text.trim_end());
            outcome += ", and wants input: see /tasks";
        }
        ToolOutput { shown: Some(shown), ..ToolOutput::success(outcome, text) }
    }
}

impl CommandSpec {
    pub fn absolute_directory(&self, context: &Context) -> PathBuf {
        context.workspace.absolute(&self.directory)
    }

    /// Builds the process to start, and returns it with the files that the sandbox hides from it.
    fn command(&self, script: &Script, is_attended: bool, context: &Context) -> Result<(Command, Vec<String>)> {
        let directory = &self.directory;
        let unmoved = context.workspace.resolve_existing(&directory.to_string())? == *directory;
        ensure!(unmoved, "{directory} was replaced after the command was approved, so it did not run");
        // Models often add a `&` to a background task, which would then end at once and take its server along.
        let waits = self.background && script.leaves_jobs && script.is_whole && !self.line.ends_with('\\');
        let line = if waits { format!("{}\nwait $!", self.line) } else { self.line.clone() };
        // Hooks in the sandbox may have written these lines, and so they must not run outside it.
        let takes_exports = !self.is_typed && self.confined == context.exec_policy.sandbox.is_some();
        let exports = if takes_exports { context.tool_state.records().exports.clone() } else { String::new() };
        let arguments = process::shell(&(exports + &line), self.is_typed);
        let place = context.workspace.absolute(directory);
        let (mut command, hidden) = program(&arguments, &place, self.confined, context)?;
        command.envs(process::NO_PAGER);
        if !is_attended {
            command.envs(process::NO_PASSWORD_PROMPT);
        }
        if !(is_attended && self.is_typed) {
            command.envs(process::NO_EDITOR);
        }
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

    fn keyboard(&self, terminal: Option<Terminal>, script: &Script, purpose: Purpose, context: &Context) -> Keyboard {
        // With a terminal on stdin, test runners go on watching for changes, and a `grep` without a file waits.
        // Under `timeout` a program is in the background, where touching the terminal suspends it.
        let has_timeout = script.commands.iter().flatten().any(|word| word.program() == "timeout");
        let may_ask = self.is_typed || (purpose == Purpose::Other && !runs_a_check(script) && !has_timeout);
        match terminal {
            Some(terminal) if may_ask => Keyboard::Stdin(terminal),
            Some(terminal) => Keyboard::ControllingTerminal(terminal),
            None => Keyboard::None { columns: context.exec_policy.columns() },
        }
    }

    pub async fn run(&self, io: &CommandIo, context: &Context, watcher: Option<Watcher<'_>>) -> Result<ToolOutput> {
        let result = self.run_and_report(io, context, watcher).await;
        if let Some(terminal) = &io.terminal {
            terminal.note_ended(match &result {
                Ok(output) => Exit { is_success: output.succeeded, outcome: output.outcome.clone() },
                Err(error) => Exit { is_success: false, outcome: format!("{error:#}") },
            });
        }
        result
    }

    async fn run_and_report(
        &self,
        io: &CommandIo,
        context: &Context,
        watcher: Option<Watcher<'_>>,
    ) -> Result<ToolOutput> {
        let is_attended = io.terminal.is_some();
        let began = SystemTime::now();
        let spec = self.clone();
        let owned = context.clone();
        let prepared = blocking(move || {
            let script = Script::parse(&spec.line);
            let purpose = Purpose::of(&spec.line, owned.check_command.as_deref());
            let named_files = NamedFiles::of(&script, &spec.directory, &owned.workspace);
            let files_it_may_make = spec.files_it_may_make(&script, &owned);
            Ok((spec.command(&script, is_attended, &owned)?, script, purpose, named_files, files_it_may_make))
        });
        let Some(prepared) = context.cancel.run_until_cancelled(prepared).await else {
            return Ok(ToolOutput::cancelled());
        };
        let ((command, hidden), script, purpose, named_files, files_it_may_make) = prepared?;
        let keys = &context.exec_policy.keys;
        let masked_watcher = watcher.map(|watcher| {
            move |mut progress: Progress| {
                keys.mask(&mut progress.printed.text);
                watcher(progress);
            }
        });
        let watcher = masked_watcher.as_ref().map(|watcher| watcher as Watcher);
        let keyboard = self.keyboard(io.terminal.clone(), &script, purpose, context);
        let answer_timeout = (!self.is_typed).then_some(ANSWER_TIMEOUT.min(self.timeout / 2));
        let limits = Limits { timeout: self.timeout, answer_timeout };
        if self.is_typed && is_attended {
            io.live.recording().note_users_own();
        }
        let started = Instant::now();
        let running = io.live.run(command, keyboard, limits, watcher, &context.cancel);
        let Run { ending, went_unanswered } = running.await.context("cannot start the shell")?;
        let elapsed = started.elapsed();
        let Exit { is_success: succeeded, outcome } = ending.exit();
        let heading = match ending {
            Ending::Exited(code) => format!("Exit code: {code}"),
            Ending::Signalled(signal) => format!("Exit code: {}, killed by {outcome}", 128 + signal),
            Ending::TimedOut => format!("Error: timed out after {} seconds. Output so far:", self.timeout.as_secs()),
            Ending::Cancelled => "Error: the user stopped the command. Output so far:".to_owned(),
        };
        let mut whole = io.live.recording().finish().text;
        let mut printed = io.live.recording().abridged(context.output_limit);
        keys.mask(&mut whole);
        keys.mask(&mut printed.text);
        let may_have_hit_hidden = !succeeded || ["denied", "EACCES"].iter().any(|word| whole.contains(word));
        let mut text = format!("{heading}\n{}", self.for_model(whole, purpose, succeeded, context));
        let changes_folder = script.commands.iter().any(|words| words[0].text == "cd");
        let remarks = [
            (
                changes_folder && !self.is_typed,
                "[cd does not last. The next command starts in the root, or in its cwd.]",
            ),
            (
                script.leaves_jobs && !self.background && matches!(ending, Ending::Exited(_)),
                "[Jobs started with & were stopped when it ended.]",
            ),
            (io.live.recording().answers().has_any(), ANSWERED),
            (went_unanswered, UNANSWERED),
        ];
        for (_, remark) in remarks.into_iter().filter(|(applies, _)| *applies) {
            text = format!("{}\n{remark}", text.trim_end());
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
            ending: Some(ending),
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
        shortened(output, max_bytes, context)
    }
}

/// Returns the process that runs `arguments` in `place`, with the files that the sandbox hides from it. It may block.
pub fn program(
    arguments: &[OsString],
    place: &Path,
    is_confined: bool,
    context: &Context,
) -> Result<(Command, Vec<String>)> {
    let (mut command, hidden) = match context.exec_policy.sandbox.as_ref().filter(|_| is_confined) {
        Some(sandbox) => {
            let policy = context.tool_state.policy();
            let rights =
                Rights { edits: policy.edits != Permission::Deny, secrets: policy.secrets == Permission::Allow };
            let Confined { command, hidden } =
                sandbox.around(&context.workspace).command(arguments, place, rights, &context.exec_policy.survey)?;
            (command, hidden)
        }
        None => {
            let mut command = environment::command(&arguments[0]);
            command.args(&arguments[1..]);
            (command, Vec::new())
        }
    };
    command.current_dir(place);
    Ok((command, hidden))
}

/// Returns the output in about `max_bytes`, and saves all of it if that leaves some out.
fn shortened(output: String, max_bytes: usize, context: &Context) -> String {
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
