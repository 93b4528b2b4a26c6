//! Runs `--prompt` or `--repl`.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use clap::ArgMatches;

use super::agents::Agents;
use super::connect::Connector;
use super::{UsageError, catch_stop_signals, resumption, runtime};
use crate::agent::{self, ClientMode};
use crate::config::Settings;
use crate::frontends::headless::{self, Stops};
use crate::protocol::{
    self, Attachment, Capability, CommandRegistry, MAX_PICTURES, NO_ATTACHMENTS, Op, Parsed, Status,
};
use crate::workspace::attachments::chosen_by_user;

pub fn run(settings: Settings, flags: &ArgMatches) -> Result<ExitCode> {
    let runtime = runtime()?;
    let agents = Agents::new(&runtime);
    let mut stops = catch_stop_signals(&runtime)?;
    let as_json = flags.get_flag("json");
    let attachments = attachments(flags).map_err(UsageError)?;
    let prompt = flags.get_one::<String>("prompt");
    let op = match prompt.map(|argument| runtime.block_on(request(argument, &attachments, &mut stops))) {
        Some(None) => return Ok(headless::CANCELLED.into()),
        read => read.flatten().transpose().map_err(UsageError)?,
    };
    let client_mode =
        if op.is_none() && std::io::stdin().is_terminal() { ClientMode::Interactive } else { ClientMode::Unattended };
    let (link, agent_handle) = protocol::channel();
    let offered = match &settings.remote.server {
        Some(server) => {
            let mut connector =
                Connector::new(server, &settings, flags, client_mode == ClientMode::Interactive, agent_handle)?;
            let connect = async {
                tokio::select! {
                    _ = stops.recv() => None,
                    connected = connector.connect() => Some(connected),
                }
            };
            let Some(offered) = runtime.block_on(connect).transpose()? else { return Ok(headless::CANCELLED.into()) };
            ensure!(attachments.is_empty() || offered.capabilities.contains(&Capability::Attachments), NO_ATTACHMENTS);
            agents.spawn(connector.serve());
            offered
        }
        None => {
            let exec_policy = agent::exec_policy(&settings).map_err(UsageError)?;
            // Building the status reads files and searches PATH, and only the REPL's help shows it.
            let offered = if op.is_none() { agent::initial_status(&settings) } else { Status::default() };
            agents.start(settings, exec_policy, client_mode, resumption(flags), agent_handle).map(|()| offered)?
        }
    };
    let status = match op {
        Some(op) => runtime.block_on(headless::run(link, op, attachments, as_json, stops)),
        None => runtime.block_on(headless::repl::run(link, as_json, offered, stops)),
    };
    if let Some(text) = &agents.finish(runtime).filter(|_| client_mode == ClientMode::Interactive) {
        headless::report(text);
    }
    Ok(status.into())
}

fn attachments(flags: &ArgMatches) -> Result<Vec<Attachment>> {
    let paths = flags.get_many::<PathBuf>("attach").unwrap_or_default();
    ensure!(paths.len() <= MAX_PICTURES, "--attach can be given {MAX_PICTURES} times at most");
    paths.map(|path| chosen_by_user(path)).collect()
}

/// Reads the request of `--prompt`. Returns `None` if a signal came while it was being read.
async fn request(argument: &str, attachments: &[Attachment], stops: &mut Stops) -> Option<Result<Op>> {
    let text = if argument == "-" {
        let (sender, read) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(read_stdin()));
        tokio::select! {
            _ = stops.recv() => return None,
            text = read => text.ok()?.map_err(|cause| anyhow!("cannot read the request from stdin: {cause}")),
        }
    } else {
        Ok(argument.to_owned())
    };
    Some(text.and_then(|mut text| {
        ensure!(!text.trim().is_empty(), "--prompt is empty. Give it the request, in quotes.");
        let status = Status { commands: agent::agent_commands(), ..Status::default() };
        let commands = CommandRegistry::of_agent(&status);
        let is_for_harness = matches!(
            commands.parse(&text),
            Ok(Parsed::Command(command, request)) if command.harness.is_some() && !request.is_empty()
        );
        if is_for_harness {
            // Another harness gets nothing but the request's text, so the files go inside that.
            ensure!(!attachments.iter().any(Attachment::is_picture), "another harness cannot be sent a picture");
            text.extend(attachments.iter().map(|attachment| format!("\n\n{}", attachment.quoted_text())));
        } else {
            ensure!(
                attachments.is_empty() || commands.takes_attachments(&text),
                "--attach goes with a request, /plan, /goal, /agent or a request to another harness"
            );
            text.extend(attachments.iter().map(|attachment| format!("\n{}", attachment.chip())));
        }
        Ok(commands.op_for(text)?)
    }))
}

fn read_stdin() -> Result<String, String> {
    let mut bytes = Vec::new();
    std::io::stdin().take(headless::MAX_INPUT_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    // A log may well start with "!", and is no command for that.
    headless::decode_input(&bytes).map(|text| if text.starts_with('!') { format!(" {text}") } else { text })
}
