//! `AGENTS.md` and its kin: one file for each folder, from the user's own down to the workspace.

use std::path::{Path, PathBuf};

use super::files;
use crate::config::Settings;

/// One instruction file, with its text.
#[derive(Clone, PartialEq)]
pub struct Source {
    pub path: PathBuf,
    /// The file's name for the model, which need not know where the project is.
    pub label: String,
    pub text: String,
}

/// The instruction files that apply to a workspace, and the problems met in reading them.
#[derive(Clone, Default, PartialEq)]
pub struct Instructions {
    /// The files in order of precedence: later ones win.
    pub sources: Vec<Source>,
    pub problems: Vec<String>,
}

impl Instructions {
    /// Finds and reads the instruction files. `root` is the project's root, which holds the workspace.
    pub fn discover(settings: &Settings, root: &Path) -> Self {
        let mut inward: Vec<_> = settings.workspace.ancestors().take_while(|folder| folder.starts_with(root)).collect();
        inward.reverse();
        let mut found = Self::default();
        let limits = &settings.extensions;
        let own = settings.home.as_deref().map(|home| (home, None));
        for (folder, project) in own.into_iter().chain(inward.into_iter().map(|folder| (folder, Some(root)))) {
            let fallbacks = limits.fallbacks.iter().map(String::as_str).filter(|_| project.is_some());
            for name in ["AGENTS.override.md", "AGENTS.md"].into_iter().chain(fallbacks).chain(["CLAUDE.md"]) {
                let path = folder.join(name);
                let read = files::read(&path, project, files::bytes_for(limits.instruction_bytes));
                let bytes = read.unwrap_or_else(|error| {
                    found.problems.push(format!("{} is skipped: {error}.", path.display()));
                    None
                });
                let bytes = bytes.unwrap_or_default();
                // A file that was cut short may end inside a character, so its encoding is not judged.
                if bytes.len() < files::bytes_for(limits.instruction_bytes)
                    && let Some(problem) = files::encoding_problem(&bytes)
                {
                    found.problems.push(format!("{} {problem}", path.display()));
                }
                let mut text = files::text(&bytes).trim().to_owned();
                if !text.is_empty() {
                    settings.keys.mask(&mut text);
                    let inside = project.and_then(|root| path.strip_prefix(root).ok());
                    let label = inside.map_or(format!("the user's {name}"), |path| path.display().to_string());
                    found.sources.push(Source { path, label, text });
                    break;
                }
            }
        }
        found.within(limits.instruction_bytes, "ZCODER_PROJECT_DOC_MAX_BYTES")
    }

    /// Cuts the texts to `room` bytes in all. `limit` names the limit in the warnings.
    pub fn within(mut self, mut room: usize, limit: &str) -> Self {
        for Source { path, text, .. } in &mut self.sources {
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
