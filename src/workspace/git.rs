//! What we read from Git. No program that a repository's configuration names is ever run.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;

use super::environment;
use super::output::Capture;
use super::process::{self, Ending};
use super::secrets::has_secret_name;
use super::{Inside, Workspace};

const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_LIST: usize = 4 << 20;
const LONGEST_COMPLAINT: usize = 4000;
/// `HEAD`, and a `.git` that is a file, each hold one path.
const LONGEST_POINTER: u64 = 8192;

/// The nearest folder with a `.git`, or else the workspace.
pub fn project_root(workspace: &Path) -> &Path {
    nearest_tree(workspace).unwrap_or(workspace)
}

fn nearest_tree(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

pub(super) fn work_tree(workspace: &Workspace) -> Option<&Path> {
    nearest_tree(workspace.root())
}

pub(super) fn read(path: &Path) -> Option<String> {
    let file = path.is_file().then(|| std::fs::File::open(path))?.ok()?;
    std::io::read_to_string(file.take(LONGEST_POINTER)).ok()
}

/// Where a work tree's repository is, which in a linked one is not `.git` itself.
pub(super) fn folder(tree: &Path) -> Option<PathBuf> {
    let place = match read(&tree.join(".git")) {
        Some(pointer) => tree.join(pointer.strip_prefix("gitdir:")?.trim()),
        None => tree.join(".git"),
    };
    place.canonicalize().ok().filter(|folder| folder.join("HEAD").exists())
}

/// `None` outside a repository and on a detached head.
pub fn branch(workspace: &Workspace) -> Option<String> {
    branch_in(&head(work_tree(workspace)?)?).map(str::to_owned)
}

fn head(tree: &Path) -> Option<String> {
    read(&folder(tree)?.join("HEAD"))
}

fn branch_in(head: &str) -> Option<&str> {
    // A reftable repository keeps a placeholder here.
    head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid")
}

/// In the words of the remote protocol.
pub fn status_line(workspace: &Path) -> String {
    let Some(head) = nearest_tree(workspace).map(|tree| head(tree).unwrap_or_default()) else { return "No Git".into() };
    let commit = head.get(..8).filter(|start| start.bytes().all(|byte| byte.is_ascii_hexdigit()));
    match (branch_in(&head), commit) {
        (Some(name), _) => format!("Git: {name}"),
        (_, Some(commit)) => format!("Git: detached {commit}"),
        _ => "Git: unavailable".into(),
    }
}

/// Returns Git, to be run in `folder` without hooks, a file monitor or a transport. Filters are not turned off, so it
/// suits only commands that convert no file of the work tree.
pub fn blocking_command(folder: &Path) -> std::process::Command {
    let mut command = environment::command("git").into_std();
    command.current_dir(folder).stdin(std::process::Stdio::null());
    command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_ALLOW_PROTOCOL", "");
    command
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

    /// Staged and unstaged changes to tracked files. Secret files are only named, unless `with_secrets`.
    pub async fn diff(&self, path: &Inside, limit: usize, with_secrets: bool) -> Result<String> {
        let base = match self.output(&["rev-parse", "--verify", "--quiet", "HEAD"], LONGEST_LIST).await {
            Ok(commit) => commit,
            Err(_) => self.output(&["hash-object", "-t", "tree", "/dev/null"], LONGEST_LIST).await?,
        };
        // Unlike `git diff`, this plumbing command never rewrites the index.
        let options = ["diff-index", "--no-ext-diff", "--no-textconv", "--ignore-submodules=all", "--relative"];
        let place = format!(":(literal){path}");
        let (options, wanted) = (&options[..], &[base.trim(), "--", &place][..]);
        let names = self.output(&[options, &["--name-only", "-z"], wanted].concat(), LONGEST_LIST).await?;
        let secret: Vec<_> =
            names.split_terminator('\0').filter(|name| !with_secrets && has_secret_name(Path::new(name))).collect();
        let exclusions: Vec<_> = secret.iter().map(|name| format!(":(exclude,literal){name}")).collect();
        let exclusions: Vec<_> = exclusions.iter().map(String::as_str).collect();
        let diff = self.output(&[options, &["--patch", "--find-renames"], wanted, &exclusions].concat(), limit).await?;
        Ok(secret.iter().fold(diff, |text, name| text + &format!("Secret, not shown: {name}\n")))
    }

    /// Returns the tracked files that differ from the last commit, staged or not.
    pub async fn modified(&self) -> Result<Vec<String>> {
        let options =
            ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"];
        let entries = self.output(&[&options[..], &["--", "."]].concat(), LONGEST_LIST).await?;
        // Each entry is two letters, a space, and the path from the top of the work tree.
        let paths = entries.split_terminator('\0').filter_map(|entry| Some(self.work_tree.join(entry.get(3..)?)));
        Ok(paths
            .filter_map(|path| Some(path.strip_prefix(self.workspace.root()).ok()?.display().to_string()))
            .collect())
    }

    pub async fn untracked(&self, path: &Inside) -> Result<Vec<String>> {
        let names = self
            .output(
                &["ls-files", "-z", "--others", "--exclude-standard", "--", &format!(":(literal){path}")],
                LONGEST_LIST,
            )
            .await?;
        Ok(names.split_terminator('\0').map(str::to_owned).collect())
    }

    async fn output(&self, arguments: &[&str], limit: usize) -> Result<String> {
        let mut command = environment::command("git");
        command
            .current_dir(self.workspace.root())
            .env_remove("GIT_LITERAL_PATHSPECS")
            .arg("--work-tree")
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
        let (mut output, mut errors) = (Capture::new(limit), Capture::new(LONGEST_COMPLAINT));
        let running = process::run_apart(command, None, TIMEOUT, (&mut output, &mut errors), self.cancel);
        match running.await.context("cannot run git")? {
            Ending::Exited(0) => Ok(output.into_text()),
            Ending::TimedOut => bail!("git {} timed out", arguments[0]),
            _ => bail!("git {} failed: {}", arguments[0], errors.into_text().trim()),
        }
    }
}
