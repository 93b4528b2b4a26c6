//! What a session is working towards: its goal and its plan. Their JSON is stored: add, never rename.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agenda {
    pub goal: Option<Goal>,
    pub plan: Vec<PlanStep>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Goal {
    pub objective: String,
    pub state: GoalState,
    /// Answers handed to the verifier since it was started or resumed.
    pub attempts: u32,
    pub rejections: u32,
    /// Read and written, by the verifier and sub-agents too.
    pub tokens: u64,
    pub budget: Option<u64>,
    /// The last verdict, or why it has stopped.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanStep {
    pub step: String,
    pub status: StepStatus,
}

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

/// As in `2 of 5 done`.
pub fn plan_progress(plan: &[PlanStep]) -> String {
    format!("{} of {} done", plan.iter().filter(|step| step.status == StepStatus::Completed).count(), plan.len())
}

#[derive(Clone, Debug, PartialEq)]
pub enum GoalOrder {
    Start { objective: String, budget: Option<u64> },
    Status,
    Pause,
    Resume,
    Clear,
}

impl GoalOrder {
    pub(super) fn read(argument: &str) -> Result<Self, &'static str> {
        let start = |objective: &str, budget| Self::Start { objective: objective.trim().to_owned(), budget };
        Ok(match (argument, argument.strip_prefix("--tokens")) {
            ("" | "status", _) => Self::Status,
            ("pause", _) => Self::Pause,
            ("resume", _) => Self::Resume,
            ("clear", _) => Self::Clear,
            (objective, None) => start(objective, None),
            (_, Some(rest)) => {
                let words = rest.trim_start_matches('=').trim_start().split_once(char::is_whitespace);
                let read = words.and_then(|(tokens, rest)| Some((tokens.parse().ok().filter(|n| *n > 0)?, rest)));
                let (tokens, objective) = read.ok_or("--tokens with a whole number above 0, and then an objective")?;
                start(objective, Some(tokens))
            }
        })
    }
}
