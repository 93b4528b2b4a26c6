//! Confines commands with bubblewrap. Where that does not work, there is no sandbox to be had.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use rustix::io::{FdFlags, fcntl_setfd};
use tempfile::TempDir;
use tokio::process::Command;

use super::process::find_program;
use super::{Inside, Workspace, git, walk};
use crate::config::SandboxSettings;

/// How far the search for nested repositories goes.
const MOST_ENTRIES: usize = 200_000;
/// What programs say, in lower case, when the sandbox is in their way.
#[rustfmt::skip]
const COMPLAINTS: [&str; 9] = [
    "read-only file system", "operation not permitted",  "network is unreachable", "could not resolve",
    "name resolution", "failed to connect", "couldn't connect", "eai_again", "connection refused",
];

#[derive(Debug)]
pub struct Sandbox {
    program: PathBuf,
    workspace: Workspace,
    settings: SandboxSettings,
    /// Stands in for /tmp, and lasts as long as we do.
    scratch: TempDir,
}

pub fn seems_to_have_blocked(output: &str) -> bool {
    let output = output.to_lowercase();
    COMPLAINTS.iter().any(|complaint| output.contains(complaint))
}

impl Sandbox {
    /// Fails unless a confined command really runs.
    pub fn start(workspace: &Workspace, settings: &SandboxSettings) -> Result<Self> {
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
        let scratch = tempfile::Builder::new()
            .prefix("zcoder-sandbox-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let sandbox = Self { program, workspace: workspace.clone(), settings, scratch };
        let mut trial = sandbox.confine(&["/bin/sh", "-c", ":"].map(OsString::from), workspace.root(), &[])?;
        let outcome = trial.as_std_mut().stdin(Stdio::null()).output().context("cannot run bubblewrap")?;
        ensure!(
            outcome.status.success(),
            "bubblewrap does not work here: {}",
            String::from_utf8_lossy(&outcome.stderr).trim()
        );
        Ok(sandbox)
    }

    pub fn has_network(&self) -> bool {
        self.settings.network
    }

    /// It looks through the workspace, and so may block.
    pub fn command(&self, arguments: &[OsString], directory: &Path) -> Result<Command> {
        let entries = walk::walker(&self.workspace, &Inside::default()).build().flatten().take(MOST_ENTRIES);
        let folders =
            entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir())).map(|entry| entry.into_path());
        let trees = git::work_tree(&self.workspace).map(Path::to_owned).into_iter().chain(folders);
        let mut repositories: Vec<_> =
            trees.flat_map(|tree| [tree.join(".git").canonicalize().ok(), git::folder(&tree)]).flatten().collect();
        repositories.dedup();
        self.confine(arguments, directory, &repositories)
    }

    /// Later mounts cover earlier ones.
    fn confine(&self, arguments: &[OsString], directory: &Path, repositories: &[PathBuf]) -> Result<Command> {
        let mut command = super::environment::command(&self.program);
        command.args(["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--ro-bind", "/", "/"]);
        command.args(self.settings.network.then_some("--share-net"));
        command.arg("--bind").arg(self.scratch.path()).args(["/tmp", "--setenv", "TMPDIR", "/tmp"]);
        command.args(["--dev", "/dev", "--proc", "/proc"]);
        let writable: Vec<_> =
            self.settings.writable.iter().map(PathBuf::as_path).chain([self.workspace.root()]).collect();
        let ours = self.workspace.own_places();
        // A mount point cannot be renamed, which keeps our folders where the next command hides them.
        let holders = ours.iter().flat_map(|place| place.ancestors().skip(1));
        let mut mounts: Vec<_> =
            holders.filter(|holder| holder.exists() && writable.iter().any(|open| holder.starts_with(open))).collect();
        mounts.extend(&writable);
        mounts.sort();
        mounts.dedup();
        for path in mounts {
            command.arg("--bind").args([path, path]);
        }
        for repository in repositories {
            command.arg("--ro-bind").args([repository, repository]);
        }
        for place in ours.iter().filter(|place| place.exists() || writable.iter().any(|open| place.starts_with(open))) {
            match place.is_file() {
                true => command.args(["--ro-bind", "/dev/null"]).arg(place),
                false => command.arg("--tmpfs").arg(place).arg("--remount-ro").arg(place),
            };
        }

        let (filter, mut writer) = io::pipe()?;
        writer.write_all(&socket_filter()?)?;
        command
            .arg("--seccomp")
            .arg(filter.as_raw_fd().to_string())
            .arg("--chdir")
            .arg(directory)
            .arg("--")
            .args(arguments);
        // SAFETY: the closure makes one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(move || Ok(fcntl_setfd(&filter, FdFlags::empty())?)) };
        Ok(command)
    }
}

/// A read-only mount does not stop a connection to a socket in it, and Docker, systemd or the display
/// would run anything for whoever asks. So a command can make no socket that could reach one.
#[cfg(target_os = "linux")]
fn socket_filter() -> Result<Vec<u8>> {
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };
    const X32_ABI: i64 = 0x4000_0000;
    let rule = |argument, comparison, value: i32| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)?])
    };
    // The kernel takes a raw Unix socket for a datagram one.
    let of_type = |kind| rule(1, SeccompCmpOp::MaskedEq(0xf), kind);
    let refused = [
        (libc::SYS_socket, vec![rule(0, SeccompCmpOp::Eq, libc::AF_UNIX)?, rule(0, SeccompCmpOp::Eq, libc::AF_VSOCK)?]),
        (libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    let calls =
        refused.into_iter().flat_map(|(call, rules)| [(call | X32_ABI, rules.clone()), (call, rules)]).collect();
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    let instruction = |step: &seccompiler::sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    Ok(BpfProgram::try_from(filter)?.iter().flat_map(instruction).collect())
}

#[cfg(not(target_os = "linux"))]
fn socket_filter() -> Result<Vec<u8>> {
    anyhow::bail!("it works only on Linux")
}
