//! Puts a checkpoint in place of the older history, so that the conversation fits the window again.

mod plan;
mod prune;
mod summary;

pub use summary::records;

use super::budget::total_bytes;
use super::project::skills::{self, ExtractedSkills};
use super::{pictures, prompts};
use crate::agent::models::active_model::{ActiveModel, ModelSetup};
use crate::agent::session::journal::Journal;
use crate::model::ModelError;
use crate::protocol::*;

/// Shrinks a session's history, by shortening old tool results or by replacing old messages with a checkpoint.
pub struct Compactor<'a> {
    pub journal: &'a Journal,
    pub model: &'a ActiveModel,
    pub setup: &'a ModelSetup,
}

/// Whether a compaction has changed the history.
pub enum Compacted {
    /// The history has shrunk. The text gives its sizes before and after.
    Yes(String),
    /// The history is as it was, for the reason given.
    No(&'static str),
}

const LITTLE_TO_GAIN: &str = "too little of the history can be condensed";

impl Compactor<'_> {
    /// Takes the oldest pictures out of the history if there are more than a request may hold.
    pub fn limit_pictures(&self) {
        let mut journal = self.journal.lock();
        let history = journal.history();
        let Some(messages) = pictures::within_limits(&history.messages) else { return };
        let [before, after] = [&history.messages, &messages].map(|messages| pictures::pictures(messages).count());
        let outcome = format!("{before} → {after} pictures");
        let card = ToolCard { state: ToolState::Done, outcome, ..ToolCard::new("compact", "old pictures".into()) };
        journal.add(Body::Tool(card));
        journal.replace_history(history.checkpoint.clone().unwrap_or_default(), messages);
    }

    /// Shortens the old results if that alone frees enough to last a while, as each rewrite costs the server's cache.
    pub fn prune(&self) -> bool {
        let mut journal = self.journal.lock();
        let history = journal.history();
        let Some(messages) = prune::prune(&history.messages) else { return false };
        let budget = self.model.budget(self.setup, &journal);
        let pruned = History { checkpoint: history.checkpoint.clone(), messages };
        let before = budget.estimate(self.setup.request_size(&history));
        let after = budget.estimate(self.setup.request_size(&pruned));
        if after + budget.window / 5 > budget.threshold() {
            return false;
        }
        let outcome = format!("about {before} → {after} tokens");
        journal.add(Body::Tool(ToolCard {
            state: ToolState::Done,
            outcome,
            ..ToolCard::new("compact", "old results".into())
        }));
        journal.replace_history(pruned.checkpoint.unwrap_or_default(), pruned.messages);
        true
    }

    /// Compacts the history. Nothing changes until the very end, so the future may be dropped.
    pub async fn run(&self) -> Result<Compacted, ModelError> {
        let (history, pinned, read_only, budget) = {
            let journal = self.journal.lock();
            (
                journal.history(),
                journal.pinned_texts(),
                journal.model_thinks_read_only(),
                self.model.budget(self.setup, &journal),
            )
        };
        let summary_tokens = budget.settings.summary.min(budget.window / 10);
        let size = self.setup.request_size(&history);
        let ExtractedSkills { kept: skills, dropped, rest: history } =
            skills::extract(&history, self.setup.room_for_skills());
        let fixed_bytes = self.setup.request_bytes(&History::default())
            + skills.iter().map(|skill| &skill.text).chain(&pinned).map(String::len).sum::<usize>();
        let plan::Plan { requests, calls, mut kept, needs_summary } =
            plan::plan(&history, &budget, fixed_bytes, budget.bytes(summary_tokens));
        if !matches!(kept.last(), Some(Message::User(_))) {
            kept.push(Message::Note(Note::instruction(prompts::RESUME)));
        }

        let before = budget.estimate(size);
        // Any gain is worth having if it is what makes the request fit.
        let min_yield =
            if before > budget.ceiling() { 1 } else { budget.settings.min_yield.min(budget.window / 16).max(1) };
        let gains = |after: RequestSize| budget.uncounted(size).saturating_sub(budget.uncounted(after)) >= min_yield;
        let bytes = fixed_bytes + total_bytes(&kept) + requests.iter().map(String::len).sum::<usize>();
        if !gains(RequestSize { bytes, picture_tokens: self.setup.picture_tokens(&kept) }) {
            return Ok(Compacted::No(LITTLE_TO_GAIN));
        }
        self.journal.lock().emit(EventKind::Activity(Activity::Compacting));
        let summary = history.checkpoint.as_ref().map(|checkpoint| checkpoint.summary.clone()).unwrap_or_default();
        let mut checkpoint = Checkpoint { summary, requests, calls, ..Checkpoint::default() };
        if needs_summary {
            match self.summarise(&checkpoint, &history.messages, &budget, summary_tokens).await? {
                Some(summary) => checkpoint.summary = summary,
                None => return Ok(Compacted::No("the model wrote no summary")),
            }
        }
        let compacted =
            History { checkpoint: Some(Checkpoint { skills, pinned, read_only, ..checkpoint }), messages: kept };
        let size = self.setup.request_size(&compacted);
        if !gains(size) {
            return Ok(Compacted::No(LITTLE_TO_GAIN));
        }

        let after = budget.estimate(size);
        let checkpoint = compacted.checkpoint.unwrap_or_default();
        let outcome = format!("about {before} → {after} tokens");
        let detail = Some(ToolDetail { output: prompts::checkpoint(&checkpoint), ..ToolDetail::default() });
        let card = ToolCard {
            state: ToolState::Done,
            outcome: outcome.clone(),
            detail,
            ..ToolCard::new("compact", "history".into())
        };
        let mut journal = self.journal.lock();
        journal.add(Body::Tool(card));
        journal.replace_history(checkpoint, compacted.messages);
        for name in &dropped {
            journal.warn(format!("The Skill {name} is no longer active: the context window has no room for it."));
        }
        // Notes that were only in the history move to the system prompt.
        self.model.project_context.reread(&mut journal);
        journal.account(|accounting| {
            accounting.floor = after.saturating_add(budget.window / 10);
            // Only the rate still holds of a request that is gone.
            if let Some(old) = &mut accounting.measured {
                old.tokens = old.tokens.min((old.size.bytes as u32).saturating_add(old.size.picture_tokens));
            }
        });
        Ok(Compacted::Yes(outcome))
    }
}
