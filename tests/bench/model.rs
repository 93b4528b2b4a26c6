//! An Ollama on loopback that takes no time to think. The request's last word picks its answer.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use crate::project::answer;

pub const TOKENS: usize = 1200;
/// 200 tokens a second.
const PACE: Duration = Duration::from_millis(5);
/// Answered with [`TOKENS`] tokens at that pace.
pub const STREAM: &str = "stream";
/// Answered with [`LONG_STREAM_TOKENS`] tokens at that pace, which outlast a round of keys.
pub const LONG_STREAM: &str = "long";
const LONG_STREAM_TOKENS: usize = 3000;
/// Answered as any other request, but only after the user has had the time to leave the session.
pub const LATE: &str = "late";
/// Answered with a command, which has to be approved.
pub const RUN: &str = "run";
/// Answered with a new file of 200,000 lines, which has to be approved.
pub const LONG_EDIT: &str = "generate";

/// Gives `send` each token of the streamed answer at its time.
pub fn stream(send: impl FnMut(&str) -> Result<()>) -> Result<()> {
    stream_of(TOKENS, send)
}

fn stream_of(tokens: usize, mut send: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let text = (0..10).map(answer).collect::<String>();
    let began = Instant::now();
    for (token, count) in text.split_inclusive(' ').take(tokens).zip(1..) {
        std::thread::sleep((began + PACE * count).saturating_duration_since(Instant::now()));
        send(token)?;
    }
    Ok(())
}

pub struct Model {
    pub host: String,
    /// The time of each streamed token, and of each other answer.
    pub sent: Receiver<Instant>,
}

impl Model {
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (sender, sent) = channel();
        let host = listener.local_addr()?.to_string();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let sender = sender.clone();
                std::thread::spawn(move || respond(socket, &sender));
            }
        });
        Ok(Self { host, sent })
    }
}

/// Reads a request's body, and sends the head of its reply.
pub fn accept(mut socket: &TcpStream) -> Result<Value> {
    let mut reader = BufReader::new(socket.try_clone()?);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body: Value = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
    socket.set_nodelay(true)?;
    socket.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
    Ok(body)
}

fn respond(mut socket: TcpStream, sent: &Sender<Instant>) -> Result<()> {
    let body = accept(&socket)?;
    let last_message = body["messages"].as_array().and_then(|messages| messages.last()?["content"].as_str());
    if last_message.is_some_and(|request| request.ends_with(LONG_EDIT)) {
        return send_long_edit(socket);
    }
    let mut send = |line: Value| anyhow::Ok(socket.write_all(format!("{line}\n").as_bytes())?);
    let Some(request) = last_message else {
        return send(json!({"models": [], "capabilities": ["completion", "tools"]}));
    };
    let mut say = |message: Value| {
        sent.send(Instant::now())?;
        send(json!({"message": message, "done": false}))
    };
    // A session's first request comes after an overview of the project.
    match request.split_whitespace().next_back() {
        Some(LONG_STREAM) => stream_of(LONG_STREAM_TOKENS, |token| say(json!({"content": token})))?,
        Some(LATE) => {
            std::thread::sleep(Duration::from_secs(1));
            say(json!({"content": answer(0)}))?
        }
        Some(STREAM) => stream(|token| say(json!({"content": token})))?,
        Some(RUN) => {
            say(json!({"tool_calls": [{"function": {"name": "run_command", "arguments": {"command": "make"}}}]}))?
        }
        _ => say(json!({"content": answer(0)}))?,
    }
    send(json!({"message": {"content": ""}, "done": true, "done_reason": "stop"}))
}

/// Writes the call piece by piece, since this server's memory is counted with the agent's.
fn send_long_edit(socket: TcpStream) -> Result<()> {
    let call = json!({"name": "write_file", "arguments": {"path": "table.py", "content": "LINES"}});
    let reply =
        json!({"message": {"tool_calls": [{"function": call}]}, "done": true, "done_reason": "stop"}).to_string();
    let (before, after) = reply.split_once("LINES").unwrap_or_default();
    let mut socket = BufWriter::new(socket);
    socket.write_all(before.as_bytes())?;
    for number in 0..200_000 {
        write!(socket, "value_{number} = compute({number})\\n")?;
    }
    writeln!(socket, "{after}")?;
    Ok(socket.flush()?)
}
