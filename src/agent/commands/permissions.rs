//! The commands that show and change what the model may do.

use super::{CommandContext, CommandResult, Parsed, at_once, done};
use crate::agent::services::SharedServices;
use crate::agent::session::journal::JournalState;
use crate::agent::session::saved_rules;
use crate::config::{CommandRule, HostRule};
use crate::protocol::*;

type PermissionOf = fn(&mut Policy) -> &mut Permission;

/// What an answer or a flag can allow as a whole: its name after `remove`, its label, and its place in the policy.
const KINDS: [(&str, &str, PermissionOf); 3] = [
    ("edits", "Edits", |policy| &mut policy.edits),
    ("commands", "Commands", |policy| &mut policy.commands),
    ("secrets", "Secret files", |policy| &mut policy.secrets),
];

pub fn permissions(argument: &str) -> Parsed {
    match argument.split_once(' ') {
        None if argument.is_empty() => at_once(|cx| Ok(Some(report(&cx.session.services, cx.journal)?))),
        Some(("remove", which)) => {
            let which = which.trim().to_owned();
            at_once(move |cx| remove(cx, &which))
        }
        _ => Err("remove, and then a rule's number, a host, edits, commands, secrets or all"),
    }
}

pub fn read_only(argument: &str) -> Parsed {
    let wanted = match argument {
        "" => None,
        "on" => Some(true),
        "off" => Some(false),
        _ => return Err("on or off"),
    };
    at_once(move |cx| {
        cx.journal.claim()?;
        let read_only = wanted.unwrap_or(!cx.journal.status().policy.read_only);
        for tool_state in cx.session.tool_states() {
            tool_state.set_read_only(read_only);
        }
        super::mode::publish(cx);
        done(if read_only { "Read-only is on" } else { "Read-only is off" })
    })
}

/// Takes back a permission. `which` is a kind that has been allowed, a saved rule's number or text, a saved
/// host, or `all`.
fn remove(cx: &mut CommandContext, which: &str) -> CommandResult {
    let mut taken_back = Vec::new();
    for (kind, label, permission) in KINDS.into_iter().filter(|(kind, ..)| which == *kind || which == "all") {
        let mut was_allowed = false;
        for tool_state in cx.session.tool_states() {
            was_allowed |= tool_state.ask_again(permission);
        }
        if was_allowed {
            taken_back.push(label.to_lowercase());
            cx.journal.update_status(|status| *permission(&mut status.policy) = Permission::Ask);
        } else if which == kind {
            return Err(format!("{label} are not allowed without asking; see /permissions").into());
        }
    }
    if taken_back.is_empty() && remove_host(&cx.session.services, which)? {
        return done(format!("Removed the host {which}"));
    }
    let asked = format!("asked about {} again", taken_back.join(" and "));
    if taken_back.is_empty() {
        done(remove_rule(&cx.session.services, cx.journal, which)?)
    } else if which == "all" {
        done(format!("{}; you are {asked}", remove_rule(&cx.session.services, cx.journal, which)?))
    } else {
        done(format!("You are {asked}"))
    }
}

/// Removes the saved host that `which` names, and returns whether there was one.
fn remove_host(services: &SharedServices, which: &str) -> Result<bool, String> {
    // A number means a rule, although it would also parse as an address.
    let Some(host) = which.parse::<HostRule>().ok().filter(|_| which != "all" && which.parse::<usize>().is_err())
    else {
        return Ok(false);
    };
    if saved_rules::load_hosts(services).unwrap_or_default().contains(&host) {
        saved_rules::change_hosts(services, |texts| texts.retain(|text| text.parse().as_ref() != Ok(&host)))?;
        Ok(true)
    } else if services.exec_policy.web.configured.contains(&host) {
        Err(format!("The host {which} is in config.toml; remove it there"))
    } else {
        Ok(false)
    }
}

fn remove_rule(services: &SharedServices, journal: &mut JournalState, which: &str) -> Result<String, String> {
    let saved = saved_rules::load_commands(services, journal)?;
    let configured = &services.exec_policy.configured;
    let numbered = which.parse::<usize>().ok().and_then(|number| saved.get(number.checked_sub(1)?));
    let rule = numbered.cloned().or(which.parse().ok());
    if which != "all" && !rule.as_ref().is_some_and(|rule| saved.contains(rule)) {
        return Err(if configured.allow.iter().chain(&configured.deny).any(|other| Some(other) == rule.as_ref()) {
            format!("The rule {which} is in config.toml; remove it there")
        } else {
            format!("There is no saved rule {which}; see /permissions")
        });
    }
    saved_rules::change_commands(services, journal, |texts| {
        texts.retain(|text| which != "all" && text.parse().ok() != rule)
    })?;
    if which == "all" && saved_rules::load_hosts(services) != Ok(Vec::new()) {
        saved_rules::change_hosts(services, Vec::clear)?;
        return Ok("Removed all saved rules and hosts".into());
    }
    Ok(rule
        .filter(|_| which != "all")
        .map_or("Removed all saved rules".into(), |rule| format!("Removed the rule {rule}")))
}

fn report(services: &SharedServices, journal: &mut JournalState) -> Result<CommandOutput, String> {
    let saved = saved_rules::load_commands(services, journal)?;
    let configured = &services.exec_policy.configured;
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
    if let Some(sandbox) = &services.settings.sandbox {
        in_force.push(InfoRow::new("Network", if sandbox.network { "open to commands" } else { "closed to commands" }));
        in_force.extend(sandbox.writable.iter().map(|path| InfoRow::new("Also writable", path.display())));
    }
    let listed = |kind: &'static str, rules: &[CommandRule]| {
        rules.iter().map(|rule| InfoRow::new(kind, rule)).collect::<Vec<_>>()
    };
    let mut own: Vec<_> =
        (1..).zip(&saved).map(|(number, rule)| InfoRow::new(format!("{number} allow"), rule)).collect();
    own.extend((!own.is_empty()).then(|| InfoRow::new("/permissions remove N", "removes one; N can be all")));
    let hosts = |hosts: &[HostRule]| hosts.iter().map(|host| InfoRow::new("fetch", host)).collect::<Vec<_>>();
    let mut own_hosts = saved_rules::load_hosts(services)
        .map_or_else(|problem| vec![InfoRow::new("none", problem)], |saved| hosts(&saved));
    own_hosts.extend((!own_hosts.is_empty()).then(|| InfoRow::new("/permissions remove HOST", "removes one")));
    let sections = [
        ("In force", in_force),
        ("Rules in config.toml", [listed("allow", &configured.allow), listed("deny", &configured.deny)].concat()),
        ("Rules saved for this workspace", own),
        ("Web hosts in config.toml", hosts(&services.exec_policy.web.configured)),
        ("Web hosts saved for this workspace", own_hosts),
    ];
    Ok(CommandOutput::sheet("Permissions", sections.into_iter().filter(|(_, rows)| !rows.is_empty()).collect()))
}
