//! A goal: turns that go on until an independent verifier accepts the answer.

use serde_json::json;

use super::sub_agent::SubAgent;
use crate::agent::context::{compaction, prompts};
use crate::agent::models::active_model::Role;
use crate::agent::session::Session;
use crate::agent::session::journal::JournalState;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::context::{Origin, TurnContext};
use crate::agent::turn::{Turn, TurnOptions, WorkResult};
use crate::protocol::*;
use crate::tools::{FINISH, Supervisor, VERIFY_GOAL};
use crate::util::counted;
use crate::workspace::process::output::abridge;

/// The percentages of the verifier's window for the record and the answer. The rest is for its prompt and what it
/// reads.
const RECORD_PERCENT: u32 = 30;
const ANSWER_PERCENT: u32 = 15;

/// Starts the turn that pursues a goal. `request` is the command as the transcript shows it.
pub fn begin(session: &mut Session, journal: &mut JournalState, request: String, goal: Goal) {
    let turn = session.open_turn(journal, &goal.objective);
    let objective = goal.objective.clone();
    let attachments = journal.add_request(&request);
    journal.tell_mode();
    if !attachments.is_empty() {
        journal.append_note(prompts::with_goal(attachments));
    }
    journal.append_note(Note::instruction(prompts::goal(&objective)));
    journal.update_agenda(|agenda| agenda.goal = Some(goal));
    session.announce_writing(journal, true);
    session.start_turn(journal, turn, Origin::User, |cx| pursue(cx, objective));
}

async fn pursue(cx: TurnContext, objective: String) -> WorkResult {
    let settings = cx.settings();
    let options = TurnOptions { ending: Some(FINISH), hides_answer: true, ..TurnOptions::usual(settings) };
    let is_spent = || cx.journal().lock().running_goal().is_some_and(Goal::is_spent);
    let end = loop {
        let answer = match Turn::new(cx.clone(), options).run().await {
            WorkResult::Answered(Outcome::Complete, answer) => answer,
            end => break end,
        };
        if is_spent() {
            // The reason is worded below, as for a turn that the budget has cut short.
            break WorkResult::Failed(String::new());
        }
        cx.journal().lock().update_running_goal(|goal| {
            goal.state = GoalState::Verifying;
            goal.attempts += 1;
        });
        let reason = match verify(&cx, &objective, &answer).await {
            WorkResult::Answered(Outcome::Complete, reason) => {
                cx.journal().lock().update_running_goal(|goal| {
                    goal.state = GoalState::Complete;
                    goal.remark = reason;
                });
                break WorkResult::Answered(Outcome::Complete, answer);
            }
            WorkResult::Answered(_, reason) => reason,
            WorkResult::Failed(reason) => {
                break WorkResult::Failed(format!("The answer could not be verified, and is not shown. {reason}"));
            }
            WorkResult::Stopped => break WorkResult::Stopped,
        };
        let mut journal = cx.journal().lock();
        journal.append_note(Note::fact(prompts::rejection(&reason)));
        journal.update_running_goal(|goal| {
            goal.state = GoalState::Active;
            goal.rejections += 1;
            goal.remark = reason.clone();
        });
        if let Some(goal) = journal.running_goal().filter(|goal| goal.rejections >= settings.goals.max_rejections) {
            let count = counted(goal.rejections as usize, "answer");
            break WorkResult::Answered(
                Outcome::Blocked,
                format!("The verifier has rejected {count}, the last because: {reason}"),
            );
        }
    };
    let (end, state) = match end {
        WorkResult::Failed(_) if is_spent() => {
            cx.journal().lock().update_log(|log| log.record.stop_cause = Some(StopCause::TokenLimit));
            let text = "The goal has used up its tokens before an answer was accepted.";
            (WorkResult::Answered(Outcome::Blocked, text.into()), GoalState::BudgetLimited)
        }
        end => (end, GoalState::Blocked),
    };
    let mut journal = cx.journal().lock();
    if let WorkResult::Answered(_, text) = &end {
        journal.add_answer(text.clone());
    }
    // A complete goal no longer runs, and a stopped one is paused by the end of the turn.
    if let WorkResult::Answered(_, remark) | WorkResult::Failed(remark) = &end {
        journal.update_running_goal(|goal| goal.remark.clone_from(remark));
        journal.suspend_goal(state);
    }
    end
}

/// Has the verifier judge the answer. An end with the outcome `Complete` is an acceptance, and any other answer a
/// rejection.
async fn verify(cx: &TurnContext, objective: &str, answer: &str) -> WorkResult {
    let Some(setup) = cx.model.known_setup().filter(|setup| setup.info.calls_tools) else {
        return WorkResult::Failed("A goal needs a model that can call tools.".into());
    };
    let (task, claim) = {
        let journal = cx.journal().lock();
        let budget = cx.model.budget(&setup, &journal);
        let history = journal.history();
        let earlier =
            Checkpoint { skills: Vec::new(), pinned: Vec::new(), ..history.checkpoint.clone().unwrap_or_default() };
        let record = compaction::records(&earlier, &history.messages, budget.bytes(budget.percent(RECORD_PERCENT)));
        let claim = prompts::claim(objective, &abridge(answer, budget.bytes(budget.percent(ANSWER_PERCENT))));
        (prompts::verification(&record, &claim), claim)
    };
    let limit = (cx.settings().goals.verifier_steps, "ZCODER_GOAL_VERIFIER_MAX_STEPS");
    let options = TurnOptions { limit, has_last_call: true, ending: Some(VERIFY_GOAL), hides_answer: false };
    let card = Card::add(cx, ToolCard::new("verify", "the goal".into()));
    card.announce(&json!({"objective": objective, "answer": answer}));
    card.starting(None).await;
    let verifier = SubAgent { role: Role::Verifier, task: task.into(), expansion: None, pinned: Some(claim), options };
    let (end, record) = verifier.run(cx, &card).await;
    let (outcome, text) = match &end {
        WorkResult::Answered(Outcome::Complete, reason) => ("accepted", reason.as_str()),
        WorkResult::Answered(_, reason) => ("rejected", reason.as_str()),
        WorkResult::Failed(reason) => ("failed", reason.as_str()),
        WorkResult::Stopped => ("stopped", ""),
    };
    card.close(&record.report(&end, outcome, text.to_owned()), &mut cx.journal().lock());
    end
}
