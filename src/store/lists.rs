//! What the user has saved for each workspace. A file is one JSON object, with a list of texts for each.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::private;
use crate::util::lock_folder;

pub const COMMAND_RULES: &str = "command-rules.json";
/// The hosts that `web_fetch` may use. They are apart from the rules, where a host would read as a command.
pub const WEB_HOSTS: &str = "web-hosts.json";
/// The check command of a workspace, or `off`.
pub const CHECKS: &str = "checks.json";
pub const MEMORY: &str = "memory.json";
/// The commands that may set up a workspace's worktrees.
pub const WORKTREE_SETUP: &str = "worktree-setup.json";
/// The hooks and imports that the user has trusted.
pub const TRUST: &str = "trust.json";
pub const OPENCODE_MODEL: &str = "opencode-model.json";

fn read(file: &Path) -> io::Result<BTreeMap<String, Vec<String>>> {
    let parse = |text: String| Ok(if text.trim().is_empty() { BTreeMap::new() } else { serde_json::from_str(&text)? });
    match private::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(BTreeMap::new()),
        text => text.and_then(parse).map_err(|error| io::Error::other(format!("{}: {error}", file.display()))),
    }
}

/// Returns a workspace's key in a file. Two paths that differ only in bytes that are not UTF-8 must not share a list.
fn key(workspace: &Path) -> String {
    workspace.to_str().map_or_else(|| format!("{workspace:?}"), str::to_owned)
}

pub fn load(home: &Path, file: &str, workspace: &Path) -> io::Result<Vec<String>> {
    Ok(read(&home.join(file))?.remove(&key(workspace)).unwrap_or_default())
}

pub fn change<T>(
    home: &Path,
    file: &str,
    workspace: &Path,
    change: impl FnOnce(&mut Vec<String>) -> T,
) -> io::Result<T> {
    let _lock = lock_folder(home)?;
    let file = home.join(file);
    let mut all = read(&file)?;
    let result = change(all.entry(key(workspace)).or_default());
    all.retain(|_, list| !list.is_empty());
    private::replace(&file, &(serde_json::to_string_pretty(&all)? + "\n")).map(|()| result)
}
