//! Runs a program so that nothing it does can hang us, fill our memory or outlive the call.

mod answers;
mod decoder;
pub mod digest;
pub mod environment;
mod group;
pub mod live_command;
pub mod output;
mod pty;
mod question;
pub mod recording;
mod terminal_process;
pub mod user_shell;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

pub use group::{ControllingTty, ProcessGroup};
use rustix::process::Signal;
pub use terminal_process::Keyboard;
use tokio::io::AsyncReadExt;
use tokio::io::unix::AsyncFd;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::terminal::Exit;

/// The most bytes that are read after a program's exit. It is more than a pipe or a terminal holds, so all that was
/// written before the exit is read.
const MAX_LAST_READ_BYTES: u64 = 2 << 20;
/// The time between asking a program to end, so that it can remove its lock files, and killing it.
const KILL_DELAY: Duration = Duration::from_millis(300);
const TICK_INTERVAL: Duration = Duration::from_millis(500);

/// How a program's run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
}

impl Ending {
    fn of(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signalled(status.signal().unwrap_or_default()), Self::Exited)
    }

    pub fn exit(self) -> Exit {
        let outcome = match self {
            Self::Exited(code) => format!("exit {code}"),
            Self::Signalled(signal) => ExitStatus::from_raw(signal).to_string().replace(':', ""),
            Self::TimedOut => "timed out".to_owned(),
            Self::Cancelled => "stopped".to_owned(),
        };
        Exit { is_success: self == Self::Exited(0), outcome }
    }
}

/// What becomes of the processes that a program leaves running when it exits.
#[derive(Clone, Copy, PartialEq)]
pub enum Leftovers {
    Killed,
    /// They run on until we end.
    Kept,
}

/// Takes stdout and stderr from a pipe, in the order written.
pub trait Sink: Send {
    fn write(&mut self, bytes: &[u8]);

    /// Lets the sink show progress. It is called twice a second.
    fn tick(&mut self) {}
}

/// Looks for a program in `PATH`. Only absolute folders count, so nothing in the current one is picked up.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let folders = environment::variable("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_absolute() && path.is_file())
}

/// Returns the user's own shell if `is_users` and they have one, and otherwise bash.
fn shell_program(is_users: bool) -> PathBuf {
    let own = std::env::var_os("SHELL").map(PathBuf::from).filter(|shell| is_users && shell.is_file());
    own.or_else(|| find_program("bash")).unwrap_or_else(|| "/bin/sh".into())
}

/// Returns the program and arguments that run `line`: in the user's own shell if they typed it, and otherwise in bash.
pub fn shell(line: &str, is_typed: bool) -> Vec<OsString> {
    // Not every shell knows `--`, and a space keeps the line from being read as an option too.
    let gap = if line.starts_with(['-', '+']) { " " } else { "" };
    vec![shell_program(is_typed).into(), "-c".into(), format!("{gap}{line}").into()]
}

/// A bash function that takes the place of a pager called by name.
const PLAIN_PAGER: &str = "() { while [[ ${1-} == [-+]* ]]; do shift; done; cat \"$@\"; }";

const TERM: (&str, &str) = ("TERM", "xterm-256color");

/// The variables that have a command print all of its output at once.
pub const NO_PAGER: [(&str, &str); 9] = [
    ("BASH_FUNC_less%%", PLAIN_PAGER),
    ("BASH_FUNC_more%%", PLAIN_PAGER),
    TERM,
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", "cat"),
];
pub const NO_EDITOR: [(&str, &str); 4] =
    [("EDITOR", "false"), ("VISUAL", "false"), ("GIT_EDITOR", "false"), ("GIT_SEQUENCE_EDITOR", "false")];
pub const NO_PASSWORD_PROMPT: [(&str, &str); 1] = [("GIT_TERMINAL_PROMPT", "0")];

/// Returns the variables that keep a command from waiting, when nobody can answer a pager, an editor or a prompt.
pub fn unattended() -> impl Iterator<Item = (&'static str, &'static str)> {
    NO_PAGER.into_iter().chain(NO_EDITOR).chain(NO_PASSWORD_PROMPT)
}

/// Runs a program, and returns when it exits itself, whatever its children keep open.
pub async fn run(
    command: Command,
    timeout: Duration,
    sink: &mut impl Sink,
    cancel: &CancellationToken,
) -> io::Result<Ending> {
    run_with_streams(command, Stdio::null(), None, timeout, sink, Leftovers::Killed, cancel).await
}

/// Runs a program as [`run`] does, but with `input` on stdin and with stderr kept apart.
pub async fn run_with_stderr(
    command: Command,
    input: Option<&str>,
    timeout: Duration,
    (output, errors): (&mut impl Sink, &mut impl Sink),
    leftovers: Leftovers,
    cancel: &CancellationToken,
) -> io::Result<Ending> {
    // Unlike a pipe, a file needs no writer to be kept waiting.
    let stdin = match input {
        Some(text) => {
            let mut file = tempfile::tempfile()?;
            file.write_all(text.as_bytes())?;
            file.rewind().map(|()| file.into())?
        }
        None => Stdio::null(),
    };
    let (theirs, mut ours) = tokio::net::unix::pipe::pipe()?;
    let mut buffer = vec![0; 64 << 10];
    let running =
        run_with_streams(command, stdin, Some(theirs.into_blocking_fd()?), timeout, output, leftovers, cancel);
    let reading = async {
        while let Ok(length @ 1..) = ours.read(&mut buffer).await {
            errors.write(&buffer[..length]);
        }
        std::future::pending().await
    };
    let ending = tokio::select! {
        ending = running => ending,
        never = reading => never,
    };
    errors.write(&read_the_rest(&ours.into_nonblocking_fd()?.into()));
    ending
}

/// Reads what is left in a pipe or terminal. A process that left the session may write on, so this ends at "would
/// block" or at a limit.
fn read_the_rest(file: &File) -> Vec<u8> {
    let mut rest = Vec::new();
    let _ = file.take(MAX_LAST_READ_BYTES).read_to_end(&mut rest);
    rest
}

async fn run_with_streams(
    mut command: Command,
    stdin: Stdio,
    stderr: Option<OwnedFd>,
    timeout: Duration,
    sink: &mut impl Sink,
    leftovers: Leftovers,
    cancel: &CancellationToken,
) -> io::Result<Ending> {
    let (ours, theirs) = io::pipe()?;
    let theirs = OwnedFd::from(theirs);
    // A terminal would hang up on the leftovers when the program exits.
    let control =
        if stderr.is_some() && leftovers == Leftovers::Killed { ControllingTty::Hidden } else { ControllingTty::None };
    command.stdin(stdin).stdout(theirs.try_clone()?).stderr(stderr.map_or_else(|| theirs.try_clone(), Ok)?);
    let (mut child, session) = ProcessGroup::start(command, control)?;

    rustix::io::ioctl_fionbio(&ours, true)?;
    // SAFETY: the file owns its descriptor, which so stays open and the same.
    let ours = unsafe { AsyncFd::register(File::from(OwnedFd::from(ours))) }?;
    let mut buffer = vec![0; 64 << 10];
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + TICK_INTERVAL, TICK_INTERVAL);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    let mut deadline = std::pin::pin!(tokio::time::sleep(timeout));
    let mut stopping = None;
    let mut is_open = true;
    let ending = loop {
        let reason = tokio::select! {
            biased;
            () = cancel.cancelled(), if stopping.is_none() => Ending::Cancelled,
            () = &mut deadline => Ending::TimedOut,
            status = child.wait() => break stopping.unwrap_or(Ending::of(status?)),
            _ = ticks.tick() => {
                sink.tick();
                continue;
            }
            ready = ours.readable(), if is_open => {
                match ready?.try_io(|file| file.get_ref().read(&mut buffer)) {
                    Ok(Ok(length @ 1..)) => sink.write(&buffer[..length]),
                    Ok(_) => is_open = false,
                    Err(_would_block) => {}
                }
                // Endless output must leave time for the rest of the runtime.
                tokio::task::yield_now().await;
                continue;
            }
        };
        if let Some(first_reason) = stopping.replace(reason) {
            break first_reason;
        }
        session.signal(Signal::TERM);
        deadline.as_mut().reset(tokio::time::Instant::now() + KILL_DELAY);
    };
    if leftovers == Leftovers::Kept && stopping.is_none() {
        session.let_run();
    } else {
        drop(session);
    }
    sink.write(&read_the_rest(ours.get_ref()));
    Ok(ending)
}
