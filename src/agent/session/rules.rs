//! The command rules that the user has saved for the workspace.

use super::journal::JournalState;
use crate::agent::services::SharedServices;
use crate::config::CommandRule;
use crate::store::lists::{self, COMMAND_RULES};

/// Reads the saved rules anew, as another window may have removed one. If that fails, none is in force.
pub fn load(services: &SharedServices, journal: &mut JournalState) -> Result<Vec<CommandRule>, String> {
    let read = services
        .settings
        .home
        .as_ref()
        .map_or(Ok(Vec::new()), |home| lists::load(home, COMMAND_RULES, &services.settings.workspace));
    let parse = |text: &String| text.parse().map_err(|problem| format!("{text:?}: {problem}"));
    let saved: Result<Vec<_>, _> =
        read.map_err(|error| error.to_string()).and_then(|texts| texts.iter().map(parse).collect());
    let usable = saved.clone().unwrap_or_default();
    let configured = &services.exec_policy.configured;
    journal.update_status(|status| status.rules = [configured.allow.len() + usable.len(), configured.deny.len()]);
    services.exec_policy.set_saved(usable);
    saved.map_err(|cause| format!("The saved command rules are not in force. {cause}"))
}

/// Changes the saved rules, and puts them in force.
pub fn change(
    services: &SharedServices,
    journal: &mut JournalState,
    change: impl FnOnce(&mut Vec<String>),
) -> Result<(), String> {
    let home = services.settings.home.as_ref().ok_or("There is no home folder to keep rules in")?;
    lists::change(home, COMMAND_RULES, &services.settings.workspace, change)
        .map_err(|error| format!("The rules cannot be saved. {error}"))?;
    load(services, journal).map(drop)
}
