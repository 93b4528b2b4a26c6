//! Each harness's arguments. No shell sees them.
//!
//! A mode called "plan" does not make a harness read-only: hooks, MCP servers, plugins and allow rules,
//! the user's or a cloned repository's, all act beside it. A consultation turns those off too.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use tokio::process::Command;

use crate::config::{NO_HOME, Settings};
use crate::protocol::{Harness, HarnessRequest};
use crate::workspace::git;
use crate::workspace::process::environment;

const NO_PROJECT_CONFIG: &str = "OPENCODE_DISABLE_PROJECT_CONFIG";
const OPENCODE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

const CONSULTANT: &str = "You are consulted by another coding agent. Read what you need in the current workspace, change \
    nothing, and reply with your findings and advice in Markdown. Nobody can answer questions.";
const WORKER: &str = "You work for another coding agent. Do the task inside the current workspace. Do not install, deploy, \
    commit, push or publish unless the task says to. Reply in Markdown with what you changed and how you checked it. \
    Nobody can answer questions.";

/// Adds the harness's arguments to the command, and returns what goes to its stdin.
pub fn add_arguments(
    command: &mut Command,
    harness_request: &HarnessRequest,
    model: &str,
    settings: &Settings,
) -> Result<Option<String>> {
    let HarnessRequest { harness, is_worker, request } = harness_request;
    let by_role = |consultant, worker| if *is_worker { worker } else { consultant };
    let mut prompt = format!("{}\n\n{request}", by_role(CONSULTANT, WORKER));
    match harness {
        Harness::Claude => {
            command.args(["-p", "--model", model, "--effort", "medium", "--output-format", "json"]);
            command.args(["--permission-mode", by_role("plan", "acceptEdits")]);
            command.args(["--tools", by_role("Read,Glob,Grep", "Read,Glob,Grep,Edit,Write,Bash")]);
            command.args(["--no-session-persistence", "--disable-slash-commands"]);
            if !is_worker {
                command.args([
                    "--strict-mcp-config",
                    "--setting-sources",
                    "user",
                    "--settings",
                    r#"{"disableAllHooks":true}"#,
                ]);
            }
        }
        Harness::Codex => {
            command.args([
                "--ask-for-approval",
                "never",
                "exec",
                "-m",
                model,
                "-c",
                r#"model_reasoning_effort="medium""#,
            ]);
            command.arg("-C").arg(&settings.workspace).args(["-s", by_role("read-only", "workspace-write")]);
            command.args(["--ephemeral", "--json", "--skip-git-repo-check"]);
            if !is_worker {
                // `exec` does not heed the flag above, and an allow rule would lift the sandbox.
                command.args(["-c", r#"approval_policy="never""#, "--ignore-rules", "--disable", "hooks"]);
            }
            command.arg("-");
            return Ok(Some(prompt));
        }
        Harness::Agy => {
            // The effort is a part of its models' names, and it refuses an `--effort` that says otherwise.
            command.args(["--model", model, "--output-format", "json"]);
            // `--disable-slash-commands` would turn plan mode off. The prompt starts with our words, and so is no
            // command.
            command.args(["--mode", by_role("plan", "accept-edits"), "--sandbox"]);
            // Some releases otherwise work in a scratch folder, and give up after five minutes.
            command.arg("--add-dir").arg(&settings.workspace);
            command.args(["--print-timeout", &format!("{}s", settings.harnesses.timeout.as_secs())]);
            // Unlike Claude Code's, its `-p` takes the prompt as a value.
            command.args(["-p", &prompt]);
            return Ok(None);
        }
        Harness::OpenCode => {
            command.args(["run", "--model", model, "--agent", by_role("plan", "build"), "--format", "json"]);
            let mut folder = settings.workspace.clone();
            if !is_worker && has_opencode_files(&folder) {
                prompt +=
                    &format!("\n\nThe workspace is {}. Give every tool an absolute path in it.", folder.display());
                folder = start_outside_project(command, settings)?;
            }
            command.arg("--dir").arg(folder);
            let variant = &settings.harnesses.opencode_variant;
            if !variant.is_empty() {
                command.args(["--variant", variant]);
            }
            if !is_worker {
                command
                    .arg("--pure")
                    .env(NO_PROJECT_CONFIG, "1")
                    .env(OPENCODE_CONFIG, opencode_reads_only(&settings.workspace)?.to_string());
            }
            // The prompt goes to stdin, as OpenCode would put an argument in quotes, and a backslash before each quote
            // within.
            return Ok(Some(prompt));
        }
    }
    command.args(["--", &prompt]);
    Ok(None)
}

fn has_opencode_files(workspace: &Path) -> bool {
    let mut folders = git::folders_up_to_root(workspace);
    folders.any(|folder| [".opencode", "opencode.json", "opencode.jsonc"].iter().any(|name| folder.join(name).exists()))
}

/// Makes the command start in a folder of our own, and returns that folder. OpenCode 1.19 runs the plugins of the
/// project that it starts in, whatever it is told.
pub fn start_outside_project(command: &mut Command, settings: &Settings) -> Result<PathBuf> {
    let folder = std::path::absolute(settings.home.as_ref().context(NO_HOME)?.join("opencode-folder"))?;
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    command.current_dir(&folder).env("PWD", &folder);
    Ok(folder)
}

/// Returns a config that makes OpenCode read-only, for which it has no flag. This layer of its config wins over the
/// user's files, and its last matching rule counts.
fn opencode_reads_only(workspace: &Path) -> Result<Value> {
    let users = environment::variable(OPENCODE_CONFIG).filter(|text| !text.is_empty());
    let users = users.map(|text| serde_json::from_slice::<Map<_, _>>(text.as_encoded_bytes())).transpose();
    let mut config = users.with_context(|| format!("{OPENCODE_CONFIG} is not a JSON object"))?.unwrap_or_default();
    let permission = json!({
        "*": "deny", "edit": "deny", "bash": "deny", "task": "deny", "glob": "allow", "grep": "allow", "list": "allow",
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny"},
        "external_directory": {"*": "deny", workspace.join("*").to_string_lossy(): "allow"},
    });
    config.insert("agent".to_owned(), json!({"plan": {"disable": false, "permission": permission}}));
    config.insert("permission".to_owned(), permission);
    Ok(config.into())
}
