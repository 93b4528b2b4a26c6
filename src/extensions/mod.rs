//! What the user and the project add to the agent: instructions, Skills, MCP servers, other harnesses and the relay.

mod files;
mod front_matter;
pub mod harness;
pub mod instructions;
pub mod mcp;
pub mod relay;
pub mod skills;
