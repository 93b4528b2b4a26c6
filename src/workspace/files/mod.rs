//! Finding, reading and writing the workspace's files, all through one check of paths.

pub mod encoding;
pub mod path_index;
pub(super) mod read;
pub(super) mod resolve;
pub mod scope;
pub mod search;
pub mod skips;
pub mod walk;
pub(super) mod write;
