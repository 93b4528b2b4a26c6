//! Takes a path that is slightly wrong for the one file that it can mean.

use std::path::Path;

use anyhow::{Result, bail};

use super::builtin::replace_text::REPLACE_TEXT;
use super::{Context, READ_FILE, SEARCH, argument_object};
use crate::protocol::ToolCall;
use crate::util::blocking;
use crate::workspace::WorkspacePath;
use crate::workspace::project_files::ProjectFiles;

const MAX_NAMED_MATCHES: usize = 5;
/// The tools that pass their `path` to [`Context::find_file`].
const CORRECTING_TOOLS: [&str; 3] = [READ_FILE, REPLACE_TEXT, SEARCH];

/// The existing path that a call is taken to mean.
pub(super) struct FoundFile {
    pub path: WorkspacePath,
    /// A line that tells the model of the correction, or nothing if there was none.
    pub remark: String,
}

/// Returns the path that a call will really use, if that is a correction of the one that it gives.
pub(super) async fn corrected_path(call: &ToolCall, context: &Context) -> Option<WorkspacePath> {
    if !CORRECTING_TOOLS.contains(&call.name.as_str()) {
        return None;
    }
    let given = argument_object(&call.arguments).ok()?.get("path")?.as_str()?.to_owned();
    let context = context.clone();
    let found = blocking(move || context.find_file(&given)).await.ok()?;
    (!found.remark.is_empty()).then_some(found.path)
}

impl Context {
    /// Resolves the path of something that has to exist.
    pub(super) fn find_file(&self, path: &str) -> Result<FoundFile> {
        let error = match self.workspace.resolve_existing(path) {
            Ok(path) => return Ok(FoundFile { path, remark: String::new() }),
            Err(error) => error,
        };
        match &self.near_matches(path)[..] {
            [] => Err(error),
            [only] => {
                let remark = format!("[There is no {path}. This is {only}.]\n");
                Ok(FoundFile { path: self.workspace.resolve_existing(only)?, remark })
            }
            several => bail!("{path} does not exist. Use one of these: {}.", several.join(", ")),
        }
    }

    /// Refuses once to create a file that looks like a misspelling of one that exists.
    pub(super) fn check_is_no_misspelling(&self, path: &str) -> Result<()> {
        if let [existing] = &self.near_matches(path)[..]
            // A new folder may well have a file with a common name, such as `mod.rs`.
            && (existing.len() > path.len() || existing.matches('/').count() == path.matches('/').count())
            && self.tool_state.records().questioned_paths.insert(path.to_owned())
        {
            bail!("{path} does not exist, but {existing} does. Use that path, or repeat this call for a second file.");
        }
        Ok(())
    }

    fn near_matches(&self, path: &str) -> Vec<String> {
        // Something that does exist outside the workspace is no misspelling of what is inside.
        if self.workspace.root().join(path).symlink_metadata().is_ok() || Path::new(path).starts_with("~") {
            return Vec::new();
        }
        let files = ProjectFiles::scan(&self.workspace);
        files.near(path).into_iter().take(MAX_NAMED_MATCHES).map(str::to_owned).collect()
    }
}
