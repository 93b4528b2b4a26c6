//! Commands that run in the background, until they end or the process does.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::journal::{Journal, JournalState};
use crate::agent::panic_guard::guarded;
use crate::protocol::{CommandOutput, InfoRow, SessionId};
use crate::tools::{CommandSpec, Context, ToolOutput};

const MAX_TASKS: usize = 32;

/// The background commands of all sessions, kept until their results have been delivered.
#[derive(Default)]
pub struct BackgroundTasks {
    list: Arc<Mutex<List>>,
    /// Signalled whenever a task has ended.
    pub ended: Arc<Notify>,
}

#[derive(Default)]
struct List {
    /// A task stays until its result has been delivered.
    tasks: Vec<BackgroundTask>,
    started: usize,
}

/// One background command, with its output once it has ended.
pub struct BackgroundTask {
    pub name: String,
    pub line: String,
    pub report: Option<ToolOutput>,
    pub cancel: CancellationToken,
    session: SessionId,
    began: Instant,
    last_line: String,
    worker: Option<JoinHandle<()>>,
}

fn lock(list: &Mutex<List>) -> MutexGuard<'_, List> {
    list.lock()
}

impl List {
    fn update(&mut self, name: &str, change: impl FnOnce(&mut BackgroundTask)) {
        if let Some(task) = self.tasks.iter_mut().find(|task| task.name == name) {
            change(task);
        }
    }
}

impl BackgroundTasks {
    pub fn has_room(&self) -> anyhow::Result<()> {
        let running = lock(&self.list).tasks.iter().filter(|task| task.report.is_none()).count();
        anyhow::ensure!(running < MAX_TASKS, "{MAX_TASKS} background tasks are running already");
        Ok(())
    }

    /// Starts a command in the background, and returns the task's name.
    pub fn start(&self, command: CommandSpec, context: &Context, journal: Journal, state: &mut JournalState) -> String {
        let mut list = lock(&self.list);
        list.started += 1;
        let name = format!("task-{}", list.started);
        let line = command.line.clone();
        let cancel = CancellationToken::new();
        let context = Context { cancel: cancel.clone(), ..context.clone() };
        let own = name.clone();
        let shared = self.list.clone();
        let ended = self.ended.clone();

        let worker = tokio::spawn(async move {
            let watcher = |printed: crate::protocol::StyledOutput, _| {
                lock(&shared).update(&own, |task| {
                    printed.text.lines().next_back().unwrap_or_default().clone_into(&mut task.last_line)
                });
            };
            let result = guarded(command.run(&context, &watcher)).await.map_err(anyhow::Error::msg);
            let report = ToolOutput::of(result.flatten(), &context);
            lock(&shared).update(&own, |task| task.report = Some(report));
            journal.lock().update_status(|status| status.tasks -= 1);
            ended.notify_one();
        });
        state.update_status(|status| status.tasks += 1);
        let session = state.id().clone();
        let began = Instant::now();
        list.tasks.push(BackgroundTask {
            name: name.clone(),
            line,
            report: None,
            cancel,
            session,
            began,
            last_line: String::new(),
            worker: Some(worker),
        });
        name
    }

    /// Returns whether a session has a task that runs, or whose result waits to be delivered.
    pub fn has_any(&self, session: &SessionId) -> bool {
        lock(&self.list).tasks.iter().any(|task| task.session == *session)
    }

    pub fn take_ended(&self, session: &SessionId) -> Option<BackgroundTask> {
        let tasks = &mut lock(&self.list).tasks;
        let index = tasks.iter().position(|task| task.report.is_some() && task.session == *session)?;
        Some(tasks.remove(index))
    }

    /// Stops the task with this name or number, or `all`. Returns how many it stopped.
    pub fn cancel(&self, name: &str) -> usize {
        let is_meant = |task: &&BackgroundTask| {
            task.report.is_none() && [&task.name, &task.name["task-".len()..], "all"].contains(&name)
        };
        lock(&self.list).tasks.iter().filter(is_meant).inspect(|task| task.cancel.cancel()).count()
    }

    /// Stops and forgets the tasks of a deleted session, whose results would have nowhere to go.
    pub fn abandon(&self, session: &SessionId) {
        for task in lock(&self.list).tasks.extract_if(.., |task| task.session == *session) {
            task.cancel.cancel();
        }
    }

    pub async fn stop_all(&self) {
        self.cancel("all");
        let workers: Vec<_> = lock(&self.list).tasks.iter_mut().filter_map(|task| task.worker.take()).collect();
        for worker in workers {
            // A worker that has crashed has killed its command too.
            let _ = worker.await;
        }
    }

    pub fn report(&self, current: &SessionId) -> CommandOutput {
        let describe = |task: &BackgroundTask| {
            let state = task
                .report
                .as_ref()
                .map_or(format!("running for {}s", task.began.elapsed().as_secs()), |report| report.outcome.clone());
            let place = if task.session == *current { "" } else { ", in another session" };
            InfoRow::new(&task.name, format!("{state}{place}: {}\n{}", task.line, task.last_line).trim_end())
        };
        let facts: Vec<_> = lock(&self.list).tasks.iter().map(describe).collect();
        let commands = vec![InfoRow::new("/tasks cancel ID", "stops one; ID can be all")];
        if facts.is_empty() {
            CommandOutput::Done("No background task is running".into())
        } else {
            CommandOutput::sheet("Tasks", vec![("Background tasks", facts), ("Commands", commands)])
        }
    }
}
