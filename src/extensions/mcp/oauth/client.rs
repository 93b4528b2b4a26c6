//! Makes the HTTP requests of OAuth, whose addresses a server names, under our rules for proxies and redirects.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use oauth2::{HttpResponse, http};
use rmcp::transport::OAuthAddressPolicy;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, InMemoryCredentialStore, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use url::Url;

use crate::config::{Host, Proxies, Settings};
use crate::extensions::mcp::errors::root_cause;
use crate::extensions::mcp::http::near_redirects;
use crate::network;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;

/// The HTTP client for one server's OAuth requests, which checks every address before it is used.
#[derive(Clone)]
pub struct OAuthClient {
    /// The MCP server's URL.
    server: Url,
    proxies: Proxies,
}

impl OAuthClient {
    pub fn new(server: &Url, settings: &Settings) -> Self {
        Self { server: server.clone(), proxies: settings.proxies.clone() }
    }

    /// Returns rmcp's manager for this server, which leaves the tokens that it gets in `memory`.
    pub async fn manager(&self, memory: &InMemoryCredentialStore) -> Result<AuthorizationManager> {
        let client = Arc::new(self.clone());
        let mut manager = AuthorizationManager::new_with_oauth_http_client(self.server.clone(), client).await?;
        manager.set_credential_store(memory.clone());
        Ok(manager)
    }

    /// Checks that an address is fit for a login. Codes and tokens travel only under TLS, unless the server and the
    /// address are both on loopback. Internal addresses that the server names are refused too.
    pub fn check(&self, url: &Url) -> Result<()> {
        let target = host(url)?;
        let is_local = target.is_loopback() && host(&self.server)?.is_loopback();
        ensure!(target.uses_tls() || is_local, "a login needs https, and {target} is reached without it");
        let is_allowed = OAuthAddressPolicy::new(&self.server).allows_url(url) && (is_local || !target.is_loopback());
        ensure!(is_allowed, "the server sends the login to {target}, which is an internal address");
        Ok(())
    }

    /// Returns a client for this address, if the address passes the check.
    pub fn http_client(&self, url: &Url, follows_redirect: bool) -> Result<reqwest::Client> {
        self.check(url)?;
        let mut builder = network::client_for(&host(url)?, &self.proxies).map_err(anyhow::Error::msg)?;
        if follows_redirect {
            builder = builder.redirect(near_redirects());
        }
        Ok(builder.timeout(REQUEST_TIMEOUT).build()?)
    }

    async fn send(&self, request: reqwest::Request, follows_redirect: bool) -> Result<HttpResponse> {
        let client = self.http_client(request.url(), follows_redirect)?;
        let target = host(request.url())?;
        let unreachable = |error: reqwest::Error| anyhow!("{target}: {}", root_cause(&error));
        let mut response = client.execute(request).await.map_err(unreachable)?;
        let mut whole = http::Response::new(Vec::new());
        *whole.status_mut() = response.status();
        *whole.headers_mut() = response.headers().clone();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            whole.body_mut().extend_from_slice(&chunk);
            ensure!(whole.body().len() <= MAX_BODY_BYTES, "{target} sends more than {} MiB", MAX_BODY_BYTES >> 20);
        }
        Ok(whole)
    }
}

impl OAuthHttpClient for OAuthClient {
    fn execute(&self, operation: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let follows_redirect = operation.redirect_policy == OAuthHttpRedirectPolicy::Follow;
            Ok(self.send(operation.request.try_into()?, follows_redirect).await?)
        })
    }
}

fn host(url: &Url) -> Result<Host> {
    let is_web = matches!(url.scheme(), "http" | "https");
    url.as_str()
        .parse()
        .ok()
        .filter(|_| is_web)
        .ok_or_else(|| anyhow!("the server names an address that is no http(s) URL"))
}

/// Rewords one of rmcp's OAuth errors. A failed discovery names the whole URL, which may hold a key, and keeps the
/// cause in its source.
pub fn explain(error: AuthError) -> anyhow::Error {
    match error {
        AuthError::DiscoveryRequestFailed { source, .. } => anyhow!("{source}"),
        error => anyhow!("{error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_under_tls_or_stays_on_this_machine() {
        for (server, address, is_allowed) in [
            ("https://mcp.example/mcp", "https://login.example/token", true),
            ("http://127.0.0.1:8000/mcp", "http://localhost:9000/token", true),
            ("http://127.0.0.1:8000/mcp", "https://login.example/token", true),
            ("http://mcp.example/mcp", "http://mcp.example/mcp", false),
            ("https://mcp.example/mcp", "http://login.example/token", false),
            ("https://mcp.example/mcp", "https://localhost/token", false),
            ("https://mcp.example/mcp", "file:///token", false),
        ] {
            let client = OAuthClient { server: server.parse().unwrap(), proxies: Proxies::default() };
            assert_eq!(client.check(&address.parse().unwrap()).is_ok(), is_allowed, "{server} {address}");
        }
    }
}
