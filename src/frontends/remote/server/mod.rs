//! `--server`: one agent, with one selected session and at most one turn, shared by all clients.

mod admission;
mod agent_link;
mod history;
mod instance_lock;
mod link_routes;
mod replay_buffer;

mod routes;
mod transport;
mod turns;
mod v1_event_log;

use std::sync::Arc;

use admission::Admission;
use agent_link::AgentLink;
use anyhow::{Result, bail};
use axum::http::StatusCode;
pub use instance_lock::InstanceLock;
use tokio::net::TcpListener;

use super::Token;
use crate::config::Settings;
use crate::protocol::{ClientHandle, Op, OpError};

/// The name, settings and token with which an agent is served to other machines.
pub struct Server {
    pub name: String,
    pub settings: Settings,
    pub token: Token,
    pub instance_lock: InstanceLock,
    /// Reads the workspace's `git_status`.
    pub git: Box<dyn Fn() -> String + Send + Sync>,
}

impl Server {
    /// Serves until the future is dropped, which stops the agent.
    pub async fn run(self, listener: TcpListener, link: ClientHandle) -> Result<()> {
        let agent_link = Arc::new(AgentLink::new(self, link));
        let token = agent_link.server.token.clone();
        let admission = Admission::new(
            routes::router(agent_link.clone()),
            token,
            agent_link.server.settings.remote.allows_plain_http,
        );
        let serve = async {
            // If the agent does not answer, each request says so.
            let _ = agent_link.call(Op::Sync).await;
            admission.accept(listener).await
        };
        tokio::select! {
            () = agent_link.pump() => bail!("the agent has ended"),
            never = serve => match never {},
        }
    }
}

/// A request's error status, with a text that is sent as `{"error": text}`.
struct Failure(StatusCode, String);

impl Failure {
    fn missing(text: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, text.into())
    }

    fn conflict(text: impl Into<String>) -> Self {
        Self(StatusCode::CONFLICT, text.into())
    }

    fn internal(text: impl Into<String>) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, text.into())
    }
}

/// A bare reason is the request's own fault.
impl From<String> for Failure {
    fn from(text: String) -> Self {
        Self(StatusCode::BAD_REQUEST, text)
    }
}

impl From<&str> for Failure {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<OpError> for Failure {
    fn from(error: OpError) -> Self {
        match error {
            OpError::Busy => Self::conflict("the server is busy with a turn"),
            OpError::SessionClosed => Self::conflict(error.to_string()),
            OpError::Failed(reason) => reason.into(),
        }
    }
}
