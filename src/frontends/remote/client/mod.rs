//! `--connect`: ops and events over HTTP, so that every client works on a remote agent unchanged.

mod event_forwarder;
mod handshake;
mod http;
mod linked;
mod listing;
mod v1;

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use event_forwarder::EventForwarder;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::{Http, RequestError};
use serde_json::json;
use tokio::sync::mpsc;

use super::Token;
use super::flat::{FlatJson, session_id};
use super::link::{LANE_PREFIX, LINK_VERSION, offered_over_link};
use crate::config::{Host, Settings};
use crate::protocol::*;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The session to start in.
#[derive(Clone, PartialEq)]
pub enum Start {
    New,
    Session(SessionId),
    Newest,
    /// Any session will do. It is the one that the server has selected, or a new one on a lane of our own.
    Selected,
}

/// Stands in for a local agent, by passing ops to a server and its events back.
pub struct Client {
    http: Http,
    forwarder: EventForwarder,
    hello: FlatJson,
    /// The name by which a server with the link knows us.
    name: String,
    /// A window shows what other clients do in its session. Any other client keeps to its own session and turns.
    is_window: bool,
}

/// Returns what a client can show before the server has said anything.
pub fn initial_status(server: &Host, commands: AgentCommands) -> Status {
    Status { server: server.to_string(), connection: Connection::Connecting, commands, ..Status::default() }
}

fn lane_name() -> String {
    format!("{LANE_PREFIX}{}", fresh_id())
}

impl Client {
    /// Returns a client that has yet to connect. Without anybody to ask, it refuses the approvals of its own turns.
    pub fn new(
        server: &Host,
        token: Token,
        settings: &Settings,
        status: Status,
        can_ask: bool,
        events: EventSender,
    ) -> Result<Self> {
        let http = Http::new(server, token, settings.remote.request_timeout)?;
        Ok(Self {
            http,
            forwarder: EventForwarder::new(events, status, can_ask),
            hello: FlatJson::default(),
            name: fresh_id(),
            is_window: false,
        })
    }

    /// Greets the server, and selects the session to start in. A window tries until the server is there, and takes the
    /// selected session if a server without lanes is too busy for a new one.
    pub async fn connect(&mut self, start: Start, is_window: bool) -> Result<Status> {
        self.is_window = is_window;
        self.hello = loop {
            match self.http.get("/v1/hello").await {
                Ok(hello) => break hello,
                Err(error @ (RequestError::Unsent(_) | RequestError::Unknown(_))) if is_window => {
                    self.forwarder.update_status(|status| status.readiness = Readiness::Unavailable(error.to_string()));
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                Err(error) => return Err(error.into()),
            }
        };
        ensure!(self.hello.number("protocol") == Some(1), "{} does not speak remote protocol 1", self.http.server);
        if self.is_linked() && self.hello.is_set("lanes") {
            self.name = lane_name();
        }
        let session = match start {
            Start::New | Start::Selected if self.asks_for_lane() => Some(self.open_lane(None).await?),
            Start::New | Start::Selected if !self.hello.is_set("sessions") => None,
            _ if !self.hello.is_set("sessions") => bail!("the server keeps no sessions, so none can be resumed"),
            Start::Selected => None,
            Start::New => match self.http.create_session().await {
                Err(RequestError::Refused(409, _)) if is_window => {
                    self.forwarder
                        .notify(Notice::warning("The server is busy, so this is the session that it has selected"));
                    None
                }
                created => Some(created?),
            },
            Start::Session(id) => Some(self.resume(id).await?),
            Start::Newest => {
                let rows = self.http.sessions(|item| !item.is_set("empty")).await?;
                let newest = rows.into_iter().find(|row| !row.is_empty);
                Some(self.resume(newest.ok_or(anyhow!("The server has no session to continue."))?.summary.id).await?)
            }
        };
        self.forwarder.shown().state.session = session.unwrap_or_default();
        Ok(self.status_from_hello())
    }

    async fn resume(&self, id: SessionId) -> Result<SessionId> {
        ensure!(session_id(&id.0).is_some(), "{:?} is not the id of a session", id.0);
        if self.asks_for_lane() {
            let opened = self.open_lane(Some(&id)).await;
            return opened.map_err(|error| anyhow!("Session {id} cannot be resumed. {error}"));
        }
        match self.http.post("/v1/session/select", json!({"id": id})).await {
            // Too busy to select it, but perhaps busy with this very one.
            Err(RequestError::Refused(409, _)) if self.http.selected_session().await?.as_ref() == Some(&id) => Ok(id),
            selected => {
                selected.map(|_| id.clone()).map_err(|error| anyhow!("Session {id} cannot be resumed. {error}"))
            }
        }
    }

    /// Has the server open our lane in the `wanted` session, or in a new one. Returns that session.
    async fn open_lane(&self, wanted: Option<&SessionId>) -> Result<SessionId, RequestError> {
        let body = json!({"client": self.name, "session": wanted.cloned().unwrap_or_default()});
        let opened = self.http.post("/v1/lane/open", body).await?;
        session_id(opened.text("id")).ok_or(RequestError::Unknown("The server has not named the session".into()))
    }

    fn asks_for_lane(&self) -> bool {
        self.name.starts_with(LANE_PREFIX)
    }

    fn is_linked(&self) -> bool {
        self.hello.number("link") == Some(LINK_VERSION)
    }

    fn status_from_hello(&self) -> Status {
        let hello = &self.hello;
        let mut status = initial_status(&self.http.server, self.forwarder.shown().state.status.commands.clone());
        let or = |name, placeholder: &str| {
            Some(hello.text(name)).filter(|text| !text.is_empty()).unwrap_or(placeholder).to_owned()
        };
        status.server = or("server_name", &status.server);
        status.model = or("model", "unnamed model");
        status.workspace = hello.text("workspace").to_owned();
        status.project = status.workspace.rsplit('/').find(|part| !part.is_empty()).unwrap_or("workspace").to_owned();
        status.policy.each_command = hello.text("profile") == "sysadmin";
        status.policy.commands = match hello.text("command_policy") {
            "allow" => Permission::Allow,
            "deny" => Permission::Deny,
            _ => Permission::Ask,
        };
        let features = [
            ("sessions", Capability::Sessions),
            ("documents", Capability::Documents),
            ("goals", Capability::Goals),
            ("input_queue", Capability::Queue),
        ];
        status.capabilities =
            features.into_iter().filter_map(|(name, feature)| hello.is_set(name).then_some(feature)).collect();
        if self.is_linked() {
            status.capabilities = offered_over_link(self.asks_for_lane());
            status.capabilities.retain(|offered| *offered != Capability::Attachments || hello.is_set("attachments"));
        }
        status
    }

    /// Serves until the local client hangs up, and must come after [`connect`](Self::connect). Returns the session,
    /// unless it is empty.
    pub async fn serve(self, mut agent_handle: AgentHandle) -> Option<SessionId> {
        let joiners = agent_handle.joiners.take().filter(|_| self.asks_for_lane());
        tokio::join!(self.serve_channel(agent_handle), self.serve_joiners(joiners));
        let shown = self.forwarder.shown();
        session_id(&shown.state.session.0).filter(|_| shown.has_entries)
    }

    async fn serve_channel(&self, agent_handle: AgentHandle) {
        let status = self.status_from_hello();
        self.forwarder.update_status(|shown| *shown = status);
        if self.is_linked() { linked::serve(self, agent_handle).await } else { v1::serve(self, agent_handle).await }
    }

    /// Serves each further channel that the local client opens, on a lane of its own, until all have hung up.
    async fn serve_joiners(&self, joiners: Option<mpsc::UnboundedReceiver<AgentHandle>>) {
        let Some(mut joiners) = joiners else { return };
        let mut serving = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(agent_handle) = joiners.recv() => serving.push(self.serve_joiner(agent_handle)),
                Some(()) = serving.next() => {}
                else => return,
            }
        }
    }

    /// Serves one further channel. The server opens its lane for the stream, and names the session in the first sync.
    async fn serve_joiner(&self, mut agent_handle: AgentHandle) {
        agent_handle.joiners = None;
        let client = Self {
            http: self.http.clone(),
            forwarder: self.forwarder.for_another(agent_handle.events.clone()),
            hello: self.hello.clone(),
            name: lane_name(),
            is_window: self.is_window,
        };
        client.serve_channel(agent_handle).await;
    }

    /// Returns how long a turn is waited for while the server cannot be reached.
    fn outage_timeout(&self) -> Duration {
        4 * self.http.timeout
    }
}
