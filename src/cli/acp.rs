//! Runs `--acp`, on local agents or on a remote one.

use std::process::ExitCode;

use anyhow::Result;
use clap::ArgMatches;

use super::agents::Agents;
use super::connect::Connector;
use super::{UsageError, catch_stop_signals, runtime};
use crate::agent::{self, ClientMode};
use crate::config::Settings;
use crate::frontends::acp::{self, AgentKey, Launcher};
use crate::frontends::headless;
use crate::protocol::{self, Capability, ClientHandle};

/// Starts an agent in this process for each workspace that the editor opens.
struct LocalLauncher {
    flags: ArgMatches,
    agents: Agents,
}

impl Launcher for LocalLauncher {
    fn key_for(&self, AgentKey { workspace: asked, servers }: AgentKey) -> Result<AgentKey, String> {
        let workspace = asked.canonicalize().ok().filter(|folder| asked.is_absolute() && folder.is_dir());
        Ok(AgentKey {
            workspace: workspace.ok_or(format!("cwd {asked:?} is not the absolute path of a folder"))?,
            servers,
        })
    }

    fn launch(&mut self, key: &AgentKey) -> Result<ClientHandle, String> {
        let launch = || {
            let mut settings = Settings::resolve_in(&self.flags, &|name| std::env::var_os(name), Some(&key.workspace))?;
            settings.extensions.forwarded.clone_from(&key.servers);
            let exec_policy = agent::exec_policy(&settings)?;
            let (link, agent_handle) = protocol::channel();
            self.agents.start(settings, exec_policy, ClientMode::Adapter, None, agent_handle).map(|()| link)
        };
        launch().map_err(|error| format!("{error:#}"))
    }
}

/// The launcher for `--connect`. The server's workspace is the only one, and it runs only its own MCP servers.
struct RemoteLauncher(Option<ClientHandle>);

impl Launcher for RemoteLauncher {
    fn key_for(&self, _: AgentKey) -> Result<AgentKey, String> {
        Ok(AgentKey::default())
    }

    fn launch(&mut self, _: &AgentKey) -> Result<ClientHandle, String> {
        self.0.take().ok_or("The remote agent is in use".into())
    }
}

pub fn run(settings: Settings, flags: &ArgMatches) -> Result<ExitCode> {
    let runtime = runtime()?;
    let agents = Agents::new(&runtime);
    let mut stops = catch_stop_signals(&runtime)?;
    let serve = async {
        let Some(server) = &settings.remote.server else {
            agent::exec_policy(&settings).map_err(UsageError)?;
            let launcher = LocalLauncher { flags: flags.clone(), agents: agents.clone() };
            return acp::serve(Box::new(launcher), settings.workspace.clone(), true).await;
        };
        let (link, agent_handle) = protocol::channel();
        let mut connector = Connector::new(server, &settings, flags, true, agent_handle)?;
        let has_queue = connector.connect().await?.capabilities.contains(&Capability::Queue);
        agents.spawn(connector.serve());
        acp::serve(Box::new(RemoteLauncher(Some(link))), settings.workspace.clone(), has_queue).await
    };
    let stopped = runtime.spawn(async move {
        stops.recv().await;
        // An editor that reads no more would keep us in a write for ever.
        tokio::spawn(headless::exit_soon());
    });
    let result = runtime.block_on(async {
        tokio::select! {
            result = serve => result,
            _ = stopped => Ok(()),
        }
    });
    agents.finish(runtime);
    result.map(|()| ExitCode::SUCCESS)
}
