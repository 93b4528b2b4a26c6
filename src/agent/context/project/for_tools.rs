//! The project's context as the tools of one piece of work see it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::nested_instructions::NestedInstructions;
use super::{memory, prompt_sections, skills};
use crate::agent::models::active_model::ActiveModel;
use crate::agent::session::journal::Journal;
use crate::protocol::{Body, NoteKind, Notice};
use crate::tools;
use crate::workspace::WorkspacePath;

/// Gives tools the Skills, the memory and the instructions of a session or a sub-agent.
pub struct ForTools {
    model: Arc<ActiveModel>,
    journal: Journal,
    nested: Mutex<NestedInstructions>,
}

impl ForTools {
    pub fn new(model: Arc<ActiveModel>, journal: Journal) -> Self {
        Self { model, journal, nested: Mutex::default() }
    }
}

impl tools::ContextSource for ForTools {
    fn skill_text(&self, name: &str) -> Result<Option<String>> {
        let history = self.journal.lock().history();
        let loaded_files = self.model.project_context.loaded_files();
        let is_for_model = loaded_files.skills.named(name).is_none_or(|skill| skill.is_for_model);
        ensure!(is_for_model || skills::is_active(name, &history), "only the user can activate the Skill {name}");
        Ok(skills::activation(name, &history, &self.model)?.map(|note| note.text))
    }

    fn skill_folder(&self, name: &str) -> Result<PathBuf> {
        let history = self.journal.lock().history();
        let loaded_files = self.model.project_context.loaded_files();
        let skill = skills::find(&loaded_files.skills, name)?;
        ensure!(skills::is_active(name, &history), "call activate_skill for {name} first");
        Ok(skill.folder.clone())
    }

    fn find_skills(&self, query: &str) -> Vec<String> {
        self.model
            .project_context
            .loaded_files()
            .skills
            .search(query)
            .into_iter()
            .map(prompt_sections::catalogue_line)
            .collect()
    }

    fn remember(&self, note: &str) -> Result<usize> {
        memory::remember(&self.model.settings, note)
    }

    fn touch(&self, paths: &[&WorkspacePath], context: &tools::Context) -> bool {
        let settings = &self.model.settings;
        let in_force = &self.model.project_context.loaded_files().instructions;
        let found = in_force.for_files(paths, &context.workspace, settings);
        if found.sources.is_empty() && found.problems.is_empty() {
            return false;
        }
        // They get no more room than a tool's result, which is sure to fit the window.
        let room = context.output_limit.min(settings.extensions.instruction_bytes);
        let found = found.within(room, &format!("the {room} bytes for the instructions of one folder"));
        let history = self.journal.lock().history();
        self.nested.lock().add(found, &history)
    }

    fn tell_instructions(&self) {
        let (notes, problems) = self.nested.lock().take();
        let journal = &mut *self.journal.lock();
        self.model.project_context.warn_of(&problems, journal);
        for note in notes {
            if let NoteKind::NestedInstructions(label) = &note.kind {
                journal.add(Body::Notice(Notice::info(format!("The model is given {label}."))));
            }
            journal.introduce_request(note);
        }
    }
}
