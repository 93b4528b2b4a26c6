//! The variables that programs get: ours, and after a launch from the desktop those of the login shell.
//!
//! They are kept beside the process's own, which cannot be changed safely once a driver's threads run.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::Ending;
use super::output::Capture;
use crate::workspace::process;

const LOGIN_SHELL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// The text that marks the start of the variables, since a profile may print anything before them.
const MARKER: &str = "ZCODER_ENVIRONMENT_FOLLOWS";
/// These variables describe the shell, and not the user.
const SHELL_VARIABLES: [&str; 6] = ["_", "PWD", "OLDPWD", "SHLVL", "PS1", "TERM"];

static FROM_LOGIN: OnceLock<HashMap<OsString, OsString>> = OnceLock::new();

pub fn variable(name: &str) -> Option<OsString> {
    FROM_LOGIN.get().and_then(|login| login.get(OsStr::new(name)).cloned()).or_else(|| std::env::var_os(name))
}

pub fn variables() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().chain(FROM_LOGIN.get().cloned().unwrap_or_default())
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.envs(FROM_LOGIN.get().into_iter().flatten());
    command
}

/// Runs the login shell and adopts its variables. What the launcher has set stays, but for `PATH`.
pub async fn take_from_login_shell() -> Result<()> {
    let shell = std::env::var_os("SHELL").context("SHELL is not set")?;
    let mut command = Command::new(&shell);
    let mut output = Capture::new(MAX_OUTPUT_BYTES);
    // Interactive too, as many people set their keys in .bashrc or .zshrc.
    command.args(["-l", "-i", "-c", &format!("printf '\\000%s\\000' {MARKER}; exec /usr/bin/env -0")]);
    command.current_dir(std::env::var_os("HOME").unwrap_or("/".into()));
    let ending = process::run(command, LOGIN_SHELL_TIMEOUT, &mut output, &CancellationToken::new())
        .await
        .with_context(|| format!("cannot run {shell:?}"))?;
    if ending == Ending::TimedOut {
        bail!("{shell:?} took more than {} seconds", LOGIN_SHELL_TIMEOUT.as_secs());
    }
    let output = output.into_whole().with_context(|| format!("{shell:?} printed too much"))?;
    let records = output.split(|byte| *byte == 0).skip_while(|record| *record != MARKER.as_bytes()).skip(1);
    let pairs = records.filter_map(|record| {
        record.iter().position(|byte| *byte == b'=').map(|equals| (&record[..equals], &record[equals + 1..]))
    });
    let mut login: HashMap<_, _> =
        pairs.map(|(name, value)| (OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(value).to_owned())).collect();
    anyhow::ensure!(!login.is_empty(), "{shell:?} ended before it had run a command");
    let is_unset = |name: &OsString| std::env::var_os(name).is_none_or(|value| value.is_empty());
    login.retain(|name, _| name == "PATH" || (is_unset(name) && !SHELL_VARIABLES.iter().any(|own| name == own)));
    if let (Some(path), Some(own)) = (login.get_mut(OsStr::new("PATH")), std::env::var_os("PATH")) {
        path.extend([OsStr::new(":"), &own]);
    }
    FROM_LOGIN.get_or_init(|| login);
    Ok(())
}
