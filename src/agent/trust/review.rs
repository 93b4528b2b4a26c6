//! The one review of all that a project would run or read outside itself.

use std::path::Path;

use anyhow::Result;

use super::{DECLINED, HOOKS, IMPORT, Subject, Trusted, hooks_record};
use crate::agent::worktrees::setup::SetupCommand;
use crate::config::Settings;
use crate::extensions::hooks::{HookFile, HookFiles, Owner};
use crate::extensions::instructions::Instructions;
use crate::extensions::mcp::{Scope, files};
use crate::protocol::quoted;
use crate::workspace::git;

/// One thing that a review shows.
pub struct Part {
    pub heading: String,
    text: String,
    pub is_trusted: bool,
    kind: PartKind,
}

impl Part {
    pub fn is_hooks(&self) -> bool {
        matches!(&self.kind, PartKind::Listed(record) if record.starts_with(HOOKS))
    }
}

enum PartKind {
    /// Its trust is this record.
    Listed(String),
    Servers(files::File),
    Setup(SetupCommand),
}

/// All that a subject would run or read, as it was at one moment, so that what is trusted is what was shown.
pub struct Review {
    pub subject: Subject,
    pub parts: Vec<Part>,
    /// The mistakes that keep hooks from running, and so from being shown.
    pub problems: Vec<String>,
    is_sandboxed: bool,
}

impl Review {
    /// Reads the files, and so may block. One that has a mistake runs nothing, and is left out.
    pub fn new(subject: Subject, settings: &Settings) -> Self {
        let HookFiles { files, problems, .. } = HookFiles::read(settings);
        Self { problems, ..Self::with_hooks(subject, &files, settings) }
    }

    /// Like [`new`](Self::new), for a caller that has read the files of hooks, and reports their problems itself.
    pub fn with_hooks(subject: Subject, hook_files: &[HookFile], settings: &Settings) -> Self {
        let trusted = Trusted::load(settings);
        let listed = |heading, text, record: String| Part {
            heading,
            text,
            is_trusted: trusted.records.contains(&record),
            kind: PartKind::Listed(record),
        };
        let root = git::project_root(&settings.workspace);
        let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).display().to_string();
        let owner = if subject == Subject::Project { Owner::Project } else { Owner::UsersClaude };
        let mut parts = Vec::new();

        for file in hook_files.iter().filter(|file| file.owner == owner) {
            let mut text = file.review();
            if trusted.had_hooks(file) {
                text.insert_str(0, "These or their scripts have changed since you trusted them.\n");
            }
            parts.push(listed(format!("Hooks in {}", name(&file.path)), text, hooks_record(file)));
        }
        if subject == Subject::Project {
            if let Ok(file) = files::File::read(settings, Scope::Project)
                && let Ok(text) = file.review()
            {
                let heading = format!("MCP servers in {}", name(&file.path));
                parts.push(Part { heading, text, is_trusted: file.is_trusted(), kind: PartKind::Servers(file) });
            }
            if let Ok(Some(setup)) = SetupCommand::find(&crate::agent::workspace(settings)) {
                parts.push(Part {
                    heading: format!("The worktrees' set-up command in {}", setup.file),
                    text: setup.script.clone(),
                    is_trusted: setup.is_trusted(settings).unwrap_or(false),
                    kind: PartKind::Setup(setup),
                });
            }
            for path in Instructions::discover(settings, root, trusted.imports()).outside_imports {
                let heading = "An import from outside the project, which the model would read".to_owned();
                parts.push(listed(heading, quoted(&path.to_string_lossy()), format!("{IMPORT}{}", path.display())));
            }
        }
        Self { subject, parts, problems: Vec::new(), is_sandboxed: settings.sandbox.is_some() }
    }

    pub fn question(&self) -> &'static str {
        match self.subject {
            Subject::Project => "Trust this project?",
            Subject::UsersHooks => "Run your Claude Code hooks in every project?",
        }
    }

    /// Returns every part. Its lines are indented, so that none of them can pass for a heading.
    pub fn text(&self) -> String {
        let section = |part: &Part| {
            let state = if part.is_trusted { " (trusted already)" } else { "" };
            format!("{}{state}:\n  {}", part.heading, part.text.replace('\n', "\n  "))
        };
        self.parts.iter().map(section).collect::<Vec<_>>().join("\n\n")
    }

    pub fn caution(&self) -> String {
        let rights = if self.is_sandboxed && self.subject == Subject::Project {
            "They run unasked: hooks in the sandbox while there is one, and the rest with all your rights."
        } else {
            "They run unasked, with all your rights."
        };
        let reach = match self.subject {
            Subject::Project => {
                "You are asked again if any of this changes. Other programs that it starts are not watched."
            }
            Subject::UsersHooks => "That holds in every project, until the hooks change.",
        };
        let has_hooks = self.parts.iter().any(Part::is_hooks);
        let approvals = if has_hooks { " A hook can allow the model's edits and commands." } else { "" };
        format!("{rights}{approvals} {reach}")
    }

    /// Returns what the user is told if there is nothing to review.
    pub fn nothing(&self) -> Option<&'static str> {
        self.parts.is_empty().then_some(match self.subject {
            Subject::Project => "The project has no hooks, MCP servers, set-up command or import that needs trust.",
            Subject::UsersHooks => "Your Claude Code settings have no hooks that would run here.",
        })
    }

    pub fn grant(self, settings: &Settings) -> Result<&'static str> {
        let mut records = Vec::new();
        for part in self.parts {
            match part.kind {
                PartKind::Listed(record) => records.push(record),
                PartKind::Servers(file) => file.trust()?,
                PartKind::Setup(setup) => setup.trust(settings)?,
            }
        }
        self.subject.set_records(settings, |saved| *saved = records)?;
        Ok(match self.subject {
            Subject::Project => "The project is trusted as it stands. /untrust takes that back.",
            Subject::UsersHooks => "Your Claude Code hooks run here too. /untrust user takes that back.",
        })
    }

    /// Returns the record by which a no to this very review is remembered.
    fn refusal_record(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for part in self.parts.iter().filter(|part| !part.is_trusted) {
            let content = if let PartKind::Listed(record) = &part.kind { record } else { &part.text };
            hasher.update(content.as_bytes());
        }
        format!("{DECLINED}{}", hasher.finalize())
    }

    /// Remembers not to ask again until something changes.
    pub(super) fn decline(&self, settings: &Settings) -> Result<()> {
        self.subject.set_records(settings, |saved| {
            saved.retain(|record| !record.starts_with(DECLINED));
            saved.extend(self.parts.iter().any(|part| !part.is_trusted).then(|| self.refusal_record()));
        })
    }

    /// Returns whether the user has yet to decide on something that a request would use. The set-up command is asked
    /// about when a worktree is made.
    pub(super) fn is_due(&self, settings: &Settings) -> bool {
        let is_open = |part: &Part| !part.is_trusted && !matches!(part.kind, PartKind::Setup(_));
        self.parts.iter().any(is_open)
            && settings.home.is_some()
            && self.subject.records(settings).is_ok_and(|records| !records.contains(&self.refusal_record()))
    }
}
