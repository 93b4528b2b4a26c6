//! JSON-RPC 2.0 on stdio, one object for each line.

use std::io::{self, BufRead, Read, Write};

use agent_client_protocol_schema::v1::{Error, ErrorCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;

const LONGEST_LINE: usize = 1 << 20;

pub enum Incoming {
    /// Without an id, it is a notification.
    Call {
        id: Option<Value>,
        method: String,
        params: Value,
    },
    /// An error has no result.
    Reply {
        id: Value,
        result: Value,
    },
    Unreadable(String),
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

pub fn parse<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    serde_json::from_value(params).map_err(|cause| invalid(format!("Bad parameters: {cause}")))
}

/// It closes with stdin.
pub fn incoming() -> mpsc::Receiver<Incoming> {
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || -> io::Result<()> {
        let mut stdin = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            let message = match stdin.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line)? {
                0 => return Ok(()),
                _ if line.ends_with(b"\n") && line.trim_ascii().is_empty() => continue,
                _ if line.ends_with(b"\n") => read(&line).unwrap_or_else(Incoming::Unreadable),
                length if length > LONGEST_LINE => {
                    stdin.skip_until(b'\n')?;
                    Incoming::Unreadable(format!("A line can have {} MiB at most", LONGEST_LINE >> 20))
                }
                _ => Incoming::Unreadable("The last line has no end".into()),
            };
            sender.blocking_send(message).map_err(io::Error::other)?;
        }
    });
    receiver
}

fn read(line: &[u8]) -> Result<Incoming, String> {
    let mut object: serde_json::Map<_, _> =
        serde_json::from_slice(line).map_err(|cause| format!("No JSON object: {cause}"))?;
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

/// After a failure it writes no more, and the connection is over.
#[derive(Default)]
pub struct Output {
    pub failure: Option<io::Error>,
}

impl Output {
    pub fn reply(&mut self, id: Value, result: Result<impl Serialize, Error>) {
        self.write(match result {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }

    pub fn refuse(&mut self, id: Value, error: Error) {
        self.reply(id, Err::<(), _>(error));
    }

    pub fn notify(&mut self, method: &str, params: impl Serialize) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn request(&mut self, id: &str, method: &str, params: impl Serialize) {
        self.write(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    fn write(&mut self, message: Value) {
        if self.failure.is_none() {
            self.failure = io::stdout().write_all(format!("{message}\n").as_bytes()).err();
        }
    }
}
