//! The named points around every tool call, and what runs at them.

use anyhow::Result;

use super::edit_guards::EditGuards;
use super::hunk_openers::HunkOpeners;
use super::nested_instructions::NestedInstructions;
use super::syntax_check::SyntaxCheck;
use super::{Context, Plan, ToolOutput};
use crate::workspace::ChangeSet;

/// The hooks, in the order in which they run.
pub const HOOKS: &[&dyn ToolHook] = &[&NestedInstructions, &EditGuards, &SyntaxCheck, &HunkOpeners];

/// Something that looks at every call, whichever tool it is to. Both methods run on a thread that may block.
pub trait ToolHook: Sync {
    /// Sees a plan before anyone is asked about it. An error refuses the call, and is what the model is told.
    fn before_tool(&self, _: &Plan, _: &Context) -> Result<()> {
        Ok(())
    }

    /// Sees the result of a plan that has been carried out, before the model does. `applied` is the edit, if the call
    /// has made one.
    fn after_tool(&self, _: &mut ToolOutput, _applied: Option<&ChangeSet>, _: &Context) {}
}
