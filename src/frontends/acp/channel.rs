//! One channel to an agent, with the task that follows its messages while requests wait for them.

use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use agent_client_protocol_schema::v1 as acp;
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard, oneshot, watch};
use tokio::task::{JoinHandle, spawn_local};

use super::prompt::{self, Prompt, PromptResult};
use super::rpc::{Output, busy, failed, invalid};
use super::updates;
use crate::protocol::*;

const AGENT_ENDED: &str = "The agent has ended";

/// The means to send ops on a channel, and what its events have told.
pub struct AgentConnection {
    link: Rc<ClientHandle>,
    pub state: ClientState,
}

impl AgentConnection {
    pub fn send(&self, op: impl Into<Submission>) -> Result<OpId, acp::Error> {
        self.link.send(op).map_err(|_| failed("The agent is not responding"))
    }
}

/// Takes each of the agent's messages to whoever waits for it.
struct Follower {
    agent: AgentConnection,
    output: Output,
    /// The first op, until it is answered. Before that, the state does not say which session is selected.
    sync: Option<OpId>,
    /// The session that the editor knows this channel by, once it has been entered.
    session: Option<SessionId>,
    replies: HashMap<OpId, oneshot::Sender<OpResult>>,
    prompt: Option<(Prompt, oneshot::Sender<PromptResult>)>,
    is_ready: watch::Sender<bool>,
}

impl Follower {
    fn follow(&mut self, message: AgentMessage) {
        if let AgentMessage::Event(event) = &message {
            // An MCP server lists its prompts only once it has started, and command files can change.
            let known = &self.agent.state.status;
            if let EventKind::Status(status) = &event.kind
                && (status.prompts.listed != known.prompts.listed || status.custom_commands != known.custom_commands)
                && self.session.as_ref() == Some(&event.session)
            {
                prompt::send(&event.session, [updates::commands(status)], &self.output);
            }
            self.agent.state.fold(event);
        }
        // In both cases below, the request is gone only if the connection is.
        if let Some(result) =
            self.prompt.as_mut().and_then(|(prompt, _)| prompt.follow(&message, &self.agent, &self.output))
            && let Some((_, request)) = self.prompt.take()
        {
            let _ = request.send(result);
        }
        if let AgentMessage::Reply(OpReply { id, result }) = message {
            self.sync.take_if(|sync| *sync == id);
            if let Some(request) = self.replies.remove(&id) {
                let _ = request.send(result);
            }
        }
        // A remote agent that is out of reach would not answer until it is back.
        self.is_ready.send_replace(self.sync.is_none() || self.agent.state.status.connection == Connection::Lost);
    }

    /// Fails all that waits for the agent.
    fn end(&mut self) {
        self.replies.clear();
        self.prompt = None;
        self.is_ready.send_replace(true);
    }
}

async fn pump(link: Rc<ClientHandle>, follower: Rc<RefCell<Follower>>) {
    while let Some(messages) = link.receive().await {
        for message in messages {
            follower.borrow_mut().follow(message);
        }
    }
    follower.borrow_mut().end();
}

/// A channel, which has one session selected. Dropping it lets the agent close that session.
pub struct Channel {
    follower: Rc<RefCell<Follower>>,
    /// Held from selecting a session until the request is done with it, or has started its prompt.
    selection: Mutex<()>,
    pump: JoinHandle<()>,
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.pump.abort();
    }
}

impl Channel {
    pub fn new(link: ClientHandle, output: Output) -> Result<Self, acp::Error> {
        let link = Rc::new(link);
        let agent = AgentConnection { link: link.clone(), state: ClientState::default() };
        let follower = Rc::new(RefCell::new(Follower {
            sync: Some(agent.send(Op::Sync)?),
            agent,
            output,
            session: None,
            replies: HashMap::new(),
            prompt: None,
            is_ready: watch::Sender::new(false),
        }));
        Ok(Self { pump: spawn_local(pump(link, follower.clone())), follower, selection: Mutex::default() })
    }

    /// Opens a further channel to the same agent, unless that serves only one.
    pub fn open_another(&self) -> Option<Result<Self, acp::Error>> {
        let follower = self.follower.borrow();
        Some(Self::new(follower.agent.link.open_another()?, follower.output.clone()))
    }

    /// Returns the state so far. It must not be held across an `await`.
    pub fn state(&self) -> Ref<'_, ClientState> {
        Ref::map(self.follower.borrow(), |follower| &follower.agent.state)
    }

    /// Sends an op, and waits for its result.
    pub async fn ask(&self, op: Op) -> Result<OpResult, acp::Error> {
        let (sender, result) = oneshot::channel();
        let id = self.follower.borrow().agent.send(op)?;
        self.follower.borrow_mut().replies.insert(id, sender);
        result.await.map_err(|_| failed(AGENT_ENDED))
    }

    /// Selects the `wanted` session, or a new one for `None`. It stays selected for as long as the guard is held.
    pub async fn enter(&self, wanted: Option<&SessionId>) -> Result<MutexGuard<'_, ()>, acp::Error> {
        let guard = self.selection.lock().await;
        let mut is_ready = self.follower.borrow().is_ready.subscribe();
        // The sender is ours, and so outlives this.
        let _ = is_ready.wait_for(|is_ready| *is_ready).await;
        if self.follower.borrow().prompt.is_some() || self.state().is_working() {
            return Err(busy());
        }
        if wanted != Some(&self.state().session) {
            match self.ask(wanted.cloned().map_or(Op::NewSession, Op::OpenSession)).await? {
                Ok(_) => {}
                Err(OpError::Busy) => return Err(busy()),
                Err(refusal) if wanted.is_some() => return Err(invalid(refusal.to_string())),
                Err(failure) => return Err(failed(failure.to_string())),
            }
        }
        Ok(guard)
    }

    /// Has the editor hear when the commands of the selected session change. Returns whether it has not so far.
    pub fn follow_commands(&self) -> bool {
        let session = Some(self.state().session.clone());
        std::mem::replace(&mut self.follower.borrow_mut().session, session.clone()) != session
    }

    /// Starts a prompt in the selected session. The future waits for its result.
    pub fn start_prompt(
        &self,
        op: Op,
        pictures: Vec<Attachment>,
        warnings: &[Notice],
    ) -> Result<impl Future<Output = PromptResult> + use<>, acp::Error> {
        let follower = &mut *self.follower.borrow_mut();
        for picture in pictures {
            follower.agent.send(Op::Attach(picture).in_session(&follower.agent.state.session))?;
        }
        let (sender, result) = oneshot::channel();
        follower.prompt = Some((Prompt::start(op, warnings, &follower.agent, &follower.output)?, sender));
        Ok(async { result.await.map_err(|_| failed(AGENT_ENDED))? })
    }

    /// Cancels the running prompt, if it is that of this session.
    pub fn cancel(&self, session: &SessionId) {
        let Follower { prompt, agent, .. } = &mut *self.follower.borrow_mut();
        if let Some((prompt, _)) = prompt.as_mut().filter(|(prompt, _)| prompt.session == *session) {
            prompt.cancel(agent);
        }
    }

    /// Takes the editor's answer to a request for permission, if the running prompt has made that request.
    pub fn answer(&self, id: &Value, result: &Value) {
        let Follower { prompt, agent, .. } = &mut *self.follower.borrow_mut();
        if let Some((prompt, _)) = prompt {
            prompt.answer(id, result, agent);
        }
    }
}
