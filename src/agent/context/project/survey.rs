//! All the set-up that a workspace has, for `/instructions`, `/hooks` and `doctor`: what was found, what is in force,
//! and what we do not support.

use std::path::{Path, PathBuf};

use super::LoadedFiles;
use super::reports::{filled, problems};
use crate::agent::trust::{Review, Subject};
use crate::agent::user_hooks::InForce;
use crate::config::Settings;
use crate::extensions::instructions::Rule;
use crate::protocol::{InfoRow, Section};
use crate::util::first_few;
use crate::workspace::git;
use crate::workspace::project_files::{ProjectFiles, is_nested_instructions};

const MAX_NAMES: usize = 30;

/// The files of other agents that we do not read, each with what it holds.
#[rustfmt::skip]
const UNREAD: [(&str, &str); 13] = [
    (".claude/output-styles", "output styles"),
    (".claude-plugin", "a plugin"),
    (".codex/config.toml", "settings and MCP servers"),
    (".codex/hooks.json", "hooks"),
    ("opencode.json", "settings and MCP servers"),
    ("opencode.jsonc", "settings and MCP servers"),
    (".opencode/agent", "agents"),
    (".opencode/agents", "agents"),
    (".opencode/plugins", "plugins"),
    (".cursorrules", "instructions, which an AGENTS.md can import"),
    (".cursor/rules", "instructions"),
    (".github/copilot-instructions.md", "instructions, which an AGENTS.md can import"),
    ("GEMINI.md", "instructions, which an AGENTS.md can import"),
];

/// A workspace's set-up at one moment.
pub struct Survey {
    loaded_files: LoadedFiles,
    root: PathBuf,
    /// The instruction files below the workspace.
    nested: Vec<String>,
    hooks: InForce,
    reviews: [Review; 2],
    unread: Vec<String>,
}

impl Survey {
    /// Looks through the project, and so may block.
    pub fn new(settings: &Settings, loaded_files: LoadedFiles) -> Self {
        // A home folder is no project, and too large to look through.
        let scan = || ProjectFiles::scan(&crate::agent::workspace(settings)).paths;
        let paths = if settings.is_home_or_root() { Vec::new() } else { scan() };
        let is_nested = |path: &&String| is_nested_instructions(path) && !path.starts_with(".claude/");
        let root = git::project_root(&settings.workspace);
        let present = UNREAD.iter().filter(|(name, _)| root.join(name).exists());
        let mut unread: Vec<_> = present.map(|(name, what)| format!("{name}: {what}")).collect();
        let lower_skills = paths.iter().filter(|path| path.contains("/.claude/skills/") && path.ends_with("/SKILL.md"));
        unread.extend(lower_skills.take(MAX_NAMES).map(|path| format!("{path}: a Skill below the workspace")));
        let hooks = InForce::read(settings);
        Self {
            loaded_files,
            root: root.to_owned(),
            nested: paths.iter().filter(is_nested).cloned().collect(),
            reviews: [Subject::Project, Subject::UsersHooks]
                .map(|subject| Review::with_hooks(subject, &hooks.found, settings)),
            hooks,
            unread,
        }
    }

    /// Returns whether something is left out that the user would expect to work.
    pub fn needs_attention(&self) -> bool {
        self.problems().next().is_some() || !self.untrusted().1.is_empty()
    }

    pub fn sections(&self) -> Vec<Section> {
        let LoadedFiles { instructions, skills, commands, agents, .. } = &self.loaded_files;
        let sources = (1..).zip(&instructions.sources);
        let mut in_force: Vec<_> = sources
            .map(|(number, source): (usize, _)| {
                InfoRow::new(number.to_string(), format!("{} · {} bytes", source.path.display(), source.text.len()))
            })
            .collect();
        in_force.extend(
            in_force.is_empty().then(|| InfoRow::new("None", "Put an AGENTS.md in the project, or in $ZCODER_HOME")),
        );
        let rule = |rule: &Rule| {
            let globs: Vec<_> = rule.globs.iter().map(|glob| glob.glob()).collect();
            Some(InfoRow::new("Rule", format!("{}, for {}", rule.sources.first()?.label, globs.join(", "))))
        };
        let mut later: Vec<_> = instructions.rules.iter().filter_map(rule).collect();
        later.extend(names("Folders", self.nested.clone()));
        let passed_over =
            |path: &PathBuf| InfoRow::new("–", format!("{}, as its folder has an AGENTS.md", path.display()));
        let offered = [
            names("Skills", skills.all.iter().map(|skill| skill.name.clone()).collect()),
            names("Commands", commands.all.iter().map(|command| format!("/{}", command.name)).collect()),
            names("Agents", agents.all.iter().map(|agent| agent.name.clone()).collect()),
        ];
        let unsupported =
            [&self.unread, &self.hooks.unsupported, &skills.unsupported, &commands.unsupported, &agents.unsupported];
        filled([
            ("In force; later ones win", in_force),
            ("Given when a matching file is touched", later),
            ("Passed over", instructions.passed_over.iter().map(passed_over).collect()),
            ("On offer", offered.into_iter().flatten().collect()),
            self.hooks_in_force(),
            self.untrusted(),
            self.unsupported(unsupported.into_iter().flatten()),
            problems(self.problems()),
        ])
    }

    pub fn hook_sections(&self) -> Vec<Section> {
        let (title, mut rows) = self.hooks_in_force();
        let places = "Hooks go in $ZCODER_HOME/hooks.json, or the project's .claude/settings.json";
        rows.extend(rows.is_empty().then(|| InfoRow::new("None", places)));
        filled([
            (title, rows),
            self.untrusted(),
            self.unsupported(&self.hooks.unsupported),
            problems(&self.hooks.problems),
        ])
    }

    fn problems(&self) -> impl Iterator<Item = &String> {
        let LoadedFiles { instructions, skills, commands, agents, .. } = &self.loaded_files;
        [&instructions.problems, &skills.problems, &commands.problems, &agents.problems, &self.hooks.problems]
            .into_iter()
            .flatten()
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }

    fn hooks_in_force(&self) -> Section {
        let mut rows = Vec::new();
        for file in &self.hooks.files {
            for hook in &file.hooks {
                let value = format!("{}\n{} · {}", hook.line(), hook.occasion(), self.name(&file.path));
                // A command often holds the address of a chat's webhook, or a token.
                rows.push(InfoRow { is_private: true, ..InfoRow::new("Hook", value) });
            }
        }
        ("Hooks in force", rows)
    }

    fn untrusted(&self) -> Section {
        let mut rows = Vec::new();
        for review in &self.reviews {
            let command = if review.subject == Subject::Project { "/trust" } else { "/trust user" };
            let open = review.parts.iter().filter(|part| !part.is_trusted);
            rows.extend(open.map(|part| InfoRow::new(command, &part.heading)));
        }
        ("Not trusted, and so not in force", rows)
    }

    fn unsupported<'a>(&self, lines: impl IntoIterator<Item = &'a String>) -> Section {
        let root = format!("{}/", self.root.display());
        let row = |line: &String| InfoRow::new("–", line.strip_prefix(&root).unwrap_or(line));
        ("Seen, and not supported", lines.into_iter().map(row).collect())
    }
}

fn names(kind: &str, names: Vec<String>) -> Option<InfoRow> {
    (!names.is_empty()).then(|| InfoRow::new(kind, first_few(names.into_iter(), MAX_NAMES)))
}
