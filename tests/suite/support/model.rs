//! A scripted Ollama on loopback, which records what it is sent.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// The answer to one chat request.
#[derive(Clone)]
pub struct Step {
    status: u16,
    lines: Vec<Value>,
    /// Keeps the connection open until the client leaves.
    hangs: bool,
    /// It is not sent before this file exists.
    gate: Option<PathBuf>,
}

impl Step {
    pub fn after(self, gate: PathBuf) -> Self {
        Self { gate: Some(gate), ..self }
    }

    /// Reports this many tokens for the request.
    pub fn counting(mut self, tokens: usize) -> Self {
        self.lines.last_mut().unwrap()["prompt_eval_count"] = tokens.into();
        self
    }
}

pub fn lines(lines: impl IntoIterator<Item = Value>) -> Step {
    Step { status: 200, lines: lines.into_iter().collect(), hangs: false, gate: None }
}

pub fn content(text: &str) -> Value {
    json!({"message": {"role": "assistant", "content": text}, "done": false})
}

pub fn done(reason: &str, tokens: u32) -> Value {
    json!({"message": {"content": ""}, "done": true, "done_reason": reason, "prompt_eval_count": 100, "eval_count": tokens})
}

pub fn says(text: &str) -> Step {
    lines(text.split_inclusive(' ').map(content).chain([done("stop", 10)]))
}

pub fn thinks_then_says(thought: &str, text: &str) -> Step {
    lines([json!({"message": {"thinking": thought}}), content(text), done("stop", 10)])
}

pub fn calls(name: &str, arguments: Value) -> Step {
    calls_all(&[(name, arguments)])
}

pub fn calls_all(calls: &[(&str, Value)]) -> Step {
    let line = |(name, arguments): &(&str, Value)| json!({"message": {"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}});
    lines(calls.iter().map(line).chain([done("stop", 10)]))
}

pub fn hangs_after(text: &str) -> Step {
    Step { hangs: true, ..lines([content(text)]) }
}

pub fn fails(status: u16, error: &str) -> Step {
    Step { status, ..lines([json!({"error": error})]) }
}

type Script = Box<dyn FnMut(&Value) -> Step + Send>;

struct State {
    script: Script,
    chats: Vec<Value>,
    warm_ups: Vec<Value>,
    hang_ups: usize,
}

pub struct Model {
    pub host: String,
    state: Arc<Mutex<State>>,
}

impl Model {
    /// Serves `qwen3-coder:latest`, which can do everything, and `plain:1b`, which can only chat.
    pub fn new(script: impl IntoIterator<Item = Step>) -> Self {
        let mut script: VecDeque<_> = script.into_iter().collect();
        Self::answering(move |_| script.pop_front().unwrap_or_else(|| fails(500, "the script has run out")))
    }

    pub fn answering(script: impl FnMut(&Value) -> Step + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State {
            script: Box::new(script),
            chats: Vec::new(),
            warm_ups: Vec::new(),
            hang_ups: 0,
        }));
        let model = Self { host: listener.local_addr().unwrap().to_string(), state: state.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        model
    }

    /// The chat requests so far, checked for what must hold of all of them.
    pub fn chats(&self) -> Vec<Value> {
        let chats = self.state.lock().unwrap().chats.clone();
        for messages in chats.iter().map(|chat| chat["messages"].as_array().unwrap()) {
            let mut unanswered = VecDeque::new();
            for message in messages {
                match message["role"].as_str().unwrap() {
                    "tool" => {
                        assert_eq!(unanswered.pop_front(), Some(&message["tool_call_id"]), "a result without its call")
                    }
                    _ => assert!(unanswered.is_empty(), "a call without its result"),
                }
                unanswered.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]));
            }
            assert!(unanswered.is_empty(), "a call without its result");
        }
        chats
    }

    pub fn last_history(&self) -> Vec<String> {
        history(&self.chats().pop().unwrap())
    }

    pub fn warm_ups(&self) -> Vec<Value> {
        self.state.lock().unwrap().warm_ups.clone()
    }

    pub fn hang_ups(&self) -> usize {
        self.state.lock().unwrap().hang_ups
    }
}

/// `role: content` for each message of a request, after the system prompt.
pub fn history(chat: &Value) -> Vec<String> {
    let line =
        |message: &Value| format!("{}: {}", message["role"].as_str().unwrap(), message["content"].as_str().unwrap());
    chat["messages"].as_array().unwrap()[1..].iter().map(line).collect()
}

/// Whether a request starts with all of an earlier one, byte for byte.
pub fn extends(later: &Value, earlier: &Value) -> bool {
    let start = |chat: &Value| format!("{}{}{}", chat["tools"], chat["options"]["num_ctx"], chat["messages"]);
    start(later).starts_with(start(earlier).trim_end_matches(']'))
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut body =
        vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();

    let show = |capabilities: Value, window: u32| {
        lines([
            json!({"capabilities": capabilities, "model_info": {"general.architecture": "x", "x.context_length": window}}),
        ])
    };
    let step = match (head.first().and_then(|line| line.split(' ').nth(1)), body["model"].as_str()) {
        (Some("/api/ps"), _) => lines([json!({"models": []})]),
        (Some("/api/tags"), _) => lines([json!({"models": [{"name": "qwen3-coder:latest"}, {"name": "plain:1b"}]})]),
        (Some("/api/show"), Some("qwen3-coder:latest")) => show(json!(["completion", "tools", "thinking"]), 262_144),
        (Some("/api/show"), Some("plain:1b")) => show(json!(["completion"]), 8192),
        (Some("/api/chat"), _) if body["options"]["num_predict"] == 8 => {
            state.lock().unwrap().warm_ups.push(body);
            says("OK")
        }
        (Some("/api/chat"), _) => {
            let mut state = state.lock().unwrap();
            let step = (state.script)(&body);
            state.chats.push(body);
            step
        }
        _ => fails(404, "model not found"),
    };

    if let Some(gate) = &step.gate {
        // The folder goes when its test has ended.
        super::wait_for("the gate to open", || (gate.exists() || !gate.parent()?.exists()).then_some(()));
    }
    stream.set_nodelay(true)?;
    write!(stream, "HTTP/1.1 {} Scripted\r\nconnection: close\r\n\r\n", step.status)?;
    for line in step.lines {
        // Odd pieces cut lines, and characters, anywhere.
        format!("{line}\n").as_bytes().chunks(37).try_for_each(|piece| stream.write_all(piece))?;
    }
    if step.hangs {
        let _ = reader.read(&mut [0]);
        state.lock().unwrap().hang_ups += 1;
    }
    Ok(())
}
