//! `zcoder-gui sessions`: list, export and delete.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Arg, ArgMatches, Command};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::{print, switch};
use crate::agent;
use crate::agent::session::{deletion, redaction};
use crate::config::{NO_HOME, Settings};
use crate::frontends::headless::{self, report, warn};
use crate::protocol::*;
use crate::store::{self, Contents, Database, Direction, Header, Store};
use crate::workspace::Workspace;
use crate::workspace::snapshots::Snapshots;

pub fn command() -> Command {
    let id = Arg::new("id").value_name("ID").required(true);
    let json = switch("json", "Print JSON");
    Command::new("sessions").about("List, export or delete saved sessions").subcommand_required(true).subcommands([
        Command::new("list")
            .about("List the sessions of the workspace and profile, newest first")
            .args([json.clone(), switch("all", "Of every workspace and profile")]),
        Command::new("export").about("Print a session as Markdown").args([id.clone(), json]),
        Command::new("delete").about("Delete a session, with its pictures, snapshots, prompts and traces").arg(id),
    ])
}

pub fn run(settings: &Settings, flags: &ArgMatches) -> Result<()> {
    let (verb, flags) = flags.subcommand().context("no subcommand")?;
    let folder = settings.sessions.as_deref().context(NO_HOME)?;
    let file = folder.join(store::FILE);
    // Looking must not leave a store behind.
    let opened = if file.try_exists()? { Database::open(folder) } else { Database::in_memory() };
    let unreadable = |error| anyhow!("{}: {error}", file.display());
    let database = opened.map_err(unreadable)?;
    if verb == "list" {
        let scope = Some(agent::scope(settings)).filter(|_| !flags.get_flag("all"));
        let headers = database.headers(scope.as_ref()).map_err(unreadable)?;
        return print(&list(&headers, flags.get_flag("json"), scope.is_none()));
    }

    let id = SessionId(flags.get_one::<String>("id").context("no id")?.clone());
    let header = database.header(&id).map_err(unreadable)?;
    let header = header.with_context(|| store::no_such_session(&id))?;
    let mut store = Store::open(Some(folder));
    let is_live = !store.claim(&id);
    if verb == "delete" {
        ensure!(!is_live, "session {id} is open in another zcoder-gui. Leave it there first.");
        let typed = deletion::typed_texts(&database, &id).map_err(unreadable)?;
        store.delete(&id).map_err(anyhow::Error::msg)?;
        erase_remains(settings, folder, header, &typed);
        return Ok(());
    }
    // An export may take a while, and must not keep a window from opening the session.
    drop(store);
    print(&exported(&database, &header, is_live, flags.get_flag("json")).map_err(unreadable)?)
}

/// Removes what a deleted session has left outside the store in `folder`, and warns of all that stays.
fn erase_remains(settings: &Settings, folder: &Path, Header { id, scope, .. }: Header, typed: &HashSet<String>) {
    // The session may be another project's.
    let settings = &Settings { workspace: scope.workspace.clone(), ..settings.clone() };
    if let Err(error) = deletion::erase(settings, &id, typed) {
        warn(format!("{error:#}"));
    }
    match agent::forget_worktree(settings, &id) {
        Ok(None) => {}
        Ok(Some(kept)) => report(&kept),
        Err(error) => warn(format!("its worktree stays: {error:#}")),
    }
    let workspace = Workspace::new(scope.workspace, None, None);
    if let Err(error) = Snapshots::new(workspace, Some(folder), settings.undo, id).forget() {
        warn(format!("its snapshots stay until they are pruned: {error:#}"));
    }
}

/// Returns a whole session as Markdown or JSON. Unless it `is_live`, what a crash has left unfinished is marked so.
fn exported(database: &Database, header: &Header, is_live: bool, as_json: bool) -> store::Result<String> {
    let mut entries: Vec<_> = database.read_entries(&header.id, Direction::OldestFirst, |all| all.collect())?;
    database.load_contents(&header.id, entries.iter_mut().flat_map(|entry| &mut entry.attachments))?;
    if !is_live {
        for entry in &mut entries {
            entry.body.interrupt();
        }
    }
    if as_json {
        return Ok(format!("{:#}\n", whole_json(database, header, &entries)?));
    }
    let entries = entries.into_iter().map(|entry| redaction::for_export(entry, None));
    Ok(format!("# {}\n\n{}", shown_title(&header.title), export(entries, |_| Folds::ALL_OPEN)))
}

fn list(headers: &[Header], as_json: bool, with_scope: bool) -> String {
    if as_json {
        return format!("{:#}\n", headers.iter().map(header_json).collect::<Value>());
    }
    let id_width = headers.iter().map(|header| header.id.0.len()).max().unwrap_or(0);
    let model_width = headers.iter().map(|header| header.model.len()).max().unwrap_or(0);
    let row = |Header { id, model, title, updated, scope, .. }: &Header| {
        let time = timestamp(*updated).to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string();
        let place =
            if with_scope { format!("  ({}, {})", scope.workspace.display(), scope.profile) } else { String::new() };
        format!("{:id_width$}  {time}  {model:model_width$}  {}{place}\n", id.0, shown_title(title))
    };
    headers.iter().map(row).collect()
}

fn timestamp(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

fn header_json(header: &Header) -> Value {
    json!({
        "id": header.id.0,
        "title": header.title,
        "provider": header.provider,
    "model": header.model,
        "created_at": format!("{:.3}", timestamp(header.created)),
        "updated_at": format!("{:.3}", timestamp(header.updated)),
        "workspace": header.scope.workspace.to_string_lossy(),
        "profile": header.scope.profile,
    })
}

fn whole_json(database: &Database, header: &Header, entries: &[Entry]) -> store::Result<Value> {
    let mut session = header_json(header);
    let entry = |entry: &Entry| {
        let mut call = database.call(&header.id, entry.id)?;
        let entry = redaction::for_export(entry.clone(), call.as_mut());
        Ok(headless::json::entry(&entry, call))
    };
    session["entries"] = entries.iter().map(entry).collect::<store::Result<_>>()?;
    let Contents { queue, agenda, .. } = database.contents(&header.id)?;
    session["goal"] = json!(agenda.goal);
    session["plan"] = json!(agenda.plan);
    session["read_only"] = header.read_only.into();
    let queue = queue.into_iter();
    session["queue"] = queue.map(|input| json!({"id": input.id, "mode": input.delivery, "text": input.text})).collect();
    Ok(session)
}
