//! Reads the command line, and picks a client or a subcommand.

mod acp;
mod agents;
pub mod app_bundle;
mod connect;
mod desktop;
mod doctor;
mod install;
mod logging;
mod mcp;
mod mcp_login;
mod printing;
mod replay;
mod scripted;
mod server;
mod sessions;
mod trust;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::agent::Resume;
use crate::config::{self, Settings};
use crate::frontends::headless::{self, Stop, Stops};
use crate::protocol::{SessionId, command_words};

const BAD_USAGE: u8 = 2;
/// The most pixels in a side of a screenshot, both before and after `--scale`.
const MAX_SCREENSHOT_SIDE: u32 = 8192;
const NOT_WHEN_SERVING: [&str; 8] =
    ["headless", "resume", "continue", "print-instructions", "print-skills", "toggle", "desktop", "screenshot"];

/// The user's mistake, which has an exit status of its own.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct UsageError(anyhow::Error);

fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

pub fn command() -> Command {
    let valued = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help)
    };
    let command = Command::new("zcoder-gui")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommands([sessions::command(), mcp::command(), doctor::command(), server::token_command()])
        .subcommands(trust::commands())
        .subcommands(install::commands())
        .disable_help_subcommand(true)
        .args_override_self(true)
        // `-h` is the host.
        .disable_help_flag(true)
        .args([
            valued(
                "prompt",
                "TEXT",
                "Run one request or command with no window and print the answer; - reads it from stdin",
            )
            .short('p')
            .allow_hyphen_values(true),
            valued(
                "attach",
                "FILE",
                "With --prompt, send this picture or text file too, from anywhere; may be repeated",
            )
            .value_parser(clap::value_parser!(PathBuf))
            .action(ArgAction::Append)
            .requires("prompt"),
            switch("repl", "Hold a conversation in lines, on stdin and stdout"),
            switch("json", "With --prompt or --repl, print events as JSON Lines").requires("headless"),
            switch("acp", "Be an editor's agent: speak the Agent Client Protocol on stdin and stdout")
                .conflicts_with_all(NOT_WHEN_SERVING),
            valued("server", "NAME", "Serve this workspace's agent to --connect, under this name")
                .value_parser(clap::builder::NonEmptyStringValueParser::new())
                .conflicts_with_all(NOT_WHEN_SERVING)
                .conflicts_with_all(["acp", "connect"]),
            valued("connect", "HOST", "Work with the agent of a --server, which decides workspace, model and policy")
                .conflicts_with_all(["print-instructions", "print-skills", "screenshot"])
                .conflicts_with_all(connect::POLICY_FLAGS),
            switch(
                "plain-http",
                "With --server or --connect, allow an unencrypted link beyond loopback, as zcoder.zsh needs",
            )
            .requires("remote"),
            valued("resume", "ID", "Go on with a saved session"),
            switch("continue", "Go on with the newest session of the workspace and profile").conflicts_with("resume"),
            valued(
                "replay",
                "ID",
                "Play a saved session as if it were live; with --screenshot, as an animated picture",
            )
            .conflicts_with_all(["headless", "remote", "acp", "resume", "continue", "worktree"])
            .conflicts_with_all(["print-instructions", "print-skills", "toggle", "desktop"]),
            valued("worktree", "NAME", "Start in a Git worktree of the session's own; the name is optional")
                .num_args(0..=1)
                .conflicts_with_all(["resume", "continue", "acp", "server", "connect", "screenshot"]),
            switch("print-instructions", "Print the instructions in force").conflicts_with_all([
                "headless",
                "print-skills",
                "resume",
                "continue",
            ]),
            switch("print-skills", "List the Skills that are found")
                .conflicts_with_all(["headless", "resume", "continue"]),
            switch("toggle", "Start, raise or hide the workspace's window; without --workspace, the last one")
                .conflicts_with("headless"),
            switch("desktop", "Start as a launcher does: in the last workspace, with the login shell's variables")
                .conflicts_with("headless"),
            valued("screenshot", "FILE.png", "Draw the window's picture with no display")
                .value_parser(clap::value_parser!(PathBuf))
                .conflicts_with_all(["headless", "toggle"]),
            valued("size", "WIDTHxHEIGHT", "Of a screenshot [default: 1200x800]")
                .value_parser(size)
                .requires("screenshot"),
            valued("scale", "FACTOR", "Of a screenshot, from 0.5 to 8 [default: 1]")
                .value_parser(scale)
                .requires("screenshot"),
        ])
        .group(ArgGroup::new("remote").args(["server", "connect"]))
        .group(ArgGroup::new("headless").args(["prompt", "repl"]));
    config::with_flags(command)
        .arg(Arg::new("help").long("help").action(ArgAction::Help).global(true).help("Print help"))
}

fn size(text: &str) -> Result<[u32; 2], String> {
    let side = |text: &str| text.parse().ok().filter(|side| (16..=MAX_SCREENSHOT_SIDE).contains(side));
    let sides = text.split_once('x').and_then(|(width, height)| Some([side(width)?, side(height)?]));
    sides.ok_or_else(|| format!("expected two numbers from 16 to {MAX_SCREENSHOT_SIDE}, as in 1200x800"))
}

fn scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale| (0.5..=8.0).contains(scale)).ok_or("expected a number from 0.5 to 8")
}

pub fn run() -> ExitCode {
    dispatch(&command().get_matches()).unwrap_or_else(|error| {
        headless::report(&format!("Error: {error:#}"));
        ExitCode::from(if error.is::<UsageError>() { BAD_USAGE } else { headless::FAILED })
    })
}

fn dispatch(flags: &ArgMatches) -> Result<ExitCode> {
    logging::start().map_err(UsageError)?;
    let settings = || {
        let resolved = Settings::resolve(flags, &|name| std::env::var_os(name));
        resolved.inspect(|settings| logging::hide(&settings.keys)).map_err(|error| UsageError(error.into()))
    };
    match flags.subcommand() {
        Some(("completions", flags)) => install::completions(flags),
        Some(("man", _)) => install::manual(),
        Some(("install-desktop", _)) => install::desktop(&settings()?),
        Some(("token", flags)) => server::create_token(flags),
        Some(("mcp", flags)) => return mcp::run(settings()?, flags),
        Some(("trust", flags)) => trust::trust(&settings()?, flags),
        Some(("untrust", flags)) => trust::untrust(&settings()?, flags),
        Some(("doctor", _)) => return doctor::run(&settings()?),
        Some((_, flags)) => sessions::run(&settings()?, flags),
        None if flags.get_flag("print-instructions") => printing::instructions(&settings()?),
        None if flags.get_flag("print-skills") => printing::skills(&settings()?),
        None if flags.get_flag("acp") => return acp::run(settings()?, flags),
        None if let Some(name) = flags.get_one::<String>("server") => return server::run(settings()?, name),
        None if flags.contains_id("headless") => return scripted::run(settings()?, flags),
        None if let Some(id) = flags.get_one::<String>("replay") => {
            return replay::run(settings()?, SessionId(id.clone()), flags);
        }
        None if let Some(file) = flags.get_one::<PathBuf>("screenshot") => {
            return desktop::screenshot(settings()?, file, flags);
        }
        None => return desktop::run(settings()?, flags),
    }
    .map(|()| ExitCode::SUCCESS)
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
    let worktree = flags.contains_id("worktree").then(|| Resume::InWorktree(flags.get_one("worktree").cloned()));
    // An undo after a commit is meant for that commit, and must not take back the last turn of another session.
    let command = flags.get_one::<String>("prompt").and_then(|prompt| command_words(prompt));
    let newest = if matches!(command, Some(("undo" | "redo", _))) { Resume::LastUsed } else { Resume::Newest };
    named.or(flags.get_flag("continue").then_some(newest)).or(worktree)
}

/// Catches the signals that ask us to stop. Commands run in sessions of their own, so dying of a signal would leave
/// them behind.
fn catch_stop_signals(runtime: &Runtime) -> Result<Stops> {
    let _runtime_context = runtime.enter();
    let (sender, stops) = tokio::sync::mpsc::unbounded_channel();
    let kinds = [
        (SignalKind::interrupt(), Stop::Interrupt),
        (SignalKind::terminate(), Stop::Terminate),
        (SignalKind::hangup(), Stop::Terminate),
    ];
    for (kind, stop) in kinds {
        let mut signals = signal(kind).context("cannot listen for signals")?;
        let sender = sender.clone();
        tokio::spawn(async move { while signals.recv().await.is_some() && sender.send(stop).is_ok() {} });
    }
    Ok(stops)
}

/// Prints to stdout. A broken pipe is no error, since a reader such as `head` may leave early.
fn print(text: &str) -> Result<()> {
    match headless::print(text) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write to stdout"),
        _ => Ok(()),
    }
}
