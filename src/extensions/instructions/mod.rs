//! `AGENTS.md` and its kin: those that hold from the start, and those that hold for some folders or files.

mod markup;
mod reader;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::Glob;
use reader::{Owner, Reader};

use crate::config::Settings;
use crate::workspace::files::scope::Scope;
use crate::workspace::{Workspace, WorkspacePath, git};

/// One instruction file, with its text.
#[derive(Clone, PartialEq)]
pub struct Source {
    pub path: PathBuf,
    /// The project's root when the file was read. A worktree has the same file under another root.
    root: PathBuf,
    /// The file's name for the model, which need not know where the project is.
    pub label: String,
    pub text: String,
    /// Another file has named it with `@`. Imports are the first to be cut.
    pub is_import: bool,
}

/// Instructions that hold only for the files that match.
#[derive(Clone, PartialEq)]
pub struct Rule {
    /// The folder that the globs start from, relative to the project's root.
    base: PathBuf,
    pub globs: Vec<Glob>,
    /// The rule's own file, and then its imports.
    pub sources: Vec<Source>,
}

impl Rule {
    /// Returns whether a glob matches one of the files, or a folder above one. The paths start from the project's root.
    fn matches(&self, files: &[PathBuf]) -> bool {
        let places = files.iter().filter_map(|file| file.strip_prefix(&self.base).ok()).flat_map(Path::ancestors);
        let mut matchers = self.globs.iter().map(Glob::compile_matcher);
        matchers.any(|matcher| places.clone().any(|place| !place.as_os_str().is_empty() && matcher.is_match(place)))
    }
}

/// Some instruction files, and the problems met in reading them.
#[derive(Clone, Default, PartialEq)]
pub struct Instructions {
    /// The files in order of precedence: later ones win.
    pub sources: Vec<Source>,
    pub rules: Vec<Rule>,
    /// The files of Claude Code's that do not count, since their folder has an `AGENTS.md`.
    pub passed_over: Vec<PathBuf>,
    /// The files outside the project that its own files import, whether or not they are trusted.
    pub outside_imports: Vec<PathBuf>,
    /// The files outside the project that the user has let it import.
    trusted_imports: Vec<PathBuf>,
    pub problems: Vec<String>,
}

impl Instructions {
    /// Reads what holds in all of the workspace. `root` is the project's root, which holds the workspace.
    pub fn discover(settings: &Settings, root: &Path, trusted_imports: Vec<PathBuf>) -> Self {
        let mut reader = Reader::new(settings, root, &Self { trusted_imports, ..Self::default() });
        let has_own = settings.home.as_ref().is_some_and(|home| reader.main_file(home, Owner::User));
        if let Some(claude) = &settings.extensions.claude_home {
            if !has_own {
                reader.file(&claude.join("CLAUDE.md"), Owner::User);
            }
            reader.rules(&claude.join("rules"), root, Owner::User);
        }
        let outward: Vec<_> = git::folders_up_to_root(&settings.workspace).collect();
        for folder in outward.into_iter().rev() {
            reader.project_folder(folder);
        }
        reader.found.within(settings.extensions.instruction_bytes, "ZCODER_PROJECT_DOC_MAX_BYTES")
    }

    /// Reads what holds for some files besides these instructions: the files of their folders, and the rules that match.
    pub fn for_files(&self, paths: &[&WorkspacePath], workspace: &Workspace, settings: &Settings) -> Self {
        let root = git::project_root(workspace.root());
        let mut reader = Reader::new(settings, root, self);
        for folder in own_folders_above(paths, workspace) {
            reader.project_folder(&workspace.absolute(&folder));
        }
        let mut found = reader.found;
        let from_root = |path: &&WorkspacePath| Some(workspace.absolute(path).strip_prefix(root).ok()?.to_owned());
        let files: Vec<_> = paths.iter().filter_map(from_root).collect();
        let rules = self.rules.iter().chain(&found.rules).filter(|rule| rule.matches(&files));
        let matched: Vec<_> = rules.flat_map(|rule| &rule.sources).cloned().collect();
        found.sources.extend(matched);
        found
    }

    /// Cuts the texts to `room` bytes in all. `limit` names the limit in the warnings.
    pub fn within(mut self, mut room: usize, limit: &str) -> Self {
        let (imports, others): (Vec<_>, Vec<_>) = self.sources.iter_mut().partition(|source| source.is_import);
        for Source { path, text, .. } in others.into_iter().chain(imports) {
            if text.len() > room {
                let what = if room == 0 { "left out".to_owned() } else { format!("cut to {room} bytes") };
                self.problems.push(format!("{} is {what}, to fit {limit}.", path.display()));
                text.truncate(text.floor_char_boundary(std::mem::take(&mut room)));
            } else {
                room -= text.len();
            }
        }
        self.sources.retain(|source| !source.text.is_empty());
        self
    }
}

/// Returns the folders below the workspace that hold some files, each after those above it. Ignored and generated ones
/// are left out, since what a dependency tells agents is not this project's word.
fn own_folders_above(paths: &[&WorkspacePath], workspace: &Workspace) -> Vec<WorkspacePath> {
    let folders: BTreeSet<_> = paths.iter().flat_map(|path| path.folders()).collect();
    // Making a scope reads Git's ignore files, which a file at the top does not need.
    let mut scope = LazyCell::new(|| Scope::new(workspace));
    let mut own = Vec::new();
    for folder in folders {
        let is_in_own = folder.folders().next().is_none_or(|parent| own.contains(&parent));
        if is_in_own && scope.exclusion(&folder, true).is_none() {
            own.push(folder);
        }
    }
    own
}
