//! Model servers as they really behave: what they state, what they refuse, and what they charge.

mod costs;
mod facts;
mod histories;
mod refusals;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::http::{Response, Server};
use crate::support::project::{Finished, Project, finish};

/// A server with a few routes of fixed content, and a function that answers its chat requests.
struct Stub {
    provider: &'static str,
    server: Server,
}

impl Stub {
    /// `routes` maps each path, with its query, to its JSON.
    fn new(provider: &'static str, routes: Value, chat: impl Fn(&Value) -> Response + Send + Sync + 'static) -> Self {
        let server = Server::new(move |request| match routes.get(&request.path) {
            Some(content) => Response::json(200, content.clone()),
            None if is_chat(&request.body) => chat(&request.body),
            None => Response::json(404, json!({"error": "no such route"})),
        });
        Self { provider, server }
    }

    /// Returns a server that accepts every request.
    fn stating(provider: &'static str, routes: Value) -> Self {
        Self::new(provider, routes, move |_| fine(provider))
    }

    fn zcoder(&self, project: &Project, model: &str) -> Command {
        let mut command = project.zcoder(&self.server.host);
        command.args(["--provider", self.provider, "--model", model]);
        command
    }

    fn ask(&self, model: &str, flags: &[&str]) -> Finished {
        finish(self.zcoder(&Project::new(&[]), model).args(flags).args(["-p", "go"]))
    }

    fn chats(&self) -> Vec<Value> {
        self.server.requests().into_iter().map(|request| request.body).filter(is_chat).collect()
    }

    fn last_chat(&self) -> Value {
        self.chats().pop().unwrap()
    }
}

fn is_chat(body: &Value) -> bool {
    body.get("messages").or(body.get("input")).is_some()
}

/// Returns the whole reply `Fine` in a provider's format.
fn fine(provider: &str) -> Response {
    let output_text = json!([{"type": "output_text", "text": "Fine"}]);
    let body = match provider {
        "ollama" => json!({"message": {"content": "Fine"}, "done": true}),
        "anthropic" => {
            json!({"type": "message", "content": [{"type": "text", "text": "Fine"}], "stop_reason": "end_turn"})
        }
        "responses" => json!({"status": "completed", "output": [{"type": "message", "content": output_text}]}),
        _ => json!({"choices": [{"message": {"content": "Fine"}, "finish_reason": "stop"}]}),
    };
    Response::json(200, body)
}

fn error(status: u16, message: &str) -> Response {
    Response::json(status, json!({"error": {"message": message}}))
}

fn listing(model: Value) -> Value {
    json!({"/v1/models": {"data": [model]}})
}
