//! Takes the snapshots around a turn's changing calls, and says when there will be no undo.

use std::path::PathBuf;

use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::journal::{Journal, Observed};
use crate::protocol::{Activity, EventKind, TurnId};
use crate::util::blocking;
use crate::workspace::snapshots::{ChangeScope, HEARTBEAT, ShellUse, Snapshots, Step, TaskRecord};

const LATER_CHANGES: &str = "what a background task changes after its call";

/// Snapshots the workspace before and after each call of a turn that may change files.
pub struct Recorder {
    snapshots: Snapshots,
    journal: Journal,
    turn: TurnId,
    state: Mutex<Recording>,
}

#[derive(Default)]
struct Recording {
    /// The step whose call is running. Dropping the guard stops the step's heartbeat.
    open: Option<(Step, DropGuard)>,
    /// Whether a scan has failed. That may have taken long, so the turn does not try another.
    scans_fail: bool,
}

impl Recorder {
    pub fn new(snapshots: Snapshots, journal: Journal, turn: TurnId) -> Self {
        Self { snapshots, journal, turn, state: Mutex::default() }
    }

    pub async fn before_change(&self, scope: ChangeScope, cancel: &CancellationToken) {
        let scans = matches!(scope, ChangeScope::Everything);
        // A command that was stopped during its snapshot never runs.
        if self.begin_step(scope, cancel).await || !(scans && cancel.is_cancelled()) {
            // With this count, an undo of the turn can warn of a call that has no snapshot.
            self.journal.lock().count_changing_call(self.turn);
        }
    }

    /// Takes a snapshot for the call that is about to run, unless one was taken ahead of it. Returns whether it has
    /// one.
    pub async fn begin_step(&self, scope: ChangeScope, cancel: &CancellationToken) -> bool {
        let mut state = self.state.lock().await;
        let scans = matches!(scope, ChangeScope::Everything);
        if state.open.is_some() || (scans && state.scans_fail) {
            return state.open.is_some();
        }
        self.journal.lock().emit(EventKind::Activity(Activity::Snapshot));
        let snapshots = self.snapshots.clone();
        let turn = self.turn;
        let stop = cancel.clone();
        let begun = self.in_time(move || snapshots.begin(turn, &scope, &stop));
        // An edit that has been approved is made whatever happens, and so waits for its snapshot.
        let begun = if scans { cancel.run_until_cancelled(begun).await } else { Some(begun.await) };
        match begun {
            Some(Ok(step)) => state.open = Some((step, self.keep_alive(step))),
            Some(Err(error)) if !(scans && cancel.is_cancelled()) => {
                state.scans_fail |= scans;
                self.no_undo(if scans { "commands" } else { "edits" }, &error);
            }
            _ => {}
        }
        state.open.is_some()
    }

    pub async fn after_change(&self, shell_use: ShellUse) -> Observed {
        let Some((step, _)) = self.state.lock().await.open.take() else { return Observed::Unknown };
        let snapshots = self.snapshots.clone();
        match self.in_time(move || snapshots.end(step, &shell_use)).await {
            Ok(files) => Observed::Changed(files.iter().map(ToString::to_string).collect()),
            Err(error) => {
                self.no_undo("the last call", &error);
                Observed::Unknown
            }
        }
    }

    /// Starts the record of a background task, which outlasts the step of its call. Without that step it has none.
    pub async fn begin_task(&self, line: String, directory: PathBuf) -> Option<TaskRecord> {
        let step = self.state.lock().await.open.as_ref()?.0;
        let snapshots = self.snapshots.clone();
        let begun = self.in_time(move || snapshots.begin_task(step, &line, &directory)).await;
        begun.inspect_err(|error| self.no_undo(LATER_CHANGES, error)).ok()
    }

    pub async fn end_task(&self, task: TaskRecord, shell_use: ShellUse) {
        let snapshots = self.snapshots.clone();
        if let Err(error) = self.in_time(move || snapshots.end_task(&task, &shell_use)).await {
            self.no_undo(LATER_CHANGES, &error);
        }
    }

    /// Runs snapshot work with a timeout. A scan keeps to its time by itself, unless the file system leaves it waiting.
    async fn in_time<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let finished = tokio::time::timeout(self.snapshots.max_wait(), blocking(work)).await;
        finished.unwrap_or_else(|_| Err(anyhow::anyhow!("the file system did not answer")))
    }

    fn no_undo(&self, what: &str, error: &anyhow::Error) {
        self.journal.lock().warn_once(format!("There is no undo for {what}: {error}."));
    }

    fn keep_alive(&self, step: Step) -> DropGuard {
        let snapshots = self.snapshots.clone();
        let ended = CancellationToken::new();
        let guard = ended.clone().drop_guard();
        tokio::spawn(async move {
            while ended.run_until_cancelled(tokio::time::sleep(HEARTBEAT)).await.is_some() {
                let snapshots = snapshots.clone();
                // A missed beat only makes less count as the call's work, should we crash.
                let _ = blocking(move || snapshots.pulse(step)).await;
            }
        });
        guard
    }
}
