//! The command rules that the user has saved: one JSON object, with a list for each workspace.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::private;

const FILE: &str = "command-rules.json";

fn read(home: &Path) -> io::Result<BTreeMap<String, Vec<String>>> {
    let file = home.join(FILE);
    let parse = |text: String| Ok(if text.trim().is_empty() { BTreeMap::new() } else { serde_json::from_str(&text)? });
    match private::read(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(BTreeMap::new()),
        text => text.and_then(parse).map_err(|error| io::Error::other(format!("{}: {error}", file.display()))),
    }
}

/// Two paths that differ only in bytes that are not UTF-8 must not share their rules.
fn key(workspace: &Path) -> String {
    workspace.to_str().map_or_else(|| format!("{workspace:?}"), str::to_owned)
}

pub fn load(home: &Path, workspace: &Path) -> io::Result<Vec<String>> {
    Ok(read(home)?.remove(&key(workspace)).unwrap_or_default())
}

pub fn change(home: &Path, workspace: &Path, change: impl FnOnce(&mut Vec<String>)) -> io::Result<()> {
    let _alone = private::lock_folder(home)?;
    let mut all = read(home)?;
    change(all.entry(key(workspace)).or_default());
    all.retain(|_, rules| !rules.is_empty());
    private::replace(&home.join(FILE), &(serde_json::to_string_pretty(&all)? + "\n"))
}
