//! Name resolution, which is apart from connecting so that every address can be judged in between.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use url::Host;

use crate::util::blocking;

type LookUp = dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync;

/// Finds the addresses of a host. The default one asks the system.
#[derive(Clone)]
pub struct Resolver(Arc<LookUp>);

impl Resolver {
    /// Returns a resolver that calls `look_up`, on a thread that may block.
    pub fn new(look_up: impl Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync + 'static) -> Self {
        Self(Arc::new(look_up))
    }

    /// Returns at least one address.
    pub async fn resolve(&self, host: &Host) -> Result<Vec<IpAddr>> {
        let name = match host {
            Host::Ipv4(address) => return Ok(vec![(*address).into()]),
            Host::Ipv6(address) => return Ok(vec![(*address).into()]),
            Host::Domain(name) => name.clone(),
        };
        let look_up = self.0.clone();
        let addresses = blocking(move || Ok(look_up(&name)?)).await.with_context(|| format!("cannot find {host}"))?;
        ensure!(!addresses.is_empty(), "{host} has no address");
        Ok(addresses)
    }
}

impl Default for Resolver {
    fn default() -> Self {
        Self::new(|name| Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect()))
    }
}
