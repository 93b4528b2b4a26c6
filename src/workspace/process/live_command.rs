//! A command that runs in a terminal, and can be watched and answered while it does.

use std::io;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustix::process::Signal;
use tokio::process::Command;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::question::QuestionTimer;
use super::recording::Recording;
use super::terminal_process::{Keyboard, ProcessEvent, TerminalProcess};
use super::{Ending, TICK_INTERVAL};
use crate::protocol::{StyledOutput, WantedInput};
use crate::terminal::Terminal;

/// How a running command stands.
#[derive(Default)]
pub struct Progress {
    /// The last rows of its output.
    pub printed: StyledOutput,
    pub elapsed: Duration,
    pub wanted: Option<WantedInput>,
}

/// A callback that is told of a command's progress twice a second.
pub type Watcher<'a> = &'a (dyn Fn(Progress) + Sync);

/// How long a command may take.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The time for all of it. It starts afresh with each key that the user types, and while they are at a question.
    pub timeout: Duration,
    /// How long a question waits for the user, before it and all later ones get end of input.
    pub answer_timeout: Option<Duration>,
}

/// How a command's run has gone.
pub struct Run {
    pub ending: Ending,
    /// It has asked something that nobody has answered.
    pub went_unanswered: bool,
}

/// The output of one command, which others can read while it runs.
pub struct LiveCommand {
    recording: Mutex<Recording>,
    /// Signalled whenever there is more output.
    printed: watch::Sender<()>,
}

impl LiveCommand {
    /// Returns a command that has yet to run, and will keep `limit` bytes of its output.
    pub fn new(limit: usize) -> Self {
        Self { recording: Mutex::new(Recording::new(limit)), printed: watch::Sender::new(()) }
    }

    pub fn recording(&self) -> MutexGuard<'_, Recording> {
        self.recording.lock()
    }

    /// Waits until there is unread output, and it has then paused for a while.
    pub async fn until_output_pauses(&self, pause: Duration) {
        let mut printed = self.printed.subscribe();
        while !self.recording().has_unread() {
            let _ = printed.changed().await;
        }
        while tokio::time::timeout(pause, printed.changed()).await.is_ok() {}
    }

    fn record(&self, output: &[u8]) {
        self.recording().write(output);
        self.printed.send_replace(());
    }

    /// Runs the program, and returns when it exits itself, whatever its children keep open. Without a watcher, a silent
    /// program costs no wake-up.
    pub async fn run(
        &self,
        command: Command,
        keyboard: Keyboard,
        limits: Limits,
        watcher: Option<Watcher<'_>>,
        cancel: &CancellationToken,
    ) -> io::Result<Run> {
        let mut process = TerminalProcess::start(command, keyboard)?;
        let began = Instant::now();
        let mut ticks = tokio::time::interval_at(began + TICK_INTERVAL, TICK_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut deadline = std::pin::pin!(tokio::time::sleep(limits.timeout));
        let mut question = QuestionTimer::new(limits.answer_timeout);
        let mut preview = StyledOutput::default();
        let ending = loop {
            tokio::select! {
                biased;
                () = cancel.cancelled() => break Ending::Cancelled,
                () = &mut deadline => break Ending::TimedOut,
                _ = ticks.tick(), if watcher.is_some() => {
                    let mut wanted = process.terminal().and_then(|_| process.jobs().wanted_input(question.quiet_time()));
                    if wanted.is_some() && process.terminal().is_some_and(Terminal::is_attended) {
                        question.note_attendance();
                        deadline.as_mut().reset(Instant::now() + limits.timeout);
                    } else if wanted.is_some_and(|wanted| question.gives_up(wanted, !self.recording().is_empty())) {
                        process.end_input();
                        wanted = None;
                    }
                    // A prompt that redraws itself may show half an answer, which could not be told from other text.
                    if !self.recording().answers().is_mid_line() {
                        preview = self.recording().preview();
                    }
                    if let Some(watcher) = watcher {
                        watcher(Progress { printed: preview.clone(), elapsed: began.elapsed(), wanted });
                    }
                }
                event = process.next() => match event? {
                    ProcessEvent::Output(output) => {
                        question.note_output();
                        self.record(output);
                        tokio::task::yield_now().await;
                    }
                    ProcessEvent::Typed(typed) => {
                        question.note_typing();
                        self.recording().answers().note(&typed, !process.pty().hides_input());
                        deadline.as_mut().reset(Instant::now() + limits.timeout);
                    }
                    ProcessEvent::HungUp => break Ending::Cancelled,
                    ProcessEvent::Ended(ending) => break ending,
                },
            }
        };
        if matches!(ending, Ending::Cancelled | Ending::TimedOut) {
            process.ask_to_end(Signal::TERM, |output| self.record(output)).await;
        }
        self.record(&process.close());
        Ok(Run { ending, went_unanswered: question.went_unanswered() })
    }
}
