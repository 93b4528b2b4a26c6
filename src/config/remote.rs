//! Serving an agent to other machines, and reaching one.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ArgMatches;

use super::sources::Values;
use super::{ConfigError, Host, number, optional_path};

/// The addresses, token file and limits of `--server` and `--connect`.
#[derive(Clone, Debug)]
pub struct RemoteSettings {
    /// The server that `--connect` names. Its scheme says whether the link uses TLS.
    pub server: Option<Host>,
    pub listens_on: SocketAddr,
    /// Whether the link may do without TLS beyond loopback. Only a flag allows that, so that no forgotten variable or
    /// line in a file turns encryption off.
    pub allows_plain_http: bool,
    pub token_file: Option<PathBuf>,
    pub max_request_bytes: usize,
    pub approval_timeout: Duration,
    pub request_timeout: Duration,
}

impl RemoteSettings {
    pub(super) fn resolve(values: &Values, flags: &ArgMatches, users_home: Option<&Path>) -> Result<Self, ConfigError> {
        let port = values.get("remote_port", number(0..=u16::MAX))?;
        let address = values.get("remote_bind", |text| {
            text.trim_matches(['[', ']']).parse().or(Err("expected an IP address, such as 0.0.0.0 or ::1".into()))
        })?;
        let allows_plain_http = flags.get_flag("plain-http");
        let server = flags.get_one::<String>("connect").map(|text| parse_server(text, port, allows_plain_http));
        Ok(Self {
            server: server
                .transpose()
                .map_err(|problem| ConfigError(format!("--connect: invalid value: {problem}")))?,
            listens_on: SocketAddr::new(address, port),
            allows_plain_http,
            token_file: optional_path(values, "remote_token_file", users_home),
            max_request_bytes: values.get("remote_max_request_bytes", number(1..=1 << 26))?,
            approval_timeout: Duration::from_secs(values.get("remote_approval_timeout", number(1..=604_800))?),
            request_timeout: Duration::from_secs(values.get("remote_request_timeout", number(1..=3600))?),
        })
    }

    /// Returns the flags that reach the same server in the same way, or none without `--connect`.
    pub fn connect_arguments(&self) -> Vec<String> {
        let Some(server) = &self.server else { return Vec::new() };
        let url = server.endpoint("/");
        // A URL leaves out the ports 80 and 443, which are not the defaults here.
        let name = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        let scheme = if server.uses_tls() { "https://" } else { "" };
        let mut arguments = vec!["--connect".to_owned(), format!("{scheme}{name}:{port}")];
        if !server.uses_tls() && !server.is_loopback() {
            arguments.push("--plain-http".to_owned());
        }
        arguments
    }
}

/// Parses the address of `--connect`. Whether to use TLS is decided here, from the command line alone. No answer from
/// the network can change it.
fn parse_server(text: &str, default_port: u16, allows_plain_http: bool) -> Result<Host, &'static str> {
    const EXPECTED: &str = "expected [https://]name[:port], with an IPv6 address in brackets";
    let text = text.trim();
    let (scheme, authority) = match text.split_once("://") {
        Some((scheme, rest)) => (Some(scheme), rest),
        None => (None, text),
    };
    let authority = authority.strip_suffix('/').unwrap_or(authority);
    if authority.contains(['/', '\\', '@', '?', '#']) || authority.ends_with(':') {
        return Err(EXPECTED);
    }
    let has_port = authority.rsplit(']').next().is_some_and(|end| end.contains(':'));
    let port = if has_port { String::new() } else { format!(":{default_port}") };
    let with_scheme = |scheme: &str| format!("{scheme}://{authority}{port}").parse::<Host>().or(Err(EXPECTED));

    let plain = with_scheme("http")?;
    let may_be_plain = plain.is_loopback() || allows_plain_http;
    match scheme {
        None | Some("http") if may_be_plain => Ok(plain),
        None | Some("https") => with_scheme("https"),
        Some("http") => Err("http:// would send the token unencrypted. Leave it out to use TLS, or add --plain-http"),
        Some(_) => Err(EXPECTED),
    }
}
