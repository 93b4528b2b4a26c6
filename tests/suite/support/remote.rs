//! Agents on loopback: our own `--server`, spoken to in raw HTTP, and the strict one in `tests/peers`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::driver::Driver;
use super::http::serve_each;
use super::mcp::{installed, source};
use super::model::{Model, Step};
use super::process::Running;
use super::project::{Project, json_lines};
use super::proxy::Proxy;
use super::wait_for;

pub const TOKEN: &str = "0123456789abcdefghijklmnopqrstuvwxyz._~-";

pub fn token_file(project: &Project) -> PathBuf {
    let file = project.outside.join("token");
    if !file.exists() {
        std::fs::write(&file, format!("{TOKEN}\r\n")).unwrap();
        std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    }
    file
}

/// A client, whose own model server is never used.
pub fn client(project: &Project, host: &str) -> Command {
    let mut command = project.zcoder("127.0.0.1:1");
    command.args(["--connect", host, "--token-file"]).arg(token_file(project));
    command
}

pub fn server_command(project: &Project, model: &Model) -> Command {
    let mut command = project.zcoder(&model.host);
    command.args(["--server", "workshop", "--port", "0", "--token-file"]).arg(token_file(project));
    command
}

pub struct Server {
    pub host: String,
    /// What it has printed while starting.
    pub said: String,
    pub process: Running,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
}

impl Server {
    pub fn new(project: &Project, model: &Model, flags: &[&str]) -> Self {
        Self::start(server_command(project, model).args(flags))
    }

    /// Its model is not asked to verify an edit.
    pub fn unchecked(project: &Project, model: &Model, flags: &[&str]) -> Self {
        Self::start(server_command(project, model).args(flags).env("ZCODER_VERIFY", "false"))
    }

    pub fn start(command: &mut Command) -> Self {
        let mut process = Running::start(command.stderr(Stdio::piped()));
        let mut stderr = BufReader::new(process.0.stderr.take().unwrap());
        let mut said = String::new();
        while !said.contains(" serves ") {
            assert!(stderr.read_line(&mut said).unwrap() > 0, "the server has not started: {said}");
        }
        Self { host: said.trim_end().rsplit(' ').next().unwrap().to_owned(), said, process }
    }

    pub fn kill(mut self) {
        self.process.signal(Signal::KILL);
        self.process.exit_status();
    }

    pub fn dial(&self) -> TcpStream {
        TcpStream::connect(&self.host).unwrap()
    }

    /// Reads to the end, as the protocol's first client does, and checks what must hold of every reply.
    #[track_caller]
    pub fn raw(&self, request: impl AsRef<[u8]>) -> Reply {
        let mut stream = self.dial();
        let mut reply = String::new();
        stream.write_all(request.as_ref()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no reply: {reply:?}"));
        let length = format!("Content-Length: {}", body.len());
        for header in ["Content-Type: application/json", "Cache-Control: no-store", "Connection: close", &length] {
            assert!(head.lines().any(|line| line == header), "{header} is not in {head}");
        }
        let (status, body): (u16, Value) = (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap());
        assert!(body.as_object().unwrap().values().all(|value| !value.is_array() && !value.is_object()), "{body}");
        assert_eq!(body["error"].is_string(), status >= 400, "{body}");
        Reply { status, body }
    }

    #[track_caller]
    pub fn request(&self, method: &str, target: &str, body: &str) -> Reply {
        let length = body.len();
        self.raw(format!("{method} {target} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {length}\r\n\r\n{body}"))
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Value {
        let reply = self.request("GET", target, "");
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.body
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.request("POST", path, &body.to_string())
    }

    #[track_caller]
    pub fn ok(&self, path: &str, body: Value) -> Value {
        let reply = self.post(path, body);
        assert_eq!(reply.status, if path == "/v1/turn" { 202 } else { 200 }, "{reply:?}");
        reply.body
    }

    /// Starts a turn with tool events, and returns its id.
    #[track_caller]
    pub fn begin(&self, prompt: &str) -> Value {
        self.ok("/v1/turn", json!({"prompt": prompt, "structured_events": true}))["turn_id"].take()
    }

    /// The turn's events after `cursor`, up to the first of this kind.
    pub fn until(&self, kind: &str, mut cursor: u64) -> Vec<Value> {
        let mut events = Vec::<Value>::new();
        while events.last().is_none_or(|last| last["event"] != kind) {
            cursor += 1;
            let poll =
                || Some(self.get(&format!("/v1/events?after={}", cursor - 1))).filter(|event| event["event"] != "none");
            let event = wait_for(kind, poll);
            assert_eq!(event["seq"], cursor);
            assert!(event["event"] != "complete" || kind == "complete", "no {kind} in {events:?}");
            events.push(event);
        }
        events
    }

    /// Every item of a listing. `target` lacks only its cursor.
    pub fn list(&self, target: &str) -> Vec<Value> {
        (0..)
            .map(|cursor| self.get(&format!("{target}after={cursor}")))
            .take_while(|item| item["event"] != "none")
            .collect()
    }
}

/// A message in a turn of the strict server's script.
pub fn said(role: &str, content: &str) -> Value {
    json!({"event": "message", "role": role, "content": content, "thinking": ""})
}

/// The strict server, which knows only protocol 1.
pub struct Peer {
    pub host: String,
    log: PathBuf,
    _process: Running,
}

impl Peer {
    pub fn new(project: &Project, mut script: Value) -> Self {
        script["token"] = TOKEN.into();
        let file = project.outside.join("peer.json");
        let log = project.outside.join("peer.log");
        std::fs::write(&file, script.to_string()).unwrap();
        let mut command = project.program(installed("python/bin/python").to_str().unwrap());
        command
            .arg(source("tests/peers/protocol1.py"))
            .args([&file, &log])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = Running::start(&mut command);
        let mut port = String::new();
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut port).unwrap();
        Self { host: format!("127.0.0.1:{}", port.trim()), log, _process: process }
    }

    /// The bodies of the requests to this path. No request to any path may have broken a rule.
    #[track_caller]
    pub fn received(&self, path: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(&self.log).unwrap();
        let requests = json_lines(&text[..text.rfind('\n').map_or(0, |end| end + 1)]);
        for request in &requests {
            assert!(request["violation"].is_null(), "{request}");
        }
        requests
            .into_iter()
            .filter(|request| request["target"] == path)
            .map(|mut request| request["body"].take())
            .collect()
    }
}

/// Returns the address of a relay to the server, whose greeting does not tell of lanes. Through it a client acts as one
/// of an earlier release does, and as it does itself on the server of one.
pub fn without_lanes(server: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let server = server.to_owned();
    serve_each(listener, move |client| {
        let _ = relay_without_lanes(&client, &server);
        client.shutdown(Shutdown::Both)
    });
    host
}

fn relay_without_lanes(mut client: &TcpStream, server: &str) -> io::Result<()> {
    const GREETING: &[u8] = b"GET /v1/hello";
    let mut server = TcpStream::connect(server)?;
    let mut start = [0; GREETING.len()];
    client.read_exact(&mut start)?;
    server.write_all(&start)?;
    let mut from_client = client.try_clone()?;
    let mut to_server = server.try_clone()?;
    std::thread::spawn(move || io::copy(&mut from_client, &mut to_server));
    if start != GREETING {
        return io::copy(&mut server, &mut client).map(drop);
    }
    // The other name is as long, which keeps the `Content-Length` true.
    client.write_all(io::read_to_string(server)?.replace("\"lanes\"", "\"other\"").as_bytes())
}

/// Hangs up as a window that quits does. The driver stays, since its runtime has yet to take leave of the server.
pub fn quit(window: &mut Driver) {
    window.link = zcoder_gui::protocol::channel().0;
}

/// A server, and a link to it that a test can spoil.
pub struct Site {
    pub project: Arc<Project>,
    pub model: Arc<Model>,
    pub server: Server,
    pub proxy: Proxy,
}

impl Site {
    pub fn new(project: Project, script: impl IntoIterator<Item = Step>) -> Self {
        let model = Model::new(script);
        let server = Server::unchecked(&project, &model, &[]);
        Self { proxy: Proxy::new(&server.host), project: project.into(), model: model.into(), server }
    }

    /// A site whose clients all use the shared lane, at the server's `host` and through the proxy.
    pub fn shared(project: Project, script: impl IntoIterator<Item = Step>) -> Self {
        let mut site = Self::new(project, script);
        site.server.host = without_lanes(&site.server.host);
        site.proxy.lead_to(&site.server.host);
        site
    }

    pub fn window(&self) -> Driver {
        let mut window = Driver::connect(self.project.clone(), self.model.clone(), &self.proxy.host);
        window.until("● Ready");
        window
    }
}
