//! The clients that need no display: `--prompt` and `--repl`, each in plain text or as JSON Lines.

pub mod json;
mod lines;
mod plain;
pub mod repl;

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::protocol::*;
use crate::text::line::escape_controls;

pub const FAILED: u8 = 1;
pub const CANCELLED: u8 = 130;
/// The most bytes in a request that comes through stdin.
pub const MAX_INPUT_BYTES: u64 = 16 << 20;

/// How long a stopped run gets to wind up, after which we exit even if stdout still takes nothing.
const LAST_WAIT: Duration = Duration::from_secs(8);

/// A signal that asks the process to stop.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// Ctrl+C.
    Interrupt,
    Terminate,
}

/// The channel on which caught signals arrive.
pub type Stops = UnboundedReceiver<Stop>;

pub fn decode_input(bytes: &[u8]) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        _ if bytes.len() as u64 > MAX_INPUT_BYTES => Err(format!("it is longer than {} MiB", MAX_INPUT_BYTES >> 20)),
        (text, _, false) => Ok(text.into_owned()),
        _ => Err("it is not UTF-8 text".to_owned()),
    }
}

/// Runs one op to its end, and returns the exit status.
pub async fn run(link: ClientHandle, op: Op, as_json: bool, stops: Stops) -> u8 {
    let mut client = Client::new(link, as_json, false);
    let mut stops = client.watch(stops, false);
    client.send(op);
    loop {
        tokio::select! {
            Some(_) = stops.recv() => if !client.cancel() { return CANCELLED },
            step = client.next() => match step {
                Step::Ended(status) | Step::Broken(status) => return status,
                Step::Asked(_) => {}
            },
        }
    }
}

/// Gives the work time to wind up, and then exits whatever is left.
pub async fn exit_soon() {
    tokio::time::sleep(LAST_WAIT).await;
    std::process::exit(CANCELLED.into());
}

enum Step {
    /// The op is done, with this exit status.
    Ended(u8),
    /// Nothing more can be done.
    Broken(u8),
    Asked(Approval),
}

struct Client {
    link: Arc<ClientHandle>,
    /// The printer of plain text, or `None` for JSON.
    plain: Option<plain::Plain>,
    session: SessionId,
    events: VecDeque<Event>,
    /// The first of `events` waits for its card's output.
    awaits_detail: bool,
    /// The agent has work in hand, or is about to.
    is_working: bool,
    /// The MCP prompts as of the latest status, if one has come.
    prompts: Option<Arc<Prompts>>,
}

impl Client {
    /// Returns a client. `is_live` shows a reply as it is written.
    fn new(link: ClientHandle, as_json: bool, is_live: bool) -> Self {
        let plain = (!as_json).then(|| plain::Plain::new(is_live));
        Self {
            link: Arc::new(link),
            plain,
            session: SessionId::default(),
            events: VecDeque::new(),
            awaits_detail: false,
            is_working: false,
            prompts: None,
        }
    }

    /// Passes the stops on. Printing can block, so those that end the run are also acted on from the side.
    fn watch(&self, mut stops: Stops, survives_interrupt: bool) -> Stops {
        let (sender, passed) = unbounded_channel();
        let link = Arc::downgrade(&self.link);
        tokio::spawn(async move {
            while let Some(stop) = stops.recv().await.filter(|stop| sender.send(*stop).is_ok()) {
                if stop == Stop::Terminate || !survives_interrupt {
                    let _ = link.upgrade().map(|link| link.send(Op::Cancel(AfterCancel::Hold)));
                    exit_soon().await;
                }
            }
        });
        passed
    }

    /// Sends an op. One that cannot be sent means that the agent is gone, which `next` reports.
    fn send(&mut self, op: Op) {
        self.is_working |= matches!(op, Op::Submit { .. });
        let _ = self.link.send(op);
    }

    /// Cancels the work, and returns whether the end of a turn will follow.
    fn cancel(&mut self) -> bool {
        self.send(Op::Cancel(AfterCancel::Hold));
        self.is_working
    }

    /// Queues a response to a line that the agent never sees.
    fn respond(&mut self, response: Result<String, String>) {
        let kind = EventKind::Response(response.map(Response::Done));
        self.events.push_back(Event { session: self.session.clone(), turn: None, sequence: 0, kind });
    }

    /// Prints events until one needs the caller. It may be dropped and called again.
    async fn next(&mut self) -> Step {
        loop {
            let Some(event) = self.next_event() else {
                let Some(events) = self.link.receive().await else {
                    report("Error: the agent ended before the turn did.");
                    return Step::Broken(FAILED);
                };
                self.events.extend(events);
                continue;
            };
            self.session.clone_from(&event.session);
            let printed = match &mut self.plain {
                Some(plain) => plain.event(&event.kind),
                None => json::event(&event).map_or(Ok(()), |line| print(&format!("{line}\n"))),
            };
            if let Err(error) = printed {
                report(&format!("Error: cannot write the answer: {error}"));
                return Step::Broken(FAILED);
            }
            match event.kind {
                EventKind::Status(status) => self.prompts = Some(status.prompts),
                EventKind::TurnStarted(_) => self.is_working = true,
                EventKind::TurnEnded { outcome, .. } => {
                    self.is_working = false;
                    return Step::Ended(match outcome {
                        Outcome::Complete => 0,
                        Outcome::Stopped => CANCELLED,
                        Outcome::Blocked | Outcome::Failed | Outcome::Interrupted => FAILED,
                    });
                }
                // Work that responds ends as a turn does.
                EventKind::Response(Ok(Response::Inspector { .. } | Response::SetupPrompt(_))) if self.is_working => {}
                EventKind::Response(response) => return Step::Ended(if response.is_ok() { 0 } else { FAILED }),
                EventKind::ApprovalAsked(approval) => return Step::Asked(approval),
                _ => {}
            }
        }
    }

    /// Returns the next event. JSON has the whole output of a call and the events in their order, so a card without its
    /// detail holds up the rest until that is loaded.
    fn next_event(&mut self) -> Option<Event> {
        let lacking = match &self.events.front()?.kind {
            EventKind::Entry(Entry { id, body: Body::Tool(card), .. })
                if self.plain.is_none() && card.detail.is_none() =>
            {
                *id
            }
            _ => return self.events.pop_front(),
        };
        if !std::mem::replace(&mut self.awaits_detail, true) {
            self.send(Op::LoadDetail(lacking));
        }
        let position = self.events.iter().position(|event| matches!(event.kind, EventKind::Detail { .. }))?;
        let loaded = self.events.remove(position)?;
        let mut event = self.events.pop_front()?;
        if let (EventKind::Detail { detail, .. }, EventKind::Entry(Entry { body: Body::Tool(card), .. })) =
            (loaded.kind, &mut event.kind)
        {
            card.detail = Some(detail);
        }
        self.awaits_detail = false;
        Some(event)
    }
}

/// Writes to stdout. A file gets the exact text; a terminal must not be steered by it.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        stdout.write_all(escape_controls(text).as_bytes())
    } else {
        stdout.write_all(text.as_bytes())
    }?;
    stdout.flush()
}

/// Writes a line to stderr. If that is closed, the work is still worth finishing.
pub fn report(text: &str) {
    let _ = writeln!(io::stderr(), "{}", escape_controls(text));
}
