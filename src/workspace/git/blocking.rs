//! Runs Git in one work tree, and waits for it. No program that the repository's configuration names is ever run.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Filters;
use crate::workspace::{Workspace, WorkspacePath, git};

/// The most bytes that are read from Git, since SQLite takes no blob of a gigabyte.
const MAX_OUTPUT_BYTES: u64 = 900 << 20;
/// The time allowed for a query about a file, which is short because a command waits for it.
const FILE_QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// A Git repository, by one of its work trees.
#[derive(Clone)]
pub struct BlockingRepository {
    /// The top of the work tree, which may be above the workspace.
    pub(crate) tree: PathBuf,
    pub(crate) git_dir: PathBuf,
    timeout: Duration,
}

impl BlockingRepository {
    /// Returns the repository whose work tree is `place`. For the root, that is the one that the workspace is in.
    pub fn at(workspace: &Workspace, place: &WorkspacePath, timeout: Duration) -> Option<Self> {
        let tree = if place.is_root() { git::work_tree(workspace)?.to_owned() } else { workspace.absolute(place) };
        Some(Self { git_dir: git::folder(&tree)?, tree, timeout })
    }

    /// Returns the repository that a file is in.
    pub(crate) fn around(file: &Path) -> Option<Self> {
        let tree = git::nearest_tree(file)?.to_owned();
        Some(Self { git_dir: git::folder(&tree)?, tree, timeout: FILE_QUERY_TIMEOUT })
    }

    /// Returns where a path of the index is in the workspace, if it is in there.
    pub(crate) fn locate(&self, workspace: &Workspace, name: &[u8]) -> Option<WorkspacePath> {
        let absolute = self.tree.join(OsStr::from_bytes(name));
        WorkspacePath::stored(absolute.strip_prefix(workspace.root()).ok()?.as_os_str().as_bytes())
    }

    /// Runs a command that looks at no file of the work tree.
    pub(crate) fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.finish(self.command(), arguments, input)
    }

    pub(crate) fn text(&self, arguments: &[&str]) -> Result<String> {
        let output = String::from_utf8(self.run(arguments, b"")?).context("a name in Git is not UTF-8")?;
        Ok(output.trim_end_matches('\n').to_owned())
    }

    /// Runs a command with all filters off. Even writing the index makes Git clean the files that have just changed.
    pub(crate) fn run_unfiltered(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.finish(self.unfiltered_command()?, arguments, input)
    }

    /// Marks files as unchanged in `copy`, which is a copy of the index.
    pub(crate) fn assume_unchanged(&self, copy: &Path, names: &[u8]) -> Result<()> {
        let mut command = self.unfiltered_command()?;
        command.env("GIT_INDEX_FILE", copy);
        let arguments = ["update-index", "--no-split-index", "--assume-unchanged", "-z", "--stdin"];
        self.finish(command, &arguments, names).map(drop)
    }

    fn unfiltered_command(&self) -> Result<Command> {
        let filters = Filters::from_listing(&self.run(&Filters::LISTING_ARGUMENTS, b"")?);
        let mut command = self.command();
        filters.turn_off(&mut command);
        Ok(command)
    }

    fn command(&self) -> Command {
        let mut command = git::command_at_top(&self.tree);
        command.arg("--literal-pathspecs");
        command
    }

    fn finish(&self, mut command: Command, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let name = arguments.first().copied().unwrap_or_default();
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot run git")?;
        let mut stdin = child.stdin.take().context("git has no input")?;
        let output = read_in_background(child.stdout.take().context("git has no output")?);
        let errors = read_in_background(child.stderr.take().context("git has no output")?);
        let input = input.to_vec();
        // If Git stops reading, its exit status says why.
        std::thread::spawn(move || stdin.write_all(&input));
        let Ok(output) = output.recv_timeout(self.timeout) else {
            child.kill()?;
            child.wait()?;
            bail!("git {name} took over {} s (ZCODER_UNDO_MAX_SECONDS)", self.timeout.as_secs());
        };
        let status = child.wait()?;
        let output = output?;
        ensure!((output.len() as u64) < MAX_OUTPUT_BYTES, "git {name} gave over {} MiB", MAX_OUTPUT_BYTES >> 20);
        if !status.success() {
            let errors = errors.recv_timeout(self.timeout).ok().and_then(Result::ok).unwrap_or_default();
            bail!("git {name} failed: {}", String::from_utf8_lossy(&errors).lines().next().unwrap_or_default());
        }
        Ok(output)
    }
}

/// Reads a pipe to its end on a thread of its own, so that the caller can wait with a timeout.
fn read_in_background(pipe: impl Read + Send + 'static) -> mpsc::Receiver<std::io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let result = pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes);
        sender.send(result.map(|_| bytes))
    });
    receiver
}

/// Splits what Git prints under `-z`.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}
