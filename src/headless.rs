//! `--prompt`: one turn or command with no display. The answer goes to stdout and all else to stderr.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use crate::protocol::*;
use crate::text::line::inert;
use crate::text::width::clip;

const CANCELLED: u8 = 130;

/// What `--prompt` asks for. Text that is no command of the agent's is a request, whatever it starts with.
pub fn op_for(text: String) -> Result<Op, String> {
    match Command::find(ORDERS, &text).transpose()? {
        Some((command, argument)) => command.order(argument).map(Op::Order),
        None => Ok(Op::Submit { text, documents: Vec::new(), delivery: None }),
    }
}

/// `interrupted` resolves when the user wants the run to stop.
pub async fn run(link: ClientEnd, op: Op, interrupted: impl Future<Output = ()>) -> ExitCode {
    // An op that cannot be sent means that the agent is gone, which `receive` reports.
    let _ = link.send(op);
    let cancel = async {
        interrupted.await;
        let _ = link.send(Op::Cancel(AfterCancel::Hold));
        std::future::pending().await
    };
    tokio::select! {
        status = follow(&link) => status,
        never = cancel => never,
    }
}

async fn follow(link: &ClientEnd) -> ExitCode {
    // Words that turn out to precede a call are commentary, not the answer.
    let (mut commentary, mut running) = (None::<String>, None);
    while let Some(events) = link.receive().await {
        for event in events {
            match event.kind {
                EventKind::TurnEnded { outcome, answer } => return conclude(outcome, answer),
                EventKind::Response(response) => return respond(response),
                EventKind::Entry(Entry { body: Body::Request(_), .. }) => {
                    _ = commentary.take().inspect(|text| report(text.trim()))
                }
                EventKind::Entry(Entry { body: Body::Reply(reply), .. }) => match reply.state {
                    _ if reply.text.is_empty() => {}
                    ReplyState::Receiving => {}
                    ReplyState::Complete => commentary = Some(reply.text),
                    _ => report(&format!("Partial reply: {}", reply.text.trim())),
                },
                // A running command's card comes again with each preview.
                EventKind::Entry(Entry {
                    id, body: Body::Tool(ToolCard { state: ToolState::Running, .. }), ..
                }) if running.replace(id) == Some(id) => {}
                EventKind::Entry(Entry { body: Body::Tool(card), .. }) => {
                    commentary.take().inspect(|text| report(text.trim()));
                    report_card(&card);
                }
                EventKind::Entry(Entry { body: Body::Notice(notice), .. }) | EventKind::Notice(notice) => {
                    match notice.level {
                        Level::Info => report(&notice.text),
                        Level::Warning => report(&format!("Warning: {}", notice.text)),
                        Level::Error => report(&format!("Error: {}", notice.text)),
                    }
                }
                EventKind::Activity(Activity::Compacting) => report("▸ compact history"),
                EventKind::Restoring(files) => {
                    report(files.iter().map(FileDiff::unified).collect::<String>().trim_end())
                }
                EventKind::Activity(Activity::Retrying(reason)) => report(&format!("Retrying: {reason}")),
                _ => {}
            }
        }
    }
    report("Error: the agent ended before the turn did.");
    ExitCode::FAILURE
}

fn report_card(card: &ToolCard) {
    let call = card.headline().replace('\n', " ␤ ");
    let call = clip(call.trim_end(), 300);
    match card.state {
        ToolState::Pending => {}
        ToolState::Running => report(&format!("▸ {call}")),
        ToolState::Done => report(&format!("  ✓ {}", card.outcome)),
        ToolState::Failed | ToolState::Interrupted => report(&format!("  ✗ {call}: {}", card.outcome)),
    }
}

fn respond(response: Result<Response, String>) -> ExitCode {
    let answer = match response {
        Ok(Response::Done(text)) => text,
        Ok(Response::Sheet { sections, .. }) => sheet_text(&sections),
        Ok(Response::Turns(requests)) => {
            let first_lines =
                requests.iter().map(|request| clip(request.trim().lines().next().unwrap_or_default(), 200));
            (1..).zip(first_lines).map(|(number, request)| format!("{number}  {request}\n")).collect()
        }
        Ok(Response::Changes(Changes { files, caveats })) => {
            caveats.iter().for_each(|caveat| report(&format!("Warning: {caveat}")));
            files.iter().map(FileDiff::unified).collect()
        }
        Err(reason) => {
            report(&format!("Error: {reason}"));
            return ExitCode::FAILURE;
        }
    };
    conclude(Outcome::Complete, Some(answer))
}

fn conclude(outcome: Outcome, answer: Option<String>) -> ExitCode {
    if let Some(answer) = answer.filter(|answer| !answer.is_empty()) {
        let mut stdout = io::stdout().lock();
        // A file gets the model's exact words; a terminal must not be steered by them.
        let answer = if stdout.is_terminal() { inert(&answer) } else { answer };
        if let Err(error) = writeln!(stdout, "{}", answer.trim_matches('\n')).and_then(|()| stdout.flush()) {
            report(&format!("Error: cannot write the answer: {error}"));
            return ExitCode::FAILURE;
        }
    }
    match outcome {
        Outcome::Complete => return ExitCode::SUCCESS,
        Outcome::Failed | Outcome::Interrupted => {}
        Outcome::Blocked => report("Error: the model reports that it is blocked."),
        Outcome::Stopped => {
            report("Cancelled.");
            return ExitCode::from(CANCELLED);
        }
    }
    ExitCode::FAILURE
}

/// Writes a line to stderr. If that is closed, the work is still worth finishing.
pub fn report(text: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(text));
}
