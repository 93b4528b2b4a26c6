//! The commands for the session's goal and plan.

use super::{CommandContext, CommandResult, Parsed, as_request, at_once, done, when_idle};
use super::{mode, reports};
use crate::agent::context::prompts;
use crate::agent::delegation::goal::begin;
use crate::protocol::*;

const MAX_OBJECTIVE_BYTES: usize = 32 << 10;
const NO_GOAL: &str = "There is no goal; /goal OBJECTIVE starts one";
const NO_PLAN: &str = "There is no plan";

pub fn goal(argument: &str) -> Parsed {
    match GoalCommand::parse(argument)? {
        GoalCommand::Start { objective, budget } => as_request(move |cx| start(cx, objective, budget)),
        GoalCommand::Resume(more) => as_request(move |cx| resume(cx, more)),
        GoalCommand::Status => at_once(|cx| match &cx.journal.agenda().goal {
            Some(goal) => Ok(Some(report(goal, cx.session.services.settings.goals.max_rejections))),
            None => done(NO_GOAL),
        }),
        GoalCommand::Pause => at_once(pause),
        GoalCommand::Clear => when_idle(clear),
    }
}

fn current_goal(cx: &CommandContext) -> Result<Goal, &'static str> {
    cx.journal.agenda().goal.clone().ok_or(NO_GOAL)
}

fn start(cx: &mut CommandContext, mut objective: String, budget: Option<u64>) -> CommandResult {
    if objective.len() > MAX_OBJECTIVE_BYTES {
        return Err(format!("An objective can have {} KiB at most", MAX_OBJECTIVE_BYTES >> 10).into());
    }
    cx.session.services.settings.keys.mask(&mut objective);
    let request = format!("/goal {}", GoalCommand::Start { objective: objective.clone(), budget }.argument());
    begin(cx.session, cx.journal, request, Goal { objective, budget, ..Goal::default() });
    Ok(None)
}

/// Goes on with the goal, with a budget of `more` tokens beyond those spent if that is given.
fn resume(cx: &mut CommandContext, more: Option<u64>) -> CommandResult {
    let goal = current_goal(cx)?;
    if goal.state == GoalState::Complete {
        return Err("The goal is complete".into());
    }
    let budget = more.map(|more| goal.tokens.saturating_add(more)).or(goal.budget.filter(|_| !goal.is_spent()));
    let resumed = Goal { objective: goal.objective, tokens: goal.tokens, budget, ..Goal::default() };
    begin(cx.session, cx.journal, "/goal resume".into(), resumed);
    Ok(None)
}

fn pause(cx: &mut CommandContext) -> CommandResult {
    let goal = current_goal(cx)?;
    if !goal.is_running() || !cx.session.is_working() {
        return Err(format!("The goal is not running here: it is {}", goal.state.label()).into());
    }
    cx.session.cancel(AfterCancel::Hold);
    Ok(None)
}

fn clear(cx: &mut CommandContext) -> CommandResult {
    let is_complete = current_goal(cx)?.state == GoalState::Complete;
    let for_model = if is_complete { Vec::new() } else { vec![Message::Note(Note::fact(prompts::GOAL_DROPPED))] };
    cx.journal.add_between_turns("Dropped the goal.", for_model);
    cx.journal.update_agenda(|agenda| agenda.goal = None);
    done("Dropped the goal")
}

fn report(goal: &Goal, max_rejections: u32) -> CommandOutput {
    let mut rows = vec![
        InfoRow::new("Objective", &goal.objective),
        InfoRow::new("State", goal.state.label()),
        InfoRow::new("Attempts", goal.attempts),
        InfoRow::new("Rejections", format!("{} of at most {max_rejections}", goal.rejections)),
        InfoRow::new(
            "Tokens",
            format!("{}{}", goal.tokens, goal.budget.map(|most| format!(" of {most}")).unwrap_or_default()),
        ),
    ];
    rows.extend((!goal.remark.is_empty()).then(|| InfoRow::new("Last word", &goal.remark)));
    CommandOutput::sheet("Goal", vec![("This session's goal", rows)])
}

pub fn plan(argument: &str) -> Parsed {
    match argument {
        "" => at_once(|cx| match &cx.journal.agenda().plan[..] {
            [] => done(NO_PLAN),
            plan => Ok(Some(reports::plan(plan))),
        }),
        "clear" => when_idle(|cx| {
            if cx.journal.agenda().plan.is_empty() {
                return done(NO_PLAN);
            }
            cx.journal.add_between_turns("Dropped the plan.", vec![Message::Note(Note::fact(prompts::PLAN_DROPPED))]);
            cx.journal.update_agenda(|agenda| agenda.plan.clear());
            done("Dropped the plan")
        }),
        request => mode::plan_request(request),
    }
}
