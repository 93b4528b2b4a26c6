//! What we read from Git. No program that a repository's configuration names is ever run.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::process::{self, Ending, Finished};
use super::{Inside, Workspace};

const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_LIST: usize = 4 << 20;

pub(super) fn work_tree(workspace: &Workspace) -> Option<&Path> {
    workspace.root().ancestors().find(|folder| folder.join(".git").exists())
}

/// `None` outside a repository and on a detached head.
pub fn branch(workspace: &Workspace) -> Option<String> {
    let read = |path: &Path| path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten();
    let tree = work_tree(workspace)?;
    let mut folder = tree.join(".git");
    if let Some(pointer) = read(&folder) {
        folder = tree.join(pointer.strip_prefix("gitdir:")?.trim());
    }
    let head = read(&folder.join("HEAD"))?;
    // A reftable repository keeps a placeholder here.
    head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(str::to_owned)
}

pub struct Repository<'a> {
    workspace: &'a Workspace,
    work_tree: &'a Path,
    cancel: &'a CancellationToken,
    overrides: Vec<(String, &'static str)>,
}

impl<'a> Repository<'a> {
    /// `None` outside a repository, and where Git is missing or will not open it.
    pub async fn open(workspace: &'a Workspace, cancel: &'a CancellationToken) -> Option<Self> {
        let overrides = vec![("core.fsmonitor".to_owned(), "false"), ("core.hooksPath".to_owned(), "/dev/null")];
        let mut repository = Self { workspace, work_tree: work_tree(workspace)?, cancel, overrides };
        repository.output(&["rev-parse", "--git-dir"], LONGEST_LIST).await.ok()?;
        let keys = repository
            .output(&["config", "--null", "--name-only", "--list"], LONGEST_LIST)
            .await
            .ok()
            .filter(|keys| keys.len() < LONGEST_LIST)?;
        let filters = keys.split('\0').filter(|key| key.starts_with("filter."));
        repository
            .overrides
            .extend(filters.map(|key| (key.to_owned(), if key.ends_with(".required") { "false" } else { "" })));
        Some(repository)
    }

    /// Staged and unstaged changes to tracked files.
    pub async fn diff(&self, path: &Inside, limit: usize) -> Result<String> {
        let base = match self.output(&["rev-parse", "--verify", "--quiet", "HEAD"], LONGEST_LIST).await {
            Ok(commit) => commit,
            Err(_) => self.output(&["hash-object", "-t", "tree", "/dev/null"], LONGEST_LIST).await?,
        };
        // Unlike `git diff`, this plumbing command never rewrites the index.
        let options = [
            "diff-index",
            "--patch",
            "--find-renames",
            "--no-ext-diff",
            "--no-textconv",
            "--ignore-submodules=all",
            "--relative",
        ];
        self.output(&[&options[..], &[base.trim(), "--", &path.to_string()]].concat(), limit).await
    }

    pub async fn untracked(&self, path: &Inside) -> Result<Vec<String>> {
        let names = self
            .output(&["ls-files", "-z", "--others", "--exclude-standard", "--", &path.to_string()], LONGEST_LIST)
            .await?;
        Ok(names.split_terminator('\0').map(str::to_owned).collect())
    }

    async fn output(&self, arguments: &[&str], limit: usize) -> Result<String> {
        let mut command = Command::new("git");
        command
            .current_dir(self.workspace.root())
            .args(["--literal-pathspecs", "--work-tree"])
            .arg(self.work_tree)
            .args(arguments);
        // A partial clone would fetch missing objects through a transport that it configures.
        command
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_ALLOW_PROTOCOL", "")
            .env("GIT_CONFIG_COUNT", self.overrides.len().to_string());
        for (index, (key, value)) in self.overrides.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        match process::run(command, TIMEOUT, limit, self.cancel).await.context("cannot run git")? {
            Finished { ending: Ending::Exited(0), output, .. } => Ok(output),
            Finished { ending: Ending::TimedOut, .. } => bail!("git {} timed out", arguments[0]),
            Finished { output, .. } => bail!("git {} failed: {}", arguments[0], output.trim()),
        }
    }
}
