//! The streamable HTTP transport, with a server's headers and the user's login.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_core::stream::BoxStream;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ProtocolVersion};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};
use tokio::sync::watch;
use url::Url;

use super::definition::{Definition, Scope, Transport, expand, mask_if_secret};
use super::oauth::Tokens;
use crate::config::{ApiKeys, Host, Settings};
use crate::network;

/// A failure of rmcp's HTTP transport, which may carry a [`Rejection`].
pub type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// Why a server has turned a request away without acting on it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Rejection {
    /// The text gives the cause and the remedy.
    #[error("{0}")]
    Unauthorized(String),
    #[error("it has ended our session")]
    SessionEnded,
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        Self::Io(io::Error::other(rejection))
    }
}

/// Where a server is, with the variables of its definition filled in.
pub struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
}

impl Endpoint {
    pub fn of(definition: &Definition, keys: &ApiKeys) -> Result<Self> {
        let Transport::Http { url, headers: written } = &definition.transport else {
            bail!("it is no HTTP server");
        };
        let expand = |text: &str| match definition.scope {
            Scope::Editor => Ok(text.to_owned()),
            Scope::User | Scope::Project => expand(text, keys),
        };
        let url = Url::parse(&expand(url)?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("its url is no http(s) URL")?;
        let mut headers = HeaderMap::new();
        for (name, value) in written {
            let value = expand(value)?;
            mask_if_secret(name, &value, keys);
            let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
                bail!("its header {name:?} has a character that no header can");
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(Self { url, headers })
    }

    /// Returns whether the definition brings its own credentials, in which case no login is used.
    pub fn has_own_authorization(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION)
    }
}

/// Makes rmcp's HTTP requests to one server, adding its headers and the login's token.
#[derive(Clone)]
pub struct Client {
    inner: reqwest::Client,
    url: Url,
    /// The login's tokens, or `None` if the definition has an `Authorization` header.
    tokens: Option<Tokens>,
    /// What the user has to do to log in, as the end of a sentence that starts with "Run".
    login_command: String,
    wants_events: watch::Sender<bool>,
}

impl Client {
    pub fn new(definition: &Definition, settings: &Settings) -> Result<Self> {
        let endpoint = Endpoint::of(definition, &settings.keys)?;
        let tokens = (!endpoint.has_own_authorization()).then(|| Tokens::new(&endpoint.url, settings));
        let host: Host = endpoint.url.as_str().parse().map_err(anyhow::Error::msg)?;
        let builder = network::client_for(&host, &settings.proxies).map_err(anyhow::Error::msg)?;
        let inner = builder.redirect(near_redirects()).default_headers(endpoint.headers).build()?;
        let login_command = match definition.scope {
            // The command line knows only the servers in our files, and a login holds for any server with its URL.
            Scope::Editor => "zcoder-gui mcp add NAME --url URL && zcoder-gui mcp login NAME".to_owned(),
            Scope::User | Scope::Project => format!("zcoder-gui mcp login {}", definition.name),
        };
        Ok(Self { inner, url: endpoint.url, tokens, login_command, wants_events: watch::Sender::new(false) })
    }

    pub fn transport(&self) -> StreamableHttpClientTransport<Self> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str());
        // rmcp would go on in a new session without listing its tools, so `Server` does this.
        config.reinit_on_expired_session = false;
        StreamableHttpClientTransport::with_client(self.clone(), config)
    }

    /// Lets the standing stream open, on which a server with sessions tells of changes. It waits for this so that a
    /// session that only serves the handshake gets none.
    pub fn open_event_stream(&self) {
        self.wants_events.send_replace(true);
    }

    /// Sends a request with the login's token, and once more with a renewed one if the server refuses the first.
    async fn authorized<T, Sending>(&self, send: impl Fn(Option<String>) -> Sending) -> Result<T, Error>
    where
        Sending: Future<Output = Result<T, Error>>,
    {
        let command = &self.login_command;
        let Some(tokens) = &self.tokens else {
            return match send(None).await {
                Err(error) if is_unauthorized(&error) => {
                    Err(unauthorized("it refuses its Authorization header".into()))
                }
                result => result,
            };
        };
        let unusable =
            |error| unauthorized(format!("its login cannot be used: {error:#}. To log in again, run `{command}`"));
        let token = tokens.current().await.map_err(unusable)?;
        let mut result = send(token.clone()).await;
        if let Some(refused) = token.as_ref().filter(|_| result.as_ref().is_err_and(is_unauthorized))
            && let Some(renewed) = tokens.renew(refused).await.map_err(unusable)?
        {
            result = send(Some(renewed)).await;
        }
        match result {
            Err(error) if is_unauthorized(&error) && token.is_some() => {
                Err(unauthorized(format!("its login has expired or been revoked. Run `{command}`")))
            }
            Err(error) if is_unauthorized(&error) => {
                Err(unauthorized(format!("it wants authorization. Run `{command}`, or give it a token under headers")))
            }
            Err(Error::InsufficientScope(error)) => {
                let scope = error.required_scope.as_deref().and_then(|scope| shlex::try_quote(scope).ok());
                let flag = scope.map(|scope| format!(" --oauth-scope={scope}")).unwrap_or_default();
                Err(unauthorized(format!("its login does not allow this. Run `{command}{flag}`")))
            }
            result => result,
        }
    }
}

/// Returns a policy that follows one redirect within the same origin, as servers often send `/mcp` on to `/mcp/`. No
/// other is followed, as it could take a token elsewhere.
pub fn near_redirects() -> Policy {
    Policy::custom(|attempt| {
        let is_near = matches!(attempt.previous(), [first] if first.origin() == attempt.url().origin());
        if is_near && matches!(attempt.status().as_u16(), 307 | 308) { attempt.follow() } else { attempt.stop() }
    })
}

fn unauthorized(text: String) -> Error {
    Rejection::Unauthorized(text).into()
}

fn is_unauthorized(error: &Error) -> bool {
    match error {
        Error::AuthRequired(_) => true,
        // Of a 401 without a `WWW-Authenticate` header, rmcp keeps only a text.
        Error::UnexpectedServerResponse(text) => text.starts_with("HTTP 401"),
        _ => false,
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let post =
            |token| self.inner.post_message(uri.clone(), message.clone(), session.clone(), token, headers.clone());
        let response = match self.authorized(post).await {
            Err(Error::SessionExpired) => return Err(Rejection::SessionEnded.into()),
            result => result?,
        };
        // Older SDKs refuse a session that they have lost with an error that names no request. rmcp would pass over
        // it, and wait for the reply.
        if let JsonRpcMessage::Request(request) = &message
            && let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(reply), _) = &response
            && reply.id.as_ref().is_none_or(|id| id.to_string() != request.id.to_string())
        {
            return Err(Error::UnexpectedServerResponse(reply.error.message.clone()));
        }
        Ok(response)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        // Python's `mcp` 1.9 goes down for all of its users when a session is ended. It is known by its protocol
        // version, and a session that is left open costs a server much less.
        let version = headers.get(&HeaderName::from_static("mcp-protocol-version"));
        if version.is_some_and(|version| version == ProtocolVersion::V_2025_03_26.as_str()) {
            return Ok(());
        }
        // The process may be about to end, which must not happen in the middle of a renewal.
        let token = self.tokens.as_ref().and_then(Tokens::stored);
        self.inner.delete_session(uri, session, token, headers).await
    }

    /// Opens the standing event stream or, with `last_event`, goes on with a stream that was interrupted.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<sse_stream::Sse, sse_stream::Error>>, Error> {
        if last_event.is_none() {
            // rmcp asks at once, in a task that ends with the session. This cannot fail while we hold the sender.
            let _ = self.wants_events.subscribe().wait_for(|is_wanted| *is_wanted).await;
        }
        let get =
            |token| self.inner.get_stream(uri.clone(), session.clone(), last_event.clone(), token, headers.clone());
        self.authorized(get).await
    }
}
