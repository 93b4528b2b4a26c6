//! A scripted Ollama on loopback, which records what it is sent.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http::{Request, Response, Server};
use super::strict::alternation;

/// The one model that sees pictures.
pub const SEEING_MODEL: &str = "seer:4b";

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
}

pub struct Model {
    pub host: String,
    pub server: Server,
    state: Arc<Mutex<State>>,
}

impl Model {
    /// Serves `qwen3-coder:latest`, which can do all but see, `plain:1b`, which can only chat, and [`SEEING_MODEL`].
    pub fn new(script: impl IntoIterator<Item = Step>) -> Self {
        let mut script: VecDeque<_> = script.into_iter().collect();
        Self::answering(move |_| script.pop_front().unwrap_or_else(|| fails(500, "the script has run out")))
    }

    pub fn answering(script: impl FnMut(&Value) -> Step + Send + 'static) -> Self {
        Self::special(script, |_| None)
    }

    /// `special` comes before all the usual answers.
    pub fn special(
        script: impl FnMut(&Value) -> Step + Send + 'static,
        special: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let state = Arc::new(Mutex::new(State { script: Box::new(script), chats: Vec::new(), warm_ups: Vec::new() }));
        let shared = state.clone();
        let server = Server::new(move |request| special(request).unwrap_or_else(|| respond(request, &shared)));
        Self { host: server.host.clone(), server, state }
    }

    /// The chat requests so far, checked for what must hold of all of them.
    pub fn chats(&self) -> Vec<Value> {
        let chats = self.state.lock().unwrap().chats.clone();
        for chat in &chats {
            assert_eq!(alternation(chat), Ok(()), "{chat}");
        }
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

    /// Returns the text of all messages in the last request but the system prompt. Unlike [`history`], it has the overview.
    pub fn last_request(&self) -> String {
        let chat = self.chats().pop().unwrap();
        let messages = chat["messages"].as_array().unwrap()[1..].iter();
        messages.map(|message| message["content"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
    }

    pub fn warm_ups(&self) -> Vec<Value> {
        self.state.lock().unwrap().warm_ups.clone()
    }

    pub fn hang_ups(&self) -> usize {
        self.server.hang_ups()
    }
}

/// `role: content` for each message of a request. It leaves out the system prompt, the overview of the project, and the
/// words that only keep the roles alternating.
pub fn history(chat: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for message in &chat["messages"].as_array().unwrap()[1..] {
        let content = without_overview(message["content"].as_str().unwrap());
        lines.push(format!("{}: {content}", message["role"].as_str().unwrap()));
    }
    lines.retain(|line| line != "assistant: I see.");
    lines
}

/// The overview, and the files that come with it, share a message with the request that they introduce.
fn without_overview(content: &str) -> String {
    let Some((before, overview)) = content.split_once("[Today is ") else { return content.to_owned() };
    let request = if overview.contains("]\n[These files have been read") {
        overview.rsplit_once("```\n\n")
    } else {
        overview.split_once("]\n\n")
    };
    format!("{before}{}", without_overview(request.map_or(overview, |(_, request)| request)))
}

/// Whether a request starts with all of an earlier one, byte for byte. Its last message may have grown.
pub fn extends(later: &Value, earlier: &Value) -> bool {
    let start = |chat: &Value| format!("{}{}{}", chat["tools"], chat["options"]["num_ctx"], chat["messages"]);
    start(later).starts_with(start(earlier).trim_end_matches([']', '}', '"']))
}

fn respond(request: &Request, state: &Mutex<State>) -> Response {
    let body = request.body.clone();
    let show = |capabilities: Value, window: u32| {
        lines([
            json!({"capabilities": capabilities, "model_info": {"general.architecture": "x", "x.context_length": window}}),
        ])
    };
    let step = match (request.path.as_str(), body["model"].as_str()) {
        ("/api/ps", _) => lines([json!({"models": []})]),
        ("/api/tags", _) => {
            lines([json!({"models": [{"name": "qwen3-coder:latest"}, {"name": "plain:1b"}, {"name": SEEING_MODEL}]})])
        }
        ("/api/show", Some("qwen3-coder:latest" | "LiquidAI/LFM2")) => {
            show(json!(["completion", "tools", "thinking"]), 262_144)
        }
        ("/api/show", Some(SEEING_MODEL)) => show(json!(["completion", "tools", "vision"]), 262_144),
        ("/api/show", Some("plain:1b")) => show(json!(["completion"]), 8192),
        ("/api/chat", _) if body["options"]["num_predict"] == 8 => {
            state.lock().unwrap().warm_ups.push(body);
            says("OK")
        }
        ("/api/chat", _) => {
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
    Response { hangs: step.hangs, ..Response::lines(step.status, step.lines) }
}

pub fn tool_names(chat: &Value) -> Vec<&str> {
    chat["tools"].as_array().into_iter().flatten().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

pub fn system(chat: &Value) -> &str {
    chat["messages"][0]["content"].as_str().unwrap()
}

pub fn finishes(response: &str) -> Step {
    calls("finish", json!({"status": "complete", "response": response}))
}

pub fn writes(path: &str) -> Step {
    calls("write_file", json!({"path": path, "content": "x\n"}))
}

pub fn runs(command: &str) -> Step {
    calls("run_command", json!({"command": command}))
}

pub fn reads(path: &str) -> Step {
    calls("read_file", json!({"path": path}))
}

pub fn background(command: &str) -> Step {
    calls("run_command", json!({"command": command, "background": true}))
}
