//! The commands that show and take back what turns have done.

use tokio_util::sync::CancellationToken;

use super::{CommandContext, CommandResult, NextSession, Parsed, at_once, done, not_done, when_idle};
use crate::agent::session::journal::JournalState;
use crate::agent::session::undo::{IN_CHECKOUT, UndoAction, apply_undo};
use crate::protocol::*;
use crate::store::SavedTurn;
use crate::util::blocking;
use crate::workspace::snapshots::{Backup, Snapshots};

pub fn undo(_: &str) -> Parsed {
    when_idle(|cx| {
        let mut turns = turns(cx.journal)?;
        // A user is offered the turn before a refused merge or revert. A script cannot be asked, and may well undo a
        // merge without knowing whether it was made.
        let can_ask = cx.session.services.client_mode.can_ask();
        let newest = turns.len() - 1;
        let chosen = turns.iter().rposition(|turn| !(can_ask && turn.has_done_nothing())).unwrap_or(newest);
        let turn = turns.swap_remove(chosen);
        let passes_over_later = chosen < newest;
        begin(cx, UndoAction::Back { first: turn.id, turns: vec![turn], keeps_files: false, passes_over_later })
    })
}

pub fn rewind(turn: &str) -> Parsed {
    if turn.is_empty() {
        return when_idle(|cx| {
            let requests = turns(cx.journal)?.into_iter().map(|turn| turn.request);
            Ok(Some(CommandOutput::Turns(requests.collect())))
        });
    }
    let number = turn.parse().or(Err("a turn's number"))?;
    when_idle(move |cx| go_back(cx, number, false))
}

pub fn edit(turn: &str) -> Parsed {
    if turn.is_empty() {
        return when_idle(|cx| choose_turn(cx, "edit", "Edit and resend"));
    }
    let number = turn.parse().or(Err("a request's number"))?;
    when_idle(move |cx| {
        let turn = turn_of_request(cx.journal, number)?;
        go_back(cx, turn, true)
    })
}

pub fn fork(turn: &str) -> Parsed {
    if turn.is_empty() {
        return at_once(|cx| choose_turn(cx, "fork", "Fork from"));
    }
    let number = turn.parse().or(Err("a request's number"))?;
    at_once(move |cx| {
        cx.require(Capability::Forks)?;
        let turn = turn_of_request(cx.journal, number)?;
        let later = turns_from(cx.journal, turn)?;
        let session = SessionId(fresh_id());
        if !cx.session.place.is_checkout() {
            // The note comes first, so that a fork that has been saved never resumes in the checkout.
            let worktrees = cx.session.services.worktrees();
            worktrees.and_then(|worktrees| worktrees.note_wanted(&session.0, None)).map_err(not_done)?;
        }
        cx.journal.fork(session.clone(), later[0].id)?;
        cx.next_session = Some(NextSession::Fork {
            request: cx.journal.requests_of(later[0].id).join("\n"),
            has_later_changes: later.iter().any(|turn| turn.changing_calls > 0),
            source: cx.session.place.worktree(),
            session: session.clone(),
        });
        done(format!("Forked as session {session}"))
    })
}

fn choose_turn(cx: &mut CommandContext, command: &str, title: &str) -> CommandResult {
    let requests = requests(cx.journal)?.into_iter().map(|(_, request)| request).collect();
    Ok(Some(CommandOutput::TurnsFor { command: command.to_owned(), title: title.to_owned(), requests }))
}

/// Returns each request with the number of its turn. A turn such as a revert has no request to edit or fork from.
fn requests(journal: &mut JournalState) -> Result<Vec<(usize, String)>, String> {
    let numbered = (1..).zip(turns(journal).unwrap_or_default());
    let requests: Vec<_> =
        numbered.filter(|(_, turn)| turn.is_request).map(|(number, turn)| (number, turn.request)).collect();
    if requests.is_empty() { Err("There is no request yet".to_owned()) } else { Ok(requests) }
}

/// Returns the number of the turn that the request with this number began. Both count from 1.
fn turn_of_request(journal: &mut JournalState, number: usize) -> Result<usize, String> {
    let requests = requests(journal)?;
    match number.checked_sub(1).and_then(|index| requests.get(index)) {
        Some((turn, _)) => Ok(*turn),
        None => Err(format!("There is no request {number}; they go from 1 to {}", requests.len())),
    }
}

pub fn redo(_: &str) -> Parsed {
    when_idle(|cx| {
        let undo = cx.journal.read(|database, session| database.last_undo(session)).flatten();
        begin(cx, UndoAction::Forward(undo.ok_or("There is nothing to redo")?))
    })
}

pub fn recover(argument: &str) -> Parsed {
    if argument.is_empty() {
        return at_once(|cx| {
            let services = &cx.session.services;
            let worktree = cx.session.place.worktree().map(|_| cx.session.snapshots());
            let checkout = services.snapshots(&services.workspace, &cx.session.id);
            let prefix = if cx.session.place.is_checkout() { "" } else { IN_CHECKOUT };
            let read = move || {
                let mut rows = worktree.map(|snapshots| backup_rows(&snapshots, "")).transpose()?.unwrap_or_default();
                rows.extend(backup_rows(&checkout, prefix)?);
                Ok(rows)
            };
            cx.output_later(async { Ok(backup_list(blocking(read).await.map_err(unreadable)?)) })
        });
    }
    let in_checkout = argument.starts_with(IN_CHECKOUT);
    let argument = argument.strip_prefix(IN_CHECKOUT).unwrap_or(argument).trim_start();
    let (number, path) = argument.split_once(' ').unwrap_or((argument, ""));
    let backup = number.parse().or(Err("a backup's number, and then perhaps a path"))?;
    let path = Some(path.trim().to_owned()).filter(|path| !path.is_empty());
    when_idle(move |cx| begin(cx, UndoAction::Recover { backup, path, in_checkout }))
}

/// Returns the turn with this number, counted from 1, and all later ones.
fn turns_from(journal: &mut JournalState, number: usize) -> Result<Vec<SavedTurn>, String> {
    let mut all = turns(journal)?;
    if !(1..=all.len()).contains(&number) {
        return Err(format!("There is no turn {number}; they go from 1 to {}", all.len()));
    }
    Ok(all.split_off(number - 1))
}

/// Goes back to before the turn with this number.
fn go_back(cx: &mut CommandContext, number: usize, keeps_files: bool) -> CommandResult {
    let turns = turns_from(cx.journal, number)?;
    begin(cx, UndoAction::Back { first: turns[0].id, turns, keeps_files, passes_over_later: false })
}

fn begin(cx: &mut CommandContext, action: UndoAction) -> CommandResult {
    cx.session.start_work(cx.journal, |session, context| apply_undo(session, context, action));
    Ok(None)
}

fn unreadable(error: anyhow::Error) -> String {
    format!("The snapshots cannot be read: {error:#}")
}

pub(super) fn turns(journal: &mut JournalState) -> Result<Vec<SavedTurn>, String> {
    let turns = journal.read(|database, session| database.turns(session)).filter(|turns| !turns.is_empty());
    turns.ok_or_else(|| "There is no turn to take back".to_owned())
}

/// Returns a row for each backup, with `prefix` before its number.
fn backup_rows(snapshots: &Snapshots, prefix: &str) -> anyhow::Result<Vec<InfoRow>> {
    // The backups are listed even where scans fail.
    let _ = snapshots.catch_up_with_tasks(&CancellationToken::new());
    let row = |Backup { number, action, made, contents }| {
        let time =
            jiff::Timestamp::from_second(made).unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::system());
        InfoRow::new(format!("{prefix}{number}"), format!("{action}, {}\n{contents}", time.strftime("%Y-%m-%d %H:%M")))
    };
    Ok(snapshots.backups()?.into_iter().map(row).collect())
}

fn backup_list(rows: Vec<InfoRow>) -> CommandOutput {
    let Some(InfoRow { name: example, .. }) = rows.first() else {
        return CommandOutput::Done("There is nothing to recover".into());
    };
    let heading = format!("Bring one back as in /recover {example}, or a part with /recover {example} PATH");
    let title = "What undo, redo and background tasks have replaced".to_owned();
    CommandOutput::Sheet { title, sections: vec![(heading, rows)] }
}
