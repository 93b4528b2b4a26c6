//! MCP servers: where they are defined, talking to them, and their tools, prompts and resources as ours.
//! rmcp's types stay inside this module.

mod catalog;
mod connection;
mod content;
mod definition;
mod errors;
pub mod files;
mod handler;
mod handshake;
mod http;
mod launch;
pub mod oauth;
mod program;
mod prompt;
mod schema;
mod server;
mod tool;

pub use catalog::Catalog;
pub use definition::{Definition, Scope, Transport};
pub use server::{Server, State};
pub use tool::{McpTool, tools_of};
