use anyhow::{Context as _, Result};
use ignore::overrides::OverrideBuilder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Plan, Tool, counted};
use crate::workspace::output::abridge;
use crate::workspace::walk::{self, Listing};
use crate::workspace::{Inside, Workspace};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListFiles {
    /// Folder
    path: Option<String>,
    /// Part of a name, or a glob
    pattern: Option<String>,
    max_entries: Option<usize>,
}

impl Tool for ListFiles {
    const NAME: &str = "list_files";
    const DESCRIPTION: &str = "List files, or find them by name.";
    const UNLISTED: &[&str] = &["max_entries"];

    fn plan(self, context: &Context) -> Result<Plan> {
        let start = context.workspace.resolve_existing(self.path.as_deref().unwrap_or("."))?;
        let limit = self.max_entries.unwrap_or(100).clamp(1, 9999);
        let listing = match self.pattern.as_deref().filter(|pattern| !pattern.is_empty()) {
            Some(pattern) => find(&context.workspace, &start, pattern, limit)?,
            None => walk::list(&context.workspace, &start, limit),
        };
        let mut text = abridge(&listing.paths.join("\n"), context.output_limit);
        if listing.paths.is_empty() {
            text += "No files, apart from any hidden or ignored ones.";
        } else if !listing.complete {
            text += "\n[There is more. List one folder, or narrow the pattern.]";
        }
        Ok(Plan::Answer { text, outcome: counted(listing.paths.len(), "entry", "entries") })
    }
}

/// Hidden files are found too, since a name says what is wanted.
fn find(workspace: &Workspace, start: &Inside, pattern: &str, limit: usize) -> Result<Listing> {
    let pattern = pattern.trim_start_matches("./");
    let is_glob = pattern.contains(['*', '?', '{']);
    let mut glob = OverrideBuilder::new(workspace.root());
    if is_glob {
        // The pattern may start at any folder.
        glob.case_insensitive(true)?.add(&format!("**/{pattern}")).context("pattern is not a valid glob")?;
    }
    let glob = glob.build()?;
    let part = pattern.to_lowercase();
    let mut paths = Vec::new();
    for entry in walk::walker(workspace, start).build().flatten() {
        let path = walk::shown(workspace, &entry);
        let name = if part.contains('/') { path.clone() } else { entry.file_name().to_string_lossy().into_owned() };
        let is_match = glob.matched(entry.path(), path.ends_with('/')).is_whitelist()
            || (!is_glob && entry.depth() > 0 && name.to_lowercase().contains(&part));
        if is_match && paths.len() == limit {
            return Ok(Listing { paths, complete: false });
        } else if is_match {
            paths.push(path);
        }
    }
    Ok(Listing { paths, complete: true })
}
