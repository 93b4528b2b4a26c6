//! Work beside the turn loop. A panic in it becomes its answer, so that no client waits for ever.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::task::AbortHandle;

use crate::protocol::{OpResult, Responder};
use crate::util::crash_text;

/// Runs `work`, and returns what to tell the user if it panics.
pub async fn guarded<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| crash_text(&*panic))
}

/// Runs `work` in a task of its own, and answers an op with its result.
pub fn reply_later(responder: Responder, work: impl Future<Output = OpResult> + Send + 'static) -> AbortHandle {
    let reply = async move { responder.respond(guarded(work).await.unwrap_or_else(|crash| Err(crash.into()))) };
    tokio::spawn(reply).abort_handle()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{AgentMessage, Op, OpReply, channel};
    use crate::util::blocking;

    #[tokio::test]
    async fn a_panic_on_any_thread_is_answered_with_its_message() {
        let (client, mut agent) = channel();
        for is_off_thread in [false, true] {
            let id = client.send(Op::Export).unwrap();
            let crash = || panic!("index {} is out of range", 3);
            let work = async move { Ok(if is_off_thread { blocking(crash).await? } else { crash()? }) };
            reply_later(agent.next().await.unwrap().responder, work);
            let result = Err("zcoder-gui has a bug: index 3 is out of range".into());
            assert_eq!(client.receive().await.unwrap(), [AgentMessage::Reply(OpReply { id, result })]);
        }
    }
}
