//! A server over time: started when it is first needed, and connected anew after a call that went wrong.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Map, Value};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, Failure, Listed};
use super::definition::{Definition, Scope, Transport};
use super::files;
use crate::config::Settings;
use crate::workspace::output::abridge;

const LONGEST_CAUSE: usize = 400;

#[derive(Clone, PartialEq)]
pub enum State {
    Disabled,
    Waiting,
    /// With the protocol's version. The tools stay as they are until a restart, also across connections.
    Ready(String, Arc<[Listed]>),
    /// It is not tried again by itself, which would hold up every turn.
    Failed(String),
}

pub struct Server {
    pub definition: Definition,
    settings: Arc<Settings>,
    state: Mutex<State>,
    connection: tokio::sync::Mutex<Connection>,
    retired: CancellationToken,
}

impl Server {
    pub fn new(definition: Definition, settings: Arc<Settings>) -> Arc<Self> {
        let state = Mutex::new(if definition.enabled { State::Waiting } else { State::Disabled });
        Arc::new(Self {
            definition,
            settings,
            state,
            connection: Default::default(),
            retired: CancellationToken::new(),
        })
    }

    pub fn state(&self) -> State {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn is_connected(&self) -> bool {
        self.connection.try_lock().map_or(true, |connection| connection.is_open())
    }

    /// If the future is dropped, so is the program, and the server is still waiting.
    pub async fn start(&self) {
        let start = async {
            let mut kept = self.connection.lock().await;
            if self.state() == State::Waiting {
                let state = match self.connect(async |new| new.list().await).await {
                    Ok((connection, tools)) => {
                        *kept = connection;
                        State::Ready(kept.version(), tools.into())
                    }
                    Err(error) => State::Failed(error.to_string()),
                };
                *self.state.lock().unwrap_or_else(PoisonError::into_inner) = state;
            }
        };
        self.retired.run_until_cancelled(start).await;
    }

    async fn connect<T>(&self, then: impl AsyncFnOnce(&Connection) -> Result<T>) -> Result<(Connection, T)> {
        let (mut connection, patience) = (Connection::default(), self.settings.extensions.startup_timeout);
        let work = async {
            let is_trusted = self.definition.scope != Scope::Project
                || files::load(&self.settings).servers.contains(&self.definition);
            ensure!(is_trusted, "the project's .mcp.json is no longer trusted as it stands; see /mcp trust");
            connection.open(&self.definition, &self.settings).await?;
            then(&connection).await
        };
        let too_slow = |_| Err(anyhow!("it was not ready within MCP_STARTUP_TIMEOUT, {} s", patience.as_secs()));
        match timeout(patience, work).await.unwrap_or_else(too_slow) {
            Ok(result) => Ok((connection, result)),
            Err(error) => Err(anyhow!(self.explain(error, &connection))),
        }
    }

    fn explain(&self, error: anyhow::Error, connection: &Connection) -> String {
        let mut parts = [format!("{error:#}"), connection.log()];
        parts.iter_mut().for_each(|part| self.settings.keys.mask(part));
        let ([cause, log], is_program) = (parts, matches!(self.definition.transport, Transport::Stdio { .. }));
        let cause = abridge(cause.trim_end_matches('.'), LONGEST_CAUSE);
        if is_program && !log.is_empty() { format!("{cause}. It last printed:\n{log}") } else { format!("{cause}.") }
    }

    /// An error is for the model, and says what is known of the outcome.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>, cancel: &CancellationToken) -> Result<Value> {
        let (name, patience) = (&self.definition.name, self.settings.extensions.request_timeout);
        let mut connection = self.connection.lock().await;
        if !connection.is_open() {
            let opened = cancel.run_until_cancelled(self.connect(async |_| Ok(()))).await;
            let opened = opened.unwrap_or(Err(anyhow!("the user stopped the work.")));
            *connection = opened.map_err(|error| anyhow!("not sent, as there is no connection to {name}: {error}"))?.0;
        }
        let cause = match cancel.run_until_cancelled(timeout(patience, connection.call(tool, arguments))).await {
            Some(Ok(Ok(result))) => return Ok(result),
            Some(Ok(Err(Failure::Refused(reason)))) => return Err(anyhow!("{name} answered: {reason}")),
            Some(Ok(Err(Failure::Broken(error)))) => self.explain(error, &connection),
            Some(Err(_)) => format!("no answer came within MCP_REQUEST_TIMEOUT, {} s.", patience.as_secs()),
            None => "the user stopped the work.".to_owned(),
        };
        connection.close().await;
        Err(anyhow!(
            "outcome uncertain; {name} was disconnected: {cause}\nThe call may have taken effect, or may yet. Check before you repeat it."
        ))
    }

    pub async fn stop(&self) {
        self.retired.cancel();
        self.connection.lock().await.close().await;
    }
}
