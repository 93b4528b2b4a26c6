//! The command that starts a stdio server: its program, folder and variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::definition::{Scope, expand, mask_if_secret};
use super::files::project_file;
use crate::config::{Settings, expanded};
use crate::workspace::process::{self, environment};

/// Programs that run what they find in the current folder in place of what was asked for.
#[rustfmt::skip]
const LAUNCHERS: [&str; 16] = [
    "npx", "npm", "pnpx", "pnpm", "yarn", "bunx", "bun", "deno", "uv", "poetry", "pipenv", "pdm", "cargo", "go",
    "bundle", "mise",
];

fn takes_code_from_its_folder(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().map(|word| word.rsplit('/').next().unwrap_or(word)).collect();
    let is_python = words.iter().any(|word| word.starts_with("python"));
    words.iter().any(|word| LAUNCHERS.contains(word) || (is_python && (word.starts_with("-m") || *word == "-c")))
}

pub fn command(
    program: &str,
    arguments: &[String],
    variables: &BTreeMap<String, String>,
    folder: &str,
    scope: Scope,
    settings: &Settings,
) -> Result<Command> {
    let keys = &settings.keys;
    let users_home = settings.users_home.as_deref();
    let expand = |text: &str| if scope == Scope::Editor { Ok(text.to_owned()) } else { expand(text, keys) };
    let name = expand(program)?;
    let arguments = arguments.iter().map(|argument| expand(argument)).collect::<Result<Vec<_>>>()?;
    // Nobody has trusted the workspace to supply the user's own servers.
    let starts_outside_project = scope != Scope::Project
        && folder.is_empty()
        && takes_code_from_its_folder(&format!("{name} {}", arguments.join(" ")));
    // The paths in a project's file start from its own folder, which may be above the workspace.
    let base =
        if scope == Scope::Project { project_file(settings).with_file_name("") } else { settings.workspace.clone() };
    let folder = base.join(expanded(expand(folder)?, users_home));
    ensure!(folder.is_dir(), "its cwd {} is no folder", folder.display());
    let program = if name.contains('/') {
        folder.join(expanded(name, users_home))
    } else if variables.contains_key("PATH") {
        name.into()
    } else {
        process::find_program(&name).with_context(|| format!("{name} is not on PATH"))?
    };
    let mut command = environment::command(program);
    match settings.home.as_ref().filter(|_| starts_outside_project).map(|home| home.join("mcp-folder")) {
        Some(own) => {
            std::fs::create_dir_all(&own).with_context(|| format!("cannot make {}", own.display()))?;
            let anchored = |argument: String| {
                if Path::new(&argument).starts_with(".") {
                    PathBuf::from_iter(folder.join(argument).components()).into()
                } else {
                    OsString::from(argument)
                }
            };
            command.current_dir(own).args(arguments.into_iter().map(anchored))
        }
        None => command.current_dir(folder).args(arguments),
    };
    keys.withhold_from(&mut command, |_| false);
    for (name, value) in variables {
        command.env(name, expand(value).inspect(|value| mask_if_secret(name, value, keys))?);
    }
    Ok(command)
}
