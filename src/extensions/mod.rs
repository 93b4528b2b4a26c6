//! What the user and the project add to the agent: instructions, Skills and MCP servers.

mod files;
pub mod instructions;
pub mod mcp;
pub mod skills;
