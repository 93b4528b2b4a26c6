//! The `list_files` tool, which lists a folder's files or finds them by name.

use anyhow::{Context as _, Result};
use ignore::overrides::{Override, OverrideBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::ToolKind;
use crate::tools::{BuiltinTool, Context, Plan};
use crate::util::counted;
use crate::workspace::files::scope::Exclusion;
use crate::workspace::files::walk::{Entry, Walk};
use crate::workspace::process::output::abridge;

pub const LIST_FILES: &str = "list_files";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListFiles {
    /// Folder
    path: Option<String>,
    /// Part of a name, or a glob
    pattern: Option<String>,
    max_entries: Option<usize>,
}

impl BuiltinTool for ListFiles {
    const NAME: &str = LIST_FILES;
    const KIND: ToolKind = ToolKind::Inspect;
    const DESCRIPTION: &str = "List files, or find them by name.";
    const UNLISTED: &[&str] = &["max_entries"];

    fn plan(self, context: &Context) -> Result<Plan> {
        let start = context.workspace.resolve_existing(self.path.as_deref().unwrap_or("."))?;
        let limit = self.max_entries.unwrap_or(100).clamp(1, 9999);
        let pattern =
            self.pattern.as_deref().filter(|pattern| !pattern.is_empty()).map(NamePattern::new).transpose()?;
        let is_wanted = |entry: &Entry| match (&pattern, entry.exclusion) {
            (_, Some(Exclusion::Git | Exclusion::Ours)) => false,
            // A name says what is wanted, even if that is ignored.
            (Some(pattern), _) => pattern.matches(entry),
            (None, exclusion) => exclusion.is_none(),
        };
        // The walk has the shallowest first, so one deep folder cannot hide the rest.
        let mut walk = Walk::new(&context.workspace, &start);
        let entries = walk.by_ref().take_while(|_| !context.cancel.is_cancelled()).filter(is_wanted);
        let mut paths: Vec<_> = entries.take(limit + 1).map(|entry| entry.shown()).collect();
        let has_more = paths.len() > limit;
        paths.truncate(limit);
        paths.sort();

        let mut text = abridge(&paths.join("\n"), context.output_limit);
        if paths.is_empty() {
            text += "No files.";
        } else if has_more {
            text += "\n[There is more. List one folder, or narrow the pattern.]";
        }
        text += &walk.skips.remark("Not looked into");
        Ok(Plan::Answer { text, outcome: counted(paths.len(), "entry") })
    }
}

enum NamePattern {
    Glob(Override),
    /// A part of a name, in lower case.
    Part(String),
}

impl NamePattern {
    fn new(pattern: &str) -> Result<Self> {
        let pattern = pattern.trim_start_matches("./");
        if !pattern.contains(['*', '?', '{']) {
            return Ok(Self::Part(pattern.to_lowercase()));
        }
        let mut glob = OverrideBuilder::new("");
        // The pattern may start at any folder.
        glob.case_insensitive(true)?.add(&format!("**/{pattern}")).context("pattern is not a valid glob")?;
        Ok(Self::Glob(glob.build()?))
    }

    fn matches(&self, entry: &Entry) -> bool {
        let path = entry.path.as_path();
        match self {
            Self::Glob(glob) => glob.matched(path, entry.kind.is_dir()).is_whitelist(),
            Self::Part(part) if part.contains('/') => entry.shown().to_lowercase().contains(part),
            Self::Part(part) => {
                path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains(part))
            }
        }
    }
}
