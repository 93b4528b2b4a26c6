//! Notices changes to the files that a command names. Snapshots leave out ignored files, and can be turned off.

use crate::workspace::shell::Script;
use crate::workspace::{Workspace, WorkspacePath};

const MAX_FILES: usize = 32;

/// The files with the hash of what each held before the command ran.
pub(super) struct NamedFiles(Vec<(WorkspacePath, Option<blake3::Hash>)>);

impl NamedFiles {
    pub fn of(script: &Script, directory: &WorkspacePath, workspace: &Workspace) -> Self {
        let editors = script.commands.iter().filter(|words| matches!(words[0].program(), "sed" | "tee"));
        let words = editors.flat_map(|words| &words[1..]).chain(&script.writes);
        let paths = words.filter_map(|word| workspace.resolve(&format!("{directory}/{}", word.text)).ok());
        Self(paths.take(MAX_FILES).map(|path| (path.clone(), hash(&path, workspace))).collect())
    }

    pub fn changed(self, workspace: &Workspace) -> Vec<String> {
        let changed = self.0.into_iter().filter(|(path, before)| hash(path, workspace) != *before);
        changed.map(|(path, _)| path.to_string()).collect()
    }
}

fn hash(path: &WorkspacePath, workspace: &Workspace) -> Option<blake3::Hash> {
    Some(blake3::hash(&workspace.read_file(path).ok()??.bytes))
}
