//! A terminal that the agent connects to a program and the window shows. It knows neither processes nor pixels.
//!
//! Both sides hold the same [`Terminal`], so a flood of output never passes through the channel of events.

mod activity;
mod emulator;
mod last_command;
pub mod text;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

pub use activity::{Activity, EFFECT_TIME};
pub use emulator::{Emulator, Palette, Size, Term};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::util::Waker;

const SHELL_SCROLLBACK_ROWS: usize = 10_000;
/// A command keeps less, since dozens may run in the background.
const COMMAND_SCROLLBACK_ROWS: usize = 2_000;

/// What the system says of the processes in a terminal.
pub trait Jobs: Send + Sync {
    /// Returns whether the first program has the keyboard itself, as a shell does at its prompt.
    fn is_leader_in_front(&self) -> bool;

    /// Returns whether a process waits to read the keyboard.
    fn has_reader(&self) -> bool;

    /// Returns the names of the other processes.
    fn names(&self) -> Vec<String>;
}

/// How far the terminal's program has got.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Starting,
    Running,
    Ended(Exit),
}

/// The end of a terminal's program.
#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    pub is_success: bool,
    /// How it ended, in a few words: `exit 0`, `timed out`.
    pub outcome: String,
}

/// What waits to be passed to the program.
#[derive(Default)]
pub struct Pending {
    /// What the user has typed or pasted.
    pub typed: Vec<u8>,
    /// What the terminal says by itself: answers to queries, and reports of the mouse and the focus.
    pub reports: Vec<u8>,
    pub size: Option<Size>,
    pub hangs_up: bool,
}

#[derive(Default)]
struct Connection {
    phase: Phase,
    pending: Pending,
    is_attended: bool,
    jobs: Option<Box<dyn Jobs>>,
    waker: Option<Waker>,
}

struct Shared {
    emulator: Mutex<Emulator>,
    connection: Mutex<Connection>,
    has_pending: Notify,
    /// The screen has changed since it was painted. Only the first change wakes the window.
    is_stale: AtomicBool,
}

/// A handle to one terminal. Two handles are equal if they lead to the same one.
#[derive(Clone)]
pub struct Terminal(Arc<Shared>);

impl PartialEq for Terminal {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// What is on the screen stays out of every log.
impl fmt::Debug for Terminal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Terminal")
    }
}

impl Terminal {
    /// Returns a terminal for the user's shell, whose programs may write the clipboard. None may read it.
    pub fn for_shell(size: Size) -> Self {
        Self::new(Emulator::new(size, SHELL_SCROLLBACK_ROWS, true))
    }

    pub fn for_command(size: Size) -> Self {
        Self::new(Emulator::new(size, COMMAND_SCROLLBACK_ROWS, false))
    }

    fn new(emulator: Emulator) -> Self {
        Self(Arc::new(Shared {
            emulator: Mutex::new(emulator),
            connection: Mutex::default(),
            has_pending: Notify::new(),
            is_stale: AtomicBool::new(false),
        }))
    }

    /// Locks the screen. The program's output waits meanwhile.
    pub fn emulator(&self) -> MutexGuard<'_, Emulator> {
        self.0.emulator.lock()
    }

    pub fn phase(&self) -> Phase {
        self.0.connection.lock().phase.clone()
    }

    /// Calls `waker` at the first change after each [`note_painted`](Self::note_painted), and when the program ends.
    pub fn wake_with(&self, waker: Waker) {
        self.0.connection.lock().waker = Some(waker);
    }

    pub fn note_painted(&self) {
        self.0.is_stale.store(false, Ordering::SeqCst);
    }

    /// Passes on what the user has typed or pasted.
    pub fn type_in(&self, bytes: &[u8]) {
        self.queue(|pending| pending.typed.extend(bytes));
    }

    pub fn report(&self, bytes: &[u8]) {
        self.queue(|pending| pending.reports.extend(bytes));
    }

    pub fn resize(&self, size: Size) {
        let has_changed = self.emulator().resize(size);
        if has_changed {
            self.queue(|pending| pending.size = Some(size));
        }
    }

    /// Ends the program, as closing a terminal's window does.
    pub fn hang_up(&self) {
        self.queue(|pending| pending.hangs_up = true);
    }

    fn queue(&self, add: impl FnOnce(&mut Pending)) {
        let mut connection = self.0.connection.lock();
        if !matches!(connection.phase, Phase::Ended(_)) {
            add(&mut connection.pending);
            self.0.has_pending.notify_one();
        }
    }

    /// Returns whether a program other than the first has the keyboard.
    pub fn has_job_in_front(&self) -> bool {
        self.0.connection.lock().jobs.as_ref().is_some_and(|jobs| !jobs.is_leader_in_front())
    }

    /// Returns whether a program waits to read the keyboard after an unfinished line, as it does after a question.
    pub fn is_asking(&self) -> bool {
        let is_mid_line = self.emulator().is_mid_line();
        is_mid_line && self.0.connection.lock().jobs.as_ref().is_some_and(|jobs| jobs.has_reader())
    }

    /// Notes whether the user has stepped in. They may be fetching a password from another window.
    pub fn set_attended(&self, is_attended: bool) {
        self.0.connection.lock().is_attended = is_attended;
    }

    pub fn is_attended(&self) -> bool {
        self.0.connection.lock().is_attended
    }

    /// Notes that the last key's effect is over, if the shell shows its prompt again.
    pub fn look_for_prompt(&self) {
        let may_be_prompt = self.emulator().may_show_new_prompt();
        if may_be_prompt && !self.has_job_in_front() {
            self.emulator().activity.note_prompt();
        }
    }

    /// Returns the names of the programs that the first one has started, and that would end with it.
    pub fn job_names(&self) -> Vec<String> {
        self.0.connection.lock().jobs.as_ref().map(|jobs| jobs.names()).unwrap_or_default()
    }

    pub fn note_started(&self, jobs: Box<dyn Jobs>) {
        let mut connection = self.0.connection.lock();
        connection.phase = Phase::Running;
        connection.jobs = Some(jobs);
    }

    pub fn note_ended(&self, exit: Exit) {
        self.show_held_output();
        let mut connection = self.0.connection.lock();
        *connection = Connection { phase: Phase::Ended(exit), waker: connection.waker.take(), ..Connection::default() };
        drop(connection);
        self.wake();
    }

    /// Waits until there may be something for the program, and takes it. The future may be dropped and made again.
    pub async fn take_pending(&self) -> Pending {
        self.0.has_pending.notified().await;
        std::mem::take(&mut self.0.connection.lock().pending)
    }

    /// Takes the program's output. Returns when to call [`show_held_output`](Self::show_held_output), if the program
    /// has asked for its output to be held until a whole picture is done.
    pub fn feed(&self, bytes: &[u8]) -> Option<Instant> {
        self.change_screen(|emulator| emulator.feed(bytes))
    }

    pub fn show_held_output(&self) {
        self.change_screen(Emulator::release_held_output);
    }

    fn change_screen(&self, change: impl FnOnce(&mut Emulator)) -> Option<Instant> {
        let mut emulator = self.emulator();
        change(&mut emulator);
        let answers = emulator.take_answers();
        let held_until = emulator.held_until();
        // Under a flood, an unfair lock would never come to the window.
        MutexGuard::unlock_fair(emulator);
        if !answers.is_empty() {
            self.report(answers.as_bytes());
        }
        if !self.0.is_stale.swap(true, Ordering::SeqCst) {
            self.wake();
        }
        held_until
    }

    fn wake(&self) {
        let waker = self.0.connection.lock().waker.clone();
        if let Some(wake) = waker {
            wake();
        }
    }
}
