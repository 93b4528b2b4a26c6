//! The rules that the user has saved for the workspace: on commands, and on the hosts that `web_fetch` may use.
//!
//! Each use reads them anew, as another window may have removed one. If a list cannot be read, none of it is in force.

use std::fmt::Display;
use std::str::FromStr;

use super::journal::JournalState;
use crate::agent::services::SharedServices;
use crate::config::{CommandRule, HostRule, Settings};
use crate::store::lists::{self, COMMAND_RULES, WEB_HOSTS};

const COMMANDS: RuleFile = RuleFile { name: COMMAND_RULES, contents: "command rules" };
const HOSTS: RuleFile = RuleFile { name: WEB_HOSTS, contents: "web hosts" };

/// A file that holds one kind of rule.
struct RuleFile {
    name: &'static str,
    /// What messages to the user call the rules.
    contents: &'static str,
}

impl RuleFile {
    fn read<Rule: FromStr<Err: Display>>(&self, settings: &Settings) -> Result<Vec<Rule>, String> {
        let Some(home) = &settings.home else { return Ok(Vec::new()) };
        let failure = |cause: String| format!("The saved {} are not in force. {cause}", self.contents);
        let texts = lists::load(home, self.name, &settings.workspace).map_err(|error| failure(error.to_string()))?;
        let parse =
            |text: &String| text.parse().map_err(|problem| failure(format!("{}: {text:?}: {problem}", self.name)));
        texts.iter().map(parse).collect()
    }

    fn change(&self, settings: &Settings, change: impl FnOnce(&mut Vec<String>)) -> Result<(), String> {
        let contents = self.contents;
        let home = settings.home.as_ref().ok_or_else(|| format!("There is no home folder to keep {contents} in"))?;
        lists::change(home, self.name, &settings.workspace, change)
            .map_err(|error| format!("The {contents} cannot be saved. {error}"))
    }
}

/// Puts the saved command rules in force, and returns them.
pub fn load_commands(services: &SharedServices, journal: &mut JournalState) -> Result<Vec<CommandRule>, String> {
    let saved = COMMANDS.read(&services.settings);
    let usable = saved.clone().unwrap_or_default();
    let configured = &services.exec_policy.configured;
    journal.update_status(|status| status.rules = [configured.allow.len() + usable.len(), configured.deny.len()]);
    services.exec_policy.set_saved(usable);
    saved
}

/// Changes the saved command rules, and puts them in force.
pub fn change_commands(
    services: &SharedServices,
    journal: &mut JournalState,
    change: impl FnOnce(&mut Vec<String>),
) -> Result<(), String> {
    COMMANDS.change(&services.settings, change)?;
    load_commands(services, journal).map(drop)
}

/// Puts the saved hosts in force, and returns them.
pub fn load_hosts(services: &SharedServices) -> Result<Vec<HostRule>, String> {
    let saved = HOSTS.read(&services.settings);
    services.exec_policy.web.set_saved(saved.clone().unwrap_or_default());
    saved
}

/// Changes the saved hosts, and puts them in force.
pub fn change_hosts(services: &SharedServices, change: impl FnOnce(&mut Vec<String>)) -> Result<(), String> {
    HOSTS.change(&services.settings, change)?;
    load_hosts(services).map(drop)
}

/// Returns whether `config.toml` or a saved entry allows any host.
pub fn allows_any_host(settings: &Settings) -> bool {
    !settings.web.allowed.is_empty() || HOSTS.read::<HostRule>(settings).is_ok_and(|saved| !saved.is_empty())
}
