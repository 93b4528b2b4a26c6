//! The commands that show and take back what turns have done.

use tokio_util::sync::CancellationToken;

use super::{CommandContext, CommandResult, Parsed, at_once, when_idle};
use crate::agent::session::journal::JournalState;
use crate::agent::session::undo::{UndoAction, apply_undo, missing_snapshots};
use crate::protocol::*;
use crate::store::SavedTurn;
use crate::util::blocking;
use crate::workspace::snapshots::Backup;

pub fn undo(_: &str) -> Parsed {
    when_idle(|cx| {
        let last = turns(cx.journal)?.len();
        go_back(cx, last)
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
    when_idle(move |cx| go_back(cx, number))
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
            let snapshots = cx.session.snapshots();
            cx.output_later(async {
                Ok(backup_list(&blocking(move || snapshots.backups()).await.map_err(unreadable)?))
            })
        });
    }
    let (number, path) = argument.split_once(' ').unwrap_or((argument, ""));
    let backup = number.parse().or(Err("a backup's number, and then perhaps a path"))?;
    let path = Some(path.trim().to_owned()).filter(|path| !path.is_empty());
    when_idle(move |cx| begin(cx, UndoAction::Recover { backup, path }))
}

pub fn diff(_: &str) -> Parsed {
    at_once(|cx| {
        let snapshots = cx.session.snapshots();
        let mut turns = turns(cx.journal).unwrap_or_default();
        // The running turn is left out, as its latest call may be between its snapshots.
        turns.retain(|turn| Some(turn.id) != cx.journal.turn());
        let is_idle = !cx.session.is_working() && cx.journal.status().saving != Saving::Elsewhere;
        let review = blocking(move || {
            if is_idle {
                // A step that cannot be closed counts as missing.
                let _ = snapshots.close_interrupted(&CancellationToken::new());
            }
            snapshots.review()
        });
        cx.output_later(async move {
            let mut review = review.await.map_err(unreadable)?;
            review.changes.caveats.extend(missing_snapshots(&turns, &review));
            Ok(if review.changes == Changes::default() {
                CommandOutput::Done("This session has changed no files".into())
            } else {
                CommandOutput::Changes(review.changes)
            })
        })
    })
}

/// Goes back to before the turn with this number, counted from 1.
fn go_back(cx: &mut CommandContext, number: usize) -> CommandResult {
    let mut all = turns(cx.journal)?;
    if !(1..=all.len()).contains(&number) {
        return Err(format!("There is no turn {number}; they go from 1 to {}", all.len()).into());
    }
    let turns = all.split_off(number - 1);
    begin(cx, UndoAction::Back { first: turns[0].id, turns })
}

fn begin(cx: &mut CommandContext, action: UndoAction) -> CommandResult {
    let snapshots = cx.session.snapshots();
    cx.session.start_work(cx.journal, |session, context| apply_undo(session, context, snapshots, action));
    Ok(None)
}

fn unreadable(error: anyhow::Error) -> String {
    format!("The snapshots cannot be read: {error:#}")
}

fn turns(journal: &mut JournalState) -> Result<Vec<SavedTurn>, String> {
    let turns = journal.read(|database, session| database.turns(session)).filter(|turns| !turns.is_empty());
    turns.ok_or_else(|| "There is no turn to take back".to_owned())
}

fn backup_list(backups: &[Backup]) -> CommandOutput {
    if backups.is_empty() {
        return CommandOutput::Done("There is nothing to recover".into());
    }
    let fact = |Backup { number, action, made, contents }: &Backup| {
        let time =
            jiff::Timestamp::from_second(*made).unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::system());
        InfoRow::new(number.to_string(), format!("{action}, {}\n{contents}", time.strftime("%Y-%m-%d %H:%M")))
    };
    let heading = "Bring one back with /recover NUMBER, or a part with /recover NUMBER PATH";
    CommandOutput::sheet("What undo and redo have replaced", vec![(heading, backups.iter().map(fact).collect())])
}
