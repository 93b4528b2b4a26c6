//! What the user and the project add to the agent: instructions, Skills, hooks, MCP servers, other harnesses and the relay.

mod files;
mod front_matter;
pub mod harness;
pub mod hooks;
pub mod instructions;
pub mod mcp;
pub mod relay;
pub mod skills;
