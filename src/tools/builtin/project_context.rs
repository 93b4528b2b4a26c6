//! The tools for Skills and memory, which the agent keeps.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::read_file::LineRange;
use crate::protocol::{ActiveSkill, ToolKind};
use crate::tools::{BuiltinTool, Context, Needs, Plan};
use crate::util::counted;
use crate::workspace::WorkspacePath;

pub const ACTIVATE_SKILL: &str = "activate_skill";
pub const REMEMBER: &str = "remember";

/// Gives tools access to the Skills and the memory, which the agent keeps.
pub trait ContextSource: Send + Sync {
    /// Returns the text that activates a Skill by joining the history, or `None` if it is active already.
    fn skill_text(&self, name: &str) -> Result<Option<String>>;
    /// Returns the folder of an active Skill.
    fn skill_folder(&self, name: &str) -> Result<PathBuf>;
    /// Returns a line for each Skill that matches the query.
    fn find_skills(&self, query: &str) -> Vec<String>;
    /// Saves a note to the memory, and returns its number.
    fn remember(&self, note: &str) -> Result<usize>;
    /// Looks up the instructions for some files, and returns whether the model has yet to be told of any.
    fn touch(&self, paths: &[&WorkspacePath], context: &Context) -> bool;
    /// Adds the instructions that have been looked up to the history. No call may be waiting for its result.
    fn tell_instructions(&self);
}

impl Context {
    pub(crate) fn project_context(&self) -> Result<&dyn ContextSource> {
        self.project_context.as_deref().context("there are no Skills and no memory here")
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActivateSkill {
    name: String,
}

impl BuiltinTool for ActivateSkill {
    const NAME: &str = ACTIVATE_SKILL;
    const KIND: ToolKind = ToolKind::Other;
    const DESCRIPTION: &str = "Load a Skill's instructions, before a task that it describes.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let name = self.name.trim_start_matches('$').to_owned();
        Ok(match context.project_context()?.skill_text(&name)? {
            Some(text) => Plan::Skill(ActiveSkill { name, text }),
            None => Plan::Answer { text: format!("The Skill {name} is active already."), outcome: "active".into() },
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadSkillResource {
    /// The Skill's
    name: String,
    /// Relative to its folder
    path: String,
    start_line: Option<usize>,
    #[schemars(skip)]
    skip_bytes: Option<usize>,
}

impl BuiltinTool for ReadSkillResource {
    const NAME: &str = "read_skill_resource";
    const KIND: ToolKind = ToolKind::Inspect;
    const DESCRIPTION: &str = "Read a file of an active Skill.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let within = Context {
            workspace: context
                .workspace
                .at(context.project_context()?.skill_folder(self.name.trim_start_matches('$'))?),
            tool_state: context.tool_state.apart().into(),
            ..context.clone()
        };
        let file = within.workspace.resolve(&self.path).ok().filter(|path| within.workspace.absolute(path).is_file());
        let file = file.with_context(|| format!("the folder of {} has no file {}", self.name, self.path))?;
        LineRange {
            lines: self.start_line.unwrap_or(1).max(1)..=usize::MAX,
            numbered: false,
            skip_bytes: self.skip_bytes.unwrap_or(0),
        }
        .read_file(&file, &within)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscoverSkills {
    /// Keywords
    query: String,
}

impl BuiltinTool for DiscoverSkills {
    const NAME: &str = "discover_skills";
    const KIND: ToolKind = ToolKind::Search;
    const DESCRIPTION: &str = "Search all Skills, as not all are listed.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let hits = context.project_context()?.find_skills(&self.query);
        let text = if hits.is_empty() { "No Skill matches.".to_owned() } else { hits.concat() };
        Ok(Plan::Answer { text, outcome: counted(hits.len(), "Skill") })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    /// One short sentence
    text: String,
}

impl BuiltinTool for Remember {
    const NAME: &str = REMEMBER;
    const KIND: ToolKind = ToolKind::Other;
    const NEEDS: Needs = Needs::Memory;
    const DESCRIPTION: &str = "Save a lasting fact or preference for later sessions, when the user asks you to.";

    fn plan(self, _: &Context) -> Result<Plan> {
        Ok(Plan::Remember(self.text))
    }
}
