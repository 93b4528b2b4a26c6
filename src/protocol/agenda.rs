//! What a session is working towards: its goal and its plan. Their JSON is stored: add, never rename.

use serde::{Deserialize, Serialize};

/// The goal and the plan that a session is working towards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agenda {
    pub goal: Option<Goal>,
    pub plan: Vec<PlanStep>,
    /// If the session is read-only, that is for planning.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_planning: bool,
}

/// An objective that the agent works on until a verifier accepts the result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Goal {
    pub objective: String,
    pub state: GoalState,
    /// How many answers the verifier has been given since the goal was started or resumed.
    pub attempts: u32,
    pub rejections: u32,
    /// The tokens read and written for the goal, by the verifier and sub-agents too.
    pub tokens: u64,
    pub budget: Option<u64>,
    /// The last verdict, or why the goal has stopped.
    pub remark: String,
}

impl Goal {
    pub fn is_running(&self) -> bool {
        matches!(self.state, GoalState::Active | GoalState::Verifying)
    }

    pub fn is_spent(&self) -> bool {
        self.budget.is_some_and(|budget| self.tokens >= budget)
    }
}

/// Whether a goal is being worked on, and if not, why.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalState {
    #[default]
    Active,
    Verifying,
    Paused,
    Blocked,
    BudgetLimited,
    Complete,
}

impl GoalState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Verifying => "verifying",
            Self::Paused => "paused",
            Self::Blocked => "blocked",
            Self::BudgetLimited => "out of tokens",
            Self::Complete => "complete",
        }
    }
}

/// One item of the model's plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanStep {
    pub step: String,
    pub status: StepStatus,
}

/// How far the model has got with an item of its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    InProgress,
    Completed,
}

impl StepStatus {
    pub fn mark(self) -> &'static str {
        match self {
            Self::Pending => "◌",
            Self::InProgress => "●",
            Self::Completed => "✓",
        }
    }
}

/// Returns how much of a plan is done, as in `2 of 5 done`.
pub fn plan_progress(plan: &[PlanStep]) -> String {
    format!("{} of {} done", plan.iter().filter(|step| step.status == StepStatus::Completed).count(), plan.len())
}

/// What `/goal` is asked to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalCommand {
    Start {
        objective: String,
        budget: Option<u64>,
    },
    Status,
    Pause,
    /// Resumes the goal, with a budget of this many more tokens if one is given.
    Resume(Option<u64>),
    Clear,
}

impl GoalCommand {
    pub fn parse(argument: &str) -> Result<Self, &'static str> {
        let (budget, rest) = budget(argument)?;
        match (rest, budget) {
            ("" | "status", None) => Ok(Self::Status),
            ("pause", None) => Ok(Self::Pause),
            ("clear", None) => Ok(Self::Clear),
            ("resume", _) => Ok(Self::Resume(budget)),
            _ if let Some(flag) = rest.strip_prefix("resume --tokens") => {
                match self::budget(&format!("--tokens{flag}"))? {
                    (more, "") => Ok(Self::Resume(more)),
                    _ => Err("nothing after resume --tokens N"),
                }
            }
            // A mistyped action must not replace the goal as a new objective.
            (
                "" | "status" | "pause" | "clear" | "stop" | "cancel" | "continue" | "show" | "list" | "help" | "reset",
                _,
            ) => Err("an objective, perhaps after --tokens N; or status, pause, resume or clear"),
            _ => Ok(Self::Start { objective: rest.to_owned(), budget }),
        }
    }

    /// Returns the argument of `/goal` that asks for this.
    pub fn argument(&self) -> String {
        match self {
            Self::Start { objective, budget: Some(tokens) } => format!("--tokens {tokens} {objective}"),
            Self::Start { objective, budget: None } => objective.clone(),
            Self::Status => String::new(),
            Self::Pause => "pause".to_owned(),
            Self::Resume(Some(tokens)) => format!("resume --tokens {tokens}"),
            Self::Resume(None) => "resume".to_owned(),
            Self::Clear => "clear".to_owned(),
        }
    }
}

/// Splits an argument into the budget of a leading `--tokens N`, and the rest.
fn budget(argument: &str) -> Result<(Option<u64>, &str), &'static str> {
    let Some(rest) = argument.strip_prefix("--tokens") else { return Ok((None, argument)) };
    let rest = rest.trim_start_matches('=').trim_start();
    let (number, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let tokens = number.parse().ok().filter(|tokens| *tokens > 0).ok_or("--tokens with a whole number above 0")?;
    Ok((Some(tokens), rest.trim()))
}
