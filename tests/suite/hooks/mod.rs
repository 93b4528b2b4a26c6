//! Hooks in Claude Code's format, and the trust that a project's need.

mod calls;
mod files;
mod trust;
mod turns;

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::project::{Project, json_lines};

/// Keeps each input in a file beside the workspace, where [`inputs`] finds it.
const RECORD: &str = "cat >> ../inputs";

/// Returns settings with one group for each event, matcher and command.
fn settings(hooks: &[(&str, &str, &str)]) -> String {
    let mut events = json!({});
    for (event, matcher, command) in hooks {
        let mut groups = events[event].as_array().cloned().unwrap_or_default();
        groups.push(json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]}));
        events[event] = groups.into();
    }
    format!("{:#}\n", json!({"hooks": events}))
}

/// Returns a project with hooks of the user's own, which need no trust.
fn with_hooks(files: &[(&str, &str)], hooks: &[(&str, &str, &str)]) -> Project {
    let project = Project::new(files);
    project.write("../home/hooks.json", settings(hooks));
    project
}

fn inputs(project: &Project) -> Vec<Value> {
    json_lines(&project.read("../inputs"))
}

/// Returns a command that prints this answer.
fn answers(answer: Value) -> String {
    format!("echo '{answer}'")
}

fn last_request(model: &Model) -> String {
    model.last_history().join("\n")
}
