//! What the agent and its clients say to each other.
//!
//! A type that serde knows is stored, or crosses the remote link: add to it, and never rename. A skipped field or
//! variant stays on its own machine.

mod agenda;
mod approval;
mod attachment;
mod channel;
mod client_state;
mod commands;
mod content;
pub mod diff;
mod event;
mod harness;
mod history;
mod input;
mod op;
mod question;
mod reply;
mod review;
mod session;
mod status;
mod transcript;
mod usage;

pub use agenda::*;
pub use approval::*;
pub use attachment::*;
pub use channel::*;
pub use client_state::*;
pub use commands::mcp_prompts::*;
pub use commands::output::*;
pub use commands::registry::*;
pub use commands::*;
pub use content::*;
pub use diff::*;
pub use event::*;
pub use harness::*;
pub use history::*;
pub use input::*;
pub use op::*;
pub use question::*;
pub use reply::*;
pub use review::*;
pub use session::*;
pub use status::*;
pub use transcript::anchor::*;
pub use transcript::calls::*;
pub use transcript::entry::*;
pub use transcript::export::*;
pub use transcript::turn_record::*;
pub use transcript::*;
pub use usage::*;
