//! What stands between a command and the system, and the decision whether it runs.

use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use anyhow::{Context, Result};

use crate::config::{CommandRule, Keys, Settings};
use crate::protocol::{Permission, Policy};
use crate::workspace::Workspace;
use crate::workspace::sandbox::Sandbox;
use crate::workspace::shell::guard::{self, Places};
use crate::workspace::shell::{Denial, Reachable, Rules};

#[derive(Default)]
pub struct Safeguards {
    pub configured: Rules,
    /// The allow rules that the user has saved for this workspace.
    saved: RwLock<Vec<CommandRule>>,
    pub sandbox: Option<Sandbox>,
    pub keys: Keys,
    users_home: Option<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Run,
    /// With the rules that would cover it, if it is fit to be covered.
    Ask(Vec<CommandRule>),
    /// It has to be asked about whatever has been allowed, for this reason.
    Caution(String),
    Refuse(String),
}

impl Safeguards {
    /// Fails if there is to be a sandbox and none can be had.
    pub fn new(settings: &Settings, workspace: &Workspace) -> Result<Self> {
        let sandbox = settings.sandbox.as_ref().map(|wanted| Sandbox::start(workspace, wanted));
        Ok(Self {
            configured: Rules { allow: settings.allowed.clone(), deny: settings.denied.clone() },
            saved: RwLock::default(),
            sandbox: sandbox.transpose().context("there is no sandbox to be had, and so nothing was started")?,
            keys: settings.keys.clone(),
            users_home: settings.users_home.clone(),
        })
    }

    pub fn set_saved(&self, rules: Vec<CommandRule>) {
        *self.saved.write().unwrap_or_else(PoisonError::into_inner) = rules;
    }

    /// Judges the text alone, and runs nothing.
    pub fn decide(&self, line: &str, workspace: &Path, directory: &Path, policy: Policy) -> Decision {
        let (reachable, mut rules) = (Reachable::of(line), self.configured.clone());
        rules.allow.extend(self.saved.read().unwrap_or_else(PoisonError::into_inner).iter().cloned());
        let places = Places { workspace, directory, home: self.users_home.as_deref() };
        if let Some(objection) = policy.each_command.then(|| guard::objection(&reachable, &places)).flatten() {
            return Decision::Refuse(format!("the sysadmin profile blocks it: {objection}"));
        }
        match (policy.commands, rules.denial(&reachable)) {
            _ if policy.read_only => Decision::Refuse("the session is read-only".into()),
            (Permission::Deny, _) => Decision::Refuse("commands are denied".into()),
            (_, Some(Denial::Certain(rule))) => Decision::Refuse(format!("the deny rule `{rule}` forbids it")),
            (_, Some(Denial::Possible(rule))) => {
                Decision::Caution(format!("Its text does not show that it keeps to the deny rule `{rule}`."))
            }
            _ if policy.each_command => Decision::Ask(Vec::new()),
            (Permission::Allow, _) => Decision::Run,
            _ if policy.sandboxed || rules.covers(line) => Decision::Run,
            _ => Decision::Ask(rules.proposal(line)),
        }
    }
}
