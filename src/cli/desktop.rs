//! Opens a window: on which workspace, with whose environment, or not at all if `--toggle` finds one.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::ArgMatches;

use super::agents::Agents;
use super::connect::Connector;
use super::{MAX_SCREENSHOT_SIDE, UsageError, catch_stop_signals, resumption, runtime};
use crate::agent::{self, ClientMode};
use crate::config::Settings;
use crate::frontends::remote::client;
use crate::protocol::{self, AgentHandle, Notice};
use crate::ui::appearance::Appearance;
use crate::ui::input::{Platform, bindings};
use crate::window::desktop::instances::Instances;
use crate::window::{self, EventProxy, GpuPreload, Launch, Project, services};
use crate::workspace::process::environment;

fn resolve(flags: &ArgMatches, workspace: &Path) -> Result<Settings> {
    Ok(Settings::resolve_in(flags, &environment::variable, Some(workspace))?)
}

fn project(settings: &Settings) -> (Project, AgentHandle) {
    let (link, agent_handle) = protocol::channel();
    let status = settings.remote.server.as_ref().map_or_else(
        || agent::initial_status(settings),
        |server| client::initial_status(server, agent::agent_commands()),
    );
    (Project { status, settings: settings.clone(), link, replay: None }, agent_handle)
}

/// Checks the key bindings and the theme here, so that a mistake in them stops only a window.
pub fn check(settings: &Settings) -> Result<()> {
    bindings::rebind(Platform::HOST, &settings.window.rebindings).map_err(|mistake| UsageError(anyhow!(mistake)))?;
    if let Some((name, origin)) = &settings.window.theme {
        let appearance = Appearance {
            themes: services::load_preferences(settings.home.as_deref()).themes,
            ..Appearance::new(settings)
        };
        appearance.named(name).map_err(|mistake| UsageError(anyhow!("{origin}: {mistake}")))?;
    }
    Ok(())
}

/// Takes the desktop's activation token out of the environment. It has to be called before there is another thread.
pub fn take_activation_token() -> Option<String> {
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
    Login(AgentHandle),
    Server(Box<Connector>),
}

pub fn run(mut settings: Settings, flags: &ArgMatches) -> Result<ExitCode> {
    let activation_token = take_activation_token();
    let toggles = flags.get_flag("toggle");
    let has_terminal = io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
    // A desktop starts programs in the home folder, and with the terminal type of the console at most.
    let is_from_desktop = flags.get_flag("desktop")
        || (!has_terminal
            && std::env::var("TERM").ok().is_none_or(|kind| ["", "linux", "dumb"].contains(&kind.as_str())));
    let is_named = settings.workspace_is_named || settings.remote.server.is_some();
    let takes_last =
        !is_named && (toggles || flags.get_flag("desktop") || (is_from_desktop && settings.is_home_or_root()));

    // The lock keeps two presses from starting two windows.
    let found =
        Instances::open().and_then(|instances| Ok((toggles.then(|| instances.lock("start")).transpose()?, instances)));
    let (lock, instances) = match found {
        Ok((lock, instances)) => (lock, Some(instances)),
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
    drop(lock);

    let gpu_preload = GpuPreload::new(&settings);
    let runtime = runtime()?;
    let agents = Agents::new(&runtime);
    let mut stops = catch_stop_signals(&runtime)?;
    let (first, agent_handle) = project(&settings);
    let pending = match &settings.remote.server {
        Some(server) => Pending::Server(Connector::new(server, &settings, flags, true, agent_handle)?.into()),
        None if is_from_desktop && std::env::var_os("SHELL").is_some() => Pending::Login(agent_handle),
        None => {
            let exec_policy = agent::exec_policy(&settings).map_err(UsageError)?;
            agents
                .start(settings.clone(), exec_policy, ClientMode::Interactive, resumption(flags), agent_handle)
                .map(|()| Pending::Nothing)?
        }
    };
    let own_flags = flags.clone();
    let own_agents = agents.clone();
    let open = Box::new(move |workspace: &Path| {
        let settings = resolve(&own_flags, workspace)?;
        let exec_policy = agent::exec_policy(&settings)?;
        let (project, agent_handle) = project(&settings);
        own_agents.start(settings, exec_policy, ClientMode::Interactive, None, agent_handle).map(|()| project)
    });
    let launch =
        Launch { project: first, asks_for_project: takes_last && last.is_none(), registration, activation_token, open };
    let result = window::run(gpu_preload, launch, |window| {
        match pending {
            Pending::Nothing => {}
            Pending::Login(agent_handle) => {
                _ = runtime.spawn(start_after_login(
                    settings,
                    flags.clone(),
                    agents.clone(),
                    agent_handle,
                    window.clone(),
                ))
            }
            Pending::Server(connector) => agents.spawn(connect(*connector, window.clone())),
        }
        runtime.spawn(async move {
            stops.recv().await;
            window.close(Ok(()));
        });
    });
    // The launching terminal may be gone.
    if let Some(text) = agents.finish(runtime) {
        _ = writeln!(io::stdout(), "{text}");
    }
    result.map(|()| ExitCode::SUCCESS)
}

async fn connect(mut connector: Connector, window: EventProxy) -> Option<String> {
    let is_wanted = connector.keep_trying().await.map_err(|error| window.close(Err(error))).ok()?;
    if is_wanted { connector.serve().await } else { None }
}

/// Starts the agent once the login shell's variables are read. The window is open meanwhile, and what the user sends
/// waits in the link.
async fn start_after_login(
    early: Settings,
    flags: ArgMatches,
    agents: Agents,
    agent_handle: AgentHandle,
    window: EventProxy,
) {
    let settings = environment::take_from_login_shell()
        .await
        .and_then(|()| resolve(&flags, &early.workspace))
        .unwrap_or_else(|error| {
            window.notify(Notice::error(format!("The login shell's variables are not in force: {error:#}")));
            early
        });
    window.reconfigure(settings.clone());
    let started = agent::exec_policy(&settings).and_then(|exec_policy| {
        agents.start(settings, exec_policy, ClientMode::Interactive, resumption(&flags), agent_handle)
    });
    if started.is_err() {
        window.close(started);
    }
}

pub fn screenshot(mut settings: Settings, file: &Path, flags: &ArgMatches) -> Result<ExitCode> {
    check(&settings)?;
    settings.warmup = false;
    let runtime = runtime()?;
    let (project, agent_handle) = project(&settings);
    let agents = Agents::new(&runtime);
    let exec_policy = agent::exec_policy(&settings).map_err(UsageError)?;
    agents.start(settings, exec_policy, ClientMode::Screenshot, resumption(flags), agent_handle)?;
    let result = take_screenshot(project, file, flags);
    agents.finish(runtime);
    result.map(|()| ExitCode::SUCCESS)
}

/// Takes the picture at the size and the scale that the flags give.
pub fn take_screenshot(project: Project, file: &Path, flags: &ArgMatches) -> Result<()> {
    let size = flags.get_one("size").copied().unwrap_or(window::DEFAULT_SIZE);
    let scale = flags.get_one("scale").copied().unwrap_or(1.0);
    let pixels = size.map(|side| (f64::from(side) * scale).round() as u32);
    if pixels.iter().any(|side| *side > MAX_SCREENSHOT_SIDE) {
        let [width, height] = pixels;
        let cause = anyhow!("a picture can have {MAX_SCREENSHOT_SIDE} pixels a side at most, not {width}x{height}");
        return Err(UsageError(cause).into());
    }
    window::screenshot::take(project, file, pixels, scale)
}
