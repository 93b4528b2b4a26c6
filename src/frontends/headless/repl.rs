//! `--repl`: a conversation in lines. Each is a request or a command, and is read when the last is done.

use std::io::{self, IsTerminal, Write};

use super::lines::{Lines, Read};
use super::{CANCELLED, Client, FAILED, Step, Stop, Stops, report, warn};
use crate::protocol::*;

fn own_commands() -> [Command<ReplCommand>; 3] {
    [
        Command::new(&["new", "clear"], "", Capability::Sessions, ReplCommand::New, "Start a new session"),
        Command::new(&["help", "?"], "", Capability::Basics, ReplCommand::Help, "Show this list"),
        Command::new(&["quit", "exit"], "", Capability::Basics, ReplCommand::Quit, "Quit; so do exit and Ctrl+D"),
    ]
}

/// A command that the REPL carries out by itself.
#[derive(Clone, Copy)]
enum ReplCommand {
    New,
    Help,
    Quit,
}

struct Repl {
    client: Client,
    lines: Lines,
    on_terminal: bool,
    awaits_end: bool,
    approval: Option<Approval>,
    /// The answers so far to the questions of `approval`.
    answers: Vec<String>,
    /// A line that waits until a remote agent has listed its custom commands.
    postponed: Option<String>,
    /// The status to exit with at the end of the input.
    status: u8,
}

/// Runs the REPL, and returns the exit status.
pub async fn run(link: ClientHandle, as_json: bool, offered: Status, stops: Stops) -> u8 {
    let on_terminal = io::stdin().is_terminal();
    let lines = Lines::start();
    let client = Client::new(link, offered, as_json, io::stdout().is_terminal());
    let mut stops = client.watch(stops, on_terminal);
    let mut repl = Repl {
        client,
        lines,
        on_terminal,
        awaits_end: false,
        approval: None,
        answers: Vec::new(),
        postponed: None,
        status: 0,
    };
    if on_terminal {
        report("Type a request, or /help. Ctrl+C stops the work, and Ctrl+D quits.");
    }
    let mut is_leaving = false;
    repl.prompt("> ");
    loop {
        let is_busy = repl.awaits_end || repl.postponed.is_some() || repl.client.is_working();
        let exit = tokio::select! {
            biased;
            Some(stop) = stops.recv() => {
                repl.prompt("\n");
                is_leaving |= stop == Stop::Terminate || !on_terminal;
                repl.drop_approval();
                (!repl.client.cancel()).then_some(CANCELLED)
            }
            step = repl.client.next() => match step {
                Step::Ended(_) if is_leaving => Some(CANCELLED),
                step => repl.follow(step),
            },
            read = repl.lines.next(), if !is_busy || repl.approval.is_some() => match (read, repl.approval.take()) {
                (read, Some(approval)) => {
                    repl.reply(read, approval);
                    None
                }
                (Read::Line(line), None) => repl.run_line(line),
                (Read::Paused { .. } | Read::RestOfLine, None) => None,
                (Read::End, None) => {
                    repl.prompt("\n");
                    Some(repl.status)
                }
                (Read::Failed(problem), None) => {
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

    /// Acts on a step of the agent's. Like `run_line`, it returns an exit status if it is time to quit.
    fn follow(&mut self, step: Step) -> Option<u8> {
        match step {
            Step::Broken(status) => return Some(status),
            Step::Ended(status) => self.ended(status != 0),
            Step::Synced => return self.postponed.take().and_then(|line| self.run_line(line)),
            Step::Asked(approval) => {
                self.answers.clear();
                self.ask(approval);
            }
        }
        None
    }

    /// Shows the question. Its answer is asked for once typing has paused.
    fn ask(&mut self, approval: Approval) {
        let whose = if approval.is_relayed { "For another agent:\n" } else { "" };
        report(&format!("{whose}{}", describe(&approval.subject, self.answers.len()).trim_end()));
        self.lines.skip_type_ahead();
        self.approval = Some(approval);
    }

    fn await_answer(&mut self, approval: Approval) {
        let always = if approval.offers_always { ", a for all in this session" } else { "" };
        let save = match &approval.subject {
            subject if subject.rules().is_empty() => "",
            subject if subject.is_fetch() => ", s to save the host",
            _ => ", s to save the rules",
        };
        match &approval.subject {
            ApprovalRequest::Questions(questions) => {
                let usual = questions[self.answers.len()].recommended.unwrap_or(0) + 1;
                self.prompt(&format!("A number or your own words; Enter takes {usual}, and Ctrl+D dismisses: "))
            }
            _ => self.prompt(&format!("Allow? y, n with an optional note{always}{save}: ")),
        }
        self.approval = Some(approval);
    }

    fn reply(&mut self, read: Read, approval: Approval) {
        let answer = match (&approval.subject, read) {
            (_, Read::Paused { skipped_any }) => {
                if skipped_any {
                    report("\nWhat was typed ahead is no answer, and has been dropped.");
                }
                return self.await_answer(approval);
            }
            (_, Read::RestOfLine) => {
                report("That line was begun before the question, so it is no answer.");
                return self.await_answer(approval);
            }
            (_, Read::End | Read::Failed(_)) => ApprovalDecision::Refuse(String::new()),
            (ApprovalRequest::Questions(questions), Read::Line(line)) => {
                self.answers.push(choice(line.trim(), &questions[self.answers.len()]).to_owned());
                if self.answers.len() < questions.len() {
                    return self.ask(approval);
                }
                ApprovalDecision::Given { answers: std::mem::take(&mut self.answers), supplement: String::new() }
            }
            (_, Read::Line(line)) => match answer(&line, &approval) {
                Some(answer) => answer,
                None => return self.await_answer(approval),
            },
        };
        self.drop_approval();
        self.client.send(Op::Answer(approval.id, answer));
    }

    fn drop_approval(&mut self) {
        self.approval = None;
        self.lines.stop_skipping();
    }

    fn ended(&mut self, has_failed: bool) {
        self.awaits_end = false;
        self.drop_approval();
        if has_failed && !self.on_terminal {
            self.status = FAILED;
        }
        self.prompt("> ");
    }

    fn run_line(&mut self, line: String) -> Option<u8> {
        if line.trim().is_empty() {
            self.prompt("> ");
            return None;
        } else if ["exit", "quit"].contains(&line.trim()) {
            return Some(self.status);
        }
        let commands = CommandRegistry::new(&own_commands(), &self.client.state.status);
        // The agent itself warns a script, but takes a terminal for a window, which would have asked first.
        if self.on_terminal
            && let Ok(Parsed::Command(command, _)) = commands.parse(&line)
            && let Some(own) = commands.displaced_by(command.name())
        {
            warn(format!("This is the built-in /{}. Yours is /{own}", command.name()));
        }
        let op = match commands.parse(&line) {
            Ok(Parsed::Command(Command { handler: Handler::Client(command), .. }, _)) => {
                return self.run_own_command(*command, &commands);
            }
            Ok(_) => commands.op_for(line),
            // The first line can come before a remote agent's status, in which there is at least `/init`.
            Err(CommandError::Unknown(_))
                if self.client.state.status.custom_commands.is_empty() && self.client.sync_op.is_none() =>
            {
                self.client.sync();
                self.postponed = Some(line);
                return None;
            }
            Err(problem) => Err(problem),
        };
        match op {
            Ok(op) => {
                self.client.send(op);
                self.awaits_end = true;
                None
            }
            Err(problem) => self.show_result(Err(problem.to_string())),
        }
    }

    fn run_own_command(&mut self, command: ReplCommand, commands: &CommandRegistry<ReplCommand>) -> Option<u8> {
        let text = match command {
            ReplCommand::Quit => return Some(self.status),
            ReplCommand::New => {
                self.client.send(Op::NewSession);
                String::new()
            }
            ReplCommand::Help => {
                let harnesses = &self.client.state.status.harnesses;
                let of_agent = commands.offered().filter(|command| !matches!(command.handler, Handler::Client(_)));
                let mut rows: Vec<_> =
                    of_agent.map(|command| InfoRow::new(command.usage(), command.help_with(harnesses))).collect();
                rows.extend(own_commands().map(|command| InfoRow::new(command.usage(), command.help)));
                rows.push(InfoRow::new("! COMMAND", "Run a command of your own"));
                sheet_text(&[("Commands", rows)])
            }
        };
        self.show_result(Ok(CommandOutput::Done(text)))
    }

    /// Prints the result of a line that the agent does not answer.
    fn show_result(&mut self, result: Result<CommandOutput, String>) -> Option<u8> {
        let step = self.client.show_result(&result);
        self.follow(step)
    }
}

/// Returns the text of an approval, or of its next question. `answered` counts the questions that are done with.
fn describe(subject: &ApprovalRequest, answered: usize) -> String {
    match subject {
        ApprovalRequest::Questions(questions) => {
            let question = &questions[answered];
            let options = question
                .options
                .iter()
                .enumerate()
                .map(|(index, option)| format!("\n  {}  {}", question.numbered(index), option.description));
            question.text.clone() + &options.collect::<String>()
        }
        ApprovalRequest::Command { command, directory, background, rules, caution } => {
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

/// Parses the answer to an approval. Returns `None` for a line that is no answer.
fn answer(line: &str, approval: &Approval) -> Option<ApprovalDecision> {
    let line = line.trim();
    match line.to_lowercase().as_str() {
        "y" | "yes" => Some(ApprovalDecision::Once),
        "n" | "no" => Some(ApprovalDecision::Refuse(String::new())),
        "a" if approval.offers_always => Some(ApprovalDecision::Always),
        "a" if approval.is_relayed => Some(ApprovalDecision::Once),
        "s" if !approval.subject.rules().is_empty() => Some(ApprovalDecision::SaveRules),
        _ => ["n ", "no "]
            .iter()
            .find_map(|no| line.strip_prefix(no))
            .map(|note| ApprovalDecision::Refuse(note.trim().into())),
    }
}
