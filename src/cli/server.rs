//! Runs `--server`, and makes its token.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::{Arg, ArgMatches, Command};
use tokio::net::TcpListener;

use super::agents::Agents;
use super::{UsageError, catch_stop_signals, print, runtime};
use crate::agent::{self, ClientMode, Resume};
use crate::config::{NO_HOME, Settings};
use crate::frontends::headless::{report, warn};
use crate::frontends::remote::Token;
use crate::frontends::remote::server::{InstanceLock, Server};
use crate::protocol;
use crate::workspace::git;

pub fn token_command() -> Command {
    let file = Arg::new("file").value_name("FILE").required(true).value_parser(clap::value_parser!(PathBuf));
    Command::new("token").about("Create a private file with a new token, for --server and --connect").arg(file)
}

pub fn create_token(flags: &ArgMatches) -> Result<()> {
    let file = flags.get_one::<PathBuf>("file").context("no file is named")?;
    Token::create(file)?;
    print(&format!("Created {}. Whoever has its token can run commands on the server.\n", file.display()))
}

/// Reads the token file. From then on the token is masked like a key.
pub fn read_token(settings: &Settings) -> Result<Token> {
    let missing =
        || UsageError(anyhow!("--server and --connect need --token-file FILE; `zcoder-gui token FILE` creates one"));
    let token = Token::read(settings.remote.token_file.as_ref().ok_or_else(missing)?).map_err(UsageError)?;
    settings.keys.add(token.secret());
    Ok(token)
}

pub fn run(settings: Settings, name: &str) -> Result<ExitCode> {
    let token = read_token(&settings)?;
    let exec_policy = agent::exec_policy(&settings).map_err(UsageError)?;
    let instance_lock = InstanceLock::take(settings.home.as_ref().context(NO_HOME)?, name)?;
    let runtime = runtime()?;
    let wanted = settings.remote.listens_on;
    let agents = Agents::new(&runtime);
    let mut stops = catch_stop_signals(&runtime)?;
    let (link, agent_handle) = protocol::channel();
    let listener = runtime.block_on(TcpListener::bind(wanted)).with_context(|| format!("cannot listen on {wanted}"))?;
    if settings.remote.allows_plain_http && !wanted.ip().to_canonical().is_loopback() {
        warn(
            "other machines can reach this server in plain HTTP, where its token and all your work travel \
             unencrypted. An SSH tunnel is safer.",
        );
    }
    report(&format!("{name} serves {} on {}", settings.workspace.display(), listener.local_addr()?));
    agents.start(
        settings.clone(),
        exec_policy,
        ClientMode::Adapter,
        instance_lock.selection().map(Resume::Selected),
        agent_handle,
    )?;
    let workspace = settings.workspace.clone();
    let server = Server {
        name: name.to_owned(),
        settings,
        token,
        instance_lock,
        git: Box::new(move || git::status_line(&workspace)),
    };
    let result = runtime.block_on(async {
        tokio::select! {
            result = server.run(listener, link) => result,
            _ = stops.recv() => Ok(()),
        }
    });
    agents.finish(runtime);
    result.map(|()| ExitCode::SUCCESS)
}
