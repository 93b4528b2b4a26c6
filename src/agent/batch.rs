//! Runs the calls of one reply in order, each with a card that follows its progress.

use async_trait::async_trait;

use super::journal::Journal;
use crate::protocol::*;
use crate::tools::{self, Context, Report, Supervisor, Toolbox, Verdict};

pub struct Batch<'a> {
    pub journal: &'a Journal,
    pub toolbox: &'a Toolbox,
    pub context: Context,
    /// Whether anyone can answer an approval.
    pub attended: bool,
}

impl Batch<'_> {
    /// Gives every call exactly one report, whatever is cancelled.
    pub async fn run(&self, calls: &[ToolCall]) -> Vec<Report> {
        let mut reports = Vec::new();
        for (call, card) in calls.iter().zip(self.cards(calls)) {
            let report = match self.context.cancel.run_until_cancelled(self.journal.room()).await {
                Some(()) => {
                    self.journal.lock().emit(EventKind::Activity(Activity::Tool(call.name.clone())));
                    self.toolbox.call(call, calls.len() == 1, &self.context, &card).await
                }
                None => Report::cancelled(),
            };
            card.close(&report);
            reports.push(report);
        }
        reports
    }

    /// Answers the calls without running them.
    pub fn decline(&self, calls: &[ToolCall], reason: &str) -> Vec<Report> {
        let decline = |card: Card| {
            let report = Report::failure("not run", reason);
            card.close(&report);
            report
        };
        self.cards(calls).into_iter().map(decline).collect()
    }

    fn cards(&self, calls: &[ToolCall]) -> Vec<Card<'_>> {
        let open = |call: &ToolCall| {
            let tools::Summary { subject, others } = tools::summarise(&call.arguments);
            let (name, detail) = (call.name.clone(), Some(ToolDetail::default()));
            let card = ToolCard {
                name,
                subject,
                arguments: others,
                state: ToolState::Pending,
                outcome: String::new(),
                starts_open: false,
                detail,
            };
            Card { batch: self, id: self.journal.lock().add(Body::Tool(card.clone())), card }
        };
        calls.iter().map(open).collect()
    }
}

struct Card<'a> {
    batch: &'a Batch<'a>,
    id: EntryId,
    card: ToolCard,
}

impl Card<'_> {
    fn close(mut self, report: &Report) {
        self.card.state = if report.succeeded { ToolState::Done } else { ToolState::Failed };
        self.card.outcome.clone_from(&report.outcome);
        self.card.starts_open = report.shown.is_some();
        if self.card.subject.is_empty() {
            self.card.subject = report.diffs.iter().map(|diff| diff.path.as_str()).collect::<Vec<_>>().join(", ");
        }
        let output = report.shown.as_ref().unwrap_or(&report.text).clone();
        self.card.detail = Some(ToolDetail { output, excerpt: report.excerpt.clone(), diffs: report.diffs.clone() });
        self.batch.journal.lock().replace(self.id, Body::Tool(self.card));
    }
}

#[async_trait]
impl Supervisor for Card<'_> {
    async fn ask(&self, subject: Subject) -> Verdict {
        let Batch { journal, context, attended, .. } = self.batch;
        if !attended {
            let text = match subject {
                Subject::Edit(_) => {
                    "An edit was refused because nobody can be asked. --edits allow or --yes would allow it."
                }
                Subject::Command { .. } => "A command was refused because nobody can be asked. --yes would allow it.",
            };
            journal.lock().add(Body::Notice(Notice::warning(text)));
            return Verdict::NobodyToAsk;
        }
        let answer = journal.lock().ask(subject);
        let answer = context.cancel.run_until_cancelled(answer).await;
        journal.lock().withdraw_approval();
        answer.and_then(Result::ok).map_or(Verdict::Cancelled, Verdict::Answered)
    }

    fn running(&self) {
        let mut journal = self.batch.journal.lock();
        journal.update_status(|status| status.policy = self.batch.context.ledger.policy());
        journal.replace(self.id, Body::Tool(ToolCard { state: ToolState::Running, ..self.card.clone() }));
    }
}
