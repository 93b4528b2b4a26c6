//! One GET request, which follows no redirect and looks up no name by itself.

use std::io::Read;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use flate2::read::MultiGzDecoder;
use mime::Mime;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Client, Response, StatusCode};
use tokio::time::timeout;

use super::WebUrl;
use super::address_guard::is_public;
use super::page::{Format, MAX_PAGE_BYTES};
use crate::config::Proxies;
use crate::network;
use crate::util::blocking;

const ACCEPTED_TYPES: &str = "text/markdown, text/html;q=0.9, text/plain;q=0.8, application/json;q=0.8, */*;q=0.1";
/// The status is worth telling without the body, so a slow one must not use up the time of the whole call.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);

/// The way to a host.
pub struct Route<'a> {
    /// The addresses that have been judged. A direct connection goes to these and no others.
    pub addresses: &'a [IpAddr],
    pub proxies: &'a Proxies,
}

/// A server's answer.
pub enum Reply {
    /// The unchecked text of the `Location` header.
    Redirect(String),
    Body(Body),
    /// A status that is no success. Its body often says what is wrong, and is `None` if it cannot be read.
    Error(StatusCode, Option<Body>),
}

/// The decompressed bytes of a page.
pub struct Body {
    pub(super) bytes: Vec<u8>,
    pub(super) format: Format,
    pub(super) charset: Option<String>,
    /// There was more than a page may have.
    pub(super) is_cut: bool,
}

/// Returns the proxy that the user's variables name for an address of this scheme.
pub fn proxy_for<'a>(url: &WebUrl, proxies: &'a Proxies) -> Option<&'a str> {
    if url.url().scheme() == "https" { proxies.https.as_deref() } else { proxies.http.as_deref() }
}

pub async fn get(url: &WebUrl, route: Route<'_>) -> Result<Reply> {
    let host = url.host();
    let request = client(url, route)?.get(url.url().clone());
    let request = request.header(ACCEPT, ACCEPTED_TYPES).header(ACCEPT_ENCODING, "gzip");
    let response = request.send().await.map_err(cause).with_context(|| format!("cannot reach {host}"))?;
    let status = response.status();
    if let Some(location) = header(&response, LOCATION).filter(|_| status.is_redirection()) {
        return Ok(Reply::Redirect(location));
    }
    if !status.is_success() {
        let body = timeout(ERROR_BODY_TIMEOUT, read_body(response)).await;
        return Ok(Reply::Error(status, body.ok().and_then(Result::ok)));
    }
    read_body(response).await.map(Reply::Body)
}

fn client(url: &WebUrl, Route { addresses, proxies }: Route) -> Result<Client> {
    // To a proxy, a private address would mean another machine than the one that the user has allowed.
    let proxy = proxy_for(url, proxies).filter(|_| addresses.iter().copied().all(is_public));
    let builder = network::client_through(proxy, &proxies.exceptions, url.url().scheme() == "https");
    // A second look-up could give other addresses than those that were judged.
    let pinned: Vec<_> = addresses.iter().map(|address| SocketAddr::new(*address, url.port())).collect();
    Ok(builder.map_err(anyhow::Error::msg)?.resolve_to_addrs(&url.host().to_string(), &pinned).build()?)
}

/// Returns the innermost error. The outer ones only repeat the address, which a redirect may have chosen.
fn cause(error: reqwest::Error) -> anyhow::Error {
    anyhow!("{}", anyhow::Error::new(error.without_url()).root_cause())
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

async fn read_body(mut response: Response) -> Result<Body> {
    let media_type = header(&response, CONTENT_TYPE).and_then(|text| text.parse::<Mime>().ok());
    let format = media_type.as_ref().map_or(Ok(Format::Unlabelled), Format::of)?;
    let charset = media_type.and_then(|media_type| Some(media_type.get_param(mime::CHARSET)?.to_string()));
    let is_gzip = match header(&response, CONTENT_ENCODING).unwrap_or_default().to_ascii_lowercase().as_str() {
        "" | "identity" => false,
        "gzip" | "x-gzip" => true,
        _ => bail!("the page is compressed with something other than gzip"),
    };
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_PAGE_BYTES
        && let Some(chunk) = response.chunk().await.map_err(cause).context("the page broke off")?
    {
        bytes.extend_from_slice(&chunk);
    }
    let mut is_cut = bytes.len() > MAX_PAGE_BYTES;
    if is_gzip {
        bytes = blocking(move || gunzip(&bytes, is_cut)).await?;
        is_cut |= bytes.len() > MAX_PAGE_BYTES;
    }
    bytes.truncate(MAX_PAGE_BYTES);
    Ok(Body { bytes, format, charset, is_cut })
}

/// Decompresses at most one byte more than a page may have. A stream that `is_cut` is expected to end too early.
fn gunzip(compressed: &[u8], is_cut: bool) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match MultiGzDecoder::new(compressed).take(MAX_PAGE_BYTES as u64 + 1).read_to_end(&mut bytes) {
        Err(error) if !is_cut => bail!("the page cannot be decompressed: {error}"),
        _ => Ok(bytes),
    }
}
