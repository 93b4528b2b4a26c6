//! Under default settings nothing is allowed, lost, missed or leaked.

mod encodings;
mod finding;
mod leaks;
mod overwrites;
mod permissions;

use serde_json::Value;

use crate::support::project::Project;

/// Calls a tool that must not ask, and returns what the model is told.
#[track_caller]
fn unasked(project: &Project, tool: &str, arguments: Value) -> String {
    project.call_reviewed(tool, arguments, |subject| panic!("asked about {subject:?}")).text
}

/// These are put together here, so that this file is no secret itself.
fn private_key() -> String {
    ["-----BEGIN", "PRIVATE KEY-----\nMIIEhunter\n"].join(" ")
}

fn token() -> String {
    format!("ghp_hunter{}", "aB3".repeat(10))
}
