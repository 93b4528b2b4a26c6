//! The agents behind a connection, one for each workspace and set of MCP servers, and the channels of their sessions.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use agent_client_protocol_schema::v1 as acp;

use super::channel::Channel;
use super::rpc::{Output, failed, invalid};
use crate::config::ForwardedServer;
use crate::protocol::{ClientHandle, Notice, SessionId};

/// The workspace and MCP servers that decide which agent a session runs on.
#[derive(Clone, Default, PartialEq)]
pub struct AgentKey {
    pub workspace: PathBuf,
    pub servers: Vec<ForwardedServer>,
}

/// Where agents come from. Both methods fail with a reason for the client.
pub trait Launcher {
    /// Returns the key to use for the one that was asked for. Sessions with equal keys share an agent.
    fn key_for(&self, asked: AgentKey) -> Result<AgentKey, String>;
    fn launch(&mut self, key: &AgentKey) -> Result<ClientHandle, String>;
}

/// A running agent.
pub struct Agent {
    pub key: AgentKey,
    /// The channel with which the agent lives and ends. It holds none of the editor's sessions, unless the agent serves
    /// no other channel.
    pub first: Rc<Channel>,
}

/// A session's channel. Each request that uses the session holds this, which keeps the channel open.
pub struct OpenSession {
    pub agent: Rc<Agent>,
    pub channel: Rc<Channel>,
    /// How many cancels have come, by which a prompt notices one that came before it could start.
    pub cancels: Cell<u64>,
}

impl OpenSession {
    pub fn on(agent: Rc<Agent>) -> Result<Rc<Self>, acp::Error> {
        let channel = agent.first.open_another().transpose()?.map_or_else(|| agent.first.clone(), Rc::new);
        Ok(Rc::new(Self { agent, channel, cancels: Cell::new(0) }))
    }

    /// Returns whether a request holds the session, beside the table of open sessions.
    pub fn is_in_use(self: &Rc<Self>) -> bool {
        Rc::strong_count(self) > 1
    }
}

/// The agents of one connection, and which of them holds each session.
pub struct Sessions {
    launcher: Box<dyn Launcher>,
    output: Output,
    agents: Vec<Rc<Agent>>,
    /// The sessions that were created or loaded on this connection, each with its agent.
    pub known: HashMap<SessionId, Rc<Agent>>,
    /// The sessions that are in use, and the one that was used last.
    pub open: HashMap<SessionId, Rc<OpenSession>>,
    /// The workspace and servers that were last opened, for a session that is prompted without having been loaded.
    pub last_key: AgentKey,
    /// What is wrong with each session's MCP servers. It waits for a prompt, as some editors show nothing outside one.
    pub warnings: HashMap<SessionId, Vec<Notice>>,
}

impl Sessions {
    pub fn new(launcher: Box<dyn Launcher>, workspace: PathBuf, output: Output) -> Self {
        Self {
            launcher,
            output,
            agents: Vec::new(),
            known: HashMap::new(),
            open: HashMap::new(),
            last_key: AgentKey { workspace, servers: Vec::new() },
            warnings: HashMap::new(),
        }
    }

    /// Returns the agent with this key, and launches it if there is none.
    pub fn agent_for(&mut self, asked: AgentKey) -> Result<Rc<Agent>, acp::Error> {
        let key = self.launcher.key_for(asked).map_err(invalid)?;
        if let Some(agent) = self.agents.iter().find(|agent| agent.key == key) {
            return Ok(agent.clone());
        }
        let link = self.launcher.launch(&key).map_err(failed)?;
        let agent = Rc::new(Agent { key, first: Channel::new(link, self.output.clone())?.into() });
        self.agents.push(agent.clone());
        Ok(agent)
    }

    /// Returns an agent in this folder, whatever its servers are.
    pub fn any_agent_in(&mut self, workspace: PathBuf) -> Result<Rc<Agent>, acp::Error> {
        let key = self.launcher.key_for(AgentKey { workspace, servers: Vec::new() }).map_err(invalid)?;
        let running = self.agents.iter().find(|agent| agent.key.workspace == key.workspace).cloned();
        running.map_or_else(|| self.agent_for(key), Ok)
    }

    /// Returns a session's channel, and opens one if it has none. A session that is not known goes to the `fallback`.
    pub fn hold(&mut self, id: &SessionId, fallback: AgentKey) -> Result<Rc<OpenSession>, acp::Error> {
        if let Some(open) = self.open.get(id) {
            return Ok(open.clone());
        }
        let agent = self.known.get(id).cloned().map_or_else(|| self.agent_for(fallback), Ok)?;
        self.hold_on(id, agent)
    }

    /// Gives a session a channel to this agent, in place of any that it has.
    pub fn hold_on(&mut self, id: &SessionId, agent: Rc<Agent>) -> Result<Rc<OpenSession>, acp::Error> {
        let open = OpenSession::on(agent)?;
        self.open.insert(id.clone(), open.clone());
        Ok(open)
    }

    /// Closes the channels of idle sessions, since an editor never says that it is done with one. That frees their
    /// memory, and lets other processes have them. The `latest` is kept for the prompt that is likely to follow.
    pub fn close_idle(&mut self, latest: Option<&SessionId>) {
        self.open.retain(|id, open| open.is_in_use() || latest == Some(id));
    }
}
