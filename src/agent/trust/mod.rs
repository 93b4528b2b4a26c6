//! What the user has trusted to run unasked. A record names exactly what was shown, so any change ends the trust.

mod offer;
mod review;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
pub(super) use offer::{ask, offer};
pub use review::Review;

use super::worktrees::setup::SetupCommand;
use crate::config::{NO_HOME, Settings};
use crate::extensions::hooks::{HookFile, Owner};
use crate::extensions::mcp::files;
use crate::store::lists::{self, TRUST};

/// These start the records in a list of [`TRUST`].
const HOOKS: &str = "hooks ";
const IMPORT: &str = "import ";
const DECLINED: &str = "declined ";

/// What a review is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Project,
    /// The hooks that the user has written for Claude Code, which hold in every project.
    UsersHooks,
}

impl Subject {
    /// Returns the folder under which its records are kept.
    fn key(self, settings: &Settings) -> &Path {
        match self {
            Self::Project => &settings.workspace,
            Self::UsersHooks => settings.extensions.claude_home.as_deref().unwrap_or(Path::new("")),
        }
    }

    fn records(self, settings: &Settings) -> Result<Vec<String>> {
        let Some(home) = &settings.home else { return Ok(Vec::new()) };
        Ok(lists::load(home, TRUST, self.key(settings))?)
    }

    fn set_records(self, settings: &Settings, change: impl FnOnce(&mut Vec<String>)) -> Result<()> {
        Ok(lists::change(settings.home.as_ref().context(NO_HOME)?, TRUST, self.key(settings), change)?)
    }

    /// Takes all trust back, and remembers not to ask again until something changes.
    pub fn untrust(self, settings: &Settings) -> Result<&'static str> {
        self.set_records(settings, Vec::clear)?;
        if self == Self::Project {
            files::untrust(settings)?;
            SetupCommand::untrust(settings)?;
        }
        Review::new(self, settings).decline(settings)?;
        Ok(match self {
            Self::Project => "The project is not trusted: its hooks, servers and set-up command do not run.",
            Self::UsersHooks => "Your Claude Code hooks do not run here.",
        })
    }
}

/// Takes back the trust in the project's MCP servers alone. Returns whether there was any.
pub fn untrust_servers(settings: &Settings) -> Result<bool> {
    let was_trusted = files::untrust(settings)?;
    if was_trusted {
        Review::new(Subject::Project, settings).decline(settings)?;
    }
    Ok(was_trusted)
}

/// The hooks and imports that the user has trusted.
#[derive(Default)]
pub struct Trusted {
    records: Vec<String>,
    /// Why nothing counts as trusted, if the records cannot be read.
    pub problem: Option<String>,
}

fn hooks_record(file: &HookFile) -> String {
    format!("{HOOKS}{} {}", file.fingerprint(), file.path.display())
}

impl Trusted {
    pub fn load(settings: &Settings) -> Self {
        let both = [Subject::Project, Subject::UsersHooks].map(|subject| subject.records(settings));
        match both.into_iter().collect::<Result<Vec<_>>>() {
            Ok(records) => Self { records: records.concat(), problem: None },
            Err(error) => Self { records: Vec::new(), problem: Some(format!("Nothing counts as trusted. {error}")) },
        }
    }

    pub fn has_hooks(&self, file: &HookFile) -> bool {
        file.owner == Owner::User || self.records.contains(&hooks_record(file))
    }

    /// Returns whether the user has trusted these hooks in another form, and has not taken that back.
    pub fn had_hooks(&self, file: &HookFile) -> bool {
        let ending = format!(" {}", file.path.display());
        !self.has_hooks(file)
            && self.records.iter().any(|record| record.starts_with(HOOKS) && record.ends_with(&ending))
    }

    /// Returns the files outside the project that its instructions may import.
    pub fn imports(&self) -> Vec<PathBuf> {
        self.records.iter().filter_map(|record| record.strip_prefix(IMPORT)).map(PathBuf::from).collect()
    }
}
