//! The session's goal, plan and mode, and what the model has been told of them.

use super::JournalState;
use crate::agent::context::prompts;
use crate::protocol::*;
use crate::store::Change;

impl JournalState {
    pub fn agenda(&self) -> &Agenda {
        &self.conversation.agenda
    }

    /// Changes the agenda. A change made during a turn is undone with that turn.
    pub fn update_agenda(&mut self, update: impl FnOnce(&mut Agenda)) {
        let before = self.conversation.agenda.clone();
        update(&mut self.conversation.agenda);
        if self.conversation.agenda != before {
            let entry = self.turn().map_or(self.newest_entry(), |turn| EntryId(turn.0));
            self.unsaved.push(Change::Agenda(entry, self.conversation.agenda.clone()));
            self.emit(EventKind::Agenda(self.conversation.agenda.clone()));
        }
    }

    /// Forgets a plan whose steps are all done, since it belongs to an earlier task.
    pub fn drop_finished_plan(&mut self) {
        if self.agenda().plan.iter().all(|step| step.status == StepStatus::Completed) {
            self.update_agenda(|agenda| agenda.plan.clear());
        }
    }

    pub fn running_goal(&self) -> Option<&Goal> {
        self.agenda().goal.as_ref().filter(|goal| goal.is_running())
    }

    pub fn update_running_goal(&mut self, update: impl FnOnce(&mut Goal)) {
        self.update_agenda(|agenda| {
            if let Some(goal) = agenda.goal.as_mut().filter(|goal| goal.is_running()) {
                update(goal);
            }
        });
    }

    /// Suspends the running goal, and tells both the user and the model, who would otherwise take the next message for
    /// a part of it.
    pub fn suspend_goal(&mut self, state: GoalState) {
        if self.running_goal().is_some() {
            self.update_running_goal(|goal| goal.state = state);
            self.add(Body::Notice(Notice::info(format!(
                "The goal is {}. /goal resume goes on; other messages are not verified.",
                state.label()
            ))));
            self.append_note(Note::fact(prompts::GOAL_SUSPENDED));
        }
    }

    /// Sets a text that no compaction of a sub-agent's history takes out.
    pub fn pin(&mut self, text: String) {
        self.pinned = Some(text);
    }

    /// Stores whether the session is read-only, and whether that is for planning.
    pub fn save_mode(&mut self, policy: Policy) {
        self.conversation.header.read_only = policy.read_only;
        self.header_unsaved = true;
        if self.exists() {
            self.update_agenda(|agenda| agenda.is_planning = policy.is_planning);
        }
    }

    /// Returns whether the last that the model has heard is that the session is read-only.
    pub fn model_thinks_read_only(&self) -> bool {
        let History { checkpoint, messages } = &*self.conversation.history;
        let told = messages.iter().rev().find_map(|message| match message {
            Message::Note(Note { kind: NoteKind::ReadOnly(read_only), .. }) => Some(*read_only),
            _ => None,
        });
        told.unwrap_or(checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.read_only))
    }

    /// Tells the model whether the session is read-only, unless it knows already. That it is to plan comes with every
    /// request, as that decides what the answer is.
    pub fn tell_mode(&mut self) {
        let Policy { read_only, is_planning, .. } = self.status.policy;
        self.update_agenda(|agenda| agenda.is_planning = is_planning);
        if is_planning {
            self.append_note(Note::new(NoteKind::ReadOnly(true), prompts::PLANNING));
        } else if self.model_thinks_read_only() != read_only {
            let text = if read_only { prompts::READ_ONLY } else { prompts::WRITABLE };
            self.append_note(Note::new(NoteKind::ReadOnly(read_only), text));
        }
    }

    /// Returns the texts that a compaction has to keep word for word.
    pub fn pinned_texts(&self) -> Vec<String> {
        let Agenda { plan, is_planning, .. } = self.agenda();
        let has_steps_left = plan.iter().any(|step| step.status != StepStatus::Completed);
        let texts = [
            self.running_goal().map(|goal| prompts::goal(&goal.objective)),
            self.pinned.clone(),
            has_steps_left.then(|| prompts::plan(plan)),
            self.model_thinks_read_only()
                .then(|| if *is_planning { prompts::PLANNING } else { prompts::READ_ONLY }.to_owned()),
        ];
        texts.into_iter().flatten().collect()
    }
}
