//! Definitions of the MCP servers in `tests/peers`, and of those that `tests/run` installs.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::project::Project;

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn installed(path: &str) -> PathBuf {
    Some(source("target/peers").join(path)).filter(|path| path.exists()).expect("the peers, which tests/run installs")
}

pub fn python(script: &str, argument: &str) -> Value {
    json!({"command": installed("python/bin/python"), "args": [source("tests/peers").join(script), argument]})
}

pub fn scripted(manner: &str) -> Value {
    python("scripted.py", manner)
}

pub fn everything() -> Value {
    json!({"command": installed("node_modules/.bin/mcp-server-everything"), "args": ["stdio"]})
}

/// A project whose user has these.
pub fn with_servers(servers: Value) -> Project {
    Project::new(&[("../home/mcp.json", &json!({"mcpServers": servers}).to_string())])
}

/// The messages of this method that a scripted server has had.
pub fn received(project: &Project, manner: &str, method: &str) -> Vec<Value> {
    super::project::json_lines(&project.read(&format!("../{manner}.log")))
        .into_iter()
        .filter(|message| message["method"] == method)
        .collect()
}
