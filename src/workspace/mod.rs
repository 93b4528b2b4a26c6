//! Everything that touches the user's files and processes.
//!
//! Errors here are read by the model as well as the user, so they say what to do next.

pub mod attachments;
pub mod edit;
pub mod editor;
pub mod files;
pub mod git;
pub mod manifest;
pub mod notebook;
pub mod process;
pub mod project_files;
pub mod relevance;
pub mod review;
pub mod sandbox;
pub mod secrets;
pub mod shell;
pub mod snapshots;
pub mod syntax;
pub mod words;
pub mod worktrees;

pub use edit::change::ChangeSet;
pub use edit::diff::file_diff;
pub use edit::document::Document;
pub use files::read::{FileContents, MAX_FILE_BYTES};
pub use files::resolve::{MCP_LOGINS, Workspace, WorkspacePath};
