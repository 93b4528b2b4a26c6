//! The one piece of work that runs in a session at a time: a turn, a typed command, a compaction or an undo.

use std::sync::Arc;
use std::time::Instant;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::agent::models::onboarding::setup_tasks::SetupTask;
use crate::agent::panic_guard::guarded;
use crate::agent::turn::WorkResult;
use crate::protocol::{AfterCancel, Message};
use crate::tools::ToolSessionState;

/// The handle of the work that is running, with what is needed to cancel it and to wind it up.
pub struct ActiveWork {
    task: JoinHandle<WorkResult>,
    cancel: CancellationToken,
    pub began: Instant,
    /// What becomes of the queue when the work ends. It is `GoOn` too if nothing was cancelled.
    pub after_cancel: AfterCancel,
    /// A typed request and its message. If the model never takes it, it goes back to the draft.
    pub returnable: Option<(String, Message)>,
    pub setup_task: Option<SetupTask>,
    /// Whether a message can steer this work. If not, it waits for a turn of its own.
    pub takes_steering: bool,
    pub tool_state: Arc<ToolSessionState>,
}

impl ActiveWork {
    /// Runs `work` in a task, where a panic becomes its failure. The work has to end soon after `cancel` fires.
    pub fn spawn(
        work: impl Future<Output = WorkResult> + Send + 'static,
        cancel: CancellationToken,
        tool_state: Arc<ToolSessionState>,
    ) -> Self {
        Self {
            task: tokio::spawn(async { guarded(work).await.unwrap_or_else(WorkResult::Failed) }),
            cancel,
            began: Instant::now(),
            after_cancel: AfterCancel::GoOn,
            returnable: None,
            setup_task: None,
            takes_steering: true,
            tool_state,
        }
    }

    pub fn cancel(&mut self, after: AfterCancel) {
        self.after_cancel = after;
        self.cancel.cancel();
    }

    pub async fn result(&mut self) -> WorkResult {
        (&mut self.task).await.unwrap_or(WorkResult::Stopped)
    }
}
