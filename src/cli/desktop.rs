//! Opens a window: on which workspace, with whose environment, or not at all if `--toggle` finds one.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::ArgMatches;

use super::agents::{Agents, Audience};
use super::connect::Dial;
use super::{Usage, resumption, runtime, stops};
use crate::config::Settings;
use crate::protocol::{self, AgentEnd, Notice};
use crate::remote::client;
use crate::ui::keys;
use crate::ui::look::Look;
use crate::window::instances::Instances;
use crate::window::{self, HeadStart, Launch, Project, Remote};
use crate::workspace::environment;
use crate::{agent, services};

fn resolve(flags: &ArgMatches, workspace: &Path) -> Result<Settings> {
    Ok(Settings::resolve_in(flags, &environment::variable, Some(workspace))?)
}

fn project(settings: &Settings) -> (Project, AgentEnd) {
    let (link, agent_end) = protocol::link();
    let status =
        settings.remote.server.as_ref().map_or_else(|| agent::initial_status(settings), client::initial_status);
    (Project { status, settings: settings.clone(), link }, agent_end)
}

/// A mistake that only a window cares about stops only a window.
fn check(settings: &Settings) -> Result<()> {
    keys::rebind(&settings.window.rebindings).map_err(|mistake| Usage(anyhow!(mistake)))?;
    if let Some((name, origin)) = &settings.window.theme {
        let look = Look { themes: services::recall(settings.home.as_deref()).themes, ..Look::new(settings) };
        look.named(name).map_err(|mistake| Usage(anyhow!("{origin}: {mistake}")))?;
    }
    Ok(())
}

/// It has to be called before there is another thread.
fn take_activation_token() -> Option<String> {
    let tokens = ["XDG_ACTIVATION_TOKEN", "DESKTOP_STARTUP_ID"].map(|name| {
        let token = std::env::var(name).ok().filter(|token| !token.is_empty());
        // SAFETY: no other thread exists yet. A token serves once, so no command may inherit it.
        unsafe { std::env::remove_var(name) };
        token
    });
    tokens.into_iter().flatten().next()
}

/// What the agent still waits for when the window opens.
enum Pending {
    Nothing,
    Login(AgentEnd),
    Server(Box<Dial>),
}

pub fn run(mut settings: Settings, flags: &ArgMatches) -> Result<ExitCode> {
    let (activation_token, toggles) = (take_activation_token(), flags.get_flag("toggle"));
    let has_terminal = io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
    // A desktop starts programs in the home folder, and with the terminal type of the console at most.
    let is_from_desktop = flags.get_flag("desktop")
        || (!has_terminal
            && std::env::var("TERM").ok().is_none_or(|kind| ["", "linux", "dumb"].contains(&kind.as_str())));
    let is_named = settings.workspace_is_named || settings.remote.server.is_some();
    let takes_last =
        !is_named && (toggles || flags.get_flag("desktop") || (is_from_desktop && settings.is_everything()));

    // The lock keeps two presses from starting two windows.
    let found =
        Instances::open().and_then(|instances| Ok((toggles.then(|| instances.lock("start")).transpose()?, instances)));
    let (alone, instances) = match found {
        Ok((alone, instances)) => (alone, Some(instances)),
        Err(error) if toggles => return Err(error).context("--toggle needs a private folder for its socket"),
        Err(_) => (None, None),
    };
    let wanted = is_named.then(|| settings.place());
    if let Some(instances) = instances.as_ref().filter(|_| toggles)
        && instances.toggle(wanted.as_deref(), activation_token.as_deref().unwrap_or_default())?
    {
        return Ok(ExitCode::SUCCESS);
    }
    let last = settings
        .home
        .as_deref()
        .filter(|_| takes_last)
        .and_then(|home| services::recent_projects(home).ok()?.into_iter().next());
    if let Some(last) = &last {
        settings = resolve(flags, last)?;
    }
    check(&settings)?;
    let registration = instances.and_then(|instances| instances.register(&settings.place()).ok());
    drop(alone);

    let (head_start, runtime) = (HeadStart::new(&settings), runtime()?);
    let (agents, mut stops, (first, agent_end)) = (Agents::new(&runtime), stops(&runtime)?, project(&settings));
    let pending = match &settings.remote.server {
        Some(server) => Pending::Server(Dial::new(server, &settings, flags, true, agent_end)?.into()),
        None if is_from_desktop && std::env::var_os("SHELL").is_some() => Pending::Login(agent_end),
        None => {
            let safeguards = agent::safeguards(&settings).map_err(Usage)?;
            agents
                .start(settings.clone(), safeguards, Audience::Present, resumption(flags), agent_end)
                .map(|()| Pending::Nothing)?
        }
    };
    let (own_flags, own_agents) = (flags.clone(), agents.clone());
    let open = Box::new(move |workspace: &Path| {
        let settings = resolve(&own_flags, workspace)?;
        let (safeguards, (project, agent_end)) = (agent::safeguards(&settings)?, project(&settings));
        own_agents.start(settings, safeguards, Audience::Present, None, agent_end).map(|()| project)
    });
    let launch =
        Launch { project: first, asks_for_project: takes_last && last.is_none(), registration, activation_token, open };
    let result = window::run(head_start, launch, |window| {
        match pending {
            Pending::Nothing => {}
            Pending::Login(agent_end) => {
                _ = runtime.spawn(start_after_login(settings, flags.clone(), agents.clone(), agent_end, window.clone()))
            }
            Pending::Server(dial) => agents.spawn(connect(*dial, window.clone())),
        }
        runtime.spawn(async move {
            stops.recv().await;
            window.close(Ok(()));
        });
    });
    // The launching terminal may be gone.
    agents.finish(runtime).into_iter().for_each(|text| _ = writeln!(io::stdout(), "{text}"));
    result.map(|()| ExitCode::SUCCESS)
}

async fn connect(mut dial: Dial, window: Remote) -> Option<String> {
    let is_wanted = dial.keep_trying().await.map_err(|error| window.close(Err(error))).ok()?;
    if is_wanted { dial.serve().await } else { None }
}

/// The window is open meanwhile, and what the user sends waits in the link.
async fn start_after_login(early: Settings, flags: ArgMatches, agents: Agents, agent_end: AgentEnd, window: Remote) {
    let settings = environment::take_from_login_shell()
        .await
        .and_then(|()| resolve(&flags, &early.workspace))
        .unwrap_or_else(|error| {
            window.notify(Notice::error(format!("The login shell's variables are not in force: {error:#}")));
            early
        });
    window.reconfigure(settings.clone());
    let started = agent::safeguards(&settings)
        .and_then(|safeguards| agents.start(settings, safeguards, Audience::Present, resumption(&flags), agent_end));
    if started.is_err() {
        window.close(started);
    }
}

pub fn screenshot(mut settings: Settings, file: &Path, flags: &ArgMatches) -> Result<ExitCode> {
    check(&settings)?;
    settings.warmup = false;
    let (runtime, (project, agent_end)) = (runtime()?, project(&settings));
    let (agents, safeguards) = (Agents::new(&runtime), agent::safeguards(&settings).map_err(Usage)?);
    agents.start(settings, safeguards, Audience::Camera, resumption(flags), agent_end)?;
    let (size, scale) = (flags.get_one("size").copied(), flags.get_one("scale").copied());
    let result = window::screenshot::take(project, file, size.unwrap_or(window::USUAL_SIZE), scale.unwrap_or(1.0));
    agents.finish(runtime);
    result.map(|()| ExitCode::SUCCESS)
}
