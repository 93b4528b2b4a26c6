//! `--acp`: the Agent Client Protocol, version 1, for editors. Stdout carries nothing else.

mod calls;
mod content;
mod prompt;
mod rpc;
mod servers;
mod sessions;
mod titles;
mod updates;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol_schema::v1::ErrorCode;
use agent_client_protocol_schema::{ProtocolVersion, v1 as acp};
use anyhow::{Context, Result};
use prompt::Prompt;
use rpc::{Incoming, Output, error, failed, invalid, parse};
use serde_json::Value;
use servers::Forwarded;
use sessions::{AgentConnection, Sessions};
pub use sessions::{AgentKey, Launcher};
use tokio::time::{Instant, sleep_until};
use updates::Updates;

use crate::protocol::Connection::Lost;
use crate::protocol::*;

const AGENT_ENDED: &str = "The agent has ended";
const COMMAND_LIST_DELAYS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

/// Returns the error for a second prompt. The schema has given zcoder's -32000 to "authentication required", which an
/// editor would act on.
fn busy() -> acp::Error {
    error(ErrorCode::InvalidRequest, "Another prompt is running. Wait for it, or cancel it.")
}

struct Connection {
    output: Output,
    sessions: Sessions,
    /// The workspace and servers that were last opened, for a session that is prompted without having been loaded.
    last_key: AgentKey,
    has_input_queue: bool,
    is_initialized: bool,

    prompt: Option<Prompt>,
    /// What is wrong with each session's MCP servers. It waits for a prompt, as some editors show nothing outside one.
    warnings: HashMap<SessionId, Vec<Notice>>,
    /// Updates to send later, by the time at which each is due and the id of its session.
    delayed: BTreeMap<(Instant, String), acp::SessionUpdate>,
}

/// Serves an editor until stdin ends.
pub async fn serve(launcher: Box<dyn Launcher>, workspace: PathBuf, has_input_queue: bool) -> Result<()> {
    let mut incoming = rpc::incoming();
    let mut connection = Connection {
        output: Output::default(),
        sessions: Sessions::new(launcher),
        last_key: AgentKey { workspace, servers: Vec::new() },
        has_input_queue,
        is_initialized: false,

        prompt: None,
        warnings: HashMap::new(),
        delayed: BTreeMap::new(),
    };
    while connection.output.failure.is_none() {
        let next_due = connection.delayed.keys().next().map(|(due, _)| *due);
        tokio::select! {
            message = incoming.recv() => match message {
                Some(message) => connection.take(message).await,
                None => return Ok(()),
            },
            (index, messages) = connection.sessions.receive() => connection.follow(index, messages),
            () = sleep_until(next_due.unwrap_or_else(Instant::now)), if next_due.is_some() => {
                connection.send_next_delayed()
            }
        }
    }
    connection.output.failure.map_or(Ok(()), Err).context("cannot write to stdout")
}

impl Connection {
    /// Follows what the agent at `index` has sent, or its end for `None`.
    fn follow(&mut self, index: usize, messages: Option<VecDeque<AgentMessage>>) {
        let agent = &mut self.sessions.agents[index];
        agent.has_ended = messages.is_none();
        for message in messages.into_iter().flatten() {
            agent.follow(&message, &mut self.output);
            let prompt = self.prompt.as_mut().filter(|prompt| prompt.agent == index);
            if let Some(result) = prompt.and_then(|prompt| prompt.follow(&message, agent, &mut self.output))
                && let Some(prompt) = self.prompt.take()
            {
                self.output.reply(prompt.request, result);
            }
        }
        if let Some(prompt) = self.prompt.take_if(|prompt| prompt.agent == index && agent.has_ended) {
            self.output.refuse(prompt.request, failed(AGENT_ENDED));
        }
    }

    /// Waits for the next messages of the agent at `index`.
    async fn receive_from(&mut self, index: usize) -> Result<VecDeque<AgentMessage>, acp::Error> {
        self.sessions.agents[index].link.receive().await.ok_or_else(|| failed(AGENT_ENDED))
    }

    /// Sends an op to the agent at `index`, and follows that agent until the op's result has come.
    async fn ask_agent(&mut self, index: usize, op: Op) -> Result<OpResult, acp::Error> {
        let id = self.sessions.agents[index].send(op)?;
        loop {
            let mut messages = self.receive_from(index).await?;
            let position =
                messages.iter().position(|message| matches!(message, AgentMessage::Reply(reply) if reply.id == id));
            let reply = position.and_then(|position| messages.remove(position));
            self.follow(index, Some(messages));
            if let Some(AgentMessage::Reply(reply)) = reply {
                return Ok(reply.result);
            }
        }
    }

    async fn take(&mut self, message: Incoming) {
        let running = self.prompt.as_mut().map(|prompt| {
            let agent = &self.sessions.agents[prompt.agent];
            (prompt, agent)
        });
        match message {
            Incoming::Unreadable { id, problem } => self.output.refuse(id, error(ErrorCode::ParseError, problem)),
            Incoming::Reply { id, result } => {
                if let Some((prompt, agent)) = running {
                    prompt.answer(&id, result, agent);
                }
            }
            Incoming::Call { id, method, params } if method == "session/cancel" => {
                let meant = running.filter(|(prompt, _)| params["sessionId"] == prompt.session.0);
                if let Some((prompt, agent)) = meant {
                    prompt.cancel(agent);
                }
                if let Some(id) = id {
                    self.output.reply(id, Ok(()));
                }
            }
            Incoming::Call { id: None, .. } => {}
            Incoming::Call { id: Some(id), method, params } => {
                if let Err(error) = self.call(id.clone(), &method, params).await {
                    self.output.refuse(id, error);
                }
            }
        }
    }

    /// Handles a request. Unless it fails, it has replied, or has seen to it that a reply follows.
    async fn call(&mut self, id: Value, method: &str, mut params: Value) -> Result<(), acp::Error> {
        let is_about_session = ["session/new", "session/load", "session/prompt"].contains(&method);
        match method {
            "initialize" => self.initialize(id, &params),
            _ if !is_about_session && !["session/list", "_zcoder/input"].contains(&method) => {
                Err(error(ErrorCode::MethodNotFound, "No such method"))
            }
            _ if !self.is_initialized => Err(error(ErrorCode::InvalidRequest, "initialize has to come first")),
            _ if is_about_session && self.prompt.is_some() => Err(busy()),
            "session/new" => {
                let forwarded = servers::take(&mut params);
                let acp::NewSessionRequest { cwd, .. } = parse(params)?;
                let index = self.open_with(cwd, forwarded, None).await?;
                let agent = &self.sessions.agents[index];
                self.output.reply(id, Ok(acp::NewSessionResponse::new(agent.state.session.0.clone())));
                self.announce_commands(index);
                Ok(())
            }
            "session/load" => {
                let forwarded = servers::take(&mut params);
                let acp::LoadSessionRequest { cwd, session_id, .. } = parse(params)?;
                let index = self.open_with(cwd, forwarded, Some(&SessionId(session_id.to_string()))).await?;
                self.replay(index).await?;
                self.output.reply(id, Ok(acp::LoadSessionResponse::new()));
                self.announce_commands(index);
                Ok(())
            }
            "session/list" => self.list(id, params).await,
            "session/prompt" => self.start_prompt(id, parse(params)?).await,
            _ => self.input(id, content::input_request(&params)?),
        }
    }

    fn initialize(&mut self, id: Value, params: &Value) -> Result<(), acp::Error> {
        let version = params["protocolVersion"].as_u64().filter(|version| *version > 0);
        version.ok_or_else(|| invalid("protocolVersion is a positive integer"))?;
        let capabilities = acp::AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(acp::PromptCapabilities::new().embedded_context(true))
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

    /// Opens a session with those of the editor's MCP servers that can be used, and keeps a warning for each other.
    async fn open_with(
        &mut self,
        workspace: PathBuf,
        forwarded: Forwarded,
        wanted: Option<&SessionId>,
    ) -> Result<usize, acp::Error> {
        let Forwarded { servers, mut warnings } = forwarded;
        let index = self.open(AgentKey { workspace, servers: servers.clone() }, wanted).await?;
        let agent = &self.sessions.agents[index];
        for server in servers.iter().filter(|server| !agent.key.servers.contains(server)) {
            warnings.push(servers::left_out(&server.name, "a remote agent uses only those of its own machine"));
        }
        self.warnings.insert(agent.state.session.clone(), warnings);
        Ok(index)
    }

    /// Opens the `wanted` session, or a new one for `None`. Returns the index of its agent.
    async fn open(&mut self, key: AgentKey, wanted: Option<&SessionId>) -> Result<usize, acp::Error> {
        let index = self.sessions.agent_for(key.clone())?;
        // A session that is loaded with other servers has to be let go of by the agent that had it.
        if let Some(session) = wanted
            && let Some(&holder) = self.sessions.known.get(session)
            && holder != index
            && self.sessions.agents[holder].state.session == *session
        {
            self.enter(holder, None).await?;
        }
        self.enter(index, wanted).await?;
        self.sessions.known.insert(self.sessions.agents[index].state.session.clone(), index);
        self.last_key = key;
        Ok(index)
    }

    /// Has the agent at `index` open the `wanted` session, or a new one for `None`.
    async fn enter(&mut self, index: usize, wanted: Option<&SessionId>) -> Result<(), acp::Error> {
        // A remote agent that is out of reach would not answer until it is back.
        let is_syncing = |agent: &AgentConnection| agent.sync.is_some() && agent.state.status.connection != Lost;
        while is_syncing(&self.sessions.agents[index]) {
            let messages = self.receive_from(index).await?;
            self.follow(index, Some(messages));
        }
        let state = &self.sessions.agents[index].state;
        if state.is_working() {
            return Err(busy());
        } else if wanted == Some(&state.session) {
            return Ok(());
        }
        match self.ask_agent(index, wanted.cloned().map_or(Op::NewSession, Op::OpenSession)).await? {
            Ok(_) => Ok(()),
            Err(OpError::Busy) => Err(busy()),
            Err(refusal) if wanted.is_some() => Err(invalid(refusal.to_string())),
            Err(failure) => Err(failed(failure.to_string())),
        }
    }

    /// Sends the list of commands, after the reply that opens a session. Zed loses a list that comes before it has
    /// built the session's view, and then refuses every command. Nothing tells when that is done, so the list is
    /// repeated.
    fn announce_commands(&mut self, index: usize) {
        let agent = &self.sessions.agents[index];
        let commands = updates::commands(&agent.state.status);
        for delay in COMMAND_LIST_DELAYS {
            self.delayed.insert((Instant::now() + delay, agent.state.session.0.clone()), commands.clone());
        }
        prompt::send(&agent.state.session, [commands], &mut self.output);
    }

    fn send_next_delayed(&mut self) {
        if let Some(((_, session), update)) = self.delayed.pop_first() {
            prompt::send(&SessionId(session), [update], &mut self.output);
        }
    }

    async fn replay(&mut self, index: usize) -> Result<(), acp::Error> {
        let agent = &self.sessions.agents[index];
        let session = agent.state.session.clone();
        let mut updates = Updates::new(&agent.state.status, Vec::new());
        let mut after = None;
        loop {
            let read = self.ask_agent(index, Op::ReadEntries { session: session.clone(), after }).await?;
            let OpOutput::Entries(records) = read.map_err(|failure| failed(failure.to_string()))? else {
                return Err(failed("The session was not read"));
            };
            let Some(last) = records.last() else { break };
            after = Some(last.entry.id);
            for Record { mut entry, arguments, .. } in records {
                entry.body.interrupt();
                updates.calls.expect(entry.id, arguments.unwrap_or_default());
                updates.entry(&entry);
            }
            prompt::send(&session, updates.take(), &mut self.output);
        }
        let agent = &self.sessions.agents[index];
        updates.status(&agent.state.status);
        prompt::send(&session, updates.take(), &mut self.output);
        let plan = (!agent.state.agenda.plan.is_empty()).then(|| updates::plan(&agent.state.agenda.plan));
        prompt::send(&session, plan, &mut self.output);
        Ok(())
    }

    /// Lists the saved sessions of one folder, newest first. It also works while a prompt runs.
    async fn list(&mut self, id: Value, params: Value) -> Result<(), acp::Error> {
        // Every parameter is optional, so a client may send none.
        let request: Option<acp::ListSessionsRequest> = parse(params)?;
        let cwd = request.and_then(|request| request.cwd).unwrap_or_else(|| self.last_key.workspace.clone());
        let index = self.sessions.any_agent_in(cwd.clone())?;
        self.ask_agent(index, Op::ListSessions).await?.map_err(|failure| failed(failure.to_string()))?;
        let saved = self.sessions.agents[index].state.sessions.clone();
        let describe = |session: SessionSummary| {
            acp::SessionInfo::new(session.id.0, &cwd).title(shown_title(&session.title).to_owned())
        };
        self.output.reply(id, Ok(acp::ListSessionsResponse::new(saved.into_iter().map(describe).collect())));
        Ok(())
    }

    async fn start_prompt(&mut self, id: Value, request: acp::PromptRequest) -> Result<(), acp::Error> {
        let session = SessionId(request.session_id.to_string());
        let index = match self.sessions.known.get(&session).copied() {
            Some(index) => self.enter(index, Some(&session)).await.map(|()| index)?,
            None => self.open(self.last_key.clone(), Some(&session)).await?,
        };
        let op = content::prompt(&request.prompt, &self.sessions.agents[index].state.status)?;
        let warnings = self.warnings.remove(&session).unwrap_or_default();
        self.prompt = Some(Prompt::start(id, op, &warnings, index, &self.sessions.agents[index], &mut self.output)?);
        Ok(())
    }

    fn input(&mut self, id: Value, request: InputRequest) -> Result<(), acp::Error> {
        let index = self.sessions.known.get(&request.session).copied();
        let index = index.ok_or_else(|| invalid("The session has not been created or loaded on this connection"))?;
        let agent = &mut self.sessions.agents[index];
        let op = agent.send(Op::Input(request))?;
        agent.inputs.insert(op, id);
        Ok(())
    }
}
