//! Carries out the calls that are about the agent itself.

use anyhow::{Result, ensure};

use super::context::{Origin, TurnContext};
use crate::agent::delegation::named;
use crate::agent::session::tool_card::Card;
use crate::extensions::agents::Agent;
use crate::protocol::*;
use crate::tools::{AgentAction, ToolOutput};

impl TurnContext {
    pub async fn run_agent_action(&self, agent_action: AgentAction, card: &Card<'_>) -> Result<ToolOutput> {
        match agent_action {
            AgentAction::UpdatePlan(plan) => {
                let outcome = plan_progress(&plan);
                let shown = plan.iter().map(|step| format!("\n{} {}", step.status.mark(), step.step));
                let text = format!("Shown to the user:{}", shown.collect::<String>());
                self.journal().lock().update_agenda(|agenda| agenda.plan = plan);
                Ok(ToolOutput::success(outcome, text))
            }
            AgentAction::Announce { title, description } => {
                if self.origin == Origin::User {
                    let mut journal = self.journal().lock();
                    journal.propose_title(&title);
                    journal.refresh_sessions();
                }
                Ok(ToolOutput {
                    shown: Some(StyledOutput::plain(description)),
                    ..ToolOutput::success("announced".into(), "Noted. Go on.".into())
                })
            }
            AgentAction::Delegate { name, task } => Ok(self.delegate(name, task, card).await),
            AgentAction::Task { id, action } => {
                ensure!(!matches!(self.origin, Origin::Relay(_)), "the background tasks here are the user's");
                let session = self.journal().lock().id().clone();
                self.services().background_tasks.act(&id, action, &session, &self.tool_context).await
            }
            AgentAction::ListAgents => self.list_agents().await,
            AgentAction::Send { target, message } => self.send_to_agent(&target, &message, card).await,
        }
    }

    async fn delegate(&self, name: String, task: String, card: &Card<'_>) -> ToolOutput {
        let defined = self.model.project_context.loaded_files().agents.find(&name).cloned();
        let agent = defined.unwrap_or(Agent { name, ..Agent::default() });
        named::delegate(agent, task.into(), None, self, card).await.1
    }
}
