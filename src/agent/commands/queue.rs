//! The commands for what waits or runs beside a turn: queued messages and background tasks.

use super::reports;
use super::{CommandContext, CommandResult, Parsed, at_once, done, when_idle};
use crate::util::counted;

const NOTHING_WAITS: &str = "No message is waiting";
const NO_SUCH_TASK: &str = "No such task is running; see /tasks";

pub fn queue(argument: &str) -> Parsed {
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => at_once(|cx| match cx.journal.queue() {
            [] => done(NOTHING_WAITS),
            queue => Ok(Some(reports::queue(queue))),
        }),
        ["resume"] => when_idle(resume),
        ["drop", id] => {
            let id = id.to_owned();
            at_once(move |cx| discard(cx, &id))
        }
        _ => Err("resume, drop ID or drop all"),
    }
}

fn resume(cx: &mut CommandContext) -> CommandResult {
    if cx.journal.queue().is_empty() {
        return done(NOTHING_WAITS);
    }
    cx.journal.resume_queue();
    cx.session.begin_queued_turn(cx.journal);
    Ok(None)
}

fn discard(cx: &mut CommandContext, id: &str) -> CommandResult {
    if cx.journal.queue().is_empty() {
        return done(NOTHING_WAITS);
    }
    cx.journal.claim()?;
    match cx.journal.discard(|input| input.id == id || id == "all") {
        0 => Err(format!("No message {id} is waiting; see /queue").into()),
        count => done(format!("Dropped {}", counted(count, "message"))),
    }
}

pub fn tasks(argument: &str) -> Parsed {
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => at_once(|cx| {
            let services = &cx.session.services;
            Ok(Some(services.background_tasks.report(&cx.session.id, &services.settings.keys)))
        }),
        ["open", name] => {
            let name = name.to_owned();
            at_once(move |cx| {
                let services = &cx.session.services;
                let task = services.background_tasks.open(&name, &services.settings.keys);
                task.map(Some).ok_or(NO_SUCH_TASK.into())
            })
        }
        ["cancel", name] => {
            let name = name.to_owned();
            at_once(move |cx| match cx.session.services.background_tasks.cancel(&name) {
                0 => Err(NO_SUCH_TASK.into()),
                count => done(format!("Stopping {}", counted(count, "task"))),
            })
        }
        _ => Err("open ID, cancel ID or cancel all"),
    }
}
