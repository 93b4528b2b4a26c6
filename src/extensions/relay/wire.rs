//! Frames of flat JSON: one request and one reply on each connection.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use crate::config::RelaySettings;

const PREFIX: &str = "ZCODER-AGENT/1 ";
const MAX_HEADER_BYTES: u64 = 32;

/// Parses a JSON object. Returns `None` unless it is one with nothing nested in it.
pub fn flat(bytes: &[u8]) -> Option<Value> {
    let value: Value = serde_json::from_slice(bytes).ok()?;
    let is_flat = value.as_object()?.values().all(|member| !member.is_object() && !member.is_array());
    is_flat.then_some(value)
}

pub fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub async fn read(stream: &mut UnixStream, max_bytes: usize) -> io::Result<Value> {
    let mut reader = BufReader::new(stream);
    let mut header = String::new();
    (&mut reader).take(MAX_HEADER_BYTES).read_line(&mut header).await?;
    let digits = header.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix('\n')).filter(|text| is_decimal(text));
    let length = digits.and_then(|digits| digits.parse().ok()).filter(|length| *length <= max_bytes);
    let mut payload = vec![0; length.ok_or(ErrorKind::InvalidData)?];
    reader.read_exact(&mut payload).await?;
    Ok(flat(&payload).ok_or(ErrorKind::InvalidData)?)
}

pub async fn write(stream: &mut UnixStream, message: &Value) -> io::Result<()> {
    let payload = message.to_string();
    stream.write_all(format!("{PREFIX}{}\n{payload}", payload.len()).as_bytes()).await
}

/// Sends a request to a socket, and returns the ack.
pub async fn ask(socket: &Path, request: &Value, limits: &RelaySettings) -> io::Result<Value> {
    let exchange = async {
        let mut stream = UnixStream::connect(socket).await?;
        write(&mut stream, request).await?;
        read(&mut stream, limits.max_bytes).await
    };
    let ack = tokio::time::timeout(limits.io_timeout, exchange).await??;
    // A peer that could not read the request has no id to repeat.
    let is_ours = ack["message_id"] == request["message_id"] || (ack["message_id"] == "" && ack["status"] == "invalid");
    if ack["protocol"] == 1 && ack["type"] == "ack" && is_ours {
        Ok(ack)
    } else {
        Err(io::Error::other("its reply is not for this message"))
    }
}
