//! What the user and the project add to the agent: instructions, Skills, commands, named agents, hooks, MCP servers,
//! other harnesses and the relay.

pub mod agents;
pub mod commands;
pub mod definitions;
pub mod files;
mod front_matter;
pub mod harness;
pub mod hooks;
pub mod instructions;
pub mod mcp;
pub mod relay;
pub mod skills;
pub mod template;
