//! What the tools remember during one conversation.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::{Mutex, MutexGuard};

use super::web::PageCache;
use crate::config::{Profile, Settings};
use crate::protocol::{Permission, Policy};
use crate::workspace::{FileContents, WorkspacePath};

/// Starts the name under which `read_file` reads a command's saved output.
const OUTPUT_PREFIX: &str = "output:";
const MAX_SAVED_OUTPUTS: usize = 16;

/// One conversation's permissions, the originals of its edited files, its saved command output and its web pages.
#[derive(Default)]
pub struct ToolSessionState(Mutex<Records>);

/// The contents of a [`ToolSessionState`], behind its lock.
#[derive(Default)]
pub(super) struct Records {
    /// The settings' policy, widened by what the user has allowed since.
    pub policy: Policy,
    /// Each edited file as we first found it, for a diff without Git.
    pub originals: BTreeMap<WorkspacePath, Option<FileContents>>,
    /// New files that have been refused once, for looking like a misspelling of another.
    pub questioned_paths: HashSet<String>,
    /// The shell lines with which hooks set variables for the model's commands.
    pub exports: String,
    pub pages: PageCache,
    /// The latest outputs that were cut for the model, by name.
    outputs: VecDeque<(String, Arc<str>)>,
}

impl ToolSessionState {
    pub fn new(settings: &Settings) -> Self {
        Self(Mutex::new(Records {
            policy: Policy {
                edits: settings.edits,
                commands: settings.commands,
                secrets: settings.secrets,
                sandboxed: settings.sandbox.is_some(),
                each_command: settings.profile == Profile::Sysadmin,
                read_only: settings.read_only,
                is_planning: false,
                is_relayed: false,
            },
            ..Records::default()
        }))
    }

    /// Returns a fresh state for another instance's task, to which what the user has allowed in the conversation does
    /// not extend.
    pub fn for_relayed_task(&self, settings: &Settings) -> Self {
        let fresh = Self::new(settings);
        let policy = Policy { read_only: self.policy().read_only, is_relayed: true, ..fresh.policy() };
        fresh.records().policy = policy;
        fresh
    }

    /// Has these shell lines run before each of the model's commands.
    pub fn add_exports(&self, lines: &str) {
        let exports = &mut self.records().exports;
        if !exports.contains(lines.trim()) {
            *exports += &format!("{}\n", lines.trim());
        }
    }

    pub fn allow_edits(&self) {
        self.records().policy.edits = Permission::Allow;
    }

    pub fn set_read_only(&self, read_only: bool) {
        let policy = &mut self.records().policy;
        policy.read_only = read_only;
        policy.is_planning = false;
    }

    pub fn start_planning(&self) {
        let policy = &mut self.records().policy;
        policy.read_only = true;
        policy.is_planning = !policy.is_relayed;
    }

    /// Has the user asked again about whatever `which` picks, unless that is denied. Returns whether it was allowed.
    pub fn ask_again(&self, which: fn(&mut Policy) -> &mut Permission) -> bool {
        let mut records = self.records();
        let permission = which(&mut records.policy);
        let was_allowed = *permission == Permission::Allow;
        if was_allowed {
            *permission = Permission::Ask;
        }
        was_allowed
    }

    /// Returns a state with the same policy and no records, for paths that are not the workspace's.
    pub(super) fn apart(&self) -> Self {
        Self(Mutex::new(Records { policy: self.policy(), ..Records::default() }))
    }

    pub fn policy(&self) -> Policy {
        self.records().policy
    }

    /// Saves a command's output, and returns the name to read it by. A hash keeps that name from meaning another output
    /// after a restart.
    pub(super) fn save_output(&self, output: &str) -> String {
        let name = format!("{OUTPUT_PREFIX}{}", &blake3::hash(output.as_bytes()).to_hex()[..6]);
        let outputs = &mut self.records().outputs;
        outputs.push_front((name.clone(), output.into()));
        outputs.truncate(MAX_SAVED_OUTPUTS);
        name
    }

    /// Returns the saved output of this name, or `None` if the name is not that of an output.
    pub(super) fn saved_output(&self, name: &str) -> Option<Result<Arc<str>>> {
        name.strip_prefix(OUTPUT_PREFIX).filter(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        let output = self.records().outputs.iter().find(|(own, _)| own == name).map(|(_, output)| output.clone());
        Some(output.context("that output is no longer kept. Run the command again."))
    }

    pub(super) fn records(&self) -> MutexGuard<'_, Records> {
        self.0.lock()
    }
}
