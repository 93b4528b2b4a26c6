//! MCP servers: where they are defined, talking to them, and their tools as ours.

mod connection;
mod definition;
pub mod files;
mod http;
mod launch;
mod program;
mod schema;
mod server;
mod tool;

pub use definition::{Definition, Scope, Transport};
pub use server::{Server, State};
pub use tool::{Tool, tools_of};
