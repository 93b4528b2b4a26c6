//! The settings of `--debug` and its log.

use std::path::{Path, PathBuf};

use super::sources::Values;
use super::{ConfigError, TEXT_LIMITS, Variables, boolean, number, optional_path, temporary_folder};

/// Whether and where the agent's steps are recorded for debugging.
#[derive(Clone, Debug)]
pub struct TraceSettings {
    /// A report is recorded from the start.
    pub is_on: bool,
    pub log: Option<PathBuf>,
    /// Where `--debug` logs.
    pub default_log: PathBuf,
    pub max_characters: usize,
}

impl TraceSettings {
    pub(super) fn resolve(
        values: &Values,
        variables: Variables,
        users_home: Option<&Path>,
    ) -> Result<Self, ConfigError> {
        let is_on = values.get("debug", boolean)?;
        let user = rustix::process::geteuid().as_raw();
        let default_log = temporary_folder(variables).join(format!("zcoder-debug-{user}.log"));
        Ok(Self {
            is_on,
            log: optional_path(values, "debug_log", users_home).or_else(|| is_on.then(|| default_log.clone())),
            default_log,
            max_characters: values.get("debug_max_chars", number(TEXT_LIMITS))?,
        })
    }
}
