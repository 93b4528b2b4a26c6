//! Runs a program so that nothing it does can hang us, fill our memory or outlive the call.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::process::{self, Pid, Signal};
use rustix::pty;
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Winsize};
use tokio::io::AsyncReadExt;
use tokio::io::unix::AsyncFd;
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use super::environment;
use super::terminal::{COLUMNS, ROWS};

/// More than a pipe or a terminal holds, so all that was written before the exit is read.
const LAST_READ: u64 = 2 << 20;
/// Between asking a program to end, so that it can remove its lock files, and killing it.
const GRACE: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
}

/// Takes stdout and stderr, in the order written.
pub trait Sink: Send {
    /// Whether the program should see a terminal there, and not a pipe.
    const IS_TERMINAL: bool;

    fn write(&mut self, bytes: &[u8]);

    /// Comes twice a second.
    fn tick(&mut self) {}
}

/// Only absolute folders of `PATH` count, so nothing in the current one is picked up.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let folders = environment::variable("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_absolute() && path.is_file())
}

/// The program and arguments that run `line`: in the user's own shell if they typed it, and otherwise in bash.
pub fn shell(line: &str, is_typed: bool) -> Vec<OsString> {
    let own = std::env::var_os("SHELL").map(PathBuf::from).filter(|shell| is_typed && shell.is_file());
    let program = own.or_else(|| find_program("bash")).unwrap_or_else(|| "/bin/sh".into());
    // Not every shell knows `--`, and a space keeps the line from being read as an option too.
    let gap = if line.starts_with(['-', '+']) { " " } else { "" };
    vec![program.into(), "-c".into(), format!("{gap}{line}").into()]
}

/// A bash function that takes the place of a pager called by name.
const PLAIN_PAGER: &str = "() { while [[ ${1-} == [-+]* ]]; do shift; done; cat \"$@\"; }";

/// Nobody can answer a pager, an editor or a password prompt.
pub const UNATTENDED: [(&str, &str); 14] = [
    ("BASH_FUNC_less%%", PLAIN_PAGER),
    ("BASH_FUNC_more%%", PLAIN_PAGER),
    ("TERM", "xterm-256color"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

/// Kills a session when dropped, which also covers a future that is abandoned.
pub struct Session {
    id: Pid,
    /// Both ends of a terminal that only controls it.
    _tether: Option<(OwnedFd, OwnedFd)>,
}

/// The terminal that controls a session. It hangs up when we end, even if we are killed.
#[derive(Clone, Copy, PartialEq)]
pub enum Control {
    None,
    Stdout,
    /// One that is none of the program's streams, if one can be had.
    Apart,
}

impl Session {
    pub fn start(mut command: Command, control: Control) -> io::Result<(Child, Self)> {
        let tether = (control == Control::Apart).then(open_terminal).and_then(Result::ok);
        let terminal =
            tether.as_ref().map(|(_, theirs)| theirs.as_raw_fd()).or((control == Control::Stdout).then_some(1));
        let detach = move || {
            // A session of its own makes it a process group, and takes away the launching terminal.
            process::setsid()?;
            if let Some(terminal) = terminal {
                // SAFETY: it is the stdout that has just been set up, or `tether`'s, and both stay open until exec.
                process::ioctl_tiocsctty(unsafe { BorrowedFd::borrow_raw(terminal) })?;
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls, which is safe between fork and exec.
        unsafe { command.pre_exec(detach) };
        let child = command.spawn()?;
        let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(ErrorKind::NotFound)?;
        Ok((child, Self { id, _tether: tether }))
    }

    /// Programs such as `timeout` leave the process group. Where there is a /proc, they are found too.
    pub fn signal(&self, signal: Signal) {
        let running = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids = running.filter_map(|entry| entry.file_name().to_str()?.parse().ok().and_then(Pid::from_raw));
        let members: Vec<_> = ids.filter_map(|id| Some((id, self.name_of_member(id)?))).collect();
        // These fail only for those who have gone already.
        if signal == Signal::KILL || members.is_empty() {
            let _ = process::kill_process_group(self.id, signal);
        }
        // The sandbox would take all that is in it along at once.
        let meant = members.into_iter().filter(|(_, name)| signal == Signal::KILL || name != "bwrap");
        meant.for_each(|(id, _)| _ = process::kill_process(id, signal));
    }

    fn name_of_member(&self, id: Pid) -> Option<String> {
        let facts =
            String::from_utf8_lossy(&std::fs::read(format!("/proc/{}/stat", id.as_raw_pid())).ok()?).into_owned();
        let (name, rest) = facts.split_once('(')?.1.rsplit_once(") ")?;
        (rest.split(' ').nth(3)?.parse() == Ok(self.id.as_raw_pid())).then(|| name.to_owned())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// Our end and the program's. Reading from it gives end of file at once, so that a prompt fails and does not wait.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = rustix::fs::open("/dev/ptmx", OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let theirs = rustix::fs::open(
        pty::ptsname(&ours, Vec::new())?,
        OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    let mut modes = termios::tcgetattr(&theirs)?;
    modes.output_modes.remove(OutputModes::OPOST);
    modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
    (modes.special_codes[SpecialCodeIndex::VMIN], modes.special_codes[SpecialCodeIndex::VTIME]) = (0, 0);
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(
        &theirs,
        Winsize { ws_row: ROWS as u16, ws_col: COLUMNS as u16, ws_xpixel: 0, ws_ypixel: 0 },
    )?;
    Ok((ours, theirs))
}

/// Returns when the program itself exits, whatever its children keep open.
pub async fn run(
    command: Command,
    timeout: Duration,
    sink: &mut impl Sink,
    cancel: &CancellationToken,
) -> io::Result<Ending> {
    run_wired(command, Stdio::null(), None, timeout, sink, cancel).await
}

/// Like [`run`], with `input` on stdin and with stderr kept apart.
pub async fn run_apart(
    command: Command,
    input: Option<&str>,
    timeout: Duration,
    (output, errors): (&mut impl Sink, &mut impl Sink),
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
    let ((theirs, mut ours), mut buffer) = (tokio::net::unix::pipe::pipe()?, vec![0; 64 << 10]);
    let running = run_wired(command, stdin, Some(theirs.into_blocking_fd()?), timeout, output, cancel);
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
    read_the_rest(&ours.into_nonblocking_fd()?.into(), errors);
    ending
}

/// A process that left the session may write on, so this ends at "would block" or at a limit.
fn read_the_rest(file: &File, sink: &mut impl Sink) {
    let mut rest = Vec::new();
    let _ = file.take(LAST_READ).read_to_end(&mut rest);
    sink.write(&rest);
}

async fn run_wired<Output: Sink>(
    mut command: Command,
    stdin: Stdio,
    stderr: Option<OwnedFd>,
    timeout: Duration,
    sink: &mut Output,
    cancel: &CancellationToken,
) -> io::Result<Ending> {
    let (ours, theirs) = if Output::IS_TERMINAL {
        open_terminal()?
    } else {
        io::pipe().map(|(ours, theirs)| (ours.into(), theirs.into()))?
    };
    let control = if Output::IS_TERMINAL {
        Control::Stdout
    } else if stderr.is_some() {
        Control::Apart
    } else {
        Control::None
    };
    // `theirs` stays open, so that a program that closes its output can still open /dev/tty and be read.
    command.stdin(stdin).stdout(theirs.try_clone()?).stderr(stderr.map_or_else(|| theirs.try_clone(), Ok)?);
    let (mut child, session) = Session::start(command, control)?;

    rustix::io::ioctl_fionbio(&ours, true)?;
    // SAFETY: the file owns its descriptor, which so stays open and the same.
    let ours = unsafe { AsyncFd::register(File::from(ours)) }?;
    let mut buffer = vec![0; 64 << 10];
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    let mut deadline = std::pin::pin!(tokio::time::sleep(timeout));
    let (mut stopping, mut is_open) = (None, true);
    let ending = loop {
        let reason = tokio::select! {
            biased;
            () = cancel.cancelled(), if stopping.is_none() => Ending::Cancelled,
            () = &mut deadline => Ending::TimedOut,
            status = child.wait() => {
                let status = status?;
                break stopping.or(status.code().map(Ending::Exited)).unwrap_or(Ending::Signalled(status.signal().unwrap_or_default()));
            }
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
        deadline.as_mut().reset(tokio::time::Instant::now() + GRACE);
    };
    drop(session);
    read_the_rest(ours.get_ref(), sink);
    drop(theirs);
    Ok(ending)
}
