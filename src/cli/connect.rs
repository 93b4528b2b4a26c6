//! Puts a remote agent in the place of a local one.

use anyhow::Result;
use clap::ArgMatches;

use super::resumption;
use super::server::read_token;
use crate::agent::{Resume, agent_commands};
use crate::config::{Host, Settings, own_program};
use crate::frontends::remote::client::{Client, Start, initial_status};
use crate::protocol::{AgentHandle, Capability, SessionId, Status};

/// The flags that `--connect` refuses. They decide a policy, which only the server can. Leaving them without effect
/// would mislead.
pub const POLICY_FLAGS: [&str; 5] = ["yes", "sandbox", "deny-commands", "read-only", "edit_policy"];

/// Connects to a remote agent, and serves a local client from it.
pub struct Connector {
    client: Client,
    agent_handle: AgentHandle,
    start: Start,
    /// What follows the session's id in the command that resumes it.
    arguments: Vec<String>,
}

impl Connector {
    pub fn new(
        server: &Host,
        settings: &Settings,
        flags: &ArgMatches,
        can_ask: bool,
        agent_handle: AgentHandle,
    ) -> Result<Self> {
        let status = initial_status(server, agent_commands());
        let client =
            Client::new(server, read_token(settings)?, settings, status, can_ask, agent_handle.events.clone())?;
        let start = match resumption(flags) {
            Some(Resume::Session(id) | Resume::Selected(id)) => Start::Session(id),
            Some(Resume::Newest | Resume::LastUsed) => Start::Newest,
            // The flags rule this out.
            Some(Resume::InWorktree(_)) => Start::New,
            None if flags.get_flag("acp") => Start::Selected,
            None => Start::New,
        };
        let file = std::path::absolute(settings.remote.token_file.clone().unwrap_or_default())?;
        let mut arguments = settings.remote.connect_arguments();
        arguments.extend(["--token-file".into(), file.display().to_string()]);
        Ok(Self { client, agent_handle, start, arguments })
    }

    /// Connects without retrying, for a client that cannot show that it is waiting.
    pub async fn connect(&mut self) -> Result<Status> {
        let status = self.client.connect(self.start.clone(), false).await?;
        if !status.capabilities.contains(&Capability::LiveSessions) {
            // The client has to find further channels refused even before `serve` has begun.
            self.agent_handle.joiners = None;
        }
        Ok(status)
    }

    /// Tries to connect until it succeeds. Returns `false` if the client has left first.
    pub async fn keep_trying(&mut self) -> Result<bool> {
        tokio::select! {
            connected = self.client.connect(self.start.clone(), true) => connected.map(|_| true),
            () = self.agent_handle.abandoned() => Ok(false),
        }
    }

    /// Serves the client until it leaves. Returns the command that resumes the session, unless that is empty.
    pub async fn serve(self) -> Option<String> {
        let SessionId(session) = self.client.serve(self.agent_handle).await?;
        let program = own_program();
        shlex::try_join([&program, "--resume", &session].into_iter().chain(self.arguments.iter().map(String::as_str)))
            .ok()
    }
}
