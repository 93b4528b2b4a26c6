//! The client of a server that has the link. Events are pushed; ops go one at a time, each with a number by which the
//! stream says whether it arrived.

mod sending;
mod stream;

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::Client;
use super::event_forwarder::{NOT_OFFERED, STOP_CONFIRMED, Turn};
use crate::frontends::remote::link::LinkCommand;
use crate::protocol::*;

/// After a stop is confirmed, the stream gets this long to bring the turn's own end.
const TURN_END_TIMEOUT: Duration = Duration::from_millis(500);

/// Serves one local channel over the link. Taking ops, sending them and reading the stream run side by side.
struct LinkClient<'a> {
    client: &'a Client,
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

/// Where the stream has got to, and the ops that have yet to be sent or answered.
#[derive(Default)]
struct State {
    /// The `seq` of the last line that was read, or 0 until a stream has opened.
    cursor: u64,
    /// Why there is no stream, if one has failed.
    outage: Option<String>,
    waiting: VecDeque<ReceivedOp>,
    last_number: u64,
    in_flight: Option<InFlightOp>,
    /// The ops that the server has taken and will answer later, oldest first.
    unanswered: Vec<ReceivedOp>,
    /// The stream is telling of what a request of ours does.
    is_acting: bool,
    /// Another client has changed the session under the window, and no prompt has been handed back for that yet.
    was_moved: bool,
    /// Since when queries have failed, though the stream works.
    failing_since: Option<Instant>,
    /// The client has asked for the sessions, which a restarted server has to be told again.
    lists_sessions: bool,
    /// The folds, which the server hears of only for an export.
    view: Option<(SessionId, SavedView)>,
}

/// The op that is on its way.
struct InFlightOp {
    number: u64,
    op: Op,
    responder: Responder,
    verdict: Option<Verdict>,
    is_cancelled: bool,
}

/// Whether an op has reached the server, as its stream tells.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Taken,
    Missed,
    /// The lines that would have told are gone.
    Unknowable,
}

pub async fn serve(client: &Client, agent_handle: AgentHandle) {
    let linked = LinkClient { client, state: Mutex::default(), changed: watch::Sender::new(()) };
    tokio::select! {
        () = linked.take_ops(agent_handle) => {}
        never = linked.listen() => match never {},
        never = linked.send_ops() => match never {},
    }
    // As a local agent would, the work ends with its client.
    if client.forwarder.shown().has_own_lane() {
        let _ = client.http.post_briefly("/v1/lane/close", json!({"client": client.name})).await;
        return;
    }
    let is_on_its_way =
        linked.state().in_flight.as_ref().is_some_and(|in_flight| in_flight.op.is_stopped_by(AfterCancel::Hold));
    if client.forwarder.shown().owns_turn || is_on_its_way {
        let _ = linked.post(linked.next_number(), Some(&Op::Cancel(AfterCancel::Hold))).await;
    }
}

/// Returns whether an op can wait out an outage: asking again does no harm, and an answer is still wanted afterwards.
fn can_wait(op: &Op) -> bool {
    is_query(op) || matches!(op, Op::Answer(..))
}

fn is_query(op: &Op) -> bool {
    matches!(op, Op::Sync | Op::LoadPage(_) | Op::LoadDetail(_) | Op::SaveView(..) | Op::Export | Op::CheckModel)
        || matches!(op, Op::Find(_) | Op::FindPaths { .. } | Op::ListSessions | Op::SearchSessions(_))
        || matches!(op, Op::LoadAttachment(_) | Op::ReadPicture(_))
}

impl LinkClient<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.send_replace(());
        result
    }

    async fn until<T>(&self, mut probe: impl FnMut(&mut State) -> Option<T>) -> T {
        let mut changes = self.changed.subscribe();
        loop {
            if let Some(found) = probe(&mut self.state()) {
                return found;
            }
            // The sender is ours, and so outlives this.
            let _ = changes.changed().await;
        }
    }

    fn next_number(&self) -> u64 {
        let mut state = self.state();
        state.last_number += 1;
        state.last_number
    }

    /// Queues an op. The same query is not asked twice, and only its later asker gets the result.
    fn enqueue(&self, received: impl Into<ReceivedOp>) {
        let received = received.into();
        self.change(|state| {
            match state.waiting.iter_mut().find(|waiting| is_query(&waiting.op) && waiting.op == received.op) {
                Some(same) => *same = received,
                None => state.waiting.push_back(received),
            }
        });
    }

    fn take_waiting(&self, is_meant: impl Fn(&Op) -> bool) -> VecDeque<ReceivedOp> {
        let waiting = &mut self.state().waiting;
        let (taken, kept) = waiting.drain(..).partition(|received| is_meant(&received.op));
        *waiting = kept;
        taken
    }

    /// Puts a sync before all else that waits.
    fn resync(&self) {
        self.change(|state| {
            let index = state.waiting.iter().position(|waiting| waiting.op == Op::Sync);
            let sync = index.and_then(|index| state.waiting.remove(index));
            state.waiting.push_front(sync.unwrap_or(Op::Sync.into()));
        });
    }

    async fn take_ops(&self, mut agent_handle: AgentHandle) {
        let forwarder = &self.client.forwarder;
        while let Some(received) = agent_handle.next().await {
            let Some(received) = forwarder.receive(received) else { continue };
            self.state().lists_sessions |= received.op == Op::ListSessions;
            let outage = self.state().outage.clone();
            match (&received.op, outage) {
                (Op::Cancel(after), _) => self.stop(*after).await,
                (Op::WarmUp, _) => self.enqueue(ReceivedOp { op: Op::CheckModel, ..received }),
                (Op::SaveView(session, view), _) => {
                    self.state().view = Some((session.clone(), SavedView { selected: None, ..view.clone() }));
                }
                (Op::Export, _) => {
                    let view = self.state().view.take();
                    if let Some((session, view)) = view {
                        self.enqueue(Op::SaveView(session, view));
                    }
                    self.enqueue(received);
                }
                (Op::Command(invocation), _) if LinkCommand::of(invocation).is_none() => {
                    forwarder.fail(received, NOT_OFFERED)
                }
                (Op::Submit { .. } | Op::Attach(_), Some(outage)) => {
                    forwarder.fail(received, format!("Not sent. {outage}"))
                }
                _ => self.enqueue(received),
            }
        }
    }

    async fn stop(&self, after: AfterCancel) {
        let forwarder = &self.client.forwarder;
        let is_on_its_way = self.change(|state| {
            let Some(in_flight) = state.in_flight.as_mut().filter(|in_flight| in_flight.op.is_stopped_by(after)) else {
                return false;
            };
            in_flight.is_cancelled = true;
            true
        });
        for op in self.take_waiting(|op| op.is_stopped_by(after)) {
            forwarder.withdraw(op);
        }
        if forwarder.shown().turn() == Turn::None && !is_on_its_way {
            return;
        }
        let stopped = self.post(self.next_number(), Some(&Op::Cancel(after))).await;
        let has_ended = || forwarder.shown().turn() == Turn::None;
        match stopped {
            Ok(reply) if reply.is_set("continued") => return forwarder.notify(Notice::info(STOP_CONFIRMED)),
            Ok(_) => {
                forwarder.notify(Notice::info(STOP_CONFIRMED));
                if timeout(TURN_END_TIMEOUT, self.until(|_| has_ended().then_some(()))).await.is_ok() {
                    return;
                }
            }
            // The stream has brought the end, which is as good.
            Err(_) if has_ended() && !is_on_its_way => return,
            Err(error) => forwarder.report_unconfirmed_stop(error),
        }
        forwarder.end_turn(Outcome::Stopped, None);
        self.resync();
    }
}
