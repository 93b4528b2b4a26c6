//! What the agent knows before it is asked: instructions, Skills, memory, and the MCP servers' tools.

mod for_tools;
pub mod mcp_prompts;
pub mod mcp_resources;
pub mod mcp_servers;
pub mod memory;
mod nested_instructions;
pub mod prompt_sections;
pub mod reports;
pub mod skills;
pub mod survey;

use std::collections::HashSet;
use std::sync::Arc;

pub use for_tools::ForTools;
use parking_lot::Mutex;

use crate::agent::custom_commands;
use crate::agent::session::journal::JournalState;
use crate::agent::trust::Trusted;
use crate::config::Settings;
use crate::extensions::agents::Agents;
use crate::extensions::commands::Commands;
use crate::extensions::instructions::Instructions;
use crate::extensions::mcp::Server;
use crate::extensions::skills::Skills;
use crate::protocol::{Notice, SkillChoice};
use crate::workspace::git;

/// The instructions, Skills, commands, agents and memory notes, as they were read from disk at one time.
#[derive(Clone, Default, PartialEq)]
pub struct LoadedFiles {
    pub instructions: Instructions,
    pub skills: Skills,
    pub commands: Commands,
    pub agents: Agents,
    /// The notes that go in the system prompt. The history tells the model of any others.
    pub notes: Vec<String>,
    memory_problem: Option<String>,
}

impl LoadedFiles {
    pub fn new(settings: &Settings) -> Self {
        let root = git::project_root(&settings.workspace);
        let notes = memory::load(settings);
        Self {
            instructions: Instructions::discover(settings, root, Trusted::load(settings).imports()),
            memory_problem: notes.as_ref().err().map(|error| format!("The memory cannot be read. {error}")),
            notes: notes.unwrap_or_default(),
            ..Self::only_commands(settings)
        }
    }

    /// Reads only what can be typed as a command: the Skills, the custom commands and the agents.
    pub fn only_commands(settings: &Settings) -> Self {
        let root = git::project_root(&settings.workspace);
        let skills = Skills::discover(settings, root);
        Self {
            commands: Commands::discover(settings, root, |name| custom_commands::owner_of(name, &skills)),
            skills,
            agents: Agents::discover(settings, root),
            ..Self::default()
        }
    }
}

/// All that the start of a request is made from, besides the model.
#[derive(Clone, Default)]
pub struct ContextSnapshot {
    loaded_files: Arc<LoadedFiles>,
    servers: Vec<Arc<Server>>,
    server_problems: Vec<String>,
}

/// The MCP servers, which all sessions share.
#[derive(Default)]
struct ServerList {
    servers: Vec<Arc<Server>>,
    problems: Vec<String>,
    /// A number that rises with each change to the other fields.
    revision: u64,
}

/// Holds a project's instructions, Skills, memory and MCP servers, and keeps them up to date.
pub struct ProjectContext {
    pub settings: Arc<Settings>,
    /// The files in force, and a number that rises with each change to them.
    files: Mutex<(Arc<LoadedFiles>, u64)>,
    server_list: Arc<Mutex<ServerList>>,
    /// The problems that the user has been told of.
    told: Mutex<HashSet<String>>,
}

impl ProjectContext {
    /// Reads the project's files and its server definitions, without starting any server.
    pub fn new(settings: Arc<Settings>) -> Arc<Self> {
        let files = Mutex::new((LoadedFiles::new(&settings).into(), 0));
        let project_context = Arc::new(Self { settings, files, server_list: Arc::default(), told: Mutex::default() });
        project_context.redefine_servers(|_| true);
        project_context
    }

    /// Returns a copy for another session or a sub-agent, which can read the files again without changing the start of
    /// our own requests. It has the same MCP servers.
    pub fn copy(&self) -> Arc<Self> {
        Arc::new(Self {
            settings: self.settings.clone(),
            files: self.files.lock().clone().into(),
            server_list: self.server_list.clone(),
            told: self.told.lock().clone().into(),
        })
    }

    pub fn context_snapshot(&self) -> ContextSnapshot {
        let loaded_files = self.loaded_files();
        let ServerList { servers, problems, .. } = &*self.server_list.lock();
        ContextSnapshot { loaded_files, servers: servers.clone(), server_problems: problems.clone() }
    }

    /// Returns a value that changes whenever the start of a request may have to change.
    pub fn revision(&self) -> (u64, usize) {
        let files_revision = self.files.lock().1;
        let list = self.server_list.lock();
        (files_revision + list.revision, list.servers.iter().map(|server| server.revision()).sum())
    }

    pub fn loaded_files(&self) -> Arc<LoadedFiles> {
        self.files.lock().0.clone()
    }

    /// Reads the instructions, Skills and memory again. Call it only when the server's cache may be lost anyway.
    pub fn reread(&self, journal: &mut JournalState) {
        let mut loaded_files = LoadedFiles::new(&self.settings);
        let history = journal.history();
        loaded_files.notes.retain(|note| !memory::is_told(note, &history));
        self.publish(loaded_files);
        self.show_skills(journal);
    }

    /// Reads all the files again, including those that define MCP servers.
    pub fn refresh(&self, journal: &mut JournalState) {
        self.reread(journal);
        tokio::spawn(mcp_servers::stop(self.redefine_servers(|_| false)));
        self.show_prompts(journal);
    }

    /// Puts these files in force for the next request.
    pub fn publish(&self, loaded_files: LoadedFiles) {
        let (in_force, revision) = &mut *self.files.lock();
        if **in_force != loaded_files {
            *in_force = Arc::new(loaded_files);
            *revision += 1;
        }
    }

    /// Publishes the Skills and, if a user is there, warns of problems with the MCP files before the first request.
    pub fn introduce(&self, is_attended: bool, journal: &mut JournalState) {
        self.show_skills(journal);
        for problem in self.context_snapshot().server_problems.into_iter().filter(|_| is_attended) {
            journal.notify(Notice::warning(problem));
        }
    }

    /// Tells the clients of the Skills and the custom commands.
    fn show_skills(&self, journal: &mut JournalState) {
        let loaded_files = self.loaded_files();
        let choices = loaded_files
            .skills
            .all
            .iter()
            .filter(|skill| skill.is_for_user)
            .map(|skill| SkillChoice { name: skill.name.clone(), description: skill.description.clone() });
        journal.update_status(|status| {
            status.skills = choices.collect();
            status.custom_commands = loaded_files.command_choices();
        });
    }

    pub fn show_prompts(&self, journal: &mut JournalState) {
        let prompts = self.prompts();
        journal.update_status(|status| status.prompts = prompts.into());
    }

    /// Warns the user of these problems, each only once in a run.
    pub fn warn_of(&self, problems: &[String], journal: &mut JournalState) {
        let mut told = self.told.lock();
        for problem in problems.iter().filter(|problem| told.insert(problem.to_string())) {
            journal.warn(problem);
        }
    }
}
