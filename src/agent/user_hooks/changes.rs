//! What hooks have done to the workspace's files, and how the model is told of it.

use anyhow::Result;

use crate::protocol::{FileDiff, fenced, unified};
use crate::tools::Context;
use crate::util::first_few;
use crate::workspace::project_files::is_log;
use crate::workspace::{ChangeSet, WorkspacePath};

const MAX_NAMED_FILES: usize = 20;

/// The files that the model has just written, as it left them. A formatter is likely to change those.
pub struct WrittenFiles {
    paths: Vec<WorkspacePath>,
    changes: ChangeSet,
}

/// The changes that some hooks have made.
#[derive(Default)]
pub struct HookChanges {
    pub paths: Vec<String>,
    /// The changes to the files that the model had just written.
    pub diffs: Vec<FileDiff>,
    /// What the model is told, unless there is nothing new.
    pub note: Option<String>,
}

impl WrittenFiles {
    /// Reads the files, and so may block.
    pub fn read(mut paths: Vec<WorkspacePath>, context: &Context) -> Self {
        let mut changes = ChangeSet::new(&context.workspace);
        paths.retain(|path| changes.current(path).is_ok());
        Self { paths, changes }
    }

    /// Compares the files with how they are now. `observed` is all that the snapshots have seen change, and
    /// `is_old_news` picks those that the model has been told of before.
    pub fn compare(
        mut self,
        mut observed: Vec<String>,
        is_old_news: impl Fn(&String) -> bool,
        context: &Context,
    ) -> Result<HookChanges> {
        // A hook's log is no part of the work, and would be named after every call.
        observed.retain(|path| !is_log(path));
        for path in &self.paths {
            // A file that cannot be compared is still named, if the snapshots have seen it change.
            let _ = context.workspace.read_file(path).and_then(|now| self.changes.set(path, now));
        }
        let mut diffs = self.changes.diffs();
        for diff in &mut diffs {
            diff.mask_with(|text| context.exec_policy.keys.mask(text));
            if !observed.contains(&diff.path) {
                observed.push(diff.path.clone());
            }
        }
        let text = unified(&diffs);
        let is_shown = text.len() <= context.output_limit / 2 && !diffs.iter().any(|diff| diff.is_secret);
        let mut parts = Vec::new();
        if is_shown && !diffs.is_empty() {
            context.seen_files.follow(&self.changes);
            parts.push(format!("[A hook has changed what you wrote. Leave it so.]\n{}", fenced("diff", &text)));
        }
        let is_seen = |name: &String| context.workspace.resolve(name).is_ok_and(|path| context.seen_files.has(&path));
        let is_in_diff = |name: &String| is_shown && diffs.iter().any(|diff| diff.path == *name);
        let others = observed.iter().filter(|name| !is_in_diff(name) && (!is_old_news(name) || is_seen(name)));
        let others: Vec<_> = others.collect();
        if !others.is_empty() {
            let names = first_few(others.into_iter(), MAX_NAMED_FILES);
            parts.push(format!("[A hook has changed {names}. Read a file again before you edit it.]"));
        }
        Ok(HookChanges { paths: observed, diffs, note: (!parts.is_empty()).then(|| parts.join("\n")) })
    }
}
