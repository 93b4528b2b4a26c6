//! What every HTTP client of ours has in common.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, NoProxy, Proxy, redirect};

use crate::config::{Host, Proxies};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns a client builder for `host`, with the user's proxy.
pub fn client_for(host: &Host, Proxies { http, https, exceptions }: &Proxies) -> Result<ClientBuilder, &'static str> {
    let proxy = if host.uses_tls() { https } else { http }.as_deref().filter(|_| !host.is_loopback());
    client_through(proxy, exceptions, host.uses_tls())
}

/// Returns a client builder that uses `proxy` for all but its `exceptions`. The client follows no redirect, which could
/// carry a conversation and a key to a host that the user never named.
pub fn client_through(proxy: Option<&str>, exceptions: &str, uses_tls: bool) -> Result<ClientBuilder, &'static str> {
    let builder = Client::builder().redirect(redirect::Policy::none()).no_proxy().connect_timeout(CONNECT_TIMEOUT);
    let builder = builder.user_agent(concat!("zcoder-gui/", env!("CARGO_PKG_VERSION")));
    Ok(match proxy {
        Some(address) => {
            let proxy = Proxy::all(address).or(Err("A proxy variable holds no URL."))?;
            builder.proxy(proxy.no_proxy(NoProxy::from_string(exceptions)))
        }
        None if uses_tls => builder,
        // Plain HTTP needs no certificates, so this spares reading the system's.
        None => builder.tls_certs_only([]),
    })
}
