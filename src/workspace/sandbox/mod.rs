//! Confines commands with bubblewrap. Where that does not work, there is no sandbox to be had.

mod hiding;
mod scratch;
mod seccomp;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustix::io::{FdFlags, fcntl_setfd};
use scratch::Scratch;
pub use scratch::remove_abandoned;
use seccomp::socket_filter;
use tokio::process::Command;

use super::process::find_program;
use super::secrets::Survey;
use super::{Workspace, WorkspacePath};
use crate::config::SandboxSettings;

/// What programs say, in lower case, when the sandbox is in their way.
#[rustfmt::skip]
const BLOCKED_MESSAGES: [&str; 10] = [
    "read-only file system", "operation not permitted",  "network is unreachable", "could not resolve",
    "name resolution", "failed to connect", "couldn't connect", "eai_again", "connection refused", "device or resource busy",
];

/// Builds commands that bubblewrap confines to the workspace.
#[derive(Clone, Debug)]
pub struct Sandbox {
    program: PathBuf,
    workspace: Workspace,
    settings: SandboxSettings,
    users_home: Option<PathBuf>,
    /// The sandbox's folder on the host, which lasts as long as our process does.
    scratch: Arc<Scratch>,
    /// The project's own checkout, if the workspace is one of its worktrees.
    checkout: Option<Workspace>,
}

/// What the policy lets a confined command do.
#[derive(Clone, Copy, Default)]
pub struct Rights {
    pub edits: bool,
    pub secrets: bool,
}

/// A command that is ready to run in the sandbox.
pub struct Confined {
    pub command: Command,
    /// The files of the workspace that it cannot read.
    pub hidden: Vec<String>,
}

pub fn seems_to_have_blocked(output: &str) -> bool {
    let output = output.to_lowercase();
    BLOCKED_MESSAGES.iter().any(|message| output.contains(message))
}

impl Sandbox {
    /// Sets the sandbox up, and fails unless a confined command really runs.
    pub fn start(workspace: &Workspace, settings: &SandboxSettings, users_home: Option<&Path>) -> Result<Self> {
        let program = find_program("bwrap").context("it needs bubblewrap (bwrap), which is not on PATH")?;
        let mut settings = settings.clone();
        for path in &mut settings.writable {
            *path = path.canonicalize().with_context(|| format!("sandbox_writable names {}", path.display()))?;
        }
        let is_writable = |path: &Path| {
            settings.writable.iter().map(PathBuf::as_path).chain([workspace.root()]).any(|open| path.starts_with(open))
        };
        ensure!(!is_writable(&program.canonicalize()?), "commands could replace {}", program.display());
        ensure!(
            !workspace.is_ours(workspace.root()),
            "the workspace is in zcoder's own folder, which commands may not read"
        );
        let users_home = users_home.map(Path::to_owned);
        let scratch = Scratch::new()?.into();
        let sandbox = Self { program, workspace: workspace.clone(), settings, users_home, scratch, checkout: None };
        let mut trial = sandbox.mounted(Rights::default(), &[]);
        finish(&mut trial, &["/bin/sh", "-c", ":"].map(OsString::from), workspace.root())?;
        let outcome = trial.as_std_mut().stdin(Stdio::null()).output().context("cannot run bubblewrap")?;
        ensure!(
            outcome.status.success(),
            "bubblewrap does not work here: {}",
            String::from_utf8_lossy(&outcome.stderr).trim()
        );
        Ok(sandbox)
    }

    /// Returns the same sandbox around the folder in which a session works, which may be a worktree.
    pub fn around(&self, workspace: &Workspace) -> Self {
        let checkout = Some(self.workspace.clone()).filter(|checkout| checkout.root() != workspace.root());
        Self { workspace: workspace.clone(), checkout, ..self.clone() }
    }

    /// Removes the sandbox's files, after which it can run nothing. A task that still shares it may never drop it.
    pub fn close(&self) {
        self.scratch.remove();
    }

    /// Returns the temporary folder of confined commands: where it is on the host, and where they find it.
    pub fn temporary_folder(&self) -> (PathBuf, &'static Path) {
        (self.scratch.tmp(), Path::new("/tmp"))
    }

    pub fn has_network(&self) -> bool {
        self.settings.network
    }

    /// Returns a command that runs `arguments` in the sandbox. It looks through the workspace, and so may block.
    pub fn command(
        &self,
        arguments: &[OsString],
        directory: &Path,
        rights: Rights,
        survey: &Survey,
    ) -> Result<Confined> {
        let findings = survey.below(&self.workspace, &WorkspacePath::default(), !rights.secrets);
        let mut command = self.mounted(rights, &findings.repositories);
        let mut places: Vec<_> = findings.secrets.into_iter().map(|finding| finding.path).collect();
        let relative = |place: &PathBuf| Some(place.strip_prefix(self.workspace.root()).ok()?.display().to_string());
        let hidden = places.iter().filter_map(relative).collect();
        if !rights.secrets {
            let home = self.users_home.as_deref();
            hiding::hide_from_git(&mut command, &places, &self.scratch, home)?;
            places.extend(survey.outside(&self.workspace, home));
            if let Some(checkout) = &self.checkout {
                let originals = survey.below(checkout, &WorkspacePath::default(), true).secrets;
                places.extend(originals.into_iter().map(|finding| finding.path));
            }
            hiding::hide_files(&mut command, &self.mount_points(&places), &self.scratch)?;
            hiding::hide_variables(&mut command);
        }
        finish(&mut command, arguments, directory)?;
        Ok(Confined { command, hidden })
    }

    fn open_places(&self) -> impl Iterator<Item = &Path> {
        self.settings.writable.iter().map(PathBuf::as_path).chain([self.workspace.root()])
    }

    /// Returns where the places really are, without those that are out of sight anyway or hold the workspace.
    fn mount_points(&self, places: &[PathBuf]) -> Vec<PathBuf> {
        let is_replaced = |place: &Path| ["/tmp", "/dev", "/proc"].iter().any(|own| place.starts_with(own));
        let is_in_sight = |place: &PathBuf| {
            !self.workspace.is_ours(place)
                && (!is_replaced(place) || self.open_places().any(|open| place.starts_with(open)))
        };
        let mut points: Vec<_> =
            places.iter().filter_map(|place| place.canonicalize().ok()).filter(is_in_sight).collect();
        points.retain(|point| !self.open_places().any(|open| open.starts_with(point)));
        points.sort();
        points.dedup_by(|later, earlier| later.starts_with(earlier));
        points
    }

    /// Returns bubblewrap with its namespaces and mounts. Later mounts cover earlier ones.
    fn mounted(&self, rights: Rights, repositories: &[PathBuf]) -> Command {
        let mut command = super::process::environment::command(&self.program);
        command.args(["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--ro-bind", "/", "/"]);
        command.args(self.settings.network.then_some("--share-net"));
        command.arg("--bind").arg(self.scratch.tmp()).args(["/tmp", "--setenv", "TMPDIR", "/tmp"]);
        command.args(["--dev", "/dev", "--proc", "/proc"]);
        let is_open = |place: &Path| self.open_places().any(|open| place.starts_with(open));
        let ours = self.workspace.own_places();
        // A mount point cannot be renamed, which keeps our folders where the next command hides them.
        let holders = ours.iter().flat_map(|place| place.ancestors().skip(1));
        let mut mounts: Vec<_> = holders.filter(|holder| holder.exists() && is_open(holder)).collect();
        mounts.extend(self.open_places());
        mounts.sort();
        mounts.dedup();
        let is_read_only = |path: &Path| {
            let root = self.workspace.root();
            let is_named = self
                .settings
                .writable
                .iter()
                .any(|named| named != root && named.starts_with(root) && path.starts_with(named));
            !rights.edits && path.starts_with(root) && !is_named
        };
        for path in mounts {
            command.arg(if is_read_only(path) { "--ro-bind" } else { "--bind" }).args([path, path]);
        }
        for repository in repositories {
            command.arg("--ro-bind").args([repository, repository]);
        }
        for place in ours.iter().filter(|place| place.exists() || (is_open(place) && !is_read_only(place))) {
            if place.is_file() {
                command.args(["--ro-bind", "/dev/null"]).arg(place);
            } else {
                command.arg("--tmpfs").arg(place).arg("--remount-ro").arg(place);
            }
        }
        command
    }
}

/// Adds the filter of system calls, and the program to run.
fn finish(command: &mut Command, arguments: &[OsString], directory: &Path) -> Result<()> {
    let (filter, mut writer) = io::pipe()?;
    writer.write_all(&socket_filter()?)?;
    command.arg("--seccomp").arg(filter.as_raw_fd().to_string());
    command.arg("--chdir").arg(directory).arg("--").args(arguments);
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&filter, FdFlags::empty())?)) };
    Ok(())
}
