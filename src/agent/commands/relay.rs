//! The commands for the relay, which exchanges tasks with other instances.

use std::sync::Arc;

use super::{CommandContext, CommandResult, Parsed, at_once, done};
use crate::extensions::relay::{Manifest, Relay};
use crate::protocol::*;

pub fn list_agents(_: &str) -> Parsed {
    at_once(|cx| {
        let relay = relay(cx)?;
        cx.output_later(async move { Ok(listing(&relay.peers().await)) })
    })
}

pub fn agents(argument: &str) -> Parsed {
    match argument {
        "" | "status" => at_once(status),
        "pause" => at_once(|cx| {
            relay(cx)?.inbox().is_paused = true;
            done("Relay paused")
        }),
        "resume" => at_once(|cx| {
            let relay = relay(cx)?;
            let mut inbox = relay.inbox();
            inbox.is_paused = false;
            done(if inbox.is_presenting { "The relay resumes when /present ends" } else { "Relay resumed" })
        }),
        _ => Err("pause or resume"),
    }
}

fn relay(cx: &CommandContext) -> Result<Arc<Relay>, String> {
    cx.session.services.relay.as_ref().cloned().map_err(ToString::to_string)
}

fn status(cx: &mut CommandContext) -> CommandResult {
    let relay = relay(cx)?;
    let inbox = relay.inbox();
    let state = if relay.is_reachable() { inbox.state() } else { "out of reach until a restart: its socket is gone" };
    let rows = vec![
        InfoRow::new("Instance", &relay.id),
        InfoRow::new("State", state),
        InfoRow::new("Queue", format!("{} waiting, {} running", inbox.waiting.len(), u8::from(inbox.runs_task))),
        InfoRow::new("Registry", relay.folder().display()),
    ];
    Ok(Some(CommandOutput::sheet("Relay", vec![("This instance", rows)])))
}

fn listing(peers: &[Manifest]) -> CommandOutput {
    let row = |Manifest { instance_id, project, pid, state, workspace, profile, model, .. }: &Manifest| {
        let facts = format!("{project} · {state} · pid {pid} · {profile} · {model}\n{workspace}");
        InfoRow { is_private: true, ..InfoRow::new(instance_id, facts) }
    };
    match peers {
        [] => CommandOutput::Done("No other instance is running".into()),
        _ => CommandOutput::sheet(
            "Agents",
            vec![("The other instances, hidden while presenting", peers.iter().map(row).collect())],
        ),
    }
}
