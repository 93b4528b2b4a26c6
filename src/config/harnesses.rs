//! The settings of the other coding agents to which a request can be handed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::sources::Values;
use super::{ConfigError, TEXT_LIMITS, expanded, number};

/// How other coding agents are run, and how much of their work is kept.
#[derive(Clone, Debug)]
pub struct HarnessSettings {
    pub claude: HarnessChoice,
    pub codex: HarnessChoice,
    pub agy: HarnessChoice,
    pub opencode: HarnessChoice,
    pub opencode_variant: String,
    pub timeout: Duration,
    /// The most characters of an answer that are shown.
    pub max_output: usize,
    /// The most characters of an answer that join the history.
    pub max_history: usize,
    /// The most characters of a request that join the history.
    pub max_request: usize,
}

/// The program and the model to use for one harness.
#[derive(Clone, Debug)]
pub struct HarnessChoice {
    /// A name to look for in `PATH`, or an absolute path.
    pub program: PathBuf,
    pub model: String,
}

impl HarnessSettings {
    pub(super) fn resolve(values: &Values, users_home: Option<&Path>) -> Result<Self, ConfigError> {
        let choice = |program, model| {
            let program = values.get(program, |text| {
                Some(expanded(text, users_home))
                    .filter(|path| path.is_absolute() || !text.contains('/'))
                    .ok_or("expected a program's name, or a path that starts with / or ~/".to_owned())
            });
            Ok(HarnessChoice { program: program?, model: values.raw(model).text() })
        };
        Ok(Self {
            claude: choice("claude_program", "claude_model")?,
            codex: choice("codex_program", "codex_model")?,
            agy: choice("agy_program", "agy_model")?,
            opencode: choice("opencode_program", "opencode_model")?,
            opencode_variant: values.raw("opencode_variant").text(),
            timeout: Duration::from_secs(values.get("delegate_timeout_seconds", number(1..=86_400))?),
            max_output: values.get("delegate_max_output", number(TEXT_LIMITS))?,
            max_history: values.get("delegate_history_chars", number(TEXT_LIMITS))?,
            max_request: values.get("delegate_request_chars", number(TEXT_LIMITS))?,
        })
    }
}
