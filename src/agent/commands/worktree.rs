//! The commands that start, merge and manage worktrees.

use std::time::Duration;

use anyhow::Result;

use super::{CommandContext, CommandResult, NextSession, Parsed, as_request, at_once, done, not_done, when_idle};
use crate::agent::turn::context::Origin;
use crate::agent::worktrees::merge;
use crate::protocol::*;
use crate::util::{blocking, counted};
use crate::workspace::worktrees::{InUse, State, Untouched, Worktree};

/// How long a clean-up is waited for. A session that has the lock does not let go of it.
const LOCK_WAIT: Duration = Duration::from_secs(1);

pub fn worktree(name: &str) -> Parsed {
    let name = Some(name.to_owned()).filter(|name| !name.is_empty());
    at_once(move |cx| {
        cx.require(Capability::Forks)?;
        cx.session.services.worktrees().and_then(|worktrees| worktrees.check(name.as_deref())).map_err(not_done)?;
        if cx.journal.exists() || cx.session.is_working() {
            cx.next_session = Some(NextSession::InWorktree(name));
        } else {
            cx.session.place.want_worktree(name, None);
            cx.session.place.show(cx.journal);
        }
        done("The first request makes the worktree")
    })
}

pub fn merge(argument: &str) -> Parsed {
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => as_request(|cx| {
            let turn = open_turn(cx, "/merge")?;
            cx.session.start_turn_unprepared(cx.journal, turn, Origin::User, merge::into_checkout).takes_steering =
                false;
            Ok(None)
        }),
        ["resolve"] => as_request(|cx| {
            let turn = open_turn(cx, "/merge resolve")?;
            cx.journal.tell_mode();
            cx.session.start_turn(cx.journal, turn, Origin::User, merge::resolve);
            Ok(None)
        }),
        ["branch"] => when_idle(|cx| keep_as_branch(cx, None)),
        ["branch", name] => {
            let name = name.to_owned();
            when_idle(move |cx| keep_as_branch(cx, Some(name)))
        }
        _ => Err("nothing, resolve, or branch and perhaps its name"),
    }
}

fn require_worktree(cx: &CommandContext) -> Result<(), OpError> {
    match cx.session.place.worktree() {
        Some(_) => Ok(()),
        None if cx.session.place.is_checkout() => {
            Err("This session works in the checkout, and has nothing to merge".into())
        }
        None => Err("This session has no worktree yet".into()),
    }
}

fn open_turn(cx: &mut CommandContext, line: &str) -> Result<TurnId, OpError> {
    require_worktree(cx)?;
    // The command must not become the title of a session that has no request yet.
    let title = shown_title(&cx.journal.header().title).to_owned();
    let turn = cx.session.open_turn(cx.journal, &title);
    cx.journal.add(Body::Request(line.to_owned()));
    Ok(turn)
}

fn keep_as_branch(cx: &mut CommandContext, name: Option<String>) -> CommandResult {
    require_worktree(cx)?;
    if cx.journal.status().policy.read_only {
        return Err("The session is read-only, so no branch is made".into());
    }
    cx.session.start_work(cx.journal, |session, context| merge::onto_branch(session, context, name));
    Ok(None)
}

pub fn worktrees(argument: &str) -> Parsed {
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => at_once(list),
        ["remove", name] => change(name, Worktree::remove),
        ["restore", name] => change(name, |worktree, lock| worktree.restore(lock, Untouched::Afresh)),
        _ => Err("nothing, remove NAME or restore NAME"),
    }
}

/// Prepares a change to a worktree that no work is using.
fn change(name: &str, change: fn(&Worktree, &InUse) -> Result<String>) -> Parsed {
    let name = name.to_owned();
    at_once(move |cx| {
        let worktree = cx.session.services.worktrees().and_then(|all| all.named(&name)).map_err(not_done)?;
        let is_in_use = cx.session.is_working() || cx.session.services.shells.is_in_worktree_of(&cx.session.id);
        if worktree.session() == cx.session.id.0 && !is_in_use {
            cx.session.place.unlock();
        }
        let locked = move || change(&worktree, &worktree.lock(LOCK_WAIT)?);
        cx.output_later(async move { Ok(CommandOutput::Done(blocking(locked).await.map_err(not_done)?)) })
    })
}

fn list(cx: &mut CommandContext) -> CommandResult {
    let services = cx.session.services.clone();
    let all = services.worktrees()?.list()?;
    if all.is_empty() {
        return done("This project has no worktrees");
    }
    let describe = move |worktree: &Worktree| {
        let id = SessionId(worktree.session().to_owned());
        let header = services.store.with(|store| store.read(&id, |database| database.header(&id)));
        let session = match header.ok().flatten().flatten() {
            Some(header) => format!("“{}”", shown_title(&header.title)),
            None => format!("its session is deleted; /worktree {} goes on with it", worktree.name()),
        };
        let state = worktree.state().map_or_else(|error| format!("unknown: {error:#}"), |state| state_text(&state));
        let (state, details) = if worktree.is_present() {
            (format!("{state} · {}", size_text(worktree.size())), format!("{session}\n{}", worktree.root().display()))
        } else {
            (state, session)
        };
        [InfoRow::new(worktree.name(), state), InfoRow { is_private: true, ..InfoRow::new("", details) }]
    };
    cx.output_later(async move {
        let rows = blocking(move || Ok(all.iter().flat_map(describe).collect())).await?;
        let commands = vec![
            InfoRow::new("/worktrees remove NAME", "saves its content, and then removes its folder"),
            InfoRow::new("/worktrees restore NAME", "brings the folder back, as its session's next request does"),
        ];
        Ok(CommandOutput::sheet("Worktrees", vec![("This project's worktrees", rows), ("Commands", commands)]))
    })
}

fn size_text(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

fn state_text(state: &State) -> String {
    match state {
        State::Untouched => "untouched".to_owned(),
        State::Merged => "merged".to_owned(),
        State::Changed { files } => format!("{} not merged", counted(*files, "file")),
        State::OnBranch(branch) => format!("kept on the branch {branch}"),
        State::Saved { has_unmerged_work: true } => "removed; its work is saved, and not merged".to_owned(),
        State::Saved { has_unmerged_work: false } => "removed, with nothing left to merge".to_owned(),
    }
}
