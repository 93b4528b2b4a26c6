//! The interface on a real agent and store, with no window.

use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use anyhow::{Context, Result};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use zcoder_gui::agent::{self, ClientMode, Resume, SessionManager};
use zcoder_gui::config::Settings;
use zcoder_gui::protocol::{AgentMessage, ClientHandle, OpId, SessionId, Submission, channel};
use zcoder_gui::ui::App;
use zcoder_gui::ui::canvas::frame::{Frame, Viewport};
use zcoder_gui::ui::effect::{Effect, Reply, RequestId};
use zcoder_gui::window::services::Services;

pub struct Driver {
    pub app: App,
    pub session: SessionId,
    link: ClientHandle,
    services: Services,
    replies: Receiver<(RequestId, Reply)>,
    /// Whether the interface's requests reach the services. If not, code stays without colours.
    pub runs_services: bool,
    agent: JoinHandle<Option<String>>,
    runtime: Runtime,
}

impl Driver {
    /// Opens the interface on the newest session.
    pub fn resume(settings: &Settings) -> Result<Self> {
        let runtime = Runtime::new()?;
        let (link, end) = channel();
        let (deliver, replies) = mpsc::channel();
        let exec_policy = agent::exec_policy(settings)?;
        let mut agent = runtime.block_on(async {
            SessionManager::new(settings.clone(), exec_policy, ClientMode::Interactive, end.events.clone())
        });
        agent.resume(Resume::Newest).map_err(anyhow::Error::msg)?;
        Ok(Self {
            app: App::new(agent::initial_status(settings), settings),
            session: SessionId::default(),
            link,
            services: Services::new(settings, None, move |id, reply| _ = deliver.send((id, reply))),
            replies,
            runs_services: true,
            agent: runtime.spawn(agent.serve(end)),
            runtime,
        })
    }

    /// Carries out what the interface has asked for and gives it the answers; `false` if that was nothing.
    pub fn answer(&mut self) -> Result<bool> {
        let effects = self.app.take_effects();
        let now = Instant::now();
        let has_asked = !effects.is_empty();
        for effect in effects {
            match effect {
                Effect::Agent(submission) => self.ask_agent(submission)?,
                Effect::Service(id, request) if self.runs_services => {
                    self.services.request(id, request);
                    let (id, reply) = self.replies.recv()?;
                    self.app.service_reply(id, reply, now);
                }
                _ => {}
            }
        }
        Ok(has_asked)
    }

    fn ask_agent(&mut self, submission: Submission) -> Result<()> {
        let id = self.link.send(submission).ok().context("the agent has gone")?;
        while !self.listen()?.contains(&id) {}
        Ok(())
    }

    /// Waits for the agent's next messages, and returns the ops that they answer.
    pub fn listen(&mut self) -> Result<Vec<OpId>> {
        let mut answered = Vec::new();
        for message in self.runtime.block_on(self.link.receive()).context("the agent has gone")? {
            match &message {
                AgentMessage::Event(event) => self.session.clone_from(&event.session),
                AgentMessage::Reply(reply) => answered.push(reply.id),
                AgentMessage::Accepted(_) => {}
            }
            self.app.receive(message, Instant::now());
        }
        Ok(answered)
    }

    /// The first frame that asks for nothing more.
    pub fn settle(&mut self, viewport: Viewport) -> Result<Frame> {
        loop {
            let frame = self.app.frame(viewport, Instant::now());
            if !self.answer()? {
                return Ok(frame);
            }
        }
    }

    /// Ends the agent, which until then holds the lock on the session.
    pub fn close(self) -> Result<()> {
        drop(self.link);
        Ok(self.runtime.block_on(self.agent).map(drop)?)
    }
}
