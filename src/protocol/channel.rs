//! The pair of bounded channels between one client and the agent.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};

use super::{Activity, AfterCancel, Event, EventKind, Op, OpId, OpOutput, OpReply, OpResult, SessionId, Submission};

const OP_CAPACITY: usize = 256;
const MESSAGE_CAPACITY: usize = 256;

pub fn channel() -> (ClientHandle, AgentHandle) {
    let (ops, op_receiver) = mpsc::channel(OP_CAPACITY);
    let (cancels, cancel_receiver) = watch::channel(None);
    let queue = Arc::new(MessageQueue::default());
    let (joiners, joiner_receiver) = mpsc::unbounded_channel();
    let client = ClientHandle { ops, cancels, queue: queue.clone(), joiners };
    let events = EventSender(queue);
    let agent = AgentHandle { ops: op_receiver, cancels: cancel_receiver, events, joiners: Some(joiner_receiver) };
    (client, agent)
}

/// One message from the agent to a client. Events and replies share one queue, so a page fits the events around it.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every message is an event")]
pub enum AgentMessage {
    Event(Event),
    /// The agent has taken this op, and its reply will come later. An op that is answered at once gets only the reply.
    Accepted(OpId),
    Reply(OpReply),
}

#[derive(Default)]
struct MessageQueue {
    messages: Mutex<VecDeque<AgentMessage>>,
    filled: Notify,
    drained: Notify,
    /// The client is gone, so nobody will ever make room.
    is_abandoned: AtomicBool,
    waker: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl MessageQueue {
    fn wake(&self) {
        self.filled.notify_one();
        if let Some(wake) = self.waker.get() {
            wake();
        }
    }
}

/// The latest cancel, with its id.
type LatestCancel = Option<(OpId, AfterCancel)>;

/// The client's end of the channel, which sends ops and receives messages. Dropping an agent's first
/// client stops the agent.
pub struct ClientHandle {
    ops: mpsc::Sender<Submission>,
    cancels: watch::Sender<LatestCancel>,
    queue: Arc<MessageQueue>,
    joiners: mpsc::UnboundedSender<AgentHandle>,
}

impl Drop for ClientHandle {
    fn drop(&mut self) {
        self.queue.is_abandoned.store(true, Ordering::SeqCst);
        self.queue.drained.notify_waiters();
    }
}

impl ClientHandle {
    /// Opens a further channel to the same agent, which selects sessions of its own and starts in a new one. Returns
    /// `None` if the agent is gone, or serves only one client.
    pub fn open_another(&self) -> Option<Self> {
        let (client, agent) = channel();
        self.joiners.send(agent).ok().map(|()| client)
    }

    /// Sends an op without waiting, and returns its id. The op comes back if the agent is gone or too far behind.
    pub fn send(&self, submission: impl Into<Submission>) -> Result<OpId, Op> {
        let submission = submission.into();
        let id = submission.id;
        let Op::Cancel(after) = submission.op else {
            return self.ops.try_send(submission).map(|()| id).map_err(|error| error.into_inner().op);
        };
        self.cancels.send(Some((id, after))).map_err(|_| Op::Cancel(after))?;
        // The cancel has gone ahead. Its copy in the queue only earns the reply, after the ops that it has overtaken.
        if self.ops.try_send(submission).is_err() {
            EventSender(self.queue.clone()).responder(id).respond(Ok(OpOutput::Done));
        }
        Ok(id)
    }

    /// Calls `waker` whenever messages start to queue up, so once for a whole burst, and when the agent ends.
    pub fn wake_with(&self, waker: impl Fn() + Send + Sync + 'static) {
        self.queue.waker.get_or_init(|| Box::new(waker));
    }

    pub fn has_ended(&self) -> bool {
        self.ops.is_closed()
    }

    pub fn drain(&self) -> VecDeque<AgentMessage> {
        let messages = std::mem::take(&mut *self.queue.messages.lock());
        self.queue.drained.notify_waiters();
        messages
    }

    /// Waits for messages and returns them, or `None` once the agent has ended.
    pub async fn receive(&self) -> Option<VecDeque<AgentMessage>> {
        loop {
            let has_ended = self.has_ended();
            let messages = self.drain();
            if !messages.is_empty() {
                return Some(messages);
            } else if has_ended {
                return None;
            }
            self.queue.filled.notified().await;
        }
    }
}

/// An op as the agent gets it, with the means to answer it.
pub struct ReceivedOp {
    pub session: Option<SessionId>,
    pub op: Op,
    pub responder: Responder,
}

/// Makes an op whose answer nobody waits for.
impl From<Op> for ReceivedOp {
    fn from(op: Op) -> Self {
        Self { session: None, op, responder: Responder::default() }
    }
}

/// The right to answer one op. Dropping it answers [`OpOutput::Done`], so no op stays without a reply. The default
/// answers nobody.
#[derive(Default)]
pub struct Responder(Option<(OpId, EventSender)>);

impl Responder {
    pub fn respond(mut self, result: OpResult) {
        self.send(result);
    }

    /// Returns the reply instead of sending it, for a caller that has to send it after other messages.
    pub fn into_message(mut self, result: OpResult) -> Option<AgentMessage> {
        let (id, _) = self.0.take()?;
        Some(AgentMessage::Reply(OpReply { id, result }))
    }

    /// Returns whether a client waits for this responder's reply.
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Returns the client that waits for the reply.
    pub fn addressee(&self) -> Option<EventSender> {
        self.0.as_ref().map(|(_, sender)| sender.clone())
    }

    /// Returns the message which says that the reply will come later.
    pub fn acceptance(&self) -> Option<AgentMessage> {
        self.0.as_ref().map(|(id, _)| AgentMessage::Accepted(*id))
    }

    fn send(&mut self, result: OpResult) {
        if let Some((id, sender)) = self.0.take() {
            sender.send_all([AgentMessage::Reply(OpReply { id, result })]);
        }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        self.send(Ok(OpOutput::Done));
    }
}

/// The agent's end of the channel, which receives ops and sends messages.
pub struct AgentHandle {
    ops: mpsc::Receiver<Submission>,
    cancels: watch::Receiver<LatestCancel>,
    pub events: EventSender,
    /// The channels that the client opens with [`ClientHandle::open_another`], for the agent to take.
    pub joiners: Option<mpsc::UnboundedReceiver<AgentHandle>>,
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
    pub async fn next(&mut self) -> Option<ReceivedOp> {
        loop {
            let events = &self.events;
            let ops = &mut self.ops;
            let queued = async {
                events.wait_for_capacity().await;
                ops.recv().await
            };
            let Submission { id, session, op } = tokio::select! {
                biased;
                changed = self.cancels.changed() => match changed {
                    Ok(()) => return self.cancels.borrow().map(|(_, after)| Op::Cancel(after).into()),
                    // What a client sent just before it left still counts.
                    Err(_) => self.ops.try_recv().ok()?,
                },
                queued = queued => queued?,
            };
            let latest_cancel = *self.cancels.borrow();
            if latest_cancel.is_some_and(|(cancel, after)| id < cancel && op.is_stopped_by(after)) {
                // The cancel has overtaken this op, so it is delivered once more right after it.
                self.cancels.mark_changed();
            }
            let responder = self.events.responder(id);
            if !matches!(op, Op::Cancel(_)) {
                return Some(ReceivedOp { session, op, responder });
            }
            // A cancel that came in this very moment has yet to be delivered, and its reply must not come before that.
            if self.cancels.has_changed().unwrap_or(false) {
                let (_, after) = (*self.cancels.borrow_and_update())?;
                return Some(ReceivedOp { session, op: Op::Cancel(after), responder });
            }
            responder.respond(Ok(OpOutput::Done));
        }
    }
}

/// The agent's means of sending messages to its client.
///
/// Sending never waits, so that a cancelled turn can always wind up. The bound holds because producers call
/// [`wait_for_capacity`](Self::wait_for_capacity) before they take on more work.
#[derive(Clone)]
pub struct EventSender(Arc<MessageQueue>);

/// Two senders are equal if they lead to the same client.
impl PartialEq for EventSender {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl EventSender {
    pub fn send(&self, event: Event) {
        self.send_all([AgentMessage::Event(event)]);
    }

    /// Sends messages as one, so that a client gets either all of them or none.
    pub fn send_all(&self, messages: impl IntoIterator<Item = AgentMessage>) {
        let mut queue = self.0.messages.lock();
        let was_empty = queue.is_empty();
        for message in messages {
            let is_merged = match (queue.back_mut(), &message) {
                (Some(AgentMessage::Event(last)), AgentMessage::Event(next)) => merge(last, next),
                _ => false,
            };
            if !is_merged {
                queue.push_back(message);
            }
        }
        let has_filled = was_empty && !queue.is_empty();
        drop(queue);
        if has_filled {
            self.0.wake();
        }
    }

    fn responder(&self, id: OpId) -> Responder {
        Responder(Some((id, self.clone())))
    }

    /// Waits until the client has caught up far enough for more to be sent.
    pub async fn wait_for_capacity(&self) {
        loop {
            let drained = self.0.drained.notified();
            if self.0.messages.lock().len() < MESSAGE_CAPACITY || self.0.is_abandoned.load(Ordering::SeqCst) {
                return;
            }
            drained.await;
        }
    }
}

/// Folds `next` into `last` if one event can stand for both, and returns whether it has.
fn merge(last: &mut Event, next: &Event) -> bool {
    match (&mut last.kind, &next.kind) {
        (
            EventKind::Delta { entry, channel, text, tokens },
            EventKind::Delta { entry: next_entry, channel: next_channel, text: more, tokens: more_tokens },
        ) if entry == next_entry && channel == next_channel && last.session == next.session => {
            text.push_str(more);
            *tokens += more_tokens;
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
    use std::sync::atomic::AtomicU64;
    use std::task::{Context, Waker};

    use super::*;
    use crate::protocol::{Channel, EntryId};

    fn event(kind: EventKind) -> Event {
        Event::new(SessionId::default(), kind)
    }

    fn delta(text: &str, tokens: u64) -> Event {
        event(EventKind::Delta { entry: EntryId(0), channel: Channel::Text, text: text.into(), tokens })
    }

    fn done(id: OpId) -> AgentMessage {
        AgentMessage::Reply(OpReply { id, result: Ok(OpOutput::Done) })
    }

    #[test]
    fn a_burst_of_deltas_is_one_event_and_one_wake_and_the_end_is_another() {
        let (client, agent) = channel();
        let wakes = Arc::new(AtomicU64::new(0));
        let counter = wakes.clone();
        client.wake_with(move || _ = counter.fetch_add(1, Ordering::Relaxed));
        for text in ["a", "b", "c"] {
            agent.events.send(delta(text, 1));
        }
        assert_eq!(client.drain(), [AgentMessage::Event(delta("abc", 3))]);
        assert_eq!((wakes.load(Ordering::Relaxed), client.has_ended()), (1, false));
        drop(agent);
        assert_eq!((wakes.load(Ordering::Relaxed), client.has_ended()), (2, true));
    }

    #[tokio::test]
    async fn cancel_passes_full_queues_and_still_stops_the_request_it_overtook() {
        let (client, mut agent) = channel();
        let submit = Op::request("go".into());
        let cancel = Op::Cancel(AfterCancel::GoOn);
        for _ in 0..MESSAGE_CAPACITY {
            agent.events.send(event(EventKind::Stopping));
        }
        client.send(submit.clone()).unwrap();
        while client.send(Op::Sync).is_ok() {}
        assert!(pin!(agent.next()).poll(&mut Context::from_waker(Waker::noop())).is_pending());

        client.send(cancel.clone()).unwrap();
        assert_eq!(agent.next().await.unwrap().op, cancel);
        client.drain();
        for expected in [submit, cancel, Op::Sync] {
            assert_eq!(agent.next().await.unwrap().op, expected);
        }
    }

    #[tokio::test]
    async fn each_op_gets_one_reply_and_a_cancel_gets_it_after_what_it_has_overtaken() {
        let (client, mut agent) = channel();
        let ops = [Op::request("go".into()), Op::Cancel(AfterCancel::Hold), Op::Export];
        let ids = ops.map(|op| client.send(op).unwrap());
        while agent.next().await.unwrap().op != Op::Export {}
        assert_eq!(client.drain(), ids.map(done));
    }
}
