//! The agent's side of the relay: its two tools, and the turns that other instances set.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use crate::agent::context::prompts;
use crate::agent::services::{ClientMode, SharedServices};
use crate::agent::session::journal::JournalState;
use crate::agent::session::tool_card::Card;
use crate::agent::session::{Session, SessionHandle};
use crate::agent::turn::context::{Origin, TurnContext};
use crate::config::Settings;
use crate::extensions::relay::{Manifest, Relay};
use crate::protocol::*;
use crate::tools::{Supervisor, ToolEffect, ToolOutput, permit};
use crate::util::counted;

/// Why an agent takes no part in the relay.
#[derive(Debug, thiserror::Error)]
pub enum RelayOff {
    #[error("The relay is off, as ZCODER_RELAY says")]
    Disabled,
    #[error("Only a window, or --repl on a terminal, takes part in the relay")]
    NotInteractive,
    #[error("The relay is off: {0:#}")]
    Failed(anyhow::Error),
}

pub fn start_relay(settings: &Settings, client_mode: ClientMode) -> Result<Arc<Relay>, RelayOff> {
    match &settings.relay {
        None => Err(RelayOff::Disabled),
        Some(_) if !client_mode.is_interactive() => Err(RelayOff::NotInteractive),
        Some(limits) => Relay::start(limits, settings).map_err(RelayOff::Failed),
    }
}

/// Starts the oldest relayed task in the session in view, unless any session `is_busy`. Brings the manifest and the
/// status up to date.
pub fn follow_relay(session: &mut Session, is_busy: bool) {
    let SessionHandle { services, journal, .. } = session.handle();
    let Ok(relay) = &services.relay else { return };
    let journal = &mut *journal.lock();
    let mut inbox = relay.inbox();
    let may_start = !is_busy && !inbox.holds_back() && journal.status().saving != Saving::Elsewhere;
    let task = inbox.waiting.pop_front_if(|_| may_start);
    inbox.runs_task = (inbox.runs_task && is_busy) || task.is_some();
    inbox.is_busy = is_busy || task.is_some();
    journal.update_status(|status| {
        status.relay = RelayStatus { is_paused: inbox.holds_back(), waiting: inbox.waiting.len() }
    });
    drop(inbox);
    if let Err(error) = relay.publish(&session.id.0, &session.model.active.name) {
        journal.notify(Notice::warning(format!("Other instances may not find this one: {error:#}")));
    }
    let Some(mut task) = task else { return };
    services.settings.keys.mask(&mut task.body);
    let turn = session.open_turn(journal, "");
    let heading = format!("Agent relay from {} · {}", quoted(&task.project), task.sender);
    journal.add(Body::Quote(Quote { role: QuoteRole::Relay, heading, text: task.body.clone(), harness: None }));
    journal.tell_mode();
    journal.append_note(Note::fact(prompts::relayed(&task)));
    session.start_turn(journal, turn, Origin::Relay(task.sender), TurnContext::usual_turn);
}

/// Keeps the waiting tasks from starting, as the user has just stopped the work.
pub fn hold_relayed_tasks(services: &SharedServices, journal: &mut JournalState) {
    let Ok(relay) = &services.relay else { return };
    let mut inbox = relay.inbox();
    if !inbox.waiting.is_empty() {
        inbox.is_paused = true;
        journal.notify(Notice::warning("Relayed tasks are held until /agents resume"));
    }
}

impl TurnContext {
    fn relay(&self) -> Result<&Arc<Relay>> {
        self.services().relay.as_ref().map_err(|reason| anyhow!("{reason}"))
    }

    pub async fn list_agents(&self) -> Result<ToolOutput> {
        let Some(peers) = self.tool_context.cancel.run_until_cancelled(self.relay()?.peers()).await else {
            return Ok(ToolOutput::cancelled());
        };
        let line = |Manifest { instance_id, project, state, workspace, .. }: &Manifest| {
            format!(
                "{}\n",
                json!({"instance_id": instance_id, "project": project, "workspace": workspace, "state": state})
            )
        };
        let text =
            if peers.is_empty() { "No other agent is running.".to_owned() } else { peers.iter().map(line).collect() };
        Ok(ToolOutput::success(counted(peers.len(), "agent"), text))
    }

    pub async fn send_to_agent(&self, target: &str, message: &str, card: &Card<'_>) -> Result<ToolOutput> {
        if let Origin::Relay(sender) = &self.origin {
            ensure!(sender == target, "a relayed task can send only to its sender, {sender}");
        }
        ensure!(self.origin != Origin::BackgroundTask, "nothing can be sent unless the user asks for it");
        let relay = self.relay()?;
        let Some(peer) = self.tool_context.cancel.run_until_cancelled(relay.peer(target)).await else {
            return Ok(ToolOutput::cancelled());
        };
        let peer = peer
            .with_context(|| format!("no agent {target:?} is running. Take an exact instance_id from list_agents."))?;
        let request = relay.task_request(&peer, message)?;
        let question = ApprovalRequest::External {
            question: format!("Send this task to the agent in {}?", quoted(&peer.project)),
            text: format!("To {target} in {}:\n{message}", quoted(&peer.workspace)),
            is_json: false,
            caution: "That agent will start on it by itself, under its own policy.".to_owned(),
            rules: Vec::new(),
            is_fetch: false,
        };
        if let Err(refusal) = permit(question, &self.tool_context, card.approver()).await {
            return Ok(refusal);
        }
        let Some(sent) = self.tool_context.cancel.run_until_cancelled(relay.send(&peer, &request)).await else {
            return Ok(ToolOutput::failure(
                "stopped: it may have arrived",
                "the user stopped the work, and the message may or may not have arrived.",
            ));
        };
        let place = sent?.map(|place| format!(", number {place} in its queue")).unwrap_or_default();
        let text = format!("Delivered{place}. It has not been done yet, and no result will come back.");
        Ok(ToolOutput {
            shown: Some(StyledOutput::plain(message)),
            effect: ToolEffect::Other,
            ..ToolOutput::success(format!("delivered to {}{place}", peer.project), text)
        })
    }
}
