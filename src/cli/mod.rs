//! Reads the command line, picks a client and wires it to an agent.

mod sessions;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgMatches, Command};
use tokio::signal::unix::{SignalKind, signal};

use crate::agent::{Agent, Resume};
use crate::config::{self, Settings};
use crate::protocol::{Op, SessionId};
use crate::tools::Safeguards;
use crate::{agent, headless, protocol, window};

const BAD_USAGE: u8 = 2;
/// How long a turn gets to wind up at exit.
const SHUTDOWN: Duration = Duration::from_secs(5);

pub fn command() -> Command {
    let prompt = Arg::new("prompt").short('p').long("prompt").value_name("TEXT").allow_hyphen_values(true);
    let newest = Arg::new("continue").long("continue").action(ArgAction::SetTrue);
    let command = Command::new("zcoder-gui")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage("zcoder-gui [OPTIONS]\n       zcoder-gui sessions list|export|delete")
        .subcommand(sessions::command())
        .disable_help_subcommand(true)
        .args_override_self(true)
        // `-h` is the host.
        .disable_help_flag(true)
        .arg(prompt.help("Run one request or command with no window and print the answer; - reads it from stdin"))
        .arg(Arg::new("resume").long("resume").value_name("ID").help("Go on with a saved session"))
        .arg(newest.conflicts_with("resume").help("Go on with the newest session of the workspace and profile"));
    config::with_flags(command)
        .arg(Arg::new("help").long("help").action(ArgAction::Help).global(true).help("Print help"))
}

pub fn run() -> ExitCode {
    let flags = command().get_matches();
    let usage = || -> Result<_> {
        let settings = Settings::resolve(&flags, &|name| std::env::var_os(name))?;
        Ok((settings, flags.get_one::<String>("prompt").map(|text| request(text)).transpose()?))
    };
    let fail = |error: anyhow::Error, status| {
        headless::report(&format!("Error: {error:#}"));
        status
    };
    match usage() {
        Ok((settings, request)) => match flags.subcommand() {
            Some((_, flags)) => sessions::run(&settings, flags).map(|()| ExitCode::SUCCESS),
            None => match agent::safeguards(&settings) {
                Ok(safeguards) => launch(settings, safeguards, request, resumption(&flags)),
                Err(error) => return fail(error, ExitCode::from(BAD_USAGE)),
            },
        }
        .unwrap_or_else(|error| fail(error, ExitCode::FAILURE)),
        Err(error) => fail(error, ExitCode::from(BAD_USAGE)),
    }
}

fn resumption(flags: &ArgMatches) -> Option<Resume> {
    let named = flags.get_one::<String>("resume").map(|id| Resume::Session(SessionId(id.clone())));
    named.or(flags.get_flag("continue").then_some(Resume::Newest))
}

fn request(argument: &str) -> Result<Op> {
    let text = match argument {
        "-" => std::io::read_to_string(std::io::stdin()).context("cannot read the request from stdin")?,
        text => text.to_owned(),
    };
    anyhow::ensure!(!text.trim().is_empty(), "--prompt is empty. Give it the request, in quotes.");
    headless::op_for(text).map_err(anyhow::Error::msg)
}

fn launch(settings: Settings, safeguards: Safeguards, request: Option<Op>, resume: Option<Resume>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .context("cannot start the runtime")?;
    let interrupted = runtime.block_on(async { interruption() }).context("cannot listen for signals")?;
    let (client, agent_end) = protocol::link();

    let (attended, own_settings, events) = (request.is_none(), settings.clone(), agent_end.events.clone());
    let agent = match resume {
        // The store opens while the window does.
        None => {
            runtime.spawn(async move { Agent::new(own_settings, safeguards, attended, events).serve(agent_end).await })
        }
        Some(which) => {
            let _inside = runtime.enter();
            let mut agent = Agent::new(own_settings, safeguards, attended, events);
            agent.resume(which).map_err(anyhow::Error::msg)?;
            runtime.spawn(agent.serve(agent_end))
        }
    };

    let result = match request {
        Some(request) => Ok(runtime.block_on(headless::run(client, request, interrupted))),
        None => {
            let on_signal = |window: window::Remote| {
                runtime.spawn(async move {
                    interrupted.await;
                    window.close();
                });
            };
            window::run(&settings, agent::initial_status(&settings), client, on_signal).map(|()| ExitCode::SUCCESS)
        }
    };
    // The client has hung up, which tells the agent to stop.
    let ended = runtime.block_on(async { tokio::time::timeout(SHUTDOWN, agent).await });
    runtime.shutdown_background();
    if let (Ok(Ok(Some(command))), true) = (ended, attended) {
        // The launching terminal may be gone.
        let _ = writeln!(std::io::stdout(), "To continue this session, run:\n{command}");
    }
    result
}

/// Commands run in sessions of their own, so dying of a signal would leave them behind.
fn interruption() -> std::io::Result<impl Future<Output = ()> + use<>> {
    let [interrupt, terminate, hangup] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
    let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
