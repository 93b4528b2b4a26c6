//! Skills: folders with a `SKILL.md`, whose front matter names and describes the instructions under it.

use std::path::{Path, PathBuf};

use super::definitions::{Definition, Definitions, File, Limit, MAX_ENTRIES, Place, one_word};
use super::front_matter::Mistake;
use super::template::{Dialect, Template};
use crate::config::Settings;

const PROJECT_PLACES: [&str; 2] = [".agents/skills", ".claude/skills"];
const MEMBERS: [&str; 5] = ["name", "description", "when_to_use", "disable-model-invocation", "user-invocable"];
/// These only describe a Skill, so nothing is lost by ignoring them.
const DESCRIPTIVE_MEMBERS: [&str; 5] = ["license", "metadata", "compatibility", "version", "author"];
const MAX_NAME_BYTES: usize = 255;
const MAX_HITS: usize = 12;

/// Instructions for one kind of task, which the model loads when it needs them.
#[derive(Clone, Debug, PartialEq)]
pub struct Skill {
    pub name: String,
    /// The description, on one line.
    pub description: String,
    /// The instructions. Their placeholders and shell lines count only when the Skill is typed as a command.
    pub template: Template,
    /// The model is told of it, and may activate it.
    pub is_for_model: bool,
    /// It is suggested to the user.
    pub is_for_user: bool,
    /// The canonical path of the Skill's folder.
    pub folder: PathBuf,
}

/// All the Skills that were found for a workspace.
pub type Skills = Definitions<Skill>;

impl Skills {
    pub fn discover(settings: &Settings, root: &Path) -> Self {
        let own: Vec<_> = settings.extensions.skill_folders.iter().rev().cloned().collect();
        Self::read(settings, root, &PROJECT_PLACES, &own)
    }

    /// Returns the Skills that match, those with the most of the query's words first. A word in the name counts double.
    pub fn search(&self, query: &str) -> Vec<&Skill> {
        let query = query.to_lowercase();
        let words: Vec<_> =
            query.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).take(64).collect();
        let score = |skill: &Skill| {
            let name = skill.name.to_lowercase();
            let description = skill.description.to_lowercase();
            words
                .iter()
                .map(|word| 2 * usize::from(name.contains(word)) + usize::from(description.contains(word)))
                .sum::<usize>()
        };
        let mut hits: Vec<_> = self
            .all
            .iter()
            .filter(|skill| skill.is_for_model)
            .map(|skill| (score(skill), skill))
            .filter(|(score, _)| *score > 0)
            .collect();
        hits.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        hits.into_iter().take(MAX_HITS).map(|(_, skill)| skill).collect()
    }
}

impl Definition for Skill {
    const NOUN: &str = "Skill";

    fn name(&self) -> &str {
        &self.name
    }

    fn limits(Settings { extensions, .. }: &Settings) -> (Limit, Limit) {
        let count = Limit { value: extensions.max_skills, name: "ZCODER_MAX_SKILLS" };
        (count, Limit { value: extensions.skill_bytes, name: "ZCODER_SKILL_MAX_BYTES" })
    }

    fn files(place: &Place, _: &mut Vec<String>) -> Vec<PathBuf> {
        let entries = place.folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES);
        let mut files: Vec<_> = entries.map(|entry| entry.path().join("SKILL.md")).collect();
        files.sort();
        files
    }

    fn parse(file: &File) -> Result<(Self, Vec<String>), Mistake> {
        let front_matter = &file.front_matter;
        let folder = file.path.with_file_name("").canonicalize().map_err(Mistake::new)?;
        if file.place.project.is_some_and(|root| !folder.starts_with(root)) {
            return Err(Mistake::new("its folder links outside the project"));
        }
        let folder_name = file.path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        // The name has to be one word, since it is typed after a `$`.
        let is_word = |name: &String| name.len() <= MAX_NAME_BYTES && !name.contains(char::is_whitespace);
        let name = front_matter.text("name")?.map(|name| name.trim().to_owned()).filter(is_word);
        let description = file.description(front_matter.text("description")?, front_matter.text("when_to_use")?);
        if description.is_empty() {
            return Err(Mistake::new("it has neither a description nor a text"));
        }
        let body = file.body.replace("${CLAUDE_SKILL_DIR}", &folder.to_string_lossy());
        let skill = Self {
            name: name.unwrap_or_else(|| one_word(&folder_name)),
            description,
            template: Template::new(file, body, Dialect::Claude)?,
            is_for_model: front_matter.flag("disable-model-invocation")? != Some(true),
            is_for_user: front_matter.flag("user-invocable")? != Some(false),
            folder,
        };
        Ok((skill, front_matter.other_members(&[&MEMBERS, &DESCRIPTIVE_MEMBERS, Template::MEMBERS].concat())))
    }
}
