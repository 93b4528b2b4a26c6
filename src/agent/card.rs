//! The card of one call, which follows its progress.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;

use super::Environment;
use super::approver::Approver;
use super::journal::State;
use super::recorder::Recorder;
use crate::protocol::*;
use crate::tools::{self, Context, Launch, Report, Supervisor};
use crate::workspace::snapshots::Reach;

pub struct Card<'a> {
    approver: Approver<'a>,
    context: &'a Context,
    recorder: &'a Recorder,
    id: EntryId,
    card: Mutex<ToolCard>,
}

impl<'a> Card<'a> {
    /// `card` is in the transcript already, as `id`.
    pub fn new(
        environment: &'a Environment,
        context: &'a Context,
        recorder: &'a Recorder,
        id: EntryId,
        card: ToolCard,
    ) -> Self {
        Self {
            approver: Approver { environment, cancel: &context.cancel },
            context,
            recorder,
            id,
            card: Mutex::new(card),
        }
    }

    pub fn announce(&self) {
        let name = self.card.lock().unwrap_or_else(PoisonError::into_inner).name.clone();
        self.approver.environment.journal.lock().emit(EventKind::Activity(Activity::Tool(name)));
    }

    fn update(&self, change: impl FnOnce(&mut ToolCard)) {
        let mut card = self.card.lock().unwrap_or_else(PoisonError::into_inner);
        let before = card.clone();
        change(&mut card);
        if *card != before {
            self.approver.environment.journal.lock().replace(self.id, Body::Tool(card.clone()));
        }
    }

    pub fn close(self, report: &Report, journal: &mut State) {
        let card = self.card.into_inner().unwrap_or_else(PoisonError::into_inner);
        journal.replace(self.id, Body::Tool(closed(card, report)));
    }
}

pub fn closed(card: ToolCard, report: &Report) -> ToolCard {
    let Printed { text: output, tints } =
        report.shown.clone().unwrap_or_else(|| Printed { text: report.text.clone(), tints: Vec::new() });
    ToolCard {
        state: if report.succeeded { ToolState::Done } else { ToolState::Failed },
        outcome: report.outcome.clone(),
        starts_open: report.shown.is_some(),
        elapsed: report.elapsed,
        detail: Some(ToolDetail { output, tints, excerpt: report.excerpt.clone(), diffs: report.diffs.clone() }),
        ..card
    }
}

#[async_trait]
impl Supervisor for Card<'_> {
    fn approver(&self) -> &dyn tools::Approver {
        &self.approver
    }

    fn planned(&self, diffs: &[FileDiff]) {
        let paths = || diffs.iter().map(|diff| diff.path.as_str()).collect::<Vec<_>>().join(", ");
        self.update(|card| card.subject = if card.subject.is_empty() { paths() } else { card.subject.clone() });
    }

    async fn starting(&self, reach: Option<Reach>) {
        if let Some(reach) = reach {
            self.recorder.before_change(reach, &self.context.cancel).await;
            self.announce();
        }
        self.approver.environment.journal.lock().update_status(|status| status.policy = self.context.ledger.policy());
        self.update(|card| card.state = ToolState::Running);
    }

    fn progress(&self, printed: Printed, elapsed: Duration) {
        self.update(|card| {
            // In whole seconds, so that a silent command costs one frame a second.
            (card.starts_open, card.elapsed) = (true, Some(Duration::from_secs(elapsed.as_secs())));
            card.detail = Some(ToolDetail { output: printed.text, tints: printed.tints, ..ToolDetail::default() });
        });
    }

    async fn finished(&self) {
        self.recorder.after_change().await;
    }

    fn may_detach(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.approver.environment.attended,
            "background tasks need the window. Run it without background."
        );
        self.approver.environment.tasks.has_room()
    }

    fn detach(&self, launch: Launch, context: &Context) -> String {
        let Environment { journal, tasks, .. } = self.approver.environment;
        // Snapshots around so long a time would take the user's changes for the task's.
        self.recorder.count_call();
        let mut state = journal.lock();
        state.update_status(|status| status.policy = context.ledger.policy());
        tasks.start(launch, context, journal, &mut state)
    }
}
