//! The address of a page, checked once for what must never be requested.

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::config::{ApiKeys, HostRule};

pub(super) const MAX_URL_BYTES: usize = 8192;

/// An `http` or `https` URL with a plain host, and without a login, a fragment or one of our API keys.
#[derive(Clone, Debug, PartialEq)]
pub struct WebUrl {
    url: Url,
    host: Host,
    port: u16,
}

impl WebUrl {
    pub fn parse(text: &str, keys: &ApiKeys) -> Result<Self> {
        Self::checked(text, None, keys)
    }

    /// Returns where a redirect from this address leads.
    pub fn join(&self, location: &str, keys: &ApiKeys) -> Result<Self> {
        Self::checked(location, Some(&self.url), keys)
    }

    fn checked(text: &str, base: Option<&Url>, keys: &ApiKeys) -> Result<Self> {
        const SCHEME: &str = "the address must start with http:// or https://";
        let mut url = Url::options().base_url(base).parse(text).map_err(|error| match error {
            url::ParseError::RelativeUrlWithoutBase => anyhow!(SCHEME),
            error => anyhow!("the address is not valid: {error}"),
        })?;
        url.set_fragment(None);
        ensure!(matches!(url.scheme(), "http" | "https"), SCHEME);
        ensure!(url.as_str().len() <= MAX_URL_BYTES, "the address is longer than {MAX_URL_BYTES} bytes");
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "the address holds a user name or password, which is never sent"
        );
        // Parsing changes the case of a host and drops tabs, so a key may show in either form alone.
        let holds_key =
            |text: &str| keys.occur_in(text) || keys.occur_in(&percent_decode_str(text).decode_utf8_lossy());
        ensure!(!holds_key(text) && !holds_key(url.as_str()), "the address holds an API key, which is never sent");
        // A host that no entry can name could not be saved either.
        let rule = url.host_str().and_then(|host| host.parse::<HostRule>().ok());
        let host = rule.context("the address has no valid host")?.host;
        let port = url.port_or_known_default().context(SCHEME)?;
        Ok(Self { url, host, port })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}
