//! The client of a server that has only protocol 1. It polls, and keeps a copy of the session to answer from.

mod polling;
mod prompting;
mod requests;
mod session_cache;
mod turn;

use std::convert::Infallible;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use prompting::Prompt;
use session_cache::SessionCache;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use turn::Stage;

use super::Client;
use super::event_forwarder::NOT_OFFERED;
use super::http::RequestError;
use crate::frontends::remote::flat::FlatJson;
use crate::frontends::remote::link::LinkCommand;
use crate::protocol::*;

const WARMING_POLL_INTERVAL: Duration = Duration::from_millis(500);
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Serves one local channel from a server of protocol 1. Turns and the requests beside them each have a queue.
struct V1Client<'a> {
    client: &'a Client,
    session_cache: Mutex<SessionCache>,
    stage: watch::Sender<Stage>,
    switches: watch::Sender<Switches>,
    turn_ops: UnboundedSender<ReceivedOp>,
    side_requests: UnboundedSender<ReceivedOp>,
}

/// Changes of session, which a prompt has to wait for. Loading the first is one.
struct Switches {
    pending: usize,
    failed: usize,
}

pub async fn serve(client: &Client, agent_handle: AgentHandle) {
    let (turn_ops, for_turns) = unbounded_channel();
    let (side_requests, for_side_requests) = unbounded_channel();
    let stage = watch::Sender::new(Stage::Idle);
    let switches = watch::Sender::new(Switches { pending: 1, failed: 0 });
    let v1 = V1Client { client, session_cache: Mutex::default(), stage, switches, turn_ops, side_requests };
    v1.show_model(&client.hello);
    tokio::select! {
        () = v1.run_side_requests(for_side_requests) => {}
        () = v1.take_ops(agent_handle) => {}
        () = v1.run_turns(for_turns) => {}
        never = v1.poll_model() => match never {},
    }
    // As a local agent would, the work ends with its client.
    if matches!(*v1.stage.borrow(), Stage::Running(_)) {
        let _ = v1.cancel(AfterCancel::Hold).await;
    }
}

impl V1Client<'_> {
    fn session_cache(&self) -> MutexGuard<'_, SessionCache> {
        self.session_cache.lock()
    }

    fn has(&self, feature: &str) -> bool {
        self.client.hello.is_set(feature)
    }

    fn is_idle(&self) -> bool {
        *self.stage.borrow() == Stage::Idle
    }

    async fn take_ops(&self, mut agent_handle: AgentHandle) {
        let forwarder = &self.client.forwarder;
        while let Some(received) = agent_handle.next().await {
            let Some(received) = forwarder.receive(received) else { continue };
            match (&received.op, LinkCommand::in_op(&received.op)) {
                (Op::Cancel(_) | Op::Answer(..), _) => _ = self.turn_ops.send(received),
                (Op::Submit { .. }, _) if !self.is_idle() => _ = self.side_requests.send(received),
                (_, Some(LinkCommand::Goal(GoalCommand::Pause))) if !self.is_idle() => {
                    _ = self.turn_ops.send(Op::Cancel(AfterCancel::Hold).into())
                }
                (Op::Submit { .. }, _) | (_, Some(LinkCommand::Goal(_) | LinkCommand::ResumeQueue)) => {
                    self.start(received)
                }
                (Op::NewSession | Op::OpenSession(_), _) if !self.is_idle() => forwarder.fail(received, OpError::Busy),
                (Op::NewSession | Op::OpenSession(_), _) => {
                    self.switches.send_modify(|switches| switches.pending += 1);
                    let _ = self.side_requests.send(received);
                }
                (op, _) => match self.session_cache().answer(op, forwarder) {
                    Some(output) => received.responder.respond(Ok(output)),
                    None => _ = self.side_requests.send(received),
                },
            }
        }
    }

    fn start(&self, received: ReceivedOp) {
        match Prompt::of(&received.op, &self.client.hello) {
            Some(_) if !self.is_idle() => self.client.forwarder.fail(received, OpError::Busy),
            Some(_) => {
                self.stage.send_replace(Stage::Preparing);
                let _ = self.turn_ops.send(received);
            }
            None => self.client.forwarder.fail(received, NOT_OFFERED),
        }
    }

    async fn run_turns(&self, mut ops: UnboundedReceiver<ReceivedOp>) {
        while let Some(received) = ops.recv().await {
            if let Some(prompt) = Prompt::of(&received.op, &self.client.hello) {
                self.run_turn(prompt, received, &mut ops).await;
            }
        }
    }

    /// Updates the status with the state of the model and of Git, which any reply may bring.
    fn show_model(&self, reply: &FlatJson) {
        self.client.forwarder.update_status(|status| {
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

    fn show_reachability<T>(&self, result: &Result<T, RequestError>) {
        self.client.forwarder.show_connection(result.as_ref().err().map(RequestError::to_string));
    }

    async fn poll_model(&self) -> Infallible {
        let mut stage = self.stage.subscribe();
        while self.client.hello.has("model_status") {
            let is_warming = self.client.forwarder.shown().state.status.readiness == Readiness::WarmingUp;
            let poll = async {
                tokio::time::sleep(if is_warming { WARMING_POLL_INTERVAL } else { IDLE_POLL_INTERVAL }).await;
                self.client.http.get("/v1/model").await
            };
            tokio::select! {
                // A prompt asks for itself, and a late answer must not undo what that has learnt.
                _ = stage.changed() => {}
                polled = poll, if self.is_idle() => {
                    self.show_reachability(&polled);
                    if let Ok(reply) = &polled {
                        self.show_model(reply);
                    }
                }
            }
        }
        std::future::pending().await
    }
}
