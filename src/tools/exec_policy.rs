//! What stands between a command and the system, and the decision whether it runs.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::RwLock;

use super::{ApprovalNeed, HostPolicy};
use crate::config::{ApiKeys, CommandRule, Settings};
use crate::protocol::{Permission, Policy};
use crate::terminal::{Size, Terminal};
use crate::workspace::Workspace;
use crate::workspace::process::recording::{COLUMNS, ROWS};
use crate::workspace::sandbox::{self, Sandbox};
use crate::workspace::secrets::Survey;
use crate::workspace::shell::guard::{self, Places};
use crate::workspace::shell::reads::{ReadCheck, SecretRead};
use crate::workspace::shell::{Denial, Reachable, Rules, read_only, removals};
use crate::workspace::snapshots::find_uncovered;

/// In a narrower terminal, programs cut what the model needs. In a wider one, they pad their lines at its expense.
const COLUMN_LIMITS: RangeInclusive<usize> = 60..=200;
const PLANNING: &str =
    "while planning, only commands known to read can run, such as git log, git diff, ls, cat and grep";

/// The rules, sandbox and API keys that govern the commands and web requests of one workspace.
#[derive(Default)]
pub struct ExecPolicy {
    pub configured: Rules,
    /// The allow rules that the user has saved for this workspace.
    saved: RwLock<Vec<CommandRule>>,
    pub sandbox: Option<Sandbox>,
    pub keys: ApiKeys,
    pub web: HostPolicy,
    pub(super) survey: Survey,
    users_home: Option<PathBuf>,
    /// All commands were allowed at the launch, and not only by an answer about one of them.
    allows_all: bool,
    /// The width at which the client shows output, if it has said.
    columns: RwLock<Option<usize>>,
}

/// Whether a command or an external tool may run, needs approval, or is refused.
#[derive(Debug, PartialEq)]
pub enum Decision {
    Run,
    /// It may run unasked only because it is confined.
    RunConfined,
    /// The user has to be asked. The rules would cover the command, if it is fit to be covered.
    Ask(Vec<CommandRule>),
    /// It has to be asked about whatever has been allowed, for this reason.
    Caution(String),
    Refuse(String),
}

impl ExecPolicy {
    /// Fails if there is to be a sandbox and none can be had.
    pub fn new(settings: &Settings, workspace: &Workspace) -> Result<Self> {
        sandbox::remove_abandoned();
        let home = settings.users_home.as_deref();
        let sandbox = settings.sandbox.as_ref().map(|wanted| Sandbox::start(workspace, wanted, home));
        Ok(Self {
            configured: Rules { allow: settings.allowed.clone(), deny: settings.denied.clone() },
            saved: RwLock::default(),
            sandbox: sandbox.transpose().context("there is no sandbox to be had, and so nothing was started")?,
            keys: settings.keys.clone(),
            web: HostPolicy::new(settings),
            survey: Survey::default(),
            users_home: settings.users_home.clone(),
            allows_all: settings.commands == Permission::Allow,
            columns: RwLock::default(),
        })
    }

    pub fn set_saved(&self, rules: Vec<CommandRule>) {
        *self.saved.write() = rules;
    }

    pub fn set_columns(&self, columns: usize) {
        *self.columns.write() = Some(columns.clamp(*COLUMN_LIMITS.start(), *COLUMN_LIMITS.end()));
    }

    /// Returns a terminal for a command, if the client can show one.
    pub fn new_terminal(&self) -> Option<Terminal> {
        self.columns.read().map(|columns| Terminal::for_command(Size { columns, rows: ROWS }))
    }

    /// Returns the width of the terminal that commands see.
    pub(super) fn columns(&self) -> usize {
        self.columns.read().unwrap_or(COLUMNS)
    }

    fn rules(&self) -> Rules {
        let mut rules = self.configured.clone();
        rules.allow.extend(self.saved.read().iter().cloned());
        rules
    }

    /// Decides whether a command may run, from its text and the files that it names. It may block.
    pub fn decide(&self, line: &str, workspace: &Workspace, directory: &Path, policy: Policy) -> Decision {
        let reachable = Reachable::of(line);
        let rules = self.rules();
        let home = self.users_home.as_deref();
        let places = Places { workspace: workspace.root(), directory, home };
        if let Some(objection) = policy.each_command.then(|| guard::objection(&reachable, &places)).flatten() {
            return Decision::Refuse(format!("the sysadmin profile blocks it: {objection}"));
        }
        let doubt = match (policy.commands, rules.denial(&reachable)) {
            _ if policy.is_planning && !read_only::only_reads(line) => return Decision::Refuse(PLANNING.into()),
            _ if policy.read_only && !policy.is_planning => return Decision::Refuse("the session is read-only".into()),
            (Permission::Deny, _) => return Decision::Refuse("commands are denied".into()),
            (_, Some(Denial::Certain(rule))) => return Decision::Refuse(format!("the deny rule `{rule}` forbids it")),
            (_, Some(Denial::Possible(rule))) => {
                Some(format!("Its text does not show that it keeps to the deny rule `{rule}`."))
            }
            (_, None) => None,
        };
        let is_allowed = policy.commands == Permission::Allow && !policy.each_command;
        let check = ReadCheck { workspace, survey: &self.survey, home };
        let read = match policy.secrets {
            Permission::Allow => None,
            // To allow all commands is to allow what they read.
            Permission::Ask if is_allowed => None,
            _ if policy.sandboxed => check.find_in_history(&reachable, directory),
            _ => check.find(&reachable, directory),
        };
        let is_covered =
            rules.covers(line) || (policy.is_planning && read_only::stays_inside(line, workspace, directory));
        match (read, doubt) {
            (Some(SecretRead { path, is_named: true }), _) if policy.secrets == Permission::Deny => {
                Decision::Refuse(format!("it reads {path}, and secret files are denied"))
            }
            (_, Some(doubt)) => Decision::Caution(doubt),
            (Some(SecretRead { path, is_named }), _) if is_named || is_covered || is_allowed || policy.sandboxed => {
                Decision::Caution(format!("It may show the model {path}, which may hold secrets."))
            }
            _ if policy.each_command => Decision::Ask(Vec::new()),
            _ if is_allowed || is_covered => Decision::Run,
            _ if policy.sandboxed => {
                let places = removals(&reachable, directory).into_iter().filter(|_| policy.edits != Permission::Deny);
                let mut places = places.filter_map(|place| workspace.resolve(&place.to_string_lossy()).ok());
                let lost = places.find_map(|place| find_uncovered(workspace, &place));
                lost.map_or(Decision::RunConfined, |path| {
                    Decision::Caution(format!("It runs in the sandbox, but what it does to {path} cannot be undone."))
                })
            }
            _ => Decision::Ask(rules.proposal(line)),
        }
    }

    /// Decides whether another program's tool may run. The rule for such a tool is its name.
    pub(super) fn decide_tool(&self, name: &str, approval: ApprovalNeed, policy: Policy) -> Decision {
        let rules = self.rules();
        match approval {
            _ if Rules::names(&rules.deny, name) => Decision::Refuse(format!("the deny rule `{name}` forbids it")),
            ApprovalNeed::Never => Decision::Run,
            _ if policy.each_command || policy.is_relayed => Decision::Ask(Vec::new()),
            _ if Rules::names(&rules.allow, name) => Decision::Run,
            ApprovalNeed::Usually if self.allows_all && policy.commands == Permission::Allow => Decision::Run,
            _ => Decision::Ask(CommandRule::of(vec![name.to_owned()]).into_iter().collect()),
        }
    }
}
