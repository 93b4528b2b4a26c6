//! Where instructions, Skills and commands are looked for, their limits, and the timeouts of MCP servers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::sources::{Source, Values};
use super::{ConfigError, Variables, expanded, number};

const BYTES: std::ops::RangeInclusive<usize> = 0..=1 << 24;

/// The folders, limits and timeouts for instructions, Skills and MCP servers.
#[derive(Clone, Debug)]
pub struct ExtensionSettings {
    /// The names of instruction files to try in a project's folder after `AGENTS.md`.
    pub fallbacks: Vec<String>,
    pub instruction_bytes: usize,
    /// Where Claude Code keeps the user's own files.
    pub claude_home: Option<PathBuf>,
    /// Where OpenCode keeps them.
    pub opencode_home: Option<PathBuf>,
    /// The folder of the user's custom prompts for Codex.
    pub codex_prompts: Option<PathBuf>,
    /// The user's own folders of Skills, the weakest first.
    pub skill_folders: Vec<PathBuf>,
    pub max_skills: usize,
    pub max_active_skills: usize,
    pub skill_bytes: usize,
    pub catalogue_bytes: usize,
    pub active_skill_bytes: usize,
    pub startup_timeout: Duration,
    pub request_timeout: Duration,
    /// The editor's MCP servers, which take the place of configured servers of the same name.
    pub forwarded: Vec<ForwardedServer>,
}

/// An MCP server that an editor has named for a session.
#[derive(Clone, Debug, PartialEq)]
pub struct ForwardedServer {
    pub name: String,
    pub transport: ForwardedTransport,
}

/// How an editor's MCP server is started or reached.
#[derive(Clone, Debug, PartialEq)]
pub enum ForwardedTransport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

impl ExtensionSettings {
    pub(super) fn resolve(
        values: &Values,
        variables: Variables,
        users_home: Option<&Path>,
    ) -> Result<Self, ConfigError> {
        let folder = |key| expanded(&values.raw(key).text, users_home);
        let by_xdg = variables("XDG_CONFIG_HOME").filter(|_| values.raw("config_skills_dir").source == Source::Default);
        let in_config = by_xdg.map_or(folder("config_skills_dir"), |base| Path::new(&base).join("agents/skills"));
        let named_or_in_home = |variable, usual| {
            let named = variables(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
            named.or_else(|| Some(users_home?.join(usual)))
        };
        let claude_home = named_or_in_home("CLAUDE_CONFIG_DIR", ".claude");
        let claude_skills = claude_home.as_ref().map(|home| home.join("skills"));
        let seconds = |key| values.get(key, number(1..=86_400)).map(Duration::from_secs);
        Ok(Self {
            fallbacks: values.get("project_doc_fallbacks", |list| {
                if list.contains('/') {
                    Err("expected file names, joined by colons".into())
                } else {
                    Ok(list.split(':').filter(|name| !name.is_empty()).map(str::to_owned).collect())
                }
            })?,
            instruction_bytes: values.get("project_doc_max_bytes", number(BYTES))?,
            // Without a home, `~` must not come to mean a folder of the project.
            skill_folders: claude_skills
                .into_iter()
                .chain([in_config, folder("user_skills_dir")])
                .filter(|path| !path.starts_with("~"))
                .collect(),
            claude_home,
            opencode_home: named_or_in_home("XDG_CONFIG_HOME", ".config").map(|base| base.join("opencode")),
            codex_prompts: named_or_in_home("CODEX_HOME", ".codex").map(|home| home.join("prompts")),
            max_skills: values.get("max_skills", number(0..=10_000))?,
            max_active_skills: values.get("max_active_skills", number(0..=10_000))?,
            skill_bytes: values.get("skill_max_bytes", number(BYTES))?,
            catalogue_bytes: values.get("skill_catalog_max_bytes", number(BYTES))?,
            active_skill_bytes: values.get("active_skills_max_bytes", number(BYTES))?,
            startup_timeout: seconds("mcp_startup_timeout")?,
            request_timeout: seconds("mcp_request_timeout")?,
            forwarded: Vec::new(),
        })
    }
}
