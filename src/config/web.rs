//! The settings of `web_fetch`, and the entries that allow a host.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use url::Host;

use super::sources::Values;
use super::{ConfigError, number};

/// The hosts that `config.toml` allows, and the time that one page may take.
#[derive(Clone, Debug)]
pub struct WebSettings {
    pub allowed: Vec<HostRule>,
    pub timeout: Duration,
}

impl WebSettings {
    pub(super) fn resolve(values: &Values) -> Result<Self, ConfigError> {
        Ok(Self {
            allowed: values.file.web_hosts.clone(),
            timeout: Duration::from_secs(values.get("web_fetch_timeout", number(1..=3600))?),
        })
    }
}

/// A host that pages may be fetched from: on one port, or on any if it names none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostRule {
    pub host: Host,
    pub port: Option<u16>,
}

impl HostRule {
    pub fn covers(&self, host: &Host, port: u16) -> bool {
        self.host == *host && self.port.is_none_or(|own| own == port)
    }
}

impl FromStr for HostRule {
    type Err = &'static str;

    /// Refuses wildcards and paths, since an entry must not seem to mean more or less than it does.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "expected a host such as docs.rs, localhost:3000 or [::1]:8080, without a scheme, path or wildcard";
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, Some(port.parse().or(Err(FORM))?)),
            _ => (text, None),
        };
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        match Host::parse(host).or(Err(FORM))? {
            Host::Domain(name) if !name.bytes().all(is_plain) => Err(FORM),
            host => Ok(Self { host, port }),
        }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(formatter, "{}:{port}", self.host),
            None => self.host.fmt(formatter),
        }
    }
}
