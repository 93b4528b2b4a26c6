//! Keeps secret files and variables from a confined command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::scratch::Scratch;
use crate::workspace::git::blocking::BlockingRepository;
use crate::workspace::process::environment;
use crate::workspace::secrets::{git_config_without_secrets, is_secret_variable};

/// The most places that can be hidden. Bubblewrap takes 9000 arguments, and a file costs three.
const MAX_HIDDEN: usize = 2000;
const ATTRIBUTES: &str = "/dev/git-attributes";

/// Adds the mounts that hide `places`, which must be canonical, with none lying in another.
///
/// Reading a hidden file fails. Any content in its place would end up in copies, and let tests pass that never ran.
pub fn hide_files(command: &mut Command, places: &[PathBuf], scratch: &Scratch) -> Result<()> {
    ensure!(places.len() <= MAX_HIDDEN, "the sandbox cannot hide more than {MAX_HIDDEN} secret files");
    for place in places {
        if place.is_dir() {
            command.arg("--tmpfs").arg(place);
        } else {
            let config = git_config_without_secrets(place).map(|text| scratch.stand_in(text.as_bytes())).transpose()?;
            command.arg("--ro-bind").arg(config.unwrap_or_else(|| scratch.unreadable())).arg(place);
        }
    }
    Ok(())
}

/// Keeps Git working where `files` are hidden. Git would stop at a tracked file that it cannot read, and show what has
/// been committed of it. So it gets an index in which these files are unchanged, and attributes by which they are
/// binary.
pub fn hide_from_git(command: &mut Command, files: &[PathBuf], scratch: &Scratch, home: Option<&Path>) -> Result<()> {
    let mut by_tree: BTreeMap<PathBuf, (BlockingRepository, Vec<&str>)> = BTreeMap::new();
    for file in files {
        let Some(repository) = BlockingRepository::around(file) else { continue };
        let name = file.strip_prefix(&repository.tree)?.to_str();
        by_tree.entry(repository.tree.clone()).or_insert((repository, Vec::new())).1.extend(name);
    }
    let mut attributes = Vec::new();
    for (repository, names) in by_tree.values() {
        // Where Git does not work, it shows nothing either.
        let tracked = repository.run(&[&["ls-files", "-z", "--"], &names[..]].concat(), b"").unwrap_or_default();
        if tracked.is_empty() {
            continue;
        }
        let index = repository.git_dir.join("index");
        let copy = scratch.new_file(&std::fs::read(&index)?)?;
        if repository.assume_unchanged(copy.path(), &tracked).is_ok() {
            command.arg("--ro-bind").arg(scratch.stand_in(&std::fs::read(copy.path())?)?).arg(index);
        }
        for name in tracked.split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
            // A wildcard stands for each byte that would need quoting.
            let plain = name
                .iter()
                .map(|byte| if byte.is_ascii_alphanumeric() || b"/._-".contains(byte) { *byte } else { b'?' });
            attributes.extend(b"\n/".iter().copied().chain(plain).chain(*b" -diff"));
        }
    }
    if !attributes.is_empty() {
        let users = home.and_then(|home| std::fs::read(home.join(".config/git/attributes")).ok()).unwrap_or_default();
        let count = environment::variable("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
        let index: u16 = count.unwrap_or(0);
        command.arg("--ro-bind").arg(scratch.stand_in(&[users, attributes].concat())?).arg(ATTRIBUTES);
        command.env("GIT_CONFIG_COUNT", (u32::from(index) + 1).to_string());
        command.env(format!("GIT_CONFIG_KEY_{index}"), "core.attributesFile");
        command.env(format!("GIT_CONFIG_VALUE_{index}"), ATTRIBUTES);
    }
    Ok(())
}

pub fn hide_variables(command: &mut Command) {
    for (name, value) in environment::variables() {
        if is_secret_variable(&name.to_string_lossy(), &value.to_string_lossy()) {
            command.env_remove(name);
        }
    }
}
