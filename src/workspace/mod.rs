//! Everything that touches the user's files and processes.
//!
//! Errors here are read by the model as well as the user, so they say what to do next.

mod blocking_git;
mod change;
mod diff;
pub mod digest;
mod document;
pub mod encoding;
pub mod environment;
mod files;
mod gate;
pub mod git;
mod git_index;
mod indentation;
pub mod manifest;
pub mod notebook;
pub mod output;
pub mod patch;
pub mod paths;
pub mod process;
pub mod project_files;
pub mod relevance;
pub mod sandbox;
pub mod scope;
pub mod search;
pub mod secrets;
mod session;
pub mod shell;
pub mod skips;
pub mod snapshots;
pub mod syntax;
pub mod terminal;
mod terminal_decoder;
pub mod walk;
pub mod words;
mod writing;

pub use change::ChangeSet;
pub use diff::file_diff;
pub use document::Document;
pub use files::{LARGEST_FILE, Snapshot};
pub use gate::{Inside, MCP_LOGINS, Workspace};
