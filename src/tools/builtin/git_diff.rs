//! The `git_diff` tool, which shows uncommitted changes or, without Git, the model's own edits.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::{Permission, ToolKind};
use crate::tools::{BuiltinTool, Context, Plan};
use crate::util::counted;
use crate::workspace::files::scope::Scope;
use crate::workspace::git::Repository;
use crate::workspace::process::output::abridge;
use crate::workspace::secrets::{has_secret_name, holds_secrets};
use crate::workspace::{WorkspacePath, file_diff};

const MAX_PATCH_BYTES: usize = 4 << 20;
const SECTION_START: &str = "\ndiff --git ";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitDiff {
    /// File or folder
    path: Option<String>,
}

impl BuiltinTool for GitDiff {
    const NAME: &str = "git_diff";
    const KIND: ToolKind = ToolKind::Inspect;
    const DESCRIPTION: &str = "Show uncommitted changes, new files included. Without Git, your own edits.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let path = context.workspace.resolve(self.path.as_deref().unwrap_or("."))?;
        let text = tokio::runtime::Handle::current().block_on(async {
            match Repository::open(&context.workspace, &context.cancel).await {
                Some(_) => match with_submodules(&path, context).await? {
                    // What the model has edited may be ignored.
                    text if text.is_empty() => own_edits(&path, true, context),
                    text => Ok(text),
                },
                None => own_edits(&path, false, context),
            }
        })?;
        Ok(match text.lines().count() {
            0 if !context.workspace.absolute(&path).exists() => bail!("{path} does not exist"),
            0 => Plan::Answer { text: "No changes, unless in ignored files.".into(), outcome: "no changes".into() },
            lines => Plan::Answer { text: abridge(&text, context.output_limit), outcome: counted(lines, "line") },
        })
    }
}

/// Returns the changes under `path`, including those in submodules. Each submodule is opened like the workspace, so
/// that no program which its own configuration names is run.
async fn with_submodules(path: &WorkspacePath, context: &Context) -> Result<String> {
    let mut text = String::new();
    let mut tops = VecDeque::from([WorkspacePath::default()]);
    while let Some(top) = tops.pop_front() {
        let workspace = context.workspace.at(context.workspace.absolute(&top).components().collect());
        let below = path.as_path().strip_prefix(top.as_path()).unwrap_or(Path::new(""));
        let below = workspace.resolve(&below.to_string_lossy())?;
        let prefix = if top.is_root() { String::new() } else { format!("{top}/") };
        let Some(repository) = Repository::open(&workspace, &context.cancel).await else {
            text += &format!("Git cannot open this, so it is not shown: {prefix}\n");
            continue;
        };
        let mut is_in_submodule = false;
        for name in repository.submodules().await? {
            // A link in its place could lead anywhere, and back here too.
            let name = format!("{prefix}{name}");
            let Some(inner) = context.workspace.resolve(&name).ok().filter(|inner| inner.to_string() == name) else {
                continue;
            };
            is_in_submodule |= inner != *path && path.as_path().starts_with(inner.as_path());
            if inner != top
                && (path.as_path().starts_with(inner.as_path()) || inner.as_path().starts_with(path.as_path()))
            {
                tops.push_back(inner);
            }
        }
        if !is_in_submodule {
            text += &tracked_changes(&repository, &below, &prefix, context).await?;
            for name in repository.untracked(&below).await? {
                text += &new_file(format!("{prefix}{name}"), context.output_limit.saturating_sub(text.len()), context);
            }
        }
    }
    Ok(text)
}

async fn tracked_changes(
    repository: &Repository<'_>,
    path: &WorkspacePath,
    prefix: &str,
    context: &Context,
) -> Result<String> {
    let hides_secrets = context.tool_state.policy().secrets != Permission::Allow;
    let changed = repository.changed(path).await?;
    let mut left_out = Vec::new();
    let mut remarks = String::new();
    for file in &changed {
        let name = format!("{prefix}{}", file.name);
        let is_secret = || match context.workspace.resolve_existing(&name) {
            Ok(path) => context.may_read(&path).is_err(),
            Err(_) => has_secret_name(Path::new(&name)),
        };
        if hides_secrets && is_secret() {
            remarks += &format!("Secret, not shown: {name}\n");
        } else if file.has_filter {
            remarks += &format!("Not compared, since its Git filter is not run: {name}\n");
        } else {
            continue;
        }
        left_out.push(file.name.as_str());
    }
    let patch = repository.patch(path, &left_out, prefix, MAX_PATCH_BYTES).await?;
    let mut text = String::new();
    // A key that has been taken out of a file is still in the patch.
    for section in format!("\n{patch}").split(SECTION_START).skip(1) {
        let header = section.lines().next().unwrap_or_default();
        if hides_secrets && holds_secrets(Path::new(""), section.as_bytes()) {
            remarks += &format!("Secret, not shown: {}\n", header.rsplit_once(" b/").map_or(header, |(_, name)| name));
        } else {
            text.extend([SECTION_START.trim_start(), section.strip_suffix('\n').unwrap_or(section), "\n"]);
        }
    }
    // This leaves room for new files, so that the result is not abridged twice.
    Ok(abridge(&text, context.output_limit * 3 / 4) + &remarks)
}

fn new_file(name: String, room: usize, context: &Context) -> String {
    let metadata = context.workspace.root().join(&name).symlink_metadata();
    let fits = metadata.is_ok_and(|file| file.is_file() && file.len() < room as u64 / 2);
    let path = fits.then(|| context.workspace.resolve(&name).ok()).flatten();
    let content =
        path.filter(|path| context.may_read(path).is_ok()).and_then(|path| context.workspace.read_file(&path).ok()?);
    match content {
        Some(content) => file_diff(name, None, Some(&content)).unified(),
        None => format!("New, not shown: {name}\n"),
    }
}

fn own_edits(under: &WorkspacePath, has_git: bool, context: &Context) -> Result<String> {
    let mut text = String::new();
    let originals = context.tool_state.records().originals.clone();
    let scope = Scope::new(&context.workspace);
    // Git has the last word on what it tracks, and on a file that is gone.
    let is_left_to_us =
        |path: &WorkspacePath| !scope.is_tracked(path) && (!has_git || context.workspace.absolute(path).exists());
    for (path, original) in
        originals.iter().filter(|(path, _)| path.as_path().starts_with(under.as_path()) && is_left_to_us(path))
    {
        let current = context.workspace.read_file(path)?;
        let is_secret =
            [original, &current].into_iter().flatten().any(|side| holds_secrets(path.as_path(), &side.bytes));
        if is_secret && context.tool_state.policy().secrets != Permission::Allow {
            text += &format!("Secret, not shown: {path}\n");
        } else if current != *original {
            text += &file_diff(path.to_string(), original.as_ref(), current.as_ref()).unified();
        }
    }
    Ok(text)
}
