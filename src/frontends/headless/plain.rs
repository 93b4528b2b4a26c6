//! Events as text: the answer on stdout, and all else on stderr.

use std::io::{self, IsTerminal};

use super::{print, report, warn};
use crate::protocol::*;
use crate::text::units::{duration, transfer};
use crate::text::width::clip;

/// Prints the agent's events as plain text.
pub struct Plain {
    is_live: bool,
    /// What has been shown of the newest reply, as it was written.
    streamed: String,
    is_mid_line: bool,
    /// Words that turn out to precede a call are commentary, not the answer.
    commentary: Option<String>,
    running: Option<EntryId>,
    progress_stage: String,
    plan: Vec<PlanStep>,
    /// The ways to set up a model, which are printed after the failure that they answer.
    offer: Option<SetupPrompt>,
    /// The line that says what the turn has done, which is printed after the answer.
    closing_line: Option<String>,
    /// The last turn ended because its goal had used up its tokens.
    is_out_of_tokens: bool,
}

impl Plain {
    pub fn new(is_live: bool) -> Self {
        Self {
            is_live,
            streamed: String::new(),
            is_mid_line: false,
            commentary: None,
            running: None,
            progress_stage: String::new(),
            plan: Vec::new(),

            offer: None,
            closing_line: None,
            is_out_of_tokens: false,
        }
    }

    pub fn command_result(&mut self, result: &Result<CommandOutput, String>) -> io::Result<()> {
        if std::mem::take(&mut self.is_mid_line) {
            print("\n")?;
        }
        match result {
            Ok(output) => self.conclude(Outcome::Complete, Some(&response_text(output))),
            Err(reason) => {
                report(&format!("Error: {reason}"));
                self.conclude(Outcome::Failed, None)
            }
        }
    }

    pub fn event(&mut self, event: &EventKind, is_working: bool) -> io::Result<()> {
        match event {
            // Each session numbers its own entries.
            EventKind::SessionOpened(..) => self.running = None,
            EventKind::Delta { channel: Channel::Text, text, .. } if self.is_live => {
                self.streamed += text;
                self.is_mid_line = !text.ends_with('\n');
                return print(text);
            }
            EventKind::Delta { .. } | EventKind::Status(_) => return Ok(()),
            _ if std::mem::take(&mut self.is_mid_line) => print("\n")?,
            _ => {}
        }
        match event {
            EventKind::WorkEnded { outcome, answer } => return self.conclude(*outcome, answer.as_deref()),
            EventKind::Entry(entry) => self.entry(entry),
            EventKind::Notice(notice) => report_notice(notice),
            EventKind::SetupPrompt(offer) => self.offer.clone_from(offer),
            EventKind::Restoring(files) => report(unified(files).trim_end()),
            EventKind::Activity(Activity::Model(what)) => {
                self.streamed.clear();
                if io::stderr().is_terminal() {
                    report(&format!("… {what}"));
                }
            }

            EventKind::Agenda(Agenda { plan, .. })
                if std::mem::replace(&mut self.plan, plan.clone()) != *plan && is_working =>
            {
                for step in plan {
                    report(&format!("  {} {}", step.status.mark(), step.step));
                }
            }
            EventKind::Activity(Activity::SubAgent { who, doing }) if io::stderr().is_terminal() => {
                report(&format!("… {who}: {doing}"))
            }
            EventKind::SubAgentDid { who, line } => report(&format!("  {who}: {line}")),
            EventKind::Activity(Activity::Compacting) => report("▸ compact history"),
            EventKind::Activity(Activity::Retrying(Retry { reason, attempt, limit, pause })) => {
                self.streamed.clear();
                report(&format!("Retrying: {reason} ({attempt} of {limit}, in {})", duration(*pause)))
            }
            EventKind::Activity(Activity::Progress { title, detail, bytes }) => {
                // A line is printed for each tenth of the progress.
                let stage = format!("{title} {detail} {:?}", bytes.map(|[done, total]| done / (total / 10).max(1)));
                if std::mem::replace(&mut self.progress_stage, stage) != self.progress_stage {
                    report(format!("▸ {title}  {detail}{}", bytes.map(transfer).unwrap_or_default()).trim_end());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn entry(&mut self, Entry { id, body, .. }: &Entry) {
        match body {
            Body::Request(_) => {
                if let Some(text) = &self.commentary.take() {
                    report(text.trim());
                }
                self.report_record();
            }
            Body::Reply(reply) => match reply.state {
                _ if reply.text.is_empty() => {}
                ReplyState::Receiving => {}
                ReplyState::Complete => self.commentary = Some(reply.text.clone()).filter(|_| self.streamed.is_empty()),
                state if !self.streamed.is_empty() => {
                    if let Some(label) = state.label() {
                        report(label);
                    }
                }
                _ => report(&format!("Partial reply: {}", reply.text.trim())),
            },
            // A running command's card comes again with each preview.
            Body::Tool(ToolCard { state: ToolState::Running, .. }) if self.running.replace(*id) == Some(*id) => {}
            Body::Tool(card) => {
                if let Some(text) = &self.commentary.take() {
                    report(text.trim());
                }
                report_card(card);
            }
            Body::Notice(notice) => report_notice(notice),
            Body::Quote(Quote { role: QuoteRole::Relay, heading, text, .. }) => report(&format!("{heading}\n{text}")),
            // Another harness's quote is the turn's answer.
            Body::Quote(_) => {}
            Body::Summary(summary) => {
                let cause = summary.record.as_ref().and_then(|record| record.stop_cause.as_ref());
                self.is_out_of_tokens = matches!(cause, Some(StopCause::TokenLimit));
                self.closing_line = closing_line(summary);
            }
        }
    }

    fn report_record(&mut self) {
        if let Some(line) = self.closing_line.take() {
            report(&line);
        }
    }

    fn conclude(&mut self, outcome: Outcome, answer: Option<&str>) -> io::Result<()> {
        let streamed = std::mem::take(&mut self.streamed);
        self.commentary = None;
        if let Some(answer) = answer.filter(|answer| !answer.is_empty() && !streamed.ends_with(answer)) {
            print(&format!("{}\n", answer.trim_matches('\n')))?;
        }
        self.report_record();
        match outcome {
            Outcome::Blocked if self.is_out_of_tokens => report("Error: the goal is out of tokens."),
            Outcome::Blocked => report("Error: the work is blocked."),
            Outcome::Stopped => report("Cancelled."),
            _ => {}
        }
        if let Some(offer) = self.offer.take().map(|offer| offer.commands()).filter(|text| !text.is_empty()) {
            report(&offer);
        }
        Ok(())
    }
}

/// Returns what the turn has done. The tokens are added only if they have cost money.
fn closing_line(summary: &TurnSummary) -> Option<String> {
    let record = summary.record.as_ref()?.line();
    Some(if summary.usage.cost.is_some() { format!("{record} · {}", summary.usage) } else { record })
}

/// Returns a response as text, and writes its caveats to stderr.
pub fn response_text(response: &CommandOutput) -> String {
    for caveat in response.caveats() {
        warn(caveat);
    }
    match response {
        CommandOutput::Turns(requests) | CommandOutput::TurnsFor { requests, .. } => {
            turns_text(requests, |line| clip(line, MAX_REQUEST_SHOWN_CHARS).into_owned())
        }
        other => other.text(),
    }
}

fn report_notice(Notice { level, text }: &Notice) {
    match level {
        Level::Info => report(text),
        Level::Warning => warn(text),
        Level::Error => report(&format!("Error: {text}")),
    }
}

fn report_card(card: &ToolCard) {
    let call = card.headline().replace('\n', " ␤ ");
    let call = clip(call.trim_end(), 300);
    match card.state {
        ToolState::Pending => {}
        ToolState::Running => report(&format!("▸ {call}")),
        ToolState::Done => report(&format!("  ✓ {}", card.outcome)),
        ToolState::Failed if card.is_model_mistake => report(&format!("  ↻ {call}: {}", card.outcome)),
        ToolState::Failed | ToolState::Interrupted => report(&format!("  ✗ {call}: {}", card.outcome)),
    }
}
