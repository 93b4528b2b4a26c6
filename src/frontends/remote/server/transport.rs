//! HTTP/1.1 as the protocol has it: one request for each connection, and none that is slow.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, TRANSFER_ENCODING};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hyper::body::Body as _;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::timeout;

use super::HttpError;
use super::lane::Lane;

const MAX_HEAD_BYTES: usize = 65536;
/// This holds the largest attachment in base64.
const MAX_ATTACHMENT_BODY_BYTES: usize = 5 << 20;
const MAX_HEADERS: usize = 1024;
/// The time allowed for a whole request to be read, any TLS handshake included, and again for its reply to be written.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the rest of a request is read and discarded. Closing on a body that was never read would reset the
/// connection, and lose the reply.
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);

/// The time that a connection has left, which a route may renew.
#[derive(Clone)]
pub struct Deadline(watch::Sender<DeadlineState>);

/// A connection's time, and whether it may be evicted. The two are changed together, so that a connection whose token
/// has been accepted is never evicted.
struct DeadlineState {
    time: Duration,
    /// A full server may close the connection to make room for another.
    is_evictable: bool,
}

impl Deadline {
    pub fn new() -> Self {
        Self(watch::Sender::new(DeadlineState { time: REQUEST_TIMEOUT, is_evictable: false }))
    }

    pub fn renew(&self, time: Duration) {
        self.0.send_modify(|state| state.time = time);
    }

    pub fn set_evictable(&self, is_evictable: bool) {
        self.0.send_if_modified(|state| {
            state.is_evictable = is_evictable;
            // Reporting a change would start the time afresh.
            false
        });
    }

    /// Ends the connection's time if it is evictable, and returns whether it was.
    pub fn try_evict(&self) -> bool {
        self.0.send_if_modified(|state| {
            if state.is_evictable {
                state.time = Duration::ZERO;
            }
            state.is_evictable
        })
    }

    pub async fn runs_out(&self) {
        let mut state = self.0.subscribe();
        loop {
            let time = state.borrow_and_update().time;
            if timeout(time, state.changed()).await.is_err() {
                return;
            }
        }
    }
}

/// Answers the one request of a connection. The caller ends it at the deadline.
pub async fn serve_request(stream: impl AsyncRead + AsyncWrite, router: Router, deadline: &Deadline) -> io::Result<()> {
    let has_request = AtomicBool::new(false);
    let router = TowerToHyperService::new(router);
    let (mut reader, mut writer) = tokio::io::split(stream);
    let service = service_fn(|mut request: Request<_>| {
        has_request.store(true, Ordering::Relaxed);
        request.extensions_mut().insert(deadline.clone());
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.keep_alive(false)
        .half_close(true)
        .title_case_headers(true)
        .max_buf_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS);
    let both = tokio::io::join(&mut reader, Muted { writer: &mut writer, may_speak: &has_request });
    let ended = http.serve_connection(TokioIo::new(both), service).await;
    let close = async {
        if let Some(error) = ended.err().filter(|_| !has_request.load(Ordering::Relaxed)) {
            writer.write_all(unreadable(&error).as_bytes()).await?;
        }
        writer.shutdown().await?;
        tokio::io::copy(&mut reader, &mut tokio::io::sink()).await.map(drop)
    };
    timeout(LINGER_TIMEOUT, close).await?
}

/// hyper answers a head that it cannot read by itself, and not in JSON. This keeps that answer from the client.
struct Muted<'a, W> {
    writer: &'a mut W,
    may_speak: &'a AtomicBool,
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Muted<'_, W> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if self.may_speak.load(Ordering::Relaxed) {
            Pin::new(&mut *self.writer).poll_write(context, bytes)
        } else {
            Poll::Ready(Ok(bytes.len()))
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.writer).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

fn unreadable(error: &hyper::Error) -> String {
    let status = if error.is_parse_too_large() { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
    let body = json!({"error": format!("the request cannot be read: {error}")}).to_string();
    format!(
        "HTTP/1.1 {status}\r\nContent-Type: application/json\r\nCache-Control: no-store\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// A reply with a JSON body, which must not be cached.
pub struct Json(pub Value);

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")], self.0.to_string()).into_response()
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}

pub fn too_large(what: &str, max_bytes: usize) -> HttpError {
    HttpError(StatusCode::PAYLOAD_TOO_LARGE, format!("the request's {what} has more than {max_bytes} bytes"))
}

/// Stands before every route, and checks the token before it reads a byte of the body.
pub async fn guard(State(lane): State<Arc<Lane>>, request: Request, next: Next) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    let server = &lane.context.server;
    // hyper's own limit is only approximate.
    let fields: usize = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
    if format!("{} {} HTTP/1.1\r\n\r\n", head.method, head.uri).len() + fields > MAX_HEAD_BYTES {
        return Err(too_large("head", MAX_HEAD_BYTES));
    }
    match head.headers.get_all(AUTHORIZATION).iter().collect::<Vec<_>>()[..] {
        [only] if server.token.admits(only.as_bytes()) => {}
        _ => return Err(HttpError(StatusCode::UNAUTHORIZED, "the token is missing or wrong".into())),
    }
    let deadline = head.extensions.get::<Deadline>().cloned();
    if let Some(deadline) = &deadline {
        deadline.set_evictable(false);
    }
    // The route of the ops holds all but an attachment to the usual limit.
    let min_limit = if head.uri.path() == "/v1/op" { MAX_ATTACHMENT_BODY_BYTES } else { 0 };
    let max_bytes = server.settings.remote.max_request_bytes.max(min_limit);
    let bytes = match body.size_hint().lower() {
        _ if head.headers.contains_key(TRANSFER_ENCODING) => Default::default(),
        length if length > max_bytes as u64 => return Err(too_large("body", max_bytes)),
        _ => axum::body::to_bytes(body, max_bytes).await.or(Err("the body is shorter than its Content-Length"))?,
    };
    let takes_query = ["/v1/events", "/v1/sessions", "/v1/session", "/v1/stream"].contains(&head.uri.path());
    let is_literal = head.uri.authority().is_none() && head.uri.query().is_some() == takes_query;
    if !is_literal || head.method == Method::HEAD {
        return Err(no_route().await);
    }
    // A route has limits of its own, and must not be dropped halfway.
    if let Some(deadline) = &deadline {
        deadline.renew(Duration::MAX);
    }
    let response = next.run(Request::from_parts(head, Body::from(bytes))).await;
    if let Some(deadline) = &deadline {
        deadline.renew(REQUEST_TIMEOUT);
    }
    Ok(response)
}

pub async fn no_route() -> HttpError {
    HttpError::missing("there is no such route")
}
