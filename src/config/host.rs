//! A server's address. It is parsed by the rules of Ollama's own `OLLAMA_HOST`, or as a base URL.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use url::Url;

const OLLAMA_PORT: u16 = 11434;

/// The base URL of a server.
#[derive(Clone, Debug, PartialEq)]
pub struct Host(Url);

impl Host {
    /// Parses a base URL. Without a scheme, a bare domain is taken for a service with TLS, and anything else for a
    /// local server.
    pub fn base_url(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let local: Self = text.parse()?;
        let has_port = text.split('/').next().is_some_and(|authority| authority.contains(':'));
        match local.0.domain() {
            _ if has_port => Ok(local),
            Some(name) if name.contains('.') && !local.is_loopback() => format!("https://{text}").parse(),
            _ => format!("http://{text}").parse(),
        }
    }

    /// Returns the URL's path, without a slash at the end.
    pub fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    pub fn under(&self, path: &str) -> Self {
        let mut url = self.0.clone();
        url.set_path(path);
        Self(url)
    }

    pub fn is_same_server(&self, other: &Self) -> bool {
        self.0.origin() == other.0.origin()
    }

    /// Returns the URL of `path` under the base. A `path` that starts with a slash ignores that of the base.
    pub fn endpoint(&self, path: &str) -> Url {
        if path.starts_with('/') { self.under(path).0 } else { self.under(&format!("{}/{path}", self.path())).0 }
    }

    /// Returns text for `--host` that names the same server. A password is left out.
    pub fn argument(&self) -> String {
        match (self.uses_tls(), self.0.port(), &self.0[url::Position::BeforePath..url::Position::AfterQuery]) {
            (false, Some(_), "/") => self.to_string(),
            (.., path) => format!("{}://{self}{path}", self.0.scheme()),
        }
    }

    pub fn password(&self) -> Option<&str> {
        self.0.password()
    }

    pub fn uses_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.to_canonical().is_loopback(),
            Some(url::Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
            None => false,
        }
    }
}

/// The proxies that the usual variables name, which may have come from the login shell.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    pub exceptions: String,
}

impl Proxies {
    pub(super) fn gather(variables: super::Variables) -> Self {
        let either = |name: &str| {
            variables(&name.to_uppercase()).or_else(|| variables(name)).map(|text| text.to_string_lossy().into_owned())
        };
        let [http, https] = ["http_proxy", "https_proxy"].map(|name| either(name).or_else(|| either("all_proxy")));
        Self { http, https, exceptions: either("no_proxy").unwrap_or_default() }
    }
}

/// Prints no address, as one may hold a password.
impl fmt::Debug for Proxies {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Proxies")
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || "expected host, host:port or an http(s) URL".to_owned();
        let text = text.trim().trim_matches(['"', '\'']);
        let full = if text.contains("://") {
            text.to_owned()
        } else {
            let (authority, path) = text.split_once('/').unwrap_or((text, ""));
            if authority.parse::<Ipv6Addr>().is_ok() {
                format!("http://[{authority}]:{OLLAMA_PORT}/{path}")
            } else if authority.starts_with(':') {
                format!("http://127.0.0.1{authority}/{path}")
            } else if authority.ends_with(']') || !authority.contains(':') {
                format!("http://{authority}:{OLLAMA_PORT}/{path}")
            } else {
                format!("http://{text}")
            }
        };
        let mut url = Url::parse(&full).map_err(|_| expected())?;
        // A server binds to "every address"; a client has to pick one.
        let loopback = match url.host() {
            _ if !matches!(url.scheme(), "http" | "https") => return Err(expected()),
            Some(url::Host::Ipv4(Ipv4Addr::UNSPECIFIED)) => Some(Ipv4Addr::LOCALHOST.into()),
            Some(url::Host::Ipv6(Ipv6Addr::UNSPECIFIED)) => Some(Ipv6Addr::LOCALHOST.into()),
            _ => None,
        };
        if let Some(address) = loopback {
            url.set_ip_host(address).map_err(|()| expected())?;
        }
        Ok(Self(url))
    }
}

/// Prints host and port only, so that a password in the URL never reaches the screen.
impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0[url::Position::BeforeHost..url::Position::AfterPort])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_that_ollama_takes() {
        for (text, url) in [
            ("box", "http://box:11434/api/chat"),
            ("box:80", "http://box/api/chat"),
            (":9000", "http://127.0.0.1:9000/api/chat"),
            ("0.0.0.0", "http://127.0.0.1:11434/api/chat"),
            ("[::1]", "http://[::1]:11434/api/chat"),
            ("::", "http://[::1]:11434/api/chat"),
            ("http://box", "http://box/api/chat"),
            ("box/ollama", "http://box:11434/ollama/api/chat"),
            (" \"https://box/ollama/\" ", "https://box/ollama/api/chat"),
        ] {
            assert_eq!(text.parse::<Host>().unwrap().endpoint("api/chat").as_str(), url, "{text}");
        }
        for text in ["ftp://box", "box:port", "two words", "box:70000"] {
            assert!(text.parse::<Host>().is_err(), "{text}");
        }
        assert_eq!("https://me:secret@box:8".parse::<Host>().unwrap().to_string(), "box:8");
    }
}
