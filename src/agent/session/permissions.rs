//! The saved command rules, and `/permissions`.

use std::sync::Arc;

use super::journal::SessionState;
use crate::agent::Environment;
use crate::config::CommandRule;
use crate::protocol::{InfoRow, Permission, Policy, Response};
use crate::store::lists::{self, COMMAND_RULES};
use crate::tools::ToolSessionState;

type PermissionOf = fn(&mut Policy) -> &mut Permission;

/// What an answer or a flag can allow as a whole: its name after `remove`, its label, and its place in the policy.
const KINDS: [(&str, &str, PermissionOf); 3] = [
    ("edits", "Edits", |policy| &mut policy.edits),
    ("commands", "Commands", |policy| &mut policy.commands),
    ("secrets", "Secret files", |policy| &mut policy.secrets),
];

impl Environment {
    /// Reads the saved rules anew, as another window may have removed one. If that fails, none is in force.
    pub(crate) fn load_rules(&self, journal: &mut SessionState) -> Result<Vec<CommandRule>, String> {
        let read = self
            .settings
            .home
            .as_ref()
            .map_or(Ok(Vec::new()), |home| lists::load(home, COMMAND_RULES, &self.settings.workspace));
        let parse = |text: &String| text.parse().map_err(|problem| format!("{text:?}: {problem}"));
        let saved: Result<Vec<_>, _> =
            read.map_err(|error| error.to_string()).and_then(|texts| texts.iter().map(parse).collect());
        let usable = saved.clone().unwrap_or_default();
        let configured = &self.exec_policy.configured;
        journal.update_status(|status| status.rules = [configured.allow.len() + usable.len(), configured.deny.len()]);
        self.exec_policy.set_saved(usable);
        saved.map_err(|cause| format!("The saved command rules are not in force. {cause}"))
    }

    pub(crate) fn change_rules(
        &self,
        journal: &mut SessionState,
        change: impl FnOnce(&mut Vec<String>),
    ) -> Result<(), String> {
        let home = self.settings.home.as_ref().ok_or("There is no home folder to keep rules in")?;
        lists::change(home, COMMAND_RULES, &self.settings.workspace, change)
            .map_err(|error| format!("The rules cannot be saved. {error}"))?;
        self.load_rules(journal).map(drop)
    }

    /// Takes back a permission. `which` is a kind that has been allowed, a saved rule's number or text, or `all`.
    /// `tool_states` are those in force.
    pub(crate) fn remove_permission(
        &self,
        journal: &mut SessionState,
        tool_states: &[Arc<ToolSessionState>],
        which: &str,
    ) -> Result<Response, String> {
        let mut taken_back = Vec::new();
        for (kind, label, permission) in KINDS.into_iter().filter(|(kind, ..)| which == *kind || which == "all") {
            if tool_states.iter().filter(|tool_state| tool_state.ask_again(permission)).count() > 0 {
                taken_back.push(label.to_lowercase());
                journal.update_status(|status| *permission(&mut status.policy) = Permission::Ask);
            } else if which == kind {
                return Err(format!("{label} are not allowed without asking; see /permissions"));
            }
        }
        let asked = format!("asked about {} again", taken_back.join(" and "));
        match (which, taken_back.is_empty()) {
            (_, true) => self.remove_rule(journal, which).map(Response::Done),
            ("all", _) => {
                self.remove_rule(journal, which).map(|done| Response::Done(format!("{done}; you are {asked}")))
            }
            _ => Ok(Response::Done(format!("You are {asked}"))),
        }
    }

    fn remove_rule(&self, journal: &mut SessionState, which: &str) -> Result<String, String> {
        let saved = self.load_rules(journal)?;
        let configured = &self.exec_policy.configured;
        let numbered = which.parse::<usize>().ok().and_then(|number| saved.get(number.checked_sub(1)?));
        let rule = numbered.cloned().or(which.parse().ok());
        if which != "all" && !rule.as_ref().is_some_and(|rule| saved.contains(rule)) {
            return Err(if configured.allow.iter().chain(&configured.deny).any(|other| Some(other) == rule.as_ref()) {
                format!("The rule {which} is in config.toml; remove it there")
            } else {
                format!("There is no saved rule {which}; see /permissions")
            });
        }
        self.change_rules(journal, |texts| texts.retain(|text| which != "all" && text.parse().ok() != rule))?;
        Ok(rule
            .filter(|_| which != "all")
            .map_or("Removed all saved rules".into(), |rule| format!("Removed the rule {rule}")))
    }

    pub(crate) fn permissions(&self, journal: &mut SessionState) -> Result<Response, String> {
        let saved = self.load_rules(journal)?;
        let configured = &self.exec_policy.configured;
        let mut policy = journal.status().policy;
        let mut in_force = vec![
            InfoRow::new("Edits", policy.edits.label()),
            InfoRow::new("Commands", policy.command_label()),
            InfoRow::new("Secret files", policy.secrets.label()),
        ];
        for (kind, label, _) in KINDS.iter().filter(|(.., permission)| *permission(&mut policy) == Permission::Allow) {
            in_force.push(InfoRow::new(
                format!("/permissions remove {kind}"),
                format!("asks about {} again", label.to_lowercase()),
            ));
        }
        if let Some(sandbox) = &self.settings.sandbox {
            in_force
                .push(InfoRow::new("Network", if sandbox.network { "open to commands" } else { "closed to commands" }));
            in_force.extend(sandbox.writable.iter().map(|path| InfoRow::new("Also writable", path.display())));
        }
        let listed = |kind: &'static str, rules: &[CommandRule]| {
            rules.iter().map(|rule| InfoRow::new(kind, rule)).collect::<Vec<_>>()
        };
        let mut own: Vec<_> =
            (1..).zip(&saved).map(|(number, rule)| InfoRow::new(format!("{number} allow"), rule)).collect();
        own.extend((!own.is_empty()).then(|| InfoRow::new("/permissions remove N", "removes one; N can be all")));
        let sections = [
            ("In force", in_force),
            ("Rules in config.toml", [listed("allow", &configured.allow), listed("deny", &configured.deny)].concat()),
            ("Rules saved for this workspace", own),
        ];
        Ok(Response::sheet("Permissions", sections.into_iter().filter(|(_, facts)| !facts.is_empty()).collect()))
    }
}
