//! Runs a program so that nothing it does can hang us, fill our memory or outlive the call.

use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::output::Capture;

/// More than a pipe holds, so all that was written before the exit is read.
const LAST_READ: u64 = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
}

pub struct Finished {
    pub ending: Ending,
    /// stdout and stderr, in the order written.
    pub output: String,
    /// Some of its children were still there when it exited, and were killed.
    pub left_children: bool,
}

pub fn shell(line: &str, directory: &Path) -> Command {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let bash = std::env::split_paths(&folders)
        .map(|folder| folder.join("bash"))
        .find(|bash| bash.is_absolute() && bash.is_file());
    let mut command = Command::new(bash.unwrap_or_else(|| "/bin/sh".into()));
    // Nobody can answer a pager, an editor or a password prompt.
    let unattended = [
        ("PAGER", "cat"),
        ("GIT_PAGER", "cat"),
        ("EDITOR", "false"),
        ("VISUAL", "false"),
        ("GIT_EDITOR", "false"),
        ("GIT_TERMINAL_PROMPT", "0"),
    ];
    command.args(["-c", "--", line]).current_dir(directory).envs(unattended);
    command
}

/// Kills a process group when dropped, which also covers a future that is abandoned.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // It fails only when nobody is left.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Returns when the program itself exits, whatever its children keep open.
pub async fn run(
    mut command: Command,
    timeout: Duration,
    output_limit: usize,
    cancel: &CancellationToken,
) -> io::Result<Finished> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    // A session of its own makes it a process group, and takes away the launching terminal.
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let mut child = command.spawn()?;
    drop(command);
    let group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));

    let mut pipe = Receiver::from_owned_fd(reader.into())?;
    let mut capture = Capture::new(output_limit);
    let mut buffer = vec![0; 64 << 10];
    let mut deadline = std::pin::pin!(tokio::time::sleep(timeout));
    let mut open = true;
    let ending = loop {
        tokio::select! {
            biased;
            () = cancel.cancelled() => break Ending::Cancelled,
            () = &mut deadline => break Ending::TimedOut,
            status = child.wait() => {
                let status = status?;
                break status.code().map_or(Ending::Signalled(status.signal().unwrap_or_default()), Ending::Exited);
            }
            read = pipe.read(&mut buffer), if open => match read? {
                0 => open = false,
                length => capture.push(&buffer[..length]),
            },
        }
    };
    let left_children =
        matches!(ending, Ending::Exited(_)) && group.0.is_some_and(|leader| test_kill_process_group(leader).is_ok());
    drop(group);

    // A process that left the group may hold the pipe open, so this read ends at "would block".
    buffer.clear();
    let _ = io::PipeReader::from(pipe.into_nonblocking_fd()?).take(LAST_READ).read_to_end(&mut buffer);
    capture.push(&buffer);
    Ok(Finished { ending, output: capture.into_text(), left_children })
}
