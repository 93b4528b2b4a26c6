//! Hands a task to a sub-agent, which may be a named one. The model does that with `delegate`, and the user with a
//! command.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::sub_agent::SubAgent;
use crate::agent::context::prompts;
use crate::agent::models::active_model::Role;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::context::TurnContext;
use crate::agent::turn::user_request::Expansion;
use crate::agent::turn::{TurnOptions, WorkResult};
use crate::extensions::agents::Agent;
use crate::extensions::template::Template;
use crate::protocol::*;
use crate::tools::{Supervisor, ToolFilter, ToolOutput};
use crate::workspace::process::output::abridge;

/// The agents that Claude Code and OpenCode bring with them, and that a command may name. These can do everything.
const GENERAL_AGENTS: [&str; 3] = ["build", "general", "general-purpose"];
/// These only look.
const READING_AGENTS: [&str; 2] = ["explore", "plan"];

/// Returns the sub-agent that is to carry out the command `name`, or `None` if the session's own model is.
pub fn for_template(template: &Template, name: &str, cx: &TurnContext) -> Result<Option<Agent>> {
    let unnamed = template.is_forked.then(|| Agent { name: name.to_owned(), ..Agent::default() });
    let Some(wanted) = &template.agent else { return Ok(unnamed) };
    if let Some(agent) = cx.model.project_context.loaded_files().agents.find(wanted) {
        return Ok(Some(agent.clone()));
    }
    let lower = wanted.to_lowercase();
    if READING_AGENTS.contains(&lower.as_str()) {
        let (tools, _) = ToolFilter::parse(Some("Read, Grep, Glob"), "");
        return Ok(Some(Agent { name: lower, tools, ..Agent::default() }));
    }
    // The missing agent may be what keeps the command from writing.
    ensure!(GENERAL_AGENTS.contains(&lower.as_str()), "there is no agent {wanted:.64} in .claude/agents");
    Ok(unnamed)
}

/// Runs a task in a sub-agent. Returns how that ended, and its result for the card and the model.
pub async fn delegate(
    agent: Agent,
    task: Content,
    expansion: Option<Expansion>,
    cx: &TurnContext,
    card: &Card<'_>,
) -> (WorkResult, ToolOutput) {
    let mut options = TurnOptions { has_last_call: true, ..TurnOptions::usual(cx.settings()) };
    if let Some(max_turns) = agent.max_turns.filter(|turns| *turns < options.limit.0) {
        options.limit = (max_turns, "maxTurns in the agent's file");
    }
    let sub_agent = SubAgent { role: Role::SubAgent(Arc::new(agent)), task, expansion, pinned: None, options };
    let (end, record) = sub_agent.run(cx, card).await;
    let limit = cx.tool_context.output_limit;
    let edited = record.edits();
    let (outcome, text) = match &end {
        WorkResult::Answered(Outcome::Complete, answer) => {
            ("reported", format!("The sub-agent reports:\n{}", abridge(answer, limit)))
        }
        WorkResult::Answered(_, answer) => {
            ("blocked", format!("Error: the sub-agent is blocked:\n{}", abridge(answer, limit)))
        }
        WorkResult::Stopped => ("stopped", "Error: the user stopped the sub-agent.".to_owned()),
        WorkResult::Failed(reason) => ("failed", format!("Error: the sub-agent failed. {reason}")),
    };
    let files = if edited.is_empty() { String::new() } else { format!("\n[It edited {}]", edited.join(", ")) };
    let output = record.report(&end, outcome, text + &files);
    (end, output)
}

/// Runs the user's own task in a sub-agent, whose report is the turn's answer. The session's model is not asked, and
/// hears of it in a note.
pub async fn run_for_user(agent: Agent, task: Content, expansion: Expansion, cx: &TurnContext) -> WorkResult {
    let cx = &TurnContext { tool_context: cx.model.fit(cx.tool_context.clone()), ..cx.clone() };
    let name = agent.name.clone();
    let asked = abridge(task.typed(), cx.tool_context.output_limit / 4);
    let card = Card::add(cx, ToolCard::new("delegate", name.clone()).of_kind(ToolKind::Other));
    card.announce(&serde_json::json!({"name": name, "task": asked}));
    card.starting(None).await;
    let (end, output) = delegate(agent, task, Some(expansion), cx, &card).await;
    let output = ToolOutput::of(Ok(output), &cx.tool_context);
    let journal = &mut *cx.journal().lock();
    card.close(&output, journal);
    journal.append_note(Note::fact(prompts::users_delegation(&name, &asked, &output.text)));
    if let WorkResult::Answered(_, report) = &end {
        journal.add_answer(report.clone());
    }
    end
}
