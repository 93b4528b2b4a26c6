//! Keeps a stream open, from the cursor at which the last one broke, and passes its events on.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::{Linked, Verdict};
use crate::protocol::*;
use crate::remote::client::http::{LONGEST_REPLY, Trouble};
use crate::remote::client::outlet::Turn;
use crate::remote::news::{Line, News, Snapshot};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

impl Linked<'_> {
    pub(super) async fn listen(&self) -> Infallible {
        let (outlet, mut lost_at) = (&self.client.outlet, Instant::now());
        loop {
            let Err(trouble) = self.read_stream().await;
            if self.change(|state| state.outage.replace(trouble.to_string())).is_none() {
                lost_at = Instant::now();
            }
            outlet.show_connection(Some(trouble.to_string()));
            if lost_at.elapsed() > self.client.patience() && outlet.shown().turn == Turn::Running {
                outlet.say_unheard();
                outlet.end_turn(Outcome::Interrupted, None);
                self.resync();
            }
            sleep(lost_at.elapsed().clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    async fn read_stream(&self) -> Result<Infallible, Trouble> {
        let (http, cursor) = (&self.client.http, self.state().cursor);
        let target = format!("/v1/stream?client={}&after={cursor}&beat={}", self.name, http.timeout.as_millis() / 3);
        let mut response = timeout(http.timeout, http.open(&target)).await.map_err(|_| http.silence())??;
        let mut line = Vec::new();
        loop {
            self.client.outlet.events.room().await;
            let piece = timeout(http.timeout, response.chunk()).await.map_err(|_| http.silence())?;
            let ended = || Trouble::Unknown(format!("The connection to {} has ended", http.server));
            let piece = piece.ok().flatten().ok_or_else(ended)?;
            for part in piece.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(part);
                if line.ends_with(b"\n") || line.len() > LONGEST_REPLY {
                    self.read_line(&std::mem::take(&mut line))?;
                }
            }
        }
    }

    fn read_line(&self, bytes: &[u8]) -> Result<(), Trouble> {
        let Line::<&RawValue> { seq, news } = serde_json::from_slice(bytes)
            .map_err(|error| Trouble::Unknown(format!("The server has sent a line that cannot be read: {error}")))?;
        // A later release may have more kinds.
        serde_json::from_str(news.get()).into_iter().for_each(|news| self.follow(news));
        if self.change(|state| std::mem::replace(&mut state.cursor, seq) > 0 && state.outage.take().is_some()) {
            self.client.outlet.show_connection(None);
        }
        Ok(())
    }

    fn follow(&self, news: News) {
        let outlet = &self.client.outlet;
        match news {
            News::Beat => {}
            News::Fresh => {
                self.change(|state| {
                    (state.outage, state.is_acting) = (None, false);
                    // An approval's id means something else to a server that has been restarted.
                    state.waiting.retain(|op| !matches!(op, Op::Answer(..)));
                    state.flight.iter_mut().for_each(|flight| _ = flight.verdict.get_or_insert(Verdict::Unknowable));
                });
                outlet.withdraw_approval();
                self.resync();
            }
            News::Taking(_) => self.state().is_acting = true,
            News::Took(number) => {
                let mut state = self.state();
                state.is_acting = false;
                if let Some(flight) = state.flight.as_mut().filter(|flight| flight.number <= number) {
                    flight.verdict.get_or_insert(if flight.number == number {
                        Verdict::Taken
                    } else {
                        Verdict::Missed
                    });
                }
            }
            // Its reason comes with the reply.
            News::Refused(_) => self.state().is_acting = false,
            News::State(snapshot) => self.start_afresh(*snapshot),
            News::Event { session, kind } => {
                let is_acting = self.state().is_acting;
                outlet.shown().owns_turn |= is_acting && matches!(*kind, EventKind::TurnStarted(_));
                if is_acting {
                    outlet.shown().session = session;
                } else if self.client.is_window {
                    self.move_to(session);
                } else if !outlet.shown().owns_turn && !is_for_asker(&kind) {
                    return;
                }
                self.pass_on(*kind);
            }
        }
    }

    /// To the session that the server has selected.
    fn move_to(&self, session: SessionId) {
        let left = std::mem::replace(&mut self.client.outlet.shown().session, session.clone());
        self.state().was_moved |= left != session && left != SessionId::default();
    }

    fn pass_on(&self, kind: EventKind) {
        let outlet = &self.client.outlet;
        match kind {
            EventKind::Status(status) => {
                outlet.update_status(|shown| *shown = Status { connection: shown.connection, ..status })
            }
            EventKind::ApprovalAsked(approval) => outlet.ask(approval).into_iter().for_each(|op| self.enqueue(op)),
            EventKind::SessionOpened(..) => {
                outlet.emit(kind);
                let mut state = self.state();
                state.was_moved &= !state.is_acting;
                state.was_moved.then(|| outlet.notify(Notice::warning("Another client has selected this session")));
            }
            // A request of ours can fail before it has started.
            EventKind::TurnEnded { outcome, answer } if self.state().is_acting => outlet.end_turn(outcome, answer),
            // The client has been told of this end already, or has never seen the start.
            EventKind::TurnEnded { .. } if outlet.shown().turn != Turn::Running => {}
            kind => outlet.emit(kind),
        }
    }

    fn start_afresh(&self, Snapshot { session, status, page, queue, agenda, work, is_own_work, approval }: Snapshot) {
        let outlet = &self.client.outlet;
        let ending = match page.entries.last() {
            // Its answer is in the session, but was never passed on.
            Some(Entry { body: Body::Summary(summary), .. }) if summary.outcome != Outcome::Complete => summary.outcome,
            _ => Outcome::Interrupted,
        };
        self.pass_on(EventKind::Status(status));
        outlet.show_connection(None);
        if self.client.is_window || [&session, &SessionId::default()].contains(&&outlet.shown().session) {
            self.move_to(session);
            self.pass_on(EventKind::SessionOpened(page, View::default()));
            outlet.emit(EventKind::Queue(queue));
            outlet.emit(EventKind::Agenda(agenda));
        }
        let (turn, is_shown) = (outlet.shown().turn, self.client.is_window || is_own_work);
        let holds_request = self.state().waiting.iter().any(|op| matches!(op, Op::Submit { .. }));
        match work.filter(|_| is_shown) {
            Some(work) => outlet.emit(EventKind::TurnStarted(work)),
            None if turn == Turn::Running || (turn == Turn::Requested && !holds_request) => {
                outlet.notify(Notice::warning("The turn has ended while the server was out of reach"));
                outlet.end_turn(ending, None);
            }
            None => {}
        }
        outlet.shown().owns_turn = is_own_work;
        let approval = approval.filter(|_| is_shown);
        if outlet.shown().approval != approval {
            outlet.withdraw_approval();
            approval.into_iter().for_each(|approval| self.pass_on(EventKind::ApprovalAsked(approval)));
        }
    }
}

/// It answers an op, or is about no turn and no session.
fn is_for_asker(kind: &EventKind) -> bool {
    matches!(
        kind,
        EventKind::Response(_)
            | EventKind::Receipt(_)
            | EventKind::Recounted(_)
            | EventKind::Status(_)
            | EventKind::Sessions(_)
    )
}
