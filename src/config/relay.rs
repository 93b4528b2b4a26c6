//! The settings of the relay, through which instances on one machine exchange tasks.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::sources::Values;
use super::{ConfigError, Variables, boolean, number, optional_path, temporary_folder};

/// Where instances find each other, and the limits on the tasks that they exchange.
#[derive(Clone, Debug)]
pub struct RelaySettings {
    pub starts_paused: bool,
    pub folder: PathBuf,
    pub max_bytes: usize,
    pub max_characters: usize,
    pub max_tasks: usize,
    /// How long another instance may take to answer.
    pub io_timeout: Duration,
}

impl RelaySettings {
    /// Returns the relay's settings, or `None` if it is off.
    pub(super) fn resolve(
        values: &Values,
        variables: Variables,
        users_home: Option<&Path>,
    ) -> Result<Option<Self>, ConfigError> {
        let user = rustix::process::geteuid().as_raw();
        let max_bytes = values.get("relay_max_bytes", number(1024..=1 << 20))?;
        let relay = Self {
            starts_paused: values.raw("relay").text() == "paused",
            folder: optional_path(values, "relay_dir", users_home)
                .or_else(|| Some(Path::new(&variables("XDG_RUNTIME_DIR")?).join("zcoder-agents")))
                .unwrap_or_else(|| temporary_folder(variables).join(format!("zcoder-{user}-agents"))),
            max_bytes,
            max_characters: values.get("relay_max_message_chars", number(1..=1 << 20))?.min(max_bytes),
            max_tasks: values.get("relay_max_queue", number(1..=256))?,
            io_timeout: Duration::from_secs(values.get("relay_io_timeout", number(1..=30))?),
        };
        let has_relay = values.get("relay", |text| match text {
            "paused" => Ok(true),
            text => boolean(text).or(Err("expected on, off or paused".into())),
        })?;
        Ok(has_relay.then_some(relay))
    }
}
