//! `--server`: one agent, with one selected session and at most one turn, shared by all clients.

mod admission;
mod desk;
mod feed;
mod history;
mod hub;
mod link_routes;
mod narration;
mod routes;
mod seat;
mod transport;
mod turns;

use std::sync::Arc;

use admission::Admission;
use anyhow::{Result, bail};
use axum::http::StatusCode;
use hub::Hub;
pub use seat::Seat;
use tokio::net::TcpListener;

use super::Token;
use crate::config::Settings;
use crate::protocol::ClientEnd;

pub struct Server {
    pub name: String,
    pub settings: Settings,
    pub token: Token,
    pub seat: Seat,
    /// Reads the workspace's `git_status`.
    pub git: Box<dyn Fn() -> String + Send + Sync>,
}

impl Server {
    /// Serves until the future is dropped, which stops the agent.
    pub async fn run(self, listener: TcpListener, link: ClientEnd) -> Result<()> {
        let hub = Arc::new(Hub::new(self, link));
        let token = hub.server.token.clone();
        let admission =
            Admission::new(routes::router(hub.clone()), token, hub.server.settings.remote.allows_plain_http);
        let serve = async {
            hub.learn_state().await;
            admission.accept(listener).await
        };
        tokio::select! {
            () = hub.pump() => bail!("the agent has ended"),
            never = serve => match never {},
        }
    }
}

/// It is sent as `{"error": text}`.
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
