//! What the agent knows before it is asked: instructions, Skills, memory, and the MCP servers' tools.

pub mod briefing;
mod memory;
mod orders;
pub mod prompts;
mod reports;
pub mod resources;
mod servers;
pub mod skills;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::journal::{Journal, State};
use super::setup::Model;
use crate::config::Settings;
use crate::extensions::instructions::Instructions;
use crate::extensions::mcp::Server;
use crate::extensions::skills::Skills;
use crate::protocol::{Notice, SkillChoice};
use crate::tools;
use crate::workspace::git;

/// As read at one time.
#[derive(Clone, Default, PartialEq)]
pub struct Reading {
    pub instructions: Instructions,
    pub skills: Skills,
    /// Those for the system prompt. The history tells of any others.
    pub notes: Vec<String>,
    memory_problem: Option<String>,
}

impl Reading {
    pub fn new(settings: &Settings) -> Self {
        let (root, notes) = (git::project_root(&settings.workspace), memory::load(settings));
        Self {
            instructions: Instructions::discover(settings, root),
            skills: Skills::discover(settings, root),
            memory_problem: notes.as_ref().err().map(|error| format!("The memory cannot be read. {error}")),
            notes: notes.unwrap_or_default(),
        }
    }
}

/// All that the start of a request is made from, besides the model.
#[derive(Clone, Default)]
pub struct Edition {
    reading: Arc<Reading>,
    servers: Vec<Arc<Server>>,
    server_problems: Vec<String>,
    /// Rises with each change to the above.
    number: u64,
}

pub struct Knowledge {
    pub settings: Arc<Settings>,
    edition: Mutex<Edition>,
    /// The problems that the user has been told of.
    told: Mutex<HashSet<String>>,
}

impl Knowledge {
    /// It starts no server.
    pub fn new(settings: Arc<Settings>) -> Arc<Self> {
        let edition = Mutex::new(Edition { reading: Reading::new(&settings).into(), ..Edition::default() });
        let knowledge = Arc::new(Self { settings, edition, told: Mutex::default() });
        knowledge.redefine_servers(|_| true);
        knowledge
    }

    /// Reading the files again in it leaves the start of our own requests as it is.
    pub fn copy(&self) -> Arc<Self> {
        let told = self.told.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Arc::new(Self { settings: self.settings.clone(), edition: self.edition().into(), told: told.into() })
    }

    fn lock(&self) -> MutexGuard<'_, Edition> {
        self.edition.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn edition(&self) -> Edition {
        self.lock().clone()
    }

    /// Changes whenever the start of a request may have to.
    pub fn stamp(&self) -> (u64, usize) {
        let edition = self.lock();
        (edition.number, edition.servers.iter().map(|server| server.revision()).sum())
    }

    fn reading(&self) -> Arc<Reading> {
        self.lock().reading.clone()
    }

    /// Only for moments at which the server's cache may be lost.
    pub fn reread(&self, journal: &mut State) {
        let (mut reading, history) = (Reading::new(&self.settings), journal.history());
        reading.notes.retain(|note| !memory::is_told(note, &history));
        self.publish(reading);
        self.show_skills(journal);
    }

    /// Reads the MCP files too.
    pub fn refresh(&self, journal: &mut State) {
        self.reread(journal);
        tokio::spawn(servers::stop(self.redefine_servers(|_| false)));
        self.show_prompts(journal);
    }

    fn publish(&self, reading: Reading) {
        let mut edition = self.lock();
        if *edition.reading != reading {
            (edition.reading, edition.number) = (Arc::new(reading), edition.number + 1);
        }
    }

    /// A project's servers are worth knowing of before the first request.
    pub fn introduce(&self, is_attended: bool, journal: &mut State) {
        self.show_skills(journal);
        self.edition()
            .server_problems
            .into_iter()
            .filter(|_| is_attended)
            .for_each(|problem| journal.notify(Notice::warning(problem)));
    }

    fn show_skills(&self, journal: &mut State) {
        let reading = self.reading();
        let choices = reading
            .skills
            .all
            .iter()
            .map(|skill| SkillChoice { name: skill.name.clone(), description: skill.description.clone() });
        journal.update_status(|status| status.skills = choices.collect());
    }

    fn show_prompts(&self, journal: &mut State) {
        let prompts = self.prompts();
        journal.update_status(|status| status.prompts = prompts.into());
    }

    /// Each once in a run.
    pub fn tell(&self, problems: &[String], journal: &mut State) {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        problems.iter().filter(|problem| told.insert(problem.to_string())).for_each(|problem| journal.warn(problem));
    }
}

/// The knowledge as the tools of one piece of work see it.
pub struct ForTools {
    pub model: Arc<Model>,
    pub journal: Journal,
}

impl tools::Knowledge for ForTools {
    fn skill_text(&self, name: &str) -> Result<String> {
        let history = self.journal.lock().history();
        Ok(skills::activation(name, &history, &self.model)?.unwrap_or(format!("The Skill {name} is active already.")))
    }

    fn skill_folder(&self, name: &str) -> Result<PathBuf> {
        let (history, reading) = (self.journal.lock().history(), self.model.knowledge.reading());
        let skill = skills::find(&reading.skills, name)?;
        anyhow::ensure!(
            skills::active(&history).any(|(active, _)| active == name),
            "call activate_skill for {name} first"
        );
        Ok(skill.folder.clone())
    }

    fn find_skills(&self, query: &str) -> Vec<String> {
        self.model.knowledge.reading().skills.search(query).into_iter().map(briefing::catalogue_line).collect()
    }

    fn remember(&self, note: &str) -> Result<usize> {
        memory::remember(&self.model.settings, note)
    }
}
