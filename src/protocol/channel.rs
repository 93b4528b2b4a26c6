//! The pair of bounded channels between one client and the agent.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, mpsc, watch};

use super::{Activity, AfterCancel, Event, EventKind, Op};

const OP_CAPACITY: usize = 256;
const EVENT_CAPACITY: usize = 256;

pub fn channel() -> (ClientHandle, AgentHandle) {
    let (ops, op_receiver) = mpsc::channel(OP_CAPACITY);
    let (cancels, cancel_receiver) = watch::channel((0, AfterCancel::Hold));
    let queue = Arc::new(EventQueue::default());
    let client = ClientHandle { ops, cancels, sent: AtomicU64::new(0), queue: queue.clone() };
    let agent = AgentHandle { ops: op_receiver, cancels: cancel_receiver, events: EventSender(queue) };
    (client, agent)
}

#[derive(Default)]
struct EventQueue {
    events: Mutex<VecDeque<Event>>,
    filled: Notify,
    drained: Notify,
    waker: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl EventQueue {
    fn lock(&self) -> MutexGuard<'_, VecDeque<Event>> {
        self.events.lock()
    }

    fn wake(&self) {
        self.filled.notify_one();
        if let Some(wake) = &self.waker.get() {
            wake();
        }
    }
}

/// The client's end of the link, which sends ops and receives events. Dropping it stops the agent.
pub struct ClientHandle {
    ops: mpsc::Sender<(u64, Op)>,
    cancels: watch::Sender<(u64, AfterCancel)>,
    sent: AtomicU64,
    queue: Arc<EventQueue>,
}

impl ClientHandle {
    /// Sends an op without waiting. The op comes back if the agent is gone or too far behind.
    pub fn send(&self, op: Op) -> Result<(), Op> {
        let serial = self.sent.fetch_add(1, Ordering::Relaxed) + 1;
        match op {
            Op::Cancel(after) => self.cancels.send((serial, after)).map_err(|_| op),
            op => self.ops.try_send((serial, op)).map_err(|error| error.into_inner().1),
        }
    }

    /// Calls `waker` whenever events start to queue up, so once for a whole burst, and when the agent ends.
    pub fn wake_with(&self, waker: impl Fn() + Send + Sync + 'static) {
        self.queue.waker.get_or_init(|| Box::new(waker));
    }

    pub fn has_ended(&self) -> bool {
        self.ops.is_closed()
    }

    pub fn drain(&self) -> VecDeque<Event> {
        let events = std::mem::take(&mut *self.queue.lock());
        self.queue.drained.notify_waiters();
        events
    }

    /// Waits for events and returns them, or `None` once the agent has ended.
    pub async fn receive(&self) -> Option<VecDeque<Event>> {
        loop {
            let ended = self.has_ended();
            let events = self.drain();
            if !events.is_empty() {
                return Some(events);
            } else if ended {
                return None;
            }
            self.queue.filled.notified().await;
        }
    }
}

/// The agent's end of the link, which receives ops and sends events.
pub struct AgentHandle {
    ops: mpsc::Receiver<(u64, Op)>,
    cancels: watch::Receiver<(u64, AfterCancel)>,
    pub events: EventSender,
}

impl Drop for AgentHandle {
    fn drop(&mut self) {
        self.ops.close();
        self.events.0.wake();
    }
}

impl AgentHandle {
    /// Waits until the client is gone, and takes no op.
    pub async fn abandoned(&self) {
        let mut cancels = self.cancels.clone();
        while cancels.changed().await.is_ok() {}
    }

    /// Returns the next op, or `None` once the client is gone.
    ///
    /// A cancel is delivered at once. If it overtook work that it was meant to stop, it is delivered again after that.
    pub async fn next(&mut self) -> Option<Op> {
        let events = &self.events;
        let ops = &mut self.ops;
        let queued = async {
            events.room().await;
            ops.recv().await
        };
        let (serial, op) = tokio::select! {
            biased;
            changed = self.cancels.changed() => return match changed {
                Ok(()) => Some(Op::Cancel(self.cancels.borrow().1)),
                // What a client sent just before it left still counts.
                Err(_) => self.ops.try_recv().ok().map(|(_, op)| op),
            },
            queued = queued => queued?,
        };
        let (cancelled_at, after) = *self.cancels.borrow();
        if op.is_stopped_by(after) && serial < cancelled_at {
            self.cancels.mark_changed();
        }
        Some(op)
    }
}

/// The agent's means of sending events to its client.
///
/// Sending never waits, so that a cancelled turn can always wind up. The bound holds because producers await
/// [`room`](Self::room) before they take on more work.
#[derive(Clone)]
pub struct EventSender(Arc<EventQueue>);

impl EventSender {
    pub fn send(&self, event: Event) {
        let mut events = self.0.lock();
        if events.back_mut().is_some_and(|last| merge(last, &event)) {
            return;
        }
        let was_empty = events.is_empty();
        events.push_back(event);
        drop(events);
        if was_empty {
            self.0.wake();
        }
    }

    pub async fn room(&self) {
        loop {
            let drained = self.0.drained.notified();
            if self.0.lock().len() < EVENT_CAPACITY {
                return;
            }
            drained.await;
        }
    }
}

fn merge(last: &mut Event, next: &Event) -> bool {
    match (&mut last.kind, &next.kind) {
        (
            EventKind::Delta { entry, channel, text, tokens },
            EventKind::Delta { entry: next_entry, channel: next_channel, text: more, tokens: more_tokens },
        ) if entry == next_entry && channel == next_channel && last.session == next.session => {
            text.push_str(more);
            *tokens += more_tokens;
            last.sequence = next.sequence;
            true
        }
        (
            EventKind::Activity(last @ Activity::Progress { .. }),
            EventKind::Activity(next @ Activity::Progress { .. }),
        ) => {
            last.clone_from(next);
            true
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;
    use crate::protocol::{Channel, EntryId, SessionId};

    fn event(sequence: u64, kind: EventKind) -> Event {
        Event { session: SessionId::default(), turn: None, sequence, kind }
    }

    fn delta(text: &str, tokens: u64) -> EventKind {
        EventKind::Delta { entry: EntryId(0), channel: Channel::Text, text: text.into(), tokens }
    }

    #[test]
    fn a_burst_of_deltas_is_one_event_and_one_wake_and_the_end_is_another() {
        let (client, agent) = channel();
        let wakes = Arc::new(AtomicU64::new(0));
        let counter = wakes.clone();
        client.wake_with(move || _ = counter.fetch_add(1, Ordering::Relaxed));
        for (sequence, text) in (1..).zip(["a", "b", "c"]) {
            agent.events.send(event(sequence, delta(text, 1)));
        }
        assert_eq!(client.drain(), [event(3, delta("abc", 3))]);
        assert_eq!((wakes.load(Ordering::Relaxed), client.has_ended()), (1, false));
        drop(agent);
        assert_eq!((wakes.load(Ordering::Relaxed), client.has_ended()), (2, true));
    }

    #[tokio::test]
    async fn cancel_passes_full_queues_and_still_stops_the_request_it_overtook() {
        let (client, mut agent) = channel();
        let submit = Op::Submit { text: "go".into(), documents: Vec::new(), delivery: None };
        let cancel = Op::Cancel(AfterCancel::GoOn);
        (0..EVENT_CAPACITY).for_each(|_| agent.events.send(event(0, EventKind::Mark(0))));
        client.send(submit.clone()).unwrap();
        while client.send(Op::Sync).is_ok() {}
        assert!(pin!(agent.next()).poll(&mut Context::from_waker(Waker::noop())).is_pending());

        client.send(cancel.clone()).unwrap();
        assert_eq!(agent.next().await, Some(cancel.clone()));
        client.drain();
        assert_eq!(agent.next().await, Some(submit));
        assert_eq!(agent.next().await, Some(cancel.clone()));
        assert_eq!(agent.next().await, Some(Op::Sync));
    }
}
