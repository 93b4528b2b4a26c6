//! What Skills, custom commands and named agents share: each is a Markdown file with front matter, in one of several
//! folders of the project's and the user's.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::files;
use super::front_matter::{FrontMatter, Mistake};
use crate::config::Settings;
use crate::util::one_line;
use crate::workspace::git;

/// No more entries of one place are looked at.
pub(super) const MAX_ENTRIES: usize = 10_000;
/// A longer description is cut.
const MAX_DESCRIPTION_CHARS: usize = 1024;

/// All the definitions of one kind that were found for a workspace, and what was noticed in reading them.
#[derive(Clone, PartialEq)]
pub struct Definitions<T> {
    /// The definitions, sorted by name.
    pub all: Vec<T>,
    pub problems: Vec<String>,
    /// A line for each file with members that have no effect here, such as `.claude/commands/x.md: allowed-tools`.
    pub unsupported: Vec<String>,
}

impl<T> Default for Definitions<T> {
    fn default() -> Self {
        Self { all: Vec::new(), problems: Vec::new(), unsupported: Vec::new() }
    }
}

/// A kind of definition, and how its files are found and read.
pub trait Definition: Sized {
    /// What messages call one of them.
    const NOUN: &str;

    fn name(&self) -> &str;

    /// Returns the most definitions, and the most bytes in one.
    fn limits(_: &Settings) -> (Limit, Limit) {
        (Limit { value: 1000, name: "the limit of 1000" }, Limit { value: 256 << 10, name: "the limit" })
    }

    /// Returns the files to try in a place, sorted.
    fn files(place: &Place, problems: &mut Vec<String>) -> Vec<PathBuf> {
        markdown_files(place, problems)
    }

    /// Returns what a file defines, and the parts of its front matter that are ignored.
    fn parse(file: &File) -> Result<(Self, Vec<String>), Mistake>;
}

/// A bound, with the name that a message gives it.
pub struct Limit {
    pub value: usize,
    pub name: &'static str,
}

/// A folder that holds definitions.
pub struct Place<'a> {
    pub folder: PathBuf,
    /// The project's root, if the folder is the project's. No link may then lead out of it.
    pub project: Option<&'a Path>,
}

/// A definition's file, as it was read.
pub struct File<'a> {
    pub path: &'a Path,
    pub place: &'a Place<'a>,
    pub settings: &'a Settings,
    pub front_matter: FrontMatter<'a>,
    pub body: &'a str,
}

impl File<'_> {
    /// Returns `summary`, or else the first paragraph, on one line.
    pub fn description(&self, summary: Option<String>, more: Option<String>) -> String {
        let mut paragraphs = self.body.split("\n\n").map(str::trim);
        let first = paragraphs.find(|text| !text.is_empty() && !text.starts_with('#')).unwrap_or(self.body);
        let whole = format!("{} {}", summary.as_deref().unwrap_or(first), more.unwrap_or_default());
        one_line(&whole).chars().take(MAX_DESCRIPTION_CHARS).collect()
    }
}

impl<T: Definition> Definitions<T> {
    /// Reads the folders named `in_project`, from the workspace up to the project's `root`, and then the user's `own`.
    /// Both lists have the strongest first, whose definition of a name hides the others.
    pub(super) fn read(settings: &Settings, root: &Path, in_project: &[&str], own: &[PathBuf]) -> Self {
        let noun = T::NOUN;
        let (max_count, max_bytes) = T::limits(settings);
        let mut found = BTreeMap::new();
        let mut problems = Vec::new();
        let mut unsupported = Vec::new();
        'places: for place in places(settings, root, in_project, own) {
            let mut names_here = HashSet::new();
            for path in T::files(&place, &mut problems) {
                let shown = path.display();
                let (definition, ignored) = match load::<T>(&path, &place, settings, &max_bytes) {
                    Ok(Some(loaded)) => loaded,
                    Ok(None) => continue,
                    Err(Mistake { line, text }) => {
                        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                        problems.push(format!("{shown}{line}: {text}. That {noun} is skipped."));
                        continue;
                    }
                };
                let name = definition.name().to_owned();
                if !names_here.insert(name.clone()) {
                    problems
                        .push(format!("{shown}: another {noun} there has the name {name}. That {noun} is skipped."));
                    continue;
                }
                if found.contains_key(&name) {
                    continue;
                }
                if found.len() == max_count.value {
                    problems.push(format!("The {noun}s from {shown} on are left out, to fit {}.", max_count.name));
                    break 'places;
                }
                if !ignored.is_empty() {
                    let short = place.project.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(&path);
                    unsupported.push(format!("{}: {}", short.display(), ignored.join(", ")));
                }
                found.insert(name, definition);
            }
        }
        Self { all: found.into_values().collect(), problems, unsupported }
    }

    pub fn named(&self, name: &str) -> Option<&T> {
        self.all.iter().find(|definition| definition.name() == name)
    }
}

/// Returns a name that can be typed as one word.
pub(super) fn one_word(name: &str) -> String {
    let words = name.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

fn places<'a>(settings: &Settings, root: &'a Path, in_project: &[&str], own: &[PathBuf]) -> Vec<Place<'a>> {
    let outward = git::folders_up_to_root(&settings.workspace);
    let folders = outward.flat_map(|folder| in_project.iter().map(|name| folder.join(name)));
    // In the home folder, the project's definitions are the user's own.
    let folders = folders.filter(|folder| !own.contains(folder));
    let mut places: Vec<_> = folders.map(|folder| Place { folder, project: Some(root) }).collect();
    places.extend(own.iter().map(|folder| Place { folder: folder.clone(), project: None }));
    // One of them is often a link to another.
    let mut seen = HashSet::new();
    places.retain(|place| place.folder.canonicalize().is_ok_and(|real| seen.insert((real, place.project))));
    places
}

/// Returns the Markdown files below a place. Hidden files, such as an editor's, and a README define nothing.
fn markdown_files(place: &Place, problems: &mut Vec<String>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let mut room = MAX_ENTRIES;
    let mut folders = vec![place.folder.clone()];
    while let Some(folder) = folders.pop() {
        // A link may lead back to a folder above it.
        let Some(real) = folder.canonicalize().ok().filter(|real| seen.insert(real.clone())) else { continue };
        if place.project.is_some_and(|root| !real.starts_with(root)) {
            problems.push(format!("{} is skipped: it links outside the project.", folder.display()));
            continue;
        }
        let mut paths: Vec<_> = match folder.read_dir() {
            Ok(entries) => entries.flatten().take(room).map(|entry| entry.path()).collect(),
            Err(error) => {
                problems.push(format!("{} is skipped: {error}.", folder.display()));
                continue;
            }
        };
        room -= paths.len();
        paths.sort();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            if name.starts_with('.') || name == "readme.md" {
                continue;
            }
            if path.is_dir() {
                folders.push(path);
            } else if name.ends_with(".md") {
                found.push(path);
            }
        }
    }
    if room == 0 {
        problems.push(format!("Only {MAX_ENTRIES} entries of {} are looked at.", place.folder.display()));
    }
    found.sort();
    found
}

/// Reads and parses one file. Returns `None` if nothing is there.
fn load<T: Definition>(
    path: &Path,
    place: &Place,
    settings: &Settings,
    limit: &Limit,
) -> Result<Option<(T, Vec<String>)>, Mistake> {
    let max_file_bytes = files::bytes_for(limit.value);
    let Some(bytes) = files::read(path, place.project, max_file_bytes).map_err(Mistake::new)? else {
        let is_dangling = path.parent().is_some_and(|folder| !folder.exists());
        return if is_dangling { Err(Mistake::new("its folder is a link to nothing")) } else { Ok(None) };
    };
    let mut text = files::text(&bytes);
    if text.trim().len() > limit.value || bytes.len() == max_file_bytes {
        return Err(Mistake::new(format!("it has more than {}, {} bytes", limit.name, limit.value)));
    }
    if text.is_empty() && files::encoding_problem(&bytes).is_some() {
        return Err(Mistake::new("it is binary, or UTF-16 without a byte-order mark"));
    }
    settings.keys.mask(&mut text);
    let root = git::project_root(&settings.workspace);
    let text = text.replace("${CLAUDE_PROJECT_DIR}", &root.to_string_lossy());
    let (front_matter, body) = FrontMatter::split(&text)?;
    T::parse(&File { path, place, settings, front_matter, body }).map(Some)
}
