//! One connection to a server, in either era of the protocol.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rmcp::ServiceError;
use rmcp::model::*;
use rmcp::service::ClientCacheConfig;
use serde_json::{Map, Value};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::catalog::{self, ListedTool};
use super::definition::{Definition, Transport};
use super::handler::{Handler, ListChanges, Session};
use super::handshake::{self, Greeting};
use super::http::{self, Rejection};
use super::program::Program;
use super::prompt::Prompt;
use super::{errors, launch};
use crate::config::Settings;

const CLOSE_TIMEOUT: Duration = Duration::from_millis(300);
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(2);

/// What can be asked of a connected server, besides its lists.
#[derive(Clone)]
pub enum Request {
    CallTool(String, Map<String, Value>),
    GetPrompt(String, Map<String, Value>),
    ReadResource(String),
}

/// Why a request has no result, which decides whether the connection can be used again.
pub enum Failure {
    /// The server has answered, and can be asked again.
    Refused(String),
    /// The server has turned the request away unread.
    Rejected(Rejection),
    Broken(anyhow::Error),
}

/// A protocol session with one server, and the process or HTTP client that carries it.
#[derive(Default)]
pub struct Connection {
    session: Option<Session>,
    program: Option<Program>,
    web_client: Option<http::Client>,
    handler: Handler,
    /// Holds the task that reads a `subscriptions/listen` stream, which ends when this is dropped.
    subscription: JoinSet<()>,
}

impl Connection {
    pub fn new(changes: Arc<ListChanges>) -> Self {
        Self { handler: Handler::new(changes), ..Self::default() }
    }

    /// Starts or reaches the server, and goes through the handshake. After a failure, or if the future is dropped,
    /// `self` still has what the program last printed.
    pub async fn open(&mut self, definition: &Definition, greeting: Greeting, settings: &Settings) -> Result<()> {
        let opened = match &definition.transport {
            Transport::Stdio { command, args, env, cwd } => {
                let prepared = launch::command(command, args, env, cwd, definition.scope, settings)?;
                let program = Program::start(prepared).with_context(|| format!("cannot run {command}"))?;
                handshake::over_stdio(self.program.insert(program), greeting, &self.handler).await
            }
            Transport::Http { .. } => {
                let client = self.web_client.insert(http::Client::new(definition, settings)?);
                handshake::over_http(client, &self.handler).await
            }
            Transport::Unsupported(kind) => bail!("the transport {kind:?} is not supported; stdio and http are"),
        };
        let session = match opened {
            Ok(session) => session,
            Err(seen) => return Err(self.cause(seen).await),
        };
        // The cache would answer with an old text when a read fails.
        session.set_response_cache_config(ClientCacheConfig::disabled()).await;
        self.session = Some(session);
        Ok(())
    }

    /// Returns whether a program was started and did not get through its handshake.
    pub fn has_failed_greeting(&self) -> bool {
        self.program.is_some() && self.session.is_none()
    }

    /// Asks to be told when a list changes, unless that is under way. An older program tells us unasked.
    pub async fn subscribe(&mut self) {
        while self.subscription.try_join_next().is_some() {}
        let Some(session) = self.session.as_ref().filter(|_| self.subscription.is_empty()) else { return };
        let Some(info) = session.peer_info() else { return };
        if info.protocol_version.has_initialize() {
            // Python's servers tell of changes here although they declare that they do not.
            if let Some(client) = &self.web_client {
                client.open_event_stream();
            }
            return;
        }
        let offered = &info.capabilities;
        let mut filter = SubscriptionFilter::new();
        filter.tools_list_changed = offered.tools.as_ref().and_then(|tools| tools.list_changed);
        filter.prompts_list_changed = offered.prompts.as_ref().and_then(|prompts| prompts.list_changed);
        filter.resources_list_changed = offered.resources.as_ref().and_then(|resources| resources.list_changed);
        let wanted = [filter.tools_list_changed, filter.prompts_list_changed, filter.resources_list_changed];
        if !wanted.contains(&Some(true)) {
            return;
        }
        // A server that refuses the subscription is still of use, with the lists that it has now.
        let Ok(Ok(mut stream)) = timeout(SUBSCRIBE_TIMEOUT, session.listen(filter)).await else { return };
        let handler = self.handler.clone();
        self.subscription.spawn(async move {
            while let Ok(Some(notification)) = stream.next().await {
                handler.note(&notification);
            }
            // A change could go unheard from here on. The next look at the lists subscribes again.
            handler.changes.mark_all();
        });
    }

    fn session(&self) -> Result<&Session> {
        if let Some(program) = &self.program {
            program.expect_reply();
        }
        self.handler.expect_reply();
        self.session.as_ref().context("it is not connected")
    }

    /// Returns the best explanation of the error `seen`. A program's end says more than the broken pipe that follows
    /// from it.
    async fn cause(&self, seen: String) -> anyhow::Error {
        match &self.program {
            _ if self.handler.flooded.is_cancelled() => anyhow!("it flooded its output with messages"),
            Some(program) => anyhow!(program.ending().await.unwrap_or(seen)),
            None => anyhow!(seen),
        }
    }

    pub fn log(&self) -> String {
        self.program.as_ref().map(Program::log).unwrap_or_default()
    }

    pub fn is_open(&self) -> bool {
        self.session.as_ref().is_some_and(|session| !session.is_transport_closed())
            && !self.handler.flooded.is_cancelled()
            && !self.program.as_ref().is_some_and(Program::has_ended)
    }

    pub fn version(&self) -> String {
        let info = self.session.as_ref().and_then(|session| session.peer_info());
        info.map(|info| info.protocol_version.to_string()).unwrap_or_default()
    }

    pub fn instructions(&self) -> String {
        let info = self.session.as_ref().and_then(|session| session.peer_info());
        info.and_then(|info| info.instructions.clone()).unwrap_or_default()
    }

    pub async fn list_tools(&self) -> Result<Vec<ListedTool>> {
        self.handler.changes.tools.store(false, Ordering::Relaxed);
        match catalog::tools(self.session()?).await? {
            Ok(tools) => Ok(tools),
            Err(error) => {
                Err(self.cause(format!("its tools cannot be listed: {}", errors::request_cause(error))).await)
            }
        }
    }

    pub async fn list_prompts(&self) -> Result<Vec<Prompt>> {
        self.handler.changes.prompts.store(false, Ordering::Relaxed);
        catalog::prompts(self.session()?).await
    }

    pub async fn list_resources(&self) -> Result<Vec<String>> {
        self.handler.changes.resources.store(false, Ordering::Relaxed);
        catalog::resources(self.session()?).await
    }

    /// Sends a request once, and returns the result as the protocol writes it.
    pub async fn send(&self, request: Request) -> Result<Value, Failure> {
        let error = match send(self.session().map_err(Failure::Broken)?, request).await {
            Ok(Some(result)) => return result.map_err(|error| Failure::Broken(error.into())),
            Ok(None) => {
                return Err(Failure::Refused(
                    "it wants further input or a task, which zcoder-gui does not offer".into(),
                ));
            }
            Err(error) => error,
        };
        if let Some(rejection) = errors::rejection(&error) {
            return Err(Failure::Rejected(rejection.clone()));
        }
        match error {
            ServiceError::McpError(error) => {
                // The headers of a call follow the tool's schema, so ours is out of date.
                if error.code == ErrorCode::HEADER_MISMATCH {
                    self.handler.changes.tools.store(true, Ordering::Relaxed);
                }
                Err(Failure::Refused(error.message.into_owned()))
            }
            error => Err(Failure::Broken(self.cause(errors::request_cause(error)).await)),
        }
    }

    pub async fn close(&mut self) {
        self.subscription.abort_all();
        if let Some(mut session) = self.session.take() {
            // A session that does not close in time is dropped all the same.
            let _ = session.close_with_timeout(CLOSE_TIMEOUT).await;
        }
        if let Some(program) = self.program.take() {
            program.stop().await;
        }
    }
}

/// Sends a request and returns its result, or `None` if the server wants more from us before it gives one.
async fn send(session: &Session, request: Request) -> Result<Option<serde_json::Result<Value>>, ServiceError> {
    Ok(match request {
        Request::CallTool(name, arguments) => {
            match session.call_tool_once(CallToolRequestParams::new(name).with_arguments(arguments)).await? {
                CallToolResponse::Complete(result) => Some(serde_json::to_value(result)),
                _ => None,
            }
        }
        Request::GetPrompt(name, arguments) => {
            match session.get_prompt_once(GetPromptRequestParams::new(name).with_arguments(arguments)).await? {
                GetPromptResponse::Complete(result) => Some(serde_json::to_value(result)),
                _ => None,
            }
        }
        Request::ReadResource(uri) => match session.read_resource_once(ReadResourceRequestParams::new(uri)).await? {
            ReadResourceResponse::Complete(result) => Some(serde_json::to_value(result)),
            _ => None,
        },
    })
}
