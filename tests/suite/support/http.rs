//! A web server on loopback, of which the fake model servers are made.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// With its query; from a client that takes us for a proxy, the whole URL.
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

#[derive(Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// The body is sent in pieces of this many bytes, which cut lines and characters anywhere.
    pub piece: usize,
    /// Keeps the connection open until the client leaves.
    pub hangs: bool,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: String) -> Self {
        Self { status, headers: vec![("content-type", content_type.to_owned())], body, piece: 37, hangs: false }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub fn lines(status: u16, lines: impl IntoIterator<Item = Value>) -> Self {
        Self::new(status, "application/x-ndjson", lines.into_iter().map(|line| format!("{line}\n")).collect())
    }

    /// An event with a `type` is named after it.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let event = |event: Value| match (event.as_str(), event["type"].as_str()) {
            (Some(bare), _) => format!("data: {bare}\n\n"),
            (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
            _ => format!(": keep-alive\r\n\r\ndata: {event}\r\n\r\n"),
        };
        Self::new(200, "text/event-stream", events.into_iter().map(event).collect())
    }

    pub fn with(mut self, header: &'static str, value: &str) -> Self {
        self.headers.push((header, value.to_owned()));
        self
    }
}

#[derive(Default)]
struct Record {
    requests: Vec<Request>,
    hang_ups: usize,
}

pub struct Server {
    pub host: String,
    record: Arc<Mutex<Record>>,
}

impl Server {
    pub fn new(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap(), answer)
    }

    pub fn on(listener: TcpListener, answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let record = Arc::new(Mutex::new(Record::default()));
        let server = Self { host: listener.local_addr().unwrap().to_string(), record: record.clone() };
        serve_each(listener, move |stream| serve(stream, &answer, &record));
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.record.lock().unwrap().requests.clone()
    }

    pub fn hang_ups(&self) -> usize {
        self.record.lock().unwrap().hang_ups
    }
}

/// Gives each connection to `handle`, on a thread of its own. An error means only that the other end has left.
pub fn serve_each(listener: TcpListener, handle: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) {
    let handle = Arc::new(handle);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = handle.clone();
            std::thread::spawn(move || handle(stream));
        }
    });
}

fn serve(mut stream: TcpStream, answer: &dyn Fn(&Request) -> Response, record: &Mutex<Record>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let request = Request { path: path.to_owned(), headers, body: serde_json::from_slice(&body).unwrap_or_default() };
    record.lock().unwrap().requests.push(request.clone());

    let response = answer(&request);
    let headers: String = response.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    stream.set_nodelay(true)?;
    // Each chunk reaches the client apart, however the network joins them.
    write!(
        stream,
        "HTTP/1.1 {} Scripted\r\nconnection: close\r\ntransfer-encoding: chunked\r\n{headers}\r\n",
        response.status
    )?;
    for piece in response.body.as_bytes().chunks(response.piece) {
        stream.write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat())?;
    }
    if !response.hangs {
        return stream.write_all(b"0\r\n\r\n");
    }
    let _ = reader.read(&mut [0]);
    record.lock().unwrap().hang_ups += 1;
    Ok(())
}

/// Refuses connections, and keeps anybody else from taking its port.
pub struct ClosedPort(tokio::net::TcpSocket);

impl ClosedPort {
    pub fn new() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        Self(socket)
    }

    pub fn host(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    pub fn open(self) -> TcpListener {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let listener = runtime.block_on(async { self.0.listen(64).unwrap().into_std().unwrap() });
        listener.set_nonblocking(false).unwrap();
        listener
    }
}
