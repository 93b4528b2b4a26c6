//! Runs `--acp`, on local agents or on a remote one.

use std::process::ExitCode;

use anyhow::Result;
use clap::ArgMatches;

use super::agents::{Agents, Audience};
use super::connect::Dial;
use super::{Usage, runtime, stops};
use crate::acp::{self, Launcher, Place};
use crate::config::Settings;
use crate::protocol::{self, Capability, ClientEnd};
use crate::{agent, headless};

struct Local {
    flags: ArgMatches,
    agents: Agents,
}

impl Launcher for Local {
    fn place(&self, Place { workspace: asked, servers }: Place) -> Result<Place, String> {
        let workspace = asked.canonicalize().ok().filter(|folder| asked.is_absolute() && folder.is_dir());
        Ok(Place {
            workspace: workspace.ok_or(format!("cwd {asked:?} is not the absolute path of a folder"))?,
            servers,
        })
    }

    fn launch(&mut self, place: &Place) -> Result<ClientEnd, String> {
        let launch = || {
            let mut settings =
                Settings::resolve_in(&self.flags, &|name| std::env::var_os(name), Some(&place.workspace))?;
            settings.extensions.forwarded.clone_from(&place.servers);
            let (safeguards, (link, agent_end)) = (agent::safeguards(&settings)?, protocol::link());
            self.agents.start(settings, safeguards, Audience::Adapter, None, agent_end).map(|()| link)
        };
        launch().map_err(|error| format!("{error:#}"))
    }
}

/// The server's workspace is the only place, and it runs only its own MCP servers.
struct Remote(Option<ClientEnd>);

impl Launcher for Remote {
    fn place(&self, _: Place) -> Result<Place, String> {
        Ok(Place::default())
    }

    fn launch(&mut self, _: &Place) -> Result<ClientEnd, String> {
        self.0.take().ok_or("The remote agent is in use".into())
    }
}

pub fn run(settings: Settings, flags: &ArgMatches) -> Result<ExitCode> {
    let runtime = runtime()?;
    let (agents, mut stops) = (Agents::new(&runtime), stops(&runtime)?);
    let serve = async {
        let Some(server) = &settings.remote.server else {
            agent::safeguards(&settings).map_err(Usage)?;
            let launcher = Local { flags: flags.clone(), agents: agents.clone() };
            return acp::serve(Box::new(launcher), settings.workspace.clone(), true).await;
        };
        let (link, agent_end) = protocol::link();
        let mut dial = Dial::new(server, &settings, flags, true, agent_end)?;
        let has_queue = dial.connect().await?.capabilities.contains(&Capability::Queue);
        agents.spawn(dial.serve());
        acp::serve(Box::new(Remote(Some(link))), settings.workspace.clone(), has_queue).await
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
