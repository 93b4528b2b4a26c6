//! Notices a model that goes in circles.

use std::collections::BTreeSet;

use crate::config::Guards;
use crate::protocol::ToolCall;
use crate::util::hash_of;

/// A reply's calls and their results, as hashes.
#[derive(Clone, Copy, PartialEq)]
struct Round {
    calls: u64,
    results: u64,
}

/// Detects cycles in a turn's tool calls, and forbids the call that would continue one.
pub struct LoopGuard {
    limits: Guards,
    rounds: Vec<Round>,
    /// The calls that would go on with the cycle that was warned of.
    forbidden: Option<u64>,
    /// The calls of each cycle that has been warned of.
    warned: Vec<BTreeSet<u64>>,
}

/// Whether the latest calls complete a cycle, and whether the model has been warned of it before.
#[derive(PartialEq)]
pub enum LoopStatus {
    No,
    Begins,
    /// The model has done something else since the warning, and then come back to the same cycle.
    Resumes,
}

impl LoopGuard {
    pub fn new(limits: Guards) -> Self {
        Self { limits, rounds: Vec::new(), forbidden: None, warned: Vec::new() }
    }

    pub fn forbids(&self, calls: &[ToolCall]) -> bool {
        self.forbidden == Some(hash_calls(calls))
    }

    pub fn record(&mut self, calls: &[ToolCall], results: &[String]) -> LoopStatus {
        self.rounds.push(Round { calls: hash_calls(calls), results: hash_of(results) });

        let repeats = |cycle: usize, times: usize, same: fn(&Round, &Round) -> bool| {
            let recent = self.rounds.len().checked_sub(cycle * times).map(|start| &self.rounds[start..]);
            recent
                .is_some_and(|recent| recent.iter().zip(&recent[cycle..]).all(|(earlier, later)| same(earlier, later)))
        };
        // Changing results may be progress, so they get one more repeat.
        let limit = self.limits.repeat_limit;
        let cycle = (1..=self.limits.max_cycle).find(|cycle| {
            repeats(*cycle, limit, |a, b| a == b) || repeats(*cycle, limit + 1, |a, b| a.calls == b.calls)
        });
        self.forbidden = cycle.map(|cycle| self.rounds[self.rounds.len() - cycle].calls);
        let Some(cycle) = cycle else { return LoopStatus::No };
        let members = self.rounds[self.rounds.len() - cycle..].iter().map(|round| round.calls).collect();
        if self.warned.contains(&members) {
            return LoopStatus::Resumes;
        }
        self.warned.push(members);
        LoopStatus::Begins
    }
}

fn hash_calls(calls: &[ToolCall]) -> u64 {
    // A JSON object hashes the same whatever the order of its keys.
    hash_of(Vec::from_iter(calls.iter().map(|call| (&call.name, &call.arguments))))
}
