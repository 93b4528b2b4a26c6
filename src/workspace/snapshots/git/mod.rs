//! Git's part of a snapshot: `HEAD`, branches, tags, the stash and the index of each repository in the workspace.

mod apply;
mod plan;
mod state;
mod watch;

pub use plan::{GitPlan, GitTrails, Refusal};
pub use state::Key;
pub use watch::{Watch, drop_unmade_changes};

pub use crate::workspace::git::blocking::BlockingRepository;
