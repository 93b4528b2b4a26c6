//! The clients that need no display: `--prompt` and `--repl`, each in plain text or as JSON Lines.

pub mod json;
mod lines;
mod plain;
pub mod repl;

use std::collections::VecDeque;
use std::fmt::Display;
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
const EXIT_TIMEOUT: Duration = Duration::from_secs(8);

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

/// Runs one op to its end, and returns the exit status. The op's text has the chips of the attachments.
pub async fn run(link: ClientHandle, op: Op, attachments: Vec<Attachment>, as_json: bool, stops: Stops) -> u8 {
    let mut client = Client::new(link, Status::default(), as_json, false);
    let mut stops = client.watch(stops, false);
    for attachment in attachments {
        client.send(Op::Attach(attachment));
    }
    client.send(op);
    loop {
        tokio::select! {
            Some(_) = stops.recv() => if !client.cancel() { return CANCELLED },
            step = client.next() => match step {
                Step::Ended(status) | Step::Broken(status) => return status,
                Step::Asked(_) | Step::Synced => {}
            },
        }
    }
}

/// Gives the work time to wind up, and then exits whatever is left.
pub async fn exit_soon() {
    tokio::time::sleep(EXIT_TIMEOUT).await;
    std::process::exit(CANCELLED.into());
}

/// What the agent has done that the caller of [`Client::next`] has to act on.
enum Step {
    /// The op is done, with this exit status.
    Ended(u8),
    /// Nothing more can be done.
    Broken(u8),
    Asked(Approval),
    /// The agent has answered [`Client::sync`], so the state is up to date.
    Synced,
}

/// Sends ops to the agent and prints what comes back, for both `--prompt` and `--repl`.
struct Client {
    link: Arc<ClientHandle>,
    /// The printer of plain text, or `None` for JSON.
    plain: Option<plain::Plain>,
    state: ClientState,
    messages: VecDeque<AgentMessage>,
    /// The op that loads the output of the card in the first of `messages`.
    awaited_detail: Option<OpId>,
    /// The op that has asked for the state, if one has.
    sync_op: Option<OpId>,
    /// A request has been sent, and its turn has yet to end.
    awaits_turn: bool,
}

impl Client {
    /// Returns a client. `is_live` shows a reply as it is written.
    fn new(link: ClientHandle, status: Status, as_json: bool, is_live: bool) -> Self {
        Self {
            link: Arc::new(link),
            plain: (!as_json).then(|| plain::Plain::new(is_live)),
            state: ClientState::new(status),
            messages: VecDeque::new(),
            awaited_detail: None,
            sync_op: None,
            awaits_turn: false,
        }
    }

    /// Returns whether the agent has work in hand, or is about to.
    fn is_working(&self) -> bool {
        self.awaits_turn || self.state.is_working()
    }

    /// Passes the stops on. Printing can block, so those that end the run are also acted on from the side.
    fn watch(&self, mut stops: Stops, survives_interrupt: bool) -> Stops {
        let (sender, passed) = unbounded_channel();
        let link = Arc::downgrade(&self.link);
        tokio::spawn(async move {
            while let Some(stop) = stops.recv().await.filter(|stop| sender.send(*stop).is_ok()) {
                if stop == Stop::Terminate || !survives_interrupt {
                    if let Some(link) = link.upgrade() {
                        let _ = link.send(Op::Cancel(AfterCancel::Hold));
                    }
                    exit_soon().await;
                }
            }
        });
        passed
    }

    /// Sends an op. One that cannot be sent means that the agent is gone, which `next` reports.
    fn send(&mut self, op: Op) {
        self.awaits_turn |= matches!(op, Op::Submit { .. });
        let _ = self.link.send(op);
    }

    /// Asks the agent for its state.
    fn sync(&mut self) {
        self.sync_op = self.link.send(Op::Sync).ok();
    }

    /// Cancels the work, and returns whether the end of a turn will follow.
    fn cancel(&mut self) -> bool {
        self.send(Op::Cancel(AfterCancel::Hold));
        self.is_working()
    }

    /// Prints the result of a command.
    fn show_result(&mut self, result: &Result<CommandOutput, String>) -> Step {
        let printed = match &mut self.plain {
            Some(plain) => plain.command_result(result),
            None => print(&format!("{}\n", json::command_result(result, &self.state.session))),
        };
        match printed {
            Ok(()) => Step::Ended(if result.is_ok() { 0 } else { FAILED }),
            Err(error) => cannot_write(&error),
        }
    }

    /// Prints messages until one needs the caller. It may be dropped and called again.
    async fn next(&mut self) -> Step {
        loop {
            let step = match self.next_message() {
                Some(AgentMessage::Event(event)) => self.follow(event),
                Some(AgentMessage::Reply(reply)) if Some(reply.id) == self.sync_op => Some(Step::Synced),
                Some(AgentMessage::Reply(OpReply { result: Ok(OpOutput::Command(output)), .. })) => {
                    // A command that has started work ends as a turn does.
                    Some(self.show_result(&Ok(output)))
                        .filter(|step| !self.is_working() || matches!(step, Step::Broken(_)))
                }
                Some(AgentMessage::Reply(OpReply { result: Err(error), .. })) => {
                    Some(self.show_result(&Err(error.to_string())))
                }
                Some(_) => None,
                None => {
                    let Some(messages) = self.link.receive().await else {
                        report("Error: the agent ended before the turn did.");
                        return Step::Broken(FAILED);
                    };
                    self.messages.extend(messages);
                    None
                }
            };
            if let Some(step) = step {
                return step;
            }
        }
    }

    /// Prints an event, and returns what the caller has to know of it.
    fn follow(&mut self, event: Event) -> Option<Step> {
        self.state.fold(&event);
        let printed = match &mut self.plain {
            Some(plain) => plain.event(&event.kind, self.state.is_working()),
            None => json::event(&event).map_or(Ok(()), |line| print(&format!("{line}\n"))),
        };
        if let Err(error) = printed {
            return Some(cannot_write(&error));
        }
        match event.kind {
            EventKind::WorkEnded { outcome, .. } => {
                self.awaits_turn = false;
                Some(Step::Ended(match outcome {
                    Outcome::Complete => 0,
                    Outcome::Stopped => CANCELLED,
                    Outcome::Blocked | Outcome::Failed | Outcome::Interrupted => FAILED,
                }))
            }
            EventKind::ApprovalAsked(approval) => Some(Step::Asked(approval)),
            _ => None,
        }
    }

    /// Returns the next message. JSON has the whole output of a call and the events in their order, so a card without
    /// its detail holds up the rest until that is loaded.
    fn next_message(&mut self) -> Option<AgentMessage> {
        let mut message = self.messages.pop_front()?;
        if let AgentMessage::Event(Event { kind: EventKind::Entry(Entry { id, body: Body::Tool(card), .. }), .. }) =
            &mut message
            && self.plain.is_none()
            && card.detail.is_none()
        {
            let Some(detail) = self.loaded_detail(*id) else {
                self.messages.push_front(message);
                return None;
            };
            card.detail = Some(detail);
        }
        Some(message)
    }

    /// Asks for a card's detail, and returns it once it has come.
    fn loaded_detail(&mut self, entry: EntryId) -> Option<ToolDetail> {
        if self.awaited_detail.is_none() {
            self.awaited_detail = self.link.send(Op::LoadDetail(entry)).ok();
        }
        let is_awaited = |message: &AgentMessage| matches!(message, AgentMessage::Reply(reply) if Some(reply.id) == self.awaited_detail);
        let position = self.messages.iter().position(is_awaited)?;
        self.awaited_detail = None;
        match self.messages.remove(position)? {
            AgentMessage::Reply(OpReply { result: Ok(OpOutput::Detail(detail)), .. }) => Some(detail),
            _ => Some(ToolDetail::default()),
        }
    }
}

fn cannot_write(error: &io::Error) -> Step {
    report(&format!("Error: cannot write the answer: {error}"));
    Step::Broken(FAILED)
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

/// Writes a warning to stderr.
pub fn warn(text: impl Display) {
    report(&format!("Warning: {text}"));
}

/// Writes a line to stderr. If that is closed, the work is still worth finishing.
pub fn report(text: &str) {
    let _ = writeln!(io::stderr(), "{}", escape_controls(text));
}
