//! What we read from Git. No program that a repository's configuration names is ever run.

pub(super) mod blocking;
mod filters;
pub(super) mod index;

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub(super) use filters::Filters;
use tokio_util::sync::CancellationToken;

use super::process::output::Capture;
use super::process::{self, Ending, environment, find_program};
use super::{Workspace, WorkspacePath};

const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_LIST_BYTES: usize = 4 << 20;
const MAX_INDEX_BYTES: usize = 256 << 20;
const MAX_STDERR_BYTES: usize = 4000;
/// The most bytes that are read of `HEAD`, or of a `.git` that is a file. Each holds one path.
const MAX_POINTER_BYTES: u64 = 8192;
/// The variables that would send Git to another repository, or change what a path means. A Git hook that starts us
/// passes some of them on.
const UNSET_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// Returns the nearest folder with a `.git`, or else the workspace.
pub fn project_root(workspace: &Path) -> &Path {
    nearest_tree(workspace).unwrap_or(workspace)
}

/// Returns the workspace and each folder above it, up to the project's root.
pub fn folders_up_to_root(workspace: &Path) -> impl Iterator<Item = &Path> {
    let root = project_root(workspace);
    workspace.ancestors().take_while(move |folder| folder.starts_with(root))
}

pub(super) fn nearest_tree(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

pub(super) fn work_tree(workspace: &Workspace) -> Option<&Path> {
    nearest_tree(workspace.root())
}

pub(super) fn read(path: &Path) -> Option<String> {
    let file = path.is_file().then(|| std::fs::File::open(path))?.ok()?;
    std::io::read_to_string(file.take(MAX_POINTER_BYTES)).ok()
}

/// Returns where a work tree's repository is, which in a linked one is not `.git` itself.
pub(super) fn folder(tree: &Path) -> Option<PathBuf> {
    let place = match read(&tree.join(".git")) {
        Some(pointer) => tree.join(pointer.strip_prefix("gitdir:")?.trim()),
        None => tree.join(".git"),
    };
    place.canonicalize().ok().filter(|folder| folder.join("HEAD").exists())
}

/// Returns the folder of a work tree's repository and, for a linked work tree, the folder that all of them share.
pub(super) fn folders(tree: &Path) -> Vec<PathBuf> {
    let own = folder(tree);
    let shared = own.as_ref().and_then(|own| own.join(read(&own.join("commondir"))?.trim()).canonicalize().ok());
    own.into_iter().chain(shared).collect()
}

/// Returns the current branch, or `None` outside a repository and on a detached head.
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

/// Returns the branch or commit in the words of the remote protocol, such as `Git: main`.
pub fn status_line(workspace: &Path) -> String {
    let Some(head) = nearest_tree(workspace).map(|tree| head(tree).unwrap_or_default()) else { return "No Git".into() };
    let commit = head.get(..8).filter(|start| start.bytes().all(|byte| byte.is_ascii_hexdigit()));
    match (branch_in(&head), commit) {
        (Some(name), _) => format!("Git: {name}"),
        (_, Some(commit)) => format!("Git: detached {commit}"),
        _ => "Git: unavailable".into(),
    }
}

/// Returns permissions that agree with all that Git knows of them: whether the file can be run. As in Git, whoever may
/// read a file that becomes executable may run it.
pub fn with_executable_bit(mode: u32, is_executable: bool) -> u32 {
    match (mode & 0o100 != 0, is_executable) {
        (false, true) => mode | (mode & 0o444) >> 2,
        (true, false) => mode & !0o111,
        _ => mode,
    }
}

/// Returns Git, to be run in `folder` without hooks, a file monitor or a transport. Filters are not turned off, so it
/// suits only commands that convert no file of the work tree.
pub fn blocking_command(folder: &Path) -> std::process::Command {
    // Given a bare name and another PATH, the standard library would fork this large process to look for it.
    let mut command = environment::command(find_program("git").unwrap_or_else(|| "git".into())).into_std();
    command.current_dir(folder).stdin(std::process::Stdio::null());
    command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    // A partial clone would fetch missing objects through a transport that it configures.
    command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_ALLOW_PROTOCOL", "");
    for variable in UNSET_VARIABLES {
        command.env_remove(variable);
    }
    command
}

/// Like [`blocking_command`], for the repository whose work tree starts at `top`, and no other.
pub(super) fn command_at_top(top: &Path) -> std::process::Command {
    let mut command = blocking_command(top);
    // Git would pass over a damaged `.git`, and go on to the repository above it.
    command.env("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(Path::new("")));
    command.args(["--work-tree", "."]);
    command
}

/// A tracked file that differs from the last commit, staged or not.
pub struct Changed {
    pub name: String,
    /// Git would pass the file through a program first. Without that, it differs whenever it has been touched.
    pub has_filter: bool,
}

/// The workspace's repository, for read-only queries that can be cancelled.
pub struct Repository<'a> {
    workspace: &'a Workspace,
    work_tree: &'a Path,
    cancel: &'a CancellationToken,
    filters: Filters,
}

impl<'a> Repository<'a> {
    /// Opens the workspace's repository. Returns `None` outside one, and where Git is missing or will not open it.
    pub async fn open(workspace: &'a Workspace, cancel: &'a CancellationToken) -> Option<Self> {
        let mut repository = Self { workspace, work_tree: work_tree(workspace)?, cancel, filters: Filters::default() };
        repository.output(&["rev-parse", "--git-dir"], MAX_LIST_BYTES).await.ok()?;
        let listing = repository.capture(&Filters::LISTING_ARGUMENTS, None, MAX_LIST_BYTES).await.ok()?;
        repository.filters = Filters::from_listing(&listing.into_whole()?);
        Some(repository)
    }

    /// Runs `git diff-index` against `HEAD`. Unlike `git diff`, this plumbing command never rewrites the index. Of a
    /// submodule it tells only a new commit.
    async fn diff_index(&self, options: &[&str], places: &[String], limit: usize) -> Result<String> {
        let base = match self.output(&["rev-parse", "--verify", "--quiet", "HEAD"], MAX_LIST_BYTES).await {
            Ok(commit) => commit,
            Err(_) => self.output(&["hash-object", "-t", "tree", "/dev/null"], MAX_LIST_BYTES).await?,
        };
        let mut arguments =
            vec!["diff-index", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "--relative"];
        arguments.extend(options);
        arguments.extend([base.trim(), "--"]);
        arguments.extend(places.iter().map(String::as_str));
        self.output(&arguments, limit).await
    }

    pub async fn changed(&self, path: &WorkspacePath) -> Result<Vec<Changed>> {
        // Counting lines makes Git compare the content, so a file that was only touched is left out.
        let counts = self.diff_index(&["--numstat", "-z"], &[literal(path)], MAX_LIST_BYTES).await?;
        let names: Vec<_> = counts.split_terminator('\0').filter_map(|record| record.splitn(3, '\t').nth(2)).collect();
        let filtered = self.filtered_among(&names).await?;
        let changed = |name: &&str| Changed { name: name.to_string(), has_filter: filtered.contains(name.as_bytes()) };
        Ok(names.iter().map(changed).collect())
    }

    /// Returns those of some files that Git would pass through a program.
    async fn filtered_among(&self, names: &[&str]) -> Result<HashSet<Vec<u8>>> {
        if self.filters.is_empty() || names.is_empty() {
            return Ok(HashSet::new());
        }
        let input: String = names.iter().flat_map(|name| [name, "\0"]).collect();
        let attributes = self.capture(&Filters::ATTRIBUTE_ARGUMENTS, Some(&input), MAX_INDEX_BYTES).await?;
        let attributes = attributes.into_whole().context("git check-attr gave too much")?;
        Ok(self.filters.filtered_paths(&attributes).into_iter().map(<[u8]>::to_vec).collect())
    }

    /// Returns the patch for the tracked files under `path`, with `prefix` before each name.
    pub async fn patch(&self, path: &WorkspacePath, left_out: &[&str], prefix: &str, limit: usize) -> Result<String> {
        let mut places = vec![literal(path)];
        places.extend(left_out.iter().map(|name| format!(":(exclude,literal){name}")));
        let old = format!("--src-prefix=a/{prefix}");
        let new = format!("--dst-prefix=b/{prefix}");
        self.diff_index(&["--patch", "--find-renames", &old, &new], &places, limit).await
    }

    /// Returns the submodules that are checked out, without those inside them.
    pub async fn submodules(&self) -> Result<Vec<String>> {
        let entries = self.output(&["ls-files", "-z", "--stage"], MAX_INDEX_BYTES).await?;
        let links = entries.split('\0').filter(|entry| entry.starts_with("160000 "));
        let names = links.filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()));
        Ok(names.filter(|name| self.workspace.root().join(name).join(".git").exists()).collect())
    }

    /// Returns the untracked files under `path` that are not ignored. The name of a repository that is no submodule
    /// ends in `/`.
    pub async fn untracked(&self, path: &WorkspacePath) -> Result<Vec<String>> {
        let arguments = ["ls-files", "-z", "--others", "--exclude-standard", "--", &literal(path)];
        Ok(self.output(&arguments, MAX_LIST_BYTES).await?.split_terminator('\0').map(str::to_owned).collect())
    }

    async fn output(&self, arguments: &[&str], limit: usize) -> Result<String> {
        self.capture(arguments, None, limit).await.map(Capture::into_text)
    }

    /// Runs Git with its filters off, and keeps `limit` bytes of its output.
    async fn capture(&self, arguments: &[&str], input: Option<&str>, limit: usize) -> Result<Capture> {
        let mut command = blocking_command(self.workspace.root());
        command.args(["-c", "core.quotePath=false", "--work-tree"]).arg(self.work_tree).args(arguments);
        self.filters.turn_off(&mut command);
        let mut output = Capture::new(limit);
        let mut errors = Capture::new(MAX_STDERR_BYTES);
        let sinks = (&mut output, &mut errors);
        let running =
            process::run_with_stderr(command.into(), input, TIMEOUT, sinks, process::Leftovers::Killed, self.cancel);
        match running.await.context("cannot run git")? {
            Ending::Exited(0) => Ok(output),
            Ending::TimedOut => bail!("git {} timed out", arguments[0]),
            _ => bail!("git {} failed: {}", arguments[0], errors.into_text().trim()),
        }
    }
}

fn literal(path: &WorkspacePath) -> String {
    format!(":(literal){path}")
}
