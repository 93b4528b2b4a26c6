//! Skills: folders with a `SKILL.md`, whose front matter names and describes the instructions under it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::files;
use super::front_matter::{FrontMatter, Mistake};
use crate::config::Settings;
use crate::workspace::git;

const PROJECT_PLACES: [&str; 2] = [".agents/skills", ".claude/skills"];
const MAX_NAME_BYTES: usize = 255;
/// A longer description is cut.
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_FOLDERS: usize = 10_000;
const MAX_HITS: usize = 12;

/// Instructions for one kind of task, which the model loads when it needs them.
#[derive(Clone, Debug, PartialEq)]
pub struct Skill {
    pub name: String,
    /// The description, on one line.
    pub description: String,
    pub body: String,
    /// The model is told of it, and may activate it.
    pub is_for_model: bool,
    /// It is suggested to the user.
    pub is_for_user: bool,
    /// The canonical path of the Skill's folder.
    pub folder: PathBuf,
}

/// All the Skills that were found for a workspace, and the problems met in reading them.
#[derive(Clone, Default, PartialEq)]
pub struct Skills {
    /// The Skills, sorted by name.
    pub all: Vec<Skill>,
    pub problems: Vec<String>,
}

impl Skills {
    pub fn discover(settings: &Settings, root: &Path) -> Self {
        let limits = &settings.extensions;
        let mut found = BTreeMap::new();
        let mut problems = Vec::new();
        'places: for (place, project) in places(settings, root) {
            let entries = place.read_dir().into_iter().flatten().flatten().take(MAX_FOLDERS);
            let mut files: Vec<_> = entries.map(|entry| entry.path().join("SKILL.md")).collect();
            files.sort();
            let mut own = HashSet::new();
            for file in files {
                match load(&file, project, settings) {
                    Ok(Some(skill)) if !own.insert(skill.name.clone()) => problems.push(format!(
                        "{}: another Skill there has the name {}. That Skill is skipped.",
                        file.display(),
                        skill.name
                    )),
                    Ok(Some(skill)) if found.contains_key(&skill.name) => {}
                    Ok(Some(_)) if found.len() == limits.max_skills => {
                        problems.push(format!(
                            "The Skills from {} on are left out, to fit ZCODER_MAX_SKILLS.",
                            file.display()
                        ));
                        break 'places;
                    }
                    Ok(skill) => found.extend(skill.map(|skill| (skill.name.clone(), skill))),
                    Err((line, mistake)) => {
                        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                        problems.push(format!("{}{line}: {mistake}. That Skill is skipped.", file.display()));
                    }
                }
            }
        }
        Self { all: found.into_values().collect(), problems }
    }

    pub fn named(&self, name: &str) -> Option<&Skill> {
        self.all.iter().find(|skill| skill.name == name)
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

fn load(file: &Path, project: Option<&Path>, settings: &Settings) -> Result<Option<Skill>, Mistake> {
    let most = settings.extensions.skill_bytes;
    let Some(bytes) = files::read(file, project, files::bytes_for(most)).map_err(|error| (None, error.to_string()))?
    else {
        let is_dangling = file.parent().is_some_and(|folder| !folder.exists());
        return if is_dangling { Err((None, "its folder is a link to nothing".to_owned())) } else { Ok(None) };
    };
    let mut text = files::text(&bytes);
    if text.trim().len() > most || bytes.len() == files::bytes_for(most) {
        return Err((None, format!("it has more than ZCODER_SKILL_MAX_BYTES, {most} bytes")));
    }
    if text.is_empty() && files::encoding_problem(&bytes).is_some() {
        return Err((None, "it is binary, or UTF-16 without a byte-order mark".to_owned()));
    }
    settings.keys.mask(&mut text);
    let folder = file.with_file_name("").canonicalize().map_err(|error| (None, error.to_string()))?;
    if project.is_some_and(|root| !folder.starts_with(root)) {
        Err((None, "its folder links outside the project".to_owned()))
    } else {
        let folder_name = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        if let Some(root) = project {
            text = text.replace("${CLAUDE_PROJECT_DIR}", &root.to_string_lossy());
        }
        parse(&text, &folder_name, folder).map(Some)
    }
}

fn parse(text: &str, folder_name: &str, folder: PathBuf) -> Result<Skill, Mistake> {
    let (front_matter, body) = FrontMatter::split(text)?;
    // The name has to be one word, since it is typed after a `$`.
    let is_word = |name: &String| name.len() <= MAX_NAME_BYTES && !name.contains(char::is_whitespace);
    let name = front_matter.text("name")?.map(|name| name.trim().to_owned()).filter(is_word);
    let first_paragraph = || body.split("\n\n").map(str::trim).find(|text| !text.is_empty() && !text.starts_with('#'));
    let summary = front_matter.text("description")?.or_else(|| Some(first_paragraph().unwrap_or(body).to_owned()));
    let parts = [summary, front_matter.text("when_to_use")?];
    let words: Vec<_> = parts.iter().flatten().flat_map(|part| part.split_whitespace()).collect();
    if words.is_empty() {
        return Err((None, "it has neither a description nor a text".to_owned()));
    }
    Ok(Skill {
        name: name.unwrap_or_else(|| folder_name.split_whitespace().collect::<Vec<_>>().join("-")),
        description: words.join(" ").chars().take(MAX_DESCRIPTION_CHARS).collect(),
        body: body.replace("${CLAUDE_SKILL_DIR}", &folder.to_string_lossy()),
        is_for_model: front_matter.flag("disable-model-invocation")? != Some(true),
        is_for_user: front_matter.flag("user-invocable")? != Some(false),
        folder,
    })
}

/// Returns the folders that hold Skills, the strongest first, each with the project's root if it is the project's.
fn places<'a>(settings: &Settings, root: &'a Path) -> Vec<(PathBuf, Option<&'a Path>)> {
    let own = &settings.extensions.skill_folders;
    let outward = git::folders_up_to_root(&settings.workspace);
    let in_project = outward.flat_map(|folder| PROJECT_PLACES.map(|place| folder.join(place)));
    // In the home folder, the project's Skills are the user's own.
    let in_project = in_project.filter(|place| !own.contains(place)).map(|place| (place, Some(root)));
    let mut places: Vec<_> = in_project.chain(own.iter().rev().map(|place| (place.clone(), None))).collect();
    // One of them is often a link to another.
    let mut seen = HashSet::new();
    places.retain(|(place, project)| place.canonicalize().is_ok_and(|real| seen.insert((real, *project))));
    places
}
