//! MCP servers.

mod files;
mod login;
mod peers;
mod prompts;
mod tools;
