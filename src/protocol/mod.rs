//! What the agent and its clients say to each other.

mod agenda;
mod anchor;
mod approval;
mod entry;
mod event;
mod export;
mod history;
mod knowledge;
mod link;
mod op;
mod order;
mod session;
mod team;
mod transcript;

pub use agenda::*;
pub use anchor::*;
pub use approval::*;
pub use entry::*;
pub use event::*;
pub use export::*;
pub use history::*;
pub use knowledge::{KnowledgeOrder, ServerChange};
pub use link::*;
pub use op::*;
pub use order::*;
pub use session::*;
pub use team::*;
pub use transcript::*;
