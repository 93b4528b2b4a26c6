//! Keeps secret files and variables from a confined command.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::scratch::Scratch;
use crate::workspace::secrets::{git_config_without_secrets, is_secret_variable};
use crate::workspace::{environment, git};

/// Bubblewrap takes 9000 arguments, and a file costs three.
const MAX_HIDDEN: usize = 2000;
/// It is a comment in most formats of settings, so that the programs which read them go on.
const STAND_IN: &str = "# The sandbox hides this file, since it holds secrets.\n";
const ATTRIBUTES: &str = "/dev/git-attributes";

/// `places` are canonical, and none lies in another.
pub fn hide_files(command: &mut Command, places: &[PathBuf], scratch: &Scratch) -> Result<()> {
    ensure!(places.len() <= MAX_HIDDEN, "the sandbox cannot hide more than {MAX_HIDDEN} secret files");
    let mut attributes = String::new();
    for place in places {
        if place.is_dir() {
            command.arg("--tmpfs").arg(place);
            continue;
        }
        let text = git_config_without_secrets(place).unwrap_or_else(|| STAND_IN.to_owned());
        command.arg("--ro-bind").arg(scratch.stand_in(&text)?).arg(place);
        attributes.extend(binary_attribute(place));
    }
    // Otherwise `git diff` would show all of a committed secret, as lines that the stand-in lacks.
    if !attributes.is_empty() {
        let count = environment::variable("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
        let index: u16 = count.unwrap_or(0);
        command.arg("--ro-bind").arg(scratch.stand_in(&attributes)?).arg(ATTRIBUTES);
        command.env("GIT_CONFIG_COUNT", (u32::from(index) + 1).to_string());
        command.env(format!("GIT_CONFIG_KEY_{index}"), "core.attributesFile");
        command.env(format!("GIT_CONFIG_VALUE_{index}"), ATTRIBUTES);
    }
    Ok(())
}

/// Returns the line that has Git treat a file as binary. A wildcard stands for each byte that would need quoting.
fn binary_attribute(file: &Path) -> Option<String> {
    let relative = file.strip_prefix(git::nearest_tree(file)?).ok()?;
    let plain =
        |byte: &u8| if byte.is_ascii_alphanumeric() || b"/._-".contains(byte) { char::from(*byte) } else { '?' };
    Some(format!("/{} -diff\n", relative.as_os_str().as_encoded_bytes().iter().map(plain).collect::<String>()))
}

pub fn hide_variables(command: &mut Command) {
    for (name, value) in environment::variables() {
        if is_secret_variable(&name.to_string_lossy(), &value.to_string_lossy()) {
            command.env_remove(name);
        }
    }
}
