//! Work beside the turn loop. A panic in it becomes its answer, so that no client waits for ever.

use std::panic::{AssertUnwindSafe, resume_unwind};

use futures_util::FutureExt;
use tokio::task::{AbortHandle, spawn_blocking};

use super::session::journal::Journal;
use crate::protocol::{EventKind, Response};
use crate::util::crash_text;

pub async fn guarded<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| crash_text(&*panic))
}

/// Runs `work` on a thread that may block. A panic there is resumed in the caller.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

impl Journal {
    /// Runs `work` in a task of its own, and emits the event that `event` makes of its result.
    pub fn answer_later<T: 'static>(
        &self,
        work: impl Future<Output = Result<T, String>> + Send + 'static,
        event: fn(Result<T, String>) -> EventKind,
    ) -> AbortHandle {
        let journal = self.clone();
        let answer = async move {
            let result = guarded(work).await.flatten();
            journal.lock().emit(event(result));
        };
        tokio::spawn(answer).abort_handle()
    }

    pub fn respond_later(&self, work: impl Future<Output = Result<Response, String>> + Send + 'static) -> AbortHandle {
        self.answer_later(work, EventKind::Response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Status, channel};
    use crate::store::{Scope, Store};

    #[tokio::test]
    async fn a_panic_on_any_thread_is_answered_with_its_message() {
        let (client, agent) = channel();
        let scope = Scope { workspace: "/".into(), profile: String::new() };
        let journal = Journal::new(Store::open(None), agent.events.clone(), scope, Status::default());
        journal.respond_later(off_thread(|| panic!("index {} is out of range", 3)));
        let events = client.receive().await.unwrap();
        assert_eq!(events[0].kind, EventKind::Response(Err("zcoder-gui has a bug: index 3 is out of range".into())));
    }
}
