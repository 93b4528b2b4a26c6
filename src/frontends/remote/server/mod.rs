//! `--server`: one agent, whose clients reach it through lanes. Each lane has one selected session. The clients of
//! protocol 1 and of earlier releases share one lane, and every other has its own.

mod admission;
mod authors;
mod context;
mod history;
mod instance_lock;
mod lane;
mod lane_routes;
mod lanes;
mod link_routes;
mod replay_buffer;
mod routes;
mod supervisor;
mod transport;
mod turns;
mod v1_event_log;
mod visit;

use std::sync::Arc;

use admission::Admission;
use anyhow::{Result, bail};
use axum::http::StatusCode;
use context::ServerContext;
pub use instance_lock::InstanceLock;
use lane::Lane;
use lanes::Lanes;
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
        let context = Arc::new(ServerContext::new(self));
        let shared = Arc::new(Lane::new(context.clone(), link, true));
        let lanes = Arc::new(Lanes::new(shared.clone()));
        let Server { token, settings, .. } = &context.server;
        let admission = Admission::new(routes::router(lanes.clone()), token.clone(), settings.remote.allows_plain_http);
        let serve = async {
            // If the agent does not answer, each request says so.
            let _ = shared.call(Op::Sync).await;
            admission.accept(listener).await
        };
        tokio::select! {
            () = shared.pump() => {}
            _ = context.supervisor.run(&shared) => {}
            never = lanes.sweep() => match never {},
            never = serve => match never {},
        }
        bail!("the agent has ended")
    }
}

/// A request's error status, with a text that is sent as `{"error": text}`.
struct HttpError(StatusCode, String);

impl HttpError {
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
impl From<String> for HttpError {
    fn from(text: String) -> Self {
        Self(StatusCode::BAD_REQUEST, text)
    }
}

impl From<&str> for HttpError {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<OpError> for HttpError {
    fn from(error: OpError) -> Self {
        match error {
            OpError::Busy => Self::conflict("the server is busy with a turn"),
            OpError::SessionClosed => Self::conflict(error.to_string()),
            OpError::Failed(reason) => reason.into(),
        }
    }
}
