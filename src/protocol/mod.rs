//! What the agent and its clients say to each other.
//!
//! A type that serde knows is stored, or crosses the remote link: add to it, and never rename. A skipped variant stays
//! on its own machine.

mod agenda;
mod approval;
mod channel;
mod commands;
mod event;
mod history;
mod input;
mod op;
mod session;
mod status;
mod team;
mod transcript;
mod usage;

pub use agenda::*;
pub use approval::*;
pub use channel::*;
pub use commands::mcp_prompts::*;
pub use commands::project_context::{ContextCommand, ServerChange};
pub use commands::response::*;
pub use commands::*;
pub use event::*;
pub use history::*;
pub use input::*;
pub use op::*;
pub use session::*;
pub use status::*;
pub use team::*;
pub use transcript::anchor::*;
pub use transcript::calls::*;
pub use transcript::entry::*;
pub use transcript::export::*;
pub use transcript::turn_record::*;
pub use transcript::*;
pub use usage::*;
