//! Requests to the server. Each has a connection of its own and is sent once, so that a failure says what may have
//! happened.

use std::error::Error;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;

use super::handshake;
use crate::config::{Host, Proxies};
use crate::frontends::remote::flat::FlatJson;
use crate::frontends::remote::{Token, tls};
use crate::network;

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// The most bytes in a reply, and in a line of a stream.
pub const MAX_REPLY_BYTES: usize = 64 << 20;
pub const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// A failed request, by what the server may have done with it.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    /// The server has not seen the request.
    #[error("{0}")]
    Unsent(String),
    /// The request may or may not have been carried out.
    #[error("{0}")]
    Unknown(String),
    /// The server has refused the request, with this HTTP status.
    #[error("{1}")]
    Refused(u16, String),
}

/// The HTTP client for one remote server, which sends its token with every request.
#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    pub server: Host,
    token: Token,
    pub timeout: Duration,
}

impl Http {
    pub fn new(server: &Host, token: Token, timeout: Duration) -> Result<Self> {
        // A proxy would see the token.
        let mut builder = network::client_for(server, &Proxies::default()).map_err(anyhow::Error::msg)?;
        if server.uses_tls() {
            builder = builder.tls_backend_preconfigured(tls::client_config(&token)?);
        }
        if server.is_loopback()
            && let Some(name) = server.endpoint("/").domain()
        {
            // A resolver could answer a name under `localhost` with any address. IPv4 comes first because a server
            // listens there by default, which leaves the same port of `::1` free for anyone.
            let addresses = [SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), SocketAddr::from((Ipv6Addr::LOCALHOST, 0))];
            builder = builder.resolve_to_addrs(name, &addresses);
        }
        let client =
            builder.pool_max_idle_per_host(0).retry(reqwest::retry::never()).http1_title_case_headers().build()?;
        Ok(Self { client, server: server.clone(), token, timeout })
    }

    /// Sends a GET request. `target` is a path, with any query.
    pub async fn get(&self, target: &str) -> Result<FlatJson, RequestError> {
        self.exchange(self.request(Method::GET, target).timeout(self.timeout)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<FlatJson, RequestError> {
        self.exchange(self.with_body(path, body).timeout(self.timeout)).await
    }

    /// Posts with a short timeout, for a cancel, whose sender will not wait long.
    pub async fn post_briefly(&self, path: &str, body: Value) -> Result<FlatJson, RequestError> {
        self.exchange(self.with_body(path, body).timeout(STOP_TIMEOUT)).await
    }

    /// Posts a large body, for which a slow line gets longer.
    pub async fn upload(&self, path: &str, body: Value) -> Result<FlatJson, RequestError> {
        self.exchange(self.with_body(path, body).timeout(self.timeout.max(UPLOAD_TIMEOUT))).await
    }

    /// Opens a reply that goes on as a stream. There is no timeout, so the caller must watch the time.
    pub async fn open(&self, target: &str) -> Result<Response, RequestError> {
        self.send(self.request(Method::GET, target)).await
    }

    fn request(&self, method: Method, target: &str) -> RequestBuilder {
        let (path, query) = target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
        let mut url = self.server.endpoint(path);
        url.set_query(query);
        self.client.request(method, url).header(AUTHORIZATION, self.token.header())
    }

    fn with_body(&self, path: &str, body: Value) -> RequestBuilder {
        self.request(Method::POST, path).header(CONTENT_TYPE, "application/json").body(body.to_string())
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<FlatJson, RequestError> {
        self.read(self.send(request).await?).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, RequestError> {
        let response = request.send().await.map_err(|error| self.error(&error))?;
        let status = response.status();
        let reason = match status.as_u16() {
            200..300 => return Ok(response),
            401 => format!("{} has refused the token. Both sides need the same token file.", self.server),
            _ => match self.read(response).await {
                Ok(body) if body.has("error") => format!("The server has refused: {}", body.text("error")),
                _ => format!("{} has answered {status}, and may be no zcoder server", self.server),
            },
        };
        Err(RequestError::Refused(status.as_u16(), reason))
    }

    async fn read(&self, mut response: Response) -> Result<FlatJson, RequestError> {
        let mut bytes = Vec::new();
        let unreadable = |cause| RequestError::Unknown(format!("{} has sent {cause}", self.server));
        while let Some(piece) = response.chunk().await.map_err(|error| self.error(&error))? {
            bytes.extend_from_slice(&piece);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(unreadable(format!("more than {} MiB", MAX_REPLY_BYTES >> 20)));
            }
        }
        serde_json::from_slice(&bytes).map(FlatJson).map_err(|error| unreadable(format!("no JSON object: {error}")))
    }

    pub fn timeout_error(&self) -> RequestError {
        RequestError::Unknown(format!("{} has not answered in time", self.server))
    }

    fn error(&self, error: &reqwest::Error) -> RequestError {
        if self.server.uses_tls()
            && error.is_connect()
            && let Some(explanation) = handshake::explain_failure(&self.server, error)
        {
            return RequestError::Unsent(explanation);
        }
        let cause = std::iter::successors(Some(error as &dyn Error), |error| (*error).source()).last().unwrap_or(error);
        match error {
            _ if error.is_connect() => RequestError::Unsent(format!("Cannot reach {}: {cause}", self.server)),
            _ if error.is_timeout() => self.timeout_error(),
            _ => RequestError::Unknown(format!("The connection to {} has broken: {cause}", self.server)),
        }
    }
}
