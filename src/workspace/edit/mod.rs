//! Plans changes to files: from a patch or a replacement to a set of changes with its diff.

pub(super) mod change;
pub(super) mod diff;
pub(super) mod document;
mod indentation;
pub mod patch;
