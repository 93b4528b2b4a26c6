//! What a command line would do, judged from its text alone.

mod deny;
pub mod guard;
mod nesting;
mod purpose;
pub mod read_only;
pub mod reads;
mod removals;
mod rules;
mod syntax;

pub use nesting::Reachable;
pub use purpose::{Purpose, runs_a_check};
pub use removals::{redirections, removals};
pub use rules::{Denial, Rules};
pub use syntax::{Script, Word};
