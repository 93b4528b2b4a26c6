//! Starts agents on the runtime, and winds them up at the end.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};
use tokio::task::JoinHandle;

use crate::agent::{ClientMode, Resume, SessionManager};
use crate::config::Settings;
use crate::protocol::AgentHandle;
use crate::tools::ExecPolicy;

/// How long a turn gets to wind up at exit.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// The agents that this process has started, kept so that it can wait for them at exit.
#[derive(Clone)]
pub struct Agents {
    pub runtime: Handle,
    running: Arc<Mutex<Vec<JoinHandle<Option<String>>>>>,
}

impl Agents {
    pub fn new(runtime: &Runtime) -> Self {
        Self { runtime: runtime.handle().clone(), running: Arc::default() }
    }

    /// Starts an agent. Fails if the session cannot be resumed.
    pub fn start(
        &self,
        settings: Settings,
        exec_policy: ExecPolicy,
        client_mode: ClientMode,
        resume: Option<Resume>,
        agent_handle: AgentHandle,
    ) -> Result<()> {
        super::logging::hide(&settings.keys);
        let events = agent_handle.events.clone();
        let new = move || SessionManager::new(settings, exec_policy, client_mode, events);
        match resume {
            // The store opens while the window does.
            None => self.spawn(async move { new().serve(agent_handle).await }),
            Some(which) => {
                let _runtime_context = self.runtime.enter();
                let mut agent = new();
                agent.resume(which).map_err(anyhow::Error::msg)?;
                self.spawn(agent.serve(agent_handle))
            }
        }
        Ok(())
    }

    /// Runs `agent`, which ends with the command that resumes its session.
    pub fn spawn(&self, agent: impl Future<Output = Option<String>> + Send + 'static) {
        self.running.lock().push(self.runtime.spawn(agent));
    }

    /// Waits for the agents, whose clients have hung up, which tells them to stop. Returns how to resume the last one's
    /// session, if that is saved.
    pub fn finish(self, runtime: Runtime) -> Option<String> {
        let tasks = std::mem::take(&mut *self.running.lock());
        let all = async {
            let mut last = None;
            for task in tasks {
                last = task.await.ok().flatten();
            }
            last
        };
        let command = runtime.block_on(async { tokio::time::timeout(SHUTDOWN_TIMEOUT, all).await });
        runtime.shutdown_background();
        command.ok()?.map(|command| format!("To continue this session, run:\n{command}"))
    }
}
