//! Our own tools, with a file for each tool or family of tools.

pub(super) mod apply_patch;
pub(super) mod ask_user;
pub(super) mod delete_file;
pub(super) mod finish;
pub(super) mod git_diff;
pub(super) mod list_files;
pub(super) mod project_context;
pub(super) mod read_file;
pub(super) mod replace_text;
pub(super) mod run_command;
pub(super) mod search;
pub(super) mod team;
pub(super) mod text_edit;
pub(super) mod verify_goal;
pub(super) mod write_file;
