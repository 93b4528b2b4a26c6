//! What the tools remember during one conversation.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::config::{Profile, Rule, Settings};
use crate::protocol::{Permission, Policy};
use crate::workspace::{Inside, Snapshot};

#[derive(Default)]
pub struct Ledger(Mutex<Records>);

#[derive(Default)]
pub(super) struct Records {
    /// The settings' policy, widened by what the user has allowed since.
    pub policy: Policy,
    /// Files on which a patch failed and which have not been read since. A model that has lost
    /// track of a file must not overwrite it from memory.
    pub misremembered: HashSet<Inside>,
    /// Each edited file as we first found it, for a diff without Git.
    pub originals: BTreeMap<Inside, Option<Snapshot>>,
}

impl Ledger {
    pub fn new(settings: &Settings) -> Self {
        let [edits, commands, secrets] = [settings.edits, settings.commands, settings.secrets].map(|rule| match rule {
            Rule::Ask => Permission::Ask,
            Rule::Allow => Permission::Allow,
            Rule::Deny => Permission::Deny,
        });
        Self(Mutex::new(Records {
            policy: Policy {
                edits,
                commands,
                secrets,
                sandboxed: settings.sandbox.is_some(),
                each_command: settings.profile == Profile::Sysadmin,
                read_only: settings.read_only,
                is_relayed: false,
            },
            ..Records::default()
        }))
    }

    /// What the user has allowed in the conversation does not extend to another instance's task.
    pub fn for_relayed_task(&self, settings: &Settings) -> Self {
        let fresh = Self::new(settings);
        let policy = Policy { read_only: self.policy().read_only, is_relayed: true, ..fresh.policy() };
        fresh.records().policy = policy;
        fresh
    }

    pub fn set_read_only(&self, read_only: bool) {
        self.records().policy.read_only = read_only;
    }

    /// For paths that are not the workspace's.
    pub(super) fn apart(&self) -> Self {
        Self(Mutex::new(Records { policy: self.policy(), ..Records::default() }))
    }

    pub fn policy(&self) -> Policy {
        self.records().policy
    }

    pub(super) fn records(&self) -> MutexGuard<'_, Records> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
