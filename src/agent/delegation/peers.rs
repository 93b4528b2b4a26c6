//! The agent's side of the relay: its commands, its two tools, and the turns that other instances set.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use crate::agent::Agent;
use crate::agent::context::prompts;
use crate::agent::session::journal::SessionState;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::context::{Origin, TurnContext};
use crate::config::Settings;
use crate::extensions::relay::{Manifest, Relay};
use crate::protocol::*;
use crate::tools::{Supervisor, ToolEffect, ToolOutput, permit};
use crate::util::counted;

/// Starts the relay. The error holds the reason why there is none, and whether that is worth a warning.
pub fn start_relay(settings: &Settings, is_present: bool) -> Result<Arc<Relay>, (String, bool)> {
    match &settings.team.relay {
        None => Err(("The relay is off, as ZCODER_RELAY says".into(), false)),
        Some(_) if !is_present => {
            Err(("Only a window, or --repl on a terminal, takes part in the relay".into(), false))
        }
        Some(limits) => Relay::start(limits, settings).map_err(|error| (format!("The relay is off: {error:#}"), true)),
    }
}

impl Agent {
    /// Starts the oldest task if it is time to, and brings the manifest and the status up to date.
    pub(crate) fn follow_relay(&mut self, journal: &mut SessionState) {
        let Ok(relay) = self.environment.relay.clone() else { return };
        let mut inbox = relay.inbox();
        inbox.runs_task &= self.running.is_some();
        let may_start = self.running.is_none() && !inbox.holds_back() && journal.status().saving != Saving::Elsewhere;
        let task = inbox.waiting.pop_front_if(|_| may_start);
        inbox.runs_task = inbox.runs_task || task.is_some();
        inbox.is_busy = self.running.is_some() || task.is_some();
        journal.update_status(|status| {
            status.relay = RelayStatus { is_paused: inbox.holds_back(), waiting: inbox.waiting.len() }
        });
        drop(inbox);
        if let Err(error) = relay.publish(&journal.id().0, &self.model.name) {
            journal.notify(Notice::warning(format!("Other instances may not find this one: {error:#}")));
        }
        let Some(mut task) = task else { return };
        self.environment.settings.keys.mask(&mut task.body);
        let recorder = self.open_turn(journal, "");
        let heading = format!("Agent relay from {} · {}", quoted(&task.project), task.sender);
        journal.add(Body::Quote(Quote { role: QuoteRole::Relay, heading, text: task.body.clone() }));
        journal.tell_mode();
        journal.append(Message::Note(prompts::relayed(&task)));
        self.begin_turn_task(journal, recorder, Origin::Relay(task.sender), TurnContext::usual_turn);
    }

    pub(crate) fn hold_relayed_tasks(&self, journal: &mut SessionState) {
        if let Some(mut inbox) =
            self.environment.relay.iter().map(|relay| relay.inbox()).find(|inbox| !inbox.waiting.is_empty())
        {
            inbox.is_paused = true;
            journal.notify(Notice::warning("Relayed tasks are held until /agents resume"));
        }
    }

    /// Runs a command about the relay and returns its response, or `None` if the response will follow.
    pub(crate) fn run_relay_command(&self, slash_command: RelayCommand) -> Result<Option<Response>, String> {
        let relay = self.environment.relay.clone()?;
        if slash_command == RelayCommand::List {
            self.environment.journal.respond_later(async move { Ok(listing(&relay.peers().await)) });
            return Ok(None);
        }
        let mut inbox = relay.inbox();
        inbox.is_paused =
            slash_command == RelayCommand::Pause || (inbox.is_paused && slash_command == RelayCommand::Status);
        Ok(Some(match slash_command {
            RelayCommand::Pause => Response::Done("Relay paused".into()),
            RelayCommand::Resume if inbox.is_presenting => {
                Response::Done("The relay resumes when /present ends".into())
            }
            RelayCommand::Resume => Response::Done("Relay resumed".into()),
            _ => {
                let facts = vec![
                    InfoRow::new("Instance", &relay.id),
                    InfoRow::new(
                        "State",
                        if relay.is_reachable() {
                            inbox.state()
                        } else {
                            "out of reach until a restart: its socket is gone"
                        },
                    ),
                    InfoRow::new(
                        "Queue",
                        format!("{} waiting, {} running", inbox.waiting.len(), u8::from(inbox.runs_task)),
                    ),
                    InfoRow::new("Registry", relay.folder().display()),
                ];
                Response::sheet("Relay", vec![("This instance", facts)])
            }
        }))
    }
}

fn listing(peers: &[Manifest]) -> Response {
    let fact = |Manifest { instance_id, project, pid, state, workspace, profile, model, .. }: &Manifest| {
        let facts = format!("{project} · {state} · pid {pid} · {profile} · {model}\n{workspace}");
        InfoRow { is_private: true, ..InfoRow::new(instance_id, facts) }
    };
    match peers {
        [] => Response::Done("No other instance is running".into()),
        _ => Response::sheet(
            "Agents",
            vec![("The other instances, hidden while presenting", peers.iter().map(fact).collect())],
        ),
    }
}

impl TurnContext {
    fn relay(&self) -> Result<&Arc<Relay>> {
        self.environment.relay.as_ref().map_err(|reason| anyhow!("{reason}"))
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
        ensure!(self.origin != Origin::Task, "nothing can be sent unless the user asks for it");
        let relay = self.relay()?;
        let Some(peer) = self.tool_context.cancel.run_until_cancelled(relay.peer(target)).await else {
            return Ok(ToolOutput::cancelled());
        };
        let peer = peer
            .with_context(|| format!("no agent {target:?} is running. Take an exact instance_id from list_agents."))?;
        let letter = relay.letter(&peer, message)?;
        let question = ApprovalRequest::External {
            question: format!("Send this task to the agent in {}?", quoted(&peer.project)),
            text: format!("To {target} in {}:\n{message}", quoted(&peer.workspace)),
            is_json: false,
            caution: "That agent will start on it by itself, under its own policy.".to_owned(),
            rules: Vec::new(),
        };
        if let Err(refusal) = permit(question, &self.tool_context, card.approver()).await {
            return Ok(refusal);
        }
        let Some(sent) = self.tool_context.cancel.run_until_cancelled(relay.send(&peer, &letter)).await else {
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
