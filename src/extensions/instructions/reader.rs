//! Reads the instruction files of a folder, with what they import.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::{Instructions, Rule, Source, markup};
use crate::config::{Settings, expanded};
use crate::extensions::files;
use crate::extensions::front_matter::FrontMatter;
use crate::workspace::secrets::{has_secret_name, holds_secrets};

/// An import can have imports, to this depth.
const MAX_HOPS: usize = 4;
/// No more mentions in one file are tried as imports.
const MAX_IMPORTS: usize = 100;
/// No more entries of a folder of rules are looked at.
const MAX_RULE_ENTRIES: usize = 1000;
const CLAUDE_NAMES: [&str; 2] = ["CLAUDE.md", ".claude/CLAUDE.md"];

/// Whose a file is, which decides where it may lead.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    User,
    Project,
}

/// Gathers instruction files, and takes each only once, by whatever name or link it is reached.
pub struct Reader<'a> {
    settings: &'a Settings,
    root: &'a Path,
    taken: HashSet<PathBuf>,
    pub found: Instructions,
}

impl<'a> Reader<'a> {
    /// `root` is the project's root, and `in_force` what the model has already.
    pub fn new(settings: &'a Settings, root: &'a Path, in_force: &Instructions) -> Self {
        let in_project = |source: &Source| root.join(source.path.strip_prefix(&source.root).unwrap_or(&source.path));
        let taken = in_force.sources.iter().filter_map(|source| in_project(source).canonicalize().ok()).collect();
        let found = Instructions { trusted_imports: in_force.trusted_imports.clone(), ..Instructions::default() };
        Self { settings, root, taken, found }
    }

    /// Reads the first of a folder's files that is not blank, and returns whether there was one.
    pub fn main_file(&mut self, folder: &Path, owner: Owner) -> bool {
        let fallbacks = self.settings.extensions.fallbacks.iter().filter(|_| owner == Owner::Project);
        let mut names = ["AGENTS.override.md", "AGENTS.md"].into_iter().chain(fallbacks.map(String::as_str));
        let has_own = names.any(|name| self.file(&folder.join(name), owner));
        let mut has_any = has_own;
        for path in CLAUDE_NAMES.map(|name| folder.join(name)) {
            if !has_own {
                has_any |= self.file(&path, owner);
            } else if path.canonicalize().is_ok_and(|real| !self.taken.contains(&real)) {
                self.found.passed_over.push(path);
            }
        }
        has_any
    }

    /// Reads all the instructions of one of the project's folders.
    pub fn project_folder(&mut self, folder: &Path) {
        self.main_file(folder, Owner::Project);
        self.rules(&folder.join(".claude/rules"), folder, Owner::Project);
        self.file(&folder.join("CLAUDE.local.md"), Owner::Project);
    }

    /// Reads every Markdown file below `folder`. The paths that a rule names start from `base`.
    pub fn rules(&mut self, folder: &Path, base: &Path, owner: Owner) {
        let Ok(real) = folder.canonicalize() else { return };
        if owner == Owner::Project && !real.starts_with(self.root) {
            return self.found.problems.push(format!("{} is skipped: it links outside the project.", folder.display()));
        }
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.standard_filters(false).follow_links(owner == Owner::User).sort_by_file_name(Ord::cmp);
        for entry in walk.build().take(MAX_RULE_ENTRIES).flatten() {
            if entry.path().extension().is_some_and(|ending| ending == "md") && !entry.path().is_dir() {
                self.rule(entry.path(), base, owner);
            }
        }
    }

    fn rule(&mut self, path: &Path, base: &Path, owner: Owner) {
        let text = self.text(path, owner);
        let (patterns, body) = match FrontMatter::split(&text) {
            Ok((front_matter, body)) => (front_matter.list("paths"), body),
            // The line of dashes is then only a line.
            Err(_) => (Vec::new(), text.as_str()),
        };
        if patterns.is_empty() {
            return self.take(path, body, owner, 0);
        }
        let mut globs = Vec::new();
        for pattern in patterns {
            let relative = pattern.trim_start_matches("./").trim_matches('/');
            match GlobBuilder::new(relative).literal_separator(true).build() {
                Ok(glob) => globs.push(glob),
                Err(error) => self.found.problems.push(format!("{}: {error}.", path.display())),
            }
        }
        // What such a rule imports comes only with it, and so may also be imported elsewhere.
        let found = Instructions { trusted_imports: self.found.trusted_imports.clone(), ..Instructions::default() };
        let mut own = Reader { taken: self.taken.clone(), found, ..*self };
        own.take(path, body, owner, 0);
        self.found.problems.append(&mut own.found.problems);
        self.found.outside_imports.append(&mut own.found.outside_imports);
        if !own.found.sources.is_empty() {
            let base = base.strip_prefix(self.root).unwrap_or(Path::new("")).to_owned();
            self.found.rules.push(Rule { base, globs, sources: own.found.sources });
        }
    }

    /// Reads one file with its imports, and returns whether it has any text.
    pub fn file(&mut self, path: &Path, owner: Owner) -> bool {
        let text = self.text(path, owner);
        self.take(path, &text, owner, 0);
        !text.is_empty()
    }

    fn read(&self, path: &Path, owner: Owner) -> anyhow::Result<Vec<u8>> {
        let project = (owner == Owner::Project).then_some(self.root);
        Ok(files::read(path, project, files::bytes_for(self.settings.extensions.instruction_bytes))?
            .unwrap_or_default())
    }

    /// Returns a file's text, which is empty if there is none or it cannot be used.
    fn text(&mut self, path: &Path, owner: Owner) -> String {
        let bytes = self.read(path, owner).unwrap_or_else(|error| {
            self.found.problems.push(format!("{} is skipped: {error}.", path.display()));
            Vec::new()
        });
        // A file that was cut short may end inside a character, so its encoding is not judged.
        if bytes.len() < files::bytes_for(self.settings.extensions.instruction_bytes)
            && let Some(problem) = files::encoding_problem(&bytes)
        {
            self.found.problems.push(format!("{} {problem}", path.display()));
        }
        files::text(&bytes).trim().to_owned()
    }

    /// Adds a file's text, and after it the files that it imports.
    fn take(&mut self, path: &Path, text: &str, owner: Owner, hops: usize) {
        let is_markdown = path.extension().is_none_or(|ending| ending.eq_ignore_ascii_case("md"));
        let mut text = if is_markdown { markup::without_comments(text) } else { text.to_owned() };
        let Ok(real) = path.canonicalize() else { return };
        if text.is_empty() || !self.taken.insert(real.clone()) {
            return;
        }
        self.settings.keys.mask(&mut text);
        let imports = if is_markdown && hops < MAX_HOPS { markup::imports(&text) } else { Vec::new() };
        let label = match path.strip_prefix(self.root) {
            Ok(inside) if owner == Owner::Project => inside.display().to_string(),
            _ => format!("the user's {}", path.file_name().unwrap_or_default().display()),
        };
        let root = self.root.to_owned();
        self.found.sources.push(Source { path: path.to_owned(), root, label, text, is_import: hops > 0 });
        for import in imports.iter().take(MAX_IMPORTS) {
            self.import(import, &real, owner, hops + 1);
        }
    }

    /// Follows an `@path`. One that names no text file is only a word, such as a package's or a person's name.
    fn import(&mut self, written: &str, importer: &Path, owner: Owner, hops: usize) {
        let path = importer.with_file_name("").join(expanded(written, self.settings.users_home.as_deref()));
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file() && !self.taken.contains(real)) else {
            return;
        };
        let leaves_project = owner == Owner::Project && !real.starts_with(self.root);
        if leaves_project && !has_secret_name(&real) && !self.found.outside_imports.contains(&real) {
            self.found.outside_imports.push(real.clone());
        }
        let refusal = if leaves_project && !self.found.trusted_imports.contains(&real) {
            "it is outside the project, and not trusted".to_owned()
        } else {
            let owner = if leaves_project { Owner::User } else { owner };
            match self.read(&real, owner) {
                Ok(bytes) if holds_secrets(&real, &bytes) => "it usually holds secrets".to_owned(),
                Ok(bytes) => return self.take(&real, files::text(&bytes).trim(), owner, hops),
                Err(error) => error.to_string(),
            }
        };
        self.found.problems.push(format!("{} does not import {written}: {refusal}.", importer.display()));
    }
}
