//! One connection to a server, in either era of the protocol. rmcp's types stop here.

use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::model::*;
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, Service, ServiceError};
use serde_json::{Map, Value};
use tokio::process::Command;

use super::definition::{Transport, expand};
use super::program::Program;
use crate::config::{Host, Settings, expanded};
use crate::network;
use crate::workspace::{environment, process};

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
struct Client;

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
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
}

impl Connection {
    /// After a failure, or if the future is dropped, `self` still has the program's last words.
    pub async fn open(&mut self, transport: &Transport, settings: &Settings) -> Result<()> {
        let either =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
        let mut opened = self.shake_hands(transport, settings, either).await?;
        if opened.as_ref().is_err_and(is_of_an_older_server) {
            opened = self.shake_hands(transport, settings, ClientLifecycleMode::Initialize).await?;
        }
        match opened {
            Ok(service) => self.service = Some(service),
            Err(error) => return Err(self.cause(opening_cause(error)).await),
        }
        Ok(())
    }

    async fn shake_hands(
        &mut self,
        transport: &Transport,
        settings: &Settings,
        mode: ClientLifecycleMode,
    ) -> Result<Result<RunningService<RoleClient, Client>, ClientInitializeError>> {
        Ok(match transport {
            Transport::Stdio { command, args, env, cwd } => {
                let (program, pipes) = Program::start(prepare(command, args, env, cwd, settings)?)
                    .with_context(|| format!("cannot run {command}"))?;
                self.program = Some(program);
                Client.serve_with_lifecycle(pipes, mode).await
            }
            Transport::Http { url, headers } => {
                Client.serve_with_lifecycle(over_http(url, headers, settings)?, mode).await
            }
            Transport::Unsupported(kind) => bail!("the transport {kind:?} is not supported; stdio and http are"),
        })
    }

    fn service(&self) -> Result<&RunningService<RoleClient, Client>> {
        self.program.iter().for_each(Program::expect_reply);
        self.service.as_ref().context("it is not connected")
    }

    /// A program's end says more than the broken pipe that follows from it.
    async fn cause(&self, seen: String) -> anyhow::Error {
        match &self.program {
            Some(program) => anyhow!(program.ending().await.unwrap_or(seen)),
            None => anyhow!(seen),
        }
    }

    pub fn log(&self) -> String {
        self.program.as_ref().map(Program::log).unwrap_or_default()
    }

    pub fn is_open(&self) -> bool {
        self.service.as_ref().is_some_and(|service| !service.is_transport_closed())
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
        let has_tools = service.peer_info().is_some_and(|info| info.capabilities.tools.is_some());
        loop {
            let page = match service.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await {
                Ok(page) => page,
                Err(ServiceError::McpError(_)) if !has_tools => break,
                Err(error) => {
                    return Err(self.cause(format!("its tools cannot be listed: {}", request_cause(error))).await);
                }
            };
            tools.extend(page.tools.into_iter().map(listed).map(|tool| (tool.name.clone(), tool)));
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
    use rmcp::transport::streamable_http_client::StreamableHttpError as Http;
    match error.downcast_ref::<Http<reqwest::Error>>() {
        Some(Http::AuthRequired(_)) => "it wants authorization; give it a token under headers".to_owned(),
        Some(Http::Client(inner)) => root_cause(inner),
        _ => error.source().map_or_else(|| error.to_string(), root_cause),
    }
}

/// rmcp falls back only after a proper error reply. A broken transport is no reason to.
fn is_of_an_older_server(error: &ClientInitializeError) -> bool {
    use ClientInitializeError::*;
    matches!(
        error,
        NoCompatibleProtocolVersion { .. }
            | ExpectedInitResult(_)
            | ResponseDecode { .. }
            | UncorrelatedErrorResponse { .. }
    )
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

fn prepare(
    program: &str,
    arguments: &[String],
    variables: &BTreeMap<String, String>,
    folder: &str,
    settings: &Settings,
) -> Result<Command> {
    let (keys, users_home) = (&settings.keys, settings.users_home.as_deref());
    let folder = settings.workspace.join(expanded(expand(folder, keys)?, users_home));
    ensure!(folder.is_dir(), "its cwd {} is no folder", folder.display());
    let name = expand(program, keys)?;
    let program = match name.contains('/') {
        true => folder.join(expanded(name, users_home)),
        false if variables.contains_key("PATH") => name.into(),
        false => process::find_program(&name).with_context(|| format!("{name} is not on PATH"))?,
    };
    let mut command = environment::command(program);
    command.current_dir(folder);
    keys.variables.iter().for_each(|name| _ = command.env_remove(name));
    for argument in arguments {
        command.arg(expand(argument, keys)?);
    }
    for (name, value) in variables {
        command.env(name, expand(value, keys)?);
    }
    Ok(command)
}

fn over_http(
    url: &str,
    written: &BTreeMap<String, String>,
    settings: &Settings,
) -> Result<StreamableHttpClientTransport<reqwest::Client>> {
    let url = expand(url, &settings.keys)?;
    let host: Host = url.parse().ok().filter(|_| url.contains("://")).context("its url is no http(s) URL")?;
    let mut headers = HeaderMap::new();
    for (name, value) in written {
        let pair =
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(expand(value, &settings.keys)?.trim()).ok());
        let (name, mut value) =
            pair.with_context(|| format!("its header {name:?} has a character that no header can"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    // Servers often send /mcp on to /mcp/.
    let redirects = reqwest::redirect::Policy::custom(|attempt| {
        let is_near = matches!(attempt.previous(), [first] if first.origin() == attempt.url().origin());
        if is_near && matches!(attempt.status().as_u16(), 307 | 308) { attempt.follow() } else { attempt.stop() }
    });
    let client = network::client_for(&host, &settings.proxies).map_err(anyhow::Error::msg)?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    // It would send a call a second time.
    config.reinit_on_expired_session = false;
    Ok(StreamableHttpClientTransport::with_client(client.redirect(redirects).default_headers(headers).build()?, config))
}
