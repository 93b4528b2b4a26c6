//! A scripted server for each provider, which refuses what the real one is documented to refuse.

mod replies;
mod rules;

use std::collections::VecDeque;
use std::process::Command;
use std::sync::{Arc, Mutex};

pub use rules::alternation;
use serde_json::{Value, json};

use super::http::{Request, Response, Server};
use super::project::Project;

pub const KEY: &str = "sk-test-0123456789abcdef";
pub const MODEL: &str = "gpt-5-test";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Ollama,
    OpenAi,
    OpenRouter,
    DeepSeek,
    Responses,
    Anthropic,
}

impl Service {
    pub const ALL: [Self; 6] =
        [Self::Ollama, Self::OpenAi, Self::OpenRouter, Self::DeepSeek, Self::Responses, Self::Anthropic];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn key_variable(self) -> String {
        format!("{}_API_KEY", self.name().replace("responses", "openai").to_uppercase())
    }

    fn chat_path(self) -> &'static str {
        match self {
            Self::Ollama => "/api/chat",
            Self::Responses => "/v1/responses",
            Self::Anthropic => "/v1/messages",
            _ => "/v1/chat/completions",
        }
    }
}

/// A failure names its service.
pub fn for_each_service(check: impl Fn(Service) + Sync) {
    std::thread::scope(|scope| {
        for service in Service::ALL {
            let check = &check;
            std::thread::Builder::new().name(service.name()).spawn_scoped(scope, move || check(service)).unwrap();
        }
    });
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum End {
    #[default]
    Whole,
    Length,
    /// The connection closes before the last event.
    Early,
    /// An error event after status 200.
    Error,
    Never,
}

#[derive(Clone, Default)]
pub struct Reply {
    pub reasoning: &'static str,
    pub text: String,
    /// Each with its arguments as the model wrote them.
    pub calls: Vec<(&'static str, String)>,
    pub end: End,
}

#[derive(Clone)]
pub enum Act {
    Reply(Reply),
    Overflow,
    Raw(Response),
}

pub fn answer(text: &str) -> Act {
    Act::Reply(Reply { text: text.to_owned(), ..Reply::default() })
}

pub fn reads(reasoning: &'static str, paths: &[&str]) -> Act {
    let calls = paths.iter().map(|path| ("read_file", json!({"path": path}).to_string())).collect();
    Act::Reply(Reply { reasoning, calls, ..Reply::default() })
}

#[derive(Default)]
struct State {
    script: VecDeque<Act>,
    chats: Vec<Value>,
    refusals: Vec<String>,
    /// The reasoning that has been handed out, by the id of the call that followed it.
    reasoning: Vec<(String, &'static str)>,
}

pub struct Strict {
    pub service: Service,
    pub server: Server,
    state: Arc<Mutex<State>>,
}

impl Strict {
    pub fn new(service: Service, script: impl IntoIterator<Item = Act>) -> Self {
        let state = Arc::new(Mutex::new(State { script: script.into_iter().collect(), ..State::default() }));
        let shared = state.clone();
        Self {
            service,
            server: Server::new(move |request| respond(service, request, &mut shared.lock().unwrap())),
            state,
        }
    }

    pub fn zcoder(&self, project: &Project) -> Command {
        let mut command = project.zcoder(&self.server.host);
        command.args(["--provider", &self.service.name(), "--model", MODEL]).env(self.service.key_variable(), KEY);
        command
    }

    /// The chat requests so far, none of which may have been refused.
    #[track_caller]
    pub fn chats(&self) -> Vec<Value> {
        let state = self.state.lock().unwrap();
        assert_eq!(state.refusals, [""; 0], "{:?}", self.service);
        state.chats.clone()
    }

    /// With the marks for Anthropic's cache taken out, as they move.
    #[track_caller]
    pub fn conversations(&self) -> Vec<String> {
        let conversation = |chat: &Value| chat.get("messages").unwrap_or(&chat["input"]).to_string();
        self.chats()
            .iter()
            .map(|chat| conversation(chat).replace(r#","cache_control":{"type":"ephemeral"}"#, ""))
            .collect()
    }
}

pub fn refusal(service: Service, status: u16, code: &str, message: &str) -> Response {
    Response::json(
        status,
        match service {
            Service::Ollama => json!({"error": message}),
            Service::Anthropic => json!({"type": "error", "error": {"type": code, "message": message}}),
            Service::OpenRouter => {
                json!({"error": {"code": status, "message": "Provider returned error", "metadata": {"raw": format!("{code}: {message}")}}})
            }
            _ => json!({"error": {"message": message, "type": code, "param": null, "code": code}}),
        },
    )
}

fn respond(service: Service, request: &Request, state: &mut State) -> Response {
    let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
    let key = if service == Service::Anthropic {
        header("x-api-key")
    } else {
        header("authorization").trim_start_matches("Bearer ")
    };
    if key != KEY {
        return refusal(service, 401, "authentication_error", &format!("Incorrect API key provided: {key}"));
    } else if service == Service::Anthropic && header("anthropic-version").is_empty() {
        return refusal(service, 400, "invalid_request_error", "anthropic-version: header is required");
    } else if request.path != service.chat_path() {
        return look_up(service, &request.path);
    } else if request.body["model"] != MODEL {
        return refusal(service, 404, "not_found_error", &format!("model {} not found", request.body["model"]));
    } else if let Err(problem) = rules::check(service, &request.body, &state.reasoning) {
        state.refusals.push(format!("{problem} in {}", request.body));
        return refusal(service, 400, "invalid_request_error", &problem);
    }
    state.chats.push(request.body.clone());
    match state.script.pop_front() {
        None => refusal(service, 400, "invalid_request_error", "the script has run out"),
        Some(Act::Raw(response)) => response,
        Some(Act::Overflow) => match service {
            Service::Ollama => refusal(service, 400, "", "the input length exceeds the context length"),
            Service::Anthropic => {
                refusal(service, 400, "invalid_request_error", "prompt is too long: 70000 tokens > 65536 maximum")
            }
            Service::DeepSeek => {
                refusal(service, 400, "invalid_request_error", "This model's maximum context length is 262144 tokens.")
            }
            _ => refusal(service, 400, "context_length_exceeded", "Too many tokens."),
        },
        Some(Act::Reply(reply)) => {
            let prefix = format!("{}_{}_", service.name(), state.chats.len());
            state.reasoning.extend((!reply.reasoning.is_empty()).then(|| (format!("{prefix}0"), reply.reasoning)));
            replies::render(service, &reply, &prefix, request.body["stream"] == true)
        }
    }
}

fn look_up(service: Service, path: &str) -> Response {
    let yes = json!({"supported": true});
    Response::json(
        200,
        match (service, path.split('?').next().unwrap()) {
            (Service::Ollama, "/api/tags") => json!({"models": [{"name": MODEL}]}),
            (Service::Ollama, "/api/ps") => json!({"models": []}),
            (Service::Ollama, "/api/show") => json!({"capabilities": ["tools", "thinking", "vision"]}),
            (Service::OpenRouter, "/v1/models") => {
                let parameters = ["tools", "reasoning"];
                json!({"data": [{"id": MODEL, "context_length": 65536, "supported_parameters": parameters, "top_provider": {"max_completion_tokens": 4096}}]})
            }
            (Service::OpenRouter, "/v1/key") => {
                json!({"data": {"label": "sk-test-012...def", "usage": 1.25, "limit_remaining": 3.75}})
            }
            (Service::DeepSeek, "/v1/user/balance") => {
                json!({"balance_infos": [{"currency": "USD", "total_balance": "3.75"}]})
            }
            (Service::Anthropic, "/v1/models/gpt-5-test") => {
                let thinking = json!({"supported": true, "types": {"adaptive": yes, "disabled": yes, "enabled": {"supported": false}}});
                json!({"id": MODEL, "max_input_tokens": 65536, "max_tokens": 4096, "capabilities": {"thinking": thinking}})
            }
            (_, "/v1/models") => json!({"data": [{"id": MODEL}]}),
            _ => return refusal(service, 404, "not_found_error", "no such route"),
        },
    )
}

pub fn signature(reasoning: &str) -> String {
    format!("signed:{reasoning}")
}
