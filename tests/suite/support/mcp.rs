//! Definitions of the MCP servers in `tests/peers`, and of those that `tests/run` installs.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use super::model::{Model, calls_all, says};
use super::process::Running;
use super::project::{Finished, Project, finish};

/// The variable that gives servers time to start, so that a busy machine does not pass for a slow server.
pub const LONG_STARTUP_TIMEOUT: (&str, &str) = ("MCP_STARTUP_TIMEOUT", "120");

/// Makes the calls in one reply, and returns their results.
pub fn results(
    project: &Project,
    variables: &[(&str, &str)],
    batch: &[(&str, Value)],
) -> (Vec<String>, Finished, Value) {
    let model = Model::new([calls_all(batch), says("Done")]);
    let run = finish(
        project
            .zcoder(&model.host)
            .envs([LONG_STARTUP_TIMEOUT])
            .envs(variables.iter().copied())
            .args(["--yes", "-p", "go"]),
    )
    .succeeded();
    (model.last_history().split_off(2), run, model.chats().remove(0))
}

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn installed(path: &str) -> PathBuf {
    Some(source("target/peers").join(path)).filter(|path| path.exists()).expect("the peers, which tests/run installs")
}

pub fn python(script: &str, argument: &str) -> Value {
    json!({"command": installed("python/bin/python"), "args": [source("tests/peers").join(script), argument]})
}

/// A server on Python's `mcp` 1.9.
pub fn legacy(transport: &str) -> Value {
    json!({"command": installed("python-mcp-1.9/bin/python"), "args": [source("tests/peers/legacy.py"), transport]})
}

/// One of our Python servers that prints its port, running in a folder of its own.
pub struct WebServer {
    pub port: String,
    pub url: String,
    _process: Running,
    pub place: Project,
}

impl WebServer {
    pub fn start(definition: &Value) -> Self {
        let place = Project::new(&[]);
        let mut command = place.program(definition["command"].as_str().unwrap());
        command.args(definition["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()));
        let mut process = Running::start(command.stdout(Stdio::piped()));
        let port = BufReader::new(process.0.stdout.take().unwrap()).lines().next().expect("a port").unwrap();
        Self { url: format!("http://127.0.0.1:{port}/mcp"), port, _process: process, place }
    }
}

pub fn scripted(manner: &str) -> Value {
    python("scripted.py", manner)
}

pub fn everything() -> Value {
    json!({"command": installed("node_modules/.bin/mcp-server-everything"), "args": ["stdio"]})
}

/// Returns a project whose user has these servers in `mcp.json`.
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
