//! Builds the sheets of the slash commands that only report, such as `/status` and `/context`.

use std::cmp::Ordering;

use crate::agent::context::budget::bytes_of;
use crate::agent::context::prompts;
use crate::agent::models::active_model::{ActiveModel, ModelSetup};
use crate::agent::session::journal::JournalState;
use crate::config::own_program;
use crate::protocol::*;

/// Returns the sheet of `/context`. `known` is `None` if the server has not said what the model can do.
pub fn context(model: &ActiveModel, known: Option<&ModelSetup>, journal: &JournalState) -> CommandOutput {
    let assumed = model.assumed_setup();
    let setup = known.unwrap_or(&assumed);
    let budget = model.budget(setup, journal);
    let history = journal.history();
    let bar = |name: &str, tokens: u32| {
        let share = tokens as f32 / budget.window as f32;
        InfoRow { share: Some(share), ..InfoRow::new(name, format!("{tokens:>7} {:>3.0}%", share * 100.0)) }
    };
    let part = |name, is_part: fn(&Message) -> bool| {
        bar(name, budget.tokens(history.messages.iter().filter(|message| is_part(message)).map(bytes_of).sum()))
    };
    let origin = match (known, model.chosen_window) {
        (None, _) => "a fallback estimate, as the server has not answered",
        (_, Some(chosen)) if chosen > setup.window => "all that the model allows",
        (_, Some(_)) => "as set",
        (_, None) => "automatic",
    };
    let basis = match budget.accounting.measured {
        Some(Measurement { size, .. }) if size.picture_tokens > 0 => {
            "3 bytes a token, and pictures by their pixels".to_owned()
        }
        Some(Measurement { size, tokens }) => {
            format!("{:.1} bytes a token, as last counted, plus a tenth", size.bytes as f64 / f64::from(tokens))
        }
        None => "3 bytes a token, until the server has counted".to_owned(),
    };
    let next =
        vec![bar("Estimate", budget.estimate(setup.request_size(&history))), bar("Compacts at", budget.threshold())];
    let mut parts = vec![
        bar("System prompt", budget.tokens(setup.system.len())),
        bar("Tool schemas", budget.tokens(setup.tool_bytes)),
        bar(
            "Checkpoint",
            budget.tokens(history.checkpoint.as_ref().map_or(0, |checkpoint| prompts::checkpoint(checkpoint).len())),
        ),
        part("Requests", |message| matches!(message, Message::User(_) | Message::Note(_))),
        part("Replies", |message| matches!(message, Message::Assistant { .. })),
        part("Tool results", |message| matches!(message, Message::ToolResult { .. })),
    ];
    let picture_tokens = setup.picture_tokens(&history.messages);
    parts.extend((picture_tokens > 0).then(|| bar("Pictures", picture_tokens)));
    let rule = match budget.threshold().cmp(&budget.percent(budget.settings.percent)) {
        Ordering::Less => "Sooner than --compact-at, to leave room for a full reply",
        Ordering::Equal => "At --compact-at",
        Ordering::Greater => "Later than --compact-at, as the last one is recent",
    };
    let rows = vec![
        InfoRow::new("Compaction", rule),
        InfoRow::new("Window", format!("{} tokens, {origin}", setup.window)),
        InfoRow::new("Last reported", budget.accounting.last),
        InfoRow::new("Estimated at", basis),
    ];
    let sections = vec![("The next request, in tokens", next), ("Its parts, each estimated", parts), ("Model", rows)];
    CommandOutput::sheet("Context", sections)
}

pub fn models(models: &[ModelChoice], in_use: &str) -> CommandOutput {
    let row = |model: &ModelChoice| {
        InfoRow::new(
            &model.name,
            format!("{}{}", model.description, if model.name == in_use { " (in use)" } else { "" }),
        )
    };
    CommandOutput::sheet("Models", vec![("Choose one with /model NAME", models.iter().map(row).collect())])
}

pub fn status(chosen: &ActiveModel, quota: Option<String>, journal: &JournalState) -> CommandOutput {
    let settings = &chosen.settings;
    let status = journal.status();
    let accounting = journal.header().accounting;
    let mut model = vec![
        InfoRow::new("Name", &status.model),
        InfoRow::new("Provider", &status.provider),
        InfoRow::new("Server", &status.server),
    ];
    model.extend(status.cautions.iter().map(|caution| InfoRow::new("Caution", caution)));
    if let Readiness::Unavailable(reason) = &status.readiness {
        model.push(InfoRow::new("Unavailable", reason));
    }
    if let Some((used, window)) = status.context_used.zip(status.context_window) {
        model.push(InfoRow::new("Context", format!("about {used} of {window} tokens")));
    }
    if let Some(setup) = chosen.known_setup() {
        model.extend(abilities(chosen, &setup));
    }
    model.extend([InfoRow::new("Last request", accounting.last), InfoRow::new("This session", accounting.total)]);
    model.extend(quota.map(|quota| InfoRow::new("Quota", quota)));
    let project = vec![
        InfoRow::new("Workspace", &status.workspace),
        InfoRow::new("Profile", settings.profile.name()),
        InfoRow::new("Edits", status.policy.edit_label()),
        InfoRow::new("Commands", status.policy.command_label()),
        InfoRow::new("Undo", settings.undo.off.map_or("on".to_owned(), |reason| format!("none: {reason}"))),
    ];
    CommandOutput::sheet("Status", vec![("Model", model), ("Project", project), ("Session", session_rows(journal))])
}

fn abilities(model: &ActiveModel, setup: &ModelSetup) -> [InfoRow; 3] {
    let vision = match setup.info.sees_images {
        Some(true) => "yes",
        Some(false) => "no",
        None => "not stated",
    };
    let longest_reply = match model.max_output(setup) {
        limit if limit < setup.window => format!("{limit} tokens"),
        _ => "what is left of the context".to_owned(),
    };
    [
        InfoRow::new("Longest reply", longest_reply),
        InfoRow::new("Reasoning", setup.info.thinking.describe()),
        InfoRow::new("Vision", vision),
    ]
}

fn session_rows(journal: &JournalState) -> Vec<InfoRow> {
    let saved = match &journal.status().saving {
        Saving::Fails(cause) => format!("no: {cause}"),
        Saving::Elsewhere => "by another zcoder-gui, which has it open".to_owned(),
        Saving::Works if !journal.exists() => "from its first request on".to_owned(),
        Saving::Works => format!("in {}", journal.store_file().unwrap_or_default().display()),
    };
    let title =
        journal.status().title.as_ref().map(|title| InfoRow { is_private: true, ..InfoRow::new("Title", title) });
    let waiting =
        Some(journal.queue().len()).filter(|count| *count > 0).map(|count| InfoRow::new("In the queue", count));
    [Some(InfoRow::new("Id", journal.id())), title, Some(InfoRow::new("Saved", saved)), waiting]
        .into_iter()
        .flatten()
        .collect()
}

pub fn session(model: &ActiveModel, journal: &JournalState) -> CommandOutput {
    let mut rows = session_rows(journal);
    rows.extend(journal.exists().then(|| InfoRow::new("Resume with", resume_command(model, journal.id()))));
    CommandOutput::sheet("Session", vec![("This session", rows)])
}

pub fn resume_command(ActiveModel { settings, server, .. }: &ActiveModel, session: &SessionId) -> String {
    // Only a NUL cannot be quoted, and no path or host has one.
    let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let variables =
        settings.storage_variables.iter().map(|(name, path)| format!("{name}={}", quote(&path.to_string_lossy())));
    let program = own_program();
    let workspace = settings.workspace.to_string_lossy();
    let host = server.host.argument();
    let words = [
        &program,
        "--resume",
        &session.0,
        "--workspace",
        &workspace,
        "--profile",
        settings.profile.name(),
        "--host",
        &host,
    ];
    let provider = ["--provider", &server.name]
        .into_iter()
        .filter(|_| server.name != "ollama" || settings.providers.first.name != "ollama");
    variables.chain(words.into_iter().chain(provider).map(quote)).collect::<Vec<_>>().join(" ")
}

pub fn queue(queue: &[Queued]) -> CommandOutput {
    let waiting = queue.iter().map(|input| InfoRow::new(format!("[{}] {}", input.id, input.label()), &input.text));
    let commands = vec![
        InfoRow::new("/queue resume", "runs those that are held, in order"),
        InfoRow::new("/queue drop ID", "discards one; ID can be all"),
    ];
    CommandOutput::sheet("Queue", vec![("Waiting messages", waiting.collect()), ("Commands", commands)])
}

pub fn plan(plan: &[PlanStep]) -> CommandOutput {
    let steps =
        (1..).zip(plan).map(|(number, step)| InfoRow::new(format!("{} {number}", step.status.mark()), &step.step));
    CommandOutput::sheet("Plan", vec![("Steps", steps.collect())])
}

/// Returns the response to `/debug`. It is a sheet, as a path is too long for a notice and has to be copied.
pub fn trace(text: String) -> CommandOutput {
    let caution =
        InfoRow::new("Caution", "It holds the conversation and what was read. Look it over before you share it.");
    CommandOutput::sheet("Debug", vec![("Tracing", vec![InfoRow::new("Report", text), caution])])
}
