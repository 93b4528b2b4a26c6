//! Custom commands: Markdown files whose text is sent as a request when the user types their name.

use std::path::{Path, PathBuf};

use super::definitions::{Definition, Definitions, File, one_word};
use super::front_matter::Mistake;
use super::template::{Dialect, Template};
use crate::config::Settings;

const PROJECT_PLACES: [&str; 4] = [".agents/commands", ".claude/commands", ".opencode/commands", ".opencode/command"];

/// A request that the user or the project has saved under a name.
#[derive(Clone, Debug, PartialEq)]
pub struct CustomCommand {
    /// What is typed after the slash.
    pub name: String,
    /// The description, on one line.
    pub description: String,
    pub template: Template,
    pub path: PathBuf,
}

/// All the custom commands that were found for a workspace.
pub type Commands = Definitions<CustomCommand>;

impl Commands {
    /// Reads the commands. `owner_of` says what else has a name, in which case the command gets a prefix.
    pub fn discover(settings: &Settings, root: &Path, owner_of: impl Fn(&str) -> Option<&'static str>) -> Self {
        let folders = &settings.extensions;
        let own = [
            settings.home.as_ref().map(|home| home.join("commands")),
            folders.claude_home.as_ref().map(|home| home.join("commands")),
            folders.opencode_home.as_ref().map(|home| home.join("commands")),
            folders.opencode_home.as_ref().map(|home| home.join("command")),
            folders.codex_prompts.clone(),
        ];
        let own: Vec<_> = own.into_iter().flatten().collect();
        let mut commands = Self::read(settings, root, &PROJECT_PLACES, &own);
        for CustomCommand { name, template, path, .. } in &mut commands.all {
            let Some(owner) = owner_of(name) else { continue };
            let prefixed = format!("{}:{name}", if template.is_from_project { "project" } else { "user" });
            commands.problems.push(format!("{}: /{name} is {owner}, so this command is /{prefixed}.", path.display()));
            *name = prefixed;
        }
        commands.all.sort_by(|left, right| left.name.cmp(&right.name));
        commands
    }
}

impl Definition for CustomCommand {
    const NOUN: &str = "command";

    fn name(&self) -> &str {
        &self.name
    }

    fn parse(file: &File) -> Result<(Self, Vec<String>), Mistake> {
        if file.body.is_empty() {
            return Err(Mistake::new("it has no text"));
        }
        let dialect = dialect(&file.place.folder, file.settings);
        let relative = file.path.strip_prefix(&file.place.folder).unwrap_or(file.path).with_extension("");
        let path = one_word(&relative.to_string_lossy());
        let name = match dialect {
            Dialect::Claude | Dialect::Own => path.replace('/', ":"),
            Dialect::OpenCode => path,
            Dialect::Codex => format!("prompts:{}", path.replace('/', ":")),
        };
        let command = Self {
            name,
            description: file.description(file.front_matter.loose_text("description"), None),
            template: Template::new(file, file.body.to_owned(), dialect)?,
            path: file.path.to_owned(),
        };
        // The model never starts a command, so `disable-model-invocation` holds as it is.
        let known = [&["description", "disable-model-invocation"], Template::MEMBERS].concat();
        Ok((command, file.front_matter.other_members(&known)))
    }
}

/// Returns whose rules hold for the commands in a folder.
fn dialect(folder: &Path, settings: &Settings) -> Dialect {
    let folders = &settings.extensions;
    let parent = folder.parent().unwrap_or(folder);
    if folders.codex_prompts.as_deref() == Some(folder) {
        Dialect::Codex
    } else if parent.ends_with(".claude") || folders.claude_home.as_deref() == Some(parent) {
        Dialect::Claude
    } else if parent.ends_with(".opencode") || folders.opencode_home.as_deref() == Some(parent) {
        Dialect::OpenCode
    } else {
        Dialect::Own
    }
}
