//! Turns in which another harness does the work.

use serde_json::json;

use crate::agent::context::prompts;
use crate::agent::services::SharedServices;
use crate::agent::session::Session;
use crate::agent::session::journal::JournalState;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::WorkResult;
use crate::agent::turn::context::{Origin, TurnContext};
use crate::config::Settings;
use crate::extensions::harness::{self, Run};
use crate::protocol::*;
use crate::store::lists;
use crate::tools::{Supervisor, ToolOutput};
use crate::workspace::process::live_command::Progress;
use crate::workspace::process::output::abridge_characters;
use crate::workspace::snapshots::ChangeScope;

pub fn installed(settings: &Settings) -> Vec<Harness> {
    Harness::ALL.into_iter().filter(|harness| harness::program(*harness, settings).is_ok()).collect()
}

/// Starts a turn in which another harness does the work. A request that cannot start goes back to the draft.
pub fn begin(session: &mut Session, journal: &mut JournalState, mut request: HarnessRequest) -> Result<(), String> {
    session.services.settings.keys.mask(&mut request.request);
    let prepared = prepare(&request, journal.status().policy, &session.services);
    let (run, model) = prepared.inspect_err(|_| journal.emit(EventKind::Returned(request.line())))?;
    let turn = session.open_turn(journal, &request.request);
    journal.add(Body::Request(request.line()));
    // The note is stored before the worker starts, so that the model hears of it after a crash too.
    if request.is_worker {
        journal.append_note(Note::fact(prompts::worker_began(request.harness)));
    }
    session.announce_writing(journal, request.is_worker);
    let work = session.start_turn(journal, turn, Origin::User, move |cx| carry_out(cx, request, run, model));
    work.takes_steering = false;
    Ok(())
}

/// Checks that the harness may and can run, and returns its run with the name of its model.
fn prepare(
    harness_request: &HarnessRequest,
    policy: Policy,
    services: &SharedServices,
) -> Result<(Run, String), String> {
    let settings = &services.settings;
    let harness = harness_request.harness;
    let objection = match policy {
        Policy { each_command: true, .. } => Some("the sysadmin profile asks before each command"),
        Policy { read_only: true, .. } => Some("the session is read-only"),
        Policy { edits: Permission::Deny, .. } => Some("edits are denied"),
        Policy { commands: Permission::Deny, .. } => Some("commands are denied"),
        _ => None,
    };
    if let Some(reason) = objection.filter(|_| harness_request.is_worker) {
        return Err(format!("No worker can run, as {reason}. /{} consults without the !", harness.name()));
    }
    harness::program(harness, settings).map_err(|error| {
        let others: Vec<_> = installed(settings).iter().map(|other| format!("/{}", other.name())).collect();
        if others.is_empty() { error.to_string() } else { format!("{error}. Installed: {}", others.join(", ")) }
    })?;
    let model = match harness {
        Harness::OpenCode => {
            opencode_model(services)?.ok_or("OpenCode has no model yet. /opencode alone lets you choose one")?
        }
        _ => harness::choice(harness, settings).model.clone(),
    };
    Ok((Run::new(harness_request, &model, settings).map_err(|error| format!("{error:#}"))?, model))
}

/// Returns OpenCode's model: the one chosen in this run, else the one in the settings, else the one last chosen in
/// the workspace.
pub fn opencode_model(services: &SharedServices) -> Result<Option<String>, String> {
    let Settings { home, workspace, harnesses, .. } = &*services.settings;
    let named = services
        .opencode_model
        .lock()
        .clone()
        .or(Some(harnesses.opencode.model.clone()).filter(|name| !name.is_empty()));
    match (named, home) {
        (None, Some(home)) => {
            Ok(lists::load(home, lists::OPENCODE_MODEL, workspace).map_err(|error| error.to_string())?.pop())
        }
        (named, _) => Ok(named),
    }
}

async fn carry_out(cx: TurnContext, harness_request: HarnessRequest, mut run: Run, model: String) -> WorkResult {
    let HarnessRequest { harness, is_worker, request } = &harness_request;
    let settings = cx.settings();
    // The run was planned for the checkout, before it was known whether the turn would be in a worktree.
    if !cx.session.place.is_checkout() {
        let in_worktree = Settings { workspace: cx.tool_context.workspace.root().to_owned(), ..settings.clone() };
        run = match Run::new(&harness_request, &model, &in_worktree) {
            Ok(run) => run,
            Err(error) => return WorkResult::Failed(format!("{error:#}")),
        };
    }
    let (role, doing) =
        if *is_worker { (QuoteRole::Worker, "working") } else { (QuoteRole::Consultation, "consulting, read-only") };
    let card = ToolCard {
        by_user: true,
        arguments: vec![("model".into(), model)],
        ..ToolCard::new(harness.name(), doing.into())
    };
    let card = Card::add(&cx, card);
    let began = std::time::Instant::now();
    card.announce(&json!({"request": request}));
    card.starting(is_worker.then_some(ChangeScope::Everything)).await;
    cx.journal()
        .lock()
        .emit(EventKind::Activity(Activity::SubAgent { who: harness.title().into(), doing: doing.into() }));
    let result = if cx.tool_context.cancel.is_cancelled() {
        Ok(None)
    } else {
        let show_time = |elapsed| card.progress(Progress { elapsed, ..Progress::default() });
        run.answer(&show_time, &cx.tool_context.cancel).await
    };
    card.finished().await;

    let has_answered = matches!(result, Ok(Some(_)));
    let limits = &settings.harnesses;
    let (outcome, mut text, mut complaint) = match result {
        Ok(Some((answer, complaint))) => ("answered", answer, complaint),
        Ok(None) => ("stopped", "Stopped before it had answered.".to_owned(), String::new()),
        Err(error) => ("failed", format!("{error:#}"), String::new()),
    };
    for text in [&mut text, &mut complaint] {
        settings.keys.mask(text);
    }
    let text = abridge_characters(&text, limits.max_output);
    let mut journal = cx.journal().lock();
    let hint = if *is_worker { "; /diff shows what it changed, and /undo takes that back" } else { "" };
    let report = ToolOutput {
        succeeded: has_answered,
        elapsed: Some(began.elapsed()),
        shown: Some(StyledOutput::plain(complaint)),
        ..ToolOutput::success(format!("{outcome}{hint}"), text.clone())
    };
    card.close(&report, &mut journal);
    // How far a worker has come matters even if it has failed.
    if has_answered || *is_worker {
        let [request, result] = [(request, limits.max_request), (&text, limits.max_history)]
            .map(|(text, most)| abridge_characters(text, most));
        journal.append_note(Note::fact(prompts::harness_result(&harness_request, &request, &result)));
    }
    if has_answered {
        let heading = format!("{} {} · untrusted", harness.title(), if *is_worker { "reports" } else { "advises" });
        journal.add(Body::Quote(Quote { role, heading, text: text.clone(), harness: Some(harness.name().to_owned()) }));
        WorkResult::Answered(Outcome::Complete, text)
    } else if cx.tool_context.cancel.is_cancelled() {
        WorkResult::Stopped
    } else {
        WorkResult::Failed(text)
    }
}
