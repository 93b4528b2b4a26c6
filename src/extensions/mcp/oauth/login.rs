//! Logging in to a server by the authorization code flow with PKCE, and logging out.

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::CONTENT_TYPE;
use rmcp::transport::auth::{
    AuthorizationCallback, AuthorizationManager, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore,
    OAuthClientConfig,
};
use url::{Url, form_urlencoded};

use super::callback::{Callback, parameter};
use super::client::{OAuthClient, explain};
use super::store::{Saved, Store};
use crate::config::{NO_HOME, Settings};
use crate::extensions::mcp::Definition;
use crate::extensions::mcp::errors::root_cause;
use crate::extensions::mcp::http::Endpoint;

/// What the user can choose for a login on the command line.
pub struct LoginOptions {
    /// The port of the loopback address; 0 takes any.
    pub port: u16,
    /// Scopes to ask for besides those that the server names.
    pub scopes: Vec<String>,
    /// The id of a client that the user has registered. Without one, we register ourselves.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
}

/// A login that waits for the user to visit its link.
pub struct Login {
    pub link: Url,
    state: String,
    callback: Callback,
    manager: AuthorizationManager,
    memory: InMemoryCredentialStore,
    metadata: AuthorizationMetadata,
    client_secret: Option<String>,
    store: Store,
}

impl Login {
    pub async fn begin(definition: &Definition, options: LoginOptions, settings: &Settings) -> Result<Self> {
        let endpoint = Endpoint::of(definition, &settings.keys)?;
        ensure!(!endpoint.has_own_authorization(), "it has an Authorization header, which is used in place of a login");
        let store = Store::new(&endpoint.url, settings.home.as_ref().context(NO_HOME)?, &settings.keys);
        let client = OAuthClient::new(&endpoint.url, settings);
        client.check(&endpoint.url)?;

        let memory = InMemoryCredentialStore::new();
        let mut manager = client.manager(&memory).await?;
        let found = manager.resolve_metadata().await.map_err(explain)?;
        manager.set_metadata(found.metadata.clone());
        let mut scopes = manager.select_initial_scopes(&[]).await;
        for scope in options.scopes {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();

        let callback = Callback::bind(options.port).await?;
        let config = match options.client_id {
            Some(id) => {
                let mut config = OAuthClientConfig::new(id, callback.url.as_str());
                config.client_secret = options.client_secret;
                config
            }
            None if found.metadata.registration_endpoint.is_none() => {
                bail!(
                    "it registers no clients by itself. Register one there, and name it with --client-id and --callback-port"
                )
            }
            None => match manager.register_client(env!("CARGO_PKG_NAME"), callback.url.as_str(), &scopes).await {
                Ok(config) => config,
                Err(error) if found.source.is_discovered() => return Err(explain(error)),
                // The address was only the guess that protocol 2025-03-26 prescribes.
                Err(_) => bail!("it offers no OAuth login. If it wants a token, give it one under headers"),
            },
        };
        let client_secret = config.client_secret.clone();
        if let Some(secret) = &client_secret {
            settings.keys.add(secret);
        }
        manager.configure_client(config).map_err(explain)?;
        let link = Url::parse(&manager.get_authorization_url(&scopes).await.map_err(explain)?)?;
        client.check(&link)?;
        let state = parameter(&link, "state").context("the link has no state")?;
        Ok(Self { link, state, callback, manager, memory, metadata: found.metadata, client_secret, store })
    }

    /// Returns the address at which the browser has come back.
    pub async fn wait_for_browser(&self) -> Result<Url> {
        self.callback.wait(&self.state).await
    }

    /// Returns the address in a line that the user has pasted, if it is the end of this login.
    pub fn pasted_address(&self, line: &str) -> Option<Url> {
        let address = Url::parse(line.trim()).ok()?;
        let is_ours = address.path() == self.callback.url.path() && parameter(&address, "state")? == self.state;
        is_ours.then_some(address)
    }

    /// Trades the code in `address` for tokens, and stores them.
    pub async fn finish(self, address: &Url) -> Result<()> {
        if let Some(error) = parameter(address, "error") {
            bail!("it was refused: {}", parameter(address, "error_description").unwrap_or(error));
        }
        let answer = AuthorizationCallback::from_redirect_url(address.as_str()).map_err(explain)?;
        let issuer = answer.issuer.as_deref();
        self.manager
            .exchange_code_for_token_with_issuer(&answer.code, &answer.csrf_token, issuer)
            .await
            .map_err(explain)?;
        let credentials = self.memory.load().await?.context("the server has sent no token")?;
        let saved = Saved { metadata: self.metadata, client_secret: self.client_secret, credentials };
        self.store.write(&saved, &self.store.lock().await?)
    }
}

/// How a logout has ended.
pub enum Logout {
    WasNotLoggedIn,
    Revoked,
    /// The tokens are gone from this machine, but the server may still honour a copy. The text says why.
    NotRevoked(String),
}

pub async fn logout(definition: &Definition, settings: &Settings) -> Result<Logout> {
    let endpoint = Endpoint::of(definition, &settings.keys)?;
    let store = Store::new(&endpoint.url, settings.home.as_ref().context(NO_HOME)?, &settings.keys);
    if !store.exists() {
        return Ok(Logout::WasNotLoggedIn);
    }
    let lock = store.lock().await?;
    let saved = store.read();
    store.remove(&lock)?;
    drop(lock);
    let revoked = match saved {
        Ok(Some(saved)) => revoke(&saved, &OAuthClient::new(&endpoint.url, settings)).await,
        Ok(None) => return Ok(Logout::WasNotLoggedIn),
        Err(error) => Err(error),
    };
    Ok(revoked.map_or_else(|error| Logout::NotRevoked(format!("{error:#}")), |()| Logout::Revoked))
}

/// Revokes a login by RFC 7009, under which the end of a refresh token should end its access tokens too.
async fn revoke(saved: &Saved, client: &OAuthClient) -> Result<()> {
    let address = saved.metadata.additional_fields.get("revocation_endpoint").and_then(|value| value.as_str());
    let address = Url::parse(address.context("it has no address for that")?)?;
    let client_id = saved.credentials.client_id.as_str();
    let token = saved.refresh_token().or(saved.access_token()).context("there is no token")?;
    let mut request = client.http_client(&address, false)?.post(address);
    let mut fields = vec![("token", token)];
    match &saved.client_secret {
        None => fields.push(("client_id", client_id)),
        Some(secret) if takes_secret_only_in_body(&saved.metadata) => {
            fields.extend([("client_id", client_id), ("client_secret", secret)]);
        }
        Some(secret) => {
            let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(client_id), Some(encoded(secret)));
        }
    }
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    let response = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form).send().await;
    let status = response.map_err(|error| anyhow!(root_cause(&error)))?.status();
    ensure!(status.is_success(), "it answered with HTTP {status}");
    Ok(())
}

/// Returns whether the client secret has to go in the request's body. rmcp decides in the same way how the client
/// proves itself when it asks for tokens.
fn takes_secret_only_in_body(metadata: &AuthorizationMetadata) -> bool {
    let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported");
    let has =
        |method: &str| methods.and_then(|methods| methods.as_array()).is_some_and(|all| all.contains(&method.into()));
    has("client_secret_post") && !has("client_secret_basic")
}
