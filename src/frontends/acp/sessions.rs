//! The agents behind a connection, one for each workspace and set of MCP servers, and the sessions that they hold.

use futures_util::future::select_all;
use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use agent_client_protocol_schema::v1 as acp;
use serde_json::Value;

use super::content::QUEUE_REFUSES;
use super::rpc::{Output, error, failed, invalid};
use crate::config::ForwardedServer;
use crate::protocol::*;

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

/// An agent, and what its events have told of it.
pub struct AgentConnection {
    pub key: AgentKey,
    pub link: ClientHandle,
    pub state: ClientState,
    /// The first op, until it is answered. Before that, `state` does not say which session the agent has open.
    pub sync: Option<OpId>,
    /// The id of the `_zcoder/input` request that each op's receipt answers.
    pub inputs: HashMap<OpId, Value>,
    pub has_ended: bool,
}

impl AgentConnection {
    pub fn send(&self, op: impl Into<Submission>) -> Result<OpId, acp::Error> {
        self.link.send(op).map_err(|_| failed("The agent is not responding"))
    }

    pub fn follow(&mut self, message: &AgentMessage, output: &mut Output) {
        match message {
            AgentMessage::Event(event) => {
                // An MCP server lists its prompts only once it has started.
                if let EventKind::Status(status) = &event.kind
                    && status.prompts.listed != self.state.status.prompts.listed
                {
                    super::prompt::send(&event.session, [super::updates::commands(status)], output);
                }
                self.state.fold(event);
            }
            AgentMessage::Reply(OpReply { id, result }) => {
                self.sync.take_if(|sync| sync == id);
                if let Some(request) = self.inputs.remove(id) {
                    output.reply(request, receipt(result));
                }
            }
            AgentMessage::Accepted(_) => {}
        }
    }
}

fn receipt(result: &OpResult) -> Result<&InputAnswer, acp::Error> {
    match result {
        Ok(OpOutput::Receipt(Ok(answer))) => Ok(answer),
        Ok(OpOutput::Receipt(Err(InputRefusal::NoSession(reason)))) => Err(invalid(reason)),
        Ok(OpOutput::Receipt(Err(InputRefusal::Conflict(reason)))) => Err(error(QUEUE_REFUSES, reason)),
        Err(failure) => Err(error(QUEUE_REFUSES, failure.to_string())),
        Ok(_) => Err(error(QUEUE_REFUSES, "The agent gave no receipt")),
    }
}

/// The agents of one connection, and which of them holds each session.
pub struct Sessions {
    launcher: Box<dyn Launcher>,
    pub agents: Vec<AgentConnection>,
    /// The sessions that were created or loaded on this connection, each with the index of its agent.
    pub known: HashMap<SessionId, usize>,
}

impl Sessions {
    pub fn new(launcher: Box<dyn Launcher>) -> Self {
        Self { launcher, agents: Vec::new(), known: HashMap::new() }
    }

    /// Returns the index of the agent with this key, and launches it if there is none.
    pub fn agent_for(&mut self, asked: AgentKey) -> Result<usize, acp::Error> {
        let key = self.launcher.key_for(asked).map_err(invalid)?;
        if let Some(index) = self.agents.iter().position(|agent| agent.key == key) {
            return Ok(index);
        }
        let link = self.launcher.launch(&key).map_err(failed)?;
        let mut agent = AgentConnection {
            key,
            link,
            state: ClientState::default(),
            sync: None,
            inputs: HashMap::new(),
            has_ended: false,
        };
        agent.sync = Some(agent.send(Op::Sync)?);
        self.agents.push(agent);
        Ok(self.agents.len() - 1)
    }

    /// Returns the index of an agent in this folder, whatever its servers are.
    pub fn any_agent_in(&mut self, workspace: PathBuf) -> Result<usize, acp::Error> {
        let key = self.launcher.key_for(AgentKey { workspace, servers: Vec::new() }).map_err(invalid)?;
        match self.agents.iter().position(|agent| agent.key.workspace == key.workspace) {
            Some(index) => Ok(index),
            None => self.agent_for(key),
        }
    }

    /// Waits for messages from any agent, and returns them with its index. They are `None` if that agent has ended.
    pub async fn receive(&self) -> (usize, Option<VecDeque<AgentMessage>>) {
        let living = self.agents.iter().enumerate().filter(|(_, agent)| !agent.has_ended);
        let receiving: Vec<_> =
            living.map(|(index, agent)| Box::pin(async move { (index, agent.link.receive().await) })).collect();
        if receiving.is_empty() {
            return std::future::pending().await;
        }
        select_all(receiving).await.0
    }
}
