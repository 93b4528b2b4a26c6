//! Follows cards, which come whole at each change, for clients whose protocol tells a call in phases.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::protocol::{EntryId, FileDiff, ToolCard, ToolKind, ToolState};

pub fn call_id(entry: EntryId) -> String {
    format!("tool_{}", entry.0)
}

/// A stage of a tool call. The first and the last come with the call's arguments.
pub enum Phase {
    Begins(Value),
    Runs,
    Ends(Value),
}

/// Tracks the calls that are under way, and turns changes of their cards into phases.
#[derive(Default)]
pub struct Calls {
    /// The arguments of the card that is about to come.
    arguments: Option<(EntryId, Value)>,
    /// The arguments of each call that is under way, and whether it has started to run.
    open: BTreeMap<EntryId, (Value, bool)>,
}

impl Calls {
    pub fn expect(&mut self, entry: EntryId, arguments: Value) {
        self.arguments = Some((entry, arguments));
    }

    /// Returns the phases that this state of a card has reached since its last.
    pub fn follow(&mut self, id: EntryId, card: &ToolCard) -> Vec<Phase> {
        let mut phases = Vec::new();
        if card.kind() == ToolKind::Finish {
            return phases;
        }
        let (_, has_run) = self.open.entry(id).or_insert_with(|| {
            let given = self.arguments.take().filter(|(entry, _)| *entry == id).map(|(_, arguments)| arguments);
            let arguments = card.arguments_or(given);
            phases.push(Phase::Begins(arguments.clone()));
            (arguments, false)
        });
        match card.state {
            ToolState::Pending => {}
            // These learn only once they run that a file is secret and has to be asked about, so their running is told
            // with their end.
            ToolState::Running if matches!(card.kind(), ToolKind::Read | ToolKind::Inspect | ToolKind::Search) => {}
            ToolState::Running => phases.extend((!std::mem::replace(has_run, true)).then_some(Phase::Runs)),
            state => {
                phases.extend((state == ToolState::Done && !*has_run).then_some(Phase::Runs));
                phases.extend(self.open.remove(&id).map(|(arguments, _)| Phase::Ends(arguments)));
            }
        }
        phases
    }

    /// Returns the oldest open call. Calls run in order, so this is the one that an approval is about.
    pub fn current(&self) -> Option<EntryId> {
        self.open.keys().next().copied()
    }

    /// Forgets the calls that are still open, and returns them.
    pub fn abandon(&mut self) -> impl Iterator<Item = EntryId> + use<> {
        std::mem::take(&mut self.open).into_keys()
    }
}

impl ToolCard {
    /// Returns the call's arguments, always as an object, also for a card that no model has called for.
    pub fn arguments_or(&self, given: Option<Value>) -> Value {
        match given {
            Some(object @ Value::Object(_)) => object,
            _ if self.by_user => json!({"command": self.subject}),
            _ => json!({}),
        }
    }

    /// Returns the call's result as text, without its diffs.
    pub fn result(&self) -> String {
        match self.detail.as_ref().map_or("", |detail| &detail.output) {
            "" => self.outcome.clone(),
            // A command's output does not tell how it has failed.
            output if self.state == ToolState::Failed && self.elapsed.is_some() => {
                format!("{}\n[{}]", output.trim_end(), self.outcome)
            }
            output => output.to_owned(),
        }
    }

    /// Returns the call's diffs, or none unless it was carried out.
    pub fn changes(&self) -> &[FileDiff] {
        self.detail.as_ref().filter(|_| self.state == ToolState::Done).map_or(&[], |detail| &detail.diffs)
    }
}
