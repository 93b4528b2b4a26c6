//! One connection to a server, in either era of the protocol. rmcp's types stop here.

use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rmcp::model::*;
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, RequestContext, RunningService,
    serve_client_with_lifecycle_and_ct as serve,
};
use rmcp::{RoleClient, Service, ServiceError};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::definition::{Definition, Transport};
use super::program::Program;
use super::{http, launch};
use crate::config::Settings;

const LARGEST_LISTING: usize = 4 << 20;
/// Between two requests of ours, a server can send this many notifications, or a hundredth as many requests.
const MOST_UNASKED: usize = 50_000;
const MOST_TOOLS: usize = 2000;
const GOODBYE: Duration = Duration::from_millis(300);

/// A tool as its server describes it.
#[derive(Clone, PartialEq)]
pub struct Listed {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub is_read_only: Option<bool>,
    pub is_destructive: Option<bool>,
    pub is_open_world: Option<bool>,
}

pub enum Failure {
    /// The server has answered, and can be asked again.
    Refused(String),
    Broken(anyhow::Error),
}

/// We offer a server nothing, not even roots.
#[derive(Clone, Default)]
struct Client {
    unasked: Arc<AtomicUsize>,
    flooded: CancellationToken,
}

impl Client {
    fn count(&self, weight: usize) {
        if self.unasked.fetch_add(weight, Ordering::Relaxed) > MOST_UNASKED {
            self.flooded.cancel();
        }
    }
}

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        self.count(100);
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.count(1);
        Ok(())
    }

    fn get_info(&self) -> InitializeRequestParams {
        let ours = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        InitializeRequestParams::new(ClientCapabilities::default(), ours)
            .with_protocol_version(ProtocolVersion::V_2025_11_25)
    }
}

#[derive(Default)]
pub struct Connection {
    service: Option<RunningService<RoleClient, Client>>,
    program: Option<Program>,
    client: Client,
}

impl Connection {
    /// After a failure, or if the future is dropped, `self` still has the program's last words.
    pub async fn open(&mut self, definition: &Definition, settings: &Settings) -> Result<()> {
        match &definition.transport {
            Transport::Stdio { command, args, env, cwd } => {
                let prepared = launch::command(command, args, env, cwd, definition.scope, settings)?;
                self.program = Some(Program::start(prepared).with_context(|| format!("cannot run {command}"))?);
            }
            Transport::Http { .. } => {}
            Transport::Unsupported(kind) => bail!("the transport {kind:?} is not supported; stdio and http are"),
        }
        let shake_hands = async |mode| {
            let (client, stop) = (self.client.clone(), self.client.flooded.child_token());
            Ok(match (&self.program, &definition.transport) {
                (Some(program), _) => serve(client, program.pipes().await, mode, stop).await,
                (None, Transport::Http { url, headers }) => {
                    serve(client, http::transport(url, headers, definition.scope, settings)?, mode, stop).await
                }
                (None, _) => bail!("it has no transport"),
            })
        };
        let mut opened =
            shake_hands(ClientLifecycleMode::Auto { preferred_versions: modern(), legacy_version: None }).await?;
        if let Some(mode) = opened.as_ref().err().and_then(second_try) {
            opened = shake_hands(mode).await?;
        }
        match opened {
            Ok(service) => self.service = Some(service),
            Err(error) => return Err(self.cause(opening_cause(error)).await),
        }
        Ok(())
    }

    fn service(&self) -> Result<&RunningService<RoleClient, Client>> {
        self.program.iter().for_each(Program::expect_reply);
        self.client.unasked.store(0, Ordering::Relaxed);
        self.service.as_ref().context("it is not connected")
    }

    /// A program's end says more than the broken pipe that follows from it.
    async fn cause(&self, seen: String) -> anyhow::Error {
        match &self.program {
            _ if self.client.flooded.is_cancelled() => anyhow!("it flooded its output with messages"),
            Some(program) => anyhow!(program.ending().await.unwrap_or(seen)),
            None => anyhow!(seen),
        }
    }

    pub fn log(&self) -> String {
        self.program.as_ref().map(Program::log).unwrap_or_default()
    }

    pub fn is_open(&self) -> bool {
        self.service.as_ref().is_some_and(|service| !service.is_transport_closed())
            && !self.client.flooded.is_cancelled()
            && !self.program.as_ref().is_some_and(Program::has_ended)
    }

    pub fn version(&self) -> String {
        self.service
            .as_ref()
            .and_then(|service| service.peer_info())
            .map(|info| info.protocol_version.to_string())
            .unwrap_or_default()
    }

    pub async fn list(&self) -> Result<Vec<Listed>> {
        let (service, mut tools, mut cursors, mut cursor) = (self.service()?, BTreeMap::new(), HashSet::new(), None);
        let (has_tools, mut bytes) = (service.peer_info().is_some_and(|info| info.capabilities.tools.is_some()), 0);
        loop {
            let page = match service.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await {
                Ok(page) => page,
                Err(ServiceError::McpError(_)) if !has_tools => break,
                Err(error) => {
                    return Err(self.cause(format!("its tools cannot be listed: {}", request_cause(error))).await);
                }
            };
            for mut tool in page.tools.into_iter().map(listed) {
                bytes += tool.name.len() + tool.description.len() + tool.schema.to_string().len();
                // Of two with one name, nobody knows which would run.
                if tools.get(&tool.name).is_some_and(|earlier| *earlier != tool) {
                    tool.is_destructive = Some(true);
                }
                tools.insert(tool.name.clone(), tool);
            }
            ensure!(bytes <= LARGEST_LISTING, "its tools' descriptions have more than {} MiB", LARGEST_LISTING >> 20);
            ensure!(tools.len().max(cursors.len()) <= MOST_TOOLS, "it lists more than {MOST_TOOLS} tools or pages");
            cursor = page.next_cursor.filter(|next| cursors.insert(next.clone()));
            if cursor.is_none() {
                break;
            }
        }
        Ok(tools.into_values().collect())
    }

    /// Sends it once. Returns the result as the protocol writes it.
    pub async fn call(&self, name: &str, arguments: Map<String, Value>) -> Result<Value, Failure> {
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        match self.service().map_err(Failure::Broken)?.call_tool_once(request).await {
            Ok(CallToolResponse::Complete(result)) => {
                serde_json::to_value(result).map_err(|error| Failure::Broken(error.into()))
            }
            Ok(_) => Err(Failure::Refused(
                "the tool wants further input or a task, which zcoder-gui does not offer".to_owned(),
            )),
            Err(ServiceError::McpError(error)) => Err(Failure::Refused(error.message.into_owned())),
            Err(error) => Err(Failure::Broken(self.cause(request_cause(error)).await)),
        }
    }

    pub async fn close(&mut self) {
        if let Some(mut service) = self.service.take() {
            // One that does not take its leave is dropped all the same.
            let _ = service.close_with_timeout(GOODBYE).await;
        }
        if let Some(program) = self.program.take() {
            program.stop().await;
        }
    }
}

fn listed(tool: Tool) -> Listed {
    let hints = tool.annotations.unwrap_or_default();
    Listed {
        name: tool.name.into_owned(),
        description: tool.description.map(Into::into).or(tool.title).unwrap_or_default(),
        schema: Value::Object((*tool.input_schema).clone()),
        is_read_only: hints.read_only_hint,
        is_destructive: hints.destructive_hint,
        is_open_world: hints.open_world_hint,
    }
}

/// The outer errors only name rmcp's own types.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<http::Error>() {
        Some(http::Error::UnexpectedContentType(kind)) => {
            format!("it answers with {}, which is not MCP", kind.as_deref().unwrap_or("no content type"))
        }
        Some(http::Error::AuthRequired(_)) => "it wants authorization; give it a token under headers".to_owned(),
        Some(http::Error::Client(inner)) => root_cause(inner),
        _ => error.source().map_or_else(|| error.to_string(), root_cause),
    }
}

fn modern() -> Vec<ProtocolVersion> {
    vec![ProtocolVersion::V_2026_07_28]
}

/// rmcp falls back after a proper error reply, or after ten seconds. A broken transport is no reason to try again.
fn second_try(error: &ClientInitializeError) -> Option<ClientLifecycleMode> {
    use ClientInitializeError::*;
    match error {
        NoCompatibleProtocolVersion { .. }
        | ExpectedInitResult(_)
        | ResponseDecode { .. }
        | UncorrelatedErrorResponse { .. } => Some(ClientLifecycleMode::Initialize),
        // A newer server that was slow to start.
        JsonRpcError(error) if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => {
            Some(ClientLifecycleMode::Discover { preferred_versions: modern() })
        }
        _ => None,
    }
}

fn opening_cause(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => opening_cause(*fallback),
        ClientInitializeError::ExpectedInitResult(_) | ClientInitializeError::ExpectedInitResponse(_) => {
            "its first answer was not that of an MCP server".to_owned()
        }
        ClientInitializeError::TransportError { error, .. } => root_cause(&*error.error),
        error => error.to_string(),
    }
}

fn request_cause(error: ServiceError) -> String {
    match error {
        ServiceError::TransportSend(error) => root_cause(&*error.error),
        ServiceError::TransportClosed => "the connection closed".to_owned(),
        ServiceError::ResponseTooLarge { max_line_length } => {
            format!("its reply has more than {} MiB", max_line_length >> 20)
        }
        error => error.to_string(),
    }
}
