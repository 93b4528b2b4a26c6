//! One round of hooks in a turn: the snapshots around it, and showing what has come of it.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;

use super::changes::{HookChanges, WrittenFiles};
use super::launch::Launch;
use crate::agent::session::journal::{Journal, Observed};
use crate::agent::session::tool_card;
use crate::agent::turn::context::TurnContext;
use crate::extensions::hooks::{Answer, Event, Hook};
use crate::protocol::*;
use crate::tools::{Context, ToolOutput};
use crate::util::{blocking, counted, one_line};
use crate::workspace::WorkspacePath;
use crate::workspace::process::output::abridge;
use crate::workspace::snapshots::{ChangeScope, ShellUse};

const MAX_LABEL_CHARS: usize = 80;

/// Returns the name by which the user knows a hook: the start of its command.
pub fn label(hook: &Hook) -> String {
    let line = one_line(&hook.line());
    let start: String = line.chars().take(MAX_LABEL_CHARS).collect();
    if start.len() < line.len() { start + "…" } else { start }
}

/// Returns what the user is told of an answer, whatever the event.
pub fn notices(hook: &Hook, answer: &Answer) -> Vec<Notice> {
    let event = hook.event.name();
    let failure = answer.failure.iter().map(|cause| format!("The {event} hook `{}` failed: {cause}", label(hook)));
    let message = answer.for_user.iter().map(|text| format!("A {event} hook says: {text}"));
    failure.map(Notice::warning).chain(message.map(Notice::info)).collect()
}

/// Returns a hook's words as the model gets them, cut to fit its window.
pub fn for_model(heading: &str, text: &str, cx: &TurnContext) -> String {
    let limit = cx.model.fit(cx.tool_context.clone()).output_limit / 2;
    format!("[{heading}]\n{}", abridge(text, limit))
}

/// Runs the hooks of an event for each of the inputs in turn, and returns the answers of those that are waited for.
/// `written` are the files that the model has just written.
pub async fn run(event: Event, inputs: &[Value], written: Vec<WorkspacePath>, cx: &TurnContext) -> Vec<Answer> {
    let in_force = cx.session.hooks.in_force();
    let rounds: Vec<_> = inputs.iter().map(|input| (input, in_force.matching(event, input))).collect();
    if rounds.iter().all(|(_, hooks)| hooks.is_empty()) || cx.tool_context.cancel.is_cancelled() {
        return Vec::new();
    }
    let seen_files = cx.journal().lock().seen_files();
    let context = cx.model.fit(Context { seen_files, ..cx.tool_context.clone() });
    let activity = cx.journal().lock().activity().cloned();
    let owned = context.clone();
    let written = blocking(move || Ok(WrittenFiles::read(written, &owned))).await;
    cx.recorder.before_change(ChangeScope::Everything, &context.cancel).await;
    let mut answers = Vec::new();
    let mut labels = BTreeSet::new();
    for (input, hooks) in rounds.into_iter().take_while(|_| !context.cancel.is_cancelled()) {
        let launches = hooks.into_iter().map(|hook| Launch::new(hook, input, &cx.session, &context));
        let (detached, awaited): (Vec<_>, Vec<_>) = launches.partition(|launch| launch.hook.is_async);
        for launch in detached {
            detach(launch, cx).await;
        }
        labels.extend(awaited.iter().map(|launch| label(&launch.hook)));
        answers.extend(run_together(awaited, cx.journal()).await);
    }
    let observed = cx.recorder.after_change(ShellUse { command: None, shells: cx.services().shells.activity() }).await;
    let observed = if let Observed::Changed(paths) = observed { paths } else { Vec::new() };
    let told = cx.session.hooks.session.lock().changed.clone();
    let compare = move || written?.compare(observed, |path| told.contains(path), &context);
    let subject = format!("{} · {}", event.name(), Vec::from_iter(labels).join(" · "));
    report_changes(blocking(compare).await.unwrap_or_default(), subject, cx);
    if let Some(activity) = activity {
        cx.journal().lock().emit(EventKind::Activity(activity));
    }
    answers
}

/// Runs hooks at the same time, and shows which of them the turn still waits for.
async fn run_together(launches: Vec<Launch>, journal: &Journal) -> Vec<Answer> {
    let name = |launch: &Launch| launch.hook.status_message.clone().unwrap_or_else(|| label(&launch.hook));
    let running = Mutex::new(Vec::from_iter(launches.iter().map(name)));
    let show = || {
        if let Some(name) = running.lock().first() {
            journal.lock().emit(EventKind::Activity(Activity::Tool(format!("hook {name}"))));
        }
    };
    show();
    let run = async |launch: Launch| {
        let own_name = name(&launch);
        let hook = launch.hook.clone();
        let answer = launch.run().await;
        running.lock().retain(|name| *name != own_name);
        show();
        for notice in notices(&hook, &answer) {
            journal.lock().add(Body::Notice(notice));
        }
        answer
    };
    join_all(launches.into_iter().map(run)).await
}

/// Starts a hook that nothing waits for. Its changes are recorded as a background task's are.
async fn detach(launch: Launch, cx: &TurnContext) {
    let record = cx.recorder.begin_task(launch.hook.line(), launch.directory()).await;
    let cx = cx.clone();
    tokio::spawn(async move {
        let hook = launch.hook.clone();
        let answer = launch.detached().run().await;
        if let Some(record) = record {
            cx.recorder.end_task(record, ShellUse { command: None, shells: cx.services().shells.activity() }).await;
        }
        for text in answer.for_model.iter().chain(&answer.objection) {
            cx.session.hooks.add_note(for_model("A hook that ran in the background says:", text, &cx));
        }
        for notice in notices(&hook, &answer) {
            cx.journal().root().lock().notify(notice);
        }
    });
}

/// Puts the changes in the turn's record, and tells the model and the user of those that are news.
fn report_changes(HookChanges { paths, diffs, note }: HookChanges, subject: String, cx: &TurnContext) {
    cx.session.hooks.session.lock().changed.extend(paths.iter().cloned());
    cx.journal().lock().update_log(|log| log.add_files(&paths));
    let Some(note) = note else { return };
    cx.session.hooks.add_note(note);
    let others = paths.iter().filter(|path| diffs.iter().all(|diff| diff.path != **path));
    let shown = Some(StyledOutput::plain(Vec::from_iter(others.map(String::as_str)).join("\n")));
    let outcome = format!("{} changed", counted(paths.len(), "file"));
    let output = ToolOutput { diffs, shown, ..ToolOutput::success(outcome, String::new()) };
    let card = ToolCard::new("hook", subject).of_kind(ToolKind::Other);
    cx.session.hooks.news.lock().cards.push(tool_card::closed(card, &output));
}
