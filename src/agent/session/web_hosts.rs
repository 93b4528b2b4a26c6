//! The hosts that the user has saved for `web_fetch` in the workspace.

use crate::agent::services::SharedServices;
use crate::config::{HostRule, Settings};
use crate::store::lists::{self, WEB_HOSTS};

fn read(settings: &Settings) -> Result<Vec<HostRule>, String> {
    let Some(home) = &settings.home else { return Ok(Vec::new()) };
    let texts = lists::load(home, WEB_HOSTS, &settings.workspace).map_err(|error| error.to_string())?;
    texts.iter().map(|text| text.parse().map_err(|problem| format!("{WEB_HOSTS}: {text:?}: {problem}"))).collect()
}

/// Returns whether `config.toml` or a saved entry allows any host.
pub fn any_allowed(settings: &Settings) -> bool {
    !settings.web.allowed.is_empty() || read(settings).is_ok_and(|saved| !saved.is_empty())
}

/// Reads the saved hosts anew, as another window may have removed one. If that fails, none is in force.
pub fn load(services: &SharedServices) -> Result<Vec<HostRule>, String> {
    let saved = read(&services.settings);
    services.exec_policy.web.set_saved(saved.clone().unwrap_or_default());
    saved.map_err(|cause| format!("The saved web hosts are not in force. {cause}"))
}

/// Changes the saved hosts, and puts them in force.
pub fn change(services: &SharedServices, change: impl FnOnce(&mut Vec<String>)) -> Result<(), String> {
    let home = services.settings.home.as_ref().ok_or("There is no home folder to keep hosts in")?;
    lists::change(home, WEB_HOSTS, &services.settings.workspace, change)
        .map_err(|error| format!("The hosts cannot be saved. {error}"))?;
    load(services).map(drop)
}
