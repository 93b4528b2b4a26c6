//! The streamable HTTP transport, without the standing stream on which a server could talk unasked.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_core::stream::BoxStream;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};

use super::definition::{Scope, expand, guard};
use crate::config::{Host, Settings};
use crate::network;

pub type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub struct Client(reqwest::Client);

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        self.0.post_message(uri, message, session, token, headers).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.0.delete_session(uri, session, token, headers).await
    }

    /// Only to go on with a reply that was interrupted.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<sse_stream::Sse, sse_stream::Error>>, Error> {
        match last_event {
            Some(_) => self.0.get_stream(uri, session, last_event, token, headers).await,
            None => Err(Error::ServerDoesNotSupportSse),
        }
    }
}

pub fn transport(
    url: &str,
    written: &BTreeMap<String, String>,
    scope: Scope,
    settings: &Settings,
) -> Result<StreamableHttpClientTransport<Client>> {
    let expand = |text: &str| if scope == Scope::Editor { Ok(text.to_owned()) } else { expand(text, &settings.keys) };
    let url = expand(url)?;
    let host: Host = url.parse().ok().filter(|_| url.contains("://")).context("its url is no http(s) URL")?;
    let mut headers = HeaderMap::new();
    for (name, value) in written {
        let value = expand(value)?;
        guard(name, &value, &settings.keys);
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
        let (name, mut value) =
            pair.with_context(|| format!("its header {name:?} has a character that no header can"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    // Servers often send /mcp on to /mcp/.
    let redirects = reqwest::redirect::Policy::custom(|attempt| {
        let is_near = matches!(attempt.previous(), [first] if first.origin() == attempt.url().origin());
        if is_near && matches!(attempt.status().as_u16(), 307 | 308) { attempt.follow() } else { attempt.stop() }
    });
    let client = network::client_for(&host, &settings.proxies).map_err(anyhow::Error::msg)?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    // It would send a call a second time.
    config.reinit_on_expired_session = false;
    Ok(StreamableHttpClientTransport::with_client(
        Client(client.redirect(redirects).default_headers(headers).build()?),
        config,
    ))
}
