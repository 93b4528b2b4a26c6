//! `--repl`: a conversation in lines. Each is a request or a command, and is read when the last is done.

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::sync::mpsc;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{CANCELLED, Client, FAILED, LONGEST_INPUT, Step, Stop, Stops, decode_input, report};
use crate::protocol::*;

#[rustfmt::skip]
const OWN: &[Command<Own>] = &[
    Command { names: &["new", "clear"], needs: Capability::Sessions, argument: "", action: Own::New, help: "Start a new session" },
    Command { names: &["help", "?"], needs: Capability::Basics, argument: "", action: Own::Help, help: "Show this list" },
    Command { names: &["quit", "exit"], needs: Capability::Basics, argument: "", action: Own::Quit, help: "Quit; so do exit and Ctrl+D" },
];

#[derive(Clone, Copy)]
enum Own {
    New,
    Help,
    Quit,
}

type Line = Result<Option<String>, String>;

/// Reads only on demand, so that what a terminal holds can still be thrown away.
struct Lines {
    demands: mpsc::Sender<()>,
    lines: UnboundedReceiver<Line>,
    is_reading: bool,
}

impl Lines {
    fn start() -> Self {
        let ((demands, demanded), (sender, lines)) = (mpsc::channel(), unbounded_channel());
        std::thread::spawn(move || {
            for () in demanded {
                let mut bytes = Vec::new();
                let _ = sender.send(match io::stdin().lock().take(LONGEST_INPUT + 1).read_until(b'\n', &mut bytes) {
                    Ok(0) => Ok(None),
                    Ok(_) => decode_input(&bytes).map(|line| Some(line.trim_end_matches(['\n', '\r']).to_owned())),
                    Err(error) => Err(error.to_string()),
                });
            }
        });
        Self { demands, lines, is_reading: false }
    }

    /// `None` at the end. It may be dropped and called again.
    async fn next(&mut self) -> Line {
        if !std::mem::replace(&mut self.is_reading, true) {
            let _ = self.demands.send(());
        }
        let line = self.lines.recv().await.unwrap_or(Ok(None));
        self.is_reading = false;
        line
    }
}

struct Repl {
    client: Client,
    on_terminal: bool,
    awaits_end: bool,
    approval: Option<Approval>,
    /// To the questions of `approval`, so far.
    answers: Vec<String>,
    /// What the agent offers.
    offered: Status,
    /// The status to exit with at the end of the input.
    status: u8,
}

/// Returns the exit status.
pub async fn run(link: ClientEnd, as_json: bool, offered: Status, stops: Stops) -> u8 {
    let (on_terminal, mut lines) = (io::stdin().is_terminal(), Lines::start());
    let client = Client::new(link, as_json, io::stdout().is_terminal());
    let mut stops = client.watch(stops, on_terminal);
    let mut repl =
        Repl { client, on_terminal, awaits_end: false, approval: None, answers: Vec::new(), offered, status: 0 };
    if on_terminal {
        report("Type a request, or /help. Ctrl+C stops the work, and Ctrl+D quits.");
    }
    let mut is_leaving = false;
    repl.prompt("> ");
    loop {
        let is_busy = repl.awaits_end || repl.client.is_working;
        let exit = tokio::select! {
            biased;
            Some(stop) = stops.recv() => {
                repl.prompt("\n");
                (is_leaving, repl.approval) = (is_leaving || stop == Stop::Terminate || !on_terminal, None);
                (!repl.client.cancel()).then_some(CANCELLED)
            }
            step = repl.client.next() => match step {
                Step::Ended(_) if is_leaving => Some(CANCELLED),
                step => repl.follow(step),
            },
            line = lines.next(), if !is_busy || repl.approval.is_some() => match (line, repl.approval.take()) {
                (line, Some(approval)) => {
                    repl.reply(line.ok().flatten(), approval);
                    None
                }
                (Ok(Some(line)), None) => repl.obey(line),
                (Ok(None), None) => {
                    repl.prompt("\n");
                    Some(repl.status)
                }
                (Err(problem), None) => {
                    report(&format!("Error: cannot read a line from stdin: {problem}"));
                    Some(FAILED)
                }
            },
        };
        if let Some(status) = exit {
            return status;
        }
    }
}

impl Repl {
    fn prompt(&self, text: &str) {
        if self.on_terminal {
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }

    /// This and `obey` return an exit status if it is time to go.
    fn follow(&mut self, step: Step) -> Option<u8> {
        match step {
            Step::Broken(status) => return Some(status),
            Step::Ended(status) => self.ended(status != 0),
            Step::Asked(approval) => {
                self.answers.clear();
                self.ask(approval);
            }
        }
        None
    }

    fn ask(&mut self, approval: Approval) {
        let whose = if approval.is_relayed { "For another agent:\n" } else { "" };
        report(&format!("{whose}{}", describe(&approval.subject, self.answers.len()).trim_end()));
        // What was typed ahead is no answer to this.
        let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
        let always = if approval.offers_always { ", a for all in this session" } else { "" };
        let save = if approval.subject.rules().is_empty() { "" } else { ", s to save the rules" };
        match &approval.subject {
            Subject::Questions(questions) => {
                let usual = questions[self.answers.len()].recommended.unwrap_or(0) + 1;
                self.prompt(&format!("A number or your own words; Enter takes {usual}, and Ctrl+D dismisses: "))
            }
            _ => self.prompt(&format!("Allow? y, n with an optional note{always}{save}: ")),
        }
        self.approval = Some(approval);
    }

    /// `line` is `None` at the end of the input.
    fn reply(&mut self, line: Option<String>, approval: Approval) {
        let answer = match (&approval.subject, line) {
            (Subject::Questions(questions), Some(line)) => {
                self.answers.push(choice(line.trim(), &questions[self.answers.len()]).to_owned());
                if self.answers.len() < questions.len() {
                    return self.ask(approval);
                }
                Answer::Given { answers: std::mem::take(&mut self.answers), supplement: String::new() }
            }
            (_, line) => answer(&line.unwrap_or_default(), &approval),
        };
        self.client.send(Op::Answer(approval.id, answer));
    }

    fn ended(&mut self, has_failed: bool) {
        (self.awaits_end, self.approval) = (false, None);
        if has_failed && !self.on_terminal {
            self.status = FAILED;
        }
        self.prompt("> ");
    }

    fn obey(&mut self, line: String) -> Option<u8> {
        let is_unknown = |name| name != "key" && ORDERS.iter().all(|command| !command.names.contains(&name));
        let response = match Command::find(OWN, &line).map(|found| found.map(|(command, _)| command.action)) {
            _ if line.trim().is_empty() => {
                self.prompt("> ");
                return None;
            }
            _ if ["exit", "quit"].contains(&line.trim()) => return Some(self.status),
            Some(Ok(Own::Quit)) => return Some(self.status),
            Some(Ok(Own::New)) => {
                self.client.send(Op::NewSession);
                Some(Ok(String::new()))
            }
            Some(Ok(Own::Help)) => {
                let orders = ORDERS.iter().filter(|command| command.needs.is_among(&self.offered.capabilities));
                let orders =
                    orders.map(|command| Fact::new(command.usage(), command.help_with(&self.offered.harnesses)));
                let own = OWN.iter().map(|command| Fact::new(command.usage(), command.help));
                let shell = Fact::new("! COMMAND", "Run a command of your own");
                Some(Ok(sheet_text(&[("Commands", orders.chain(own).chain([shell]).collect())])))
            }
            Some(Err(problem)) => Some(Err(problem)),
            None => match command_words(&line) {
                Some((name, _)) if is_unknown(name) => Some(Err(unknown_command(name))),
                _ => Op::read(line).map(|op| self.client.send(op)).err().map(Err),
            },
        };
        response.into_iter().for_each(|response| self.client.respond(response));
        self.awaits_end = true;
        None
    }
}

/// `answered` counts the questions that are done with.
fn describe(subject: &Subject, answered: usize) -> String {
    match subject {
        Subject::Questions(questions) => {
            let question = &questions[answered];
            let options = question
                .options
                .iter()
                .enumerate()
                .map(|(index, option)| format!("\n  {}  {}", question.numbered(index), option.description));
            question.text.clone() + &options.collect::<String>()
        }
        Subject::Command { command, directory, background, rules, caution } => {
            let place = if directory.is_empty() { String::new() } else { format!(" in {directory}") };
            let mut text = format!("Run{place}{}:\n", if *background { " in the background" } else { "" });
            text.extend(command.split('\n').map(|line| format!("  $ {line}\n")));
            text.extend(rules.iter().map(|rule| format!("Rule: {rule}\n")));
            text + caution.as_deref().unwrap_or_default()
        }
        other => other.text(),
    }
}

fn choice<'a>(line: &'a str, question: &'a Question) -> &'a str {
    let numbered = line.parse::<usize>().ok().and_then(|number| question.options.get(number.checked_sub(1)?));
    if line.is_empty() { question.usual() } else { numbered.map_or(line, |option| &option.label) }
}

/// Anything but a clear yes is a no.
fn answer(line: &str, approval: &Approval) -> Answer {
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" => Answer::Once,
        "a" if approval.offers_always => Answer::Always,
        "a" if approval.is_relayed => Answer::Once,
        "s" if !approval.subject.rules().is_empty() => Answer::SaveRules,
        _ => Answer::Refuse(
            ["n ", "no "].iter().find_map(|no| line.trim().strip_prefix(no)).unwrap_or_default().trim().to_owned(),
        ),
    }
}
