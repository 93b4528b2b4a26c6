//! The requests that open, prompt, steer and list sessions.
//!
//! Each takes its session's channel at once, in the order in which the requests have come. It returns a future for the
//! rest, which replies unless it fails, and which runs beside those of other requests.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use agent_client_protocol_schema::v1 as acp;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep_until};

use super::channel::Channel;
use super::content::{self, QUEUE_REFUSES};
use super::replay::replay;
use super::rpc::{Output, busy, error, failed, invalid, parse};
use super::servers::{self, Forwarded};
use super::sessions::{Agent, AgentKey, OpenSession, Sessions};
use super::{prompt, updates};
use crate::protocol::*;

const COMMAND_LIST_DELAYS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

/// What is left to do for a request that has been accepted.
pub type Pending = LocalBoxFuture<'static, Result<(), acp::Error>>;

/// What the requests of one connection share.
#[derive(Clone)]
pub struct SessionRequests {
    sessions: Rc<RefCell<Sessions>>,
    output: Output,
}

impl SessionRequests {
    pub fn new(sessions: Sessions, output: Output) -> Self {
        Self { sessions: Rc::new(RefCell::new(sessions)), output }
    }

    pub fn create(self, id: Value, mut params: Value) -> Result<Pending, acp::Error> {
        let forwarded = servers::take(&mut params);
        let acp::NewSessionRequest { cwd, .. } = parse(params)?;
        let key = AgentKey { workspace: cwd, servers: forwarded.servers.clone() };
        let open = OpenSession::on(self.sessions.borrow_mut().agent_for(key.clone())?)?;
        let pending = async move {
            let _selected = open.channel.enter(None).await?;
            let session = open.channel.state().session.clone();
            self.note_opened(&session, &open.agent, key, forwarded);
            self.sessions.borrow_mut().open.insert(session.clone(), open.clone());
            self.sessions.borrow_mut().close_idle(Some(&session));
            self.output.reply(id, Ok(acp::NewSessionResponse::new(session.0)));
            self.announce_commands(&open.channel);
            Ok(())
        };
        Ok(pending.boxed_local())
    }

    pub fn load(self, id: Value, mut params: Value) -> Result<Pending, acp::Error> {
        let forwarded = servers::take(&mut params);
        let acp::LoadSessionRequest { cwd, session_id, .. } = parse(params)?;
        let session = SessionId(session_id.to_string());
        let key = AgentKey { workspace: cwd, servers: forwarded.servers.clone() };
        let mut sessions = self.sessions.borrow_mut();
        let agent = sessions.agent_for(key.clone())?;
        let (open, left) = match sessions.open.get(&session) {
            Some(open) if Rc::ptr_eq(&open.agent, &agent) => (open.clone(), None),
            Some(open) if open.is_in_use() => return Err(busy()),
            left => {
                let left = left.cloned();
                (sessions.hold_on(&session, agent)?, left)
            }
        };
        drop(sessions);
        Ok(self.in_session(session, open, async move |requests, session, open| {
            // A session that is loaded with other servers has to be let go of by the agent that had it.
            if let Some(left) = left {
                drop(left.channel.enter(None).await?);
            }
            let _selected = open.channel.enter(Some(session)).await?;
            requests.note_opened(session, &open.agent, key, forwarded);
            replay(&open.channel, &requests.output).await?;
            requests.output.reply(id, Ok(acp::LoadSessionResponse::new()));
            requests.announce_commands(&open.channel);
            Ok(())
        }))
    }

    pub fn prompt(self, id: Value, params: Value) -> Result<Pending, acp::Error> {
        let request: acp::PromptRequest = parse(params)?;
        let session = SessionId(request.session_id.to_string());
        let last_key = self.sessions.borrow().last_key.clone();
        let open = self.sessions.borrow_mut().hold(&session, last_key)?;
        let earlier_cancels = open.cancels.get();
        Ok(self.in_session(session, open, async move |requests, session, open| {
            let channel = &open.channel;
            let selected = channel.enter(Some(session)).await?;
            requests.sessions.borrow_mut().known.insert(session.clone(), open.agent.clone());
            let before = channel.state().status.clone();
            // A cancel may come while the pictures are decoded.
            let content = content::prompt(&request.prompt, &before).await;
            if open.cancels.get() != earlier_cancels {
                requests.output.reply(id, Ok(acp::PromptResponse::new(acp::StopReason::Cancelled)));
                return Ok(());
            }
            // An MCP server may have listed its prompts while the session had no channel.
            if channel.follow_commands() && !before.prompts.listed.is_empty() {
                prompt::send(session, [updates::commands(&before)], &requests.output);
            }
            let (op, pictures) = content?;
            let is_command = matches!(op, Op::Command(_));
            let warnings = requests.sessions.borrow_mut().warnings.remove(session).unwrap_or_default();
            let result = channel.start_prompt(op, pictures, &warnings)?;
            drop(selected);
            let result = result.await;
            if is_command && has_other_model(&before, &channel.state().status) {
                adopt_model(&open.agent, session).await?;
            }
            requests.output.reply(id, result);
            Ok(())
        }))
    }

    /// Runs a request in a session, and then closes the channels that are no longer needed.
    fn in_session(
        self,
        session: SessionId,
        open: Rc<OpenSession>,
        request: impl AsyncFnOnce(&Self, &SessionId, &OpenSession) -> Result<(), acp::Error> + 'static,
    ) -> Pending {
        let pending = async move {
            let result = request(&self, &session, &open).await;
            let has_entered = open.channel.state().session == session;
            drop(open);
            self.sessions.borrow_mut().close_idle(has_entered.then_some(&session));
            result
        };
        pending.boxed_local()
    }

    pub fn cancel(&self, params: &Value) {
        let session = SessionId(params["sessionId"].as_str().unwrap_or_default().to_owned());
        if let Some(open) = self.sessions.borrow().open.get(&session) {
            open.cancels.update(|cancels| cancels + 1);
            open.channel.cancel(&session);
        }
    }

    /// Takes the editor's answer to the prompt that has asked for it.
    pub fn answer(&self, id: &Value, result: &Value) {
        for open in self.sessions.borrow().open.values() {
            open.channel.answer(id, result);
        }
    }

    /// Lists the saved sessions of one folder, newest first.
    pub fn list(self, id: Value, params: Value) -> Result<Pending, acp::Error> {
        // Every parameter is optional, so a client may send none.
        let request: Option<acp::ListSessionsRequest> = parse(params)?;
        let last_folder = || self.sessions.borrow().last_key.workspace.clone();
        let cwd: PathBuf = request.and_then(|request| request.cwd).unwrap_or_else(last_folder);
        let agent = self.sessions.borrow_mut().any_agent_in(cwd.clone())?;
        let pending = async move {
            agent.first.ask(Op::ListSessions).await?.map_err(|failure| failed(failure.to_string()))?;
            let describe = |session: &SessionSummary| {
                acp::SessionInfo::new(session.id.0.clone(), &cwd).title(shown_title(&session.title).to_owned())
            };
            let saved = agent.first.state().sessions.iter().map(describe).collect();
            self.output.reply(id, Ok(acp::ListSessionsResponse::new(saved)));
            Ok(())
        };
        Ok(pending.boxed_local())
    }

    pub fn input(self, id: Value, params: Value) -> Result<Pending, acp::Error> {
        let request = content::input_request(&params)?;
        let sessions = self.sessions.borrow();
        let agent = sessions.known.get(&request.session);
        let agent = agent.ok_or_else(|| invalid("The session has not been created or loaded on this connection"))?;
        // Any channel can ask about the queue of an idle session.
        let channel = sessions.open.get(&request.session).map_or(&agent.first, |open| &open.channel).clone();
        drop(sessions);
        let pending = async move {
            self.output.reply(id, receipt(channel.ask(Op::Input(request)).await?));
            Ok(())
        };
        Ok(pending.boxed_local())
    }

    /// Notes a session's agent, and keeps a warning for each of the editor's MCP servers that it does not use.
    fn note_opened(&self, session: &SessionId, agent: &Rc<Agent>, asked: AgentKey, forwarded: Forwarded) {
        let Forwarded { servers, mut warnings } = forwarded;
        for server in servers.iter().filter(|server| !agent.key.servers.contains(server)) {
            warnings.push(servers::left_out(&server.name, "a remote agent uses only those of its own machine"));
        }
        let sessions = &mut *self.sessions.borrow_mut();
        sessions.warnings.insert(session.clone(), warnings);
        sessions.known.insert(session.clone(), agent.clone());
        sessions.last_key = asked;
    }

    /// Sends the list of commands, after the reply that opens a session. Zed loses a list that comes before it has
    /// built the session's view, and then refuses every command. Nothing tells when that is done, so the list is
    /// repeated.
    fn announce_commands(&self, channel: &Rc<Channel>) {
        channel.follow_commands();
        let session = channel.state().session.clone();
        let mut commands = updates::commands(&channel.state().status);
        prompt::send(&session, [commands.clone()], &self.output);
        let opened = Instant::now();
        let channel = Rc::downgrade(channel);
        let output = self.output.clone();
        spawn_local(async move {
            for delay in COMMAND_LIST_DELAYS {
                sleep_until(opened + delay).await;
                if let Some(channel) = channel.upgrade() {
                    commands = updates::commands(&channel.state().status);
                }
                prompt::send(&session, [commands.clone()], &output);
            }
        });
    }
}

/// Returns whether a command has chosen another model, or changed how it is reached or used.
fn has_other_model(before: &Status, after: &Status) -> bool {
    let is_same = before.provider == after.provider
        && before.server == after.server
        && before.model == after.model
        && before.context_window == after.context_window;
    !is_same && after.capabilities.contains(&Capability::ChooseModel)
}

/// Makes a session's model the one of all that are opened later, itself included. A new channel gets the model of the
/// agent's first, and a new session that of the one which its channel leaves.
async fn adopt_model(agent: &Agent, session: &SessionId) -> Result<(), acp::Error> {
    drop(agent.first.enter(Some(session)).await?);
    agent.first.enter(None).await.map(drop)
}

fn receipt(result: OpResult) -> Result<InputAnswer, acp::Error> {
    match result {
        Ok(OpOutput::Receipt(Ok(answer))) => Ok(answer),
        Ok(OpOutput::Receipt(Err(InputRefusal::NoSession(reason)))) => Err(invalid(reason)),
        Ok(OpOutput::Receipt(Err(InputRefusal::Conflict(reason)))) => Err(error(QUEUE_REFUSES, reason)),
        Err(failure) => Err(error(QUEUE_REFUSES, failure.to_string())),
        Ok(_) => Err(error(QUEUE_REFUSES, "The agent gave no receipt")),
    }
}
