//! JSON-RPC 2.0 on stdio, one object for each line.

use std::cell::{Cell, RefCell};
use std::io::{self, BufRead, Read, Write};
use std::rc::Rc;

use agent_client_protocol_schema::v1::{Error, ErrorCode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use crate::protocol::fresh_id;

/// The most bytes in one message. Editors embed whole files in a prompt. The largest context windows hold about a
/// quarter of this.
const MAX_LINE_BYTES: usize = 16 << 20;
const REQUEST_ID_PREFIX: &str = "permission_";

/// One line from the editor, parsed.
pub enum Incoming {
    /// A request, or without an id a notification.
    Call { id: Option<Value>, method: String, params: Value },
    /// The answer to a request of ours. The result is null if the answer is an error.
    Reply { id: Value, result: Value },
    /// A line that is no valid message. The id is null if none could be found.
    Unreadable { id: Value, problem: String },
}

pub fn error(code: ErrorCode, message: impl Into<String>) -> Error {
    Error::new(code.into(), message)
}

pub fn invalid(message: impl Into<String>) -> Error {
    error(ErrorCode::InvalidParams, message)
}

pub fn failed(message: impl Into<String>) -> Error {
    error(ErrorCode::InternalError, message)
}

/// Returns the error for a second prompt. The schema has given zcoder's -32000 to "authentication required", which an
/// editor would act on.
pub fn busy() -> Error {
    error(ErrorCode::InvalidRequest, "Another prompt is running. Wait for it, or cancel it.")
}

pub fn parse<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    serde_json::from_value(params).map_err(|cause| invalid(format!("Bad parameters: {cause}")))
}

/// Reads stdin on a thread, and returns a channel of its messages that closes when stdin does.
pub fn incoming() -> mpsc::Receiver<Incoming> {
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || -> io::Result<()> {
        let mut stdin = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            let length = stdin.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
            let message = if length == 0 {
                return Ok(());
            } else if line.ends_with(b"\n") {
                if line.trim_ascii().is_empty() {
                    continue;
                }
                // Neovim passes on the bytes of a file that is not UTF-8 as they are.
                let text = String::from_utf8_lossy(&line);
                read(&text).unwrap_or_else(|problem| unreadable(text.as_bytes(), problem))
            } else if length > MAX_LINE_BYTES {
                let mut rest = RestOfLine { input: &mut stdin, has_ended: false };
                let problem = format!("A message can have {} MiB at most. Attach less.", MAX_LINE_BYTES >> 20);
                let message = unreadable(line.as_slice().chain(&mut rest), problem);
                io::copy(&mut rest, &mut io::sink())?;
                message
            } else {
                unreadable(line.as_slice(), "The last line has no end".into())
            };
            sender.blocking_send(message).map_err(io::Error::other)?;
        }
    });
    receiver
}

/// Reads up to and including the next line break.
struct RestOfLine<'a, R> {
    input: &'a mut R,
    has_ended: bool,
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, mut buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_ended {
            return Ok(0);
        }
        let mut piece = Vec::new();
        self.input.take(buffer.len() as u64).read_until(b'\n', &mut piece)?;
        self.has_ended = piece.ends_with(b"\n");
        buffer.write(&piece)
    }
}

/// Finds the id of a line that cannot be used, since a client waits for ever for an answer that lacks it. The id may
/// stand anywhere in the line, and the rest is passed over without being kept.
fn unreadable(line: impl Read, problem: String) -> Incoming {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Envelope {
        id: Value,
        method: Option<IgnoredAny>,
    }
    let Envelope { id, method } = serde_json::from_reader(io::BufReader::new(line)).unwrap_or_default();
    let id = if id.is_string() || id.is_number() { id } else { Value::Null };
    if method.is_none() && id.as_str().is_some_and(|id| id.starts_with(REQUEST_ID_PREFIX)) {
        // It answers a request of ours, which would otherwise stay open.
        return Incoming::Reply { id, result: Value::Null };
    }
    Incoming::Unreadable { id, problem }
}

fn read(line: &str) -> Result<Incoming, String> {
    let mut object: serde_json::Map<_, _> =
        serde_json::from_str(line).map_err(|cause| format!("No JSON object: {cause}"))?;
    let [version, id, method, params, result] =
        ["jsonrpc", "id", "method", "params", "result"].map(|name| object.remove(name));
    let is_well_formed = version.is_some_and(|version| version == "2.0")
        && id.as_ref().is_none_or(|id| id.is_string() || id.is_number() || id.is_null());
    match (id, method) {
        (id, Some(Value::String(method))) if is_well_formed => {
            Ok(Incoming::Call { id, method, params: params.unwrap_or_default() })
        }
        (Some(id), None) if is_well_formed && (result.is_some() || object.contains_key("error")) => {
            Ok(Incoming::Reply { id, result: result.filter(|_| !object.contains_key("error")).unwrap_or_default() })
        }
        _ => Err("No JSON-RPC 2.0 message".into()),
    }
}

/// Writes JSON-RPC messages to stdout. After a failure it writes no more, and the connection is over.
#[derive(Clone, Default)]
pub struct Output(Rc<WriteFailure>);

#[derive(Default)]
struct WriteFailure {
    has_happened: Cell<bool>,
    error: RefCell<Option<io::Error>>,
    happened: Notify,
}

impl Output {
    /// Waits until a write has failed.
    pub async fn failure(&self) -> io::Error {
        loop {
            if let Some(error) = self.0.error.take() {
                return error;
            }
            self.0.happened.notified().await;
        }
    }

    pub fn reply(&self, id: Value, result: Result<impl Serialize, Error>) {
        self.write(match result {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }

    pub fn refuse(&self, id: Value, error: Error) {
        self.reply(id, Err::<(), _>(error));
    }

    pub fn notify(&self, method: &str, params: impl Serialize) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// Sends a request, and returns the id under which the answer will come.
    pub fn request(&self, method: &str, params: impl Serialize) -> String {
        let id = format!("{REQUEST_ID_PREFIX}{}", fresh_id());
        self.write(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    fn write(&self, message: Value) {
        if !self.0.has_happened.get()
            && let Err(error) = io::stdout().write_all(format!("{message}\n").as_bytes())
        {
            self.0.has_happened.set(true);
            self.0.error.replace(Some(error));
            self.0.happened.notify_one();
        }
    }
}
