//! A goal: turns that go on until an independent verifier accepts the answer.

use serde_json::json;

use super::aside::Aside;
use super::card::Card;
use super::job::{Job, Origin};
use super::journal::State;
use super::setup::Role;
use super::turn::{End, Terms, Turn};
use super::{Agent, compaction, prompt};
use crate::protocol::*;
use crate::tools::{FINISH, Supervisor, VERIFY_GOAL, counted};
use crate::workspace::output::abridge;

const LONGEST_OBJECTIVE: usize = 32 << 10;
/// Of the verifier's window. The rest is for its prompt and for what it reads.
const RECORD_PERCENT: u32 = 30;
const ANSWER_PERCENT: u32 = 15;

impl Agent {
    /// `None` if work has begun.
    pub(super) fn steer_goal(&mut self, journal: &mut State, order: GoalOrder) -> Result<Option<Response>, String> {
        let done = |text: &str| Ok(Some(Response::Done(text.to_owned())));
        match (order, journal.agenda().goal.clone()) {
            (GoalOrder::Start { objective, .. }, _) if objective.len() > LONGEST_OBJECTIVE => {
                return Err(format!("An objective can have {} KiB at most", LONGEST_OBJECTIVE >> 10));
            }
            (GoalOrder::Start { mut objective, budget }, _) => {
                self.environment.settings.keys.mask(&mut objective);
                let flag = budget.map(|tokens| format!("--tokens {tokens} ")).unwrap_or_default();
                self.begin_goal(
                    journal,
                    format!("/goal {flag}{objective}"),
                    Goal { objective, budget, ..Goal::default() },
                );
            }
            (GoalOrder::Status, None) => return done("There is no goal; /goal OBJECTIVE starts one"),
            (_, None) => return Err("There is no goal; /goal OBJECTIVE starts one".into()),
            (GoalOrder::Status, Some(goal)) => {
                return Ok(Some(report(&goal, self.environment.settings.team.most_rejections)));
            }
            (GoalOrder::Pause, Some(goal)) => match self.running.as_mut().filter(|_| goal.is_running()) {
                Some(running) => running.cancel(AfterCancel::Hold),
                None => return Err(format!("The goal is not running here: it is {}", goal.state.label())),
            },
            (GoalOrder::Resume(_), Some(Goal { state: GoalState::Complete, .. })) => {
                return Err("The goal is complete".into());
            }
            (GoalOrder::Resume(more), Some(goal)) => {
                let budget =
                    more.map(|more| goal.tokens.saturating_add(more)).or(goal.budget.filter(|_| !goal.is_spent()));
                self.begin_goal(
                    journal,
                    "/goal resume".into(),
                    Goal { objective: goal.objective, tokens: goal.tokens, budget, ..Goal::default() },
                );
            }
            (GoalOrder::Clear, Some(goal)) => {
                let note = (goal.state != GoalState::Complete).then(|| Message::Note(prompt::GOAL_DROPPED.into()));
                journal.add_aside("Dropped the goal.", note.into_iter().collect());
                journal.update_agenda(|agenda| agenda.goal = None);
                return done("Dropped the goal");
            }
        }
        Ok(None)
    }

    fn begin_goal(&mut self, journal: &mut State, request: String, goal: Goal) {
        let (recorder, objective) = (self.open_turn(journal, &goal.objective), goal.objective.clone());
        journal.add(Body::Request(request));
        journal.tell_mode();
        journal.append(Message::Note(prompt::goal(&objective)));
        journal.update_agenda(|agenda| agenda.goal = Some(goal));
        self.begin_job(journal, recorder, Origin::User, |job| pursue(job, objective));
    }
}

async fn pursue(job: Job, objective: String) -> End {
    let settings = &job.environment.settings;
    let terms = Terms { ending: Some(FINISH), hides_answer: true, ..Terms::usual(settings) };
    let is_spent = || job.journal().lock().running_goal().is_some_and(Goal::is_spent);
    let end = loop {
        let answer = match Turn::new(job.clone(), terms).run().await {
            End::Answered(Outcome::Complete, answer) => answer,
            end => break end,
        };
        if is_spent() {
            break End::Failed(String::new());
        }
        job.journal()
            .lock()
            .update_running_goal(|goal| (goal.state, goal.attempts) = (GoalState::Verifying, goal.attempts + 1));
        let reason = match verify(&job, &objective, &answer).await {
            End::Answered(Outcome::Complete, reason) => {
                job.journal()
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
        let mut journal = job.journal().lock();
        journal.append(Message::Note(prompt::rejection(&reason)));
        journal.update_running_goal(|goal| {
            (goal.state, goal.rejections, goal.remark) = (GoalState::Active, goal.rejections + 1, reason.clone())
        });
        if let Some(goal) = journal.running_goal().filter(|goal| goal.rejections >= settings.team.most_rejections) {
            let count = counted(goal.rejections as usize, "answer", "answers");
            break End::Answered(
                Outcome::Blocked,
                format!("The verifier has rejected {count}, the last because: {reason}"),
            );
        }
    };
    let (end, state) = match end {
        End::Failed(_) if is_spent() => {
            job.journal().lock().update_log(|log| log.record.stop_cause = Some(StopCause::TokenLimit));
            let text = "The goal has used up its tokens before an answer was accepted.";
            (End::Answered(Outcome::Blocked, text.into()), GoalState::BudgetLimited)
        }
        end => (end, GoalState::Blocked),
    };
    let mut journal = job.journal().lock();
    if let End::Answered(_, text) = &end {
        journal.add(Body::Reply(Reply { text: text.clone(), state: ReplyState::Complete, ..Reply::default() }));
    }
    // One that is complete no longer runs, and one that was stopped is paused by the end of the turn.
    if let End::Answered(_, remark) | End::Failed(remark) = &end {
        journal.update_running_goal(|goal| goal.remark.clone_from(remark));
        journal.suspend_goal(state);
    }
    end
}

/// An answer with the outcome `Complete` is an acceptance, and any other a rejection.
async fn verify(job: &Job, objective: &str, answer: &str) -> End {
    let Some(setup) = job.model.known().filter(|setup| setup.facts.calls_tools) else {
        return End::Failed("A goal needs a model that can call tools.".into());
    };
    let (task, claim) = {
        let journal = job.journal().lock();
        let (budget, history) = (job.model.budget(&setup, &journal), journal.history());
        let earlier =
            Checkpoint { skills: Vec::new(), standing: Vec::new(), ..history.checkpoint.clone().unwrap_or_default() };
        let record = compaction::records(&earlier, &history.messages, budget.bytes(budget.percent(RECORD_PERCENT)));
        let claim = prompt::claim(objective, &abridge(answer, budget.bytes(budget.percent(ANSWER_PERCENT))));
        (prompt::verification(&record, &claim), claim)
    };
    let limit = (job.environment.settings.team.verifier_steps, "ZCODER_GOAL_VERIFIER_MAX_STEPS");
    let terms = Terms { limit, has_last_call: true, ending: Some(VERIFY_GOAL), hides_answer: false };
    let card = Card::add(job, ToolCard::new("verify", "the goal".into()));
    card.announce(&json!({"objective": objective, "answer": answer}));
    card.starting(None).await;
    let (end, record) = Aside { role: Role::Verifier, task, pinned: Some(claim), terms }.run(job, &card).await;
    let (outcome, text) = match &end {
        End::Answered(Outcome::Complete, reason) => ("accepted", reason.as_str()),
        End::Answered(_, reason) => ("rejected", reason.as_str()),
        End::Failed(reason) => ("failed", reason.as_str()),
        End::Stopped => ("stopped", ""),
    };
    card.close(&record.report(&end, outcome, text.to_owned()), &mut job.journal().lock());
    end
}

fn report(goal: &Goal, most_rejections: u32) -> Response {
    let mut facts = vec![
        Fact::new("Objective", &goal.objective),
        Fact::new("State", goal.state.label()),
        Fact::new("Attempts", goal.attempts),
        Fact::new("Rejections", format!("{} of at most {most_rejections}", goal.rejections)),
        Fact::new(
            "Tokens",
            format!("{}{}", goal.tokens, goal.budget.map(|most| format!(" of {most}")).unwrap_or_default()),
        ),
    ];
    facts.extend((!goal.remark.is_empty()).then(|| Fact::new("Last word", &goal.remark)));
    Response::sheet("Goal", vec![("This session's goal", facts)])
}
