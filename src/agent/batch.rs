//! Runs the calls of one reply in order, or one command that the user has typed.

use serde_json::Value;

use super::card::Card;
use super::intent::{Intent, asks_for_removal};
use super::job::Job;
use super::journal::State;
use super::prompt;
use super::turn::End;
use crate::protocol::*;
use crate::tools::{self, Report, Toolbox};

/// How many of the latest requests say what an edit may remove.
const RECENT_REQUESTS: usize = 3;

pub struct Batch {
    job: Job,
}

impl Batch {
    pub fn new(job: &Job) -> Self {
        let mut context = job.model.fit(job.context.clone());
        let journal = job.journal().lock();
        context.removal_requests = removal_requests(&journal).into();
        context.seen_files = journal.seen_files();
        context.seen_files.settle();
        Self { job: Job { context, ..job.clone() } }
    }

    /// Runs a call that the agent makes by itself. It has a card, and no place in the history.
    pub async fn run_own(&self, name: &str, arguments: Value) -> Report {
        let call = ToolCall { id: String::new(), name: name.to_owned(), arguments };
        let Some(card) = self.cards(std::slice::from_ref(&call)).pop() else { return Report::cancelled() };
        card.announce(&call.arguments);
        let report = Toolbox::for_agent().call(&call, true, &self.job.context, &card).await;
        card.close(&report, &mut self.job.journal().lock());
        report
    }

    /// Gives every call exactly one result, whatever is cancelled.
    pub async fn run(&self, toolbox: &Toolbox, calls: &[ToolCall]) -> Vec<Report> {
        let mut reports = Vec::new();
        for (call, card) in calls.iter().zip(self.cards(calls)) {
            let report = match self.job.context.cancel.run_until_cancelled(self.job.journal().room()).await {
                Some(()) => {
                    card.announce(&call.arguments);
                    toolbox.call(call, calls.len() == 1, &self.job.context, &card).await
                }
                None => Report::cancelled(),
            };
            self.close(card, &report, call.result(report.text.clone(), !report.succeeded));
            reports.push(report);
        }
        reports
    }

    /// Answers the calls without running them.
    pub fn decline(&self, calls: &[ToolCall], reason: &str) {
        let report = Report::failure("not run", reason);
        calls
            .iter()
            .zip(self.cards(calls))
            .for_each(|(call, card)| self.close(card, &report, call.result(report.text.clone(), !report.succeeded)));
    }

    /// Its result joins the history, and the model is not asked.
    pub async fn run_typed(&self, line: String) -> End {
        self.job.model.tracer.follow(self.job.journal().front().lock().id());
        let card = ToolCard { by_user: true, ..ToolCard::new("run_command", line.clone()) };
        let card = Card::add(&self.job, card);
        card.announce(&line.as_str().into());
        let report =
            tools::typed_command(line.clone(), self.job.environment.attendance.is_present(), &self.job.context, &card)
                .await;
        self.close(card, &report, Message::Note(prompt::typed_command(&line, &report.text)));
        match report.shown.map(|printed| printed.text).unwrap_or_default() {
            _ if self.job.context.cancel.is_cancelled() => End::Stopped,
            output => End::Answered(if report.succeeded { Outcome::Complete } else { Outcome::Failed }, output),
        }
    }

    fn cards(&self, calls: &[ToolCall]) -> Vec<Card<'_>> {
        let mut journal = self.job.journal().lock();
        let open = |call: &ToolCall| {
            let tools::Summary { subject, others } = tools::summarise(call);
            let card = ToolCard { arguments: others, ..ToolCard::new(&call.name, subject) };
            Card::new(&self.job, journal.add_call(card.clone(), call), card)
        };
        calls.iter().map(open).collect()
    }

    fn close(&self, card: Card, report: &Report, message: Message) {
        let mut journal = self.job.journal().lock();
        card.close(report, &mut journal);
        journal.append(message);
    }
}

/// In "add a median, the mean of the middle two", `mean` is mentioned, but plainly not to be removed.
fn removal_requests(journal: &State) -> String {
    let history = journal.history();
    let condensed = history.checkpoint.iter().flat_map(|checkpoint| &checkpoint.requests);
    let kept =
        history.messages.iter().filter_map(|message| if let Message::User(text) = message { Some(text) } else { None });
    let goal = journal.running_goal().map(|goal| &goal.objective);
    let may_remove = |request: &&str| asks_for_removal(request) || Intent::of(request) == Intent::Unclear;
    let mut requests: Vec<_> =
        condensed.chain(kept).chain(goal).rev().take(RECENT_REQUESTS).map(String::as_str).collect();
    requests.retain(may_remove);
    requests.join("\n")
}
