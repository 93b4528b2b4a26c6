//! The files that define hooks: ours, the user's Claude Code settings, and the project's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::matcher::{Condition, Matcher};
use super::scripts::Scripts;
use super::{Event, Hook, PROJECT_VARIABLE};
use crate::config::Settings;
use crate::extensions::files;
use crate::util::one_line;
use crate::workspace::git;

const PROJECT_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_HOOKS: usize = 200;
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
/// The members of a settings file that are no loss to ignore, or that we read.
const KNOWN_MEMBERS: [&str; 4] = ["hooks", "disableAllHooks", "$schema", "description"];

/// Whose a file of hooks is, which decides whether it needs trust.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    /// The user has written it for us, in our home.
    User,
    /// The user has written it for Claude Code.
    UsersClaude,
    Project,
}

/// The hooks of one file, as it was at one moment.
#[derive(Clone)]
pub struct HookFile {
    pub path: PathBuf,
    pub owner: Owner,
    pub hooks: Vec<Hook>,
    /// The project's scripts that the hooks may run.
    scripts: Scripts,
}

/// All the files that have hooks for a workspace, whether or not they are trusted.
#[derive(Clone, Default)]
pub struct HookFiles {
    pub files: Vec<HookFile>,
    /// The nearest folder, from the workspace up to the project's root, that has settings; or else the workspace.
    pub project_folder: PathBuf,
    pub problems: Vec<String>,
    /// What the files hold that we do not act on.
    pub unsupported: Vec<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a list of hooks")]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with a command")]
struct Handler {
    command: String,
    args: Option<Vec<String>>,
    timeout: Option<f64>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(rename = "async", default)]
    is_async: bool,
    status_message: Option<String>,
}

impl HookFiles {
    pub fn read(settings: &Settings) -> Self {
        let users_claude = settings.extensions.claude_home.as_ref().map(|home| home.join("settings.json"));
        // In the home folder, the project's settings are the user's own.
        let project_files = |folder: &Path| {
            let present = PROJECT_FILES.map(|name| folder.join(name)).into_iter();
            Vec::from_iter(
                present.filter(|file| file.symlink_metadata().is_ok() && Some(file) != users_claude.as_ref()),
            )
        };
        let folder = git::folders_up_to_root(&settings.workspace).find(|folder| !project_files(folder).is_empty());
        let mut found = Self { project_folder: folder.unwrap_or(&settings.workspace).to_owned(), ..Self::default() };

        let mut places = Vec::from_iter(settings.home.iter().map(|home| (home.join("hooks.json"), Owner::User)));
        places.extend(users_claude.clone().map(|file| (file, Owner::UsersClaude)));
        places.extend(project_files(&found.project_folder).into_iter().map(|file| (file, Owner::Project)));
        let mut switched_off = Vec::new();
        for (path, owner) in places {
            match read_object(&path, (owner == Owner::Project).then(|| git::project_root(&settings.workspace))) {
                Ok(top) if top.get("disableAllHooks") == Some(&Value::Bool(true)) => switched_off.push(owner),
                Ok(top) => found.add(path, owner, top),
                Err(error) => found.problems.push(format!("{}: {error:#}. Its hooks do not run.", path.display())),
            }
        }
        // A project must not be able to turn the user's guards off.
        found.files.retain(|file| !switched_off.contains(&file.owner) && !switched_off.contains(&Owner::User));
        found
    }

    fn add(&mut self, path: PathBuf, owner: Owner, mut top: Map<String, Value>) {
        let place = path.display().to_string();
        let events = match top.shift_remove("hooks") {
            Some(Value::Object(events)) => events,
            // Our own file holds nothing else, and so can do without the outer object.
            None if owner == Owner::User => std::mem::take(&mut top),
            None | Some(Value::Null) => Map::new(),
            Some(_) => return self.problems.push(format!("{place}: hooks is not an object, so none of them runs.")),
        };
        let others: Vec<_> = top.keys().map(String::as_str).filter(|name| !KNOWN_MEMBERS.contains(name)).collect();
        if !others.is_empty() {
            self.unsupported.push(format!("{place}: {}", one_line(&others.join(", "))));
        }
        let mut hooks = Vec::new();
        for (name, groups) in events.into_iter().filter(|(name, _)| !KNOWN_MEMBERS.contains(&name.as_str())) {
            let Some(event) = Event::named(&name) else {
                self.unsupported.push(format!("{place}: {} hooks", one_line(&name)));
                continue;
            };
            for hook in self.hooks_of(event, groups, &place) {
                match hook {
                    Ok(hook) => hooks.push(hook),
                    Err(error) => self.problems.push(format!("{place}: a {name} hook does not run: {error:#}.")),
                }
            }
        }
        if hooks.len() > MAX_HOOKS {
            self.problems.push(format!("{place}: it has more than {MAX_HOOKS} hooks, so none of them runs."));
        } else if !hooks.is_empty() {
            let is_projects = owner == Owner::Project;
            let scripts = if is_projects { Scripts::of(&hooks, &self.project_folder) } else { Scripts::default() };
            self.files.push(HookFile { path, owner, hooks, scripts });
        }
    }

    /// Reads the hooks of one event. A mistake costs only the hook or the group that it is in.
    fn hooks_of(&mut self, event: Event, groups: Value, place: &str) -> Vec<Result<Hook>> {
        let groups = if let Value::Array(groups) = groups { groups } else { vec![groups] };
        let mut hooks = Vec::new();
        for group in groups.into_iter().take(MAX_HOOKS + 1) {
            let read =
                serde_json::from_value(group).map_err(anyhow::Error::from).and_then(|Group { matcher, hooks }| {
                    Ok((Matcher::new(matcher.as_deref().unwrap_or_default())?, hooks))
                });
            let (matcher, handlers) = match read {
                Ok(group) => group,
                Err(error) => {
                    hooks.push(Err(error));
                    continue;
                }
            };
            for handler in handlers.into_iter().take(MAX_HOOKS + 1) {
                match handler["type"].as_str().unwrap_or("command") {
                    "command" => hooks.push(hook(event, &matcher, handler)),
                    kind => self.unsupported.push(format!("{place}: a {} hook of the type {kind:?}", event.name())),
                }
            }
        }
        hooks
    }
}

fn hook(event: Event, matcher: &Matcher, handler: Value) -> Result<Hook> {
    ensure!(!handler["timeout"].is_string(), "its timeout has to be a number of seconds, without quotes");
    let Handler { command, args, timeout, condition, is_async, status_message } = serde_json::from_value(handler)?;
    ensure!(!command.trim().is_empty(), "its command is empty");
    let timeout = timeout.filter(|seconds| *seconds > 0.0).map(|seconds| seconds.min(MAX_TIMEOUT_SECONDS));
    Ok(Hook {
        event,
        matcher: matcher.clone(),
        condition: condition.as_deref().map(Condition::new).transpose()?,
        command,
        args,
        timeout: timeout.map_or(event.default_timeout(), Duration::from_secs_f64),
        is_async,
        status_message: status_message.as_deref().map(one_line),
    })
}

/// Reads a JSON object, which is empty if there is no such file.
fn read_object(path: &Path, project: Option<&Path>) -> Result<Map<String, Value>> {
    let bytes = files::read(path, project, MAX_FILE_BYTES + 1)?.unwrap_or_default();
    ensure!(bytes.len() <= MAX_FILE_BYTES, "it is larger than {} MiB", MAX_FILE_BYTES >> 20);
    let text = files::text(&bytes);
    if !text.trim().is_empty() {
        serde_json::from_str(&text).context("it is not a JSON object")
    } else if files::encoding_problem(&bytes).is_some() {
        bail!("it is binary, or UTF-16 without a byte-order mark")
    } else {
        Ok(Map::new())
    }
}

impl HookFile {
    /// Returns what trusting the file would let run.
    pub fn review(&self) -> String {
        let mut lines = Vec::new();
        for hook in &self.hooks {
            lines.push(format!("{}:\n  {}", hook.occasion(), hook.line()));
        }
        let scripts = self.scripts.review();
        if !scripts.is_empty() {
            lines.push(format!("With these scripts as they are now:\n  {}", scripts.join("\n  ")));
        }
        lines.join("\n")
    }

    /// Returns a hash that changes with any hook or script. The file's other settings change often, and do not count.
    pub fn fingerprint(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        for hook in &self.hooks {
            hasher.update(serde_json::json!([hook.occasion(), hook.command, hook.args]).to_string().as_bytes());
        }
        self.scripts.add_to(&mut hasher);
        hasher.finalize()
    }

    /// Returns why `hook` cannot run as it was when the file was read. It runs in `directory`, which in a worktree is
    /// not the `project_folder`. This may block.
    pub fn obstacle(&self, hook: &Hook, project_folder: &Path, directory: &Path) -> Option<String> {
        if self.owner != Owner::Project {
            return None;
        }
        let now = Scripts::of(&self.hooks, project_folder);
        let mut changed = now.first_unlike(&self.scripts).or_else(|| self.scripts.first_missing_from(&now));
        if directory != project_folder {
            changed = changed.or_else(|| Scripts::of(&self.hooks, directory).first_unlike(&self.scripts));
        }
        if let Some(script) = changed {
            return Some(format!("{script} has changed since you trusted it; see /trust"));
        }
        let script = self.scripts.first_unreachable(hook, directory)?;
        Some(format!("{script} is not in the worktree; commit it, or name it with ${PROJECT_VARIABLE}"))
    }
}
