//! The loopback address to which the browser comes back with the outcome of a login.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

/// A listener on a loopback port that waits for the browser's redirect.
pub struct Callback {
    listener: TcpListener,
    pub url: Url,
}

impl Callback {
    /// Listens on a loopback port. Port 0 takes any that is free.
    pub async fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
        let url = Url::parse(&format!("http://{}/callback", listener.local_addr()?))?;
        Ok(Self { listener, url })
    }

    /// Returns the address of the first visit that brings this `state`. Other visitors are turned away.
    pub async fn wait(&self, state: &str) -> Result<Url> {
        // Browsers open connections ahead of need, so one that is silent must not hold up the rest.
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    visits.spawn(serve(accepted?.0, self.url.clone(), state.to_owned()));
                }
                Some(visit) = visits.join_next() => {
                    if let Some(address) = visit? {
                        return Ok(address);
                    }
                }
            }
        }
    }
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Answers one visitor, and returns the address if it brings the right `state`. It returns only once the page has been
/// sent, since the process ends soon after.
async fn serve(stream: TcpStream, base: Url, state: String) -> Option<Url> {
    let found = OnceLock::new();
    let answer = service_fn(|request: Request<_>| {
        let mut address = base.clone();
        address.set_query(request.uri().query());
        let response = if request.uri().path() == base.path() && parameter(&address, "state").as_ref() == Some(&state) {
            found.get_or_init(|| address);
            page(StatusCode::OK, "You can close this page. The terminal shows how the login went.")
        } else {
            page(StatusCode::NOT_FOUND, "This is not the login that zcoder-gui is waiting for.")
        };
        std::future::ready(Ok::<_, Infallible>(response))
    });
    // The login counts even if the browser leaves before it has the page.
    let _ = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), answer).await;
    found.into_inner()
}

fn page(status: StatusCode, text: &str) -> Response<String> {
    let mut response = Response::new(format!("{text}\n"));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
