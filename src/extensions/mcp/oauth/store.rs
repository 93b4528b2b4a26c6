//! The logins under `$ZCODER_HOME/mcp-logins`: a private folder for each server URL.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use oauth2::TokenResponse;
use rmcp::transport::auth::{AuthorizationMetadata, StoredCredentials};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::config::{ApiKeys, Settings};
use crate::util::{FileLock, lock_folder, replace_private_file};
use crate::workspace::MCP_LOGINS;

/// `workspace::secrets` knows this name, so a copy of the file counts as secret too.
const FILE_NAME: &str = "credentials.json";

/// All that is needed to use and to renew a login.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// The metadata as it was at the login, so that the server cannot later send the refresh token to another address.
    pub metadata: AuthorizationMetadata,
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
}

impl Saved {
    pub fn access_token(&self) -> Option<&str> {
        Some(self.credentials.token_response.as_ref()?.access_token().secret())
    }

    pub fn refresh_token(&self) -> Option<&str> {
        Some(self.credentials.token_response.as_ref()?.refresh_token()?.secret())
    }

    fn add_secrets_to(&self, keys: &ApiKeys) {
        for secret in [self.access_token(), self.refresh_token(), self.client_secret.as_deref()].into_iter().flatten() {
            keys.add(secret);
        }
    }
}

/// The login for one URL. Whatever passes through here is masked from then on.
#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    keys: ApiKeys,
}

impl Store {
    /// Returns the store for a URL. A server's name plays no part, since a project can give any name to any URL.
    pub fn new(url: &Url, home: &Path, keys: &ApiKeys) -> Self {
        let hash = blake3::hash(url.as_str().as_bytes()).to_hex();
        Self { folder: home.join(MCP_LOGINS).join(&hash[..32]), keys: keys.clone() }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }

    pub fn exists(&self) -> bool {
        self.path().exists()
    }

    pub fn read(&self) -> Result<Option<Saved>> {
        let path = self.path();
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        // The parser's message could quote a token.
        let saved: Saved = serde_json::from_slice(&bytes).map_err(|_| anyhow!("{} is damaged", path.display()))?;
        saved.add_secrets_to(&self.keys);
        Ok(Some(saved))
    }

    /// Keeps other writers of the login out, in this process and in others.
    pub async fn lock(&self) -> Result<FileLock> {
        let folder = self.folder.clone();
        let locking = tokio::task::spawn_blocking(move || lock_folder(&folder));
        locking.await?.with_context(|| format!("cannot lock {}", self.folder.display()))
    }

    /// Saves a login, in one step, so that readers need no lock.
    pub fn write(&self, saved: &Saved, _: &FileLock) -> Result<()> {
        saved.add_secrets_to(&self.keys);
        let written = replace_private_file(&self.path(), &serde_json::to_vec(saved)?);
        written.with_context(|| format!("cannot write {}", self.path().display()))
    }

    pub fn remove(&self, _: &FileLock) -> Result<()> {
        fs::remove_file(self.path()).with_context(|| format!("cannot remove {}", self.path().display()))
    }
}

/// Has the tokens of every login masked, also those that are not in use or that another process has renewed.
pub fn mask_all(settings: &Settings) {
    let Some(Ok(entries)) = settings.home.as_ref().map(|home| home.join(MCP_LOGINS).read_dir()) else { return };
    for entry in entries.flatten() {
        // A damaged login is reported when its server needs it.
        let _ = Store { folder: entry.path(), keys: settings.keys.clone() }.read();
    }
}
