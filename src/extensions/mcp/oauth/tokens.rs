//! Hands out a server's access token, and renews it when it has run out.

use std::time::Duration;

use anyhow::{Context, Result};
use oauth2::TokenResponse;
use rmcp::transport::auth::{AuthError, CredentialStore, InMemoryCredentialStore, OAuthClientConfig};
use url::Url;

use super::client::{OAuthClient, explain};
use super::store::{Saved, Store};
use crate::config::Settings;
use crate::util::unix_time;

/// A token is renewed this long before its end, or halfway through a shorter life.
const RENEWAL_MARGIN: Duration = Duration::from_secs(30);

/// The source of one server's access token. Its file is read for each request, so a login, renewal or logout in another
/// process counts at once.
#[derive(Clone)]
pub struct Tokens {
    client: OAuthClient,
    /// The stored login, or `None` without a home folder.
    store: Option<Store>,
}

impl Tokens {
    pub fn new(url: &Url, settings: &Settings) -> Self {
        let store = settings.home.as_ref().map(|home| Store::new(url, home, &settings.keys));
        Self { client: OAuthClient::new(url, settings), store }
    }

    fn read(&self) -> Result<Option<Saved>> {
        self.store.as_ref().map_or(Ok(None), Store::read)
    }

    /// Returns the token as it is on the disk, whether or not it has run out.
    pub fn stored(&self) -> Option<String> {
        self.read().ok()??.access_token().map(str::to_owned)
    }

    /// Returns the token to use, renewed if it is running out, or `None` if the user has not logged in.
    pub async fn current(&self) -> Result<Option<String>> {
        let Some(saved) = self.read()? else { return Ok(None) };
        let Some(token) = saved.access_token() else { return Ok(None) };
        // If the renewal fails, the old token may still do. If it does not, the second renewal tells why.
        if is_running_out(&saved)
            && let Ok(Some(renewed)) = self.renew(token).await
        {
            return Ok(Some(renewed));
        }
        Ok(Some(token.to_owned()))
    }

    /// Returns a token in place of `old`, or `None` if only a new login can give one.
    pub async fn renew(&self, old: &str) -> Result<Option<String>> {
        let Some(store) = self.store.clone() else { return Ok(None) };
        // A refresh token may be good for one use only, so its successor is saved even if the user stops the work.
        tokio::spawn(renew(store, self.client.clone(), old.to_owned())).await?
    }
}

fn is_running_out(saved: &Saved) -> bool {
    let lifetime = saved.credentials.token_response.as_ref().and_then(TokenResponse::expires_in);
    let (Some(lifetime), Some(received)) = (lifetime, saved.credentials.token_received_at) else { return false };
    let age = unix_time().saturating_sub(Duration::from_secs(received));
    age >= lifetime - RENEWAL_MARGIN.min(lifetime / 2)
}

async fn renew(store: Store, client: OAuthClient, old: String) -> Result<Option<String>> {
    let lock = store.lock().await?;
    let Some(mut saved) = store.read()? else { return Ok(None) };
    // Another process has renewed it while we waited. Doing so again could revoke the token that it is using.
    if saved.access_token() != Some(&old) {
        return Ok(saved.access_token().map(str::to_owned));
    } else if saved.refresh_token().is_none() {
        return Ok(None);
    }
    let memory = InMemoryCredentialStore::new();
    memory.save(saved.credentials.clone()).await?;
    let mut manager = client.manager(&memory).await?;
    // Only discovery tells rmcp the `resource` that the token is for. Without it, that is the server's URL.
    let _ = manager.resolve_metadata().await;
    manager.set_metadata(saved.metadata.clone());
    // A renewal makes no use of the redirect address.
    let mut config = OAuthClientConfig::new(&saved.credentials.client_id, "http://127.0.0.1/");
    config.client_secret = saved.client_secret.clone();
    manager.configure_client(config).map_err(explain)?;
    match manager.refresh_token().await {
        Ok(_) => {}
        Err(AuthError::TokenRefreshRejected(_) | AuthError::AuthorizationRequired) => return Ok(None),
        Err(error) => return Err(explain(error)),
    }
    saved.credentials = memory.load().await?.context("the renewal has left no token")?;
    store.write(&saved, &lock)?;
    Ok(saved.access_token().map(str::to_owned))
}
