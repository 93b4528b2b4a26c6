//! The client of a server that has only protocol 1. It polls, and keeps a copy of the session to answer from.

mod errands;
mod mirror;
mod polling;
mod prompting;
mod turn;

use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mirror::Mirror;
use prompting::Prompt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use turn::Stage;

use super::Client;
use super::http::Trouble;
use super::outlet::NOT_OFFERED;
use crate::protocol::*;
use crate::remote::flat::Flat;

const WARMING_POLL: Duration = Duration::from_millis(500);
const IDLE_POLL: Duration = Duration::from_secs(2);

struct Plain<'a> {
    client: &'a Client,
    mirror: Mutex<Mirror>,
    stage: watch::Sender<Stage>,
    switches: watch::Sender<Switches>,
    turn_ops: UnboundedSender<Op>,
    errands: UnboundedSender<Op>,
}

/// Changes of session, which a prompt has to wait for. Loading the first is one.
struct Switches {
    pending: usize,
    failed: usize,
}

pub async fn serve(client: &Client, end: AgentEnd) {
    let ((turn_ops, for_turns), (errands, for_errands)) = (unbounded_channel(), unbounded_channel());
    let (stage, switches) = (watch::Sender::new(Stage::Idle), watch::Sender::new(Switches { pending: 1, failed: 0 }));
    let plain = Plain { client, mirror: Mutex::default(), stage, switches, turn_ops, errands };
    plain.show_model(&client.hello);
    tokio::select! {
        () = plain.run_errands(for_errands) => {}
        () = plain.take_ops(end) => {}
        () = plain.run_turns(for_turns) => {}
        never = plain.poll_model() => match never {},
    }
    // As a local agent would, the work ends with its client.
    if matches!(*plain.stage.borrow(), Stage::Running(_)) {
        let _ = plain.cancel(AfterCancel::Hold).await;
    }
}

impl Plain<'_> {
    fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has(&self, feature: &str) -> bool {
        self.client.hello.is_set(feature)
    }

    fn is_idle(&self) -> bool {
        *self.stage.borrow() == Stage::Idle
    }

    async fn take_ops(&self, mut end: AgentEnd) {
        let outlet = &self.client.outlet;
        while let Some(op) = end.next().await {
            let Some(op) = outlet.receive(op) else { continue };
            match op {
                Op::Cancel(_) | Op::Answer(..) => _ = self.turn_ops.send(op),
                Op::Submit { .. } if !self.is_idle() => _ = self.errands.send(op),
                Op::Order(Order::Goal(GoalOrder::Pause)) if !self.is_idle() => {
                    _ = self.turn_ops.send(Op::Cancel(AfterCancel::Hold))
                }
                Op::Submit { .. } | Op::Order(Order::Goal(_) | Order::ResumeQueue) => self.start(op),
                Op::NewSession | Op::OpenSession(_) if !self.is_idle() => outlet.fail(op, BUSY),
                Op::NewSession | Op::OpenSession(_) => {
                    self.switches.send_modify(|switches| switches.pending += 1);
                    let _ = self.errands.send(op);
                }
                op => _ = self.mirror().answer(op, outlet).map(|op| self.errands.send(op)),
            }
        }
    }

    fn start(&self, op: Op) {
        match Prompt::of(&op, &self.client.hello) {
            Some(_) if !self.is_idle() => self.client.outlet.fail(op, BUSY),
            Some(_) => {
                self.stage.send_replace(Stage::Preparing);
                let _ = self.turn_ops.send(op);
            }
            None => self.client.outlet.fail(op, NOT_OFFERED),
        }
    }

    async fn run_turns(&self, mut ops: UnboundedReceiver<Op>) {
        while let Some(op) = ops.recv().await {
            if let Some(prompt) = Prompt::of(&op, &self.client.hello) {
                self.run_turn(prompt, op, &mut ops).await;
            }
        }
    }

    /// Any reply may bring the state of the model and of Git.
    fn show_model(&self, reply: &Flat) {
        self.client.outlet.update_status(|status| {
            match reply.text("model_status") {
                "ready" => status.readiness = Readiness::Ready,
                "warming" => status.readiness = Readiness::WarmingUp,
                "error" => status.readiness = Readiness::Unavailable(reply.text("model_error").to_owned()),
                _ => {}
            }
            if reply.has("git_status") {
                let name = reply.text("git_status").strip_prefix("Git: ");
                status.branch =
                    name.filter(|name| *name != "unavailable" && !name.starts_with("detached ")).map(str::to_owned);
            }
        });
    }

    fn show_reach<T>(&self, result: &Result<T, Trouble>) {
        self.client.outlet.show_connection(result.as_ref().err().map(Trouble::to_string));
    }

    async fn poll_model(&self) -> Infallible {
        let mut stage = self.stage.subscribe();
        while self.client.hello.has("model_status") {
            let is_warming = self.client.outlet.shown().status.readiness == Readiness::WarmingUp;
            let poll = async {
                tokio::time::sleep(if is_warming { WARMING_POLL } else { IDLE_POLL }).await;
                self.client.http.get("/v1/model").await
            };
            tokio::select! {
                // A prompt asks for itself, and a late answer must not undo what that has learnt.
                _ = stage.changed() => {}
                polled = poll, if self.is_idle() => {
                    self.show_reach(&polled);
                    polled.iter().for_each(|reply| self.show_model(reply));
                }
            }
        }
        std::future::pending().await
    }
}
