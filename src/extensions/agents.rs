//! Named agents: Markdown files that give a sub-agent its prompt, its tools and its model.

use std::path::Path;

use super::definitions::{Definition, Definitions, File, one_word};
use super::front_matter::{FrontMatter, Mistake};
use crate::config::Settings;
use crate::tools::{MAX_AGENT_NAME_CHARS, ToolFilter};

const MEMBERS: [&str; 6] = ["name", "description", "tools", "disallowedTools", "model", "maxTurns"];
/// Claude Code's words for a class of model. They name none on our server, so the session's model is meant.
const MODEL_ALIASES: [&str; 8] = ["inherit", "default", "best", "fable", "opus", "opusplan", "sonnet", "haiku"];

/// What sets one sub-agent apart from another. The default is a sub-agent that no file defines.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agent {
    pub name: String,
    /// The description, on one line.
    pub description: String,
    pub prompt: String,
    pub tools: ToolFilter,
    /// A model on the session's server, or `None` for the session's own.
    pub model: Option<String>,
    /// The most model requests for one task.
    pub max_turns: Option<u32>,
}

/// All the named agents that were found for a workspace.
pub type Agents = Definitions<Agent>;

impl Agents {
    pub fn discover(settings: &Settings, root: &Path) -> Self {
        let own = settings.extensions.claude_home.as_ref().map(|home| home.join("agents"));
        Self::read(settings, root, &[".claude/agents"], own.as_slice())
    }

    /// Returns the agent of a name that a model or a user has written, in whatever case and with spaces or dashes.
    pub fn find(&self, name: &str) -> Option<&Agent> {
        let loosely = |name: &str| one_word(name).replace('_', "-").to_lowercase();
        let wanted = loosely(name);
        self.named(name).or_else(|| self.all.iter().find(|agent| loosely(&agent.name) == wanted))
    }
}

impl Definition for Agent {
    const NOUN: &str = "agent";

    fn name(&self) -> &str {
        &self.name
    }

    fn parse(file: &File) -> Result<(Self, Vec<String>), Mistake> {
        let front_matter = &file.front_matter;
        let description = front_matter.loose_text("description");
        let description = description.ok_or(Mistake::new("its front matter has no description"))?;
        let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = one_word(front_matter.text("name")?.as_deref().unwrap_or(&stem));
        if !(1..=MAX_AGENT_NAME_CHARS).contains(&name.chars().count()) {
            return Err(Mistake::new(format!("its name has to have 1 to {MAX_AGENT_NAME_CHARS} characters")));
        }
        let allowed = front_matter.loose_text("tools").map(|_| front_matter.list("tools").join(","));
        // Skills and Claude Code's flag spell it with a dash, and a restriction must not be lost to that.
        let denied = [front_matter.list("disallowedTools"), front_matter.list("disallowed-tools")].concat();
        let (tools, unknown_tools) = ToolFilter::parse(allowed.as_deref(), &denied.join(","));
        let agent = Self {
            name,
            // Claude Code writes the line ends of a description as `\n`.
            description: file.description(Some(description.replace("\\n", " ")), None),
            prompt: file.body.to_owned(),
            tools,
            model: front_matter.text("model")?.map(|model| model.trim().to_owned()).filter(|model| !is_alias(model)),
            max_turns: max_turns(front_matter)?,
        };
        let mut ignored = front_matter.other_members(&[&MEMBERS[..], &["disallowed-tools"]].concat());
        ignored.extend(unknown_tools.iter().map(|tool| format!("the tool {tool}")));
        Ok((agent, ignored))
    }
}

fn is_alias(model: &str) -> bool {
    MODEL_ALIASES.contains(&model.to_lowercase().trim_end_matches("[1m]"))
}

fn max_turns(front_matter: &FrontMatter) -> Result<Option<u32>, Mistake> {
    let Some(text) = front_matter.text("maxTurns")? else { return Ok(None) };
    match text.trim().parse() {
        Ok(turns @ 1..) => Ok(Some(turns)),
        _ => Err(Mistake::at(front_matter.line_of("maxTurns"), "its maxTurns has to be a whole number above 0")),
    }
}
