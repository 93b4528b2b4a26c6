//! Commands that run in the background, until they end or the process does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use crate::agent::panic_guard::guarded;
use crate::config::ApiKeys;
use crate::protocol::{CommandOutput, InfoRow, SessionId, SetupOption, SetupPrompt, owned_sections};
use crate::tools::{CommandIo, CommandSpec, Context, TaskAction, ToolOutput};
use crate::util::one_line;

const MAX_TASKS: usize = 32;
const NAME_PREFIX: &str = "task-";
/// The longest wait for a task's first output, and for more of it when the model asks.
const START_WAIT: Duration = Duration::from_secs(3);
const READ_WAIT: Duration = Duration::from_secs(10);
/// Output comes in bursts, and a pause this long counts as the end of one.
const OUTPUT_PAUSE: Duration = Duration::from_millis(700);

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

/// One background command, with its result once it has ended.
pub struct BackgroundTask {
    pub name: String,
    pub line: String,
    pub report: Option<ToolOutput>,
    pub cancel: CancellationToken,
    session: SessionId,
    began: Instant,
    io: Arc<CommandIo>,
    has_ended: CancellationToken,
}

impl BackgroundTask {
    /// Returns whether this is the task's name or number.
    fn is_called(&self, name: &str) -> bool {
        name.trim().trim_start_matches(NAME_PREFIX) == self.name.trim_start_matches(NAME_PREFIX)
    }

    fn state(&self) -> String {
        let running = || format!("running for {}s", self.began.elapsed().as_secs());
        self.report.as_ref().map_or_else(running, |report| report.outcome.clone())
    }
}

impl BackgroundTasks {
    pub fn has_room(&self) -> Result<()> {
        let running = self.list.lock().tasks.iter().filter(|task| task.report.is_none()).count();
        anyhow::ensure!(running < MAX_TASKS, "{MAX_TASKS} background tasks are running already");
        Ok(())
    }

    /// Starts a command in the background, and returns the task's name. `at_end` runs after the command, and before
    /// anybody learns that it has ended.
    pub fn start(
        &self,
        command: CommandSpec,
        context: &Context,
        journal: &Journal,
        at_end: impl Future<Output = ()> + Send + 'static,
    ) -> String {
        let mut state = journal.lock();
        let mut list = self.list.lock();
        list.started += 1;
        let name = format!("{NAME_PREFIX}{}", list.started);
        let context = Context { cancel: CancellationToken::new(), ..context.clone() };
        let io = Arc::new(CommandIo::new(&context));
        let has_ended = CancellationToken::new();
        list.tasks.push(BackgroundTask {
            name: name.clone(),
            line: command.line.clone(),
            report: None,
            cancel: context.cancel.clone(),
            session: state.id().clone(),
            began: Instant::now(),
            io: io.clone(),
            has_ended: has_ended.clone(),
        });
        state.update_status(|status| status.tasks += 1);

        let own_name = name.clone();
        let journal = journal.clone();
        let shared = self.list.clone();
        let ended = self.ended.clone();
        tokio::spawn(async move {
            let _ends = has_ended.drop_guard();
            let result = guarded(command.run(&io, &context, None)).await.map_err(anyhow::Error::msg);
            let report = ToolOutput::of(result.flatten(), &context);
            // A crash there must not keep the result back.
            let _ = guarded(at_end).await;
            if let Some(task) = shared.lock().tasks.iter_mut().find(|task| task.name == own_name) {
                task.report = Some(report);
            }
            journal.lock().update_status(|status| status.tasks -= 1);
            ended.notify_one();
        });
        name
    }

    /// Reports the first output of a task that has just been started, or its result if it ends that soon. `outlook`
    /// says what becomes of it.
    pub async fn first_output(
        &self,
        name: &str,
        session: &SessionId,
        outlook: &str,
        context: &Context,
    ) -> Result<ToolOutput> {
        let io = self.wait_for_output(name, session, START_WAIT, context).await?;
        if let Some(report) = self.take(|task| task.name == name).and_then(|task| task.report) {
            return Ok(report);
        }
        let heading = format!("Started as {name}. Output so far:");
        let output = io.report_unread(format!("started as {name}"), &heading, context);
        // A small model heeds best what comes last.
        let advice = format!("For more output, call task with id {name} and action read. The action stop ends it.");
        Ok(ToolOutput {
            text: format!("{}\n[It is still running. {advice} {outlook}]", output.text.trim_end()),
            ..output
        })
    }

    /// Carries out a call of the `task` tool. A task that is found ended is forgotten, as the model now has its result.
    pub async fn act(
        &self,
        name: &str,
        action: TaskAction,
        session: &SessionId,
        context: &Context,
    ) -> Result<ToolOutput> {
        let io = match action {
            TaskAction::Read => self.wait_for_output(name, session, READ_WAIT, context).await?,
            TaskAction::Stop => {
                let (io, has_ended) = self.find(name, session)?;
                self.cancel(name);
                has_ended.cancelled().await;
                io
            }
        };
        let ended = self.take(|task| task.is_called(name)).and_then(|task| task.report);
        let has_news = io.live.recording().has_unread();
        let (outcome, heading) = match &ended {
            Some(report) => (report.outcome.clone(), format!("It has ended: {}.", report.outcome)),
            None if has_news => ("still running".to_owned(), "Still running. New output:".to_owned()),
            None => ("no new output".to_owned(), "Still running, with no new output.".to_owned()),
        };
        Ok(ToolOutput { has_waited: has_news, ..io.report_unread(outcome, &heading, context) })
    }

    /// Returns the output of one of a session's tasks, and the token that tells of its end.
    fn find(&self, name: &str, session: &SessionId) -> Result<(Arc<CommandIo>, CancellationToken)> {
        let list = self.list.lock();
        let own: Vec<_> = list.tasks.iter().filter(|task| task.session == *session).collect();
        let names: Vec<_> = own.iter().map(|task| task.name.as_str()).collect();
        match own.iter().find(|task| task.is_called(name)) {
            Some(task) => Ok((task.io.clone(), task.has_ended.clone())),
            None if own.is_empty() => bail!("no background task is running."),
            None => bail!("there is no such task. The id is one of: {}.", names.join(", ")),
        }
    }

    async fn wait_for_output(
        &self,
        name: &str,
        session: &SessionId,
        limit: Duration,
        context: &Context,
    ) -> Result<Arc<CommandIo>> {
        let (io, has_ended) = self.find(name, session)?;
        tokio::select! {
            () = io.live.until_output_pauses(OUTPUT_PAUSE) => {}
            () = has_ended.cancelled() => {}
            () = tokio::time::sleep(limit) => {}
            () = context.cancel.cancelled() => {}
        }
        Ok(io)
    }

    /// Returns whether a session has a task that runs, or whose result waits to be delivered.
    pub fn has_any(&self, session: &SessionId) -> bool {
        self.list.lock().tasks.iter().any(|task| task.session == *session)
    }

    pub fn take_ended(&self, session: &SessionId) -> Option<BackgroundTask> {
        self.take(|task| task.session == *session)
    }

    /// Removes the first of the wanted tasks that has ended.
    fn take(&self, is_wanted: impl Fn(&BackgroundTask) -> bool) -> Option<BackgroundTask> {
        self.list.lock().tasks.extract_if(.., |task| task.report.is_some() && is_wanted(task)).next()
    }

    /// Stops the task with this name or number, or `all`. Returns how many it stopped.
    pub fn cancel(&self, name: &str) -> usize {
        let list = self.list.lock();
        let is_meant = |task: &&BackgroundTask| task.report.is_none() && (name == "all" || task.is_called(name));
        let meant: Vec<_> = list.tasks.iter().filter(is_meant).collect();
        for task in &meant {
            task.cancel.cancel();
        }
        meant.len()
    }

    /// Stops and forgets the tasks of a deleted session, whose results would have nowhere to go.
    pub fn abandon(&self, session: &SessionId) {
        for task in self.list.lock().tasks.extract_if(.., |task| task.session == *session) {
            task.cancel.cancel();
        }
    }

    pub async fn stop_all(&self) {
        self.cancel("all");
        let endings: Vec<_> = self.list.lock().tasks.iter().map(|task| task.has_ended.clone()).collect();
        for has_ended in endings {
            has_ended.cancelled().await;
        }
    }

    /// Returns a task for the client to watch: its terminal, or without a window its last lines.
    pub fn open(&self, name: &str, keys: &ApiKeys) -> Option<CommandOutput> {
        let list = self.list.lock();
        let BackgroundTask { name, line, io, .. } = list.tasks.iter().find(|task| task.is_called(name))?;
        Some(match io.terminal.clone() {
            Some(terminal) => CommandOutput::Task { name: name.clone(), line: line.clone(), terminal },
            None => CommandOutput::Done(last_lines(io, keys)),
        })
    }

    pub fn report(&self, current: &SessionId, keys: &ApiKeys) -> CommandOutput {
        let list = self.list.lock();
        if list.tasks.is_empty() {
            return CommandOutput::Done("No background task is running".into());
        }
        let describe = |task: &BackgroundTask| {
            let place = if task.session == *current { "" } else { ", in another session" };
            let last_lines = last_lines(&task.io, keys);
            let last_line = last_lines.lines().next_back().unwrap_or_default();
            InfoRow::new(&task.name, format!("{}{place}: {}\n{last_line}", task.state(), task.line).trim_end())
        };
        let option = |task: &BackgroundTask, label: &str, verb: &str| {
            let option = SetupOption::new(format!("{label} {}", task.name), one_line(&task.line), "tasks");
            option.with_argument(format!("{verb} {}", task.name))
        };
        let watches = list.tasks.iter().map(|task| option(task, "Watch", "open"));
        let stops = list.tasks.iter().filter(|task| task.report.is_none()).map(|task| option(task, "Stop", "cancel"));
        let commands = vec![
            InfoRow::new("/tasks open ID", "shows one as it runs"),
            InfoRow::new("/tasks cancel ID", "stops one; ID can be all"),
        ];
        let sections = vec![("Background tasks", list.tasks.iter().map(describe).collect()), ("Commands", commands)];
        CommandOutput::Inspector {
            title: "Tasks".to_owned(),
            sections: owned_sections(sections),
            actions: SetupPrompt {
                title: "Tasks".to_owned(),
                text: String::new(),
                options: watches.chain(stops).collect(),
            },
        }
    }
}

fn last_lines(io: &CommandIo, keys: &ApiKeys) -> String {
    let mut text = io.live.recording().preview().text;
    keys.mask(&mut text);
    text
}
