//! `--acp`: the Agent Client Protocol, version 1, for editors. Stdout carries nothing else.

mod calls;
mod channel;
mod content;
mod prompt;
mod replay;
mod rpc;
mod servers;
mod session_requests;
mod sessions;
mod titles;
mod updates;

use std::path::PathBuf;

use agent_client_protocol_schema::v1::ErrorCode;
use agent_client_protocol_schema::{ProtocolVersion, v1 as acp};
use anyhow::{Context, Result};
use rpc::{Incoming, Output, error, invalid};
use serde_json::Value;
use session_requests::SessionRequests;
use sessions::Sessions;
pub use sessions::{AgentKey, Launcher};
use tokio::task::{LocalSet, spawn_local};

/// The connection to the editor, which passes each of its messages to the right handler.
struct Connection {
    output: Output,
    requests: SessionRequests,
    has_input_queue: bool,
    is_initialized: bool,
}

/// Serves an editor until stdin ends. Each request that waits for an agent is a task, so that none holds up another.
pub async fn serve(launcher: Box<dyn Launcher>, workspace: PathBuf, has_input_queue: bool) -> Result<()> {
    let mut incoming = rpc::incoming();
    let output = Output::default();
    let requests = SessionRequests::new(Sessions::new(launcher, workspace, output.clone()), output.clone());
    let mut connection = Connection { output, requests, has_input_queue, is_initialized: false };
    let serve = async {
        loop {
            tokio::select! {
                message = incoming.recv() => match message {
                    Some(message) => connection.take(message),
                    None => return Ok(()),
                },
                failure = connection.output.failure() => return Err(failure).context("cannot write to stdout"),
            }
        }
    };
    LocalSet::new().run_until(serve).await
}

impl Connection {
    fn take(&mut self, message: Incoming) {
        match message {
            Incoming::Unreadable { id, problem } => self.output.refuse(id, error(ErrorCode::ParseError, problem)),
            Incoming::Reply { id, result } => self.requests.answer(&id, &result),
            Incoming::Call { id, method, params } if method == "session/cancel" => {
                self.requests.cancel(&params);
                if let Some(id) = id {
                    self.output.reply(id, Ok(()));
                }
            }
            Incoming::Call { id: None, .. } => {}
            Incoming::Call { id: Some(id), method, params } => {
                if let Err(error) = self.call(id.clone(), &method, params) {
                    self.output.refuse(id, error);
                }
            }
        }
    }

    /// Handles a request. Unless it fails, it has replied, or has seen to it that a reply follows.
    fn call(&mut self, id: Value, method: &str, params: Value) -> Result<(), acp::Error> {
        let accept = match method {
            "initialize" => return self.initialize(id, &params),
            "session/new" => SessionRequests::create,
            "session/load" => SessionRequests::load,
            "session/list" => SessionRequests::list,
            "session/prompt" => SessionRequests::prompt,
            "_zcoder/input" => SessionRequests::input,
            _ => return Err(error(ErrorCode::MethodNotFound, "No such method")),
        };
        if !self.is_initialized {
            return Err(error(ErrorCode::InvalidRequest, "initialize has to come first"));
        }
        let pending = accept(self.requests.clone(), id.clone(), params)?;
        let output = self.output.clone();
        spawn_local(async move {
            if let Err(error) = pending.await {
                output.refuse(id, error);
            }
        });
        Ok(())
    }

    fn initialize(&mut self, id: Value, params: &Value) -> Result<(), acp::Error> {
        let version = params["protocolVersion"].as_u64().filter(|version| *version > 0);
        version.ok_or_else(|| invalid("protocolVersion is a positive integer"))?;
        let capabilities = acp::AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(acp::PromptCapabilities::new().embedded_context(true).image(true))
            .mcp_capabilities(acp::McpCapabilities::new().http(true))
            .session_capabilities(acp::SessionCapabilities::new().list(acp::SessionListCapabilities::new()))
            .meta(acp::Meta::from_iter([("zcoder/inputQueue".to_owned(), self.has_input_queue.into())]));
        let about = acp::Implementation::new("zcoder-gui", env!("CARGO_PKG_VERSION")).title("zcoder");
        self.is_initialized = true;
        self.output.reply(
            id,
            Ok(acp::InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(capabilities).agent_info(about)),
        );
        Ok(())
    }
}
