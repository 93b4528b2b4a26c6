//! A server over time: started when it is first needed, and connected anew after a request that went wrong.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Map, Value};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::catalog::{Catalog, ListedTool};
use super::connection::{Connection, Failure, Request};
use super::definition::{Definition, Scope, Transport};
use super::handler::{ListChanges, RefreshGuard};
use super::handshake::Greeting;
use super::http::{Endpoint, Rejection};
use super::oauth::Tokens;
use super::{content, files};
use crate::config::Settings;
use crate::workspace::process::output::abridge;

const MAX_CAUSE_BYTES: usize = 400;
/// How long to wait for the prompts or the resources, without which the server is still of use.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);
const STOPPED: &str = "the user stopped the work.";

/// Whether a server has started, with what it offers or why it has failed.
#[derive(Clone, PartialEq)]
pub enum State {
    Disabled,
    Waiting,
    Ready(Arc<Catalog>),
    /// The server is tried again only after a login, since retrying would hold up every turn.
    Failed(String),
}

/// All that changes about a server, apart from its connection.
struct Record {
    state: State,
    /// Rises with each change to what the model is told of this server.
    revision: usize,
    /// The first request that the program has been found to accept.
    greeting: Greeting,
    /// The access token that was stored when the server failed.
    failed_token: Option<String>,
}

/// One configured server, with its state and the connection through which it is called.
pub struct Server {
    pub definition: Definition,
    settings: Arc<Settings>,
    record: Mutex<Record>,
    changes: Arc<ListChanges>,
    connection: tokio::sync::Mutex<Connection>,
    retired: CancellationToken,
}

impl Server {
    pub fn new(definition: Definition, settings: Arc<Settings>) -> Arc<Self> {
        let state = if definition.enabled { State::Waiting } else { State::Disabled };
        Arc::new(Self {
            definition,
            settings,
            record: Mutex::new(Record { state, revision: 0, greeting: Greeting::Discover, failed_token: None }),
            changes: Arc::default(),
            connection: Default::default(),
            retired: CancellationToken::new(),
        })
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock()
    }

    pub fn state(&self) -> State {
        self.record().state.clone()
    }

    pub fn catalog(&self) -> Option<Arc<Catalog>> {
        match self.state() {
            State::Ready(catalog) => Some(catalog),
            _ => None,
        }
    }

    pub fn revision(&self) -> usize {
        self.record().revision
    }

    pub fn is_connected(&self) -> bool {
        self.connection.try_lock().map_or(true, |connection| connection.is_open())
    }

    /// Returns whether it has yet to start, or has failed and the user has logged in since.
    pub fn needs_start(&self) -> bool {
        match self.state() {
            State::Waiting => true,
            State::Failed(_) => self.stored_token().is_some_and(|token| self.record().failed_token != Some(token)),
            State::Disabled | State::Ready(_) => false,
        }
    }

    fn stored_token(&self) -> Option<String> {
        let endpoint = Endpoint::of(&self.definition, &self.settings.keys).ok()?;
        Tokens::new(&endpoint.url, &self.settings).stored()
    }

    /// Starts the server if need be, and otherwise reads the lists that it has said to have changed. If the future is
    /// dropped, so is a program that is starting, and the server is still waiting.
    pub async fn update(&self) {
        if self.needs_start() {
            self.retired.run_until_cancelled(self.start()).await;
        } else if self.changes.any() {
            self.retired.run_until_cancelled(self.refresh()).await;
        }
    }

    async fn start(&self) {
        let mut kept = self.connection.lock().await;
        if !self.needs_start() {
            return;
        }
        let state = match self.connect().await {
            Ok((connection, tools)) => {
                let instructions = connection.instructions();
                let mut catalog = Catalog { version: connection.version(), instructions, tools, ..Catalog::default() };
                self.list_prompts(&connection, &mut catalog).await;
                self.list_resources(&connection, &mut catalog).await;
                catalog.mask(&self.settings.keys);
                *kept = connection;
                State::Ready(catalog.into())
            }
            Err(error) => {
                self.record().failed_token = self.stored_token();
                State::Failed(error.to_string())
            }
        };
        let mut record = self.record();
        record.state = state;
        record.revision += 1;
    }

    async fn refresh(&self) {
        // A call that is under way must not hold up other work. The changes stay noted.
        let Ok(mut connection) = self.connection.try_lock() else { return };
        let Some(catalog) = self.catalog().filter(|_| connection.is_open()) else { return };
        let mut catalog = Catalog::clone(&catalog);
        let refresh = RefreshGuard::begin(&self.changes);
        connection.subscribe().await;
        if self.changes.tools.load(Ordering::Relaxed) {
            match timeout(self.settings.extensions.startup_timeout, connection.list_tools()).await {
                Ok(Ok(tools)) => catalog.tools = tools,
                // The next call connects anew, and lists them or says why it cannot.
                _ => return connection.close().await,
            }
        }
        if self.changes.prompts.load(Ordering::Relaxed) {
            self.list_prompts(&connection, &mut catalog).await;
        }
        if self.changes.resources.load(Ordering::Relaxed) {
            self.list_resources(&connection, &mut catalog).await;
        }
        self.publish(catalog);
        refresh.finish();
    }

    /// Stores a new catalogue. The revision rises only if the tools differ, so that the start of the model's requests
    /// is otherwise left alone.
    fn publish(&self, mut catalog: Catalog) {
        catalog.mask(&self.settings.keys);
        let mut record = self.record();
        if !matches!(&record.state, State::Ready(old) if old.tools == catalog.tools) {
            record.revision += 1;
        }
        record.state = State::Ready(catalog.into());
    }

    async fn list_prompts(&self, connection: &Connection, catalog: &mut Catalog) {
        catalog.prompt_problem = self.list_into(&mut catalog.prompts, connection.list_prompts()).await.err();
    }

    async fn list_resources(&self, connection: &Connection, catalog: &mut Catalog) {
        catalog.resource_problem = self.list_into(&mut catalog.resources, connection.list_resources()).await.err();
    }

    async fn list_into<T>(&self, list: &mut T, listing: impl Future<Output = Result<T>>) -> Result<(), String> {
        match timeout(LIST_TIMEOUT, listing).await {
            Ok(Ok(listed)) => *list = listed,
            Ok(Err(error)) => return Err(self.short_cause(&error)),
            Err(_) => return Err(format!("no answer came within {} s", LIST_TIMEOUT.as_secs())),
        }
        Ok(())
    }

    /// Opens a connection and lists the tools. Every connection lists them, since rmcp takes the headers of a call from
    /// the list that it has seen.
    async fn connect(&self) -> Result<(Connection, Vec<ListedTool>)> {
        let is_trusted =
            self.definition.scope != Scope::Project || files::load(&self.settings).servers.contains(&self.definition);
        ensure!(is_trusted, "the project's .mcp.json is no longer trusted as it stands; see /trust.");
        let mut greeting = self.record().greeting;
        loop {
            let mut connection = Connection::new(self.changes.clone());
            match self.open(&mut connection, greeting).await {
                Ok(tools) => {
                    self.record().greeting = greeting;
                    return Ok((connection, tools));
                }
                // Older SDKs exit, hang or refuse all else once they have had a request before `initialize`.
                Err(_) if greeting == Greeting::Discover && connection.has_failed_greeting() => {
                    connection.close().await;
                    greeting = Greeting::Initialize;
                }
                Err(error) => bail!(self.explain(&error, &connection)),
            }
        }
    }

    async fn open(&self, connection: &mut Connection, greeting: Greeting) -> Result<Vec<ListedTool>> {
        let limit = self.settings.extensions.startup_timeout;
        let work = async {
            connection.open(&self.definition, greeting, &self.settings).await?;
            connection.subscribe().await;
            connection.list_tools().await
        };
        match timeout(limit, work).await {
            Ok(result) => result,
            Err(_) => bail!("it was not ready within MCP_STARTUP_TIMEOUT, {} s", limit.as_secs()),
        }
    }

    fn short_cause(&self, error: &anyhow::Error) -> String {
        let mut cause = format!("{error:#}");
        self.settings.keys.mask(&mut cause);
        abridge(cause.trim_end_matches('.'), MAX_CAUSE_BYTES)
    }

    fn explain(&self, error: &anyhow::Error, connection: &Connection) -> String {
        let cause = self.short_cause(error);
        let mut log = connection.log();
        self.settings.keys.mask(&mut log);
        let is_program = matches!(self.definition.transport, Transport::Stdio { .. });
        if is_program && !log.is_empty() { format!("{cause}. It last printed:\n{log}") } else { format!("{cause}.") }
    }

    /// Calls a tool, and returns the result as the protocol writes it. An error is for the model, and says what is
    /// known of the outcome.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>, cancel: &CancellationToken) -> Result<Value> {
        self.send(Request::CallTool(tool.to_owned(), arguments), cancel).await
    }

    pub async fn get_prompt(
        &self,
        name: &str,
        arguments: Map<String, Value>,
        cancel: &CancellationToken,
    ) -> Result<String> {
        let result = self.send(Request::GetPrompt(name.to_owned(), arguments), cancel).await?;
        Ok(self.masked(content::prompt(&result)))
    }

    pub async fn read_resource(&self, uri: &str, cancel: &CancellationToken) -> Result<String> {
        let result = self.send(Request::ReadResource(uri.to_owned()), cancel).await?;
        Ok(self.masked(content::resource(&result)))
    }

    fn masked(&self, mut text: String) -> String {
        self.settings.keys.mask(&mut text);
        text
    }

    async fn send(&self, request: Request, cancel: &CancellationToken) -> Result<Value> {
        let name = &self.definition.name;
        let limit = self.settings.extensions.request_timeout;
        let mut connection = self.connection.lock().await;
        let mut has_lost_session = false;
        let cause = loop {
            if !connection.is_open() {
                let opened = cancel.run_until_cancelled(self.reconnect()).await.unwrap_or(Err(anyhow!(STOPPED)));
                *connection =
                    opened.map_err(|error| anyhow!("not sent, as there is no connection to {name}: {error}"))?;
            }
            match cancel.run_until_cancelled(timeout(limit, connection.send(request.clone()))).await {
                Some(Ok(Ok(result))) => return Ok(result),
                Some(Ok(Err(Failure::Refused(reason)))) => bail!("{name} answered: {reason}"),
                // A server may end a session at any time. It has not read the request, so that can go again.
                Some(Ok(Err(Failure::Rejected(Rejection::SessionEnded)))) if !has_lost_session => {
                    has_lost_session = true;
                    connection.close().await;
                }
                Some(Ok(Err(Failure::Rejected(rejection)))) => bail!("{name} did not take the request: {rejection}."),
                Some(Ok(Err(Failure::Broken(error)))) => break self.explain(&error, &connection),
                Some(Err(_)) => break format!("no answer came within MCP_REQUEST_TIMEOUT, {} s.", limit.as_secs()),
                None => break STOPPED.to_owned(),
            }
        };
        connection.close().await;
        match request {
            Request::CallTool(..) => bail!(
                "outcome uncertain; {name} was disconnected: {cause}\nThe call may have taken effect, or may yet. Check before you repeat it."
            ),
            Request::GetPrompt(..) | Request::ReadResource(_) => bail!("{name} was disconnected: {cause}"),
        }
    }

    /// Connects anew and updates the tools. The instructions stay those of the first connection, which keeps the
    /// model's cache.
    async fn reconnect(&self) -> Result<Connection> {
        let (connection, tools) = self.connect().await?;
        if let Some(catalog) = self.catalog() {
            self.publish(Catalog { version: connection.version(), tools, ..Catalog::clone(&catalog) });
        }
        Ok(connection)
    }

    pub async fn stop(&self) {
        self.retired.cancel();
        self.connection.lock().await.close().await;
    }
}
