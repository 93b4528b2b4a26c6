//! Skills: folders with a `SKILL.md`, whose front matter names and describes the instructions under it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use saphyr_parser::{Event, Parser, ScanError};

use super::files;
use crate::config::Settings;

const MAX_NAME_BYTES: usize = 64;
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

/// A fault in a `SKILL.md`, with its line number if it has one.
type Mistake = (Option<usize>, String);

impl Skills {
    pub fn discover(settings: &Settings, root: &Path) -> Self {
        let limits = &settings.extensions;
        let in_project = root.join(".agents/skills");
        let own = limits.skill_folders.iter().rev().map(|place| (place, None));
        // In the home folder, the project's Skills are the user's own.
        let project = (!limits.skill_folders.contains(&in_project)).then_some((&in_project, Some(root)));
        let mut found = BTreeMap::new();
        let mut problems = Vec::new();
        'places: for (place, project) in project.into_iter().chain(own) {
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
            let description = skill.description.to_lowercase();
            words
                .iter()
                .map(|word| 2 * usize::from(skill.name.contains(word)) + usize::from(description.contains(word)))
                .sum::<usize>()
        };
        let mut hits: Vec<_> =
            self.all.iter().map(|skill| (score(skill), skill)).filter(|(score, _)| *score > 0).collect();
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
        parse(&text, folder).map(Some)
    }
}

fn parse(text: &str, folder: PathBuf) -> Result<Skill, Mistake> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let is_fence = |index: &usize| lines.get(*index).is_some_and(|line| line.trim_end() == "---");
    let first = lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(0);
    let last = (first + 1..lines.len()).find(is_fence).filter(|_| is_fence(&first));
    let last =
        last.ok_or((Some(first + 1), "it has to start with front matter between two lines of ---".to_owned()))?;
    let field = |name| {
        member(&lines[..last], name)?.ok_or((Some(first + 1), format!("its front matter needs a {name}, as text")))
    };
    let (name_line, name) = field("name")?;
    let (line, description) = field("description")?;
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    if name.len() > MAX_NAME_BYTES || !name.split('-').all(is_word) {
        return Err((
            Some(name_line),
            format!("a name is up to {MAX_NAME_BYTES} of a-z and 0-9, with single hyphens inside"),
        ));
    }
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    if description.chars().count() > MAX_DESCRIPTION_CHARS {
        return Err((Some(line), format!("a description has {MAX_DESCRIPTION_CHARS} characters at most")));
    }
    Ok(Skill { name, description, body: lines[last + 1..].concat().trim().to_owned(), folder })
}

/// Returns a top-level member of the front matter that is text, with its line. Other members are not parsed, as other
/// programs take them loosely.
fn member(lines: &[&str], name: &str) -> Result<Option<(usize, String)>, Mistake> {
    let is_start =
        |line: &&str| line.split_once(':').is_some_and(|(key, _)| key.trim_end().trim_matches(['"', '\'']) == name);
    let Some(start) = lines.iter().position(is_start) else { return Ok(None) };
    let length = 1 + lines[start + 1..].iter().take_while(|line| line.starts_with(char::is_whitespace)).count();
    let yaml = lines[start..start + length].concat();
    let written = yaml.split_once(':').map_or("", |(_, value)| value.trim());
    // The YAML is read as events, so that neither depth nor aliases cost anything.
    let text =
        match Parser::new_from_str(&yaml).map(|event| Ok(event?.0)).collect::<Result<Vec<_>, ScanError>>().as_deref() {
            Ok([_, _, Event::MappingStart(..), _, Event::Scalar(text, ..), ..]) => text.to_string(),
            Ok(_) => return Ok(None),
            // Plain text that is no valid YAML, such as "Use when: …" without quotes, is taken as written.
            Err(_) if !written.starts_with(['"', '\'', '[', '{', '|', '>']) => written.to_owned(),
            Err(error) => {
                return Err((
                    Some(start + error.marker().line().min(length)),
                    format!("its {name} is not YAML: {}", error.info()),
                ));
            }
        };
    Ok((!text.trim().is_empty()).then_some((start + 1, text)))
}
