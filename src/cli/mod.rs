//! Reads the command line, picks a client and wires it to an agent.

mod doctor;
mod sessions;

use std::io::{IsTerminal, Read, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::agent::{Agent, Resume};
use crate::config::{self, Settings};
use crate::headless::{Stop, Stops};
use crate::protocol::{Op, SessionId};
use crate::tools::Safeguards;
use crate::{agent, headless, protocol, window};

const BAD_USAGE: u8 = 2;
/// How long a turn gets to wind up at exit.
const SHUTDOWN: Duration = Duration::from_secs(5);

pub fn command() -> Command {
    let prompt = Arg::new("prompt").short('p').long("prompt").value_name("TEXT").allow_hyphen_values(true);
    let switch = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
    let command = Command::new("zcoder-gui")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage("zcoder-gui [OPTIONS]\n       zcoder-gui sessions list|export|delete\n       zcoder-gui doctor")
        .subcommands([sessions::command(), doctor::command()])
        .disable_help_subcommand(true)
        .args_override_self(true)
        // `-h` is the host.
        .disable_help_flag(true)
        .arg(prompt.help("Run one request or command with no window and print the answer; - reads it from stdin"))
        .arg(switch("repl").help("Hold a conversation in lines, on stdin and stdout"))
        .group(ArgGroup::new("headless").args(["prompt", "repl"]))
        .arg(switch("json").requires("headless").help("With --prompt or --repl, print events as JSON Lines"))
        .arg(Arg::new("resume").long("resume").value_name("ID").help("Go on with a saved session"))
        .arg(
            switch("continue")
                .conflicts_with("resume")
                .help("Go on with the newest session of the workspace and profile"),
        );
    config::with_flags(command)
        .arg(Arg::new("help").long("help").action(ArgAction::Help).global(true).help("Print help"))
}

enum Client {
    Window,
    Prompt(Op),
    Repl,
}

pub fn run() -> ExitCode {
    let flags = command().get_matches();
    let fail = |error: anyhow::Error, status| {
        headless::report(&format!("Error: {error:#}"));
        ExitCode::from(status)
    };
    let settings = match Settings::resolve(&flags, &|name| std::env::var_os(name)) {
        Ok(settings) => settings,
        Err(error) => return fail(error.into(), BAD_USAGE),
    };
    let result = match flags.subcommand() {
        Some(("doctor", _)) => doctor::run(&settings),
        Some((_, flags)) => sessions::run(&settings, flags).map(|()| ExitCode::SUCCESS),
        None => runtime().and_then(|runtime| {
            let mut stops = runtime.block_on(async { stops() }).context("cannot listen for signals")?;
            let Some(client) = runtime.block_on(client(&flags, &mut stops)) else {
                return Ok(headless::CANCELLED.into());
            };
            match client.and_then(|client| Ok((client, agent::safeguards(&settings)?))) {
                Ok((client, safeguards)) => launch(settings, safeguards, client, &flags, runtime, stops),
                Err(error) => Ok(fail(error, BAD_USAGE)),
            }
        }),
    };
    result.unwrap_or_else(|error| fail(error, headless::FAILED))
}

fn runtime() -> Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .context("cannot start the runtime")
}

fn resumption(flags: &ArgMatches) -> Option<Resume> {
    let named = flags.get_one::<String>("resume").map(|id| Resume::Session(SessionId(id.clone())));
    named.or(flags.get_flag("continue").then_some(Resume::Newest))
}

/// `None` if a signal came while the request was being read.
async fn client(flags: &ArgMatches, stops: &mut Stops) -> Option<Result<Client>> {
    let text = match flags.get_one::<String>("prompt").map(String::as_str) {
        None => return Some(Ok(if flags.get_flag("repl") { Client::Repl } else { Client::Window })),
        Some("-") => {
            let (sender, read) = tokio::sync::oneshot::channel();
            std::thread::spawn(move || sender.send(read_stdin()));
            tokio::select! {
                _ = stops.recv() => return None,
                text = read => text.ok()?.map_err(|cause| anyhow!("cannot read the request from stdin: {cause}")),
            }
        }
        Some(text) => Ok(text.to_owned()),
    };
    Some(text.and_then(|text| {
        anyhow::ensure!(!text.trim().is_empty(), "--prompt is empty. Give it the request, in quotes.");
        headless::op_for(text).map(Client::Prompt).map_err(anyhow::Error::msg)
    }))
}

fn read_stdin() -> Result<String, String> {
    let mut bytes = Vec::new();
    std::io::stdin().take(headless::LONGEST_INPUT + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    // A log may well start with "!", and is no command for that.
    headless::decode_input(&bytes).map(|text| if text.starts_with('!') { format!(" {text}") } else { text })
}

fn launch(
    settings: Settings,
    safeguards: Safeguards,
    client: Client,
    flags: &ArgMatches,
    runtime: Runtime,
    mut stops: Stops,
) -> Result<ExitCode> {
    let (link, agent_end) = protocol::link();
    let (in_window, as_json) = (matches!(client, Client::Window), flags.get_flag("json"));
    let attended = in_window || (matches!(client, Client::Repl) && std::io::stdin().is_terminal());
    let (own_settings, events) = (settings.clone(), agent_end.events.clone());
    let agent = match resumption(flags) {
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

    let result = match client {
        Client::Prompt(op) => Ok(runtime.block_on(headless::run(link, op, as_json, stops)).into()),
        Client::Repl => Ok(runtime.block_on(headless::repl::run(link, as_json, stops)).into()),
        Client::Window => {
            let on_signal = |window: window::Remote| {
                runtime.spawn(async move {
                    stops.recv().await;
                    window.close();
                });
            };
            window::run(&settings, agent::initial_status(&settings), link, on_signal).map(|()| ExitCode::SUCCESS)
        }
    };
    // The client has hung up, which tells the agent to stop.
    let ended = runtime.block_on(async { tokio::time::timeout(SHUTDOWN, agent).await });
    runtime.shutdown_background();
    if let (Ok(Ok(Some(command))), true) = (ended, attended) {
        let text = format!("To continue this session, run:\n{command}");
        // The launching terminal may be gone.
        if in_window { _ = writeln!(std::io::stdout(), "{text}") } else { headless::report(&text) }
    }
    result
}

/// Commands run in sessions of their own, so dying of a signal would leave them behind.
fn stops() -> std::io::Result<Stops> {
    let (sender, stops) = tokio::sync::mpsc::unbounded_channel();
    let kinds = [
        (SignalKind::interrupt(), Stop::Interrupt),
        (SignalKind::terminate(), Stop::Terminate),
        (SignalKind::hangup(), Stop::Terminate),
    ];
    for (kind, stop) in kinds {
        let (mut signals, sender) = (signal(kind)?, sender.clone());
        tokio::spawn(async move { while signals.recv().await.is_some() && sender.send(stop).is_ok() {} });
    }
    Ok(stops)
}
