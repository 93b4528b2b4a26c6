//! What the agent and its clients say to each other.
//!
//! A type that serde knows is stored, or crosses the remote link: add to it, and never rename. A skipped variant stays
//! on its own machine.

mod agenda;
mod anchor;
mod approval;
mod calls;
mod entry;
mod event;
mod export;
mod history;
mod input;
mod knowledge;
mod link;
mod op;
mod order;
mod prompts;
mod response;
mod session;
mod status;
mod team;
mod transcript;
mod turn_record;
mod usage;

pub use agenda::*;
pub use anchor::*;
pub use approval::*;
pub use calls::*;
pub use entry::*;
pub use event::*;
pub use export::*;
pub use history::*;
pub use input::*;
pub use knowledge::{KnowledgeOrder, ServerChange};
pub use link::*;
pub use op::*;
pub use order::*;
pub use prompts::*;
pub use response::*;
pub use session::*;
pub use status::*;
pub use team::*;
pub use transcript::*;
pub use turn_record::*;
pub use usage::*;
