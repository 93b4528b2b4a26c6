//! `--acp`: the Agent Client Protocol, version 1, for editors. Stdout carries nothing else.

mod calls;
mod content;
mod prompt;
mod rpc;
mod servers;
mod sessions;
mod titles;
mod updates;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol_schema::v1::ErrorCode;
use agent_client_protocol_schema::{ProtocolVersion, v1 as acp};
use anyhow::{Context, Result};
use prompt::Prompt;
use rpc::{Incoming, Output, error, failed, invalid, parse};
use serde_json::Value;
use servers::Forwarded;
use sessions::Sessions;
pub use sessions::{AgentKey, Launcher};
use tokio::time::{Instant, sleep_until};
use updates::Updates;

use crate::protocol::*;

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
    last_place: AgentKey,
    has_input_queue: bool,
    is_initialized: bool,
    /// The index of the agent whose events are followed as they come.
    current: Option<usize>,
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
        last_place: AgentKey { workspace, servers: Vec::new() },
        has_input_queue,
        is_initialized: false,
        current: None,
        prompt: None,
        warnings: HashMap::new(),
        delayed: BTreeMap::new(),
    };
    while connection.output.failure.is_none() {
        let next_due = connection.delayed.keys().next().map(|(due, _)| *due);
        let events = async {
            match connection.current {
                Some(index) => (index, connection.sessions.agents[index].link.receive().await),
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            message = incoming.recv() => match message {
                Some(message) => connection.take(message).await,
                None => return Ok(()),
            },
            (index, events) = events => connection.follow(index, events),
            () = sleep_until(next_due.unwrap_or_else(Instant::now)), if next_due.is_some() => {
                connection.send_next_delayed()
            }
        }
    }
    connection.output.failure.map_or(Ok(()), Err).context("cannot write to stdout")
}

impl Connection {
    fn follow(&mut self, index: usize, events: Option<impl IntoIterator<Item = Event>>) {
        let Some(events) = events else {
            self.current = None;
            return self
                .prompt
                .take()
                .into_iter()
                .for_each(|prompt| self.output.refuse(prompt.request, failed("The agent has ended")));
        };
        for event in events {
            self.sessions.agents[index].follow(&event, &mut self.output);
            self.advance_prompt(index, &event.kind);
        }
    }

    /// Passes an event to the running prompt. The agent at `index` is the current one, and has seen the event already.
    fn advance_prompt(&mut self, index: usize, kind: &EventKind) {
        let agent = &self.sessions.agents[index];
        let result = self.prompt.as_mut().and_then(|prompt| prompt.follow(kind, agent, &mut self.output));
        if let Some(result) = result
            && let Some(prompt) = self.prompt.take()
        {
            self.output.reply(prompt.request, result);
        }
    }

    async fn take(&mut self, message: Incoming) {
        let running = self.prompt.as_mut().zip(self.current.map(|index| &self.sessions.agents[index]));
        match message {
            Incoming::Unreadable { id, problem } => self.output.refuse(id, error(ErrorCode::ParseError, problem)),
            Incoming::Reply { id, result } => _ = running.map(|(prompt, agent)| prompt.answer(&id, result, agent)),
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
                self.output.reply(id, Ok(acp::NewSessionResponse::new(agent.session.0.clone())));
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
            _ => self.input(id, content::input_request(&params)?).await,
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
        for server in servers.iter().filter(|server| !agent.place.servers.contains(server)) {
            warnings.push(servers::left_out(&server.name, "a remote agent uses only those of its own machine"));
        }
        self.warnings.insert(agent.session.clone(), warnings);
        Ok(index)
    }

    /// Opens the `wanted` session, or a new one for `None`. Returns the index of its agent.
    async fn open(&mut self, place: AgentKey, wanted: Option<&SessionId>) -> Result<usize, acp::Error> {
        let index = self.sessions.agent_for(place.clone())?;
        if let Some(session) = wanted {
            self.sessions.release(session, index, &mut self.output).await?;
        }
        self.enter(index, wanted).await?;
        self.sessions.known.insert(self.sessions.agents[index].session.clone(), index);
        self.last_place = place;
        Ok(index)
    }

    async fn enter(&mut self, index: usize, wanted: Option<&SessionId>) -> Result<(), acp::Error> {
        // A receipt that the agent being left owes would otherwise wait until it is followed again.
        if let Some(left) = self.current.replace(index).filter(|left| !self.sessions.agents[*left].inputs.is_empty()) {
            self.sessions.agents[left].call(None, &mut self.output).await?;
        }
        self.sessions.agents[index].enter(wanted, &mut self.output).await
    }

    /// Sends the list of commands, after the reply that opens a session. Zed loses a list that comes before it has
    /// built the session's view, and then refuses every command. Nothing tells when that is done, so the list is
    /// repeated.
    fn announce_commands(&mut self, index: usize) {
        let agent = &self.sessions.agents[index];
        let commands = updates::commands(&agent.status);
        for delay in COMMAND_LIST_DELAYS {
            self.delayed.insert((Instant::now() + delay, agent.session.0.clone()), commands.clone());
        }
        prompt::send(&agent.session, [commands], &mut self.output);
    }

    fn send_next_delayed(&mut self) {
        if let Some(((_, session), update)) = self.delayed.pop_first() {
            prompt::send(&SessionId(session), [update], &mut self.output);
        }
    }

    async fn replay(&mut self, index: usize) -> Result<(), acp::Error> {
        let agent = &mut self.sessions.agents[index];
        let session = agent.session.clone();
        let mut updates = Updates::new(&agent.status, Vec::new());
        let mut after = None;
        loop {
            let happened =
                agent.call(Some(Op::ReadEntries { session: session.clone(), after }), &mut self.output).await?;
            let read = happened
                .into_iter()
                .find_map(|kind| if let EventKind::EntriesRead(read) = kind { Some(read) } else { None });
            let records = read.unwrap_or(Err("The session was not read".into())).map_err(failed)?;
            let Some(last) = records.last() else { break };
            after = Some(last.entry.id);
            for Record { mut entry, arguments, .. } in records {
                entry.body.interrupt();
                updates.calls.expect(entry.id, arguments.unwrap_or_default());
                updates.entry(&entry);
            }
            prompt::send(&session, updates.take(), &mut self.output);
        }
        updates.status(&agent.status);
        prompt::send(&session, updates.take(), &mut self.output);
        let plan = (!agent.plan.is_empty()).then(|| updates::plan(&agent.plan));
        prompt::send(&session, plan, &mut self.output);
        Ok(())
    }

    /// Lists the saved sessions of one folder, newest first. It also works while a prompt runs.
    async fn list(&mut self, id: Value, params: Value) -> Result<(), acp::Error> {
        // Every parameter is optional, so a client may send none.
        let request: Option<acp::ListSessionsRequest> = parse(params)?;
        let cwd = request.and_then(|request| request.cwd).unwrap_or_else(|| self.last_place.workspace.clone());
        let index = self.sessions.any_agent_in(cwd.clone())?;
        let happened = self.sessions.agents[index].call(Some(Op::ListSessions), &mut self.output).await?;
        let mut saved = Vec::new();
        for kind in happened {
            match kind {
                EventKind::Sessions(sessions) => saved = sessions,
                _ if self.current == Some(index) => self.advance_prompt(index, &kind),
                _ => {}
            }
        }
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
            None => self.open(self.last_place.clone(), Some(&session)).await?,
        };
        let op = content::prompt(&request.prompt, &self.sessions.agents[index].status.prompts)?;
        let warnings = self.warnings.remove(&session).unwrap_or_default();
        self.prompt = Some(Prompt::start(id, op, &warnings, &self.sessions.agents[index], &mut self.output)?);
        Ok(())
    }

    async fn input(&mut self, id: Value, request: InputRequest) -> Result<(), acp::Error> {
        let index = self.sessions.known.get(&request.session).copied();
        let index = index.ok_or_else(|| invalid("The session has not been created or loaded on this connection"))?;
        let agent = &mut self.sessions.agents[index];
        agent.send(Op::Input(request))?;
        agent.inputs.push_back(id);
        if self.current != Some(index) {
            // The receipt is sent as it passes.
            let _ = agent.call(None, &mut self.output).await;
        }
        Ok(())
    }
}
