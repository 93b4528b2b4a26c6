//! Whether what a view shows may be older than the files. It is read again only while the view is shown.

use crate::protocol::{Op, OpId, OpReply};
use crate::ui::context::Outbox;

/// Whether a view's content has to be read again, and the op that is reading it.
#[derive(Default)]
pub struct Freshness {
    is_stale: bool,
    reading: Option<OpId>,
}

impl Freshness {
    pub fn mark_stale(&mut self) {
        self.is_stale = true;
    }

    /// Like [`mark_stale`](Self::mark_stale), but the answer that is on its way will be of no use, and is not waited for.
    pub fn start_over(&mut self) {
        *self = Self { is_stale: true, reading: None };
    }

    /// Sends `op` if the content is stale, and no earlier op is unanswered.
    pub fn refresh(&mut self, outbox: &mut Outbox, op: impl FnOnce() -> Op) {
        if self.reading.is_none() && std::mem::take(&mut self.is_stale) {
            self.reading = Some(outbox.send(op()));
        }
    }

    /// Returns whether a reply is the awaited one.
    pub fn is_answered_by(&mut self, reply: &OpReply) -> bool {
        self.reading.take_if(|op| *op == reply.id).is_some()
    }
}
