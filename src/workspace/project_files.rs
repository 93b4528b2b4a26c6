//! The list of a project's files: a compact map of it, and the file that a slightly wrong path means.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use unicode_normalization::UnicodeNormalization;

use super::files::walk::Walk;
use super::{Workspace, WorkspacePath};

const MAX_FILES: usize = 100_000;
/// The time allowed for listing the files. A request waits for the list, so a slow disk gives a partial one.
const SCAN_TIMEOUT: Duration = Duration::from_secs(2);
const INSTRUCTION_NAMES: [&str; 4] = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"];

/// The paths of a project's files, as far as they could be listed in time.
pub struct ProjectFiles {
    /// The paths, relative to the root, and sorted.
    pub paths: Vec<String>,
}

impl ProjectFiles {
    pub fn scan(workspace: &Workspace) -> Self {
        let deadline = Instant::now() + SCAN_TIMEOUT;
        let mut walk = Walk::new(workspace, &WorkspacePath::default());
        let files = walk.included().take_while(|_| Instant::now() < deadline).filter(|entry| entry.kind.is_file());
        let mut paths: Vec<_> = files.take(MAX_FILES).map(|entry| entry.shown()).collect();
        paths.sort_unstable();
        Self { paths }
    }

    /// Returns the files that differ from `path` only in spelling, or else in the folders at their start.
    pub fn near(&self, path: &str) -> Vec<&str> {
        let wanted = loosely(path);
        let name = wanted.rsplit('/').next().unwrap_or_default();
        let has_name = |own: &&String| loosely(own.rsplit('/').next().unwrap_or_default()) == name;
        let is_bare_name = !path.trim_start_matches("./").contains('/');
        let may_be_meant = |own: &&String| !(is_bare_name && is_nested_instructions(own));
        let namesakes: Vec<_> =
            self.paths.iter().filter(has_name).filter(may_be_meant).map(|own| (own.as_str(), loosely(own))).collect();
        let ends_with = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|start| start.ends_with('/'));
        let tests: [&dyn Fn(&str) -> bool; 3] =
            [&|own| own == wanted, &|own| ends_with(own, &wanted), &|own| ends_with(&wanted, own)];
        let matching = |test: &dyn Fn(&str) -> bool| -> Vec<&str> {
            namesakes.iter().filter(|(_, own)| test(own)).map(|(path, _)| *path).collect()
        };
        tests.into_iter().map(matching).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// Names every file if that fits in `max_bytes`, and otherwise as many levels of folders as do.
    pub fn map(&self, max_bytes: usize) -> String {
        let visible: Vec<_> =
            self.paths.iter().filter(|path| !path.starts_with('.') && !is_nested_instructions(path)).collect();
        let mut text = String::new();
        for depth in 1.. {
            let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
            for path in &visible {
                let end = path.match_indices('/').nth(depth - 1).map_or(path.len(), |(slash, _)| slash + 1);
                *counts.entry(&path[..end]).or_default() += 1;
            }
            let (folders, files): (Vec<_>, Vec<_>) = counts.into_iter().partition(|(name, _)| name.ends_with('/'));
            let mut entries: Vec<_> = folders.iter().map(|(name, count)| format!("{name} ({count})")).collect();
            entries.extend(files.iter().map(|(name, _)| name.to_string()));
            let whole = entries.join(", ");
            if whole.len() > max_bytes {
                return if depth == 1 { first_entries(&entries, max_bytes / 2) } else { text };
            }
            text = whole;
            if folders.is_empty() {
                break;
            }
        }
        text
    }
}

fn first_entries(entries: &[String], max_bytes: usize) -> String {
    let mut text = String::new();
    let mut shown = 0;
    for entry in entries.iter().take_while(|entry| entry.len() < max_bytes) {
        if text.len() + entry.len() > max_bytes {
            break;
        }
        text += &format!("{entry}, ");
        shown += 1;
    }
    format!("{text}and {} more", entries.len() - shown)
}

/// Leaves out what models get wrong in a path: a mention's `@`, case, spaces, and how a character is composed.
fn loosely(path: &str) -> String {
    let path = path.trim_start_matches('@').replace('\\', "/");
    let path = path.trim_start_matches("./");
    if path.is_ascii() {
        return path.replace(' ', "").to_ascii_lowercase();
    }
    path.nfkc().filter(|character| !character.is_whitespace()).flat_map(char::to_lowercase).collect()
}

/// Returns whether a path is that of a subfolder's own instructions. The model gets those when it touches the folder.
/// If it is shown one before, it takes that for the project's, and writes there.
pub fn is_nested_instructions(path: &str) -> bool {
    path.rsplit_once('/').is_some_and(|(_, name)| INSTRUCTION_NAMES.contains(&name))
}

/// Returns whether a path is that of a log, by its ending or as data in a folder of logs.
pub fn is_log(path: &str) -> bool {
    let is_in_logs = path.split('/').rev().skip(1).any(|folder| matches!(folder, "log" | "logs"));
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
    ends_with_any(&[".log", ".jsonl", ".ndjson"]) || (is_in_logs && ends_with_any(&[".json", ".txt"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subfolders_instructions_are_neither_mapped_nor_taken_for_the_projects() {
        let paths = ["AGENTS.md", "api/AGENTS.override.md", "api/CLAUDE.local.md", "api/main.py"];
        let files = ProjectFiles { paths: paths.map(str::to_owned).into() };
        assert_eq!(files.map(1000), "AGENTS.md, api/main.py");
        assert_eq!(files.near("CLAUDE.local.md"), [""; 0]);
    }
}
