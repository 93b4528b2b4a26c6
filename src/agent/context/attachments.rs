//! Gathers what the model should know before it reads a request: the project's state, and the files in question.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;

use super::project::mcp_resources;
use super::prompts;
use crate::agent::models::active_model::{ModelSetup, Role};
use crate::agent::turn::context::TurnContext;
use crate::agent::turn::hooks::TurnHook;
use crate::agent::turn::intent::Intent;
use crate::agent::turn::tool_calls::Batch;
use crate::agent::turn::user_request::UserRequest;
use crate::protocol::{Attachment, History, Message, Note};
use crate::tools::READ_FILE;
use crate::util::blocking;
use crate::workspace::WorkspacePath;
use crate::workspace::git::{self, Repository};
use crate::workspace::project_files::ProjectFiles;
use crate::workspace::relevance::{self, Query, Selection};
use crate::workspace::syntax::Source;

/// The share of the window that files may take.
const WINDOW_PERCENT: u32 = 30;
const MAX_BYTES: usize = 48 << 10;
/// The map takes a byte for each so many tokens of the window.
const WINDOW_TOKENS_PER_MAP_BYTE: usize = 20;
const MAX_MAP_BYTES: usize = 2000;
const MAX_MODIFIED_NAMES: usize = 8;
const GIT_TIMEOUT: Duration = Duration::from_secs(2);

/// The hook that tells the model of the project, and shows it the files that a request is about.
pub struct Attachments;

#[async_trait]
impl TurnHook for Attachments {
    async fn before_prompt(&mut self, request: &mut UserRequest, setup: &ModelSetup, cx: &TurnContext) -> Option<Note> {
        gather(request, cx, setup).await
    }
}

/// Returns the note that goes before the request, if there is anything new to tell. Each file is shown as a read.
async fn gather(request: &mut UserRequest, cx: &TurnContext, setup: &ModelSetup) -> Option<Note> {
    let (history, max_bytes) = {
        let journal = cx.journal().lock();
        let history = journal.history();
        let budget = cx.model.budget(setup, &journal);
        // Files must not be what sets off a compaction.
        let free = budget.threshold().saturating_sub(budget.estimate(setup.request_size(&history)));
        (history, budget.bytes(budget.percent(WINDOW_PERCENT).min(free / 2)).min(MAX_BYTES))
    };
    let (mut files, rest_of_request) = read_resources(&request.text, max_bytes, cx).await;
    // The model has no other way to a resource, so those that are mentioned go in any case.
    if !cx.settings().attaches_context {
        return (!files.is_empty()).then(|| Note::fact(prompts::attachments(&files)));
    }
    let max_bytes = max_bytes.saturating_sub(files.iter().map(String::len).sum());
    let has_replies = history.messages.iter().any(|message| matches!(message, Message::Assistant { .. }));
    let is_first = history.checkpoint.is_none() && !has_replies;
    let workspace = cx.tool_context.workspace.clone();
    // A home folder is no project, and too large to look through.
    let is_project = !cx.settings().is_home_or_root();
    let wants_uses = request.removes;
    // Later requests mostly concern what the model has seen, unless it does not look for itself.
    let guesses = is_first || (cx.model.edits_in_text() && request.intent != Intent::Unclear);
    let max_map_bytes = (setup.window as usize / WINDOW_TOKENS_PER_MAP_BYTE).min(MAX_MAP_BYTES);
    let looking = blocking(move || {
        let files = if is_project { ProjectFiles::scan(&workspace) } else { ProjectFiles { paths: Vec::new() } };
        let query = Query { request: &rest_of_request, max_bytes, guesses, wants_uses };
        Ok((files.map(max_map_bytes), relevance::select(&workspace, &files, &query)))
    });
    let (map, mut selections) = cx.tool_context.cancel.run_until_cancelled(looking).await?.ok()?;
    // A hook that records requests has just written this one's very words into its file, beside earlier sessions'.
    let seen_files = cx.journal().lock().seen_files();
    selections.retain(|Selection { path, .. }| {
        let is_named = path.rsplit('/').next().is_some_and(|name| request.text.contains(name));
        let is_seen = || cx.tool_context.workspace.resolve(path).is_ok_and(|path| seen_files.has(&path));
        !cx.session.hooks.have_changed(path) || is_named || is_seen()
    });

    let mut sections = Vec::new();
    if is_first {
        let date = jiff::ZonedDateTime::now().date().to_string();
        let overview = prompts::overview(&date, &git_state(cx).await, &map);
        sections.extend(Some(overview).filter(|overview| !has_seen(&history, overview)));
    }
    // A session can enter its worktree after its first request, and a compaction can drop the note.
    if cx.model.role == Role::Main && !cx.session.place.is_checkout() && !knows_of_worktree(&history) {
        sections.push(prompts::IN_WORKTREE.to_owned());
    }
    // A model that edits in text copies out all that it is shown, and a docstring can be most of that.
    let is_about_docs = ["doc", "comment"].iter().any(|word| request.text.to_lowercase().contains(word));
    let omits_docs = cx.model.edits_in_text() && request.intent == Intent::Change && !is_about_docs;
    let mut pictures = Vec::new();
    let may_read = cx.model.role.tool_filter().allows(READ_FILE);
    for selection in selections.into_iter().filter(|_| may_read) {
        let (section, picture) = read(&selection, omits_docs, &history, cx).await;
        if picture.is_empty() {
            request.add_file(&selection.path);
        }
        files.extend(section);
        pictures.extend(picture);
    }
    if !files.is_empty() {
        sections.push(prompts::attachments(&files));
    }
    (!sections.is_empty()).then(|| Note { attachments: pictures, ..Note::fact(sections.join("\n")) })
}

/// Returns a section for each MCP resource that the request mentions, and the request without those mentions, parts
/// of which would pass for paths.
async fn read_resources(request: &str, max_bytes: usize, cx: &TurnContext) -> (Vec<String>, String) {
    // A sub-agent's request is a model's, which may not choose what is read from a server.
    let mut mentions =
        if cx.model.role == Role::Main { cx.model.project_context.resource_mentions(request) } else { Vec::new() };
    let mut rest = request.to_owned();
    for mention in mentions.iter().rev() {
        rest.replace_range(mention.bytes.clone(), "");
    }
    let mut seen = HashSet::new();
    mentions.retain(|mention| seen.insert(mention.label()));
    // Files that are mentioned too keep a share.
    let shares = mentions.len() + usize::from(rest.contains('@'));
    let mut room = max_bytes;
    let mut sections = Vec::new();
    for (index, mention) in mentions.iter().enumerate() {
        if cx.tool_context.cancel.is_cancelled() {
            break;
        }
        let tool_output = mcp_resources::read(mention, room / (shares - index), cx).await;
        room = room.saturating_sub(tool_output.text.len());
        sections.push(prompts::attachment(&mention.label(), None, &tool_output.text));
    }
    (sections, rest)
}

async fn git_state(cx: &TurnContext) -> String {
    let workspace = &cx.tool_context.workspace;
    let modified = async {
        let changed = Repository::open(workspace, &cx.tool_context.cancel)
            .await?
            .changed(&WorkspacePath::default())
            .await
            .ok()?;
        Some(changed.into_iter().filter(|file| !file.has_filter).map(|file| file.name).collect::<Vec<_>>())
    };
    let modified = tokio::time::timeout(GIT_TIMEOUT, modified).await.ok().flatten();
    let state = match modified.as_deref() {
        None => String::new(),
        Some([]) => ", clean".to_owned(),
        Some(names) if names.len() <= MAX_MODIFIED_NAMES => format!(", modified: {}", names.join(", ")),
        Some(names) => format!(", {} files modified", names.len()),
    };
    git::status_line(workspace.root()) + &state
}

/// Returns a file's section, unless it cannot be read or the model has this very text already. A picture comes beside it.
async fn read(
    Selection { path, lines }: &Selection,
    omits_docs: bool,
    history: &History,
    cx: &TurnContext,
) -> (Option<String>, Vec<Attachment>) {
    let mut arguments = json!({"path": path});
    if let Some(lines) = lines {
        arguments = json!({"path": path, "start_line": lines.start(), "end_line": lines.end(), "numbered": false});
    }
    let seen_files = cx.journal().lock().seen_files();
    let was_seen = cx.tool_context.workspace.resolve(path).is_ok_and(|path| seen_files.has(&path));
    let tool_output = Batch::new(cx).run_own(READ_FILE, arguments).await;
    if !tool_output.pictures.is_empty() {
        return (Some(tool_output.text), tool_output.pictures);
    }
    if was_seen && has_just_read(history, &tool_output.text) {
        return (None, Vec::new());
    }
    let source = Source::of_file(Path::new(path), &tool_output.text).filter(|_| omits_docs);
    let shortened = source.map(|source| source.without_long_docs());
    if let Some(shortened) = &shortened
        && let Ok(path) = cx.tool_context.workspace.resolve(path)
    {
        cx.journal().lock().seen_files().narrow(&path, shortened);
    }
    let section = prompts::attachment(path, lines.as_ref(), shortened.as_ref().unwrap_or(&tool_output.text));
    ((tool_output.succeeded && !has_seen(history, &section)).then_some(section), Vec::new())
}

/// Returns the messages since the model's last tool call, which could have made it doubt what it saw before.
fn since_last_call(history: &History) -> impl Iterator<Item = &Message> {
    let is_quiet = |message: &&Message| !matches!(message, Message::Assistant { calls, .. } if !calls.is_empty());
    history.messages.iter().rev().take_while(is_quiet)
}

/// Returns whether a recent note has shown `text` to the model.
fn has_seen(history: &History, text: &str) -> bool {
    since_last_call(history).any(|message| matches!(message, Message::Note(note) if note.text.contains(text)))
}

/// Returns whether one of the model's last calls has given it exactly `text`.
fn has_just_read(history: &History, text: &str) -> bool {
    since_last_call(history).any(|message| matches!(message, Message::ToolResult { content, .. } if content == text))
}

fn knows_of_worktree(history: &History) -> bool {
    let tells = |message: &Message| matches!(message, Message::Note(note) if note.text.contains(prompts::IN_WORKTREE));
    history.messages.iter().any(tells)
}
