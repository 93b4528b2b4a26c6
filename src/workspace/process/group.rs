//! A program and all that it starts, in a session of their own that ends when we do.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustix::process::{self, Pid, Signal};
use tokio::process::{Child, Command};

use super::pty::Pty;

/// How often a session is checked for members. An empty one has to be let go of soon, since its id may be reused.
const LEFTOVER_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Kills a session when dropped, which also covers a future that is abandoned.
pub struct ProcessGroup {
    id: Pid,
    /// A terminal that only controls the session, and carries none of its streams.
    _hidden_pty: Option<Pty>,
}

/// The terminal that controls a session. It hangs up when we end, even if we are killed.
#[derive(Clone, Copy, PartialEq)]
pub enum ControllingTty {
    None,
    Stdout,
    /// A terminal that is none of the program's streams, if one can be had.
    Hidden,
}

impl ProcessGroup {
    pub fn start(mut command: Command, control: ControllingTty) -> io::Result<(Child, Self)> {
        let hidden_pty = (control == ControllingTty::Hidden).then(Pty::without_keyboard).and_then(Result::ok);
        let terminal =
            hidden_pty.as_ref().map(Pty::programs_descriptor).or((control == ControllingTty::Stdout).then_some(1));
        let detach = move || {
            // A session of its own makes it a process group, and takes away the launching terminal.
            process::setsid()?;
            if let Some(terminal) = terminal {
                // SAFETY: it is the stdout that has just been set up, or `hidden_pty`'s, and both stay open until exec.
                process::ioctl_tiocsctty(unsafe { BorrowedFd::borrow_raw(terminal) })?;
            }
            // A launcher that has put us in the background ignores these, and Ctrl+C would then stop nothing.
            #[cfg(target_os = "linux")]
            for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
                // SAFETY: it restores the default, and so installs no handler.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls, which is safe between fork and exec.
        unsafe { command.pre_exec(detach) };
        let mut live = live();
        let child = command.spawn()?;
        let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(ErrorKind::NotFound)?;
        live.push(id);
        Ok((child, Self { id, _hidden_pty: hidden_pty }))
    }

    pub fn leader(&self) -> Pid {
        self.id
    }

    pub fn is_empty(&self) -> bool {
        members(self.id).is_empty()
    }

    /// Leaves the session's processes running until they end, or the runtime does.
    pub fn let_run(self) {
        tokio::spawn(async move {
            // Without /proc no member is found, and only the process group can be asked.
            while !self.is_empty() || process::test_kill_process_group(self.id).is_ok() {
                tokio::time::sleep(LEFTOVER_POLL_INTERVAL).await;
            }
        });
    }

    pub fn signal(&self, signal: Signal) {
        signal_members(self.id, signal);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        live().retain(|id| *id != self.id);
    }
}

/// Returns the running sessions, which an exit hook kills. Xlib calls `exit` when its server goes, and so does macOS to
/// quit an application, and then nothing is dropped.
fn live() -> MutexGuard<'static, Vec<Pid>> {
    extern "C" fn kill_all() {
        let sessions = live();
        for id in sessions.iter() {
            signal_members(*id, Signal::KILL);
        }
        // No other thread may start one in the time that is left.
        std::mem::forget(sessions);
    }
    static LIVE: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
    static HOOK: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handler takes no arguments, and does not call `exit`.
    HOOK.call_once(|| _ = unsafe { libc::atexit(kill_all) });
    LIVE.lock()
}

/// Returns the living processes of a session with their names, or none where there is no /proc.
pub fn members(session: Pid) -> Vec<(Pid, String)> {
    let running = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = running.filter_map(|entry| entry.file_name().to_str()?.parse().ok().and_then(Pid::from_raw));
    ids.filter_map(|id| Some((id, name_of_member(session, id)?))).collect()
}

/// Signals every process of a session. Programs such as `timeout` leave the process group. Where there is a /proc, they
/// are found too.
fn signal_members(session: Pid, signal: Signal) {
    let members = members(session);
    // Signalling fails only for processes that have gone already.
    if signal == Signal::KILL || members.is_empty() {
        let _ = process::kill_process_group(session, signal);
    }
    // The sandbox would take all that is in it along at once.
    let meant = members.into_iter().filter(|(_, name)| signal == Signal::KILL || name != "bwrap");
    for (id, _) in meant {
        _ = process::kill_process(id, signal);
    }
}

fn name_of_member(session: Pid, id: Pid) -> Option<String> {
    let stat = String::from_utf8_lossy(&std::fs::read(format!("/proc/{}/stat", id.as_raw_pid())).ok()?).into_owned();
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let is_zombie = rest.starts_with('Z');
    (rest.split(' ').nth(3)?.parse() == Ok(session.as_raw_pid()) && !is_zombie).then(|| name.to_owned())
}
