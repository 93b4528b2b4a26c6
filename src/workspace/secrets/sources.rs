//! Gathers the secrets that could turn up on a screen, so that they can be hidden there.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::survey::{is_shell_profile, secret_variables_in};
use super::{has_secret_name, holds_secrets, is_secret_variable, read_start};
use crate::workspace::files::encoding::text_of;
use crate::workspace::files::walk::Walk;
use crate::workspace::process::environment;
use crate::workspace::{Workspace, WorkspacePath};

/// The walk has the shallowest files first, which is where nearly all secret ones are.
const WALK_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: u64 = 64 << 10;
/// The files below the top of a home that commands are likeliest to quote.
const HOME_FILES: [&str; 5] =
    [".aws/credentials", ".cargo/credentials.toml", ".config/gh/hosts.yml", ".docker/config.json", ".kube/config"];

/// Returns the texts of the files with secret names, in the workspace and near the top of the user's home.
pub fn secret_texts(workspace: &Workspace, home: Option<&Path>) -> Vec<String> {
    let deadline = Instant::now() + WALK_TIMEOUT;
    let walk = Walk::new(workspace, &WorkspacePath::default()).take_while(|_| Instant::now() < deadline);
    let own = walk.filter(|entry| has_secret_name(entry.path.as_path())).map(|entry| workspace.absolute(&entry.path));
    // A shell's history is secret, but nearly all that it holds is not.
    let is_wanted = |path: &PathBuf| has_secret_name(path) && !path.to_string_lossy().ends_with("_history");
    let in_home =
        top_of(home).filter(is_wanted).chain(home.into_iter().flat_map(|home| HOME_FILES.map(|name| home.join(name))));
    let text = |path: PathBuf| {
        let bytes = read_start(&File::open(&path).ok()?, MAX_FILE_BYTES);
        holds_secrets(&path, &bytes).then(|| text_of(&bytes))
    };
    in_home.chain(own).filter(|path| path.is_file()).take(MAX_FILES).filter_map(text).collect()
}

/// Returns the values of the secret variables: ours, and those that the user's shell sets when it starts.
pub fn secret_values(home: Option<&Path>) -> Vec<String> {
    let ours =
        environment::variables().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let ours = ours.filter(|(name, value)| is_secret_variable(name, value)).map(|(_, value)| value);
    ours.chain(top_of(home).filter(|path| is_shell_profile(path)).flat_map(|path| secret_variables_in(&path))).collect()
}

fn top_of(home: Option<&Path>) -> impl Iterator<Item = PathBuf> {
    home.and_then(|home| home.read_dir().ok()).into_iter().flatten().flatten().map(|entry| entry.path())
}
