//! Runs the calls of one reply in order, each with a card that follows its progress.

use async_trait::async_trait;

use super::Environment;
use super::approver::Approver;
use super::recorder::Recorder;
use crate::protocol::*;
use crate::tools::{self, Context, Report, Supervisor, Toolbox};
use crate::workspace::snapshots::Reach;

pub struct Batch<'a> {
    pub environment: &'a Environment,
    pub toolbox: &'a Toolbox,
    pub context: Context,
    pub recorder: &'a Recorder,
}

impl Batch<'_> {
    /// Gives every call exactly one result, whatever is cancelled.
    pub async fn run(&self, calls: &[ToolCall]) -> Vec<Report> {
        let mut reports = Vec::new();
        for card in self.cards(calls) {
            let report = match self.context.cancel.run_until_cancelled(self.environment.journal.room()).await {
                Some(()) => {
                    card.announce();
                    self.toolbox.call(card.call, calls.len() == 1, &self.context, &card).await
                }
                None => Report::cancelled(),
            };
            self.recorder.after_change().await;
            card.close(&report);
            reports.push(report);
        }
        reports
    }

    /// Answers the calls without running them.
    pub fn decline(&self, calls: &[ToolCall], reason: &str) {
        self.cards(calls).into_iter().for_each(|card| card.close(&Report::failure("not run", reason)));
    }

    fn cards<'a>(&'a self, calls: &'a [ToolCall]) -> Vec<Card<'a>> {
        let mut journal = self.environment.journal.lock();
        let open = |call: &'a ToolCall| {
            let tools::Summary { subject, others } = tools::summarise(&call.arguments);
            let card = ToolCard { arguments: others, ..ToolCard::new(&call.name, subject) };
            let approver = Approver { environment: self.environment, cancel: &self.context.cancel };
            Card { batch: self, call, id: journal.add_call(card.clone(), call), card, approver }
        };
        calls.iter().map(open).collect()
    }
}

struct Card<'a> {
    batch: &'a Batch<'a>,
    call: &'a ToolCall,
    id: EntryId,
    card: ToolCard,
    approver: Approver<'a>,
}

impl Card<'_> {
    fn announce(&self) {
        self.batch.environment.journal.lock().emit(EventKind::Activity(Activity::Tool(self.call.name.clone())));
    }

    fn close(mut self, report: &Report) {
        self.card.state = if report.succeeded { ToolState::Done } else { ToolState::Failed };
        self.card.outcome.clone_from(&report.outcome);
        self.card.starts_open = report.shown.is_some();
        if self.card.subject.is_empty() {
            self.card.subject = report.diffs.iter().map(|diff| diff.path.as_str()).collect::<Vec<_>>().join(", ");
        }
        let output = report.shown.as_ref().unwrap_or(&report.text).clone();
        self.card.detail = Some(ToolDetail { output, excerpt: report.excerpt.clone(), diffs: report.diffs.clone() });
        let mut journal = self.batch.environment.journal.lock();
        journal.replace(self.id, Body::Tool(self.card));
        journal.append(self.call.result(report.text.clone()));
    }
}

#[async_trait]
impl Supervisor for Card<'_> {
    fn approver(&self) -> &dyn tools::Approver {
        &self.approver
    }

    async fn starting(&self, reach: Option<Reach>) {
        let Batch { environment, context, recorder, .. } = self.batch;
        if let Some(reach) = reach {
            recorder.before_change(reach, &context.cancel).await;
            self.announce();
        }
        let mut journal = environment.journal.lock();
        journal.update_status(|status| status.policy = context.ledger.policy());
        journal.replace(self.id, Body::Tool(ToolCard { state: ToolState::Running, ..self.card.clone() }));
    }
}
