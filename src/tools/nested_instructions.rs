//! Has the model told of the instructions for the files that it touches, and holds back an edit until it has been.

use anyhow::{Result, ensure};

use super::hooks::ToolHook;
use super::{Context, Plan, ToolOutput};
use crate::workspace::{ChangeSet, WorkspacePath};

/// Of the files that a command has changed, no more are looked at.
const MAX_CHANGED_FILES: usize = 100;

/// The hook that reports each file that is read or changed to the project's context.
pub struct NestedInstructions;

fn touch(paths: &[&WorkspacePath], context: &Context) -> bool {
    !paths.is_empty() && context.project_context.as_ref().is_some_and(|source| source.touch(paths, context))
}

impl ToolHook for NestedInstructions {
    fn before_tool(&self, plan: &Plan, context: &Context) -> Result<()> {
        let Plan::Edit(changes) = plan else { return Ok(()) };
        let paths: Vec<_> = changes.originals().map(|(path, _)| path).collect();
        ensure!(
            !touch(&paths, context),
            "not changed yet: there are instructions for this file, which you get next. Then make the edit again, in keeping with them."
        );
        Ok(())
    }

    fn after_tool(&self, output: &mut ToolOutput, applied: Option<&ChangeSet>, context: &Context) {
        let read = output.excerpt.iter().map(|excerpt| &excerpt.path);
        let changed = output.changed.iter().filter(|_| applied.is_none()).take(MAX_CHANGED_FILES);
        let paths: Vec<_> = read.chain(changed).filter_map(|name| context.workspace.resolve(name).ok()).collect();
        touch(&Vec::from_iter(&paths), context);
    }
}
