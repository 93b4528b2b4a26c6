//! The `run_command` tool, which checks a command line and plans how it is to run.

use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::ToolKind;
use crate::tools::Needs;
use crate::tools::command_spec::CommandSpec;
use crate::tools::{BuiltinTool, Context, Plan};

pub const RUN_COMMAND: &str = "run_command";
const DEFAULT_TIMEOUT_SECONDS: u64 = 120;
/// The project's check is often a whole build and test suite.
const CHECK_TIMEOUT_SECONDS: u64 = 600;
const MAX_TIMEOUT_SECONDS: u64 = 3600;
const MAX_BACKGROUND_SECONDS: u64 = 86_400;
/// The longest command line, as Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = 131_000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    command: String,
    /// Folder
    cwd: Option<String>,
    /// Default 120
    timeout_seconds: Option<u64>,
    /// For servers and long jobs: returns its first output and leaves it running
    background: Option<bool>,
    /// Asks the user to run it outside the sandbox
    outside_sandbox: Option<bool>,
}

impl RunCommand {
    /// Returns the call for a command that the user has typed. The user is there to stop it, so it gets the longest
    /// timeout.
    pub fn typed(command: String) -> Self {
        Self { command, timeout_seconds: Some(MAX_TIMEOUT_SECONDS), ..Self::default() }
    }

    pub fn spec(self, is_typed: bool, context: &Context) -> Result<CommandSpec> {
        ensure!(!self.command.trim().is_empty(), "command is empty");
        ensure!(!self.command.contains('\0'), "command holds a NUL character");
        ensure!(
            self.command.len() <= MAX_COMMAND_BYTES,
            "command is longer than {MAX_COMMAND_BYTES} bytes. Put it in a script."
        );
        ensure!(
            is_typed || context.exec_policy.keys.count_masks(&self.command) == 0,
            "command holds a key that was shown to you as stars. Read the key from its file or variable."
        );
        let directory = context.workspace.resolve_existing(self.cwd.as_deref().unwrap_or("."))?;
        ensure!(context.workspace.absolute(&directory).is_dir(), "cwd {directory} is not a folder");
        let background = self.background.unwrap_or(false);
        let default_seconds = if background {
            MAX_BACKGROUND_SECONDS
        } else if context.check_command.as_deref() == Some(self.command.as_str()) {
            CHECK_TIMEOUT_SECONDS
        } else {
            DEFAULT_TIMEOUT_SECONDS
        };
        let max_seconds = if background { MAX_BACKGROUND_SECONDS } else { MAX_TIMEOUT_SECONDS };
        let seconds = self.timeout_seconds.filter(|seconds| *seconds > 0).unwrap_or(default_seconds);
        let timeout = Duration::from_secs(seconds.min(max_seconds));
        let confined = context.exec_policy.sandbox.is_some() && self.outside_sandbox != Some(true);
        Ok(CommandSpec { line: self.command, directory, timeout, background, confined, is_typed, is_approved: false })
    }
}

impl BuiltinTool for RunCommand {
    const NAME: &str = RUN_COMMAND;
    const KIND: ToolKind = ToolKind::Execute;
    const NEEDS: Needs = Needs::Commands;
    const DESCRIPTION: &str = "Run a bash command that needs no input.";

    fn plan(self, context: &Context) -> Result<Plan> {
        self.spec(false, context).map(Plan::Command)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::workspace::Workspace;

    #[test]
    fn the_projects_check_has_longer_than_other_commands() {
        let folder = tempfile::tempdir().unwrap();
        let context = Context {
            workspace: Workspace::new(folder.path().canonicalize().unwrap(), None, None),
            tool_state: Arc::default(),
            seen_files: Arc::default(),
            exec_policy: Arc::default(),
            project_context: None,
            disclosed: Vec::new(),
            removal_requests: Arc::default(),
            check_command: Some("make test".into()),
            output_limit: 4096,
            cancel: Default::default(),
        };
        for (command, seconds) in [("make test", 600), ("make", 120)] {
            let call = RunCommand { command: command.to_owned(), ..RunCommand::default() };
            assert_eq!(call.spec(false, &context).unwrap().timeout.as_secs(), seconds);
        }
    }
}
