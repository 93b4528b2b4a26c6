//! Carries out the calls that are about the agent itself.

use anyhow::Result;

use super::aside::Aside;
use super::card::Card;
use super::job::{Job, Origin};
use super::setup::Role;
use super::turn::{End, Terms};
use crate::protocol::*;
use crate::tools::{Appeal, Report};
use crate::workspace::output::abridge;

impl Job {
    pub async fn grant(&self, appeal: Appeal, card: &Card<'_>) -> Result<Report> {
        match appeal {
            Appeal::UpdatePlan(plan) => {
                let (outcome, shown) =
                    (plan_progress(&plan), plan.iter().map(|step| format!("\n{} {}", step.status.mark(), step.step)));
                let text = format!("Shown to the user:{}", shown.collect::<String>());
                self.journal().lock().update_agenda(|agenda| agenda.plan = plan);
                Ok(Report::success(outcome, text))
            }
            Appeal::Announce { title, description } => {
                if self.origin == Origin::User {
                    let mut journal = self.journal().lock();
                    journal.propose_title(&title);
                    journal.refresh_sessions();
                }
                Ok(Report {
                    shown: Some(Printed::plain(description)),
                    ..Report::success("announced".into(), "Noted. Go on.".into())
                })
            }
            Appeal::Delegate { name, task } => Ok(self.delegate(name, task, card).await),
            Appeal::ListAgents => self.list_agents().await,
            Appeal::Send { target, message } => self.send_to_agent(&target, &message, card).await,
        }
    }

    async fn delegate(&self, name: String, task: String, card: &Card<'_>) -> Report {
        let terms = Terms { has_last_call: true, ..Terms::usual(&self.environment.settings) };
        let (end, record) = Aside { role: Role::Helper(name), task, pinned: None, terms }.run(self, card).await;
        let (limit, edited) = (self.context.output_limit, record.edits());
        let (outcome, text) = match &end {
            End::Answered(Outcome::Complete, report) => {
                ("reported", format!("The sub-agent reports:\n{}", abridge(report, limit)))
            }
            End::Answered(_, report) => {
                ("blocked", format!("Error: the sub-agent is blocked:\n{}", abridge(report, limit)))
            }
            End::Stopped => ("stopped", "Error: the user stopped the sub-agent.".to_owned()),
            End::Failed(reason) => ("failed", format!("Error: the sub-agent failed. {reason}")),
        };
        let files = if edited.is_empty() { String::new() } else { format!("\n[It edited {}]", edited.join(", ")) };
        record.report(&end, outcome, text + &files)
    }
}
