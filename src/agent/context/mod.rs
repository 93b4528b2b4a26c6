//! What goes into the model's context window, and how it is made to fit.

pub(super) mod attachments;
pub(super) mod budget;
pub(super) mod compaction;
pub(super) mod pictures;
pub mod project;
pub(super) mod prompts;
