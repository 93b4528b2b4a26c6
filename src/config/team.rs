//! Goals, other harnesses, the relay and tracing.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::sources::Values;
use super::{ConfigError, Variables, boolean, expanded, number, optional_path};

const CHARACTERS: std::ops::RangeInclusive<usize> = 64..=1 << 24;

/// The settings for goals, other harnesses, the relay and tracing.
#[derive(Clone, Debug)]
pub struct TeamSettings {
    pub verifier_steps: u32,
    pub max_rejections: u32,
    pub harnesses: HarnessSettings,
    /// The relay's settings, or `None` if it is off.
    pub relay: Option<RelaySettings>,
    pub trace: TraceSettings,
}

/// How other coding agents are run, and how much of their work is kept.
#[derive(Clone, Debug)]
pub struct HarnessSettings {
    pub claude: HarnessChoice,
    pub codex: HarnessChoice,
    pub agy: HarnessChoice,
    pub opencode: HarnessChoice,
    pub opencode_variant: String,
    pub timeout: Duration,
    /// These three count characters: of the answer that is shown, and of the answer and the request in the history.
    pub max_output: usize,
    pub max_history: usize,
    pub max_request: usize,
}

/// The program and the model to use for one harness.
#[derive(Clone, Debug)]
pub struct HarnessChoice {
    /// A name to look for in `PATH`, or an absolute path.
    pub program: PathBuf,
    pub model: String,
}

/// Where instances find each other, and the limits on the tasks that they exchange.
#[derive(Clone, Debug)]
pub struct RelaySettings {
    pub starts_paused: bool,
    pub folder: PathBuf,
    pub max_bytes: usize,
    pub max_characters: usize,
    pub max_tasks: usize,
    pub patience: Duration,
}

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

impl TeamSettings {
    pub(super) fn resolve(
        values: &Values,
        variables: Variables,
        users_home: Option<&Path>,
    ) -> Result<Self, ConfigError> {
        let path = |key| optional_path(values, key, users_home);
        let temporary = PathBuf::from(variables("TMPDIR").unwrap_or("/tmp".into()));
        let user = rustix::process::geteuid().as_raw();
        let choice = |program, model| {
            let program = values.get(program, |text| {
                Some(expanded(text, users_home))
                    .filter(|path| path.is_absolute() || !text.contains('/'))
                    .ok_or("expected a program's name, or a path that starts with / or ~/".to_owned())
            });
            Ok(HarnessChoice { program: program?, model: values.raw(model).text() })
        };
        let max_bytes = values.get("relay_max_bytes", number(1024..=1 << 20))?;
        let relay = RelaySettings {
            starts_paused: values.raw("relay").text() == "paused",
            folder: path("relay_dir")
                .or_else(|| Some(Path::new(&variables("XDG_RUNTIME_DIR")?).join("zcoder-agents")))
                .unwrap_or_else(|| temporary.join(format!("zcoder-{user}-agents"))),
            max_bytes,
            max_characters: values.get("relay_max_message_chars", number(1..=1 << 20))?.min(max_bytes),
            max_tasks: values.get("relay_max_queue", number(1..=256))?,
            patience: Duration::from_secs(values.get("relay_io_timeout", number(1..=30))?),
        };
        let has_relay = values.get("relay", |text| match text {
            "paused" => Ok(true),
            text => boolean(text).or(Err("expected on, off or paused".into())),
        })?;
        let is_on = values.get("debug", boolean)?;
        let default_log = temporary.join(format!("zcoder-debug-{user}.log"));
        Ok(Self {
            verifier_steps: values.get("goal_verifier_max_steps", number(1..=1000))?,
            max_rejections: values.get("goal_max_rejections", number(1..=1000))?,
            harnesses: HarnessSettings {
                claude: choice("claude_program", "claude_model")?,
                codex: choice("codex_program", "codex_model")?,
                agy: choice("agy_program", "agy_model")?,
                opencode: choice("opencode_program", "opencode_model")?,
                opencode_variant: values.raw("opencode_variant").text(),
                timeout: Duration::from_secs(values.get("delegate_timeout_seconds", number(1..=86_400))?),
                max_output: values.get("delegate_max_output", number(CHARACTERS))?,
                max_history: values.get("delegate_history_chars", number(CHARACTERS))?,
                max_request: values.get("delegate_request_chars", number(CHARACTERS))?,
            },
            relay: has_relay.then_some(relay),
            trace: TraceSettings {
                is_on,
                log: path("debug_log").or_else(|| is_on.then(|| default_log.clone())),
                default_log,
                max_characters: values.get("debug_max_chars", number(CHARACTERS))?,
            },
        })
    }
}
