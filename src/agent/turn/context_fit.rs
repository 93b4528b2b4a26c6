//! Keeps each request of a turn inside the context window.

use std::ops::ControlFlow::{self, Break, Continue};

use super::{Turn, WorkResult};
use crate::agent::context::budget::total_bytes;
use crate::agent::context::compaction::{Compacted, Compactor};
use crate::agent::models::active_model::ModelSetup;
use crate::model::ModelError;
use crate::protocol::{History, Message, RequestSize};

/// The most overflows in a row that are each answered with a compaction.
const MAX_OVERFLOWS: u32 = 2;

impl Turn {
    /// Compacts if it is time to, and ends the turn if the request would still not fit.
    pub(super) async fn make_room(&mut self, setup: &ModelSetup) -> Result<ControlFlow<WorkResult>, ModelError> {
        let journal = &self.cx.session.journal;
        let model = &self.cx.model;
        let measure = || {
            let journal = journal.lock();
            let budget = model.budget(setup, &journal);
            (budget.estimate(setup.request_size(&journal.history())), budget)
        };
        let compactor = Compactor { journal, model, setup };
        compactor.limit_pictures();
        let (tokens, budget) = measure();
        if tokens < budget.threshold() && !self.must_compact {
            return Ok(Continue(()));
        }
        let request = journal.lock().history().messages.last().filter(|last| matches!(last, Message::User(_))).cloned();
        let alone = budget.uncounted(RequestSize {
            bytes: setup.request_bytes(&History::default()) + total_bytes(request.as_slice()),
            picture_tokens: setup.picture_tokens(request.as_slice()),
        });
        if alone > budget.ceiling() {
            return Ok(Break(WorkResult::Failed(overflow(
                setup,
                &format!("the request alone comes to about {alone}"),
            ))));
        }
        if !self.must_compact && compactor.prune() {
            return Ok(Continue(()));
        }
        match compactor.run().await? {
            Compacted::No(reason) if self.must_compact || tokens > budget.ceiling() => {
                Ok(Break(WorkResult::Failed(overflow(setup, reason))))
            }
            Compacted::No(_) => {
                journal.lock().account(|accounting| accounting.floor = tokens + budget.window / 10);
                Ok(Continue(()))
            }
            Compacted::Yes(_) if measure().0 > budget.ceiling() => {
                Ok(Break(WorkResult::Failed(overflow(setup, "even a compaction left too much"))))
            }
            Compacted::Yes(_) => {
                self.must_compact = false;
                Ok(Continue(()))
            }
        }
    }

    pub(super) fn overflowed(&mut self, setup: &ModelSetup) -> ControlFlow<WorkResult> {
        self.overflows += 1;
        self.must_compact = true;
        if self.overflows > MAX_OVERFLOWS {
            Break(WorkResult::Failed(overflow(setup, "the server finds it full even after compaction")))
        } else {
            Continue(())
        }
    }
}

fn overflow(setup: &ModelSetup, reason: &str) -> String {
    format!(
        "The conversation does not fit the context window of {} tokens: {reason}. Shorten the request, start a new session, or change the window with /context or --context-window.",
        setup.window
    )
}
