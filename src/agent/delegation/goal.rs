//! A goal: turns that go on until an independent verifier accepts the answer.

use serde_json::json;

use super::sub_agent::SubAgent;
use crate::agent::Agent;
use crate::agent::context::{compaction, prompts};
use crate::agent::models::active_model::Role;
use crate::agent::session::journal::SessionState;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::context::{Origin, TurnContext};
use crate::agent::turn::{End, Turn, TurnOptions};
use crate::protocol::*;
use crate::tools::{FINISH, Supervisor, VERIFY_GOAL};
use crate::util::counted;
use crate::workspace::process::output::abridge;

const MAX_OBJECTIVE_BYTES: usize = 32 << 10;
/// The percentages of the verifier's window for the record and the answer. The rest is for its prompt and what it
/// reads.
const RECORD_PERCENT: u32 = 30;
const ANSWER_PERCENT: u32 = 15;

impl Agent {
    /// Runs a `/goal` command and returns its response, or `None` if it has begun or paused work.
    pub(crate) fn run_goal_command(
        &mut self,
        journal: &mut SessionState,
        slash_command: GoalCommand,
    ) -> Result<Option<Response>, String> {
        let done = |text: &str| Ok(Some(Response::Done(text.to_owned())));
        match (slash_command, journal.agenda().goal.clone()) {
            (GoalCommand::Start { objective, .. }, _) if objective.len() > MAX_OBJECTIVE_BYTES => {
                return Err(format!("An objective can have {} KiB at most", MAX_OBJECTIVE_BYTES >> 10));
            }
            (GoalCommand::Start { mut objective, budget }, _) => {
                self.environment.settings.keys.mask(&mut objective);
                let flag = budget.map(|tokens| format!("--tokens {tokens} ")).unwrap_or_default();
                self.begin_goal(
                    journal,
                    format!("/goal {flag}{objective}"),
                    Goal { objective, budget, ..Goal::default() },
                );
            }
            (GoalCommand::Status, None) => return done("There is no goal; /goal OBJECTIVE starts one"),
            (_, None) => return Err("There is no goal; /goal OBJECTIVE starts one".into()),
            (GoalCommand::Status, Some(goal)) => {
                return Ok(Some(report(&goal, self.environment.settings.team.max_rejections)));
            }
            (GoalCommand::Pause, Some(goal)) => match self.running.as_mut().filter(|_| goal.is_running()) {
                Some(running) => running.cancel(AfterCancel::Hold),
                None => return Err(format!("The goal is not running here: it is {}", goal.state.label())),
            },
            (GoalCommand::Resume(_), Some(Goal { state: GoalState::Complete, .. })) => {
                return Err("The goal is complete".into());
            }
            (GoalCommand::Resume(more), Some(goal)) => {
                let budget =
                    more.map(|more| goal.tokens.saturating_add(more)).or(goal.budget.filter(|_| !goal.is_spent()));
                self.begin_goal(
                    journal,
                    "/goal resume".into(),
                    Goal { objective: goal.objective, tokens: goal.tokens, budget, ..Goal::default() },
                );
            }
            (GoalCommand::Clear, Some(goal)) => {
                let note = (goal.state != GoalState::Complete).then(|| Message::Note(prompts::GOAL_DROPPED.into()));
                journal.add_between_turns("Dropped the goal.", note.into_iter().collect());
                journal.update_agenda(|agenda| agenda.goal = None);
                return done("Dropped the goal");
            }
        }
        Ok(None)
    }

    fn begin_goal(&mut self, journal: &mut SessionState, request: String, goal: Goal) {
        let recorder = self.open_turn(journal, &goal.objective);
        let objective = goal.objective.clone();
        journal.add(Body::Request(request));
        journal.tell_mode();
        journal.append(Message::Note(prompts::goal(&objective)));
        journal.update_agenda(|agenda| agenda.goal = Some(goal));
        self.begin_turn_task(journal, recorder, Origin::User, |cx| pursue(cx, objective));
    }
}

async fn pursue(cx: TurnContext, objective: String) -> End {
    let settings = &cx.environment.settings;
    let options = TurnOptions { ending: Some(FINISH), hides_answer: true, ..TurnOptions::usual(settings) };
    let is_spent = || cx.journal().lock().running_goal().is_some_and(Goal::is_spent);
    let end = loop {
        let answer = match Turn::new(cx.clone(), options).run().await {
            End::Answered(Outcome::Complete, answer) => answer,
            end => break end,
        };
        if is_spent() {
            break End::Failed(String::new());
        }
        cx.journal()
            .lock()
            .update_running_goal(|goal| (goal.state, goal.attempts) = (GoalState::Verifying, goal.attempts + 1));
        let reason = match verify(&cx, &objective, &answer).await {
            End::Answered(Outcome::Complete, reason) => {
                cx.journal()
                    .lock()
                    .update_running_goal(|goal| (goal.state, goal.remark) = (GoalState::Complete, reason));
                break End::Answered(Outcome::Complete, answer);
            }
            End::Answered(_, reason) => reason,
            End::Failed(reason) => {
                break End::Failed(format!("The answer could not be verified, and is not shown. {reason}"));
            }
            End::Stopped => break End::Stopped,
        };
        let mut journal = cx.journal().lock();
        journal.append(Message::Note(prompts::rejection(&reason)));
        journal.update_running_goal(|goal| {
            goal.state = GoalState::Active;
            goal.rejections += 1;
            goal.remark = reason.clone();
        });
        if let Some(goal) = journal.running_goal().filter(|goal| goal.rejections >= settings.team.max_rejections) {
            let count = counted(goal.rejections as usize, "answer");
            break End::Answered(
                Outcome::Blocked,
                format!("The verifier has rejected {count}, the last because: {reason}"),
            );
        }
    };
    let (end, state) = match end {
        End::Failed(_) if is_spent() => {
            cx.journal().lock().update_log(|log| log.record.stop_cause = Some(StopCause::TokenLimit));
            let text = "The goal has used up its tokens before an answer was accepted.";
            (End::Answered(Outcome::Blocked, text.into()), GoalState::BudgetLimited)
        }
        end => (end, GoalState::Blocked),
    };
    let mut journal = cx.journal().lock();
    if let End::Answered(_, text) = &end {
        journal.add(Body::Reply(Reply { text: text.clone(), state: ReplyState::Complete, ..Reply::default() }));
    }
    // A complete goal no longer runs, and a stopped one is paused by the end of the turn.
    if let End::Answered(_, remark) | End::Failed(remark) = &end {
        journal.update_running_goal(|goal| goal.remark.clone_from(remark));
        journal.suspend_goal(state);
    }
    end
}

/// Has the verifier judge the answer. An end with the outcome `Complete` is an acceptance, and any other answer a
/// rejection.
async fn verify(cx: &TurnContext, objective: &str, answer: &str) -> End {
    let Some(setup) = cx.model.known().filter(|setup| setup.info.calls_tools) else {
        return End::Failed("A goal needs a model that can call tools.".into());
    };
    let (task, claim) = {
        let journal = cx.journal().lock();
        let budget = cx.model.budget(&setup, &journal);
        let history = journal.history();
        let earlier =
            Checkpoint { skills: Vec::new(), standing: Vec::new(), ..history.checkpoint.clone().unwrap_or_default() };
        let record = compaction::records(&earlier, &history.messages, budget.bytes(budget.percent(RECORD_PERCENT)));
        let claim = prompts::claim(objective, &abridge(answer, budget.bytes(budget.percent(ANSWER_PERCENT))));
        (prompts::verification(&record, &claim), claim)
    };
    let limit = (cx.environment.settings.team.verifier_steps, "ZCODER_GOAL_VERIFIER_MAX_STEPS");
    let options = TurnOptions { limit, has_last_call: true, ending: Some(VERIFY_GOAL), hides_answer: false };
    let card = Card::add(cx, ToolCard::new("verify", "the goal".into()));
    card.announce(&json!({"objective": objective, "answer": answer}));
    card.starting(None).await;
    let (end, record) = SubAgent { role: Role::Verifier, task, pinned: Some(claim), options }.run(cx, &card).await;
    let (outcome, text) = match &end {
        End::Answered(Outcome::Complete, reason) => ("accepted", reason.as_str()),
        End::Answered(_, reason) => ("rejected", reason.as_str()),
        End::Failed(reason) => ("failed", reason.as_str()),
        End::Stopped => ("stopped", ""),
    };
    card.close(&record.report(&end, outcome, text.to_owned()), &mut cx.journal().lock());
    end
}

fn report(goal: &Goal, max_rejections: u32) -> Response {
    let mut facts = vec![
        InfoRow::new("Objective", &goal.objective),
        InfoRow::new("State", goal.state.label()),
        InfoRow::new("Attempts", goal.attempts),
        InfoRow::new("Rejections", format!("{} of at most {max_rejections}", goal.rejections)),
        InfoRow::new(
            "Tokens",
            format!("{}{}", goal.tokens, goal.budget.map(|most| format!(" of {most}")).unwrap_or_default()),
        ),
    ];
    facts.extend((!goal.remark.is_empty()).then(|| InfoRow::new("Last word", &goal.remark)));
    Response::sheet("Goal", vec![("This session's goal", facts)])
}
