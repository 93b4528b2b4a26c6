//! Decides for each connection whether it is taken, and whether it speaks TLS or may do without.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OnceCell;
use tokio::task::{AbortHandle, JoinSet, spawn_blocking};
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use super::HttpError;
use super::transport::{Deadline, serve_request};
use crate::frontends::remote::{Token, tls};

const MAX_CONNECTIONS: usize = 16;
/// The type of the record with which every TLS client begins. No HTTP request begins with this byte.
const TLS_HANDSHAKE_RECORD: u8 = 22;
const PLAIN_HTTP_REFUSAL: &str = "beyond loopback this server takes only TLS, and the request has travelled unencrypted. \
    Use zcoder-gui --connect https://HOST, or start the server with --plain-http";

/// Stands between the listening socket and the routes.
pub struct Admission {
    router: Router,
    token: Token,
    /// Whether clients beyond loopback may do without TLS.
    allows_plain_http: bool,
    /// The TLS acceptor, which is made for the first client that needs it, because deriving the key is slow.
    acceptor: OnceCell<TlsAcceptor>,
}

impl Admission {
    pub fn new(router: Router, token: Token, allows_plain_http: bool) -> Self {
        Self { router, token, allows_plain_http, acceptor: OnceCell::new() }
    }

    pub async fn accept(self, listener: TcpListener) -> Infallible {
        let admission = Arc::new(self);
        let mut tasks = JoinSet::new();
        let mut open: Vec<(AbortHandle, Deadline)> = Vec::new();
        loop {
            let Ok((socket, peer)) = listener.accept().await else {
                // An error such as running out of descriptors passes, so accepting is tried again.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            while tasks.try_join_next().is_some() {}
            open.retain(|(task, _)| !task.is_finished());
            if open.len() >= MAX_CONNECTIONS {
                // Otherwise a few stalled handshakes would lock out those who have the token.
                let Some(evicted) = open.iter().position(|(_, deadline)| deadline.try_evict()) else { continue };
                open.remove(evicted);
            }
            let is_local = peer.ip().to_canonical().is_loopback();
            let deadline = Deadline::new();
            deadline.set_evictable(!is_local);
            let task = tasks.spawn(admission.clone().serve_in_time(socket, is_local, deadline.clone()));
            open.push((task, deadline));
        }
    }

    /// Serves a connection until its deadline. A failure ends only its own connection, and it is the client that
    /// reports it.
    async fn serve_in_time(self: Arc<Self>, socket: TcpStream, is_local: bool, deadline: Deadline) {
        tokio::select! {
            _ = self.serve(socket, is_local, &deadline) => {}
            () = deadline.runs_out() => {}
        }
    }

    async fn serve(&self, socket: TcpStream, is_local: bool, deadline: &Deadline) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut first_byte = [0];
        socket.peek(&mut first_byte).await?;
        if first_byte == [TLS_HANDSHAKE_RECORD] {
            deadline.set_evictable(true);
            let stream = self.acceptor().await?.accept(socket).await?;
            serve_request(stream, self.router.clone(), deadline).await
        } else if is_local || self.allows_plain_http {
            serve_request(socket, self.router.clone(), deadline).await
        } else {
            let refuse = async || HttpError(StatusCode::FORBIDDEN, PLAIN_HTTP_REFUSAL.into());
            serve_request(socket, Router::new().fallback(refuse), deadline).await
        }
    }

    async fn acceptor(&self) -> io::Result<&TlsAcceptor> {
        let make = async || {
            let token = self.token.clone();
            let config = spawn_blocking(move || tls::server_config(&token)).await?.map_err(io::Error::other)?;
            Ok(TlsAcceptor::from(Arc::new(config)))
        };
        self.acceptor.get_or_try_init(make).await
    }
}
