//! A program on a pseudo-terminal: it moves the bytes both ways, and tells its caller what has happened.

use std::collections::VecDeque;
use std::future::pending;
use std::io::{self, Read, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Instant;

use rustix::process::Signal;
use tokio::io::unix::AsyncFd;
use tokio::process::{Child, Command};

use super::group::{ControllingTty, ProcessGroup};
use super::pty::{Pty, SessionJobs};
use super::recording::ROWS;
use super::{Ending, KILL_DELAY, read_the_rest};
use crate::terminal::{Pending, Size, Terminal};

const CTRL_D: u8 = 0x04;
const READ_BYTES: usize = 64 << 10;
/// A program that asks and asks and never reads gets no more answers while this much waits for it.
const MAX_UNREAD_REPORT_BYTES: usize = 64 << 10;

/// Where a program's keys come from.
pub enum Keyboard {
    /// Nobody can type, so every read gives end of file. The terminal has this many columns.
    None {
        columns: usize,
    },
    /// The user can type at /dev/tty, where passwords are asked for. Stdin is empty.
    ControllingTerminal(Terminal),
    Stdin(Terminal),
}

/// Something that has happened to a [`TerminalProcess`].
pub enum ProcessEvent<'a> {
    Output(&'a [u8]),
    /// The user has typed this, and it is on its way to the program.
    Typed(Vec<u8>),
    /// The user has closed the terminal.
    HungUp,
    Ended(Ending),
}

/// A running program with all that it starts. Dropping it kills them.
pub struct TerminalProcess {
    child: Child,
    group: ProcessGroup,
    pty: AsyncFd<Arc<Pty>>,
    terminal: Option<Terminal>,
    unsent: VecDeque<u8>,
    buffer: Vec<u8>,
    /// Until when the terminal holds back an unfinished picture.
    held_until: Option<Instant>,
    is_open: bool,
}

impl TerminalProcess {
    pub fn start(mut command: Command, keyboard: Keyboard) -> io::Result<Self> {
        let has_stdin = matches!(keyboard, Keyboard::Stdin(_));
        let (pty, terminal) = match keyboard {
            Keyboard::None { columns } => {
                let pty = Pty::without_keyboard()?;
                pty.resize(Size { columns, rows: ROWS })?;
                (pty, None)
            }
            Keyboard::ControllingTerminal(terminal) | Keyboard::Stdin(terminal) => {
                let size = terminal.emulator().size();
                (Pty::new(size)?, Some(terminal))
            }
        };
        command.stdin(if has_stdin { pty.programs_end()?.into() } else { Stdio::null() });
        command.stdout(pty.programs_end()?).stderr(pty.programs_end()?);
        let (child, group) = ProcessGroup::start(command, ControllingTty::Stdout)?;
        let pty = Arc::new(pty);
        // SAFETY: the terminal owns its descriptor, which so stays open and the same.
        let registered = unsafe { AsyncFd::register(pty.clone()) }?;
        if let Some(terminal) = &terminal {
            terminal.note_started(Box::new(SessionJobs { pty, leader: group.leader() }));
        }
        Ok(Self {
            child,
            group,
            pty: registered,
            terminal,
            unsent: VecDeque::new(),
            buffer: vec![0; READ_BYTES],
            held_until: None,
            is_open: true,
        })
    }

    pub fn pty(&self) -> &Pty {
        self.pty.get_ref()
    }

    pub fn jobs(&self) -> SessionJobs {
        SessionJobs { pty: self.pty.get_ref().clone(), leader: self.group.leader() }
    }

    pub fn terminal(&self) -> Option<&Terminal> {
        self.terminal.as_ref()
    }

    /// Presses Ctrl+D, on which a program that waits for a line gets end of file.
    pub fn end_input(&mut self) {
        self.unsent.push_back(CTRL_D);
    }

    /// Waits for what happens next. The future may be dropped and made again.
    pub async fn next(&mut self) -> io::Result<ProcessEvent<'_>> {
        loop {
            let from_user = async {
                match &self.terminal {
                    Some(terminal) => terminal.take_pending().await,
                    None => pending().await,
                }
            };
            let hold_ends = async {
                match self.held_until {
                    Some(time) => tokio::time::sleep_until(time.into()).await,
                    None => pending().await,
                }
            };
            // Endless output must leave time for the rest of the runtime.
            tokio::task::coop::consume_budget().await;
            tokio::select! {
                biased;
                from_user = from_user => if let Some(event) = self.take(from_user)? {
                    return Ok(event);
                },
                status = self.child.wait() => return Ok(ProcessEvent::Ended(Ending::of(status?))),
                ready = self.pty.writable(), if !self.unsent.is_empty() => {
                    match ready?.try_io(|pty| pty.get_ref().ours().write(self.unsent.as_slices().0)) {
                        Ok(Ok(length)) => _ = self.unsent.drain(..length),
                        Ok(Err(_closed)) => self.unsent.clear(),
                        Err(_would_block) => {}
                    }
                }
                () = hold_ends => {
                    self.held_until = None;
                    if let Some(terminal) = &self.terminal {
                        terminal.show_held_output();
                    }
                }
                ready = self.pty.readable(), if self.is_open => {
                    match ready?.try_io(|pty| pty.get_ref().ours().read(&mut self.buffer)) {
                        Ok(Ok(length @ 1..)) => {
                            let output = &self.buffer[..length];
                            self.held_until = self.terminal.as_ref().and_then(|terminal| terminal.feed(output));
                            return Ok(ProcessEvent::Output(output));
                        }
                        Ok(_) => self.is_open = false,
                        Err(_would_block) => {}
                    }
                }
            }
        }
    }

    fn take(
        &mut self,
        Pending { typed, reports, size, hangs_up }: Pending,
    ) -> io::Result<Option<ProcessEvent<'static>>> {
        if let Some(size) = size {
            self.pty().resize(size)?;
        }
        if self.unsent.len() < MAX_UNREAD_REPORT_BYTES {
            self.unsent.extend(reports);
        }
        self.unsent.extend(&typed);
        if hangs_up {
            return Ok(Some(ProcessEvent::HungUp));
        }
        Ok((!typed.is_empty()).then_some(ProcessEvent::Typed(typed)))
    }

    /// Asks the processes to end, so that they can save their state and remove their lock files, and waits a moment.
    pub async fn ask_to_end(&mut self, signal: Signal, mut record: impl FnMut(&[u8])) {
        self.group.signal(signal);
        // A suspended job sees the signal only once it runs.
        self.group.signal(Signal::CONT);
        let until_ended = async {
            loop {
                match self.next().await {
                    Ok(ProcessEvent::Output(output)) => record(output),
                    Ok(ProcessEvent::Ended(_)) | Err(_) => break,
                    Ok(_) => {}
                }
            }
        };
        let _ = tokio::time::timeout(KILL_DELAY, until_ended).await;
    }

    /// Gives what the first program has left running a moment to follow it.
    pub async fn wait_for_the_rest(&self) {
        let until_gone = async {
            while !self.group.is_empty() {
                tokio::time::sleep(KILL_DELAY / 10).await;
            }
        };
        let _ = tokio::time::timeout(KILL_DELAY, until_gone).await;
    }

    /// Kills whatever is left, and returns the last of the output.
    pub fn close(self) -> Vec<u8> {
        drop(self.group);
        let rest = read_the_rest(self.pty.get_ref().ours());
        if let Some(terminal) = &self.terminal {
            terminal.feed(&rest);
        }
        rest
    }
}
