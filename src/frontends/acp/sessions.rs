//! The agents behind a connection, one for each workspace and set of MCP servers, and the sessions that they hold.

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
    fn place(&self, asked: AgentKey) -> Result<AgentKey, String>;
    fn launch(&mut self, place: &AgentKey) -> Result<ClientHandle, String>;
}

/// An agent, and what its events have told of it.
pub struct AgentConnection {
    pub place: AgentKey,
    pub link: ClientHandle,
    pub session: SessionId,
    pub status: Status,
    pub plan: Vec<PlanStep>,
    pub is_working: bool,
    /// The ids of the `_zcoder/input` requests whose receipts are to come.
    pub inputs: VecDeque<Value>,
    marks: u64,
}

impl AgentConnection {
    pub fn send(&self, op: Op) -> Result<(), acp::Error> {
        self.link.send(op).map_err(|_| failed("The agent is not responding"))
    }

    pub fn follow(&mut self, Event { session, kind, .. }: &Event, output: &mut Output) {
        self.session.clone_from(session);
        match kind {
            EventKind::Status(status) => {
                // An MCP server lists its prompts only once it has started.
                if status.prompts.listed != self.status.prompts.listed {
                    super::prompt::send(session, [super::updates::commands(status)], output);
                }
                self.status.clone_from(status);
            }
            EventKind::SessionOpened(..) => self.plan.clear(),
            EventKind::Agenda(agenda) => self.plan.clone_from(&agenda.plan),
            EventKind::TurnStarted(_) => self.is_working = true,
            EventKind::TurnEnded { .. } => self.is_working = false,
            EventKind::Receipt(receipt) if let Some(id) = self.inputs.pop_front() => {
                let refusal = |refusal| match refusal {
                    InputRefusal::NoSession(reason) => invalid(reason),
                    InputRefusal::Conflict(reason) => error(QUEUE_REFUSES, reason),
                };
                output.reply(id, receipt.clone().map_err(refusal));
            }
            _ => {}
        }
    }

    /// Sends an op, and returns all that has happened until it was answered. Without an op, it only catches up.
    pub async fn call(&mut self, op: Option<Op>, output: &mut Output) -> Result<Vec<EventKind>, acp::Error> {
        self.marks += 1;
        op.into_iter().chain([Op::Mark(self.marks)]).try_for_each(|op| self.send(op))?;
        let mut happened = Vec::new();
        while !happened.contains(&EventKind::Mark(self.marks)) {
            for event in self.link.receive().await.ok_or_else(|| failed("The agent has ended"))? {
                self.follow(&event, output);
                happened.push(event.kind);
            }
        }
        Ok(happened)
    }

    /// Switches the agent to the `wanted` session, or to a new one for `None`. Fails with the reason if it cannot.
    pub async fn enter(&mut self, wanted: Option<&SessionId>, output: &mut Output) -> Result<(), acp::Error> {
        self.call(None, output).await?;
        if self.is_working {
            return Err(super::busy());
        } else if wanted == Some(&self.session) {
            return Ok(());
        }
        let op = wanted.cloned().map_or(Op::NewSession, Op::OpenSession);
        let refusal = self.call(Some(op), output).await?.into_iter().find_map(|kind| match kind {
            EventKind::Response(Err(reason)) => Some(reason),
            _ => None,
        });
        refusal.map_or(Ok(()), |reason| Err(if wanted.is_some() { invalid(reason) } else { failed(reason) }))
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
        let place = self.launcher.place(asked).map_err(invalid)?;
        if let Some(index) = self.agents.iter().position(|agent| agent.place == place) {
            return Ok(index);
        }
        let link = self.launcher.launch(&place).map_err(failed)?;
        let (session, status, plan, is_working, inputs, marks) = Default::default();
        let agent = AgentConnection { place, link, session, status, plan, is_working, inputs, marks };
        agent.send(Op::Sync)?;
        self.agents.push(agent);
        Ok(self.agents.len() - 1)
    }

    /// Returns the index of an agent in this folder, whatever its servers are.
    pub fn any_agent_in(&mut self, workspace: PathBuf) -> Result<usize, acp::Error> {
        let place = self.launcher.place(AgentKey { workspace, servers: Vec::new() }).map_err(invalid)?;
        match self.agents.iter().position(|agent| agent.place.workspace == place.workspace) {
            Some(index) => Ok(index),
            None => self.agent_for(place),
        }
    }

    /// Makes any agent but `keeper` let go of a session, as it must when the session is loaded with other servers.
    pub async fn release(&mut self, session: &SessionId, keeper: usize, output: &mut Output) -> Result<(), acp::Error> {
        match self.known.get(session).filter(|index| **index != keeper).map(|index| &mut self.agents[*index]) {
            Some(agent) if agent.session == *session => agent.enter(None, output).await,
            _ => Ok(()),
        }
    }
}
