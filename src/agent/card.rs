//! The card of one call, which follows its progress.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::Environment;
use super::approver::Approver;
use super::job::{Job, Origin};
use super::journal::{Observed, State};
use super::redaction::redact_diffs;
use super::trace::Span;
use crate::protocol::*;
use crate::tools::{self, Appeal, Context, Launch, Report, Supervisor};
use crate::workspace::snapshots::Reach;

pub struct Card<'a> {
    approver: Approver<'a>,
    job: &'a Job,
    id: EntryId,
    card: Mutex<ToolCard>,
    span: OnceLock<Span>,
    observed: Mutex<Observed>,
}

impl<'a> Card<'a> {
    /// `card` is in the transcript already, as `id`.
    pub fn new(job: &'a Job, id: EntryId, card: ToolCard) -> Self {
        let approver = Approver { environment: &job.environment, cancel: &job.context.cancel };
        Self { approver, job, id, card: Mutex::new(card), span: OnceLock::new(), observed: Mutex::default() }
    }

    /// For work that no model has called for.
    pub fn add(job: &'a Job, card: ToolCard) -> Self {
        let id = job.journal().lock().add(Body::Tool(card.clone()));
        Self::new(job, id, card)
    }

    /// Its turn has come.
    pub fn announce(&self, arguments: &Value) {
        let card = self.card.lock().unwrap_or_else(PoisonError::into_inner).clone();
        self.span.get_or_init(|| self.job.model.tracer.call(self.job.model.role.name(), &card, arguments));
        self.job.journal().lock().emit(EventKind::Activity(Activity::Tool(card.name)));
    }

    fn update(&self, change: impl FnOnce(&mut ToolCard)) {
        let mut card = self.card.lock().unwrap_or_else(PoisonError::into_inner);
        let before = card.clone();
        change(&mut card);
        if *card != before {
            self.job.journal().lock().replace(self.id, Body::Tool(card.clone()));
        }
    }

    pub fn close(self, report: &Report, journal: &mut State) {
        self.span.into_inner().into_iter().for_each(|span| span.reported(report));
        let card = self.card.into_inner().unwrap_or_else(PoisonError::into_inner);
        journal.replace(self.id, Body::Tool(closed(card, report)));
        let observed = self.observed.into_inner().unwrap_or_else(PoisonError::into_inner);
        journal.update_log(|log| log.add_call(report, &observed));
    }
}

pub fn closed(card: ToolCard, report: &Report) -> ToolCard {
    let Printed { text: output, tints } = report.shown.clone().unwrap_or_else(|| Printed::plain(&report.text));
    let mut diffs = report.diffs.clone();
    redact_diffs(&mut diffs);
    ToolCard {
        state: if report.succeeded { ToolState::Done } else { ToolState::Failed },
        outcome: report.outcome.clone(),
        starts_open: report.shown.is_some(),
        elapsed: report.elapsed,
        is_slip: report.is_slip,
        detail: Some(ToolDetail { output, tints, excerpt: report.excerpt.clone(), diffs, is_secret: report.is_secret }),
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

    async fn secure_undo(&self) -> bool {
        self.job.recorder.begin_step(Reach::Everything, &self.job.context.cancel).await
    }

    async fn starting(&self, reach: Option<Reach>) {
        if let Some(reach) = reach {
            self.job.recorder.before_change(reach, &self.job.context.cancel).await;
            self.announce(&Value::Null);
        }
        self.job.journal().front().lock().update_status(|status| status.policy = self.job.context.ledger.policy());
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
        let mut latest = self.job.recorder.after_change().await;
        let mut observed = self.observed.lock().unwrap_or_else(PoisonError::into_inner);
        // A command that the sandbox has blocked may run a second time.
        if let (Observed::Changed(files), Observed::Changed(earlier)) = (&mut latest, &mut *observed) {
            files.append(earlier);
        }
        *observed = latest;
    }

    fn may_detach(&self) -> anyhow::Result<()> {
        // Its end would start a turn that is not the asker's.
        let is_own_work = !self.job.journal().is_aside() && !matches!(self.job.origin, Origin::Relay(_));
        anyhow::ensure!(is_own_work, "this task cannot leave anything running. Run it without background.");
        anyhow::ensure!(
            self.approver.environment.attendance.is_present(),
            "background tasks need the window. Run it without background."
        );
        self.approver.environment.tasks.has_room()
    }

    fn detach(&self, launch: Launch, context: &Context) -> String {
        let Environment { journal, tasks, .. } = self.approver.environment;
        // Snapshots around so long a time would take the user's changes for the task's.
        self.job.recorder.count_call();
        let mut state = journal.lock();
        state.update_status(|status| status.policy = context.ledger.policy());
        tasks.start(launch, context, journal, &mut state)
    }

    async fn grant(&self, appeal: Appeal) -> anyhow::Result<Report> {
        self.job.grant(appeal, self).await
    }
}
