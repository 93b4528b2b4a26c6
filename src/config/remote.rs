//! Serving an agent to other machines, and reaching one.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::sources::Values;
use super::{ConfigError, Host, number, optional_path};

#[derive(Clone, Debug)]
pub struct RemoteSettings {
    /// The server that `--connect` names.
    pub server: Option<Host>,
    pub listens_on: SocketAddr,
    pub token_file: Option<PathBuf>,
    pub most_request_bytes: usize,
    pub approval_timeout: Duration,
    pub request_timeout: Duration,
}

impl RemoteSettings {
    pub(super) fn resolve(
        values: &Values,
        connect: Option<&String>,
        users_home: Option<&Path>,
    ) -> Result<Self, ConfigError> {
        let port = values.get("remote_port", number(0..=u16::MAX))?;
        let address = values.get("remote_bind", |text| {
            text.trim_matches(['[', ']']).parse().or(Err("expected an IP address, such as 0.0.0.0 or ::1".into()))
        })?;
        let server = connect.map(|text| Host::of_agent(text, port)).transpose();
        Ok(Self {
            server: server.map_err(|expected| ConfigError(format!("--connect: invalid value: {expected}")))?,
            listens_on: SocketAddr::new(address, port),
            token_file: optional_path(values, "remote_token_file", users_home),
            most_request_bytes: values.get("remote_max_request_bytes", number(1..=1 << 26))?,
            approval_timeout: Duration::from_secs(values.get("remote_approval_timeout", number(1..=604_800))?),
            request_timeout: Duration::from_secs(values.get("remote_request_timeout", number(1..=3600))?),
        })
    }
}
